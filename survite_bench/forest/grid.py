"""Survival times as a small number of discrete steps."""

from typing import NamedTuple

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers

CELLS = 64


class Steps(NamedTuple):
    """Each row is at risk in its first `taken` of `length` steps, and `event` says if the last ended it."""

    taken: Integers
    event: Flags
    length: int

    def of_rows(self, rows: Flags | slice) -> "Steps":
        return Steps(self.taken[rows], self.event[rows], self.length)

    def totals(self, weights: Floats) -> tuple[Floats, Floats]:
        """The weight of the events, and of the rows at risk, in each step."""
        events = np.bincount(self.taken, weights * self.event, self.length + 1).astype(float)
        leaving = np.bincount(self.taken, weights, self.length + 1)
        return events[1:], np.cumsum(leaving[:0:-1], dtype=float)[::-1]

    def pooled_hazard(self) -> Floats:
        """Kaplan-Meier's hazard in each step."""
        events, at_risk = self.totals(np.ones(len(self.taken)))
        return events / np.maximum(at_risk, 1)


class TimeGrid:
    """Event times grouped into cells, each of which is one step.

    Up to `CELLS` distinct event times each get a cell, and nothing is lost. More are grouped at their
    quantiles. A censored row then counts as surviving a cell if it reaches the cell's median event, so that
    errors in the risk sets cancel. No cell straddles the horizon. At a tie, the event comes first.

    Attributes
    ----------
    times : array of shape (k,)
        The mean event time of each cell, so that grouping does not move the area under a curve.
    events : Steps
        The rows' progress towards the event.
    censorings : Steps
        Their progress towards censoring, whose step j comes just before the event's step j.
    """

    def __init__(self, time: Floats, event: Flags, horizon: float) -> None:
        ordered = np.sort(time[event])
        ends = np.unique(ordered)
        if len(ends) > CELLS:
            quantiles = ordered[np.arange(1, CELLS + 1) * len(ordered) // CELLS - 1]
            # The last events are far apart, and weigh most in a mean: halve the last cell a few times.
            last = ordered[-1 - (len(ordered) // CELLS >> np.arange(1, 4))]
            ends = np.unique(np.r_[quantiles, last, ordered[ordered <= horizon][-1:]])
        stops = np.searchsorted(ordered, ends, side="right")
        starts = np.r_[0, stops][:-1]
        means = np.add.reduceat(ordered, starts) / (stops - starts)
        self.times = np.clip(means, ordered[starts], ends)
        medians = ordered[(starts + stops - 1) // 2]
        survived = np.where(event, np.searchsorted(ends, time), np.searchsorted(medians, time, side="right"))
        self.events = Steps(survived + event, event, len(ends))
        self.censorings = Steps(
            np.minimum(survived + 1, len(ends)), ~event & (survived < len(ends)), len(ends)
        )
