"""What the methods that are built on doubly robust scores have in common."""

from functools import partial
from typing import Annotated, ClassVar, TypeAlias

from pydantic import Field

from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import unknown
from survite_bench.core.estimands import ESTIMAND_KINDS
from survite_bench.core.method import Context, Method
from survite_bench.core.shared_work import shared
from survite_bench.nuisance import RobustScores, robust_scores

KnownPropensity: TypeAlias = Annotated[float, Field(gt=0, lt=1)] | str | None


class ScoreMethod(Method):
    """A method that starts from `robust_scores`.

    Attributes
    ----------
    propensity : float or str or None
        The known probability of treatment, or the name of the covariate that holds it.
    """

    estimands: ClassVar[tuple[str | type, ...]] = ESTIMAND_KINDS
    mean_definition: ClassVar[str] = "the doubly robust RMST at the end of follow-up"
    propensity: KnownPropensity

    def scores(self, data: SurvivalData, context: Context, trees: int = 500) -> RobustScores:
        """Score the training rows. The trials of a tuning run do so once between them."""
        known = self.propensity
        if isinstance(known, str):
            if known not in data.X:
                raise unknown("propensity column", known, data.X)
            known = data.X[known].to_numpy()
        settings = context.estimand, context.seed, context.threads, trees
        compute = partial(robust_scores, data, *settings, propensity=known)
        return shared(data, (robust_scores, settings, self.propensity), compute)
