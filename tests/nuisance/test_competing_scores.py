import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survite_bench as sb
from survite_bench.core.estimands import CumulativeIncidence, TimeLost
from survite_bench.forest import Steps
from survite_bench.nuisance import robust_scores
from survite_bench.nuisance.doubly_robust import expected_outcomes, robust_outcome

TIMES = np.array([0.0, 1.0, 2.5])
hazards = st.lists(st.floats(0.02, 0.45), min_size=3, max_size=3).map(np.array)


@given(*[hazards] * 5, st.sampled_from([TimeLost(3), CumulativeIncidence(2.5)]), st.booleans())
def test_with_two_causes_the_robust_outcome_is_exactly_unbiased_if_either_model_is_right(
    cause, other, dropout, wrong, also_wrong, estimand, causes_are_right
):
    step, is_other, dropout_step = np.array(list(itertools.product(range(4), (0, 1), range(4)))).T
    ending = np.array([np.r_[cause, 1], np.r_[other, 0]])[is_other, step]
    leaving = np.r_[1, np.cumprod(1 - dropout)] * np.r_[dropout, 1]
    probability = np.r_[1, np.cumprod(1 - cause - other)][step] * ending * leaving[dropout_step]
    seen = step < dropout_step
    steps = Steps(np.where(seen, step + 1, dropout_step), seen, 3)
    outcome = estimand.of_times(np.where(is_other, np.inf, np.r_[TIMES, 9][step]))
    first, second, censoring = (cause, other, wrong) if causes_are_right else (wrong, also_wrong, dropout)
    expected = expected_outcomes(np.tile(first, (32, 1)), TIMES, estimand, 4.0, np.tile(second, (32, 1)))
    robust = robust_outcome(steps, np.where(seen, outcome, np.nan), expected, np.cumprod(1 - censoring))
    assert probability.sum() == pytest.approx(1)
    assert probability @ robust == pytest.approx(probability @ outcome)
    if causes_are_right:
        assert expected[0, 0] == pytest.approx(probability @ outcome)


def cohort(rows, rounding=lambda time: time, dropout_mean=2.0):
    """Treatment trebles the competing hazard and leaves the cause's alone. Also each arm's incidence at 1."""
    random = np.random.default_rng(0)
    X = random.uniform(-1, 1, (rows, 2))
    treatment = random.random(rows) < 1 / (1 + np.exp(-X[:, 0]))
    cause, other = np.exp(X[:, [0]]), 0.5 * np.exp(X[:, [1]]) * [1, 3]
    total = (cause + other)[np.arange(rows), treatment.astype(int)]
    time = rounding(random.exponential(1 / total))
    is_cause = random.random(rows) < cause[:, 0] / total
    dropout = rounding(random.exponential(dropout_mean * np.exp(-X[:, 0])))
    seen = time <= dropout
    data = sb.SurvivalData(X, treatment, np.minimum(time, dropout), seen & is_cause, seen & ~is_cause)
    return data, cause / (cause + other) * -np.expm1(-cause - other)


@pytest.mark.parametrize("rounding", [lambda time: time, lambda time: np.ceil(2 * time) / 2])
def test_the_scores_find_each_arms_incidence_and_the_effect_through_the_competing_event(rounding):
    data, incidence = cohort(3000, rounding)
    scores = robust_scores(data, CumulativeIncidence(1), 0, trees=20)
    assert np.abs(1 - scores.outcome - incidence).mean() < 0.035
    effect = np.mean(incidence[:, 0] - incidence[:, 1])
    assert effect > 0.12
    assert scores.pseudo_outcome.mean() == pytest.approx(effect, abs=0.045)


def test_without_censoring_a_competing_event_is_never_having_the_event():
    data, _ = cohort(200, dropout_mean=1e9)
    scores = robust_scores(data, TimeLost(1), 0, trees=10)
    np.testing.assert_allclose(scores.robust_outcome, np.where(data.event, np.minimum(data.time, 1), 1))


def test_without_competing_events_the_new_estimands_score_as_their_twins():
    data = cohort(200)[0].any_event()
    new, old = (robust_scores(data, estimand, 0, trees=10) for estimand in (TimeLost(1), sb.RMST(1)))
    np.testing.assert_array_equal(new.pseudo_outcome, old.pseudo_outcome)


def test_an_old_estimand_is_refused_when_an_event_competes():
    with pytest.raises(sb.InputError, match="not defined for patients with a competing event"):
        robust_scores(cohort(200)[0], sb.RMST(1), 0)


@pytest.mark.parametrize("name", ["average_effect", "csf", "dr_learner", "double_ml"])
def test_the_methods_built_on_scores_need_no_adapter(name):
    data, incidence = cohort(1000)
    model = sb.make_method(name, trees=20).fit(data, sb.Context(CumulativeIncidence(1)))
    assert model.predict_ite(data.X).mean() == pytest.approx(-np.diff(incidence).mean(), abs=0.08)
