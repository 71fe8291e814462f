"""The error distributions of the transformation models, and the likelihood of a time between two limits."""

from abc import ABC, abstractmethod
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr, logit, ndtri

from survite_bench.arrays import Floats

# An index of this size stands for infinity: under every link its tail holds less than 1e-17.
INFINITY = 40.0


class Derivatives(NamedTuple):
    """Each row's score and information, for a shift of both limits and for the width between them."""

    shift: Floats
    width: Floats
    shift_shift: Floats
    shift_width: Floats
    width_width: Floats


class Link(ABC):
    """A distribution G with P(T <= t | x) = G(index). Its density is log-concave.

    Attributes
    ----------
    name : str
    scale : float
        Its scale against the standard normal's, so that one prior on coefficients serves every link.
    """

    name: str
    scale: float

    @abstractmethod
    def log_survival(self, index: Floats) -> Floats:
        """log(1 - G)."""

    @abstractmethod
    def log_density(self, index: Floats) -> tuple[Floats, Floats]:
        """log G', and its derivative."""

    @abstractmethod
    def index(self, survival: Floats) -> Floats:
        """The inverse of 1 - G."""

    def log_probability(self, lower: Floats, upper: Floats) -> Floats:
        """log(G(upper) - G(lower))."""
        at_risk = self.log_survival(lower)
        return at_risk + np.log(np.maximum(-np.expm1(self.log_survival(upper) - at_risk), 1e-300))

    def derivatives(self, lower: Floats, upper: Floats, most_floor: float = np.inf) -> Derivatives:
        """Differentiate `log_probability` in a shift of both limits, and in the width between them.

        Derivatives in the two limits themselves would cancel to rounding error for a narrow interval.
        Each row's information has a floor, of at most `most_floor`.
        """
        log_probability = self.log_probability(lower, upper)
        (log_low, low_slope), (log_high, high_slope) = self.log_density(lower), self.log_density(upper)
        low, high = np.exp(log_low - log_probability), np.exp(log_high - log_probability)
        shift = high - low
        # An early event has a large score and almost no curvature, so the quadratic approximation has no
        # useful maximum. With this floor, it credits one row with a gain of at most 3 in log likelihood.
        floor = np.clip(shift**2 / 6, 1e-12, most_floor)
        information = np.maximum(shift**2 + low * low_slope - high * high_slope, floor)
        return Derivatives(shift, high, information, high * (shift - high_slope), high * (high - high_slope))


class ComplementaryLogLog(Link):
    """The minimum extreme value distribution, which gives proportional hazards."""

    name, scale = "proportional hazards", 1.25

    def log_survival(self, index: Floats) -> Floats:
        return -np.exp(index)

    def log_density(self, index: Floats) -> tuple[Floats, Floats]:
        hazard = np.exp(index)
        return index - hazard, 1 - hazard

    def index(self, survival: Floats) -> Floats:
        return np.log(-np.log(survival))


class Logit(Link):
    """The logistic distribution, which gives proportional odds."""

    name, scale = "proportional odds", 1.7

    def log_survival(self, index: Floats) -> Floats:
        return -np.log1p(np.exp(index))

    def log_density(self, index: Floats) -> tuple[Floats, Floats]:
        return index + 2 * self.log_survival(index), -np.tanh(index / 2)

    def index(self, survival: Floats) -> Floats:
        return -logit(survival)


class Probit(Link):
    """The normal distribution, which includes the log-normal model."""

    name, scale = "probit", 1.0

    def log_survival(self, index: Floats) -> Floats:
        return log_ndtr(-index)

    def log_density(self, index: Floats) -> tuple[Floats, Floats]:
        return -(index**2 + np.log(2 * np.pi)) / 2, -index

    def index(self, survival: Floats) -> Floats:
        return -ndtri(survival)


LINKS = (Logit(), ComplementaryLogLog(), Probit())
