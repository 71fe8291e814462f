"""The curves of sweeps. Importing this module imports matplotlib."""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import NullLocator

from survite_bench.arrays import Floats
from survite_bench.render.axis import limits
from survite_bench.render.palette import COLOURS, MARKERS
from survite_bench.render.style import NARROW, log_axis, new_figure, styled
from survite_bench.render.text import shortened
from survite_bench.report.figures import axis_title, finish
from survite_bench.report.sweeps import SPLIT, Sweep

# More colours than this in one panel cannot be followed.
_COLOURS_A_PANEL = 7


class _Panel(NamedTuple):
    """A column of the curves, the prefix of its interval's columns, and its axis."""

    key: str
    prefix: str
    title: str
    logarithmic: bool


@styled()
def curves(sweep: Sweep, *, changes: bool = True) -> Figure:
    """The score at each level and, with `changes`, the paired change from the first level below it."""
    metric, frame = sweep.metric, sweep.curves.copy()
    start = (frame["level"] == sweep.levels[0]) & (frame[metric.key] > (0 if metric.ratios else -np.inf))
    frame.loc[start, ["change", "change_low", "change_high"]] = float(metric.ratios)
    first = f"{sweep.legend.fitted(sweep.name, 22)} = {shortened(sweep.levels[0], 12)}"
    panels = [
        _Panel(metric.key, "", axis_title(metric, sweep.legend), metric.ratios),
        _Panel(
            "change", "change_", f"{'Ratio to' if metric.ratios else 'Change from'} {first}", metric.ratios
        ),
    ]
    return _draw(sweep, frame, panels[: 1 + changes])


@styled()
def split(sweep: Sweep) -> Figure:
    """PEHE among the patients whom the rules cover, and among the rest."""
    panels = [
        _Panel(name, f"{name}_", f"{SPLIT[name]}{', in SDs of the effect' * bool(metric.scale)}", False)
        for name, metric in sweep.split.items()
    ]
    return _draw(sweep, sweep.curves, panels)


def _draw(sweep: Sweep, frame: pd.DataFrame, panels: list[_Panel]) -> Figure:
    """For each few methods, a stack of panels above their key."""
    groups = [[label] for label in sweep.methods] if sweep.of_method else sweep.legend.colour_groups
    batches = [
        [label for group in chosen for label in groups[group]]
        for chosen in np.array_split(range(len(groups)), math.ceil(len(groups) / _COLOURS_A_PANEL))
    ]
    series = dict(iter(frame.groupby("method")))
    constant = [sweep.scores.baseline] * bool(series[sweep.scores.baseline][panels[0].key].notna().any())
    names = [[sweep.legend.fitted(label) for label in batch + constant] for batch in batches]
    slanted = sum(len(shortened(level, 16)) + 2 for level in sweep.levels[:12]) > 52
    width = max(len(name) for batch in names for name in batch)
    key_columns = max(1, int(NARROW // (0.066 * width + 0.55)))
    tall, below = 2.1 if len(panels) == 1 else 1.7, 0.45 + 0.5 * slanted
    keys = [0.15 + 0.18 * math.ceil(len(each) / key_columns) for each in names]
    height = len(batches) * ((tall + 0.35) * len(panels) + below) + sum(keys)
    # Everything is placed by hand, in inches from the foot, since a layout engine would double the time.
    figure, foot, positions = new_figure(height, NARROW, margins=(0, 0, 0, 0)), height, _positions(sweep)
    for batch, labels, key in zip(batches, names, keys, strict=True):
        for panel in panels:
            foot -= tall + 0.35
            axes = figure.add_axes((0.13, foot / height, 0.83, tall / height), title=panel.title)
            axes.set(
                xscale="log" if sweep.logarithmic else "linear",
                yscale="log" if panel.logarithmic else "linear",
            )
            columns = [panel.key, f"{panel.prefix}low", f"{panel.prefix}high"]
            for place, label in enumerate(batch + constant):
                ends = series[label][columns].to_numpy(float).T
                # Named levels have nothing between them, so they get dodged points and no line.
                shift = 0 if sweep.numeric or label in constant else 0.6 * ((place + 0.5) / len(batch) - 0.5)
                ends = np.where(panel.logarithmic & (ends <= 0), np.nan, ends)
                _series(axes, sweep, label, positions + shift, ends)
            shown = frame.loc[frame["method"].isin(sweep.methods + constant), columns].to_numpy(float).T
            axes.set_ylim(limits(*shown, logarithmic=panel.logarithmic))
            if panel.logarithmic:
                log_axis(axes.yaxis, 6)
            axes.grid(axis="y")
            axes.set_xticks([])
            axes.xaxis.set_minor_locator(NullLocator())
        _label_levels(axes, sweep, positions, slanted)
        handles = [Line2D([], [], **_look(sweep, label)) for label in batch + constant]
        foot -= below + key
        figure.legend(
            handles,
            labels,
            loc="lower center",
            bbox_to_anchor=(0.5, foot / height),
            ncols=key_columns,
            columnspacing=1.2,
        )
    return finish(figure, sweep.legend)


def _positions(sweep: Sweep) -> Floats:
    """Where the levels go: to scale if they are finite numbers, and otherwise evenly."""
    if not sweep.numeric:
        return np.arange(len(sweep.values), dtype=float)
    values = np.array(sweep.values, dtype=float)
    return values if np.isfinite(values).all() else values.argsort().argsort().astype(float)


def _label_levels(axes: Axes, sweep: Sweep, positions: Floats, slanted: bool) -> None:
    """Mark every level, and label those that have room."""
    places = np.log(positions) if sweep.logarithmic else positions
    width = 3 if slanted else max(len(shortened(level, 16)) for level in sweep.levels) + 1
    labels, last = [""] * len(places), -np.inf
    for each in places.argsort():
        if places[each] - last >= np.ptp(places) * width / 56:
            labels[each], last = shortened(sweep.levels[each], 16), places[each]
    slant: dict[str, Any] = {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if slanted else {}
    axes.set_xticks(positions, labels, **slant)
    axes.set_xlabel(sweep.legend.fitted(sweep.name) + " (log scale)" * sweep.logarithmic)


def _look(sweep: Sweep, label: str) -> dict[str, Any]:
    if label == sweep.scores.baseline or not sweep.of_method:
        return sweep.legend.look(label, markersize=4)
    place = sweep.methods.index(label)
    return {"color": COLOURS[place % len(COLOURS)], "marker": MARKERS[place % len(MARKERS)], "markersize": 4}


def _series(axes: Axes, sweep: Sweep, label: str, positions: Floats, ends: Floats) -> None:
    order = positions.argsort()
    positions, (value, low, high), look = positions[order], ends[:, order], _look(sweep, label)
    if label == sweep.scores.baseline and sweep.numeric:
        axes.plot(positions, value, **look)
    elif label == sweep.scores.baseline:
        axes.hlines(value, positions - 0.4, positions + 0.4, look["color"], look["linestyle"])
    elif sweep.numeric:
        axes.fill_between(
            positions, low, high, color=look["color"], alpha=0.13 * look.get("alpha", 1), linewidth=0
        )
        axes.plot(positions, value, **look)
    else:
        axes.vlines(positions, low, high, look["color"], linewidth=1)
        look["linestyle"] = ""
        axes.plot(positions, value, **look)
