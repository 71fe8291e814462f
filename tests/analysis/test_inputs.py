"""Awkward cohorts get the right result, or a message with the cause and the fix."""

import json
import re
import shlex

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.analysis.page.average import average


def changed(cohort, column, value, row=5):
    """The row is the file's seventh, after the header."""
    return cohort.assign(**{column: cohort[column].astype(object).mask(cohort.index == row, value)})


def ending_at(cohort, end):
    return cohort.assign(days=cohort.days.clip(upper=end), died=cohort.died * (cohort.days < end))


MISTAKES = {
    "missing time": (lambda c: changed(c, "days", None), {}, "'days' is missing in row 7.*--drop-incomplete"),
    "late horizon": (lambda c: ending_at(c, 160), {"horizon": 200}, "horizon of up to 160.*--horizon"),
    "early horizon": (lambda c: c, {"horizon": 1e-6}, "first event.*after the horizon"),
    "negative horizon": (lambda c: c, {"horizon": -1}, "greater than 0.*--horizon"),
    "misspelt method": (lambda c: c, {"method": "coxx"}, "Did you mean 'cox'"),
    "misspelt rival": (lambda c: c, {"compare": "cox,csff"}, "Did you mean 'csf'"),
    "censoring ignored": (lambda c: c, {"method": "dragonnet"}, "dragonnet ignores censoring.*--method"),
    "one fold": (lambda c: c, {"folds": 1}, "--folds must be a whole number from 2"),
}


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_names_keywords_in_python_and_flags_on_the_command_line(
    mistake, cohort, analyze, command, tmp_path
):
    change, flags, message = MISTAKES[mistake]
    table = change(cohort)
    table.to_csv(tmp_path / "cohort.csv", index=False)
    keywords = re.sub(r"--([a-z-]+)", lambda flag: f"`?{flag[1].replace('-', '_')}[`=]", message)
    with pytest.raises(sb.InputError, match=keywords) as raised:
        analyze(table.set_axis(table.index + 2), **flags)
    assert "--" not in str(raised.value)
    code, printed = command(tmp_path / "cohort.csv", **flags)
    assert code == 2
    assert re.search(message, printed)
    assert "Fitting" not in printed
    assert not (tmp_path / "out").exists()


def test_a_messy_file_gives_the_clean_tables_result_and_says_what_it_did(cohort, analyze, command, tmp_path):
    cohort.loc[[3, 9], "age"] = np.nan
    clean = analyze(cohort, horizon=90)
    messy = cohort.assign(
        died=np.where(cohort.died, "décédé", "vivant"),
        treated=np.where(cohort.treated, "A", "placebo"),
        one=1,
        twin=cohort.marker,
    )
    messy = pd.concat([messy[:50], messy[:7].assign(treated="B"), messy[50:], messy[:4].assign(treated="C")])
    messy["id"] = [f"{7 * row:04}" for row in range(len(messy))]
    messy["last seen"] = pd.date_range("2020-01-01", periods=len(messy)).strftime("%d/%m/%Y")
    text = messy.rename(columns=lambda name: f" {name.upper()} ").to_csv(
        sep=";", decimal=",", na_rep=".", index=False
    )
    (tmp_path / "cohort.csv").write_bytes(f"Registre, 2024\n\n{text}\n;;\n".encode("cp1252"))

    flags = {
        "horizon": 90,
        "control": "Placebo",
        "treated": "A",
        "event_value": "décédé",
        "ignore": "last seen",
    }
    code, printed = command(tmp_path / "cohort.csv", **flags)

    assert code == 0
    summary = json.loads((tmp_path / "out/summary.json").read_text())
    effects = pd.read_csv(tmp_path / "out/effects.csv", dtype={"ID": str}, float_precision="round_trip")
    assert (summary["average_effect"], *summary["interval"]) == (clean.average_effect, *clean.interval)
    assert effects["effect"].tolist() == clean.effects["effect"].tolist()
    assert effects["ID"].tolist() == messy["id"][messy.treated.isin(["A", "placebo"])].tolist()
    assert effects["row"].tolist() == [*range(4, 54), *range(61, 171)]
    assert summary["rows_left_out"] == 11
    page = (tmp_path / "out/index.html").read_text().replace("&#39;", "'")
    for note in (
        "11 rows in other arms",
        "'AGE' had 2 missing values imputed",
        "'ONE' was left out: it is constant",
        "'TWIN' was dropped: it duplicates 'MARKER'",
        "'ID' was left out",
        "Columns left out: ONE, ID, LAST SEEN and TWIN",
    ):
        assert note in printed
        assert note in page


def wide(cohort):
    genes = pd.DataFrame(np.random.default_rng(0).normal(size=(30, 40))).add_prefix("gene")
    return cohort[:30].join(genes)


AWKWARD = {
    "times of 0 to 3": lambda c: c.assign(days=(c.days // 40).clip(upper=3)),
    "more columns than rows": wide,
    "few events": lambda c: c.assign(died=c.groupby("treated").cumcount() < 2),
    "lists in cells": lambda c: c.assign(drugs=[["a"] * (row % 3) for row in c.index]),
    "the rest censored much later": lambda c: c.assign(days=c.days.where(c.died == 1, 50_000)),
    "no covariates": lambda c: c[["days", "died", "treated"]],
    "a label that one patient has": lambda c: c.assign(stage=["3a", *(str(row % 3) for row in c.index[1:])]),
}


@pytest.mark.parametrize("kind", AWKWARD)
def test_awkward_cohorts_give_finite_effects_for_every_row(cohort, analyze, kind, tmp_path):
    table = AWKWARD[kind](cohort)
    analysis = analyze(table)
    assert analysis.effects["row"].tolist() == table.index.tolist()
    assert np.isfinite(
        [*analysis.effects["effect"], *analysis.interval, analysis.heterogeneity_p_value]
    ).all()
    if kind == "no covariates":
        assert "Nothing is adjusted for" in analysis.write(tmp_path).read_text()


def test_a_horizon_between_the_last_event_and_the_last_censoring_works(cohort, analyze):
    cohort = cohort.assign(
        days=cohort.days.mask(cohort.days > 170, 182), died=cohort.died * (cohort.days <= 170)
    )
    assert analyze(cohort, horizon=180).summary["horizon"] == 180


def test_a_patient_number_with_gaps_is_no_covariate(cohort, analyze):
    analysis = analyze(cohort.assign(pidnum=cohort.index**2, effect="mine"))
    assert analysis.summary["covariates"] == ["severity", "age", "marker"]
    assert set(analysis.effects["input_effect"]) == {"mine"}


def test_new_patients_are_scored_by_a_fit_on_everyone_and_a_new_level_is_named(cohort, analyze):
    cohort["site"] = np.where(cohort.index % 3, "north", "south")
    new = cohort[["site", "marker", "age", "severity"]][:3].assign(site=["south", "north", "west"])
    with pytest.warns(UserWarning, match="'west'"):
        analysis = analyze(cohort, horizon=90, predict=new.rename(columns=str.upper).assign(name=list("xyz")))
    data = sb.SurvivalData(cohort[list(new)], cohort.treated, cohort.days, cohort.died)
    model = sb.make_method("cox").fit(data, sb.Context(sb.RMST(90)))
    expected = model.predict_ite(new.replace("west", "north"))
    np.testing.assert_allclose(analysis.predictions["effect"], expected, rtol=1e-6)
    assert analysis.predictions["name"].tolist() == list("xyz")


def test_new_patients_and_rules_are_checked_before_any_fit(cohort, analyze):
    steps = []
    with pytest.raises(sb.InputError, match=r"`predict`.*'marker'"):
        analyze(cohort, predict=cohort.drop(columns="marker"), progress=steps.append)
    prior = sb.PriorKnowledge([{"effect": "harm", "where": {"age": {"above": 0}}}])
    with pytest.raises(sb.InputError, match="uses 'age', which is not a covariate"):
        analyze(cohort, prior=prior, ignore=["age"], progress=steps.append)
    assert set(steps) == {"Reading the cohort"}


def test_a_method_that_raises_shows_its_traceback_and_a_rival_that_does_is_reported(cohort, analyze, project):
    project.method("broken", fit="raise RuntimeError('no luck')")
    with pytest.raises(RuntimeError, match="no luck"):
        analyze(cohort, method="broken")
    summary = analyze(cohort, compare=["broken", "cox_per_arm"]).summary
    assert re.search(r"(?s)Traceback.*broken\.py.*no luck", summary["failures"]["broken"])
    assert {row["method"] for row in summary["comparison"]} == {"cox", "cox_per_arm"}
    assert any(caution.startswith("broken gave no result") for caution in summary["cautions"])


def relapse(table):
    return np.random.default_rng(1).exponential(600, len(table)).round()


def test_the_printed_line_runs_as_it_is_and_gives_the_trials_effect(trial, command, tmp_path):
    table = trial.assign(
        u=np.minimum(relapse(trial), trial.days), v=1 * (relapse(trial) < trial.days)
    ).rename(columns={"age": "age, in years"})
    table.to_csv(path := tmp_path / "trial.csv", index=False)
    code, printed = command(path, covariates=None)
    flag, names = shlex.split(re.search("(?m)^  (--.*)", printed)[1])
    assert (code, flag) == (2, "--covariates")
    code, printed = command(path, covariates=names, horizon=730)
    assert "Adjusted for age, in years and sex." in printed
    adjusted, raw = (
        float(re.search(words + r" (\S+) ", printed)[1]) for words in ("estimated", "difference is")
    )
    assert adjusted == pytest.approx(raw, abs=20)


def test_randomised_hospitals_widen_every_interval(trial, analyze):
    hospital = trial.index % 10
    table = trial.assign(hospital=[f"H{each}" for each in hospital], treated=hospital % 2)
    table["days"] *= np.exp(np.random.default_rng(0).normal(0, 0.8, 10))[hospital]
    settings = {"horizon": 400, "method": sb.make_method("csf", trees=100), "covariates": "age"}
    naive, right = (analyze(table, cluster=name, **settings) for name in ("none", "hospital"))
    assert right.effects.groupby("hospital")["fold"].nunique().max() == 1
    assert right.average.margin == pytest.approx(right.raw_difference.margin, rel=0.25)
    assert right.average.margin > 2 * naive.average.margin
    assert (right.effects.eval("high - low") > 1.7 * right.average.margin).all()


def test_a_tiny_trial_makes_no_claim_about_patients_and_prints_no_nan(trial, analyze, tmp_path):
    analysis = analyze(trial[:26], method="cox_per_arm", folds=5, out=tmp_path)
    assert "too few patients to tell" in str(analysis)
    assert not analysis.differences_are_real
    assert not re.search(r"\b(nan|inf)\b", (tmp_path / "report.md").read_text(), re.IGNORECASE)


def test_a_known_propensity_is_used_as_given_from_a_number_or_a_column(trial, analyze):
    number, column = analyze(trial, propensity="0.5"), analyze(trial.assign(p=0.5), propensity="p")
    assert set(number.effects["propensity"]) == {0.5}
    assert number.average_effect == column.average_effect
    assert "after treatment began?" not in str(number)
    later = trial.assign(cd4=relapse(trial) + 400 * trial.treated)
    assert "'cd4' by more than randomisation would give" in str(analyze(later, propensity=0.5))


def test_a_code_among_new_patients_is_asked_about_and_their_labels_may_differ_in_case(trial, analyze):
    new = pd.DataFrame({"age": [999, None, None], "sex": ["F", " f", "m"]})
    with pytest.raises(sb.InputError, match=r"(?s)New patients.*'age' is 999"):
        analyze(trial, predict=new)
    first, second, third = analyze(trial, predict=new, missing=999, progress=False).predictions["effect"]
    assert first == second != third


def test_an_empty_rules_file_is_refused(trial, analyze, tmp_path):
    (rules := tmp_path / "rules.toml").write_text("# To do\n")
    with pytest.raises(sb.InputError, match="holds no rules"):
        analyze(trial, prior=rules)


def test_a_trial_of_365_days_supports_a_horizon_of_12_months(trial, analyze):
    year = ending_at(trial, 365)
    in_months = year.assign(days=year.days / 30.4375).rename(columns={"days": "months"})
    months = analyze(in_months, time="months", horizon=12)
    assert 30.4375 * months.average_effect == pytest.approx(analyze(year, horizon=365).average_effect, abs=2)
    assert "12 months" in str(months)
    arms = next(block for block in average(months) if getattr(block, "name", "") == "arms")
    assert arms.frame["followed"].tolist() == (year.days > 361).groupby(year.treated).sum().tolist()
