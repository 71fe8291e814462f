"""The survival forest: log-rank splits, and a Kaplan-Meier hazard among each row's neighbours."""

from typing import Self

import numpy as np

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.compiled import compiled
from survite_bench.forest.base import Forest
from survite_bench.forest.grid import Steps


@compiled("void(i4[:, ::1], u1[::1], u4[::1], u4[::1], f8[:, ::1])")
def _add_neighbours(
    nodes: Integers, outcomes: Integers, rows: Integers, leaves: Integers, weights: Floats
) -> None:
    """Spread a weight of 1 over the outcomes of the members of each row's leaf."""
    for position, row in enumerate(rows):
        start, end = np.uint32(nodes[leaves[position], 1]), np.uint32(nodes[leaves[position], 2])
        share = 1.0 / np.float64(end - start)
        for member in range(start, end):
            weights[row, outcomes[member]] += share


class HazardForest(Forest):
    """Estimate discrete hazards by an honest survival forest, whose leaves also need one event."""

    def fit(self, features: Floats, steps: Steps, clusters: Integers | None = None) -> Self:
        """Grow the trees. With `clusters`, codes below n, they sample whole clusters instead of rows."""
        self.pooled_ = steps.pooled_hazard()
        # A member's outcome is kept as one byte: twice its steps at risk, plus its event flag.
        outcomes = (2 * steps.taken + steps.event).astype(np.uint8)
        targets = np.column_stack([steps.taken, steps.event]).astype(float)
        kinds = np.ones_like(steps.event), steps.event
        self._grow(features, targets, steps.length, kinds, 1, clusters, lambda _, rows: outcomes.take(rows))
        return self

    def hazards(self, features: Floats, out_of_bag: Rows | None = None) -> Floats:
        """Predict the probability of the event in each step, for a row at risk in it. Shape (n, steps).

        If `features` are training rows, `out_of_bag` says which, and only trees that left them out are used.
        """
        return self._by_rows(self._hazards, features, out_of_bag)

    def _hazards(self, features: Floats, clusters: Integers | None) -> Floats:
        weights = np.zeros((len(features), 2 * len(self.pooled_) + 2))
        for tree, rows, leaves in self._visits(features, clusters):
            _add_neighbours(tree.nodes, tree.contents, rows, leaves, weights)
        events, leaving = weights[:, 3::2], weights[:, 2::2] + weights[:, 3::2]
        at_risk = np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1]
        # The pooled hazard weighs as much as an average row: it matters where no neighbour is at risk.
        pooled_weight = np.maximum(weights.sum(axis=1, keepdims=True), 1) / len(self.clusters_)
        return (events + pooled_weight * self.pooled_) / (at_risk + pooled_weight)
