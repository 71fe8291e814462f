"""What the arms' curves say before any adjustment, and how far the follow-up reaches."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, option, unknown
from survite_bench.core.estimands import RMST, CumulativeIncidence, Estimand, SurvivalProbability, TimeLost
from survite_bench.core.estimate import Estimate, t_margin
from survite_bench.core.kaplan_meier import AalenJohansen, aalen_johansen
from survite_bench.core.sampling import Sampling

_TIMES, _PROBABILITIES = (RMST, TimeLost), (SurvivalProbability, CumulativeIncidence)
# Each name's estimand without a competing event, and with one.
_ESTIMANDS = {
    "rmst": _TIMES,
    "time_lost": _TIMES,
    "survival_probability": _PROBABILITIES,
    "cumulative_incidence": _PROBABILITIES,
}
_SHARE_FOLLOWED = 0.1
_KNOTS = 50


def make_estimand(kind: str, horizon: float | None, data: SurvivalData) -> Estimand:
    """Make the estimand at the given horizon or a chosen one, and check it once, on all patients."""
    if kind not in _ESTIMANDS:
        raise unknown(option("estimand"), kind, _ESTIMANDS)
    suggestion = data.followed_until(_SHARE_FOLLOWED)
    try:
        estimand = _ESTIMANDS[kind][int(data.competing.any())](suggestion if horizon is None else horizon)
        estimand.require_support(data)
        if not (data.event & (data.time <= estimand.truncation_time)).any():
            raise InputError(f"The first event, at {data.time[data.event].min():g}, is after the horizon.")
    except InputError as error:
        followed = f" A tenth of each arm is still followed at {suggestion:g}." if suggestion else ""
        raise InputError(f"{error}{followed} Set it with {option('horizon')}.") from None
    return estimand


@dataclass(frozen=True)
class ArmCurve:
    """One arm's Aalen-Johansen curve, and each patient's influence on anything that is read from it.

    With no competing event it is one minus the Kaplan-Meier curve, and the influences' squares add up to
    Greenwood's variance. Summed within clusters, they give a variance that allows for the clusters.
    """

    time: Floats
    event: Flags
    competing: Flags
    sampling: Sampling

    @classmethod
    def of(cls, data: SurvivalData, arm: int, sampling: Sampling) -> ArmCurve:
        """Take one arm of a cohort."""
        rows = data.treatment == arm
        return cls(data.time[rows], data.event[rows], data.competing[rows], sampling.take(rows))

    @cached_property
    def curve(self) -> AalenJohansen:
        return aalen_johansen(self.time, self.event, self.competing)

    @cached_property
    def _steps(self) -> tuple[Floats, Floats, Floats]:
        """At each time: what one event adds to the incidence, the hazard of any event, and those left."""
        reaching = np.r_[1.0, self.curve.event_free[:-1]]
        leaving = 1 - self.curve.event_free / reaching
        return reaching / self.curve.at_risk, leaving, np.maximum(self.curve.at_risk * (1 - leaving), 1)

    def _influence(self, loss: Floats) -> Floats:
        """Influences on the mean of a loss that the event brings at each time.

        A patient's event adds its loss, and an event of either kind lowers all the losses still to come.
        """
        (jump, leaving, left), passed = (
            self._steps,
            np.searchsorted(self.curve.times, self.time, side="right"),
        )
        so_far = np.cumsum(np.diff(self.curve.incidence, prepend=0) * loss)
        now, later = jump * loss, (so_far[-1] - so_far) / left
        expected = np.r_[0, np.cumsum(now * self.curve.hazard - later * leaving)][passed]
        seen = self.event * np.r_[0, now][passed] - (self.event | self.competing) * np.r_[0, later][passed]
        return np.asarray(seen - expected)

    def lost(self, estimand: Estimand) -> tuple[float, Floats]:
        """Return the mean time lost to the event or its incidence, and each patient's influence on that."""
        loss = estimand.of_times(np.array([np.inf])) - estimand.of_times(self.curve.times)
        return self.curve.expected(loss), self._influence(loss)

    @cached_property
    def band(self) -> tuple[AalenJohansen, AalenJohansen]:
        """The lower and upper pointwise 95% limits, on the scale of log(-log(1 - incidence))."""
        times, at_risk, hazard, _, incidence = self.curve
        jump, leaving, left = self._steps
        # The sum of the squared influences at every time at once.
        own, shared, greenwood = jump**2 * at_risk * hazard * (1 - hazard), jump * hazard, leaving / left
        variance = (
            incidence**2 * np.cumsum(greenwood)
            - 2 * incidence * np.cumsum(greenwood * incidence + shared)
            + np.cumsum(greenwood * incidence**2 + 2 * shared * incidence + own)
        ).clip(1e-300)
        if self.sampling.clusters is not None:
            # The clusters' effect on the variance changes slowly, so it is computed at some times only.
            usable = np.flatnonzero(variance > 1e-14)
            knots = np.unique(
                usable[np.linspace(0, len(usable) - 1, _KNOTS).astype(int)] if len(usable) else 0
            )
            clustered = [
                np.sum(self.sampling.totals(self._influence(1.0 * (times <= times[at]))) ** 2) for at in knots
            ]
            variance *= np.interp(times, times[knots], clustered / variance[knots])
        free = np.clip(1 - incidence, 1e-15, 1 - 1e-15)
        margin = t_margin(np.sqrt(variance), self.sampling.degrees_of_freedom) / (free * np.log(free))
        powers = np.exp(np.outer([1, -1], np.clip(margin * (free > 1e-12), -50, 50)))
        low, high = (self.curve._replace(incidence=1 - free**power) for power in powers)
        return low, high

    def median(self) -> dict[str, float]:
        """Return the first times at which the curve and its limits reach a half, or NaN if they never do."""
        curves = {"median": self.curve, "median_low": self.band[1], "median_high": self.band[0]}
        return {
            name: float(np.r_[each.times[each.incidence >= 0.5 - 1e-12], np.nan][0])
            for name, each in curves.items()
        }

    def at_risk(self, times: Floats) -> Integers:
        """Count the patients who are still followed at each time."""
        return np.asarray(len(self.time) - np.searchsorted(np.sort(self.time), times))


def by_event(data: SurvivalData) -> dict[str, SurvivalData]:
    """Give the cohort as it is and, if an event competes, with that one and then with any as the event."""
    others = {"competing": data.other_cause(), "any": data.any_event()} if data.competing.any() else {}
    return {"cause": data} | others


def unadjusted_estimates(
    data: SurvivalData, estimand: Estimand, sampling: Sampling
) -> tuple[Estimate, Estimate, Estimate]:
    """Estimate what the control arm loses to the event, what the treated arm does, and how much less."""
    arms, influence = [], np.empty(len(data))
    for arm, sign in enumerate((1, -1)):
        curve = ArmCurve.of(data, arm, sampling)
        value, own = curve.lost(estimand)
        arms.append(curve.sampling.estimate(value, own))
        influence[data.treatment == arm] = sign * own
    return arms[0], arms[1], sampling.estimate(arms[0].value - arms[1].value, influence)
