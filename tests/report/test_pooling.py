"""Ranking on any metric, and with cohorts as the unit."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from survite_bench import InputError
from survite_bench.report import RunResult
from survite_bench.report.pooling import PooledMetric
from survite_bench.report.scores import ScoreArray
from survite_bench.studies.record import MetricRecord


def wide(record, metric):
    return record.scores.pivot(index=["replicate", "scenario"], columns="method", values=metric)


def with_metric(record, values, **declared):
    record.manifest.metrics.append(
        MetricRecord(**{"name": "mine", "title": "Mine", "better": "lower"} | declared)
    )
    record.scores["mine"] = values
    return record


def test_a_metric_with_a_unit_is_divided_by_the_spread_and_compared_by_differences(toy):
    record = toy.simulate({"a": 0.8, "b": 0.85}, 3)
    scaled = wide(record, "regret").div(wide(record, "pehe")["constant"], axis=0).groupby("replicate").mean()
    result = RunResult(record, metric="regret")
    assert result.leaderboard.loc[0, "regret"] == pytest.approx(scaled["a"].mean())
    assert ") in standard deviations of the true effect: " in result.verdict[0]
    test = stats.ttest_rel(scaled["a"], scaled["b"])
    found = result.pairs.loc[0, ["low", "high", "p_value"]].tolist()
    assert found == pytest.approx([*test.confidence_interval(), test.pvalue])
    alone = result.select(scenarios=["s1"]).leaderboard.loc[0, "regret"]
    assert alone == pytest.approx(wide(record, "regret").xs("s1", level=1)["a"].mean())


@pytest.mark.parametrize("metric", ["regret", "realised_pehe", "mine"])
def test_a_scenarios_unit_of_time_changes_nothing(toy, metric):
    record = toy.simulate({"a": lambda each: 0.5 if each.name == "s0" else 0.9, "b": 0.8})
    days = with_metric(record, record.scores["pehe"] ** 2)
    factor = np.where(days.scores["scenario"] == "s1", 86_400.0, 1.0)
    changes = {name: days.scores[name] * factor for name in ("pehe", "regret", "realised_pehe")}
    seconds = replace(days, scores=days.scores.assign(**changes, mine=days.scores["mine"] * factor**2))
    pd.testing.assert_frame_equal(RunResult(seconds, metric).pairs, RunResult(days, metric).pairs)


def test_higher_can_be_better(toy):
    record = toy.simulate({"poor": 1.3, "good": 0.7})
    result = RunResult(record, metric="sign_accuracy")
    assert result.leaderboard.loc[0, "sign_accuracy"] == pytest.approx(
        wide(record, "sign_accuracy")["good"].mean()
    )
    assert result.leaderboard["against_constant"][:2].tolist() == ["better", "worse"]
    assert result.pairs.loc[0, ["method", "win_probability", "scenarios_won"]].tolist() == ["good", 1, 2]
    assert result.verdict[0].startswith("“good” has the highest sign accuracy, 0.7")


def test_a_metric_with_a_target_is_ranked_by_distance_among_the_methods_that_have_it(toy):
    record = toy.simulate({"wide": 1.0, "fair": 1.0, "narrow": 1.0, "none": 1.0})
    record.scores["interval_coverage"] = record.scores["method"].map(
        {"wide": 1.0, "fair": 0.94, "narrow": 0.6}
    )
    result = RunResult(record, metric="interval_coverage")
    board = result.leaderboard[:4]
    assert board["method"].tolist() == ["fair", "wide", "narrow", "none"]
    assert board["interval_coverage_distance"][:3].tolist() == pytest.approx([0.01, 0.05, 0.35])
    assert board["interval_coverage"][:3].tolist() == pytest.approx([0.94, 1, 0.6])
    assert board["rank"].isna().tolist() == [False, False, False, True]
    assert "“none” (does not apply)" in " ".join(result.verdict)
    record.scores["interval_coverage"] = record.scores["interval_coverage"].clip(upper=0.6)
    assert "Any of the ranked methods could be the best." in RunResult(record, "interval_coverage").verdict


def test_a_metric_with_no_direction_calls_nobody_better(toy):
    record = toy.simulate({"a": 0.5, "b": 0.9})
    result = RunResult(with_metric(record, record.scores["pehe"], better=None), metric="mine")
    assert set(result.pairs["outcome"]) == {"lower"}
    assert not {"beats", "leads", "wins"} & set(" ".join(result.verdict).split())


def test_a_metric_that_the_run_lacks_is_refused(toy):
    record = toy.simulate({"a": 0.5})
    with pytest.raises(InputError, match="Did you mean 'regret'"):
        RunResult(record, metric="regrets")
    with pytest.raises(InputError, match="No cell of this run has a value of 'brier'"):
        RunResult(record, metric="brier")


@pytest.mark.parametrize("metric", ["sign_accuracy", "interval_width"])
def test_a_whole_report_can_be_on_another_metric(toy, tmp_path, metric):
    record = toy.simulate({"a": 0.5, "b": 0.9}, toy.swept("toy", {"n": [100, 1000], "kind": ["x", "y"]}))
    record.scores["interval_width"] = record.scores["pehe"].where(record.scores["method"] == "a")
    RunResult(record, metric).write(tmp_path)
    assert metric in pd.read_csv(tmp_path / "leaderboard.csv").columns[2]
    assert "nan" not in (tmp_path / "report.md").read_text("utf-8").split()


# Equal methods' cells, from shared hardness and each method's own luck, which are standard normal.
KINDS = {
    "relative_pehe": lambda hard, luck: np.exp(0.4 * hard + 0.3 * luck + 3 * (luck > 2.5)),
    "regret": lambda hard, luck: 30 * np.maximum(hard + luck - 0.5, 0) ** 2,
    "realised_pehe": lambda hard, luck: np.hypot(200, 100 * np.exp(0.3 * (hard + luck))),
    "sign_accuracy": lambda hard, luck: np.round(20 * stats.norm.cdf(1 + 0.5 * (hard + luck))) / 20,
    "calibration_slope": lambda hard, luck: 0.8 / (1 + 0.3 * (hard + luck)),
}


@pytest.mark.parametrize("unit", ["replicate", "family"])
@pytest.mark.parametrize("name", KINDS)
def test_equal_methods_get_few_false_claims_and_intervals_that_cover(toy, name, unit):
    """Each of 200 studies is six rows of one large record."""
    studies, size = 200, 6
    families, replicates = (24, 3) if unit == "family" else (2, 10)
    scenarios = [toy.scenario(f"s{each}", f"f{each // 2}") for each in range(2 * families)]
    scores = ScoreArray(toy.simulate({"a": 1.0}, scenarios, replicates, unit=unit))
    random, shape = np.random.default_rng(0), (studies, size, len(scenarios), replicates)
    # A method suits some cohorts better than others, or has luck in a replicate that its scenarios share.
    if unit == "family":
        common = random.normal(size=(studies, size, families, 1)).repeat(2, axis=2)
    else:
        common = random.normal(size=(studies, size, 1, replicates))
    luck = (common + random.normal(size=shape)) / np.sqrt(2)
    cells = KINDS[name](random.normal(size=(studies, 1, *shape[2:])), luck).reshape(-1, *shape[2:])
    references = slice(len(scores.methods), None)
    own = {column: scores.values(column) for column in scores.metrics}.get
    scores.methods = list(range(len(cells)))
    scores.rows = [*scores.methods, *scores.rows[references]]
    scores.row = {label: position for position, label in enumerate(scores.rows)}
    scores.values = lambda column: np.concatenate([cells, own(column)[references]])
    scores.ok = np.concatenate([np.ones(cells.shape, bool), scores.ok[references]])
    scores.applies = lambda column: scores.varies
    metric = PooledMetric(scores, scores.metrics[name])

    units = metric.per_unit(metric.cells[: len(cells)]).reshape(studies, size, -1)
    first, second = np.triu_indices(size, 1)
    differences = units[:, first] - units[:, second]
    false = np.mean([metric.test(each).sign.any() for each in differences])
    _, low, high = metric.estimate(differences)
    covered = ((low <= int(metric.ratios)) & (high >= int(metric.ratios))).mean()
    truth, (_, low, high) = metric.estimate(units.ravel()).value, metric.estimate(units)
    scored = ((low <= truth) & (truth <= high)).mean()
    assert metric.claims
    assert false <= 0.05
    assert covered >= 0.93
    assert scored >= 0.93 or name != "relative_pehe"


def test_the_cohort_is_the_unit_and_five_replicates_support_claims(toy):
    record = toy.arena(cohorts=12, methods=2)
    logs = np.log(wide(record, "relative_pehe")[["method0", "method0_tuned"]])
    cohorts = logs.groupby(lambda cell: cell[1].split("[")[0]).mean()
    result = RunResult(record)
    pair = result.pairs.set_index(["method", "rival"]).loc["method0_tuned", "method0"]
    assert pair["p_value"] == pytest.approx(
        stats.ttest_rel(cohorts["method0_tuned"], cohorts["method0"]).pvalue
    )
    assert pair["outcome"] == "better"
    row = result.leaderboard.set_index("method").loc["method0"]
    assert [row["low"], row["high"]] == pytest.approx(
        np.exp(stats.ttest_1samp(cohorts["method0"], 0).confidence_interval())
    )
    few = result.select(scenarios=["cohort0", "cohort1"])
    assert set(few.pairs["outcome"]) == {"undecided"}
    assert "the run has 2 cohorts, and a claim takes 10" in few.verdict[1]


def test_each_teacher_has_its_own_ranking(toy):
    scenarios = [
        toy.scenario(f"{n}{teacher}", f"f{n}", teacher=teacher) for n in range(10) for teacher in "tn"
    ]
    methods = {"forest": lambda each: 0.6 if each.params["teacher"] == "t" else 0.9, "net": 0.7}
    result = RunResult(toy.simulate(methods, scenarios, 5, unit="family", shared=False))
    assert {teacher: board.loc[0, "method"] for teacher, board in result.by_teacher.items()} == {
        "t": "forest",
        "n": "net",
    }
    assert result.by_teacher["t"]["could_be_best"][:2].tolist() == [True, False]


def test_the_verdict_has_one_row_a_method_and_says_if_a_tuned_twin_is_ahead(toy):
    flags = {f"{name}_tuned": {"name": name, "tuning_trials": 8} for name in "ab"}
    tuned = RunResult(toy.simulate({"a_tuned": 0.5, "b": 0.6, "b_tuned": 0.7, "a": 0.8}, flags=flags)).verdict
    assert tuned[0].startswith("Tuned rows aside, “b” has the lowest")
    assert tuned[0].endswith("below the next method, “a”, a decided gap.")
    assert tuned[1] == "Only 1 of 2 tuned rows could be the best."
    alone = RunResult(toy.simulate({"a_tuned": 0.5, "b": 0.6}, flags=flags)).verdict
    assert "“a_tuned” had a larger tuning budget than any rival." in alone


def test_the_report_shows_what_tuning_chose_and_how_cohorts_resemble_their_simulations(toy, tmp_path):
    record = toy.arena(cohorts=2, methods=1)
    record = replace(record, tuning=record.tuning.query("trial < 3"))
    RunResult(record).write(tmp_path)
    gains, resemblance = (pd.read_csv(tmp_path / f"tables/{name}.csv") for name in ("tuning", "resemblance"))
    share = (record.tuning.query("chosen")["trial"] == 2).mean()
    assert gains.loc[0, ["tuning_trials", "tried", "kept"]].tolist() == pytest.approx([8, 3, 1 - share])
    errors = wide(record, "relative_pehe")
    assert gains.loc[0, "ratio"] == pytest.approx(stats.gmean(errors["method0_tuned"] / errors["method0"]))
    for curves in RunResult(record).plot_resemblance().axes[0].collections[1:]:
        assert len({tuple(each) for each in curves.get_edgecolor()}) == 2
    found = record.manifest.scenarios[1].resemblance
    gaps = [
        np.abs(np.subtract(found["real"][arm], found["simulated"][arm])).max()
        for arm in ("control", "treated")
    ]
    assert resemblance.loc[1, ["control_gap", "treated_gap"]].tolist() == pytest.approx(gaps)
