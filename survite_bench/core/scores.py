"""Doubly robust scores and average effects, as results. `survite_bench.nuisance` computes them."""

from dataclasses import dataclass

import numpy as np

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.estimate import Estimate


@dataclass(frozen=True)
class RobustScores:
    """Each patient's doubly robust score for the treatment effect, and the held-out estimates behind it.

    Attributes
    ----------
    treatment : array of shape (n,)
    propensity : array of shape (n,)
        P(treated | x): as it was given, or else estimated and kept away from 0 and 1.
    outcome : array of shape (n, 2)
        The predicted value under control and under treatment.
    robust_outcome : array of shape (n,)
        A stand-in for the uncensored outcome, with the same mean given x and the arm if either the model of
        survival or the model of censoring is right.
    """

    treatment: Integers
    propensity: Floats
    outcome: Floats
    robust_outcome: Floats

    def take(self, rows: Rows) -> "RobustScores":
        """Select some patients."""
        return RobustScores(**{name: values[rows] for name, values in vars(self).items()})

    @property
    def error(self) -> Floats:
        """The robust outcome minus its prediction in the patient's own arm. Shape (n,)."""
        return self.robust_outcome - np.choose(self.treatment, self.outcome.T)

    @property
    def pseudo_outcome(self) -> Floats:
        """The augmented inverse-probability score, whose mean given x is the effect. Shape (n,)."""
        (control, treated), variance = self.outcome.T, self.propensity * (1 - self.propensity)
        return treated - control + self.error * self.treatment_residual / variance

    @property
    def treatment_residual(self) -> Floats:
        """The treatment minus its propensity. Shape (n,)."""
        return self.treatment - self.propensity

    @property
    def outcome_residual(self) -> Floats:
        """The robust outcome minus its mean given x. Its slope on `treatment_residual` is the effect."""
        control, treated = self.outcome.T
        return self.robust_outcome - control - self.propensity * (treated - control)


@dataclass(frozen=True)
class AverageEffects:
    """The average effect on the event of interest and, if an event competes, on that and on either.

    Attributes
    ----------
    scores, propensity, weights : arrays of shape (n,)
        The scores' mean is the effect on the cause. The weights balance the arms, and a few may be negative.
    robust : RobustScores
        The cause's plain held-out scores, from one split.
    cautions : list of str
        Reasons to doubt the estimates, as sentences.
    """

    cause: Estimate
    competing: Estimate | None
    any_event: Estimate | None
    scores: Floats
    propensity: Floats
    weights: Floats
    robust: RobustScores
    cautions: list[str]
