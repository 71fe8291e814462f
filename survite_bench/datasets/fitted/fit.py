"""Fit a teacher to a real cohort's outcomes, assignment and censoring."""

import math
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import ndtri
from threadpoolctl import threadpool_limits

from survite_bench.arrays import Floats
from survite_bench.core.concordance import concordance
from survite_bench.core.data import ARMS, SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.core.kaplan_meier import kaplan_meier
from survite_bench.datasets.fitted.events import (
    TOO_ALIKE,
    Learn,
    fit_accelerated_time,
    fit_hazards,
    interval_starts,
)
from survite_bench.datasets.fitted.learners import Learner, cross_fit, network, regression, trees
from survite_bench.datasets.fitted.likelihoods import Likelihood, Logistic, PiecewiseHazard
from survite_bench.datasets.fitted.model import EventModel, FittedModel
from survite_bench.datasets.parts.real import RARE, RealCohort, complete_numbers
from survite_bench.seeds import stream

FEWEST_PATIENTS, FEWEST_EVENTS, FEWEST_IN_ARM, FEWEST_EVENTS_IN_ARM = 200, 50, 30, 10
FEWEST_COMPETING = 20
# The outcome model trains at least this long, so that its contrast has a shape even in a cohort with
# little signal.
LEAST_STEPS = 10
# Every patient has at least this chance of remaining uncensored until the horizon.
LEAST_FOLLOWED = 0.1


class Teacher(NamedTuple):
    """How a teacher learns, whether it sees covariates' ranks or their values, and what it models."""

    learner: Learner
    sees_ranks: bool
    fit_event: Callable[[SurvivalData, Learn, float], tuple[EventModel, Floats]]


TEACHERS = {
    "trees": Teacher(trees, True, fit_hazards),
    "network": Teacher(network, True, fit_hazards),
    "aft": Teacher(regression, False, fit_accelerated_time),
}


def fit_model(cohort: RealCohort, teacher: str) -> FittedModel:
    """Fit the teacher to the cohort. The result is the same on one machine, but may differ on another."""
    data, (learner, sees_ranks, fit_event) = cohort.data, TEACHERS[teacher]
    _require_enough(cohort)
    features, horizon = _features(data.X, sees_ranks), choose_horizon(data)
    if not features.shape[1]:
        raise InputError(TOO_ALIKE)

    def learn(purpose: str, least_steps: int, likelihood: Likelihood) -> tuple[Floats, Floats]:
        with threadpool_limits(1):
            return cross_fit(learner, features, likelihood, stream(0, teacher, purpose), least_steps)

    event, held_out = fit_event(data, partial(learn, "outcome", LEAST_STEPS), horizon)
    competing = None
    if data.competing.any():
        competing, _ = fit_hazards(data.other_cause(), partial(learn, "competing", LEAST_STEPS), horizon)
    assignment: Floats = np.zeros(len(data))
    if cohort.allocation is None:
        assignment = learn("assignment", 0, Logistic(data.treatment))[0][:, 0]
    censoring, times, hazard = _fit_censoring(data.any_event(), horizon, partial(learn, "censoring", 0))
    return FittedModel(
        **vars(event),
        assignment=(assignment - assignment.mean()).astype(np.float16),
        censoring=censoring.astype(np.float16),
        censoring_times=times,
        censoring_hazard=hazard,
        horizon=horizon,
        concordance=concordance(data.time, data.event, held_out, horizon),
        competing=competing,
    )


def choose_horizon(data: SurvivalData) -> float:
    """Find a late time that follow-up supports well, to two significant digits.

    It lies just before a fifth of either arm is left at risk, or the chance of remaining uncensored falls
    to a half, whichever comes first.
    """
    time = data.positive_time
    uncensored = kaplan_meier(time, ~data.censored, reverse=True)
    at_risk = [np.quantile(time[data.treatment == arm], 0.8, method="lower") for arm in (0, 1)]
    limit = 0.999 * min(*at_risk, *uncensored.times[uncensored.survival < 0.5][:1])
    unit = 10.0 ** (math.floor(math.log10(limit)) - 1)
    return float(f"{math.floor(limit / unit) * unit:.2g}")


def _fit_censoring(data: SurvivalData, horizon: float, learn: Learn) -> tuple[Floats, Floats, Floats]:
    """Proportional hazards of censoring: each patient's score, and times with the cumulative baseline."""
    time, everyone = data.positive_time, np.ones(len(data), dtype=bool)
    if data.event.all():
        return np.zeros(len(data)), np.array([0, np.inf]), np.zeros(2)
    # The last time ends follow-up for everyone, so censoring then is no part of the hazard.
    end = time.max()
    leaves = ~data.event & (time < end)
    if not leaves.any():
        return np.zeros(len(data)), np.array([0, end]), np.zeros(2)
    before_first = np.max(time[time < time[leaves].min()], initial=0)
    starts = np.union1d(interval_starts(time[leaves], 32), [before_first, time[leaves].max()])
    model = PiecewiseHazard(
        time, leaves, np.zeros(len(data), dtype=int), starts, np.ones((1, 1, len(starts)))
    )
    scores, times = learn(model)[0], np.append(starts, end)
    # Capping some scores raises the baseline, which lowers the cap. A few rounds settle both.
    for _ in range(20):
        scores = scores - scores.mean()
        hazard = np.r_[0, np.cumsum(model.baseline(scores, everyone)[0] * np.diff(times))]
        scores = np.minimum(scores, math.log(-math.log(LEAST_FOLLOWED) / np.interp(horizon, times, hazard)))
    return scores[:, 0], times, hazard


def _features(X: pd.DataFrame, ranks: bool) -> Floats:
    """Each column's values, or the normal quantiles of its ranks, standardised and clipped at 3.

    A column with many blanks also gets an indicator of them, which is all that a tick box holds.
    """
    from scipy.stats import rankdata  # slow to import, and stored teachers do not need it

    blank = X.isna()
    columns = np.column_stack([complete_numbers(X), blank.loc[:, blank.mean().between(RARE, 1 - RARE)]])
    scores = ndtri((rankdata(columns, axis=0) - 0.5) / len(X)) if ranks else columns
    return np.asarray(np.clip((scores - scores.mean(axis=0)) / scores.std(axis=0), -3, 3))


def _require_enough(cohort: RealCohort) -> None:
    data, start = cohort.data, f"{cohort.description} is too small to learn outcomes from:"
    advice = "The data set `cohort` puts simulated outcomes on a smaller table's covariates."
    if len(data) < FEWEST_PATIENTS or data.event.sum() < FEWEST_EVENTS:
        raise InputError(
            f"{start} it has {len(data)} patients and {data.event.sum()} events, and needs "
            f"{FEWEST_PATIENTS} and {FEWEST_EVENTS}. {advice}"
        )
    if 0 < data.competing.sum() < FEWEST_COMPETING:
        raise InputError(
            f"{start} it has {data.competing.sum()} competing events, and needs {FEWEST_COMPETING}. "
            'To count so few as censoring, set `competing` to "none".'
        )
    for arm, name in enumerate(ARMS):
        events = data.event[data.treatment == arm]
        if len(events) < FEWEST_IN_ARM or events.sum() < FEWEST_EVENTS_IN_ARM:
            raise InputError(
                f"{start} the {name} arm has {len(events)} patients and {events.sum()} events, and each arm "
                f"needs {FEWEST_IN_ARM} and {FEWEST_EVENTS_IN_ARM}. {advice}"
            )
