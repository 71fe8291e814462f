"""Borrowed scores: published in parts, merged with fitted ones, and measured by edited metrics."""

from pathlib import Path

import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.runner import api
from survite_bench.runner.folder import publish

METHODS = '["first", { name = "first", tuning_trials = 2 }, "second"]'


def run(study, out, **options):
    return sb.run(study, out, in_process=True, progress=False, **options)


@pytest.fixture
def study(project):
    for name in ("first", "second", "extra"):
        project.method(name, predict=f"self.effect_ + {len(name)} * X.iloc[:, 0]")
    return project.study(METHODS, top="replicates = 2")


def test_a_study_published_in_parts_is_as_if_it_had_run_whole(study, assert_same_scores):
    early = run(study, "early", methods="first_tuned").record
    publish("early", "kept")
    # Both are ranked against the first part alone.
    run(study, "middle", methods="first,second", against="kept")
    run(study, "late", methods="extra", against="kept")
    publish("middle", "kept")
    publish("late", "kept")
    publish("late", "kept")

    result, labels = sb.load("kept"), "first_tuned,first,second,extra"
    kept, whole = result.record, run(study, "whole", methods=labels).record
    commands = [sb.load(part).record.manifest.command for part in ("early", "middle", "late")]
    assert kept.manifest.command.splitlines() == commands
    assert [(row.label, row.borrowed) for row in kept.manifest.methods] == [
        (label, False) for label in labels.split(",")
    ]
    assert (sb.load("late").record.manifest.focus, kept.manifest.focus) == (["extra"], [])
    assert result.verdict == sb.load("whole").verdict != sb.load("late").verdict
    assert_same_scores(kept.scores, whole.scores)
    assert kept.scores["fit_seconds"].count() == 8
    pd.testing.assert_frame_equal(kept.tuning, early.tuning)
    pd.testing.assert_frame_equal(kept.examples, whole.examples)

    publish("late", "apart")
    assert [row.borrowed for row in sb.load("apart").record.manifest.methods] == [False, True]
    assert sb.load("apart").verdict == sb.load("late").verdict


def test_an_ensemble_is_published_only_with_the_fits_of_its_candidates_rows(project, study, monkeypatch):
    study = project.study('["first", "second", { name = "plain_mean", candidates = ["first", "second"] }]')
    run(study, "whole")
    publish("whole", "kept")
    monkeypatch.setattr(sb.Method, "version", 2)
    for alone, others in {"first": "'plain_mean'", "plain_mean": "'first', 'second'"}.items():
        run(study, "part", methods=alone, against="kept")
        with pytest.raises(sb.InputError, match=f"this run leaves out {others}"):
            publish("part", "kept")
    run(study, "part", against="kept")
    publish("part", "kept")
    assert [row.version for row in sb.load("kept").record.manifest.methods] == [2, 2, 1]


def test_a_focus_that_is_named_once_its_scores_can_be_seen_is_recorded_as_late(study):
    def is_late(out, **options):
        return run(study, out, **{"methods": "first,second"} | options).record.manifest.late_focus

    assert [is_late("early", focus=name) for name in ("first", "first", "second")] == [False, False, True]
    assert [is_late("late", focus=name) for name in (None, "first", "first")] == [False, True, True]
    assert not is_late("late", methods="first,extra", focus="extra")
    assert not is_late("added", methods="extra", against="early")
    assert is_late("borrowed", methods="extra", against="early", focus="first")
    for focus, expected in (("extra", False), ("first", True), (None, True)):
        rebuilt = api.rebuild(["added"], focus=focus)
        assert rebuilt.record.manifest.late_focus == expected
        assert ("named after its scores" in rebuilt.html()) == expected


def test_only_a_run_of_the_studys_own_size_is_cited_as_the_study(study):
    def is_resized(result):
        return "a resized form of" in result.citation

    assert not is_resized(run(study, "whole", methods="first", scenarios="synthetic n=300"))
    assert is_resized(run(study, "longer", methods="first", replicates=3))
    assert is_resized(run(study, "shorter", methods="first", replicates=1))
    assert not is_resized(api.rebuild(["shorter", "whole"]))
    assert is_resized(api.rebuild(["whole", "longer"]))


def test_a_part_never_costs_the_published_scores_their_draws_or_timings(project, study, monkeypatch):
    run(study, "early", methods="first")
    publish("early", "kept")
    run(study, "short", methods="second", against="kept", replicates=1)
    with pytest.raises(sb.InputError, match="have 2 draws, and this run shares 1"):
        publish("short", "kept")

    monkeypatch.setattr("survite_bench.runner.plan.describe_machine", lambda: {"cores": "1000"})
    run(study, "elsewhere", methods="second", against="kept")
    publish("elsewhere", "kept")
    timed = sb.load("kept").scores.groupby("method")["fit_seconds"].count()
    assert (timed["first"], timed["second"]) == (2, 0)

    project.method("first", predict="np.ones(len(X))")
    run(study, "edited", methods="first", against="kept")
    publish("edited", "kept")
    with pytest.raises(sb.InputError, match="borrowed other scores of 'first'"):
        publish("elsewhere", "kept")


def test_a_merge_prefers_a_stored_cell_to_a_borrowed_score_and_keeps_one_plan(study):
    run(study, "one", methods="first")
    run(study, "two", methods="second", against="one")
    merged = api.rebuild(["one", "two"])
    assert set(merged.predictions()["method"]) == {"first", "second"}
    assert not api.rebuild(["two", "one"]).leaderboard["borrowed"].any()
    assert len(list(Path("one/cells").glob("plan-*"))) == 1


def test_an_edited_metric_changes_its_direction_and_is_not_mixed_with_borrowed_values(project, study):
    def write(better, value):
        Path("metrics").mkdir(exist_ok=True)
        Path("metrics/spread.py").write_text(
            f"from survite_bench.metrics import metric\n@metric(better={better!r}, pooling='mean')\n"
            f"def spread(case):\n    return {value}\n"
        )

    write("lower", "case.predicted.std()")
    study = project.study(["first", "second"], top='replicates = 1\nmetrics = ["spread"]')
    run(study, "both")
    run(study, "later", methods="extra", against="both")
    assert sb.load("both", metric="spread").leaderboard["method"][0] == "first"
    assert sb.load("later", metric="spread").leaderboard["rank"].count() == 3

    write("higher", "case.predicted.var()")
    assert sb.load("both", metric="spread").leaderboard["method"][0] == "second"
    for _ in range(2):
        board = api.rebuild(["later"], metric="spread").leaderboard
        assert list(board.dropna(subset="rank")["method"]) == ["extra"]
