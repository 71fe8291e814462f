"""The survival forest: log-rank splits, and a Kaplan-Meier hazard among each row's neighbours."""

import numpy as np
from numba import njit

from survite_bench.arrays import Floats, Integers
from survite_bench.forest.base import Forest
from survite_bench.forest.grid import Steps


@njit("void(i4[:, ::1], u1[::1], u4[::1], u4[::1], f8[:, ::1])", cache=True, nogil=True, error_model="numpy")
def _add_neighbours(
    nodes: Integers, fates: Integers, rows: Integers, leaves: Integers, weights: Floats
) -> None:
    """Spread a weight of 1 over the fates of the members of each row's leaf."""
    for position, row in enumerate(rows):
        start, end = np.uint32(nodes[leaves[position], 1]), np.uint32(nodes[leaves[position], 2])
        share = 1.0 / np.float64(end - start)
        for member in range(start, end):
            weights[row, fates[member]] += share


class HazardForest(Forest):
    """An honest survival forest, whose leaves need `leaf_size` splitting rows and one event."""

    def __init__(
        self, features: Floats, steps: Steps, trees: int, leaf_size: int, seed: int, threads: int
    ) -> None:
        self._pooled = steps.pooled_hazard()
        # The pooled hazard weighs as much as an average row: it matters where no neighbour is at risk.
        self._pooled_weight = 1 / len(features)
        # A member is kept as one byte: twice its steps at risk, plus its event flag.
        self._fates = (2 * steps.taken + steps.event).astype(np.uint8)
        targets = np.column_stack([steps.taken, steps.event]).astype(float)
        kinds = np.ones_like(steps.event), steps.event
        super().__init__(features, targets, steps.length, kinds, (leaf_size, 1), trees, seed, threads)

    def hazards(self, features: Floats, first_row: int | None = None) -> Floats:
        """The chance of the event in each step, for a row at risk in it, of shape (n, steps).

        Give `first_row` if `features` are the training rows from that one on, to predict out of bag.
        """
        return self._by_rows(self._hazards, features, first_row)

    def _contents(self, nodes: Integers, members: Integers, targets: Floats) -> Integers:
        return self._fates.take(members)

    def _hazards(self, features: Floats, first_row: int | None) -> Floats:
        weights = np.zeros((len(features), 2 * len(self._pooled) + 2))
        for tree, rows, leaves in self._visits(features, first_row):
            _add_neighbours(tree.nodes, tree.contents, rows, leaves, weights)
        events, leaving = weights[:, 3::2], weights[:, 2::2] + weights[:, 3::2]
        at_risk = np.cumsum(leaving[:, ::-1], axis=1)[:, ::-1]
        pooled_weight = self._pooled_weight * np.maximum(weights.sum(axis=1, keepdims=True), 1)
        return (events + pooled_weight * self._pooled) / (at_risk + pooled_weight)
