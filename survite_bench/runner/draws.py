"""Split a draw into what a method may see and what only the scorer may, and give each part its key."""

from __future__ import annotations

import zlib
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats, Integers
from survite_bench.core.data import SurvivalData
from survite_bench.core.dataset import Draw
from survite_bench.core.errors import InputError
from survite_bench.core.prior import PriorKnowledge
from survite_bench.core.randomised import RandomisedTruth
from survite_bench.metrics.factual import scoring_times
from survite_bench.plugins import builtin, usage
from survite_bench.plugins.registry import blaming
from survite_bench.runner.plan import PlannedMethod, PlannedScenario
from survite_bench.runner.store import Entry, PlannedDraw, Store, digest_parts
from survite_bench.runner.workers.job import Job, Task
from survite_bench.seeds import derive
from survite_bench.studies.record import FORMAT_VERSION


def first_replicate(scenario: PlannedScenario, study_seed: int, project: Path) -> Replicate:
    """Make a scenario's first draw, and complete its record with the draw's summary and the user's files."""
    record = scenario.record
    if record.dataset in builtin.DATASETS:
        draw = Replicate(scenario, 0, study_seed)
    else:
        with usage.recording((project, record.name), project, *scenario.plugin.companions()) as code:
            scenario.plugin.load()
            draw = Replicate(scenario, 0, study_seed)
        record.code |= {
            name: held for name, held in code.items() if not name.startswith(("library:", "survite_bench:"))
        }
    with blaming(f"Data set {record.dataset}"):
        record.summary, record.resemblance = scenario.dataset.summary, scenario.dataset.resemblance()
    record.first_draw = draw.profile
    return draw


def require_held_out(draw: Draw) -> None:
    """Raise unless the test rows are distinct patients whom no method sees in training or validation."""
    seen_rows = np.concatenate([draw.train_rows, draw.validation_rows]).astype(int)
    positions = np.arange(len(draw.data))
    seen, test = positions[seen_rows], positions[draw.test_rows]
    if shared := np.isin(test, seen).sum():
        raise InputError(f"{shared} of the {len(test)} test rows are training or validation rows too.")
    if len(np.unique(test)) < len(test):
        raise InputError("The test rows name a row more than once.")
    # Discrete data has equal rows by chance, but then as often within the training rows.
    data = draw.data
    if len(test) and np.isin(data.time[test], data.time[seen]).mean() > 0.5:
        rows = pd.util.hash_pandas_object(data.X.set_index([data.time, data.treatment]))
        copied = rows.iloc[test].isin(rows.iloc[seen]).mean()
        if copied > 0.5 + rows.iloc[seen].duplicated(keep=False).mean():
            raise InputError(f"{copied:.0%} of the test rows are copies of training or validation rows.")


class Replicate:
    """One draw of one scenario."""

    def __init__(self, scenario: PlannedScenario, replicate: int, study_seed: int) -> None:
        self.scenario, self.replicate = scenario.record, replicate
        seed, estimand = study_seed + replicate, scenario.record.estimand
        try:
            with blaming(f"Data set {self.scenario.dataset}"):
                self.draw = draw = scenario.dataset.sample(seed)
                require_held_out(draw)
                draw.train.require_events()
                estimand.require_support(draw.train)
                self.knowledge = draw.prior.labels(draw.data.X)[draw.test_rows]
                if isinstance(draw.truth, RandomisedTruth) != self.scenario.is_trial:
                    raise InputError("A RandomisedTrial, and no other data set, gives a RandomisedTruth.")
                if isinstance(draw.truth, RandomisedTruth):
                    target = draw.truth.pseudo_outcome(estimand)[draw.test_rows]
                    self.pseudo_outcome, self.effect = target, np.full(len(target), np.nan)
                else:
                    self.effect = target = np.asarray(draw.truth.effect(estimand, draw.test_rows))
            rows = len(draw.test)
            if not rows or target.shape != (rows,) or not np.isfinite(target).all():
                raise InputError("The generator must give test rows, each with one finite true effect.")
        except InputError as error:
            raise InputError(f"Scenario {self.scenario.name!r}, replicate {replicate}: {error}") from None
        self.task = Task(
            draw.train,
            draw.validation if len(draw.validation_rows) else None,
            draw.test.X,
            estimand,
            draw.prior,
            derive(seed, "method"),
            scoring_times(draw.train.time, estimand.truncation_time),
        )

    def job(self, method: PlannedMethod) -> Job:
        """Give a method its task, which holds no truth and no test outcome."""
        return replace(method.job, task=replace(self.task, prior=self._prior(method)))

    def _prior(self, method: PlannedMethod) -> PriorKnowledge | None:
        if method.record.withhold_prior:
            return PriorKnowledge()
        return self.draw.prior if method.record.uses_prior else None

    def key(self, method: PlannedMethod) -> str:
        """Hash all that can change the method's predictions, apart from its code, which each cell records.

        The prior is left out for a method that does not use it, so a coverage sweep fits that once.
        """
        prior = self._prior(method)
        rules = None if prior is None else prior.model_dump_json()
        return digest_parts(FORMAT_VERSION, method.identity, self._seen, rules)

    @cached_property
    def _seen(self) -> str:
        task = self.task
        parts = [*_parts(task.train), *_parts(self.draw.validation), *_columns(task.test_covariates)]
        # Curves are stored for the arm that each test patient received.
        return digest_parts(*parts, self.draw.test.treatment, task.estimand.model_dump(), task.seed)

    @cached_property
    def truth(self) -> Entry:
        """All that scoring needs, so that a run folder opens without its generators."""
        draw, estimand = self.draw, self.scenario.estimand
        outcomes = estimand.of_times(draw.truth.potential_times[draw.test_rows])
        spread = float(self.effect.std())
        arrays = {
            "row": np.asarray(draw.test_rows),
            "effect": self.effect,
            "realised": outcomes[:, 1] - outcomes[:, 0],
            "knowledge": self.knowledge,
            "time": draw.test.time,
            "event": draw.test.event,
            "curve_times": self.task.curve_times,
        }
        if self.scenario.is_trial:
            arrays["pseudo_outcome"] = self.pseudo_outcome
        metadata = {
            "spread": spread if spread > 1e-9 * outcomes.mean() else 0.0,
            "outcome_range": float(estimand.of_times(np.array([np.inf]))[0]),
        }
        return Entry(metadata, arrays)

    @cached_property
    def truth_key(self) -> str:
        """The key of the truth and the test covariates."""
        return digest_parts(self.truth.metadata, *self.truth.arrays.values(), *_columns(self.draw.test.X))

    def keep_truth(self, store: Store) -> None:
        """Store the truth, with the test covariates for metrics of subgroups, unless it is there."""
        if store.read(self.truth_key, with_arrays=False) is None:
            X = self.draw.test.X
            # Parquet holds one type a column.
            mixed = [name for name in X if pd.api.types.infer_dtype(X[name]).startswith("mixed")]
            table = np.frombuffer(X.astype(dict.fromkeys(mixed, "string")).to_parquet(), dtype=np.uint8)
            store.write(self.truth_key, Entry(self.truth.metadata, self.truth.arrays | {"covariates": table}))

    @cached_property
    def profile(self) -> dict[str, float | int | None]:
        """The draw's summaries, by which runs on different machines tell whether they drew the same data."""
        draw, propensity = self.draw, self.draw.truth.propensity
        numbers = draw.train.X.select_dtypes("number").to_numpy(dtype=float, na_value=0.0)
        simulated = not self.scenario.is_trial
        return {
            "train_rows": len(draw.train_rows),
            "test_rows": len(draw.test_rows),
            "covariates": draw.data.X.shape[1],
            "treated_share": float(draw.data.treatment.mean()),
            "censored_share": float(1 - draw.data.event.mean()),
            "poor_overlap_share": float(((propensity < 0.1) | (propensity > 0.9)).mean()),
            "effect_mean": float(self.effect.mean()) if simulated else None,
            "effect_sd": self.truth.metadata["spread"] if simulated else None,
            "covered_share": float((self.knowledge != 0).mean()),
            "mean_time": float(draw.train.time.mean()),
            # Weighted by position, so that another split or order of the same rows differs.
            "covariate_checksum": float(
                np.log1p(np.abs(numbers)).sum(axis=1) @ np.linspace(0, 1, len(numbers))
            ),
            **_checksums(draw, np.nan_to_num(self.effect), self.knowledge),
            **({} if simulated else {"pseudo_outcome_checksum": _checksum(self.pseudo_outcome)}),
            "prior_coverage": draw.achieved.get("prior_coverage"),
            "prior_error": draw.achieved.get("prior_error"),
        }

    def planned(self, methods: list[PlannedMethod]) -> PlannedDraw:
        """Make the draw's entry in the plan."""
        return PlannedDraw(
            scenario=self.scenario.name,
            replicate=self.replicate,
            profile=self.profile,
            truth=self.truth_key,
            cells={method.record.label: self.key(method) for method in methods},
        )


def _checksums(draw: Draw, effect: Floats, knowledge: Integers) -> dict[str, float]:
    """Sum every number with a weight for its place, and hash all that is discrete, text included."""
    data = draw.data.take(np.concatenate([draw.train_rows, draw.validation_rows, draw.test_rows]).astype(int))
    numeric = data.X.select_dtypes("number")
    numbers = np.r_[numeric.to_numpy(dtype=float, na_value=-0.123).ravel(), data.time, effect]
    texts = [list(data.X.columns), *(data.X[name].astype(str) for name in data.X if name not in numeric)]
    flags = np.r_[data.treatment, data.event, knowledge].astype(np.int8).tobytes()
    return {
        "data_checksum": _checksum(np.arcsinh(np.clip(numbers, -1e300, 1e300))),
        "label_checksum": zlib.crc32("\n".join(map("\t".join, texts)).encode(errors="replace") + flags),
    }


def _checksum(numbers: Floats) -> float:
    # The norm keeps the sum far from 0, where a relative tolerance would mean nothing.
    return float(numbers @ np.cos(np.arange(len(numbers))) + 4 * np.linalg.norm(numbers))


def _parts(data: SurvivalData) -> list[Any]:
    return [*_columns(data.X), data.treatment, data.time, data.event]


def _columns(X: pd.DataFrame) -> list[Any]:
    parts: list[Any] = [list(X.columns), list(map(str, X.dtypes))]
    for _, column in X.items():
        values = column.to_numpy()
        parts.append(pd.util.hash_array(values) if values.dtype == object else values)
    return parts
