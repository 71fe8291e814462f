"""Each patient gets the right arm, time and event, however the table gives them."""

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb


def entry(table):
    return np.random.default_rng(2).integers(43_000, 44_000, len(table))


@pytest.mark.parametrize("name", ["CNSR", "censored", "alive", "censor", "survived", "event_free"])
def test_a_flag_named_for_censoring_or_survival_is_asked_about_and_never_flipped(trial, given, name):
    table = trial.drop(columns="died").assign(**{name: 1 - trial.died})
    with pytest.raises(sb.InputError, match=f"'0' in {trial.died.sum()} rows.*Which one is the event"):
        given(table, event=name)
    assert given(table, event=name, event_value=0) == given(trial)


def test_a_workbook_with_thousands_in_text_cells(trial, given, tmp_path):
    days = [f"{each:,.0f}".replace(",", ".") if each >= 1000 else each for each in trial.days]
    trial.assign(days=days).to_excel(path := tmp_path / "trial.xlsx", index=False)
    assert given(path, decimal=",") == given(trial)


@pytest.mark.parametrize("form", ["%Y-%m-%d", "%d/%m/%Y", "%m/%d/%y", "%d%b%Y", "%Y%m%d", "numbers", "dates"])
def test_time_is_counted_between_dates_in_any_spelling(trial, read, form):
    def spelt(days):
        dates = pd.to_datetime(days - 25_569, unit="D")
        return days if form == "numbers" else dates if form == "dates" else dates.dt.strftime(form)

    first = pd.Series(entry(trial))
    last = spelt(first + trial.days)
    table = trial[["treated", "died"]].assign(
        a=spelt(first), b=last.where(trial.died == 1), c=last.where(trial.died == 0)
    )
    patients = read(table, time=None, start="a", end="b,c", unit="weeks")
    np.testing.assert_allclose(patients.data.time, trial.days / 7)
    assert patients.unit == "weeks"


@pytest.mark.parametrize("form", ["%d/%m/%Y %H:%M", "%m/%d/%Y %I:%M %p", "%Y-%m-%dT%H:%M:%SZ"])
def test_hours_are_counted_from_the_time_of_day(trial, read, form):
    first = pd.Series(pd.to_datetime(7 * entry(trial), unit="h"))
    last = first + pd.to_timedelta(trial.days, unit="h")
    table = trial[["treated", "died"]].assign(a=first.dt.strftime(form), b=last.dt.strftime(form))
    np.testing.assert_allclose(read(table, time=None, start="a", end="b", unit="hours").data.time, trial.days)


@pytest.mark.parametrize(
    ("last", "message"), [("03/04/2021", "day first or month first"), ("soon", "'soon' in row 0 of 'b'")]
)
def test_dates_that_cannot_be_read_for_certain_are_refused(trial, read, last, message):
    with pytest.raises(sb.InputError, match=message):
        read(trial.assign(a="01/02/2020", b=last), time=None, start="a", end="b")


def test_conditions_combine_and_a_missing_value_meets_none(trial, read):
    table = trial.assign(sex=trial.sex.mask(trial.index < 30))
    patients = read(table, where=["age >= 50", "sex!=f"])
    assert patients.table.index.tolist() == table.query("age >= 50 and sex == 'M'").index.tolist()


@pytest.mark.parametrize(
    ("codes", "flags"),
    [
        (("No", "YES"), {}),
        (("N", "Y"), {}),
        ((False, True), {}),
        ((1.0, 2.0), {"control": 1, "event_value": 2}),
        ((1, 0), {"treated": "0", "event_value": [0]}),
    ],
)
def test_any_coding_of_events_and_arms_gives_the_same_patients(trial, given, codes, flags):
    recoded = trial.assign(died=np.take(codes, trial.died), treated=np.take(codes, trial.treated))
    assert given(recoded, **flags) == given(trial)


def test_a_cbioportal_file_whose_rows_without_an_arm_are_left_out_on_request(trial, read, given, tmp_path):
    table = trial.assign(
        treated=np.where(trial.treated, "YES", "NO"), died=np.where(trial.died, "1:DECEASED", "0:LIVING")
    )
    text = pd.concat([table, table[:7].assign(treated="[Not Available]")]).to_csv(sep="\t", index=False)
    (path := tmp_path / "data.txt").write_text("#Age\tSex\tArm\tDays\tStatus\n#1\t1\t1\t1\t1\n" + text)
    with pytest.raises(
        sb.InputError, match=r"'treated' is missing in row 404 and 6 more.*drop_incomplete=True"
    ):
        read(path, event_value="1:DECEASED")
    settings = {"event_value": "1:DECEASED", "drop_incomplete": True}
    assert given(path, **settings) == given(trial)
    patients = read(path, **settings)
    assert (patients.rows_read, patients.rows_left_out) == (407, ["7 rows with no treatment in 'treated'"])


def test_a_row_of_units_is_skipped_and_named(trial, read, given, tmp_path):
    header, *rows = trial.to_csv(index=False).splitlines()
    (path := tmp_path / "trial.csv").write_text("\n".join([header, "years,,0/1,days,1 = dead", *rows]))
    assert given(path) == given(trial)
    assert "Row 2 was skipped: it holds units" in read(path).notes[0]


def test_a_code_in_the_time_is_asked_about(trial, read):
    table = trial.assign(days=trial.days.mask(trial.index == 3, 99999))
    with pytest.raises(sb.InputError, match="'days' is 99999 in row 3"):
        read(table, missing=99999)
    assert len(read(table, missing="days=99999", drop_incomplete=True).data) == 399


@pytest.fixture(params=["time", "end"])
def ends(request, trial):
    """A table whose deaths and last contacts have a column each, and the settings that name some of them."""
    seen = trial.days.where(trial.died == 0, trial.days // 2)
    table = trial.drop(columns="days").assign(to_death=trial.days.where(trial.died == 1), seen=seen)
    if request.param == "time":
        return table, lambda names: {"time": names, "covariates": "age,sex"}
    table["first"] = pd.to_datetime(entry(trial) - 25_569, unit="D")
    for name in ("to_death", "seen"):
        table[name] = table["first"] + pd.to_timedelta(table[name], "D")
    return table, lambda names: {"time": None, "start": "first", "end": names, "covariates": "age,sex"}


def test_time_is_the_first_of_several_columns_that_a_row_has(trial, given, ends):
    table, settings = ends
    assert given(table, **settings("to_death,seen")) == given(trial)


@pytest.mark.parametrize("drop", [False, True])
def test_survivors_are_never_dropped_for_having_no_time_of_death(read, ends, drop):
    table, settings = ends
    with pytest.raises(sb.InputError, match=r"100% of the patients with died = 0.*name both") as raised:
        read(table, **settings("to_death"), drop_incomplete=drop)
    assert "drop_incomplete" not in str(raised.value)


@pytest.mark.parametrize("names", ["seen", "seen,to_death"])
def test_the_last_contact_is_not_taken_for_the_time_of_a_later_death(read, ends, names):
    table, settings = ends
    with pytest.raises(sb.InputError, match=r"Name it first: \w+=\['to_death', 'seen'\]"):
        read(table, **settings(names))


@pytest.mark.parametrize("stale", [1, 250])
def test_a_flag_that_contradicts_a_time_of_death_is_refused(read, ends, stale):
    table, settings = ends
    table.loc[table.index[table.died == 1][:stale], "died"] = 0
    with pytest.raises(sb.InputError, match=f"'died' says that there was none in {stale} row"):
        read(table, **settings("to_death,seen"))


def test_a_death_with_no_time_of_its_own_is_noted(read, ends):
    table, settings = ends
    table["to_death"] = table.to_death.mask(table.died.cumsum() <= 3)
    assert "The event has no time but 'seen' in 3 rows." in read(table, **settings("to_death,seen")).notes


INCOMPLETE = {
    "blank for alive": (lambda t: t.assign(died=t.died.where(t.died == 1)), "If a blank means"),
    "early deaths have no arm": (
        lambda t: t.assign(treated=t.treated.where(t.days > 60)),
        "a shorter follow-up|died = 1",
    ),
    "half the survivors have no time": (
        lambda t: t.assign(days=t.days.where((t.died == 1) | (t.index % 2 == 0))),
        "died = 0",
    ),
}


@pytest.mark.parametrize("kind", INCOMPLETE)
def test_rows_that_are_incomplete_because_of_their_outcome_are_not_dropped(trial, read, kind):
    change, message = INCOMPLETE[kind]
    with pytest.raises(sb.InputError, match=message):
        read(change(trial), drop_incomplete=True)


@pytest.mark.parametrize("name", ["days", "died", "treated"])
def test_rows_that_are_incomplete_at_random_are_dropped_however_many(trial, given, name):
    kept = trial.index % 3 > 0
    assert given(trial.assign(**{name: trial[name].where(kept)}), drop_incomplete=True) == given(trial[kept])


def test_arms_are_pooled_and_those_left_out_are_named_as_outside_the_average(trial, read, given):
    table = trial.assign(treated=np.where(trial.treated, np.where(trial.index % 2, "low", "high"), "placebo"))
    assert given(table, treated="LOW, high") == given(table, control="placebo", treated=["low", "high"])
    assert given(table, treated="low,high") == given(trial)
    pooled, pair = read(table, treated="low,high"), read(table, control="placebo", treated="low")
    assert (pooled.arms, pooled.population) == (("placebo", "low or high"), [])
    assert f"placebo or low, and not the {sum(table.treated == 'high')} who had 'high'" in pair.population[0]
    with pytest.raises(sb.InputError, match="both name 'low'"):
        read(table, control="placebo,low", treated="low,high")
