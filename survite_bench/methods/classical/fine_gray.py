"""The proportional hazards model of a cumulative incidence (Fine and Gray 1999)."""

from typing import Self

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.estimands import ESTIMAND_KINDS
from survite_bench.core.kaplan_meier import kaplan_meier
from survite_bench.core.method import Context
from survite_bench.methods.classical.cox import Cox, CoxRegression
from survite_bench.methods.classical.linear import Likelihood
from survite_bench.methods.classical.regression import Sample


class SubdistributionLikelihood(Likelihood):
    """Fine and Gray's weighted partial likelihood, with Breslow's treatment of ties.

    A patient whose competing event came at s stays in the risk set at t > s, with the weight G(t-) / G(s-).
    G is the Kaplan-Meier curve of censoring in the patient's arm.
    """

    def __init__(self, sample: Sample, penalty: float, data: SurvivalData) -> None:
        super().__init__(sample, penalty)
        order = np.argsort(data.time)
        data, self.columns = data.take(order), self.columns[:, order]
        times, self.deaths = np.unique(data.time[data.event], return_counts=True)
        self.event = data.event
        self.left_before = np.searchsorted(data.time, times)
        self.times_reached = np.searchsorted(times, data.time, side="right")
        # For each arm: G(t-) at each event time, and 1 / G(s-) for each patient with a competing event.
        self.weights = []
        for arm in (data.treatment == 0, data.treatment == 1):
            followed = kaplan_meier(data.time[arm], data.censored[arm])
            staying, inverse = arm & data.competing, np.zeros(len(data))
            inverse[staying] = 1 / followed.at(data.time[staying], "left")
            self.weights.append((followed.at(times, "left"), inverse))

    def loss(self, parameters: Floats) -> float:
        risk = self._risk(parameters)
        misfit = self.deaths @ np.log(self._risk_set_sums(risk)) - np.log(risk[self.event]).sum()
        return float(misfit + self.ridge @ parameters**2 / 2)

    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        risk = self._risk(parameters)
        total_risk = self._risk_set_sums(risk)
        baseline_jumps = self.deaths / total_risk
        # A patient meets the baseline hazard in full until their own time, and then by their weight.
        exposure = _sums_before(baseline_jumps)[self.times_reached]
        for followed, inverse in self.weights:
            exposure += inverse * _sums_from(followed * baseline_jumps)[self.times_reached]
        expected, means = risk * exposure, self._risk_set_sums(self.columns * risk) / total_risk
        gradient = self.columns @ (expected - self.event) + self.ridge * parameters
        information = (self.columns * expected) @ self.columns.T - (means * self.deaths) @ means.T
        return gradient, information + np.diag(self.ridge)

    def baseline(self, parameters: Floats) -> Floats:
        """Give the average patient's cumulative subdistribution hazard at each event time."""
        return np.cumsum(self.deaths / self._risk_set_sums(self._risk(parameters)))

    def _risk_set_sums(self, values: Floats) -> Floats:
        """Sum over each event time's weighted risk set: from shape (..., patients) to (..., times)."""
        sums = _sums_from(values)[..., self.left_before]
        for followed, inverse in self.weights:
            sums += followed * _sums_before(values * inverse)[..., self.left_before]
        return sums


def _sums_before(values: Floats) -> Floats:
    return np.insert(np.cumsum(values, axis=-1), 0, 0.0, axis=-1)


def _sums_from(values: Floats) -> Floats:
    return _sums_before(values[..., ::-1])[..., ::-1]


class FineGray(Cox):
    """Estimate effects on one cause's incidence F, where -log(1 - F(t | x, a)) = H0(t) exp(x'b + a c).

    It assumes one subdistribution hazard ratio for everybody, and censoring that depends only on the arm.
    But for the ridge of `Cox`, whose parameters it has, it is ``crr`` of R's cmprsk with the treatment as
    ``cengroup``. With no competing event it is a Cox model with Breslow's ties.
    """

    estimands = ESTIMAND_KINDS

    def fit(self, data: SurvivalData, context: Context) -> Self:
        design = self._design(self.prepare(data, context, self.ranks), data.treatment)
        sample = self._sample(design, data, slice(None), pooled=True)
        likelihood = SubdistributionLikelihood(sample, self.penalty, data)
        coefficients = likelihood.minimum()
        regression = CoxRegression(sample, likelihood.centre, coefficients, likelihood.baseline(coefficients))
        self.regressions_ = [regression] * 2
        return self
