"""One worker process, which stays alive between calls, so that a hang, a crash or a leak costs one call."""

import contextlib
import faulthandler
import gc
import math
import multiprocessing
import os
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Hashable, Sequence
from concurrent.futures import wait
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Literal, TypeVar

import loky
import psutil

from survite_bench.core.errors import ON_COMMAND_LINE
from survite_bench.processes import watchdog
from survite_bench.processes.machine import GB

Result = TypeVar("Result")
_POLL_SECONDS = 0.2
_THREAD_VARIABLES = (
    *(f"{library}_NUM_THREADS" for library in ("OMP", "OPENBLAS", "MKL", "NUMBA", "NUMEXPR")),
    "VECLIB_MAXIMUM_THREADS",  # Apple's Accelerate
)


class Stopped(ChildProcessError):
    """A worker died, or was ended for passing a limit. `stack` is where it was, if that is known."""

    def __init__(self, status: Literal["timeout", "out_of_memory", "crashed"], reason: str, stack: str = ""):
        super().__init__(reason)
        self.status, self.stack = status, stack


class Worker:
    """A process with a temporary folder and `threads` for each library. It starts by importing `modules`.

    It has an executor to itself, since a shared one would lose every running call to one segfault.

    Attributes
    ----------
    prepared : set
        For its user to note what has been set up in this process.
    """

    def __init__(self, threads: int, modules: Sequence[str] = ()) -> None:
        # Dask starts its workers as daemons, which may not have children. Our watchdog ends these.
        multiprocessing.current_process().daemon = False
        self.threads, self.is_closed = threads, False
        self.prepared: set[Hashable] = set()
        self._closing = threading.Lock()
        self._scratch = tempfile.TemporaryDirectory(prefix="survite-", ignore_cleanup_errors=True)
        # By default, loky replaces a worker that grows by 300 MB, as importing torch makes it do.
        variables = dict.fromkeys(_THREAD_VARIABLES, str(threads)) | {"LOKY_MAX_MEMORY_LEAK_SIZE": "1e18"}
        self._executor = loky.ProcessPoolExecutor(
            1,
            initializer=_start,
            initargs=(os.getpid(), self._scratch.name, ON_COMMAND_LINE.get()),
            env=variables,
        )
        self._pid = self._executor.submit(os.getpid)
        self._executor.submit(preload, modules)

    def call(self, call: Callable[[], Result], seconds: float = math.inf, memory: float = math.inf) -> Result:
        """Return the call's result or raise its error. Past a limit, close the worker and raise `Stopped`."""
        try:
            try:
                return self._watched(call, seconds, memory)
            except loky.BrokenProcessPool as error:
                raise Stopped("crashed", " ".join(str(error).split()), self._stack()) from error
        except Stopped:
            self.close()
            raise

    def close(self) -> None:
        """Kill the process, busy or not, and all that it started."""
        with self._closing:
            if not self.is_closed:
                self.is_closed = True
                with contextlib.suppress(loky.BrokenProcessPool):
                    watchdog.kill_tree(self._pid.result())
                self._executor.shutdown(kill_workers=True)
                self._scratch.cleanup()

    def _watched(self, call: Callable[[], Result], seconds: float, memory: float) -> Result:
        pid = self._pid.result()
        deadline = time.monotonic() + seconds
        future = self._executor.submit(_run, call, seconds)
        while not wait([future], timeout=_POLL_SECONDS).done:
            if memory < math.inf and (used := _tree_memory(pid)) > memory:
                reason = f"It used {used / GB:.1f} GB, and the limit is {memory / GB:.1f} GB."
                raise Stopped("out_of_memory", reason)
            if time.monotonic() > deadline + _POLL_SECONDS:
                raise Stopped("timeout", f"It ran for over {seconds:g} seconds.", self._stack())
        result: Result = future.result()
        return result

    def _stack(self) -> str:
        with contextlib.suppress(OSError):
            text = Path(self._scratch.name, "traceback").read_text(errors="replace")
            return text.partition("\nExtension modules:")[0][-20_000:]
        return ""


def preload(modules: Sequence[str]) -> None:
    """Import modules for good. The garbage collector then never walks their objects, even at exit."""
    gc.disable()
    try:
        for module in modules:
            import_module(module)
    finally:
        gc.freeze()
        gc.enable()


def _tree_memory(pid: int) -> int:
    used = 0
    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(pid)
        for process in [worker, *worker.children(recursive=True)]:
            used += process.memory_info().rss
    return used


def _start(parent_pid: int, scratch: str, on_command_line: bool) -> None:
    if sys.platform != "win32":
        # Out of the terminal's process group, so that Ctrl-C is the parent's to handle.
        os.setpgrp()
    subprocess.Popen([sys.executable, "-P", watchdog.__file__, str(parent_pid), str(os.getpid()), scratch])
    os.dup2(2, 1)
    tempfile.tempdir = scratch
    multiprocessing.set_start_method("spawn", force=True)
    faulthandler.enable(_traceback_file())
    ON_COMMAND_LINE.set(on_command_line)


@cache
def _traceback_file() -> int:
    """Where the worker leaves its stack when it crashes or hangs, for the parent to read."""
    return os.open(Path(tempfile.gettempdir(), "traceback"), os.O_WRONLY | os.O_CREAT)


def _run(call: Callable[[], Result], seconds: float) -> Result:
    faulthandler.dump_traceback_later(min(seconds, threading.TIMEOUT_MAX / 2), file=_traceback_file())
    try:
        return call()
    finally:
        faulthandler.cancel_dump_traceback_later()
