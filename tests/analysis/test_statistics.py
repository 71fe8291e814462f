import re
import runpy
from importlib.resources import files
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from lifelines import CoxPHFitter, KaplanMeierFitter
from lifelines.utils import median_survival_times, restricted_mean_survival_time

import survite_bench as sb
from survite_bench.analysis.baseline import baseline_table
from survite_bench.analysis.evidence import compare_methods, heterogeneity_p_value
from survite_bench.analysis.hazard_ratio import adjusted_log_hazard_ratio, log_hazard_ratio
from survite_bench.analysis.modifiers import boxes, lasso
from survite_bench.analysis.overlap import balance, describe_overlap
from survite_bench.analysis.rules import check_rules
from survite_bench.analysis.subgroups import subgroup_effects
from survite_bench.analysis.unadjusted import ArmCurve, make_estimand, unadjusted_estimates
from survite_bench.core.sampling import Sampling
from survite_bench.nuisance import average_effects


def independent(count):
    return Sampling(np.arange(count) % 2)


def as_data(cohort):
    return sb.SurvivalData(cohort[["severity", "age", "marker"]], cohort.treated, cohort.days, cohort.died)


def test_on_actg175_the_interval_holds_the_trials_kaplan_meier_difference():
    trial = pd.read_csv(files("lifelines") / "datasets/ACTG175.csv")
    analysis = sb.analyze(
        trial,
        time="days",
        event="cens",
        event_value=1,
        jobs=1,
        treatment="arms",
        control=0,
        treated=1,
        horizon=1000,
        ignore="treat,offtrt,cd420,cd496,r,cd820",
        method="cox",
        compare=[],
    )
    control, treated = (
        restricted_mean_survival_time(KaplanMeierFitter().fit(arm.days, arm.cens), t=1000)
        for arm in (trial[trial.arms == 0], trial[trial.arms == 1])
    )
    assert analysis.raw_difference.value == pytest.approx(treated - control)
    assert analysis.interval[0] < treated - control < analysis.interval[1]
    assert analysis.average.standard_error < 1.05 * analysis.raw_difference.standard_error
    assert (len(analysis.effects), analysis.summary["rows_left_out"]) == (1054, 1085)
    assert "pidnum" not in analysis.summary["covariates"]


def test_without_censoring_kaplan_meier_is_a_mean_with_its_usual_standard_error(cohort):
    data = as_data(cohort.assign(died=1, days=cohort.days.round(-1)))
    for estimand in (sb.RMST(90), sb.SurvivalProbability(90), sb.RMST(1000)):
        outcome = estimand.of_times(data.time[data.treatment == 1])
        estimate = unadjusted_estimates(data, estimand, Sampling(data.treatment))[1]
        assert estimate.value == pytest.approx(estimand.of_times(np.array(np.inf)) - outcome.mean())
        assert estimate.standard_error == pytest.approx(outcome.std() / np.sqrt(len(outcome)))


@pytest.mark.parametrize("unit", [1, 1e-3, 1e4])
def test_the_chosen_horizon_is_round_and_leaves_a_tenth_of_each_arm(cohort, unit):
    data = as_data(cohort.assign(days=cohort.days * unit))
    horizon = make_estimand("rmst", None, data).horizon
    followed = [
        [np.mean(data.time[data.treatment == arm] >= t) for arm in (0, 1)] for t in (horizon, 1.11 * horizon)
    ]
    assert horizon == float(f"{horizon:.2g}")
    assert min(followed[0]) >= 0.1 > min(followed[1])


def test_adjustment_removes_confounding_and_a_planted_modifier_ranks_first(simulation, analyze):
    cohort = simulation.simulate(6000, seed=0, strength=1)
    analysis = analyze(cohort, horizon=100, method="cox_per_arm", compare=["cox"], folds=4)
    assert analysis.interval[0] < simulation.AVERAGE_EFFECT < analysis.interval[1]
    assert analysis.raw_difference.interval[1] < simulation.AVERAGE_EFFECT
    assert analysis.key_covariates[0] == "marker"
    assert analysis.heterogeneity_p_value < 1e-4
    assert analysis.groups["high"].iloc[0] < analysis.groups["low"].iloc[-1]
    assert analysis.comparison["method"].tolist() == ["cox_per_arm", "cox"]
    assert analysis.summary["cautions"] == []
    assert re.search(r"ranked higher more often have marker > \S+ \(9\d% against", str(analysis))
    assert re.search(
        r"Subgroups differ \(p < 0.001\): the effect is [^(]+\([^)]+\) with marker >", str(analysis)
    )
    assert "The arms differ clearly in severity. Weighting leaves no clear difference" in str(analysis)
    by_quarter = analysis.effects.groupby("held_out_quarter")
    np.testing.assert_allclose(analysis.groups["predicted"], by_quarter["effect"].mean())
    np.testing.assert_allclose(analysis.groups["observed"], by_quarter["score"].mean())


def test_intervals_cover_a_constant_effect_and_alarms_are_rare(simulation):
    rates = simulation.calibrate("constant", "cox_per_arm", cohorts=12, patients=300).mean()
    assert rates["covered"] >= 10 / 12
    assert rates["differences_found"] <= 2 / 12


def test_the_test_keeps_its_level_where_out_of_fold_predictions_would_not():
    """The model is a regression of pure noise on ten covariates, so every alarm is false."""
    random, folds = np.random.default_rng(0), np.arange(200) % 5
    alarms = []
    for _ in range(400):
        X, scores = random.normal(size=(200, 10)), random.normal(size=200)
        slopes = np.array([X[folds == fold].T @ scores[folds == fold] for fold in range(5)])
        earlier = np.where(folds > 0, (X * (slopes.cumsum(axis=0) - slopes)[folds]).sum(axis=1), np.nan)
        others = (X * (slopes.sum(axis=0) - slopes)[folds]).sum(axis=1)
        alarms.append(
            [
                heterogeneity_p_value(each, scores, folds, independent(200)) < 0.05
                for each in (earlier, others)
            ]
        )
    sequential, out_of_fold = np.mean(alarms, axis=0)
    assert 0.025 < sequential < 0.075 < out_of_fold


def test_the_held_out_gain_estimates_the_fall_in_squared_error():
    random = np.random.default_rng(0)
    truth = 3 + 2 * random.normal(size=100_000)
    effects = {"oracle": truth, "noisy": truth + random.normal(size=len(truth)), "zero": 0 * truth}
    table = compare_methods(
        effects,
        truth + 5 * random.normal(size=len(truth)),
        np.arange(len(truth)) % 5,
        independent(len(truth)),
    )
    assert table["method"].tolist() == list(effects)
    np.testing.assert_allclose(table["gain"], [4, 3, -9], atol=0.3)


def test_each_rule_gets_its_coverage_and_a_verdict(simulation):
    data = as_data(simulation.simulate(600, seed=0))
    marker = data.X["marker"].to_numpy()
    scores = 10.0 * (marker > 0) + np.resize([-1, 1], 600)
    claims = [("benefit", "above", 0), ("harm", "above", 0), ("no_effect", "above", 0)]
    claims += [("no_effect", "below", 0), ("benefit", "below", 0), ("harm", "above", 2.3)]
    prior = sb.PriorKnowledge([{"effect": each, "where": {"marker": {key: at}}} for each, key, at in claims])
    table = check_rules(prior, data.X, scores, data.event, Sampling(data.treatment))
    assert table["verdict"].tolist() == [
        "supported",
        *["contradicted"] * 2,
        *["not contradicted"] * 2,
        "too few to check",
    ]
    assert table["patients"][0] == np.sum(marker > 0)


def test_the_true_propensity_restores_balance_and_a_wrong_one_does_not():
    random = np.random.default_rng(0)
    x = random.integers(0, 2, 40_000)
    propensity = np.where(x, 0.9, 0.1)
    treatment = (random.random(len(x)) < propensity).astype(int)
    weights = 1 / np.where(treatment, propensity, 1 - propensity)
    right, wrong = (
        balance(x[:, None], ["x"], each, Sampling(treatment)).iloc[0] for each in (weights, np.ones(len(x)))
    )
    assert right["before"] == pytest.approx(0.8 / 0.3, rel=0.03)
    assert right["after"] < 0.1
    assert (right["imbalanced"], wrong["imbalanced"]) == (False, True)
    assert describe_overlap(treatment, propensity, weights)["share_outside"] == 1
    assert (
        describe_overlap((np.arange(100) < 5).astype(int), np.full(100, 0.05), np.ones(100))["share_outside"]
        == 0
    )


def test_propensities_that_were_cut_off_at_the_bound_and_averaged_are_outside_it():
    for treated in range(5, 30):
        treatment = (np.arange(200) < treated).astype(int)
        propensity = np.full((3, 200), treatment.mean() / 4).mean(axis=0)
        assert describe_overlap(treatment, propensity, np.ones(200))["share_outside"] == 1


def test_the_lasso_recovers_linear_effects_and_pools_a_labels_levels():
    features = np.random.default_rng(0).normal(size=(2000, 5))
    names = ["sex=M", "age", "age is missing", "site=b", "site=c"]
    sources = ["sex", "age", "age", "site", "site"]
    table, explained = lasso(features, names, sources, 7 + features @ [0, -2, 0, 3, 4], seed=0)
    assert table["covariate"].tolist() == ["site", "age", "sex"]
    assert table["term"].tolist() == ["site", "age", "sex=M"]
    np.testing.assert_allclose(table["importance"], [5, 2, 0], atol=0.2)
    assert table["coefficient"][1] == pytest.approx(-2, abs=0.02)
    assert explained > 0.999
    assert not lasso(features, names, sources, np.full(2000, 0.1), seed=0)[0]["importance"].any()


def test_boxes_hold_the_quantiles_of_their_bands_and_never_a_handful_of_patients():
    age = np.arange(1, 201)
    table = boxes(pd.DataFrame({"age": age, "site": ["rare"] * 9 + ["usual"] * 191}), age * 2.0)
    assert table["band"].tolist() == ["≤ 40", "41 to 80", "81 to 120", "121 to 160", "> 160", "usual"]
    assert table["median"].tolist() == [41, 121, 201, 281, 361, 210]


def test_the_first_screen_warns_of_doubtful_rules_and_immortal_time(cohort, analyze):
    prior = sb.PriorKnowledge([{"effect": "harm", "where": {"age": {"above": age}}} for age in (-9, 99)])
    cautions = analyze(cohort.assign(days=cohort.days + 60 * cohort.treated), prior=prior).summary["cautions"]
    for words in (
        "contradict prior rule 1",
        "rule 2 covers no",
        "outside the adjusted interval",
        "all among the controls",
    ):
        assert any(words in caution for caution in cautions)


def test_a_randomised_gain_in_survival_probability_comes_with_intervals_for_new_patients(cohort, analyze):
    cohort = cohort.assign(died=1, treated=cohort.index % 2)
    cohort["days"] += 40 * cohort.treated
    method = sb.make_method("csf", trees=100)
    analysis = analyze(cohort, estimand="survival_probability", horizon=60, method=method, predict=cohort[:5])
    shares = (cohort.days > 60).groupby(cohort.treated).mean()
    assert analysis.raw_difference.value == pytest.approx(shares[1] - shares[0])
    assert analysis.average_effect == pytest.approx(shares[1] - shares[0], abs=0.05)
    assert analysis.predictions.eval("low < effect < high").all()
    assert analysis.effects.eval("low < effect < high").all()


def test_bands_medians_and_numbers_at_risk_agree_with_lifelines(cohort):
    data = as_data(cohort.assign(days=cohort.days.round()))
    ours = ArmCurve.of(data, 0, Sampling(data.treatment))
    theirs = KaplanMeierFitter().fit(ours.time, ours.event)
    times = ours.curve.times[:-1]
    limits = np.column_stack([1 - limit.at(times) for limit in ours.band[::-1]])
    np.testing.assert_allclose(limits, theirs.confidence_interval_.loc[times], atol=1e-9)
    medians = [theirs.median_survival_time_, *median_survival_times(theirs.confidence_interval_).iloc[0]]
    assert list(ours.median().values()) == medians
    assert ours.at_risk(times).tolist() == theirs.event_table["at_risk"].loc[times].tolist()


@pytest.mark.filterwarnings("ignore::lifelines.exceptions.StatisticalWarning")
def test_hazard_ratios_agree_with_lifelines_with_ties_weights_and_clusters(cohort):
    tied = cohort.assign(days=cohort.days.round(-1))
    cohort = cohort.assign(weight=np.exp(cohort.age / 2), site=cohort.index // 2)
    for table, clusters, settings in [
        (tied, None, {}),
        (cohort, cohort.site.to_numpy(), {"cluster_col": "site"}),
    ]:
        data = as_data(table)
        ours = log_hazard_ratio(data, Sampling(data.treatment, clusters))
        theirs = CoxPHFitter().fit(table, "days", "died", formula="treated", **settings).summary.iloc[0]
        assert ours.value == pytest.approx(theirs["coef"], abs=1e-4)
        # lifelines has no correction for few clusters.
        assert ours.standard_error == pytest.approx(
            theirs["se(coef)"], rel=1e-3 if clusters is None else 0.015
        )
    # If no weight is negative, and no outcome is predicted, the adjusted ratio is the weighted model's.
    data, scores = as_data(cohort), cohort.age.to_numpy()
    sampling, outcome = Sampling(data.treatment), SimpleNamespace(outcome=np.zeros((160, 2)))
    weights = cohort.weight.to_numpy() * 160 / cohort.groupby("treated").weight.transform("sum").to_numpy()
    average = SimpleNamespace(weights=weights, robust=outcome, scores=scores, cause=sampling.mean(scores))
    ours = adjusted_log_hazard_ratio(data, sampling, average)
    theirs = CoxPHFitter().fit(
        cohort.assign(weight=weights), "days", "died", formula="treated", weights_col="weight", robust=True
    )
    assert ours.value == pytest.approx(theirs.params_.iloc[0], abs=1e-4)
    assert ours.standard_error == pytest.approx(theirs.standard_errors_.iloc[0], rel=1e-3)
    apart = as_data(cohort.assign(days=cohort.days + 1000 * cohort.treated))
    assert np.isnan(log_hazard_ratio(apart, Sampling(apart.treatment)).value)


@pytest.mark.parametrize(("name", "cohorts"), [("weak", 16), ("strong", 10)])
def test_the_adjusted_hazard_ratio_is_that_of_a_trial_of_the_same_patients(name, cohorts):
    design = runpy.run_path(Path(__file__).parents[2] / "examples" / "average_coverage.py")["DESIGNS"][name]
    truth, rows = design.true_log_hazard_ratio(50_000) if design.benefit else 0, []
    for seed in range(cohorts):
        data = design.draw(500, seed)
        sampling, average = Sampling(data.treatment), average_effects(data, design.estimand, seed, trees=10)
        adjusted = adjusted_log_hazard_ratio(data, sampling, average)
        rows.append((log_hazard_ratio(data, sampling).value - truth, adjusted.value - truth, adjusted.margin))
    raw, errors, margins = np.transpose(rows)
    assert raw.mean() > 0.4
    assert abs(errors.mean()) < 0.08
    assert np.sum(np.abs(errors) > margins) <= 2
    assert margins.mean() < 0.4


def test_with_equal_clusters_the_interval_is_that_of_a_t_test_on_their_means():
    clusters = np.repeat(np.arange(8), 20)
    random, arm = np.random.default_rng(0), clusters % 2
    time = np.exp(random.normal(size=8)[clusters] + random.normal(size=160))
    data = sb.SurvivalData(np.zeros((160, 0)), arm, time, np.ones(160))
    *_, difference = unadjusted_estimates(data, sb.RMST(2), Sampling(arm, clusters))
    means = np.bincount(clusters, np.minimum(time, 2)) / 20
    expected = sm.OLS(means, sm.add_constant(np.arange(8) % 2)).fit().conf_int()[1]
    np.testing.assert_allclose(difference.interval, expected)


def test_copying_each_patient_into_a_cluster_does_not_narrow_the_band(cohort):
    data = as_data(cohort)
    copies, clusters = data.take(np.repeat(np.arange(160), 4)), np.repeat(np.arange(160), 4)
    once, four_times = (
        ArmCurve.of(data, 0, Sampling(data.treatment)),
        ArmCurve.of(copies, 0, Sampling(copies.treatment, clusters)),
    )
    np.testing.assert_allclose(four_times.band[0].at(60.0), once.band[0].at(60.0), atol=0.005)


def test_subgroups_have_their_mean_scores_and_their_tests_keep_their_level():
    random = np.random.default_rng(0)
    X = (
        pd.DataFrame(random.normal(size=(400, 200)))
        .add_prefix("x")
        .assign(site=list("abcd") * 100, rare=np.arange(400) < 9)
    )
    scores, sampling = (
        random.normal(size=400) + 2 * (X.site == "a").to_numpy(),
        Sampling(np.arange(400) // 200),
    )
    table = subgroup_effects(X, scores, scores, np.ones(400, dtype=bool), sampling)
    np.testing.assert_allclose(
        table.query("covariate == 'site'")["observed"], pd.Series(scores).groupby(X.site).mean()
    )
    tests = table.groupby("covariate").first()
    assert "rare" not in tests.index
    assert 0.02 < (tests["p_value"] < 0.05).mean() < 0.09
    np.testing.assert_allclose(
        tests["adjusted_p_value"], sm.stats.multipletests(tests["p_value"], method="holm")[1]
    )


def test_the_baseline_table_has_quartiles_counts_and_missing_values_by_arm():
    X = pd.DataFrame(
        {"age": [*range(1, 20), None], "stage": pd.Categorical(["I", "II"] * 9 + ["Mr Smith", "I"])}
    )
    table = baseline_table(X, np.repeat([0, 1], 10))
    assert table["level"].tolist() == ["", "(missing)", "I", "II", "(other)"]
    assert table.loc[0, ["control_median", "treated_q1", "treated_median", "treated_q3"]].tolist() == [
        5.5,
        13,
        15,
        17,
    ]
    assert table["treated_count"][1:].tolist() == [1, 5, 4, 1]
    # Stage II is 5 in 10 against 4 in 10.
    assert table["standardised_difference"][3] == pytest.approx(0.1 / np.sqrt((0.25 + 0.24) / 2 * 10 / 9))
    assert table["control_share"][1:].tolist() == [0, 0.5, 0.5, 0]
