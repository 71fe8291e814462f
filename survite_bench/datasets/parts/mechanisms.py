"""Who is treated and who is censored, each solved for a requested share."""

from __future__ import annotations

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from survite_bench.arrays import Floats


def correlated(noise: Floats, independent: Floats, correlation: float) -> Floats:
    """Standard normal noise that has this correlation with `noise`."""
    return correlation * noise + math.sqrt(1 - correlation**2) * independent


def bounded_propensity(score: Floats, bounds: tuple[float, float], share: float) -> Floats:
    """A logistic curve of `score` between the bounds, whose mean is `share`."""
    low, high = bounds

    def propensity(intercept: float) -> Floats:
        return np.asarray(low + (high - low) * expit(intercept + score))

    # Past this intercept, every propensity is at a bound.
    reach = float(np.abs(score).max()) + 750
    return propensity(brentq(lambda intercept: propensity(intercept).mean() - share, -reach, reach))


def scaled_censoring(times: Floats, unscaled: Floats, share: float) -> Floats:
    """Censoring times in proportion to `unscaled` that cut short `share` of the `times`."""
    if share == 0:
        return np.full(len(times), np.inf)
    # A patient is censored when the scale is below their ratio, so the scale is a quantile of the ratios.
    return np.asarray(unscaled * np.quantile(times / unscaled, 1 - share, method="midpoint"))
