"""Score stored predictions against the stored truth."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from functools import cache, partial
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
from survite_bench.plugins.fingerprint import LIBRARY, digest_of
from survite_bench.plugins.registry import blaming, discover, find
from survite_bench.runner import console
from survite_bench.runner.packed import unpack
from survite_bench.runner.store import Entry, PlannedDraw, Store
from survite_bench.studies.record import CELL, TIMINGS, TUNING_COLUMNS, Manifest, RunRecord

TEXTS = ["message", "traceback", "warnings"]
_LEADING = ["pehe", "relative_pehe", "ate_error", "realised_pehe"]
_EXAMPLE_ROWS = 200
# A draw's scenario, replicate, truth and cells.
Stored = tuple[str, int, Entry, dict[str, Entry]]


def score(
    manifest: Manifest, plan: list[PlannedDraw], store: Store, project: Path, progress: bool = False
) -> RunRecord:
    """Make the run's tables, in the study's order, and add to the manifest the code that its cells used.

    A cell that is not stored gets no row. A metric that cannot be found here gets NaN. One that a borrowed
    row lacks is computed from its published predictions, if the run has those.
    """
    names = [record.name for record in manifest.metrics]
    metrics = load_metrics(names, project)
    columns = [*CELL, "status", *(name for name in _LEADING if name in names), TIMINGS[0]]
    columns += [name for name in (*names, *TIMINGS, *TEXTS) if name not in columns]
    position = {scenario.name: index for index, scenario in enumerate(manifest.scenarios)}
    plan = sorted(plan, key=lambda planned: (position[planned.scenario], planned.replicate))
    fingerprints = {record.name: record.fingerprint for record in manifest.metrics}
    store = Store(store.folder.absolute())
    published = cache(partial(unpack, store))
    unit = "family" if manifest.unit == "family" else "name"
    shown = {getattr(each, unit): each.name for each in manifest.scenarios[::-1]}.values()
    labels = [*(row.label for row in manifest.methods), *manifest.references]
    rows, examples, trials = [], [], []
    for planned in console.slow("Scored draws:", plan, progress):
        found = {label: _still_valid(row, fingerprints) for label, row in planned.borrowed.items()}
        if planned.skipped:
            found = {row.label: {"status": "skipped", "message": planned.skipped} for row in manifest.methods}
        elif truth := store.read(planned.truth):
            cells = store.cells_of(planned)
            lacking = {name: metrics[name] for row in found.values() for name in metrics.keys() - row}
            if lacking and (theirs := published()[planned.scenario, planned.replicate]):
                values = measure(manifest, planned.scenario, truth, theirs, lacking)
                found = {label: values.get(label, {}) | row for label, row in found.items()}
            own = measure(manifest, planned.scenario, truth, cells, metrics)
            for method in [each for each in manifest.methods if each.label in cells.keys() - found]:
                facts = cells[method.label].metadata
                method.code |= facts.get("code", {})
                method.adapter = facts.get("adapter") or method.adapter
                found[method.label] = facts | own.get(method.label, {})
            found |= {label: {"status": "ok"} | own[label] for label in manifest.references if label in own}
            if planned.replicate == 0 and planned.scenario in shown and not manifest.real_outcomes:
                for label, case in _cases(manifest, _oracle(truth), cells).items():
                    pairs = zip(case.true[:_EXAMPLE_ROWS], case.predicted, strict=False)
                    examples += [(planned.scenario, label, *pair) for pair in pairs]
        else:
            continue
        for label in filter(found.__contains__, labels):
            place = planned.scenario, planned.replicate, label
            rows.append((*place, *map(found[label].get, columns[3:])))
            for number, trial in enumerate(found[label].get("trials", ())):
                trials.append((*place, number, *map(trial.get, TUNING_COLUMNS[4:])))
    for method in manifest.methods:
        if method.code and not method.borrowed:
            method.fingerprint = digest_of(sorted(method.code.items()))
            libraries = [name for name in method.code if name.startswith(LIBRARY)]
            manifest.versions |= {name.removeprefix(LIBRARY): method.code[name] for name in libraries}
    return RunRecord(
        manifest,
        _table(rows, columns, numbers=[*names, *TIMINGS], texts=TEXTS),
        _profiles(plan),
        pd.DataFrame(examples, columns=["scenario", "method", "true", "predicted"]).astype(
            {"true": "float32", "predicted": "float32"}
        ),
        _table(trials, TUNING_COLUMNS, numbers=["loss", "seconds", "weight"], texts=["error"]),
        partial(predictions, manifest, partial(stored_draws, plan, store)),
    )


def stored_draws(plan: list[PlannedDraw], store: Store) -> Iterator[Stored]:
    """Read each draw's truth and cells, with the published predictions of its borrowed rows."""
    published = unpack(store)
    for planned in plan:
        if truth := store.read(planned.truth):
            theirs = published[planned.scenario, planned.replicate]
            borrowed = {label: cell for label, cell in theirs.items() if label in planned.borrowed}
            yield planned.scenario, planned.replicate, truth, store.cells_of(planned) | borrowed


def predictions(manifest: Manifest, draws: Callable[[], Iterable[Stored]]) -> pd.DataFrame:
    """Make a row for each test patient of each successful cell, as `RunRecord.predictions`."""
    columns, parts = [*CELL, "row", "prediction", "truth"], []
    for scenario, replicate, truth, cells in draws():
        # Format 1 did not keep the rows' positions in their draw.
        rows = truth.arrays.get("row", np.arange(len(truth.arrays["effect"])))
        for label, case in _cases(manifest, _oracle(truth), cells).items():
            values = scenario, replicate, label, rows, case.predicted, case.true
            parts.append(pd.DataFrame(dict(zip(columns, values, strict=True))))
    return pd.concat(parts, ignore_index=True) if parts else pd.DataFrame(columns=columns)


def measure(
    manifest: Manifest, scenario: str, truth: Entry, cells: Mapping[str, Entry], metrics: dict[str, Metric]
) -> dict[str, dict[str, float]]:
    """Give the metrics of each row whose cell succeeded, and of the reference rows, by their labels."""
    oracle = _oracle(truth)
    # Only plugin metrics read covariates, which are slow to unpack.
    if "covariates" in truth.arrays and not metrics.keys() <= builtin.METRICS.keys():
        oracle = replace(oracle, covariates=covariates(truth))
    pool = next(each.pool for each in manifest.scenarios if each.name == scenario)
    effects = [cells[label].arrays["effect"] for label in pool if label in cells and cells[label].arrays]
    if effects:
        errors = np.sqrt(((np.array(effects) - oracle.true) ** 2).mean(axis=1))
        oracle = replace(oracle, least_pehe=float(errors.min()))
        references = {"best_candidate": [effects[errors.argmin()]], "random_pick": effects}
    else:
        mean, zero = np.full_like(oracle.true, oracle.true.mean()), np.zeros_like(oracle.true)
        references = {"oracle": [oracle.true], "constant": [mean], "zero": [zero]}
    values = {label: _measure(case, metrics) for label, case in _cases(manifest, oracle, cells).items()}
    for label in references.keys() & manifest.references:
        # A random pick gets its expected score, which is the mean of the candidates' scores.
        picks = [_measure(replace(oracle, predicted=each), metrics) for each in references[label]]
        values[label] = {name: sum(pick[name] for pick in picks) / len(picks) for name in metrics}
    return values


def covariates(truth: Entry) -> pd.DataFrame:
    """Unpack the test patients' covariates."""
    return pd.read_parquet(BytesIO(truth.arrays["covariates"].tobytes()))


def load_metrics(names: Iterable[str], project: Path) -> dict[str, Metric]:
    """Import those of the named metrics that are installed."""
    installed, metrics = {plugin.name for plugin in discover("metric", project)}, {}
    for name in filter(installed.__contains__, names):
        with blaming(f"Metric {name}"):
            metrics[name] = find("metric", name, project).load()
    return metrics


def _still_valid(row: dict[str, Any], fingerprints: dict[str, str]) -> dict[str, Any]:
    """A borrowed row, less the values of plugin metrics that have been edited since they were computed."""
    edited = [name for name, held in row.get("measured_by", {}).items() if held != fingerprints.get(name)]
    return {name: value for name, value in row.items() if name not in edited}


def _table(rows: list[Any], columns: list[str], numbers: list[str], texts: list[str]) -> pd.DataFrame:
    table = pd.DataFrame(rows, columns=columns).astype(dict.fromkeys(numbers, float))
    table[texts] = table[texts].astype(object).where(table[texts].notna(), "")
    return table


def _profiles(plan: list[PlannedDraw]) -> pd.DataFrame:
    """A row a draw, as `RunRecord.draws`."""
    rows = [
        {"scenario": planned.scenario, "replicate": planned.replicate}
        | {name: np.nan if value is None else value for name, value in planned.profile.items()}
        for planned in plan
        if not planned.skipped
    ]
    return pd.DataFrame(rows) if rows else pd.DataFrame(columns=["scenario", "replicate"])


def _oracle(truth: Entry) -> Case:
    """The case that predicts the truth."""
    arrays, facts = truth.arrays, truth.metadata
    factual = FactualScorer(arrays["time"], arrays["event"], arrays["curve_times"])
    known = arrays["effect"], arrays["realised"], arrays["knowledge"], facts["spread"], factual
    scale = facts.get("outcome_range", np.nan)
    return Case(arrays["effect"], *known, pseudo_outcome=arrays.get("pseudo_outcome"), outcome_range=scale)


def _cases(manifest: Manifest, oracle: Case, cells: Mapping[str, Entry]) -> dict[str, Case]:
    """Each successful row's case. Clipping happens here, so that a method and its clipped row share a fit."""
    cases = {}
    for row in [row for row in manifest.methods if row.label in cells and cells[row.label].arrays]:
        effect, interval, survival = map(cells[row.label].arrays.get, ("effect", "interval", "survival"))
        assert effect is not None
        if row.impose_prior:
            effect = clip_to_rules(effect, oracle.knowledge)
            interval = None if interval is None else clip_to_rules(interval, oracle.knowledge)
        cases[row.label] = replace(oracle, predicted=effect, interval=interval, survival=survival)
    return cases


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
