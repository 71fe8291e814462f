"""Columns that are no baseline covariates are found, and ordinary ones pass."""

import re

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb


def relapse(table):
    return np.random.default_rng(1).exponential(600, len(table)).round()


def entry(table):
    return np.random.default_rng(2).integers(43_000, 44_000, len(table))


def weight(table):
    chance = 0.35 + 0.3 * (table.age - 40) / 45
    return 1 / np.where(table.treated, chance, 1 - chance)


# Most names are meaningless, so that the values alone must give each column away.
SUSPECTS = {
    "a second outcome": lambda t: {"u": np.minimum(relapse(t), t.days), "v": 1 * (relapse(t) < t.days)},
    "one in months": lambda t: {"u": (np.minimum(relapse(t), t.days) / 30.4).round(1)},
    "a later outcome": lambda t: {"u": t.days + relapse(t)},
    "progression or death": lambda t: {"v": t.died | (relapse(t) < 200)},
    "one by name": lambda t: {"Relapsed": 1 * (relapse(t) < 200), "cd4_week20": relapse(t)},
    "Excel's dates": lambda t: {"u": entry(t), "v": entry(t) + t.days},
    "written dates": lambda t: {"u": pd.to_datetime(entry(t) - 25_569, unit="D").strftime("%d/%m/%Y")},
    "weights": lambda t: {"u": weight(t)},
    "stabilised weights": lambda t: {"iptw": weight(t) / 2},
    "the arm received": lambda t: {"u": np.where(t.treated ^ (t.index % 50 == 0), "drug", "placebo")},
    "the cycles received": lambda t: {"u": t.treated * (t.index % 30)},
    "deaths of one cause": lambda t: {"u": t.died * (t.index % 2)},
    "a duration": lambda t: {"u": (t.days * (0.5 + relapse(t) / 2000) + 30).round()},
    "a reason for stopping": lambda t: {
        "u": np.where(t.days > 365, "completed", np.where(t.index % 2, "withdrew", "rash"))
    },
    "a value at one year": lambda t: {"u": pd.Series(relapse(t)).where(t.days > 365)},
}


@pytest.mark.parametrize("kind", SUSPECTS)
def test_suspicious_columns_are_all_listed_and_the_ready_line_leaves_them_out(trial, read, kind):
    columns = SUSPECTS[kind](trial)
    for choice in ({"covariates": None}, {"covariates": "all"}, {"covariates": None, "ignore": "sex"}):
        with pytest.raises(sb.InputError) as raised:
            read(trial.assign(**columns), competing="none", treated_at="none", **choice)
        assert re.findall(r"(?m)^  '(.*?)' ", str(raised.value)) == list(columns)
        assert ("  covariates=['age', 'sex']\n" in str(raised.value)) == (choice == {"covariates": None})


def test_ordinary_covariates_are_not_suspected(trial, read):
    random = np.random.default_rng(0)
    names = ["prior_relapse", "postmenopausal", "prothrombin_time", "performance_status", "weight", "lipid"]
    names += ["diabetes_duration", "discharge", "status", "time_to_transplant"]
    table = trial.assign(**{name: random.lognormal(4, 0.3, 400).round() for name in names})
    assert read(table).covariates == ["age", "sex", *names]


def test_numbered_labels_are_labels_if_marked_or_named_so(trial, given):
    codes = trial.index % 8 + 1
    expected = given(trial.assign(u=codes.astype(str) + "x"))
    assert given(trial.assign(u=codes), categorical="u") == given(trial.assign(site=codes)) == expected
    assert given(trial.assign(u=codes)) != expected


@pytest.mark.parametrize("code", [999, -99, 888, -1])
def test_a_code_for_unknown_is_asked_about_and_then_counts_as_missing(trial, read, given, code):
    unknown = trial.index % 20 == 3
    trial.loc[trial.index[:2], "days"] = abs(code)
    table = trial.assign(age=trial.age.mask(unknown, code))
    with pytest.raises(sb.InputError, match=f"(?s)'age' is {code} in row 3 and 19 more.*'age={code}'"):
        given(table)
    expected = given(trial.assign(age=trial.age.mask(unknown)))
    assert given(table, missing=code) == given(table, missing=[f"AGE={code}"]) == expected
    assert (read(table, missing="age=").data.X.age == code).sum() == 20


def test_in_a_small_table_an_early_event_is_found_by_its_ties_and_its_flag_by_that_time(trial, read):
    table = trial[:120]
    recovery = np.where(table.index % 7, 8 + table.index % 25, np.inf)
    table = table.assign(u=np.minimum(recovery, table.days), v=1 * (recovery < table.days))
    with pytest.raises(sb.InputError, match=r"(?s)covariates=\['age', 'sex'\].*'u' .* time.*'v' .* flag"):
        read(table, covariates=None)


@pytest.mark.parametrize("seed", range(12))
def test_baseline_covariates_that_strongly_predict_arm_and_outcome_raise_no_question(read, seed):
    random = np.random.default_rng(seed)
    n = (60, 300, 1500)[seed % 3]
    table = pd.DataFrame({"age": random.integers(20, 90, n), "year": random.integers(1995, 2020, n)})
    table = table.assign(stage=random.integers(1, 5, n), rare=random.random(n) < 0.05, age2=table.age**2)
    table = table.assign(lab=random.lognormal(3, 1, n).round(), nodes=random.poisson(table.stage))
    names, risk = list(table), 0.6 * (table.stage - 2.5) + 0.03 * (table.age - 55)
    death, end = np.ceil(random.exponential(900 * np.exp(-risk))), 365 * (2021 - table.year)
    table = table.assign(
        treated=random.logistic(size=n) < risk, days=np.minimum(death, end), died=death < end
    )
    covariates = read(table, missing=["lab=", "nodes="]).data.X
    assert list(covariates) == names


@pytest.mark.parametrize("form", ["<{}", "({})", "{}-"])
def test_a_measurement_that_is_mostly_text_is_refused_and_not_taken_for_labels(trial, read, form):
    values = (trial.index * 7 % 190 / 10).astype(str)
    with pytest.raises(sb.InputError, match="'psa' holds numbers, but also text"):
        read(trial.assign(psa=np.where(trial.index % 5, values.map(form.format), values)))


def test_dates_that_a_dataframe_holds_as_text_can_be_a_covariate(trial, given):
    dates = pd.to_datetime(entry(trial) - 25_569, unit="D")
    text = dates.strftime("%Y-%m-%d")
    assert given(trial.assign(u=text), covariates="u") == given(trial.assign(u=dates), covariates="u")


def test_a_patient_number_with_gaps_is_no_covariate(trial, read):
    assert read(trial.assign(pidnum=trial.index**2)).covariates == ["age", "sex"]
