"""End a worker and everything it started when its parent dies, even by ``kill -9``.

This is a process of its own, because a thread cannot run while native code holds the interpreter's lock.
"""

import contextlib
import os
import shutil
import signal
import sys
import time

import psutil


def kill_tree(pid: int) -> None:
    """Kill a worker, its descendants, and any that it orphaned, which remain in its process group."""
    with contextlib.suppress(psutil.Error):
        worker = psutil.Process(pid)
        for process in [*worker.children(recursive=True), worker]:
            if process.pid != os.getpid():
                with contextlib.suppress(psutil.Error):
                    process.kill()
    if sys.platform != "win32":
        with contextlib.suppress(ProcessLookupError, PermissionError):
            os.killpg(pid, signal.SIGKILL)


def watch(parent_pid: int, worker_pid: int, scratch: str) -> None:
    with contextlib.suppress(psutil.Error):
        parent = psutil.Process(parent_pid)
        while parent.is_running() and parent.status() != psutil.STATUS_ZOMBIE:
            time.sleep(0.2)
    shutil.rmtree(scratch, ignore_errors=True)
    kill_tree(worker_pid)


if __name__ == "__main__":
    watch(int(sys.argv[1]), int(sys.argv[2]), sys.argv[3])
