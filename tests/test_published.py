"""The shipped scores must be what today's code gives. If they are not, run `make reports`."""

from pathlib import Path

import pytest

import survite_bench as sb
from survite_bench.report import RunResult
from survite_bench.runner.folder import PUBLISHED
from survite_bench.study import load_study

REPORTS = Path(__file__).parents[1] / "reports"
# Last bits vary between processors. A network's training magnifies them, and so may a tree's choice of split.
TOLERANCE = {"cox": 1e-5, "cox_per_arm": 1e-5, "aft": 1e-3, "aft_per_arm": 1e-3}


@pytest.fixture(scope="module")
def published():
    return sb.load("published")


def test_the_shipped_scores_are_the_whole_leaderboard(published):
    study = load_study("leaderboard")[0]
    manifest = published.record.manifest
    assert [method.label for method in manifest.methods] == [entry.shown_as for entry in study.methods]
    assert (manifest.replicates, published.record.missing_cells) == (study.replicates, 0)
    assert (PUBLISHED / "results.csv").read_bytes() == (REPORTS / "leaderboard/results.csv").read_bytes()


def _drift(study, published, **options):
    """Refit first replicates. Running against the published scores also checks that the draws match."""
    refitted = sb.run(study, "out", against="published", replicates=1, in_process=True, **options)
    fitted = [method.label for method in refitted.record.manifest.methods if not method.borrowed]
    now, then = (
        each.scores.set_index(["method", "scenario", "replicate"])["pehe"] for each in (refitted, published)
    )
    return (now.loc[fitted] / then - 1).abs().loc[now.loc[fitted].index].groupby("method").max()


def test_refitted_cells_match_the_published_scores(project, published, monkeypatch):
    monkeypatch.setattr(RunResult, "write", lambda self, folder: None)
    study = load_study("leaderboard")[0]
    assert _drift(study, published, methods=["cox"])["cox"] < TOLERANCE["cox"]
    smallest = [scenario for scenario in study.scenarios if scenario.name.startswith("whas500")]
    labels = [entry.shown_as for entry in study.methods]
    drift = _drift(study.model_copy(update={"scenarios": smallest}), published, methods=labels)
    assert sorted(drift.index) == sorted(labels)
    assert {label: gap for label, gap in drift.items() if not gap < TOLERANCE.get(label, 0.05)} == {}
