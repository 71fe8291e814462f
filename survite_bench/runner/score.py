"""Score stored predictions against the stored truth."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.core.errors import InputError
from survite_bench.core.prior import clip_to_rules
from survite_bench.metrics import Case, Metric
from survite_bench.metrics.factual import FactualScorer
from survite_bench.plugins import builtin
from survite_bench.plugins.fingerprint import digest_of, libraries
from survite_bench.plugins.registry import blaming, discover, pick
from survite_bench.runner import console
from survite_bench.runner.store import Entry, PlannedDraw, Store
from survite_bench.studies.record import TUNING_COLUMNS, Manifest, MethodRecord, RunRecord

CELL = ["scenario", "replicate", "method"]
TIMINGS = ["fit_seconds", "predict_seconds", "tuning_seconds"]
TEXTS = ["message", "traceback", "warnings"]
_LEADING = ["pehe", "relative_pehe", "ate_error", "realised_pehe"]
_EXAMPLE_ROWS = 200


def score(
    manifest: Manifest, plan: list[PlannedDraw], store: Store, project: Path, progress: bool = False
) -> RunRecord:
    """Make the run's tables, in the study's order, and add to the manifest the code that its cells used.

    A cell that is not stored gets no row. A metric that cannot be found here gets NaN.
    """
    names = [record.name for record in manifest.metrics]
    metrics = _load_metrics(names, project)
    columns = [*CELL, "status", *(name for name in _LEADING if name in names), TIMINGS[0]]
    columns += [name for name in (*names, *TIMINGS, *TEXTS) if name not in columns]
    position = {scenario.name: index for index, scenario in enumerate(manifest.scenarios)}
    plan = sorted(plan, key=lambda planned: (position[planned.scenario], planned.replicate))
    fingerprints = {record.name: record.fingerprint for record in manifest.metrics}
    rows, examples, trials = [], [], []
    for planned in console.slow("Scored draws:", plan, progress):
        truth = store.read(planned.truth)
        if truth is None:
            continue
        oracle = _oracle(truth, with_covariates=not metrics.keys() <= builtin.METRICS.keys())
        found = {label: _still_valid(row, fingerprints) for label, row in planned.borrowed.items()}
        for method, cell in _cells(manifest, planned, store):
            method.code |= cell.metadata.get("code", {})
            found[method.label] = dict(cell.metadata)
            if cell.metadata["status"] == "ok":
                case = _case(oracle, cell, method.impose_prior)
                found[method.label] |= _measure(case, metrics)
                if planned.replicate == 0 and not manifest.real_outcomes:
                    pairs = zip(case.true[:_EXAMPLE_ROWS], case.predicted, strict=False)
                    examples += [(planned.scenario, method.label, *pair) for pair in pairs]
        found = {method.label: found[method.label] for method in manifest.methods if method.label in found}
        for label in manifest.references:
            found[label] = {"status": "ok", **_measure(_reference(oracle, label), metrics)}
        for label, row in found.items():
            place = planned.scenario, planned.replicate, label
            rows.append((*place, *map(row.get, columns[3:])))
            for number, trial in enumerate(row.get("trials", ())):
                trials.append((*place, number, *map(trial.get, TUNING_COLUMNS[4:])))
    for method in manifest.methods:
        if method.code and not method.borrowed:
            method.fingerprint = digest_of(sorted(method.code.items()))
            manifest.versions |= libraries(method.code)
    return RunRecord(
        manifest,
        _table(rows, columns, numbers=[*names, *TIMINGS], texts=TEXTS),
        _profiles(plan),
        pd.DataFrame(examples, columns=["scenario", "method", "true", "predicted"]).astype(
            {"true": "float32", "predicted": "float32"}
        ),
        _table(trials, TUNING_COLUMNS, numbers=["loss", "seconds"], texts=["error"]),
        partial(_predictions, manifest, plan, Store(store.folder.absolute())),
    )


def _still_valid(borrowed: dict[str, Any], fingerprints: dict[str, str]) -> dict[str, Any]:
    """A borrowed row, less the values of plugin metrics that have been edited since they were computed."""
    measured_by = borrowed.get("measured_by", {})
    return borrowed | {name: None for name, held in measured_by.items() if held != fingerprints.get(name)}


def _table(rows: list[Any], columns: list[str], numbers: list[str], texts: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(numbers, float))
    table[texts] = table[texts].astype(object).where(table[texts].notna(), "")
    return table


def _load_metrics(names: list[str], project: Path) -> dict[str, Metric]:
    plugins, metrics = discover("metric", project), {}
    for name in [name for name in names if any(plugin.name == name for plugin in plugins)]:
        with blaming(f"Metric {name}"):
            metrics[name] = pick("metric", name, plugins).load()
    return metrics


def _cells(manifest: Manifest, planned: PlannedDraw, store: Store) -> Iterator[tuple[MethodRecord, Entry]]:
    for method in manifest.methods:
        if method.label not in planned.borrowed and (cell := store.cell(planned, method.label)):
            yield method, cell


def _predictions(manifest: Manifest, plan: list[PlannedDraw], store: Store) -> pd.DataFrame:
    """A row for each test patient of each successful cell that is stored, as `RunRecord.predictions`."""
    columns, parts = [*CELL, "row", "prediction", "truth"], []
    for planned in plan:
        if (truth := store.read(planned.truth)) is None:
            continue
        oracle = _oracle(truth, with_covariates=False)
        # Format 1 did not keep the rows' positions in their draw.
        rows = truth.arrays.get("row", np.arange(len(oracle.true)))
        for method, cell in _cells(manifest, planned, store):
            if cell.metadata["status"] == "ok":
                predicted = _case(oracle, cell, method.impose_prior).predicted
                values = planned.scenario, planned.replicate, method.label, rows, predicted, oracle.true
                parts.append(pd.DataFrame(dict(zip(columns, values, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def _profiles(plan: list[PlannedDraw]) -> pd.DataFrame:
    """A row a draw, as `RunRecord.draws`."""
    rows = [
        {"scenario": planned.scenario, "replicate": planned.replicate}
        | {name: np.nan if value is None else value for name, value in planned.profile.items()}
        for planned in plan
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["scenario", "replicate"])


def _oracle(truth: Entry, with_covariates: bool) -> Case:
    """The case that predicts the truth. Only plugin metrics read covariates, which are slow to unpack."""
    arrays = truth.arrays
    factual = FactualScorer(arrays["time"], arrays["event"], arrays["curve_times"])
    effect = arrays["effect"]
    case = Case(effect, effect, arrays["realised"], arrays["knowledge"], truth.metadata["spread"], factual)
    outcome_range = truth.metadata.get("outcome_range", np.nan)
    case = replace(case, pseudo_outcome=arrays.get("pseudo_outcome"), outcome_range=outcome_range)
    if with_covariates and "covariates" in arrays:
        return replace(case, covariates=pd.read_parquet(BytesIO(arrays["covariates"].tobytes())))
    return case


def _reference(oracle: Case, label: str) -> Case:
    predicted = {"oracle": oracle.true, "constant": oracle.true.mean(), "zero": 0.0}[label]
    return replace(oracle, predicted=np.full_like(oracle.true, predicted))


def _case(oracle: Case, cell: Entry, impose_prior: bool) -> Case:
    """Clipping happens here, so that a method and its `impose_prior` control share one fit."""
    effect, interval = cell.arrays["effect"], cell.arrays.get("interval")
    if impose_prior:
        effect = clip_to_rules(effect, oracle.knowledge)
        interval = None if interval is None else clip_to_rules(interval, oracle.knowledge)
    return replace(oracle, predicted=effect, interval=interval, survival=cell.arrays.get("survival"))


def _measure(case: Case, metrics: dict[str, Metric]) -> dict[str, float]:
    # The truth is shared by all of a draw's rows, so no metric may change it.
    for array in vars(case).values():
        if isinstance(array, np.ndarray):
            array.setflags(write=False)
    values = {}
    for name, function in metrics.items():
        is_shared = case.covariates is None or name in builtin.METRICS
        own = case if is_shared else replace(case, covariates=pd.DataFrame(case.covariates, copy=True))
        try:
            values[name] = float(function(own))
        except Exception as error:
            raise InputError(f"The metric {name!r} raised {error!r}. The fits are stored.") from error
    return values
