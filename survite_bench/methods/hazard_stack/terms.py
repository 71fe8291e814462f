"""The terms from which a model is built: products of simple functions of one covariate each."""

from collections.abc import Sequence
from enum import IntEnum
from itertools import chain, groupby
from typing import NamedTuple

import numpy as np

from survite_bench.arrays import Floats, Integers
from survite_bench.core.compiled import compiled

LEVELS = 64  # A threshold is one of a covariate's quantiles 1/64 to 63/64.
COARSE = 8  # The search starts with every eighth of them.
COSINES = 4
LIMIT = 6.0  # No term is larger, so that one outlier cannot decide a coefficient.


class Shape(IntEnum):
    """The functions of one covariate. `KNOT` is instead a function of time: see `TimeScale.profile`."""

    LINEAR = 0
    SQUARE = 1
    COSINE = 2
    RIGHT_HINGE = 3
    LEFT_HINGE = 4
    ABOVE = 5
    BELOW = 6
    KNOT = 7


class Role(IntEnum):
    """Where a term acts. The first three shift the index, and the last two change its slope in time.

    An `EFFECT` moves the treated alone, and a `CONTRAST` moves the arms apart around their average.
    Either can be written as the other plus a prognostic term; the data choose whichever needs fewer.
    """

    PROGNOSIS = 0
    EFFECT = 1
    CONTRAST = 2
    SLOPE = 3
    SLOPE_EFFECT = 4


BOTH_ARMS = (Role.PROGNOSIS, Role.SLOPE)  # Their multiplier is 1 for everyone.


def role_multipliers(treatment: Integers | int, treated_share: float, responsive: Floats) -> Floats:
    """Compute what multiplies the terms of each role, of shape (len(Role), n)."""
    ones, treated = np.ones(len(responsive)), treatment * responsive
    return np.array([ones, treated, treated - treated_share * responsive, ones, treated])


class Factor(NamedTuple):
    """A function of one column. `level` is a threshold's quantile, or a cosine's number of half periods."""

    column: int
    shape: Shape
    level: int = 0


Product = tuple[Factor, ...]


class Term(NamedTuple):
    """A product of sorted factors; with none, a constant. Sorted terms have the location's first."""

    role: Role
    factors: Product = ()


@compiled("void(f8[:, :, ::1], f8[:, ::1], f8[::1], i8[::1], i8[::1], f8[:, ::1])")
def _evaluate(
    columns: Floats, quantiles: Floats, scales: Floats, sizes: Integers, factors: Integers, values: Floats
) -> None:
    """Fill each row of `values` with the product of its `sizes` factors, which take three numbers each."""
    at, count = 0, values.shape[1]
    for term in range(len(values)):
        for row in range(count):
            values[term, row] = 1.0
        height = 2.0
        for _ in range(sizes[term]):
            column, shape, level = factors[at], factors[at + 1], factors[at + 2]
            at += 3
            if shape == Shape.KNOT.value:
                continue
            column, knot, scale = np.uint64(column), quantiles[column, level], scales[column]
            if shape == Shape.COSINE.value:
                for row in range(count):
                    # Chebyshev's recurrence gives cos(level * angle) from cos(angle).
                    before, value = 1.0, columns[1, column, row]
                    for done in range(1, COSINES):
                        if done < level:
                            before, value = value, 2 * columns[1, column, row] * value - before
                    values[term, row] *= 2**0.5 * value
                continue
            for row in range(count):
                x = columns[0, column, row]
                if shape == Shape.LINEAR.value:
                    value = x * scale
                elif shape == Shape.SQUARE.value:
                    value = (x * x - 1) * 0.5**0.5
                elif shape == Shape.RIGHT_HINGE.value:
                    value = 1.5 * (x - knot) * (x > knot)
                elif shape == Shape.LEFT_HINGE.value:
                    value = 1.5 * (knot - x) * (x < knot)
                else:
                    value = height * ((x > knot) == (shape == Shape.ABOVE.value))
                values[term, row] *= value
            # A product of indicators is 0 or 2, as a single one is, so that one prior suits both.
            height = 1.0 if shape >= Shape.ABOVE.value else height
        for row in range(count):
            value = values[term, row]
            values[term, row] = LIMIT if value > LIMIT else -LIMIT if value < -LIMIT else value


class Basis:
    """List and evaluate the basis functions that the training rows allow.

    Parameters
    ----------
    sources : sequence of str
        What each column is: a standardised "covariate", the 0/1 region of a "rule", or a standardised
        "propensity" or "risk" score.
    """

    def __init__(self, sources: Sequence[str], features: Floats) -> None:
        """Learn each column's quantiles from features of shape (n, len(sources))."""
        self.sources = sources
        levels = np.linspace(0, 1, LEVELS + 1)
        self._quantiles = np.quantile(features, levels, axis=0, method="lower").T.copy()
        low, high = self._quantiles[:, 0], self._quantiles[:, -1]
        self._binary = ((features == low) | (features == high)).all(axis=0)
        # A 0/1 column steps by 2 however rare it is: standardised, a rare one would escape shrinkage.
        self._scales = 2 / np.where(self._binary & (high > low), high - low, 2.0)

    def thresholds(self, column: int, levels: Sequence[int]) -> list[int]:
        """Keep those levels that split the rows, each named by the lowest level with the same split."""
        quantiles = self._quantiles[column]
        values = [quantiles[level] for level in levels if 0 < level < LEVELS]
        return sorted({int(quantiles.searchsorted(value)) for value in values if value < quantiles[-1]})

    def steps(self, column: int) -> list[Factor]:
        """List the indicators of both sides of each coarse threshold."""
        levels = [0] if self._binary[column] else self.thresholds(column, range(COARSE, LEVELS, COARSE))
        return [Factor(column, shape, level) for level in levels for shape in (Shape.ABOVE, Shape.BELOW)]

    def curved(self, column: int) -> list[Factor]:
        """List a column's nonlinear factors."""
        if self._binary[column] or self.sources[column] != "covariate":
            return []
        factors = [Factor(column, Shape.SQUARE)]
        factors += [step for step in self.steps(column) if step.shape == Shape.ABOVE]
        if len(np.unique(self._quantiles[column])) > 2 * COSINES:
            factors += [Factor(column, Shape.COSINE, level) for level in range(1, COSINES + 1)]
            for level in self.thresholds(column, range(2 * COARSE, LEVELS, 2 * COARSE)):
                factors += [Factor(column, Shape.RIGHT_HINGE, level), Factor(column, Shape.LEFT_HINGE, level)]
        return factors

    def columns(self, features: Floats) -> Floats:
        """Give what the factors are computed from: each value, and cos(pi * its rank). Shape (2, p, n)."""
        columns = np.zeros((2, *features.shape[::-1]))
        columns[0] = features.T
        for column in np.flatnonzero(~self._binary):
            knots, first, ties = np.unique(self._quantiles[column], return_index=True, return_counts=True)
            rank = np.interp(columns[0, column], knots, (first + (ties - 1) / 2) / LEVELS)
            columns[1, column] = np.cos(np.pi * rank)
        return columns

    def values(self, columns: Floats, products: Sequence[Product]) -> Floats:
        """Evaluate each product in each row of some `columns`. Shape (len(products), n)."""
        sizes = np.fromiter(map(len, products), np.int64)
        factors = np.fromiter(chain.from_iterable(chain.from_iterable(products)), np.int64)
        values = np.empty((len(products), columns.shape[2]))
        _evaluate(np.ascontiguousarray(columns), self._quantiles, self._scales, sizes, factors, values)
        return values

    def design(self, columns: Floats, multipliers: Floats, terms: Sequence[Term]) -> Floats:
        """Build the design matrix, of shape (len(terms), n). `multipliers` is from `role_multipliers`."""
        values, start = self.values(columns, [term.factors for term in terms]), 0
        for role, run in groupby(term.role for term in terms):
            stop = start + len(list(run))
            if role not in BOTH_ARMS:
                values[start:stop] *= multipliers[role]
            start = stop
        return values
