"""A stored score belongs to today's code and data, or it is refitted."""

import sys

import pytest

import survite_bench as sb
from survite_bench.plugins import fingerprint
from survite_bench.runner import api
from survite_bench.runner.folder import publish
from survite_bench.runner.store import Store

# How a plugin gets a number: its header, the expression, the file with the number, and that file's text.
ROUTES = {
    "path_insert": ("import sys; sys.path.insert(0, 'lib'); import far", "far.N", "lib/far.py", "N = {}"),
    "helper_of_helper": ("from _outer import N", "N", "methods/_inner.py", "N = {}"),
    "lazy_import": ("", "__import__('_lazy').N", "methods/_lazy.py", "N = {}"),
    "import_module": ("import importlib", "importlib.import_module('_n' + 'amed').N", "_named.py", "N = {}"),
    "data_file": ("from pathlib import Path", "float(Path('n.txt').read_text())", "n.txt", "{}"),
    "cached_file": ("from _cache import read", "read()", "weights.txt", "{}"),
    "folder": ("", "sum(float(name) for name in os.listdir('parts'))", "parts/{}", ""),
    "script": (
        "import subprocess, sys",
        "float(subprocess.check_output([sys.executable, '-S', 'tools/my script.py']))",
        "tools/my script.py",
        "print({})",
    ),
    "made_by_name": (
        "BASE = 'ba' + 'se'",
        "sb.make_method(BASE).predict_ite(None)",
        "methods/base.py",
        "import survite_bench as sb\n"
        "class Base(sb.Method):\n  fit = None\n  def predict_ite(self, X): return {}",
    ),
}
CACHE = """
from functools import cache
from pathlib import Path

@cache
def read():
    return float((Path(__file__).parents[1] / "weights.txt").read_text())
"""


def write(project, name, text):
    (project.folder / name).parent.mkdir(parents=True, exist_ok=True)
    (project.folder / name).write_text(text)


def predicted(result):
    return result.record.predictions().groupby("method")["prediction"].mean().to_dict()


def test_every_route_to_a_changed_number_refits_its_methods_and_no_other(project):
    # Each route has two methods, so the second always meets a process that has imported and cached it all.
    names = [f"{route}_{twin}" for route in ROUTES for twin in "ab"]
    for name in names:
        header, expression, _, _ = ROUTES[name[:-2]]
        project.method(name, header=header, predict=f"np.full(len(X), {expression})")
    project.method("bystander", predict="np.zeros(len(X))")
    write(project, "methods/_outer.py", "from _inner import N")
    write(project, "methods/_cache.py", CACHE)
    study = project.study([*names, "bystander"], top="replicates = 1")

    def run(number, **options):
        for _, _, file, text in ROUTES.values():
            for old in project.folder.glob("parts/*") if "{" in file else ():
                old.unlink()
            write(project, file.format(number), text.format(number))
        result = sb.run(study, "out", progress=False, **options)
        assert set(result.scores["message"]) == {""}
        assert predicted(result) == dict.fromkeys(names, number) | {"bystander": 0}
        return project.fits()

    assert run(1, jobs=1) == sorted([*names, "bystander"])
    assert run(1, in_process=True) == []
    assert run(2, in_process=True) == sorted(names)
    assert run(3, in_process=True) == sorted(names)
    assert run(3, in_process=True) == []


def test_a_cell_records_the_package_its_libraries_and_its_own_files_but_no_other_methods(project):
    project.method("foreign", header="import lifelines")
    write(project, "methods/foreign.R", "x <- 1")
    result = sb.run(project.study('["cox", "foreign"]', top="replicates = 1"), "out", jobs=1)
    cox, foreign = (set(row.code) for row in result.record.manifest.methods)
    assert {"survite_bench:", "library:numpy"} <= foreign & cox
    assert {"project:methods/foreign.R", "project:methods/foreign.py", "library:lifelines"} <= foreign
    assert not [name for name in cox if not name.startswith(("survite_bench:", "library:"))]
    assert "lifelines" in result.record.manifest.versions


def test_an_edit_to_the_package_refits_local_cells_and_no_published_row(project, monkeypatch):
    project.method("mine")
    study = project.study(["mine", "cox"], top="replicates = 1")
    sb.run(study, "out", in_process=True)
    publish("out", "kept")
    write(project, "comment.py", "# a comment")
    files = [*fingerprint._package_files(), project.folder / "comment.py"]
    monkeypatch.setattr(fingerprint, "_package_files", lambda: files)
    assert api.count(study, "out", in_process=True).fits == 2
    assert api.count(study, against="kept", in_process=True).fits == 0
    monkeypatch.setattr(type(sb.make_method("cox")), "version", 99)
    assert api.count(study, against="kept", in_process=True).fits == 1


def test_a_library_outside_site_packages_counts_as_the_users_own_code(project):
    write(project, "target/deep/__init__.py", "import deep.inner")
    write(project, "target/deep/inner.py", "N = 1")
    project.method("mine", header="import sys; sys.path.append(os.path.abspath('target')); import deep")
    study = project.study(["mine"], top="replicates = 1")
    sb.run(study, "out", in_process=True)
    assert api.count(study, "out", in_process=True).fits == 0
    write(project, "target/deep/inner.py", "N = 2")
    assert api.count(study, "out", in_process=True).fits == 1


def test_a_fits_own_temporary_and_output_files_are_not_its_inputs(project):
    fit = (
        "with tempfile.TemporaryDirectory() as folder:\n"
        "    os.system(f'echo 1 > {folder}/n'); Path(folder, 'n').read_text()\n"
        "Path('checkpoint').write_text(str(context.seed)); Path('checkpoint').read_text()"
    )
    project.method("mine", "\n" + fit, header="import tempfile\nfrom pathlib import Path")
    study = project.study(["mine"])
    assert set(sb.run(study, "out", in_process=True).scores["status"]) == {"ok"}
    assert api.count(study, "out", in_process=True).fits == 0


def test_source_files_read_by_relative_paths_as_numba_does_keep_their_owners(project):
    project.method("mine", "for file in (np.__file__, __file__): open(os.path.relpath(file)).close()")
    code = sb.run(project.study(["mine"]), "out", in_process=True).record.manifest.methods[0].code
    assert [name for name in code if name.startswith(("cwd:", "project:"))] == ["project:methods/mine.py"]


def test_a_file_that_changes_in_mid_run_mixes_no_scores(project):
    fit = "self.n_ = float(Path('n.txt').read_text()); context.seed == FIRST or os.system('echo 22 >n.txt')"
    header = "from pathlib import Path\nfrom survite_bench.seeds import derive\nFIRST = derive(0, 'method')"
    project.method("mine", fit, "np.full(len(X), self.n_)", header)
    write(project, "n.txt", "1")
    study = project.study(["mine"], top="replicates = 3")
    result = sb.run(study, "out", in_process=True)
    assert result.scores.query("method == 'mine'")["status"].tolist()[::2] == ["ok", "skipped"]
    assert predicted(result) == {"mine": 1}
    assert predicted(sb.run(study, "out", in_process=True)) == {"mine": 22}


def test_an_interrupted_refit_shows_none_of_the_old_scores(project, monkeypatch):
    project.method("mine", predict="np.ones(len(X))")
    study = project.study(["mine"], top="replicates = 3")
    sb.run(study, "out", in_process=True)
    project.method(
        "mine", "if len(open('fits.log').readlines()) > 4: raise KeyboardInterrupt", "np.zeros(len(X))"
    )
    with pytest.raises(KeyboardInterrupt):
        sb.run(study, "out", in_process=True)
    assert (sb.load("out").record.missing_cells, predicted(sb.load("out"))) == (2, {"mine": 0})
    store = Store(project.out)
    assert all(store.read(planned.cells["mine"]) for planned in store.read_plan(store.read_manifest()))


@pytest.mark.parametrize("broken", ["import _later", "import _invalid"])
def test_a_method_that_could_not_be_imported_is_tried_again(project, broken):
    project.method("mine", header=broken)
    write(project, "methods/_invalid.py", "def")
    study = project.study(["mine"], top="replicates = 1")
    assert sb.run(study, "out", in_process=True).scores["status"][0] == "failed"
    for name in ("_later", "_invalid"):
        write(project, f"methods/{name}.py", "")
    assert sb.run(study, "out", in_process=True).scores["status"][0] == "ok"


def test_a_helper_that_the_session_imported_itself_is_reloaded_after_an_edit(project, monkeypatch):
    write(project, "by_hand.py", "N = 1")
    monkeypatch.syspath_prepend(project.folder)
    monkeypatch.delitem(sys.modules, "by_hand", raising=False)
    assert __import__("by_hand").N == 1
    write(project, "by_hand.py", "N = 2")
    project.method("mine", header="from by_hand import N", predict="np.full(len(X), N)")
    assert predicted(sb.run(project.study(["mine"]), "out", in_process=True)) == {"mine": 2}


def test_a_method_that_imports_torch_as_it_fits_is_seeded_in_its_first_cell_too(project):
    # A stand-in for torch, which would take seconds to import.
    header = "import sys, types\nfake = types.SimpleNamespace(seed=-1, set_num_threads=int)"
    fit = (
        "fake.manual_seed = lambda seed: setattr(fake, 'seed', seed)\n"
        "assert sys.modules.setdefault('torch', fake).seed == context.seed"
    )
    project.method("mine", fit, header=header)
    assert set(sb.run(project.study(["mine"]), "out", jobs=1).scores["status"]) == {"ok"}
