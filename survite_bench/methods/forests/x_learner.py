"""The X-learner of Kunzel et al. (2019), with a censoring-robust outcome."""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveInt

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context, in_blocks
from survite_bench.forest import RatioForest
from survite_bench.methods.forests.base import KnownPropensity, ScoreMethod
from survite_bench.methods.forests.r_lasso import cross_validated_lasso
from survite_bench.nuisance.additive import AdditiveBasis
from survite_bench.seeds import derive


@dataclass(eq=False, repr=False)
class XLearner(ScoreMethod):
    """Estimate the effect given x from each patient's outcome and their predicted one in the other arm.

    That difference is regressed on x in each arm. With e the propensity, the effect is e times the controls'
    regression plus 1 - e times the treated's. It is not doubly robust: a wrong model of survival biases it.

    Parameters
    ----------
    trees, leaf_size : int
        The size of each honest forest, and how many splitting rows its leaves need.
    forest_share : float
        The forest's weight in each regression. The rest goes to a cross-validated lasso on splines.
    ranks : bool
        Replace each measurement by the normal score of its rank.
    propensity : float or str, optional
        The known probability of treatment, or the name of the covariate that holds it.
    """

    search_space: ClassVar = {
        "leaf_size": (10, 20, 40),
        "forest_share": (0.25, 0.5, 0.75),
    }

    trees: PositiveInt = 500
    leaf_size: PositiveInt = 20
    forest_share: Annotated[float, Field(ge=0, le=1)] = 0.5
    ranks: bool = False
    propensity: KnownPropensity = None

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features, scores = self.prepare(data, context, self.ranks), self.scores(data, context)
        control, treated = scores.outcome.T
        imputed = np.where(data.treatment, scores.robust_outcome - control, treated - scores.robust_outcome)

        def forest(features: Floats, response: Floats) -> RatioForest:
            model = RatioForest(self.trees, self.leaf_size, derive(context.seed, "effect"), context.threads)
            return model.fit(features, response, np.ones(len(response)))

        arms = data.treatment == 0, data.treatment == 1
        self.basis_ = AdditiveBasis().fit(features)
        design = self.basis_.transform(features)
        self.lassos_ = [cross_validated_lasso(design[rows], imputed[rows], context.seed) for rows in arms]
        self.forests_ = [forest(features[rows], imputed[rows]) for rows in arms]
        # The scores know only the training rows' propensities, which this carries to new patients.
        self.propensity_ = forest(features, scores.propensity)
        return self

    def predict_ite(self, X: Any) -> Floats:
        return in_blocks(self._effect, self.encode(X))

    def _effect(self, features: Floats) -> Floats:
        design, propensity = self.basis_.transform(features), self.propensity_.predict(features)
        from_controls, from_treated = (
            self.forest_share * forest.predict(features) + (1 - self.forest_share) * lasso.predict(design)
            for forest, lasso in zip(self.forests_, self.lassos_, strict=True)
        )
        return np.asarray(propensity * from_controls + (1 - propensity) * from_treated)
