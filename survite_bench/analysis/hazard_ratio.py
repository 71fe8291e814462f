"""The hazard ratio of the treated arm against the control arm."""

import math

import numpy as np
from scipy.optimize import brentq

from survite_bench.analysis.overlap import positive_weights
from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.estimate import Estimate
from survite_bench.core.sampling import Sampling
from survite_bench.core.scores import AverageEffects

_LARGEST = 20.0


def log_hazard_ratio(data: SurvivalData, sampling: Sampling) -> Estimate:
    """Estimate the coefficient of a Cox model that holds only the treatment. NaN if it would be infinite."""
    coefficient, information, influence = _cox(data, np.ones(len(data)))
    if sampling.clusters is None:
        return Estimate(coefficient, information**-0.5)
    return sampling.estimate(coefficient, influence)


def adjusted_log_hazard_ratio(data: SurvivalData, sampling: Sampling, average: AverageEffects) -> Estimate:
    """Estimate that coefficient as a randomised trial of these patients, with their follow-up, would give it.

    A risk set cannot hold negative weights, but without them the arms are no longer balanced. So the model
    is fitted with the positive ones. It then moves by the doubly robust mean of the patients' influences on
    it, which takes the weights as they are, and predicts an influence from the average's outcome model.
    """
    arm, weights, positive = data.treatment, average.weights, positive_weights(average.weights)
    coefficient, _, influence = _cox(data, positive)
    if math.isnan(coefficient):
        return Estimate(math.nan, math.nan)
    design = np.column_stack([np.ones(len(arm)), average.robust.outcome.mean(axis=1)])
    roots = [np.sqrt(positive) * (arm == each) for each in (0, 1)]
    expected = [design @ np.linalg.lstsq(root[:, None] * design, root * influence)[0] for root in roots]
    terms = sum(expected) + weights * (influence - np.choose(arm, expected))
    # The average's interval allows for what its models missed, and this one is widened as much.
    widening = average.cause.margin / sampling.mean(average.scores).margin
    shift = terms.sum() - positive @ influence
    return sampling.estimate(coefficient + shift, widening * (terms - terms.mean()))


def _cox(data: SurvivalData, weights: Floats) -> tuple[float, float, Floats]:
    """The coefficient by Efron's rule for ties, its information, and each patient's influence per weight.

    lifelines gives the same, but its influences take time in the square of the patients.

    References
    ----------
    Lin and Wei (1989). The robust inference for the Cox proportional hazards model. JASA 84, 1074-1078.
    """
    arm = data.treatment
    times, counts = np.unique(data.time[data.event], return_counts=True)
    passed = np.searchsorted(times, data.time, side="right")

    def by_arm(values: Floats) -> Floats:
        return np.array([np.bincount(passed, values * (arm == each), len(times) + 1)[1:] for each in (0, 1)])

    events, at_risk = by_arm(weights * data.event), by_arm(weights)[:, ::-1].cumsum(axis=1)[:, ::-1]
    # One term for each event. Tied events leave the risk set a fraction at a time.
    tie = np.repeat(np.arange(len(times)), counts)
    fraction = (np.arange(len(tie)) - (counts.cumsum() - counts)[tie]) / counts[tie]
    remaining, term_weight = at_risk[:, tie] - fraction * events[:, tie], (events.sum(axis=0) / counts)[tie]

    def treated_share(risk: Floats, coefficient: float) -> Floats:
        return np.asarray(risk[1] / (risk[0] * math.exp(-coefficient) + risk[1]))

    def score(coefficient: float) -> float:
        return float(events[1].sum() - term_weight @ treated_share(remaining, coefficient))

    if not score(-_LARGEST) > 0 > score(_LARGEST):
        return math.nan, math.nan, np.full(len(data), np.nan)
    coefficient = brentq(score, -_LARGEST, _LARGEST)
    share = treated_share(remaining, coefficient)
    information = float(term_weight @ (share * (1 - share)))
    share, ratio = treated_share(at_risk, coefficient), math.exp(coefficient)
    hazard = events.sum(axis=0) / (at_risk[0] + ratio * at_risk[1])
    expected = ratio**arm * (
        arm * np.r_[0, hazard.cumsum()][passed] - np.r_[0, (hazard * share).cumsum()][passed]
    )
    return coefficient, information, (data.event * (arm - np.r_[0, share][passed]) - expected) / information
