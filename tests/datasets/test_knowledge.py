"""Revealed rules: nested, true unless made wrong, and as many as requested."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import survite_bench as sb
from survite_bench.core.prior import Knowledge
from survite_bench.datasets.parts.ranges import Ranges, contains

generators = st.sampled_from(
    [
        ("actg", {}),
        ("actg", {"hidden_confounding": 1}),
        ("cui", {"scenario": 4}),
        ("cohort", {"table": "gbsg2", "outcome": "crossing"}),
        ("cohort", {"table": "whas500", "outcome": "lognormal"}),
        ("cohort", {"table": "actg320", "outcome": "gompertz", "surface": "linear"}),
        ("cohort", {"table": "flchain", "surface": "stepwise"}),
        ("synthetic", {"n": 8000, "outcome": "crossing", "hidden_confounding": 1}),
    ]
)
seeds, shares = st.integers(0, 10**6), st.floats(0, 1)
a_dozen = settings(max_examples=12)


def reveal(generator, seed, coverage, error=0):
    name, dials = generator
    draw = sb.make_dataset(name, **dials, prior_coverage=coverage, prior_error=error).sample(seed)
    return draw, draw.prior.labels(draw.data.X)


@a_dozen
@given(generators, seeds, shares, shares)
def test_coverage_levels_are_met_and_nested_over_the_same_outcomes(generator, seed, one, other):
    (less, few), (more, many), (_, every) = (reveal(generator, seed, c) for c in (*sorted([one, other]), 1))
    assert (few == many)[few > 0].all()
    assert (many == every)[many > 0].all()
    assert np.array_equal(less.data.time, more.data.time)
    assert less.achieved["prior_coverage"] == (few > 0).sum() / (every > 0).sum()
    assert less.achieved["prior_coverage"] == pytest.approx(min(one, other), abs=0.03)


@a_dozen
@given(generators, seeds, shares)
def test_without_error_every_rule_is_true_for_every_estimand(generator, seed, coverage):
    draw, labels = reveal(generator, seed, coverage)
    time = np.median(draw.data.time)
    assert Knowledge.HARM not in labels
    for estimand in (sb.RMST(time + 0.1), sb.SurvivalProbability(time / 5 + 0.1), sb.MeanSurvival()):
        effect = draw.truth.effect(estimand)
        assert (effect[labels == Knowledge.NO_EFFECT] == 0).all()
        assert (effect[labels == Knowledge.BENEFIT] > 0).all()
    if generator[0] != "cui":
        assert (draw.truth.realised_effect[labels == Knowledge.NO_EFFECT] == 0).all()
        assert (draw.truth.realised_effect[labels == Knowledge.BENEFIT] > 0).all()


@a_dozen
@given(generators, seeds, st.floats(0.5, 1), shares, shares)
def test_error_levels_are_met_and_nested_among_the_same_patients(generator, seed, coverage, one, other):
    (_, true), (draw, few), (_, many) = (
        reveal(generator, seed, coverage, e) for e in (0, *sorted([one, other]))
    )
    wrong = few != true
    assert np.array_equal(few > 0, true > 0)
    assert (few == many)[wrong].all()
    mistakes = {(Knowledge.BENEFIT, Knowledge.HARM), (Knowledge.NO_EFFECT, Knowledge.BENEFIT)}
    assert set(zip(true[wrong], few[wrong], strict=True)) <= mistakes
    assert draw.achieved["prior_error"] == wrong.sum() / (true > 0).sum()
    assert draw.achieved["prior_error"] == pytest.approx(min(one, other), abs=0.04)


@a_dozen
@given(st.sampled_from(["cohort", "synthetic"]), seeds, shares)
def test_the_knowable_share_is_met_and_others_keep_their_outcomes(name, seed, share):
    draw, free = (sb.make_dataset(name, n=20_000, knowable_share=s).sample(seed) for s in (share, 0))
    known = draw.prior.labels(draw.data.X) > 0
    assert known.mean() == pytest.approx(share, abs=0.02)
    assert np.array_equal(draw.truth.potential_times[~known], free.truth.potential_times[~known])


@given(seeds, shares)
def test_cuts_of_binary_covariates_meet_the_share_and_divide_new_patients_too(seed, share):
    random = np.random.default_rng(seed)
    reference = pd.DataFrame(random.integers(0, 2, (1000, 9))).add_prefix("x")
    inside, outside = Ranges(reference).cut("prior_coverage", share, seed)
    assert contains(inside, reference).mean() == pytest.approx(share, abs=0.01)
    new = reference + random.normal(size=reference.shape)
    assert np.array_equal(contains(inside, new), ~contains(outside, new))


def test_a_share_that_no_range_holds_is_refused_with_those_that_can_be_reached():
    with pytest.raises(sb.InputError, match=r"reach 0\.00 or 0\.50"):
        Ranges(pd.DataFrame({"sex": [0, 1] * 50})).cut("knowable_share", 0.25, seed=0)
