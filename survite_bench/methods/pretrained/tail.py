"""Continue the network's curves from its horizon to the estimand's, with proportional hazards."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from survite_bench.arrays import Flags, Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.kaplan_meier import kaplan_meier

POINTS = 24
POWERS = np.geomspace(1, 1e5, 300)


class Tail(NamedTuple):
    """How curves go on after the network's horizon.

    Attributes
    ----------
    times, powers : arrays of shape (k,)
        A patient's survival at each time is their survival at the horizon, to that power.
    area : float
        The area under the pooled curve from there to the estimand's horizon, given survival until there.
    """

    times: Floats
    powers: Floats
    area: float


def fit_tail(
    data: SurvivalData, late: Flags, start: float, stop: float, fitted: Callable[[], Floats]
) -> Tail:
    """Choose the powers at which the patients' average curve falls as the pooled Kaplan-Meier curve does.

    Parameters
    ----------
    late : array of shape (n,)
        The rows that outlast the network's horizon, `start`.
    stop : float
        The estimand's horizon.
    fitted : callable
        Predicts a sample of training rows' survival at `start` in their own arms. It is called only if
        there are events to fit.
    """
    pooled, events = kaplan_meier(data.time, data.event), data.time[late & data.event & (data.time <= stop)]
    times = np.unique(np.quantile(np.append(events, stop), np.linspace(0, 1, POINTS), method="lower"))
    # Each time is read just before its events too, which keeps the jumps.
    times = np.column_stack([np.nextafter(times, 0), times]).ravel()
    if not len(events):
        return Tail(times, np.ones(2), stop - start)
    remaining = pooled.at(times) / pooled.at(data.time[~late].max(initial=-1))
    average = (fitted()[:, None] ** POWERS).mean(axis=0)
    powers = np.interp(-remaining, -average / average[0], POWERS)
    return Tail(times, powers, float(np.append(1, remaining[:-1]) @ np.diff(times, prepend=start)))
