"""A study's answer in plain sentences. Every claim is read off a decided comparison."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from survite_bench.render.text import counted, joined, percent
from survite_bench.report import caveats, wording
from survite_bench.report.pooling import BOUND
from survite_bench.report.ranking import Ranking
from survite_bench.report.scores import HEADLINE
from survite_bench.report.wording import agreeing, names

WORDS = 100


class Verdict(NamedTuple):
    """The sentences of the first screen, and the rest. Each list has the most important first."""

    answer: list[str]
    details: list[str]


def word_count(sentences: Iterable[str]) -> int:
    """Count the words."""
    return sum(len(sentence.split()) for sentence in sentences)


def write(ranking: Ranking, question: list[str], findings: list[str], definition: str) -> Verdict:
    """Put the verdict in order, and fit its opening into fewer than `WORDS` words.

    Parameters
    ----------
    question : list of str
        The answer to the study's own question, if that is not who leads. It displaces the standings.
    findings : list of str
        What else its sweeps or published claims show.
    definition : str
        What the scores are. It closes the opening.
    """
    scores = ranking.scores
    if not scores.finished:
        missing = counted(scores.record.missing_cells, "cell")
        return Verdict([f"The run is unfinished, with {missing} still to run, so there is no verdict."], [])
    leading = standings(ranking)
    if question and ranking.ranked and ranking.metric.used.sum() > 1:
        leading[0] = f"The leaderboard pools {ranking.metric.used.sum()} scenarios. {leading[0]}"
    first, *others = question or leading
    answer, details = [first], list[str]()
    for sentence in others:
        fits = word_count([*answer, sentence, definition]) < WORDS
        (answer if fits else details).append(sentence)
    details += [*findings, *(leading if question else []), *caveats.sentences(ranking)]
    return Verdict([*answer, definition], details)


def standings(ranking: Ranking) -> list[str]:
    """Who leads, by how much, and what a reader must know before quoting it."""
    metric, scores = ranking.metric, ranking.scores
    if not ranking.ranked:
        lacking = not scores.ok[: len(scores.methods), metric.scenarios].all(axis=(1, 2)).any()
        if lacking or not scores.finished:
            return ["No method finished all its cells, so none is ranked."]
        if metric.used.any():
            return [f"No method has {_a(metric.noun)} in every cell, so none is ranked."]
        return [f"No scenario has {_a(metric.noun)} that can be pooled, so no method is ranked."]
    caution = [] if metric.claims else [f"No difference is called significant: {metric.why_no_claims}."]
    newcomers, margin, advantages = _newcomers(ranking), _margin(ranking), _advantages(ranking)
    return [
        _leader(ranking),
        *caution,
        *newcomers,
        *([*advantages, *margin] if newcomers or _best_outsider(ranking) else [*margin, *advantages]),
        *_fragility(ranking),
        *_other_budgets(ranking),
        *_teachers(ranking),
        *_constant(ranking),
    ]


def _a(noun: str) -> str:
    return f"{'an' if noun[:1].lower() in 'aeiou' else 'a'} {noun}"


def _budget(trials: int) -> str:
    return f"rows tuned with {counted(trials, 'trial')}" if trials else "untuned rows"


def _leader(ranking: Ranking) -> str:
    metric, board = ranking.metric, ranking.leaderboard.set_index("method")
    leader, *rivals = peers = ranking.peers
    score = f"{_a(metric.noun)} of {metric.with_interval(*board.loc[leader, [metric.key, 'low', 'high']])}"
    if not rivals:
        return f"{leader} is the only ranked method, with {score}."
    among = "" if peers == ranking.ranked else f"Among {_budget(board.loc[leader, 'tuning_trials'])}, "
    best = "lowest error" if metric.name == HEADLINE else "best score" if metric.directed else "lowest value"
    level = [label for label in peers if board.loc[label, "rank"] == 1]
    outcomes = ranking.pairs[ranking.pairs["method"] == leader].set_index("rival")["outcome"]
    close = [label for label in rivals if outcomes[label] == "undecided" and label not in level]
    if len(level) > 1:
        also = f" {leader} cannot be told apart from {names(close, 4)} either." * bool(
            metric.claims and close
        )
        return f"{among}{names(level, 4)} tie for the {best}, with {score}.{also}"
    if not metric.claims:
        return f"{among}{leader} has the {best} so far, with {score}."
    if close:
        return (
            f"{among}{leader} has the {best}, with {score}, but cannot be told apart from {names(close, 4)}."
        )
    if not metric.directed:
        return f"{among}{leader} has the {best}, with {score}."
    return f"{among}{leader} leads, with {score}, and beats every other{'' if among else ' ranked method'}."


def _margin(ranking: Ranking) -> list[str]:
    metric, leader, rival = ranking.metric, ranking.ranked[0], ranking.best_rival()
    if rival is None:
        return []
    pair, plugin = (
        ranking.pair(leader, rival),
        {each.label: each.name for each in ranking.scores.manifest.methods},
    )
    who = f"{'its next setting' if plugin[rival] == plugin[leader] else 'the best different method'}, {rival}"
    gap = metric.with_interval(pair[metric.gap], pair["low"], pair["high"])
    if metric.name == HEADLINE:
        sentence = (
            f"The error of {leader} is {percent(1 - pair['ratio'])} below that of {who}: a ratio of {gap}"
        )
    else:
        sentence = f"The {metric.gap} between {leader} and {who}, is {gap}"
    count = metric.used.sum()
    won = f"{'wins' if metric.directed else 'is lower in'} {pair['scenarios_won']} of {count} scenarios"
    found, needed = [f"{sentence}. It {won}." if count > 1 else f"{sentence}."], pair["replicates_needed"]
    if needed > wording.MANY_REPLICATES:
        found[0] += f" A gap so small would take over {wording.MANY_REPLICATES:,} replicates to decide."
    elif not math.isnan(needed):
        found[0] += f" About {wording.replicates(needed)} replicates would decide it, if it is as estimated."
    return found


def _newcomers(ranking: Ranking) -> list[str]:
    """Where the methods that were fitted here stand among borrowed scores, against a leader tuned alike."""
    metric, board = ranking.metric, ranking.leaderboard.set_index("method")
    if not board["borrowed"].any():
        return []
    found = []
    for label in [label for label in ranking.ranked[1:] if not board.loc[label, "borrowed"]][:3]:
        row = board.loc[label]
        spread = f" (rank interval {row['rank_low']} to {row['rank_high']})" if metric.claims else ""
        sentence = (
            f"{label}, which was fitted in this run, ranks {row['rank']} of {len(ranking.ranked)}{spread}."
        )
        leader = ranking.by_budget[row["tuning_trials"]][0]
        if leader != label:
            ahead = ranking.pair(leader, label)[[metric.gap, "high", "low"]].to_numpy(float)
            with np.errstate(divide="ignore"):
                behind = metric.with_interval(*(1 / ahead if metric.ratios else -ahead))
            who = leader if leader == ranking.ranked[0] else f"{leader}, the best with its tuning budget,"
            sentence += f" Its {metric.gap} {'to' if metric.ratios else 'from'} {who} is {behind}."
        found.append(sentence)
    return found


def _fragility(ranking: Ranking) -> list[str]:
    """Whether one scenario decides who leads, and how many cells were bounded."""
    metric, found = ranking.metric, []
    if changes := ranking.leaders_without:
        (name, leader), *rest = changes.items()
        kind = "cohort" if metric.by_family else "scenario"
        others = f"; so does leaving out any one of {len(rest)} more" if len(rest) > 1 else ""
        others = f"; so does leaving out {rest[0][0]}" if len(rest) == 1 else others
        found.append(f"Leaving out the {kind} {name} changes the leader, to {leader}{others}.")
    clipped = metric.clipped[: len(ranking.scores.methods)]
    if clipped.any():
        cells = np.count_nonzero(~np.isnan(metric.cells[: len(clipped)]))
        worst = ranking.scores.scenarios[clipped.sum(axis=(0, 2)).argmax()]
        bounds = f"{1 / BOUND:g} or {BOUND}" if metric.ratios else f"{metric.limit:g}"
        found.append(f"{clipped.sum():,} of {cells:,} cells were bounded at {bounds}, most often in {worst}.")
    return found


def _advantages(ranking: Ranking) -> list[str]:
    leader = ranking.leaderboard.iloc[0]
    facts = ["is this benchmark's own method"] * bool(leader["own"])
    if ranking.informed[:1] == [leader["method"]] and len(ranking.informed) < len(ranking.ranked):
        facts.append("was given prior knowledge")
    if leader["tuning_trials"] and len(next(iter(ranking.by_budget.values()))) == 1 < len(ranking.ranked):
        facts.append("had a tuning budget that no rival had")
    return [" ".join([f"{leader['method']} {joined(facts)}.", *_best_outsider(ranking)])] if facts else []


def _best_outsider(ranking: Ranking) -> list[str]:
    """If this benchmark's own methods take the first places, how the leader stands to the best other one.

    That may have any tuning budget: tuning can harm a rival, which would flatter the leader.
    """
    own, (leader, *rivals) = ranking.leaderboard.set_index("method")["own"], ranking.ranked
    outsider = next((label for label in rivals if not own[label]), None)
    if not own[leader] or outsider is None or not own[ranking.best_rival()]:
        return []
    budgets = ", tuned or not" * (len(ranking.by_budget) > 1)
    return [f"It {_stands(ranking, leader, outsider)}, the best from elsewhere{budgets}."]


def _stands(ranking: Ranking, method: str, rival: str) -> str:
    """How a method stands to one that is ranked below it, as a predicate."""
    metric, pair = ranking.metric, ranking.pair(method, rival)
    verb = "is ahead of" if not metric.claims else "cannot be told apart from"
    verb = verb if pair["outcome"] == "undecided" else "beats" if metric.directed else "is lower than"
    return f"{verb} {rival} ({metric.gap} {metric.format(pair[metric.gap])})"


def _first_of(ranking: Ranking, peers: list[str]) -> str:
    """The best of some rows, and how it stands to the best different method among them."""
    rival = ranking.best_rival(peers)
    return f"{peers[0]} is first" + (f", and {_stands(ranking, peers[0], rival)}" if rival else "")


def _other_budgets(ranking: Ranking) -> list[str]:
    """The best of each other budget. The leader is held against a rival of another only if that had more."""
    (own, peers), *others = ranking.by_budget.items()
    leader, found = peers[0], []
    for trials, rows in others:
        if trials > own and (rival := ranking.best_rival([leader, *rows])) and len(peers) > 1:
            found.append(f"With less tuning, {leader} {_stands(ranking, leader, rival)}.")
        if len(rows) > 1:
            found.append(f"Among {_budget(trials)}, {_first_of(ranking, rows)}.")
    return found


def _teachers(ranking: Ranking) -> list[str]:
    found, peers = [], set(ranking.peers)
    for teacher, part in ranking.by_teacher.items():
        if alike := [label for label in part.ranked if label in peers]:
            found.append(f"With the {teacher} teacher, {_first_of(part, alike)}.")
    return [" ".join(found)] if found else []


def _constant(ranking: Ranking) -> list[str]:
    metric, board = ranking.metric, ranking.leaderboard.set_index("method")
    baseline = ranking.scores.baseline
    name = f"the {wording.BASELINES[baseline]}"
    if baseline not in ranking.tested or not metric.directed:
        return []
    ranked = board.loc[ranking.ranked]
    if not metric.claims:
        poor = list(ranked.index[metric.sign * (ranked[metric.key] - board.loc[baseline, metric.key]) >= 0])
        if not poor:
            return [f"Every ranked method does better than {name} so far."]
        return [f"So far {agreeing(poor, 'does', 'do')} no better than {name}."]
    better, undecided, worse = (
        list(ranked.index[ranked[f"against_{baseline}"] == outcome])
        for outcome in ("better", "undecided", "worse")
    )
    learned = ", and so learned something about individuals" * (metric.name == HEADLINE)
    parts = [
        f"{agreeing(better, 'beats', 'beat')} {name}{learned}."
        if better
        else f"No method is shown to beat {name}."
    ]
    short = "the constant" if baseline == "constant" else name
    rest = [f"{names(undecided)} cannot be told apart from {short}."] if undecided else []
    rest += [f"{agreeing(worse, 'does', 'do')} worse than {short}."] if worse else []
    return [" ".join(parts + rest)] if better or not rest else [*parts, " ".join(rest)]
