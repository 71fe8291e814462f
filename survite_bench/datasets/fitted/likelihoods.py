"""The likelihoods that teachers are fitted by. Each takes m `scores` for each of n patients."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit, ndtr, softmax

from survite_bench.arrays import Flags, Floats, Integers


class Evaluation(NamedTuple):
    """A negative log likelihood for each patient, with its derivatives in the scores.

    Attributes
    ----------
    loss : array of shape (n,)
    gradient : array of shape (n, m)
    curvature : array of shape (n,)
        The second derivative in the first score. The others are scaled to have no more, on average.
    """

    loss: Floats
    gradient: Floats
    curvature: Floats


class Likelihood(ABC):
    """A model of one observed variable. Its intercepts are not scores: it solves for them.

    Attributes
    ----------
    outputs : int
        The number of scores.
    blocks : sequence of slices
        The scores that belong together: all of them, or those of the risk and those of the effect.
    strata : array of shape (n,)
        Groups that every fold should hold in equal shares.
    """

    outputs: int
    blocks: Sequence[slice] = (slice(None),)
    strata: Integers

    @abstractmethod
    def evaluate(self, scores: Floats, train: Flags) -> Evaluation:
        """Evaluate every patient, with the intercepts that the `train` patients give."""


class Logistic(Likelihood):
    """The chance of treatment, whose logit is the score plus the logit of the treated share."""

    outputs = 1

    def __init__(self, treatment: Integers) -> None:
        self.strata = self.treatment = treatment

    def evaluate(self, scores: Floats, train: Flags) -> Evaluation:
        log_odds = scores[:, 0] + logit(self.treatment[train].mean())
        chance = expit(log_odds)
        loss = np.logaddexp(0, log_odds) - self.treatment * log_odds
        return Evaluation(loss, (chance - self.treatment)[:, None], chance * (1 - chance))


class PiecewiseHazard(Likelihood):
    """Hazards that are constant in each of k intervals, with a baseline for each arm.

    The log hazard of a patient in arm a is that of a's baseline, plus ``scores @ design[a]``.

    Parameters
    ----------
    time, event, arm : arrays of shape (n,)
    starts : array of shape (k,)
        Where the intervals start, from 0. Each includes its end, and the last has none.
    design : array of shape (arms, m, k)
    blocks : sequence of slices, optional

    References
    ----------
    Friedman (1982). Piecewise exponential models for survival data with covariates. Annals of Statistics
    10, 101-113.
    """

    def __init__(
        self,
        time: Floats,
        event: Flags,
        arm: Integers,
        starts: Floats,
        design: Floats,
        blocks: Sequence[slice] = Likelihood.blocks,
    ) -> None:
        # An event recorded at a visit happened since the visit before. Without this actuarial correction,
        # a cohort that counts in months would get hazards that are too low.
        time = np.where(event, (time + _time_before(time)) / 2, time)
        exposure = np.clip(time[:, None] - starts, 0, np.diff(starts, append=np.inf))
        events = event[:, None] & (np.searchsorted(starts, time)[:, None] - 1 == np.arange(len(starts)))
        self.outputs, self.strata, self.design = design.shape[1], 2 * arm + event, design
        self.blocks = blocks
        self._rows = [np.flatnonzero(arm == each) for each in range(len(design))]
        self._exposure = [exposure[rows] for rows in self._rows]
        self._events = [events[rows].astype(float) for rows in self._rows]

    def baseline(self, scores: Floats, train: Flags) -> Floats:
        """Estimate each arm's baseline hazards from the `train` patients. Shape (arms, k)."""
        return self._baseline(self._weighted_exposure(scores), train)

    def evaluate(self, scores: Floats, train: Flags) -> Evaluation:
        weighted = self._weighted_exposure(scores)
        result = Evaluation(np.empty(len(scores)), np.empty(scores.shape), np.empty(len(scores)))
        for arm, (rows, rate) in enumerate(zip(self._rows, self._baseline(weighted, train), strict=True)):
            events, expected = self._events[arm], weighted[arm] @ rate
            observed = events @ self.design[arm].T
            result.loss[rows] = expected - events @ np.log(rate) - (observed * scores[rows]).sum(axis=1)
            result.gradient[rows] = weighted[arm] @ (self.design[arm] * rate).T - observed
            result.curvature[rows] = expected
        return result

    def _weighted_exposure(self, scores: Floats) -> list[Floats]:
        arms = zip(self._rows, self._exposure, self.design, strict=True)
        return [exposure * np.exp(scores[rows] @ design) for rows, exposure, design in arms]

    def _baseline(self, weighted: list[Floats], train: Flags) -> Floats:
        """Events over exposure, drawn by one event's worth toward proportional hazards between the arms.

        So an interval in which an arm had no event, or no patient, still gets a sensible rate.
        """
        events, exposure = (
            np.array([train[rows] @ part for rows, part in zip(self._rows, parts, strict=True)])
            for parts in (self._events, weighted)
        )
        tiny = 1e-3
        pooled = (events.sum(axis=0) + tiny) / (exposure.sum(axis=0) + tiny * exposure.mean())
        proportional = np.outer((events.sum(axis=1) + tiny) / (exposure @ pooled + tiny), pooled)
        return np.asarray((events + 1) / (exposure + 1 / proportional))


class AcceleratedTime(Likelihood):
    """log T is an error, less a patient's speed. The errors are a mixture of three normal distributions.

    The speed of a patient in arm a is ``scores @ [1, codes[a]] + a * shift``. The shift and the errors stay
    as they are until `solve` is called.

    References
    ----------
    Komarek, Lesaffre and Hilton (2005). Accelerated failure time model for arbitrarily censored data with
    smoothed error distribution. Journal of Computational and Graphical Statistics 14, 726-745.
    """

    outputs = 2

    def __init__(self, time: Floats, event: Flags, arm: Integers, codes: Floats) -> None:
        self.strata, self._arm = 2 * arm + event, arm
        self._design = np.column_stack([np.ones(len(arm)), codes[arm]])
        # An event happened since the time before, and a censored patient's is yet to come.
        since = np.clip(_time_before(time), 1e-9 * time, 0.99 * time)
        self._limits = np.log([np.where(event, since, time), np.where(event, time, np.inf)])
        # Parameters are the shift, and each normal's log weight, mean and log standard deviation. At first
        # the three are one: flexible errors would take for their own what the covariates can explain.
        seen = np.log(time[event])
        start, bounds = [0, seen.mean(), np.log(seen.std() + 0.1)], [(-10, 10), (None, None), (-3, 3)]
        self._maximise(lambda one: np.r_[one[0], 0, 0, 0, one[1:].repeat(3)], start, bounds, 0 * self._design)
        self._log_spread = self._parameters[-1]

    @property
    def shift(self) -> float:
        """The speed that treatment adds for a patient whose scores are 0."""
        return float(self._parameters[0])

    @property
    def errors(self) -> Floats:
        """A row for each normal distribution: its weight, mean and standard deviation."""
        log_weights, means, log_spreads = self._parameters[1:].reshape(3, 3)
        return np.column_stack([softmax(log_weights), means, np.exp(log_spreads)])

    def solve(self, scores: Floats) -> None:
        """Set the shift and the errors to those of greatest likelihood, given everyone's scores.

        Bounds keep a normal from becoming a spike, or from drifting off where nobody is followed.
        """
        weights, means, _ = self.errors.T
        centre, unit = weights @ means, np.exp(self._log_spread)
        start = np.r_[self.shift, 0, 0, 0, centre + unit * np.array([-0.7, 0, 0.7]), np.log([0.6 * unit] * 3)]
        ranges = np.array([(-3, 3), (centre - 3 * unit, centre + 3 * unit), np.log([0.2 * unit, 2 * unit])])
        self._maximise(np.asarray, start, [(-10, 10), *np.repeat(ranges, 3, axis=0)], scores)

    def _maximise(self, expand: Callable[[Floats], Floats], start: Any, bounds: Any, scores: Floats) -> None:
        def loss(free: Floats) -> float:
            self._parameters = expand(free)
            return float(-np.log(self._chance(self._standardised(scores))).mean())

        self._parameters = expand(minimize(loss, start, bounds=bounds, tol=1e-7).x)

    def evaluate(self, scores: Floats, train: Flags) -> Evaluation:
        limits, (weights, _, spreads) = self._standardised(scores), self.errors.T
        chance = self._chance(limits)
        at_start, at_end = np.exp(-(limits**2) / 2) @ (weights / spreads) / np.sqrt(2 * np.pi)
        slope = (at_start - at_end) / chance
        # The loss need not be convex, so the squared slope stands in for the curvature, as in Fisher scoring.
        return Evaluation(-np.log(chance), slope[:, None] * self._design, slope**2)

    def _standardised(self, scores: Floats) -> Floats:
        """The limits between which each patient's error lies, on each normal's scale. Shape (2, n, 3)."""
        _, means, spreads = self.errors.T
        speed = (scores * self._design).sum(axis=1) + self.shift * self._arm
        return np.asarray(((self._limits + speed)[..., None] - means) / spreads)

    def _chance(self, limits: Floats) -> Floats:
        # From the nearer tail, because a difference of two numbers near 1 would be rounding error.
        start, end = ndtr(np.where(limits[0] < 0, limits, -limits))
        return np.asarray(np.abs(end - start) @ self.errors[:, 0] + 1e-12)


def _time_before(time: Floats) -> Floats:
    """The latest earlier time that was recorded for anyone, or 0."""
    distinct, position = np.unique(time, return_inverse=True)
    return np.asarray(np.r_[0, distinct][position])
