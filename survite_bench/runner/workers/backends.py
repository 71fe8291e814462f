"""Where jobs run: in local worker processes, on a Dask cluster, or in this process."""

import copy
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial

from threadpoolctl import threadpool_limits

from survite_bench.core.errors import InputError, option
from survite_bench.processes.pool import end_run, head_start, pool
from survite_bench.runner.workers.job import Job, Outcome
from survite_bench.runner.workers.supervise import supervise


@dataclass(frozen=True)
class Backend:
    """`width` says how many jobs should be submitted at a time."""

    submit: Callable[[Job], Future[Outcome]]
    width: Callable[[], int]


@contextmanager
def local(run: str, jobs: int, threads: int, early: int, modules: list[str]) -> Iterator[Backend]:
    """Fit in `jobs` worker processes on this machine. The `early` ones start now, and import `modules`."""
    with head_start(early, threads, [f"{__package__}.worker", *modules]), pool(run, jobs) as slots:
        yield Backend(lambda job: slots.submit(supervise, job), lambda: 2 * jobs)


@contextmanager
def cluster(run: str, address: str, notify: Callable[[str], None]) -> Iterator[Backend]:
    """Fit on the workers of a Dask scheduler."""
    try:
        from distributed import Client, KilledWorker
        from distributed.comm import CommClosedError
    except ImportError:
        advice = 'In the checkout: pip install ".[cluster]"'
        raise InputError(f"{option('scheduler')} needs Dask. {advice}") from None
    try:
        client = Client(address, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot reach a Dask scheduler at {address}: {error}") from None
    with client:
        try:
            if not client.nthreads():
                notify(f"Waiting for a worker. Start one with: dask worker {address}")
            submit = partial(client.get_executor(pure=False).submit, supervise)
            yield Backend(submit, lambda: 2 * max(1, sum(client.nthreads().values())))
        except Exception as error:
            # A client that has lost its scheduler raises errors of many kinds.
            is_lost = isinstance(error, CancelledError | KilledWorker | CommClosedError)
            if isinstance(error, InputError) or (client.status == "running" and not is_lost):
                raise
            raise InputError(
                f"The cluster at {address} lost its scheduler, or several workers on one cell ({error!r}). "
                "Finished cells are kept, and the same command resumes."
            ) from error
        finally:
            if client.status == "running":
                with suppress(OSError):
                    client.run(end_run, run, on_error="ignore")


@contextmanager
def in_process() -> Iterator[Backend]:
    """Fit in this process, for debuggers and profilers. No limit of time or memory applies."""
    from survite_bench.runner.workers import worker

    def submit(job: Job) -> Future[Outcome]:
        outcome = worker.load(job)
        if job.task is not None and outcome.status == "ok":
            with threadpool_limits(job.settings.threads):
                outcome = worker.fit(copy.deepcopy(job))
                outcome = worker.fit(copy.deepcopy(job)) if outcome.repeat else outcome
        future: Future[Outcome] = Future()
        future.set_result(outcome)
        return future

    yield Backend(submit, lambda: 1)
