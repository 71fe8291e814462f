"""A competing event is read in any of its spellings, and is never taken for censoring in silence."""

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb


@pytest.fixture
def truth(trial):
    """Relapse, death and the end of the study, of which the first is seen. Follow-up for death goes on."""
    trial = trial.assign(days=trial.days.clip(upper=500), died=trial.died * (trial.days < 500))
    relapse = np.random.default_rng(1).exponential(500, len(trial)).round() + 0.5
    cause = np.where(relapse < trial.days, 1, 2 * trial.died)
    return trial.assign(first=np.minimum(relapse, trial.days), cause=cause, relapsed=1 * (cause == 1))


FORMS = {
    "codes": lambda t: ({"e": t.cause}, {"event_value": 1, "competing": 2}, "'e' has '0', '2'"),
    "words": lambda t: (
        {"e": np.take(["well", "relapse", "Other, fatal"], t.cause)},
        {"event_value": "relapse", "competing": "other, fatal"},
        "'e' has 'Other, fatal', 'well'",
    ),
    "none as a label": lambda t: (
        {"e": np.take(["None", "relapse", "death"], t.cause)},
        {"event_value": "relapse", "competing": "death"},
        "'e' has 'None', 'death'",
    ),
    "two flags": lambda t: ({"e": t.relapsed, "u": t.cause == 2}, {"competing": "u"}, "competing='u'"),
    "a tick box": lambda t: (
        {"e": t.relapsed, "u": np.where(t.cause == 2, "yes", None)},
        {"competing": "u=yes"},
        "competing='u=yes'",
    ),
    "a flag for either": lambda t: ({"e": t.relapsed, "u": t.cause > 0}, {"competing": "u"}, "competing='u'"),
    "a later death": lambda t: ({"e": t.relapsed, "dead": t.died}, {"competing": "dead"}, "competing='dead'"),
    "a column of causes": lambda t: (
        {"e": t.relapsed, "u": np.take([None, "a", "b", "c"], t.cause + (t.cause == 2) * (t.index % 2))},
        {"competing": "u=b,c"},
        "'b', 'c' in 'u'",
    ),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_competing_event_is_asked_about_and_then_read_or_censored(truth, read, form):
    columns, answer, question = FORMS[form](truth)
    table = truth[["age", "treated", "first"]].assign(**columns)
    settings = {"time": "first", "event": "e", "covariates": "age"} | answer
    with pytest.raises(sb.InputError, match=f"(?s){question}.*competing='none'"):
        read(table, **settings | {"competing": None})
    data = read(table, **settings).data
    assert (data.event + 2 * data.competing).tolist() == truth.cause.tolist()
    assert data.time.tolist() == truth["first"].tolist()
    censored = read(table, **settings | {"competing": "none"})
    assert censored.data.censored.tolist() == (truth.cause != 1).tolist()
    assert censored.competing == ""


@pytest.mark.parametrize(("codes", "event"), [((1, 2), 1), (("relapse", "died"), "relapse")])
def test_two_causes_with_nobody_censored_are_asked_about(truth, read, codes, event):
    table = truth[truth.cause > 0]
    table = table[["age", "treated", "first"]].assign(e=np.take(codes, table.cause - 1))
    settings = {"time": "first", "event": "e", "event_value": event}
    with pytest.raises(sb.InputError, match=f"'e' has '{codes[1]}'. Is there a competing event"):
        read(table, **settings)
    patients = read(table, **settings, competing=codes[1])
    assert (patients.competing, patients.data.censored.any()) == (f"the value {codes[1]} of e", False)


def test_a_competing_event_with_its_own_time_ends_follow_up_then(truth, read):
    table = truth[["age", "treated", "days", "died", "first", "relapsed"]]
    settings = {"covariates": "age", "competing": "relapsed"}
    with pytest.raises(sb.InputError, match=r"have both.*Which came first"):
        read(table, **settings)
    for when in (truth["first"], truth["first"].where(truth.cause == 1)):
        data = read(table.assign(first=when), **settings, competing_time="first").data
        assert (data.competing + 2 * data.event).tolist() == truth.cause.tolist()
        assert data.time.tolist() == truth["first"].tolist()
    with pytest.raises(sb.InputError, match="'first' seems to be in a longer unit"):
        read(table.assign(first=truth["first"] / 7), **settings, competing_time="first")
    later = read(table, **settings, competing_time="none").data
    assert later.competing.tolist() == ((truth.cause == 1) & (truth.died == 0)).tolist()


def test_a_competing_event_after_the_end_of_follow_up_leaves_the_patient_censored(truth, read):
    table = truth.assign(
        first=np.minimum(truth["first"], 200), relapsed=truth.relapsed * (truth["first"] < 200)
    )
    settings = {"time": "first", "event": "relapsed", "covariates": "age"}
    data = read(table, **settings, competing="died", competing_time="days").data
    assert data.competing.tolist() == ((truth.cause == 2) & (truth.days <= 200)).tolist()


def test_an_event_that_includes_death_or_is_death_has_nothing_to_compete_with(truth, read):
    table = truth[["age", "treated", "days", "died", "first", "relapsed"]].assign(
        either=1 * (truth.cause > 0)
    )
    for time, event in (("first", "either"), ("days", "died")):
        data = read(table, time=time, event=event, covariates="age").data
        assert data.censored.tolist() == (table[event] == 0).tolist()


def test_the_date_of_a_competing_event_does_not_contradict_the_flag(truth, read):
    dates = {name: truth["first"].where(truth.cause == code) for name, code in (("a", 1), ("b", 2))}
    table = pd.DataFrame({**dates, "c": truth.days, "e": truth.cause, "treated": truth.treated})
    for competing in (2, "none"):
        data = read(table, time="a,b,c", event="e", event_value=1, competing=competing).data
        assert data.time.tolist() == truth["first"].tolist()


def test_one_column_may_date_deaths_of_either_cause(truth, read):
    ended = truth["first"].where(truth.cause > 0)
    table = pd.DataFrame({"a": ended, "b": truth["first"], "e": truth.cause, "treated": truth.treated})
    settings = {"time": "a,b", "event": "e", "event_value": 1}
    with pytest.raises(sb.InputError, match="Is there a competing event"):
        read(table, **settings)
    assert read(table, **settings, competing="none").data.event.tolist() == (truth.cause == 1).tolist()


@pytest.mark.parametrize(("time", "event"), [("first", "relapsed"), ("days", "stale")])
def test_a_time_of_death_that_no_setting_names_is_asked_about_in_a_censored_row(truth, read, time, event):
    table = truth.assign(stale=truth.died * (truth.index > 9), to_death=truth.days.where(truth.died == 1))
    table, settings = table[[time, event, "treated", "to_death"]], {"time": time, "event": event}
    with pytest.raises(sb.InputError, match=f"'to_death' .* '{event}' says that there was none.*='none'"):
        read(table, **settings, covariates="none")
    assert read(table, **settings, covariates="none", competing="none").data.event.sum() == table[event].sum()
