"""scikit-survival and lifelines as a user would call them, with effects from their own curves.

Each is handed our standardised matrix for free: `library_seconds_` is the CPU time of its `fit` alone.
"""

import time
from abc import abstractmethod
from typing import Any, Self

import numpy as np
import pandas as pd
from lifelines import WeibullAFTFitter
from sksurv.ensemble import RandomSurvivalForest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import survite_bench as sb
from survite_bench.arrays import Floats
from survite_bench.seeds import derive


class _Library(sb.CurveMethod):
    @abstractmethod
    def call(self, design: Floats, data: sb.SurvivalData, seed: int) -> Any:
        """The library's fitted model."""

    def fit(self, data: sb.SurvivalData, context: sb.Context) -> Self:
        design = np.column_stack([self.prepare(data, context), data.treatment])
        start = time.process_time()
        self.model_ = self.call(design, data, context.seed)
        self.library_seconds_ = time.process_time() - start
        return self

    def curves(self, features: Floats, arm: int) -> sb.Curves:
        return self.library_curves(np.column_stack([features, np.full(len(features), arm)]))

    def library_curves(self, design: Floats) -> sb.Curves:
        survival = self.model_.predict_survival_function(design, return_array=True)
        return sb.Curves(self.model_.unique_times_, survival)


class LibraryCox(_Library):
    def call(self, design: Floats, data: sb.SurvivalData, seed: int) -> Any:
        return CoxPHSurvivalAnalysis(ties="efron").fit(design, Surv.from_arrays(data.event, data.time))


class LibraryWeibull(_Library):
    def call(self, design: Floats, data: sb.SurvivalData, seed: int) -> Any:
        table = pd.DataFrame(design).add_prefix("x").assign(time=data.positive_time, event=data.event)
        return WeibullAFTFitter().fit(table, "time", "event")

    def library_curves(self, design: Floats) -> sb.Curves:
        survival = self.model_.predict_survival_function(pd.DataFrame(design).add_prefix("x"))
        return sb.Curves(survival.index.to_numpy(), survival.to_numpy().T)


class LibraryForest(_Library):
    """The forest of `rsf`, with the same leaves and bootstrap samples, but with nothing binned."""

    def __init__(self, trees: int = 100) -> None:
        self.trees = trees

    def call(self, design: Floats, data: sb.SurvivalData, seed: int) -> Any:
        forest = RandomSurvivalForest(self.trees, min_samples_leaf=15, random_state=derive(seed, "rsf"))
        return forest.fit(design, Surv.from_arrays(data.event, data.time))
