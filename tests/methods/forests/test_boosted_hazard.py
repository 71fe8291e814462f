import numpy as np
import pytest
from lifelines import KaplanMeierFitter

import survite_bench as sb
from survite_bench.forest import Steps
from survite_bench.methods.boosted_hazard import PersonPeriods


def test_follow_up_expands_to_the_periods_at_risk():
    steps = Steps(np.array([0, 1, 1, 3, 4]), np.array([False, False, True, False, True]), 4)
    records = PersonPeriods.of(steps, np.array([0, 0, 1, 1]), np.array([0.25, 0.75, 0.5, 0.5]))
    assert list(zip(*records, strict=True)) == [
        (1, 0, False, 0.25),
        (2, 0, True, 1),
        (3, 0, False, 1),
        (3, 1, False, 0.5),
        (4, 0, False, 1),
        (4, 1, True, 1),
    ]


def test_it_learns_the_curves_and_who_benefits(make_cohort):
    cohort, times = make_cohort(4000), np.array([0.3, 1.0, 1.5])
    model, X = cohort.fit("boosted_hazard", boosters=2), cohort.X[:300]
    assert cohort.relative_error(model) < 0.5
    for arm in (0, 1):
        truth = np.exp(-times / cohort.mean_time(X, arm)[:, None])
        assert np.abs(model.predict_survival(X, arm, times) - truth).mean() < 0.05


def test_with_no_covariates_it_is_close_to_each_arms_kaplan_meier(make_cohort):
    data = make_cohort(4000).data
    data = sb.SurvivalData(np.ones((4000, 1)), data.treatment, data.time, data.event)
    model, times = (
        sb.make_method("boosted_hazard", max_trees=30).fit(data, sb.Context(sb.RMST(1.5))),
        np.array([0.3, 1, 1.5]),
    )
    for arm in (0, 1):
        rows = data.treatment == arm
        reference = KaplanMeierFitter().fit(data.time[rows], data.event[rows]).predict(times)
        np.testing.assert_allclose(model.predict_survival([[1.0]], arm, times)[0], reference, atol=0.025)


@pytest.mark.parametrize("time", [[2, 2, 2, 2], [1, 2, 3, 4], [0, 0, 3, 4]], ids=str)
def test_a_tiny_cohort_gets_a_small_finite_effect(time):
    data = sb.SurvivalData(np.arange(4.0)[:, None], [0, 1, 0, 1], time, np.ones(4))
    effect = sb.make_method("boosted_hazard").fit(data, sb.Context(sb.RMST(2))).predict_ite(data.X)
    assert (np.abs(effect) < 1).all()


def test_without_censoring_its_mean_effect_is_the_difference_of_means():
    random = np.random.default_rng(0)
    X, treatment = random.normal(size=(4000, 1)), np.arange(4000) % 2
    time = random.exponential(np.exp(X[:, 0] / 2) * 3.0**treatment)
    data = sb.SurvivalData(X, treatment, time, np.ones(4000))
    model = sb.make_method("boosted_hazard", boosters=2).fit(data, sb.Context(sb.MeanSurvival()))
    assert model.predict_ite(X).mean() == pytest.approx(time[1::2].mean() - time[::2].mean(), rel=0.07)
