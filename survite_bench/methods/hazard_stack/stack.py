"""The method: fit the members, weigh the prior's rules, and average the members' curves."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Annotated, Any, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, NonNegativeInt
from scipy.special import expit, logit, logsumexp, softmax
from threadpoolctl import ThreadpoolController

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.curves import Curves
from survite_bench.core.data import SurvivalData, with_names
from survite_bench.core.method import Context, CurveMethod
from survite_bench.methods.hazard_stack.balancing import BalancingScore
from survite_bench.methods.hazard_stack.candidates import SCORES
from survite_bench.methods.hazard_stack.model import TrainingSet
from survite_bench.methods.hazard_stack.rules import SIGNS, regional_effect, rule_probability, shift_to_sign
from survite_bench.methods.hazard_stack.search import Member, Mode, Search
from survite_bench.methods.hazard_stack.terms import Basis, Role, Term, role_multipliers
from survite_bench.methods.hazard_stack.timescale import TimeScale
from survite_bench.seeds import stream

LEAST_WEIGHT = 0.01
_LIBRARIES = ThreadpoolController()  # Finding them is slow, so it is done once.

Sweeps = Annotated[int, Field(ge=10)]
Trust = Annotated[float, Field(gt=0, lt=1)]


@dataclass(frozen=True)
class WeightedMember:
    """A member, its weight, and flags for the rules in whose regions it fixes the effect at 0."""

    member: Member
    weight: float
    nulls: Flags


class Mixture(NamedTuple):
    """Weighted members, their mixture's LOO log likelihood, the best link's mode, and `modifier_gain_`."""

    members: list[WeightedMember]
    loo: float
    mode: Mode
    modifier_gain: float


def modifier_weight(gain: float) -> float:
    """Weigh the members with effect modifiers by their gain in LOO log likelihood over the one without.

    Stacking would give them too much where they add only noise, since it costs them so little likelihood.
    The two constants were chosen on development draws.
    """
    return float(expit(2 * gain + 1))


def stacking_weights(log_likelihood: Floats) -> Floats:
    """Find the mixture with the best held-out log likelihood, given as (members, n), by EM."""
    weights = np.full(len(log_likelihood), 1 / len(log_likelihood))
    relative = softmax(log_likelihood, axis=0)
    for _ in range(300):
        weights = weights * (relative @ (1 / (weights @ relative))) / relative.shape[1]
    return weights


@dataclass(eq=False, repr=False)
class HazardStack(CurveMethod):
    """Estimate both survival curves, and so any effect, by stacking sparse Bayesian transformation models.

    Each member is P(T <= t | x, w) = G(h(t, x, w)) for one link G, averaged over the terms that h may
    hold. One more member has one effect for all, or none. Members are weighted by their approximate
    leave-one-out (LOO) likelihood (Yao et al. 2018). Validation rows are not used. It assumes no hidden
    confounding, and censoring that is independent given the covariates and the arm.

    Parameters
    ----------
    sweeps : int
        Gibbs sweeps for each member. More only reduce Monte Carlo error.
    rounds : int
        The most rounds of search for interactions. With 0, each arm's model is additive.
    prior_trust : float
        The probability that a prior rule is true, before the data are seen.

    Attributes
    ----------
    members_ : list of WeightedMember
    trust_ : array of shape (rules,)
        The probability that each rule's sign holds on average over its region, given the data.
    modifier_gain_ : float
        How much effect modifiers add to the LOO log likelihood. Near or below 0, there is no sign of any.
    interactions_ : float
        How many products of covariates are probably in the model.

    References
    ----------
    .. [1] Cheng, Wei and Ying (1995). Analysis of transformation models with censored data. Biometrika 82.
    .. [2] George and McCulloch (1993). Variable selection via Gibbs sampling. JASA 88.
    """

    uses_prior = True
    search_space: ClassVar = {"rounds": (0, 1, 5)}

    sweeps: Sweeps = 160
    rounds: NonNegativeInt = 5
    prior_trust: Trust = 0.9

    def fit(self, data: SurvivalData, context: Context) -> Self:
        context.prior.labels(data.X)  # Refuses rules that disagree.
        self.rules_, self.inputs_ = context.prior.rules, data.X.columns
        self.signs_ = np.array([SIGNS[rule.effect] for rule in self.rules_])
        self.treated_share_ = float(data.treatment.mean())
        with _LIBRARIES.limit(limits=context.threads):
            columns = self._fit_scores(self.prepare(data, context), data, context.seed)
            self.timescale_ = TimeScale(data.time, data.event)
            free = self._mixture(columns, data, np.zeros(len(self.rules_), bool), context.seed)
            members, self.modifier_gain_ = free.members, free.modifier_gain
            self.trust_ = self._weigh_rules(columns, data, free.mode)
            nulls = (self.signs_ == 0) & (self.trust_ > 0.5)
            if nulls.any():
                # A rule may hold on average and fail for many patients, so the two stacks compete.
                restricted = self._mixture(columns, data, nulls, context.seed)
                probability = expit(restricted.loo - free.loo + logit(self.trust_[nulls].min()))
                members = [replace(each, weight=each.weight * (1 - probability)) for each in members]
                members += [replace(each, weight=each.weight * probability) for each in restricted.members]
        members = [each for each in members if each.weight > LEAST_WEIGHT]
        total = sum(each.weight for each in members)
        self.members_ = [replace(each, weight=each.weight / total) for each in members]
        self.interactions_ = sum(each.weight * each.member.interactions() for each in self.members_)
        return self

    def encode(self, X: Any) -> Floats:
        """Encode rows as the shared matrix, after a 0/1 column for each rule's region."""
        return self.with_regions(X, super().encode(X))

    def with_regions(self, X: Any, features: Floats) -> Floats:
        """Put the rules' columns for `X` before its shared matrix, `features`."""
        frame = with_names(X, self.inputs_)
        return np.column_stack([*(rule.covers(frame) for rule in self.rules_), features])

    def curves(self, features: Floats, arm: int) -> Curves:
        return self.curves_by_arm(features, [arm])[0]

    def curves_by_arm(self, features: Floats, arms: Sequence[int]) -> list[Curves]:
        """Average the members' curves under several arms, which share most of the work."""
        columns = self.basis_.columns(self._with_scores(features, self.score_basis_.columns(features)))
        times, ranks = self.timescale_.grid()
        signed = features[:, : len(self.rules_)] * self.signs_ * self.trust_
        # Where rules overlap, the most probable one applies.
        signed_trust = signed.max(axis=1, initial=0) + signed.min(axis=1, initial=0)
        survival = np.zeros((len(arms), len(features), len(times)))
        for each in self.members_:
            model = each.member.model
            shift: Floats = np.zeros(len(features))
            if signed_trust.any():
                effects = self._effects(columns, model.terms, each.member.draws, each.nulls)
                shift = shift_to_sign(effects.mean(axis=0), effects.std(axis=0), signed_trust)
            for arm, total in zip(arms, survival, strict=True):
                design = self.basis_.design(columns, self._multipliers(columns, arm, each.nulls), model.terms)
                location, slopes = model.location_and_slopes(design, each.member.mean)
                total += each.weight * model.survival(location + (arm - 0.5) * shift, slopes, ranks)
        return [Curves(times, np.minimum(total, 1), steps=False) for total in survival]

    def _fit_scores(self, features: Floats, data: SurvivalData, seed: int) -> Floats:
        """Learn the two scores, and return `Basis.columns` of the features with them."""
        sources = ["rule"] * len(self.rules_) + ["covariate"] * (features.shape[1] - len(self.rules_))
        self.score_basis_, random = Basis(sources, features), stream(seed, "hazard_stack", "scores")
        columns = self.score_basis_.columns(features)
        self.scores_ = [
            BalancingScore(self.score_basis_, columns, time, event, random)
            for time, event in ((np.ones(len(data)), data.treatment == 1), (data.time, data.event))
        ]
        features = self._with_scores(features, columns)
        self.basis_ = Basis([*sources, *SCORES], features)
        return self.basis_.columns(features)

    def _with_scores(self, features: Floats, columns: Floats) -> Floats:
        return np.column_stack([features, *(score.transform(columns) for score in self.scores_)])

    def _multipliers(self, columns: Floats, treatment: Integers | int, nulls: Flags) -> Floats:
        inert = columns[0, : len(nulls)][nulls].max(axis=0, initial=0)
        return role_multipliers(treatment, self.treated_share_, 1 - inert)

    def _effects(self, columns: Floats, terms: Sequence[Term], coefficients: Floats, nulls: Flags) -> Floats:
        """How far treatment shifts each row's index at the median event time, for rows of coefficients."""
        shifts = [term.role in (Role.EFFECT, Role.CONTRAST) for term in terms]
        difference = self._multipliers(columns, 1, nulls) - self._multipliers(columns, 0, nulls)
        design = self.basis_.design(columns, difference, list(compress(terms, shifts)))
        return coefficients[..., shifts] @ design

    def _mixture(self, columns: Floats, data: SurvivalData, nulls: Flags, seed: int) -> Mixture:
        multipliers = self._multipliers(columns, data.treatment, nulls)
        limits = self.timescale_.limits(data.time, data.event)
        sample = TrainingSet(self.basis_, self.timescale_, columns, multipliers, limits)
        search = Search(sample, stream(seed, "hazard_stack"))
        search.grow(self.rounds)
        mode, members, loo = search.finish(self.sweeps)
        plain, plain_loo = search.drop_modifiers(mode.link, self.sweeps)
        gain = float(loo[0].sum() - plain_loo.sum())
        modified = modifier_weight(gain)
        weights = np.append(modified * stacking_weights(loo), 1 - modified)
        weighted = [WeightedMember(*pair, nulls) for pair in zip([*members, plain], weights, strict=True)]
        mixture = logsumexp(np.vstack([loo, plain_loo]) + np.log(weights + 1e-300)[:, None], axis=0)
        return Mixture(weighted, float(mixture.sum()), mode, gain)

    def _weigh_rules(self, columns: Floats, data: SurvivalData, mode: Mode) -> Floats:
        """The posterior probability of each rule, whose region is among the first `columns`."""
        terms, unit = list(mode.coefficients), mode.link.scale
        effect = self._effects(columns, terms, mode.point(terms), np.zeros(len(self.rules_), bool))
        trust = []
        for sign, region in zip(self.signs_, columns[0], strict=False):
            estimate, precision = regional_effect(effect, data.treatment, mode.row, region > 0)
            trust.append(rule_probability(sign, estimate / unit, precision * unit**2, self.prior_trust))
        return np.array(trust)
