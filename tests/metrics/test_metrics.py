import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import linregress, spearmanr
from sksurv.metrics import brier_score, concordance_index_censored
from sksurv.util import Surv

from survite_bench import InputError, metrics
from survite_bench.core.prior import Knowledge
from survite_bench.metrics.factual import FactualScorer
from survite_bench.plugins import builtin


def case(predicted, true, **parts):
    true = np.array(true, dtype=float)
    defaults = {
        "realised": true,
        "knowledge": np.zeros(len(true), int),
        "spread": true.std(),
        "factual": None,
    }
    return metrics.Case(np.array(predicted, dtype=float), true, **defaults | parts)


def test_every_metric_matches_a_worked_example():
    worked = case(
        predicted=[1, -1, 2, 0],
        true=[0, 2, 4, -2],
        realised=np.array([3.0, 1, 0, 0]),
        knowledge=np.array([Knowledge.NO_EFFECT, Knowledge.BENEFIT, Knowledge.BENEFIT, Knowledge.UNKNOWN]),
        interval=np.array([[-1.0, 1], [0, 1], [4, 5], [-1, 3]]),
    )
    values = {name: getattr(metrics, name)(worked) for name in builtin.SIMULATION_METRICS}
    assert values == pytest.approx(
        {
            "pehe": math.sqrt(18 / 4),
            "relative_pehe": math.sqrt(18 / 20),
            "ate_error": 0.5,
            "realised_pehe": math.sqrt(3),
            "realised_ate_error": 0.5,
            "pehe_covered": math.sqrt(14 / 3),
            "pehe_uncovered": 2,
            "rule_violation": 2 / 3,
            "sign_accuracy": 1.5 / 3,
            "regret": 2 / 4,
            "rank_correlation": 0.4,
            "true_autoc": (3 + 1 - 1 / 3 + 0) / 4,
            "top_fifth_value": 3,
            "invented_effect": math.nan,
            "calibration_slope": 4 / 5,
            "interval_coverage": 0.5,
            "interval_width": 2,
            "concordance": math.nan,
            "brier": math.nan,
        },
        nan_ok=True,
    )


def test_metrics_that_do_not_apply_are_nan():
    flat = case([1, 2, 3], [0, 0, 0])
    for name in (
        "relative_pehe",
        "pehe_covered",
        "rule_violation",
        "sign_accuracy",
        "rank_correlation",
        "calibration_slope",
    ):
        assert math.isnan(getattr(metrics, name)(flat))


def test_targeting_a_uniform_effect_matches_its_closed_form_and_a_constant_gains_nothing():
    """The top share q of a uniform effect exceeds its mean by (1 - q) / 2."""
    true = (np.random.default_rng(0).permutation(1000) + 0.5) / 1000
    for predicted, sign in ((true**3, 1), (-true, -1), (np.ones(1000), 0)):
        assert metrics.true_autoc(case(predicted, true)) == pytest.approx(sign / 4, abs=3e-4)
        assert metrics.top_fifth_value(case(predicted, true)) == pytest.approx(sign * 0.4)


def test_an_invented_effect_is_a_share_of_the_horizon_and_exists_only_without_any_effect():
    assert metrics.invented_effect(case([30, -40], [0, 1e-13], outcome_range=500)) == pytest.approx(50**0.5)
    assert math.isnan(metrics.invented_effect(case([30, -40], [2, 2], outcome_range=500)))
    assert math.isnan(metrics.invented_effect(case([30, -40], [2, 5], outcome_range=math.inf)))


@given(st.integers(0, 10**6))
def test_the_calibration_slope_is_that_of_least_squares(seed):
    predicted, true = np.random.default_rng(seed).normal(3, 2, (2, 50))
    assert metrics.calibration_slope(case(predicted, true)) == pytest.approx(
        linregress(predicted, true).slope
    )


@given(st.integers(0, 10**6))
def test_rank_correlation_is_spearmans_with_ties(seed):
    predicted, true = np.random.default_rng(seed).integers(0, 6, (2, 50))
    assert metrics.rank_correlation(case(predicted, true)) == pytest.approx(spearmanr(predicted, true)[0])


def test_a_constant_prediction_has_no_calibration_slope_whatever_its_rounding():
    assert math.isnan(metrics.calibration_slope(case([0.1 + 0.2, 0.3, 0.3], [1, 2, 4])))


def test_a_misspelt_declaration_is_refused():
    with pytest.raises(InputError, match="Did you mean 'scaled'"):
        metrics.metric(pooling="scale")
    with pytest.raises(InputError, match="Did you mean 'higher'"):
        metrics.metric(better="high")


@given(st.integers(0, 10**6), st.sampled_from([40, 256, 700]), st.sampled_from([0, 1, 6]))
def test_concordance_matches_scikit_survival_with_ties(seed, rows, decimals):
    random = np.random.default_rng(seed)
    risk = random.normal(size=rows).round(1)
    time = (random.exponential(3 * np.exp(-risk))).round(decimals)
    event, times = random.random(rows) < 0.7, np.array([1.0, 4.0])
    ours = FactualScorer(time, event, times).concordance(np.exp(-np.outer(np.exp(risk), times / 9)))
    assert ours == pytest.approx(concordance_index_censored(event & (time <= 4), time, risk)[0])


@given(st.integers(0, 10**6))
def test_brier_score_matches_scikit_survival(seed):
    random = np.random.default_rng(seed)
    time, event, times = random.exponential(3, 200), random.random(200) < 0.6, np.array([1.0, 2, 3])
    survival, outcome = random.random((200, 3)), Surv.from_arrays(event, time)
    expected = brier_score(outcome, outcome, survival, times)[1].mean()
    assert FactualScorer(time, event, times).integrated_brier(survival) == pytest.approx(expected)


def test_brier_weights_undo_censoring_that_ties_with_events():
    random = np.random.default_rng(0)
    death, leaving = random.poisson(3, (2, 400_000)).astype(float)
    times, survival = np.array([2.0, 3.0]), np.full((len(death), 2), 0.8)
    scorer = FactualScorer(np.minimum(death, leaving), death <= leaving, times)
    uncensored = (((death[:, None] > times) - survival) ** 2).mean()
    assert scorer.integrated_brier(survival) == pytest.approx(uncensored, abs=0.003)
