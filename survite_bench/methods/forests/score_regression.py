"""The DR-learner and the R-learner (Nie and Wager 2021), which regress very noisy scores on covariates."""

from abc import abstractmethod
from dataclasses import astuple, dataclass
from functools import partial
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import PositiveFloat, PositiveInt

from survite_bench.arrays import Flags, Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context, in_blocks
from survite_bench.core.shared_work import shared
from survite_bench.forest import RatioForest
from survite_bench.methods.forests.base import KnownPropensity, ScoreMethod
from survite_bench.nuisance import RobustScores
from survite_bench.nuisance.additive import AdditiveBasis, assign_folds, blend_weights, sparse_coefficients
from survite_bench.seeds import derive


@dataclass(eq=False, repr=False)
class ScoreRegression(ScoreMethod):
    """Estimate the effect given x by weighted least squares on robust scores. A subclass writes `target`.

    It assumes no hidden confounding, and censoring that is independent of survival given the covariates and
    the arm. The regression blends a sparse additive model and an honest forest, with weights that are not
    negative and are fitted to held-out predictions.

    Parameters
    ----------
    trees : int
        The size of the last stage's forest.
    leaf_size : int
        How many splitting rows of each arm its leaves need.
    penalty : float
        A multiplier on the additive model's lasso penalty.
    propensity : float or str, optional
        The known probability of treatment, or the name of the covariate that holds it.
    """

    search_space: ClassVar = {
        "leaf_size": (5, 10, 20, 40),
        "penalty": (0.5, 1.0, 2.0),
    }

    trees: PositiveInt = 1000
    leaf_size: PositiveInt = 10
    penalty: PositiveFloat = 1.0
    propensity: KnownPropensity = None

    @abstractmethod
    def target(self, scores: RobustScores) -> tuple[Floats, Floats]:
        """Give each row's weight times its response, and its weight."""

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features = self.prepare(data, context)
        numerator, weight = self.target(self.scores(data, context))
        numerator, weight = numerator / weight.mean(), weight / weight.mean()
        self.average_ = float(numerator.mean())
        # In units of its own noise, a row's squared error is twice its negative log-likelihood.
        self.noise_ = float((numerator - weight * self.average_).std()) or 1.0
        residual = (numerator - weight * self.average_) / self.noise_
        seed = derive(context.seed, "effect")
        forest = RatioForest(self.trees, self.leaf_size, seed, context.threads)

        def grow() -> tuple[RatioForest, Floats]:
            forest.fit(features, residual, weight, data.treatment)
            return forest, forest.predict(features, out_of_bag=slice(None))

        held_out = np.empty((len(data), 2))
        # Tuning trials that differ only in `penalty` have the same forest.
        key = type(self), context.estimand, self.propensity, astuple(forest)
        self.forest_, held_out[:, 0] = shared(data, key, grow)
        self.basis_ = AdditiveBasis().fit(features, weight)
        design = self.basis_.transform(features)

        def additive(rows: Flags) -> Floats:
            loss = partial(_squared_loss, residual[rows], weight[rows])
            return sparse_coefficients(design[rows], loss, weight[rows].sum(), self.penalty)

        folds = assign_folds(data.treatment, seed)
        for fold in np.unique(folds):
            held_out[folds == fold, 1] = design[folds == fold] @ additive(folds != fold)
        self.coefficients_ = additive(np.ones(len(data), bool))
        held_out -= np.average(held_out, axis=0, weights=weight)
        self.blend_ = blend_weights(held_out, partial(_squared_loss, residual, weight))
        # Centring the blend on the training rows leaves the average effect to the scores alone.
        self.offset_ = float(np.average(self._variation(features), weights=weight))
        return self

    def predict_ite(self, X: Any) -> Floats:
        features = self.encode(X)
        return self.average_ + self.noise_ * (self._variation(features) - self.offset_)

    def _variation(self, features: Floats) -> Floats:
        additive = in_blocks(lambda block: self.basis_.transform(block) @ self.coefficients_, features)
        return self.blend_[0] * self.forest_.predict(features) + self.blend_[1] * additive


class DRLearner(ScoreRegression):
    """Estimate the effect given x by regressing the doubly robust pseudo-outcome on the covariates.

    Its mean effect over the training rows is the augmented inverse-probability estimate, which is
    consistent if either the survival model, or both the propensity and the censoring models, are right.
    The assumptions and parameters are those of `ScoreRegression`. See Kennedy (2023).
    """

    def target(self, scores: RobustScores) -> tuple[Floats, Floats]:
        return scores.pseudo_outcome, np.ones(len(scores.treatment))


class DoubleML(ScoreRegression):
    """Estimate the effect given x by regressing the outcome's residual on the treatment's (the R-learner).

    It minimises ``sum_i (Y_i - m_i - effect(x_i) (W_i - e_i))^2``, where Y is the censoring-robust outcome,
    m its mean and e the propensity. Nothing is divided by a propensity, so poor overlap harms it less than
    it does `dr_learner`. The assumptions and parameters are those of `ScoreRegression`.
    """

    def target(self, scores: RobustScores) -> tuple[Floats, Floats]:
        return scores.treatment_residual * scores.outcome_residual, scores.treatment_residual**2


def _squared_loss(residual: Floats, weight: Floats, predictor: Floats) -> tuple[float, Floats]:
    return float(predictor @ (weight * predictor / 2 - residual)), weight * predictor - residual
