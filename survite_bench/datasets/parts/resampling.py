"""Rows of a real table, for a draw of any size."""

import numpy as np

from survite_bench.arrays import Integers
from survite_bench.seeds import stream
from survite_bench.simulate import Split, SplitShares, random_split, split_sizes


def resample(patients: int, n: int | None, seed: int, shares: SplitShares) -> tuple[Integers, Split]:
    """Choose the patient behind each of `n` rows, and split the rows. None keeps the table as it is.

    The patients are split first, so none is in two parts. Within a part nobody is repeated until
    everybody has been used.
    """
    pools = random_split(patients, seed, shares)
    if n is None:
        return np.arange(patients), pools
    random, sizes = stream(seed, "resampling"), split_sizes(n, shares)
    parts = [np.resize(random.permutation(pool), size) for pool, size in zip(pools, sizes, strict=True)]
    train, validation, test = np.split(np.arange(n), sizes.cumsum()[:2])
    return np.concatenate(parts), (train, validation, test)


def resample_test_set(patients: int, n: int, seed: int, shares: SplitShares) -> tuple[Integers, Split]:
    """Choose the patient behind each of `n` test rows, from the test patients of `resample`."""
    pool = stream(seed, "resampling", "test set").permutation(random_split(patients, seed, shares)[2])
    return np.resize(pool, n), only_test_rows(n)


def only_test_rows(n: int) -> Split:
    """Split `n` rows so that all are test rows."""
    return np.arange(0), np.arange(0), np.arange(n)
