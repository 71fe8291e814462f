"""Turn a survival regression, which knows nothing of treatment, into a method: pooled or one an arm."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers, Rows
from survite_bench.core.curves import Curves, FollowUp
from survite_bench.core.data import SurvivalData
from survite_bench.core.estimands import Estimand, SurvivalProbability
from survite_bench.core.kaplan_meier import kaplan_meier
from survite_bench.core.method import Context, CurveMethod, require_arm

# An arm whose Kaplan-Meier curve is below this has been followed almost to its end.
FEW_ALIVE = 0.05


@dataclass(frozen=True)
class Sample:
    """The rows of one regression. If they are `pooled`, the last column of `design` is the treatment."""

    design: Floats
    time: Floats
    positive_time: Floats
    event: Flags
    follow_up: FollowUp
    estimand: Estimand
    pooled: bool


class Regression(ABC):
    """A fitted model of survival.

    Attributes
    ----------
    event_times : array of shape (k,)
        The distinct times of the training events.
    stop : float
        The estimand's horizon or, for the unrestricted mean, the end of follow-up.
    """

    def __init__(self, sample: Sample) -> None:
        self.follow_up = sample.follow_up
        self.estimand = sample.estimand
        self.event_times = np.unique(sample.time[sample.event])
        horizon = sample.estimand.truncation_time
        self.stop = horizon if math.isfinite(horizon) else sample.follow_up.end

    @abstractmethod
    def survival(self, design: Floats, times: Floats) -> Floats:
        """Give P(T > t) at increasing times, of shape (n, len(times))."""

    @abstractmethod
    def area(self, design: Floats) -> Floats:
        """Integrate each row's curve from 0 to `stop`, of shape (n,)."""

    def curves(self, design: Floats) -> Curves:
        """Give each row's whole curve."""
        return Curves(self.event_times, self.survival(design, self.event_times))

    def value(self, design: Floats) -> Floats:
        """Compute the estimand for each row, without forming a curve over every event time."""
        if isinstance(self.estimand, SurvivalProbability):
            return self.survival(design, np.array([self.stop]))[:, 0]
        return self.area(design)


class RegressionMethod(CurveMethod):
    """One regression, with treatment as a covariate."""

    ranks = False

    @abstractmethod
    def regress(self, sample: Sample, context: Context) -> Regression:
        """Fit the model to these rows."""

    def fit(self, data: SurvivalData, context: Context) -> Self:
        design = self._design(self.prepare(data, context, self.ranks), data.treatment)
        self.regressions_ = [self.regress(self._sample(design, data, slice(None), pooled=True), context)] * 2
        return self

    def curves(self, features: Floats, arm: int) -> Curves:
        return self.regressions_[arm].curves(self._design(features, arm))

    def predict_ite(self, X: Any) -> Floats:
        features = self.encode(X)
        control, treated = (self.regressions_[arm].value(self._design(features, arm)) for arm in (0, 1))
        return treated - control

    def predict_survival(self, X: Any, arm: int, times: Floats) -> Floats:
        require_arm(arm)
        design = self._design(self.encode(X), arm)
        distinct, position = np.unique(np.asarray(times, dtype=float), return_inverse=True)
        return self.regressions_[arm].survival(design, distinct)[:, position]

    def _design(self, features: Floats, arm: int | Integers) -> Floats:
        return np.column_stack([features, np.full(len(features), arm)])

    def _sample(self, design: Floats, data: SurvivalData, rows: Rows, pooled: bool) -> Sample:
        outcomes = data.time[rows], data.positive_time[rows], data.event[rows]
        return Sample(design[rows], *outcomes, self.follow_up_, self.estimand_.plain, pooled)


class PerArm(RegressionMethod):
    """Put before a `RegressionMethod` among a class's bases, it fits that model to each arm apart.

    For the unrestricted mean, both arms' curves are integrated to the same time. If an arm's follow-up ends
    with 5% or more still alive, that is the time: its curve would gain area for nothing if held flat.
    """

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features = self.prepare(data, context, self.ranks)
        arms = [(data.time[rows], data.event[rows]) for rows in (data.treatment == 0, data.treatment == 1)]
        ends = [time.max() for time, event in arms if kaplan_meier(time, event).survival[-1] >= FEW_ALIVE]
        self.follow_up_ = FollowUp(float(min(ends, default=self.follow_up_.end)))
        samples = (self._sample(features, data, data.treatment == arm, pooled=False) for arm in (0, 1))
        self.regressions_ = [self.regress(sample, context) for sample in samples]
        return self

    def _design(self, features: Floats, arm: int | Integers) -> Floats:
        return features
