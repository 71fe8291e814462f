"""Real randomised trials, confounded by rejection sampling and scored on held-out patients."""

import math
from functools import lru_cache
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy.special import expit, logit

from survite_bench.arrays import Floats
from survite_bench.core.columns import as_numbers, column_kind
from survite_bench.core.dataset import Draw
from survite_bench.core.errors import InputError, unknown
from survite_bench.core.estimands import RMST, Estimand, TimeLost
from survite_bench.core.randomised import HELD_OUT_SHARE, RandomisedTrial, RandomisedTruth
from survite_bench.datasets.parts.own_file import OwnFile
from survite_bench.datasets.parts.real import RealCohort
from survite_bench.datasets.parts.trials import CONFOUNDERS, built_in_trial, require_randomised
from survite_bench.seeds import stream

FEWEST_PATIENTS = 150
FEWEST_EVENTS = 10
_VALIDATION_SHARE = 0.15
# Confounding leaves few patients in an arm, and some of them must still be followed at the horizon.
_SHARE_FOLLOWED = 0.25


class Trial(OwnFile, RandomisedTrial):
    """A real randomised trial, made observational for training and kept randomised for scoring.

    Each replicate holds out a third of the patients. Of the others, it keeps each with a chance in
    proportion to the target probability of their arm over the trial's (Keith et al. 2023). That confounds the
    treatment, and leaves the covariates and each arm's outcomes distributed as they were. No outcome is
    simulated, so there is no true effect: predictions are scored against held-out patients' pseudo-outcomes.

    Parameters
    ----------
    trial : str, optional
        A built-in trial, "actg175" by default. Or give `file`, with the dials of `OwnFile`.
    allocation : float, optional
        With `file`: the trial's designed chance of the treated arm, such as 0.5.
    confounder : str, optional
        The numeric covariate on which treatment is made to depend. Name a prognostic one, before any
        result is seen. Each built-in trial has its own.
    confounding : float
        The change in the log odds of treatment for one standard deviation of the confounder's ranks.
        At 0, nobody is dropped.

    Examples
    --------
    >>> draw = Trial(trial="Rossi", confounding=0).sample(0)
    >>> len(draw.train), len(draw.validation), len(draw.test)
    (245, 43, 144)
    """

    trial: str | None = None
    allocation: Annotated[float, Field(gt=0, lt=1)] | None = None
    confounder: str | None = None
    confounding: Annotated[float, Field(ge=-4, le=4)] = 1.0

    @model_validator(mode="after")
    def _names_one_trial(self) -> Self:
        if self.file is None:
            if self.trial is not None and self.trial not in CONFOUNDERS:
                raise unknown("trial", self.trial, CONFOUNDERS)
            if self.allocation is not None:
                raise InputError("`allocation` describes a file of your own. A built-in trial knows its own.")
        elif self.trial is not None:
            raise InputError("Give `trial` or `file`, not both.")
        elif self.allocation is None:
            raise InputError(
                "With `file`, give `allocation`: the chance with which the trial randomised a patient to "
                "the treated arm, such as 0.5. For a cohort that was not randomised, use `fitted`."
            )
        elif self.confounding and self.confounder is None:
            raise InputError("With `file`, name a prognostic covariate as `confounder`.")
        return self

    @property
    def family(self) -> str:
        return self.file.stem if self.file else self.trial or "actg175"

    @property
    def summary(self) -> str:
        cohort, _ = self._randomised()
        how = f"confounded by {self._confounder}" if self.confounding else "left as randomised"
        credit = f" From {cohort.credit}." if cohort.credit else ""
        line = f"{cohort.description}: {cohort.exposure}. {len(cohort.data):,} real patients, {how}.{credit}"
        return " ".join([line, *cohort.notes])

    @property
    def default_estimand(self) -> Estimand:
        data = self._randomised()[0].data
        return (TimeLost if data.competing.any() else RMST)(data.followed_until(_SHARE_FOLLOWED))

    def sample(self, seed: int = 0) -> Draw:
        cohort, allocation = self._randomised()
        data, n = cohort.data, len(cohort.data)
        target = expit(logit(allocation) + self.confounding * self._confounder_ranks(cohort))
        ratios = np.column_stack([(1 - target) / (1 - allocation), target / allocation])
        chance = ratios[np.arange(n), data.treatment] / ratios.max()
        # A file's name stays out of the seeds, so that renaming it changes no draw.
        name = "file" if self.file else self.family
        held_out, others = np.split(stream(seed, name, "split").permutation(n), [round(HELD_OUT_SHARE * n)])
        accepted = stream(seed, name, "rejection").random(n) < chance
        validation, train = np.split(others, [round(_VALIDATION_SHARE * len(others))])
        parts = [
            np.sort(rows) for rows in (train[accepted[train]], validation[accepted[validation]], held_out)
        ]
        rows = np.concatenate(parts)
        target[held_out] = allocation
        truth = RandomisedTruth.of(
            target[rows], lambda estimand: _pseudo_outcomes(cohort, allocation, estimand)[rows]
        )
        train, validation, test = np.split(np.arange(len(rows)), np.cumsum([len(parts[0]), len(parts[1])]))
        return Draw(data.take(rows), truth, train, validation, test)

    @property
    def _confounder(self) -> str:
        return self.confounder or CONFOUNDERS[self.family]

    def _randomised(self) -> tuple[RealCohort, float]:
        """Read the trial, and give its designed chance of treatment."""
        if self.allocation is not None:
            return _usable(self.read_file(), self.allocation), self.allocation
        cohort = built_in_trial(self.family)
        assert cohort.allocation is not None
        return cohort, cohort.allocation

    def _confounder_ranks(self, cohort: RealCohort) -> Floats:
        """Standardise the confounder's ranks, so that no extreme value makes a treatment certain."""
        X = cohort.data.X
        if not self.confounding:
            return np.zeros(len(X))
        if self._confounder not in X:
            raise unknown("confounder among the covariates:", self._confounder, X.columns)
        if column_kind(X[self._confounder]) != "number":
            raise InputError(f"The confounder {self._confounder!r} must hold numbers. Choose another.")
        ranks = pd.Series(as_numbers(X[self._confounder])).rank()
        return np.asarray(((ranks - ranks.mean()) / ranks.std()).fillna(0))


@lru_cache(maxsize=16)
def _usable(cohort: RealCohort, allocation: float) -> RealCohort:
    """Check a user's trial once."""
    data = cohort.data
    events = int(np.bincount(data.treatment, data.event).min())
    if len(data) < FEWEST_PATIENTS or events < FEWEST_EVENTS:
        raise InputError(
            f"{cohort.description} is too small to split: it has {len(data)} patients, and {events} events "
            f"in one arm. It needs {FEWEST_PATIENTS} patients, and {FEWEST_EVENTS} events in each arm."
        )
    require_randomised(cohort, allocation)
    return cohort


@lru_cache(maxsize=64)
def _pseudo_outcomes(cohort: RealCohort, allocation: float, estimand: Estimand) -> Floats:
    """Score the whole trial once, each patient by models of survival and censoring that did not see them."""
    from survite_bench.nuisance import robust_scores

    if math.isinf(estimand.truncation_time):
        raise InputError(
            "A trial does not show the unrestricted mean, since patients outlive its follow-up. "
            "Choose an RMST or a survival probability."
        )
    return robust_scores(cohort.data, estimand, seed=0, propensity=allocation).pseudo_outcome
