"""The transformation model, its likelihood, and the quadratic approximation to it.

    P(T <= t | x, w) = G(location(x, w) + the integral of exp(slope(x, w, s)) ds up to u(t))

u is the pooled Kaplan-Meier curve on G's scale, and `location` and `slope` are sums of terms. With no
slope terms in x or w, this is Cox's model, the proportional odds model or a probit (log-normal-like)
model, as G is chosen, with a free baseline.
Slope terms let effects grow, fade or cross, and keep every curve monotone.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.sparse import csr_array

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.newton import minimise
from survite_bench.methods.hazard_stack.links import INFINITY, Derivatives, Link
from survite_bench.methods.hazard_stack.terms import BOTH_ARMS, Basis, Role, Term
from survite_bench.methods.hazard_stack.timescale import TimeScale

BLOCK_ROWS = 4096
MOST_LOG_SLOPE = 8.0
TOLERANCE = 0.2  # In squared standard errors. The sampler needs only a point near the mode.


@dataclass(frozen=True)
class TrainingSet:
    """The training rows.

    Parameters
    ----------
    columns : array of shape (2, p, n)
        From `Basis.columns`.
    multipliers : array of shape (len(Role), n)
        From `role_multipliers`. A role whose row is 0 gets no terms.
    limits : array of shape (2, n)
        From `TimeScale.limits`.
    """

    basis: Basis
    timescale: TimeScale
    columns: Floats
    multipliers: Floats
    limits: Integers

    def has(self, role: Role) -> bool:
        """Tell whether terms of this role can be nonzero in any row."""
        return bool(self.multipliers[role].any())

    @cached_property
    def groups(self) -> list[tuple[Floats, list[Integers]]]:
        """Group the rows by their multipliers, and split each group into blocks of at most `BLOCK_ROWS`."""
        contrasts = self.multipliers[Role.CONTRAST]
        groups = (np.flatnonzero(contrasts == value) for value in np.unique(contrasts))
        return [
            (self.multipliers[:, rows[0]], np.array_split(rows, math.ceil(len(rows) / BLOCK_ROWS)))
            for rows in groups
        ]

    def design(self, terms: Sequence[Term], rows: Rows) -> Floats:
        """Build the design matrix of some rows, of shape (len(terms), rows)."""
        return self.basis.design(self.columns[..., rows], self.multipliers[:, rows], terms)


class Model:
    """A link and sorted terms, of which the first `split` belong to the location."""

    def __init__(self, link: Link, timescale: TimeScale, terms: Sequence[Term]) -> None:
        self.link, self.timescale, self.terms = link, timescale, terms
        self.split = sum(term.role < Role.SLOPE for term in terms)
        self.profile = timescale.profile(terms[self.split :])

    def location_and_slopes(self, design: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """Compute locations of shape (n,) and slopes of shape (n, pieces) from a design matrix."""
        split = self.split
        log_slopes = design[split:].T @ (coefficients[split:, None] * self.profile)
        return coefficients[:split] @ design[:split], np.exp(log_slopes.clip(-MOST_LOG_SLOPE, MOST_LOG_SLOPE))

    def survival(self, location: Floats, slopes: Floats, ranks: Integers) -> Floats:
        """Compute survival at some ranks, of shape (n, len(ranks))."""
        origin, parts = self.timescale.pieces(self.link, ranks)
        index = location[:, None] + origin + slopes @ parts.T
        return np.exp(self.link.log_survival(index.clip(-INFINITY, INFINITY)))


class Likelihood:
    """The likelihood of a model's coefficients on some rows of a sample.

    An event lies between two ranks, and a censored time after one, so tied times need no approximation.
    """

    def __init__(self, model: Model, sample: TrainingSet, rows: Rows) -> None:
        self._model = model
        self._design = sample.design(model.terms, rows)
        self._origin, self._parts = model.timescale.pieces(model.link, sample.limits[:, rows])

    def _limits(self, coefficients: Floats) -> tuple[Floats, Floats]:
        location, slopes = self._model.location_and_slopes(self._design, coefficients)
        index = self._origin + location + np.einsum("lnk,nk->ln", self._parts, slopes)
        return index.clip(-INFINITY, INFINITY), slopes

    def log(self, coefficients: Floats) -> Floats:
        """Compute each row's log likelihood."""
        return self._model.link.log_probability(*self._limits(coefficients)[0])

    def derivatives(
        self, coefficients: Floats, most_floor: float = np.inf
    ) -> tuple[Derivatives, Floats, Floats]:
        """Compute each row's derivatives, and those of its lower limit and width in the slope terms."""
        limits, slopes = self._limits(coefficients)
        # A slope that is at its bound does not move with the coefficients.
        rises = self._parts * np.where(np.abs(np.log(slopes)) < MOST_LOG_SLOPE - 1e-9, slopes, 0)
        profile, slope_design = self._model.profile, self._design[self._model.split :]
        lower, width = (slope_design * (profile @ rise.T) for rise in (rises[0], rises[1] - rises[0]))
        return self._model.link.derivatives(limits[0], limits[1], most_floor), lower, width

    def scores(self, coefficients: Floats, directions: Floats) -> Floats:
        """Compute each row's derivative along some directions of shape (k, len(terms)). Shape (k, n)."""
        split = self._model.split
        row, lower, width = self.derivatives(coefficients)
        location = directions[:, :split] @ self._design[:split]
        return location * row.shift + directions[:, split:] @ (lower * row.shift + width * row.width)

    def quadratic(self, coefficients: Floats, most_floor: float = np.inf) -> tuple[Floats, Floats]:
        """Compute the gradient, and the Gauss-Newton information, which is never indefinite."""
        split = self._model.split
        row, lower, width = self.derivatives(coefficients, most_floor)
        gradient = np.concatenate([self._design[:split] @ row.shift, lower @ row.shift + width @ row.width])
        # The Cholesky factor of each row's 2 x 2 information turns the sum into two plain products.
        coupling = row.shift_width / row.shift_shift
        first = np.concatenate([self._design[:split], lower + coupling * width])
        first *= np.sqrt(row.shift_shift)
        second = width * np.sqrt(np.maximum(row.width_width - coupling * row.shift_width, 0))
        information = first @ first.T
        information[split:, split:] += second @ second.T
        return gradient, information


def quadratic(sample: TrainingSet, link: Link, terms: Sequence[Term], point: Floats) -> tuple[Floats, Floats]:
    """Compute `Likelihood.quadratic` on all rows, for many terms.

    Within a group of rows, terms that differ only in their role are multiples of one another. So the sums
    over rows are taken for the distinct ones, which are about half, and then spread to all.
    """
    keys = [(role >= Role.SLOPE, factors) for role, factors in terms]
    places = {key: place for place, key in enumerate(sorted(dict.fromkeys(keys)))}
    model = Model(link, sample.timescale, [Term(BOTH_ARMS[slope], factors) for slope, factors in places])
    place, roles = np.array([places[key] for key in keys]), [term.role for term in terms]
    weights = np.array([multipliers for multipliers, _ in sample.groups])[:, roles]
    gradient, halfway = np.zeros(len(terms)), np.empty((len(weights), len(places), len(terms)))
    for weight, half, (_, blocks) in zip(weights, halfway, sample.groups, strict=True):
        merged = np.bincount(place, weight * point).astype(float, copy=False)
        information = np.zeros((len(places), len(places)))
        for rows in blocks:
            block_gradient, block_information = Likelihood(model, sample, rows).quadratic(merged)
            gradient += weight * block_gradient[place]
            information += block_information
        np.multiply(information.take(place, axis=1), weight, out=half)
    lines = place[:, None] + len(places) * np.arange(len(weights))
    spread = csr_array((weights.T.ravel(), lines.ravel(), np.arange(0, lines.size + 1, len(weights))))
    return gradient, spread @ halfway.reshape(-1, len(terms))


def find_mode(likelihood: Likelihood, variance: Floats, start: Floats) -> tuple[Floats, float]:
    """Find the posterior mode under independent normal priors, and minus the log posterior there.

    Raises
    ------
    ConvergenceError
        If Newton's method does not reach it.
    """

    def loss(point: Floats) -> float:
        return float((point**2 / variance).sum() / 2 - likelihood.log(point).sum())

    def derivatives(point: Floats) -> tuple[Floats, Floats]:
        # With the whole floor, one badly fitted row would cut every step to a small fraction.
        gradient, information = likelihood.quadratic(point, most_floor=1.0)
        return point / variance - gradient, information + np.diag(1 / variance)

    return minimise(loss, derivatives, min(start, 0 * start, key=loss), TOLERANCE)
