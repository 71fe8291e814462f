"""Tables and figures for a paper, from Python and the command line."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
import typer
from typer.testing import CliRunner

import survite_bench as sb
from survite_bench.cli import tables
from survite_bench.report import RunResult


@pytest.fixture(scope="module")
def result(toy):
    scenarios = [toy.scenario("easy, small"), *toy.swept("grid", {"n": [100, 1000], "p": [1]})]
    return RunResult(
        toy.simulate({"a_b": lambda each: 0.5 if each.sweep else 0.9, "c": 0.7, "d": 1.2}, scenarios)
    )


def test_the_main_table_leads_with_the_focus_and_marks_each_metrics_tests_against_it(toy):
    record = toy.simulate({"best": 0.5, "twin": 0.7, "mine": 0.7, "poor": 1.2}, focus=["mine"], version=3)
    record.scores["true_autoc"] *= np.where(record.scores["method"] == "poor", 3, 1)
    record.scores["interval_coverage"] = record.scores["method"].map({"mine": 0.9, "best": 0.6})
    result = RunResult(record)
    frame = result.table().frame.set_index("method")
    assert list(frame.index) == ["mine", "best", "twin", "poor"]
    assert frame["relative_pehe_mark"].tolist() == ["", "△", "", "▽"]
    assert frame["true_autoc_mark"].tolist() == ["", "△", "", "△"]
    assert frame["interval_coverage_mark"].tolist() == ["", "▽", "", ""]
    scaled = record.scores.groupby("method")["ate_error"].mean() / 100
    assert frame["ate_error"].tolist() == pytest.approx(scaled[frame.index].tolist())
    assert frame["interval_coverage"][:2].tolist() == pytest.approx([0.9, 0.6])
    text = result.table().markdown()
    assert "**0.900**" in text
    assert all(
        words in text for words in (r"toy\@3", "△ beats and ▽ loses to “mine”.", "| Interval coverage |")
    )
    assert result.table("interval_coverage", by_scenario=True).caption == "Interval coverage by scenario"


def test_without_a_focus_the_main_table_marks_who_could_be_the_best_or_tests_a_highlighted_row(result):
    assert result.table().frame["relative_pehe_mark"].tolist() == ["★", "", ""]
    assert result.select(highlight="c").table().frame["relative_pehe_mark"].tolist() == ["△", "", "▽"]


@pytest.mark.parametrize(
    ("choice", "shown"),
    [({}, ["a"]), ({"highlight": "tuned"}, ["tuned", "a"]), ({"methods": ["tuned", "a"]}, ["tuned", "a"])],
)
def test_a_tuned_twin_is_in_the_table_and_the_figure_once_it_is_named(toy, choice, shown):
    record = toy.simulate({"a": 0.9, "tuned": 0.5}, flags={"tuned": {"name": "a", "tuning_trials": 2}})
    chosen = RunResult(record).select(**choice)
    assert chosen.table().frame["method"].tolist() == shown
    texts = [each.get_text() for each in chosen.plot_leaderboard().axes[0].texts]
    assert [text for text in texts if text in ("tuned", "a")] == shown


def test_the_table_command_computes_a_drop_in_metric(project):
    project.method("flat")
    sb.run(project.study(["flat"]), project.out, in_process=True, progress=False)
    (project.folder / "metrics").mkdir()
    (project.folder / "metrics" / "seven.py").write_text("def seven(case):\n    return 7.0\n")
    tables.table(str(project.out), project.folder / "t.csv", "pehe,seven")
    assert pd.read_csv(project.folder / "t.csv")["seven"].tolist() == [7]


def test_a_table_has_each_scenarios_mean_and_standard_error_with_the_best_in_bold(result):
    table = result.select(methods=["c", "a_b", "oracle"], scenarios=["grid", "easy, small"]).table(
        "pehe", by_scenario=True
    )
    expected = result.scores.groupby(["scenario", "method"])["pehe"].agg(["mean", "sem"])
    found = table.frame.query("scenario != 'All'").set_index(["scenario", "method"])
    assert found[["mean", "standard_error"]].to_numpy() == pytest.approx(expected.loc[found.index].to_numpy())
    assert list(found.index[found["best"]].get_level_values("method")) == ["a_b", "a_b", "c"]
    mean, error = expected.loc["easy, small", "c"]
    (row,) = [line for line in table.latex().splitlines() if line.startswith("c &")]
    assert row.split(" & ")[3] == rf"\textbf{{{mean:.1f} $\pm$ {error:.1f}}}"


def test_the_pooled_column_is_the_leaderboards_and_higher_can_be_best(result):
    pooled = result.table(by_scenario=True).frame.query("scenario == 'All'")
    assert pooled["mean"].tolist() == pytest.approx(result.leaderboard["relative_pehe"][:3].tolist())
    accuracy = result.table("sign_accuracy", by_scenario=True).frame.query(
        "scenario == 'easy, small' and best"
    )
    assert accuracy["method"].tolist() == ["c"]


def test_a_lost_cell_leaves_no_mean_to_win_with(toy):
    record = toy.simulate({"a": 0.5, "b": 0.9})
    table = RunResult(
        toy.lose(record, record.scores.eval("method == 'a' and scenario == 's0' and replicate == 0"))
    ).table(by_scenario=True)
    assert table.frame.query("best")[["scenario", "method"]].to_numpy().tolist() == [
        ["s0", "b"],
        ["s1", "a"],
        ["All", "b"],
    ]
    assert "| a | n/a |" in table.markdown()


@pytest.mark.parametrize("maths", [False, True])
def test_names_are_mathematics_only_on_request(result, maths):
    dressed = result.select(names={"c": r"$\tau$-net_2"}, maths=maths, highlight="c")
    latex = dressed.table().latex()
    assert (r"\underline{$\tau$-net\_2}" in latex) == maths
    assert (r"\$\textbackslash{}tau\$" in latex) != maths
    figure = dressed.plot_leaderboard()
    labels = {each.get_text(): each for each in figure.axes[0].texts}
    assert [text for text, each in labels.items() if each.get_fontweight() == "bold"] == [r"$\tau$-net_2"]
    assert (r">$\tau$-net_2<" in figure._repr_svg_()) != maths
    assert "tau" not in result.table().latex()


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"methods": ["cc"]}, "Did you mean 'c'"),
        ({"methods": ["oracle"]}, "at least one method"),
        ({"scenarios": []}, "at least one scenario"),
        ({"names": {"e": "E"}}, "Unknown method, scenario, metric or dial 'e'"),
        ({"methods": ["c"], "highlight": "d"}, "Unknown method to highlight"),
        ({"names": {"c": r"$\nonsense$"}, "maths": True}, "cannot draw"),
    ],
)
def test_a_wrong_choice_is_named(result, choice, message):
    with pytest.raises(sb.InputError, match=message):
        result.select(**choice).plot_leaderboard()


def test_predictions_follow_the_selection_or_say_why_there_are_none(result):
    frame = pd.DataFrame({"scenario": "easy, small", "method": ["c", "d"], "prediction": [1.0, 2.0]})
    stored = RunResult(replace(result.record, predictions=lambda: frame))
    assert stored.select(methods=["d"]).predictions()["prediction"].tolist() == [2]
    with pytest.raises(sb.InputError, match="without its cells"):
        result.predictions()


@pytest.fixture
def command(result, monkeypatch):
    monkeypatch.setattr("survite_bench.runner.tables.read_record", lambda folder, metrics: result.record)
    app = typer.Typer()
    for each in (tables.table, tables.figure):
        app.command()(each)
    return lambda *arguments: CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def test_the_command_makes_pythons_table_from_names_with_commas_and_equals_signs(result, command, tmp_path):
    level = "grid[n=100, p=1]"
    options = ["--scenarios", f"easy, small,{level}", "--methods", "d, c", "--name", f"{level}=n = 100"]
    options += ["--metric", "pehe,regret", "--highlight", "c", "--transpose"]
    chosen = result.select(
        scenarios=["easy, small", level], methods=["d", "c"], names={level: "n = 100"}, highlight="c"
    )
    expected = chosen.table(["pehe", "regret"], transpose=True)
    assert command("table", "run", *options).stdout == expected.latex()
    command("table", "run", *options, "--out", tmp_path / "t.md")
    assert re.search(r"<ins>c</ins>(.|\n)*\| n = 100: Regret \|", (tmp_path / "t.md").read_text("utf-8"))
    with pytest.raises(sb.InputError, match="Unknown table format"):
        command("table", "run", "--out", tmp_path / "t.docx")


def test_the_command_draws_a_figure(command, tmp_path):
    command(
        "figure",
        "run",
        "--kind",
        "sweep",
        "--metric",
        "regret",
        "--name",
        "n=Patients",
        "--out",
        tmp_path / "f.svg",
    )
    assert ">Patients (log scale)<" in (tmp_path / "f.svg").read_text("utf-8")
    with pytest.raises(sb.InputError, match="which needs two"):
        command("figure", "run", "--kind", "grid", "--out", tmp_path / "g.pdf")
