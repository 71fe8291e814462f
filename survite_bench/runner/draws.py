"""Make a draw, check it, and split it into what a method may see and what only the scorer may."""

from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats, Integers
from survite_bench.core.data import SurvivalData
from survite_bench.core.dataset import Dataset
from survite_bench.core.errors import InputError, Unavailable
from survite_bench.core.randomised import RandomisedTruth
from survite_bench.metrics.factual import scoring_times
from survite_bench.plugins.registry import blaming
from survite_bench.runner.profiles import profile
from survite_bench.runner.store import Entry, PlannedDraw, digest_parts
from survite_bench.runner.workers.job import Task
from survite_bench.seeds import derive
from survite_bench.studies.record import ScenarioRecord

FIRST_ROW_NAME = 10**8


class Replicate:
    """One draw of one scenario. It raises `Unavailable` if the draw is too thin to use."""

    def __init__(self, scenario: ScenarioRecord, dataset: Dataset, replicate: int, study_seed: int) -> None:
        self.scenario, self.replicate = scenario, replicate
        seed, estimand = study_seed + replicate, scenario.estimand
        try:
            with blaming(f"Data set {scenario.dataset}"):
                self.draw = draw = dataset.sample(seed)
                draw.require_held_out()
                estimand.require_defined(draw.train)
                self._require_enough(draw.train)
                self.knowledge = draw.prior.labels(draw.data.X)[draw.test_rows]
                if isinstance(draw.truth, RandomisedTruth) != scenario.is_trial:
                    raise InputError("A RandomisedTrial, and no other data set, gives a RandomisedTruth.")
                if isinstance(draw.truth, RandomisedTruth):
                    self.target = draw.truth.pseudo_outcome(estimand)[draw.test_rows]
                else:
                    self.target = np.asarray(draw.truth.effect(estimand, draw.test_rows))
            rows = len(draw.test)
            if not rows or self.target.shape != (rows,) or not np.isfinite(self.target).all():
                raise InputError("The generator must give test rows, each with one finite true effect.")
        except InputError as error:
            raise type(error)(f"Scenario {scenario.name!r}, replicate {replicate}: {error}") from None
        self.task = Task(
            draw.train,
            draw.validation if len(draw.validation_rows) else None,
            draw.test.X,
            estimand,
            draw.prior,
            derive(seed, "method"),
            scoring_times(draw.train.time, estimand.truncation_time),
        )

    def _require_enough(self, train: SurvivalData) -> None:
        if not all(train.event[train.treatment == arm].any() for arm in (0, 1)):
            raise Unavailable(f"An arm has no event among the {len(train)} training rows. Raise `n`.")
        try:
            self.scenario.estimand.require_support(train)
        except InputError as error:
            raise Unavailable(f"{error} Shorten it, or raise `n`.") from None

    @cached_property
    def truth(self) -> Entry:
        """All that scoring needs but the covariates, so that a run folder opens without its generators."""
        draw, estimand, is_trial = self.draw, self.scenario.estimand, self.scenario.is_trial
        outcomes = estimand.of_times(draw.truth.potential_times[draw.test_rows])
        arrays = {
            "row": np.asarray(draw.test_rows),
            "effect": np.full(len(self.target), np.nan) if is_trial else self.target,
            "realised": outcomes[:, 1] - outcomes[:, 0],
            "knowledge": self.knowledge,
            "time": draw.test.time,
            "event": draw.test.event,
            "curve_times": self.task.curve_times,
        } | ({"pseudo_outcome": self.target} if is_trial else {})
        spread = float(arrays["effect"].std())
        metadata = {
            "spread": spread if spread > 1e-9 * outcomes.mean() else 0.0,
            "outcome_range": float(estimand.of_times(np.array([np.inf]))[0]),
            "competing": estimand.competing,
        }
        return Entry(metadata, arrays)

    def stored_truth(self) -> Entry:
        """Give the truth with the test covariates, for metrics of subgroups."""
        X = self.draw.test.X
        # Parquet holds one type a column.
        mixed = [name for name in X.select_dtypes(object) if pd.api.types.infer_dtype(X[name])[:5] == "mixed"]
        table = (X.astype(dict.fromkeys(mixed, "string")) if mixed else X).to_parquet()
        return Entry(self.truth.metadata, self.truth.arrays | {"covariates": np.frombuffer(table, np.uint8)})

    def to_store(self, arrays: dict[str, Floats]) -> dict[str, Floats]:
        """Keep, of each patient's two predicted curves, the one for the treatment that they received.

        Under competing risks keep neither, since the factual metrics would take that event for censoring.
        """
        kept, treatment = dict(arrays), self.draw.test.treatment
        if (curves := kept.pop("survival", None)) is not None and not self.task.estimand.competing:
            kept["survival"] = curves[treatment, np.arange(len(treatment))]
        return kept

    @property
    def row_names(self) -> Integers:
        """The numbers that an export gives the draw's rows: their positions, plus a hash of the draw.

        Predictions that carry them cannot be taken for another draw's or another estimand's. The hash is the
        same on any machine, and the numbers fit in 32 bits.
        """
        summary = self.planned.profile
        checksums = [summary["label_checksum"], f"{summary['data_checksum']:.4e}"]
        settings = [self.scenario.version, self.scenario.params, str(self.task.estimand), self.task.seed]
        first = FIRST_ROW_NAME + int(digest_parts(*checksums, *settings), 16) % (19 * FIRST_ROW_NAME)
        return first + np.arange(len(self.draw.data))

    @cached_property
    def planned(self) -> PlannedDraw:
        """The draw's entry in the plan, with no cell yet."""
        draw, test_covariates = self.draw, _columns(self.draw.test.X)
        seen = [part for data in (draw.train, draw.validation) for part in _parts(data)]
        # Curves are stored for the arm that each test patient received.
        seen += [*test_covariates, draw.test.treatment, self.task.estimand.model_dump(), self.task.seed]
        return PlannedDraw(
            scenario=self.scenario.name,
            replicate=self.replicate,
            profile=profile(draw, self.truth),
            truth=digest_parts(self.truth.metadata, *self.truth.arrays.values(), *test_covariates),
            inputs=digest_parts(*seen),
            rules=digest_parts(draw.prior.model_dump_json()),
        )


def _parts(data: SurvivalData) -> list[Any]:
    return [*_columns(data.X), data.treatment, data.time, data.event, data.competing]


def _columns(X: pd.DataFrame) -> list[Any]:
    parts: list[Any] = [list(X.columns), list(map(str, X.dtypes))]
    for _, column in X.items():
        values = column.to_numpy()
        parts.append(pd.util.hash_array(values) if values.dtype == object else values)
    return parts
