"""Name and hash what a fit depends on, so that a stored score can be compared with today's code.

A dependency has a name that holds on another machine:

- ``survite_bench:``, which is this whole package;
- ``library:numpy``, whose digest is its version;
- ``module:my_package/model.py``, a file found on Python's path;
- ``cwd:weights.csv``, a file or folder that was opened by a relative path;
- ``project:methods/mine.py``, for any other, relative to the study's folder.
"""

import hashlib
import os
import sys
import sysconfig
import time
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from functools import cache, lru_cache
from importlib.metadata import PackageNotFoundError, PathDistribution, version
from pathlib import Path

from survite_bench import IMPORTED_AT

PACKAGE = Path(__file__).parents[1]
OURS, LIBRARY = "survite_bench:", "library:"
# Taken before any plugin adds to the path.
SEARCH_PATH = [Path(entry).absolute() for entry in sys.path]
# A dependency's digest by its name. The digest is empty if the dependency was absent.
Code = Mapping[str, str]
# This package's digest in a process that imported it before its last edit.
UNKNOWN = "unknown"
_SYSTEM = ["/bin", "/dev/fd", "/etc", "/lib", "/proc", "/sbin", "/sys", "/usr/bin", "/usr/lib", "/usr/share"]
_SYSTEM += [sysconfig.get_path("stdlib"), sysconfig.get_path("scripts")]


def digest(source: str | Path) -> str:
    """Hash a file, a folder's names or this package, or give a library's version, as it is now."""
    with suppress(OSError, ValueError, PackageNotFoundError):
        if source == OURS:
            return digest_of(list(map(_file_digest, _package_files())))
        if str(source).startswith(LIBRARY):
            return version(str(source).removeprefix(LIBRARY))
        if (path := Path(source).absolute()).is_dir():
            return "names-" + digest_of(sorted({each.name for each in path.iterdir()} - {"__pycache__"}))
        if path.is_file():
            return _file_digest(str(path))
    return ""


def digest_of(value: object) -> str:
    """Hash a value's text."""
    return hashlib.sha256(repr(value).encode()).hexdigest()[:12]


def _file_digest(file: str) -> str:
    status = os.stat(file)  # noqa: PTH116 - pathlib would take most of the time
    return _revision_digest(file, status.st_ino, status.st_size, status.st_ctime_ns, status.st_mtime_ns)


@lru_cache(maxsize=4096)
def _revision_digest(name: str, *revision: int) -> str:
    path = Path(name)
    if path.suffix == ".py" or path.is_relative_to(PACKAGE):  # Git on Windows changes line endings.
        return hashlib.sha256(path.read_bytes().replace(b"\r\n", b"\n")).hexdigest()[:12]
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:12]


@cache
def _package_files() -> list[str]:
    """This package's code and data, less its published scores and compiled code."""
    files = (Path(folder, name) for folder, _, names in os.walk(PACKAGE) for name in names)
    return sorted(str(file) for file in files if {"__pycache__", "published"}.isdisjoint(file.parts[-3:]))


def shared_code() -> dict[str, str]:
    """Give what every fit in this process depends on: this package, and the libraries that are loaded."""
    loaded = {name for path, name in _libraries().items() if path.name.partition(".")[0] in sys.modules}
    ours = UNKNOWN if any_edited(_package_files()) else _as_loaded(OURS)
    return {OURS: ours} | {name: _as_loaded(name) for name in sorted(loaded)}


_as_loaded = cache(digest)


def any_edited(files: Iterable[str]) -> bool:
    """Say whether any of these files has been written or removed since this package was imported."""
    with suppress(OSError):
        return any(IMPORTED_AT < edited <= time.time() for edited in map(os.path.getmtime, files))
    return True


@lru_cache(maxsize=20_000)
def is_users(file: str) -> bool:
    """Say whether a path is the user's own: not this package's, a library's, the system's or a cache."""
    inside = file + os.sep
    if file.endswith((".pyc", ".nbi", ".nbc")) or inside.startswith(_installed()):
        return False
    return "site-packages" in file or not inside.startswith(tuple(each + os.sep for each in _SYSTEM))


@cache
def _installed() -> tuple[str, ...]:
    return tuple(f"{each}{os.sep}" for each in (PACKAGE, *_libraries()))


@cache
def _libraries() -> dict[Path, str]:
    """The library that owns each entry of Python's path. A package of plugins counts as the user's files."""
    owners: dict[Path, str] = {}
    for info in (info for folder in SEARCH_PATH for info in folder.glob("*.dist-info")):
        read = PathDistribution(info).read_text
        if "[survite_bench." not in (read("entry_points.txt") or "") and "survite_bench-" not in info.name:
            name = LIBRARY + info.stem.partition("-")[0].replace("_", "-").lower()
            tops = {line.partition(",")[0].partition("/")[0] for line in (read("RECORD") or "").splitlines()}
            owners |= {info.parent / top: name for top in tops - {"..", "__pycache__"}}
    return owners


def stored_name(source: str, project: Path) -> str:
    """Name a user's file or folder as this module's docstring describes."""
    path = Path(source)
    if not path.is_absolute():
        return f"cwd:{path.as_posix()}"
    for folder in path.parents if path.suffix == ".py" else ():
        if project in (folder, folder.parent):
            break
        if folder in SEARCH_PATH:
            return f"module:{path.relative_to(folder).as_posix()}"
    relative = os.path.relpath(path, project) if path.drive == project.drive else path
    return f"project:{Path(relative).as_posix()}"


def current_code(project: Path) -> Callable[[Code], dict[str, str]]:
    """Make a function that gives a record's digests on this machine, each as it was when first asked."""
    roots = {"module": SEARCH_PATH, "cwd": [Path()], "project": [project]}

    @cache
    def look_up(name: str) -> str:
        root, _, path = name.partition(":")
        places = [os.path.normpath(folder / path) for folder in roots.get(root, ())] or [name]
        return next(filter(None, map(digest, places)), "")

    return lambda code: {name: look_up(name) for name in code}


def differences(first: Code, second: Code) -> list[str]:
    """List the dependencies that both records know, and that they hold in different versions.

    A folder may have gained a file in between, which is no change of code.
    """
    known = (name for name, held in first.items() if held and not held.startswith("names-"))
    return [name for name in known if second.get(name) not in (None, "", first[name])]
