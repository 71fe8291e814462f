import pickle

import numpy as np
import pytest
from sklearn.base import clone

import survite_bench as sb
from survite_bench.competing import adapt, adapter_name
from survite_bench.competing.imputation import impute_censoring
from survite_bench.core.estimands import ESTIMAND_KINDS
from survite_bench.core.kaplan_meier import aalen_johansen, kaplan_meier
from survite_bench.core.method import PredictsInterval, PredictsSurvival
from survite_bench.plugins.builtin import METHODS
from survite_bench.tuning import tune

ESTIMANDS = [sb.TimeLost(2), sb.CumulativeIncidence(2)]
RULES = sb.PriorKnowledge([{"effect": "benefit", "where": {"a": {"above": 0}}}])


class Unadjusted(sb.CurveMethod):
    """Each arm's Kaplan-Meier curve. It keeps what it was given."""

    uses_prior = True

    def fit(self, data, context):
        self.prepare(data, context)
        self.data_, self.context_ = data, context
        arms = [data.take(data.treatment == arm) for arm in (0, 1)]
        self.fits_ = [kaplan_meier(arm.time, arm.event) for arm in arms]
        return self

    def curves(self, features, arm):
        return sb.Curves(self.fits_[arm].times, np.tile(self.fits_[arm].survival, (len(features), 1)))

    def predict_interval(self, X, level=0.95):
        return self.predict_ite(X)[:, None] + [-1, 1]


class NoCurves(sb.Method):
    estimands = ("rmst",)

    def fit(self, data, context):
        return self

    def predict_ite(self, X):
        return np.zeros(len(X))


def fitted(method, data, estimand, how=None, **context):
    return adapt(method, estimand, how).fit(data, sb.Context(estimand, **context))


def test_the_adapter_follows_from_what_the_method_declares():
    native = type("Native", (Unadjusted,), {"estimands": ESTIMAND_KINDS})()
    names = [adapter_name(each, sb.TimeLost(2)) for each in (native, Unadjusted(), NoCurves())]
    assert names == ["native", "per_cause", "imputed"]
    assert adapt(native, sb.TimeLost(2)) is native is adapt(native, sb.RMST(2), "censored")
    with pytest.raises(sb.InputError, match="imputed"):
        adapt(native, sb.TimeLost(2), "impute")


def test_a_task_that_the_wrapped_method_cannot_serve_is_refused(causes):
    data = causes.draw(200)
    with pytest.raises(sb.Unavailable, match="NoCurves does not estimate the survival probability"):
        fitted(NoCurves(), data, sb.CumulativeIncidence(1))
    with pytest.raises(sb.InputError, match="gives no curves"):
        fitted(NoCurves(), data, sb.TimeLost(1), "per_cause")
    with pytest.raises(sb.InputError, match="past the end of follow-up"):
        fitted(NoCurves(), data, sb.TimeLost(9))


@pytest.mark.parametrize(("step", "tolerance"), [(0.5, 1e-8), (None, 1e-3)], ids=["tied", "distinct"])
@pytest.mark.parametrize("estimand", ESTIMANDS, ids=str)
def test_kaplan_meier_per_cause_is_aalen_johansen(causes, estimand, step, tolerance):
    data = causes.draw(1000, step=step)
    model, losses = fitted(Unadjusted(), data, estimand), []
    for arm in (0, 1):
        rows = data.take(data.treatment == arm)
        curve = aalen_johansen(rows.time, rows.event, rows.competing)
        losses.append(curve.expected(estimand.of_times(np.array(np.inf)) - estimand.of_times(curve.times)))
        survival = model.predict_survival(data.X[:1], arm, np.array([0.5, 2.5]))
        np.testing.assert_allclose(1 - survival[0], curve.at([0.5, 2.5]), atol=5 * tolerance)
    np.testing.assert_allclose(
        model.predict_ite(data.X[:2].to_numpy()), losses[0] - losses[1], atol=tolerance
    )


@pytest.mark.parametrize("estimand", ESTIMANDS, ids=str)
def test_a_right_model_per_cause_finds_the_closed_form_and_the_control_does_not(causes, estimand):
    data, X = causes.draw(12_000), causes.draw(200, 1).X
    truth, method = causes.effect(X, estimand), sb.make_method("aft")

    def error(how):
        return np.linalg.norm(fitted(method, data, estimand, how).predict_ite(X) - truth) / np.linalg.norm(
            truth
        )

    assert error("per_cause") < 0.08 < 0.2 < error("censored")


@pytest.mark.parametrize("step", [None, 0.25])
def test_imputed_times_keep_the_incidence_though_censoring_depends_on_covariates(causes, step):
    data = causes.draw(15_000, step=step)
    imputed = impute_censoring(data, 2.0, np.random.default_rng(0))
    assert (imputed.time >= data.time).all()
    assert not imputed.competing.any()
    assert (imputed.time == data.time)[~data.competing].all()
    assert (imputed.event == data.event).all()
    for centre in (-0.8, 0.8):
        alike = ((data.X["a"] - centre).abs() < 0.3).to_numpy()
        before, after = data.take(alike), imputed.take(alike)
        expected = aalen_johansen(before.time, before.event, before.competing).at(1.5)
        assert 1 - kaplan_meier(after.time, after.event).at(1.5) == pytest.approx(expected, abs=0.006)


def test_with_no_censoring_a_competing_event_outlasts_the_horizon():
    data = sb.SurvivalData(np.zeros((4, 1)), [0, 0, 1, 1], [1, 2, 3, 4], [1, 0, 1, 0], [0, 1, 0, 1])
    assert (impute_censoring(data, 9.0, np.random.default_rng(0)).time > 9).tolist() == [False, True] * 2


@pytest.mark.parametrize("how", ["per_cause", "imputed", "censored"])
@pytest.mark.parametrize("estimand", ESTIMANDS, ids=str)
def test_with_no_competing_event_an_adapter_changes_nothing(causes, estimand, how):
    data, method = causes.draw(200).any_event(), sb.make_method("cox")
    plain = clone(method).fit(data, sb.Context(estimand.plain)).predict_ite(data.X)
    np.testing.assert_array_equal(fitted(method, data, estimand, how).predict_ite(data.X), plain)


@pytest.mark.parametrize("how", ["per_cause", "imputed", "censored"])
def test_an_array_of_another_width_is_refused_with_both_widths(causes, how):
    model = fitted(Unadjusted(), causes.draw(200), sb.TimeLost(2), how)
    with pytest.raises(sb.InputError, match="3 columns, but training had 2"):
        model.predict_ite(np.zeros((1, 3)))


def test_an_arm_with_no_competing_event_is_served(causes):
    data = causes.draw(2000)
    data = data.take(~(data.competing & (data.treatment == 0)))
    per_cause, imputed = (fitted(Unadjusted(), data, sb.TimeLost(2), how) for how in ("per_cause", "imputed"))
    assert per_cause.predict_ite(data.X[:1]) == imputed.predict_ite(data.X[:1])


def test_each_fit_sees_its_own_view_of_the_validation_rows_and_only_the_rules_for_its_cause(causes):
    data, validation = causes.draw(200), causes.draw(50, 1)
    given = {"prior": RULES, "validation": validation}
    own, other = (each.context_ for each in fitted(Unadjusted(), data, sb.TimeLost(2), **given).fits_)
    (imputed,) = (
        each.context_ for each in fitted(Unadjusted(), data, sb.TimeLost(2), "imputed", **given).fits_
    )
    assert own.estimand == other.estimand == imputed.estimand == sb.RMST(2)
    assert (own.prior, other.prior, imputed.prior) == (RULES, sb.PriorKnowledge(), RULES)
    assert (own.validation.event == validation.event).all()
    assert (other.validation.event == validation.competing).all()
    assert ((imputed.validation.time > validation.time) == validation.competing).all()
    assert not any(each.validation.competing.any() for each in (own, other, imputed))


@pytest.mark.parametrize(
    ("how", "curves", "intervals"),
    [("per_cause", True, False), ("imputed", True, True), ("censored", False, False)],
)
def test_only_valid_curves_and_intervals_are_offered(causes, how, curves, intervals):
    model = pickle.loads(pickle.dumps(fitted(Unadjusted(), causes.draw(200), sb.TimeLost(2), how)))
    assert (isinstance(model, PredictsSurvival), isinstance(model, PredictsInterval)) == (curves, intervals)


def test_an_adapted_method_is_tuned_over_its_own_parameters(causes):
    context = sb.Context(sb.TimeLost(2), validation=causes.draw(100, 1))
    method = sb.make_method("cox")
    tuned = tune(adapt(method, context.estimand), causes.draw(300), context, trials=3)
    assert [set(trial["params"]) for trial in tuned.tuning_] == [set(method.search_space)] * 3
    assert len({trial["loss"] for trial in tuned.tuning_}) == 3
    assert method.get_params() == sb.make_method("cox").get_params()


def test_every_built_in_method_is_served_and_only_a_native_one_accepts_the_task_bare(causes):
    data, estimand = causes.draw(100), sb.TimeLost(2)
    for method in map(sb.make_method, METHODS):
        assert adapt(method, estimand).supports(estimand), method
        if adapter_name(method, estimand) != "native":
            with pytest.raises(sb.Unavailable, match="adapt"):
                method.fit(data, sb.Context(estimand))


def test_imputed_intervals_cover_the_closed_form_effect(causes):
    estimand, X = sb.TimeLost(2), causes.draw(100, 1).X
    low, high = (
        fitted(sb.make_method("pretrained"), causes.draw(1500), estimand, "imputed").predict_interval(X).T
    )
    truth = causes.effect(X, estimand)
    assert np.mean((low < truth) & (truth < high)) >= 0.9
    assert np.mean(low > 0) > 0.5
