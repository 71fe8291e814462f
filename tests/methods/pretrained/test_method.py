"""What `pretrained` and `blend` must both do, and then what is particular to each."""

import pickle

import numpy as np
import pytest
from scipy.special import expit, ndtr
from scipy.stats import t as student

import survite_bench as sb
from survite_bench.methods.blend import Blend
from survite_bench.methods.pretrained import views
from survite_bench.methods.pretrained.method import Pretrained

HORIZON = sb.RMST(1.0)
both = pytest.mark.parametrize(
    "make", [Pretrained, lambda: Blend(sweeps=20, rounds=0)], ids=["pretrained", "blend"]
)


def cohort(log_hazard, n=1000, columns=4, confounding=0.0, seed=0):
    """Exponential times, and each row's hazard under both arms."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, columns))
    treatment = random.binomial(1, expit(confounding * log_hazard(x, 0)))
    time, censoring = random.exponential(np.exp(-log_hazard(x, treatment))), random.uniform(0, 4, n)
    rates = np.exp([log_hazard(x, arm) for arm in (0, 1)])
    return sb.SurvivalData(x, treatment, np.minimum(time, censoring), time <= censoring), rates


def rmst_effect(rates, horizon=1.0):
    return np.diff(-np.expm1(-rates * horizon) / rates, axis=0)[0]


def error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


def varying(x, arm):
    return 0.7 * x[:, 0] + arm * (0.8 * x[:, -1] - 0.3)


@both
@pytest.mark.parametrize("estimand", [HORIZON, sb.SurvivalProbability(1.0)], ids=str)
def test_confounded_effects_are_recovered_and_covered(make, estimand):
    data, rates = cohort(varying, confounding=1.0)
    truth = rmst_effect(rates) if estimand == HORIZON else np.diff(np.exp(-rates), axis=0)[0]
    model = make().fit(data, sb.Context(estimand))
    assert error(model.predict_ite(data.X), truth) < 0.35 * truth.std()
    lower, upper = model.predict_interval(data.X).T
    assert np.mean((lower < truth) & (truth < upper)) > 0.9
    assert np.mean(upper - lower) < 2 * truth.std()
    assert error(model.predict_survival(data.X, 1, [0.5])[:, 0], np.exp(-0.5 * rates[1])) < 0.06


@both
def test_no_effect_is_not_invented(make):
    data, _ = cohort(lambda x, arm: x[:, 0] + np.abs(x[:, 1]) - 1, confounding=1.0)
    assert error(make().fit(data, sb.Context(HORIZON)).predict_ite(data.X), 0) < 0.015


@both
def test_effects_and_intervals_agree_with_the_curves_and_survive_pickling(make):
    data, _ = cohort(varying, n=300)
    model, X, times = make().fit(data, sb.Context(HORIZON)), data.X[:5], np.linspace(0, 1, 4001)
    control, treated = (model.predict_survival(X, arm, times) for arm in (0, 1))
    effect = pickle.loads(pickle.dumps(model)).predict_ite(X)
    assert (np.diff([control, treated]) <= 1e-12).all()
    assert effect == pytest.approx(np.trapezoid(treated - control, times), abs=1e-4)
    narrow, wide = (model.predict_interval(X, level) - effect[:, None] for level in (0.5, 0.9))
    assert wide == pytest.approx(narrow * student.ppf(0.95, 5) / student.ppf(0.75, 5))
    assert model.predict_interval(X[:0]).shape == (0, 2)
    with pytest.raises(sb.InputError, match="between 0 and 1"):
        model.predict_interval(X, 95)


@both
def test_answers_that_are_kept_are_never_stale(make):
    (first, _), (second, _) = (cohort(varying, n=60, seed=seed) for seed in (0, 1))
    X, context = first.X, sb.Context(HORIZON)
    model = make().fit(first, context)
    size, effect = len(pickle.dumps(model)), model.predict_ite(X).copy()
    model.predict_ite(X)[:] = 0
    assert np.array_equal(model.predict_ite(X), effect)
    assert model.predict_ite(X[::-1])[::-1] == pytest.approx(effect, abs=1e-5)
    assert len(pickle.dumps(model)) < size + 500
    assert np.abs(model.fit(second, context).predict_ite(X[::-1])[::-1] - effect).max() > 0.01


def test_intervals_cover_in_small_cohorts_and_widen_as_they_shrink():
    covered, widths = np.zeros((2, 6, 5))
    for seed in range(6):
        data, rates = cohort(varying, n=600, seed=seed)
        rare = np.append(np.flatnonzero(data.treatment)[:10], np.flatnonzero(1 - data.treatment))
        X, truth = data.X[-50:], rmst_effect(rates)[-50:]
        for place, rows in enumerate([*map(np.arange, (20, 35, 80, 200)), rare]):
            model = Pretrained().fit(data.take(rows), sb.Context(HORIZON, extrapolate=True))
            low, high = model.predict_interval(X).T
            covered[seed, place], widths[seed, place] = (
                np.mean((low < truth) & (truth < high)),
                np.mean(high - low),
            )
    assert covered.mean(axis=0).min() > 0.9
    assert (np.diff(widths.mean(axis=0)[:4]) < 0).all()


def test_the_blends_interval_for_twenty_patients_is_no_narrower_than_that_of_their_mean_effect():
    data, _ = cohort(varying, n=20)
    outcomes = [np.minimum(data.time, 1)[data.treatment == arm] for arm in (0, 1)]
    standard_error = np.sqrt(sum(each.var(ddof=1) / len(each) for each in outcomes))
    model = Blend(sweeps=20, rounds=0).fit(data, sb.Context(HORIZON, extrapolate=True))
    assert np.diff(model.predict_interval(data.X)).mean() > 2 * 1.96 * standard_error


@both
def test_true_rules_help_and_a_false_one_is_overruled(make):
    def fit(data, *rules):
        prior = sb.PriorKnowledge([{"effect": effect, "where": {"x1": bounds}} for effect, bounds in rules])
        return make().fit(data, sb.Context(HORIZON, prior)).predict_ite(data.X.to_numpy())

    def helps_if_positive(x, arm):
        return 0.5 * x[:, 1] - 0.9 * arm * (x[:, 0] > 0)

    data, rates = cohort(helps_if_positive, n=300)
    informed = fit(data, ("benefit", {"above": 0}), ("no_effect", {"at_most": 0}))
    assert error(informed, rmst_effect(rates)) < 0.7 * error(fit(data), rmst_effect(rates))
    data, rates = cohort(helps_if_positive, n=1500)
    assert fit(data, ("harm", {"above": 0}))[data.X["x1"] > 0].mean() > 0.1


@both
def test_a_horizon_far_beyond_most_events_keeps_the_effect(make):
    random = np.random.default_rng(1)
    treatment = random.integers(2, size=1500)
    data = sb.SurvivalData(
        random.normal(size=(1500, 2)),
        treatment,
        np.exp(treatment + random.normal(size=1500)),
        np.ones(1500, int),
    )
    log_horizon = np.log(500)
    control, treated = (np.exp(mean + 0.5) * ndtr(log_horizon - mean - 1) for mean in (0, 1))
    effect = make().fit(data, sb.Context(sb.RMST(500))).predict_ite(data.X[:200])
    assert effect.mean() == pytest.approx(treated - control, rel=0.2)


def test_past_the_networks_horizon_a_varied_cohorts_average_curve_is_the_pooled_one():
    random = np.random.default_rng(2)
    x = random.normal(size=(1000, 2))
    time = random.exponential(np.exp(2 * x[:, 0]))
    model = Pretrained().fit(
        sb.SurvivalData(x, np.arange(1000) % 2, time, time > 0), sb.Context(sb.RMST(1e4))
    )
    times = np.quantile(time, [0.97, 0.99], method="lower")
    at_horizon, later = model.predict_survival(x, 0, times).mean(axis=0)
    assert model.horizon_ == times[0]
    assert later / at_horizon == pytest.approx(1 / 3, abs=0.07)


def test_a_cap_on_the_times_ends_the_curves_and_leaves_the_rmst_alone():
    data, _ = cohort(varying, n=400)
    capped, censored = (
        sb.SurvivalData(
            data.X, data.treatment, np.minimum(data.time, 1), np.where(data.time < 1, data.event, flag)
        )
        for flag in (True, False)
    )
    first, second = (Pretrained().fit(each, sb.Context(HORIZON)) for each in (capped, censored))
    assert first.predict_ite(data.X) == pytest.approx(second.predict_ite(data.X))
    assert first.predict_survival(data.X, 0, [0.999, 1]).mean(axis=0) == pytest.approx([0.37, 0], abs=0.07)


def test_exchanging_the_arms_negates_the_effect_up_to_noise():
    data, _ = cohort(varying, n=500)
    exchanged = sb.SurvivalData(data.X, 1 - data.treatment, data.time, data.event)
    first, second = (
        Pretrained().fit(each, sb.Context(HORIZON)).predict_ite(data.X) for each in (data, exchanged)
    )
    assert error(first, -second) < 0.1 * first.std()


def test_the_network_refuses_the_mean_and_times_past_its_horizon():
    data, _ = cohort(varying, n=100)
    with pytest.raises(sb.Unavailable):
        Pretrained().fit(data, sb.Context(sb.MeanSurvival()))
    with pytest.raises(sb.InputError, match="later horizon"):
        Pretrained().fit(data, sb.Context(HORIZON)).predict_survival(data.X, 0, [0.5, 1.1])


def test_screening_keeps_the_columns_that_matter(monkeypatch):
    monkeypatch.setattr(views, "MOST_COLUMNS", 8)
    data, rates = cohort(lambda x, arm: 0.5 * x[:, 7] ** 2 + varying(x, arm), columns=60)
    data.X["x3"] = np.arange(1000) % 2  # Its square is constant once it is standardised.
    model = Pretrained().fit(data, sb.Context(HORIZON))
    assert len(model.views_[0].columns) == 3 + 8
    assert {0, 7, 59} <= set(model.views_[0].columns - 3)
    assert error(model.predict_ite(data.X), rmst_effect(rates)) < 0.45 * rmst_effect(rates).std()


@pytest.mark.parametrize("count", [1, 2, 3, 7])
@pytest.mark.parametrize("rows", [5, 81, 503, 2000])
def test_the_views_together_hold_every_row(rows, count, monkeypatch):
    monkeypatch.setattr(views, "WHOLE_ROWS", 80)
    subsets = views.row_subsets(rows, count, np.random.default_rng(0))
    assert np.array_equal(np.unique(np.concatenate(subsets)), np.arange(rows))
    assert all(len(np.unique(each)) == len(each) >= min(rows, views.WHOLE_ROWS) for each in subsets)


def test_the_blend_is_the_weighted_mean_of_its_members_and_later_has_the_stacks_hazard():
    data, _ = cohort(varying, n=400)
    context, X = sb.Context(HORIZON, seed=3), data.X[:20]
    blend = Blend(sweeps=20, rounds=0).fit(data, context)
    network, stack = (
        Pretrained().fit(data, context),
        sb.make_method("hazard_stack", sweeps=20, rounds=0).fit(data, context),
    )
    expected = blend.weight_ * network.predict_ite(X) + (1 - blend.weight_) * stack.predict_ite(X)
    assert blend.predict_ite(X) == pytest.approx(expected, abs=1e-4)
    ours, theirs = (np.divide(*each.predict_survival(X, 1, [2.0, 1.0]).T) for each in (blend, stack))
    assert ours == pytest.approx(theirs)


def test_the_blends_mean_is_its_rmst_at_the_end_of_follow_up():
    data, rates = cohort(varying)
    model, truth = (
        Blend(sweeps=20, rounds=0).fit(data, sb.Context(sb.MeanSurvival())),
        rmst_effect(rates, data.time.max()),
    )
    assert error(model.predict_ite(data.X), truth) < 0.4 * truth.std()
    lower, upper = model.predict_interval(data.X).T
    assert np.mean((lower < truth) & (truth < upper)) > 0.9


def test_the_blend_leans_on_the_stack_where_it_finds_an_interaction():
    plain, _ = cohort(lambda x, arm: x[:, 0] - 0.3 * arm)
    product, _ = cohort(lambda x, arm: (arm + 0.5) * x[:, 0] * x[:, 1])
    weights = [Blend(sweeps=20, rounds=1).fit(data, sb.Context(HORIZON)).weight_ for data in (plain, product)]
    assert weights[0] > 0.7
    assert weights[1] < 0.3
