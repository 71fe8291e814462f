import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lifelines import CoxPHFitter, KaplanMeierFitter
from scipy import stats
from scipy.optimize import approx_fprime
from statsmodels.miscmodels.ordinal_model import OrderedModel

from survite_bench.core import newton
from survite_bench.core.curves import Curves, FollowUp
from survite_bench.methods.hazard_stack import candidates, model
from survite_bench.methods.hazard_stack.links import LINKS
from survite_bench.methods.hazard_stack.model import Likelihood, Model, TrainingSet, find_mode, quadratic
from survite_bench.methods.hazard_stack.terms import Basis, Factor, Role, Shape, Term, role_multipliers
from survite_bench.methods.hazard_stack.timescale import TimeScale

ODDS, HAZARDS, PROBIT = LINKS
LAWS = {ODDS: stats.logistic, HAZARDS: stats.gumbel_l, PROBIT: stats.norm}
LINES = [Term(Role.PROGNOSIS, (Factor(column, Shape.LINEAR),)) for column in (0, 1)]
each_link = pytest.mark.parametrize("link", LINKS, ids=lambda link: link.name)


def likelihood_of(link, x, time, event, extra, treatment=0):
    timescale = TimeScale(time, event)
    multipliers = role_multipliers(treatment, 0.5, np.ones(len(x)))
    basis = Basis(["covariate"] * 2, x)
    sample = TrainingSet(basis, timescale, basis.columns(x), multipliers, timescale.limits(time, event))
    terms = sorted([term for term in candidates.baseline(sample) if sample.has(term.role)] + extra)
    return Likelihood(Model(link, timescale, terms), sample, slice(None)), terms


def flat_prior_fit(link, x, time, event):
    likelihood, terms = likelihood_of(link, x, time, event, LINES)
    point, _ = find_mode(likelihood, np.full(len(terms), 1e4), np.zeros(len(terms)))
    return point[[terms.index(line) for line in LINES]], likelihood.log(point).sum()


@each_link
@given(lower=st.floats(-4, 2), width=st.floats(0.05, 3))
def test_a_links_probability_and_derivatives_are_those_of_its_distribution(link, lower, width):
    def exact(shift, stretch):
        return np.log(LAWS[link].sf(lower + shift) - LAWS[link].sf(lower + width + shift + stretch))

    limits, h = (np.array([lower]), np.array([lower + width])), 1e-4
    row = link.derivatives(*limits)
    shift = (exact(h, 0) - exact(-h, 0)) / (2 * h)
    expected = [
        shift,
        (exact(0, h) - exact(0, -h)) / (2 * h),
        max((2 * exact(0, 0) - exact(h, 0) - exact(-h, 0)) / h**2, shift**2 / 6),
        (exact(h, -h) + exact(-h, h) - exact(h, h) - exact(-h, -h)) / (4 * h**2),
        (2 * exact(0, 0) - exact(0, h) - exact(0, -h)) / h**2,
    ]
    assert link.log_probability(*limits)[0] == pytest.approx(exact(0, 0))
    assert np.ravel(row) == pytest.approx(expected, rel=2e-3, abs=1e-2)
    assert link.index(LAWS[link].sf(limits[0]))[0] == pytest.approx(lower, abs=1e-8)


@each_link
@pytest.mark.parametrize("bound", [8.0, 0.05])
def test_the_gradient_is_the_numerical_one_with_terms_in_every_role(link, bound, monkeypatch):
    monkeypatch.setattr(model, "MOST_LOG_SLOPE", bound)
    random = np.random.default_rng(0)
    x, treatment = random.normal(size=(80, 2)), random.integers(2, size=80)
    extra = [Term(role, (Factor(0, Shape.LINEAR), Factor(1, Shape.ABOVE, 32))) for role in Role]
    time, event = random.exponential(size=80).round(1), random.random(80) < 0.7
    likelihood, terms = likelihood_of(link, x, time, event, extra, treatment)
    point = random.normal(0, 0.05, len(terms))
    numerical = approx_fprime(point, likelihood.log, 1e-7).T
    assert likelihood.scores(point, np.eye(len(terms))) == pytest.approx(numerical, abs=1e-3)
    assert likelihood.quadratic(point)[0] == pytest.approx(numerical.sum(axis=1), abs=1e-3)


@given(seed=st.integers(0, 2**32))
def test_the_compiled_products_are_their_formulas(seed):
    random = np.random.default_rng(seed)
    x = random.normal(size=(65, 3)) * 1.5  # Of 65 rows, the quantile k / 64 is the value of rank k.
    basis = Basis(["covariate"] * 3, x)
    shapes = [Shape(each) for each in random.integers(Shape.KNOT, size=3)]
    levels = [int(random.integers(1, 5 if shape == Shape.COSINE else 64)) for shape in shapes]
    expected = np.ones(65)
    for v, shape, level in zip(x.T, shapes, levels, strict=True):
        past, cosine = v - np.sort(v)[level], np.cos(np.pi * level * (stats.rankdata(v) - 1) / 64)
        smooth = [v, (v**2 - 1) / 2**0.5, 2**0.5 * cosine, 1.5 * past.clip(0), 1.5 * (-past).clip(0)]
        expected *= [*smooth, past > 0, past <= 0][shape]
    expected *= 2 if max(shapes) >= Shape.ABOVE else 1
    product = tuple(map(Factor, range(3), shapes, levels))
    assert basis.values(basis.columns(x), [product])[0] == pytest.approx(expected.clip(-6, 6))


@each_link
def test_sums_over_distinct_terms_give_the_quadratic_of_all_terms(link, monkeypatch):
    monkeypatch.setattr(model, "BLOCK_ROWS", 16)
    random = np.random.default_rng(4)
    x, time, event = random.normal(size=(90, 2)), random.exponential(size=90), random.random(90) < 0.7
    basis, timescale = Basis(["covariate"] * 2, x), TimeScale(time, event)
    multipliers = role_multipliers(random.integers(2, size=90), 0.4, 1.0 * (x[:, 1] < 0.5))
    sample = TrainingSet(basis, timescale, basis.columns(x), multipliers, timescale.limits(time, event))
    terms = sorted(
        [*candidates.baseline(sample), *(Term(role, line.factors) for role in Role for line in LINES)]
    )
    point = random.normal(0, 0.1, len(terms))
    plain = Likelihood(Model(link, timescale, terms), sample, slice(None)).quadratic(point)
    for fast, slow in zip(quadratic(sample, link, terms, point), plain, strict=True):
        assert fast == pytest.approx(slow, abs=1e-9)


def test_a_mode_that_is_not_reached_is_an_error(monkeypatch):
    random = np.random.default_rng(0)
    x = random.normal(size=(200, 2))
    monkeypatch.setattr(newton, "MAX_STEPS", 1)
    with pytest.raises(newton.ConvergenceError):
        flat_prior_fit(HAZARDS, x, random.exponential(np.exp(x[:, 0])), np.ones(200, dtype=bool))


def test_proportional_hazards_agrees_with_lifelines_cox():
    random = np.random.default_rng(1)
    x = random.normal(size=(1500, 2))
    true_time, censoring = random.weibull(1.5, 1500) * np.exp(-x @ [0.5, -0.2]), random.exponential(2, 1500)
    time, event = np.minimum(true_time, censoring), true_time <= censoring
    cox = CoxPHFitter().fit(pd.DataFrame(x, columns=["a", "b"]).assign(t=time, e=event), "t", "e")
    assert flat_prior_fit(HAZARDS, x, time, event)[0] == pytest.approx(cox.params_.to_numpy(), abs=0.01)


@pytest.mark.parametrize(("link", "name"), [(ODDS, "logit"), (PROBIT, "probit")])
def test_on_tied_times_the_model_is_statsmodels_ordinal_regression(link, name):
    random = np.random.default_rng(2)
    x = random.normal(size=(800, 2))
    time = np.digitize(x @ [0.8, -0.4] + random.normal(size=800), [-1, -0.3, 0.4, 1.2]).astype(float)
    ordinal = OrderedModel(time, x, distr=name).fit(method="bfgs", disp=False)
    coefficients, log_likelihood = flat_prior_fit(link, x, time, np.ones(800, dtype=bool))
    assert -coefficients == pytest.approx(ordinal.params[:2], abs=0.01)
    assert log_likelihood == pytest.approx(ordinal.llf, abs=0.05)


@each_link
@pytest.mark.parametrize("horizon", [2.0, 2.5, 4.0])
def test_with_no_terms_the_curve_is_kaplan_meiers_even_at_a_jump(link, horizon):
    random = np.random.default_rng(3)
    time, event = random.poisson(2, 300).astype(float), random.random(300) < 0.7
    timescale, follow_up = TimeScale(time, event), FollowUp(end=time.max())
    times, ranks = timescale.grid()
    survival = Model(link, timescale, []).survival(np.zeros(1), np.ones((1, len(timescale.knots) + 1)), ranks)
    curves, reference = Curves(times, survival, steps=False), KaplanMeierFitter().fit(time, event)
    halves = np.arange(0, horizon, 0.5)
    assert curves.at(np.array([horizon]))[0, 0] == pytest.approx(reference.predict(horizon))
    assert curves.area(horizon, follow_up)[0] == pytest.approx(reference.predict(halves).sum() / 2)
