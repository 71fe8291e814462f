"""What every forest shares: binning, half-samples, threads, and sending rows down the trees."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import NDArray

from survite_bench.arrays import Flags, Floats, Integers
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


class Forest(ABC):
    """Honest trees in pairs. A pair shares its half of the rows, which is what gives variances.

    Parameters
    ----------
    features : array of shape (n, p)
    targets : array of shape (n, 2)
    steps : int
        As in `tree.grow`.
    kinds : two arrays of shape (n,)
        Two kinds of row, such as controls and treated.
    least : two ints
        How many splitting rows of each kind a leaf needs.
    trees : int
        Rounded up to an even number.
    seed, threads : int
        The result does not depend on `threads`.
    """

    def __init__(
        self,
        features: Floats,
        targets: Floats,
        steps: int,
        kinds: tuple[Flags, Flags],
        least: tuple[int, int],
        trees: int,
        seed: int,
        threads: int,
    ) -> None:
        self._threads = threads
        self._edges = [_bin_edges(column) for column in features.T]
        codes = self._codes(features)
        rows = np.arange(len(codes), dtype=np.uint32)
        tallies = kinds[0] + kinds[1] * np.int64(SECOND_KIND)
        tried = min(codes.shape[1], math.ceil(math.sqrt(codes.shape[1])) + 20)
        keys = stream(seed, "forest").integers(2**63, size=((trees + 1) // 2, 3)).tolist()

        def grow_pairs(part: slice) -> list[Tree]:
            grown = []
            for sample_key, *tree_keys in keys[part]:
                sample = half(rows, 0, sample_key, 1)
                for key in tree_keys:
                    own = sample if len(sample) <= MOST_ROWS else _thinned(sample, key)
                    nodes, members = grow(codes, targets, tallies, steps, *least, tried, own, key)
                    grown.append(Tree(nodes, self._contents(nodes, members, targets), sample_key))
            return grown

        self.trees = [tree for part in self._share_out(grow_pairs, len(keys)) for tree in part]

    @abstractmethod
    def _contents(self, nodes: Integers, members: Integers, targets: Floats) -> NDArray[Any]:
        """What a tree must keep of its members."""

    def _codes(self, features: Floats) -> Integers:
        codes = np.empty(features.shape, np.uint8)
        for column, edges in enumerate(self._edges):
            codes[:, column] = np.searchsorted(edges, features[:, column])
        return codes

    def _visits(self, features: Floats, first_row: int | None) -> Iterator[tuple[Tree, Integers, Integers]]:
        """Each tree, the rows that it predicts, and their leaves.

        If `features` are the training rows from `first_row` on, a tree predicts only those it never saw.
        """
        codes = self._codes(features)
        everyone = np.arange(len(codes), dtype=np.uint32)
        for tree in self.trees:
            rows = everyone if first_row is None else half(everyone, first_row, tree.sample_key, 0)
            yield tree, rows, leaves_of(tree.nodes, codes, rows)

    def _by_rows(
        self, predict: Callable[[Floats, int | None], Floats], features: Floats, first_row: int | None
    ) -> Floats:
        """Give each thread a part of the rows to predict."""

        def predict_part(part: slice) -> Floats:
            return predict(features[part], None if first_row is None else first_row + part.start)

        return np.concatenate(self._share_out(predict_part, len(features)))

    def _share_out(self, work: Callable[[slice], Result], count: int) -> list[Result]:
        if self._threads == 1:
            return [work(slice(0, count))]
        bounds = [count * thread // self._threads for thread in range(self._threads + 1)]
        with ThreadPoolExecutor(self._threads) as pool:
            return list(pool.map(work, [slice(*ends) for ends in pairwise(bounds)]))


def _thinned(sample: Integers, key: int) -> Integers:
    """About `MOST_ROWS` of the rows, at random."""
    return sample.compress(stream(key, "rows").random(len(sample)) < MOST_ROWS / len(sample))


def _bin_edges(column: Floats) -> Floats:
    """The largest value of each bin but the last. They are observed values, so only ranks matter."""
    ordered = np.sort(column)
    distinct = np.unique(ordered)
    if len(distinct) <= BINS:
        return distinct[:-1]
    return np.unique(ordered[np.arange(1, BINS) * len(ordered) // BINS])
