import re
import shutil
import subprocess
from html import unescape
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from rich.console import Console

from survite_bench.render.table import Column, Table
from survite_bench.render.text import escape_markdown, percent, significant
from survite_bench.report import RunResult
from survite_bench.report.sections import standings

MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@given(st.text("ab1 .)_*`~[]()<>|&#!$\\-+=:/@", min_size=1).filter(str.strip))
def test_escaped_markdown_renders_as_its_text(text):
    html = MARKDOWN.render(escape_markdown(text))
    assert html.count("<") == 2
    assert unescape(html) == f"<p>{text.strip()}</p>\n"


@pytest.mark.parametrize(
    ("value", "text"),
    [(0, "0"), (0.99996, "1.00"), (-0.012345, "-0.0123"), (12345.6, "12,346"), (3e-7, "3.00e-07")],
)
def test_numbers_keep_three_significant_digits(value, text):
    assert significant(value) == text


def test_a_percentage_never_rounds_to_none_or_all():
    assert [percent(each) for each in (0, 0.004, 0.5, 0.997, 1)] == ["0%", "0.4%", "50%", "99.7%", "100%"]
    assert [percent(each) for each in (0.0004, 0.9996)] == ["<0.1%", ">99.9%"]


def test_hostile_names_stay_text_in_markdown(hostile, hostile_names):
    html = MARKDOWN.render((hostile.folder / "report.md").read_text(encoding="utf-8"))
    assert not any(tag in html for tag in ("<script", "<i>", "<u>", "<b>", "<a "))
    for name in hostile_names:
        assert f">{name}</td>" in unescape(html)


def test_hostile_names_stay_text_in_spreadsheets(hostile):
    for path in hostile.folder.rglob("*.csv"):
        cells = pd.read_csv(path, header=None, dtype=str).stack()
        assert not cells.str.startswith(("=", "@")).any(), path
    assert "'=1+1" in pd.read_csv(hostile.folder / "leaderboard.csv")["method"].tolist()


def test_hostile_names_stay_text_in_figures(hostile, hostile_names):
    for path in (hostile.folder / "figures").glob("*.svg"):
        assert set(hostile_names[1:]) <= set(ElementTree.parse(path).getroot().itertext()), path


def test_hostile_names_stay_text_in_a_terminal_and_a_notebook(hostile, hostile_names):
    console = Console(width=200)
    with console.capture() as terminal:
        console.print(hostile.terminal())
    assert all(name in terminal.get() for name in hostile_names)
    assert "<script" not in hostile._repr_html_()


def typeset(tables, folder, options=""):
    """Compile the tables in a plain article, check that they fit, and give their text."""
    preamble = rf"\documentclass[{options}]{{article}}\usepackage{{booktabs}}\pdfcompresslevel=0"
    source = "\\clearpage\n".join(tables)
    (folder / "all.tex").write_text(rf"{preamble}\begin{{document}}{source}\end{{document}}", "utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "all.tex"]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, errors="replace", check=False)
    assert done.returncode == 0, done.stdout[-2000:]
    assert re.findall("Overfull .*|Float too large.*", done.stdout) == []
    pdf = (folder / "all.pdf").read_bytes().decode("latin-1")
    return "".join(re.findall(r"\(((?:[^()\\]|\\.)*)\)", "".join(re.findall(r"\[(\(.*?\))\]TJ", pdf))))


needs_latex = pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs pdflatex")


@needs_latex
def test_every_latex_table_compiles_and_fits_in_two_columns(hostile, tmp_path):
    tables = [path.read_text("utf-8") for path in sorted(hostile.folder.rglob("*.tex"))]
    assert "alert" in typeset(tables, tmp_path, "twocolumn")
    assert r"a\_b\%" in "".join(tables)
    assert "``oracle'' predicts" in "".join(tables)


@needs_latex
def test_long_wide_and_wordy_latex_tables_lose_nothing(tmp_path):
    numbers = pd.DataFrame(np.arange(100_000, 104_200).reshape(210, 20)).add_prefix("a long heading ")
    frame = numbers.assign(
        name=["x" * 80, "生存 β é", *(f"row_{each}" for each in range(208))], words="many words " * 30
    )
    name, words = Column.text("name", "Name"), Column.text("words", "Words")
    wide = Table("wide", "Wide", frame, [name, *(Column(key, key, str) for key in numbers)])
    text = typeset([wide.latex(), Table("wordy", "Wordy", frame[:30], [name, words]).latex()], tmp_path)
    assert all(str(number) in text for number in numbers.to_numpy().ravel())
    assert "U+751F" in text


@needs_latex
def test_a_papers_table_compiles_with_its_mathematics(toy, tmp_path):
    result = RunResult(toy.simulate({"a": 0.5, "b_c": 0.9}, 12))
    dressed = result.select(
        names={"a": r"Ours ($\lambda$ = 5%)", "s0": "$n$ = 100"}, maths=True, highlight="a"
    )
    tables = [
        dressed.table(["pehe", "regret"], by_scenario=True, transpose=each).latex() for each in (False, True)
    ]
    assert "Ours" in typeset(tables, tmp_path)
    assert "Continued" in dressed.table(by_scenario=True).latex()
    assert "Continued" not in dressed.table(by_scenario=True).latex(width=1000)


@needs_latex
def test_the_main_table_and_leaderboard_are_one_float_each_in_a_two_column_paper(toy, tmp_path):
    record = toy.arena(cohorts=10, methods=36)
    record.manifest.focus, record.manifest.version = ["method9"], 2
    for each in record.manifest.scenarios:
        each.tags = {"effect": "as fitted" if "trees" in each.name else "enlarged"}
    result = RunResult(record)
    board = standings.leaderboard(result._ranking, result._legend, twins=False)
    tables = [result.table().latex(), board.latex(), RunResult(toy.simulate({"a": 1})).table("pehe").latex()]
    assert [re.findall(r"begin.(table.?)}", each) for each in tables] == [["table*"], ["table*"], ["table"]]
    labels = re.findall(r"label{tab:(.*?)}", "".join(tables))
    assert [label.split("-")[:2] for label in labels] == [["arena", "2"], ["arena", "2"], ["toy", "main"]]
    assert len(set(labels)) == 3
    text = typeset(tables, tmp_path, "twocolumn")
    assert text.count("arena@2") == text.count("method35") == text.count("enlarged") == 2
    assert "_tuned" not in "".join(tables)
