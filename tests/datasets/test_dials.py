"""Each dial does what it says, and nothing else."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

import survite_bench as sb
from survite_bench.datasets.parts.outcomes import OUTCOMES

DIALLED = ["actg", "cohort", "synthetic"]
names, seeds = st.sampled_from(DIALLED), st.integers(0, 10**6)


def sample(name, seed=0, **dials):
    return sb.make_dataset(name, **dials).sample(seed)


def parts(draw):
    return {
        "covariates": draw.data.X.to_numpy(),
        "split": np.concatenate([draw.train_rows, draw.validation_rows, draw.test_rows]),
        "propensity": draw.truth.propensity,
        "treatment": draw.data.treatment,
        "control": draw.truth.potential_times[:, 0],
        "treated": draw.truth.potential_times[:, 1],
        "effect": draw.truth.effect(sb.RMST(1000)),
        "observed": np.append(draw.data.time, draw.data.event),
        "rules": np.array(draw.prior.model_dump_json()),
    }


@cache
def with_parts(name, **dials):
    draw = sample(name, 5, n=500, **dials)
    return draw, parts(draw)


ASSIGNMENT = {"propensity", "treatment", "observed"}


@pytest.mark.parametrize("name", [*DIALLED, "fitted"])
@pytest.mark.parametrize(
    ("dial", "moves"),
    [
        ({}, set()),
        ({"confounding": 3}, ASSIGNMENT),
        ({"treated_share": 0.3}, ASSIGNMENT),
        ({"propensity_bounds": (0.4, 0.6)}, ASSIGNMENT),
        ({"hidden_confounding": 1}, ASSIGNMENT | {"control", "treated", "effect"}),
        ({"censored_share": 0.7}, {"observed"}),
        ({"censoring_spread": 1}, {"observed"}),
        ({"covariate_censoring": 1}, {"observed"}),
        ({"informative_censoring": 0.5}, {"observed"}),
        ({"instruments": 2}, ASSIGNMENT | {"covariates"}),
        ({"noise_covariates": 2}, {"covariates"}),
        ({"outcome_correlation": 0}, {"treated", "observed"}),
        ({"prior_coverage": 0.4}, {"rules"}),
        ({"prior_error": 0.4}, {"rules"}),
    ],
    ids=lambda each: "+".join(sorted(each)),
)
def test_a_dial_moves_only_its_own_parts_of_the_draw(name, dial, moves):
    base = {"cohort": "GBSG2", "knowable_share": 0.5} if name == "fitted" else {}
    if base and dial.keys() == {"propensity_bounds"}:
        dial = {"propensity_bounds": (0.3, 0.6)}
    (plain, before), (moved, after) = with_parts(name, **base), with_parts(name, **base, **dial)
    assert {part for part in before if not np.array_equal(before[part], after[part])} == moves
    pd.testing.assert_frame_equal(moved.data.X[plain.data.X.columns], plain.data.X)


@settings(max_examples=12)
@given(names, seeds, st.floats(0.05, 0.95), st.floats(0, 0.9), st.floats(0, 4), st.floats(-1, 1))
def test_requested_shares_are_met(name, seed, treated, censored, confounding, informative):
    data = sample(
        name,
        seed,
        n=20_000,
        treated_share=treated,
        propensity_bounds=(0.01, 0.99),
        censored_share=censored,
        confounding=confounding,
        hidden_confounding=confounding / 4,
        informative_censoring=informative,
        instruments=seed % 3,
    ).data
    assert data.treatment.mean() == pytest.approx(treated, abs=0.02)
    assert 1 - data.event.mean() == pytest.approx(censored, abs=0.001)


def naive_bias(draw):
    times, treated = np.minimum(draw.truth.potential_times, 1000), draw.data.treatment == 1
    return times[treated, 1].mean() - times[~treated, 0].mean() - draw.truth.effect(sb.RMST(1000)).mean()


@settings(max_examples=5)
@given(names, seeds)
def test_no_confounding_is_a_trial_and_the_naive_bias_grows_with_it(name, seed):
    draws = [sample(name, seed, n=20_000, confounding=slope) for slope in (0, 0.5, 3)]
    assert np.ptp(draws[0].truth.propensity) == 0
    none, some, much = map(naive_bias, draws)
    assert abs(none) < 18
    assert much < some < none


@pytest.mark.parametrize("name", DIALLED)
def test_a_hidden_confounder_biases_a_trial_but_instruments_do_not(name):
    assert naive_bias(sample(name, n=20_000, confounding=0, hidden_confounding=1)) < -50
    draw = sample(name, n=20_000, confounding=0, instruments=2, noise_covariates=1)
    assert abs(naive_bias(draw)) < 18
    links = draw.data.X.filter(regex="instrument|noise").corrwith(pd.Series(draw.data.treatment))
    assert min(links.instrument1, links.instrument2) > 0.15 > 0.03 > abs(links.noise1)


def test_the_propensity_is_logistic_with_the_requested_slope():
    propensity = sample("synthetic", n=20_000, confounding=2, propensity_bounds=(0, 1)).truth.propensity
    assert np.log(propensity / (1 - propensity)).std() == pytest.approx(2, rel=0.03)


@pytest.mark.parametrize("correlation", [-0.5, 0, 0.6, 1])
def test_the_arms_noise_has_the_requested_correlation(correlation):
    truth = sample("synthetic", n=20_000, outcome="lognormal", outcome_correlation=correlation).truth
    noise = [np.log(truth.potential_times[:, w] / truth.expected(sb.MeanSurvival(), w, ...)) for w in (0, 1)]
    assert np.corrcoef(noise)[0, 1] == pytest.approx(correlation, abs=0.025)


def test_only_informative_censoring_biases_kaplan_meier():
    def bias(**dials):
        draw = sample("synthetic", n=20_000, prognosis=0, heterogeneity=0, **dials)
        observed = stats.CensoredData.right_censored(draw.data.time, ~draw.data.event)
        times = draw.truth.potential_times[np.arange(20_000), draw.data.treatment]
        return stats.ecdf(observed).sf.evaluate(1000) - np.mean(times > 1000)

    assert bias(informative_censoring=-0.7) < -0.03 < 0.03 < bias(informative_censoring=0.7)
    assert max(abs(bias()), abs(bias(covariate_censoring=1))) < 0.01


@pytest.mark.parametrize("name", DIALLED)
def test_informative_censoring_keeps_the_censored_share(name):
    assert sample(name, informative_censoring=0.9).data.event.sum() == sample(name).data.event.sum()


def test_a_smaller_synthetic_cohort_is_the_start_of_a_larger_one():
    small, large = sample("synthetic", n=300), sample("synthetic", n=900)
    pd.testing.assert_frame_equal(small.data.X, large.data.X[:300])
    assert np.array_equal(small.truth.potential_times, large.truth.potential_times[:300])
    assert small.prior == large.prior


@settings(max_examples=10)
@given(st.integers(100, 8000), seeds)
def test_no_real_patient_is_in_two_parts_of_the_split(n, seed):
    draw = sample("actg", seed, n=n)
    train, validation, test = (
        set(pd.util.hash_pandas_object(part.X, index=False))
        for part in (draw.train, draw.validation, draw.test)
    )
    assert len(draw.data) == n
    assert len(train | validation | test) == len(train) + len(validation) + len(test)
    assert len(train) == min(len(draw.train), 1497)


def test_surfaces_are_drawn_afresh_for_each_seed():
    effects = [sample("cohort", seed, knowable_share=0).truth.effect(sb.RMST(1000)) for seed in range(3)]
    assert np.abs(np.corrcoef(effects)[np.triu_indices(3, 1)]).max() < 0.9


@pytest.mark.parametrize("outcome", OUTCOMES)
@pytest.mark.parametrize(
    "dials", [{"treated_share": 0.05}, {"censored_share": 0.9}, {"n": 500, "censored_share": 0.9}], ids=str
)
def test_follow_up_reaches_the_default_horizon_at_extreme_dials(outcome, dials):
    dataset = sb.make_dataset("synthetic", outcome=outcome, **dials)
    for seed in range(4):
        dataset.default_estimand.require_support(dataset.sample(seed).train)


@pytest.mark.parametrize(
    ("name", "dials", "message"),
    [
        ("actg", {"treated_share": 0.05}, "above 0.2 and below 0.867"),
        ("synthetic", {"propensity_bounds": (0.9, 0.1)}, "below the second"),
        ("synthetic", {"censored_share": 1}, "0.99"),
        ("synthetic", {"outcome": "weibul"}, "Did you mean 'weibull'"),
        ("synthetic", {"split": (0.5, 0.5, 0.5)}, "add up to 1"),
        ("synthetic", {"n": 20, "split": (0.98, 0.01, 0.01)}, "leaves a part empty"),
        ("synthetic", {"n": 20, "censored_share": 0.99}, "Raise `n`"),
        ("synthetic", {"n": 10**7, "covariates": 1000}, "n can be up to 200,000"),
        ("actg", {"knowable_share": 0.3}, "Unknown key"),
        ("cohort", {"table": "gbsg"}, "Did you mean 'gbsg2'"),
        ("cohort", {"table": "gbsg2", "file": "mine.csv"}, "not both"),
        ("cohort", {"file": "absent.csv"}, "Cannot read absent.csv"),
        ("cohort", {"ignore": ["aeg"]}, "Did you mean 'age'"),
        ("cui", {"scenario": 2, "prior_coverage": 0.5}, "can only be 0"),
        ("cui", {"scenario": 4, "prior_error": 0.5}, "Set prior_coverage"),
        ("survhte", {"published_split": True, "n": 700}, "leave out n"),
    ],
)
def test_a_dial_that_cannot_be_met_says_what_can(name, dials, message):
    with pytest.raises(sb.InputError, match=message):
        sample(name, **dials)
