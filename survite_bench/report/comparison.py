"""Any two methods, place by place: as a table, and as the data of the page's view."""

from typing import Any

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats
from survite_bench.report import breakdown, statistics
from survite_bench.report.legend import Legend
from survite_bench.report.ranking import Ranking
from survite_bench.report.statistics import average, without_rounding


def by_scenario(ranking: Ranking, method: str, rival: str) -> pd.DataFrame:
    """Two rows' scores in each scenario's own unit, and their paired comparison across replicates."""
    metric, scores = ranking.metric, ranking.scores
    first, second = scores.complete(metric.own[scores.positions([method, rival])])
    gap, low, high = metric.estimate(without_rounding(first - second), replicates=True)
    columns = {"scenario": scores.scenarios, "method": metric.estimate(first).value}
    columns |= {"rival": metric.estimate(second).value, metric.gap: gap, "low": low, "high": high}
    return pd.DataFrame(columns)[metric.scenarios].reset_index(drop=True)


def page_data(rankings: list[Ranking], legend: Legend, chosen: tuple[str, str]) -> dict[str, Any]:
    """What render/templates/controls.js needs to show each pair on each metric."""
    labels = [*legend.records, legend.scores.baseline]
    return {
        "methods": [legend.name(label) for label in labels],
        "chosen": [labels.index(label) for label in chosen],
        "metrics": {ranking.metric.name: _view(ranking, legend, labels) for ranking in rankings},
    }


def _view(ranking: Ranking, legend: Legend, labels: list[str]) -> dict[str, Any]:
    """One metric. Each row has a line for the whole study and one for each place, and so has each pair."""
    metric, scores, decisions = ranking.metric, ranking.scores, ranking.decisions
    rows, (first, second) = scores.positions(labels), np.triu_indices(len(labels), 1)
    tested = np.isin(labels, ranking.tested)
    units = np.where(tested[:, None], ranking.units[rows], np.nan)
    margins = statistics.margin(without_rounding(units[first] - units[second]), metric.overlap)[:, None]
    note = f"The first line is the leaderboard's test, across {metric.unit}s. The others are no claims."
    if metric.by_family:
        parts = breakdown.by_place(metric)
        lines, means = [each.name for each in parts], np.array([each.means[rows] for each in parts]).T
        scales = np.ones(len(parts))
    else:
        own = scores.complete(metric.own)[rows][:, scores.judged]
        lines, means = np.array(scores.scenarios)[scores.judged].tolist(), average(own)
        scales = average(metric.divisor)[scores.judged]
        within = statistics.margin(without_rounding(own[first] - own[second]), scores.overlap)
        margins = np.hstack([margins, within])
        note += " Each is paired across its scenario's replicates, in its own unit, with no bound."

    tests = np.full((2, len(labels), len(labels)), np.nan)
    if metric.claims:
        present = decisions.between(*[np.array(labels)[tested].tolist()] * 2)
        tests[:, np.outer(tested, tested)] = (
            decisions.sign[present].ravel(),
            decisions.p_adjusted[present].ravel(),
        )
    verbs, sides = ["beats", "loses to"], ["ahead", "behind"]
    if not metric.directed:
        verbs, sides = ["is lower than", "is higher than"], ["lower", "higher"]
    return {
        "title": metric.title,
        "ratios": metric.ratios,
        "sign": metric.sign,
        "unit": metric.place,
        "lines": [f"All, {metric.scale}" if metric.scale else "All", *map(legend.name, lines)],
        "headings": [
            metric.place.capitalize(),
            f"{metric.gap.capitalize()} (95% interval)",
            f"Left: the first is {sides[:: metric.sign][0]}",
        ],
        "means": _listed(np.column_stack([average(units), means]), 8),
        "scales": _listed(np.append(1, scales), 4),
        "margins": _listed(margins, 4),
        "tests": _listed(tests[:, first, second].T, 4),
        "verbs": [verbs[0], "cannot be told apart from", verbs[1]],
        "sides": [sides[0], "level", sides[1]],
        "note": note,
    }


def _listed(values: Floats, digits: int) -> Any:
    """Lists for JSON, which has no NaN, to that many significant digits."""
    with np.errstate(all="ignore"):
        scale = 10.0 ** np.clip(digits - np.ceil(np.log10(np.abs(values))), 0, 22)
        rounded = (np.round(values * scale) / scale).astype(object)
    rounded[~np.isfinite(values)] = None
    return rounded.tolist()
