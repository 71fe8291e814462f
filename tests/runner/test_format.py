"""Run folders of every released format version must open, whole."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.runner import api
from survite_bench.runner.folder import publish
from survite_bench.studies.record import FORMAT_VERSION

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("cells_kept", [True, False])
def test_a_stored_run_gives_the_scores_that_it_was_written_with(tmp_path, version, cells_kept):
    folder = shutil.copytree(FIXTURES / f"run_v{version}", tmp_path / "run")
    written = pd.read_csv(folder / "results.csv")
    assert set(written["status"]) == {"ok", "crashed"}
    if not cells_kept:
        shutil.rmtree(folder / "cells")
    assert sb.load(folder).record.missing_cells == 0
    api.rebuild([folder])
    pd.testing.assert_frame_equal(pd.read_csv(folder / "results.csv")[written.columns], written, atol=1e-9)


@pytest.fixture
def old(project):
    shutil.copytree(FIXTURES / "run_v1", "old")
    project.method("mine")
    return project.study(["cox"], dials="n = 200", scenario="sweep = { prior_coverage = [0, 1] }")


def test_publishing_an_old_run_keeps_the_release_that_made_it(old):
    publish("old", "kept")
    assert sb.load("kept").citation == sb.load("old").citation


def test_a_format_1_folder_is_rewritten_in_todays_format_with_its_predictions(old):
    before = sb.load("old").record.predictions()
    assert set(before["method"]) == {"cox", "csf", "cox+impose_prior"}
    api.rebuild(["old"])
    assert sb.load("old").record.manifest.format_version == FORMAT_VERSION
    pd.testing.assert_frame_equal(sb.load("old").record.predictions(), before)


@pytest.mark.parametrize("cells_kept", [True, False])
def test_a_format_1_folder_serves_against(old, cells_kept):
    if not cells_kept:
        shutil.rmtree("old/cells")
    scores = sb.run(old, "new", methods="mine", against="old", in_process=True).scores
    written = pd.read_csv("old/results.csv").query("method == 'csf'")
    assert scores.query("method == 'csf'")["pehe"].tolist() == pytest.approx(written["pehe"].tolist())


def test_a_format_1_folder_resumes_by_refitting_and_loses_no_cell(old):
    files = set(Path("old/cells").rglob("*.npz"))
    assert api.count(old, "old", in_process=True).stored == 0
    assert sb.run(old, "old", in_process=True).record.missing_cells == 0
    assert files < set(Path("old/cells").rglob("*.npz"))
    assert api.count(old, "old", in_process=True).fits == 0
