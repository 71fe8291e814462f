"""Time as the rank of an event time, so that neither its unit nor its ties matter."""

from collections.abc import Sequence

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.kaplan_meier import kaplan_meier
from survite_bench.methods.hazard_stack.links import Link
from survite_bench.methods.hazard_stack.terms import Shape, Term

KNOT_QUANTILES = (0.04, 0.15, 0.3, 0.5, 0.7, 0.85, 0.96)
CURVE_POINTS = 24


class TimeScale:
    """Map times to the ranks of the d distinct event times, and ranks to the pooled Kaplan-Meier curve.

    Rank 0 is the start of follow-up, and rank d + 1 stands for any time after the last event.

    Attributes
    ----------
    times : array of shape (d,)
        The distinct event times, which have ranks 1 to d.
    survival : array of shape (d + 2,)
        The pooled curve at each rank.
    knots : array of ranks
        The knots of the baseline's linear spline.
    """

    def __init__(self, time: Floats, event: Flags) -> None:
        """Learn the pooled curve, the knots, and the ranks at which curves are evaluated."""
        self.times, deaths, _, survival = kaplan_meier(time, event)
        self.end = float(time.max())
        self.survival = np.concatenate([[1.0], survival, [0.0]])
        ranks = np.repeat(np.arange(1, len(deaths) + 1), deaths)
        # The index is infinite once the curve reaches 0, so no knot may lie there.
        last = int((self.survival > 0).sum()) - 1
        ranks = ranks[ranks <= max(last, 1)]
        knots = np.unique(np.quantile(ranks, KNOT_QUANTILES, method="lower")).astype(int)
        self.knots = knots[(knots > 1) & (knots < last)]
        self._median = int(np.quantile(ranks, 0.5, method="lower"))
        # Curves are read at even steps both of events and of time, which covers a long, thin tail.
        shares = np.linspace(0, 1, CURVE_POINTS)
        by_time = np.searchsorted(np.round(self.times / self.end, 9), np.round(shares, 9)) + 1
        by_events = np.quantile(ranks, shares, method="lower").astype(int)
        spaced = np.union1d(by_events, np.minimum(by_time, len(deaths)))
        self._points = spaced if len(deaths) > 2 * CURVE_POINTS else np.arange(1, len(deaths) + 1)

    def limits(self, time: Floats, event: Flags) -> Integers:
        """Bracket each training patient's event time between two ranks. Shape (2, n)."""
        rank = np.searchsorted(self.times, time, side="right")
        return np.array([rank - event, np.where(event, rank, len(self.times) + 1)])

    def grid(self) -> tuple[Floats, Integers]:
        """List the times and ranks of a curve's points. A point just before each event keeps the jumps."""
        after = self.times[self._points - 1]
        times = np.append(np.column_stack([np.nextafter(after, 0), after]), self.end)
        return times, np.append(np.column_stack([self._points - 1, self._points]), len(self.times))

    def pieces(self, link: Link, ranks: Integers) -> tuple[Floats, Floats]:
        """Split the pooled curve's index at some ranks into its median and a part between each two knots.

        Returns
        -------
        origin : array shaped as `ranks`
            The index at the median event; infinite where the pooled curve is 1 or 0.
        parts : array of shape (*ranks.shape, len(knots) + 1)
        """
        with np.errstate(divide="ignore"):
            index = link.index(self.survival)
        edges = np.concatenate([[-np.inf], index[self.knots], [np.inf]])
        anchor = index[self._median] if np.isfinite(index[self._median]) else 0.0
        finite = np.isfinite(index[ranks])
        reached = np.clip(np.where(finite, index[ranks], anchor)[..., None], edges[:-1], edges[1:])
        return np.where(finite, anchor, index[ranks]), reached - np.clip(anchor, edges[:-1], edges[1:])

    def profile(self, terms: Sequence[Term]) -> Floats:
        """Mark the pieces on which each slope term acts, of shape (len(terms), len(knots) + 1).

        A knot's term acts on the far side of its knot from the median event, and any other term throughout.
        """
        profile = np.ones((len(terms), len(self.knots) + 1))
        for row, term in zip(profile, terms, strict=True):
            if term.factors and term.factors[0].shape == Shape.KNOT:
                knot = term.factors[0].level
                row[:] = (np.arange(len(row)) > knot) == (self.knots[knot] >= self._median)
        return profile
