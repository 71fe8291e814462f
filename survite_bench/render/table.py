"""One table model, rendered as HTML, Markdown, booktabs LaTeX, CSV and for the terminal."""

from __future__ import annotations

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from html import escape
from pathlib import Path
from typing import Any

import pandas as pd
import rich.box
import rich.table
from rich.text import Text

from survite_bench.core.errors import InputError, option, unknown
from survite_bench.io import write_csv
from survite_bench.io.files import replacing
from survite_bench.io.write import spreadsheet_safe
from survite_bench.render.latex import LINE, PAGE, Cell, TextColumn, latex_lines
from survite_bench.render.text import escape_markdown, one_line, significant, slug


@dataclass(frozen=True)
class Column:
    """How one column of a table's frame is shown.

    Attributes
    ----------
    key, title : str
        The column in the frame, and its heading.
    format : callable
        Turns a value into plain text. `survite_bench.render.text` has the usual ones.
    interval : (str, str), optional
        The frame's columns with the ends of an interval, which is shown after the value.
    numeric : bool
        Numbers are set to the right and sort by value. Use `Column.text` for words.
    missing : str
        Shown for NaN or None.
    bold : sequence of bool
        For each row, whether its cell is bold. Empty for none.
    highlighted : bool
        Whether its heading is underlined.
    shades : sequence of int
        In HTML, each row's colour, from -4 for the deepest blue to 4 for the deepest red. Empty for none.
    """

    key: str
    title: str
    format: Callable[[Any], str] = significant
    interval: tuple[str, str] | None = None
    numeric: bool = True
    missing: str = "n/a"
    bold: Sequence[bool] = ()
    highlighted: bool = False
    shades: Sequence[int] = ()

    @classmethod
    def text(cls, key: str, title: str) -> Column:
        """A column of words."""
        return cls(key, title, str, numeric=False, missing="")

    def cells(self, frame: pd.DataFrame) -> list[tuple[str, str]]:
        """Each row's value and interval as plain text. An interval that is NaN or has no width is empty."""
        values = [
            self.missing if pd.isna(each) else one_line(self.format(each))
            for each in frame[self.key].tolist()
        ]
        if self.interval is None:
            return [(value, "") for value in values]
        return [
            (value, f"({self.format(low)} to {self.format(high)})" if low < high else "")
            for value, low, high in zip(values, frame[self.interval[0]], frame[self.interval[1]], strict=True)
        ]


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A table of plain text and numbers. Every renderer escapes the text.

    Attributes
    ----------
    name : str
        The stem of its files, unique in a document.
    caption : str
    frame : DataFrame
        The data. The CSV has all of it, unrounded; the other formats show `columns`.
    columns : sequence of Column
    note : str
        Small print under the table.
    muted : sequence of bool
        For each row, whether it is a reference that is set apart in italics. Empty for none.
    highlighted : sequence of bool
        For each row, whether its name is underlined. Empty for none.
    tags : sequence of sequence of int
        For each row, the entries of the page's filter that must all be on for it to show. Empty for none.
    maths : sequence of str
        Fragments such as ``$x_1$`` that LaTeX and Markdown get unescaped.
    layout : DataFrame, optional
        The rows to show, if they are not those of `frame`. `columns` then refer to it.
    source : str
        The study that it comes from, for its caption and its LaTeX label.
    width : float
        The points that its LaTeX may fill by default.
    portable : bool
        Whether the page holds its CSV and LaTeX, so that a download has just the rows on the screen.

    Examples
    --------
    >>> frame = pd.DataFrame({"arm": ["treated"], "days": [412.26]})
    >>> table = Table("arms", "Survival", frame, [Column.text("arm", "Arm"), Column("days", "Days")])
    >>> table.markdown().splitlines()[-1]
    '| treated | 412 |'
    """

    name: str
    caption: str
    frame: pd.DataFrame
    columns: Sequence[Column]
    note: str = ""
    muted: Sequence[bool] = ()
    highlighted: Sequence[bool] = ()
    tags: Sequence[Sequence[int]] = ()
    maths: Sequence[str] = ()
    layout: pd.DataFrame | None = None
    source: str = ""
    width: float = LINE
    portable: bool = False

    @property
    def title(self) -> str:
        """The caption, with the source."""
        return f"{self.caption} ({self.source})" if self.source else self.caption

    @property
    def _shown(self) -> pd.DataFrame:
        return self.frame if self.layout is None else self.layout

    @cached_property
    def _cells(self) -> list[list[tuple[str, str]]]:
        return [column.cells(self._shown) for column in self.columns]

    def _flags(self, flags: Sequence[bool]) -> list[bool]:
        return list(flags) or [False] * len(self._shown)

    @cached_property
    def _key(self) -> int:
        """The position of the first column of words, which names the rows."""
        return next((position for position, column in enumerate(self.columns) if not column.numeric), 0)

    @cached_property
    def _texts(self) -> list[TextColumn]:
        """Each column's cells as plain text, with their emphasis."""
        found = []
        for position, (column, cells) in enumerate(zip(self.columns, self._cells, strict=True)):
            flags = map(self._flags, (column.bold, self.highlighted, self.muted))
            texts = []
            for cell, bold, highlighted, muted in zip(cells, *flags, strict=True):
                text = " ".join(cell).strip()
                if bold or (highlighted and position == self._key):
                    texts.append(Cell(text, "bold" if bold else "underline"))
                else:
                    texts.append(Cell(text, "italic" if muted and not column.numeric else ""))
            heading = Cell(column.title, "underline" if column.highlighted else "")
            found.append(TextColumn(heading, texts, column.numeric))
        return found

    def html(self, *, sortable: bool = True) -> str:
        """A ``<table>`` element, without the caption and note. `sortable` makes its headings buttons."""
        heading = "<button>{}</button>" if sortable else "{}"
        classes = [self._class(position) for position in range(len(self.columns))]
        head = "".join(
            f'<th scope="col"{kind}>{heading.format(_html_text(*texts.heading))}</th>'
            for texts, kind in zip(self._texts, classes, strict=True)
        )
        columns = map(_html_cells, self.columns, classes, self._cells, self._texts)
        tags = [f' data-tags="{" ".join(map(str, each))}"' if each else "" for each in self.tags]
        body = "\n".join(
            "<tr" + ' class="muted"' * muted + f"{tag}>{''.join(row)}"
            for muted, tag, *row in zip(
                self._flags(self.muted), tags or [""] * len(self._shown), *columns, strict=True
            )
        )
        return f"<table><thead><tr>{head}</tr></thead>\n<tbody>{body}</tbody></table>"

    def _class(self, position: int) -> str:
        if self.columns[position].numeric:
            return ' class="key"' * (position == self._key)
        long = any(len(value) > 45 for value, _ in self._cells[position])
        return f' class="text{" key" if position == self._key else " long" * long}"'

    @property
    def characters(self) -> int:
        """About how many characters wide it prints, with words wrapped and intervals on their own line."""
        widths = [
            max((len(part) for cell in cells for part in cell), default=0)
            if column.interval
            else texts.characters
            for column, cells, texts in zip(self.columns, self._cells, self._texts, strict=True)
        ]
        return round(sum(widths) + 1.5 * len(widths))

    def markdown(self) -> str:
        """A GitHub-flavoured table, with its caption and note."""
        forms = {"bold": "**%s**", "italic": "*%s*", "underline": "<ins>%s</ins>", "": "%s"}
        columns = [
            [
                forms[column.heading.emphasis] % escape_markdown(column.heading.text, self.maths),
                "--:" if column.numeric else ":--",
                *(
                    forms[emphasis if text else ""]
                    % (text if column.numeric else escape_markdown(text, self.maths))
                    for text, emphasis in column.cells
                ),
            ]
            for column in self._texts
        ]
        grid = "\n".join(f"| {' | '.join(row)} |" for row in zip(*columns, strict=True))
        caption, note = (escape_markdown(text, self.maths) for text in (self.title, self.note))
        return "\n\n".join(filter(None, [f"**{caption}**", grid, note]))

    def latex(self, width: float | None = None) -> str:
        """LaTeX that needs only booktabs. Columns beyond `width` points continue in another float."""
        if width is not None and not 150 <= width <= 2000:
            raise InputError(f"{option('width')} is in points, from 150 to 2000, not {width:g}.")
        return "".join(line for _, line in self._latex_lines(width or self.width, PAGE))

    def _latex_lines(self, width: float, page: float) -> list[tuple[int | None, str]]:
        label = "-".join(filter(None, [slug(self.source), self.name]))
        lines = latex_lines(label, f"{self.title}. {self.note}".strip(), self._texts, self.maths, width, page)
        return [(row, f"{line}\n") for row, line in lines]

    def downloads(self) -> dict[str, list[tuple[Sequence[int], str]]]:
        """By suffix, the lines of its files, each after the tags that must be on for it to be kept."""
        text = spreadsheet_safe(self.frame).to_csv(index=False, lineterminator="\r\n")
        records = re.findall('(?:"[^"]*"|[^"\r]+)*\r\n', text)
        lines = self._latex_lines(self.width, math.inf)
        return {
            "csv": list(zip([(), *self.tags], records, strict=True)),
            "tex": [(() if row is None else self.tags[row], line) for row, line in lines],
        }

    def terminal(self) -> rich.table.Table:
        """A Rich table, without the note."""
        table = rich.table.Table(
            title=Text(one_line(self.title), style="bold"),
            title_justify="left",
            box=rich.box.SIMPLE_HEAD,
            padding=(0, 0, 0, 1),
            pad_edge=False,
            show_edge=False,
        )
        columns = []
        for column, cells in zip(self.columns, self._cells, strict=True):
            room = max((len(value) for value, _ in cells), default=0) if column.interval else 0
            columns.append([f"{value:>{room}} {interval}".rstrip() for value, interval in cells])
            # A number and its interval stay on one line, and words wrap to make room.
            width = max(map(len, [*columns[-1], *column.title.split()]), default=0)
            table.add_column(
                Text(column.title),
                justify="right" if column.numeric and not column.interval else "left",
                overflow="fold",
                width=width if column.numeric else None,
            )
        for muted, *row in zip(self._flags(self.muted), *columns, strict=True):
            table.add_row(*map(Text, row), style="dim italic" if muted else None)
        return table

    def save(self, path: str | Path, width: float | None = None) -> None:
        """Write one file, in the format of its suffix: ``.tex``, ``.md``, ``.html`` or ``.csv``."""
        suffix = Path(path).suffix.lower()
        formats = {".tex": lambda: self.latex(width), ".md": self.markdown}
        formats[".html"] = lambda: f'<!doctype html><meta charset="utf-8">{self._repr_html_()}'
        if suffix == ".csv":
            write_csv(self.frame, path)
        elif suffix in formats:
            with replacing(path) as temporary:
                temporary.write_bytes((formats[suffix]().rstrip() + "\n").encode())
        else:
            raise unknown("table format", suffix, [*formats, ".csv"])

    def _repr_html_(self) -> str:
        # These classes stop Jupyter from reading a pair of dollar signs as mathematics.
        classes = "" if self.maths else "tex2jax_ignore mathjax_ignore"
        return (
            f'<div class="{classes}"><p><b>{escape(self.title)}</b></p>{self.html(sortable=False)}'
            f"<p><small>{escape(self.note)}</small></p></div>"
        )

    def __repr__(self) -> str:
        return self.markdown()


def _html_text(text: str, emphasis: str) -> str:
    tag = {"bold": "b", "underline": "u"}.get(emphasis)
    return f"<{tag}>{escape(text)}</{tag}>" if tag else escape(text)


def _html_cells(column: Column, kind: str, cells: list[tuple[str, str]], texts: TextColumn) -> list[str]:
    """The cells without their end tags, which are optional and would be a third of a large page."""
    # An unseen copy of another row's interval keeps a bare value under the values above it.
    sample = next((interval for _, interval in reversed(cells) if interval), "")
    blank = f' <small data-blank="{escape(sample)}"></small>' if sample else ""
    kinds = [f' class="s{shade}"' for shade in column.shades] or [kind] * len(cells)
    return [
        f"<td{kind}>{_html_text(value, cell.emphasis)}"
        + (f" <small>{escape(interval)}</small>" if interval else blank)
        for kind, (value, interval), cell in zip(kinds, cells, texts.cells, strict=True)
    ]
