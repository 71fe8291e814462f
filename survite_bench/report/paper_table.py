"""Tables for a paper: methods by pooled metrics, and methods by scenarios."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats
from survite_bench.render.latex import TWO_COLUMNS
from survite_bench.render.table import Column, Table
from survite_bench.render.text import counted, fixed, joined, significant, slug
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


def marks(ranking: Ranking, against: str | None) -> tuple[dict[str, str], str]:
    """Each tested row's mark, and their key. With no row to be `against`, they say who could be the best."""
    if against is None:
        found = dict.fromkeys(ranking.could_be_best, "★")
        return found, "★ could be the best." * bool(found)
    if against not in ranking.tested or not (ranking.metric.claims and ranking.metric.directed):
        return {}, ""
    found = {label: MARKS.get(each, "") for label, each in ranking.outcomes(ranking.tested, against).items()}
    return found, "△ beats and ▽ loses to {}."


def main_table(rankings: list[Ranking], legend: Legend, labels: list[str]) -> Table:
    """Tabulate the rows in `labels` on each pooled metric, with marks for the paired tests."""
    scores, first = legend.scores, rankings[0].metric
    rows, against = scores.positions(labels), anchor(rankings[0], legend)
    frame, layout = {"method": labels}, {"method": labels}
    columns, keys, scales = [legend.column()], [], dict[str, list[str]]()

    def add(
        key: str, title: str, metric: PooledMetric, ends: Floats, loss: Floats, marked: dict[str, str]
    ) -> None:
        form = metric.format if metric.ratios else _shared_format(ends[0])
        texts = [form(value) if not math.isnan(value) else "" for value in ends[0]]
        if len(columns) == 1:
            brackets = [f" ({form(low)} to {form(high)})" * bool(low < high) for low, high in ends[1:].T]
            texts = list(map(str.__add__, texts, brackets))
        layout[key] = [f"{marked.get(e, '')} {text}".strip() for e, text in zip(labels, texts, strict=True)]
        frame.update(zip((key, f"{key}_low", f"{key}_high"), ends, strict=False))
        columns.append(Column(key, title, str, bold=_best(labels, loss).tolist()))

    for ranking in rankings:
        metric = ranking.metric
        comparable = np.isin(labels, [*ranking.ranked, *REFERENCES])
        # A metric with a target is tested by its distance from it, and shown as it is.
        plain = PooledMetric(scores, metric.record.model_copy(update={"target": None}))
        ends = np.where(comparable, np.array(plain.estimate(plain.per_unit(plain.cells)))[:, rows], np.nan)
        marked, key = marks(ranking, against)
        loss = np.where(comparable & metric.directed, metric.sign * ranking.score.value[rows], np.nan)
        add(metric.name, legend.name(metric.name, plain.title), plain, ends, loss, marked)
        frame[f"{metric.name}_mark"] = [marked.get(label, "") for label in labels]
        keys.append(key.replace("{}", legend.name(against or "")))
        target = f"judged by its distance from {metric.record.target or 0:g}" * (
            metric.record.target is not None
        )
        scales.setdefault(", ".join(filter(None, [plain.scale, target or metric.direction])), []).append(
            plain.noun
        )
        for part in breakdown.by_tag(plain, *breakdown.BESIDE) if metric is first else ():
            means = np.where(comparable, part.means[rows], np.nan)
            losses = np.where(plain.directed, plain.sign * means, np.nan)
            add(part.name, f"{part.grouping}: {part.name}", plain, plain.restored(means)[None], losses, {})

    note = [
        f"Means over {counted(first.used.sum(), 'scenario')}, geometric for a ratio, with a 95% interval "
        f"across {counted(first.units, first.unit)}.",
        *(f"{_capital(joined(nouns))}: {scale}." for scale, nouns in scales.items()),
        "The best mean is in bold.",
        *dict.fromkeys(filter(None, keys)),
        *(
            ["Tests are paired, and corrected at 5% within each column."]
            if any(keys)
            else wording.untested(first)
        ),
        *wording.chosen_afterwards(scores),
    ]
    name = slug(f"main {' '.join(each.metric.name for each in rankings)}")
    table = legend.table(name, "Methods by metrics", pd.DataFrame(frame), columns, " ".join(note))
    return replace(table, layout=pd.DataFrame(layout), width=TWO_COLUMNS)


def scenario_table(rankings: list[Ranking], legend: Legend, labels: list[str], transpose: bool) -> Table:
    """Tabulate the rows in `labels` on each metric in each scenario and pooled, as mean ± standard error."""
    scores, metrics = legend.scores, [each.metric for each in rankings]
    rows, count = scores.positions(labels), int(scores.judged.sum())
    parts, headings, notes, titles = [], [], [], {}
    for metric in metrics:
        plain = PooledMetric(scores, metric.record.model_copy(update={"target": None}))
        titles[metric.name] = legend.name(metric.name, plain.title)

    def add(scenario: str, metric: PooledMetric, mean: Floats, error: Floats, loss: Floats) -> None:
        columns = {"scenario": scenario, "metric": metric.name, "method": labels, "mean": mean}
        parts.append(
            pd.DataFrame(columns | {"standard_error": error, "best": _best(labels, loss) & metric.directed})
        )
        words = [legend.name(scenario)] * (count > 1) + [titles[metric.name]] * (
            len(metrics) > 1 or count == 1
        )
        headings.append(": ".join(words))

    for position in np.flatnonzero(scores.judged):
        for metric in metrics:
            values = scores.complete(scores.values(metric.name))[rows, position]
            mean, target = average(values), metric.record.target
            loss = metric.sign * mean if target is None else np.abs(mean - target)
            add(
                scores.scenarios[position],
                metric,
                mean,
                statistics.standard_error(values, scores.overlap),
                loss,
            )
    for ranking, metric in zip(rankings, metrics, strict=True):
        if metric.used.sum() > 1 and metric.record.target is None:
            units = np.where(
                np.isin(labels, [*ranking.ranked, *REFERENCES])[:, None], ranking.of(labels), np.nan
            )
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


def _capital(text: str) -> str:
    return text[:1].upper() + text[1:]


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
