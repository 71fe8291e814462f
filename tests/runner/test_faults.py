"""Whatever goes wrong, only the cell at fault is lost."""

import errno
import json
import os
import shutil
import signal

import numpy as np
import psutil
import pytest

import survite_bench as sb
from survite_bench.runner import api
from survite_bench.runner.store import Store

FAULTS = {
    "raises": ({"fit": "raise RuntimeError('no convergence')"}, "failed", "no convergence"),
    "exits": ({"fit": "raise SystemExit(3)"}, "failed", "SystemExit"),
    "hangs": ({"fit": "time.sleep(600)"}, "timeout", "over 5 seconds"),
    "segfaults": ({"fit": "import ctypes; ctypes.string_at(0)"}, "crashed", "SIGSEGV"),
    "hogs": ({"fit": "kept = np.ones(10**8); time.sleep(600)"}, "out_of_memory", "limit is 0.7 GB"),
    "gives_nan": ({"predict": "np.full(len(X), np.nan)"}, "failed", "NaN"),
    "gives_column": ({"predict": "np.ones((len(X), 1))"}, "failed", "shape"),
    "peeks": ({"fit": "context.prior"}, "failed", "uses_prior = True"),
    "unimportable": ({"header": "import no_such_library"}, "failed", "no_such_library"),
    "unavailable": ({"fit": "raise sb.Unavailable('needs R')"}, "skipped", "needs R"),
}


def test_each_fault_loses_only_its_own_cell_and_is_shown_again_on_a_rerun(project, capsys):
    for name, (code, _, _) in FAULTS.items():
        project.method(name, **code)
    project.method("sound")
    study = project.study([*FAULTS, "sound"], top="replicates = 1\ntimeout = 5\nmemory_gb = 0.7")
    for fitted in (True, False):
        scores = sb.run(study, project.out, jobs=2 if fitted else 1).scores.set_index("method")
        terminal = capsys.readouterr().err
        assert scores.loc["sound", "status"] == "ok"
        for name, (_, status, message) in FAULTS.items():
            assert (name, scores.loc[name, "status"]) == (name, status)
            assert message in scores.loc[name, "message"]
            assert f"{name}: {status}" in terminal
            assert np.isnan(scores.loc[name, "pehe"])
        for name in ("raises", "hangs", "segfaults"):
            assert f'{name}.py", line' in scores.loc[name, "traceback"]
            assert f'{name}.py", line' in terminal
        assert (project.fits() != ["unavailable"]) == fitted


def test_failed_cells_are_refitted_on_request(project):
    project.method("flaky", fit="assert os.path.exists('mended')")
    study = project.study(["flaky"])
    sb.run(study, project.out, in_process=True)
    (project.folder / "mended").touch()
    assert "failed" in set(sb.run(study, project.out, in_process=True).scores["status"])
    assert set(sb.run(study, project.out, in_process=True, retry_failed=True).scores["status"]) == {"ok"}


def test_a_method_that_changes_its_inputs_harms_no_other(project, assert_same_scores):
    project.method("vandal", fit="data.time[:] = 1; data.X.iloc[:, 0] = 0")
    project.method("sound")
    both = sb.run(project.study(["vandal", "sound"]), "both", in_process=True).scores
    alone = sb.run(project.study(["sound"]), "alone", in_process=True).scores
    assert_same_scores(both[both["method"] != "vandal"], alone)


def _alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("how", ["ctrl-c", "kill -9"])
def test_an_interrupted_run_leaves_no_process_and_resumes(project, start, wait_for, assert_same_scores, how):
    # The fourth fit starts a child and blocks in native code, which no thread of the worker could end.
    stall = (
        "if os.path.exists('stall') and len(open('fits.log').readlines()) > 3:\n"
        "    import ctypes, subprocess\n"
        "    child = subprocess.Popen(['sleep', '600']); open('stalled', 'w').close()\n"
        "    ctypes.PyDLL(None).sleep(600)"
    )
    project.method("slow", fit=stall)
    study = project.study(["slow"], top="replicates = 6")
    (project.folder / "stall").touch()
    run = start("survite_bench", "run", study, "--out", project.out, "--jobs", 1)
    wait_for((project.folder / "stalled").exists)
    wait_for(lambda: len(list(project.out.glob("cells/*/*.npz"))) == 6 + 3)
    with pytest.raises(sb.InputError, match="Another run is writing"):
        sb.run(study, project.out, in_process=True)
    family = run.children(recursive=True)
    assert "sleep" in [process.name() for process in family]
    os.killpg(run.pid, signal.SIGINT) if how == "ctrl-c" else run.kill()
    assert run.wait(timeout=180) == (130 if how == "ctrl-c" else -9)
    wait_for(lambda: not any(map(_alive, family)))
    assert sb.load(project.out).record.missing_cells == 3

    (project.folder / "stall").unlink()
    project.fits()
    resumed = sb.run(study, project.out, in_process=True)
    assert project.fits() == ["slow"] * 3
    assert_same_scores(resumed.scores, sb.run(study, "fresh", in_process=True).scores)


def test_damaged_files_count_as_missing(project, assert_same_scores):
    project.method("sound")
    study = project.study(["sound"], top="replicates = 4")
    before = sb.run(study, project.out, in_process=True)
    store = Store(project.out)
    plan = store.read_plan(store.read_manifest())
    truncated, emptied, flipped = (store.path(planned.cells["sound"]) for planned in plan[:3])
    truncated.write_bytes(truncated.read_bytes()[:300])
    emptied.write_bytes(b"")
    content = bytearray(flipped.read_bytes())
    content[-300] ^= 1
    flipped.write_bytes(content)
    store.path(plan[3].truth).write_bytes(b"not a zip")
    (project.out / "manifest.json").write_text("{")
    project.fits()
    assert_same_scores(sb.run(study, project.out, in_process=True).scores, before.scores)
    assert project.fits() == ["sound"] * 3


def test_a_full_disk_stops_the_run_with_its_cells_kept(project, monkeypatch):
    project.method("sound")
    study = project.study(["sound"], top="replicates = 4")
    real, room = np.savez, iter(range(4 + 2))

    def savez(file, **arrays):
        if next(room, None) is None:
            file.write(b"half")
            raise OSError(errno.ENOSPC, "No space left on device")
        real(file, **arrays)

    with monkeypatch.context() as patch:
        patch.setattr(np, "savez", savez)
        with pytest.raises(sb.InputError, match=r"No space left on device\. Finished cells are kept"):
            sb.run(study, project.out, in_process=True)
    assert not list(project.out.rglob("*.tmp"))
    assert api.count(study, project.out, in_process=True).stored == 2


@pytest.mark.parametrize("name", ["thesis.tex", "index.html", "manifest.json"])
def test_a_folder_that_holds_something_else_is_left_alone(project, name):
    project.method("sound")
    project.out.mkdir()
    (project.out / name).write_text("{}")
    with pytest.raises(sb.InputError, match=f"not a run folder, and holds '{name}'"):
        sb.run(project.study(["sound"]), project.out)
    assert [(path.name, path.read_text()) for path in project.out.iterdir()] == [(name, "{}")]


def test_a_newer_format_is_refused_whole(project):
    project.method("sound")
    study = project.study(["sound"])
    sb.run(study, project.out, in_process=True)
    manifest = project.out / "manifest.json"
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    for attempt in (lambda: sb.load(project.out), lambda: sb.run(study, project.out)):
        with pytest.raises(sb.InputError, match="newer survite-bench"):
            attempt()


def test_scores_that_have_no_cells_are_not_overwritten(project):
    project.method("sound")
    project.method("other")
    study = project.study(["sound"])
    sb.run(study, project.out, in_process=True)
    shutil.rmtree(project.out / "cells")
    before = (project.out / "results.csv").read_bytes()
    with pytest.raises(sb.InputError, match="Give it to `against`"):
        sb.run(study, project.out, methods="other", in_process=True)
    assert (project.out / "results.csv").read_bytes() == before


def test_a_timeout_of_for_ever_is_no_limit(project):
    project.method("sound")
    study = project.study(["sound"], top="replicates = 1\ntimeout = 1e12")
    assert set(sb.run(study, project.out, jobs=1).scores["status"]) == {"ok"}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"against": "empty"}, "unfinished"),
        ({"against": ""}, "not a run folder"),
        ({"scheduler": ""}, "at least 1 character"),
        ({"methods": "wdie"}, "Did you mean 'wide'"),
    ],
)
def test_an_odd_option_is_refused(project, options, message):
    project.method("sound")
    study = project.study('[{ name = "sound", label = "wide" }]')
    sb.run(study, "empty", shard="3/3", in_process=True)
    with pytest.raises(sb.InputError, match=message):
        sb.run(study, project.out, in_process=True, **{"methods": "sound"} | options)
