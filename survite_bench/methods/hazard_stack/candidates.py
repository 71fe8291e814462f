"""The candidate terms that the sampler chooses from, each with its share of its family's prior odds."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import chain

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.methods.hazard_stack.links import Derivatives
from survite_bench.methods.hazard_stack.model import TrainingSet
from survite_bench.methods.hazard_stack.term_priors import FAMILIES, family
from survite_bench.methods.hazard_stack.terms import Basis, Factor, Product, Role, Shape, Term

Shares = dict[Term, float]

SEARCHED_ROLES = (Role.PROGNOSIS, Role.EFFECT)  # The other roles borrow their terms.
SCORES = ("propensity", "risk")
# Limits for each role, which keep a round's cost linear in the rows and in the columns.
MOST_SINGLES = 350
MOST_SLOPES = 40
NEW_PRODUCTS = 60
PRODUCT_LINES = 200  # Columns whose lines may enter a product,
PRODUCT_STEPS = 20  # and whose steps may.
MOST_FACTORS = 4
LIKELY = 0.15  # The posterior inclusion probability (pip) above which the search builds on a term.
SCREEN_VARIANCE = 0.1  # Of a coefficient, when candidates are ranked.
OTHER_SIDE = {Shape.ABOVE: Shape.BELOW, Shape.BELOW: Shape.ABOVE}


def _evenly(terms: Sequence[Term], basis: Basis) -> Shares:
    families = [family(term, basis) for term in terms]
    sizes = Counter(families)
    return {term: 1 / sizes[each] for term, each in zip(terms, families, strict=True)}


def baseline(sample: TrainingSet) -> Shares:
    """List the permanent candidates: the baseline curve, the treatment's effect on it, and the scores."""
    knots = [(Factor(-1, Shape.KNOT, knot),) for knot in range(len(sample.timescale.knots))]
    terms = [Term(role) for role in Role if role != Role.CONTRAST]
    terms += [Term(role, knot) for role in (Role.SLOPE, Role.SLOPE_EFFECT) for knot in knots]
    for column, source in enumerate(sample.basis.sources):
        if source in SCORES:
            roles = [role for role in Role if (role, source) in FAMILIES]
            terms += [Term(role, (Factor(column, Shape.LINEAR),)) for role in roles]
    return _evenly(terms, sample.basis)


def _evidence(
    sample: TrainingSet, row: Derivatives, left: Sequence[Product], right: Sequence[Product]
) -> dict[Role, Floats]:
    """Approximate, by a score test, the log Bayes factor of each product of a left and a right part."""
    moments = {role: np.zeros((3, len(left), len(right))) for role in SEARCHED_ROLES}
    for multipliers, blocks in sample.groups:
        for rows in blocks:
            first, second = (sample.basis.values(sample.columns[..., rows], part) for part in (left, right))
            weighted = first * row.shift_shift[rows]
            block = (
                (first * row.shift[rows]) @ second.T,
                weighted @ second.T,
                (weighted * first) @ second.T**2,
            )
            for role, total in moments.items():
                if multipliers[role]:  # A searched role's multiplier is 0 or 1.
                    total += block
    evidence = {}
    for role, (scores, sums, squares) in moments.items():
        # The role's constant is fitted with the product, which therefore counts only as far as it varies.
        means = sums / max(row.shift_shift @ sample.multipliers[role], 1e-12)
        precision = 1 + SCREEN_VARIANCE * np.maximum(squares - means * sums, 0)
        scores = scores - means * (row.shift @ sample.multipliers[role])
        evidence[role] = (SCREEN_VARIANCE * scores**2 / precision - np.log(precision)) / 2
    return evidence


def _best(merit: Floats, count: int) -> list[int]:
    # Rounded, so that rounding error never chooses between equal candidates.
    cost = -merit.round(6).ravel()
    finalists = np.flatnonzero(cost <= np.sort(cost)[:count].max(initial=-np.inf))
    return finalists[np.argsort(cost[finalists], kind="stable")[:count]].tolist()


def singles(sample: TrainingSet, row: Derivatives, curved: bool) -> Shares:
    """List the terms of one covariate: all of them, or in a wide table the most promising."""
    basis = sample.basis
    columns = [column for column, source in enumerate(basis.sources) if source not in SCORES]
    factors = [Factor(column, Shape.LINEAR) for column in columns]
    if curved:
        factors += [factor for column in columns for factor in basis.curved(column)]
    parts = [(factor,) for factor in factors]
    starts = range(0, len(parts) if len(parts) > MOST_SINGLES else 0, 1000)
    screens = [_evidence(sample, row, [()], parts[start : start + 1000]) for start in starts]
    chosen: Shares = {}
    for role in filter(sample.has, SEARCHED_ROLES):
        shares = _evenly([Term(role, part) for part in parts], basis)
        terms = list(shares)
        if screens:
            odds = [shares[term] * FAMILIES[family(term, basis)][0] for term in terms]
            evidence = np.concatenate([screen[role][0] for screen in screens])
            terms = [terms[best] for best in _best(evidence + np.log(odds), MOST_SINGLES)]
        chosen |= {term: shares[term] for term in terms}
    return chosen


def _relevance(basis: Basis, inclusion: Mapping[Term, float]) -> Floats:
    """Weigh the columns for the search, favouring the rules and those that have an effect on their own."""
    found = np.array([source == "rule" for source in basis.sources], dtype=float)
    for term, pip in inclusion.items():
        if len(term.factors) == 1 and term.factors[0].shape != Shape.KNOT:
            found[term.factors[0].column] += pip
    # The scores come last, and have only their own terms.
    found = found[: sum(source not in SCORES for source in basis.sources)]
    weights = np.minimum(found, 1) + min(0.2, 4 / len(found))
    return weights / weights.sum()


def _likely(basis: Basis, inclusion: Mapping[Term, float]) -> dict[Product, float]:
    """Find the functions of covariates that probably shift the index, with their inclusion probabilities."""
    pips: dict[Product, float] = {}
    for term, pip in inclusion.items():
        if term.role < Role.SLOPE and family(term, basis)[1] not in ("constant", *SCORES):
            pips[term.factors] = pips.get(term.factors, 0) + pip
    return {factors: min(pip, 1) for factors, pip in pips.items() if pip > LIKELY}


def contrasts(basis: Basis, shares: Shares, inclusion: Mapping[Term, float]) -> Shares:
    """Copy the candidate effects as contrasts, except nonlinear ones that the last round never used."""
    return {
        Term(Role.CONTRAST, term.factors): share
        for term, share in shares.items()
        if term.role == Role.EFFECT
        and (kind := family(term, basis)[1]) not in ("constant", "rule")
        and (kind == "linear" or inclusion.get(term, 0) > 0 or term not in inclusion)
    }


def slopes(basis: Basis, inclusion: Mapping[Term, float]) -> Shares:
    """List the terms that let an effect change with time: lines, and the likely terms of the location."""
    lines = [(Factor(column, Shape.LINEAR),) for column in _best(_relevance(basis, inclusion), MOST_SLOPES)]
    parts = dict.fromkeys(chain(lines, _likely(basis, inclusion)))
    return _evenly([Term(role, each) for role in (Role.SLOPE, Role.SLOPE_EFFECT) for each in parts], basis)


def products(sample: TrainingSet, row: Derivatives, inclusion: Mapping[Term, float]) -> Shares:
    """List the most promising interactions: any two lines or steps, or a likely term times one of them."""
    basis = sample.basis
    relevance = _relevance(basis, inclusion)
    children = {
        Factor(column, Shape.LINEAR): relevance[column] / 2 for column in _best(relevance, PRODUCT_LINES)
    }
    for column in _best(relevance, PRODUCT_STEPS):
        steps = basis.steps(column)
        children |= {step: relevance[column] / 2 / len(steps) for step in steps}
    # Half of the odds go to pairs that may have no effect alone, and half to growing the likely terms.
    parents: dict[Product, float] = {(child,): share for child, share in children.items()}
    likely = {each: pip for each, pip in _likely(basis, inclusion).items() if len(each) < MOST_FACTORS}
    for factors, pip in likely.items():
        variants = {factors}
        for factor in factors:
            flipped = factor._replace(shape=OTHER_SIDE.get(factor.shape, factor.shape))
            variants.add(_replacing(factors, factor, flipped))
        for parent in sorted(variants):
            parents[parent] = parents.get(parent, 0) + pip / sum(likely.values()) / len(variants) / 2
    left, right = list(parents), list(children)
    shares = np.outer(list(parents.values()), list(children.values()))
    columns = np.array([child.column for child in right])
    repeats = np.zeros(shares.shape, bool)
    for flags, parent in zip(repeats, left, strict=True):
        for factor in parent:
            flags |= columns == factor.column
    chosen: Shares = {}
    for role, evidence in _evidence(sample, row, left, [(child,) for child in right]).items():
        merit = evidence + np.log(shares)
        for best in _best(np.where(repeats, -np.inf, merit), min(NEW_PRODUCTS, int((~repeats).sum()))):
            first, second = divmod(best, len(right))
            term = Term(role, tuple(sorted((*left[first], right[second]))))
            chosen[term] = max(chosen.get(term, 0), float(shares[first, second]))
    return chosen


def neighbours(basis: Basis, shares: Shares, inclusion: Mapping[Term, float], distance: int) -> Shares:
    """List the likely terms, with one threshold moved by up to `distance` levels."""
    chosen: Shares = {}
    for term, pip in inclusion.items():
        for factor in term.factors if pip > LIKELY else ():
            if Shape.RIGHT_HINGE <= factor.shape <= Shape.BELOW:
                levels = [
                    factor.level + step for step in (-distance, -distance // 2, distance // 2, distance)
                ]
                for level in basis.thresholds(factor.column, levels):
                    moved = _replacing(term.factors, factor, factor._replace(level=level))
                    chosen[Term(term.role, moved)] = shares[term] / 2
    return chosen


def _replacing(factors: Product, old: Factor, new: Factor) -> Product:
    return tuple(new if factor == old else factor for factor in factors)
