import numpy as np
import ot
import pandas as pd
import pytest
import torch
from lifelines import CoxPHFitter, KaplanMeierFitter, NelsonAalenFitter
from scipy.spatial.distance import cdist

import survite_bench as sb
from survite_bench.methods.neural.batch import Batch
from survite_bench.methods.neural.deepsurv import BASELINE_STEPS, baseline_hazard, partial_likelihood_loss
from survite_bench.methods.neural.survite import risk_set_shift


def test_deepsurvs_loss_is_lifelines_efron_likelihood_on_tied_times(trial):
    data = trial()
    time = np.ceil(data.time / 100)
    cox = CoxPHFitter().fit(data.X.assign(time=time, event=data.event), "time", "event")
    log_risk = torch.tensor(data.X.to_numpy() @ cox.params_.to_numpy())
    loss = partial_likelihood_loss(log_risk, time, data.event)
    assert -loss.item() * data.event.sum() == pytest.approx(cox.log_likelihood_)


@pytest.mark.parametrize("seed", range(8))
def test_with_equal_risks_the_baseline_is_the_tie_corrected_nelson_aalen_estimate(seed):
    random = np.random.default_rng(seed)
    time, event = random.integers(0, 6, 30).astype(float), random.random(30) < 0.7
    times, hazard = baseline_hazard(torch.zeros(30), time, event)
    np.testing.assert_allclose(hazard, NelsonAalenFitter().fit(time, event).cumulative_hazard_at_times(times))


def test_a_baseline_over_many_distinct_times_stays_short_and_keeps_its_area():
    time = np.random.default_rng(0).exponential(size=5000)
    times, hazard = baseline_hazard(torch.zeros(5000), time, np.ones(5000, dtype=bool))
    assert len(times) <= BASELINE_STEPS
    assert np.diff(times, prepend=0) @ np.exp(-np.append(0, hazard[:-1])) == pytest.approx(
        time.mean(), rel=5e-3
    )


def test_survites_life_table_counts_a_censored_patient_for_the_part_survived():
    model = sb.make_method("survite")
    model.ends_, model.discrete_ = np.array([0.0, 2.0, 4.0]), False
    time, event = np.array([0.0, 1.0, 2.0, 3.0, 9.0]), np.array([True, True, False, False, True])
    at_risk, died = model._life_table(Batch(time[:, None], np.zeros(5), time, event, np.zeros(5)))
    assert at_risk.T.tolist() == [[1, 0, 0], [1, 1, 0], [1, 1, 0], [1, 1, 0.5], [1, 1, 1]]
    assert died.T.tolist() == [[1, 0, 0], [0, 1, 0], [0, 0, 0], [0, 0, 0], [0, 0, 0]]


def test_survites_ipm_compares_each_risk_set_that_has_members_with_the_whole_batch():
    random = np.random.default_rng(0)
    points, members = random.normal(size=(30, 8)), random.random((3, 30)) < [[0.5], [0.2], [0.0]]
    cost, expected = cdist(points, points), 0.0
    for rows in members[:2]:
        expected += ot.sinkhorn2(
            ot.unif(30), ot.unif(rows.sum()), cost[:, rows], 0.1 * cost.mean(), stopThr=1e-6
        )
    shift = risk_set_shift(torch.tensor(points.T), members.astype(float), "wasserstein")
    assert shift.item() == pytest.approx(expected, rel=0.03)


def test_survites_smoothing_draws_consecutive_heads_together(trial, fit):
    def roughness(weight):
        model = fit("survite", trial(), smoothing_weight=weight, intervals=4, epochs=20, patience=0)
        return model.network_.output.weight.view(2, 4, -1).diff(dim=1).square().mean()

    assert roughness(100.0) < 0.2 * roughness(0.0)


@pytest.mark.parametrize("discrete", [False, True])
@pytest.mark.parametrize("name", ["deepsurv", "survite"])
def test_with_no_covariate_the_curves_are_near_each_arms_kaplan_meier(fit, name, discrete):
    random = np.random.default_rng(0)
    treatment = np.arange(1000) % 2
    time, censoring = random.exponential(3.0 * (1 + treatment)), random.uniform(0, 12, 1000)
    if discrete:
        time, censoring = np.floor(time), np.floor(censoring)
    data = sb.SurvivalData(
        pd.DataFrame({"one": np.ones(1000)}), treatment, np.minimum(time, censoring), time <= censoring
    )
    model = fit(name, data, epochs=12 if name == "survite" else 25, patience=0)
    times = np.array([0.0, 1.5, 3.0, 6.5])
    for arm in (0, 1):
        estimate = KaplanMeierFitter().fit(data.time[treatment == arm], data.event[treatment == arm])
        np.testing.assert_allclose(
            model.predict_survival(data.X[:1], arm, times)[0], estimate.predict(times), atol=0.04
        )


def test_one_very_late_event_does_not_stretch_survites_mean(fit):
    treatment = np.arange(600) % 2
    time = np.random.default_rng(0).exponential(1.0 + treatment)
    time[1] = 1e4
    data = sb.SurvivalData(np.ones((600, 1)), treatment, time, np.ones(600))
    assert fit("survite", data, epochs=30, patience=0).predict_ite(data.X[:1]) == pytest.approx(1, abs=0.35)


def test_past_its_last_interval_survite_follows_the_cohorts_kaplan_meier(trial, fit):
    data = trial(600)
    model = fit("survite", data)
    times = np.append(model.ends_[-1], model.late_times_)
    ours = model.predict_survival(data.X[:1], 0, times)[0]
    cohort = KaplanMeierFitter().fit(data.time, data.event).predict(times).to_numpy()
    assert times[-1] == data.time[data.event].max()
    np.testing.assert_allclose(ours / ours[0], cohort / cohort[0], atol=1e-9)
