"""Quantile bins, among whose edges trees search for splits."""

import numpy as np

from survite_bench.arrays import Floats, Integers


class QuantileBins:
    """Replace each column's values by the numbers of at most `count` bins of about equal size.

    Examples
    --------
    >>> QuantileBins(np.arange(4.0)[:, None], 2).transform(np.array([[1.4], [1.6]])).ravel().tolist()
    [0, 1]
    """

    def __init__(self, features: Floats, count: int) -> None:
        self.count = count
        self.edges = []
        for column in features.T:
            distinct = np.unique(column)
            above = np.searchsorted(distinct, bin_starts(column, count)[1:])
            # Just off halfway, so that rounding never decides the bin of a new value midway between two.
            self.edges.append(distinct[above - 1] + 0.50001 * (distinct[above] - distinct[above - 1]))

    def transform(self, features: Floats) -> Integers:
        """Give each value's bin, in the smallest unsigned type that holds it. Shape (n, p)."""
        codes = np.empty(features.shape, np.min_scalar_type(self.count - 1))
        for column, edges in enumerate(self.edges):
            codes[:, column] = np.searchsorted(edges, features[:, column])
        return codes


def bin_starts(values: Floats, count: int) -> Floats:
    """Find the smallest value in each of at most `count` bins of about equal size."""
    distinct, sizes = np.unique(values, return_counts=True)
    if len(distinct) <= count:
        return distinct
    # Capping stops one very common value, such as a dose of 0, from using up the bins.
    sizes = np.minimum(sizes, len(values) // count)
    _, first = np.unique((np.cumsum(sizes) - sizes) * count // sizes.sum(), return_index=True)
    return distinct[first]
