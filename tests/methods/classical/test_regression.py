"""Claims about all six classical methods."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survite_bench as sb
from survite_bench.core.errors import WildValueWarning

MODELS = ["cox", "aft", "rsf"]
METHODS = MODELS + [f"{name}_per_arm" for name in MODELS]
LINEAR = [name for name in METHODS if not name.startswith("rsf")]
ESTIMANDS = [sb.RMST(150), sb.RMST(5000), sb.SurvivalProbability(90), sb.SurvivalProbability(1200)]
# By quadrature over x0 of the two Weibull curves that `simulate` draws from.
TRUE_EFFECT = 28.2


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("estimand", [*ESTIMANDS, sb.MeanSurvival()], ids=str)
def test_effects_are_those_of_the_predicted_curves(name, estimand, simulate, fit):
    data = simulate()
    model = fit(name, data, estimand)
    stop = estimand.truncation_time
    if stop == np.inf:
        stop = 1e5 if name.startswith("aft") else model.follow_up_.end
    times = np.append(0, np.geomspace(1, stop, 20_000))
    gap = model.predict_survival(data.X[:5], 1, times) - model.predict_survival(data.X[:5], 0, times)
    if isinstance(estimand, sb.SurvivalProbability):
        np.testing.assert_allclose(model.predict_ite(data.X[:5]), gap[:, -1], atol=1e-12)
    else:
        np.testing.assert_allclose(model.predict_ite(data.X[:5]), np.trapezoid(gap, times), atol=0.03)


@pytest.mark.parametrize("name", ["cox_per_arm", "rsf_per_arm"])
def test_an_arm_that_was_followed_for_less_time_gains_no_mean_by_it(name, fit):
    time, treatment = np.repeat(np.linspace(1, 1000, 200), 2), np.arange(400) % 2
    limit = np.where(treatment, 300, 1000)
    data = sb.SurvivalData(np.ones((400, 1)), treatment, np.minimum(time, limit), time <= limit)
    assert fit(name, data, sb.MeanSurvival()).predict_ite([[1]])[0] == pytest.approx(0, abs=10)


@pytest.mark.parametrize("name", METHODS)
def test_curves_agree_with_predicted_survival_at_unsorted_times(name, simulate, fit):
    data = simulate()
    model, times = fit(name, data), np.array([120.0, 0.0, 33.0, 120.0])
    curves = model.curves(model.encode(data.X[:9]), 1)
    np.testing.assert_allclose(curves.at(times), model.predict_survival(data.X[:9], 1, times), atol=1e-3)


@pytest.mark.parametrize("name", MODELS)
def test_an_arms_model_does_not_depend_on_the_other_arms_outcomes(name, simulate, changed, fit):
    data, times = simulate(), np.array([50.0, 400.0, 3000.0])
    longer = changed(data, time=np.where(data.treatment, 10 * data.time, data.time))
    first, second = (
        fit(f"{name}_per_arm", each).predict_survival(data.X, 0, times) for each in (data, longer)
    )
    np.testing.assert_array_equal(first, second)


@pytest.mark.parametrize("name", METHODS)
def test_a_calendar_year_column_and_the_unit_of_time_do_not_matter(name, simulate, changed, fit):
    data = simulate()
    moved = changed(data, X=data.X.assign(x0=2010 + 3 * data.X["x0"]), time=data.time / 365)
    in_days = fit(name, data).predict_ite(data.X)
    in_years = fit(name, moved, sb.RMST(150 / 365)).predict_ite(moved.X)
    np.testing.assert_allclose(365 * in_years, in_days, atol=1e-5)
    assert in_days.mean() == pytest.approx(TRUE_EFFECT, abs=14)


@pytest.mark.parametrize("name", LINEAR)
def test_with_ranks_a_covariates_scale_does_not_matter(name, simulate, changed, fit):
    data = simulate()
    skewed = changed(data, X=np.exp(data.X))
    for ranks in (True, False):
        one, other = (fit(name, each, ranks=ranks).predict_ite(each.X) for each in (data, skewed))
        assert np.allclose(one, other) == ranks


@pytest.mark.parametrize("name", METHODS)
def test_constant_and_collinear_columns_leave_the_effect_alone(name, simulate, changed, fit):
    data = simulate()
    dummies = pd.get_dummies(np.arange(len(data)) % 3, prefix="site", dtype=float)
    X = data.X.join(dummies).assign(ones=1, total=data.X["x0"] + data.X["x1"])
    X["treated_only"] = data.treatment * (np.arange(len(data)) % 5 == 0)
    params = {"split_share": 1.0} if name == "rsf" else {}
    effects = fit(name, changed(data, X=X), **params).predict_ite(X)
    assert effects.mean() == pytest.approx(TRUE_EFFECT, abs=14)


@pytest.mark.parametrize("name", METHODS)
def test_more_columns_than_rows_still_give_a_sensible_average(name, simulate, fit):
    model = fit(name, simulate(rows=90, columns=120))
    effects = model.predict_ite(simulate(rows=200, columns=120, seed=1).X)
    assert -1 < effects.mean() < 2 * TRUE_EFFECT


@pytest.mark.parametrize("name", METHODS)
def test_arms_that_separate_in_time_give_nearly_the_whole_gap(name, simulate, changed, fit):
    data = simulate(rows=200, columns=1)
    time = np.where(data.treatment, 200.0, 10.0) + np.arange(200) / 100
    effects = fit(name, changed(data, time=time, event=np.ones(200))).predict_ite(data.X)
    assert effects.mean() == pytest.approx(139, abs=8 if name != "rsf" else 70)


@pytest.mark.parametrize("name", METHODS)
def test_one_event_an_arm_gives_a_small_effect(name, simulate, changed, fit):
    data = simulate(rows=100)
    event = np.isin(data.time, [data.time[data.treatment == 0].max(), data.time[data.treatment == 1].min()])
    assert abs(fit(name, changed(data, event=event)).predict_ite(data.X).mean()) < 10


@pytest.mark.parametrize("name", METHODS)
def test_zero_times_give_finite_effects(name, simulate, changed, fit):
    data = simulate()
    coarse = changed(data, time=np.minimum(data.time // 50, 3))
    effects = fit(name, coarse, sb.RMST(3)).predict_ite(data.X)
    assert 0.2 < effects.mean() < 1


@pytest.mark.parametrize("name", METHODS)
def test_an_arm_without_events_is_refused(name, simulate, fit):
    data = simulate()
    with pytest.raises(sb.InputError, match="no events in the treated arm"):
        fit(name, data.take((data.treatment == 0) | ~data.event))


@pytest.mark.parametrize("name", LINEAR)
def test_patients_far_outside_the_training_range_count_as_typical(name, simulate, fit):
    data = simulate()
    model, far = fit(name, data, sb.MeanSurvival()), data.X[:20] * 1e6
    with pytest.warns(WildValueWarning):
        effects = model.predict_ite(far)
    np.testing.assert_allclose(effects, model.predict_ite([data.X.median()]).item())


@given(st.sampled_from(METHODS), st.integers(2, 12), st.integers(0, 4), st.integers(0, 2**32))
def test_tiny_tied_cohorts_give_finite_effects(name, rows, columns, seed):
    rng = np.random.default_rng(seed)
    time = np.append(1, rng.integers(0, 3, rows - 1))
    event = np.append([1, 1], rng.integers(0, 2, rows - 2))
    data = sb.SurvivalData(rng.integers(0, 3, (rows, columns)), np.arange(rows) % 2, time, event)
    params = {"trees": 3, "min_leaf": 1} if name.startswith("rsf") else {}
    estimand = sb.RMST(3) if name.startswith("aft") else sb.MeanSurvival()
    model = sb.make_method(name, **params).fit(data, sb.Context(estimand, extrapolate=True))
    assert np.isfinite(model.predict_ite(data.X)).all()
