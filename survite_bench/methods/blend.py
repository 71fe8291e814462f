"""The blend of this project's two methods, which fail in different places. See docs/pretrained.md."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import NonNegativeInt, PositiveInt
from scipy.special import expit

from survite_bench.arrays import Floats
from survite_bench.core.curves import Curves
from survite_bench.core.data import SurvivalData
from survite_bench.core.estimands import RMST, MeanSurvival
from survite_bench.core.method import Context
from survite_bench.methods.hazard_stack.stack import HazardStack, Sweeps, Trust
from survite_bench.methods.posterior import CurvePosterior, PosteriorMethod
from survite_bench.methods.pretrained.inputs import RULE_FLAGS
from survite_bench.methods.pretrained.method import Pretrained

# An effect's scale of error has two independent parts: multiples of the network's own scale, and of the gap
# between the members' effects. These and the weight's constants were fitted on development draws.
SCALE_SHARE, GAP_SHARE = 0.9, 0.65


def network_weight(rows: int, columns: int, modifier_gain: float, interactions: float) -> float:
    """Weigh the network. It counts for less in a long or wide table, and the more structure the stack found.

    Examples
    --------
    >>> round(network_weight(1500, 12, 0.0, 0.0), 2), round(network_weight(1500, 12, 25.0, 0.0), 2)
    (0.83, 0.56)
    """
    length, width = np.log(rows / 1500), np.log(np.clip(columns, 7, 54) / 12)
    gain = np.log1p(max(modifier_gain, 0) / 10)
    return float(expit(1.6 - 0.7 * length - width - 1.1 * gain - 1.6 * min(interactions, 3)))


@dataclass(eq=False, repr=False)
class Blend(PosteriorMethod):
    """Estimate both survival curves, and any effect with its interval, by averaging two unlike methods.

    `pretrained` is the better one in small cohorts and where the effect hardly varies, and `hazard_stack`
    in long or wide tables and with interactions. Their weights follow from the training rows alone. It
    assumes no hidden confounding, and censoring that is independent given the covariates and the arm. Both
    members use prior rules as far as the data bear them out. Validation rows are not used.

    Parameters
    ----------
    views : int
        As in `Pretrained`.
    sweeps, rounds, prior_trust
        As in `HazardStack`.

    Attributes
    ----------
    network_ : Pretrained
    stack_ : HazardStack
    weight_ : float
        The network's weight.
    trust_ : array of shape (rules,)
        The stack's probability that each rule's sign holds on average over its region.
    """

    uses_prior = True
    search_space = HazardStack.search_space

    views: PositiveInt = 2
    sweeps: Sweeps = 160
    rounds: NonNegativeInt = 5
    prior_trust: Trust = 0.9

    def fit(self, data: SurvivalData, context: Context) -> Self:
        self.forget()
        self.stack_ = HazardStack(self.sweeps, self.rounds, self.prior_trust).fit(data, context)
        self.estimand_, self.trust_ = context.estimand, self.stack_.trust_
        self.follow_up_, self.preprocessor_ = self.stack_.follow_up_, self.stack_.preprocessor_
        if isinstance(context.estimand, MeanSurvival):
            # The mean of a curve is its RMST at the end of follow-up.
            context = context.replace(estimand=RMST(self.follow_up_.end), extrapolate=True)
        self.network_ = Pretrained(self.views).fit(data, context)
        shape = len(data), len(self.preprocessor_.names)
        self.weight_ = network_weight(*shape, self.stack_.modifier_gain_, self.stack_.interactions_)
        return self

    def encode(self, X: Any) -> Floats:
        """Encode rows as the shared matrix, after the network's columns for the rules and the stack's."""
        features = super().encode(X)
        return self.network_.with_flags(X, self.stack_.with_regions(X, features))

    def posterior(self, features: Floats) -> CurvePosterior:
        """Average the members' curves. After the network's horizon, its curves take the stack's hazards."""
        regions = range(RULE_FLAGS, RULE_FLAGS + len(self.trust_))
        own = self.network_.posterior(np.delete(features, regions, axis=1))
        stack = self.stack_.curves_by_arm(features[:, RULE_FLAGS:], (0, 1))
        network = [_continued(*pair, self.network_.horizon_) for pair in zip(own[:2], stack, strict=True)]
        control, treated = (
            replace(
                first, survival=self.weight_ * first.survival + (1 - self.weight_) * second.at(first.times)
            )
            for first, second in zip(network, stack, strict=True)
        )
        gap = self.effect(*network) - self.effect(*stack)
        return CurvePosterior(control, treated, np.hypot(SCALE_SHARE * own.scale, GAP_SHARE * gap))


def _continued(early: Curves, late: Curves, switch: float) -> Curves:
    """Follow `early` up to a time, and the hazards of `late` after it. The result has the times of both."""
    times = np.union1d(np.minimum(early.times, switch), late.times)
    after = late.at(times[times > switch]) / np.maximum(late.at(np.array([switch])), 1e-300)
    before = early.at(times[times <= switch])
    return Curves(times, np.hstack([before, before[:, -1:] * after]), steps=False)
