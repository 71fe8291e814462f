"""What the methods that are built on doubly robust scores have in common."""

from functools import partial
from typing import Annotated, ClassVar, Self, TypeAlias

from pydantic import Field

from survite_bench.arrays import Floats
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
    _given: RobustScores | None = None

    def with_scores(self, scores: RobustScores) -> Self:
        """Use these held-out scores of the training rows, instead of fitting their models again."""
        self._given = scores
        return self

    def known_propensity(self, data: SurvivalData) -> float | Floats | None:
        """Read the probability of treatment that `propensity` gives, if any."""
        if not isinstance(self.propensity, str):
            return self.propensity
        if self.propensity not in data.X:
            raise unknown("propensity column", self.propensity, data.X)
        return data.X[self.propensity].to_numpy()

    def scores(self, data: SurvivalData, context: Context, trees: int = 500) -> RobustScores:
        """Score the training rows. The trials of a tuning run do so once between them."""
        settings = context.estimand, context.seed, context.threads, trees
        compute = partial(robust_scores, data, *settings, propensity=self.known_propensity(data))
        return self._given or shared(data, (robust_scores, settings, self.propensity), compute)
