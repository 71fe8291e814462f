"""Intervals, paired tests and ranks. The last axis of every array holds independent units.

Units are replicates, or generator families. Cells that share a seed are not independent, so callers average
them first. NaN marks a unit with no value.

Replicates of a real trial are not independent either: they split the same patients again and again. The
variance of their mean is then ``(1 / replicates + overlap)`` times theirs, where `overlap` is the number of
patients tested over the number of the others (Nadeau and Bengio 2003). It is 0 for fresh draws.
"""

from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtr

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.estimate import t_margin

LEVEL = 0.05
POWER = 0.8
MINIMUM_UNITS = 10
# Errors are held between FLOOR and 1 / FLOOR before taking logs. A difference below _ROUNDING is a tie.
FLOOR = 1e-12
_ROUNDING = 1e-9
RESAMPLES = 1999
# A sample keeps at least this share of its comparison's variance for each unit, up to a quarter. Otherwise
# two rows that differ in only a few units would often have a vast t, and little in their family be decided.
_LEAST_VARIANCE = 1 / 96
_BLOCK = 64


class Intervals(NamedTuple):
    """Values and the ends of their 95% intervals, which are NaN with fewer than two units."""

    value: Floats
    low: Floats
    high: Floats


class Tests(NamedTuple):
    """A family's p-values before and after its correction, and the sign of each decided difference, or 0."""

    p_value: Floats
    p_adjusted: Floats
    sign: Integers


def logarithm(errors: Floats) -> Floats:
    """The log of errors, finite for 0 and for infinity."""
    return np.log(np.clip(errors, FLOOR, 1 / FLOOR))


def average(values: Floats, axis: int = -1) -> Floats:
    """The mean of the values that are present, or NaN if none is."""
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=axis) / (~np.isnan(values)).sum(axis=axis)


def _moments(values: Floats, overlap: float = 0.0) -> tuple[Floats, Floats, Integers]:
    """The mean, its standard error and the degrees of freedom."""
    mean, freedom = average(values), (~np.isnan(values)).sum(axis=-1) - 1
    with np.errstate(invalid="ignore", divide="ignore", over="ignore"):
        variance = average((values - mean[..., None]) ** 2) / freedom
        return mean, np.sqrt(variance * (1 + overlap * (freedom + 1))), freedom


def standard_error(values: Floats, overlap: float = 0.0) -> Floats:
    """The standard error of the mean."""
    return _moments(values, overlap)[1]


def margin(values: Floats, overlap: float = 0.0) -> Floats:
    """Half the width of Student's t interval for the mean."""
    _, error, freedom = _moments(values, overlap)
    # A quantile is slow, and there are few distinct counts.
    counts, position = np.unique(freedom, return_inverse=True)
    return error * t_margin(1.0, counts)[position].reshape(np.shape(error))


def arithmetic(values: Floats, overlap: float = 0.0) -> Intervals:
    """The mean, with Student's t interval."""
    mean, half = average(values), margin(values, overlap)
    with np.errstate(invalid="ignore"):
        return Intervals(mean, mean - half, mean + half)


def geometric(logs: Floats, overlap: float = 0.0) -> Intervals:
    """The geometric mean of errors or ratios, from their logs. An error at the floor is given as 0."""
    with np.errstate(over="ignore"):
        ends = np.exp(arithmetic(logs, overlap))
    return Intervals(*np.where(ends < 2 * FLOOR, 0.0, ends))


def without_rounding(differences: Floats) -> Floats:
    """Set to 0 the differences that only rounding made, which a t test would otherwise detect."""
    return np.where(np.abs(differences) < _ROUNDING, 0.0, differences)


def _t_statistics(differences: Floats, overlap: float) -> tuple[Floats, Integers]:
    """Student's t, which is 0 for an exact tie, and its degrees of freedom."""
    mean, error, freedom = _moments(differences, overlap)
    with np.errstate(invalid="ignore", divide="ignore"):
        return np.where((mean == 0) & (error == 0), 0.0, mean / error), freedom


@cache
def _resamples(units: int) -> Floats:
    """Each unit's share of each bootstrap sample. NumPy never changes this stream, so scores decide alone."""
    drawn = np.random.RandomState(0).randint(units, size=(units, RESAMPLES))
    counts = np.bincount((drawn * RESAMPLES + np.arange(RESAMPLES)).ravel(), minlength=drawn.size)
    return (counts.reshape(drawn.shape) / units).astype(np.float32)


def _largest_t(differences: Floats) -> Iterator[Floats]:
    """For each comparison, the largest squared t of it and those before it, in every bootstrap sample.

    All comparisons share the samples, which keeps their correlation. They come in blocks, to save memory.
    """
    units = differences.shape[1]
    centred = np.nan_to_num(without_rounding(differences - average(differences)[:, None]))
    spread = np.sqrt(average(centred**2))[:, None]
    standardised = (centred / np.where(spread > 0, spread, 1)).astype(np.float32)
    largest, least = np.zeros(RESAMPLES, np.float32), min(units * _LEAST_VARIANCE, 1 / 4)
    for start in range(0, len(differences), _BLOCK):
        block = standardised[start : start + _BLOCK]
        squared_mean = (block @ _resamples(units)) ** 2
        variance = np.maximum(block**2 @ _resamples(units) - squared_mean, least)
        squared_t = (units - 1) * squared_mean / variance
        for row in squared_t:
            largest = np.maximum(largest, row, out=row)
        yield squared_t


def step_down(differences: Floats, statistics: Floats) -> Floats:
    """Adjust one family's p-values by the step-down max-T, with a studentised bootstrap of the units.

    Each comparison's statistic, its |t|, meets the largest resampled |t| among the comparisons whose
    statistics are no larger. NaN is no test.

    With few units, a skewed score's long tail is often missing from the data, and the bootstrap's p-value
    is then up to half of what it should be. So it is doubled. Flipping signs would assume no skew at all.

    References
    ----------
    Romano and Wolf (2005). Stepwise multiple testing as formalized data snooping. Econometrica 73, 1237-1282.
    """
    order = np.argsort(statistics)[: np.count_nonzero(~np.isnan(statistics))]
    observed = (np.minimum(statistics[order, None], 1 / FLOOR) ** 2).astype(np.float32)
    as_large: list[int] = []
    for block in _largest_t(differences[order]):
        as_large.extend((block >= observed[len(as_large) :][: len(block)]).sum(axis=1, dtype=np.int16))
    doubled = 2 * (1 + np.array(as_large)) / (1 + RESAMPLES)
    adjusted = np.full(len(statistics), np.nan)
    adjusted[order[::-1]] = np.minimum(1, np.maximum.accumulate(doubled[::-1]))
    return adjusted


def critical_t(undecided: Floats) -> float:
    """The |t| at which a family's step-down stopped, given the differences that it left undecided."""
    student = float(t_margin(1.0, undecided.shape[1] - 1))
    if not len(undecided):
        return student
    *_, last = _largest_t(undecided)
    allowed = round(LEVEL / 2 * (1 + RESAMPLES)) - 1
    return max(student, float(np.sqrt(np.sort(last[-1])[-allowed])))


def could_be_best(losses: Floats, overlap: float = 0.0) -> Flags:
    """Find the model confidence set: rows of `losses` that hold all the best with probability 95% or more.

    The worse row of the pair with the largest |t| leaves, for as long as that |t| is too large for the pairs
    that remain. No row is singled out beforehand, so this allows for the leader being picked from the data.

    References
    ----------
    Hansen, Lunde and Nason (2011). The model confidence set. Econometrica 79, 453-497.
    """
    one, other = np.triu_indices(len(losses), 1)
    differences = without_rounding(losses[one] - losses[other])
    t = np.nan_to_num(_t_statistics(differences, overlap)[0])
    leaves_at, remaining = np.zeros(len(losses)), np.abs(t)
    while remaining.any():
        pair = remaining.argmax()
        worse = one[pair] if t[pair] > 0 else other[pair]
        leaves_at[worse] = remaining[pair]
        remaining[(one == worse) | (other == worse)] = 0
    # A pair stays in the family until the first of its rows leaves.
    at_departure = np.maximum(leaves_at[one], leaves_at[other])
    decided = at_departure[step_down(differences, at_departure) < LEVEL]
    return ~np.isin(leaves_at, decided)


def paired_tests(differences: Floats, overlap: float = 0.0) -> Tests:
    """Run two-sided paired t tests on one family of differences, of shape (comparisons, units)."""
    differences = without_rounding(differences)
    t, freedom = _t_statistics(differences, overlap)
    p_value = 2 * stdtr(freedom, -np.abs(t))
    adjusted = np.maximum(p_value, step_down(differences, np.abs(t)))
    return Tests(p_value, adjusted, np.where(adjusted < LEVEL, np.sign(t), 0).astype(int))


def replicates_needed(differences: Floats, p_values: Floats) -> Floats:
    """The total that gives each comparison an 80% chance of being decided, if its estimate is the truth.

    This is Guenther's (1981) approximation for the t test, at half of Bonferroni's level for the comparisons
    that are left once all with smaller p-values are decided. It is infinite for an exact tie.
    """
    mean, error, freedom = _moments(without_rounding(differences))
    remaining = len(p_values) - np.searchsorted(np.sort(p_values), p_values)
    critical = ndtri(1 - LEVEL / 2 / remaining / 2)
    with np.errstate(invalid="ignore", divide="ignore"):
        needed = ((critical + ndtri(POWER)) * error / mean) ** 2 * (freedom + 1) + critical**2 / 2
    needed[(mean == 0) & (error == 0)] = np.inf
    return np.maximum(np.ceil(needed), np.maximum(MINIMUM_UNITS, freedom + 2))
