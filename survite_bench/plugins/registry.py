"""Find plugins by name: built in, installed through entry points, or dropped into a project's folder.

Nothing is imported until it is named.
"""

from __future__ import annotations

import glob
import inspect
import sys
import traceback
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import entry_points
from pathlib import Path
from pkgutil import resolve_name
from types import GenericAlias, ModuleType, SimpleNamespace
from typing import TYPE_CHECKING, Any, Literal, get_type_hints

from survite_bench.core.errors import InputError, listing, unknown
from survite_bench.plugins import builtin
from survite_bench.plugins.loader import current_project, import_file

if TYPE_CHECKING:
    from survite_bench.core.dataset import Dataset
    from survite_bench.core.method import Method

Kind = Literal["method", "dataset", "metric", "selector"]
_BUILT_IN = {
    "method": builtin.METHODS,
    "dataset": builtin.DATASETS,
    "metric": builtin.METRICS,
    "selector": builtin.SELECTORS,
}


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
        """Import a method's or a generator's class, or a metric's or a selector's function."""
        is_class = self.kind in ("method", "dataset")
        if self.path is not None:
            module = import_file(self.path, self.kind)
            return _only_class(module, self.kind) if is_class else _only_function(module, self.name)
        found = resolve_name(self.target)
        if is_class and not (inspect.isclass(found) and issubclass(found, _base(self.kind))):
            raise InputError(
                f"The {self.kind} {self.name!r} ({self.origin}) must be a subclass of "
                f"sb.{_base(self.kind).__name__}, which {self.target} is not."
            )
        return found

    def summary_of(self, loaded: Any) -> str:
        """Give its line in the list of built-ins, or else the first line of its docstring."""
        return self.summary or (loaded.__doc__ or "").strip().partition("\n")[0].rstrip(".")

    def companions(self) -> list[Path]:
        """List a drop-in's file and those of the same stem, such as an R script, which belong to it."""
        if self.path is None:
            return []
        files = self.path.parent.glob(f"{glob.escape(self.path.stem)}.*")
        return sorted(file for file in files if file.stem == self.path.stem)


@contextmanager
def blaming(culprit: str) -> Iterator[None]:
    """Turn an error in a plugin's own code into a message that names it, with its last frames."""
    try:
        yield
    except InputError:
        raise
    except Exception as error:
        raise InputError(f"{culprit} failed.\n{traceback.format_exc(limit=-3).rstrip()}") from error


def discover(kind: Kind, project: Path | None = None) -> list[Plugin]:
    """List the plugins of a kind. `project` holds the drop-ins' folders.

    By default it is the current folder or, for a plugin that makes another, the first plugin's project.
    """
    plugins = [
        Plugin(kind, name, "built in", summary, f"survite_bench.{target}")
        for name, (target, summary) in _BUILT_IN[kind].items()
    ]
    folders = [Path(each) for each in sys.path if Path(each).is_absolute()]
    installed = tuple((each, each.stat().st_mtime_ns) for each in folders if each.is_dir())
    for entry in _entry_points(installed).select(group=f"survite_bench.{kind}s"):
        package = entry.dist.name if entry.dist else entry.module
        plugins.append(Plugin(kind, entry.name, f"package {package}", target=entry.value))
    files = sorted(((project or current_project()) / f"{kind}s").glob("[!_.]*.py"))
    return plugins + [Plugin(kind, path.stem, str(path), path=path.resolve()) for path in files]


@lru_cache(maxsize=1)
def _entry_points(folders: tuple[tuple[Path, int], ...]) -> Any:
    """They are slow to read, and change only with the folders on Python's path."""
    return entry_points()


def find(kind: Kind, name: str, project: Path | None = None) -> Plugin:
    """Find the one plugin with this name, without importing it."""
    plugins = discover(kind, project)
    matches = [plugin for plugin in plugins if plugin.name == name]
    if not matches:
        raise unknown(kind, name, [plugin.name for plugin in plugins])
    if len(matches) > 1:
        origins = " and ".join(plugin.origin for plugin in matches)
        raise InputError(f"The {kind} {name!r} is defined twice: {origins}. Rename one.")
    return matches[0]


def make_method(name: str, /, **params: Any) -> Method:
    """Make an unfitted method from its name.

    Parameters
    ----------
    name : str
        A built-in, an installed plugin, or a drop-in file in ``methods/``. ``survite-bench list`` shows them.
    **params
        Its hyperparameters, which are checked against its constructor's names and annotations.

    Examples
    --------
    >>> make_method("rsf", trees=50).trees
    50
    """
    return construct_method(name, find("method", name).load(), params)


def make_dataset(name: str, /, **dials: Any) -> Dataset:
    """Make a generator of simulated cohorts from its name.

    Parameters
    ----------
    name : str
        A built-in, an installed plugin, or a drop-in file in ``datasets/``.
    **dials
        Its settings, which it checks.

    Examples
    --------
    >>> len(make_dataset("synthetic", n=200, confounding=2.0).sample(seed=0).data)
    200
    """
    return construct_dataset(name, find("dataset", name).load(), dials)


def construct_method(name: str, method_class: type[Method], params: dict[str, Any]) -> Method:
    """Construct a method, checking each parameter against its constructor's names and annotations."""
    from pydantic import ConfigDict, TypeAdapter, ValidationError

    from survite_bench.core.config import explain

    known = list(inspect.signature(method_class).parameters)
    checked = {}
    for key, value in params.items():
        if key not in known:
            raise unknown(f"parameter of {name}:", key, known)
        # Wrapped in a list, since pydantic takes no configuration for an annotation that is a model.
        annotation: Any = GenericAlias(list, _annotation(method_class.__init__, key))
        adapter = TypeAdapter(annotation, config=ConfigDict(arbitrary_types_allowed=True))
        try:
            (checked[key],) = adapter.validate_python([value])
        except ValidationError as error:
            raise InputError(f"Method {name}, {key}{explain(error).removeprefix('1')}") from None
    _refuse_flags_as_numbers(f"Method {name}", params, checked)
    method = method_class(**checked)
    _check_estimands(name, method.estimands)
    return method


def _annotation(constructor: Callable[..., Any], key: str) -> Any:
    """A parameter's type. It is Any if it names something that only a type checker imports."""
    try:
        alone = SimpleNamespace(__annotations__={key: inspect.get_annotations(constructor).get(key, Any)})
        return get_type_hints(alone, inspect.unwrap(constructor).__globals__, include_extras=True)[key]
    except NameError:
        return Any


def _check_estimands(name: str, estimands: Any) -> None:
    """A misspelt kind would otherwise skip every cell."""
    from survite_bench.core.estimands import ESTIMAND_KINDS

    if isinstance(estimands, str | type):
        raise InputError(f'Method {name}: `estimands` must be a tuple, such as ("rmst",), not {estimands!r}.')
    for kind in estimands:
        if not inspect.isclass(kind) and kind not in ESTIMAND_KINDS:
            raise unknown(f"estimand of {name}:", kind, ESTIMAND_KINDS)


def construct_dataset(name: str, dataset_class: type[Dataset], dials: dict[str, Any]) -> Dataset:
    """Construct a generator, which validates its own dials."""
    try:
        dataset = dataset_class(**dials)
    except InputError as error:
        raise InputError(f"Data set {name}: {error}") from None
    _refuse_flags_as_numbers(f"Data set {name}", dials, dict(dataset))
    return dataset


def _refuse_flags_as_numbers(owner: str, given: dict[str, Any], checked: dict[str, Any]) -> None:
    """Pydantic reads true as 1, so ``trees = true`` would grow one tree."""
    for key in given.keys() & checked.keys():
        before, after = (
            each if isinstance(each, list | tuple) else [each] for each in (given[key], checked[key])
        )
        if any(
            type(old) is bool and type(new) in (int, float) for old, new in zip(before, after, strict=False)
        ):
            raise InputError(f"{owner}, {key}: Input should be a number, not {given[key]!r}.")


def _base(kind: Kind) -> Any:
    """Import only the class that is asked for, since `Method` loads scikit-learn."""
    return resolve_name(f"survite_bench:{kind.title()}")


def _only_function(module: ModuleType, name: str) -> Callable[..., Any]:
    """The file's plugin: the function that is named as the file is, or else its one public function."""
    functions = {
        key: each
        for key, each in inspect.getmembers(module, inspect.isfunction)
        if each.__module__ == module.__name__ and not key.startswith("_")
    }
    if name not in functions and len(functions) != 1:
        found = listing(functions) or "none"
        raise InputError(f"{module.__file__} must define a function {name!r}, or only one, but has {found}.")
    return functions.get(name) or functions.popitem()[1]


def _only_class(module: ModuleType, kind: Kind) -> Any:
    """The file's plugin: the one class of its kind that no other class in the file extends."""
    base, path = _base(kind), module.__file__
    classes: list[Any] = [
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
