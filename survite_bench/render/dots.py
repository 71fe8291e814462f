"""A plot of values with intervals, one a row. A page sets it as text, which follows its filter."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from survite_bench.render import axis
from survite_bench.render.palette import COLOURS, INK
from survite_bench.render.text import shortened

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Dot:
    """One row. A row with no value is a heading.

    `reach` is a wider interval, drawn thin, and `text` stands at the right. `tags` are as a table's, and an
    `extra` row is only in the page.
    """

    label: str
    value: float = math.nan
    low: float = math.nan
    high: float = math.nan
    reach: tuple[float, float] = (math.nan, math.nan)
    text: str = ""
    filled: bool = True
    strong: bool = False
    tags: Sequence[int] = ()
    extra: bool = False

    @property
    def colour(self) -> str:
        """A strong row stands out."""
        return COLOURS[self.strong]


@dataclass(frozen=True)
class Dots:
    """The rows, against a vertical `line` that is named `line_label`. `name` is the stem of its file."""

    name: str
    title: str
    caption: str
    rows: Sequence[Dot]
    logarithmic: bool
    line: float = math.nan
    line_label: str = ""

    @cached_property
    def limits(self) -> tuple[float, float]:
        """The ends of the axis."""
        ends = np.array([(self.line,) * 3, *((row.value, row.low, row.high) for row in self.rows)])
        return axis.limits(*ends.T, logarithmic=self.logarithmic)

    @property
    def ticks(self) -> dict[str, float]:
        """Each tick, by its text."""
        ticks = axis.round_ticks(*self.limits, 5, logarithmic=self.logarithmic)
        return {f"{tick:z,.6g}": tick for tick in ticks}

    def place(self, value: float) -> float:
        """How far along the axis a value lies, in per cent. One that is off it lies at its end."""
        left, right = self.limits
        value = min(max(value, left), right)
        scale = math.log if self.logarithmic else float
        return round(100 * (scale(value) - scale(left)) / (scale(right) - scale(left)), 1)

    def figure(self) -> Figure:
        """Draw it with matplotlib."""
        from survite_bench.render.style import NARROW, new_figure, styled

        rows = [row for row in self.rows if not row.extra]
        labels, places = [shortened(row.label, 40) for row in rows], np.arange(len(rows))
        left, height = 0.15 + 0.072 * max(map(len, labels), default=0), 0.75 + 0.19 * len(rows)
        right = 0.15 + 0.085 * max((len(row.text) for row in rows), default=0)
        width, colours = max(NARROW, left + right + 2), [row.colour for row in rows]
        with styled():
            figure = new_figure(height, width, margins=(left, 0.5, right, 0.25))
            axes = figure.add_subplot(xscale="log" if self.logarithmic else "linear")
            axes.set(xlim=self.limits, ylim=(max(len(rows), 1) - 0.4, -0.6), yticks=[])
            ends = np.clip(
                np.reshape([(*row.reach, row.low, row.high) for row in rows], (-1, 4)), *self.limits
            )
            axes.hlines(places, ends[:, 0], ends[:, 1], colours, linewidth=0.6)
            axes.hlines(places, ends[:, 2], ends[:, 3], colours, linewidth=2)
            faces = [row.colour if row.filled else "white" for row in rows]
            values = np.clip([row.value for row in rows], *self.limits)
            axes.scatter(values, places, 28, faces, edgecolors=colours, zorder=3)
            beside, above = axes.get_yaxis_transform(), axes.get_xaxis_transform()
            for place, (row, label) in enumerate(zip(rows, labels, strict=True)):
                weight = "bold" if row.strong or math.isnan(row.value) else "normal"
                axes.text(-0.02, place, label, ha="right", va="center", weight=weight, transform=beside)
                axes.text(1.02, place, row.text, va="center", size=8.5, transform=beside)
            if not math.isnan(self.line):
                axes.axvline(self.line, color=INK, linewidth=0.8, zorder=1)
                axes.text(self.line, 1, self.line_label, ha="center", va="bottom", transform=above)
            axes.minorticks_off()
            axes.set_xticks(list(self.ticks.values()), list(self.ticks))
            axes.grid(axis="x")
            axes.spines["left"].set_visible(False)
            figure.supxlabel(self.title, fontsize=9, x=0.99, y=0.04 / height, ha="right")
        return figure
