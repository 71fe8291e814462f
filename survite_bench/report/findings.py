"""What a run shows, as plain data. Nothing here is worded, and `wording` decides nothing."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survite_bench.report import breakdown
from survite_bench.report.breakdown import Part
from survite_bench.report.pooling import PooledMetric
from survite_bench.report.ranking import Ranking
from survite_bench.report.statistics import arithmetic, average, without_rounding
from survite_bench.report.sweeps import Sweep

NO_EFFECT = "invented_effect"


class Gap(NamedTuple):
    """A ratio or difference against the row or level that is named, and its test's outcome."""

    name: str
    size: float
    outcome: str


class Spot(NamedTuple):
    """A method's score in some of the scenarios."""

    place: str
    method: str
    score: float


class Standings:
    """The answers of a ranking that ranks something. The `methods` leave out tuned twins.

    Attributes
    ----------
    methods, leaders : list of str
        Best first. Several lead only in an exact tie.
    best_informed : str
        The best method, if it was given rules and its rival was not. The lead is then among the rows without.
    twin_ahead : bool
        Whether a tuned twin would lead otherwise.
    rivals, margin : list of str, list of Gap
        The other methods or, if the leader is this benchmark's own, the outside ones; its gap to the best.
    focus, censored : dict
        Each focus row against every rival, and each row that ignores a competing event against its method.
    against_baseline : dict
        The methods with each outcome. The twins that are better are among them.
    promising : int
        How many of the undecided would beat the baseline without the correction.
    contested : bool
        Whether a narrower family decides against a row that could be the best.
    winners : list of Spot
        The best mean for each value of the tag `grouping`.
    weakest, pivotal : list of Spot
        Where the first focus row or else the leader does worst, and without where another method would lead.
    """

    def __init__(self, ranking: Ranking) -> None:
        metric, scores, ranked = ranking.metric, ranking.scores, ranking.ranked
        self.methods = methods = [label for label in ranked if label not in scores.twins] or ranked
        self.best_informed = ""
        self._lead(ranking, ranked)
        blind = [label for label in ranked if label not in scores.informed]
        if methods[0] in scores.informed and len(set(blind) & set(methods)) > 1 and self.rivals[0] in blind:
            self.best_informed = methods[0]
            self._lead(ranking, blind)
        self.focus = {e: _gaps(ranking, e, [rival for rival in ranked if rival != e]) for e in ranking.focus}
        self.censored = {
            label: _gaps(ranking, label, [plain])[0]
            for label, plain in scores.without(competing=None).items()
            if {label, plain} <= set(ranked) and scores.records[label].adapter == "censored"
        }
        decisions = ranking.decisions
        self.contested = bool((decisions.sign[decisions.between(ranking.could_be_best, ranked)] > 0).any())

        self.against_baseline: dict[str, list[str]] = {}
        for label, outcome in ranking.outcomes(ranked, scores.baseline).items() if ranking.baseline else ():
            if label in methods or outcome == "better":
                self.against_baseline.setdefault(outcome, []).append(label)
        undecided = self.against_baseline.get("undecided", [])
        losses = metric.sign * (ranking.of(undecided) - ranking.of([scores.baseline]))
        self.promising = int((arithmetic(without_rounding(losses), metric.overlap).high < 0).sum())

        parts = breakdown.by_tag(metric, breakdown.REGIME) or breakdown.beside(metric)
        self.grouping, self.winners = parts[0].grouping if parts else "", _winners(metric, methods, parts)
        places = breakdown.by_place(metric) if metric.directed else []
        self.weakest = _weakest(ranking, [*ranking.focus, *methods][0], places)
        self.pivotal = _pivotal(metric, methods, places)
        self.match = breakdown.patients_to_match(metric, methods)
        self.invented = invented(ranking, methods)

    def _lead(self, ranking: Ranking, rows: list[str]) -> None:
        """Find the leader of these rows, and its rivals among them."""
        records, ranks = ranking.scores.records, ranking.ranks
        methods = [label for label in rows if label in self.methods]
        leader = records[methods[0]]
        self.leaders = [label for label in methods if ranks[label][0] == ranks[leader.label][0]]
        self.twin_ahead = ranks[rows[0]][0] < ranks[leader.label][0]
        outside = [label for label in rows if leader.own and not records[label].own]
        self.rivals = outside or [e for e in methods if records[e].name != leader.name] or methods[1:]
        self.margin = _gaps(ranking, leader.label, self.rivals[:1])


def _gaps(ranking: Ranking, method: str, rivals: list[str]) -> list[Gap]:
    rows = ranking.against(method, rivals)
    return list(map(Gap, rivals, rows[ranking.metric.gap], rows["outcome"]))


def _winners(metric: PooledMetric, methods: list[str], parts: list[Part]) -> list[Spot]:
    found = []
    for part in parts if metric.directed and len(methods) > 1 else ():
        means = part.means[metric.scores.positions(methods)]
        best = (metric.sign * means).argmin()
        found.append(Spot(part.name, methods[best], float(metric.restored(means[best]))))
    return found


def _weakest(ranking: Ranking, method: str, places: list[Part]) -> list[Spot]:
    """Worst is judged against the baseline, whose own score may differ from place to place."""
    metric, row = ranking.metric, ranking.scores.row
    if not (places and ranking.baseline):
        return []
    gaps = {each.name: each.means[row[method]] - each.means[row[ranking.baseline[0]]] for each in places}
    place = max(gaps, key=lambda name: metric.sign * gaps[name])
    return [Spot(place, method, float(metric.restored(gaps[place])))]


def _pivotal(metric: PooledMetric, methods: list[str], places: list[Part]) -> list[Spot]:
    losses = [metric.sign * each.means[metric.scores.positions(methods)] for each in places]
    rest = np.sum(losses, axis=0) - np.reshape(losses, (len(places), len(methods)))
    changed = np.flatnonzero(without_rounding(rest[:, 0] - rest.min(axis=1)) > 0)
    return [Spot(places[each].name, methods[rest[each].argmin()], np.nan) for each in changed]


def invented(ranking: Ranking, methods: list[str]) -> dict[str, float]:
    """The size of each method's predictions where treatment does nothing, least first."""
    scores = ranking.scores
    scenarios = scores.applies(NO_EFFECT) & ranking.metric.scenarios & ~ranking.metric.used
    if not scenarios.any():
        return {}
    means = average(scores.complete(scores.values(NO_EFFECT)))[:, scenarios].mean(axis=1)
    return dict(pd.Series(means, scores.rows)[methods].dropna().sort_values(kind="stable"))


class Contest(NamedTuple):
    """The levels at which a user of rules beats its own clipped control, and loses to it."""

    method: str
    has_control: bool
    wins: list[str]
    losses: list[str]


class Trend(NamedTuple):
    """What a sweep shows.

    `rises` and `falls` give each method's largest change from the first level, the largest first. Where there
    are tests, only decided changes count. `best` has the best mean at each level or, for a swept method, the
    best level. `contests` are for a sweep of prior knowledge.
    """

    rises: dict[str, Gap]
    falls: dict[str, Gap]
    best: list[Spot]
    contests: list[Contest]


def trend(sweep: Sweep) -> Trend:
    """Read the answers off a sweep. In one of prior knowledge, only the users of rules count as moving."""
    metric, curves = sweep.metric, sweep.curves
    rows = curves[curves["outcome"].notna() & curves["method"].isin(sweep.rule_users or sweep.methods)]
    rows = rows[(rows["outcome"] != "undecided") | (not metric.claims)]
    size = np.log(rows["change"].clip(lower=1e-300)) if metric.ratios else rows["change"]
    moved = []
    for sign in (1, -1):
        largest = rows.loc[(sign * size)[sign * size > 0].sort_values(ascending=False).index]
        records = largest.drop_duplicates("method")[["method", "level", "change", "outcome"]].to_numpy()
        moved.append({method: Gap(*change) for method, *change in records})

    scored = curves[curves["method"].isin(sweep.methods)].dropna(subset=metric.key)
    scored = scored.sort_values(metric.key, ascending=metric.sign > 0, kind="stable")
    scored = scored[:1] if sweep.of_method else scored.drop_duplicates("level").sort_index()
    contested = metric.directed and (sweep.of_method or len(sweep.methods) > 1)
    best = [Spot(*row) for row in scored[["level", "method", metric.key]].to_numpy()] if contested else []
    best.sort(key=lambda spot: sweep.levels.index(spot.place))

    contests = []
    for label in sweep.rule_users if metric.claims and metric.directed else ():
        tests = sweep.controls[sweep.controls["method"] == label]
        levels = [list(tests.loc[tests["outcome"] == each, "level"]) for each in ("better", "worse")]
        contests.append(Contest(label, not tests.empty, *levels))
    return Trend(moved[0], moved[1], best, contests)
