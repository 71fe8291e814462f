"""A drop-in method that takes no time, so that what a run of it costs is the harness."""

from typing import Any, Self

import numpy as np

import survite_bench as sb
from survite_bench.arrays import Floats


class Probe(sb.Method):
    """Random effects and curves, whose error grows with `variant`."""

    def __init__(self, variant: int = 0) -> None:
        self.variant = variant

    def fit(self, data: sb.SurvivalData, context: sb.Context) -> Self:
        self.seed_, self.scale_ = [context.seed, self.variant], float(data.time.mean())
        return self

    def predict_ite(self, X: Any) -> Floats:
        return np.random.default_rng(self.seed_).normal(0, self.scale_ * (1 + self.variant) / 100, len(X))

    def predict_survival(self, X: Any, arm: int, times: Floats) -> Floats:
        hazard = np.random.default_rng(self.seed_).lognormal(size=len(X)) / self.scale_
        return np.exp(-np.outer(hazard, times))
