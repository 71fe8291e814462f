"""The figures of a cohort's report. Each shows groups of patients, never one of them."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import MaxNLocator

from survite_bench.analysis.overlap import BALANCED
from survite_bench.analysis.terms import arm_names, subgroup_name
from survite_bench.analysis.unadjusted import ArmCurve
from survite_bench.arrays import Floats, Integers
from survite_bench.core.estimate import Estimate
from survite_bench.render import style
from survite_bench.render.palette import COLOURS, GREY, INK
from survite_bench.render.style import NARROW, new_figure, styled
from survite_bench.render.text import p_value, shortened

TREATED, CONTROL = COLOURS[:2]
_ABOVE: dict[str, Any] = {"loc": "lower right", "bbox_to_anchor": (1, 1), "ncols": 2, "borderaxespad": 0}
picture = partial(style.picture, pdf=True)


def _figure(
    height: float, left: float = 0.8, below: float = 0.5, right: float = 0.2, above: float = 0.3
) -> Figure:
    return new_figure(height, NARROW, margins=(left, below, right, above))


def _room_for(labels: list[str]) -> float:
    """The inches that the longest of these tick labels needs, with some to spare for a browser's font."""
    font = FontProperties(size=8)
    points = max(text_to_path.get_text_width_height_descent(label, font, False)[0] for label in labels)
    return min(0.2 + 1.05 * points / 72, 0.7 * NARROW)


@styled()
def arm_curves(
    panels: dict[str, list[ArmCurve]], rising: bool, arms: tuple[str, str], horizon: float, label: str
) -> Figure:
    """Draw each arm's curve with its band, in a panel for each title, and the numbers at risk below.

    The curves are read on an even grid, which shows no patient's own time.
    """
    figure = _figure(1.9 + 1.9 * len(panels), below=1.1)
    grid = figure.subplots(len(panels), sharex=True, squeeze=False, gridspec_kw={"hspace": 0.25})[:, 0]
    first = next(iter(panels.values()))
    end = max(1.04 * horizon, float(np.quantile(np.concatenate([curve.time for curve in first]), 0.98)))
    ticks = np.array(
        [tick for tick in MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, end) if tick <= end]
    )
    for axes, (title, curves) in zip(grid, panels.items(), strict=True):
        for curve, colour, line, name in zip(
            curves, (CONTROL, TREATED), ("--", "-"), arm_names(arms, 18), strict=True
        ):
            times = np.linspace(0, min(end, curve.time.max()), 401)
            share, *band = (
                each.at(times) if rising else 1 - each.at(times) for each in (curve.curve, *curve.band)
            )
            axes.fill_between(times, *band, step="post", color=colour, alpha=0.16, linewidth=0)
            axes.step(times, share, where="post", color=colour, linestyle=line, label=name)
        axes.axvline(horizon, color=INK, linestyle=":", linewidth=1)
        axes.set(title=title, xlim=(0, end), ylim=(0, None if rising else 1.02), xticks=ticks)
        axes.grid(axis="y")
    grid[0].legend(loc="lower right" if rising else "best", reverse=True)
    grid[-1].set_xlabel(label)
    # Across, the axis's own scale; down, points below the axis.
    write = partial(grid[-1].annotate, xycoords=("data", "axes fraction"), textcoords="offset points", size=8)
    write("Number at risk", (0, 0), (-52, -46))
    for curve, colour, name, down in zip(
        first, (CONTROL, TREATED), ("Control", "Treated"), (-70, -58), strict=True
    ):
        write(name, (0, 0), (-52, down))
        for tick, count in zip(ticks, curve.at_risk(ticks), strict=True):
            write(f"{count:,}", (tick, 0), (0, down), color=colour, ha="center")
    return figure


@styled()
def forest_plot(subgroups: pd.DataFrame, average: Estimate, label: str) -> Figure:
    """Draw the average effect and each subgroup's, with their intervals and each covariate's p-value."""
    covariates = pd.factorize(subgroups["covariate"])[0]
    rows = 1.5 + np.arange(len(subgroups)) + 0.5 * covariates
    names = [
        f"{shortened(subgroup_name(row), 26)} ({row['control'] + row['treated']:,})"
        for _, row in subgroups.iterrows()
    ]
    figure = _figure(0.9 + 0.18 * rows[-1], _room_for(["All patients", *names]), right=0.6, above=0.1)
    axes = figure.subplots()
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.axvline(average.value, color=INK, linestyle=":", linewidth=1)
    axes.hlines(0, *average.interval, color=INK)
    axes.plot(average.value, 0, "D", color=INK)
    axes.hlines(rows, subgroups["low"], subgroups["high"], color=TREATED, linewidth=1.2)
    axes.plot(subgroups["observed"], rows, "s", color=TREATED, markersize=4)
    axes.set_yticks([0, *rows], ["All patients", *names], fontsize=8)
    axes.set(xlabel=label, ylim=(rows[-1] + 0.8, -0.8))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    tests = subgroups.assign(row=rows).groupby(covariates)[["row", "adjusted_p_value"]].mean()
    for row, text in [(0, "p"), *zip(tests["row"], map(p_value, tests["adjusted_p_value"]), strict=True)]:
        axes.text(1.03, row, text, transform=axes.get_yaxis_transform(), fontsize=8, va="center")
    return figure


@styled()
def effect_histogram(effects: Floats, average: float, label: str) -> Figure:
    """Draw the predicted effects' histogram."""
    figure = _figure(2.8)
    axes = figure.subplots()
    # Effects that differ only by rounding cannot be cut into bins.
    margin = max(np.ptp(effects), np.abs(effects).max(), 1e-12) / 100
    counts, edges = np.histogram(effects, 30, (effects.min() - margin, effects.max() + margin))
    axes.stairs(counts, edges, fill=True, color=TREATED)
    axes.axvline(0, color=GREY, linewidth=0.8)
    axes.axvline(average, color=INK, linestyle=":", linewidth=1)
    axes.set(xlabel=label, ylabel="Patients")
    return figure


@styled()
def quarters(groups: pd.DataFrame, average: float, label: str) -> Figure:
    """Draw the predicted and the observed effect in each quarter of the ranking."""
    figure = _figure(2.8)
    axes = figure.subplots()
    axes.axhline(0, color=GREY, linewidth=0.8)
    axes.axhline(average, color=INK, linestyle=":", linewidth=1)
    axes.vlines(groups["group"], groups["low"], groups["high"], color=TREATED)
    axes.plot(groups["group"], groups["observed"], "o", color=TREATED, label="Observed")
    axes.plot(groups["group"] + 0.14, groups["predicted"], "D", color=CONTROL, label="Predicted")
    axes.set_xticks([1, 2, 3, 4], ["Lowest", "2nd", "3rd", "Highest"])
    axes.set(xlabel="Quarter of the held-out ranking", ylabel=label, xlim=(0.5, 4.5))
    axes.legend(**_ABOVE)
    return figure


@styled()
def box_plots(boxes: pd.DataFrame, label: str) -> Figure:
    """Figure 4 of Zhao et al. (2022), with whiskers at percentiles in place of single patients' dots."""
    panels = list(boxes.groupby("covariate", sort=False))
    figure = _figure(0.2 + 1.6 * len(panels), below=0.55)
    grid = figure.subplots(len(panels), sharey=True, squeeze=False, gridspec_kw={"hspace": 0.75})
    names = {"p5": "whislo", "median": "med", "p95": "whishi"}
    for axes, (covariate, bands) in zip(grid.flat, panels, strict=True):
        axes.axhline(0, color=GREY, linewidth=0.8)
        axes.bxp(
            bands.rename(columns=names).to_dict("records"),
            showfliers=False,
            patch_artist=True,
            widths=0.55,
            boxprops={"facecolor": "#cfe3f2", "edgecolor": TREATED},
            medianprops={"color": TREATED, "linewidth": 2},
            whiskerprops={"color": TREATED},
            capprops={"color": TREATED},
        )
        width = 66 // len(bands)
        texts = [band.replace(" to ", " to\n") if len(band) > width else band for band in bands["band"]]
        texts = ["\n".join(shortened(line, width) for line in text.split("\n")[:2]) for text in texts]
        ticks = [f"{text}\nn={count:,}" for text, count in zip(texts, bands["patients"], strict=True)]
        axes.set_xticks(range(1, len(bands) + 1), ticks, fontsize=7)
        axes.set_title(shortened(str(covariate)))
    figure.supylabel(label, fontsize=9)
    return figure


@styled()
def propensities(
    propensity: Floats, treatment: Integers, arms: tuple[str, str], bounds: list[float]
) -> Figure:
    """Draw each arm's histogram of propensities."""
    figure = _figure(2.8)
    axes = figure.subplots()
    edges = np.linspace(0, 1, 41)
    for arm, colour, name in zip((0, 1), (CONTROL, TREATED), arm_names(arms, 18), strict=True):
        shares = np.histogram(propensity[treatment == arm], edges)[0] / np.sum(treatment == arm)
        axes.stairs(100 * shares, edges, fill=True, alpha=0.5, color=colour, label=name)
    for bound in bounds:
        axes.axvline(bound, color=INK, linestyle=":", linewidth=1)
    axes.set(xlabel="Chance of treatment", ylabel="Share of the arm (%)", xlim=(0, 1))
    axes.legend(**_ABOVE)
    return figure


@styled()
def balance_plot(balance: pd.DataFrame) -> Figure:
    """Draw each covariate's standardised difference, before and after weighting."""
    names = [shortened(name, 28) for name in balance["covariate"]]
    figure = _figure(1.0 + 0.19 * len(balance), _room_for(names))
    axes = figure.subplots()
    positions = np.arange(len(balance))
    axes.axvline(BALANCED, color=INK, linestyle=":", linewidth=1)
    axes.plot(balance["before"], positions, "o", color=CONTROL, markerfacecolor="white", label="As observed")
    axes.plot(balance["after"], positions, "o", color=TREATED, label="After weighting", clip_on=False)
    axes.set_yticks(positions, names, fontsize=8)
    axes.set(xlabel="Absolute standardised difference", ylim=(len(balance) - 0.4, -0.6))
    axes.set_xlim(left=0)
    axes.grid(axis="y")
    axes.legend(**_ABOVE)
    return figure
