"""Where each method wins and fails, and its scores in each scenario."""

import math

import numpy as np
import pandas as pd

from survite_bench.render.document import Block, PageOnly
from survite_bench.render.table import Column, Table
from survite_bench.render.text import fixed, quoted, significant, slug, whole
from survite_bench.report import breakdown, findings, statistics, wording
from survite_bench.report.breakdown import Part
from survite_bench.report.findings import Standings
from survite_bench.report.legend import Legend
from survite_bench.report.ranking import Ranking
from survite_bench.report.scores import HEADLINE, SELECTION_HEADLINE
from survite_bench.studies.record import REFERENCES

_COLUMNS_IN_MARKDOWN = 20


def regimes(ranking: Ranking, legend: Legend, *, tests: bool) -> list[Block]:
    """The map of a study whose scenarios have regimes. `tests` marks who could be the best in each."""
    if not (parts := breakdown.by_tag(ranking.metric, breakdown.REGIME)):
        return []
    each = ranking.by_tag(breakdown.REGIME).values() if tests else []
    return [_map(ranking, legend, "regime", parts, [part.could_be_best for part in each])]


def section(ranking: Ranking, legend: Legend, found: Standings | None) -> list[Block]:
    """Maps by the other tags, by thirds and by place; then what the regimes of size and of no effect show."""
    metric = ranking.metric
    if found is None:
        return []
    kinds = [part for part in breakdown.by_tag(metric) if part.grouping != breakdown.REGIME]
    maps = {"kind of data": kinds + breakdown.by_thirds(metric), metric.place: breakdown.by_place(metric)}
    blocks: list[Block] = []
    for name, parts in maps.items():
        if parts:
            table = _map(ranking, legend, name, parts, [])
            blocks.append(table if len(parts) <= _COLUMNS_IN_MARKDOWN else PageOnly([table]))
    if match := found.match:
        frame = pd.DataFrame(match.multiples.items(), columns=["method", "multiple"]).sort_values("multiple")
        frame["patients"] = match.patients * frame["multiple"].replace([0, math.inf], np.nan)
        columns = [
            legend.column(),
            Column("multiple", "Times the patients", lambda value: wording.multiple(match, value)),
            Column("patients", "Training patients", lambda count: whole(float(f"{count:.2g}")), missing=""),
        ]
        leader = quoted(match.leader)
        note = (
            f"Where a method's mean {metric.noun} equals that of {leader} at the base size, which is "
            f"{whole(match.patients)} training rows in the median cohort. The {'log of the ' * metric.ratios}"
            f"score is interpolated linearly in the log of the size, from {match.sizes[0]:g} to "
            f"{match.sizes[-1]:g} times the base. Beyond those only a bound is given. This is no test."
        )
        blocks.append(legend.table("patients", f"Patients needed to match {leader}", frame, columns, note))
    if invented := findings.invented(ranking, ranking.methods):
        frame = pd.DataFrame(invented.items(), columns=["method", findings.NO_EFFECT])
        columns = [legend.column(), Column(findings.NO_EFFECT, "Invented effect (%)")]
        note = "The root mean squared prediction, in per cent of the outcome's range. 0 is right."
        blocks.append(legend.table("no-effect", "Where treatment does nothing", frame, columns, note))
    return blocks


def _map(ranking: Ranking, legend: Legend, name: str, parts: list[Part], best: list[list[str]]) -> Table:
    """Methods by parts, coloured by how far each mean is from the baseline's or else the median method's."""
    metric, scores = ranking.metric, ranking.scores
    labels = legend.focus_first(ranking.ranked)
    means = np.array([part.means for part in parts]).T
    shown = means[scores.positions(labels)]
    centre = means[scores.row[scores.baseline]] if ranking.baseline else np.median(shown, axis=0)
    losses = np.nan_to_num(metric.sign * (shown - centre))
    step = math.log(2) / 4 if metric.ratios else np.quantile(np.abs(losses), 0.9) / 4 or 1.0
    shades, values = (
        np.clip(np.round(losses / step + np.sign(losses) / 4), -4, 4).astype(int),
        metric.restored(shown),
    )
    others = np.where(np.isin(labels, scores.twins)[:, None], np.inf, losses)
    least = statistics.without_rounding(losses - others.min(axis=0)) == 0
    form = fixed(2) if metric.ratios and values.max() < 100 else significant
    titles = [legend.name(e.name) if e.grouping == name else e.title for e in parts]
    frame = pd.DataFrame(values, columns=titles)
    frame.insert(0, "method", labels, allow_duplicates=True)
    layout = {str(place): list(map(form, column)) for place, column in enumerate(values.T.tolist())}
    for texts, rows in zip(layout.values(), best, strict=False):
        texts[:] = ["★ " * (label in rows) + text for label, text in zip(labels, texts, strict=True)]
    columns = [legend.column()] + [
        Column(key, title, str, bold=(bold & metric.directed).tolist(), shades=shade.tolist())
        for key, title, bold, shade in zip(layout, titles, least.T, shades.T, strict=True)
    ]
    than = legend.fitted(scores.baseline) if ranking.baseline else "median method"
    note = (
        f"{metric.definition} On the page, blue is {metric.better} than the {than}, and red {metric.worse}."
    )
    note += f" The best mean{', tuned twins aside,' * bool(scores.twins)} is in bold." * metric.directed
    note += " ★ could be the best in that column." * any(best)
    table = pd.DataFrame(layout | {"method": labels})
    return legend.table(f"by-{slug(name)}", f"{metric.title} by {name}", frame, columns, note, layout=table)


def scores_by_scenario(ranking: Ranking) -> pd.DataFrame:
    """A row for each scenario and method: its finished cells, and each metric's mean over them."""
    scores = ranking.scores
    columns = {"ok": scores.ok.sum(axis=2)}
    leading = [scores.headline] if scores.manifest.real_outcomes else [scores.headline, "pehe"]
    for metric in dict.fromkeys([*leading, *scores.metrics, "fit_seconds"]):
        values = scores.values(metric)
        if metric in (HEADLINE, SELECTION_HEADLINE):
            estimate = statistics.geometric(statistics.logarithm(values))
        else:
            estimate = statistics.arithmetic(values, scores.overlap)
        columns[metric] = estimate.value
        if metric in leading:
            columns |= {f"{metric}_low": estimate.low, f"{metric}_high": estimate.high}
    index = pd.MultiIndex.from_product([scores.scenarios, ranking.order], names=["scenario", "method"])
    rows = scores.positions(ranking.order)
    frame = pd.DataFrame({name: values[rows].T.ravel() for name, values in columns.items()}, index=index)
    frame.loc[index.isin(REFERENCES, level="method"), "fit_seconds"] = np.nan
    return frame.reset_index()
