import signal
import subprocess
import sys
import time

import pandas as pd
import psutil
import pytest

from survite_bench.report import RunResult


@pytest.fixture(autouse=True)
def _no_figures(monkeypatch):
    """Drawing a report costs more than these tests' fits. Commands run as processes still draw theirs."""
    monkeypatch.setattr(RunResult, "write", lambda self, folder: None)


@pytest.fixture
def assert_same_scores():
    def compare(first, second):
        tidy = [
            scores.drop(columns=scores.filter(like="_seconds").columns)
            .sort_values(["scenario", "replicate", "method"])
            .reset_index(drop=True)
            for scores in (first, second)
        ]
        assert len(tidy[0])
        pd.testing.assert_frame_equal(*tidy, check_exact=True)

    return compare


@pytest.fixture
def wait_for():
    def wait(condition):
        deadline = time.monotonic() + 180
        while not condition():
            assert time.monotonic() < deadline, "the awaited state never came"
            time.sleep(0.05)

    return wait


@pytest.fixture
def start(tmp_path):
    """Start ``python -m ...`` in its own process group, with its output in a file. Killed at the end."""
    started = []
    # A shell ignores Ctrl-C in its background jobs, and children would inherit that but not a handler.
    inherited = signal.signal(signal.SIGINT, signal.default_int_handler)

    def launch(*arguments, **options):
        log = tmp_path / f"process-{len(started)}.log"
        with log.open("w") as output:
            command = [sys.executable, "-m", *map(str, arguments)]
            process = psutil.Popen(
                command, stdout=output, stderr=subprocess.STDOUT, start_new_session=True, **options
            )
        process.log = log
        started.append(process)
        return process

    yield launch
    signal.signal(signal.SIGINT, inherited)
    for process in started:
        if process.poll() is None:
            process.kill()
        process.wait()
