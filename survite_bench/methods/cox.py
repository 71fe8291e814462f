"""The Cox proportional hazards model, fitted by scikit-survival."""

from __future__ import annotations

from typing import Self

import numpy as np
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

from survite_bench.arrays import Floats
from survite_bench.curves import Curves
from survite_bench.data import SurvivalData
from survite_bench.method import Context, CurveMethod


class Cox(CurveMethod):
    """A Cox model with treatment as a covariate."""

    def fit(self, data: SurvivalData, context: Context) -> Self:
        design = np.column_stack([self.prepare(data, context), data.treatment])
        outcome = Surv.from_arrays(data.event, data.time)
        self.model_ = CoxPHSurvivalAnalysis(alpha=1.0, ties="efron", tol=1e-6).fit(design, outcome)
        return self

    def curves(self, features: Floats, arm: int) -> Curves:
        risk = np.exp(features @ self.model_.coef_[:-1] + arm * self.model_.coef_[-1])
        baseline = self.model_.cum_baseline_hazard_
        return Curves(baseline.x, np.exp(-np.outer(risk, baseline.y)))
