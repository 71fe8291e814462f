"""Import drop-in files by path, and import the user's modules afresh when they must be.

Drop-ins are modules of ``survite_bench.plugins.dropins``. Under those names a plugin's objects can be
pickled, and no installed library is shadowed.
"""

import importlib.util
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from itertools import pairwise
from pathlib import Path
from types import ModuleType

from survite_bench.plugins.fingerprint import any_edited, digest, is_users

DROP_INS = "survite_bench.plugins.dropins"
FOLDERS = ("methods", "datasets", "metrics", "selectors")
# A worker starts with the folders of the projects that its parent had opened, each followed by its project.
_project_folders = {
    entry
    for before, entry in pairwise(["", *sys.path])
    if Path(entry).name in FOLDERS or (Path(before).name in FOLDERS and Path(before).parent == Path(entry))
}
_projects: list[Path] = []
# For the drop-ins that were imported outside any run: their project, and their modules' digests.
_imported: dict[Path, dict[str, str]] = {}
# The thousands of modules that are known not to be the user's, which no fit need look at again.
_installed: dict[str, ModuleType] = {}


def current_project() -> Path:
    """Give the folder whose plugins are running, or else the current folder."""
    return _projects[-1] if _projects else Path()


@contextmanager
def own_modules(project: Path, modules: dict[str, ModuleType]) -> Iterator[None]:
    """Put `modules` in place of the project's loaded ones for the block, which adds those that it imports."""
    outer = _unload(_of_projects(project))
    shared = user_modules()  # from elsewhere and loaded already, as an editable library may be
    sys.modules.update(modules)
    _projects.append(project)
    try:
        yield
    finally:
        _projects.pop()
        new = {name: file for name, file in user_modules().items() if name not in shared}
        # A package with native code cannot be imported twice, so it stays, and counts for every later plugin.
        native = {name.partition(".")[0] for name, file in new.items() if file.endswith((".so", ".pyd"))}
        modules.update(_unload([name for name in new if name.partition(".")[0] not in native]))
        sys.modules.update(outer)


def import_file(path: Path, kind: str) -> ModuleType:
    """Import a drop-in file. Outside a run, that is done afresh if it or a module beside it was edited."""
    project, is_outermost = path.parents[1], not _projects
    if is_outermost and _is_outdated(project):
        _unload(_of_projects(project))
        _imported.clear()
    name = f"{open_folder(path.parent, f'{kind}s')}.{path.stem}"
    if getattr(sys.modules.get(name), "__file__", None) == str(path):
        return sys.modules[name]
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    assert spec.loader is not None
    before = user_modules()
    importlib.invalidate_caches()
    sys.modules[name] = module = importlib.util.module_from_spec(spec)
    _projects.append(project if is_outermost else _projects[-1])
    try:
        spec.loader.exec_module(module)
    except BaseException:
        _unload([name])
        raise
    finally:
        _projects.pop()
        if is_outermost:
            new = [file for key, file in user_modules().items() if key not in before and file.endswith(".py")]
            _imported.setdefault(project, {}).update({file: digest(file) for file in new})
    return module


def open_folder(folder: Path, name: str) -> str:
    """Make a folder of drop-ins a package, and let them import modules in it or beside it."""
    # After installed packages, which a plugin's name must not shadow, and before other projects' folders.
    folders = [str(folder), str(folder.parent)]
    _project_folders.update(each for each in folders if each not in sys.path)
    others = [entry for entry in sys.path if entry in _project_folders and entry not in folders]
    kept = [entry for entry in sys.path if entry not in _project_folders]
    sys.path[:] = kept + [each for each in folders if each not in kept] + others
    package = ModuleType(f"{DROP_INS}.{name}")
    package.__path__ = folders[:1]
    sys.modules[package.__name__] = package
    return package.__name__


def user_modules() -> dict[str, str]:
    """Give the file of each loaded module that is the user's own, or its folder if it has no file."""
    found = {}
    for name, module in list(sys.modules.items()):
        if _installed.get(name) is module:
            continue
        # Read like this, a lazy module is not woken.
        held = object.__getattribute__(module, "__dict__") if isinstance(module, ModuleType) else {}
        place = held.get("__file__") or next(iter(getattr(held.get("__path__"), "_path", ())), None)
        if isinstance(place, str) and not name.endswith("_main__"):
            if is_users(place):
                found[name] = place
            else:
                _installed[name] = module
    return found


def _of_projects(project: Path) -> list[str]:
    """The loaded modules that are drop-ins, that drop-ins imported, or that lie in a project's folder."""
    imported = {file for files in _imported.values() for file in files}
    folders = tuple(str(folder / "_")[:-1] for folder in (project, *_projects, *_imported))
    return [
        name
        for name, file in user_modules().items()
        if name.startswith(DROP_INS) or file in imported or file.startswith(folders)
    ]


def _is_outdated(project: Path) -> bool:
    known, files = _imported.get(project, {}), user_modules()
    others = [files[name] for name in _of_projects(project) if files[name] not in known]
    return (
        bool(_imported.keys() - {project})
        or any(digest(file) != held for file, held in known.items())
        or any_edited(file for file in others if file.endswith(".py"))
    )


def _unload(names: Collection[str]) -> dict[str, ModuleType]:
    """Take modules out of `sys.modules`, and delete any of their bytecode that could hide an edit.

    Python takes bytecode for current if its source has the same size, and the same time to the second.
    """
    modules = {name: sys.modules.pop(name) for name in names}
    for module in modules.values():
        with suppress(OSError, KeyError, TypeError):
            bytecode, source = (Path(vars(module)[key]) for key in ("__cached__", "__file__"))
            if bytecode != source and bytecode.stat().st_mtime < source.stat().st_mtime + 1:
                bytecode.unlink()
    return modules
