import itertools
from dataclasses import replace
from importlib import resources

import jinja2
import numpy as np
import pytest

import survite_bench as sb
from survite_bench.core.errors import Unavailable
from survite_bench.plugins.builtin.selectors import SELECTORS
from survite_bench.selection import losses, selectors
from survite_bench.selection.candidates import Candidates, weigh
from survite_bench.selection.validation import validation_predictions
from survite_bench.testing.selectors import SelectorChecks, example_candidates


def problems(selector):
    suite = SelectorChecks(selector)
    return [step.__name__ for step in [*suite.required, *suite.advised] if step()]


def test_differences_in_each_loss_estimate_differences_in_squared_error():
    given = example_candidates((0.2, 0.6), rows=200_000)
    gap = 0.6**2 - 0.2**2
    for loss, expected in [
        (losses.doubly_robust_loss(given.effects, given.pseudo_outcome), gap),
        (losses.r_loss(given.effects, given.outcome_residual, given.treatment_residual), gap / 4),
        (losses.factual_loss(given.outcomes, given.robust_outcome), gap / 2),
    ]:
        assert np.diff(loss.mean(axis=1)) == pytest.approx(expected, rel=0.03)


@pytest.mark.parametrize("name", SELECTORS)
def test_built_in_selectors_conform_and_only_the_blind_one_gets_advice(name):
    assert problems(getattr(selectors, name)) == ["learns"] * (name == "plain_mean")


def test_the_template_conforms():
    text = (resources.files("survite_bench.cli") / "templates/selector.py.j2").read_text()
    exec(jinja2.Template(text).render(name="my-rule"), made := {})
    assert problems(made["my_rule"]) == []


def test_the_checks_catch_global_randomness_and_a_temperature_with_a_unit():
    def noisy(given):
        return np.random.default_rng().dirichlet(np.ones(len(given.names)))

    def softmax(given):
        loss = losses.doubly_robust_loss(given.effects, given.pseudo_outcome).mean(axis=1)
        return np.exp(loss.min() - loss) / np.exp(loss.min() - loss).sum()

    assert "deterministic" in problems(noisy)
    assert problems(softmax) == ["units"]


@pytest.mark.parametrize("weights", [[1], [0.5, 0.6], [1.5, -0.5], [np.nan, 1], 1, None])
def test_weights_that_are_no_distribution_over_the_candidates_are_refused(weights):
    with pytest.raises(sb.InputError, match="selector"):
        weigh(lambda _: weights, example_candidates((1, 1)))


def test_a_selector_cannot_change_what_the_next_one_sees():
    with pytest.raises(ValueError, match="read-only"):
        weigh(lambda given: given.effects.sort(), example_candidates((1, 1)))


def test_the_factual_loss_passes_over_a_candidate_without_curves():
    given = example_candidates((2, 1, 0.1))
    assert weigh(selectors.least_dr_loss, given).tolist() == [0, 0, 1]
    assert weigh(selectors.least_factual_loss, given).tolist() == [0, 1, 0]
    with pytest.raises(Unavailable, match="curves"):
        weigh(selectors.least_factual_loss, replace(given, outcomes=given.outcomes * np.nan))
    with pytest.raises(Unavailable, match="reference"):
        weigh(selectors.nearest_to_reference, replace(given, reference=None))


def test_exponential_weights_equal_a_case_worked_by_hand():
    # Residuals of 1 and 2 on two rows: totals of 2 and 8, and a noise of 1.
    given = replace(
        example_candidates((0, 0), rows=2),
        effects=np.array([[2.0, 2.0], [4.0, 4.0]]),
        outcome_residual=np.zeros(2),
    )
    weights = weigh(selectors.exponential_weights, given)
    assert weights[1] / weights[0] == pytest.approx(np.exp(-6 / 2))


@pytest.mark.parametrize("errors", [(0.5, 0.5, 0.5), (0.4, 0.5, 0.6), (0.1, 1, 2), (1e-4, 1e-4, 1e-4)])
def test_q_aggregation_beats_every_point_of_a_grid(errors):
    given = example_candidates(errors)

    def objective(weights):
        mixture = ((weights @ given.effects - given.pseudo_outcome) ** 2).mean(axis=-1)
        return mixture + weights @ ((given.effects - given.pseudo_outcome) ** 2).mean(axis=1)

    grid = (
        np.array([(a, b, 50 - a - b) for a, b in itertools.product(range(51), repeat=2) if a + b <= 50]) / 50
    )
    assert objective(weigh(selectors.q_aggregation, given)) <= objective(grid).min() + 1e-12


class Exponential:
    """Hazards of 1 under control and 1/2 under treatment."""

    def predict_ite(self, X):
        return np.ones(len(X))

    def predict_survival(self, X, arm, times):
        return np.tile(np.exp(-times / (1 + arm)), (len(X), 1))


@pytest.mark.parametrize(
    ("estimand", "outcome"),
    [
        (sb.RMST(2), lambda mean: mean * (1 - np.exp(-2 / mean))),
        (sb.SurvivalProbability(2), lambda mean: np.exp(-2 / mean)),
        (sb.MeanSurvival(), lambda mean: mean * (1 - np.exp(-4 / mean))),
    ],
)
def test_predicted_outcomes_are_those_of_each_rows_own_arm(estimand, outcome):
    data = sb.SurvivalData([[0], [0], [1], [1]], [0, 1, 1, 0], [4, 1, 2, 3], [1] * 4)
    arrays = validation_predictions(Exponential(), data, data.take(slice(1, None)), estimand)
    np.testing.assert_allclose(arrays["validation_outcome"], outcome(np.array([2, 2, 1])), rtol=1e-3)


def test_candidates_are_joined_from_stored_arrays_in_double_precision():
    example = vars(example_candidates((1,), rows=3))
    scores = {name: example[name] for name in list(example)[3:-2]}
    ones = np.ones(3, np.float16)
    stored = {
        "a": {"validation_effect": ones},
        "b": {"validation_effect": 300 * ones, "validation_outcome": ones},
    }
    given = Candidates.of(stored, scores)
    assert (given.names, (given.effects**2).sum()) == (("a", "b"), 270_003)
    np.testing.assert_array_equal(given.outcomes, [[np.nan] * 3, ones])
