"""Share calls between a pool's workers and the process that waits for their results."""

import pickle
import uuid
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic

import cloudpickle

from survite_bench.processes.pool import head_start, own_worker, pool
from survite_bench.processes.worker import Result, preload


class _Undelivered(Exception):
    """A call never began, since it holds something that exists only in the process that made it."""


@dataclass(eq=False)
class Task(Generic[Result]):
    """A call and its outcome."""

    call: Callable[[], Result]
    future: Future[Result]


class Team:
    """Calls that are each made once, by whichever process is free. Workers take them in the order given.

    Without `send`, this process makes them all. So it does any call that cannot be copied to a worker.
    """

    def __init__(self, send: Callable[[Callable[[], Any]], Future[Any]] = lambda call: Future()) -> None:
        self._send = send
        self._waiting: list[Task[Any]] = []

    def add(self, call: Callable[[], Result]) -> Task[Result]:
        """Put a call at the end of the queue."""
        self._waiting.append(task := Task(call, self._send(call)))
        return task

    def finished(self, task: Task[Result]) -> Future[Result]:
        """Make the call here, unless a worker has taken it. While one has it, make the next calls here."""
        while self._waiting and not task.future.done():
            self._waiting.remove(chosen := task if task in self._waiting else self._waiting[0])
            # Only a call that no worker has taken can be cancelled.
            if chosen.future.cancel():
                _make(chosen)
        if isinstance(task.future.exception(), _Undelivered):
            _make(task)
        return task.future

    def result(self, task: Task[Result]) -> Result:
        """Return the call's result, or raise its error."""
        return self.finished(task).result()


@contextmanager
def open_team(processes: int, threads: int, modules: Sequence[str]) -> Iterator[Team]:
    """Work with ``processes - 1`` workers, which take calls only once they have imported `modules`."""
    run = uuid.uuid4().hex

    def send(call: Callable[[], Any]) -> Any:
        with _delivering():
            parcel = cloudpickle.dumps(call)
        with own_worker(run, threads) as worker:
            return worker.call(partial(_receive, parcel))

    if processes == 1:
        yield Team()
        return
    with head_start(processes - 1, threads, modules), pool(run, processes - 1) as senders:
        for _ in range(processes - 1):
            senders.submit(send, partial(preload, modules))
        yield Team(lambda call: senders.submit(send, call))


def _make(task: Task[Any]) -> None:
    task.future = Future()
    try:
        task.future.set_result(task.call())
    except Exception as error:
        task.future.set_exception(error)


def _receive(parcel: bytes) -> Any:
    with _delivering():
        call = pickle.loads(parcel)
    return call()


@contextmanager
def _delivering() -> Iterator[None]:
    try:
        yield
    except Exception as error:
        raise _Undelivered from error
