import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import restricted_mean_survival_time
from scipy.special import expit

import survite_bench as sb
from survite_bench.datasets.parts.trials import CONFOUNDERS, built_in_trial

ROLES = {"time": "days", "event": "died", "treatment": "arm", "covariates": ["age", "site"]}


def write_trial(folder, n=600, chance=lambda age: 0.5):
    random = np.random.default_rng(0)
    age = random.normal(60, 10, n)
    arm = (random.random(n) < chance(age)).astype(int)
    table = pd.DataFrame({"age": age, "site": random.choice(["north", "south"], n), "arm": arm})
    time, censoring = random.exponential(300 * (1 + arm)), random.uniform(0, 2000, n)
    table.assign(days=np.minimum(time, censoring), died=1 * (time < censoring)).to_csv(
        folder / "t.csv", index=False
    )
    return folder / "t.csv"


@pytest.mark.parametrize("name", CONFOUNDERS)
def test_a_trials_pseudo_outcomes_average_to_its_kaplan_meier_difference(name):
    trial = sb.make_dataset("trial", trial=name, confounding=0)
    draw, estimand = trial.sample(0), trial.default_estimand
    data, scores = draw.data, draw.truth.pseudo_outcome(estimand)
    assert len(data) == len(built_in_trial(name).data)
    arms = [data.take(data.treatment == arm) for arm in (0, 1)]
    control, treated = (
        restricted_mean_survival_time(KaplanMeierFitter().fit(arm.time, arm.event), estimand.horizon)
        for arm in arms
    )
    # They differ by the adjustment for chance imbalance, which is smaller than the sampling error.
    assert abs(scores.mean() - (treated - control)) < 1.5 * scores.std() / np.sqrt(len(data))


def test_rejection_confounds_the_treatment_and_keeps_the_covariates_distribution(tmp_path):
    file = write_trial(tmp_path, n=30_000, chance=lambda age: 0.25)
    draw = sb.make_dataset("trial", file=file, allocation=0.25, confounder="age", **ROLES).sample(0)
    edges = np.quantile(draw.test.X["age"], [0.2, 0.4, 0.6, 0.8])
    train, test = (np.searchsorted(edges, part.X["age"]) for part in (draw.train, draw.test))
    np.testing.assert_allclose(np.bincount(train) / len(train), 0.2, atol=0.02)
    target = expit(np.log(1 / 3) + np.sqrt(12) * np.array([-0.4, -0.2, 0, 0.2, 0.4]))
    np.testing.assert_allclose(
        np.bincount(train, draw.train.treatment) / np.bincount(train), target, atol=0.035
    )
    np.testing.assert_allclose(np.bincount(test, draw.test.treatment) / np.bincount(test), 0.25, atol=0.03)
    assert not set(draw.test.X["age"]) & {*draw.train.X["age"], *draw.validation.X["age"]}


def test_the_summary_says_what_was_left_out_of_the_file(tmp_path):
    table = pd.read_csv(file := write_trial(tmp_path))
    table.assign(arm=table["arm"].mask(table.index < 17)).to_csv(file, index=False)
    trial = sb.make_dataset("trial", file=file, allocation=0.5, confounding=0, drop_incomplete=True, **ROLES)
    assert "583 real patients" in trial.summary
    assert "17" in trial.summary


def test_levels_of_confounding_are_tested_on_the_same_patients():
    weak, strong = (sb.make_dataset("trial", confounding=level).sample(4) for level in (0, 2))
    assert weak.test.X.equals(strong.test.X)
    assert len(strong.train) < len(weak.train)


@pytest.mark.parametrize(
    ("file", "dials", "message"),
    [
        ({"n": 100}, {}, "too small to split: it has 100 patients"),
        ({}, {"allocation": None}, "give `allocation`"),
        ({}, {"allocation": 0.75}, "`allocation` is 0.75, but"),
        ({"chance": lambda age: expit((age - 60) / 10)}, {}, "far more than randomisation allows"),
        ({}, {"confounder": None}, "name a prognostic covariate"),
        ({}, {"confounder": "agee"}, "Did you mean 'age'"),
        ({}, {"confounder": "site"}, "must hold numbers"),
        ({}, {"trial": "colon"}, "not both"),
    ],
)
def test_a_file_that_cannot_serve_is_refused_with_the_cause(tmp_path, file, dials, message):
    dials = {"file": write_trial(tmp_path, **file), "allocation": 0.5, "confounder": "age", **ROLES, **dials}
    with pytest.raises(sb.InputError, match=message):
        sb.make_dataset("trial", **dials).sample(0)


def test_a_trial_with_a_competing_event_is_scored_on_the_time_lost_to_its_cause(tmp_path):
    table = pd.read_csv(file := write_trial(tmp_path))
    table.assign(died=table.died.mask((table.index % 3 == 0) & (table.died == 1), 2)).to_csv(
        file, index=False
    )
    dials = {"allocation": 0.5, "confounding": 0, "event_value": 1, "competing": 2}
    trial = sb.make_dataset("trial", file=file, **dials, **ROLES)
    horizon, scores = (
        trial.default_estimand.horizon,
        trial.sample(0).truth.pseudo_outcome(trial.default_estimand),
    )
    # Two thirds of the deaths, whose times are exponential, are from the cause.
    control, treated = (2 / 3 * (horizon + mean * np.expm1(-horizon / mean)) for mean in (300, 600))
    assert abs(scores.mean() - (control - treated)) < 3 * scores.std() / np.sqrt(len(scores))


def test_a_trial_offers_neither_true_effects_nor_the_unrestricted_mean():
    truth = sb.make_dataset("trial", trial="e1684").sample(0).truth
    with pytest.raises(sb.InputError, match="no true effects"):
        truth.effect(sb.RMST(1))
    with pytest.raises(sb.InputError, match="does not show the unrestricted mean"):
        truth.pseudo_outcome(sb.MeanSurvival())


def test_on_simulated_trials_the_score_is_unbiased_and_its_intervals_cover():
    example = runpy.run_path(str(Path(__file__).parents[2] / "examples" / "trial_calibration.py"))
    found = example["calibrate"](12, effect=0.5)
    assert abs(found["bias"]) < 3 * found["its standard error"] < found["true gain"]
    assert min(found["coverage"], found["coverage of pairs"]) > 0.85
    assert found["coverage if replicates were independent"] < 0.7
