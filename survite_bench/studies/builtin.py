"""The built-in studies, and their versions.

A version locks a study's draws, its metrics and their pooling. Only the newest version of each ships.
"""

import tomllib
from pathlib import Path

from survite_bench import __version__
from survite_bench.core.errors import InputError

STUDIES = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
PUBLISHED = Path(__file__).parent / "published"
# The last release that has each earlier version.
EARLIER = {"arena@1": "0.2.0"}


def titled(name: str) -> str:
    """Give a built-in study's name with its version, as in ``arena@2``."""
    return f"{name}@{tomllib.loads(STUDIES[name].read_text(encoding='utf-8'))['version']}"


def without_version(given: str) -> str:
    """Turn ``NAME@VERSION`` into the name, or raise unless that version ships. Other text stays as it is."""
    name, mark, _ = given.partition("@")
    if not mark or name not in STUDIES or Path(given).suffix:
        return given
    if given == (newest := titled(name)):
        return name
    problem = f"{given} is in release {EARLIER[given]}" if given in EARLIER else f"There is no {given} here"
    raise InputError(f"{problem}. This is survite-bench {__version__}, which has {newest}.")
