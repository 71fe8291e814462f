"""Replace a report's files in a folder, and touch nothing else."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from survite_bench.io.folders import require_writable

LEDGER = ".report-files"
_STAGE = ".report-partial"


def written_files(folder: Path) -> set[str]:
    """Return the relative paths of the files that reports have written in the folder."""
    ledger = folder / LEDGER
    return set(ledger.read_text(encoding="utf-8").splitlines()) if ledger.is_file() else set()


@contextmanager
def staged(folder: Path) -> Iterator[Path]:
    """Give an empty folder to write into, then rename its files into `folder`.

    A ledger names the files that reports have written there. Those that the new report lacks are removed,
    so that no stale figure remains. The ledger is extended before any file moves, so an interruption at any
    moment leaves a folder that the next report can finish. If any other file is in the way, none moves.
    """
    stage = folder / _STAGE
    shutil.rmtree(stage, ignore_errors=True)
    stage.mkdir(parents=True)
    try:
        yield stage
        _publish(stage, folder)
    finally:
        shutil.rmtree(stage, ignore_errors=True)


def _publish(stage: Path, folder: Path) -> None:
    old = written_files(folder)
    new = {path.relative_to(stage).as_posix() for path in stage.rglob("*") if path.is_file()}
    require_writable(folder, "a report", writes=new, owned=old)

    def record(names: set[str]) -> None:
        (stage / LEDGER).write_bytes("".join(f"{name}\n" for name in sorted(names)).encode())
        (stage / LEDGER).replace(folder / LEDGER)

    record(old | new)
    for name in sorted(new):
        (folder / name).parent.mkdir(exist_ok=True)
        (stage / name).replace(folder / name)
    for name in old - new:
        # A folder may come from someone else, and its ledger must not reach outside it.
        if (folder / name).is_file() and (folder / name).resolve().is_relative_to(folder.resolve()):
            (folder / name).unlink()
    record(new)
