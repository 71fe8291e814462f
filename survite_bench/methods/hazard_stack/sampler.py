"""Gibbs sampling of which terms are in a model, under a quadratic log likelihood.

The coefficients are integrated out with the sweep operator, in its square-root form. The evidence for a
term then costs O(1), and moving one in or out costs O(terms x included terms). A model is three arrays,
each with a column for every term:

- `pivots` has the precision of a term that is out, and minus the variance of one that is in.
- `targets` has the score of a term that is out, and the mean of one that is in.
- `rows` has U times a term's information with the included terms if it is out, and minus its column of U
  if it is in.

U is a square matrix such that U'U is the covariance of the included terms.
"""

import math
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf

from survite_bench.arrays import Floats, Integers
from survite_bench.core.compiled import compiled

CAPACITY = 160  # The most terms in a model at once.
SWAPS = 8  # Exchanges of an included term for an excluded one, in each Gibbs sweep.
SLAB_FREEDOM = 3.0  # Degrees of freedom of the inverse chi-squared prior on a slab's variance.
TAIL_FREEDOM = 4.0  # The slabs are Student's t.
# Where the data separate perfectly, the likelihood has a slope and no curvature. A coefficient and its
# prior variance would then drive each other to infinity.
MOST_VARIANCE = 100.0


@dataclass(frozen=True)
class SpikeAndSlab:
    """A prior under which each coefficient is 0 or drawn from a slab, and like terms share what is learned.

    Parameters
    ----------
    odds : array of shape (terms,)
        The prior odds of being in the model, before group effects. Infinite for a term that always is.
    multiplicity : array of shape (terms,)
        The number of candidates for which a term stands, where the others were screened out.
    members, starts : arrays of integers
        Group g is ``members[starts[g]:starts[g + 1]]``. It adds a normal effect to their log odds.
    group_sd : array of shape (groups,)
        The standard deviations of those effects.
    slab : array of shape (terms,)
        Which slab each term has.
    slab_variance : array of shape (slabs,)
        The prior guess of each slab's squared scale.
    """

    odds: Floats
    multiplicity: Floats
    members: Integers
    starts: Integers
    group_sd: Floats
    slab: Integers
    slab_variance: Floats


@dataclass(frozen=True)
class Posterior:
    """Each term's mean, inclusion probability and prior variance, and draws of shape (sweeps, terms)."""

    mean: Floats
    inclusion: Floats
    variance: Floats
    draws: Floats


@compiled("i8(i8, i8, f8[:, ::1], f8[:, ::1], i8[::1], f8[::1], f8[::1])", inner=True)
def _sweep(
    term: int, size: int, information: Floats, rows: Floats, order: Integers, pivots: Floats, targets: Floats
) -> int:
    """Sweep a term in or out, and return the model's new size. `order` lists the included terms."""
    count = len(pivots)
    if pivots[term] > 0:
        # The term gets a new last row.
        last, sign, root = size, 1.0, math.sqrt(pivots[term])
        for other in range(count):
            rows[last, other] = information[term, other] * (1 / root)
        for slot in range(size):
            rows[last, order[slot]] = 0.0
        # Four rows at a time, which halves the traffic to memory. Places past the end get no weight.
        for a in range(0, size, 4):
            b, c, d = (a + 1) % size, (a + 2) % size, (a + 3) % size
            wa, wb = rows[a, term] / root, rows[b, term] / root * (a + 1 < size)
            wc, wd = rows[c, term] / root * (a + 2 < size), rows[d, term] / root * (a + 3 < size)
            for other in range(count):
                rows[last, other] -= (
                    wa * rows[a, other] + wb * rows[b, other] + wc * rows[c, other] + wd * rows[d, other]
                )
        for row in range(size):
            rows[row, term] = 0.0
        rows[last, term], order[last] = -1 / root, term
        target, pivot, own = targets[term] / root, -1 / pivots[term], targets[term] / pivots[term]
    else:
        # Givens rotations leave the term in the last row alone, as if it had been the last to come in.
        last, sign = size - 1, -1.0
        for row in range(last):
            if order[row] == term:
                order[row] = order[last]
            if rows[row, term] != 0:
                length = math.hypot(rows[row, term], rows[row + 1, term])
                sine, cosine = rows[row, term] / length, rows[row + 1, term] / length
                for other in range(count):
                    upper, lower = rows[row, other], rows[row + 1, other]
                    rows[row, other] = cosine * upper - sine * lower
                    rows[row + 1, other] = sine * upper + cosine * lower
        for row in range(last):
            rows[row, term] = 0.0
            for slot in range(last):
                rows[row, term] -= rows[row, order[slot]] * information[term, order[slot]]
        target, pivot = -targets[term] / rows[last, term], 1 / (rows[last, term] * rows[last, term])
        own = targets[term] * pivot
    for other in range(count):
        pivots[other] -= sign * rows[last, other] * rows[last, other]
        targets[other] -= sign * rows[last, other] * target
    pivots[term], targets[term] = pivot, own
    return size + 1 if sign > 0 else last


@compiled("void(f8[::1], f8[::1], f8[::1], f8[::1], f8[::1])", inner=True)
def _entry_odds(variance: Floats, odds: Floats, pivots: Floats, targets: Floats, weights: Floats) -> None:
    """Set `weights` in proportion to each term's posterior odds of coming in: 0 for one that is in."""
    most = 0.0
    for term in range(len(odds)):
        weights[term] = targets[term] * targets[term] / pivots[term] / 2
    for term in range(len(odds)):
        most = weights[term] if weights[term] > most else most
    for term in range(len(odds)):
        # A call of exp would stop the loop from being vectorised, so take exp(x / 256) from its series, and
        # square it eight times. A term that is exp(200) times less likely than another is never drawn.
        x = weights[term] - most
        x, ratio = (x if x > -200 else -200.0) / 256, 1.0
        for power in range(12, 0, -1):
            ratio = 1 + ratio * x * (1 / power)
        for _ in range(8):
            ratio *= ratio
        weight = ratio * odds[term] / math.sqrt(abs(pivots[term]) * variance[term])
        weights[term] = weight if pivots[term] > 0 else 0.0


@compiled("i8(f8[:, ::1], f8[::1], f8[::1], f8[::1], i8, f8[:, ::1], i8[::1], f8[::1], f8[::1], f8[::1])")
def _gibbs_scan(
    information: Floats,
    variance: Floats,
    odds: Floats,
    uniform: Floats,
    start: int,
    rows: Floats,
    order: Integers,
    pivots: Floats,
    targets: Floats,
    cumulative: Floats,
) -> int:
    """Update the included terms, which are the first `start` of `order`, and return their new number.

    `pivots` and `targets` start as those of the empty model, and `cumulative` is working space. `uniform`
    holds a random number for each term and two for each swap: passing a generator would cost as much as the
    scan.
    """
    count = len(odds)
    for slot in range(start):
        _sweep(order[slot], slot, information, rows, order, pivots, targets)
    size = start
    for term in range(count):
        inside = pivots[term] < 0
        if odds[term] == np.inf or (size == len(rows) and not inside):
            continue
        precision = -1 / pivots[term] if inside else pivots[term]
        log_ratio = targets[term] * targets[term] / abs(pivots[term]) / 2
        ratio = math.exp(log_ratio if log_ratio < 600 else 600.0) / math.sqrt(precision * variance[term])
        if (uniform[term] * (1 + odds[term] * ratio) > 1) != inside:
            size = _sweep(term, size, information, rows, order, pivots, targets)
    # Correlated terms, such as steps at neighbouring thresholds, seldom swap one move at a time.
    # So take a term out, and draw its successor from all that are out.
    for swap in range(SWAPS if size else 0):
        term = order[int(uniform[-1 - 2 * swap] * size)]
        if odds[term] == np.inf:
            continue
        size = _sweep(term, size, information, rows, order, pivots, targets)
        _entry_odds(variance, odds, pivots, targets, cumulative)
        total = 0.0
        for other in range(count):
            cumulative[other] = total = total + cumulative[other]
        successor, drawn = 0, (1 - uniform[-2 - 2 * swap]) * total
        for other in range(count):
            successor += cumulative[other] < drawn
        size = _sweep(successor, size, information, rows, order, pivots, targets)
    return size


@compiled("void(f8[::1], f8[::1], f8[::1], f8[::1], i8[::1], i8[::1], f8[::1], f8[::1], f8[::1])")
def _update_odds(
    odds: Floats,
    effects: Floats,
    pivots: Floats,
    multiplicity: Floats,
    members: Integers,
    starts: Integers,
    sd: Floats,
    normal: Floats,
    uniform: Floats,
) -> None:
    """One Metropolis step for each group's effect on the log odds, in place."""
    for group in range(len(effects)):
        terms, precision = members[starts[group] : starts[group + 1]], 1 / (sd[group] * sd[group])
        included = 0
        for term in terms:
            included += pivots[term] < 0
        step = 2 * normal[group] / math.sqrt(precision + included / 2)
        factor = math.exp(step)
        gain = included * step - step * (effects[group] + step / 2) * precision
        # Logarithms are slow, so one serves a run of up to 16 terms that have the same multiplicity.
        ratio, shared = 1.0, 1.0
        for position in range(len(terms)):
            term = terms[position]
            if multiplicity[term] != shared or position & 15 == 0:
                gain -= shared * math.log(ratio)
                ratio, shared = 1.0, multiplicity[term]
            ratio *= (1 + odds[term] * factor) / (1 + odds[term])
        if math.log(1 - uniform[group]) < gain - shared * math.log(ratio):
            effects[group] += step
            for term in terms:
                odds[term] *= factor


def sample_posterior(
    information: Floats,
    score: Floats,
    prior: SpikeAndSlab,
    start: Integers,
    sweeps: int,
    random: np.random.Generator,
) -> Posterior:
    """Sample coefficients b whose log likelihood is ``score @ b - b @ information @ b / 2``.

    `start` lists the terms of the first model, with every term that is always in. A burn-in of
    ``sweeps // 4`` comes first, and is discarded.
    """
    count, slabs = len(score), len(prior.slab_variance)
    odds, effects = prior.odds.copy(), np.zeros(len(prior.group_sd))
    slab_variance, mixing = prior.slab_variance, np.ones(count)
    included, order, diagonal = start, np.resize(start, CAPACITY), information.diagonal().copy()
    rows, working = np.empty((CAPACITY, count)), np.empty(count)
    mean, inclusion, total_variance = np.zeros((3, count))
    draws = np.zeros((sweeps, count))
    for sweep in range(-(sweeps // 4), sweeps):
        variance = np.minimum(slab_variance[prior.slab] * mixing, MOST_VARIANCE)
        uniform = random.random(count + 2 * SWAPS)
        pivots, targets = diagonal + 1 / variance, score.copy()
        size = _gibbs_scan(
            information, variance, odds, uniform, len(included), rows, order, pivots, targets, working
        )
        included = order[:size]
        centre, root = targets[included], rows[:size].take(included, axis=1)
        draw = centre + dpotrf(root.T @ root, lower=True)[0] @ random.standard_normal(size)
        noise = random.standard_normal(len(effects)), random.random(len(effects))
        _update_odds(
            odds, effects, pivots, prior.multiplicity, prior.members, prior.starts, prior.group_sd, *noise
        )
        # Student's t is a normal whose variance is multiplied by an inverse chi-squared variable.
        slab = prior.slab[included]
        mixing = TAIL_FREEDOM / random.chisquare(TAIL_FREEDOM, count)
        squares = TAIL_FREEDOM + draw**2 / slab_variance[slab]
        mixing[included] = squares / random.chisquare(TAIL_FREEDOM + 1, size)
        squares = SLAB_FREEDOM * prior.slab_variance + np.bincount(slab, draw**2 / mixing[included], slabs)
        slab_variance = squares / random.chisquare(SLAB_FREEDOM + np.bincount(slab, minlength=slabs))
        if sweep >= 0:
            mean[included] += centre
            inclusion[included] += 1
            total_variance[included] += variance[included]
            draws[sweep, included] = draw
    return Posterior(mean / sweeps, inclusion / sweeps, total_variance / np.maximum(inclusion, 1), draws)
