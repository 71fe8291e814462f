"""Blanks, wild values, many labels and unfinished follow-up must not mislead a method."""

import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survite_bench as sb
from survite_bench.core.errors import WildValueWarning

LINEAR = ["cox", "cox_per_arm", "aft", "aft_per_arm"]
# The quick methods of each family, with settings that make them quicker.
METHODS = {name: {} for name in LINEAR} | {
    "rsf": {"trees": 20, "split_share": 1.0},
    "rsf_per_arm": {"trees": 20, "split_share": 1.0},
    "survival_forest": {"trees": 50},
    "average_effect": {"trees": 20},
    "deepsurv": {"epochs": 15},
}
ESTIMAND = sb.RMST(600)


@pytest.fixture(autouse=True, scope="module")
def one_split_behind_the_average_effect():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("survite_bench.nuisance.average._MOST_SPLITS", 1)
        yield


def cohort(X, risk, log_odds, rng, hazard_ratio=0.5):
    """Exponential times, and their true average effect. Treatment is chosen with the given log odds."""
    treatment = log_odds + rng.logistic(size=len(X)) > 0
    means = 300 * np.exp(-risk) / np.array([[1], [hazard_ratio]])
    time, censoring = rng.exponential(np.where(treatment, means[1], means[0])), rng.exponential(2000, len(X))
    control, treated = -means * np.expm1(-ESTIMAND.horizon / means)
    return sb.SurvivalData(X, treatment, np.minimum(time, censoring), time < censoring), np.mean(
        treated - control
    )


def confounded(record, seed=0, rows=1000):
    """Treatment helps, but goes to the severely ill, whose severity is written down by `record`."""
    rng = np.random.default_rng(seed)
    values, severity = record(rng, rows)
    X = pd.DataFrame({"confounder": values, "other": rng.normal(size=rows)})
    return cohort(X, 1.2 * severity, 1.2 * severity, rng)


def average_effect(name, data, estimand=ESTIMAND):
    with warnings.catch_warnings(action="ignore", category=WildValueWarning):
        model = sb.make_method(name, **METHODS[name]).fit(data, sb.Context(estimand, extrapolate=True))
        return model.predict_ite(data.X).mean()


def tick_box(tick):
    def record(rng, rows):
        sick = rng.random(rows) < 0.5
        return pd.Series(tick, range(rows)).where(sick), 2.0 * sick - 1

    return record


def blank_for_the_sick(stages):
    def record(rng, rows):
        sick = rng.random(rows) < 0.4
        return pd.Series(rng.choice(stages, rows)).mask(sick), 2.0 * sick - 1

    return record


def spoilt(kind, value, count):
    def record(rng, rows):
        severity = rng.normal(size=rows)
        sign = np.sign(severity)
        values, severity = {
            "age": ((60 + 10 * severity).round(), severity),
            "skewed": (np.exp(severity / 2), severity),
            "flag": ((sign + 1) / 2, sign),
        }[kind]
        values[:count] = value
        return values, severity

    return record


def hospital(rng, rows):
    codes = rng.integers(200, size=rows)
    return [f"H{code}" for code in codes], rng.normal(size=200)[codes]


RECORDS = {
    "yes or blank": tick_box("yes"),
    "1 or blank": tick_box(1.0),
    "stage blank for the sick": blank_for_the_sick(["I", "II", "III"]),
    "numbered stage blank for the sick": blank_for_the_sick([1.0, 2, 3]),
    "one age of 9999": spoilt("age", 9999, 1),
    "one age of 640": spoilt("age", 640, 1),
    "200 hospitals": hospital,
}


@pytest.mark.parametrize("record", RECORDS)
def test_leaving_the_confounder_out_reverses_the_effect(record):
    data, _ = confounded(RECORDS[record])
    assert (
        average_effect("cox", sb.SurvivalData(data.X[["other"]], data.treatment, data.time, data.event)) < 0
    )


@pytest.mark.parametrize("name", METHODS)
@pytest.mark.parametrize("record", RECORDS)
def test_an_awkward_confounder_is_adjusted_for(record, name):
    data, truth = confounded(RECORDS[record])
    assert average_effect(name, data) == pytest.approx(truth, rel=0.6)


@given(
    st.sampled_from(LINEAR),
    st.sampled_from(["age", "skewed", "flag"]),
    st.sampled_from([np.nan, 999, 9999, -99, -999, 888, 1e4, 1e9, -500]),
    st.sampled_from([1, 2, 4, 10, 50]),
    st.integers(0, 2**32),
)
def test_blanks_or_wild_values_in_a_confounder_never_reverse_a_clear_effect(name, kind, value, count, seed):
    clean, spoiled = (confounded(spoilt(kind, value, rows), seed)[0] for rows in (0, count))
    # A row whose confounder is lost cannot be adjusted for it, so each costs a little.
    assert 0 < average_effect(name, spoiled) == pytest.approx(average_effect(name, clean), abs=10 + count / 2)


@pytest.mark.parametrize("name", METHODS)
def test_a_noise_column_of_200_levels_changes_nothing(name):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=400)})
    data, truth = cohort(X, X["x"].to_numpy() / 2, 0, rng, hazard_ratio=1 / 3)
    noisy = sb.SurvivalData(X.assign(noise=hospital(rng, 400)[0]), data.treatment, data.time, data.event)
    assert average_effect(name, noisy) == average_effect(name, data) == pytest.approx(truth, rel=0.4)


@pytest.mark.parametrize("name", METHODS)
def test_the_mean_is_sane_or_refused_when_all_events_are_early(name):
    rng = np.random.default_rng(0)
    treatment = np.arange(400) % 2
    event = np.arange(400) < np.where(treatment, 80, 160)
    time = np.where(event, rng.uniform(1, 10, 400), rng.uniform(990, 1000, 400))
    data = sb.SurvivalData(rng.normal(size=(400, 1)), treatment, time, event)
    if name.startswith("aft"):
        with pytest.raises(sb.Unavailable, match="after the end of follow-up"):
            average_effect(name, data, sb.MeanSurvival())
    else:
        # A fifth more of the treated are alive for all of the 1,000 days.
        assert average_effect(name, data, sb.MeanSurvival()) == pytest.approx(200, rel=0.4)


def test_the_errors_on_actgs_mean_are_those_of_lifelines_predictions():
    estimand, errors = sb.MeanSurvival(), {"cox": [], "aft": []}
    for draw in map(sb.make_dataset("actg").sample, range(20)):
        truth = draw.truth.effect(estimand, draw.test_rows)
        for name in errors:
            effects = sb.make_method(name).fit(draw.train, sb.Context(estimand)).predict_ite(draw.test.X)
            errors[name].append(np.sqrt(np.mean((effects - truth) ** 2)))
    assert [np.mean(each) for each in errors.values()] == pytest.approx([155.5, 254.9], abs=0.1)
