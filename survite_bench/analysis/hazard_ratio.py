"""The hazard ratio of the treated arm against the control arm."""

import math

import numpy as np
from scipy.optimize import brentq

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.estimate import Estimate
from survite_bench.core.sampling import Sampling

_LARGEST = 20.0


def log_hazard_ratio(data: SurvivalData, sampling: Sampling, weights: Floats | None = None) -> Estimate:
    """Estimate the coefficient of a Cox model that holds only the treatment, with Efron's rule for ties.

    With weights or clusters, the standard error is the sandwich one. lifelines gives the same estimate, but
    its sandwich takes time in the square of the patients. The estimate is NaN if it would be infinite.

    References
    ----------
    Lin and Wei (1989). The robust inference for the Cox proportional hazards model. JASA 84, 1074-1078.
    """
    arm, weight = data.treatment, np.ones(len(data)) if weights is None else weights
    times, counts = np.unique(data.time[data.event], return_counts=True)
    passed = np.searchsorted(times, data.time, side="right")

    def by_arm(values: Floats) -> Floats:
        return np.array([np.bincount(passed, values * (arm == each), len(times) + 1)[1:] for each in (0, 1)])

    events, at_risk = by_arm(weight * data.event), by_arm(weight)[:, ::-1].cumsum(axis=1)[:, ::-1]
    # One term for each event. Tied events leave the risk set a fraction at a time.
    tie = np.repeat(np.arange(len(times)), counts)
    fraction = (np.arange(len(tie)) - (counts.cumsum() - counts)[tie]) / counts[tie]
    remaining, term_weight = at_risk[:, tie] - fraction * events[:, tie], (events.sum(axis=0) / counts)[tie]

    def treated_share(risk: Floats, coefficient: float) -> Floats:
        return np.asarray(risk[1] / (risk[0] * math.exp(-coefficient) + risk[1]))

    def score(coefficient: float) -> float:
        return float(events[1].sum() - term_weight @ treated_share(remaining, coefficient))

    if not score(-_LARGEST) > 0 > score(_LARGEST):
        return Estimate(math.nan, math.nan)
    coefficient = brentq(score, -_LARGEST, _LARGEST)
    share = treated_share(remaining, coefficient)
    information = term_weight @ (share * (1 - share))
    if weights is None and sampling.clusters is None:
        return Estimate(coefficient, float(information**-0.5))
    share, ratio = treated_share(at_risk, coefficient), math.exp(coefficient)
    hazard = events.sum(axis=0) / (at_risk[0] + ratio * at_risk[1])
    expected = ratio**arm * (
        arm * np.r_[0, hazard.cumsum()][passed] - np.r_[0, (hazard * share).cumsum()][passed]
    )
    residuals = weight * (data.event * (arm - np.r_[0, share][passed]) - expected)
    return sampling.estimate(coefficient, residuals / information)
