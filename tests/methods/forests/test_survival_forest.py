import numpy as np
import pytest
from lifelines import KaplanMeierFitter

import survite_bench as sb


@pytest.mark.parametrize("per_arm", [False, True])
def test_its_curves_approach_the_true_ones(make_cohort, per_arm):
    cohort, times = make_cohort(4000), np.array([0.3, 1.0, 1.5])
    model, X = cohort.fit("survival_forest", trees=200, per_arm=per_arm), cohort.X[:300]
    for arm in (0, 1):
        truth = np.exp(-times / cohort.mean_time(X, arm)[:, None])
        assert np.abs(model.predict_survival(X, arm, times) - truth).mean() < 0.06


def test_with_nothing_to_split_on_it_is_each_arms_kaplan_meier(make_cohort):
    cohort = make_cohort(1500)
    time, treatment, event = cohort.data.time.round(1).clip(max=4), cohort.data.treatment, cohort.data.event
    data = sb.SurvivalData(np.ones((1500, 1)), treatment, time, event)
    model = sb.make_method("survival_forest", per_arm=True).fit(data, sb.Context(cohort.estimand))
    times = np.array([0.0, 0.5, 1.25])
    for arm in (0, 1):
        reference = KaplanMeierFitter().fit(time[treatment == arm], event[treatment == arm]).predict(times)
        np.testing.assert_allclose(model.predict_survival([[1.0]], arm, times)[0], reference, atol=0.005)
