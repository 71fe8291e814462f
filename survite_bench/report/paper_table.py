"""Tables for a paper: methods by pooled metrics, and methods by scenarios."""

import math
from collections import defaultdict
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats
from survite_bench.render.latex import TWO_COLUMNS
from survite_bench.render.table import Column, Table
from survite_bench.render.text import capitalised, counted, fixed, joined, quoted, significant, slug
from survite_bench.report import breakdown, statistics, wording
from survite_bench.report.legend import Legend
from survite_bench.report.pooling import PooledMetric
from survite_bench.report.ranking import Ranking
from survite_bench.report.statistics import average, without_rounding
from survite_bench.studies.record import REFERENCES

# What the main table shows beside the report's metric, of those that the run has.
MAIN_METRICS = ("ate_error", "true_autoc", "top_fifth_value", "interval_coverage", "autoc")
MARKS = {"better": "△", "worse": "▽"}


def anchor(ranking: Ranking, legend: Legend) -> str | None:
    """The row that the others are marked against: the highlighted one, or else the best of the focus."""
    return legend.highlight or next(iter(ranking.focus), None)


def marks(ranking: Ranking, legend: Legend, against: str | None) -> tuple[dict[str, str], str]:
    """Each tested row's mark, and their key. With no row to be `against`, they say who could be the best."""
    if against is None:
        return dict.fromkeys(ranking.could_be_best, "★"), "★ could be the best." * bool(ranking.could_be_best)
    if against not in ranking.tested or not (ranking.metric.claims and ranking.metric.directed):
        return {}, ""
    found = {label: MARKS.get(each, "") for label, each in ranking.outcomes(ranking.tested, against).items()}
    return found, f"△ beats and ▽ loses to {quoted(legend.name(against))}."


def main_table(rankings: list[Ranking], legend: Legend, labels: list[str]) -> Table:
    """Tabulate the rows in `labels` on each pooled metric, with marks for the paired tests."""
    scores, first = legend.scores, rankings[0].metric
    rows, frame, layout = scores.positions(labels), pd.DataFrame({"method": labels}), {"method": labels}
    columns, keys, meanings = [legend.column()], [], defaultdict[str, list[str]](list)
    for ranking in rankings:
        # A metric with a target is tested by its distance from it, and shown as it is.
        metric, plain, name = ranking.metric, ranking.metric.plain, ranking.metric.name
        lost = np.where(np.isin(labels, [*ranking.ranked, *REFERENCES]), 0, np.nan)
        mean, low, high = np.array(plain.estimate(plain.per_unit(plain.cells[rows]))) + lost
        marked, key = marks(ranking, legend, anchor(rankings[0], legend))
        frame[name], frame[f"{name}_low"], frame[f"{name}_high"] = mean, low, high
        frame[f"{name}_mark"] = [marked.get(label, "") for label in labels]
        form = plain.format if plain.ratios else _shared_format(mean)
        cells = replace(plain.column(name, "", f"{name}_", missing=""), format=form).cells(frame)
        layout[name] = [
            f"{mark} {value} {interval if metric is first else ''}".strip()
            for mark, (value, interval) in zip(frame[f"{name}_mark"], cells, strict=True)
        ]
        best = _best(labels, metric.sign * ranking.score.value[rows] + lost) & metric.directed
        columns.append(Column(name, legend.name(name, plain.title), str, bold=best.tolist()))
        for part in breakdown.beside(plain) if metric is first else ():
            title, means = part.title, plain.restored(part.means[rows]) + lost
            frame[title], layout[title] = means, means.tolist()
            best = _best(labels, plain.sign * means) & plain.directed
            columns.append(Column(title, capitalised(title), form, missing="", bold=best.tolist()))
        better = (
            metric.direction
            if metric is plain
            else f"judged by each draw's distance from {metric.record.target:g}"
        )
        meanings[", ".join(filter(None, [plain.scale, better]))].append(plain.title)
        keys += [key] * bool(key)

    tests = [*dict.fromkeys(keys), "Tests are paired, and corrected at 5% within each column."]
    note = [
        f"Means over {counted(first.used.sum(), 'scenario')}, geometric for a ratio, with a 95% interval "
        f"across {counted(first.units, first.unit)}. The best is in bold.",
        *(f"{', '.join(titles)}: {meaning}." for meaning, titles in meanings.items()),
        *(tests if keys else wording.untested(first)),
        *["Tuned rows are left out."] * (not set(scores.twins) <= set(labels)),
        *wording.chosen_afterwards(scores),
    ]
    name = slug(f"main {' '.join(each.metric.name for each in rankings)}")
    table = legend.table(name, "Methods by metrics", frame, columns, " ".join(note))
    return replace(table, layout=pd.DataFrame(layout), width=TWO_COLUMNS)


def scenario_table(rankings: list[Ranking], legend: Legend, labels: list[str], transpose: bool) -> Table:
    """Tabulate the rows in `labels` on each metric in each scenario and pooled, as mean ± standard error."""
    scores, metrics = legend.scores, [each.metric for each in rankings]
    rows, count = scores.positions(labels), int(scores.judged.sum())
    titles = {each.name: legend.name(each.name, each.plain.title) for each in metrics}
    parts, headings, notes = [], [], []

    def add(scenario: str, metric: PooledMetric, mean: Floats, error: Floats, loss: Floats) -> None:
        best = _best(labels, loss) & metric.directed
        columns = {"scenario": scenario, "metric": metric.name, "method": labels}
        parts.append(pd.DataFrame(columns | {"mean": mean, "standard_error": error, "best": best}))
        place, title = legend.name(scenario), titles[metric.name]
        headings.append(title if count == 1 else place if len(metrics) == 1 else f"{place}: {title}")

    for position in np.flatnonzero(scores.judged):
        for metric in metrics:
            values = scores.complete(scores.values(metric.name))[rows, position]
            mean, error = average(values), statistics.standard_error(values, scores.overlap)
            loss = (
                metric.sign * mean if metric is metric.plain else np.abs(mean - (metric.record.target or 0))
            )
            add(scores.scenarios[position], metric, mean, error, loss)
    for ranking, metric in zip(rankings, metrics, strict=True):
        if metric.used.sum() > 1 and metric is metric.plain:
            comparable = np.isin(labels, [*ranking.ranked, *REFERENCES])
            units = np.where(comparable[:, None], ranking.of(labels), np.nan)
            mean, error = metric.estimate(units).value, statistics.standard_error(units, metric.overlap)
            add("All", metric, mean, error * (mean if metric.ratios else 1), metric.sign * mean)
            kind = f"{'geometric ' * metric.ratios}mean of {metric.noun} {metric.scale}".strip()
            notes.append(f"All is the leaderboard's {kind}, with its error across {metric.unit}s.")

    texts, best = np.array([_texts(part) for part in parts]).T, np.array([part["best"] for part in parts]).T
    names = [legend.shown(label) for label in labels]
    down, across = (headings, names) if transpose else (names, headings)
    texts, best = (texts.T, best.T) if transpose else (texts, best)
    columns = [Column.text("row", "Scenario" if transpose else "Method")]
    for place, title in enumerate(across):
        marked = transpose and legend.stands_out(labels[place])
        columns.append(Column(str(place), title, str, bold=best[:, place].tolist(), highlighted=marked))
    where = " by scenario" if count > 1 else f" in {legend.name(scores.scenarios[scores.judged.argmax()])}"
    note = f"Mean ± standard error over {counted(scores.manifest.replicates, 'replicate')}."
    note += " The best mean is in bold, which is no test." * bool(best.any())
    note += " n/a marks a lost cell, or a metric that does not apply." * bool((texts == "n/a").any())
    return Table(
        slug(f"scenarios {' '.join(titles)}"),
        joined(list(titles.values())) + where,
        pd.concat(parts, ignore_index=True),
        columns,
        " ".join([note, *notes, legend.key(labels)]).strip(),
        muted=[] if transpose else [label in REFERENCES for label in labels],
        highlighted=[] if transpose else list(map(legend.stands_out, labels)),
        maths=legend.maths,
        layout=pd.DataFrame(texts).rename(columns=str).assign(row=down),
        source=scores.manifest.title,
    )


def _best(labels: list[str], loss: Floats) -> Flags:
    """Which rows have the least loss. A reference never has."""
    loss = np.where(np.isin(labels, REFERENCES) | np.isnan(loss), np.inf, loss)
    best = np.isfinite(loss)
    best[best] = without_rounding(loss[best] - loss.min()) == 0
    return best


def _shared_format(means: Floats, errors: Floats | tuple[()] = ()) -> Callable[[float], str]:
    """Enough decimals for three digits of a typical mean and, if one more does it, one of a typical error."""
    places = []
    for values, digits in ((np.abs(means), 2), (np.abs(errors), 0)):
        if len(typical := values[(values > 1e-12) & (values < 1e9)]):
            places.append(digits - math.floor(math.log10(np.median(typical))))
    decimals = min(max([0, *places]), places[0] + 1 if places and places[0] >= 0 else 0)
    return fixed(decimals) if decimals <= 6 else significant


def _texts(part: pd.DataFrame) -> list[str]:
    form = _shared_format(part["mean"].to_numpy(), part["standard_error"].to_numpy())
    return [
        "n/a" if math.isnan(mean) else form(mean) + ("" if math.isnan(error) else f" ± {form(error)}")
        for mean, error in zip(part["mean"], part["standard_error"], strict=True)
    ]
