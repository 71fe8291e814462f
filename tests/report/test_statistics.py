import numpy as np
import pytest
from scipy import stats
from statsmodels.stats.power import TTestPower

from examples import false_claims
from survite_bench.report import statistics


def slow_step_down(differences):
    """Romano and Wolf's procedure as they state it, on the same samples of the units."""
    units = differences.shape[1]
    samples = np.random.RandomState(0).randint(units, size=(units, statistics.RESAMPLES))
    centred = differences - differences.mean(axis=1, keepdims=True)
    variance = np.maximum(centred[:, samples].var(axis=1), centred.var(axis=1)[:, None] * units / 96)
    resampled = np.abs(centred[:, samples].mean(axis=1)) / np.sqrt(variance / (units - 1))
    observed = np.abs(stats.ttest_1samp(differences, 0, axis=1).statistic)
    left, adjusted, so_far = list(np.argsort(-observed)), np.empty(len(observed)), 0
    while left:
        count = (resampled[left].max(axis=0) >= observed[left[0]]).sum()
        adjusted[left.pop(0)] = so_far = max(so_far, min(1, 2 * (1 + count) / (1 + statistics.RESAMPLES)))
    return adjusted, observed


def test_the_step_down_agrees_with_a_slow_loop_and_stops_at_its_critical_value():
    random = np.random.default_rng(0)
    differences = random.exponential(size=(70, 12)) + random.normal(size=12) + np.linspace(-4, 2, 70)[:, None]
    expected, t = slow_step_down(differences)
    np.testing.assert_allclose(statistics.step_down(differences, t), expected, atol=1.1e-3)
    decided = statistics.paired_tests(differences).sign != 0
    assert 0 < decided.sum() < len(decided)
    assert t[~decided].max() <= statistics.critical_t(differences[~decided]) < t[decided].min()


def test_copies_of_a_comparison_cost_nothing_and_independent_ones_do():
    random = np.random.default_rng(1)
    one = random.normal(0.7, 1, (1, 20))
    alone, copied, joined = (
        statistics.paired_tests(np.vstack([one, others])).p_adjusted[0]
        for others in (one[:0], one.repeat(30, axis=0), random.normal(size=(30, 20)))
    )
    assert alone == copied < joined


def test_p_values_and_intervals_agree_with_scipys_t_test():
    logs = np.random.default_rng(0).normal(-0.02, 0.1, (5, 12))
    logs[0, :3] = np.nan
    expected = stats.ttest_1samp(logs, 0, axis=1, nan_policy="omit")
    np.testing.assert_allclose(statistics.paired_tests(logs).p_value, expected.pvalue)
    np.testing.assert_allclose(statistics.geometric(logs)[1:], np.exp(expected.confidence_interval()))


@pytest.mark.parametrize("units", [10, 24])
def test_no_family_makes_false_claims_in_over_five_percent_of_studies_with_skewed_scores(units):
    rates = false_claims.rates(lambda random: false_claims.independent(random, 6, units, 2), 300)
    assert len(rates) == 4
    assert 0 < rates.min() <= rates.max() <= 0.05


def test_true_differences_are_found_and_bring_no_false_ones_and_the_best_stay_in_the_set():
    random, truth = np.random.default_rng(0), np.array([0, 0, 0, 1.5, 1.5, 3])
    one, other = np.triu_indices(len(truth), 1)
    wrong, found, kept, excluded = [], [], [], []
    for _ in range(200):
        losses = false_claims.independent(random, len(truth), 16, 2) + truth[:, None]
        signs, right = (
            statistics.paired_tests(losses[one] - losses[other]).sign,
            np.sign(truth[one] - truth[other]),
        )
        wrong.append(((signs != 0) & (signs != right)).any())
        found.append((signs == right)[right != 0].mean())
        best = statistics.could_be_best(losses)
        kept.append(best[:3].all())
        excluded.append(not best[3:].any())
    assert np.mean(wrong) <= 0.05
    assert np.mean(kept) >= 0.95
    assert min(np.mean(found), np.mean(excluded)) >= 0.9


def test_rounding_is_a_tie_a_steady_gap_is_decided_and_nothing_is_no_test():
    found = statistics.paired_tests(np.array([[0.0] * 10, [1e-15] * 10, [-0.1] * 10, [np.nan] * 10]))
    assert list(found.sign) == [0, 0, -1, 0]
    np.testing.assert_array_equal(found.p_adjusted[[0, 1, 3]], [1, 1, np.nan])


@pytest.mark.parametrize("effect", [0.1, 0.3, 0.5])
def test_the_replicates_needed_agree_with_an_exact_power_calculation(effect):
    logs = stats.zscore(np.random.default_rng(0).normal(size=(3, 10)), axis=1, ddof=1) + effect
    needed = statistics.replicates_needed(logs, np.array([0.2, 0.3, 0.4]))
    exact = [TTestPower().solve_power(effect, alpha=0.025 / rest, power=0.8) for rest in (3, 2, 1)]
    np.testing.assert_allclose(needed, np.ceil(exact), atol=1)
