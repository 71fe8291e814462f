"""A mistake in the table or the settings gets a message with the cause and the fix."""

import re
from contextvars import Context

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.cli import main
from survite_bench.clinical.settings import CohortSettings
from survite_bench.core.errors import ON_COMMAND_LINE


def changed(cohort, column, value, row=5):
    """The row is the file's seventh, after the header."""
    return cohort.assign(**{column: cohort[column].astype(object).mask(cohort.index == row, value)})


MISTAKES = {
    "events 1 and 2": (
        lambda c: c.assign(died=c.died + 1),
        {},
        "'died' has the values '1', '2'.*--event-value",
    ),
    "events 0, 1 and 2": (lambda c: changed(c, "died", 2), {}, "'0', '1', '2'. Which one is the event"),
    "dead and alive": (lambda c: c.assign(died=np.where(c.died, "dead", "alive")), {}, "'alive', 'dead'"),
    "no events": (
        lambda c: c.assign(died=0),
        {},
        "no events in the control arm or the treated.*1 means event",
    ),
    "none in an arm": (lambda c: c.assign(died=1 - c.treated), {}, "no events in the treated arm.*1 means"),
    "negative time": (lambda c: changed(c, "days", -3), {}, "negative in row 7 .*time is 'days'"),
    "missing time": (lambda c: changed(c, "days", None), {}, "'days' is missing in row 7.*--drop-incomplete"),
    "missing event": (lambda c: changed(c, "died", None), {}, "'died' is missing in row 7"),
    "missing arm": (lambda c: changed(c, "treated", None), {}, "'treated' is missing in row 7"),
    "stray text": (lambda c: changed(c, "age", "<5"), {}, "(?s)'age'.*'<5' in row 7.*--ignore"),
    "units in cells": (
        lambda c: c.assign(size=c.age.astype(str) + " mm"),
        {},
        "'size' has numbers with a unit",
    ),
    "infinity": (lambda c: changed(c, "age", np.inf), {}, "'age' has an infinite.*row 7"),
    "named arms": (
        lambda c: c.assign(treated=np.where(c.treated, "drug", "placebo")),
        {},
        "'drug'.*--control",
    ),
    "three arms": (lambda c: changed(c, "treated", 2), {}, "'0', '1', '2'.*--control.*--treated"),
    "three arms, one named": (lambda c: changed(c, "treated", 2), {"control": 0}, "--treated"),
    "one arm": (lambda c: c.assign(treated="yes"), {}, "needs two arms"),
    "unknown arm": (lambda c: c, {"control": "placebo"}, "for --control 'placebo'.*'0', '1'"),
    "tiny arm": (lambda c: c.assign(treated=c.index < 3, died=1), {}, "the treated arm has 3 and 3"),
    "copy of the treatment": (lambda c: c.assign(treat=c.treated), {}, "(?s)'treat' determines.*--ignore"),
    "copy of the time": (lambda c: c.assign(u=c.days / 365), {"covariates": "u"}, "'u' repeats the outcome"),
    "copy of the event": (lambda c: c.assign(state=2 - c.died), {}, "'state' repeats the outcome"),
    "known only if dead": (
        lambda c: c.assign(z=c.age.where(c.died == 1) ** 2),
        {},
        "'z' repeats the outcome",
    ),
    "misspelt column": (lambda c: c, {"time": "dayz"}, "for --time 'dayz'. Did you mean 'days'"),
    "misspelt covariate": (lambda c: c, {"ignore": "age,sx"}, "Did you mean 'sex'"),
    "outcome as covariate": (lambda c: c, {"covariates": "age,days"}, "--covariates names 'days'"),
    "one column twice": (lambda c: c, {"event": "treated"}, "must differ"),
    "no time": (lambda c: c, {"time": None}, "either --time, or the dates --start and --end"),
    "dates as the time": (
        lambda c: c.assign(days=pd.date_range("2020", periods=len(c))),
        {},
        "holds dates.*--start",
    ),
    "a unit to convert to": (lambda c: c, {"unit": "months"}, "its name says days.*converts nothing"),
    "no such unit": (lambda c: c, {"unit": "moons"}, "--unit must be one of"),
    "no such value": (lambda c: c, {"where": "died=2"}, "for --where '2'"),
    "no condition": (lambda c: c, {"where": "died"}, "--where takes column=value"),
    "no row": (lambda c: c, {"where": "age>99"}, "No row has age > 99"),
    "words compared": (lambda c: c, {"where": "age>old"}, "compares numbers"),
    "a percentage": (lambda c: c, {"propensity": 50}, "--propensity must be a probability"),
    "the other arm's chance": (lambda c: c, {"propensity": 0.1}, "10% of patients were to be treated"),
    "an arm of one cluster": (lambda c: c.assign(g=c.treated), {"cluster": "g"}, "in only 1 of the clusters"),
    "times in two units": (lambda c: c.assign(years=1), {"time": "days,years"}, "different units"),
    "a landmark alone": (lambda c: c, {"landmark": 30}, "--landmark needs.*--treated-at"),
    "a competing time alone": (lambda c: c, {"competing_time": "age"}, "needs --competing"),
    "no such competing event": (lambda c: c, {"competing": 2}, "for --competing '2'"),
    "an event that competes with itself": (lambda c: c, {"competing": 1, "event_value": 1}, "both name '1'"),
    "labels as a competing flag": (lambda c: c, {"competing": "sex"}, "'M'.*--competing"),
    "text as the time of treatment": (lambda c: c, {"treated_at": "sex"}, "'sex' must hold numbers"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_names_keywords_in_python_and_flags_on_the_command_line(mistake, trial, read, tmp_path):
    change, settings, message = MISTAKES[mistake]
    table = change(trial[:160])
    table.to_csv(path := tmp_path / "cohort.csv", index=False)
    keywords = re.sub(r"--([a-z-]+)", lambda flag: f"`?{flag[1].replace('-', '_')}[`=]", message)
    with pytest.raises(sb.InputError, match=keywords) as raised:
        read(table.set_axis(table.index + 2), **settings)
    assert "--" not in str(raised.value)
    command_line = Context()
    command_line.run(ON_COMMAND_LINE.set, True)
    with pytest.raises(sb.InputError, match=message):
        command_line.run(read, path, **settings)


def test_repeated_flags_add_up(monkeypatch):
    def analyze(file, **keywords):
        settings = CohortSettings(**{key: keywords[key] for key in CohortSettings.model_fields})
        raise SystemExit(settings.model_dump(exclude_defaults=True))

    flags = "--treated low --treated high --competing 2 --competing 3 --good-event --landmark 30"
    monkeypatch.setattr("survite_bench.analysis.api.analyze", analyze)
    monkeypatch.setattr("sys.argv", ["survite-bench", "analyze", "a.csv", "--out", "b", *flags.split()])
    with pytest.raises(SystemExit) as stopped:
        main()
    expected = {"treated": ("low", "high"), "competing": ("2", "3"), "good_event": True, "landmark": 30}
    assert stopped.value.code == expected
