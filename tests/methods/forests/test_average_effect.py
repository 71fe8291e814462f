import numpy as np
import pytest

import survite_bench as sb
from survite_bench.nuisance import robust_scores


@pytest.mark.parametrize("weighting", ["equal", "overlap"])
def test_it_finds_the_average_effect_that_confounding_hides(make_cohort, weighting):
    cohort = make_cohort(4000)
    model = cohort.fit("average_effect", trees=20, weighting=weighting)
    propensity = 1 / (1 + np.exp(-1.5 * cohort.X[:, 0]))
    truth = np.average(
        cohort.effect, weights=propensity * (1 - propensity) if weighting == "overlap" else None
    )
    assert model.estimate_.value == pytest.approx(truth, abs=2.5 * model.estimate_.standard_error)
    assert 0.01 < model.estimate_.standard_error < 0.03
    np.testing.assert_array_equal(model.predict_ite(cohort.X[:3]), [model.estimate_.value] * 3)


@pytest.mark.parametrize("name", ["average_effect", "csf", "dr_learner", "double_ml"])
def test_a_known_propensity_is_a_number_or_a_column(make_cohort, monkeypatch, name):
    monkeypatch.delattr("survite_bench.nuisance.doubly_robust.held_out_propensity")
    cohort = make_cohort(100)
    cohort.data.X["design"] = 0.4
    number, column, other = (
        cohort.fit(name, trees=20, propensity=known).predict_ite(cohort.data.X)
        for known in (0.4, "design", 0.7)
    )
    np.testing.assert_array_equal(number, column)
    assert not np.allclose(number, other)


def test_a_method_that_is_given_scores_fits_no_others(make_cohort, monkeypatch):
    cohort, rows = make_cohort(200), np.arange(200) >= 50
    scores = robust_scores(cohort.data, cohort.estimand, 0, trees=10)
    monkeypatch.setattr("survite_bench.methods.forests.base.robust_scores", lambda *_, **__: 1 / 0)
    model = sb.make_method("dr_learner", trees=10).with_scores(scores.take(rows))
    model.fit(cohort.data.take(rows), sb.Context(cohort.estimand))
    assert model.predict_ite(cohort.X[rows]).mean() == pytest.approx(scores.pseudo_outcome[rows].mean())


@pytest.mark.parametrize(
    ("known", "message"),
    [("x9", "Unknown propensity column"), ("x1", "above 0 and below 1"), (1.0, "less than 1")],
)
def test_a_propensity_that_is_not_one_is_refused(make_cohort, known, message):
    with pytest.raises(sb.InputError, match=message):
        make_cohort(100).fit("average_effect", propensity=known)
