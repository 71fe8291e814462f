"""Record the user's files that a plugin reads, modules included, through one audit hook.

A module that is already loaded is not read again, so each plugin imports its own copy of the user's modules.
"""

import importlib.util
import os
import re
import sys
import threading
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cache, lru_cache
from pathlib import Path
from types import ModuleType
from typing import Any

from survite_bench.plugins.fingerprint import digest, is_users, stored_name
from survite_bench.plugins.loader import own_modules, user_modules
from survite_bench.plugins.registry import Plugin

# The events that name a path, with its place among their arguments.
_READS = {"open": 0, "os.listdir": 0, "os.scandir": 0, "subprocess.Popen": 1, "os.system": 0}
_WRITES = {"tempfile.mkstemp": 0, "tempfile.mkdtemp": 0, "os.rename": 1}


@dataclass
class _Usage:
    """A plugin's modules, the digests of what it has read, and the files that it wrote itself."""

    modules: dict[str, ModuleType] = field(default_factory=dict)
    inputs: dict[str, str] = field(default_factory=dict)
    outputs: set[Path] = field(default_factory=set)


_recording: list[_Usage] = []
_in_hook = threading.local()


@contextmanager
def recording(run: str, plugin: Plugin, project: Path, params: dict[str, Any]) -> Iterator[dict[str, str]]:
    """Yield a record that is filled, as the block ends, with the user's files that the plugin has used."""
    code: dict[str, str] = {}
    # Another program or a native library may read these, which raises no event in this process.
    named = [each for each in params.values() if isinstance(each, str) and os.path.isfile(each)]  # noqa: PTH113
    if plugin.origin == "built in" and not named:
        yield code
        return
    _install_hook()
    usage = _usages(run).setdefault((plugin, repr(params)), _Usage())
    with own_modules(project, usage.modules):
        _recording.append(usage)
        try:
            yield code
        finally:
            _recording.pop()
            files = [*filter(os.path.isfile, user_modules().values()), *map(str, plugin.companions()), *named]
            for file, held in ({file: digest(file) for file in files} | usage.inputs).items():
                path = Path(file).absolute()
                if usage.outputs.isdisjoint((path, *path.parents)):
                    code[stored_name(file, project)] = held


@lru_cache(maxsize=1)
def _usages(run: str) -> dict[Hashable, _Usage]:
    return {}


@cache
def _install_hook() -> None:
    def hook(event: str, args: tuple[Any, ...]) -> None:
        if _recording and (event in _READS or event in _WRITES) and not vars(_in_hook):
            _in_hook.busy = True
            try:
                _note(_recording[-1], event, args)
            finally:
                del _in_hook.busy

    sys.addaudithook(hook)


def _note(usage: _Usage, event: str, args: tuple[Any, ...]) -> None:
    is_write = event in _WRITES or (event == "open" and args[2] & (os.O_WRONLY | os.O_CREAT | os.O_TRUNC))
    for path in map(os.path.normpath, _paths(event, args)):
        if path.endswith(f".{sys.implementation.cache_tag}.pyc") and not is_write:
            path = importlib.util.source_from_cache(path)
        whole = os.path.abspath(path)  # noqa: PTH100 - it also drops any ".."
        # Python lists the folders on its path whenever it looks for a module.
        is_searched = whole in sys.path or whole in sys.path_importer_cache or path in sys.path_importer_cache
        if is_write:
            usage.outputs.add(Path(whole))
        elif is_users(whole) and not is_searched:
            usage.inputs[whole if whole.endswith(".py") else path] = digest(path)


def _paths(event: str, args: tuple[Any, ...]) -> list[str]:
    """The paths that an event names. For a command, they are those of its words that are files."""
    named = args[(_READS | _WRITES)[event]]
    if event not in ("subprocess.Popen", "os.system"):
        return [os.fsdecode(named)] if isinstance(named, str | bytes | os.PathLike) else []
    folder = os.fsdecode(args[2] or "") if event == "subprocess.Popen" else ""
    words = list(map(os.fsdecode, named if isinstance(named, list | tuple) else [named]))
    words += [piece for word in words for piece in re.split(r"""["']|[\s=]""", word) + word.split('"')]
    return list(filter(os.path.isfile, (str(Path(folder, word)) for word in words)))
