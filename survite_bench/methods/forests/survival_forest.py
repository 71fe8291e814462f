"""An honest survival forest with the fast log-rank split."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveInt

from survite_bench.arrays import Floats
from survite_bench.core.curves import Curves
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context, CurveMethod
from survite_bench.forest import HazardForest, TimeGrid
from survite_bench.seeds import derive


@dataclass(eq=False, repr=False)
class SurvivalForest(CurveMethod):
    """Estimate each arm's survival curve given x, by a forest of honest log-rank trees (Athey et al. 2019).

    A curve is Kaplan-Meier's among the patient's neighbours in the forest.

    Parameters
    ----------
    trees : int
        In all: with `per_arm`, each arm gets half.
    leaf_size : int
        How many splitting rows a leaf needs.
    per_arm : bool
        Grow a forest for each arm. Otherwise treatment is one more covariate.
    """

    search_space: ClassVar = {
        "leaf_size": (5, 10, 20, 40),
        "per_arm": (False, True),
    }

    trees: PositiveInt = 1000
    leaf_size: PositiveInt = 5
    per_arm: bool = False

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features = np.column_stack([self.prepare(data, context), data.treatment])
        grid = TimeGrid.of(data.time, data.event, context.estimand.truncation_time)
        groups = [data.treatment == arm for arm in (0, 1)] if self.per_arm else [np.ones(len(data), bool)]
        self.times_ = grid.times
        trees = max(self.trees // len(groups), 1)
        self.forests_ = [
            HazardForest(trees, self.leaf_size, derive(context.seed, str(group)), context.threads).fit(
                features[rows], grid.events.of_rows(rows)
            )
            for group, rows in enumerate(groups)
        ]
        return self

    def curves(self, features: Floats, arm: int) -> Curves:
        forest = self.forests_[arm % len(self.forests_)]
        hazards = forest.hazards(np.column_stack([features, np.full(len(features), arm)]))
        return Curves(self.times_, np.cumprod(1 - hazards, axis=1))
