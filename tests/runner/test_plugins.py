"""What a plugin's author would naturally write works, or gets a message that names the cause."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest

import survite_bench as sb
from survite_bench.plugins import loader
from survite_bench.plugins.registry import Plugin
from survite_bench.runner import api
from survite_bench.runner.workers.bundle import pack
from survite_bench.testing import findings
from survite_bench.testing.methods import easy_trial

GENERATOR = """
from dataclasses import replace
from survite_bench.datasets.synthetic import Synthetic

class Mine(Synthetic):
    def sample(self, seed=0):
        draw = super().sample(seed)
        {statement}
        return draw
"""


def run(study, **options):
    return sb.run(study, "out", in_process=True, progress=False, **options).scores.set_index("method")


def write_generator(project, statement="pass", name="mine"):
    (project.folder / "datasets").mkdir(exist_ok=True)
    (project.folder / "datasets" / f"{name}.py").write_text(GENERATOR.format(statement=statement))


def study_of(method="sound", dataset="synthetic", **params):
    scenario = {"dataset": dataset, "params": {"n": 300}}
    return sb.Study(replicates=1, methods=[{"name": method, "params": params}], scenario=[scenario])


def test_a_drop_in_can_send_its_own_functions_to_other_processes(project):
    header = "import joblib, multiprocessing\ndef work(x): return x"
    fit = "assert joblib.Parallel(2)([joblib.delayed(work)(1)]) == [1]"
    project.method("pooled", header=header, fit="with multiprocessing.Pool(1) as pool: pool.map(work, [1])")
    project.method("parallel", header=header, fit=fit)
    # A project that this process opened earlier must not take the place of this one.
    (earlier := project.folder / "earlier" / "methods").mkdir(parents=True)
    loader.open_folder(earlier, "methods")
    study = project.study(["pooled", "parallel"], top="replicates = 1\ntimeout = 60")
    assert set(sb.run(study, "out", jobs=1).scores["message"]) == {""}


def test_plugins_that_share_a_helper_can_both_pickle_its_functions(project):
    for name in ("first", "second"):
        project.method(name, header="import pickle\nfrom _common import work", fit="pickle.dumps(work)")
    (project.folder / "methods" / "_common.py").write_text("def work(): pass")
    assert set(run(project.study(["first", "second"]))["message"]) == {""}


@pytest.mark.parametrize(
    ("header", "helper"),
    [
        ("from ._shift import SHIFT", "_shift.py"),
        ("from . import _shift; SHIFT = _shift.SHIFT", "_shift/__init__.py"),
    ],
)
def test_a_relative_import_works_and_is_tracked(project, header, helper):
    project.method("edited", header=header, predict="np.full(len(X), SHIFT)")
    module = project.folder / "methods" / helper
    module.parent.mkdir(exist_ok=True)
    for shift in ("1.0", "0.000"):
        module.write_text(f"SHIFT = {shift}")
        scores = run(study_of("edited"))
        assert scores.loc["edited", "status"] == "ok"
        assert (scores.loc["edited", "pehe"] == scores.loc["zero", "pehe"]) == (shift != "1.0")
    assert f"methods/{helper}" in pack(project.folder, "edited")


def test_an_edit_to_a_linked_drop_in_refits_it(project):
    link = project.method("linked")
    target = link.rename(project.folder / "model.py")
    link.symlink_to(target)
    run(study_of("linked"))
    target.write_text(target.read_text() + "# edited\n")
    run(study_of("linked"))
    assert project.fits() == ["linked"] * 2


def test_a_fitted_drop_in_unpickles_in_a_new_process_in_its_folder(project):
    project.method("mine", header="from _shift import SHIFT", predict="np.full(len(X), SHIFT)")
    (project.folder / "methods" / "_shift.py").write_text("SHIFT = 7")
    model = sb.make_method("mine").fit(easy_trial(50, 0), sb.Context(sb.RMST(100)))
    sb.make_method("mine")
    (project.folder / "model.pkl").write_bytes(pickle.dumps(model))
    script = "import pickle; print(pickle.load(open('model.pkl', 'rb')).predict_ite([0]))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "[7]"


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("draw = replace(draw, test_rows=draw.train_rows[:40])", "40 of the 40 test rows are training"),
        ("draw = replace(draw, test_rows=draw.validation_rows)", "training or validation rows too"),
        ("draw = replace(draw, test_rows=draw.test_rows[[0, 1, 1]])", "more than once"),
        (
            "rows = list(range(300)); rows[250:] = range(50); draw = replace(draw, data=draw.data.take(rows),"
            " train_rows=range(200), validation_rows=range(200, 250), test_rows=list(range(250, 300)))",
            "100% of the test rows are copies",
        ),
    ],
)
def test_a_draw_whose_test_rows_are_training_rows_is_refused(project, statement, message):
    project.method("sound")
    write_generator(project, statement)
    with pytest.raises(sb.InputError, match=message):
        run(study_of(dataset="mine"))
    assert project.fits() == []


def test_discrete_rows_that_are_equal_by_chance_are_not_taken_for_copies():
    random = np.random.default_rng(0)
    draw = sb.make_dataset("synthetic", n=2000).sample(0)
    for values in (2, 100, 1000):
        X, time = random.integers(2, size=(2000, 1)), random.integers(1, values + 1, 2000)
        replace(draw, data=sb.SurvivalData(X, draw.data.treatment, time, draw.data.event)).require_held_out()


@pytest.mark.parametrize(
    "make",
    [
        lambda: sb.make_method("rsf", trees=True),
        lambda: sb.make_dataset("synthetic", confounding=True),
        lambda: sb.Study(methods=["cox"], scenario=[{"dataset": "actg"}], replicates=True),
    ],
)
def test_true_is_not_a_number(make):
    with pytest.raises(sb.InputError, match="number, not True"):
        make()


def test_a_drop_in_metric_sees_covariates_and_its_run_opens_without_it(project):
    project.method("sound")
    metric = project.folder / "metrics" / "first.py"
    metric.parent.mkdir()
    metric.write_text(
        "from survite_bench.metrics import metric\n@metric(better='higher', pooling='mean')\n"
        "def total(case):\n    case.covariates.iloc[:, 0] += 1\n    return case.covariates.iloc[:, 0].sum()"
    )
    result = sb.run(
        project.study(["sound"], top='replicates = 1\nmetrics = ["first"]'), "out", in_process=True
    )
    expected = (sb.make_dataset("synthetic", n=300).sample(0).test.X.iloc[:, 0] + 1).sum()
    assert result.scores["first"].tolist() == pytest.approx([expected] * 4)
    record = result.record.manifest.metrics[-1]
    assert (record.name, record.better, record.pooling) == ("first", "higher", "mean")
    metric.rename(metric.with_name("second.py"))
    for reopened in (sb.load("out"), api.rebuild(["out"], "copy"), sb.load("copy")):
        assert reopened.scores["first"].equals(result.scores["first"])
    assert sb.load("out", metric="second").scores["second"].tolist() == result.scores["first"].tolist()


def test_numpy_values_in_a_study_are_the_plain_ones(project):
    project.method("sound")
    run(study_of(scale=np.int64(2)))
    run(study_of(scale=2))
    assert project.fits() == ["sound"]
    sweep = [{"dataset": "synthetic", "sweep": {"n": np.array([300, 400])}}]
    assert type(sb.Study(methods=["sound"], scenario=sweep).scenarios[0].sweep["n"][0]) is int


@pytest.mark.parametrize("value", [lambda: 0, [object()]])
def test_a_parameter_that_cannot_be_recorded_is_refused(value):
    with pytest.raises(sb.InputError, match="numbers, text"):
        study_of(learner=value)


def test_an_annotation_that_only_type_checkers_see_is_not_needed(project):
    path = project.method("typed")
    source = path.read_text().replace("1.0):", "1.0, net: Module = None):\n        self.net = net")
    path.write_text("from __future__ import annotations" + source)
    assert sb.make_method("typed", scale="2", net=3).get_params() == {"scale": 2.0, "net": 3}


@pytest.mark.parametrize(("listed", "message"), [("('rmst')", "a tuple"), ("['RMST']", "mean 'rmst'")])
def test_a_mistake_in_estimands_is_named_before_any_fit(project, listed, message):
    path = project.method("sound")
    path.write_text(path.read_text().replace("uses_prior =", f"estimands = {listed}\n    uses_prior ="))
    with pytest.raises(sb.InputError, match=message):
        run(study_of())


@pytest.mark.parametrize("kind", ["method", "dataset"])
def test_an_entry_point_of_the_wrong_kind_is_named(kind):
    with pytest.raises(sb.InputError, match=r"\(package other\) must be a subclass of sb\."):
        Plugin(kind, "mine", "package other", target="json:loads").load()


@pytest.mark.parametrize(
    ("statement", "message"),
    [
        ("open('absent.csv')", r'(?s)mine\.py", line 8.*absent\.csv'),
        ("if", r"(?s)Data set mine.*SyntaxError"),
        ("draw = replace(draw, truth=replace(draw.truth, expected=lambda *_: draw.data.time))", "test rows"),
        (
            "draw = replace(draw, truth=replace(draw.truth, expected=lambda *_: draw.test.time[:, None]))",
            "test rows",
        ),
    ],
)
def test_a_broken_generator_gets_a_message_before_any_fit(project, statement, message):
    project.method("sound")
    write_generator(project, statement)
    with pytest.raises(sb.InputError, match=message):
        run(study_of(dataset="mine"))
    assert project.fits() == []


def test_check_names_a_plugin_that_cannot_be_imported(project):
    project.method("mine", header="def")
    with pytest.raises(sb.InputError, match=r"(?s)mine\.py.*SyntaxError"):
        sb.check("mine")


def test_check_covers_a_method_and_a_generator_of_one_name(project):
    project.method("mine", fit="raise RuntimeError('in the method')")
    write_generator(project, "raise RuntimeError('in the generator')")
    first, second = findings("mine")
    assert "in the method" in first.detail
    assert "in the generator" in second.detail


def test_a_metric_cannot_change_the_truth_of_later_rows(project, monkeypatch):
    project.method("sound")
    monkeypatch.setattr("survite_bench.metrics.brier", lambda case: case.true.sort() or 0)
    with pytest.raises(sb.InputError, match=r"'brier' raised.*read-only"):
        run(study_of())
