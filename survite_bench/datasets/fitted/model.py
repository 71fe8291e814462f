"""What a teacher learned from a cohort, in the form in which it is shipped."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.datasets.parts.cohort_table import COHORTS
from survite_bench.datasets.parts.real import RealCohort

RISK_TERMS, EFFECT_TERMS = 3, 2


def time_basis(intervals: int) -> Floats:
    """Give a level, a trend and a bend across the intervals, as Legendre polynomials. Shape (3, k).

    The later terms are smaller, so that a teacher learns them more slowly than the level.
    """
    position = (2 * np.arange(intervals) + 1) / intervals - 1
    return np.array([np.ones(intervals), position, 0.75 * (3 * position**2 - 1) / 2])


@dataclass(frozen=True, kw_only=True)
class EventModel:
    """One event's baselines, and a few scores for each of a cohort's n patients.

    The scores are functions of the covariates alone, have mean 0, and are rounded to half precision.

    Attributes
    ----------
    starts : array of shape (k,)
        The starts of the intervals in which hazards are constant. The last interval has no end.
    log_baseline : array of shape (2, k)
        Each arm's log hazards for a patient whose scores are 0.
    risk, effect : arrays of shape (n, 3) and (n, 2)
        The weights of `time_basis` in the control arm's log hazard, and in the log hazard ratio.
    errors, slope : optional
        Those of `AcceleratedOutcome`, for a model of time. It has one interval and one weight, and its "log
        hazards" are that outcome's risks.
    """

    starts: Floats
    log_baseline: Floats
    risk: Floats
    effect: Floats
    errors: Floats | None = None
    slope: float = 1.0

    def control(self) -> Floats:
        """Give the control arm's log hazards. Shape (n, k)."""
        return np.asarray(self.log_baseline[0] + self._over_time(self.risk))

    def log_hazard_ratio(
        self, mean: float | None = None, spread: float | None = None, horizon: float = np.inf
    ) -> Floats:
        """Give the effect, of shape (n, k): as fitted, or with another mean or spread before `horizon`."""
        level = self.log_baseline[1] - self.log_baseline[0] if mean is None else mean
        deviation = self._over_time(self.effect)
        if spread is None:
            return level + deviation
        deviation -= deviation.mean(axis=0)
        # The intervals hold equal numbers of the cohort's events, so they weigh equally.
        return np.asarray(level + deviation * (spread / deviation[:, self.starts < horizon].std()))

    def _over_time(self, scores: Floats) -> Floats:
        # Term by term, because the rounding of a matrix product depends on the linear algebra library.
        terms = zip(scores.T.astype(float), time_basis(len(self.starts)), strict=False)
        return np.asarray(sum(np.outer(score, term) for score, term in terms))


@dataclass(frozen=True, kw_only=True)
class FittedModel(EventModel):
    """The model of the event of interest, with those of all else that happened. It holds no patient's record.

    Attributes
    ----------
    assignment : array of shape (n,)
        The logit of the chance of treatment, up to a constant.
    censoring : array of shape (n,)
        The log hazard ratio for censoring.
    censoring_times, censoring_hazard : arrays of shape (c,)
        The baseline cumulative hazard of censoring, at times from 0 to the end of follow-up.
    horizon : float
        A time that the cohort's follow-up supports well.
    concordance : float
        Harrell's index of the first risk score, on real patients whom the teacher had not seen.
    competing : EventModel, optional
        The competing event's own hazards.
    """

    assignment: Floats
    censoring: Floats
    censoring_times: Floats
    censoring_hazard: Floats
    horizon: float
    concordance: float
    competing: EventModel | None = None


def checksum(data: SurvivalData) -> str:
    """Hash a cohort's numbers and their order, to tie a shipped model to the table that it came from."""
    outcome = data.event + 2 * data.competing
    numbers = np.column_stack([data.X, data.treatment, data.time, outcome]).astype("<f8", order="C")
    return hashlib.sha256(numbers.tobytes()).hexdigest()


def _path(cohort: RealCohort, teacher: str) -> Path:
    return Path(__file__).with_name("models") / f"{cohort.name}.{teacher}.npz"


def save_shipped(model: FittedModel, cohort: RealCohort, teacher: str) -> None:
    """Write a model into the package."""
    arrays = {name: value for name, value in vars(model).items() if value is not None}
    if competing := arrays.pop("competing", None):
        arrays |= {f"competing.{name}": value for name, value in vars(competing).items() if value is not None}
    np.savez_compressed(_path(cohort, teacher), checksum=checksum(cohort.data), **arrays)


def load_shipped(cohort: RealCohort, teacher: str) -> FittedModel:
    """Read the model that the package ships, if it was fitted to this very table."""
    with np.load(_path(cohort, teacher)) as stored:
        arrays = {name: stored[name][()] for name in stored}
    if arrays.pop("checksum") != checksum(cohort.data):
        raise InputError(
            f"The table of {cohort.name!r} is not the one that the teachers were fitted to. "
            f"Install the version that they were: pip install {COHORTS[cohort.name].requirement}"
        )
    competing = {name.partition(".")[2]: arrays.pop(name) for name in list(arrays) if "." in name}
    return FittedModel(**arrays, competing=EventModel(**competing) if competing else None)
