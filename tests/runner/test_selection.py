"""Sweeps, parts of a study, published scores, and the command that a report prints."""

import shlex
import shutil
import sys

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.cli import main
from survite_bench.runner import api, console, folder
from survite_bench.runner.folder import publish

TWO = '[[scenario]]\ndataset = "cui"\nname = "wide, cui"\nparams = { n = 400 }'


def run(study, out="out", **options):
    return sb.run(study, out, in_process=True, progress=False, **options)


def test_each_level_of_a_methods_sweep_scores_as_if_it_were_listed(project):
    project.method("mine")
    study = project.study('["mine", { name = "mine", sweep = { scale = [2, 3.5] } }]', top="replicates = 1")
    result = run(study)
    rows = [(row.label, row.group, row.sweep, row.params) for row in result.record.manifest.methods[1:]]
    assert rows == [(f"mine scale={value}", "mine", *[{"scale": value}] * 2) for value in (2, 3.5)]
    assert run(study, methods="mine scale=2").record.manifest.methods[0].sweep == {"scale": 2}
    listed = run(
        project.study('[{ name = "mine", params = { scale = 3.5 } }]', top="replicates = 1"), "listed"
    )
    assert listed.scores["pehe"][0] == result.scores["pehe"][2] != result.scores["pehe"][1]


@pytest.mark.parametrize(
    ("estimand", "kind"),
    [("", sb.RMST), ('estimand = { kind = "survival_probability" }', sb.SurvivalProbability)],
)
def test_a_sweep_of_the_horizon_keeps_the_patients_and_moves_the_truth(project, estimand, kind):
    project.method("mine", predict="np.full(len(X), context_time[0])", header="context_time = [0]",
                   fit="context_time[0] = context.estimand.truncation_time")  # fmt: skip
    sweep = f"sweep = {{ horizon = [300, 600] }}\n{estimand}"
    record = run(project.study(["mine"], top="replicates = 1", scenario=sweep)).record
    draw = sb.make_dataset("synthetic", n=300).sample(0)
    for scenario, horizon in zip(record.manifest.scenarios, (300, 600), strict=True):
        assert scenario.summary == sb.make_dataset("synthetic", n=300).summary
        assert (scenario.sweep, scenario.estimand) == ({"horizon": horizon}, kind(horizon))
        table = record.predictions().query("scenario == @scenario.name")
        assert table["row"].tolist() == draw.test_rows.tolist()
        assert set(table["prediction"]) == {horizon}
        assert table["truth"].to_numpy() == pytest.approx(draw.truth.effect(kind(horizon))[draw.test_rows])


def test_predictions_give_each_cells_pehe_after_clipping(project):
    project.method("mine")
    result = run(
        project.study('["mine", { name = "mine", impose_prior = true }]', dials="n = 300, prior_coverage = 1")
    )
    table = result.record.predictions()
    assert list(table) == ["scenario", "replicate", "method", "row", "prediction", "truth"]
    squares = (
        ((table["prediction"] - table["truth"]) ** 2).groupby([table["replicate"], table["method"]]).mean()
    )
    assert np.sqrt(squares).to_numpy() == pytest.approx(
        result.scores.query("method.str.startswith('mine')")["pehe"]
    )


def test_chosen_scenarios_rank_against_their_own_studys_published_scores(
    project, monkeypatch, assert_same_scores
):
    project.method("rival")
    project.method("mine", predict="np.ones(len(X))")
    study = project.study(["rival"], scenario=f"sweep = {{ confounding = [0, 1] }}\n{TWO}")
    whole = run(study, "whole")
    for module in ("folder", "tables"):
        monkeypatch.setattr(f"survite_bench.runner.{module}.PUBLISHED", project.folder / "published")
    publish("whole", folder.PUBLISHED / "study")
    assert str(project.folder) not in (folder.PUBLISHED / "study" / "manifest.json").read_text()
    project.fits()
    for chosen, count in {
        "wide, cui": 1,
        "synthetic n=300": 2,
        "synthetic n=300 confounding=1,wide, cui": 2,
    }.items():
        scores = run(study, methods="mine", scenarios=chosen, against="published").scores
        assert scores["scenario"].nunique() == count
        expected = whole.scores[whole.scores["scenario"].isin(scores["scenario"])]
        assert_same_scores(scores[scores["method"] != "mine"], expected)
    assert set(project.fits()) == {"mine"}
    with pytest.raises(sb.InputError, match="Did you mean 'wide, cui'"):
        run(study, scenarios=["wide cui"])

    rebuilt = api.rebuild(["published:study"], "again")
    assert_same_scores(sb.load("again").scores, whole.scores)
    pd.testing.assert_frame_equal(rebuilt.record.examples, whole.record.examples)
    with pytest.raises(sb.InputError, match="holds another run"):
        api.rebuild(["published:study"], "whole")
    with pytest.raises(sb.InputError, match="Did you mean 'study'"):
        sb.load("published:stdy")
    with pytest.raises(sb.InputError, match="not a published run folder"):
        publish("again", "whole")


def test_a_reports_printed_command_reproduces_its_cells(project, monkeypatch, assert_same_scores):
    project.method("first")
    project.method("second", predict="np.random.normal(size=len(X))")
    methods = """[{ name = "first", label = "it's $a, b" }, "second"]"""
    study = project.study(methods, top="replicates = 3\nseed = 4", scenario=TWO)
    part = {"scenarios": ["wide, cui"], "replicates": 2}
    run(study, "one", methods=["it's $a, b"], **part)
    results = [run(study, "two", methods="second", against=project.folder / "one", **part)]
    run(study, "three", methods="second", **part)
    results.append(api.rebuild(["one", "three"], "merged"))
    for result in results:
        shutil.rmtree("runs", ignore_errors=True)
        assert str(project.folder) not in result.record.manifest.command
        for line in result.record.manifest.command.splitlines():
            monkeypatch.setattr(sys, "argv", shlex.split(line) + ["--in-process"] * (" run " in line))
            with pytest.raises(SystemExit, match="0"):
                main()
        assert_same_scores(sb.load(min((project.folder / "runs").iterdir())).scores, result.scores)


def test_a_long_check_of_draws_says_how_far_it_is(project, monkeypatch, capsys):
    project.method("mine")
    monkeypatch.setattr(console, "QUIET_SECONDS", 0)
    api.count(project.study(["mine"], top="replicates = 3"), in_process=True)
    assert "Checked draws: 1 of 3" in capsys.readouterr().err
