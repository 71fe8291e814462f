"""A run folder: who may write to it, and its store of cells.

The store is files, each written under a temporary name and renamed, because SQLite is unsafe on the
network file systems of clusters. Under ``cells/``:

- ``<xx>/<key>.npz``: a cell's predictions, or a draw's test truth. No pickle.
- ``plan-<name>.json``: which keys make up the study. ``manifest.json`` names the current plan.
- ``borrowed.parquet``: the published predictions of the rows that the run was ranked against.
"""

import hashlib
import json
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import filelock
import numpy as np
from pydantic import BaseModel, TypeAdapter, ValidationError

from survite_bench.core.errors import InputError, option
from survite_bench.io.files import replacing
from survite_bench.io.folders import require_writable
from survite_bench.studies.record import FORMAT_VERSION, Manifest

_LOCK = ".survite-bench.lock"
_MARKER = ".survite-bench-run"


class PlannedDraw(BaseModel):
    """One draw's entry in the plan: its truth's key, its cells' keys, and any borrowed rows, by label.

    `outdated` names, for a cell that was stored with other code, the run that wrote it. That cell stays
    on disk until its successor is fitted, but is not scored. `inputs` is a hash of what a method sees of the
    draw, and `rules` of its prior. A draw that was too thin to use has only the reason why it was `skipped`.
    """

    scenario: str
    replicate: int
    profile: dict[str, float | int | None] = {}
    truth: str = ""
    inputs: str = ""
    rules: str = ""
    skipped: str = ""
    cells: dict[str, str] = {}
    borrowed: dict[str, dict[str, Any]] = {}
    outdated: dict[str, str] = {}


_PLAN = TypeAdapter(list[PlannedDraw])


@dataclass(frozen=True)
class Entry:
    """The contents of one file of the store."""

    metadata: dict[str, Any]
    arrays: dict[str, Any]


def digest_parts(*parts: Any) -> str:
    """Hash arrays and plain values into a key of the store."""
    digest = hashlib.sha256()
    for part in parts:
        is_array = isinstance(part, np.ndarray)
        content = part.tobytes() if is_array else json.dumps(part, sort_keys=True, default=str).encode()
        digest.update(len(content).to_bytes(8))
        digest.update(content)
    return digest.hexdigest()[:32]


class Store:
    """Read and write the manifest, the plan and the cells of a run folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.cells = folder / "cells"

    @property
    def packed(self) -> Path:
        """The file of published predictions: the folder's own or, beside cells, those that it borrowed."""
        return self.cells / "borrowed.parquet" if self.cells.is_dir() else self.folder / "predictions.parquet"

    @property
    def has_scores(self) -> bool:
        """Whether a table of scores has been written here."""
        return any((self.folder / f"results.{kind}").exists() for kind in ("csv", "parquet"))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Store) and (self is other or self.folder.resolve() == other.folder.resolve())

    def clear_borrowed(self) -> None:
        """Forget the predictions that the folder's last run borrowed."""
        self.cells.mkdir(exist_ok=True)
        self.packed.unlink(missing_ok=True)

    def path(self, key: str) -> Path:
        """Give the file that holds a key's entry."""
        return self.cells / key[:2] / f"{key}.npz"

    def read(self, key: str, with_arrays: bool = True) -> Entry | None:
        """Read an entry, or give None if it is absent or damaged."""
        try:
            with self.path(key).open("rb") as file, np.load(file, allow_pickle=False) as archive:
                if not with_arrays and archive.zip.testzip():
                    return None
                arrays = dict(archive) if with_arrays else {"facts": archive["facts"]}
            facts = json.loads(arrays.pop("facts").tobytes())
        except (OSError, ValueError, EOFError, KeyError, NotImplementedError, zipfile.BadZipFile):
            return None
        return Entry(facts, arrays) if facts.get("format_version") in range(1, FORMAT_VERSION + 1) else None

    def cell(self, planned: PlannedDraw, label: str) -> Entry | None:
        """Read a method's cell of a draw, unless it is absent or outdated."""
        entry = self.read(planned.cells[label]) if label in planned.cells else None
        return entry if entry and entry.metadata.get("run", "") != planned.outdated.get(label) else None

    def cells_of(self, planned: PlannedDraw) -> dict[str, Entry]:
        """Read a draw's cells by their labels, less those that are absent or outdated."""
        return {label: cell for label in planned.cells if (cell := self.cell(planned, label))}

    def write(self, key: str, entry: Entry) -> None:
        """Write an entry whole, or not at all."""
        facts = json.dumps({**entry.metadata, "format_version": FORMAT_VERSION}).encode()
        self.path(key).parent.mkdir(parents=True, exist_ok=True)
        with replacing(self.path(key)) as temporary, temporary.open("wb") as file:
            np.savez(file, facts=np.frombuffer(facts, dtype=np.uint8), **entry.arrays)

    def read_manifest(self) -> Manifest:
        """Read the manifest, or raise if there is no readable one."""
        if manifest := self.manifest():
            return manifest
        raise InputError(f"{self.folder} is not a run folder: it has no readable manifest.")

    def manifest(self) -> Manifest | None:
        """Read the manifest, of any format up to ours, or give None if there is no readable one."""
        try:
            fields = json.loads((self.folder / "manifest.json").read_bytes())
            if fields["format_version"] > FORMAT_VERSION:
                raise InputError(f"{self.folder} was written by a newer survite-bench. Upgrade to open it.")
            return Manifest.model_validate(fields)
        except (OSError, KeyError, TypeError, UnicodeError, json.JSONDecodeError, ValidationError):
            return None

    def require_resumable(self, against: Path | None) -> None:
        """Raise unless a run may be written here."""
        self._require_ours()
        self._require_cells()
        if against is not None and self == Store(against):
            raise InputError(f"{option('out')} must not be the folder given to {option('against')}.")

    def _require_cells(self) -> None:
        """Raise if the folder's scores are in its tables alone, from which no run could restore them."""
        if self.has_scores and not self.cells.is_dir():
            raise InputError(
                f"{self.folder} holds scores without their cells, so it cannot be resumed or merged. "
                f"Give it to {option('against')}, with another {option('out')}."
            )

    def read_plan(self, manifest: Manifest) -> list[PlannedDraw]:
        """Read the plan that the manifest names."""
        self._require_cells()
        try:
            return _PLAN.validate_json((self.cells / f"plan-{manifest.plan}.json").read_bytes())
        except (OSError, ValidationError):
            raise InputError(
                f"The list of cells in {self.folder} is missing or damaged. Run the study again to restore "
                "it; stored cells are not refitted."
            ) from None

    def write_plan(self, manifest: Manifest, plan: list[PlannedDraw]) -> None:
        """Write the plan under its own name and then the manifest, so that the two always agree."""
        content = _PLAN.dump_json(plan)
        manifest.plan = hashlib.sha256(content).hexdigest()[:20]
        self.cells.mkdir(exist_ok=True)
        with replacing(path := self.cells / f"plan-{manifest.plan}.json") as temporary:
            temporary.write_bytes(content)
        self.write_manifest(manifest)
        for earlier in set(self.cells.glob("plan-*.json")) - {path}:
            earlier.unlink()

    def write_manifest(self, manifest: Manifest) -> None:
        """Write the manifest in today's format, whichever it was read in."""
        manifest.format_version = FORMAT_VERSION
        with replacing(self.folder / "manifest.json") as temporary:
            temporary.write_text(manifest.model_dump_json(indent=1) + "\n", encoding="utf-8")

    def _require_ours(self) -> None:
        """Raise unless the folder is new, empty, or a run folder that this release can write to."""
        if self.manifest() is None and not (self.folder / _MARKER).exists():
            require_writable(self.folder, "a run")

    @contextmanager
    def writing(self) -> Iterator[None]:
        """Hold the folder for one writer. The system frees the lock if that process is killed."""
        self._require_ours()
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with filelock.FileLock(self.folder / _LOCK, timeout=0):
                (self.folder / _MARKER).touch()
                yield
        except filelock.Timeout:
            raise InputError(f"Another run is writing to {self.folder}. Wait, or choose another.") from None
        except OSError as error:
            if error.errno is None or isinstance(error, ConnectionError):
                raise  # The system did not refuse a file, so the folder is not the cause.
            raise InputError(
                f"Cannot go on in {self.folder}: {error.strerror or error}. Finished cells are kept, "
                "and the same command resumes."
            ) from error
