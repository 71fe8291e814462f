"""Learn when one event comes: as hazards that are constant in intervals, or as an accelerated time.

Each function gives the model, and every patient's risk from a copy of the learner that did not see them.
Any other event counts as censoring.
"""

import math
from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.optimize import minimize
from scipy.special import entr

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.datasets.fitted.likelihoods import AcceleratedTime, Likelihood, PiecewiseHazard
from survite_bench.datasets.fitted.model import EFFECT_TERMS, RISK_TERMS, EventModel, time_basis
from survite_bench.datasets.parts.laws import Law, LogNormalMixture

# From a likelihood to the two results of `cross_fit`.
Learn: TypeAlias = Callable[[Likelihood], tuple[Floats, Floats]]

TOO_ALIKE = "The covariates differ in too few patients to learn from."


def fit_hazards(data: SurvivalData, learn: Learn, horizon: float) -> tuple[EventModel, Floats]:
    """Fit a baseline for each arm, three scores for the risk over time and two for the effect."""
    starts = interval_starts(data.positive_time[data.event], int(np.clip(data.event.sum() // 25, 4, 16)))
    codes, basis = _arm_codes(data), time_basis(len(starts))
    design = np.array([np.vstack([basis, code * basis[:EFFECT_TERMS]]) for code in codes])
    blocks = (slice(RISK_TERMS), slice(RISK_TERMS, None))
    likelihood = PiecewiseHazard(data.positive_time, data.event, data.treatment, starts, design, blocks)
    scores, held_out = _calibrated(learn, likelihood, RISK_TERMS)

    def control(scores: Floats) -> Floats:
        return scores[:, :RISK_TERMS] + codes[0] * np.pad(scores[:, RISK_TERMS:], [(0, 0), (0, 1)])

    model = EventModel(
        starts=starts,
        log_baseline=np.log(likelihood.baseline(scores, np.ones(len(data), dtype=bool))),
        risk=control(scores).astype(np.float16),
        effect=((codes[1] - codes[0]) * scores[:, RISK_TERMS:]).astype(np.float16),
    )
    return model, control(held_out)[:, 0]


def fit_accelerated_time(data: SurvivalData, learn: Learn, horizon: float) -> tuple[EventModel, Floats]:
    """Fit the errors of log time, a score for the risk and one for the effect."""
    codes = _arm_codes(data)
    likelihood = AcceleratedTime(data.positive_time, data.event, data.treatment, codes)
    # The first round's errors still hold all that the covariates explain.
    for _ in range(2):
        scores, held_out = _calibrated(learn, likelihood, 1)
        likelihood.solve(scores)
    speed = scores @ [1, codes[0]]
    slope = time_per_hazard(LogNormalMixture(-speed, likelihood.errors), horizon)
    model = EventModel(
        starts=np.zeros(1),
        log_baseline=np.array([[0], [likelihood.shift / slope]]),
        risk=(speed[:, None] / slope).astype(np.float16),
        effect=((codes[1] - codes[0]) * scores[:, 1:] / slope).astype(np.float16),
        errors=likelihood.errors,
        slope=slope,
    )
    return model, held_out @ [1, codes[0]]


def time_per_hazard(law: Law, horizon: float) -> float:
    """Find the log time ratio that gains as much mean RMST as a unit of log hazard ratio, if both are small.

    Lowering the log hazard by d gains d int_0^h -S log S dt, and raising log time by d gains d E[T; T <= h].
    For a Weibull law their ratio is 1 / shape, which is the exact conversion.
    """
    times = horizon * (np.arange(200) + 0.5) / 200
    by_hazard = horizon * np.mean([entr(law.survival(time)).mean() for time in times])
    by_time = np.mean(law.restricted_mean(horizon) - horizon * law.survival(horizon))
    return float(by_hazard / by_time)


def interval_starts(times: Floats, count: int) -> Floats:
    """Start up to `count` intervals, which hold about equal numbers of `times` and end at one of them."""
    ends = np.quantile(times, np.arange(1, count) / count, method="lower")
    return np.union1d(0.0, ends[ends < times.max()])


def _arm_codes(data: SurvivalData) -> Floats:
    """The arms, centred and scaled so that the risk and the effect are learned nearly independently."""
    share = data.treatment.mean()
    return np.asarray(0.7 * (np.array([0, 1]) - share) / math.sqrt(share * (1 - share)))


def _calibrated(learn: Learn, likelihood: Likelihood, effect_column: int) -> tuple[Floats, Floats]:
    """Learn centred scores, and scale the risk's and the effect's level by their held-out calibration slopes.

    One stopping time serves all the scores, so these two may have been shrunk too much or too little.
    The effect's is never lowered, or its trend over time would come to outweigh it.
    """
    scores, held_out = learn(likelihood)
    if not np.ptp(scores, axis=0).all():
        raise InputError(TOO_ALIKE)
    everyone = np.ones(len(scores), dtype=bool)

    def multipliers(slopes: Floats) -> Floats:
        factors = np.ones(likelihood.outputs)
        factors[[0, effect_column]] = slopes
        return factors

    def loss(slopes: Floats) -> float:
        return float(likelihood.evaluate(held_out * multipliers(slopes), everyone).loss.sum())

    slopes = minimize(loss, np.ones(2), bounds=[(0.5, 2), (1, 2)]).x
    return (scores - scores.mean(axis=0)) * multipliers(slopes), held_out
