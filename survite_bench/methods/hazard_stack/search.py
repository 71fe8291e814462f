"""Fit the members: grow a dictionary of terms in rounds, then sample it under each plausible link."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import compress

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.methods.hazard_stack import candidates
from survite_bench.methods.hazard_stack.candidates import LIKELY, Shares
from survite_bench.methods.hazard_stack.links import LINKS, Derivatives, Link
from survite_bench.methods.hazard_stack.model import Likelihood, Model, TrainingSet, find_mode, quadratic
from survite_bench.methods.hazard_stack.sampler import CAPACITY, Posterior, sample_posterior
from survite_bench.methods.hazard_stack.term_priors import FAMILIES, family, homogeneous, spike_and_slab
from survite_bench.methods.hazard_stack.terms import Role, Term

SEARCH_SWEEPS = 40
LINK_MARGIN = 12.0  # A link this far behind the best in log posterior would get no weight.
LEAST_GAIN = 6.0  # A gain in log posterior that earns the search another round.
KEPT = 0.02  # A term with this inclusion probability stays a candidate.


@dataclass(frozen=True)
class Mode:
    """The best fit of the likely terms, around which the likelihood is taken to be quadratic."""

    link: Link
    coefficients: dict[Term, float]
    loss: float  # Minus the log posterior.
    row: Derivatives

    def point(self, terms: Sequence[Term]) -> Floats:
        """Arrange the coefficients in the order of `terms`, with 0 for the others."""
        return np.array([self.coefficients.get(term, 0.0) for term in terms])


@dataclass(frozen=True)
class Member:
    """A fitted model: its coefficients' posterior mean, and draws of shape (sweeps, terms)."""

    model: Model
    mean: Floats
    draws: Floats

    def interactions(self) -> float:
        """Sum the inclusion probabilities of the products that are more likely in the model than not."""
        pips = (self.draws[:, [len(term.factors) > 1 for term in self.model.terms]] != 0).mean(axis=0)
        return float(pips[pips > 0.5].sum())


class Search:
    """The state of the search on one sample: the candidate terms, and their last posterior."""

    def __init__(self, sample: TrainingSet, random: np.random.Generator) -> None:
        self._sample, self._random = sample, random
        self._link: Link = LINKS[0]
        self._inclusion: dict[Term, float] = {}
        self._shares: Shares = {}
        self._set_candidates(candidates.baseline(sample))
        priors = {term: FAMILIES[family(term, sample.basis)] for term in self._shares}
        # The likely terms, with the mean and prior variance of each.
        self._likely = {term: (0.0, size**2) for term, (odds, size) in priors.items() if odds > 1}

    def grow(self, rounds: int) -> Member:
        """Add linear candidates, nonlinear ones, then up to `rounds` of interactions. Return the last fit.

        The search stops early once a round of interactions gains little in log posterior.
        """
        reached = np.inf
        sample, basis = self._sample, self._sample.basis
        for stage in range(rounds + 2):
            mode = self._modes()[0] if stage in (1, 2) else self._mode(self._link)
            proposed = candidates.baseline(sample) | candidates.singles(sample, mode.row, curved=stage > 0)
            if stage:
                proposed |= candidates.slopes(basis, self._inclusion)
            if stage > 1:
                proposed |= candidates.products(sample, mode.row, self._inclusion)
            self._set_candidates(proposed)
            posterior = self._posterior(mode, SEARCH_SWEEPS)
            self._remember(mode.link, posterior)
            if stage > 2 and mode.loss > reached - LEAST_GAIN:
                break
            reached = mode.loss
        return self._member(mode, posterior)

    def finish(self, sweeps: int) -> tuple[Mode, list[Member], Floats]:
        """Return the best link's mode, a member for each plausible link, and their LOO log likelihoods."""
        self._set_candidates(self._shares, distance=2)
        modes = self._modes()
        modes = [mode for mode in modes if mode.loss < modes[0].loss + LINK_MARGIN]
        members = [self._member(mode, self._posterior(mode, sweeps)) for mode in modes]
        return modes[0], members, np.array(list(map(self._loo, modes, members)))

    def drop_modifiers(self, link: Link, sweeps: int) -> tuple[Member, Floats]:
        """End the search with a member in which no covariate modifies the effect, and its LOO likelihood."""
        self._shares = homogeneous(self._shares, self._sample.basis)
        self._likely = {term: value for term, value in self._likely.items() if term in self._shares}
        mode = self._mode(link)
        member = self._member(mode, self._posterior(mode, sweeps))
        return member, self._loo(mode, member)

    def _member(self, mode: Mode, posterior: Posterior) -> Member:
        used = (posterior.inclusion > 0) | (mode.point(list(self._shares)) != 0)
        model = Model(mode.link, self._sample.timescale, list(compress(self._shares, used)))
        return Member(model, posterior.mean[used], posterior.draws[:, used])

    def _loo(self, mode: Mode, member: Member) -> Floats:
        """Approximate each row's leave-one-out (LOO) log likelihood.

        To first order, leaving a row out moves the posterior mean by minus the covariance times the
        row's score. The covariance is over models too, so the choice of terms is paid for.
        """
        loo, point = np.empty(len(mode.row.shift)), mode.point(member.model.terms)
        for _, blocks in self._sample.groups:
            for rows in blocks:
                likelihood = Likelihood(member.model, self._sample, rows)
                loo[rows] = likelihood.log(member.mean) - likelihood.scores(point, member.draws).var(axis=0)
        return loo

    def _set_candidates(self, proposed: Shares, distance: int = 4) -> None:
        basis, roles = self._sample.basis, set(filter(self._sample.has, Role))
        kept = {term: self._shares[term] for term, pip in self._inclusion.items() if pip > KEPT}
        shares = candidates.neighbours(basis, self._shares, self._inclusion, distance) | kept | proposed
        shares |= candidates.contrasts(basis, shares, self._inclusion)
        self._shares = {term: shares[term] for term in sorted(shares) if term.role in roles}

    def _remember(self, link: Link, posterior: Posterior) -> None:
        terms = list(self._shares)
        self._link = link
        self._inclusion = dict(zip(terms, posterior.inclusion.tolist(), strict=True))
        always = [FAMILIES[family(term, self._sample.basis)][0] == np.inf for term in terms]
        order = np.argsort(-(posterior.inclusion + always), kind="stable")[:CAPACITY]
        self._likely = {
            terms[each]: (posterior.mean[each], posterior.variance[each])
            for each in order
            if posterior.inclusion[each] > LIKELY
        }

    def _mode(self, link: Link) -> Mode:
        terms = sorted(self._likely)
        start, variance = np.array([self._likely[term] for term in terms]).T
        units = np.array([link.scale / self._link.scale if term.role < Role.SLOPE else 1 for term in terms])
        likelihood = Likelihood(Model(link, self._sample.timescale, terms), self._sample, slice(None))
        point, value = find_mode(likelihood, variance * units**2, start * units)
        return Mode(link, dict(zip(terms, point, strict=True)), value, likelihood.derivatives(point)[0])

    def _modes(self) -> list[Mode]:
        """The mode under each link, best first."""
        return sorted(map(self._mode, LINKS), key=lambda mode: round(mode.loss, 6))

    def _posterior(self, mode: Mode, sweeps: int) -> Posterior:
        """Sample the candidate terms, under the likelihood's quadratic approximation at the mode."""
        terms = list(self._shares)
        point = mode.point(terms)
        gradient, information = quadratic(self._sample, mode.link, terms, point)
        prior = spike_and_slab(self._shares, self._sample.basis, mode.link)
        start = np.flatnonzero([term in mode.coefficients for term in terms])
        return sample_posterior(
            information, gradient + information @ point, prior, start, sweeps, self._random
        )
