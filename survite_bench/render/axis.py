"""The limits and ticks of an axis, without matplotlib."""

import math

import numpy as np

from survite_bench.arrays import Floats


def limits(values: Floats, low: Floats, high: Floats, *, logarithmic: bool) -> tuple[float, float]:
    """An axis that holds every value. A vast interval, as from two replicates, runs off it."""
    ends = np.array([values, low, high], dtype=float)
    ends = np.log(np.where(ends > 0, ends, np.nan)) if logarithmic else ends
    ends = ends[:, np.isfinite(ends[0])]
    if not ends.size:
        return (0.5, 2.0) if logarithmic else (0.0, 1.0)
    least, most = ends[0].min(), ends[0].max()
    room = math.log(2) if logarithmic else max(most - least, abs(most) / 2) or 1.0
    bottom, top = max(np.nanmin(ends), least - room), min(np.nanmax(ends), most + room)
    margin = 0.06 * max(top - bottom, room / 4)
    bottom, top = bottom - margin, top + margin
    return (math.exp(bottom), math.exp(top)) if logarithmic else (bottom, top)


def round_ticks(low: float, high: float, count: int, *, logarithmic: bool = True) -> list[float]:
    """Choose up to about `count` round numbers, spread over an axis."""
    if logarithmic and high / low > 2.5:
        decades = 10.0 ** np.arange(np.floor(np.log10(low)), np.ceil(np.log10(high)) + 1)
        choices = [np.outer(decades, each).ravel() for each in ([1, 1.5, 2, 3, 5, 7], [1, 2, 5], [1, 3], [1])]
    else:
        steps = 10.0 ** math.floor(math.log10((high - low) / count)) * np.array([1, 2, 5, 10])
        choices = [step * np.arange(math.ceil(low / step), high / step) for step in steps]
    choices = [ticks[(low <= ticks) & (ticks <= high)] for ticks in choices]
    ticks = next((each for each in choices if len(each) <= count), choices[-1])
    return list(ticks[:: max(1, math.ceil(len(ticks) / count))])
