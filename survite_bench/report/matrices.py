"""Heat maps. Importing this module imports matplotlib."""

import math
from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from survite_bench.arrays import Floats
from survite_bench.render.axis import round_ticks
from survite_bench.render.palette import INK, RULE
from survite_bench.render.style import NARROW, WIDTH, new_figure, styled
from survite_bench.render.text import shortened
from survite_bench.report.figures import finish
from survite_bench.report.legend import Legend
from survite_bench.report.pooling import PooledMetric
from survite_bench.report.ranking import Ranking
from survite_bench.report.scores import HEADLINE
from survite_bench.report.statistics import average
from survite_bench.report.sweeps import Sweep

# Above this many cells, numbers would be too small to read and slow to draw. The tables have them.
ANNOTATED_CELLS = 300


def colours(metric: PooledMetric, values: Floats, *, gaps: bool = False) -> ScalarMappable:
    """A colour scale for values on the working scale. Where it has a middle, blue is better and red worse."""
    present = values[~np.isnan(values)]
    if not (gaps or metric.name == HEADLINE):
        ends = np.quantile(present, [0.02, 0.98]) if present.size else np.zeros(2)
        return ScalarMappable(Normalize(ends[0], max(ends[1], ends[0] + 1e-6)), "cividis")
    size = np.abs(present).max(initial=0)
    size = np.clip(size, math.log(2), math.log(3)) if metric.ratios else size or 1.0
    return ScalarMappable(Normalize(-size, size), "RdBu_r" if metric.sign > 0 else "RdBu")


def _paint(axes: Axes, values: Floats, scale: ScalarMappable, texts: Sequence[str]) -> None:
    """Colour a matrix, first row on top, and write any `texts` into its cells row by row."""
    rows, columns = values.shape
    low, high = scale.get_clim()
    axes.imshow(values, scale.cmap, vmin=low, vmax=high, aspect="auto", interpolation="none")
    brightness = scale.to_rgba(values)[..., :3] @ [0.299, 0.587, 0.114]
    for (row, column), text in zip(np.ndindex(rows, columns), texts, strict=False):
        if not np.isnan(values[row, column]):
            colour = "white" if brightness[row, column] < 0.56 else INK
            axes.text(column, row, text, ha="center", va="center", fontsize=8, color=colour, in_layout=False)
    axes.patch.set(hatch="/////", edgecolor=RULE, linewidth=0)
    axes.set_ylim(max(rows, 1) - 0.5, -0.5)
    axes.tick_params(length=0)
    axes.spines[:].set_visible(False)


def _texts(metric: PooledMetric, values: Floats) -> list[str]:
    """A matrix's numbers, short enough for its cells."""
    shown = np.exp(values) if metric.ratios else values
    return [
        f"{value:z.{3 if abs(value) < 0.1 else 2}f}" if abs(value) < 10 else f"{value:.3g}"
        for value in shown.ravel()
    ]


def _colour_bar(figure: Figure, metric: PooledMetric, scale: ScalarMappable, title: str) -> None:
    low, high = scale.get_clim()
    share = min(1.0, 2.5 / figure.get_figheight())
    bar = figure.colorbar(
        scale, ax=figure.axes, shrink=share, aspect=18, pad=0.02, label=title, extend="both"
    )
    if metric.ratios:
        ticks = round_ticks(math.exp(low), math.exp(high), 7)
        bar.set_ticks(list(np.log(ticks)), labels=[f"{tick:g}" for tick in ticks])
    else:
        bar.set_ticks(MaxNLocator(5))
    bar.ax.spines[:].set_visible(False)


def _matrix(
    values: Floats, scale: ScalarMappable, rows: list[str], columns: list[str], texts: list[str]
) -> Figure:
    left, top = 0.068 * max(map(len, rows), default=0), 0.05 * max(map(len, columns), default=0)
    width = left + (0.48 if texts else 0.22) * len(columns) + (0.5 if texts else 1.2)
    figure = new_figure(0.6 + top + (0.27 if texts else 0.17) * len(rows), max(width, NARROW))
    axes = figure.subplots()
    _paint(axes, values, scale, texts)
    axes.xaxis.tick_top()
    axes.set_xticks(range(len(columns)), columns, rotation=40, ha="left", rotation_mode="anchor")
    axes.set_yticks(range(len(rows)), rows)
    return figure


@styled()
def heatmap(ranking: Ranking, legend: Legend) -> Figure:
    """The metric in each of the leaderboard's scenarios, with no bound."""
    metric, scores = ranking.metric, ranking.scores
    means = average(scores.complete(metric.own / metric.divisor))
    values = means[scores.positions(ranking.methods)][:, metric.used].T
    rows = [legend.fitted(name, 52) for name in np.array(scores.scenarios)[metric.used].tolist()]
    scale, texts = colours(metric, values), _texts(metric, values) if values.size <= ANNOTATED_CELLS else []
    figure = _matrix(values, scale, rows, [legend.fitted(label) for label in ranking.methods], texts)
    if not texts:
        _colour_bar(figure, metric, scale, legend.name(metric.name, metric.title))
    return finish(figure, legend)


@styled()
def pairs(ranking: Ranking, legend: Legend) -> Figure:
    """Each row against each column. Decided pairs are starred, or dotted in a large matrix."""
    metric, count = ranking.metric, len(ranking.tested)
    means = average(ranking.of(ranking.tested))
    values = np.where(np.eye(count, dtype=bool), np.nan, means[:, None] - means)
    decided = ranking.decisions.sign[ranking.decisions.between(ranking.tested, ranking.tested)] != 0
    texts = [
        text + "*" * int(star) for text, star in zip(_texts(metric, values), decided.ravel(), strict=True)
    ]
    scale, shown = colours(metric, values, gaps=True), [legend.fitted(label) for label in ranking.tested]
    figure = _matrix(values, scale, shown, shown, texts if values.size <= ANNOTATED_CELLS else [])
    if values.size > ANNOTATED_CELLS:
        figure.axes[0].plot(*np.nonzero(decided), ".", color=INK, markersize=3, scalex=False, scaley=False)
        _colour_bar(figure, metric, scale, f"Row {'/' if metric.ratios else '-'} column")
    return finish(figure, legend)


@styled()
def crossed(down: Sweep, across: Sweep, methods: list[str]) -> Figure:
    """A heat map over two dials for each method, on one colour scale."""
    metric, legend = down.metric, down.legend
    values = down.crossed(across)[[down.scores.row[label] for label in methods]]
    columns = min(len(methods), max(1, 16 // len(across.values)), 4 if len(methods) > 6 else 3)
    longest = max(len(shortened(level, 16)) for level in across.levels)
    rows = math.ceil(len(methods) / columns)
    height = 0.7 + 0.05 * longest + rows * (0.35 + 0.21 * len(down.values))
    figure = new_figure(height, min(WIDTH, WIDTH * (0.2 + 0.3 * columns)))
    grid = [figure.add_subplot(rows, columns, position + 1) for position in range(len(methods))]
    scale = colours(metric, values)
    annotated = values.size <= ANNOTATED_CELLS and len(across.values) <= 16
    for position, (label, axes) in enumerate(zip(methods, grid, strict=True)):
        _paint(axes, values[position], scale, _texts(metric, values[position]) if annotated else [])
        axes.set_title(legend.fitted(label, 66 // columns), fontsize=9)
        below = across.levels if position + columns >= len(methods) else []
        beside = down.levels if position % columns == 0 else []
        axes.set_xticks(range(len(below)), [shortened(level, 16) for level in below])
        axes.set_yticks(range(len(beside)), [shortened(level, 16) for level in beside])
        for tick in axes.get_xticklabels() if longest > 4 else ():
            tick.set(rotation=40, ha="right", rotation_mode="anchor")
    _colour_bar(figure, metric, scale, legend.name(metric.name, metric.title))
    figure.supxlabel(legend.fitted(across.name), fontsize=9)
    figure.supylabel(legend.fitted(down.name), fontsize=9)
    return finish(figure, legend)
