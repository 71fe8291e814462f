"""The sweeps' figures and tables."""

from dataclasses import replace
from itertools import combinations

import numpy as np
import pandas as pd

from survite_bench.render.document import Block, Bullets, Fixed, PageOnly, Picture, Switch, folded
from survite_bench.render.table import Column, Table
from survite_bench.render.text import joined, slug
from survite_bench.report import findings, wording
from survite_bench.report.ranking import Ranking
from survite_bench.report.sweeps import POOLED, SPLIT, Sweep

# Heat maps cover the pairs among a group's first few dials, since pairs grow with the square.
_CROSSED_DIALS = 3
_FIGURES_IN_MARKDOWN = 2


def main_figure(sweep: Sweep) -> Picture:
    """The curves of the study's main sweep."""
    from survite_bench.render import style
    from survite_bench.report import sweep_figures

    figure = sweep_figures.curves(sweep, changes=False)
    caption = f"{sweep.metric.definition} {_caption(sweep, [])}"
    return style.picture(figure, "main", f"{sweep.metric.title} by {sweep.subject}", caption)


def _caption(sweep: Sweep, sweeps: list[Sweep]) -> str:
    others = [each.name for each in sweeps if each.group == sweep.group and each is not sweep]
    means = "Geometric means" if sweep.metric.ratios else "Means"
    caption = f"{means} with 95% intervals across {sweep.metric.unit}s."
    caption += f" Averaged over {joined(others)}." if others and not sweep.of_method else ""
    dashed = f" {wording.RULES} A method is tested against the dashed line in its colour."
    caption += dashed * bool(sweep.rule_users or len(sweep.controls))
    return f"{caption} {sweep.legend.key(sweep.methods)}".strip()


def section(sweeps: list[Sweep], question: list[Sweep], rankings: list[Ranking]) -> list[Block]:
    """Each sweep's findings, curves and tables, then heat maps over pairs of dials."""
    if not sweeps:
        return []
    from survite_bench.render import style
    from survite_bench.report import sweep_figures

    blocks: list[Block] = []
    for number, sweep in enumerate(sweeps, start=1):
        stem, own = f"sweep-{number}-{slug(sweep.name)}".rstrip("-"), list[Block]()
        if sweep not in question and sweep.numeric and sweep.metric.claims:
            sentences = wording.trend(sweep, findings.trend(sweep))
            own.append(Bullets(sentences, sweep.legend.named_in(sentences)))
        caption = f"{_caption(sweep, sweeps)} Below: the paired change from the first level."
        curves = style.picture(sweep_figures.curves(sweep), stem, f"Sweep of {sweep.subject}", caption)
        pictures: list[Block] = [curves if number <= _FIGURES_IN_MARKDOWN else PageOnly([curves])]
        if sweep.split:
            caption = "Coverage moves patients between the panels, so compare methods within a level."
            figure, title = sweep_figures.split(sweep), f"Covered and uncovered patients, by {sweep.subject}"
            pictures.append(PageOnly([style.picture(figure, f"{stem}-covered", title, caption)]))
        own += [Fixed(pictures), folded(_levels(sweep, stem))]
        own += [folded(_controls(sweep, stem))] if len(sweep.controls) else []
        views = {
            each.metric.name: [PageOnly([_means(replace(sweep, asked=each.metric.record), stem)])]
            for each in rankings
        }
        blocks.append(Switch(views | {rankings[0].metric.name: [*own, *views[rankings[0].metric.name]]}))
    return [*blocks, Fixed(_heat_maps(sweeps, rankings[0].methods))]


def _heat_maps(sweeps: list[Sweep], methods: list[str]) -> list[Block]:
    from survite_bench.render import style
    from survite_bench.report import matrices

    blocks: list[Block] = []
    dials = [each for each in sweeps if not each.of_method and each.group != POOLED]
    for number, group in enumerate(dict.fromkeys(each.group for each in dials), start=1):
        members = [each for each in dials if each.group == group]
        for (one, first), (two, second) in combinations(enumerate(members[:_CROSSED_DIALS], start=1), 2):
            # The dial with more levels goes down the page, where there is room.
            down, across = sorted((first, second), key=lambda each: -len(each.values))
            title = f"{first.metric.title} by {first.name} and {second.name} in {group}"
            caption = f"Averaged over replicates{' and the other dials' * (len(members) > 2)}."
            picture = style.picture(
                matrices.crossed(down, across, methods), f"sweep-grid-{number}-{one}-{two}", title, caption
            )
            blocks.append(PageOnly([picture]) if blocks else picture)
    return blocks


def _means(sweep: Sweep, stem: str) -> Table:
    metric = sweep.metric
    means = metric.estimate(sweep.units).value
    frame = pd.DataFrame(means, columns=[f"at {level}" for level in sweep.levels])
    frame.insert(0, "method", list(sweep.series))
    columns = [
        sweep.legend.column(),
        *(Column(f"at {level}", level, metric.format) for level in sweep.levels),
    ]
    shown = frame[~np.isnan(means).all(axis=1)]
    return sweep.legend.table(
        f"{stem}-means", f"{metric.title} by {sweep.subject}", shown, columns, metric.definition
    )


def _levels(sweep: Sweep, stem: str) -> Table:
    metric = sweep.metric
    change = f"{'Ratio to' if metric.ratios else 'Change from'} {sweep.levels[0]}"
    tests = metric.test_columns()
    columns = [
        sweep.legend.column(),
        Column("level", sweep.name, str, numeric=sweep.numeric),
        *tests[:1] * metric.claims,
        metric.column(metric.key, metric.title),
        metric.column("change", change, "change_", missing=""),
        *tests[2:],
        *(Column(name, SPLIT[name]) for name in sweep.split),
    ]
    note = "With 95% intervals. Any p-values are corrected for all the run's changes along this sweep."
    return sweep.legend.table(stem, f"Paired changes by {sweep.subject}", sweep.curves, columns, note)


def _controls(sweep: Sweep, stem: str) -> Table:
    columns = [
        sweep.legend.column(),
        sweep.legend.column("rival", "Rival"),
        Column("level", sweep.name, str, numeric=sweep.numeric),
        *sweep.metric.test_columns(),
    ]
    note = (
        "A method has learned something from the rules only if it beats its own clipped control. Any "
        "p-values are corrected for all the run's comparisons of this kind."
    )
    caption = f"{sweep.metric.title} against clipping, by {sweep.subject}"
    return sweep.legend.table(f"{stem}-controls", caption, sweep.controls, columns, note)
