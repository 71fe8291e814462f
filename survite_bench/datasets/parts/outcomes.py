"""Outcome models: from a patient's risk to the law of their survival time, in days."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import ndtri

from survite_bench.arrays import Flags, Floats, Integers, Rows
from survite_bench.core.prior import Knowledge
from survite_bench.datasets.parts.laws import (
    ContinuousLaw,
    Expectation,
    Gompertz,
    Law,
    LogNormal,
    LogNormalMixture,
    PiecewiseExponential,
    Subdistribution,
    Weibull,
)

HORIZON = 1000.0
# In every model, an untreated patient whose risk is 0 survives to the horizon with this probability.
TYPICAL_SURVIVAL = 0.6
TYPICAL_HAZARD = -math.log(TYPICAL_SURVIVAL)
# In a region of benefit, treatment lowers the risk by at least this much: a hazard ratio of 0.61.
LEAST_BENEFIT = 0.5


class Outcome(ABC):
    """The base class of outcome models, which turn each patient's risk into a distribution of times.

    A lower risk must mean better survival at every time. Add an instance to `OUTCOMES` to name it in the
    ``outcome`` dial.

    Examples
    --------
    >>> OUTCOMES["weibull"].law(np.zeros(1), np.array([False])).survival(HORIZON).round(3)
    array([0.6])
    """

    @abstractmethod
    def law(self, risk: Floats, reshaped: Flags) -> ContinuousLaw:
        """Give the distribution for a `risk` on the scale of a log hazard ratio.

        `reshaped` marks the patients in whom treatment may also change the shape of the curve: the
        treated, outside the regions where the effect's sign is fixed.
        """


@dataclass(frozen=True)
class GompertzOutcome(Outcome):
    """Proportional hazards that grow exponentially: by default, e-fold up to the horizon."""

    growth: float = 1 / HORIZON
    rate: float = TYPICAL_HAZARD / HORIZON / math.expm1(1)

    def law(self, risk: Floats, reshaped: Flags) -> ContinuousLaw:
        return Gompertz(self.rate * np.exp(risk), self.growth)


class WeibullOutcome(Outcome):
    """Proportional hazards that rise gently. It is also an accelerated failure time model."""

    def law(self, risk: Floats, reshaped: Flags) -> ContinuousLaw:
        shape = 1.3
        return Weibull(HORIZON * (TYPICAL_HAZARD * np.exp(risk)) ** (-1 / shape), shape)


class LogNormalOutcome(Outcome):
    """Hazards that rise and then fall, and are not proportional."""

    def law(self, risk: Floats, reshaped: Flags) -> ContinuousLaw:
        # Log time has noise of standard deviation pi / sqrt(6) in an exponential model, and of 1 here.
        # This slope makes the risk as predictive in both.
        slope = math.sqrt(6) / math.pi
        return LogNormal(math.log(HORIZON) + ndtri(TYPICAL_SURVIVAL) - slope * risk)


class CrossingOutcome(Outcome):
    """Treatment trades early risk for late benefit, as surgery does.

    The hazard rises without it and falls with it. At equal risk, the curves cross at half the horizon.
    """

    def law(self, risk: Floats, reshaped: Flags) -> ContinuousLaw:
        rising, falling = 1.6, 0.8
        shape = np.where(reshaped, falling, rising)
        hazard_at_crossing = TYPICAL_HAZARD * 0.5**rising * np.exp(risk)
        return Weibull(HORIZON / 2 * hazard_at_crossing ** (-1 / shape), shape)


@dataclass(frozen=True)
class AcceleratedOutcome(Outcome):
    """A unit of risk lowers log time by `slope`. The `errors` are those of `LogNormalMixture`."""

    errors: Floats
    slope: float

    def law(self, risk: Floats, reshaped: Flags) -> ContinuousLaw:
        return LogNormalMixture(-self.slope * risk, self.errors)


OUTCOMES: dict[str, Outcome] = {
    "gompertz": GompertzOutcome(),
    "weibull": WeibullOutcome(),
    "lognormal": LogNormalOutcome(),
    "crossing": CrossingOutcome(),
}


def obey_regions(control: Floats, treated: Floats, regions: Integers) -> Floats:
    """Stack both arms' risks along axis 1, moving the treated arm's to agree with each `Knowledge`."""
    treated = np.where(regions == Knowledge.BENEFIT, np.minimum(treated, control - LEAST_BENEFIT), treated)
    return np.stack([control, np.where(regions == Knowledge.NO_EFFECT, control, treated)], axis=1)


class ArmModels(ABC):
    """The distributions of both potential times for the rows of a draw, and each row's `Knowledge`."""

    regions: Integers

    @abstractmethod
    def law(self, arm: int, rows: Rows, hidden: Floats | float) -> ContinuousLaw:
        """Give the distribution of some rows, with `hidden` added to their risk."""

    def times(self, noise: Floats, hidden: Floats | float = 0.0) -> Floats:
        """Compute T(0) and T(1) from standard normal noise, both of shape (n, 2)."""
        return np.column_stack([self.law(arm, slice(None), hidden).times(noise[:, arm]) for arm in (0, 1)])

    def expectation(
        self, hidden_strength: float = 0.0, competing: PiecewiseArms | None = None
    ) -> Expectation:
        """Give the truth, averaged over a hidden shift of plus or minus `hidden_strength` in the risk."""
        law = partial(self._unless_preceded, competing) if competing else self.law
        if not hidden_strength:
            return Expectation(law)
        return Expectation(law, (-hidden_strength, hidden_strength), (0.5, 0.5))

    def _unless_preceded(self, competing: PiecewiseArms, arm: int, rows: Rows, hidden: float) -> Law:
        return Subdistribution(self.law(arm, rows, hidden), competing.law(arm, rows, 0.0))


@dataclass(frozen=True)
class PotentialOutcomes(ArmModels):
    """Both arms of an `Outcome`, for risks of shape (n, 2)."""

    outcome: Outcome
    risk: Floats
    regions: Integers

    def law(self, arm: int, rows: Rows, hidden: Floats | float) -> ContinuousLaw:
        reshaped = (self.regions[rows] == Knowledge.UNKNOWN) & (arm == 1)
        return self.outcome.law(self.risk[rows, arm] + hidden, reshaped)


@dataclass(frozen=True)
class PiecewiseArms(ArmModels):
    """Each distinct patient's hazard `rates`, of shape (patients, 2, k), and the patient behind each row."""

    starts: Floats
    rates: Floats
    patients: Integers
    regions: Integers

    def law(self, arm: int, rows: Rows, hidden: Floats | float) -> PiecewiseExponential:
        return PiecewiseExponential(self.starts, self.rates[:, arm], self.patients[rows], np.exp(hidden))


def competing_arms(
    starts: Floats, control: Floats, effect: Floats | float, patients: Integers, regions: Integers
) -> PiecewiseArms:
    """Give a competing event's models, from each patient's log hazards (n, k) and the `effect` on them.

    Treatment leaves them alone in the regions where the effect's sign is fixed, so that the rules stay true.
    """
    treated = control + effect * (regions == Knowledge.UNKNOWN)[:, None]
    return PiecewiseArms(starts, np.exp(np.stack([control, treated], axis=1)), patients, regions[patients])
