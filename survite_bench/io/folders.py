"""Whose folder is this? The one check that is made before anything is written to a user's folder."""

from collections.abc import Collection, Iterable
from pathlib import Path

from survite_bench.core.errors import InputError, listing


def require_writable(
    folder: Path, kind: str, *, writes: Iterable[str] | None = None, owned: Collection[str] = ()
) -> None:
    """Raise if `folder` cannot be a folder, or if writing there could replace someone else's file.

    `kind` says what is to be written, as in "a run". Without the relative paths that it `writes`, the writer
    claims the whole folder, hidden files apart. The paths that an earlier writer `owned` may be replaced.
    """
    if blocking := [each for each in (folder, *folder.parents) if each.is_file()]:
        raise InputError(f"{blocking[0]} is a file, but {kind} needs a folder.")
    claims_all = writes is None
    names = [path.name for path in folder.glob("[!.]*")] if writes is None else writes
    if foreign := sorted({name for name in names if name not in owned and (folder / name).exists()}):
        problem = (
            f"{folder} is not {kind} folder, and holds {listing(foreign, 3)}"
            if claims_all
            else f"Writing {kind} would overwrite {listing(foreign)} in {folder}, which it did not write"
        )
        raise InputError(f"{problem}. Choose a new or empty folder.")
