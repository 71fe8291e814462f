from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.power import TTestPower

from survite_bench.report import statistics


@given(st.lists(st.sampled_from([0.0, 0.01, 1.0]) | st.floats(0, 1), min_size=1, max_size=40))
def test_holm_agrees_with_statsmodels(p_values):
    expected = multipletests(p_values, method="holm")[1]
    np.testing.assert_allclose(statistics.holm(np.array(p_values)), expected)


def test_a_missing_test_does_not_count_in_holms_family():
    np.testing.assert_allclose(statistics.holm(np.array([0.01, np.nan, 0.04])), [0.02, np.nan, 0.04])


def test_comparisons_agree_with_scipys_t_test():
    logs = np.random.default_rng(0).normal(-0.02, 0.1, (5, 12))
    logs[0, :3] = np.nan
    found = statistics.compare(logs, claims=True)
    expected = stats.ttest_1samp(logs, 0, axis=1, nan_policy="omit")
    np.testing.assert_allclose(found["p_value"], expected.pvalue)
    np.testing.assert_allclose(found[["low", "high"]].T, np.exp(expected.confidence_interval()))


@pytest.mark.parametrize("replicates", [10, 20])
@pytest.mark.parametrize("noise", ["normal", "heavy-tailed", "skewed"])
def test_equal_methods_give_few_false_claims_and_intervals_that_cover(noise, replicates):
    random = np.random.default_rng(0)
    shape = (1500, 6, replicates)
    logs = {
        "normal": random.normal(size=shape) * np.linspace(0.5, 2, 6)[:, None],
        "heavy-tailed": random.standard_t(3, shape),
        "skewed": random.exponential(size=shape),
    }[noise] / 10
    first, second = np.triu_indices(6, 1)
    tests = statistics.compare((logs[:, first] - logs[:, second]).reshape(-1, replicates), claims=True)
    studies = tests["p_value"].to_numpy().reshape(len(logs), -1)
    assert np.mean([(statistics.holm(each) < 0.05).any() for each in studies]) <= 0.05
    assert 0.93 <= ((tests["low"] <= 1) & (tests["high"] >= 1)).mean() <= 0.97


def test_rounding_is_a_tie_and_a_steady_gap_is_decided():
    logs = np.array([[0.0] * 10, [1e-15] * 10, [-0.1] * 10])
    found = statistics.compare(logs, claims=True)
    assert list(found["outcome"]) == ["undecided", "undecided", "better"]
    assert list(found["p_value"][:2]) == [1, 1]


@pytest.mark.parametrize("effect", [0.1, 0.3, 0.5])
def test_the_replicates_needed_agree_with_an_exact_power_calculation(effect):
    logs = stats.zscore(np.random.default_rng(0).normal(size=(3, 10)), axis=1, ddof=1) + effect
    needed = statistics.replicates_needed(logs, np.array([0.2, 0.3, 0.4]))
    exact = [TTestPower().solve_power(effect, alpha=0.05 / rest, power=0.8) for rest in (3, 2, 1)]
    np.testing.assert_allclose(needed, np.ceil(exact), atol=1)


@given(st.integers(1, 12), st.integers(0, 10**6), st.floats(0, 1))
def test_two_methods_share_a_group_exactly_when_they_are_undecided(count, seed, share):
    beats = np.triu(np.random.default_rng(seed).random((count, count)) < share, 1)
    groups = statistics.tie_groups(beats)
    assert {member for group in groups for member in group} == set(range(count))
    for first, second in combinations(range(count), 2):
        assert any(first in group and second in group for group in groups) != beats[first, second]
    best, worst = statistics.rank_intervals(beats)
    assert (best <= np.arange(count) + 1).all()
    assert (worst >= np.arange(count) + 1).all()


def test_letters_stay_distinct_past_z():
    assert len(set(statistics.group_letters([[each] for each in range(60)], 60))) == 60
