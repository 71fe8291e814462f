"""Carry a project's drop-in methods to workers that do not share its disk."""

import tempfile
from functools import cache
from pathlib import Path

from survite_bench.plugins.fingerprint import is_users

_SMALL_BYTES = 1_000_000


def pack(project: Path, name: str) -> dict[str, bytes]:
    """Read the method's own files, the small ones in ``methods/``, and the modules beside that folder."""
    folder = project / "methods"
    packages = [file.parent for file in project.glob("*/__init__.py")]
    modules = [*project.glob("*.py"), *(file for package in packages for file in package.rglob("*.py"))]
    return {
        file.relative_to(project).as_posix(): file.read_bytes()
        for file in (*folder.rglob("*"), *modules)
        if file.is_file()
        and is_users(str(file))
        and (file.stem == name or file.suffix == ".py" or file.stat().st_size <= _SMALL_BYTES)
    }


@cache
def unpack(project: Path, files: tuple[tuple[str, bytes], ...]) -> Path:
    """Give the project's folder if it is here unchanged, or else this worker's copy of it."""
    if all((project / name).is_file() and (project / name).read_bytes() == held for name, held in files):
        return project
    copy = Path(tempfile.gettempdir(), "project").resolve()
    for name, held in files:
        (copy / name).parent.mkdir(parents=True, exist_ok=True)
        (copy / name).write_bytes(held)
    return copy
