"""The look of every figure. Importing this module imports matplotlib, so import it late.

Draw inside `styled`, on a figure from `new_figure`, and hand it to `picture`.
Mathtext is off, so that a label such as ``$a_b$`` stays text. A logarithmic axis therefore needs `log_axis`.
"""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.ticker import FixedLocator, FuncFormatter, NullLocator

from survite_bench.core.errors import unknown
from survite_bench.io.files import replacing
from survite_bench.render.axis import round_ticks
from survite_bench.render.document import Picture
from survite_bench.render.palette import COLOURS, GREY, INK, RULE

WIDTH = 7.5
# A figure of this width, in inches, is legible on a phone without scrolling.
NARROW = 4.8
_SETTINGS: dict[str, Any] = {
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "text.parse_math": False,
    "text.color": INK,
    "text.hinting": "no_hinting",
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": GREY,
    "axes.linewidth": 0.6,
    "axes.labelcolor": INK,
    "axes.titlesize": 9.5,
    "axes.titlelocation": "left",
    # A fixed height for titles spares matplotlib from measuring every tick to place them.
    "axes.titley": 1.0,
    "axes.axisbelow": True,
    "axes.formatter.useoffset": False,
    # The tables' hyphen. A true minus would also make a PDF embed its font twice.
    "axes.unicode_minus": False,
    "grid.color": RULE,
    "grid.linewidth": 0.6,
    "xtick.color": GREY,
    "ytick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.labelcolor": INK,
    "xtick.labelsize": 8.5,
    "ytick.labelsize": 8.5,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
    "legend.frameon": False,
    "legend.fontsize": 8.5,
    # Journals refuse matplotlib's default Type 3 fonts.
    "pdf.fonttype": 42,
    "savefig.dpi": 200,
    "svg.fonttype": "none",
    "svg.hashsalt": "survite-bench",
}


@contextmanager
def styled() -> Iterator[None]:
    """Apply the style, whatever the user's own settings, and restore them after. Also a decorator."""
    with matplotlib.style.context(["default", _SETTINGS]), warnings.catch_warnings():
        # The SVG keeps its text, so the browser draws the scripts that DejaVu Sans lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing from font|Matplotlib currently does not support")
        yield


class _StyledFigure(Figure):
    """A figure that is saved in this style, and shows in a notebook although pyplot has never seen it."""

    def savefig(self, *arguments: Any, **settings: Any) -> None:
        with styled():
            super().savefig(*arguments, **settings)

    def _repr_svg_(self) -> str:
        return _save(self, "svg", Date=None).decode()


def new_figure(
    height: float, width: float = WIDTH, *, margins: tuple[float, float, float, float] | None = None
) -> Figure:
    """An empty figure of that size in inches.

    `margins` are the inches to the left, below, to the right and above. Without them the layout is
    constrained, which takes as long again as drawing does.
    """
    figure = _StyledFigure(figsize=(width, height), layout=None if margins else "constrained")
    if margins:
        left, bottom, right, top = margins
        figure.subplots_adjust(left / width, bottom / height, 1 - right / width, 1 - top / height)
    return figure


def log_axis(axis: Axis, count: int = 7) -> None:
    """Give a logarithmic axis up to about `count` plain, round ticks. Call it after drawing the data."""
    low, high = sorted(axis.get_view_interval())
    axis.set_major_locator(FixedLocator(round_ticks(low, high, count)))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.8g}"))
    axis.set_minor_locator(NullLocator())


@styled()
def picture(figure: Figure, name: str, title: str, caption: str = "", *, pdf: bool = False) -> Picture:
    """Render a `new_figure` as SVG, and if asked as PDF, to the same bytes every time."""
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    printable = _save(figure, "pdf", CreationDate=None) if pdf else b""
    svg = _compact(_save(figure, "svg", Date=None))
    return Picture(name, title, caption, figure.get_figwidth(), svg, printable)


def _compact(svg: bytes) -> bytes:
    """Cut positions to a hundredth of a point, and drop indentation and repeated styles."""

    def path(found: re.Match[bytes]) -> bytes:
        return b" ".join(re.sub(rb"(\.\d\d)\d+", rb"\1", found[0]).split())

    # Each marker of a line repeats the line's style, so a run of them is given it once.
    def markers(found: re.Match[bytes]) -> bytes:
        return b"<g%s>%s</g>" % (found[1], found[0].replace(found[1], b""))

    svg = re.sub(rb">\n +<", b"><", re.sub(rb'<path d="[^"]*"|<use [^>]* y="[^"]*"', path, svg))
    return re.sub(rb'<use [^>]*( style="[^"]*")/>(?:<use [^>]*\1/>)+', markers, svg)


def save_figure(figure: Figure, path: Path) -> None:
    """Write one file, in the format of its suffix: ``.pdf``, ``.svg`` or ``.png``."""
    formats = [".pdf", ".svg", ".png"]
    if path.suffix.lower() not in formats:
        raise unknown("figure format", path.suffix, formats)
    with replacing(path) as temporary:
        temporary.write_bytes(_save(figure, path.suffix.lower()[1:]))


def _save(figure: Figure, kind: str, **metadata: None) -> bytes:
    buffer = io.BytesIO()
    figure.savefig(buffer, format=kind, metadata=metadata)
    return buffer.getvalue()
