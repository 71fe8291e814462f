"""Survival curves on a grid of times, and the one rule for reading and integrating them."""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import exprel

from survite_bench.arrays import Floats
from survite_bench.core.errors import InputError

_TINY = 1e-300


@dataclass(frozen=True)
class FollowUp:
    """How far the training data reach: `end` is their last time, whether of an event or of censoring."""

    end: float


@dataclass(frozen=True)
class Curves:
    """One survival curve a row, starting from 1.

    The data say nothing of the hazard after a curve's last time, so none is assumed: the curve stays flat,
    as Kaplan-Meier's does. Its unrestricted mean is its area to the end of follow-up.

    Parameters
    ----------
    times : array of shape (k,)
        Increasing. A first time of 0 holds the share who survive time 0.
    survival : array of shape (n, k)
        P(T > t) at those times.
    steps : bool
        True if a curve drops only at `times`, as Kaplan-Meier's does. False if its hazard is constant
        between them; a repeated time is then a jump.

    Examples
    --------
    >>> curves = Curves(np.array([2.0, 5.0]), np.array([[0.5, 0.25]]))
    >>> curves.at(np.array([1.0, 3.0])), curves.area(6.0, FollowUp(end=6.0))
    (array([[1. , 0.5]]), array([3.75]))
    """

    times: Floats
    survival: Floats
    steps: bool = True

    def __post_init__(self) -> None:
        if np.ndim(self.survival) != 2 or np.shape(self.survival)[1:] != np.shape(self.times):
            raise InputError(
                f"Curves need times of shape (k,) and survival of shape (n, k), "
                f"not {np.shape(self.times)} and {np.shape(self.survival)}."
            )
        if not len(self.times) or self.times[0] < 0 or (np.diff(self.times) < 0).any():
            raise InputError("The times of survival curves must be increasing and not negative.")

    def at(self, times: Floats) -> Floats:
        """Read survival at the given times, of shape (n, len(times))."""
        return self._within(np.minimum(times, self.times[-1]))

    def area(self, horizon: float, follow_up: FollowUp) -> Floats:
        """Integrate each curve from 0 to `horizon`. Shape (n,).

        An infinite horizon stands for the end of follow-up, or the curves' last time if that is later.
        """
        if math.isinf(horizon):
            horizon = max(float(self.times[-1]), follow_up.end)
        stop = min(horizon, float(self.times[-1]))
        inside = int(np.searchsorted(self.times, stop))
        widths = np.diff(self.times[:inside], prepend=0.0, append=stop)
        if self.steps:
            area = widths[0] + self.survival[:, :inside] @ widths[1:]
        else:
            ones = np.ones((len(self.survival), 1))
            knots = np.hstack([ones, self.survival[:, :inside], self._within(np.array([stop]), "left")])
            hazard = -np.diff(np.log(np.maximum(knots, _TINY)), axis=1)
            area = (knots[:, :-1] * exprel(-hazard)) @ widths
        return area + self.survival[:, -1] * (horizon - stop)

    def _within(self, times: Floats, side: Literal["left", "right"] = "right") -> Floats:
        """Read survival at times up to the last. At a jump, `side` chooses the value before or after it."""
        before = np.searchsorted(self.times, times, side=side) - 1
        left = np.where(before >= 0, self.survival[:, before], 1.0).astype(float, copy=False)
        if self.steps:
            return left
        after = np.minimum(before + 1, len(self.times) - 1)
        start = np.where(before >= 0, self.times[before], 0.0)
        share = (times - start) / np.maximum(self.times[after] - start, _TINY)
        return left ** (1 - share) * self.survival[:, after] ** share
