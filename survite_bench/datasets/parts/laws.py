"""Distributions of a survival time, with parameters of shape (n,) and the exact value of every estimand."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import special

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import Estimand
from survite_bench.simulate import value_of


class Law(ABC):
    """The distribution of each patient's survival time."""

    @abstractmethod
    def survival(self, time: float) -> Floats:
        """P(T > time)."""

    @abstractmethod
    def restricted_mean(self, horizon: float) -> Floats:
        """E[min(T, horizon)]. The horizon may be infinite."""

    def value(self, estimand: Estimand) -> Floats:
        """The estimand's value for each patient."""
        # A cumulative hazard that overflows at a distant time rightly makes survival 0.
        with np.errstate(over="ignore"):
            return value_of(estimand, self.survival, self.restricted_mean)


class ContinuousLaw(Law):
    """A law whose times are a function of normal noise, so that a copula can join two of them."""

    @abstractmethod
    def times(self, noise: Floats) -> Floats:
        """Times that rise with standard normal `noise`."""

    @property
    def jumps(self) -> Floats:
        """The times at which the hazard jumps."""
        return np.empty(0)


def unit_exponential(noise: Floats) -> Floats:
    """Convert standard normal noise to the unit exponential at the same quantile."""
    return np.asarray(-special.log_ndtr(-noise))


def _scaled_exp1(z: Floats) -> Floats:
    """e^z E1(z). Past 500, where the factors leave the range of floats, its asymptotic series."""
    near, inverse = np.minimum(z, 500.0), 1 / np.maximum(z, 500.0)
    series = inverse * np.polyval([-120, 24, -6, 2, -1, 1], inverse)
    return np.where(z < 500, np.exp(near) * special.exp1(near), series)


@dataclass(frozen=True)
class Gompertz(ContinuousLaw):
    """The hazard is ``rate * exp(growth * t)`` (equation 16 of Zhao et al. 2022)."""

    rate: Floats
    growth: float

    def times(self, noise: Floats) -> Floats:
        return np.asarray(np.log1p(self.growth * unit_exponential(noise) / self.rate) / self.growth)

    def survival(self, time: float) -> Floats:
        return np.asarray(np.exp(-self.rate / self.growth * np.expm1(self.growth * time)))

    def restricted_mean(self, horizon: float) -> Floats:
        # The mean, less the mean residual life of those who reach the horizon.
        z = self.rate / self.growth
        residual = _scaled_exp1(z * np.exp(self.growth * horizon))
        return (_scaled_exp1(z) - self.survival(horizon) * residual) / self.growth


@dataclass(frozen=True)
class Weibull(ContinuousLaw):
    """The cumulative hazard is ``(t / scale) ** shape``."""

    scale: Floats
    shape: Floats | float

    def times(self, noise: Floats) -> Floats:
        return self.scale * unit_exponential(noise) ** (1 / self.shape)

    def survival(self, time: float) -> Floats:
        return np.exp(-((time / self.scale) ** self.shape))

    def restricted_mean(self, horizon: float) -> Floats:
        mean = self.scale * special.gamma(1 + 1 / self.shape)
        return np.asarray(mean * special.gammainc(1 / self.shape, (horizon / self.scale) ** self.shape))


@dataclass(frozen=True)
class LogNormal(ContinuousLaw):
    """log T is normal, with mean `location` and standard deviation `spread`."""

    location: Floats
    spread: float = 1.0

    def times(self, noise: Floats) -> Floats:
        return np.exp(self.location + self.spread * noise)

    def survival(self, time: float) -> Floats:
        return np.asarray(special.ndtr((self.location - math.log(time)) / self.spread))

    def restricted_mean(self, horizon: float) -> Floats:
        mean = np.exp(self.location + self.spread**2 / 2)
        if math.isinf(horizon):
            return mean
        before = mean * special.ndtr((math.log(horizon) - self.location) / self.spread - self.spread)
        return np.asarray(before + horizon * self.survival(horizon))


@dataclass(frozen=True)
class LogNormalMixture(ContinuousLaw):
    """log T is `location` plus an error from a mixture of normal distributions.

    `errors` has a row for each of them: its weight, mean and standard deviation.
    """

    location: Floats
    errors: Floats

    def _parts(self) -> Iterator[tuple[float, LogNormal]]:
        return ((weight, LogNormal(self.location + mean, spread)) for weight, mean, spread in self.errors)

    def times(self, noise: Floats) -> Floats:
        # The error's quantiles have no closed form, so they are read off a fine table.
        weights, means, spreads = self.errors.T
        table = np.sort(means + spreads * np.linspace(-6, 6, 2001)[:, None], axis=None)
        below = (weights * special.ndtr((table[:, None] - means) / spreads)).sum(axis=1)
        return np.asarray(np.exp(self.location + np.interp(special.ndtr(noise), below, table)))

    def survival(self, time: float) -> Floats:
        return np.asarray(sum(weight * part.survival(time) for weight, part in self._parts()))

    def restricted_mean(self, horizon: float) -> Floats:
        return np.asarray(sum(weight * part.restricted_mean(horizon) for weight, part in self._parts()))


@dataclass(frozen=True)
class PiecewiseExponential(ContinuousLaw):
    """The hazard is constant from each of `starts` to the next. The last interval has no end.

    Row i has the hazards ``rates[patients[i]] * frailty``. Rows that repeat a patient share their rates, so
    memory does not grow with rows times intervals.
    """

    starts: Floats
    rates: Floats
    patients: Integers
    frailty: Floats | float = 1.0

    @property
    def jumps(self) -> Floats:
        return self.starts

    def hazard(self, time: float) -> Floats:
        """Every row's hazard at a positive time."""
        return np.asarray(self.rates[self.patients, np.searchsorted(self.starts, time) - 1] * self.frailty)

    def _intervals(self, end: float) -> Iterator[tuple[float, Floats]]:
        """The width of each interval's part before `end`, and every row's hazard in it."""
        widths = np.diff(self.starts[self.starts < end], append=end)
        for width, rates in zip(widths, self.rates.T, strict=False):
            yield width, rates[self.patients] * self.frailty

    def times(self, noise: Floats) -> Floats:
        times, remaining = np.zeros(len(noise)), unit_exponential(noise)
        for width, rate in self._intervals(math.inf):
            times += np.clip(remaining / rate, 0, width)
            remaining -= rate * width
        return times

    def survival(self, time: float) -> Floats:
        return np.asarray(np.exp(-sum(rate * width for width, rate in self._intervals(time))))

    def restricted_mean(self, horizon: float) -> Floats:
        area, alive = np.zeros(len(self.patients)), np.ones(len(self.patients))
        for width, rate in self._intervals(horizon):
            area -= alive * np.expm1(-rate * width) / rate
            alive *= np.exp(-rate * width)
        return area


@dataclass(frozen=True)
class Subdistribution(Law):
    """A time from the law `event`, which is infinite if an independent time from `competing` comes first.

    Write S for the chance of having had neither, and r for the competing hazard. A patient is spared the
    event by being free of both, or by having had the competing one: P(T > t) = S(t) + int_0^t S(u) r(u) du.
    Its integral is E[min(T, h)] = int_0^h S(u) (1 + (h - u) r(u)) du.
    """

    event: ContinuousLaw
    competing: PiecewiseExponential

    def value(self, estimand: Estimand) -> Floats:
        if not estimand.competing:
            raise InputError(
                f"An event competes here, so use TimeLost or CumulativeIncidence, not the {estimand}."
            )
        return super().value(estimand)

    def survival(self, time: float) -> Floats:
        return self._neither(time) + self._integrate(self.competing.hazard, time)

    def restricted_mean(self, horizon: float) -> Floats:
        return self._integrate(lambda time: 1 + (horizon - time) * self.competing.hazard(time), horizon)

    def _neither(self, time: float) -> Floats:
        return self.event.survival(time) * self.competing.survival(time)

    def _integrate(self, factor: Callable[[float], Floats], end: float) -> Floats:
        """Integrate S times `factor` by Gauss-Legendre, on panels that end at each jump and halve toward 0.

        The rule is not adaptive, so equal hazards give equal values, and no effect is exactly 0.
        """
        edges = np.unique(np.r_[0, end / 2.0 ** np.arange(20), self.event.jumps, self.competing.jumps])
        nodes, weights = special.roots_sh_legendre(12)
        terms = (
            (high - low) * weight * self._neither(time) * factor(time)
            for low, high in pairwise(edges[edges <= end])
            for time, weight in zip(low + (high - low) * nodes, weights, strict=True)
        )
        return np.asarray(sum(terms))


@dataclass(frozen=True)
class Poisson(Law):
    """Whole-number times, from 0."""

    mean: Floats

    def survival(self, time: float) -> Floats:
        return np.asarray(special.pdtrc(np.floor(time), self.mean))

    def restricted_mean(self, horizon: float) -> Floats:
        if math.isinf(horizon):
            return self.mean
        # E[T; T <= k] = mean * P(T <= k - 1).
        before = self.mean * special.pdtr(np.floor(horizon) - 1, self.mean) if horizon >= 1 else 0.0
        return np.asarray(before + horizon * self.survival(horizon))


@dataclass(frozen=True)
class Expectation:
    """A `Truth.expected` that averages over a hidden variable which is independent of the covariates.

    ``law(arm, rows, hidden)`` is the law of those rows, and the hidden variable takes `values` with
    probabilities `weights`.
    """

    law: Callable[[int, Rows, float], Law]
    values: Sequence[float] = (0.0,)
    weights: Sequence[float] = (1.0,)

    def __call__(self, estimand: Estimand, arm: int, rows: Rows) -> Floats:
        terms = zip(self.values, self.weights, strict=True)
        return np.asarray(sum(weight * self.law(arm, rows, value).value(estimand) for value, weight in terms))
