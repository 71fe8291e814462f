import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from sksurv.nonparametric import cumulative_incidence_competing_risks, kaplan_meier_estimator

from survite_bench.core.kaplan_meier import aalen_johansen, kaplan_meier


@given(st.lists(st.tuples(st.integers(0, 6), st.booleans()), min_size=2, max_size=40), st.booleans())
def test_the_curve_is_scikit_survivals_with_ties(rows, reverse):
    time, event = np.array([row[0] for row in rows], float), np.array([row[1] for row in rows])
    times, expected = kaplan_meier_estimator(event, time, reverse=reverse)
    curve = kaplan_meier(time, event, reverse=reverse)
    np.testing.assert_allclose(curve.at(times), expected)
    np.testing.assert_allclose(curve.at(times, "left"), np.r_[1, expected[:-1]])


@given(st.lists(st.tuples(st.integers(1, 6), st.integers(0, 2)), max_size=40))
def test_the_incidence_is_scikit_survivals_with_ties(rows):
    time, cause = np.array([*rows, (3, 1), (4, 2)]).T
    times, expected = cumulative_incidence_competing_risks(cause, time.astype(float))
    for own, other in ((1, 2), (2, 1)):
        curve = aalen_johansen(time, cause == own, cause == other)
        np.testing.assert_allclose(curve.at(times), expected[own], atol=1e-12)


def test_the_time_lost_is_a_slow_loops():
    random = np.random.default_rng(0)
    time, cause = random.integers(1, 9, 60).astype(float), random.integers(0, 3, 60)
    lost, event_free = 0.0, 1.0
    for now in range(1, 7):
        own, other = (np.sum((time == now) & (cause == each)) / np.sum(time >= now) for each in (1, 2))
        lost += event_free * own * (7 - now)
        event_free *= 1 - own - other
    curve = aalen_johansen(time, cause == 1, cause == 2)
    np.testing.assert_allclose(curve.expected(np.maximum(7 - curve.times, 0)), lost)
