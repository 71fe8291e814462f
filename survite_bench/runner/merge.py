"""Merge shards, or runs of different methods, if they drew the same data and ran the same code."""

import shlex

import pandas as pd

from survite_bench.core.errors import InputError
from survite_bench.plugins.fingerprint import differences
from survite_bench.runner import matching
from survite_bench.runner.packed import read_packed
from survite_bench.runner.plan import require_one_kind
from survite_bench.runner.store import PlannedDraw, Store, digest_parts
from survite_bench.runner.tables import write_parquet
from survite_bench.studies.record import CELL, Manifest, MethodRecord

_Place = tuple[str, int]


def merge(stores: list[Store], target: Store) -> None:
    """Copy the runs' cells into `target`, and write one plan that lists them all.

    Nothing is written until every check has passed. Of two cells for one place, a row's is preferred to a
    mere candidate's, and then a successful one. A row's successful cell also replaces a borrowed score.
    """
    stores = sorted(stores, key=lambda store: store != target)
    manifests = [store.read_manifest() for store in stores]
    draws: dict[_Place, PlannedDraw] = {}
    truths: dict[_Place, tuple[Store, str]] = {}
    cells: dict[tuple[_Place, str], tuple[Store, str, tuple[bool, bool]]] = {}
    for store, manifest in zip(stores, manifests, strict=True):
        methods = {method.label: method for method in (*manifest.candidates, *manifest.methods)}
        rows = {method.label for method in manifest.methods}
        for planned in store.read_plan(manifest):
            place = planned.scenario, planned.replicate
            kept = draws.setdefault(place, planned.model_copy(update={"cells": {}, "outdated": {}}))
            matching.require_same_draw(kept.profile, planned.profile, *place)
            kept.borrowed = planned.borrowed | kept.borrowed
            if place not in truths and store.read(planned.truth):
                truths[place] = store, planned.truth
            for label, key in planned.cells.items():
                if cell := store.cell(planned, label):
                    methods[label].code |= cell.metadata.get("code", {})
                    is_scored = label in rows and label not in planned.borrowed
                    merit = is_scored, cell.metadata["status"] == "ok"
                    if (place, label) not in cells or merit > cells[place, label][2]:
                        cells[place, label] = store, key, merit
    merged = manifests[0].model_copy(deep=True)
    for manifest in manifests[1:]:
        _merge_manifest(merged, manifest)
    _merge_commands(merged, manifests)
    sizes = [(each.title, len(each.scenarios), each.replicates) for each in manifests if not each.resized]
    merged.resized = (merged.title, len(merged.scenarios), merged.replicates) not in sizes
    target.cells.mkdir(exist_ok=True)
    # Two labels may hold two versions of one method, whose cells have one key.
    holders = {key: store for store, key, _ in cells.values() if store == target}

    def copied(store: Store, key: str) -> str:
        new_key = key if holders.setdefault(key, store) == store else digest_parts(key, str(store.folder))
        if store != target and (entry := store.read(key)):
            target.write(new_key, entry)
        return new_key

    for place, (store, key) in truths.items():
        draws[place].truth = copied(store, key)
    for (place, label), (store, key, merit) in cells.items():
        draws[place].cells[label] = copied(store, key)
        if all(merit):
            draws[place].borrowed.pop(label, None)
    if published := [read_packed(store) for store in stores if store.packed.exists()]:
        write_parquet(pd.concat(published).drop_duplicates([*CELL, "array"]), target.packed)
    target.write_plan(merged, list(draws.values()))


def _merge_manifest(merged: Manifest, other: Manifest) -> None:
    matching.require_same_seed(merged, other)
    scenarios = {scenario.name: scenario for scenario in merged.scenarios}
    for scenario in other.scenarios:
        known = scenarios.setdefault(scenario.name, scenario)
        matching.require_same_scenario(known, scenario)
        # Shards have no draw in common, so each describes its generators and their first draws.
        if changed := differences(known.code, scenario.code):
            raise InputError(
                f"The draws differ in scenario {scenario.name!r}: {matching.shown(changed)} changed "
                "between these runs."
            )
        matching.require_same_draw(known.first_draw, scenario.first_draw, scenario.name, 0)
    merged.scenarios = list(scenarios.values())
    for ours, theirs in ((merged.methods, other.methods), (merged.candidates, other.candidates)):
        known_rows = {row.label: row for row in ours}
        ours += [row for row in theirs if row.label not in known_rows]
        for kept, row in [(known_rows[row.label], row) for row in theirs if row.label in known_rows]:
            _require_same_fit(kept, row)
            if (merged.threads, merged.device) != (other.threads, other.device):
                raise InputError(f"These runs fitted {row.label!r} with different `threads` or `device`.")
            kept.code, kept.borrowed = row.code | kept.code, kept.borrowed and row.borrowed
    merged.focus, merged.drawn_with = list(dict.fromkeys(merged.focus + other.focus)), {}
    merged.late_focus |= other.late_focus
    require_one_kind(merged.scenarios)
    merged.metrics = list({metric.name: metric for metric in merged.metrics + other.metrics}.values())
    merged.replicates = max(merged.replicates, other.replicates)
    merged.versions = other.versions | merged.versions
    merged.machine = {
        key: value if other.machine.get(key) == value else "several" for key, value in merged.machine.items()
    }


def _require_same_fit(ours: MethodRecord, theirs: MethodRecord) -> None:
    if not ours.is_same_row(theirs):
        raise InputError(f"The label {ours.label!r} means different methods or tuning in these runs.")
    changed = differences(ours.code, theirs.code)
    # Rows of format 1 and outside predictions have only a fingerprint.
    is_other = not (ours.code and theirs.code) and ours.fingerprint != theirs.fingerprint
    if changed or is_other or ours.version != theirs.version:
        detail = f": {matching.shown(changed)}" if changed else ""
        raise InputError(f"These runs used different code or library versions for {ours.label!r}{detail}.")


def _merge_commands(merged: Manifest, manifests: list[Manifest]) -> None:
    """Shards share one command. Other runs are repeated one by one, and merged again."""
    commands = [command for each in manifests for command in each.merged_commands or [each.command]]
    merged.merged_commands = commands = list(dict.fromkeys(commands))
    if not all(commands):
        merged.command = ""
    elif len(commands) > 1:
        parts = [f"runs/part-{number}" for number in range(1, len(commands) + 1)]
        lines = [f"{command} --out {part}" for command, part in zip(commands, parts, strict=True)]
        merged.command = "\n".join([*lines, shlex.join(["survite-bench", "report", *parts])])
