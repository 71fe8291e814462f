"""Every sentence of a verdict. It words what `findings` and `claims` decided."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.render.text import capitalised, counted, joined, percent, quoted, significant
from survite_bench.report.breakdown import REGIME, Match
from survite_bench.report.findings import Contest, Gap, Spot, Standings, Trend
from survite_bench.report.pooling import BOUND, PooledMetric
from survite_bench.report.ranking import Ranking
from survite_bench.report.scores import BASELINES, ScoreArray
from survite_bench.report.sweeps import POOLED, Sweep

RULES = (
    "A rule says that treatment helps, harms or does nothing for some kind of patient. Clipping fits the "
    "same method without the rules, then sets to 0 each prediction that breaks one."
)
_VERBS = {
    "better": "beats",
    "worse": "loses to",
    "lower": "is shown to be below",
    "higher": "is shown to be above",
    "undecided": "cannot be told apart from",
}


def names(labels: Iterable[str], limit: int = 4) -> str:
    """A list in words, cut short if it is long."""
    words = list(labels)
    return joined(words if len(words) <= limit else [*words[: limit - 1], f"{len(words) - limit + 1} others"])


def _agreeing(labels: list[str], singular: str, plural: str, limit: int = 4) -> str:
    return f"{names(map(quoted, labels), limit)} {singular if len(labels) == 1 else plural}"


def _some(ranking: Ranking, found: Standings, rows: list[str], limit: int) -> str:
    """Some ranked rows: up to `limit` methods by name, or else their number; then the number of twins."""
    methods, every = [label for label in rows if label in found.methods], len(found.methods)
    parts = list(map(quoted, methods))
    if len(methods) > limit:
        parts = [f"{'All' if len(methods) == every else f'{len(methods)} of'} {every} {ranking.scores.kind}s"]
    twins = f"{len(rows) - len(methods)} of {counted(len(ranking.ranked) - every, 'tuned row')}"
    return joined(parts + [twins] * (len(rows) > len(methods)))


def _amount(metric: PooledMetric, size: float) -> str:
    """How far a ratio is from 1, or a difference from 0."""
    return percent(abs(size - 1)) if metric.ratios else significant(abs(size))


def _change(metric: PooledMetric, size: float) -> str:
    """A ratio or difference, as in ``9.0% below``."""
    side = "above" if size > metric.ratios else "below"
    return "equal to" if size == metric.ratios else f"{_amount(metric, size)} {side}"


def _tested(metric: PooledMetric, outcome: str) -> str:
    return f", {'an undecided' if outcome == 'undecided' else 'a decided'} gap" * metric.claims


def _score(ranking: Ranking, label: str) -> str:
    value, low, high = (each[ranking.scores.row[label]] for each in ranking.score)
    form = ranking.metric.format
    interval = f" (95% interval {form(low)} to {form(high)})" if low < high else ""
    return f"{form(value)}{interval} {ranking.metric.scale}".strip()


def untested(metric: PooledMetric) -> list[str]:
    """Why nothing is called decided, if that is so."""
    return [] if metric.claims else [f"Nothing is tested: {metric.why_no_claims}."]


def standings(ranking: Ranking, found: Standings | None) -> list[str]:
    """What a ranking shows, the most important first."""
    metric, scores = ranking.metric, ranking.scores
    if found is None:
        if not scores.finished:
            missing = counted(scores.record.missing_cells, "cell")
            return [f"The run is unfinished, with {missing} still to run, so there is no verdict."]
        if not ranking.leaderboard.query("ok == cells and not reference").size:
            return ["No method finished all its cells, so none is ranked."]
        return [f"No method is ranked, as none has a {metric.noun} that can be pooled over its cells."]
    baseline, winners = _baseline(ranking, found), _winners(metric, found.grouping, found.winners)
    # If nothing beats the baseline, who leads is beside the point. A study of regimes asks who wins where.
    early = baseline if "better" not in found.against_baseline else []
    regimes = winners if found.grouping == REGIME else []
    new = focus(ranking, found)
    opening = [*new[:3], *early, _leader(ranking, found), *_informed(ranking, found), *regimes]
    rest = [*_match(found), *_invented(found), *_censored(metric, found)]
    rest += [*_could_be_best(ranking, found), *baseline, *winners, *new[3:], *_weakest(ranking, found)]
    return list(dict.fromkeys([opening[0], *untested(metric), *opening[1:], *rest]))


def focus(ranking: Ranking, found: Standings | None) -> list[str]:
    """Where the best of the focus ranks, whom it beats, who beats it and by how much; then the others."""
    if found is None or not found.focus:
        return _unranked(ranking, ranking.scores.manifest.focus) if found else []
    metric, (best, *others), contests = ranking.metric, found.focus, []
    for label, gaps in found.focus.items():
        parts = []
        for outcome in (metric.worse, metric.better):
            if decided := [each for each in gaps if each.outcome == outcome]:
                rivals = (f"{quoted(each.name)} (by {_amount(metric, each.size)})" for each in decided)
                parts.append(f"{_VERBS[outcome]} {names(rivals, 3)}")
        if undecided := sum(each.outcome == "undecided" for each in gaps):
            parts.append(f"{_VERBS['undecided']} {counted(undecided, 'rival')}")
        contests += [f"{quoted(label)} {'; '.join(parts)}."] if metric.claims and parts else []
    first = f"{quoted(best)} ranks {ranking.ranks[best][0]} of {len(ranking.ranked)}"
    first += f", with {metric.noun} {_score(ranking, best)}"
    for outcome, labels in found.against_baseline.items() if metric.claims else ():
        first += f", and {_VERBS[outcome]} the {BASELINES[ranking.scores.baseline]}" * (best in labels)
    ranks = names(f"{quoted(label)} ranks {ranking.ranks[label][0]}" for label in others)
    return [f"{first}.", *contests[:1], *[f"{ranks}."] * bool(others), *contests[1:]]


def _leader(ranking: Ranking, found: Standings) -> str:
    metric, leader = ranking.metric, found.leaders[0]
    score, own = _score(ranking, leader), ranking.scores.records[leader].own
    if len(ranking.ranked) == 1:
        return f"{quoted(leader)} is the only ranked method, with {metric.noun} {score}."
    who = _agreeing(found.leaders, "(this benchmark's own) has" if own else "has", "tie for")
    aside = "without prior knowledge, " * bool(found.best_informed) + "tuned rows aside, " * found.twin_ahead
    best = "lowest" if metric.sign > 0 else "highest"
    sentence = f"{capitalised(aside)}{who} the {best} {metric.noun}, {score}"
    if not found.margin or len(found.leaders) > 1:
        return f"{sentence}."
    rival, size, outcome = found.margin[0]
    outside = own and not ranking.scores.records[rival].own
    kind = f"{'best' if metric.directed else 'next'} outside" if outside else "next"
    gap = f"{_change(metric, size)} the {kind} {ranking.scores.kind}, {quoted(rival)}"
    if leader in ranking.scores.informed and rival not in ranking.scores.informed:
        gap += ", which lacked its prior knowledge"
    return f"{sentence}: {gap}{_tested(metric, outcome)}."


def _informed(ranking: Ranking, found: Standings) -> list[str]:
    best = found.best_informed
    return [f"With prior knowledge, {quoted(best)} has {_score(ranking, best)}."] if best else []


def _censored(metric: PooledMetric, found: Standings) -> list[str]:
    return [
        f"If the competing event is counted as censoring, the {metric.noun} of {quoted(gap.name)} is "
        f"{_change(metric, gap.size)} what it is otherwise{_tested(metric, gap.outcome)}."
        for gap in found.censored.values()
    ]


def _could_be_best(ranking: Ranking, found: Standings) -> list[str]:
    if not (ranking.metric.claims and ranking.metric.directed) or len(ranking.contenders) < 2:
        return []
    rows = ranking.could_be_best
    kind = "ranked " * (ranking.ranked != ranking.methods) + ranking.scores.kind
    if not rows:
        return [f"The best {kind} of the run is none of these."]
    who = "Only " * (len(rows) <= 5) + _some(ranking, found, rows, 5)
    others = [quoted(label) for label in ranking.ranked if label not in rows]
    if len(others) < min(len(rows) - 1, 4):
        who = f"Any {kind} but {joined(others)}" if others else f"Any of the {kind}s"
    return [f"{who} could be the best{', by the stricter test of all pairs' * found.contested}."]


def _baseline(ranking: Ranking, found: Standings) -> list[str]:
    metric, scores = ranking.metric, ranking.scores
    if not (ranking.baseline and metric.claims and metric.directed):
        return []
    name = f"the {BASELINES[scores.baseline]}"
    better, undecided, worse = (found.against_baseline.get(e, []) for e in ("better", "undecided", "worse"))
    parts = [f"No {scores.kind} is shown to beat {name}"]
    if better:
        parts = [f"{_some(ranking, found, better, 2)} {'beat' if better[1:] else 'beats'} {name}"]
        parts += [_agreeing(undecided, "is not shown to", "are not shown to", 3)] if undecided else []
    if found.promising:
        parts[-1] += f" on {counted(metric.units, metric.unit)}" * (not better)
        parts[-1] += f", though {counted(found.promising, scores.kind)} would be"
        parts[-1] += " without the correction for testing many"
    parts += [_agreeing(worse, "loses to it", "lose to it", 3)] if worse else []
    return ["; ".join(parts) + "."]


def _winners(metric: PooledMetric, grouping: str, spots: list[Spot]) -> list[str]:
    places: dict[str, list[str]] = {}
    for place, method, score in spots:
        places.setdefault(method, []).append(quoted(place) + f" ({metric.format(score)})" * (len(spots) < 5))
    parts = [f"{quoted(method)} for {names(each)}" for method, each in places.items()]
    if len(places) == 1 and len(spots) >= 5:
        parts = [f"{quoted(spots[0].method)} for all {len(spots)} that can be ranked"]
    return [f"By {grouping}, the best on average is {'; '.join(parts)}."] if parts else []


def multiple(match: Match, value: float) -> str:
    """A multiple of the base's patients. Outside the sizes that were run, it is only a bound."""
    if value == math.inf:
        return f">{match.sizes[-1]:g}"
    return significant(value, 2) if value else f"<{match.sizes[0]:g}"


def _match(found: Standings) -> list[str]:
    if (match := found.match) is None:
        return []
    rivals = sorted(
        (value, e) for e, value in match.multiples.items() if e in found.rivals and e != match.leader
    )
    beyond = sum(value == math.inf for value, _ in rivals)
    parts = [
        f"{quoted(e)} needs {multiple(match, value)} times" for value, e in rivals[:2] if value < math.inf
    ]
    parts += [f"{counted(beyond, 'rival')} would need over {match.sizes[-1]:g} times"] if beyond else []
    return [f"To match {quoted(match.leader)}, {joined(parts)} as many patients."] if parts else []


def _invented(found: Standings) -> list[str]:
    if not found.invented:
        return []
    least = next(iter(found.invented))
    shown = [e for e in dict.fromkeys([*found.focus, found.leaders[0]]) if e in found.invented and e != least]
    first, *others = (f"{significant(found.invented[label], 2)}%" for label in [least, *shown[:2]])
    others = [f"; {quoted(label)} invents {size}" for label, size in zip(shown, others, strict=False)]
    opening = f"Where treatment does nothing, {quoted(least)} invents the smallest effect"
    return [f"{opening}, {first} of the outcome's range{''.join(others)}."]


def _weakest(ranking: Ranking, found: Standings) -> list[str]:
    metric, baseline = ranking.metric, BASELINES[ranking.scores.baseline]
    return [
        f"{quoted(method)} does worst in {quoted(place)}, where its {metric.noun} is {_change(metric, size)} "
        f"that of the {baseline}."
        for place, method, size in found.weakest
    ]


def _unranked(ranking: Ranking, labels: list[str]) -> list[str]:
    lost = [f"{quoted(label)} ({why})" for label, why in shortfalls(ranking).items() if label in labels]
    return [f"Unranked: {names(lost)}."] if lost else []


def chosen_afterwards(scores: ScoreArray) -> Iterator[str]:
    """What was chosen once the scores could be seen."""
    if dropped := len(scores.methods) - len(scores.kept):
        yield f"The tests still allow for the {counted(dropped, 'method')} left out after the run."
    if scores.dropped_scenarios:
        count = counted(scores.dropped_scenarios, "scenario")
        yield f"No test allows for the choice of leaving out {count} after the run."
    if scores.manifest.late_focus and scores.manifest.focus:
        yield "The focus was named after its scores could be seen, and no test allows for that choice."


def caveats(ranking: Ranking, found: Standings | None) -> Iterator[str]:
    """What a reader must know before quoting a ranking."""
    metric, scores, board = ranking.metric, ranking.scores, ranking.leaderboard
    yield from chosen_afterwards(scores)
    yield from _unranked(ranking, ranking.methods)
    if thin := int((~scores.drawn).sum()):
        yield f"{counted(thin, 'draw')} could not be made, and no method is scored there."
    unused = metric.scenarios & ~metric.used & scores.ok[scores.row[scores.baseline]].any(axis=1)
    if unused.any():
        flat = not (scores.varies[unused].any() or scores.manifest.real_outcomes)
        why = "the true effect does not vary there" if flat else f"they have no {metric.noun}"
        left_out = names(map(quoted, np.array(scores.scenarios)[unused]), 3)
        yield f"The leaderboard leaves out {left_out}: {why}."
    if found is None:
        return
    informed = [label for label in ranking.ranked if label in scores.informed]
    if 0 < len(informed) < len(ranking.ranked):
        best = quoted(next(label for label in ranking.ranked if label not in informed))
        yield f"{_agreeing(informed, 'was', 'were')} given prior knowledge. The best without it is {best}."
    budgets = [scores.records[label].tuning_trials for label in ranking.ranked]
    if budgets[1:] and budgets[0] > max(budgets[1:]):
        yield f"{quoted(ranking.ranked[0])} had a larger tuning budget than any rival."
    if found.pivotal:
        changes = names((f"to {quoted(e.method)} without {quoted(e.place)}" for e in found.pivotal), 3)
        yield f"One {metric.place} can change the leader: {changes}."
    if bounded := int(board["bounded"][: len(ranking.methods)].sum()):
        bounds = f"{1 / BOUND:g} or {BOUND}" if metric.ratios else f"{metric.limit:g}"
        yield f"The bound at {bounds} moved {counted(bounded, 'cell')}."
    if any(each.estimand.kind == "mean" for each in np.array(scores.manifest.scenarios)[scores.judged]):
        yield "The unrestricted mean depends on each method's definition, which the list of methods gives."
    if metric.claims and metric.by_family:
        yield f"Each of the {metric.units} cohorts counts once, so the claims are about cohorts like them."
    elif metric.claims:
        subject = "patients like those of these trials" if metric.overlap else "this study's scenarios"
        yield f"The claims are about {subject}, and not about other kinds of data."


def shortfalls(ranking: Ranking) -> dict[str, str]:
    """Say what became of the cells that each unranked method lacks, such as ``2 failed of 40 cells``."""
    rows = ranking.leaderboard[len(ranking.ranked) : len(ranking.methods)].itertuples()
    return {row.method: why for row in rows if (why := _shortfall(row))}


def _shortfall(row: Any) -> str:
    if row.undefined and row.undefined == row.cells:
        return "does not apply"
    counts = {"failed": row.failed, "skipped": row.skipped, "undefined": row.undefined}
    counts["not run"] = row.cells - row.ok - row.failed - row.skipped
    lost = ", ".join(f"{count:,} {what}" for what, count in counts.items() if count)
    return f"{lost} of {counted(row.cells, 'cell')}" if lost else ""


def trend(sweep: Sweep, found: Trend) -> list[str]:
    """Who moves along a sweep; then who beats clipping or, if there are no rules, who is best where."""
    metric, parts = sweep.metric, []

    def moved(method: str, gap: Gap) -> str:
        return f"{quoted(method)} (by {_amount(metric, gap.size)} at {gap.name})"

    for verb, gaps in (("falls", found.falls), ("rises", found.rises)):
        if gaps:
            parts.append(f"{verb} for {names((moved(*each) for each in gaps.items()), 3)}")
    where = "" if sweep.group == POOLED else f" in {quoted(sweep.group)}"
    start = "Among methods that learn from rules, as" if sweep.rule_users else "As"
    opening = f"{start} {sweep.name} goes from {sweep.levels[0]} to {sweep.levels[-1]}{where}"
    change = f"{metric.noun}{' so far' * (not metric.claims)} {', and '.join(parts)}"
    sentences = [f"{opening}, {change if parts else f'no change in {metric.noun} is shown'}."]
    if sweep.rule_users:
        return sentences + _contests(sweep, found.contests)
    if sweep.of_method:
        return sentences + [
            f"The best mean of {quoted(method)} is {metric.format(score)}, at {sweep.name} = {level}."
            for level, method, score in found.best
        ]
    return sentences + _winners(metric, sweep.name, found.best)


def _contests(sweep: Sweep, contests: list[Contest]) -> list[str]:
    def at(levels: list[str]) -> str:
        return "every level" if levels == sweep.levels else joined(levels)

    parts = [f"{quoted(e.method)} beats clipping at {at(e.wins)}" for e in contests if e.wins]
    parts += [f"{quoted(e.method)} loses to clipping at {at(e.losses)}" for e in contests if e.losses]
    if level := [quoted(e.method) for e in contests if e.has_control and not (e.wins or e.losses)]:
        parts.append(f"{names(level)} cannot be told apart from clipping")
    if alone := [each.method for each in contests if not each.has_control]:
        parts.append(_agreeing(alone, "has no clipped control of its own", "have no controls of their own"))
    return ["; ".join(parts) + "."] if parts else []


def claims(judged: pd.DataFrame, metrics: dict[str, str]) -> list[str]:
    """For each published claim, its outcome on the first of the metrics, and any contradiction on another."""
    verbs = {"holds": "holds", "undecided": "is undecided", "not tested": "is not tested"}
    first, sentences = next(iter(metrics)), []

    def cases(rows: pd.DataFrame, among: pd.DataFrame) -> str:
        found = []
        for variant, part in rows.groupby("variant", sort=False):
            whole = part["scenario"].nunique() == among["scenario"].nunique()
            found.append(f"for {variant}" + ("" if whole else f" on {joined(list(part['estimand']))}"))
        return joined(found)

    for claim, rows in judged.groupby("claim", sort=False):
        parts = [
            f"{verbs.get(outcome, 'is contradicted')} {cases(part, rows)}"
            for outcome, part in rows[rows["metric"] == first].groupby("outcome", sort=False)
        ]
        against = rows[rows["outcome"] == "contradicted"].drop_duplicates(["variant", "scenario"])
        against = against[against["metric"] != first]
        others = [
            f"; {metrics[name]} contradicts it {cases(part, rows)}"
            for name, part in against.groupby("metric", sort=False)
        ]
        sentences.append(f"By {metrics[first]}, {quoted(claim)} {', and '.join(parts)}{''.join(others)}.")
    return sentences
