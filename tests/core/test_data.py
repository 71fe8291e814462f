import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import survite_bench as sb
from survite_bench.core.preprocess import Preprocessor

X = np.array([[0.5], [0.1], [0.9], [0.3]])


def make(X=X, treatment=(0, 1, 0, 1), time=(1, 2, 3, 4), event=(1, 1, 0, 1)):
    return sb.SurvivalData(X, treatment, time, event)


@pytest.mark.parametrize(
    "event",
    [[1, 1, 0, 1], [1.0, 1.0, 0.0, 1.0], [True, True, False, True], ["Yes", "YES", " no", "yes"]],
)
def test_usual_codes_of_an_event_just_work(event):
    assert make(event=event).event.tolist() == [True, True, False, True]


@pytest.mark.parametrize(
    ("event", "values"),
    [([1, 2, 2, 1], "'1', '2'"), ([0, 1, 2, 1], "'0', '1', '2'"), (["dead", "alive"] * 2, "'alive', 'dead'")],
)
def test_other_codes_of_an_event_are_listed_and_never_guessed(event, values):
    with pytest.raises(sb.InputError, match=f"{values}. Which one is the event"):
        make(event=event)


@pytest.mark.parametrize("treatment", [["drug", "placebo"] * 2, [0, 1, 2, 1]])
def test_other_codes_of_the_arms_are_never_guessed(treatment):
    with pytest.raises(sb.InputError, match="Which is the control"):
        make(treatment=treatment)


@pytest.mark.parametrize(
    ("event", "arms"),
    [([0, 0, 0, 0], "control arm or the treated"), ([1, 0, 1, 0], "treated"), ([0, 1, 0, 0], "control")],
)
def test_an_arm_with_no_events_is_named(event, arms):
    with pytest.raises(sb.InputError, match=f"in the {arms} arm.*1 means event"):
        make(event=event)


@pytest.mark.parametrize(
    ("value", "problem"), [(-1, "negative"), (np.nan, "missing"), (np.inf, "finite"), ("soon", "finite")]
)
def test_a_bad_time_names_its_row_by_the_callers_index(value, problem):
    with pytest.raises(sb.InputError, match=f"{problem}.* in row c"):
        make(time=pd.Series([1, 2, value, 4], index=list("abcd")))


def test_a_zero_time_is_kept_and_counts_as_half_the_least_positive_time_on_a_log_scale():
    data = make(time=[0, 1, 2, 3])
    assert data.time.tolist() == [0, 1, 2, 3]
    assert data.positive_time.tolist() == [0.5, 1, 2, 3]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"time": [0, 0, 0, 0]}, "Every time is 0"),
        ({"time": pd.to_timedelta([1, 2, 3, 4], "D")}, "dates or durations"),
        ({"time": [1, 2, 3]}, "4 rows, but time has shape"),
        ({"treatment": [1, 1, 1, 1]}, "control arm .* has no patients"),
        ({"event": [1, None, 1, 1]}, "event is missing in row 1"),
        ({"X": X[:, 0]}, "must be a table"),
        ({"X": pd.DataFrame(np.c_[X, X], columns=["a", "a"])}, "named 'a'"),
        ({"X": pd.DataFrame(X), "time": pd.Series([1, 2, 3, 4], index=[3, 2, 1, 0])}, "different pandas ind"),
    ],
)
def test_malformed_data_are_refused_with_the_cause(change, message):
    with pytest.raises(sb.InputError, match=message):
        make(**change)


@pytest.mark.parametrize("rows", [100, 5000])
@pytest.mark.parametrize("kind", ["copy", "label", "dose", "tick", "blank for controls"])
def test_a_covariate_that_determines_the_treatment_is_named(rows, kind):
    arm, noise = np.arange(rows) % 2, np.random.default_rng(0).random(rows)
    culprit = {
        "copy": arm,
        "label": np.where(arm, "ward A", "ward B"),
        "dose": arm + noise,
        "tick": np.where(arm, "yes", None),
        "blank for controls": np.where(arm * noise > 0.1, noise, np.nan),
    }[kind]
    with pytest.raises(sb.InputError, match="'treat' determines the treatment"):
        make(pd.DataFrame({"age": noise, "treat": culprit}), arm, noise, np.ones(rows))


def test_identifiers_constants_and_strong_confounders_do_not_determine_the_treatment():
    arm, noise = np.arange(200) % 2, np.random.default_rng(0).normal(size=200)
    frame = pd.DataFrame({"id": [f"P{row}" for row in range(200)], "one": 1, "risk": 3 * arm + noise})
    assert list(make(frame, arm, np.exp(noise), np.ones(200)).X) == ["id", "one", "risk"]


@pytest.mark.parametrize(
    "values",
    [["yes", None] * 2, ["yes", None] * 40, [4.1, 5.2, 6.3, 7.4], [4.1, None, 5.2]],
    ids=["rare tick", "contraindication", "rare test", "rare test in one arm"],
)
def test_a_mostly_blank_column_does_not_determine_the_treatment(values):
    frame = pd.DataFrame({"sparse": pd.Series(values)}, index=range(400))
    assert len(make(frame, np.arange(400) % 2, np.ones(400), np.ones(400))) == 400


def test_arrow_columns_and_python_dates_become_the_usual_numbers_and_dates():
    dates = pd.Series(pd.to_datetime(["2020-01-31", None, "2021-06-01", "2019-12-24"]))
    usual = pd.DataFrame({"size": [1.5, np.nan, 2, 3], "seen": dates, "born": dates})
    given = usual.convert_dtypes(dtype_backend="pyarrow").assign(born=dates.dt.date)
    assert [dtype.kind for dtype in make(given).X.dtypes] == ["f", "M", "M"]
    np.testing.assert_array_equal(*(Preprocessor().fit_transform(each) for each in (usual, given)))


@given(st.lists(st.integers(0, 3), max_size=8))
def test_taking_rows_keeps_each_patients_values_together(rows):
    part = make(X=np.array([[10], [20], [30], [40]])).take(np.array(rows, dtype=int))
    assert part.time.tolist() == [row + 1 for row in rows]
    assert part.X["x1"].tolist() == (10 * part.time).tolist()
    assert part.treatment.tolist() == [row % 2 for row in rows]
    assert part.event.tolist() == [row != 2 for row in rows]


def test_later_changes_to_the_callers_table_do_not_reach_the_data():
    frame, time = pd.DataFrame({"age": [50.0, 60, 70, 40]}), np.arange(1.0, 5)
    data = make(X=frame, time=time)
    frame.loc[0, "age"] = time[0] = -1
    assert (data.X["age"][0], data.time[0]) == (50, 1)


def test_rows_given_as_a_list_of_series_are_named_by_position():
    data = sb.SurvivalData([pd.Series({"age": 60})] * 2, [0, 1], [1, 2], [1, 1])
    assert list(data.X) == ["x1"]


@pytest.mark.parametrize(
    ("last", "rounded"), [(0, 0), (0.29, 0.29), (0.0579, 0.057), (1000, 1000), (1999, 1900)]
)
def test_the_time_that_both_arms_are_followed_until_is_rounded_down(last, rounded):
    data = sb.SurvivalData([[1]] * 4, [0, 0, 1, 1], [5000, 5000, last, last], [1] * 4)
    assert data.followed_until(0.1) == rounded


def test_competing_events_follow_their_rows_through_every_view():
    X, arms, time = np.zeros((6, 1)), [0, 0, 0, 1, 1, 1], [1, 2, 3, 4, 5, 6]
    data = sb.SurvivalData(X, arms, time, [1, 0, 0] * 2, competing=["no", "yes", "no"] * 2)

    def causes(view):
        return (view.event + 2 * view.competing).tolist()

    assert data.censored.tolist() == [False, False, True] * 2
    assert causes(data.take([1, 3]).join(data.take([4]))) == [2, 1, 2]
    assert causes(data.cause_specific()) == [1, 0, 0] * 2
    assert causes(data.other_cause()) == [2, 1, 0] * 2
    assert causes(data.any_event()) == [1, 1, 0] * 2
    assert causes(data) == [1, 2, 0] * 2
    with pytest.raises(sb.InputError, match="both set in row 0"):
        sb.SurvivalData(X, arms, time, [1, 0, 0] * 2, competing=[1, 1, 0] * 2)
