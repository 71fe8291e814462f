"""The generalised forest: at each x it solves ``E[numerator - denominator * ratio | x] = 0``."""

import numpy as np
from numba import njit
from scipy.special import erfcx

from survite_bench.arrays import Floats, Integers
from survite_bench.forest.base import Forest
from survite_bench.forest.tree import LEAF


@njit("f8[:, ::1](i4[:, ::1], u4[::1], f8[:, ::1])", cache=True, nogil=True)
def _leaf_means(nodes: Integers, members: Integers, targets: Floats) -> Floats:
    means = np.zeros((len(nodes), 2))
    for node in range(len(nodes)):
        if nodes[node, 0] == LEAF:
            inside = members[nodes[node, 1] : nodes[node, 2]]
            for member in inside:
                means[node, 0] += targets[member, 0] / len(inside)
                means[node, 1] += targets[member, 1] / len(inside)
    return means


@njit("void(f8[:, ::1], u4[::1], u4[::1], f8[:, ::1])", cache=True, nogil=True)
def _add_leaves(means: Floats, rows: Integers, leaves: Integers, totals: Floats) -> None:
    for position, row in enumerate(rows):
        totals[row, 0] += means[leaves[position], 0]
        totals[row, 1] += means[leaves[position], 1]


class RatioForest(Forest):
    """An honest forest for a ratio of conditional means. With a denominator of 1 it is a regression.

    A leaf needs `leaf_size` splitting rows or, if `treatment` is given, that many from each arm.
    Denominators must be positive.
    """

    def __init__(
        self,
        features: Floats,
        numerator: Floats,
        denominator: Floats,
        trees: int,
        leaf_size: int,
        seed: int,
        threads: int,
        treatment: Integers | None = None,
    ) -> None:
        # Trees see standardised targets, so that their tolerances mean the same in any unit of time.
        self._centre = numerator.sum() / denominator.sum()
        residual = numerator - denominator * self._centre
        self._scale = residual.std() / denominator.mean() or 1.0
        targets = np.column_stack([residual / self._scale, denominator]) / denominator.mean()
        everyone = np.ones(len(features), bool)
        kinds = (everyone, everyone) if treatment is None else (treatment == 0, treatment == 1)
        super().__init__(features, targets, 0, kinds, (leaf_size, leaf_size), trees, seed, threads)

    def predict(self, features: Floats, first_row: int | None = None) -> Floats:
        """The ratio, of shape (n,).

        Give `first_row` if `features` are the training rows from that one on, to predict out of bag.
        """
        return self._centre + self._scale * self._by_rows(self._ratios, features, first_row)

    def standard_errors(self, features: Floats) -> Floats:
        """The standard error of `predict`, of shape (n,), by the bootstrap of little bags."""
        return self._scale * np.sqrt(self._by_rows(self._variances, features, None))

    def _contents(self, nodes: Integers, members: Integers, targets: Floats) -> Floats:
        return _leaf_means(nodes, members, targets)

    def _ratios(self, features: Floats, first_row: int | None) -> Floats:
        totals = np.zeros((len(features), 2))
        for tree, rows, leaves in self._visits(features, first_row):
            _add_leaves(tree.contents, rows, leaves, totals)
        return totals[:, 0] / np.maximum(totals[:, 1], 1e-12)

    def _variances(self, features: Floats, first_row: int | None) -> Floats:
        ratios = self._ratios(features, first_row)
        slope, between, within = np.zeros((3, len(features)))
        means = (tree.contents.take(leaves, axis=0) for tree, _, leaves in self._visits(features, first_row))
        for one, other in zip(means, means, strict=True):
            middle, gap = (one + other) / 2, (one - other) / 2
            slope += middle[:, 1]
            between += (middle[:, 0] - ratios * middle[:, 1]) ** 2
            within += (gap[:, 0] - ratios * gap[:, 1]) ** 2
        pairs = len(self.trees) // 2
        slope, between, within = slope / pairs, between / pairs, within / pairs
        # Pairs differ by their half-samples, which is the sampling variance, and by chance within a pair.
        # The difference is noisy and may be negative: take its posterior mean under a flat prior above 0.
        noise = np.maximum(np.maximum(between, within) * np.sqrt(2 / pairs), 1e-300)
        difference = between - within
        sampling = difference + noise * np.sqrt(2 / np.pi) / erfcx(-difference / noise / np.sqrt(2))
        # A finite forest adds its own Monte Carlo variance.
        return (sampling + between / pairs) / np.maximum(slope, 1e-12) ** 2
