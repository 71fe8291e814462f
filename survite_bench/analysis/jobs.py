"""Share fits between this process and helper processes. No result depends on which of them ran it."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass, field
from importlib import import_module
from threading import Condition, Thread
from typing import Any, Self

import loky


@dataclass(eq=False)
class Job:
    """A call to be made, with a line that is shown when its result is first asked for."""

    label: str
    call: Callable[[], Any]
    outcome: Future[Any] = field(default_factory=Future)
    shareable: bool = True


class JobQueue:
    """Run jobs in the order in which they were added, here and in ``processes - 1`` helpers.

    A helper takes its first job only once it has started, so a small analysis never waits for one. A job
    that fails in a helper is run again here: errors then have their own tracebacks, and a method that cannot
    be sent to another process still works. Helpers are never reused, so none holds a plugin's old code.
    """

    def __init__(self, processes: int, progress: Callable[[str], None]) -> None:
        self._helpers, self._progress = processes - 1, progress
        self._waiting: list[Job] = []
        self._changed = Condition()
        self._open = True

    def __enter__(self) -> Self:
        self._executor = loky.ProcessPoolExecutor(self._helpers) if self._helpers else None
        self._threads = [Thread(target=self._help, daemon=True) for _ in range(self._helpers)]
        # Submitted here and not in the threads, so that no process starts after the queue has closed.
        self._started = [
            self._executor.submit(_import, "survite_bench.analysis.average")
            for _ in self._threads
            if self._executor
        ]
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, *error: object) -> None:
        with self._changed:
            self._open = False
            self._changed.notify_all()
        if self._executor:
            self._executor.shutdown(kill_workers=True)

    def add(self, label: str, call: Callable[[], Any]) -> Job:
        """Put a call at the end of the queue."""
        with self._changed:
            self._waiting.append(job := Job(label, call))
            self._changed.notify_all()
        return job

    def result(self, job: Job) -> Any:
        """Return the job's result, or raise its error. While a helper has it, work on the next jobs."""
        if job.label:
            self._progress(job.label)
            job.label = ""
        while True:
            with self._changed:
                self._changed.wait_for(lambda: job.outcome.done() or self._waiting)
                if job.outcome.done():
                    return job.outcome.result()
                self._waiting.remove(taken := job if job in self._waiting else self._waiting[0])
            try:
                taken.outcome.set_result(taken.call())
            except Exception as error:
                taken.outcome.set_exception(error)

    def _help(self) -> None:
        with suppress(Exception):
            self._started.pop().result()
            while job := self._next_shareable():
                self._run_in_helper(job)

    def _next_shareable(self) -> Job | None:
        with self._changed:
            self._changed.wait_for(lambda: not self._open or any(job.shareable for job in self._waiting))
            if not self._open:
                return None
            self._waiting.remove(job := next(job for job in self._waiting if job.shareable))
            return job

    def _run_in_helper(self, job: Job) -> None:
        assert self._executor
        try:
            job.outcome.set_result(self._executor.submit(job.call).result())
        except BaseException:
            job.shareable = False
        with self._changed:
            if not job.shareable:
                self._waiting.insert(0, job)
            self._changed.notify_all()


def _import(module: str) -> None:
    import_module(module)
