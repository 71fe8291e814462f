import numpy as np
import pytest
from scipy.stats import fisher_exact

from survite_bench.clinical.chance import chance_of_so_few


def test_the_chance_of_so_few_is_fishers_exact_test():
    random = np.random.default_rng(0)
    for n in random.integers(2, 300, 30):
        first, second = random.random((2, n)) < random.random((2, 1))
        counts = [[np.sum(a & b) for b in (second, ~second)] for a in (first, ~first)]
        assert chance_of_so_few(first, second) == pytest.approx(fisher_exact(counts, "less").pvalue)
