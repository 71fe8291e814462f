"""Cox and Weibull fits against scikit-survival and lifelines, and where those libraries go wrong."""

import numpy as np
import pytest
from lifelines import CoxPHFitter, KaplanMeierFitter, WeibullAFTFitter
from scipy.integrate import quad
from scipy.optimize import approx_fprime
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import survite_bench as sb
from benchmarks.suite.workloads import method
from survite_bench.core import newton
from survite_bench.methods.classical.aft import WeibullLikelihood
from survite_bench.methods.classical.cox import PartialLikelihood
from survite_bench.methods.classical.regression import Sample

LIKELIHOODS = [PartialLikelihood, WeibullLikelihood]


def table(data):
    return data.X.assign(treatment=data.treatment, time=data.time, event=data.event)


def sample_of(data):
    design = np.column_stack([(data.X - data.X.mean()) / data.X.std(), data.treatment])
    return Sample(design, data.time, data.positive_time, data.event, None, None, pooled=True)


@pytest.fixture
def tied(simulate, changed):
    data = simulate()
    return changed(data, time=np.ceil(data.time / 60))


def test_tied_cox_coefficients_are_efrons_as_in_lifelines(tied, fit):
    theirs = CoxPHFitter().fit(table(tied), "time", "event").params_.to_numpy()
    ours = fit("cox", tied, sb.RMST(3), penalty=1e-9).regressions_[0].coefficients
    np.testing.assert_allclose(ours / np.append(tied.X.std(ddof=0), 1), theirs, atol=1e-3)


def test_the_baseline_follows_kaplan_meier_under_heavy_ties(tied, changed, fit):
    # Breslow's baseline, which both libraries give, is off by 0.09 here.
    model = fit("cox_per_arm", changed(tied, X=np.ones((len(tied), 1))), sb.RMST(3))
    control, times = tied.take(tied.treatment == 0), np.array([1.0, 2.0, 3.0])
    expected = KaplanMeierFitter().fit(control.time, control.event).predict(times)
    np.testing.assert_allclose(model.predict_survival([[1]], 0, times)[0], expected, atol=0.01)


def test_cox_area_includes_the_time_before_the_first_event(simulate, changed, fit):
    data = simulate()
    late = fit("cox", changed(data, time=data.time + 1000), sb.RMST(1150)).regressions_[0]
    early = fit("cox", data).regressions_[0]
    design = np.array([[0.0, 0, 0, 0], [-2, 1, 0, 1]])
    np.testing.assert_allclose(late.value(design), early.value(design) + 1000, atol=1e-4)


def test_interpolated_cox_areas_are_exact_at_every_risk(simulate, fit):
    regression = fit("cox", simulate()).regressions_[0]
    design = np.outer(np.linspace(-60, 60, 1001), [1, 0, 0, 0])
    exact = regression.curves(design).area(150, regression.follow_up)
    np.testing.assert_allclose(regression.area(design), exact, rtol=0, atol=150e-7)


def test_the_weibull_mean_is_right_when_most_medians_are_never_reached(fit):
    # Exponential times with means of 1000 and 2000, seen for 300 days.
    treatment = np.arange(1000) % 2
    time = -1000 * (1 + treatment) * np.log(np.repeat((np.arange(500) + 0.5) / 500, 2))
    data = sb.SurvivalData(np.ones((1000, 1)), treatment, np.minimum(time, 300), time < 300)
    assert fit("aft", data, sb.MeanSurvival()).predict_ite([[1]])[0] == pytest.approx(1000, rel=0.05)


@pytest.mark.parametrize(("name", "fitter"), [("cox", CoxPHFitter), ("aft", WeibullAFTFitter)])
def test_the_mean_is_lifelines_expectation(name, fitter, simulate, fit):
    data = simulate(rows=1000, censoring_scale=100)
    model = fitter().fit(table(data), "time", "event")
    control, treated = (model.predict_expectation(data.X.assign(treatment=arm)) for arm in (0, 1))
    ours = fit(name, data, sb.MeanSurvival(), penalty=1e-9).predict_ite(data.X)
    # lifelines integrates Cox's steps by trapezoids.
    np.testing.assert_allclose(ours, treated - control, rtol=0.05 if name == "cox" else 0.002)


def test_weibull_curves_are_those_of_lifelines(simulate, fit):
    data, times = simulate(), np.array([10.0, 100.0, 300.0])
    fitter = WeibullAFTFitter().fit(table(data), "time", "event")
    theirs = fitter.predict_survival_function(data.X.assign(treatment=1), times).to_numpy().T
    np.testing.assert_allclose(
        fit("aft", data, penalty=1e-9).predict_survival(data.X, 1, times), theirs, atol=1e-3
    )


@pytest.mark.parametrize("risk", [-40, -3, 0, 1, 6])
def test_the_weibull_area_equals_quadrature(risk, simulate, fit):
    regression = fit("aft", simulate()).regressions_[0]
    design = np.array([[-risk, 0.0, 0, 0]])
    area, _ = quad(lambda time: regression.survival(design, np.array([time])).item(), 0, 150)
    assert regression.area(design)[0] == pytest.approx(area, rel=1e-7)


def test_weibull_counts_a_zero_time_as_half_the_smallest(simulate, changed, fit):
    data = simulate()
    time = np.floor(data.time / 20)
    zero, half = (fit("aft", changed(data, time=each), sb.RMST(5)) for each in (time, np.maximum(time, 0.5)))
    np.testing.assert_allclose(zero.predict_ite(data.X), half.predict_ite(data.X), atol=1e-12)


@pytest.mark.parametrize("kind", LIKELIHOODS)
def test_derivatives_equal_finite_differences(kind, tied):
    likelihood = kind(sample_of(tied), 2.0)
    point = likelihood.origin() + 0.2
    gradient, hessian = likelihood.derivatives(point)
    np.testing.assert_allclose(gradient, approx_fprime(point, likelihood.loss), atol=1e-3)
    np.testing.assert_allclose(
        hessian, approx_fprime(point, lambda at: likelihood.derivatives(at)[0]), atol=1e-3
    )


@pytest.mark.parametrize("unit", [1e-9, 60, 1e9], ids=["no ties", "ties", "one time"])
def test_the_penalised_cox_fit_is_scikit_survivals(unit, simulate, changed):
    data = simulate(columns=12)
    sample = sample_of(changed(data, time=np.ceil(data.time / unit)))
    likelihood = PartialLikelihood(sample, 4.0)
    theirs = CoxPHSurvivalAnalysis(alpha=likelihood.ridge, ties="efron")
    theirs.fit(sample.design, Surv.from_arrays(sample.event, sample.time))
    np.testing.assert_allclose(likelihood.minimum(), theirs.coef_, atol=1e-6)


@pytest.mark.parametrize(("name", "drop_in"), [("cox", "sksurv_cox"), ("aft", "lifelines_aft")])
@pytest.mark.parametrize("estimand", [sb.RMST(150), sb.SurvivalProbability(90)], ids=str)
def test_unpenalised_effects_are_those_of_the_library_as_it_is(name, drop_in, estimand, simulate, fit):
    data = simulate()
    theirs = method(drop_in).fit(data, sb.Context(estimand)).predict_ite(data.X)
    np.testing.assert_allclose(fit(name, data, estimand, penalty=1e-9).predict_ite(data.X), theirs, rtol=5e-3)


@pytest.mark.parametrize("kind", LIKELIHOODS)
def test_a_marker_of_the_first_death_still_converges(kind, simulate, changed):
    data = simulate(rows=1500, censoring_scale=1e9)
    X = data.X.assign(rare=1.0 * (data.time == data.time.min()))
    likelihood = kind(sample_of(changed(data, X=X)), 0.25)
    assert np.abs(likelihood.derivatives(likelihood.minimum())[0]).max() < 1e-4


@pytest.mark.parametrize("name", ["cox", "aft"])
def test_a_fit_that_cannot_converge_raises(name, simulate, fit, monkeypatch):
    monkeypatch.setattr(newton, "MAX_STEPS", 1)
    with pytest.raises(newton.ConvergenceError, match="did not converge"):
        fit(name, simulate())
