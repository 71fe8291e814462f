"""The method: fit the members, weigh the prior's rules, and average the members' curves."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd
from pydantic import Field, NonNegativeInt
from scipy.special import expit, logit, logsumexp, softmax
from threadpoolctl import threadpool_limits

from survite_bench.arrays import Flags, Floats
from survite_bench.curves import Curves
from survite_bench.data import SurvivalData, as_frame
from survite_bench.method import Context, CurveMethod
from survite_bench.methods.hazard_stack.clock import Clock
from survite_bench.methods.hazard_stack.model import Sample
from survite_bench.methods.hazard_stack.search import Member, Mode, Search
from survite_bench.methods.hazard_stack.terms import Basis, Role
from survite_bench.methods.hazard_stack.trust import SIGNS, chance_true, regional_effect, shift_to_sign
from survite_bench.seeds import stream

LEAST_WEIGHT = 0.01
CENTRE = 0.0


@dataclass(frozen=True)
class Weighted:
    """A member, its weight, and the rules in whose regions it allows the treatment no effect."""

    member: Member
    weight: float
    gates: Flags


def stacking_weights(log_likelihood: Floats) -> Floats:
    """The mixture of members with the best held-out likelihood, given as (members, n), by EM."""
    weights = np.full(len(log_likelihood), 1 / len(log_likelihood))
    relative = softmax(log_likelihood, axis=0)
    for _ in range(300):
        weights = weights * (relative @ (1 / (weights @ relative))) / relative.shape[1]
    return weights


class HazardStack(CurveMethod):
    """A stack of sparse Bayesian transformation models, which needs no tuning.

    Parameters
    ----------
    sweeps : int
    rounds : int
    prior_trust : float
    """

    uses_prior = True

    def __init__(
        self,
        sweeps: Annotated[int, Field(ge=10)] = 160,
        rounds: NonNegativeInt = 2,
        prior_trust: Annotated[float, Field(gt=0, lt=1)] = 0.8,
    ) -> None:
        self.sweeps = sweeps
        self.rounds = rounds
        self.prior_trust = prior_trust

    def fit(self, data: SurvivalData, context: Context) -> Self:
        context.prior.labels(data.X)  # Refuses rules that disagree.
        self.rules_, self.inputs_ = context.prior.rules, data.X.columns
        features = self.prepare(data, context)
        self.basis_ = Basis(features, len(self.rules_))
        self.clock_ = Clock(data.time, data.event)
        limits = self.clock_.limits(data.time, data.event)
        sample = Sample(self.basis_, self.clock_, features, data.treatment - CENTRE, limits)
        self.signs_ = np.array([SIGNS[rule.effect] for rule in self.rules_])
        with threadpool_limits(context.threads):
            members, score, mode = self._stack(sample, np.zeros(len(self.rules_), dtype=bool), context.seed)
            self.trust_ = self._weigh_rules(sample, data, mode)
            gates = (self.signs_ == 0) & (self.trust_ > 0.5)
            if gates.any():
                gated, gated_score, _ = self._stack(sample, gates, context.seed)
                belief = expit(gated_score - score + logit(self.prior_trust))
                members = [replace(each, weight=each.weight * (1 - belief)) for each in members]
                members += [replace(each, weight=each.weight * belief) for each in gated]
        members = [each for each in members if each.weight > LEAST_WEIGHT]
        total = sum(each.weight for each in members)
        self.members_ = [replace(each, weight=each.weight / total) for each in members]
        return self

    def encode(self, X: Any) -> Floats:
        """The shared matrix, and then a 0/1 column for each rule's region."""
        features = super().encode(X)
        frame = as_frame(X) if isinstance(X, pd.DataFrame) else as_frame(X).set_axis(self.inputs_, axis=1)
        return np.column_stack([features, *(rule.covers(frame) for rule in self.rules_)])

    def curves(self, features: Floats, arm: int) -> Curves:
        times, ticks = self.clock_.grid()
        regions = features[:, self.basis_.covariates :]
        signed = regions * self.signs_ * self.trust_
        signed_trust = signed.max(axis=1, initial=0) + signed.min(axis=1, initial=0)
        survival = np.zeros((len(features), len(times)))
        for each in self.members_:
            model, mean = each.member.model, each.member.mean
            ungated = self._ungated(features, each.gates)
            design = self.basis_.design(features, ungated * (arm - CENTRE), model.terms)
            location, slopes = model.location_and_slopes(design, mean)
            if signed_trust.any():
                effect = [term.role == Role.EFFECT for term in model.terms]
                values = self.basis_.design(features, ungated, model.terms)[effect]
                spread = (each.member.draws[:, effect] @ values).std(axis=0)
                location += (arm - 0.5) * shift_to_sign(mean[effect] @ values, spread, signed_trust)
            survival += each.weight * model.survival(location, slopes, ticks)
        return Curves(times, np.minimum(survival, 1), steps=False)

    def _ungated(self, features: Floats, gates: Flags) -> Floats:
        return 1 - features[:, self.basis_.covariates :][:, gates].max(axis=1, initial=0)

    def _stack(self, sample: Sample, gates: Flags, seed: int) -> tuple[list[Weighted], float, Mode]:
        """The weighted members, their mixture's left-out log likelihood, and the best link's mode."""
        sample = replace(sample, exposure=sample.exposure * self._ungated(sample.features, gates))
        search = Search(sample, stream(seed, "hazard_stack"))
        modes = search.run(self.rounds)
        members, left_out = zip(*(search.member(mode, self.sweeps) for mode in modes), strict=True)
        weights = stacking_weights(np.array(left_out))
        score = logsumexp(left_out, b=weights[:, None], axis=0).sum()
        weighted = [Weighted(member, weight, gates) for member, weight in zip(members, weights, strict=True)]
        return weighted, float(score), modes[0]

    def _weigh_rules(self, sample: Sample, data: SurvivalData, mode: Mode) -> Floats:
        terms = [term for term in mode.coefficients if term.role == Role.EFFECT]
        effect = mode.point(terms) @ self.basis_.values(sample.features, [term.factors for term in terms])
        trust, unit = [], mode.link.spread
        for sign, region in zip(self.signs_, sample.features[:, self.basis_.covariates :].T, strict=True):
            estimate, precision = regional_effect(effect, data.treatment, mode.row, region > 0)
            trust.append(chance_true(sign, estimate / unit, precision * unit**2, self.prior_trust))
        return np.array(trust)
