"""One metric on a scale where scenarios with unlike units can be averaged, and methods compared."""

from __future__ import annotations

import math
import re
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.render.table import Column
from survite_bench.render.text import capitalised, counted, fixed, p_value, significant
from survite_bench.report import statistics
from survite_bench.report.scores import HEADLINE, SELECTION_HEADLINE, TRIAL_HEADLINE, ScoreArray
from survite_bench.report.statistics import MINIMUM_UNITS, Intervals, Tests, average
from survite_bench.studies.record import MetricRecord

# Among several scenarios, a cell counts as at most BOUND times its scale, and a ratio as at least 1 / BOUND.
BOUND = 10
# What an infinite score counts as, so that sums and squares stay finite.
_HUGE = 1e30
_DEFINITIONS = {
    HEADLINE: "PEHE is the root mean squared error of individual effects. Relative PEHE is 1 for the best "
    "constant effect, and lower is better.",
    TRIAL_HEADLINE: "Gain estimates how far the mean squared error of individual effects is below that of "
    "predicting no effect, in squared {unit}; higher is better.",
    SELECTION_HEADLINE: "Excess error is the root mean squared error of individual effects (PEHE), over that "
    "of the truly best candidate. Lower is better, and only a mixture of candidates can be below 1.",
}
_GAIN_UNITS = {"rmst": "per cent of the horizon, the time up to which survival is counted"}
_SCALES = {
    "scaled": "in standard deviations of the true effect",
    "relative": "relative to the reference rows",
}


def ratio(value: float) -> str:
    """A ratio of errors, to three decimals while that is short."""
    return fixed(3)(value) if 0 < value < 10 else significant(value)


def without_target(record: MetricRecord) -> MetricRecord:
    """A metric as its own values. If it has a target, neither direction of those is better."""
    return record if record.target is None else record.model_copy(update={"target": None, "better": None})


class PooledMetric:
    """A metric over some of a run's scenarios.

    Parameters
    ----------
    scenarios : bool array of shape (scenarios,), optional
        By default, all that are judged.
    absolute, bounded : bool, optional
        Whether values keep their unit, and whether each cell's pull is bounded. By default one scenario is
        absolute, and several are bounded.

    Attributes
    ----------
    ratios : bool
        Whether the working scale is the log, so that methods are compared by ratios and not by differences.
    sign : int
        -1 if higher is better, and otherwise 1.
    better, worse : str
        The outcomes of a decided test. They are "lower" and "higher" if neither direction is better.
    used : bool array of shape (scenarios,)
        Those of `scenarios` in which the metric exists and can be pooled.
    own, cells : arrays of shape (rows, scenarios, replicates)
        Values on the working scale. `own` keeps each scenario's unit. `cells` is divided by `divisor` and
        bounded, and is NaN outside `used`.
    clipped : bool array of the same shape
        The cells that the bound moved.
    families : list of str
        Those of the used scenarios, sorted so that the scenarios' order cannot change a resampled test.
    by_family : bool
        Whether the independent unit is the family. Otherwise it is the replicate.
    unit, place : str
        That unit in a word, and what the scenarios are broken down by.
    overlap : float
        How far those units share patients, as `statistics` takes it.
    claims : bool
        Whether the run is finished, with enough units to call a comparison decided.
    """

    def __init__(
        self,
        scores: ScoreArray,
        record: MetricRecord,
        scenarios: Flags | None = None,
        *,
        absolute: bool | None = None,
        bounded: bool | None = None,
    ) -> None:
        self.scores, self.record, self.name = scores, record, record.name
        self.scenarios = scores.judged if scenarios is None else scenarios
        single = self.scenarios.sum() == 1
        self.ratios = record.pooling == "geometric" and record.target is None
        self.sign = -1 if record.better == "higher" and record.target is None else 1
        self.directed = record.better is not None or record.target is not None
        self.better, self.worse = ("better", "worse") if self.directed else ("lower", "higher")

        values = np.clip(scores.values(self.name), -_HUGE, _HUGE)
        values = values if record.target is None else np.abs(values - record.target)
        self.own = statistics.logarithm(values) if self.ratios else values
        self.scale, self.divisor = self._divisor(values, single if absolute is None else absolute)
        self.used = self.scenarios & scores.applies(self.name) & ~np.isnan(average(self.divisor))
        cells = np.where(self.used[:, None], self.own / self.divisor, np.nan)

        self.limit = limit = self._limit() if (not single if bounded is None else bounded) else math.inf
        self.clipped = np.abs(cells) > limit
        self.clipped[np.array(scores.rows) == "oracle"] = False
        self.cells = np.where(self.clipped, np.clip(cells, -limit, limit), cells)

        self.families = sorted(set(scores.families[self.used].tolist()))
        self._members = (scores.families[:, None] == np.array(self.families, dtype=str)).astype(float)
        self.by_family = scores.manifest.unit == "family" and len(self.families) > 1
        self.unit, self.place = ("cohort", "cohort") if self.by_family else ("replicate", "scenario")
        self.overlap = 0.0 if self.by_family else scores.overlap
        self.units = (
            len(self.families) if self.by_family else int(scores.drawn[self.scenarios].any(axis=0).sum())
        )
        self.claims = scores.finished and self.units >= MINIMUM_UNITS

    def _divisor(self, values: Floats, absolute: bool) -> tuple[str, Floats]:
        """The scale in words, and what each draw is divided by. No method's scores enter it."""
        scores, ones = self.scores, np.ones(values.shape[1:])
        if absolute or self.record.pooling not in _SCALES:
            return "", ones
        if self.record.pooling == "scaled" and not scores.manifest.real_outcomes:
            spread = (scores.values("pehe") / scores.values(HEADLINE).clip(1e-300))[
                scores.row[scores.baseline]
            ]
            return _SCALES["scaled"], np.where(scores.varies[:, None], spread, np.nan)
        size = average(average(np.abs(values[len(scores.methods) :]), axis=0))
        if not (size > 0).any():
            return "", ones
        return _SCALES["relative"], np.where(size > 0, size, np.nan)[:, None] * ones

    def _limit(self) -> float:
        if self.ratios:
            return math.log(BOUND)
        if self.scale:
            return BOUND
        return math.inf if self.record.target is None else BOUND * max(1, abs(self.record.target))

    def per_family(self, cells: Floats) -> Floats:
        """Average the last two axes, of scenarios and replicates, into one of families."""
        means = average(cells)
        with np.errstate(invalid="ignore"):
            return np.asarray(np.nan_to_num(means) @ self._members / (~np.isnan(means) @ self._members))

    @cached_property
    def plain(self) -> PooledMetric:
        """The metric's own values, where this holds their distances from a target."""
        if self.record.target is None:
            return self
        return PooledMetric(self.scores, without_target(self.record), self.scenarios)

    @cached_property
    def scenario_means(self) -> Floats:
        """Each row's mean cell in each scenario in which it lacks none."""
        return average(self.scores.complete(self.cells))

    def per_unit(self, cells: Floats) -> Floats:
        """Average the last two axes into one of independent units. A replicate's scenarios share a seed."""
        return self.per_family(cells) if self.by_family else average(cells, axis=-2)

    def estimate(self, units: Floats, *, replicates: bool = False) -> Intervals:
        """Means and 95% intervals over a last axis of units or `replicates`, back from the working scale."""
        overlap = self.scores.overlap if replicates else self.overlap
        return (statistics.geometric if self.ratios else statistics.arithmetic)(units, overlap)

    def restored(self, values: Floats) -> Floats:
        """Means or differences, back from the working scale."""
        return np.exp(values) * (values > math.log(2 * statistics.FLOOR)) if self.ratios else values

    def test(self, differences: Floats, *, families: bool = False) -> Tests:
        """Test one family of differences, of shape (comparisons, units or `families`). Few decide nothing."""
        tests = statistics.paired_tests(differences, 0.0 if families else self.overlap)
        enough = (~np.isnan(differences)).sum(axis=1) >= MINIMUM_UNITS
        return tests._replace(sign=tests.sign * (enough & self.claims))

    def outcomes(self, signs: Integers) -> list[str]:
        """The words for the signs of decided differences in loss."""
        return [("undecided", self.worse, self.better)[sign] for sign in signs]

    def compare(self, differences: Floats, *, families: bool = False) -> pd.DataFrame:
        """Tabulate `test`: each gap with its own interval, its p-values, and its outcome."""
        differences = statistics.without_rounding(differences)
        p_value, p_adjusted, sign = self.test(differences, families=families)
        estimate = statistics.geometric if self.ratios else statistics.arithmetic
        gap, low, high = estimate(differences, 0.0 if families else self.overlap)
        columns = {self.gap: gap, "low": low, "high": high, "p_value": p_value, "p_adjusted": p_adjusted}
        return pd.DataFrame(columns | {"outcome": np.array(self.outcomes(self.sign * sign), dtype=object)})

    @property
    def replicates_decide(self) -> bool:
        """Whether enough replicates would decide any difference. They add no cohorts or patients."""
        return not (self.by_family or self.overlap)

    @property
    def key(self) -> str:
        """The name of the column that holds its scores."""
        return self.name if self.record.target is None else f"{self.name}_distance"

    @property
    def gap(self) -> str:
        """The name of the column that holds a comparison."""
        return "ratio" if self.ratios else "difference"

    @property
    def noun(self) -> str:
        """Its short name within a sentence."""
        words = re.sub(r"\b(pehe|ate|autoc)\b", lambda word: word[0].upper(), self.name.replace("_", " "))
        words = {"brier": "Brier score", "true AUTOC": "AUTOC"}.get(words, words)
        return words if self.record.target is None else f"distance of {words} from {self.record.target:g}"

    @property
    def title(self) -> str:
        """Its short name as a heading."""
        return capitalised(self.noun)

    @property
    def direction(self) -> str:
        """Which way is better, in words."""
        if not self.directed:
            return "neither direction is better"
        return f"{'lower' if self.sign > 0 else 'higher'} is better"

    @property
    def definition(self) -> str:
        """A sentence that says what the scores are."""
        if self.name in _DEFINITIONS:
            kinds = {each.estimand.kind for each in self.scores.manifest.scenarios}
            units = {_GAIN_UNITS.get(kind, "percentage points") for kind in kinds}
            return _DEFINITIONS[self.name].format(unit=" or ".join(sorted(units)))
        title = self.record.title.rstrip(".")
        distance = "" if self.record.target is None else f", as a distance from {self.record.target:g}"
        return f"{title}{distance}{', ' * bool(self.scale)}{self.scale}: {self.direction}."

    @property
    def why_no_claims(self) -> str:
        """Why nothing is called decided."""
        if not self.scores.finished:
            return "the run is unfinished"
        return f"the run has {counted(self.units, self.unit)}, and a claim takes {MINIMUM_UNITS}"

    def format(self, value: float) -> str:
        """A score or a comparison as text."""
        return ratio(value) if self.ratios else significant(value)

    def column(self, key: str, title: str, prefix: str = "", **settings: Any) -> Column:
        """A column of scores or comparisons, whose intervals are in `prefix` + ``low`` and ``high``."""
        return Column(key, title, self.format, interval=(f"{prefix}low", f"{prefix}high"), **settings)

    def test_columns(self) -> list[Column]:
        """The columns of a comparison: its outcome where one may be claimed, its size, and its p-value."""
        size = self.column(self.gap, f"{self.gap.capitalize()} (95% interval)")
        adjusted = Column("p_adjusted", "Corrected p", p_value, missing="")
        return [Column.text("outcome", "Outcome"), size, adjusted] if self.claims else [size]
