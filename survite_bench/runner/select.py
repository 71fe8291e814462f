"""Make selectors' cells from their candidates' stored predictions. That is quick, so every run does it."""

from __future__ import annotations

import json
import time
from pathlib import Path
from typing import Any

import numpy as np

from survite_bench.core.errors import InputError, Unavailable
from survite_bench.plugins.fingerprint import OURS, digest, shared_code
from survite_bench.plugins.registry import blaming, find
from survite_bench.plugins.usage import recording
from survite_bench.runner import console
from survite_bench.runner.store import Entry, PlannedDraw, Store, digest_parts
from survite_bench.runner.survey import Draws
from survite_bench.runner.workers.job import Outcome, Settings
from survite_bench.seeds import derive
from survite_bench.selection.candidates import Candidates, Selector, weigh
from survite_bench.selection.validation import validation_scores
from survite_bench.studies.record import Manifest, MethodRecord
from survite_bench.studies.study import REFERENCE_METHOD


def describe_selector(row: MethodRecord, project: Path) -> MethodRecord:
    """Import a selector, and complete its row with its version and summary."""
    plugin = find("selector", row.name, project)
    with blaming(f"Selector {row.name}"):
        selector = plugin.load()
    summary = plugin.summary or (selector.__doc__ or "").strip().partition("\n")[0].rstrip(".")
    return row.model_copy(update={"version": getattr(selector, "version", 1), "summary": summary})


def select(
    manifest: Manifest,
    plan: list[PlannedDraw],
    draws: Draws,
    store: Store,
    settings: Settings,
    progress: bool,
) -> None:
    """Store a cell for each selector of this run in each draw, and enter it in the plan."""
    rows = [row for row in manifest.methods if row.is_selector and not row.borrowed]
    pools = {scenario.name: scenario.pool for scenario in manifest.scenarios}
    plugins = {row.label: find("selector", row.name, settings.project) for row in rows}
    ours = digest(OURS) if rows else ""
    for planned in console.slow("Selected in draws:", plan if rows else [], progress):
        if planned.skipped:
            continue
        cells = {
            label: cell for label, cell in store.cells_of(planned).items() if cell.metadata["status"] == "ok"
        }
        scores = _validation_scores(planned, draws, store, digest_parts(planned.inputs, ours))
        reference = cells[REFERENCE_METHOD].arrays["validation_effect"] if REFERENCE_METHOD in cells else None
        seed = derive(manifest.seed + planned.replicate, f"selector {planned.scenario}")
        for row in [row for row in rows if row.label not in planned.borrowed]:
            labels = row.candidates or pools[planned.scenario]
            fitted = {label: cells[label] for label in labels if label in cells}
            plugin = plugins[row.label]
            with recording(settings.run, plugin, settings.project, *plugin.companions()) as code:
                try:
                    outcome = _mixture(plugin.load(), fitted, scores, reference, seed)
                except Exception as error:
                    outcome = Outcome.of_error(error)
            facts = outcome.facts() | {"code": shared_code() | code}
            planned.cells[row.label] = key = digest_parts(
                "selector", row.label, planned.scenario, planned.inputs
            )
            store.write(key, Entry(facts, outcome.arrays))


def _validation_scores(planned: PlannedDraw, draws: Draws, store: Store, key: str) -> dict[str, Any]:
    if (stored := store.read(key)) is None:
        task = draws.again(planned).task
        if task.validation is None:
            raise InputError(f"Selectors need validation rows, and scenario {planned.scenario!r} has none.")
        store.write(
            key, stored := Entry({}, validation_scores(task.train, task.validation, task.estimand, task.seed))
        )
    return stored.arrays


def _mixture(
    selector: Selector, cells: dict[str, Entry], scores: dict[str, Any], reference: Any, seed: int
) -> Outcome:
    """Weigh the candidates, and mix their effects. The time that their fits took counts as tuning."""
    if not cells:
        raise Unavailable("None of its candidates could be fitted.")
    start = time.perf_counter()
    candidates = Candidates.of({label: cell.arrays for label, cell in cells.items()}, scores, seed, reference)
    weights = weigh(selector, candidates)
    effect = weights @ np.array([cell.arrays["effect"] for cell in cells.values()])
    trials = [
        {
            "params": json.dumps({"candidate": label}),
            "seconds": cell.metadata.get("fit_seconds", np.nan) + cell.metadata.get("tuning_seconds", 0),
            "chosen": bool(weight),
            "weight": weight,
        }
        for (label, cell), weight in zip(cells.items(), weights.tolist(), strict=True)
    ]
    seconds = {
        "fit_seconds": time.perf_counter() - start,
        "tuning_seconds": sum(each["seconds"] for each in trials),
    }
    return Outcome("ok", details={"trials": trials, **seconds}, arrays={"effect": effect})
