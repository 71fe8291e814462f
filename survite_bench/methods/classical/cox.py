"""The proportional hazards model of Cox (1972)."""

from functools import cached_property

import numpy as np
from scipy.interpolate import BSpline, make_interp_spline

from survite_bench.arrays import Floats
from survite_bench.core.method import Context
from survite_bench.methods.classical.linear import (
    LOG_RISK_CAP,
    Likelihood,
    LinearMethod,
    LinearRegression,
    survival_of,
)
from survite_bench.methods.classical.regression import PerArm, Sample


class PartialLikelihood(Likelihood):
    """Cox's partial likelihood, with Efron's treatment of ties.

    Of d events at one time, the j-th (from 0) faces the risk set less j / d of each of the d patients. That
    sum lies j / d of the way from the risk set with the d patients to the one without them. Patients are
    sorted from the last time to the first, with events after the censorings that they tie with, so both
    risk sets are read from one running sum.
    """

    def __init__(self, sample: Sample, penalty: float) -> None:
        super().__init__(sample, penalty)
        order = np.lexsort((sample.event, -sample.time))
        self.columns, self.event = self.columns.take(order, axis=1), sample.event[order]
        self.event_rows = np.flatnonzero(self.event)
        _, first, self.tie, deaths = np.unique(
            -sample.time[order][self.event], return_index=True, return_inverse=True, return_counts=True
        )
        # These have an entry for each event: j / d, and the last rows of its two risk sets. Where the second
        # set is empty its row is -1, and it has no weight.
        removed = (np.arange(len(self.tie)) - first[self.tie]) / deaths[self.tie]
        self.last_without = self.event_rows[first][self.tie] - 1
        self.last_with = self.last_without + deaths[self.tie]
        self.weight_with, self.weight_without = 1 - removed, removed * (self.last_without >= 0)
        self.has_ties = len(first) < len(self.tie)

    def loss(self, parameters: Floats) -> float:
        risk = self._risk(parameters)
        misfit = np.log(self._risk_set_sums(risk) / risk[self.event_rows]).sum()
        return float(misfit + self.ridge @ parameters**2 / 2)

    def derivatives(self, parameters: Floats) -> tuple[Floats, Floats]:
        risk = self._risk(parameters)
        sums = self._risk_set_sums(risk)
        jumps = np.bincount(self.last_with, self.weight_with / sums, len(risk))
        jumps += np.bincount(np.maximum(self.last_without, 0), self.weight_without / sums, len(risk))
        expected = risk * np.cumsum(jumps[::-1])[::-1]
        # A capped risk no longer moves with the parameters.
        moves = np.abs(parameters @ self.columns) < LOG_RISK_CAP
        columns = self.columns if moves.all() else self.columns * moves
        means = self._risk_set_sums(columns * risk) / sums
        weighted = columns * np.sqrt(expected)
        gradient = columns @ (expected - self.event) + self.ridge * parameters
        return gradient, weighted @ weighted.T - means @ means.T + np.diag(self.ridge)

    def baseline(self, parameters: Floats) -> Floats:
        """Give the average patient's cumulative hazard at each event time, with Efron's correction.

        Breslow's estimate overstates survival when times are coarse: if half of those at risk die at
        once, it leaves 61% alive.
        """
        return np.cumsum(np.bincount(self.tie, 1 / self._risk_set_sums(self._risk(parameters)))[::-1])

    def _risk_set_sums(self, values: Floats) -> Floats:
        """Sum over each event's risk set: from shape (..., patients) to (..., events)."""
        running = np.cumsum(values, axis=-1)
        sums = running.take(self.last_with, axis=-1)
        if self.has_ties:
            sums *= self.weight_with
            sums += self.weight_without * running.take(self.last_without, axis=-1)
        return sums


class CoxRegression(LinearRegression):
    """A fitted Cox model, whose `baseline` is the cumulative hazard at each event time.

    A curve's area depends on the patient only through the log risk. So it is computed exactly on a
    grid of log risks that the training data fix, and interpolated to within 1e-7 of the horizon.
    """

    def __init__(self, sample: Sample, centre: Floats, coefficients: Floats, baseline: Floats) -> None:
        super().__init__(sample, centre, coefficients)
        self._log_baseline = np.append(-np.inf, np.log(baseline))

    def log_baseline(self, times: Floats) -> Floats:
        return self._log_baseline[np.searchsorted(self.event_times, times, side="right")]

    def area(self, design: Floats) -> Floats:
        spline = self._area_by_log_risk
        return np.asarray(spline(np.clip(self.log_risk(design), spline.t[0], spline.t[-1])))

    @cached_property
    def _area_by_log_risk(self) -> BSpline:
        widths = np.diff(self.event_times[self.event_times < self.stop], prepend=0.0, append=self.stop)
        levels = self._log_baseline[: len(widths)]
        # Below the grid nobody dies during follow-up, and above it everybody dies at the first event time.
        grid = np.arange(-self._log_baseline[-1] - 20, -self._log_baseline[1] + 4, 0.125)
        return make_interp_spline(grid, [survival_of(log_risk + levels) @ widths for log_risk in grid], k=5)


class Cox(LinearMethod):
    """Estimate effects from a Cox model with treatment as a covariate: h(t | x, a) = h0(t) exp(x'b + a c).

    It assumes proportional hazards and one hazard ratio for everybody, so effects vary only with baseline
    risk. Ties are treated as by Efron (1977).

    Parameters
    ----------
    penalty : float
        A ridge, as the prior precision of the covariates' whole log hazard ratio. The default, a
        standard deviation of 2, barely moves an ordinary fit, and keeps it finite with collinear
        columns, separation, or more columns than rows. It does not apply to the treatment.
    ranks : bool
        Replace each measurement by the normal score of its rank.
    """

    def regress(self, sample: Sample, context: Context) -> CoxRegression:
        likelihood = PartialLikelihood(sample, self.penalty)
        coefficients = likelihood.minimum()
        return CoxRegression(sample, likelihood.centre, coefficients, likelihood.baseline(coefficients))


class CoxPerArm(PerArm, Cox):
    """Estimate effects from a Cox model for each arm, with its own baseline and coefficients.

    The parameters are those of `Cox`.
    """
