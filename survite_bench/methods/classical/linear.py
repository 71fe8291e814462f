"""Proportional hazards with a ridge penalty, and the check that a library's fit has reached its optimum."""

from __future__ import annotations

import warnings
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from pydantic import PositiveFloat
from scipy.linalg import cho_factor, cho_solve

from survite_bench.arrays import Floats
from survite_bench.methods.classical.regression import Regression, RegressionMethod, Sample

# A normal prior with a standard deviation of 5 on the treatment's log hazard ratio: it only matters
# when one arm's events all come before the other's, where the likelihood alone has no maximum.
TREATMENT_RIDGE = 0.04
# Past this many columns, both libraries need tens of times as long as Newton's method alone.
LIBRARY_COLUMNS = 100
NEWTON_STEPS = 200


class Likelihood(ABC):
    """A penalised negative log likelihood. It is strictly convex, so it has exactly one minimum.

    Attributes
    ----------
    matrix : array of shape (n, p)
        The columns that vary, centred: libraries give their baseline at zero, which must be typical.
    ridge : array of shape (p,)
        The precision of each log hazard ratio's normal prior.
    """

    def __init__(self, sample: Sample, penalty: float) -> None:
        self.centre = sample.design.mean(axis=0)
        self.varies = np.ptp(sample.design, axis=0) > 0
        self.matrix = (sample.design - self.centre)[:, self.varies]
        # Growing with the number of covariates, the ridge keeps the prior variance of the whole
        # linear predictor at 1 / penalty, so that wide tables are shrunk and narrow ones hardly at all.
        self.ridge = np.full(self.matrix.shape[1], penalty * (self.matrix.shape[1] - sample.pooled))
        if sample.pooled:
            self.ridge[-1] = TREATMENT_RIDGE

    @abstractmethod
    def origin(self) -> Floats:
        """Parameters under which no covariate matters. Those of `matrix`'s columns come first."""

    @abstractmethod
    def library_fit(self) -> Floats:
        """The library's minimum of `loss`. It raises a ValueError if it breaks down."""

    @abstractmethod
    def loss(self, parameters: Floats) -> float:
        """The objective, summed over patients. It need not be finite far from the minimum."""

    @abstractmethod
    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        """The gradient and the Hessian of `loss`."""

    def minimum(self) -> Floats:
        """The library's fit, confirmed or completed by Newton's method.

        Both libraries can overflow on a rare, strong covariate, or stop short and report success.
        Their warnings are therefore replaced by a test of the result itself.
        """
        start = self.origin()
        with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            if 0 < self.matrix.shape[1] <= LIBRARY_COLUMNS:
                try:
                    fitted = self.library_fit()
                except ValueError:
                    fitted = start
                start = fitted if self.loss(fitted) < self.loss(start) else start
            return self._newton(start)

    def _newton(self, parameters: Floats) -> Floats:
        loss = self.loss(parameters)
        for _ in range(NEWTON_STEPS):
            gradient, hessian = self.derivatives(parameters)
            step = cho_solve(cho_factor(hessian), gradient)
            # Newton's decrement is the squared distance to the minimum, in standard errors.
            if gradient @ step < 1e-6:
                return parameters - step
            for size in 0.5 ** np.arange(60):
                if (lower := self.loss(parameters - size * step)) < loss:
                    parameters, loss = parameters - size * step, lower
                    break
            else:
                break
        raise RuntimeError("The fit did not converge. Raise `penalty`, or look for extreme covariate values.")


class ProportionalHazards(Regression):
    """A model whose cumulative hazard is a baseline times exp(`log_risk`).

    Attributes
    ----------
    coefficients : array of shape (p,)
        Log hazard ratios for the columns of the design; 0 for those that were constant.
    """

    def __init__(self, sample: Sample, likelihood: Likelihood, coefficients: Floats) -> None:
        super().__init__(sample)
        self.centre = likelihood.centre
        self.coefficients = np.zeros(len(self.centre))
        self.coefficients[likelihood.varies] = coefficients

    @abstractmethod
    def log_baseline(self, times: Floats) -> Floats:
        """The log cumulative hazard of the average patient; minus infinity before any hazard."""

    def log_risk(self, design: Floats) -> Floats:
        return design @ self.coefficients - self.centre @ self.coefficients

    def survival(self, design: Floats, times: Floats) -> Floats:
        return survival_of(np.add.outer(self.log_risk(design), self.log_baseline(times)))


class LinearMethod(RegressionMethod):
    """A proportional hazards model of the standardised covariates.

    Parameters
    ----------
    penalty : float
        A ridge, as the prior precision of the covariates' whole log hazard ratio. The default, a
        standard deviation of 2, barely moves an ordinary fit, and keeps it finite with collinear
        columns, separation, or more columns than rows. It does not apply to the treatment.
    """

    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {"penalty": (0.01, 0.25, 1.0, 4.0, 16.0)}

    def __init__(self, penalty: PositiveFloat = 0.25) -> None:
        self.penalty = penalty


def survival_of(log_hazard: Floats) -> Floats:
    """exp(-exp(x)), without overflow: beyond the cap it is 0 to double precision."""
    return np.exp(-np.exp(np.minimum(log_hazard, 7.0)))
