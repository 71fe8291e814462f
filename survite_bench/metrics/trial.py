"""Metrics that need no true effects, for held-out patients of a randomised trial.

Each compares the predictions with `Case.pseudo_outcome`. They are measured against the estimand's range (the
horizon of an RMST, or 1 for a probability), so that trials with unlike units can be averaged.
"""

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.metrics.case import Case, metric
from survite_bench.metrics.effects import slope, targeting_curve
from survite_bench.selection.losses import doubly_robust_loss


def _in_percent(case: Case) -> tuple[Floats, Floats]:
    """Give the predictions and the pseudo-outcomes as percentages of the estimand's range."""
    assert case.pseudo_outcome is not None
    return 100 * case.predicted / case.outcome_range, 100 * case.pseudo_outcome / case.outcome_range


@metric(better="higher", pooling="mean")
def gain(case: Case) -> float:
    """Estimate how much lower the squared PEHE is than that of predicting no effect.

    References
    ----------
    Yu and Sun (2025). Do contemporary causal inference models capture real-world heterogeneity?
    arXiv:2410.07021.
    """
    predicted, scores = _in_percent(case)
    return float(np.mean(doubly_robust_loss(0.0, scores) - doubly_robust_loss(predicted, scores)))


@metric(pooling="mean")
def trial_ate_error(case: Case) -> float:
    """The distance of the mean prediction from the held-out patients' own, noisy, average effect."""
    predicted, scores = _in_percent(case)
    return abs(float(predicted.mean() - scores.mean()))


@metric(better="higher", pooling="mean")
def autoc(case: Case) -> float:
    """Estimate the area under the targeting operator characteristic. It is 0 for a useless order."""
    return float(targeting_curve(*_in_percent(case)).mean())


@metric(better=None, pooling="mean", target=1.0)
def trial_calibration_slope(case: Case) -> float:
    """The slope of the pseudo-outcomes on the predictions. Below 1, they overstate the differences."""
    return slope(*_in_percent(case))
