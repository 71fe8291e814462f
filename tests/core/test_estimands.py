import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter

import survite_bench as sb
from survite_bench.core.curves import FollowUp
from survite_bench.core.estimands import CumulativeIncidence, EstimandField, TimeLost

ESTIMANDS = [
    sb.RMST(4),
    sb.RMST(30),
    sb.SurvivalProbability(4),
    sb.SurvivalProbability(30),
    sb.MeanSurvival(),
]


def cohort(time, event):
    return sb.SurvivalData(np.zeros((4, 1)), [0, 0, 1, 1], time, event)


def test_each_estimand_of_an_exponential_curve_has_its_closed_form():
    times = np.array([2.0, 200.0])
    curves = sb.Curves(times, np.exp(-times / 5)[None], steps=False)
    values = [estimand.of_curves(curves, FollowUp(10)).item() for estimand in ESTIMANDS]
    assert values == pytest.approx(
        [5 - 5 * math.exp(-0.8), 5 - 5 * math.exp(-6), math.exp(-0.8), math.exp(-6), 5]
    )


@given(st.lists(st.integers(0, 9), min_size=1, max_size=20).filter(any), st.sampled_from(ESTIMANDS))
def test_the_value_of_the_empirical_curve_is_the_mean_outcome(values, estimand):
    time = np.array(values, dtype=float)
    knots = np.unique(time)
    curves = sb.Curves(knots, (time[:, None] > knots).mean(axis=0)[None])
    follow_up = FollowUp(time.max())
    assert estimand.of_curves(curves, follow_up).item() == pytest.approx(estimand.of_times(time).mean())


def test_a_death_at_the_stated_time_is_not_survival_past_it():
    assert sb.SurvivalProbability(4).of_times(np.array([3.0, 4, 5])).tolist() == [0, 0, 1]


def test_a_horizon_past_follow_up_is_refused_with_one_that_works():
    data = cohort([50, 300, 70, 160.7], [1, 0, 1, 0])
    with pytest.raises(sb.InputError, match=r"treated arm \(160.7\).*up to 160\.$"):
        sb.RMST(200).require_support(data)
    sb.RMST(160).require_support(data)


def test_censored_follow_up_and_complete_arms_support_a_horizon():
    sb.RMST(180).require_support(cohort([170, 182, 170, 182], [1, 0, 1, 0]))
    sb.RMST(180).require_support(cohort([5, 9, 170, 182], [1, 1, 1, 0]))
    with pytest.raises(sb.InputError, match="control arm"):
        sb.RMST(180).require_support(cohort([5, 9, 170, 182], [1, 0, 1, 0]))


@pytest.mark.parametrize("kind", [sb.RMST, sb.SurvivalProbability])
@pytest.mark.parametrize("value", [0, -1, math.nan, math.inf, "soon", None])
def test_a_time_must_be_a_positive_number(kind, value):
    with pytest.raises(sb.InputError):
        kind(value)


@pytest.mark.parametrize("estimand", ESTIMANDS, ids=str)
def test_an_estimand_survives_a_round_trip_through_json(estimand):
    assert TypeAdapter(EstimandField).validate_json(estimand.model_dump_json()) == estimand


def test_follow_up_that_all_but_reaches_the_horizon_supports_it():
    data = cohort([5, 365 / 30.4375, 7, 365 / 30.4375], [1, 0, 1, 0])
    for estimand in (sb.RMST(12), sb.SurvivalProbability(12)):
        estimand.require_support(data)
        with pytest.raises(sb.InputError, match="past the end"):
            estimand.at(12.5).require_support(data)


def test_a_competing_event_completes_follow_up_and_rules_out_the_plain_estimands():
    data = sb.SurvivalData(np.zeros((4, 1)), [0, 0, 1, 1], [5, 9, 6, 8], [1, 0, 1, 0], competing=[0, 1, 0, 1])
    TimeLost(180).require_support(data)
    with pytest.raises(sb.InputError, match="past the end"):
        TimeLost(180).require_support(data.cause_specific())
    with pytest.raises(sb.InputError, match="Use TimeLost or CumulativeIncidence"):
        sb.make_method("cox").fit(data, sb.Context(sb.RMST(7), extrapolate=True))
    with pytest.raises(sb.Unavailable, match="adapt"):
        sb.make_method("cox").fit(data, sb.Context(TimeLost(7)))


@pytest.mark.parametrize(("new", "old"), [(TimeLost, sb.RMST), (CumulativeIncidence, sb.SurvivalProbability)])
def test_a_competing_estimand_has_a_plain_twin_that_it_cannot_be_taken_for(new, old):
    times = np.array([1.0, 4.0, math.inf])
    assert new(3).plain == old(3) != new(3) == new(9).at(3)
    assert not isinstance(new(3), old)
    assert new(3).of_times(times).tolist() == old(3).of_times(times).tolist()
    assert TypeAdapter(EstimandField).validate_json(new(3).model_dump_json()) == new(3)
