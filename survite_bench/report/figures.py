"""A report's scatter plots and curves, and what all its figures share. This module imports matplotlib."""

import math
from typing import Any

import numpy as np
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.text import Text

from survite_bench.core.errors import InputError
from survite_bench.render.axis import round_ticks
from survite_bench.render.palette import COLOURS, GREY, INK, RULE
from survite_bench.render.style import NARROW, WIDTH, log_axis, new_figure, styled
from survite_bench.render.text import shortened, significant
from survite_bench.report.legend import Legend
from survite_bench.report.pooling import PooledMetric
from survite_bench.report.ranking import Ranking
from survite_bench.studies.record import ScenarioRecord


def finish(figure: Figure, legend: Legend) -> Figure:
    """Set the highlighted method's name in bold, and the user's mathematics as such."""
    for fragment in legend.maths:
        try:
            MathTextParser("path").parse(fragment)
        except ValueError:
            raise InputError(
                f"A figure cannot draw {fragment}: matplotlib knows only part of LaTeX."
            ) from None
    for text in figure.findobj(Text) if legend.maths or legend.highlight else ():
        text.set_parse_math(any(fragment in text.get_text() for fragment in legend.maths))
        if legend.highlight and text.get_text() == legend.fitted(legend.highlight):
            text.set_fontweight("bold")
    return figure


def axis_title(metric: PooledMetric, legend: Legend) -> str:
    """The metric's display name, or else its title, scale and direction."""
    scale = {"scaled": " in SDs of the effect", "relative": " over the references'"}
    title = shortened(metric.title, 44) + (scale[metric.record.pooling] if metric.scale else "")
    return legend.name(
        metric.name, f"{title} ({metric.direction})" if metric.directed and len(title) < 32 else title
    )


@styled()
def effects(legend: Legend, scenario: str, labels: list[str], top: int | None = None) -> Figure:
    """Predicted against true effects in one scenario's first replicate, on common axes."""
    examples = legend.scores.record.examples
    examples = examples[(examples["scenario"] == scenario) & examples["method"].isin(legend.records)]
    points = dict(iter(examples.groupby("method", observed=True)))
    labels = [label for label in labels if label in points][:top] or list(points)
    columns = min(len(labels), 3 if len(labels) <= 12 else 5)
    rows, width = math.ceil(len(labels) / columns), min(WIDTH, 1 + 3.8 * (columns / 3) ** 0.7)
    figure = new_figure(0.6 + rows * (1.45 if columns > 2 else 2.0), width, margins=(0.7, 0.5, 0.1, 0.25))
    grid = figure.add_gridspec(rows, columns, wspace=0.08, hspace=0.25)

    # One wild method must not flatten the others' panels, so the axes follow the truth.
    true, predicted = examples["true"].to_numpy(float), examples["predicted"].to_numpy(float)
    spread = np.ptp(true) or np.ptp(np.append(predicted, true)) or 1.0
    low = max(min(true.min(), predicted.min()), true.min() - spread / 2) - 0.05 * spread
    high = min(max(true.max(), predicted.max()), true.max() + spread / 2) + 0.05 * spread
    ticks = round_ticks(low, high, 4, logarithmic=False)
    for position, label in enumerate(labels):
        axes, own = figure.add_subplot(grid[position], xlim=(low, high), ylim=(low, high)), points[label]
        axes.plot([low, high], [low, high], color=GREY, linewidth=0.7)
        axes.plot(own["true"], own["predicted"], ".", color=legend.colour(label), alpha=0.55, ms=4.5, mew=0)
        if outside := int((~own["predicted"].between(low, high)).sum()):
            axes.text(0.98, 0.02, f"{outside} off the scale", ha="right", size=8, transform=axes.transAxes)
        axes.set_title(legend.fitted(label, 20 if columns > 2 else 30), fontsize=8.5, pad=3)
        axes.set_xticks(ticks if position + columns >= len(labels) else [])
        axes.set_yticks(ticks if position % columns == 0 else [])
    figure.supxlabel("True effect", fontsize=9, y=0.005)
    figure.supylabel("Predicted effect", fontsize=9, x=0.005)
    return finish(figure, legend)


@styled()
def cost(ranking: Ranking, legend: Legend, seconds: dict[str, float]) -> Figure:
    """The score against the mean time of a fit and its tuning. A line leads from each point to its name."""
    metric = ranking.metric
    values = dict(zip(seconds, ranking.score.value[ranking.scores.positions(seconds)], strict=True))
    figure = new_figure(max(3.0, 0.9 + 0.16 * len(seconds)), NARROW + 1)
    axes = figure.subplots()
    axes.set(xscale="log", yscale="log" if metric.ratios else "linear", title=axis_title(metric, legend))
    axes.set_xlabel("Seconds to fit, with any tuning (log scale)")
    leader = {"arrowstyle": "-", "color": RULE, "relpos": (0, 0.5)}
    for place, label in enumerate(sorted(values, key=values.__getitem__)):
        point, beside = (seconds[label], values[label]), (1.03, (place + 0.5) / len(values))
        axes.plot(*point, **legend.look(label, linestyle="", markersize=6))
        axes.annotate(
            legend.fitted(label), point, beside, textcoords="axes fraction", va="center", size=8.5,
            color=legend.colour(label), arrowprops=leader, zorder=0,
        )  # fmt: skip
    axes.set_xlim(min(seconds.values()) / 1.5, max(seconds.values()) * 1.5)
    for axis in [axes.xaxis, axes.yaxis][: 1 + metric.ratios]:
        log_axis(axis)
    return finish(figure, legend)


@styled()
def resemblance(scenarios: list[ScenarioRecord], legend: Legend) -> Figure:
    """Each cohort's Kaplan-Meier curves by arm, under those of each teacher's first simulation of it."""
    cohorts: dict[str, dict[str, Any]] = {}
    for each in scenarios:
        cohorts.setdefault(each.family, {}).setdefault(each.tags.get("teacher", ""), each.resemblance)
    teachers = dict.fromkeys(teacher for found in cohorts.values() for teacher in found)
    looks: dict[str, dict[str, Any]] = {"real": {"linewidth": 2.6, "alpha": 0.35}}
    for place, teacher in enumerate(teachers):
        looks[f"simulated, {teacher}".strip(", ")] = {
            "linewidth": 1.1,
            "linestyle": ("--", ":", "-.")[place % 3],
        }
    columns = min(len(cohorts), 3)
    rows = math.ceil(len(cohorts) / columns)
    figure = new_figure(rows * (1.25 if columns > 2 else 2.2) + 0.7, NARROW, margins=(0.2, 0.6, 0, 0))
    # The panels share one pair of axes, since two dozen would take a second to draw.
    axes = figure.add_subplot(xlim=(0, columns), ylim=(rows, 0))
    axes.set_axis_off()
    frames, lines = [], {name: list[Any]() for name in looks}
    for position, (family, found) in enumerate(sorted(cohorts.items(), key=lambda each: each[0].lower())):
        left, top = position % columns + 0.24 / (4 - columns), position // columns + 0.2
        right, bottom = position % columns + 0.95, top + 0.62
        curves = {f"simulated, {name}".strip(", "): (e["times"], e["simulated"]) for name, e in found.items()}
        real = next(iter(found.values()))
        curves["real"] = real["times"], real["real"]
        survival = {name: np.array([e["control"], e["treated"]], float) for name, (_, e) in curves.items()}
        least, end = (
            min(0.9, math.floor(10 * min(map(np.nanmin, survival.values()))) / 10),
            max(real["times"]),
        )
        for name, (times, _) in curves.items():
            across = left + (right - left) * np.minimum(np.array(times) / end, 1)
            for down in top + (bottom - top) * (1 - survival[name]) / (1 - least):
                lines[name].append(np.column_stack([across, down]))
        frames.append([(left, top), (left, bottom), (right, bottom)])
        axes.text(left, top - 0.04, legend.fitted(family, 54 // columns), size=8.5)
        axes.text(left - 0.02, bottom, f"{least:g}", ha="right", size=8)
        axes.text(right, bottom + 0.03, significant(end), ha="right", va="top", size=8)
    axes.add_collection(LineCollection(frames, colors=GREY, linewidth=0.6))
    for name, look in looks.items():
        axes.add_collection(LineCollection(lines[name], colors=list(COLOURS[:2]), **look))
    handles = [Line2D([], [], color=colour) for colour in COLOURS[:2]]
    handles += [Line2D([], [], color=INK, **look) for look in looks.values()]
    figure.legend(handles, ["control", "treated", *looks], loc="lower center", ncols=3, borderaxespad=0)
    figure.supylabel("Survival, from 1, against time from 0", x=0.005, fontsize=9)
    return finish(figure, legend)
