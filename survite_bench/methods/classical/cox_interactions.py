"""One Cox model with shrunken treatment-by-covariate terms."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from pydantic import PositiveFloat

from survite_bench.arrays import Floats, Integers
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context
from survite_bench.methods.classical.cox import CoxRegression, PartialLikelihood
from survite_bench.methods.classical.regression import RegressionMethod, Sample

MOST_UPDATES = 50


@dataclass(eq=False, repr=False)
class CoxInteractions(RegressionMethod):
    """Estimate effects from the Cox model h(t | x, a) = h0(t) exp(x'b + (a - mean(a)) x'g + a c).

    The main terms b have one ridge penalty, and the interactions g another. Empirical Bayes sets both: they
    maximise Laplace's approximation to the training rows' marginal likelihood, by MacKay's (1992) updates.

    Parameters
    ----------
    heterogeneity : float
        A first guess at the standard deviation of x'g, the log hazard ratio, between patients. It counts
        as much as one well-measured coefficient, and keeps the penalty finite. The guess for x'b is 1.
    ranks : bool
        Replace each measurement by the normal score of its rank.
    """

    search_space: ClassVar = {
        "heterogeneity": (0.05, 0.1, 0.25, 0.5),
        "ranks": (True, False),
    }

    heterogeneity: PositiveFloat = 0.1
    ranks: bool = False

    def fit(self, data: SurvivalData, context: Context) -> Self:
        self.treated_share_ = data.treatment.mean()
        return super().fit(data, context)

    def regress(self, sample: Sample, context: Context) -> CoxRegression:
        likelihood, width = PartialLikelihood(sample, penalty=1.0), sample.design.shape[1] // 2
        guessed_variances = np.array([1.0, self.heterogeneity**2]) / width
        self.penalties_ = 1 / guessed_variances
        for _ in range(MOST_UPDATES):
            likelihood.ridge[:-1] = np.repeat(self.penalties_, width)
            coefficients = likelihood.minimum()
            posterior_variance = np.diag(np.linalg.inv(likelihood.derivatives(coefficients)[1]))
            # For b and for g: how many coefficients the data determine, and their sum of squares.
            determined = (1 - likelihood.ridge * posterior_variance)[:-1].reshape(2, width).sum(axis=1)
            squares = (coefficients[:-1] ** 2).reshape(2, width).sum(axis=1)
            updated = (determined + 1) / (squares + guessed_variances)
            if np.allclose(updated, self.penalties_, rtol=0.01):
                break
            self.penalties_ = updated
        return CoxRegression(sample, likelihood.centre, coefficients, likelihood.baseline(coefficients))

    def _design(self, features: Floats, arm: int | Integers) -> Floats:
        treatment = np.full(len(features), arm)[:, None]
        return np.hstack([features, (treatment - self.treated_share_) * features, treatment])
