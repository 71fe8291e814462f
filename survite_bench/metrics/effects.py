"""The metrics of a simulation, whose true effects are known."""

import math

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats
from survite_bench.core.prior import clip_to_rules
from survite_bench.metrics.case import Case, metric


def _mean(values: Floats | Flags) -> float:
    return float(values.mean()) if len(values) else math.nan


def _root_mean_square(errors: Floats) -> float:
    return math.sqrt(_mean(errors**2))


@metric(pooling="scaled")
def pehe(case: Case) -> float:
    """The root mean squared error against the exact conditional effect (Hill 2011)."""
    return _root_mean_square(case.predicted - case.true)


@metric(pooling="geometric")
def relative_pehe(case: Case) -> float:
    """PEHE over the best constant's. Below 1, the method learned something about individuals."""
    return pehe(case) / case.spread if case.spread else math.nan


@metric(pooling="geometric")
def excess_error(case: Case) -> float:
    """A selector's PEHE over that of the truly best candidate. Only a mixture can be below 1."""
    return pehe(case) / case.least_pehe if case.least_pehe else math.nan


@metric(pooling="scaled")
def ate_error(case: Case) -> float:
    """The absolute error of the average effect."""
    return abs(_mean(case.predicted) - _mean(case.true))


@metric(pooling="relative")
def realised_pehe(case: Case) -> float:
    """PEHE against the drawn differences, which are noisy: equation 18 of Zhao et al. (2022)."""
    return _root_mean_square(case.predicted - case.realised)


@metric(pooling="scaled")
def realised_ate_error(case: Case) -> float:
    """The ATE error against the drawn differences: equation 19 of Zhao et al. (2022)."""
    return abs(_mean(case.predicted) - _mean(case.realised))


@metric(pooling="scaled")
def pehe_covered(case: Case) -> float:
    """PEHE among the patients whom a revealed rule covers."""
    return _root_mean_square((case.predicted - case.true)[case.covered])


@metric(pooling="scaled")
def pehe_uncovered(case: Case) -> float:
    """PEHE among the patients whom no revealed rule covers."""
    return _root_mean_square((case.predicted - case.true)[~case.covered])


@metric(pooling="mean")
def rule_violation(case: Case) -> float:
    """The share of covered patients whose prediction misses their rule by over a tenth of the spread.

    Without that margin, every model that is not clipped would break every no-effect rule.
    """
    miss = np.abs(case.predicted - clip_to_rules(case.predicted, case.knowledge))
    return _mean(miss[case.covered] > 0.1 * case.spread)


@metric(better="higher", pooling="mean")
def sign_accuracy(case: Case) -> float:
    """The share of right signs among patients who have an effect. A prediction of 0 scores a half."""
    agreement = np.sign(case.predicted) * np.sign(case.true)
    return _mean((1 + agreement[case.true != 0]) / 2)


@metric(pooling="scaled")
def regret(case: Case) -> float:
    """What a patient loses on average when treatment goes to those with a positive prediction."""
    return _mean(np.maximum(case.true, 0) - case.true * (case.predicted > 0))


@metric(better="higher", pooling="mean")
def rank_correlation(case: Case) -> float:
    """Spearman's correlation between predicted and true effects."""
    if not case.spread or not np.ptp(case.predicted):
        return math.nan
    return float(np.corrcoef(pd.Series(case.predicted).rank(), pd.Series(case.true).rank())[0, 1])


def targeting_curve(predicted: Floats, effects: Floats) -> Floats:
    """For each k, the mean effect of the k patients with the highest predictions, less that of all.

    Patients with equal predictions share their effects, which averages over every way to break the tie.

    References
    ----------
    Yadlowsky, Fleming, Shah, Brunskill and Wager (2025). Evaluating treatment prioritization rules via
    rank-weighted average treatment effects. JASA 120, 38-51.
    """
    _, tie, tie_sizes = np.unique(-predicted.round(9), return_inverse=True, return_counts=True)
    excess_in_order = np.repeat(np.bincount(tie, effects - effects.mean()) / tie_sizes, tie_sizes)
    return excess_in_order.cumsum() / np.arange(1, len(effects) + 1)


@metric(better="higher", pooling="scaled")
def true_autoc(case: Case) -> float:
    """The area under the targeting operator characteristic. It is 0 for a useless order."""
    return _mean(targeting_curve(case.predicted, case.true))


@metric(better="higher", pooling="scaled")
def top_fifth_value(case: Case) -> float:
    """What each treated patient gains if treatment goes to the fifth ranked highest, and not to any fifth."""
    return float(targeting_curve(case.predicted, case.true)[math.ceil(len(case.true) / 5) - 1])


@metric(pooling="mean")
def invented_effect(case: Case) -> float:
    """Where treatment does nothing, the root mean squared prediction, in per cent of the outcome's range."""
    no_effect = np.abs(case.true).max() <= 1e-9 * case.outcome_range < math.inf
    return 100 * _root_mean_square(case.predicted) / case.outcome_range if no_effect else math.nan


@metric(better=None, pooling="mean", target=1.0)
def calibration_slope(case: Case) -> float:
    """The slope of the true on the predicted effects. Below 1, the predictions overstate the differences."""
    return slope(case.predicted, case.true) if case.spread else math.nan


def slope(predicted: Floats, outcomes: Floats) -> float:
    """Regress outcomes on predictions. It is NaN if the predictions do not vary."""
    centred = predicted - predicted.mean()
    # Predictions that differ only by rounding would give an arbitrary slope.
    if centred.std() <= 1e-9 * np.abs(predicted).max():
        return math.nan
    return float(centred @ (outcomes - outcomes.mean()) / (centred @ centred))


@metric(better=None, pooling="mean", target=0.95)
def interval_coverage(case: Case) -> float:
    """The share of patients whose true effect lies in the method's 95% interval."""
    if case.interval is None:
        return math.nan
    return _mean((case.interval[:, 0] <= case.true) & (case.true <= case.interval[:, 1]))


@metric(better=None, pooling="scaled")
def interval_width(case: Case) -> float:
    """The mean width of the method's 95% intervals."""
    return math.nan if case.interval is None else _mean(case.interval[:, 1] - case.interval[:, 0])


@metric(better="higher", pooling="mean")
def concordance(case: Case) -> float:
    """Harrell's concordance index of the curves under the treatment received."""
    return math.nan if case.survival is None else case.factual.concordance(case.survival)


@metric(pooling="mean")
def brier(case: Case) -> float:
    """The integrated Brier score of the curves under the treatment received (Graf et al. 1999)."""
    return math.nan if case.survival is None else case.factual.integrated_brier(case.survival)
