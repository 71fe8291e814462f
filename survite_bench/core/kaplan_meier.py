"""The Kaplan-Meier estimate of a survival curve, and the Aalen-Johansen estimate of an incidence."""

from typing import Literal, NamedTuple

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers


class KaplanMeier(NamedTuple):
    """A product-limit estimate. Each attribute has one entry for each distinct event time.

    Attributes
    ----------
    times, events, at_risk : arrays of shape (k,)
    survival : array of shape (k,)
        The curve just after each time.
    """

    times: Floats
    events: Integers
    at_risk: Integers
    survival: Floats

    def at(self, times: Floats | float, side: Literal["left", "right"] = "right") -> Floats:
        """Read the curve at any times. With ``side="left"``, read it just before them."""
        return np.asarray(np.r_[1.0, self.survival][np.searchsorted(self.times, times, side=side)])


def kaplan_meier(time: Floats, event: Flags, *, reverse: bool = False) -> KaplanMeier:
    """Estimate the survival curve or, with `reverse`, the probability of remaining uncensored.

    An event that ties with a censoring time is taken to come first. scikit-survival's estimator gives the
    same curve, but every worker needs this one, and importing that library takes longer than most fits.

    Examples
    --------
    >>> kaplan_meier(np.array([1.0, 2.0, 3.0, 4.0]), np.array([True, False, True, False])).survival
    array([0.75 , 0.375])
    """
    counted = event != reverse
    times, events = np.unique(time[counted], return_counts=True)
    already_left = np.searchsorted(np.sort(time), times, side="right" if reverse else "left")
    at_risk = len(time) - already_left + (events if reverse else 0)
    return KaplanMeier(times, events, at_risk, np.cumprod(1 - events / at_risk))


class AalenJohansen(NamedTuple):
    """One cause's cumulative incidence. Each attribute has one entry for each time of an event of any cause.

    Attributes
    ----------
    times, at_risk : arrays of shape (k,)
    hazard : array of shape (k,)
        The share of those at risk who have the event of interest.
    event_free, incidence : arrays of shape (k,)
        The chance of having had neither event, and of having had the event of interest, just after each time.
    """

    times: Floats
    at_risk: Integers
    hazard: Floats
    event_free: Floats
    incidence: Floats

    def at(self, times: Floats | float) -> Floats:
        """Read the incidence at any times."""
        return np.asarray(np.r_[0.0, self.incidence][np.searchsorted(self.times, times, side="right")])

    def expected(self, loss: Floats) -> float:
        """Give the mean of a loss that the event of interest brings at each of `times`."""
        return float(np.diff(self.incidence, prepend=0.0) @ loss)


def aalen_johansen(time: Floats, event: Flags, competing: Flags) -> AalenJohansen:
    """Estimate the chance of having had the event by each time, when a competing event can come first.

    Examples
    --------
    >>> cause = np.array([1, 2, 1, 0])
    >>> aalen_johansen(np.array([1.0, 2.0, 3.0, 4.0]), cause == 1, cause == 2).incidence
    array([0.25, 0.25, 0.5 ])
    """
    first = kaplan_meier(time, event | competing)
    events = np.bincount(np.searchsorted(first.times, time[event]), minlength=len(first.times))
    hazard, event_free_before = events / first.at_risk, first.at(first.times, "left")
    incidence = np.cumsum(event_free_before * hazard)
    return AalenJohansen(first.times, first.at_risk, hazard, first.survival, incidence)
