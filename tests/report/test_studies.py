"""What a report shows because of a study's tags, adapters and pools, and how it says to repeat the run."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from typer.testing import CliRunner

import survite_bench as sb
from survite_bench.cli import app
from survite_bench.render.document import Code
from survite_bench.report import RunResult, breakdown
from survite_bench.report.sections import provenance, standings, where
from survite_bench.studies.builtin import PUBLISHED
from survite_bench.studies.record import Manifest, MetricRecord


def test_a_study_of_regimes_opens_with_its_map_and_the_patients_that_rivals_need(toy, tmp_path):
    result = RunResult(toy.regimes({"lead": 0.5, "near": 0.6, "next": 0.75, "far": 1.1}))
    assert result.verdict[1:4] == [
        "By regime, the best on average is “lead” for “base” (0.500), “a quarter” (1.000) and “four times” "
        "(0.250).",
        "To match “lead”, “near” needs 1.4 times, “next” needs 2.2 times and 1 rival would need over 4 times "
        "as many patients.",
        "Where treatment does nothing, “lead” invents the smallest effect, 5.0% of the outcome's range.",
    ]
    result.write(tmp_path)
    patients, invented, regimes = (
        pd.read_csv(tmp_path / "tables" / f"{name}.csv", index_col="method")
        for name in ("patients", "no-effect", "by-regime")
    )
    # An error that falls as the root of the size is matched at the square of its ratio.
    assert patients["multiple"].tolist() == pytest.approx([1, 1.44, 2.25, np.inf], rel=1e-3)
    assert patients["patients"].tolist() == pytest.approx([1497, 2156, 3368, np.nan], rel=1e-3, nan_ok=True)
    assert invented["invented_effect"].tolist() == pytest.approx([5, 6, 7.5, 11], rel=1e-3)
    assert regimes.loc["near"].to_dict() == pytest.approx(
        {"base": 0.6, "a quarter": 1.2, "four times": 0.3}, rel=1e-3
    )
    assert "| lead | **★ 0.50** |" in (tmp_path / "report.md").read_text("utf-8")


def test_a_cohort_that_lacks_a_size_does_not_move_the_patients_needed(toy):
    record = toy.regimes({"lead": 0.5, "near": 0.6})
    hard = record.scores.eval("scenario.str.startswith('c0') and method in ('lead', 'near')")
    record.scores.loc[hard, "relative_pehe"] *= 5
    fewer = [each.name for each in record.manifest.scenarios if each.name != "c0 four times"]
    match = RunResult(record).select(scenarios=fewer)._contents.main.found.match
    assert match.multiples["near"] == pytest.approx(1.44, rel=1e-3)


def test_no_patients_are_needed_to_match_a_distance_from_a_target(toy):
    record = toy.regimes({"lead": 0.5, "near": 0.6})
    record.scores["interval_coverage"] = 1 / (1 + record.scores["relative_pehe"])
    assert "To match" not in " ".join(RunResult(record, "interval_coverage").verdict)


def test_both_effect_sizes_are_pooled_and_shown_beside_the_headline(toy):
    scenarios = [
        toy.scenario(f"c{n} {effect}", f"c{n}", tags={"effect": effect})
        for n in range(10)
        for effect in ("as fitted", "enlarged")
    ]
    methods = {"a": lambda each: 1.0 if "fitted" in each.name else 0.25, "b": 0.8}
    result = RunResult(toy.simulate(methods, scenarios, 1, noise=1e-5, shared=False, unit="family"))
    board = standings.leaderboard(result._ranking, result._legend).frame
    assert board.loc[0, ["relative_pehe", "effect: as fitted", "effect: enlarged"]].tolist() == pytest.approx(
        [0.5, 1, 0.25], rel=1e-3
    )
    assert result.table().frame["effect: as fitted"].tolist() == pytest.approx([1, 0.8], rel=1e-3)
    record = result.record
    record.manifest.metrics.append(
        MetricRecord(name="aim", title="Aim", better="lower", pooling="mean", target=1)
    )
    record.scores["aim"] = record.scores["relative_pehe"]
    assert "**0.250**" not in RunResult(record).table("aim").markdown()
    assert (
        result.verdict[3]
        == "By effect, the best on average is “b” for “as fitted” (0.800); “a” for “enlarged” (0.250)."
    )


def test_cohorts_are_cut_into_thirds_by_what_varies_among_them(toy):
    record = toy.arena(cohorts=9, methods=1)
    number = record.draws["scenario"].str[6].astype(int)
    record.draws["train_rows"] = 100 * (1 + number)
    result = RunResult(record)
    parts = breakdown.by_thirds(result._ranking.metric)
    assert [(each.grouping, each.name) for each in parts] == [
        ("training rows", name) for name in ("100 to 300", "400 to 600", "700 to 900")
    ]
    small = record.scores.query("method == 'method0' and scenario < 'cohort3'")["relative_pehe"]
    table = where.section(result._ranking, result._legend, result._contents.main.found)[0]
    assert table.frame.set_index("method").loc["method0", "training rows: 100 to 300"] == pytest.approx(
        stats.gmean(small)
    )


def test_selectors_are_ranked_by_excess_error_against_a_random_pick(toy):
    record = toy.simulate({"good": 0.6, "poor": 1.0}, flags={"good": {"is_selector": True}})
    for each in record.manifest.scenarios:
        each.pool, each.tags = ["x", "y"], {"pool": f"Cox {each.name}"}
    record.manifest.metrics.append(
        MetricRecord(name="excess_error", title="Excess", better="lower", pooling="geometric")
    )
    scores = record.scores[record.scores["method"] != "zero"]
    scores = scores.replace({"method": {"oracle": "best_candidate", "constant": "random_pick"}})
    scores["fit_seconds"], scores["tuning_seconds"] = 1.0, 7.0
    scores["excess_error"] = (2 * scores["relative_pehe"]).clip(1)
    result = RunResult(replace(record, scores=scores))
    assert result.metric == "excess_error"
    assert "the next selector, “poor”" in result.verdict[0]
    assert "“good” beats the random pick; “poor” is not shown to." in result.verdict
    page = result.html()
    assert all(each in page for each in ("is the truly best candidate", "Pool: Cox s0", "s1” holds x and y"))
    assert result.leaderboard["fit_seconds"][:2].tolist() == pytest.approx([8, 1])


def test_the_report_says_how_each_row_was_adapted_and_names_the_version(toy):
    flags = {
        "a": {"adapter": "per_cause"},
        "b": {"name": "a", "adapter": "censored", "competing": "censored"},
    }
    result = RunResult(
        toy.simulate({"a": 0.5, "b": 0.9}, 1, flags=flags, version=2, versions={"survite-bench": "9.1"})
    )
    page = result.html()
    assert all(
        words in page for words in ("per cause", "counts the competing event as censoring", "Study: toy@2")
    )
    cost = 1 / result.pairs.loc[0, "ratio"] - 1
    assert result.verdict[1] == (
        f"If the competing event is counted as censoring, the relative PEHE of “a” is {cost:.0%} above what "
        "it is otherwise, a decided gap."
    )
    assert result.citation.startswith("Methods were compared on the study toy@2 of survite-bench 9.1, with")
    assert result.citation in page
    assert "toy@2" in str(result.terminal().renderables[0].title)


def test_a_published_studys_commands_run_in_an_empty_folder_and_say_what_needs_r(project):
    def commands(study):
        return provenance.commands(
            Manifest.model_validate_json((PUBLISHED / study / "manifest.json").read_bytes())
        )

    code, *needs = commands("arena")
    assert max(map(len, code.text.splitlines())) < 130
    assert "grf_csf" not in "".join(code.text.splitlines()[:2])
    assert "--against" not in code.text
    assert "methods/" in needs[0]
    assert "“grf_csf” needs R, with the package grf." in needs
    rebuild, refit = (
        shlex.split(line, comments=True)[1:] for line in commands("loss_terms")[0].text.splitlines()
    )
    for arguments in (rebuild, [*refit, "--dry-run", "--in-process", "--replicates", "1"]):
        assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0


def test_a_users_run_says_which_files_its_command_needs(project):
    project.method("mine")
    result = sb.run(
        project.study(["mine", "cox"], "replicates = 1"), project.out, in_process=True, progress=False
    )
    code, study, plugin = provenance.commands(result.record.manifest)
    assert code == Code("survite-bench run study.toml")
    assert "study's own file" in study
    assert plugin.endswith("need their plugins or predictions: “mine”.")
