"""The leaderboard and its figure, the focus against its rivals, the pairs, and the cost of a fit."""

import math
from dataclasses import replace

import numpy as np
import pandas as pd

from survite_bench.competing import ADAPTERS
from survite_bench.render.document import Block, PageOnly, folded
from survite_bench.render.dots import Dot, Dots
from survite_bench.render.latex import TWO_COLUMNS
from survite_bench.render.table import Column, Table
from survite_bench.render.text import capitalised, counted, percent, quoted, significant, whole
from survite_bench.report import breakdown, paper_table, wording
from survite_bench.report.legend import Legend
from survite_bench.report.ranking import Ranking
from survite_bench.report.scores import BASELINES

_OPEN_PAIRS = 28
# Beyond this many, the page leaves the list to pairs.csv and the view of two methods.
_LISTED_PAIRS = 465
_MANY_REPLICATES = 1000
_ONE_AT_A_TIME = "Each interval is for one pair alone, so it may exclude a tie while the pair is undecided."
_THIN_BARS = (
    " Thin ones allow for testing many: only where they miss the line is a point decided, and filled."
)
_REFERENCES = {
    "oracle": "predicts the true effects",
    "constant": "predicts their mean",
    "zero": "predicts no effect",
    "best_candidate": "is the truly best candidate",
    "random_pick": "has the candidates' mean score",
}


def leaderboard(ranking: Ranking, legend: Legend, *, twins: bool = True, brief: bool = False) -> Table:
    """Tabulate the leaderboard, focus first, with or without `twins`. `brief` fits a terminal."""
    metric, scores, board = ranking.metric, ranking.scores, ranking.leaderboard
    labels = legend.focus_first(label for label in ranking.order if twins or label not in scores.twins)
    frame = board.iloc[[ranking.order.index(label) for label in labels]]
    title = legend.name(metric.name, metric.title)
    columns = [Column("rank", "#", whole, missing=""), legend.column()]
    columns.append(metric.column(metric.key, title + " (95% interval)" * (not brief)))
    note = (
        f"{metric.definition} {'Geometric mean' if metric.ratios else 'Mean'} over "
        f"{counted(metric.used.sum(), 'scenario')} and {counted(scores.manifest.replicates, 'replicate')}, "
        f"with intervals across {metric.unit}s."
    )
    added: dict[str, object] = {}
    for part in [] if brief else breakdown.beside(metric):
        added[part.title] = metric.restored(part.means[scores.positions(labels)])
        columns.append(Column(part.title, capitalised(part.title), metric.format))
    if metric.claims and ranking.ranked:
        columns += [Column.text(f"against_{name}", f"vs {name}") for name in ranking.baseline]
        ranks = (dict.fromkeys(ranking.ranks.get(label, ())[1:]) for label in labels)
        added["rank_interval"] = [
            "★ " * (label in ranking.could_be_best) + " to ".join(map(str, ends))
            for label, ends in zip(labels, ranks, strict=True)
        ]
        columns.append(Column("rank_interval", "Rank interval", str))
        note += " ★ could be the best." * bool(ranking.could_be_best)
        note += " Tests and rank intervals are corrected for their families; a score's interval is not."
    extra = {
        metric.name: Column(metric.name, "Mean"),
        "pehe": Column("pehe", "PEHE"),
        "ate_error": Column("ate_error", "ATE error"),
        "interval_coverage": Column("interval_coverage", "Interval coverage", percent, missing=""),
        "fit_seconds": Column("fit_seconds", "Fit (s)", missing=""),
    }
    keys = ["pehe", "fit_seconds"] * (not metric.claims) if brief else extra
    columns += [extra[key] for key in keys if key != metric.key and key in frame and frame[key].notna().any()]
    if any(adapters := [getattr(scores.records.get(label), "adapter", "") for label in labels]) and not brief:
        added["adapter"] = [each.replace("_", " ") for each in adapters]
        columns.append(Column.text("adapter", "Competing event"))
        note += "".join(
            f" {k.replace('_', ' ').capitalize()}: {ADAPTERS[k]}." for k in ADAPTERS if k in adapters
        )
    if len(ranking.ranked) < len(ranking.methods):
        added["note"] = frame["method"].map(wording.shortfalls(ranking)).fillna("")
        columns.append(Column.text("note", "Unranked"))
        note += " An unranked method's score covers only some cells, and is not comparable."
    note += " Ranks count the tuned rows too." * bool(scores.twins)
    meanings = [f"{quoted(label)} {_REFERENCES[label]}" for label in scores.manifest.references]
    note += f" {'; '.join(meanings)}."
    note = " ".join([note, *wording.chosen_afterwards(scores)])
    frame, caption = frame.assign(**added), f"Leaderboard on {metric.noun}"
    return legend.table("leaderboard", caption, frame, columns, note, width=TWO_COLUMNS, portable=True)


def figure(ranking: Ranking, legend: Legend) -> Dots:
    """Each method's score and interval, and what is decided about it."""
    metric, scores = ranking.metric, ranking.scores
    marks, key = paper_table.marks(ranking, legend, paper_table.anchor(ranking, legend))
    tested = metric.claims and bool(ranking.baseline and ranking.ranked)
    outcomes = ranking.outcomes(ranking.ranked, scores.baseline) if tested else {}
    reach = dict(zip(ranking.ranked, zip(*ranking.reach[1:], strict=True), strict=True)) if tested else {}
    rows = []
    for label in ranking.methods:
        value, low, high = (float(each[scores.row[label]]) for each in ranking.score)
        if not math.isnan(value):
            name = legend.shown(label) + " (unranked)" * (label not in ranking.ranked)
            dot = Dot(name, value, low, high, text=f"{metric.format(value)} {marks.get(label, '')}".strip())
            dot = replace(dot, reach=reach.get(label, dot.reach), strong=legend.stands_out(label))
            filled = outcomes.get(label, "undecided") != "undecided" or not tested
            rows.append(replace(dot, filled=filled, tags=legend.tags([label]), extra=label in scores.twins))
    baseline = legend.name(scores.baseline, BASELINES[scores.baseline])
    caption = f"{metric.definition} Bars are 95% intervals across {metric.unit}s."
    caption += _THIN_BARS * tested
    caption += f" {key} {legend.key(ranking.methods)}"
    line = float(ranking.score.value[scores.row[scores.baseline]]) if ranking.baseline else math.nan
    title = legend.name(metric.name, f"{metric.title} ({metric.direction})")
    return Dots("main", title, caption.strip(), rows, metric.ratios, line, baseline * bool(ranking.baseline))


def rivals(ranking: Ranking, legend: Legend) -> list[Block]:
    """Each focus row against every other tested row."""
    metric = ranking.metric
    frames = [ranking.against(label, [e for e in ranking.tested if e != label]) for label in ranking.focus]
    if not any(map(len, frames)):
        return []
    frame, caption = pd.concat(frames, ignore_index=True), "The focus against each rival"
    columns = [legend.column(), legend.column("rival", "Rival"), *metric.test_columns()]
    (note,) = wording.untested(metric) or [
        f"{_ONE_AT_A_TIME} The focus must be named before its scores are seen."
    ]
    return [legend.table("focus", f"{caption} on {metric.noun}", frame, columns, note, portable=True)]


def pairs(ranking: Ranking, legend: Legend) -> list[Block]:
    """Every pair, if they are not too many."""
    metric, frame = ranking.metric, ranking.pairs
    if not 0 < len(frame) <= _LISTED_PAIRS:
        return []
    columns = [legend.column(), legend.column("rival", "Rival"), *metric.test_columns()]
    columns += [Column.text("tested_in", "Family")] * metric.claims
    columns.append(Column("win_probability", "Draws won", percent))
    if metric.used.sum() > 1:
        columns.append(Column("scenarios_won", f"Scenarios won of {metric.used.sum()}", whole))
    (note,) = wording.untested(metric) or [_ONE_AT_A_TIME]
    if metric.replicates_decide:
        columns.append(Column("replicates_needed", "Replicates to decide", _replicates, missing=""))
        note += " The replicates are the total for an 80% chance of a decision, if the estimate is true."
    table = legend.table("pairs", f"Paired comparisons of {metric.noun}", frame, columns, note)
    return [table if len(frame) <= _OPEN_PAIRS else folded(table)]


def _replicates(needed: float) -> str:
    """A forecast, which is too rough for more than two digits."""
    return f">{_MANY_REPLICATES:,}" if needed > _MANY_REPLICATES else whole(float(f"{needed:.2g}"))


def seconds(ranking: Ranking) -> dict[str, float]:
    """The mean time of a fit and any tuning, for the ranked methods that were timed."""
    board = ranking.leaderboard[: len(ranking.ranked)]
    total = board["fit_seconds"].to_numpy() + np.nan_to_num(board.get("tuning_seconds", 0))
    return {label: time for label, time in zip(ranking.ranked, total.tolist(), strict=True) if time > 0}


def cost(ranking: Ranking, legend: Legend) -> list[Block]:
    """Each method's time, in the order of its score."""
    rows, times = [], seconds(ranking)
    for (label, time), fastest in zip(times.items(), np.minimum.accumulate([*times.values()]), strict=True):
        dot = Dot(legend.shown(label), time, text=significant(time, 2), filled=time == fastest)
        rows.append(replace(dot, strong=legend.stands_out(label), tags=legend.tags([label])))
    caption = (
        f"On {counted(ranking.scores.manifest.threads, 'thread')}, in the order of {ranking.metric.noun}. "
        "A point is filled if no method above it is as fast."
    )
    untimed = len(ranking.ranked) - len(times)
    caption += f" Not timed: {counted(untimed, 'method')}." * bool(untimed)
    return [PageOnly([Dots("cost", "Seconds to fit, with any tuning", caption, rows, True)])] if rows else []
