"""What Kaplan-Meier curves say before any adjustment, and how far the follow-up reaches."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, option
from survite_bench.core.estimands import RMST, SurvivalProbability
from survite_bench.core.estimate import Estimate, t_margin
from survite_bench.core.kaplan_meier import KaplanMeier, kaplan_meier
from survite_bench.core.sampling import Sampling

HorizonEstimand = RMST | SurvivalProbability
_ESTIMANDS: dict[str, type[HorizonEstimand]] = {"rmst": RMST, "survival_probability": SurvivalProbability}
_SHARE_FOLLOWED = 0.1
_KNOTS = 50


def make_estimand(kind: str, horizon: float | None, data: SurvivalData) -> HorizonEstimand:
    """Make the estimand at the given horizon or a chosen one, and check it once, on all patients."""
    if kind not in _ESTIMANDS:
        raise InputError(f"{option('estimand')} must be rmst or survival_probability, not {kind!r}.")
    suggestion = data.followed_until(_SHARE_FOLLOWED)
    try:
        estimand = _ESTIMANDS[kind](suggestion if horizon is None else horizon)
        estimand.require_support(data)
        if not (data.event & (data.time <= estimand.truncation_time)).any():
            raise InputError(f"The first event, at {data.time[data.event].min():g}, is after the horizon.")
    except InputError as error:
        followed = f" A tenth of each arm is still followed at {suggestion:g}." if suggestion else ""
        raise InputError(f"{error}{followed} Set it with {option('horizon')}.") from None
    return estimand


@dataclass(frozen=True)
class ArmCurve:
    """One arm's Kaplan-Meier curve, and each patient's influence on anything that is read from it.

    The influences' squares add up to Greenwood's variance. Summed within clusters, they give a variance
    that allows for the clusters.
    """

    time: Floats
    event: Flags
    sampling: Sampling

    @classmethod
    def of(cls, data: SurvivalData, arm: int, sampling: Sampling) -> ArmCurve:
        """Take one arm of a cohort."""
        rows = data.treatment == arm
        return cls(data.time[rows], data.event[rows], sampling.take(rows))

    @cached_property
    def curve(self) -> KaplanMeier:
        return kaplan_meier(self.time, self.event)

    @cached_property
    def _passed(self) -> Integers:
        """How many event times each patient was at risk for."""
        return np.searchsorted(self.curve.times, self.time, side="right")

    def _influence(self, sensitivity: Floats) -> Floats:
        """Influences on a value that falls by `sensitivity` for each unit of log survival lost at a time."""
        _, events, at_risk, _ = self.curve
        # Where nobody is left the curve is 0, and so is the sensitivity.
        weights = sensitivity / np.maximum(at_risk - events, 1)
        expected = np.r_[0, np.cumsum(weights * events / at_risk)][self._passed]
        return np.asarray(expected - self.event * np.r_[0, weights][self._passed])

    def value(self, estimand: HorizonEstimand) -> tuple[float, Floats]:
        """Return the RMST or the survival probability, and each patient's influence on it."""
        times, horizon = self.curve.times, estimand.truncation_time
        if not isinstance(estimand, RMST):
            value = float(self.curve.at(horizon))
            return value, self._influence(value * (times <= horizon))
        areas = np.r_[1.0, self.curve.survival] * np.diff(
            np.minimum(times, horizon), prepend=0.0, append=horizon
        )
        return float(areas.sum()), self._influence(areas.sum() - np.cumsum(areas)[:-1])

    @cached_property
    def band(self) -> tuple[KaplanMeier, KaplanMeier]:
        """The lower and upper pointwise 95% limits, on the scale of log(-log S)."""
        times, events, at_risk, survival = self.curve
        variance = np.cumsum(events / at_risk / np.maximum(at_risk - events, 1))
        if self.sampling.clusters is not None:
            # The clusters' effect on the variance changes slowly, so it is computed at some times only.
            knots = np.unique(np.linspace(0, len(times) - 1, _KNOTS).astype(int))
            clustered = [
                np.sum(self.sampling.totals(self._influence(1.0 * (times <= times[at]))) ** 2) for at in knots
            ]
            variance *= np.interp(times, times[knots], clustered / variance[knots])
        logs = np.log(np.maximum(survival, 1e-300))
        margin = t_margin(np.sqrt(variance), self.sampling.degrees_of_freedom) / logs
        low, high = (survival ** np.exp(np.clip(sign * margin, -50, 50)) for sign in (-1, 1))
        return self.curve._replace(survival=low), self.curve._replace(survival=high)

    def median(self) -> dict[str, float]:
        """Return the first times at which the curve and its limits reach a half, or NaN if they never do."""
        curves = dict(zip(("median", "median_low", "median_high"), (self.curve, *self.band), strict=True))
        return {
            name: float(np.r_[each.times[each.survival <= 0.5 + 1e-12], np.nan][0])
            for name, each in curves.items()
        }

    def at_risk(self, times: Floats) -> Integers:
        """Count the patients who are still followed at each time."""
        return np.asarray(len(self.time) - np.searchsorted(np.sort(self.time), times))


def kaplan_meier_estimates(
    data: SurvivalData, estimand: HorizonEstimand, sampling: Sampling
) -> tuple[Estimate, Estimate, Estimate]:
    """Estimate the control arm's value, the treated arm's, and their difference, with no adjustment."""
    arms, influence = [], np.empty(len(data))
    for arm, sign in enumerate((-1, 1)):
        curve = ArmCurve.of(data, arm, sampling)
        value, own = curve.value(estimand)
        arms.append(curve.sampling.estimate(value, own))
        influence[data.treatment == arm] = sign * own
    return arms[0], arms[1], sampling.estimate(arms[1].value - arms[0].value, influence)
