import os
import threading
from concurrent.futures import wait
from functools import partial

import psutil
import pytest

from survite_bench.processes.pool import head_start, own_worker, pool
from survite_bench.processes.team import Team, open_team
from survite_bench.processes.worker import Stopped


def test_alone_the_call_that_is_asked_for_is_made_first_and_each_is_made_once():
    team, made = Team(), []
    first, second, _ = (team.add(partial(made.append, number)) for number in range(3))
    for task in (second, first, second):
        team.result(task)
    assert made == [1, 0]


def test_a_call_that_fails_or_crashes_in_a_worker_is_not_made_again_and_the_work_goes_on(tmp_path):
    def noted(ending):
        with (tmp_path / "calls").open("a") as log:
            print(os.getpid(), file=log)
        return ending()

    with open_team(2, 1, []) as team:
        failing, crashing, later = (
            team.add(partial(noted, ending))
            for ending in (partial(int, "x"), partial(os._exit, 1), os.getpid)
        )
        unsendable = team.add(partial(lambda lock: os.getpid(), threading.Lock()))
        assert not wait([later.future, unsendable.future], 120).not_done
        with pytest.raises(ValueError, match="invalid literal"):
            team.result(failing)
        with pytest.raises(Stopped):
            team.result(crashing)
        assert team.result(unsendable) == os.getpid() != team.result(later)
    calls = [int(line) for line in (tmp_path / "calls").read_text().split()]
    assert calls == [calls[0], calls[0], team.result(later)]
    assert not any(map(psutil.pid_exists, calls))


def test_a_worker_that_was_started_early_lives_as_long_as_the_run_that_took_it():
    def pid():
        with own_worker("run", 1) as worker:
            return worker.call(os.getpid)

    with pool("run", 1) as threads:
        with head_start(1, 1, []):
            taken = threads.submit(pid).result()
        assert threads.submit(pid).result() == taken
    assert not psutil.pid_exists(taken)
