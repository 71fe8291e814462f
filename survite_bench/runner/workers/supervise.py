"""Run a job in a warm worker, within the study's limits. Local threads and Dask's call the same function."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache, partial
from importlib import import_module

import loky

from survite_bench.processes.machine import GB, usable_memory
from survite_bench.processes.pool import own_worker
from survite_bench.processes.worker import Stopped, Worker
from survite_bench.runner.workers.job import Job, Outcome

IMPORT_SECONDS = 120.0
IDLE_SECONDS = 300.0
_ADVICE = {
    "timeout": " Set `timeout` in the study.",
    "out_of_memory": " Set `memory_gb` in the study, or use fewer jobs.",
    "crashed": "",
}


def supervise(job: Job) -> Outcome:
    """Run the job within its limits of time and memory, and say how it ended."""
    settings = job.settings
    # A cluster outlives the run, and a run that is killed never ends its workers.
    idle_seconds = IDLE_SECONDS if settings.workers is None else None
    with own_worker(settings.run, settings.threads, idle_seconds) as worker:
        was_warm = bool(worker.prepared)
        try:
            outcome = _attempt(worker, job)
        except Stopped as stop:
            outcome = Outcome(stop.status, f"{stop}{_ADVICE[stop.status]}", stop.stack)
        if is_spoilt := outcome.status in ("crashed", "out_of_memory"):
            worker.close()
    # An earlier job may have leaked or corrupted the memory, so only a fresh worker's verdict counts.
    if not (is_spoilt and was_warm):
        return outcome
    again = supervise(job)
    notes = filter(None, [f"A first try ended as {outcome.status}.", again.details.get("warnings")])
    return replace(again, details=again.details | {"warnings": " | ".join(notes)}) if job.task else again


def _attempt(worker: Worker, job: Job) -> Outcome:
    settings = job.settings
    memory = settings.memory_gb * GB if settings.memory_gb else _share_of_memory(settings.workers)
    worker.prepared.add(settings.run)
    method = job.plugin.name, repr(job.params)
    if job.task is None or method not in worker.prepared:
        loaded = worker.call(partial(_step, "load", job), max(settings.timeout, IMPORT_SECONDS), memory)
        if job.task is None or loaded.status != "ok":
            return loaded
        worker.prepared.add(method)
    fit = partial(worker.call, partial(_step, "fit", job), settings.timeout * (1 + job.tuning_trials), memory)
    outcome = fit()
    return fit() if outcome.repeat else outcome


@cache
def _share_of_memory(workers: int | None) -> float:
    return float(max(0.8 * usable_memory() / (workers or loky.cpu_count()), 2 * GB))


def _step(name: str, job: Job) -> Outcome:
    """Imports the worker's module here, so that the parent needs none of the methods' libraries."""
    work: Callable[[Job], Outcome] = getattr(import_module("survite_bench.runner.workers.worker"), name)
    return work(job)
