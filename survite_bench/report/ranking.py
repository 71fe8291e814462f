"""The leaderboard and the pairwise comparisons behind it."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats
from survite_bench.report import statistics
from survite_bench.report.families import Decisions
from survite_bench.report.pooling import PooledMetric
from survite_bench.report.statistics import Intervals, average, without_rounding

MARKS = ("uses_prior", "impose_prior", "own", "borrowed")


class Ranking:
    """Who is ranked on a metric, in what order, and which differences are decided.

    Every test is among all the run's methods, so that leaving some out creates no claim. The lists hold only
    those that were kept.

    Attributes
    ----------
    ranked : list of str
        The methods that have a score in every cell, best first. Empty in an unfinished run.
    focus : list of str
        Those of them that were named beforehand.
    methods : list of str
        The ranked methods, then the others.
    order : list of str
        Those, then the references.
    baseline : list of str
        The baseline, if methods can be tested against it on this metric, or else nothing.
    tested : list of str
        The ranked methods, then that.
    units : array of shape (rows, units)
    score : Intervals
        Of every row of the scores.
    """

    def __init__(self, metric: PooledMetric) -> None:
        self.metric, self.scores = metric, metric.scores
        scores = metric.scores
        self.units = metric.per_unit(metric.cells)
        self.score = metric.estimate(self.units)
        self._loss = dict(zip(scores.rows, metric.sign * average(self.units), strict=True))

        lacking = (~scores.ok & metric.scenarios[:, None]) | (np.isnan(metric.cells) & metric.used[:, None])
        eligible = ~(lacking & scores.drawn).any(axis=(1, 2)) & scores.finished & metric.used.any()
        by_score = sorted(
            scores.methods, key=lambda label: (np.nan_to_num(self._loss[label], nan=np.inf), label)
        )
        self.contenders = [label for label in by_score if eligible[scores.row[label]]]
        self.ranked = [label for label in self.contenders if label in scores.kept]
        self.focus = [label for label in self.ranked if label in scores.manifest.focus]
        self.methods = list(dict.fromkeys([*self.ranked, *filter(scores.kept.__contains__, by_score)]))
        self.order = [*self.methods, *scores.manifest.references]
        # The best constant has no ATE error by construction, so a test against it would say nothing.
        ideal = "oracle" in scores.row and np.allclose(self.of(["oracle"]), self.of([scores.baseline]))
        self.baseline = [scores.baseline] if eligible[scores.row[scores.baseline]] and not ideal else []
        self.tested = self.ranked + self.baseline

    def of(self, labels: Sequence[str]) -> Floats:
        """These rows' units."""
        return self.units[self.scores.positions(labels)]

    @cached_property
    def decisions(self) -> Decisions:
        """The paired tests."""
        labels = self.contenders + self.baseline
        return Decisions(self.metric, labels, self.of(labels))

    @cached_property
    def could_be_best(self) -> list[str]:
        """The ranked methods that are not shown to fall short of the best. Empty if nothing is tested."""
        if not (self.metric.claims and self.metric.directed and self.ranked):
            return []
        found = statistics.could_be_best(self.metric.sign * self.of(self.contenders), self.metric.overlap)
        return [label for label in self.ranked if found[self.contenders.index(label)]]

    def against(self, method: str, rivals: Sequence[str]) -> pd.DataFrame:
        """One tested row against others, with the first columns of `pairs`."""
        return pd.DataFrame(self._compared([method] * len(rivals), rivals))

    def outcomes(self, methods: Sequence[str], rival: str) -> dict[str, str]:
        """How each of some tested rows stands to another."""
        signs = self.decisions.sign[self.decisions.between(methods, [rival])].ravel()
        return dict(zip(methods, self.metric.outcomes(signs), strict=True))

    def _compared(self, methods: Sequence[str], rivals: Sequence[str]) -> dict[str, object]:
        metric, decisions = self.metric, self.decisions
        place = tuple(index.ravel() for index in decisions.between(methods, rivals))
        gap = metric.estimate(without_rounding(self.of(methods) - self.of(rivals)))
        return {
            "method": methods,
            "rival": rivals,
            **dict(zip((metric.gap, "low", "high"), gap, strict=True)),
            "p_value": decisions.p_value[place],
            "p_adjusted": decisions.p_adjusted[place],
            "outcome": metric.outcomes(decisions.sign[place]),
            "tested_in": decisions.family[place],
        }

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Every pair of ranked methods, and each against the baseline. docs/reports.md has the columns."""
        metric, labels = self.metric, self.contenders + self.baseline
        methods, rivals = ([labels[each] for each in side] for side in np.triu_indices(len(labels), 1))
        first, second = self.scores.positions(methods), self.scores.positions(rivals)
        pairs = pd.DataFrame(self._compared(methods, rivals))

        cells = metric.sign * metric.cells[:, metric.used]
        by_draw = without_rounding(cells[first] - cells[second])
        pairs["win_probability"] = average(average((1 - np.sign(by_draw)) / 2))
        means = metric.sign * average(metric.own[:, metric.used])
        pairs["scenarios_won"] = (without_rounding(means[first] - means[second]) < 0).sum(axis=1)
        pairs["replicates_needed"] = np.nan
        for _, family in pairs.groupby("tested_in") if metric.replicates_decide else ():
            differences = self.of(list(family["method"])) - self.of(list(family["rival"]))
            needed = statistics.replicates_needed(differences, family["p_value"].to_numpy())
            pairs.loc[family.index, "replicates_needed"] = needed
        pairs["replicates_needed"] = pairs["replicates_needed"].where(pairs["outcome"] == "undecided")

        across = pairs[[metric.gap, "low", "high", "p_adjusted", "outcome"]]
        if not metric.by_family:
            by_family = metric.per_family(metric.cells)
            across = metric.compare(by_family[first] - by_family[second], families=True)[across.columns]
            # A claim about unseen data must first hold on the data seen, so it adds no chance of a false one.
            agrees = across["outcome"] == pairs["outcome"]
            across = across.assign(outcome=across["outcome"].where(agrees, "undecided"))
        kept = pairs["method"].isin(self.tested) & pairs["rival"].isin(self.tested)
        return pairs.join(across.add_prefix("family_"))[kept].reset_index(drop=True)

    @cached_property
    def reach(self) -> Intervals:
        """Each ranked method's interval, widened so that it misses the baseline just if that is decided."""
        rest = self.outcomes(self.contenders, self.scores.baseline)
        differences = without_rounding(self.of(self.contenders) - self.of(self.baseline))
        critical = statistics.critical_t(differences[[each == "undecided" for each in rest.values()]])
        half = critical * statistics.standard_error(differences, self.metric.overlap)
        mean = average(self.of(self.contenders))
        ends = np.array([mean, mean - half, mean + half])[:, [self.contenders.index(e) for e in self.ranked]]
        with np.errstate(over="ignore"):
            return Intervals(*(np.exp(ends) if self.metric.ratios else ends))

    @cached_property
    def ranks(self) -> dict[str, tuple[int, int, int]]:
        """Each ranked method's rank, and the best and worst that the tests leave open."""
        losses, decisions = np.array([self._loss[label] for label in self.ranked]), self.decisions
        among = decisions.between(self.ranked, self.ranked)
        named = np.isin(self.ranked, self.focus)[:, None]
        signs = np.where(named, decisions.sign[among], decisions.among_all[among])
        places = 1 + (without_rounding(losses[:, None] - losses) > 0).sum(axis=1)
        ruled_out = bool(self.could_be_best) & ~np.isin(self.ranked, self.could_be_best)
        best = 1 + np.maximum((signs > 0).sum(axis=1), ruled_out & (places > 1))
        found = np.array([places, best, len(losses) - (signs < 0).sum(axis=1)])
        return dict(zip(self.ranked, map(tuple, found.T.tolist()), strict=True))

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A row for each of `order`. docs/reports.md has the columns."""
        scores, metric, rows = self.scores, self.metric, self.scores.positions(self.order)
        records = [scores.records.get(label) for label in self.order]
        ranks = [self.ranks.get(label, (None,) * 3) for label in self.order]
        rank, best, worst = (pd.array(each, dtype="Int64") for each in zip(*ranks, strict=True))
        against = self.outcomes(self.ranked, scores.baseline) if self.baseline else {}
        board: dict[str, Any] = {"rank": rank, "method": self.order}
        board |= zip((metric.key, "low", "high"), (each[rows] for each in self.score), strict=True)
        board |= {"rank_low": best, "rank_high": worst}
        board["could_be_best"] = [label in self.could_be_best for label in self.order]
        board[f"against_{scores.baseline}"] = [against.get(label, "") for label in self.order]

        # Absolute errors have each scenario's own unit, so they are not pooled.
        beside = ["pehe", "ate_error"] if metric.scenarios.sum() == 1 else []
        beside = [name for name in (*beside, metric.name, "interval_coverage") if name in scores.metrics]
        budgets = [each.tuning_trials if each else 0 for each in records]
        references = np.array([each is None for each in records])
        for column in [*beside, "fit_seconds", "tuning_seconds"]:
            means = average(average(scores.values(column)[rows][:, metric.scenarios]))
            board.setdefault(column, np.where(references & column.endswith("_seconds"), np.nan, means))
        # A selector's fit is that of its candidates, which a run records as its tuning.
        selectors = np.array([bool(each and each.is_selector) for each in records])
        tuning = board.pop("tuning_seconds")
        board["fit_seconds"] += np.where(selectors, tuning, 0)
        board |= {"tuning_seconds": np.where(selectors, 0, tuning)} if any(budgets) else {}
        board["tuning_trials"] = budgets

        status = scores.status[rows][:, scores.drawn & metric.scenarios[:, None]]
        board["cells"] = status.shape[1]
        board["ok"] = (status == "ok").sum(axis=1)
        board["failed"] = (~np.isin(status, ("ok", "skipped", ""))).sum(axis=1)
        board["skipped"] = (status == "skipped").sum(axis=1)
        board["undefined"] = (np.isnan(metric.cells) & scores.ok)[rows][:, metric.used].sum(axis=(1, 2))
        board["bounded"] = metric.clipped[rows].sum(axis=(1, 2))
        board["reference"] = references
        board["focus"] = [label in scores.manifest.focus for label in self.order]
        board |= {mark: [getattr(each, mark, False) for each in records] for mark in MARKS}
        return pd.DataFrame(board)

    def by_tag(self, name: str) -> dict[str, Ranking]:
        """A ranking within the scenarios of each value of a tag, if it has two or more."""
        metric = self.metric
        parts = self.scores.tagged(name, metric.used)
        return {tag: Ranking(PooledMetric(self.scores, metric.record, part)) for tag, part in parts.items()}
