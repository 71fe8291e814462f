"""SurvivalBoost, from its authors' package hazardous: ``pip install hazardous``."""

from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt

import survite_bench as sb
from survite_bench.arrays import Floats, Integers
from survite_bench.core.estimands import ESTIMAND_KINDS
from survite_bench.seeds import derive

KNOTS = 16
# The library refits its boosters at every iteration, and each refit bins every column anew. For a column of
# over 255 values that takes nine tenths of the time, so covariates and times come rounded to this many.
LEVELS = 128


class _EvenTimes(np.random.RandomState):
    """A stream whose uniform draws, the library's random times, fall on an even grid."""

    def uniform(self, low: Any = 0.0, high: Any = 1.0, size: Any = None) -> Any:
        return low + (high - low) * (self.randint(LEVELS, size=size) + 0.5) / LEVELS


class SurvivalBoost(sb.CurveMethod):
    """Estimate effects from ``hazardous.SurvivalBoost``, with treatment as a covariate.

    Boosted trees classify a patient's state at random times, with weights for censoring. It models a
    competing event itself, and is the example of a plugin that declares so.

    Parameters
    ----------
    n_iter, learning_rate, max_leaf_nodes, min_samples_leaf, ipcw_strategy
        The library's parameters of those names.

    References
    ----------
    Alberge, Maladiere, Grisel, Abecassis and Varoquaux (2025). Survival models: proper scoring rule and
    stochastic optimization with competing risks. AISTATS.
    """

    estimands = ESTIMAND_KINDS
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "learning_rate": (0.03, 0.05, 0.08),
        "max_leaf_nodes": (16, 31),
        "min_samples_leaf": (25, 50, 100),
    }

    def __init__(
        self,
        n_iter: PositiveInt = 100,
        learning_rate: PositiveFloat = 0.05,
        max_leaf_nodes: Annotated[int, Field(ge=2)] = 31,
        min_samples_leaf: PositiveInt = 50,
        ipcw_strategy: Literal["alternating", "kaplan-meier"] = "alternating",
    ) -> None:
        self.n_iter = n_iter
        self.learning_rate = learning_rate
        self.max_leaf_nodes = max_leaf_nodes
        self.min_samples_leaf = min_samples_leaf
        self.ipcw_strategy = ipcw_strategy

    def fit(self, data: sb.SurvivalData, context: sb.Context) -> Self:
        if find_spec("hazardous") is None:
            raise sb.Unavailable("This method needs hazardous. Install it with `pip install hazardous`.")
        import hazardous

        features, seed = self.prepare(data, context), derive(context.seed, "survival boost")
        self.edges_ = np.quantile(features, np.arange(1, LEVELS) / LEVELS, axis=0, method="lower").T
        # The library gives its boosters no seed. On large tables they draw rows from NumPy's global stream.
        np.random.seed(seed)  # noqa: NPY002
        settings = {**self.get_params(), "show_progressbar": False, "random_state": _EvenTimes(seed)}
        outcome = {"event": data.event + 2 * data.competing, "duration": data.time}
        self.model_ = hazardous.SurvivalBoost(**settings).fit(self._design(features, data.treatment), outcome)
        stop = min(self.estimand_.truncation_time, self.follow_up_.end)
        quantiles = np.quantile(data.time[data.event], np.linspace(0, 1, KNOTS))
        self.times_ = np.unique(np.r_[np.linspace(0, stop, KNOTS), quantiles])
        return self

    def curves(self, features: Floats, arm: int) -> sb.Curves:
        incidence = self.model_.predict_cumulative_incidence(self._design(features, arm), self.times_)[:, 1]
        # Each time is classified apart, so an incidence may dip. Sorting makes it rise.
        return sb.Curves(self.times_, 1 - np.sort(incidence, axis=1), steps=False)

    def _design(self, features: Floats, arm: int | Integers) -> Floats:
        levels = map(np.searchsorted, self.edges_, features.T)
        return np.column_stack([*levels, np.full(len(features), arm)]).astype(float)
