"""Write a published folder: what is needed to reopen a run and rank against it, compressed."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from survite_bench import __version__
from survite_bench.core.errors import InputError, listing, option
from survite_bench.io.folders import require_writable
from survite_bench.plugins.fingerprint import LIBRARY, OURS, differences
from survite_bench.runner import matching
from survite_bench.runner.packed import COLUMNS, pack, read_packed
from survite_bench.runner.score import covariates, stored_draws
from survite_bench.runner.store import Store
from survite_bench.runner.tables import TABLES, locate, read_record, write_parquet
from survite_bench.studies.builtin import PUBLISHED
from survite_bench.studies.record import CELL, TIMINGS, Manifest, MethodRecord, RunRecord, ScenarioRecord

_UNPUBLISHED = f"^{OURS}|^{LIBRARY}|:[.][.]|:/"


def publish(run: str | Path, out: str | Path, predictions: bool = True) -> list[Path]:
    """Write a run without its cells, as the published scores are.

    Tracebacks, and the names of files outside the project, are left out, since they show this machine's
    folders. Scores that were published in `out` before are replaced, unless the run was ranked against them.
    The rows that it fitted are then added to them, so that a study can be published in parts.

    Returns
    -------
    list of Path
        The files written: ``manifest.json``, four Parquet tables, and a fifth of `predictions`.
    """
    record, out = read_record(folder := locate(run)), Path(out)
    files = {key: out / f"{name}.parquet" for key, name in TABLES.items()}
    paths = [out / "manifest.json", *files.values(), out / "predictions.parquet"]
    require_writable(out, "a published run", owned=[path.name for path in paths] * files["scores"].exists())
    if record.missing_cells:
        raise InputError(f"{run} is unfinished: {record.missing_cells} of its cells have not run.")
    packed = [_packed(Store(folder), record.manifest)] if predictions else []
    if (earlier := Store(out).manifest()) and _borrows_from(record.manifest, earlier):
        fitted = [row.label for row in record.manifest.methods if not row.borrowed]
        packed.insert(0, (theirs := read_packed(Store(out)))[~theirs["method"].isin(fitted)])
        record = _extended(read_record(out), record)
    manifest = record.manifest.model_copy(update={"published": True, "drawn_with": {}})
    if ships := out.resolve().is_relative_to(PUBLISHED):
        manifest.focus, manifest.versions["survite-bench"] = [], __version__
    rows: list[MethodRecord | ScenarioRecord] = [*manifest.methods, *manifest.candidates, *manifest.scenarios]
    for row in rows:
        # A row that ships is known by its version alone. A user's own also keeps the digests of their files.
        users = {} if ships else row.code
        row.code = {name: held for name, held in users.items() if not re.search(_UNPUBLISHED, name)}
    record = replace(record, scores=record.scores.assign(traceback=""))
    for key, path in files.items():
        write_parquet(getattr(record, key), path)
    paths[-1].unlink(missing_ok=True)
    if packed := [table for table in packed if len(table)]:
        write_parquet(pd.concat(packed).drop_duplicates([*CELL, "array"]), paths[-1])
    Store(out).write_manifest(manifest)
    return [path for path in paths if path.exists()]


def _packed(store: Store, manifest: Manifest) -> pd.DataFrame:
    if not store.cells.is_dir():
        return read_packed(store)
    candidates = {row.label for row in manifest.candidates if row.withhold_validation}
    rows = [
        row
        for scenario, replicate, truth, cells in stored_draws(store.read_plan(manifest), store)
        if "covariates" in truth.arrays
        for row in pack(scenario, replicate, covariates(truth), cells, candidates)
    ]
    return pd.DataFrame(rows, columns=COLUMNS)


def _borrows_from(run: Manifest, published: Manifest) -> bool:
    """Say whether a run has borrowed rows, all of which are the published scores' own."""
    borrowed = {row.label for row in run.methods if row.borrowed}
    return bool(borrowed) and borrowed <= {row.label for row in published.methods if not row.borrowed}


def _extended(published: RunRecord, run: RunRecord) -> RunRecord:
    """Give the record that one run of all the rows would have left. The run's replace those of their label.

    Timings stay comparable: the run's are left out if it was on another kind of machine.
    """
    _require_same_draws(published, run)
    old, new = published.manifest, run.manifest
    rows = {row.label: row for row in old.methods}
    borrowed = [row for row in new.methods if row.borrowed]
    if changed := [row.label for row in borrowed if row.fingerprint != rows[row.label].fingerprint]:
        raise InputError(
            f"The run borrowed other scores of {listing(changed)} than the published ones. Run its command "
            "again, which refits nothing, and then publish it."
        )
    fitted = {row.label: row for row in new.methods if not row.borrowed}
    _require_same_candidates(old, new)
    candidates = {row.label: row for row in new.candidates + old.candidates}
    manifest = old.model_copy(
        update={
            "methods": list((rows | fitted).values()),
            "metrics": list({metric.name: metric for metric in old.metrics + new.metrics}.values()),
            "versions": new.versions | old.versions,
            "command": "\n".join(dict.fromkeys(old.command.splitlines() + new.command.splitlines())),
            "candidates": [row for row in candidates.values() if row.label not in rows | fitted],
            "focus": [],
            "merged_commands": [],
        }
    )

    def joined(theirs: pd.DataFrame, ours: pd.DataFrame) -> pd.DataFrame:
        parts = [theirs[~theirs["method"].isin(fitted)], ours[ours["method"].isin(fitted)]]
        return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True)

    untimed = {} if matching.is_same_machine(old, new) else dict.fromkeys(TIMINGS, np.nan)
    return RunRecord(
        manifest,
        joined(published.scores, run.scores.assign(**untimed)),
        published.draws,
        joined(published.examples, run.examples),
        joined(published.tuning, run.tuning),
    )


def _require_same_candidates(published: Manifest, run: Manifest) -> None:
    """Raise if an ensemble would then be a mixture of other fits than those of its candidates' rows."""
    fitted = [row.label for row in run.methods if not row.borrowed]
    kept = {row.label: row for row in published.methods if row.label not in fitted}
    stale = [label for label, row in kept.items() if set(row.candidates).intersection(fitted)]
    for ours in [row for row in run.candidates if row.label in kept]:
        if ours.version != kept[ours.label].version or differences(ours.code, kept[ours.label].code):
            stale.append(ours.label)
    if stale:
        raise InputError(
            f"An ensemble is published with its candidates, and this run leaves out {listing(stale)}. "
            f"Run it again with {option('methods', fitted + stale)}."
        )


def _require_same_draws(published: RunRecord, run: RunRecord) -> None:
    matching.require_same_seed(published.manifest, run.manifest)
    theirs, ours = (
        each.draws.set_index(["scenario", "replicate"]).to_dict("index") for each in (published, run)
    )
    if theirs.keys() != ours.keys():
        raise InputError(
            f"The published scores have {len(theirs)} draws, and this run shares "
            f"{len(theirs.keys() & ours.keys())} of its {len(ours)} with them. Run it on all their scenarios "
            "and replicates, or publish it in another folder."
        )
    for place, profile in ours.items():
        matching.require_same_draw(profile, theirs[place], *place)
