"""One effect for everyone: the baseline that a method of individual effects has to beat."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal, Self

import numpy as np
from pydantic import PositiveInt

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context
from survite_bench.methods.forests.base import KnownPropensity, ScoreMethod
from survite_bench.nuisance import average_effects


@dataclass(eq=False, repr=False)
class AverageEffect(ScoreMethod):
    """Estimate the average effect by balanced doubly robust scores, and predict it for every patient.

    It assumes no hidden confounding, and censoring that is independent of survival given the covariates and
    the arm. Unlike the reference row ``constant``, it does not know the truth. See Robins et al. (1994).

    Parameters
    ----------
    weighting : "equal" or "overlap"
        "equal" gives the cohort's average. "overlap" weights a patient by ``e (1 - e)``, for propensity e,
        which is steadier where an arm is rare.
    trees : int
        The size of each forest behind the scores.
    propensity : float or str, optional
        The known probability of treatment, or the name of the covariate that holds it.

    Attributes
    ----------
    estimate_ : Estimate
        The average, with its standard error and interval. The interval is not one for a patient's effect,
        so there is no ``predict_interval``.
    effects_ : AverageEffects
        Also the effects on a competing event and on any event, and any cautions.
    """

    version = 2
    search_space: ClassVar = {"weighting": ("equal", "overlap")}

    weighting: Literal["equal", "overlap"] = "equal"
    trees: PositiveInt = 100
    propensity: KnownPropensity = None

    def fit(self, data: SurvivalData, context: Context) -> Self:
        self.prepare(data, context)
        settings = context.estimand, context.seed, context.threads, self.trees
        known, overlap = self.known_propensity(data), self.weighting == "overlap"
        self.effects_ = average_effects(data, *settings, propensity=known, overlap=overlap)
        self.estimate_ = self.effects_.cause
        return self

    def predict_ite(self, X: Any) -> Floats:
        return np.full(len(self.encode(X)), self.estimate_.value)
