"""Log-normal accelerated failure time BART, from R's package BART.

``_r.py`` passes the task to ``bart_aft.R``. ``Rscript`` must be on the PATH::

    micromamba create -y -p DIR -c conda-forge r-base r-bart
"""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from sklearn.linear_model import LogisticRegression

import survite_bench as sb
from methods._r import run_r
from survite_bench.arrays import Floats
from survite_bench.core.method import upper_quantile
from survite_bench.forest import RatioForest
from survite_bench.seeds import derive

SCRIPT = Path(__file__).with_suffix(".R")


class BartAFT(sb.Method):
    """Estimate the effect given x by ``BART::abart``, with the treatment and its propensity as covariates.

    Log time is a sum of trees plus normal noise, so time is log-normal. Hu et al. favour nonparametric
    errors, which ``abart`` lacks. The effect is the posterior mean of the two arms' difference in the
    estimand, and the interval is between its posterior quantiles. The propensity is the mean of a ridge
    logistic regression's and an honest forest's.

    Parameters
    ----------
    trees : int
        abart's ``ntree``.
    k : float
        abart's ``k``. The larger it is, the more the leaves are shrunk.
    draws, burn_in : int
        How many iterations of the sampler are kept, and how many are discarded before them.
    censored_sigma : bool
        abart draws the noise's standard deviation as if censored times were event times, which can
        inflate it by half. If this is true, three short pilot runs estimate it by the censored likelihood,
        and the main run holds it there. If false, abart runs as it is.

    References
    ----------
    Hu, Ji and Li (2021). Estimating heterogeneous survival treatment effect in observational data using
    machine learning. Statistics in Medicine 40, 4691-4713.
    """

    mean_definition = "the log-normal model's own mean"
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "trees": (25, 50, 100, 200),
        "k": (1.0, 2.0, 3.0, 5.0),
        "censored_sigma": (True, False),
    }

    def __init__(
        self,
        trees: PositiveInt = 200,
        k: PositiveFloat = 2.0,
        draws: Annotated[int, Field(ge=2)] = 500,
        burn_in: PositiveInt = 250,
        censored_sigma: bool = True,
    ) -> None:
        self.trees = trees
        self.k = k
        self.draws = draws
        self.burn_in = burn_in
        self.censored_sigma = censored_sigma

    def fit(self, data: sb.SurvivalData, context: sb.Context) -> Self:
        features = self.prepare(data, context)
        self.logistic_ = LogisticRegression(C=0.1, max_iter=1000).fit(features, data.treatment)
        self.forest_ = RatioForest(200, 10, derive(context.seed, "propensity"), context.threads)
        self.forest_.fit(features, data.treatment.astype(float), np.ones(len(data)))
        self.model_ = run_r(
            SCRIPT,
            "BART",
            np.column_stack([self._with_propensity(features, out_of_bag=slice(None)), data.treatment]),
            task="fit",
            time=data.positive_time,
            event=data.event,
            seed=derive(context.seed, "bart"),
            **self.get_params(),
        )["model"]
        self._last: tuple[Floats, float, Floats] | None = None
        return self

    def predict_ite(self, X: Any) -> Floats:
        return self._summary(X, 0.95)[:, 0].copy()

    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Give pointwise posterior limits for the effect, of shape (n, 2)."""
        return self._summary(X, level)[:, 1:].copy()

    def _with_propensity(self, features: Floats, out_of_bag: slice | None = None) -> Floats:
        total = self.logistic_.predict_proba(features)[:, 1] + self.forest_.predict(features, out_of_bag)
        return np.column_stack([features, total / 2])

    def _summary(self, X: Any, level: float) -> Floats:
        """The effect and its limits. The last answer is kept, since a run asks for each in turn."""
        features = self.encode(X)
        if not len(features):
            return np.empty((0, 3))
        if self._last is None or self._last[1] != level or not np.array_equal(self._last[0], features):
            answer = run_r(
                SCRIPT,
                "BART",
                self._with_propensity(features),
                task="predict",
                model=self.model_,
                estimand=self.estimand_.kind,
                horizon=self.estimand_.truncation_time,
                upper=upper_quantile(level),
            )
            self._last = features, level, np.frombuffer(answer["summary"]).reshape(-1, 3)
        return self._last[2]
