import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from sklearn.linear_model import Ridge

import survite_bench as sb
from survite_bench.nuisance import RobustScores, average, average_effects, balance

DESIGNS = runpy.run_path(Path(__file__).parents[2] / "examples" / "average_coverage.py")["DESIGNS"]
YEAR = sb.RMST(365)


@pytest.fixture
def one_split(monkeypatch):
    monkeypatch.setattr(average, "_ROWS_IN_ALL_REPEATS", 1)


def fit(name, patients, seed=0):
    design = DESIGNS[name]
    return average_effects(design.draw(patients, seed), design.estimand, seed, trees=20)


def plain_error(found):
    return found.robust.pseudo_outcome.std(ddof=1) / np.sqrt(len(found.scores))


@pytest.mark.parametrize(("name", "patients"), [("weak", 1000), ("curved", 1500)])
def test_it_removes_confounding_that_biases_the_plain_scores(name, patients, one_split):
    (truth,), fits = DESIGNS[name].truth(20_000), [fit(name, patients, seed) for seed in range(3)]
    assert np.mean([(each.robust.pseudo_outcome.mean() - truth) / plain_error(each) for each in fits]) < -1.5
    assert abs(np.mean([(each.cause.value - truth) / each.cause.standard_error for each in fits])) < 1


def test_in_a_trial_it_is_as_precise_as_the_plain_scores(one_split):
    fits = [fit("trial", 600, seed) for seed in range(4)]
    assert np.mean([each.cause.margin / (1.96 * plain_error(each)) for each in fits]) < 1.05


def test_a_treatment_that_changes_only_the_competing_hazard_moves_all_three_effects(one_split):
    found, truths = fit("only_competing", 3000), DESIGNS["only_competing"].truth(50_000)
    for estimate, truth in zip((found.cause, found.competing, found.any_event), truths, strict=True):
        assert estimate.interval[0] < truth < estimate.interval[1]
        assert estimate.margin < abs(truth)
    assert found.any_event.value == pytest.approx(found.cause.value + found.competing.value)
    assert found.scores.mean() == pytest.approx(found.cause.value)


def test_balancing_equals_adding_a_ridge_regression_to_the_outcome_model():
    random, rows = np.random.default_rng(0), 2500
    arm, errors, weights = random.integers(0, 2, rows), random.normal(size=rows), random.uniform(1, 5, rows)
    terms, leaves = np.c_[np.ones(rows), random.normal(size=(rows, 2))], random.random((rows, 4)) < 0.3
    sign, target, interactions = 2 * arm - 1, random.uniform(0.5, 1.5, rows), np.array([0, 10.0, 200.0])
    for used in (leaves[:, :0], leaves):
        found, shared = balance._tilt(weights, target, arm, terms, interactions, used), np.c_[terms, used]
        design = np.c_[sign[:, None] * terms, shared]
        scale = np.sqrt(np.r_[interactions, 0, [3.0] * (shared.shape[1] - 1)] + 1e-6)
        ridge = Ridge(fit_intercept=False, solver="svd").fit(design / scale, errors, weights / weights.mean())
        slopes = ridge.coef_ / scale
        expected = 2 * target @ terms @ slopes[:3] + (sign * weights) @ (errors - design @ slopes)
        assert (sign * found) @ errors == pytest.approx(expected, rel=1e-5)


def test_trees_do_not_pull_the_estimate_towards_a_wrong_outcome_model():
    random = np.random.default_rng(0)
    features = random.normal(size=(300, 5))
    propensity = 1 / (1 + np.exp(-features[:, 0]))
    arm = (random.random(300) < propensity).astype(int)
    inverse, outcome = 1 / np.where(arm, propensity, 1 - propensity), features[:, 0] + random.normal(size=300)

    def estimate(missed_effect):
        scores = RobustScores(arm, propensity, features[:, [0, 0]], outcome + missed_effect * arm)
        linear, full = balance.balanced_weights(inverse, np.ones(300), features, [scores], [0])
        assert not np.allclose(linear, full)
        return np.mean((2 * arm - 1) * full * scores.error)

    assert estimate(3) - estimate(0) == pytest.approx(3)


def test_the_seed_moves_a_small_cohorts_estimate_by_little():
    data = DESIGNS["censored"].draw(200, 0)
    estimates = [average_effects(data, sb.RMST(1000), seed, trees=40).cause for seed in range(3)]
    assert 0 < np.std([each.value for each in estimates], ddof=1) < 0.3 * estimates[0].standard_error


def test_the_unit_of_time_only_scales_the_estimate(one_split):
    data = DESIGNS["strong"].draw(200, 0)
    days, years = (
        average_effects(data.replace(time=data.time / unit), sb.RMST(1000 / unit), 0, trees=20).cause
        for unit in (1, 365)
    )
    np.testing.assert_allclose(days.interval, 365 * np.array(years.interval), rtol=1e-5)


def old_patients_drop_out():
    random = np.random.default_rng(0)
    age, arm = np.linspace(-2, 2, 1000), np.arange(1000) % 2
    death, dropout = random.exponential(4000, 1000), random.exponential(300 * np.exp(-1.5 * age))
    return sb.SurvivalData(age[:, None], arm, np.minimum(death, dropout), death <= dropout)


def test_a_late_event_in_a_patient_who_was_unlikely_to_be_followed_does_not_decide(one_split):
    data = old_patients_drop_out()
    data.time[-1], data.event[-1] = 150, True
    found = average_effects(data, YEAR, 0, trees=20)
    assert abs(found.scores[-1]) / 1000 < 0.5 * found.cause.standard_error
    assert "censoring weights are bounded" in found.cautions[0]
    unbounded = sb.nuisance.robust_scores(data, YEAR, 0, trees=20).pseudo_outcome
    assert abs(unbounded[-1]) > 5 * abs(found.scores[-1])


def everyone_drops_out():
    random = np.random.default_rng(1)
    death, dropout = (np.ceil(random.exponential(mean, 600) / 10) * 10 for mean in (800, 120))
    return sb.SurvivalData(
        np.ones((600, 1)), np.arange(600) % 2, np.minimum(death, dropout), death <= dropout
    )


@pytest.mark.parametrize("make", [old_patients_drop_out, everyone_drops_out])
def test_a_horizon_that_few_reach_brings_one_that_the_data_support(make, one_split):
    doubt = average_effects(make(), sb.RMST(420), 0, trees=20).cautions[0]
    offered = float(doubt.split("The data support a horizon of ")[1].rstrip("."))
    assert 30 < offered < 420
    assert "horizon" not in " ".join(average_effects(make(), sb.RMST(offered), 0, trees=20).cautions)


def test_with_no_covariates_heavy_censoring_gives_kaplan_meiers_difference(one_split):
    data = everyone_drops_out()
    curves = [KaplanMeierFitter().fit(data.time[arm::2], data.event[arm::2]) for arm in (0, 1)]
    control, treated = (curve.predict(300) for curve in curves)
    found = average_effects(data, sb.SurvivalProbability(300), 0, trees=20, propensity=0.5)
    assert found.cause.value == pytest.approx(treated - control, abs=0.3 * found.cause.standard_error)
    lower, upper = np.array([curve.confidence_interval_.loc[:300].iloc[-1] for curve in curves]).T
    assert found.cause.margin == pytest.approx(np.hypot(*(upper - lower) / 2), rel=0.25)
    np.testing.assert_array_equal(found.weights, 2)


@pytest.mark.parametrize(("estimand", "limit"), [(sb.RMST(1000), 1000), (sb.SurvivalProbability(1000), 1)])
def test_with_four_clusters_the_interval_stays_possible_and_a_caution_says_why(estimand, limit, one_split):
    data = DESIGNS["trial"].draw(140, 0)
    clusters = 2 * data.treatment + (np.arange(140) % 5 == 0)
    data.time[clusters == 1] /= 20
    data.time[clusters == 0] += 1000
    found = average_effects(data, estimand, 0, trees=20, clusters=clusters)
    assert found.cause.margin > 2 * limit
    assert found.cause.interval == (-limit, limit)
    assert any("only 4 clusters" in each for each in found.cautions)


def test_an_estimate_that_rests_on_one_event_says_so(one_split):
    time = np.r_[1.0, np.full(99, 400)]
    found = average_effects(sb.SurvivalData(np.ones((100, 1)), np.arange(100) % 2, time, [1] * 100), YEAR, 0)
    assert found.cause.value == pytest.approx(364 / 50, rel=0.05)
    assert found.cause.degrees_of_freedom < 3
    assert found.cautions[0].startswith("One patient gives 9")


def test_far_more_covariates_than_patients_give_an_interval_of_ordinary_width(one_split):
    noise = pd.DataFrame(np.random.default_rng(0).normal(size=(60, 400))).add_prefix("x")
    wide = DESIGNS["trial"].draw(60, 0).replace(X=noise)
    found = average_effects(wide, sb.RMST(1000), 0, trees=10)
    assert found.cause.standard_error == pytest.approx(plain_error(found), rel=0.3)
