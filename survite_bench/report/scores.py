"""A run's scores as arrays of shape (rows, scenarios, replicates)."""

from collections.abc import Collection, Iterable
from functools import cached_property

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.metrics import effects
from survite_bench.plugins.builtin import SIMULATION_METRICS
from survite_bench.report.statistics import FLOOR
from survite_bench.studies.record import MetricRecord, RunRecord

HEADLINE = "relative_pehe"
TRIAL_HEADLINE = "gain"
SELECTION_HEADLINE = "excess_error"
BASELINES = {"constant": "best constant", "zero": "prediction of no effect", "random_pick": "random pick"}


class ScoreArray:
    """The cells of a run, laid out so that methods pair up draw by draw.

    Parameters
    ----------
    kept : collection of str, optional
        The methods to show, by default all. The others still count in every test.
    dropped_scenarios : int
        How many of the run's scenarios the record has lost since.
    named : collection of str, optional
        The rows that the user asked for by name.

    Attributes
    ----------
    methods, rows, scenarios : list of str
        `rows` is the methods followed by the references. `row` gives a label's position.
    untuned, unclipped : dict
        For a tuned or clipped row, the row that is otherwise the same.
    twins : list of str
        The kept rows that are another kept row with tuning, unless they are the focus or were `named`.
    controls : dict
        For each row that learns from rules, its own clipped control, if the run has it.
    informed : list of str
        The rows that were given rules, to learn from or to be clipped to.
    baseline, headline, kind : str
        The reference that methods are tested against, the default metric, and the word for a row.
    overlap : float
        How far replicates share patients, as `statistics` takes it.
    families : array of shape (scenarios,)
    metrics : dict of MetricRecord
        By name, each with its pooling.
    status : array of shape (rows, scenarios, replicates)
        Empty where a cell has not run.
    ok : bool array of the same shape
    drawn : bool array of shape (scenarios, replicates)
        False where the generator could not make the draw, so that every method was skipped.
    judged : bool array of shape (scenarios,)
        False for scenarios that are only context for someone else's published figures.
    varies : bool array of shape (scenarios,)
        Whether the true effect varies in every draw, so that relative PEHE exists.
    finished : bool
        Whether every cell has run, with any status.
    """

    def __init__(
        self,
        record: RunRecord,
        kept: Collection[str] = (),
        dropped_scenarios: int = 0,
        named: Collection[str] = (),
    ) -> None:
        self.record, self.dropped_scenarios = record, dropped_scenarios
        self.manifest = manifest = record.manifest
        self.has_rules = bool(record.draws.empty or record.draws["covered_share"].any())
        # If no draw revealed a rule, no method was given prior knowledge, whatever it asked for.
        self.records = {
            each.label: each if self.has_rules else each.model_copy(update={"uses_prior": False})
            for each in manifest.methods
        }
        self.methods = list(self.records)
        self.kept = [label for label in self.methods if not kept or label in kept]
        self.untuned, self.unclipped = self.without(tuning_trials=0), self.without(impose_prior=False)
        tuned = [label for label in self.kept if self.untuned.get(label) in self.kept]
        self.twins = [label for label in tuned if label not in (*manifest.focus, *named)]
        users = [each for each in self.records.values() if each.uses_prior and not each.impose_prior]
        self.controls = {each.label: own.label for each in users if (own := manifest.control_of(each))}
        given = [each.label for each in self.records.values() if each.uses_prior or each.impose_prior]
        self.informed = given if self.has_rules else []
        self.rows = [*self.methods, *manifest.references]
        self.baseline = manifest.baseline
        simulated, self.kind = (SELECTION_HEADLINE, "selector") if manifest.selects else (HEADLINE, "method")
        self.headline = TRIAL_HEADLINE if manifest.real_outcomes else simulated
        held_out = max(scenario.held_out_share for scenario in manifest.scenarios)
        self.overlap = held_out / (1 - held_out)
        self.row = {label: position for position, label in enumerate(self.rows)}
        self.scenarios = [scenario.name for scenario in manifest.scenarios]
        self.families = np.array([scenario.family for scenario in manifest.scenarios])
        self.metrics = {metric.name: _with_pooling(metric) for metric in manifest.metrics}
        cells = pd.MultiIndex.from_product([self.rows, self.scenarios, range(manifest.replicates)])
        self._cells = record.scores.set_index(["method", "scenario", "replicate"]).reindex(cells)
        shape = (len(self.rows), len(self.scenarios), manifest.replicates)
        self.status = self._cells["status"].astype(object).to_numpy(na_value="").reshape(shape).astype(str)
        self.ok = self.status == "ok"
        skipped = (self.status[: len(self.methods)] == "skipped").all(axis=0)
        self.drawn = ~(skipped & (self.status[self.row[self.baseline]] == ""))
        self._values: dict[str, Floats] = {}

        published = np.array([each.tags.get("split") == "published" for each in manifest.scenarios])
        self.judged = ~published | (manifest.context is None)
        self.varies = self.applies(HEADLINE)
        self.finished = record.missing_cells == 0

    def positions(self, labels: Iterable[str]) -> Integers:
        """Where these rows are."""
        return np.array([self.row[label] for label in labels], dtype=int)

    def without(self, **off: int | None) -> dict[str, str]:
        """For each row that has this setting on, the row that is the same without it, if the run has one."""
        rows = self.records.values()
        plain = {e.label: e.model_copy(update=off) for e in rows if getattr(e, *off)}
        return {
            label: other.label
            for label, each in plain.items()
            for other in reversed(rows)
            if each.name == other.name and each.is_same_row(other)
        }

    def tagged(self, name: str, among: Flags) -> dict[str, Flags]:
        """Those of some scenarios that have each value of a tag, if it has two or more."""
        tags = np.array([each.tags.get(name, "") for each in self.manifest.scenarios])
        found = {str(tag): among & (tags == tag) for tag in dict.fromkeys(tags[among]) if tag}
        return found if len(found) > 1 else {}

    @cached_property
    def profiles(self) -> pd.DataFrame:
        """The mean of each number in the record's draws, with a row for each scenario."""
        draws = self.record.draws
        return draws.select_dtypes("number").groupby(draws.get("scenario", [])).mean().reindex(self.scenarios)

    def values(self, column: str) -> Floats:
        """A column of the scores. It is NaN where the cell is not ok, or the column does not apply."""
        if column not in self._values:
            values = self._cells.reindex(columns=[column]).to_numpy(dtype=float).reshape(self.ok.shape)
            # The best constant's ATE error is 0 but for rounding.
            self._values[column] = np.where(self.ok, np.where(np.abs(values) < FLOOR, 0.0, values), np.nan)
        return self._values[column]

    def complete(self, cells: Floats) -> Floats:
        """The cells, but NaN for all of a scenario in which a row lacks one.

        A mean over the remaining cells would reward a method for failing on the hard ones.
        """
        return np.where((np.isnan(cells) & self.drawn).any(axis=-1, keepdims=True), np.nan, cells)

    def applies(self, column: str) -> Flags:
        """The scenarios in which a metric exists for every draw.

        The references decide this, so that no method can move another's score. Where they never have a
        value, as for a metric of intervals, it is the scenarios in which some method has one.
        """
        present = ~np.isnan(self.values(column))
        scored, references = self.ok[self.row[self.baseline]], present[len(self.methods) :].any(axis=0)
        if not references.any():
            return np.asarray(present.any(axis=(0, 2)))
        return np.asarray(scored.any(axis=1) & (references | ~scored).all(axis=1))


def _with_pooling(metric: MetricRecord) -> MetricRecord:
    """Where none was recorded, a built-in metric has today's declaration, and any other the default."""
    if metric.pooling:
        return metric
    declared = (
        vars(getattr(effects, metric.name)) if metric.name in SIMULATION_METRICS else {"pooling": "relative"}
    )
    return metric.model_copy(update=declared)
