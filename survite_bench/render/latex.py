"""Plain booktabs tables, in floats that suit a class of one column or two."""

import re
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

from survite_bench.render.text import escape_latex

# In points, in the article class: the line, and with the twocolumn option, one column and both.
LINE, _ONE_COLUMN, TWO_COLUMNS = 345, 229, 469
# In points, at \footnotesize: a digit, and the gap between columns.
_DIGIT, _GAP = 4.25, 6
# A float has room for this many lines, and words wrap at this many characters.
PAGE, _WORDS = 52, 28
_COMMANDS = {"bold": r"\textbf", "italic": r"\textit", "underline": r"\underline"}


class Cell(NamedTuple):
    """Plain text, and how it stands out."""

    text: str
    emphasis: Literal["", "bold", "italic", "underline"] = ""


@dataclass(frozen=True)
class TextColumn:
    """A column as every format receives it. Numbers are set to the right, and only words may wrap."""

    heading: Cell
    cells: Sequence[Cell]
    numeric: bool

    @cached_property
    def characters(self) -> int:
        """Its width, once its words and its heading have wrapped."""
        body = max((len(cell.text) for cell in self.cells), default=0)
        word = max(map(len, self.heading.text.split()), default=0)
        return max(body if self.numeric else min(body, _WORDS), min(word, _WORDS), 6)


def latex_lines(
    label: str, caption: str, columns: Sequence[TextColumn], maths: Sequence[str], width: float, page: float
) -> Iterator[tuple[int | None, str]]:
    """Give each line of the source, after the row that it sets, if it sets one.

    A table that is wider than `width` points, or longer than `page` lines, continues in further floats.
    """
    yield None, r"% Needs \usepackage{booktabs}."
    title = rf"\caption{{{escape_latex(caption, maths)}}}\label{{tab:{label}}}"
    for part in _parts(columns, width):
        name = "table" if _points(part) <= _ONE_COLUMN else "table*"
        layout = "".join("r" if column.numeric else "l" for column in part)
        head = " & ".join(_typeset(column.heading, column, maths, "b") for column in part)
        rows = [
            [_typeset(cell, column, maths, "t") for cell, column in zip(cells, part, strict=True)]
            for cells in zip(*(column.cells for column in part), strict=True)
        ]
        for numbers in _pages(rows, page - len(caption) / 45):
            yield None, rf"\begin{{{name}}}[!tp]" + f"\n{title}"
            yield None, rf"\smallskip\centering\footnotesize\setlength{{\tabcolsep}}{{{_GAP / 2:g}pt}}"
            yield None, rf"\begin{{tabular}}{{@{{}}{layout}@{{}}}}" + f"\n\\toprule\n{head} \\\\\n\\midrule"
            yield from ((number, " & ".join(rows[number]) + r" \\") for number in numbers)
            yield None, "\\bottomrule\n\\end{tabular}\n" + rf"\end{{{name}}}"
            title = r"\addtocounter{table}{-1}\caption[]{Continued.}"


def _points(columns: Sequence[TextColumn]) -> float:
    return sum(column.characters * _DIGIT + _GAP for column in columns) - _GAP


def _parts(columns: Sequence[TextColumn], width: float) -> list[list[TextColumn]]:
    """Cut the columns into parts that fit. Each repeats those that it takes to tell the rows apart."""
    names = list(zip(*(column.cells for column in columns), strict=True))
    keys = 1 + next((place for place, column in enumerate(columns) if not column.numeric), 0)
    keys += keys < len(columns) and len({row[:keys] for row in names}) < len(names)
    parts = [list(columns[:keys])]
    for column in columns[keys:]:
        if len(parts[-1]) > keys and _points([*parts[-1], column]) > width:
            parts.append(list(columns[:keys]))
        parts[-1].append(column)
    return parts


def _pages(rows: list[list[str]], room: float) -> list[list[int]]:
    pages, used = [list[int]()], 0
    for number, row in enumerate(rows):
        lines = 1 + max(cell.count(r"\\ ") for cell in row)
        if pages[-1] and used + lines > room:
            pages.append([])
            used = 0
        pages[-1].append(number)
        used += lines
    return pages


def _typeset(cell: Cell, column: TextColumn, maths: Sequence[str], align: str) -> str:
    whole = (column.numeric and align == "t") or any(fragment in cell.text for fragment in maths)
    lines = (
        [cell.text]
        if whole or len(cell.text) <= column.characters
        else textwrap.wrap(cell.text, column.characters)
    )
    lines = [escape_latex(line, maths) for line in lines]
    if column.numeric:
        lines = [re.sub(r"(?<![\w$])-(?=\d)", "$-$", line) for line in lines]
    if cell.emphasis:
        lines = [f"{_COMMANDS[cell.emphasis]}{{{line}}}" for line in lines if line]
    if len(lines) < 2:
        return "".join(lines)
    side, stacked = "r" if column.numeric else "l", r"\\ ".join(lines)
    return rf"\begin{{tabular}}[{align}]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"
