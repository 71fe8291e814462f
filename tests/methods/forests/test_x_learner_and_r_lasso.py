import numpy as np
import pytest

import survite_bench as sb
from survite_bench.nuisance import RobustScores


def fitted_to(name, X, scores, **params):
    """Fit only the last stage, to scores that are given."""
    data = sb.SurvivalData(X, scores.treatment, np.ones(len(X)), np.ones(len(X)))
    method = sb.make_method(name, **params)
    method.scores = lambda *given: scores
    return method.fit(data, sb.Context(sb.RMST(1)))


@pytest.mark.parametrize(("name", "params"), [("r_lasso", {}), ("x_learner", {"trees": 50})])
def test_it_finds_a_closed_form_effect_under_confounding_and_censoring(make_cohort, name, params):
    cohort = make_cohort(1200)
    assert cohort.relative_error(cohort.fit(name, **params)) < 0.45


@pytest.mark.parametrize("forest_share", [0.0, 1.0])
def test_the_x_learner_weighs_each_arms_regression_by_the_other_arms_share(forest_share):
    x = np.arange(600) % 2
    propensity = np.where(x, 0.8, 0.3)
    treatment = (np.random.default_rng(0).random(600) < propensity).astype(int)
    # The predicted outcomes are wrong, so the treated imply an effect of 3 + x and the controls one of 2x.
    predicted = np.column_stack([np.ones(600), 5 + 2 * x])
    scores = RobustScores(treatment, propensity, predicted, np.where(treatment, 4 + x, 5.0))
    model = fitted_to("x_learner", x[:, None], scores, trees=20, leaf_size=2, forest_share=forest_share)
    np.testing.assert_allclose(model.predict_ite([[0], [1]]), [0.7 * 3, 0.8 * 2 + 0.2 * 4], atol=0.03)


def test_the_r_lasso_meets_the_optimality_conditions_of_the_penalised_r_loss():
    random = np.random.default_rng(0)
    X = random.normal(size=(400, 12))
    propensity = 1 / (1 + np.exp(-X[:, 0]))
    treatment = (random.random(400) < propensity).astype(int)
    centred = treatment - propensity
    outcome = centred * (1 + X[:, 1]) + random.normal(size=400)
    model = fitted_to(
        "r_lasso", X, RobustScores(treatment, propensity, np.zeros((400, 2)), outcome), splines=False
    )
    pull = centred * (outcome - centred * model.predict_ite(X)) / (centred @ centred)
    slopes, kept = pull @ model.encode(X) / model.lasso_.alpha_, model.lasso_.coef_ != 0
    assert pull.sum() == pytest.approx(0, abs=1e-10)
    assert kept[1]
    np.testing.assert_allclose(slopes[kept], np.sign(model.lasso_.coef_[kept]), atol=0.02)
    assert np.abs(slopes[~kept]).max() <= 1.02


def test_an_arm_too_small_to_cross_validate_is_refused():
    treatment = (np.arange(40) < 3).astype(int)
    scores = RobustScores(treatment, np.full(40, 0.1), np.zeros((40, 2)), np.arange(40.0))
    with pytest.raises(sb.InputError, match="needs 5 patients, but it was given 3"):
        fitted_to("x_learner", np.arange(40)[:, None] % 4, scores)
