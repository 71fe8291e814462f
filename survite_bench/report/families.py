"""The families of paired tests: one for each question, so that none pays for another's comparisons."""

from collections.abc import Sequence

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.report.pooling import PooledMetric


class Decisions:
    """Every pair of rows, as decided by the first of these families that holds it.

    ``baseline`` holds each method against the baseline, ``control`` each user of rules against its own
    clipped control, ``focus`` the focus rows against every method, and ``all pairs`` every two methods.
    The first three were named before any score was seen.

    Parameters
    ----------
    labels : list of str
        The rows. They are all the run's, whichever are shown.
    units : array of shape (rows, units)

    Attributes
    ----------
    family, p_value, p_adjusted : arrays of shape (rows, rows)
    sign : int array of the same shape
        -1 where the row is shown to be better than the column, 1 where worse, and otherwise 0.
    among_all : int array of the same shape
        The signs that the family of all pairs gives. Only these may be read together for any row.
    """

    def __init__(self, metric: PooledMetric, labels: Sequence[str], units: Floats) -> None:
        manifest, names = metric.scores.manifest, np.array(labels, dtype=str)
        self._metric, self._losses = metric, metric.sign * units
        self.position = {label: place for place, label in enumerate(labels)}
        shape = (len(labels), len(labels))
        self.family, self.sign = np.full(shape, "", dtype=object), np.zeros(shape, dtype=int)
        self.p_value, self.p_adjusted = np.full((2, *shape), np.nan)

        methods = np.outer(*[names != manifest.baseline] * 2)
        controls = np.zeros(shape, dtype=bool)
        for label, control in metric.scores.controls.items():
            controls |= np.outer(names == label, names == control)
        # Each family overwrites what the wider ones said of its pairs.
        self._decide("all pairs", methods)
        self.among_all: Integers = self.sign.copy()
        self._decide("focus", methods & np.isin(names, manifest.focus))
        self._decide("control", controls)
        self._decide("baseline", ~methods)

    def _decide(self, name: str, members: Flags) -> None:
        one, other = np.nonzero(np.triu(members | members.T, 1))
        tests = self._metric.test(self._losses[one] - self._losses[other])
        for place, sign in (((one, other), tests.sign), ((other, one), -tests.sign)):
            self.family[place], self.sign[place] = name, sign
            self.p_value[place], self.p_adjusted[place] = tests.p_value, tests.p_adjusted

    def between(self, methods: Sequence[str], rivals: Sequence[str]) -> tuple[Integers, ...]:
        """The index of these rows and columns."""
        return np.ix_(*(np.array([self.position[e] for e in labels], int) for labels in (methods, rivals)))
