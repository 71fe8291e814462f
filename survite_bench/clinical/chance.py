"""Tests of whether a pattern in a table is more than chance would give."""

import numpy as np
from scipy.stats import hypergeom, poisson

from survite_bench.arrays import Flags, Floats

# A table gets hundreds of these tests, and a false alarm stops the user.
LEVEL = 1e-5


def chance_of_so_few(first: Flags, second: Flags) -> float:
    """Return Fisher's one-sided p-value for how seldom two flags are set together."""
    return float(hypergeom.cdf(np.sum(first & second), len(first), first.sum(), second.sum()))


def exclude(first: Flags, second: Flags, tolerance: float = 0.02) -> bool:
    """Tell whether two flags are set together at most `tolerance` times as often as unrelated ones are."""
    is_rare = np.sum(first & second) <= tolerance * first.sum() * second.mean()
    return bool(is_rare and chance_of_so_few(first, second) < LEVEL)


def far_more(found: int, expected: float) -> bool:
    """Tell whether a count of coincidences is surely over three times the expected one."""
    return bool(found and poisson.sf(found - 1, 3 * expected + 0.2) < 1e-4)


def stays_below(values: Floats, bounds: Floats, least: float) -> bool:
    """Tell whether values all but never pass their bounds, though if shuffled `least` of them would."""
    beyond = np.sum(values > bounds)
    if not len(values) or beyond > 0.03 * len(values):
        return False
    by_chance = np.searchsorted(np.sort(bounds), values).sum() / len(values)
    return bool(by_chance >= least and beyond <= 0.03 * by_chance)
