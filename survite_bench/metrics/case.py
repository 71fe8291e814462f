"""What a metric is given, and how it declares its direction and pooling."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, TypeVar, get_args

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.errors import unknown
from survite_bench.core.prior import Knowledge
from survite_bench.metrics.factual import FactualScorer


@dataclass(frozen=True)
class Case:
    """One method's predictions for one draw's n test patients, with their truth.

    Attributes
    ----------
    predicted, true, realised : arrays of shape (n,)
        The predicted effect, the exact conditional effect, and the difference between the two drawn
        outcomes, all on the estimand's scale.
    knowledge : array of shape (n,)
        What the revealed rules say of each patient, as `Knowledge` codes.
    spread : float
        The standard deviation of `true`, which is the best constant's PEHE; 0 if it is only rounding.
    interval : array of shape (n, 2), or None
        The method's 95% limits.
    survival : array of shape (n, k), or None
        The method's curves under the treatment that was received, at ``factual.times``. There are none
        under competing risks.
    factual : FactualScorer
        The observed outcomes, against which `survival` is scored.
    covariates : DataFrame of n rows, or None
        The patients' covariates as the methods received them, for metrics of subgroups.
    pseudo_outcome : array of shape (n,), or None
        In a real trial, where `true` and `realised` are NaN: unbiased but noisy scores of the effect.
    outcome_range : float
        The largest value of the outcome: the horizon of an RMST, 1 for a probability, infinite for a mean.
    least_pehe : float
        In a study of selectors, the PEHE of the pool's truly best candidate.

    Examples
    --------
    >>> from survite_bench.metrics.effects import relative_pehe
    >>> true, no_rules = np.array([0.0, 2.0]), np.zeros(2, dtype=int)
    >>> outcomes = FactualScorer(np.array([1.0, 3.0]), np.array([True, False]), np.array([2.0]))
    >>> relative_pehe(Case(np.array([0.5, 1.5]), true, true, no_rules, 1.0, outcomes))
    0.5
    """

    predicted: Floats
    true: Floats
    realised: Floats
    knowledge: Integers
    spread: float
    factual: FactualScorer
    interval: Floats | None = None
    survival: Floats | None = None
    covariates: pd.DataFrame | None = None
    pseudo_outcome: Floats | None = None
    outcome_range: float = math.nan
    least_pehe: float = math.nan

    @property
    def covered(self) -> Flags:
        """Whether some revealed rule applies to each patient."""
        return np.asarray(self.knowledge != Knowledge.UNKNOWN)


Metric = Callable[[Case], float]
M = TypeVar("M", bound=Metric)
Pooling = Literal["mean", "geometric", "scaled", "relative"]


def metric(
    better: Literal["lower", "higher"] | None = "lower",
    pooling: Pooling = "relative",
    target: float | None = None,
) -> Callable[[M], M]:
    """Declare which way a metric is better, and how it is pooled across scenarios with unlike units.

    A function without this decorator gets the defaults.

    Parameters
    ----------
    better : {"lower", "higher"} or None
        None if neither is.
    pooling : {"relative", "scaled", "mean", "geometric"}
        ``relative`` suits any unit: values are divided by the size of the reference rows' values in their
        scenario, then averaged. ``scaled`` is for the estimand's unit: the divisor is the true effect's
        standard deviation. ``mean`` is for a share or a correlation, which needs no divisor.
        ``geometric`` is for a positive ratio with no unit, where methods are compared by ratios too.
    target : float, optional
        The ideal value. Methods are then ranked by their distance from it, whatever `better` says.

    Examples
    --------
    >>> @metric(better="lower", pooling="scaled")
    ... def worst_error(case):
    ...     return np.abs(case.predicted - case.true).max()
    >>> worst_error.pooling
    'scaled'
    """
    if better not in ("lower", "higher", None):
        raise unknown("direction", better, ("lower", "higher"))
    if pooling not in get_args(Pooling):
        raise unknown("pooling", pooling, get_args(Pooling))

    def mark(function: M) -> M:
        function.__dict__.update(better=better, pooling=pooling, target=target)
        return function

    return mark
