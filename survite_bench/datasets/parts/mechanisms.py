"""Who is treated and who is censored, each solved for a requested share."""

import math

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit

from survite_bench.arrays import Floats


def correlated(noise: Floats, independent: Floats, correlation: float) -> Floats:
    """Mix standard normal noise that has this correlation with `noise`."""
    return correlation * noise + math.sqrt(1 - correlation**2) * independent


def bounded_propensity(score: Floats, bounds: tuple[float, float], share: float) -> Floats:
    """Turn `score` into a logistic propensity between the bounds, whose mean is `share`.

    Examples
    --------
    >>> bounded_propensity(np.array([-1.0, 1.0]), (0, 1), 0.5).round(3)
    array([0.269, 0.731])
    """
    low, high = bounds

    def propensity(intercept: float) -> Floats:
        return np.asarray(low + (high - low) * expit(intercept + score))

    # Past this intercept, every propensity is at a bound.
    limit = float(np.abs(score).max()) + 750
    return propensity(brentq(lambda intercept: propensity(intercept).mean() - share, -limit, limit))


def scaled_censoring(times: Floats, unscaled: Floats, share: float) -> Floats:
    """Scale the `unscaled` censoring times so that they censor `share` of the event `times`.

    Examples
    --------
    >>> scaled_censoring(np.array([1.0, 2.0, 3.0, 4.0]), np.ones(4), 0.5)
    array([2.5, 2.5, 2.5, 2.5])
    """
    if share == 0:
        return np.full(len(times), np.inf)
    # A patient is censored when the scale is below their ratio, so the scale is a quantile of the ratios.
    ratios = times / unscaled
    scale = np.quantile(ratios, 1 - share, method="midpoint")
    # If the quantile is one patient's own ratio, their times tie. Rounding must not decide which is first.
    return np.where(ratios == scale, times, unscaled * scale)
