"""The four simulations of Cui, Kosorok, Sverdrup, Wager and Zhu (2023)."""

import math
from functools import cache, partial
from typing import Annotated, ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import Field, model_validator
from scipy.special import expit

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.data import as_frame
from survite_bench.core.dataset import Draw, Truth
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import RMST, Estimand
from survite_bench.datasets.parts import scenarios
from survite_bench.datasets.parts.holdout import Resizable
from survite_bench.datasets.parts.knowledge import Region, TrueRegions, label_boxes
from survite_bench.datasets.parts.laws import ContinuousLaw, Poisson
from survite_bench.datasets.parts.ranges import Ranges
from survite_bench.seeds import stream
from survite_bench.simulate import Share, Size, SplitShares, assemble, random_split, value_of

COVARIATES = 15
CAPS = {1: 1.5, 2: 2.0, 3: 15.0, 4: 3.0}
_REGIONS = [Region("benefit", [{"x1": (0.3, math.inf)}]), Region("no_effect", [{"x1": (-math.inf, 0.3)}])]


class Cui(Resizable):
    """Simulate fifteen uniform covariates, and times that are capped before they are censored.

    The truth is that of the capped times, so their mean is the RMST at the cap.

    Parameters
    ----------
    scenario : {1, 2, 3, 4}
        The cap is 1.5, 2, 15 and 3 in turn.
    n : int
        Rows. By default 2,000 of them train.
    split : three floats
        The training, validation and test shares.
    test_rows : int, optional
        A test set of this size, which is the same at every `n`.
    prior_coverage, prior_error : float
        In scenario 4 only, where x1 fixes the sign of every patient's effect: the share of patients whose
        rule is revealed, and the share of those whose rule is wrong.
    """

    family: ClassVar[str] = "cui"

    scenario: Annotated[int, Field(ge=1, le=4)] = 1
    n: Size = 4000
    split: SplitShares = (0.5, 0.25, 0.25)
    prior_coverage: Share = 0.0
    prior_error: Share = 0.0

    @model_validator(mode="after")
    def _has_rules_to_reveal(self) -> Self:
        if self.scenario != 4 and (self.prior_coverage or self.prior_error):
            raise InputError(
                f"In scenario {self.scenario}, prior_coverage and prior_error can only be 0. "
                "Scenario 4 has rules to reveal."
            )
        if self.prior_error and "prior_coverage" not in self.model_fields_set:
            raise InputError("By default no rule is revealed, so none can be wrong. Set prior_coverage too.")
        return self

    @property
    def default_estimand(self) -> Estimand:
        return RMST(CAPS[self.scenario])

    @property
    def summary(self) -> str:
        times = {1: "log-normal", 2: "Cox model"}.get(self.scenario, "Poisson")
        return f"Scenario {self.scenario} of Cui et al.: {times} times on {COVARIATES} uniform covariates."

    def sample_split(self, seed: int) -> Draw:
        x = stream(seed, "cui", "covariates").random((self.n, COVARIATES))
        X = as_frame(x)
        if self.scenario == 4:
            propensity = expit(x[:, 0]) * expit(x[:, 1])
        else:
            propensity = scenarios.beta_propensity(x[:, 0])
        treatment = stream(seed, "cui", "assignment").binomial(1, propensity)
        times = np.column_stack([self._times(x, arm, stream(seed, "cui", f"arm {arm}")) for arm in (0, 1)])
        # No outcome depends on more than three covariates, and the copy is safe from changes to X.
        truth = Truth(times, propensity, partial(self._expected, x[:, :3].copy()))
        censoring = self._censoring(x, treatment, stream(seed, "cui", "censoring"))
        prior, achieved = _true_regions().reveal(
            self.prior_coverage, self.prior_error, seed, X, label_boxes(_REGIONS, X)
        )
        split = random_split(self.n, seed, self.split)
        return assemble(X, truth, treatment, censoring, split, prior, achieved)

    def _law(self, x: Floats, arm: int) -> ContinuousLaw | Poisson:
        if self.scenario == 4:
            return Poisson(x[:, 1] + x[:, 2] + np.maximum(0, x[:, 0] - 0.3) * arm)
        if self.scenario == 3:
            return scenarios.law_c(x, arm)
        return scenarios.law_a(x, arm) if self.scenario == 2 else scenarios.law_b(x, arm)

    def _times(self, x: Floats, arm: int, random: np.random.Generator) -> Floats:
        law = self._law(x, arm)
        uncapped = (
            random.poisson(law.mean) if isinstance(law, Poisson) else law.times(random.normal(size=len(x)))
        )
        return np.minimum(uncapped, CAPS[self.scenario], dtype=float)

    def _censoring(self, x: Floats, treatment: Integers, random: np.random.Generator) -> Floats:
        if self.scenario == 1:
            return scenarios.censoring_b(x, treatment, random.exponential(size=len(x)))
        if self.scenario == 2:
            return random.uniform(0, 3, len(x))
        return random.poisson((12 if self.scenario == 3 else 1) + np.log1p(np.exp(x[:, 2]))).astype(float)

    def _expected(self, x: Floats, estimand: Estimand, arm: int, rows: Rows) -> Floats:
        law, cap = self._law(x[rows], arm), CAPS[self.scenario]
        if estimand.is_probability and estimand.truncation_time >= cap:
            raise InputError(
                f"Scenario {self.scenario} of cui caps every time at {cap:g}, so it has no {estimand}. "
                f"Choose a time below {cap:g}."
            )
        return value_of(estimand, law.survival, lambda horizon: law.restricted_mean(min(horizon, cap)))


@cache
def _true_regions() -> TrueRegions:
    """Scenario 4's regions. Each reference column is an even grid, so that its quantiles are exact."""
    random, grid = stream(0, "cui", "reference"), np.arange(1, 10_001) / 10_000
    reference = pd.DataFrame({f"x{position + 1}": random.permutation(grid) for position in range(COVARIATES)})
    return TrueRegions(_REGIONS, Ranges(reference), np.ones(len(grid), dtype=bool))
