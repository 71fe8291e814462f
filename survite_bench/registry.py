"""Find plugins by name: built in, installed through entry points, or dropped into a project's folder.

Nothing is imported until it is named.
"""

from __future__ import annotations

import importlib.util
import inspect
import sys
from dataclasses import dataclass
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import GenericAlias, ModuleType
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

from survite_bench import builtin
from survite_bench.errors import InputError, listing, unknown

if TYPE_CHECKING:
    from survite_bench.dataset import Dataset
    from survite_bench.method import Method

Kind = Literal["method", "dataset", "metric"]
_BUILT_IN = {"method": builtin.METHODS, "dataset": builtin.DATASETS, "metric": builtin.METRICS}

_project_folders: set[str] = set()


@dataclass(frozen=True)
class Plugin:
    """Where a plugin lives: `target` is ``module:attribute``, or else `path` is a drop-in file."""

    kind: Kind
    name: str
    origin: str
    summary: str = ""
    target: str = ""
    path: Path | None = None

    def load(self) -> Any:
        """Import the plugin's class, or a metric's function."""
        if self.path is None:
            return resolve_name(self.target)
        return _only_class(_import_file(self.path), self.kind, self.path)


def discover(kind: Kind, project: Path | None = None) -> list[Plugin]:
    """Every plugin of a kind. `project` holds ``methods/`` and ``datasets/``; by default, this folder."""
    plugins = [
        Plugin(kind, name, "built in", summary, f"survite_bench.{target}")
        for name, (target, summary) in _BUILT_IN[kind].items()
    ]
    for entry in entry_points(group=f"survite_bench.{kind}s"):
        package = entry.dist.name if entry.dist else entry.module
        plugins.append(Plugin(kind, entry.name, f"package {package}", target=entry.value))
    if kind != "metric":
        files = sorted(((project or Path()) / f"{kind}s").glob("[!_.]*.py"))
        plugins += [Plugin(kind, path.stem, str(path), path=path.resolve()) for path in files]
    return plugins


def find(kind: Kind, name: str, project: Path | None = None) -> Plugin:
    """The one plugin with this name."""
    plugins = discover(kind, project)
    matches = [plugin for plugin in plugins if plugin.name == name]
    if not matches:
        raise unknown(kind, name, [plugin.name for plugin in plugins])
    if len(matches) > 1:
        origins = " and ".join(plugin.origin for plugin in matches)
        raise InputError(f"The {kind} {name!r} is defined twice: {origins}. Rename one.")
    return matches[0]


def make_method(name: str, /, **params: Any) -> Method:
    """An unfitted method, such as ``make_method("cdnepk", epochs=80)``."""
    return construct_method(name, find("method", name).load(), params)


def make_dataset(name: str, /, **dials: Any) -> Dataset:
    """A generator, such as ``make_dataset("actg", confounding=2.0)``."""
    return construct_dataset(name, find("dataset", name).load(), dials)


def construct_method(name: str, method_class: type[Method], params: dict[str, Any]) -> Method:
    """Construct a method, checking each parameter against its constructor's names and annotations."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    from survite_bench.config import explain

    known = method_class._get_param_names()
    hints = get_type_hints(method_class.__init__, include_extras=True) if params else {}
    checked = {}
    for key, value in params.items():
        if key not in known:
            raise unknown(f"parameter of {name}:", key, known)
        # Wrapped in a list, since pydantic takes no configuration for an annotation that is a model.
        annotation: Any = GenericAlias(list, hints.get(key, Any))
        adapter = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
        try:
            (checked[key],) = adapter.validate_python([value])
        except ValidationError as error:
            raise InputError(f"Method {name}, {key}{explain(error).removeprefix('1')}") from None
    return method_class(**checked)


def construct_dataset(name: str, dataset_class: type[Dataset], dials: dict[str, Any]) -> Dataset:
    """Construct a generator, which validates its own dials."""
    try:
        return dataset_class(**dials)
    except InputError as error:
        raise InputError(f"Data set {name}: {error}") from None


def _import_file(path: Path) -> ModuleType:
    """Run a drop-in file afresh. It may import the modules beside it, or beside its folder."""
    # After installed packages, which a plugin's name must not shadow, and before other projects' folders.
    folders = [str(folder) for folder in path.parents[:2]]
    _project_folders.update(folder for folder in folders if folder not in sys.path)
    others = [entry for entry in sys.path if entry in _project_folders and entry not in folders]
    kept = [entry for entry in sys.path if entry not in _project_folders]
    sys.path[:] = kept + [folder for folder in folders if folder not in kept] + others
    name = f"survite_bench_{path.parent.name}_{path.stem}"
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    # Compiled from source: cached bytecode misses an edit of the same size within the same second.
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module


def _only_class(module: ModuleType, kind: Kind, path: Path) -> type:
    """The file's plugin: the one class of its kind that no other class in the file extends."""
    from survite_bench.dataset import Dataset
    from survite_bench.method import Method

    base = Method if kind == "method" else Dataset
    classes = [
        each
        for _, each in inspect.getmembers(module, inspect.isclass)
        if issubclass(each, base) and each.__module__ == module.__name__
    ]
    leaves = [each for each in classes if not any(each in other.__mro__[1:] for other in classes)]
    if len(leaves) != 1:
        found = listing(each.__name__ for each in leaves) or "none"
        raise InputError(f"{path} must define one subclass of sb.{base.__name__}, but has {found}.")
    if inspect.isabstract(leaves[0]):
        raise InputError(f"{path}: the class must define {listing(sorted(leaves[0].__abstractmethods__))}.")
    return leaves[0]
