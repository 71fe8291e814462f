"""The semi-synthetic ACTG175 data of Chapfuwa et al. (2021)."""

from typing import ClassVar

import numpy as np
from scipy.special import expit

from survite_bench.core.dataset import Dataset, Draw, Truth
from survite_bench.core.estimands import RMST, Estimand
from survite_bench.core.prior import Knowledge
from survite_bench.datasets.parts import actg175
from survite_bench.datasets.parts.outcomes import HORIZON, PotentialOutcomes
from survite_bench.seeds import stream
from survite_bench.simulate import PAPER_SPLIT, SplitShares, assemble, random_split


class ACTGCSA(Dataset):
    """Simulate Gompertz times on the ACTG175 covariates, with independent noise in each arm.

    The propensity is in effect a step: 0.867 if age plus the CD4 count is below its mean, and 0.2 if not.

    Parameters
    ----------
    split : three floats
        The training, validation and test shares.
    """

    family: ClassVar[str] = "actg"

    split: SplitShares = PAPER_SPLIT

    @property
    def default_estimand(self) -> Estimand:
        return RMST(HORIZON)

    @property
    def summary(self) -> str:
        return "Chapfuwa et al.'s Gompertz outcomes, with strong confounding, on ACTG175 covariates."

    def sample(self, seed: int = 0) -> Draw:
        X = actg175.covariates()
        n = len(X)
        outcomes = PotentialOutcomes(actg175.OUTCOME, actg175.risks(), np.full(n, Knowledge.UNKNOWN))
        times = outcomes.times(stream(seed, "actg_csa", "outcome").standard_normal((n, 2)))
        propensity = (0.3 + expit(-30 * actg175.assignment_score())) / 1.5
        treatment = stream(seed, "actg_csa", "assignment").random(n) < propensity
        censoring = stream(seed, "actg_csa", "censoring").normal(1000, 100, n)
        truth = Truth(times, propensity, outcomes.expectation())
        return assemble(X, truth, treatment, censoring, random_split(n, seed, self.split))
