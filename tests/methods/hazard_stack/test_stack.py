import numpy as np
import pandas as pd
import pytest
from scipy.optimize import minimize_scalar
from scipy.special import expit

import survite_bench as sb
from survite_bench.methods.hazard_stack import HazardStack, model
from survite_bench.methods.hazard_stack.model import Likelihood, TrainingSet, find_mode
from survite_bench.methods.hazard_stack.search import Search
from survite_bench.methods.hazard_stack.stack import stacking_weights
from survite_bench.methods.hazard_stack.terms import Basis, role_multipliers
from survite_bench.methods.hazard_stack.timescale import TimeScale

HORIZON = sb.RMST(1.0)


def cohort(log_hazard, n=2000, columns=4, confounding=0.0, seed=0):
    """Exponential times, with the exact RMST effects."""
    random = np.random.default_rng(seed)
    x = random.normal(size=(n, columns))
    treatment = random.binomial(1, expit(confounding * log_hazard(x, 0)))
    time, censoring = random.exponential(np.exp(-log_hazard(x, treatment))), random.uniform(0, 4, n)
    control, treated = (-np.expm1(-rate) / rate for rate in (np.exp(log_hazard(x, arm)) for arm in (0, 1)))
    return sb.SurvivalData(x, treatment, np.minimum(time, censoring), time <= censoring), treated - control


def fit(data, estimand=HORIZON, rules=(), **settings):
    return HazardStack(sweeps=40, **settings).fit(data, sb.Context(estimand, sb.PriorKnowledge(rules)))


def error(predicted, truth):
    return np.sqrt(np.mean((predicted - truth) ** 2))


def rule(effect, **bounds):
    return {"effect": effect, "where": {"x1": bounds}}


def helps_if_positive(x, arm):
    return 0.5 * x[:, 1] - 0.9 * arm * (x[:, 0] > 0)


@pytest.mark.parametrize(
    "log_hazard",
    [
        lambda x, arm: x[:, 0] + 0.5 * arm * x[:, 1],
        lambda x, arm: 0.7 * arm * x[:, 0] * x[:, 1],
        lambda x, arm: np.cos(2 * x[:, 0]) - 1.5 * arm * (x[:, 1] > 0.1) * (x[:, 2] < 0.6),
    ],
    ids=["line", "pure interaction", "box"],
)
def test_confounded_effects_are_recovered(log_hazard):
    data, truth = cohort(log_hazard, confounding=1.0)
    assert error(fit(data, rounds=2).predict_ite(data.X), truth) < 0.4 * truth.std()


def test_a_confounded_null_effect_stays_near_zero():
    data, _ = cohort(lambda x, arm: x[:, 0] + np.abs(x[:, 1]) - 1, confounding=1.5)
    assert error(fit(data).predict_ite(data.X), 0) < 0.03


@pytest.mark.parametrize("log_ratio", [0.0, -0.6], ids=["no effect", "one effect"])
def test_an_effect_that_does_not_vary_mostly_goes_to_the_member_without_modifiers(log_ratio):
    spreads = []
    for seed in range(4):
        data, _ = cohort(lambda x, arm: log_ratio * arm + 0 * x[:, 0], n=600, columns=8, seed=seed)
        stack = fit(data, rounds=0)
        spreads.append(stack.predict_ite(data.X).std())
        assert stack.modifier_gain_ < 4
    assert np.median(spreads) < 0.008


def test_one_modifier_is_found_among_more_columns_than_are_offered():
    data, truth = cohort(lambda x, arm: arm * (np.abs(x[:, 57]) - 0.8) * 1.5, n=1000, columns=60)
    assert error(fit(data, rounds=0).predict_ite(data.X), truth) < 0.5 * truth.std()


def test_crossing_curves_are_recovered():
    random = np.random.default_rng(1)
    treatment, times = random.integers(2, size=2000), np.array([0.3, 1.0, 1.6])
    time = random.weibull(np.where(treatment, 2.5, 1.0))
    stack = fit(sb.SurvivalData(random.normal(size=(2000, 1)), treatment, time, np.ones(2000, int)), rounds=0)
    for arm, shape in enumerate([1.0, 2.5]):
        assert stack.predict_survival([[0.0]], arm, times)[0] == pytest.approx(
            np.exp(-(times**shape)), abs=0.04
        )


@pytest.mark.parametrize(("noise", "link"), [("normal", "probit"), ("gumbel", "proportional hazards")])
def test_the_link_that_made_the_data_gets_most_weight(noise, link):
    random = np.random.default_rng(2)
    x = random.normal(size=(3000, 1))
    time = np.exp(2 * x[:, 0] - getattr(random, noise)(size=3000))
    stack = fit(sb.SurvivalData(x, random.integers(2, size=3000), time, np.ones(3000, int)), rounds=0)
    assert max(stack.members_, key=lambda each: each.weight).member.model.link.name == link


def test_true_rules_do_better_than_clipping_to_them_on_average():
    rules, ratios, trusts = [rule("benefit", above=0), rule("no_effect", at_most=0)], [], []
    for seed in range(8):
        data, truth = cohort(helps_if_positive, n=500, seed=seed)
        clipped = sb.PriorKnowledge(rules).impose(data.X, fit(data, rounds=0).predict_ite(data.X))
        stack = fit(data, rules=rules, rounds=0)
        ratios.append(error(stack.predict_ite(data.X), truth) / error(clipped, truth))
        trusts.append(stack.trust_)
    assert np.mean(trusts, axis=0).min() > stack.prior_trust
    assert np.log(ratios).mean() < 0


@pytest.mark.parametrize("claim", ["harm", "no_effect"])
def test_a_false_rule_loses_its_trust_and_is_overruled(claim):
    data, truth = cohort(helps_if_positive)
    stack = fit(data, rules=[rule(claim, above=0)], rounds=0)
    assert stack.trust_[0] < 0.01
    assert error(stack.predict_ite(data.X), truth) < 0.4 * truth.std()


def test_a_no_effect_rule_that_holds_only_on_average_is_overruled():
    data, truth = cohort(lambda x, arm: 0.8 * arm * x[:, 1])
    stack = fit(data, rules=[rule("no_effect", above=0)], rounds=0)
    assert error(stack.predict_ite(data.X), truth) < 0.4 * truth.std()


def test_rules_may_cover_everyone_or_nobody_and_apply_to_arrays_by_position():
    data, _ = cohort(lambda x, arm: x[:, 0], n=300)
    named = sb.SurvivalData(
        pd.DataFrame(data.X.to_numpy(), columns=list("abcd")), data.treatment, data.time, data.event
    )
    rules = [
        {"effect": "no_effect", "where": {"b": {"below": 4.5}}},
        {"effect": "harm", "where": {"b": {"above": 4.5}}},
    ]
    effects = fit(named, rules=rules, prior_trust=0.9999).predict_ite([[0, 0, 0, 0], [0, 4.6, 0, 0]])
    assert effects[0] == 0
    assert effects[1] <= 0


def test_rules_that_disagree_are_refused():
    data, _ = cohort(helps_if_positive, n=100)
    with pytest.raises(sb.InputError, match="disagree"):
        fit(data, rules=[rule("benefit", above=0), rule("harm", above=1)])


def test_the_size_of_blocks_changes_nothing(monkeypatch):
    data, _ = cohort(helps_if_positive, n=300)
    whole = fit(data, rounds=1).predict_ite(data.X)
    monkeypatch.setattr(model, "BLOCK_ROWS", 128)
    assert fit(data, rounds=1).predict_ite(data.X) == pytest.approx(whole, abs=1e-8)


def test_stacking_weights_maximise_the_mixtures_likelihood():
    probabilities = np.random.default_rng(3).gamma(2, size=(2, 200)) * [[1.0], [1.2]]
    best = minimize_scalar(lambda w: -np.log([w, 1 - w] @ probabilities).sum(), bounds=(0, 1)).x
    assert stacking_weights(np.log(probabilities)) == pytest.approx([best, 1 - best], abs=1e-3)


def test_the_left_out_likelihood_is_near_that_of_real_refits():
    # Every term is strong, so refits without a row would choose the same ones.
    data, _ = cohort(lambda x, arm: x @ np.full(6, 0.8), n=150, columns=6)
    x, timescale = data.X.to_numpy(), TimeScale(data.time, data.event)
    untreated, limits = role_multipliers(0, 0.0, np.zeros(150)), timescale.limits(data.time, data.event)
    basis = Basis(["rule"] * 6, x)
    sample = TrainingSet(basis, timescale, basis.columns(x), untreated, limits)
    search = Search(sample, np.random.default_rng(4))
    search.grow(rounds=0)
    _, members, loo = search.finish(sweeps=400)
    fitted, mean = members[0].model, members[0].mean
    variance = np.maximum((members[0].draws ** 2).mean(axis=0), 1e-8)
    whole = Likelihood(fitted, sample, slice(None))
    refits = [
        whole.log(find_mode(Likelihood(fitted, sample, np.arange(150) != row), variance, mean)[0])[row]
        for row in range(150)
    ]
    in_sample = whole.log(mean).sum()
    assert in_sample - loo[0].sum() == pytest.approx(in_sample - sum(refits), rel=0.35)


@pytest.mark.parametrize("seed", range(6))
def test_times_that_a_covariate_and_the_arm_all_but_determine_are_fitted(seed):
    random = np.random.default_rng(seed)
    x, treatment = random.standard_t(3, size=(120, 2)), np.arange(120) % 8 == 0
    time = np.exp(5 * x[:, 0].clip(-4, 4) + 8 * treatment + 0.01 * random.normal(size=120))
    stack = fit(sb.SurvivalData(x, treatment, time, np.ones(120, int)), rounds=1)
    assert 0 < stack.predict_ite(x).mean() < 1
