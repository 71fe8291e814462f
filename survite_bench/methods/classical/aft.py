"""The Weibull accelerated failure time model."""

import numpy as np
from scipy.special import gammainc, gammaincc, gammaln, hyp1f1

from survite_bench.arrays import Floats
from survite_bench.core.curves import Curves
from survite_bench.core.errors import Unavailable
from survite_bench.core.estimands import MeanSurvival
from survite_bench.core.method import Context
from survite_bench.methods.classical.linear import Likelihood, LinearMethod, LinearRegression
from survite_bench.methods.classical.regression import PerArm, Sample

# The weight, in events, of a gamma prior on the shape with its mode at 1. Without it the shape of an
# arm whose only event is its last time would be infinite.
SHAPE_PRIOR = 0.25


class WeibullLikelihood(Likelihood):
    """The likelihood of log H(t | x) = x'b + intercept + shape log(t / unit), convex in these terms.

    The parameters are b, the intercept and the shape. `unit` is the times' geometric mean, so that
    the optimiser sees the same numbers in days as in years. The ridge is on log hazard ratios: on log time
    ratios it could not stop a wide model from fitting every time exactly, with an infinite shape.
    """

    def __init__(self, sample: Sample, penalty: float) -> None:
        super().__init__(sample, penalty)
        self.unit = float(np.exp(np.log(sample.positive_time).mean()))
        self.time, self.event = sample.positive_time / self.unit, sample.event
        self.terms = np.vstack([self.columns, np.ones(len(self.time)), np.log(self.time)])
        self.event_totals = self.terms @ self.event
        self.precision = np.append(self.ridge, [0.0, 0.0])
        self.events = self.event.sum() + SHAPE_PRIOR

    def origin(self) -> Floats:
        return np.append(np.zeros_like(self.ridge), [np.log(self.event.sum() / self.time.sum()), 1.0])

    def loss(self, parameters: Floats) -> float:
        expected, shape = np.exp(parameters @ self.terms), parameters[-1]
        misfit = expected.sum() - parameters @ self.event_totals - self.events * np.log(shape)
        return float(misfit + SHAPE_PRIOR * shape + self.precision @ parameters**2 / 2)

    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        expected, shape = np.exp(parameters @ self.terms), parameters[-1]
        gradient = self.terms @ expected - self.event_totals + self.precision * parameters
        gradient[-1] += SHAPE_PRIOR - self.events / shape
        weighted = self.terms * np.sqrt(expected)
        hessian = weighted @ weighted.T + np.diag(self.precision)
        hessian[-1, -1] += self.events / shape**2
        return gradient, hessian


class WeibullRegression(LinearRegression):
    """A fitted model, in `WeibullLikelihood`'s terms. Its log time ratios are ``-coefficients / shape``."""

    def __init__(self, sample: Sample, centre: Floats, parameters: Floats, unit: float) -> None:
        super().__init__(sample, centre, parameters[:-2])
        self.intercept, self.shape = parameters[-2:]
        self.unit = unit

    def log_baseline(self, times: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return np.asarray(self.intercept + self.shape * np.log(times / self.unit))

    def curves(self, design: Floats) -> Curves:
        times = np.union1d(self.event_times, [self.follow_up.end, self.stop])
        return Curves(times, self.survival(design, times), steps=False)

    def value(self, design: Floats) -> Floats:
        if not isinstance(self.estimand, MeanSurvival):
            return super().value(design)
        power = 1 / self.shape
        return self.unit * np.exp(gammaln(1 + power) - power * (self.intercept + self.log_risk(design)))

    def require_supported_mean(self) -> None:
        """Raise `Unavailable` if the average patient's mean is an artefact of the Weibull tail.

        That is so if 90% of it lies after follow-up, or half of it while the hazard falls steeply. When all
        events come early and the rest never have one, the fitted mean is thousands of times the follow-up.
        """
        log_hazard = self.log_baseline(np.array(self.follow_up.end))
        unseen = gammaincc(1 / self.shape, np.exp(np.minimum(log_hazard, 700.0)))
        if unseen > (0.5 if self.shape < 0.75 else 0.9):
            raise Unavailable(
                f"The data do not support an unrestricted mean: {unseen:.0%} of the Weibull model's lies "
                f"after the end of follow-up ({self.follow_up.end:g}). Use a restricted mean (RMST)."
            )

    def area(self, design: Floats) -> Floats:
        # With a = 1 / shape and H the cumulative hazard at the stop, the area is stop * Gamma(1 + a) *
        # P(a, H) / H^a. That tends to 0 / 0 for a small H, where the same function's series is used.
        log_hazard = self.log_risk(design) + self.log_baseline(np.array([self.stop]))
        power, hazard = 1 / self.shape, np.exp(np.minimum(log_hazard, 700.0))
        small = hazard < 1
        share = np.empty(len(design))
        share[small] = hyp1f1(power, 1 + power, -hazard[small])
        share[~small] = gammainc(power, hazard[~small])
        share[~small] *= np.exp(gammaln(1 + power) - power * log_hazard[~small])
        return self.stop * share


class AFT(LinearMethod):
    """Estimate effects from a Weibull accelerated failure time model with treatment as a covariate.

    The model is log T = m + x'b + a c + (extreme value noise) / shape, so treatment multiplies everybody's
    time by the same factor. A time of 0 counts as half the smallest positive time. The unrestricted mean is
    the model's own, and is refused if nearly all of it lies after follow-up.

    Parameters
    ----------
    penalty : float
        The ridge on the covariates' log hazard ratios, as in `Cox`.
    ranks : bool
        Replace each measurement by the normal score of its rank.

    References
    ----------
    Kalbfleisch and Prentice (2002). The Statistical Analysis of Failure Time Data, 2nd edition. Wiley.
    """

    mean_definition = "the Weibull model's own mean"

    def regress(self, sample: Sample, context: Context) -> WeibullRegression:
        likelihood = WeibullLikelihood(sample, self.penalty)
        regression = WeibullRegression(sample, likelihood.centre, likelihood.minimum(), likelihood.unit)
        if isinstance(sample.estimand, MeanSurvival):
            regression.require_supported_mean()
        return regression


class AFTPerArm(PerArm, AFT):
    """Estimate effects from a Weibull model for each arm, with its own shape and coefficients.

    Parameters and references are those of `AFT`.
    """
