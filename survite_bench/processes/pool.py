"""Give each thread its own worker. A pool's threads and Dask's use theirs in the same way."""

import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from survite_bench.core.errors import ON_COMMAND_LINE
from survite_bench.processes.worker import Worker

_workers: dict[tuple[str, int], Worker] = {}
_expiries: dict[Worker, threading.Timer] = {}
_spares: list[Worker] = []
_ended: set[str] = set()
_lock = threading.Lock()


@contextmanager
def head_start(count: int, threads: int, modules: Sequence[str]) -> Iterator[None]:
    """Start workers for a pool that opens within the block. They import `modules` while the caller works."""
    _spares.extend(started := [Worker(threads, modules) for _ in range(count)])
    try:
        yield
    finally:
        # One that a run has taken ends with that run, which may be another thread's.
        with _lock:
            for worker in set(started) & set(_spares):
                _spares.remove(worker)
                worker.close()


@contextmanager
def pool(run: str, count: int) -> Iterator[ThreadPoolExecutor]:
    """Open threads that may each use an `own_worker` of this run. Leaving the block kills those workers."""
    threads = ThreadPoolExecutor(count, initializer=ON_COMMAND_LINE.set, initargs=(ON_COMMAND_LINE.get(),))
    try:
        yield threads
    finally:
        end_run(run)
        threads.shutdown(cancel_futures=True)


@contextmanager
def own_worker(run: str, threads: int, idle_seconds: float | None = None) -> Iterator[Worker]:
    """Use this thread's worker, or a new one if it has none alive. It ends if then left idle for so long."""
    key = run, threading.get_ident()
    with _lock:
        if run in _ended:
            raise InterruptedError("The run has ended.")
        if key not in _workers or _workers[key].is_closed:
            _workers[key] = _spares.pop() if _spares and _spares[-1].threads == threads else Worker(threads)
        if expiry := _expiries.pop(worker := _workers[key], None):
            expiry.cancel()
    yield worker
    if idle_seconds is not None:
        _expiries[worker] = expiry = threading.Timer(idle_seconds, _expire, [worker])
        expiry.daemon = True
        expiry.start()


def end_run(run: str) -> None:
    """Kill a run's workers, busy or not."""
    with _lock:
        _ended.add(run)
        workers = [_workers.pop(key) for key in list(_workers) if key[0] == run]
    for worker in workers:
        worker.close()


def _expire(worker: Worker) -> None:
    with _lock:
        if _expiries.get(worker) is threading.current_thread():
            del _expiries[worker]
            worker.close()
