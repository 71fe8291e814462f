"""Runs of real trials, which have no true effects."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import survite_bench as sb
from survite_bench.datasets import trial
from survite_bench.export import export_study

STUDY = """
replicates = 10
methods = ["flat", "steep"]
scenario = [
  { name = "Rossi", dataset = "trial", params = { trial = "Rossi" } },
  { name = "e1684", dataset = "trial", params = { trial = "e1684" }, sweep = { confounding = [0, 1] } },
]
"""


@pytest.fixture
def study(project):
    project.method("flat", predict="np.full(len(X), self.effect_)")
    project.method("steep", predict="5 * self.effect_ + X['age'] / 50")
    path = project.folder / "study.toml"
    path.write_text(STUDY)
    return path


def test_a_trials_report_has_no_truth_and_its_intervals_allow_for_shared_patients(project, study):
    result = sb.run(study, project.out, in_process=True, progress=False)
    assert (result.scores["status"] == "ok").all()
    assert set(result.scores["method"]) == {"flat", "steep", "zero"}
    assert not [column for column in [*result.scores, *result.leaderboard] if "pehe" in column]
    text = (project.out / "report.md").read_text(encoding="utf-8")
    assert not [word for word in ("oracle", "best constant", "elative PEHE") if word in text]

    draw = (rossi := sb.make_dataset("trial", trial="Rossi")).sample(3)
    horizon = rossi.default_estimand.horizon
    scores = draw.truth.pseudo_outcome(rossi.default_estimand)[draw.test_rows]
    cell = "scenario == 'Rossi' and replicate == 3 and method == 'steep'"
    predicted = result.predictions().query(cell)["prediction"].to_numpy()
    expected = 1e4 * np.mean(2 * scores * predicted - predicted**2) / horizon**2
    assert result.scores.query(cell)["gain"].item() == pytest.approx(expected)

    gains = result.scores.query("method == 'steep'").groupby("replicate")["gain"].mean()
    margin = stats.t.ppf(0.975, 9) * gains.std() * np.sqrt(1 / 10 + 1 / 2)
    row = result.leaderboard.set_index("method").loc["steep"]
    assert (row["low"], row["high"]) == pytest.approx((gains.mean() - margin, gains.mean() + margin))
    error = gains.std() * np.sqrt(1 / 10 + 1 / 2)
    pair = result.pairs.query("method == 'steep' and rival == 'zero'")
    assert pair["p_value"].item() == pytest.approx(2 * stats.t.sf(abs(gains.mean()) / error, 9))
    assert "Rossi" in result.select(metric="autoc").table(by_scenario=True).markdown()


def test_exported_trials_hide_held_out_outcomes_and_score_from_outside(project, study):
    options = {"replicates": 1, "scenarios": "Rossi", "progress": False}
    index = export_study(study, "draws", **options)
    seen = pd.read_csv(project.folder / "draws" / index["data"].item())
    assert seen.loc[seen["split"] == "test", ["treatment", "time", "event"]].isna().all(axis=None)
    assert not [column for column in seen if "pseudo" in column]
    own = sb.run(study, project.out, in_process=True, **options)
    table = own.predictions().query("method == 'steep'")[["scenario", "replicate", "row", "prediction"]]
    outside = sb.score(study, table, name="mine", out="outside", against=project.out, **options)
    gains = outside.scores.set_index("method")["gain"]
    assert gains["mine"] == gains["steep"] != 0


def test_what_needs_true_effects_is_refused_and_other_pseudo_outcomes_are_not_compared(
    project, study, monkeypatch
):
    monkeypatch.setattr(sb.RunResult, "write", lambda self, folder: None)
    options = {"replicates": 1, "scenarios": "Rossi", "progress": False, "in_process": True}
    result = sb.run(study, project.out, methods="flat", **options)
    with pytest.raises(sb.InputError, match="'interval_coverage' is not for real trials"):
        sb.load(project.out, metric="interval_coverage")
    with pytest.raises(sb.InputError, match="no true effects to plot"):
        result.plot_effects()
    with pytest.raises(sb.InputError, match="not on real trials"):
        sb.run(sb.Study(methods=["cox"], scenario=[{"dataset": "trial"}], context="paper"), in_process=True)
    with pytest.raises(sb.InputError, match="'gain' is not for simulations"):
        sb.run(sb.Study(methods=["cox"], scenario=[{"dataset": "cui"}], metrics=["gain"]), in_process=True)

    exact = trial._pseudo_outcomes
    monkeypatch.setattr(trial, "_pseudo_outcomes", lambda *given: 1.02 * exact(*given))
    with pytest.raises(sb.InputError, match="pseudo_outcome_checksum"):
        sb.run(study, "later", methods="steep", against=project.out, **options)


def test_a_gain_in_survival_probability_is_in_percentage_points(project, study, monkeypatch):
    monkeypatch.setattr(sb.RunResult, "write", lambda self, folder: None)
    scenario = {"dataset": "trial", "params": {"trial": "Rossi"}, "estimand": sb.SurvivalProbability(30)}
    result = sb.run(sb.Study(methods=["flat"], scenario=[scenario], replicates=1), in_process=True)
    assert "in squared percentage points;" in result._repr_html_()


def test_trials_and_simulations_cannot_share_a_study(project):
    study = sb.Study(methods=["cox"], scenario=[{"dataset": "trial"}, {"dataset": "cui"}])
    with pytest.raises(sb.InputError, match="'trial' is a real trial and 'cui' is a simulation"):
        sb.run(study, project.out, in_process=True)
