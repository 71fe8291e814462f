"""Replace each competing event by the censoring that its patient would have met later."""

import numpy as np

from survite_bench.arrays import Flags, Floats
from survite_bench.core.curves import FollowUp
from survite_bench.core.data import SurvivalData
from survite_bench.core.estimands import MeanSurvival
from survite_bench.core.preprocess import Preprocessor
from survite_bench.methods.classical.cox import PartialLikelihood
from survite_bench.methods.classical.regression import Sample

PENALTY = 0.25


def impute_censoring(data: SurvivalData, horizon: float, random: np.random.Generator) -> SurvivalData:
    """Give ordinary survival data, of a time that is infinite if the competing event comes first.

    A patient with a competing event stays at risk until a censoring time, drawn after their own time from
    a Cox model of censoring in their arm. If that model never censors them, they outlast `horizon`.
    The method is that of Ruan and Gray (2008), with one imputation.
    """
    time = np.where(data.competing, 1.01 * max(data.time.max(), horizon), data.time)
    features = Preprocessor().fit_transform(data.X, data.cause_specific().replace(event=data.censored))
    features = features if features.shape[1] else np.zeros((len(data), 1))
    for arm in (0, 1):
        rows = np.flatnonzero(data.treatment == arm)
        if data.censored[rows].any() and data.competing[rows].any():
            later = _later_censoring(features[rows], data.take(rows), random)
            time[rows] = np.where(data.competing[rows], np.minimum(later, time[rows]), time[rows])
    return data.cause_specific().replace(time=time)


def _later_censoring(features: Floats, arm: SurvivalData, random: np.random.Generator) -> Floats:
    """Draw each patient's censoring time, given that they were followed to their own. It may be infinite."""
    # An event that ties with a censoring time comes first.
    time = np.where(arm.censored, arm.time, np.nextafter(arm.time, -np.inf))
    times = np.unique(time[arm.censored])

    def model(censored: Flags) -> PartialLikelihood:
        sample = Sample(features, time, time, censored, FollowUp(time.max()), MeanSurvival(), pooled=False)
        return PartialLikelihood(sample, PENALTY)

    # The end of a study censors everybody alike, and would hide who drops out while events still occur.
    last_event = time[~arm.censored].max(initial=times[0])
    coefficients = model(arm.censored & (time <= last_event)).minimum()
    whole = model(arm.censored)
    baseline = whole.baseline(coefficients)
    so_far = np.r_[0.0, baseline][np.searchsorted(times, time, side="right")]
    still_to_run = random.exponential(size=len(time)) * np.exp((whole.centre - features) @ coefficients)
    return np.r_[times, np.inf][np.searchsorted(baseline, so_far + still_to_run, side="right")]
