"""The R-learner with the lasso (Nie and Wager 2021), with a censoring-robust outcome."""

from dataclasses import dataclass
from typing import Any, ClassVar, Self

from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.core.method import Context, in_blocks
from survite_bench.methods.forests.base import KnownPropensity, ScoreMethod
from survite_bench.nuisance.additive import FOLDS, AdditiveBasis
from survite_bench.seeds import derive


@dataclass(eq=False, repr=False)
class RLasso(ScoreMethod):
    """Estimate the effect given x by the lasso on the loss of `double_ml`, whose assumptions it shares.

    Cross-validation sets the penalty, which does not apply to the average effect.

    Parameters
    ----------
    splines : bool
        Let the effect bend at each covariate's quartiles. If false, it is linear.
    ranks : bool
        Replace each measurement by the normal score of its rank.
    propensity : float or str, optional
        The known probability of treatment, or the name of the covariate that holds it.
    """

    search_space: ClassVar = {"splines": (True, False), "ranks": (True, False)}

    splines: bool = True
    ranks: bool = False
    propensity: KnownPropensity = None

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features, scores = self.prepare(data, context, self.ranks), self.scores(data, context)
        response, weight = scores.outcome_residual / scores.treatment_residual, scores.treatment_residual**2
        self.basis_ = AdditiveBasis().fit(features, weight)
        self.lasso_ = cross_validated_lasso(self._design(features), response, context.seed, weight)
        return self

    def predict_ite(self, X: Any) -> Floats:
        return in_blocks(lambda features: self.lasso_.predict(self._design(features)), self.encode(X))

    def _design(self, features: Floats) -> Floats:
        return self.basis_.transform(features) if self.splines else features


def cross_validated_lasso(design: Floats, response: Floats, seed: int, weight: Floats | None = None) -> Any:
    """Fit the lasso with an intercept, at the penalty whose held-out squared error is least."""
    if len(design) < FOLDS:
        raise InputError(
            f"Cross-validating the lasso needs {FOLDS} patients, but it was given {len(design)}."
        )
    folds = KFold(FOLDS, shuffle=True, random_state=derive(seed, "lasso"))
    return LassoCV(alphas=30, eps=0.01, cv=folds, max_iter=20_000).fit(design, response, weight)
