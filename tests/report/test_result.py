import re
import subprocess
import sys
from dataclasses import replace

import matplotlib
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from rich.console import Console

from survite_bench import InputError
from survite_bench.io.staging import LEDGER, staged
from survite_bench.report import RunResult


def contents(folder):
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()
    }


def written(record, folder):
    """The result and its Markdown, once every format has been checked for leaked missing values."""
    result = RunResult(record)
    result.write(folder)
    console = Console(width=80)
    with console.capture() as terminal:
        console.print(result.terminal())
    markdown = (folder / "report.md").read_text(encoding="utf-8")
    for text in (markdown, terminal.get(), result._repr_html_(), (folder / "leaderboard.tex").read_text()):
        assert not {"nan", "<NA>", "None", "(nan", "nan%"} & set(text.split())
    return result, markdown


def test_a_report_has_its_files_and_the_same_bytes_whatever_the_users_style(toy, tmp_path):
    record = toy.simulate({"a": 0.8, "b": 0.9})
    result, markdown = written(record, tmp_path / "one")
    with matplotlib.rc_context({"font.size": 30, "text.usetex": True}):
        RunResult(record).write(tmp_path / "two")
        assert matplotlib.rcParams["font.size"] == 30
    files = contents(result.folder)
    assert files == contents(tmp_path / "two")
    assert {"index.html", "leaderboard.tex", "tables/pairs.tex", "tables/profiles.csv"} <= set(files)
    result.plot_leaderboard().savefig(tmp_path / "main.pdf")
    assert b"/Type3" not in (tmp_path / "main.pdf").read_bytes()
    result.write(tmp_path / "two", markdown_only=True)
    linked = set(re.findall(r"\]\((.*?)\)", markdown))
    assert linked == {"figures/main.svg"}
    assert set(contents(tmp_path / "two")) == {LEDGER, "report.md", *linked}
    pairs = pd.read_csv(tmp_path / "one" / "pairs.csv")
    assert list(pairs.columns[:5]) == ["method", "rival", "ratio", "low", "high"]
    np.testing.assert_allclose(pairs["p_adjusted"], result.pairs["p_adjusted"])
    assert "Rule violation" not in result.html()


def test_one_method_with_one_replicate_and_no_timing_has_only_a_score(toy, tmp_path):
    record = toy.simulate({"a": 0.8}, 1, 1)
    record.scores["fit_seconds"] = np.nan
    result, markdown = written(record, tmp_path)
    assert "Fit (s)" not in markdown
    assert "Seconds to fit" not in result.html()
    assert result.verdict[0].startswith("“a” is the only ranked method")
    assert "interval" not in " ".join(result.verdict)
    assert result.leaderboard["low"].isna().all()
    assert "Corrected p" not in markdown


def test_a_run_in_which_every_cell_failed_shows_the_tracebacks(toy, tmp_path):
    record = toy.simulate({"a": 0.8, "b": 0.9}, toy.swept("toy", {"prior_coverage": [0, 1], "n": [1, 2]}))
    toy.lose(record, record.scores["method"] == "a", traceback="Traceback\n```\nZeroDivisionError")
    toy.lose(record, record.scores["method"] == "b", "timeout", "No answer in 600 s.", "")
    result, markdown = written(replace(record, examples=record.examples[:0]), tmp_path)
    assert result.verdict[0] == "No method finished all its cells, so none is ranked."
    assert result.pairs.empty
    assert "````text\nTraceback\n```\nZeroDivisionError\n````" in markdown
    assert "b: timeout in 80 cells" in markdown


def test_exact_ties_share_a_rank(toy, tmp_path):
    record = toy.simulate({"a": 0.8, "b": 0.8, "c": 0.95})
    scores = record.scores
    scores.loc[scores["method"] == "b", "relative_pehe"] = scores.query("method == 'a'")[
        "relative_pehe"
    ].array
    result, _ = written(record, tmp_path)
    assert result.leaderboard["rank"][:3].tolist() == [1, 1, 3]
    assert result.verdict[0].startswith("“a” and “b” tie for the lowest relative PEHE")
    assert result.pairs.loc[0, ["ratio", "p_adjusted", "win_probability"]].tolist() == [1, 1, 0.5]


@pytest.mark.parametrize("kept", ["method != 'b' or replicate < 19", "replicate < 0"])
def test_an_unfinished_run_has_a_banner_and_no_verdict(toy, tmp_path, kept):
    record = toy.simulate({"a": 0.5, "b": 0.9}, context="paper")
    draws = record.draws if "method" in kept else pd.DataFrame()
    result, markdown = written(replace(record, scores=record.scores.query(kept), draws=draws), tmp_path)
    assert "[!WARNING]\n> The run is unfinished" in markdown
    assert len(result.verdict) == 1
    assert result.leaderboard["rank"].isna().all()
    assert result.pairs.empty


def test_a_study_in_which_no_effect_varies_gives_absolute_errors(toy, tmp_path):
    result, _ = written(toy.simulate({"a": 0.8, "b": 0.9}, 1, flat=["s0"]), tmp_path)
    assert "No method is ranked" in result.verdict[0]
    assert result.leaderboard.loc[0, "pehe"] == pytest.approx(80, abs=6)


def test_perfect_and_wild_methods_are_ranked_like_any_other(toy, tmp_path):
    record = toy.simulate({"wild": 1e30, "fair": 0.8, "perfect": 0.0}, 1)
    record.scores.loc[
        record.scores.eval("method == 'wild' and replicate == 1"), ["pehe", "relative_pehe"]
    ] = np.inf
    result, _ = written(record, tmp_path)
    assert result.leaderboard["method"][:3].tolist() == ["perfect", "fair", "wild"]
    assert result.verdict[0].startswith("“perfect” has the lowest relative PEHE, 0:")


def test_warnings_reach_the_report(toy, tmp_path):
    record = toy.simulate({"a": 0.8}, 1, 2)
    record.scores["warnings"] = np.where(record.scores["method"] == "a", "Did not converge", "")
    assert "| a | warned | 2 | 1 | Did not converge |" in written(record, tmp_path)[1]


def test_plots_are_figures_with_one_look_for_each_of_25_methods(toy):
    result = RunResult(toy.simulate({f"m{number}": 0.5 + number / 25 for number in range(25)}))
    cost = result.plot_cost().axes[0]
    looks = [(line.get_color(), line.get_marker()) for line in cost.lines]
    assert len(set(looks)) == 25
    assert [each.get_text() for each in cost.texts] == result.leaderboard["method"][:25].tolist()
    assert [axes.lines[1].get_color() for axes in result.plot_effects().axes] == [each for each, _ in looks]
    assert isinstance(result.plot_heatmap(), Figure)
    painted = np.exp(result.plot_pairs().axes[0].images[0].get_array())
    assert painted[0, 1] == pytest.approx(result.pairs.loc[0, "ratio"])
    with pytest.raises(InputError, match="Unknown scenario"):
        result.plot_effects("s9")


def test_importing_the_report_does_not_import_matplotlib():
    code = "import sys, survite_bench.report; sys.exit('matplotlib' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0


def publish(folder, *names):
    with staged(folder) as stage:
        for name in names:
            (stage / name).parent.mkdir(exist_ok=True)
            (stage / name).write_text("ours")


def test_a_new_report_removes_stale_figures_and_leaves_the_users_files(tmp_path):
    publish(tmp_path, "index.html", "figures/old.svg")
    (tmp_path / "figures" / "mine.svg").write_text("mine")
    publish(tmp_path, "index.html", "figures/new.svg")
    assert set(contents(tmp_path)) == {LEDGER, "index.html", "figures/new.svg", "figures/mine.svg"}


def test_a_users_file_in_the_way_stops_the_report_before_anything_changes(tmp_path):
    publish(tmp_path, "index.html")
    (tmp_path / "report.md").write_text("mine")
    before = contents(tmp_path)
    with pytest.raises(InputError, match=r"would overwrite 'report\.md'"):
        publish(tmp_path, "index.html", "report.md", "pairs.csv")
    assert contents(tmp_path) == before


def test_a_ledger_cannot_reach_outside_its_folder(tmp_path):
    (tmp_path / "notes.txt").write_text("mine")
    publish(tmp_path / "run", "index.html")
    (tmp_path / "run" / LEDGER).write_text("index.html\n../notes.txt\nfigures\n\n")
    (tmp_path / "run" / "figures").mkdir()
    publish(tmp_path / "run", "index.html")
    assert (tmp_path / "notes.txt").exists()


def test_an_arena_of_fifty_rows_has_a_small_page_and_few_figures_in_markdown(toy, tmp_path):
    RunResult(toy.arena(cohorts=25, methods=25)).write(tmp_path)
    assert (tmp_path / "index.html").stat().st_size < 1.2e6
    shown = re.findall(r"\]\((.*?)\)", (tmp_path / "report.md").read_text("utf-8"))
    assert len(shown) <= 5
    assert sum((tmp_path / name).stat().st_size for name in [*shown, "report.md"]) < 300_000
