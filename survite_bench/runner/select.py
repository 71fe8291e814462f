"""Make selectors' cells from their candidates' stored predictions."""

import json
import time
import warnings
from typing import Any

import numpy as np

from survite_bench.core.errors import InputError, Unavailable, listing
from survite_bench.plugins.fingerprint import OURS, current_code, shared_code
from survite_bench.plugins.registry import find
from survite_bench.plugins.usage import recording
from survite_bench.runner import console
from survite_bench.runner.execute import Work
from survite_bench.runner.store import Entry, PlannedDraw, Store, digest_parts
from survite_bench.runner.survey import Draws
from survite_bench.runner.workers.job import Outcome
from survite_bench.seeds import derive
from survite_bench.selection.candidates import Candidates, Selector, weigh
from survite_bench.selection.validation import validation_scores
from survite_bench.studies.record import Manifest
from survite_bench.studies.study import REFERENCE_METHOD


def select(manifest: Manifest, work: Work, draws: Draws, progress: bool) -> None:
    """Enter the selectors' cells in the plan, and make those whose code or candidates have changed."""
    store, settings, ours = work.store, work.settings, shared_code()[OURS]
    current = current_code(settings.project)
    rows = [row for row in manifest.methods if row.is_selector and not row.borrowed]
    pools = {scenario.name: scenario.pool for scenario in manifest.scenarios}
    plugins = {row.label: find("selector", row.name, settings.project) for row in rows}
    plan = [planned for planned in work.plan if not planned.skipped]
    for planned in console.slow("Selected in draws:", plan, progress):
        cells = {label: cell for label, cell in store.cells_of(planned).items() if cell.arrays}
        scores = _validation_scores(planned, draws, store, digest_parts(planned.inputs, ours))
        reference = cells[REFERENCE_METHOD].arrays["validation_effect"] if REFERENCE_METHOD in cells else None
        seed = derive(manifest.seed + planned.replicate, f"selector {planned.scenario}")
        fits = {label: [planned.cells[label], cell.metadata.get("run")] for label, cell in cells.items()}
        for row in [row for row in rows if row.label not in planned.borrowed]:
            labels, plugin = row.candidates or pools[planned.scenario], plugins[row.label]
            key = planned.cells[row.label] = digest_parts(
                "selector", row.label, planned.scenario, planned.inputs
            )
            inputs = digest_parts(
                row.name, labels, [fits.get(label) for label in (*labels, REFERENCE_METHOD)]
            )
            held = stored.metadata if (stored := store.read(key, with_arrays=False)) else {}
            is_current = held.get("inputs") == inputs and current(held["code"]) == held["code"]
            if is_current and held["status"] == "ok" and row.label not in work.refit:
                continue
            with recording(settings.run, plugin, settings.project, {}) as code:
                try:
                    outcome = _mixture(plugin.load(), labels, cells, scores, reference, seed)
                except Exception as error:
                    outcome = Outcome.of_error(error)
            facts = outcome.facts() | {"code": shared_code() | code, "inputs": inputs}
            store.write(key, Entry(facts, outcome.arrays))


def _validation_scores(planned: PlannedDraw, draws: Draws, store: Store, key: str) -> dict[str, Any]:
    if (stored := store.read(key)) is None:
        task = draws.again(planned).task
        if task.validation is None:
            raise InputError(f"Selectors need validation rows, and scenario {planned.scenario!r} has none.")
        with warnings.catch_warnings(action="ignore"):  # Those about the data are in the candidates' cells.
            stored = Entry({}, validation_scores(task.train, task.validation, task.estimand, task.seed))
        store.write(key, stored)
    return stored.arrays


def _mixture(
    selector: Selector, labels: list[str], fitted: dict[str, Entry], scores: Any, reference: Any, seed: int
) -> Outcome:
    """Weigh the candidates and mix their effects. The chosen ones' fits count as its fit, as in tuning."""
    if not (cells := {label: fitted[label] for label in labels if label in fitted}):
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
    chosen, others = (sum(each["seconds"] for each in trials if each["chosen"] == flag) for flag in (1, 0))
    chosen += time.perf_counter() - start
    details = {"trials": trials, "fit_seconds": chosen, "tuning_seconds": others}
    if failed := [label for label in labels if label not in cells]:
        details["warnings"] = f"It chose without {listing(failed)}, which could not be fitted."
    return Outcome("ok", details=details, arrays={"effect": effect})
