"""A treatment that does nothing, but that patients must live to receive, shows no effect at a landmark."""

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb


def waiting_list(n):
    random = np.random.default_rng(0)
    days = np.ceil(random.exponential(400, n))
    wait = np.where(random.random(n) < 0.6, random.integers(1, 300, n), np.nan)
    table = pd.DataFrame({"age": random.integers(40, 85, n), "days": days, "died": 1, "treated": wait < days})
    return table.assign(u=np.where(table.treated, wait, np.nan))


def gain(data):
    control, treated = (np.minimum(data.time[data.treatment == arm], 730).mean() for arm in (0, 1))
    return treated - control


def test_the_landmark_removes_the_gain_that_waiting_gave(read):
    table = waiting_list(20_000)
    assert gain(read(table, covariates="age", treated_at="none").data) > 150
    # The standard error is 4.5.
    assert gain(read(table, treated_at="u").data) == pytest.approx(0, abs=12)


def test_arms_and_times_are_as_they_stood_at_the_landmark(read):
    table = waiting_list(300)
    patients, kept = read(table, treated_at="u", landmark=100), table[table.days > 100]
    assert patients.table.index.tolist() == kept.index.tolist()
    assert patients.data.X.age.tolist() == kept.age.tolist()
    assert patients.data.treatment.tolist() == (kept.u <= 100).tolist()
    assert patients.data.time.tolist() == (kept.days - 100).tolist()
    assert f"{len(kept)} patients" in patients.population[0]
    assert f"The {sum(kept.u > 100)} who were treated after it count as controls" in patients.population[0]
    assert patients.arms == ("False or treated later", "True")
    assert patients.rows_left_out == [f"{300 - len(kept)} rows whose follow-up had ended by the landmark"]
    assert 0 <= read(table, treated_at="u").landmark - table.u.quantile(0.9) < 10


def test_the_default_landmark_is_not_rounded_to_before_a_fixed_wait(read):
    table = waiting_list(300).eval("treated = treated & (days > 182)")
    patients = read(table.assign(u=np.where(table.treated, 182, np.nan)), treated_at="u")
    assert (patients.landmark, patients.data.treatment.sum()) == (190, table[table.days > 190].treated.sum())


SPELLINGS = {
    "blank for the untreated": lambda t: t.u,
    "0 for them": lambda t: t.u.fillna(0),
    "9999 for them": lambda t: t.u.fillna(9999),
    "their follow-up": lambda t: t.u.fillna(t.days),
    "a word for them": lambda t: t.u.astype(object).where(t.treated, "never"),
    "in months": lambda t: (t.u / 30.4).round(1),
    "dates": lambda t: pd.Timestamp("2020") + pd.to_timedelta(t.u, "D"),
}


@pytest.mark.parametrize("spelling", SPELLINGS)
def test_a_time_of_treatment_is_asked_about_whichever_covariates_are_chosen(read, given, spelling):
    table = waiting_list(300)
    spelt = table.assign(u=SPELLINGS[spelling](table))
    for choice in ({"covariates": None}, {"covariates": "none"}, {"covariates": "age"}, {"ignore": "u"}):
        with pytest.raises(sb.InputError, match=r"(?s)treated_at='u'.*treated_at='none'"):
            read(spelt, **choice)
    if spelling not in ("in months", "dates"):
        assert given(spelt, treated_at="u", missing="never") == given(table, treated_at="u")


def test_a_date_of_treatment_counts_from_the_start(read, given):
    table = waiting_list(300)
    first = pd.Timestamp("2020") + pd.to_timedelta(table.index.to_series(), "D")
    dates = {
        name: (first + pd.to_timedelta(table[name], "D")).dt.strftime("%d/%m/%Y") for name in ("days", "u")
    }
    dated, settings = table.assign(first=first, **dates), {"time": None, "start": "first", "end": "days"}
    with pytest.raises(sb.InputError, match="treated_at='u'"):
        read(dated, **settings)
    assert given(dated, **settings, treated_at="u") == given(table, treated_at="u")


def test_a_time_of_treatment_whose_name_gives_another_unit_is_converted(read, given):
    table = waiting_list(300)
    weeks = table.drop(columns="u").assign(weeks_waited=table.u / 7)
    assert given(weeks, treated_at="weeks_waited", landmark=99.5) == given(
        table, treated_at="u", landmark=99.5
    )


def test_with_two_treatments_those_who_had_begun_neither_are_left_out(read):
    table = waiting_list(600).dropna().rename(columns={"u": "days_to_treatment"})
    table["treated"] = table.index % 2
    with pytest.raises(sb.InputError, match="treated_at='days_to_treatment'"):
        read(table, covariates="age")
    kept = table.query("days_to_treatment <= 150 < days")
    data = read(table, treated_at="days_to_treatment", landmark=150).data
    assert (data.treatment.tolist(), data.time.tolist()) == (kept.treated.tolist(), list(kept.days - 150))


def test_a_dose_and_a_randomised_trials_wait_are_not_asked_about(trial, read):
    assert read(trial.assign(dose=trial.treated * (50 + trial.age)), covariates="age").landmark is None
    assert read(waiting_list(300), covariates="age", propensity=0.45).landmark is None


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda t: t.assign(days=t.days / 365), "'u' seems to be in a shorter unit"),
        (lambda t: t.assign(u=(t.u / 30.4).round(1)), "'u' seems to be in a longer unit"),
        (lambda t: t.assign(u=t.u + 300), "after the end of follow-up"),
        (lambda t: t.assign(u=t.u.mask(t.treated.cumsum() == 5)), "'u' is missing in row"),
        (lambda t: t.assign(treated=t.treated & (t.index > 20)), "controls have a time of treatment"),
    ],
)
def test_times_of_treatment_that_disagree_with_the_rest_are_refused(read, change, message):
    with pytest.raises(sb.InputError, match=message):
        read(change(waiting_list(300)), treated_at="u")
