import numpy as np
import pytest

from survite_bench.nuisance import doubly_robust


@pytest.mark.parametrize("name", ["dr_learner", "double_ml"])
def test_it_learns_who_benefits(make_cohort, name):
    cohort = make_cohort(2000)
    assert cohort.relative_error(cohort.fit(name, trees=60)) < 0.45


@pytest.fixture
def average_effect_error(make_cohort, monkeypatch):
    """The error of dr_learner's average effect, in standard errors, with some of its models made wrong."""

    class Constant:
        def __init__(self, hazard):
            self.hazard = hazard

        def fit(self, features, basis, treatment, steps, *rest):
            self.hazards = lambda rows, *_: np.full((len(treatment[rows]), steps.length), self.hazard)
            self.prognostic_indices = lambda: np.zeros((5, len(features)))
            return self

    def error(wrong_outcome, wrong_weights):
        real = doubly_robust.HeldOutHazards
        replacements = iter([0.003 if wrong_outcome else None, 0.0 if wrong_weights else None])

        def hazards(trees, *rest):
            hazard = next(replacements)
            return real(20, *rest) if hazard is None else Constant(hazard)

        monkeypatch.setattr(doubly_robust, "HeldOutHazards", hazards)
        if wrong_weights:
            monkeypatch.setattr(
                doubly_robust, "held_out_propensity", lambda features, *_: np.full(len(features), 0.5)
            )
        cohort = make_cohort(4000)
        model = cohort.fit("dr_learner", trees=2)
        return (model.predict_ite(cohort.X).mean() - cohort.effect.mean()) / model.noise_ * np.sqrt(4000)

    return error


def test_a_wrong_outcome_model_leaves_the_average_effect_unbiased(average_effect_error):
    assert abs(average_effect_error(wrong_outcome=True, wrong_weights=False)) < 2.5


def test_wrong_propensity_and_censoring_models_leave_the_average_effect_unbiased(average_effect_error):
    assert abs(average_effect_error(wrong_outcome=False, wrong_weights=True)) < 2.5


def test_with_every_model_wrong_the_same_cohort_shows_its_bias(average_effect_error):
    assert average_effect_error(wrong_outcome=True, wrong_weights=True) > 8
