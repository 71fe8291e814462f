"""What happens as a setting is swept: scores by level, paired changes, and the prior's controls."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats
from survite_bench.report.legend import Legend
from survite_bench.report.pooling import PooledMetric, without_target
from survite_bench.report.scores import HEADLINE, ScoreArray
from survite_bench.studies.record import REFERENCES, MetricRecord

PRIOR_DIALS = ("prior_coverage", "prior_error")
SPLIT = {"pehe_covered": "PEHE, covered patients", "pehe_uncovered": "PEHE, uncovered patients"}
# The group of a sweep that pools every scenario with the same dial and levels.
POOLED = "pooled scenarios"
# A study with more sweeps than this asks no one question of them, and opens with its leaderboard.
_MAIN_SWEEPS = 3


def as_text(value: Any) -> str:
    """Spell a setting as a study file would."""
    return (
        value
        if isinstance(value, str)
        else json.dumps(value, ensure_ascii=False, default=str).removesuffix(".0")
    )


def as_settings(params: dict[str, Any]) -> str:
    """Spell several settings as a study file would."""
    return ", ".join(f"{key} = {as_text(value)}" for key, value in params.items())


@dataclass(frozen=True, eq=False)
class Sweep:
    """One swept setting of a scenario or a method. A scenario's other swept dials are averaged over.

    Attributes
    ----------
    asked : MetricRecord
        The report's metric. `metric` is what the sweep can show of it.
    values : list
        The levels, in the study's order.
    members : bool array of shape (levels, scenarios)
        The scenarios at each level.
    series : dict
        For each curve, its row of the scores at each level. The rows differ only if a method is swept.
    """

    scores: ScoreArray
    legend: Legend
    asked: MetricRecord
    group: str
    name: str
    values: list[Any]
    members: Flags
    series: dict[str, list[str]]

    @property
    def levels(self) -> list[str]:
        """The levels as text."""
        return [as_text(value) for value in self.values]

    @property
    def subject(self) -> str:
        """The setting and its group, in words."""
        return f"{self.name} in {self.group}"

    @property
    def methods(self) -> list[str]:
        """The curves to show, but for the references."""
        return [label for label, rows in self.series.items() if set(rows) <= set(self.scores.kept)]

    @property
    def rule_users(self) -> list[str]:
        """If the sweep moves the prior, the methods that learn from it."""
        records = [] if self.of_method or self.name not in PRIOR_DIALS else self.legend.records.values()
        return [each.label for each in records if each.uses_prior and not each.impose_prior]

    @property
    def of_method(self) -> bool:
        """Whether a method's parameter is swept."""
        return any(len(set(rows)) > 1 for rows in self.series.values())

    @property
    def numeric(self) -> bool:
        """Whether the levels lie on a line. The numbers of a suite's scenarios are only names."""
        return self.name != "scenario" and all(type(value) in (int, float) for value in self.values)

    @property
    def logarithmic(self) -> bool:
        """Whether the levels are sizes, or span so many times the least that they need a log axis."""
        if not (self.numeric and 0 < min(self.values) <= max(self.values) < np.inf):
            return False
        wide = self.name != "horizon" and max(self.values) >= 10 * min(self.values)
        return wide or self.name in ("n", "test_rows")

    @cached_property
    def metric(self) -> PooledMetric:
        """The asked metric, or PEHE if some level has no relative PEHE. A target is not subtracted."""
        record = self.asked
        if record.name == HEADLINE and not self.scores.varies[self.members.any(axis=0)].all():
            record = self.scores.metrics["pehe"].model_copy(update={"pooling": "geometric"})
        return self._pooled(without_target(record))

    def _pooled(self, record: MetricRecord) -> PooledMetric:
        """Levels of one scenario keep their unit if they share an estimand, and are never bounded."""
        scores, scenarios = self.scores, np.asarray(self.members.any(axis=0))
        chosen = [each for each, member in zip(scores.manifest.scenarios, scenarios, strict=True) if member]
        one = len({(each.group, each.family) for each in chosen}) == 1
        alike = one and len({str(each.estimand) for each in chosen}) == 1
        # An effect that does not vary cannot scale anything, but a geometric mean is indifferent to units.
        absolute = alike or (not scores.varies[scenarios].all() and (one or record.pooling == "geometric"))
        return PooledMetric(scores, record, scenarios, absolute=absolute, bounded=not (one or absolute))

    @cached_property
    def split(self) -> dict[str, PooledMetric]:
        """The metrics for covered and uncovered patients, if this dial moves the prior."""
        names = [name for name in SPLIT if self.name in PRIOR_DIALS and name in self.scores.metrics]
        found = {name: self._pooled(self.scores.metrics[name]) for name in names}
        return {name: metric for name, metric in found.items() if metric.used.any()}

    def _by_level(self, metric: PooledMetric) -> Floats:
        """Shape (series, levels, units). A level at which a row lacks a cell is NaN."""
        levels = []
        for level, members in enumerate(self.members):
            cells = metric.cells[[self.scores.row[rows[level]] for rows in self.series.values()]]
            lacking = np.isnan(cells) & self.scores.drawn
            whole = ~lacking[:, members & metric.used].any(axis=(1, 2), keepdims=True)
            # Levels are comparable only if each has all its scenarios, or if all have the same ones.
            whole &= self.of_method or metric.used[members].all()
            levels.append(metric.per_unit(np.where(whole & members[:, None], cells, np.nan)))
        return np.stack(levels, axis=1)

    @cached_property
    def units(self) -> Floats:
        """The metric on its working scale, with shape (series, levels, units)."""
        return self._by_level(self.metric)

    @cached_property
    def curves(self) -> pd.DataFrame:
        """A row for each method and level: its score, and the paired change from the first level.

        The changes of all methods at all levels are one family of tests.
        """
        metric = self.metric
        frame = pd.DataFrame(product(self.series, self.levels), columns=["method", "level"])
        score = metric.estimate(self.units)
        frame[metric.key], frame["low"], frame["high"] = (each.ravel() for each in score)

        changes = self.units - self.units[:, :1]
        changes[:, 0] = changes[metric.ratios & (score.value[:, 0] == 0)] = np.nan
        changes = changes.reshape(len(frame), -1)
        frame["change"], frame["change_low"], frame["change_high"] = metric.estimate(changes)
        tested = ~frame["method"].isin(REFERENCES).to_numpy() & frame["change"].notna().to_numpy()
        tests = metric.compare(changes[tested]).set_index(frame.index[tested])
        frame = frame.join(tests[["p_adjusted", "outcome"]])
        for name, part in self.split.items():
            ends = part.estimate(self._by_level(part))
            frame[name], frame[f"{name}_low"], frame[f"{name}_high"] = (each.ravel() for each in ends)
        return frame[frame["method"].isin([*self.methods, *REFERENCES])].reset_index(drop=True)

    @cached_property
    def controls(self) -> pd.DataFrame:
        """At each level, users of rules against their own controls, and clipped against unclipped rows."""
        pairs = []
        if self.name in PRIOR_DIALS and not self.of_method:
            pairs = [*self.scores.controls.items(), *self.scores.unclipped.items()]
        row = self.scores.row
        differences = [self.units[row[one]] - self.units[row[other]] for one, other in pairs]
        rows = [(*pair, level) for pair in pairs for level in self.levels]
        tests = self.metric.compare(np.reshape(differences, (len(rows), self.units.shape[2])))
        frame = pd.DataFrame(rows, columns=["method", "rival", "level"]).join(tests)
        return frame.dropna(subset=self.metric.gap)

    def crossed(self, other: Sweep) -> Floats:
        """The mean on the working scale, with shape (rows, this dial's levels, the other's levels)."""
        both = self.members[:, None] & other.members
        with np.errstate(invalid="ignore"):
            return np.where(both, self.metric.scenario_means[:, None, None], 0).sum(-1) / both.sum(-1)


def find_sweeps(scores: ScoreArray, legend: Legend, metric: MetricRecord) -> list[Sweep]:
    """Find every setting with two or more levels. Context scenarios are left out."""
    found = [*_of_scenarios(scores), *_of_methods(scores)]
    return [sweep for each in found if (sweep := Sweep(scores, legend, metric, *each)).methods]


def main_sweeps(sweeps: list[Sweep]) -> list[Sweep]:
    """The numeric sweeps, pooled where they can be, if they are few and span all the study's scenarios."""
    pooled = {each.name for each in sweeps if each.group == POOLED}
    found = [
        each
        for each in sweeps
        if each.numeric and (each.group == POOLED or each.of_method or each.name not in pooled)
    ]
    if not 0 < len(found) <= _MAIN_SWEEPS:
        return []
    scores, spanned = found[0].scores, np.any([each.members.any(axis=0) for each in found], axis=0)
    scored = [each for each in found if each.curves["outcome"].notna().any()]
    whole = spanned[scores.judged & ~_thin(scores)].all()
    return sorted(scored, key=lambda each: not each.rule_users) if whole else []


def _thin(scores: ScoreArray) -> Flags:
    """The scenarios of groups that lack a level altogether. Pooled levels must hold the same groups."""
    groups = np.array([each.group for each in scores.manifest.scenarios])
    return np.isin(groups, groups[~scores.drawn.any(axis=1)])


_Found = tuple[str, str, list[Any], Flags, dict[str, list[str]]]


def _of_scenarios(scores: ScoreArray) -> Iterator[_Found]:
    """Dials that several groups sweep alike come pooled first, and then group by group."""
    levels: dict[tuple[str, str], dict[str, tuple[Any, Flags]]] = {}
    for position, scenario in enumerate(scores.manifest.scenarios):
        for name, value in scenario.sweep.items() if scores.judged[position] else ():
            empty = np.zeros(len(scores.scenarios), dtype=bool)
            found = levels.setdefault((scenario.group, name), {})
            found.setdefault(as_text(value), (value, empty))[1][position] = True
    each_group = [
        (group, name, [value for value, _ in found.values()], np.array([mask for _, mask in found.values()]))
        for (group, name), found in levels.items()
        if len(found) > 1
    ]
    pooled = []
    for name in dict.fromkeys(name for _, name, _, _ in each_group):
        same = [each for each in each_group if each[1] == name]
        if len(same) > 1 and all(values == same[0][2] for _, _, values, _ in same):
            members = np.any([members for *_, members in same], axis=0) & ~_thin(scores)
            pooled += [(POOLED, name, same[0][2], members)] if members.any() else []
    if scores.manifest.unit == "family":
        # A claim needs many families, each at every level. A dial that is a tag is in the breakdown.
        tags = {tag for each in scores.manifest.scenarios for tag in each.tags}
        merged = {*tags, *(name for _, name, _, _ in pooled)}
        pooled = [each for each in pooled if each[1] not in tags or not isinstance(each[2][0], str)]
        each_group = [
            each
            for each in each_group
            if each[1] not in merged and len({frozenset(scores.families[mask]) for mask in each[3]}) == 1
        ]
    for group, name, values, members in [*pooled, *each_group]:
        yield group, name, values, members, {label: [label] * len(values) for label in scores.rows}


def _of_methods(scores: ScoreArray) -> Iterator[_Found]:
    """A curve for each setting of the method's other swept parameters, over all the scenarios."""
    methods = scores.manifest.methods
    for group, name in dict.fromkeys((each.group, name) for each in methods for name in each.sweep):
        values: dict[str, Any] = {}
        curves: dict[str, dict[str, str]] = {}
        for method in [each for each in methods if each.group == group and name in each.sweep]:
            level = as_text(method.sweep[name])
            values[level] = method.sweep[name]
            rest = ", ".join(f"{key}={as_text(value)}" for key, value in method.sweep.items() if key != name)
            curves.setdefault(f"{group}[{rest}]" if rest else group, {})[level] = method.label
        series = {
            key: [rows[each] for each in values] for key, rows in curves.items() if len(rows) == len(values)
        }
        if len(values) > 1 and series:
            series |= {label: [label] * len(values) for label in scores.manifest.references}
            yield group, name, list(values.values()), np.tile(scores.judged, (len(values), 1)), series
