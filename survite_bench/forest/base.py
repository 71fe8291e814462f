"""What every forest (Athey et al. 2019) shares: binning, half-samples, threads, and sending rows down."""

import math
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from survite_bench.arrays import Flags, Floats, Integers, Rows
from survite_bench.core.bins import QuantileBins
from survite_bench.forest.tree import BINS, SECOND_KIND, grow, half, leaves_of
from survite_bench.seeds import stream

# In a very large cohort a tree takes only this many rows of its half, which bounds its depth and size.
MOST_ROWS = 1 << 16

Result = TypeVar("Result")


class Tree(NamedTuple):
    """A tree's nodes, what its leaves hold, and the key that fixes its half of the training rows."""

    nodes: Integers
    contents: NDArray[Any]
    sample_key: int


@dataclass(eq=False)
class Forest:
    """Honest trees, grown in pairs that share a half-sample so that variances can be estimated.

    Parameters
    ----------
    trees : int
        Rounded up to an even number.
    leaf_size : int
        How many splitting rows a leaf needs.
    seed, threads : int
        The result does not depend on `threads`.
    """

    trees: int
    leaf_size: int
    seed: int
    threads: int = 1

    def _grow(
        self,
        features: Floats,
        targets: Floats,
        steps: int,
        kinds: tuple[Flags, Flags],
        least_second: int,
        clusters: Integers | None,
        summarise: Callable[[Integers, Integers], NDArray[Any]],
    ) -> None:
        """Grow the trees as `tree.grow` describes. Each keeps what `summarise` makes of its members."""
        self.bins_ = QuantileBins(features, BINS)
        codes = self.bins_.transform(features)
        rows = np.arange(len(codes), dtype=np.uint32)
        self.clusters_ = rows if clusters is None else clusters.astype(np.uint32)
        tried = min(codes.shape[1], math.ceil(math.sqrt(codes.shape[1])) + 20)
        settings = kinds[0] + kinds[1] * np.int64(SECOND_KIND), steps, self.leaf_size, least_second, tried
        keys = stream(self.seed, "forest").integers(2**63, size=((self.trees + 1) // 2, 3)).tolist()

        def grow_pairs(part: slice) -> Iterator[Tree]:
            for sample_key, *tree_keys in keys[part]:
                sample = half(rows, self.clusters_, sample_key, 1)
                for key in tree_keys:
                    own = sample if len(sample) <= MOST_ROWS else _thinned(sample, key)
                    nodes, members = grow(codes, targets, *settings, own, self.clusters_, key)
                    yield Tree(nodes, summarise(nodes, members), sample_key)

        parts = self._share_out(lambda part: list(grow_pairs(part)), len(keys))
        self.trees_ = [tree for part in parts for tree in part]

    def regions(self, features: Floats) -> Flags:
        """Tell whether each row is in each leaf of each tree. Shape (n, leaves that hold a row)."""
        return np.hstack([leaf[:, None] == np.unique(leaf) for _, _, leaf in self._visits(features, None)])

    def _visits(
        self, features: Floats, clusters: Integers | None
    ) -> Iterator[tuple[Tree, Integers, Integers]]:
        """Yield each tree, the rows that it predicts, and their leaves.

        If the rows' `clusters` are given, a tree predicts only those from clusters that it never saw.
        """
        codes = self.bins_.transform(features)
        everyone = np.arange(len(codes), dtype=np.uint32)
        for tree in self.trees_:
            rows = everyone if clusters is None else half(everyone, clusters, tree.sample_key, 0)
            yield tree, rows, leaves_of(tree.nodes, codes, rows)

    def _by_rows(
        self, predict: Callable[[Floats, Integers | None], Floats], features: Floats, out_of_bag: Rows | None
    ) -> Floats:
        """Give each thread a part of the rows to predict."""

        clusters = None if out_of_bag is None else np.ascontiguousarray(self.clusters_[out_of_bag])

        def predict_part(part: slice) -> Floats:
            return predict(features[part], None if clusters is None else clusters[part])

        return np.concatenate(self._share_out(predict_part, len(features)))

    def _share_out(self, work: Callable[[slice], Result], count: int) -> list[Result]:
        if self.threads == 1:
            return [work(slice(0, count))]
        bounds = [count * thread // self.threads for thread in range(self.threads + 1)]
        with ThreadPoolExecutor(self.threads) as pool:
            return list(pool.map(work, [slice(*ends) for ends in pairwise(bounds)]))


def _thinned(sample: Integers, key: int) -> Integers:
    """About `MOST_ROWS` of the rows, at random."""
    return sample.compress(stream(key, "rows").random(len(sample)) < MOST_ROWS / len(sample))
