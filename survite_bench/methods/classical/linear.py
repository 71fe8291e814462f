"""What Cox and Weibull models share: proportional hazards, a ridge penalty and Newton's method."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from pydantic import PositiveFloat

from survite_bench.arrays import Floats
from survite_bench.core.newton import minimise
from survite_bench.methods.classical.regression import Regression, RegressionMethod, Sample

# A normal prior with a standard deviation of 5 on the treatment's log hazard ratio: it only matters
# when one arm's events all come before the other's, where the likelihood alone has no maximum.
TREATMENT_RIDGE = 0.04
# Log risks are capped here, so that any ratio of two risks is a finite number.
LOG_RISK_CAP = 300.0


class Likelihood(ABC):
    """A penalised negative log likelihood. It is strictly convex, so it has exactly one minimum.

    Attributes
    ----------
    centre : array of shape (p,)
        The design's column means.
    columns : array of shape (p, n)
        The design, centred and transposed. A constant column is all zeros, and so gets a coefficient of 0.
    ridge : array of shape (p,)
        The precision of each log hazard ratio's normal prior.
    """

    def __init__(self, sample: Sample, penalty: float) -> None:
        columns = np.ascontiguousarray(sample.design.T)
        varies = np.ptp(columns, axis=1) > 0
        self.centre = np.where(varies, columns.mean(axis=1), columns[:, 0])
        self.columns = columns - self.centre[:, None]
        # Growing with the number of covariates, the ridge keeps the prior variance of the whole
        # linear predictor at 1 / penalty, so that wide tables are shrunk and narrow ones hardly at all.
        self.ridge = np.full(len(columns), penalty * max(varies.sum() - sample.pooled, 1))
        if sample.pooled:
            self.ridge[-1] = TREATMENT_RIDGE

    def origin(self) -> Floats:
        """Give the parameters under which no covariate matters. The log hazard ratios come first."""
        return np.zeros(len(self.columns))

    @abstractmethod
    def loss(self, parameters: Floats) -> float:
        """Compute the objective, summed over patients. It need not be finite far from the minimum."""

    @abstractmethod
    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        """Compute the gradient and the Hessian of `loss`."""

    def minimum(self) -> Floats:
        """Find the best parameters, or raise `ConvergenceError`."""
        # A trial step may overflow. Its loss is then not finite, and the step is halved.
        with np.errstate(all="ignore"):
            return minimise(self.loss, self.derivatives, self.origin(), tolerance=1e-6)[0]

    def _risk(self, coefficients: Floats) -> Floats:
        return np.exp(np.clip(coefficients @ self.columns, -LOG_RISK_CAP, LOG_RISK_CAP))


class LinearRegression(Regression):
    """A fitted model whose cumulative hazard is a baseline times exp(`log_risk`).

    Attributes
    ----------
    centre : array of shape (p,)
        The average patient's row of the design.
    coefficients : array of shape (p,)
        Log hazard ratios for the columns of the design; 0 for those that were constant.
    """

    def __init__(self, sample: Sample, centre: Floats, coefficients: Floats) -> None:
        super().__init__(sample)
        self.centre = centre
        self.coefficients = coefficients

    @abstractmethod
    def log_baseline(self, times: Floats) -> Floats:
        """Give the log cumulative hazard of the average patient; minus infinity before any hazard."""

    def log_risk(self, design: Floats) -> Floats:
        """Give each row's log hazard ratio against the average patient."""
        return design @ self.coefficients - self.centre @ self.coefficients

    def survival(self, design: Floats, times: Floats) -> Floats:
        return survival_of(np.add.outer(self.log_risk(design), self.log_baseline(times)))


@dataclass(eq=False, repr=False)
class LinearMethod(RegressionMethod):
    """A proportional hazards model of the standardised covariates, with a ridge `penalty`."""

    search_space: ClassVar = {"penalty": (0.25, 4.0, 16.0, 32.0, 64.0, 256.0)}

    penalty: PositiveFloat = 0.25
    ranks: bool = False


def survival_of(log_hazard: Floats) -> Floats:
    """Turn log cumulative hazards into survival, without overflow. Beyond the cap it is 0 anyway."""
    return np.exp(-np.exp(np.minimum(log_hazard, 7.0)))
