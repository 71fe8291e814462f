"""The transformation model, its likelihood, and the quadratic approximation to it.

    P(T <= t | x, w) = G(location(x, w) + the integral of exp(slope(x, w, s)) ds up to clock(t))

`location` and `slope` are sums of terms. With no slope terms in x or w, this is Cox's model, the
proportional odds model or a probit (log-normal-like) model, as G is chosen, with a free baseline.
Slope terms let effects grow, fade or cross, and keep every curve monotone.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.methods.hazard_stack.clock import Clock
from survite_bench.methods.hazard_stack.links import FAR, Derivatives, Link
from survite_bench.methods.hazard_stack.terms import Basis, Role, Term

BLOCK_ROWS = 4096
NEWTON_STEPS = 25


@dataclass(frozen=True)
class Sample:
    """The training rows.

    Parameters
    ----------
    features : array of shape (n, p)
    exposure : array of shape (len(Role), n)
        From `exposures`. A role whose row is 0 gets no terms.
    limits : array of shape (2, n)
        From `Clock.limits`.
    """

    basis: Basis
    clock: Clock
    features: Floats
    exposure: Floats
    limits: Integers

    def has(self, role: Role) -> bool:
        return bool(self.exposure[role].any())

    def blocks(self) -> Iterator[slice]:
        return (slice(start, start + BLOCK_ROWS) for start in range(0, len(self.features), BLOCK_ROWS))

    def design(self, terms: Sequence[Term], rows: Rows) -> Floats:
        return self.basis.design(self.features[rows], self.exposure[:, rows], terms)


class Model:
    """A link and sorted terms, of which the first `split` belong to the location."""

    def __init__(self, link: Link, clock: Clock, terms: Sequence[Term]) -> None:
        self.link, self.clock, self.terms = link, clock, terms
        self.split = sum(term.role < Role.SLOPE for term in terms)
        self.profile = clock.profile(terms[self.split :])

    def location_and_slopes(self, design: Floats, coefficients: Floats) -> tuple[Floats, Floats]:
        """Of shapes (n,) and (n, pieces), from the terms' values, of shape (len(terms), n)."""
        split = self.split
        log_slopes = design[split:].T @ (coefficients[split:, None] * self.profile)
        return coefficients[:split] @ design[:split], np.exp(np.clip(log_slopes, -8, 8))

    def survival(self, location: Floats, slopes: Floats, ticks: Integers) -> Floats:
        """Of shape (n, len(ticks))."""
        origin, parts = self.clock.pieces(self.link, ticks)
        return np.exp(
            self.link.log_survival(np.clip(location[:, None] + origin + slopes @ parts.T, -FAR, FAR))
        )


class Likelihood:
    """The likelihood of a model's coefficients on some rows of a sample.

    An event lies between two ticks, and a censored time after one, so tied times need no approximation.
    """

    def __init__(self, model: Model, sample: Sample, rows: Rows) -> None:
        self._model = model
        self._design = sample.design(model.terms, rows)
        self._origin, self._parts = model.clock.pieces(model.link, sample.limits[:, rows])

    def _limits(self, coefficients: Floats) -> tuple[Floats, Floats]:
        location, slopes = self._model.location_and_slopes(self._design, coefficients)
        rises = self._parts * slopes
        return np.clip(self._origin + location + rises.sum(axis=2), -FAR, FAR), rises

    def log(self, coefficients: Floats) -> Floats:
        """Each row's log likelihood."""
        return self._model.link.log_probability(*self._limits(coefficients)[0])

    def derivatives(self, coefficients: Floats) -> tuple[Derivatives, Floats, Floats]:
        """Each row's derivatives, and those of its lower limit and its width in the slope coefficients."""
        limits, rises = self._limits(coefficients)
        profile, slope_design = self._model.profile, self._design[self._model.split :]
        lower, width = (slope_design * (profile @ rise.T) for rise in (rises[0], rises[1] - rises[0]))
        return self._model.link.derivatives(*limits), lower, width

    def scores(self, coefficients: Floats, directions: Floats) -> Floats:
        """Each row's derivative along some directions of shape (k, len(terms)). Shape (k, n)."""
        split = self._model.split
        row, lower, width = self.derivatives(coefficients)
        location = directions[:, :split] @ self._design[:split]
        return location * row.shift + directions[:, split:] @ (lower * row.shift + width * row.width)

    def quadratic(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """The gradient, and the Gauss-Newton information, which is never indefinite."""
        split = self._model.split
        row, lower, width = self.derivatives(coefficients)
        gradient = np.concatenate([self._design[:split] @ row.shift, lower @ row.shift + width @ row.width])
        # The Cholesky factor of each row's 2 x 2 information turns the sum into two plain products.
        lean = row.shift_width / row.shift_shift
        first = np.concatenate([self._design[:split], lower + lean * width])
        first *= np.sqrt(row.shift_shift)
        second = width * np.sqrt(np.maximum(row.width_width - lean * row.shift_width, 0))
        information = first @ first.T
        information[split:, split:] += second @ second.T
        return gradient, information


def find_mode(likelihood: Likelihood, variance: Floats, start: Floats) -> tuple[Floats, float]:
    """The posterior mode under independent normal priors, and the log posterior there."""

    def objective(point: Floats) -> float:
        return float(likelihood.log(point).sum() - (point**2 / variance).sum() / 2)

    point, value = max(((each, objective(each)) for each in (start, 0 * start)), key=lambda pair: pair[1])
    for _ in range(NEWTON_STEPS):
        gradient, information = likelihood.quadratic(point)
        gradient -= point / variance
        step = np.linalg.solve(information + np.diag(1 / variance), gradient)
        gain = gradient @ step / 2
        for size in 0.5 ** np.arange(20):
            if (reached := objective(point + size * step)) > value:
                point, value = point + size * step, reached
                break
        if gain < 0.1:
            break
    return point, value
