"""The causal survival forest of Cui, Kosorok, Sverdrup, Wager and Zhu (2023)."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PositiveInt
from scipy.special import ndtri

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context, in_blocks, upper_quantile
from survite_bench.forest import RatioForest
from survite_bench.methods.forests.base import KnownPropensity, ScoreMethod
from survite_bench.seeds import derive

_BIAS_ROWS = 8192


@dataclass(eq=False, repr=False)
class CausalSurvivalForest(ScoreMethod):
    """Estimate the effect on the RMST, survival probability or mean, given x, by a causal survival forest.

    It assumes that the covariates hold every confounder, that both arms are possible for every patient, and
    that censoring is independent of survival given the covariates and the arm.

    At each x it solves ``sum_i a_i(x) (W_i - e_i) (Y_i - m_i - effect(x) (W_i - e_i)) = 0``. W is the
    treatment, Y the censoring-robust outcome, e the propensity, m the mean outcome, and a(x) the weights of
    an honest forest that splits where the effect differs.

    Parameters
    ----------
    trees : int
        Intervals need more trees than effects do. As in grf, each of the forests behind Y, e and m has a
        quarter as many, from 50 to 500.
    leaf_size : int
        How many splitting rows of each arm a leaf needs.
    propensity : float or str, optional
        The known probability of treatment, or the name of the covariate that holds it.

    Attributes
    ----------
    bias_ : float
        The allowance for smoothing bias: the root mean square gap between the forest's out-of-bag effects
        and the outcome model's held-out effects.
    """

    search_space: ClassVar = {"leaf_size": (5, 10, 20, 40, 80)}

    trees: PositiveInt = 2000
    leaf_size: PositiveInt = 5
    propensity: KnownPropensity = None

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features = self.prepare(data, context)
        scores = self.scores(data, context, trees=min(max(self.trees // 4, 50), 500))
        self.forest_ = RatioForest(
            self.trees, self.leaf_size, derive(context.seed, "effect"), context.threads
        )
        residual = scores.treatment_residual
        self.forest_.fit(features, residual * scores.outcome_residual, residual**2, data.treatment)
        # The outcome model smooths in other ways, so its distance from the forest gauges the forest's bias.
        rows = slice(None, None, math.ceil(len(data) / _BIAS_ROWS))
        gap = self.forest_.predict(features[rows], out_of_bag=rows) - np.diff(scores.outcome[rows])[:, 0]
        self.bias_ = float(np.sqrt(np.mean(gap**2)))
        return self

    def predict_ite(self, X: Any) -> Floats:
        features = self.encode(X)
        return self.forest_.predict(features)

    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Give limits for the effect, of shape (n, 2), that allow for variance and for smoothing bias.

        The allowance is the same for every row, so `level` is aimed at on average over patients.
        """
        features = self.encode(X)
        effect = self.forest_.predict(features)
        margin = ndtri(upper_quantile(level)) * np.hypot(
            in_blocks(self.forest_.standard_errors, features), self.bias_
        )
        return np.column_stack([effect - margin, effect + margin])
