"""The generalised forest: at each x it solves ``E[numerator - denominator * ratio | x] = 0``."""

from typing import Self

import numpy as np
from scipy.special import erfcx

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.compiled import compiled
from survite_bench.forest.base import Forest
from survite_bench.forest.tree import LEAF


@compiled("void(i4[:, ::1], u4[::1], f8[:, ::1], f8[:, ::1])")
def _add_members(nodes: Integers, members: Integers, targets: Floats, means: Floats) -> None:
    for node in range(len(nodes)):
        if nodes[node, 0] == LEAF:
            size = nodes[node, 2] - nodes[node, 1]
            for position in range(nodes[node, 1], nodes[node, 2]):
                means[node, 0] += targets[members[position], 0] / size
                means[node, 1] += targets[members[position], 1] / size


@compiled("void(f8[:, ::1], u4[::1], u4[::1], f8[:, ::1])")
def _add_leaves(means: Floats, rows: Integers, leaves: Integers, totals: Floats) -> None:
    for position, row in enumerate(rows):
        totals[row, 0] += means[leaves[position], 0]
        totals[row, 1] += means[leaves[position], 1]


class RatioForest(Forest):
    """Estimate a ratio of conditional means by an honest forest. A denominator of 1 gives a regression."""

    def fit(
        self,
        features: Floats,
        numerator: Floats,
        denominator: Floats,
        treatment: Integers | None = None,
        clusters: Integers | None = None,
    ) -> Self:
        """Grow the trees. Denominators must be positive.

        With `treatment`, a leaf needs `leaf_size` splitting rows from each arm. With `clusters`, codes
        below n, trees sample whole clusters instead of rows.
        """
        # Trees see standardised targets, so that their tolerances mean the same in any unit of time.
        self.centre_ = numerator.sum() / denominator.sum()
        residual = numerator - denominator * self.centre_
        self.scale_ = residual.std() / denominator.mean() or 1.0
        targets = np.column_stack([residual / self.scale_, denominator]) / denominator.mean()
        everyone = np.ones(len(features), bool)
        kinds = (everyone, everyone) if treatment is None else (treatment == 0, treatment == 1)

        def leaf_means(nodes: Integers, members: Integers) -> Floats:
            means = np.zeros((len(nodes), 2))
            _add_members(nodes, members, targets, means)
            return means

        self._grow(features, targets, 0, kinds, self.leaf_size, clusters, leaf_means)
        return self

    def predict(self, features: Floats, out_of_bag: Rows | None = None) -> Floats:
        """Predict the ratio, of shape (n,).

        If `features` are training rows, `out_of_bag` says which, and only trees that left them out are used.
        """
        return self.centre_ + self.scale_ * self._by_rows(self._ratios, features, out_of_bag)

    def standard_errors(self, features: Floats) -> Floats:
        """Estimate the standard error of `predict`, of shape (n,), by the bootstrap of little bags."""
        return self.scale_ * np.sqrt(self._by_rows(self._variances, features, None))

    def _ratios(self, features: Floats, clusters: Integers | None) -> Floats:
        totals = np.zeros((len(features), 2))
        for tree, rows, leaves in self._visits(features, clusters):
            _add_leaves(tree.contents, rows, leaves, totals)
        return totals[:, 0] / np.maximum(totals[:, 1], 1e-12)

    def _variances(self, features: Floats, clusters: Integers | None) -> Floats:
        ratios = self._ratios(features, clusters)
        slope, between, within = np.zeros((3, len(features)))
        means = (tree.contents.take(leaves, axis=0) for tree, _, leaves in self._visits(features, clusters))
        for one, other in zip(means, means, strict=True):
            middle, gap = (one + other) / 2, (one - other) / 2
            slope += middle[:, 1]
            between += (middle[:, 0] - ratios * middle[:, 1]) ** 2
            within += (gap[:, 0] - ratios * gap[:, 1]) ** 2
        pairs = len(self.trees_) // 2
        slope, between, within = slope / pairs, between / pairs, within / pairs
        # The sampling variance is the variance between pairs of trees minus that within them. This
        # estimate is noisy and may be negative, so take its posterior mean under a flat prior above 0.
        noise = np.maximum(np.maximum(between, within) * np.sqrt(2 / pairs), 1e-300)
        difference = between - within
        sampling = difference + noise * np.sqrt(2 / np.pi) / erfcx(-difference / noise / np.sqrt(2))
        # A finite forest adds its own Monte Carlo variance.
        return (sampling + between / pairs) / np.maximum(slope, 1e-12) ** 2
