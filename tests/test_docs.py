"""The manual's examples run, on small settings, and its links and lists agree with the code.

A page's blocks run in order, in an empty folder. One whose first line is a comment such as ``# study.toml``
is saved under that name. Commands that install things, need a cluster or take minutes are only checked
against their programs' help.
"""

import contextlib
import functools
import io
import os
import re
import runpy
import shlex
import shutil
import subprocess
import sys
import tomllib
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench import cli, export
from survite_bench.analysis import api as analysis
from survite_bench.plugins.builtin import METHODS
from survite_bench.runner import api, outside
from survite_bench.runner.plan import plan_scenarios
from survite_bench.runner.workers import backends

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), ROOT / "reports" / "README.md", *ROOT.glob("docs/*.md")])
PROGRAMS = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])


def text_of(page):
    return (ROOT / page).read_text(encoding="utf-8")


def blocks(page):
    """List the language and code of each example. An unlabelled block counts as shell."""
    found = re.findall(r"^( *)```(\w*)\n(.*?)^\1```", text_of(page), re.M | re.S)
    return [(language or "sh", code) for _, language, code in found if language != "text"]


def on(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.relative_to(ROOT).as_posix())


@pytest.fixture
def small_settings(monkeypatch):
    """Cut every study and analysis down, after its names and settings have been checked in full."""
    overriding, write, analyze = sb.Study.overriding, sb.RunResult.write, analysis.analyze

    def small_study(study, methods=None, replicates=None, installed=None):
        study = overriding(study, methods, replicates, installed)
        entries = study.methods if methods or len(study.methods) <= 6 else study.methods[:2]
        entries = [
            each.model_copy(update={"tuning_trials": 2}) if each.tuning_trials else each for each in entries
        ]
        return study.model_copy(update={"replicates": 1, "methods": entries})

    def few_scenarios(*given):
        planned = plan_scenarios(*given)
        return planned[: 2 if planned[0].record.sweep else 1]

    monkeypatch.setattr(sb.Study, "overriding", small_study)
    for module in (api, export, outside):
        monkeypatch.setattr(module, "plan_scenarios", few_scenarios)
    monkeypatch.setattr(backends, "local", lambda *given: backends.in_process())
    # Drawing every figure of every report would take most of the time. tests/report covers that.
    monkeypatch.setattr(sb.RunResult, "write", functools.partialmethod(write, markdown_only=True))
    quick = {"folds": 2, "jobs": 1, "compare": "cox"}
    monkeypatch.setattr(analysis, "analyze", lambda data, **options: analyze(data, **options | quick))


@pytest.fixture
def readers_folder(project, monkeypatch):
    """Give the examples the files of a clone, and a cohort with the columns that they name."""
    shutil.copytree(ROOT / "examples", "examples")
    shutil.copytree(ROOT / "methods", "methods")
    random, rows = np.random.default_rng(0), 200
    cohort = {
        "days": random.exponential(1500, rows).round() + 1,
        "death": random.binomial(1, 0.7, rows),
        "resection": random.binomial(1, 0.5, rows),
        "age": random.integers(40, 80, rows),
        "lesions": random.integers(1, 4, rows),
        "diameter_mm": random.integers(10, 100, rows),
    }
    pd.DataFrame(cohort).to_csv("cohort.csv", index=False)
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "1")
    # Without R, its methods' cells are skipped. They are slow, and tests/methods fits them.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent))


@on([page for page in PAGES if blocks(page)])
def test_examples_run(page, readers_folder, small_settings):
    namespace = {"__name__": __name__}
    if "survite-bench new method mine" not in "".join(code for _, code in blocks(page)):
        run_command(["survite-bench", "new", "method", "mine"])  # A page may assume the reader's method.
    for language, code in blocks(page):
        if saved := re.match(r"# (\S+\.(?:py|toml))\n", code):
            Path(saved[1]).parent.mkdir(exist_ok=True)
            Path(saved[1]).write_text(code, encoding="utf-8")
        if language == "python":
            exec(compile(code, str(page), "exec"), namespace)
        elif language == "toml":
            check_toml(tomllib.loads(code))
        else:
            assert language == "sh"
            for line in code.replace("\\\n", " ").splitlines():
                for command in line.split(" && "):
                    run_command(shlex.split(os.path.expandvars(command), comments=True))


def check_toml(settings):
    if "rule" in settings:
        assert sb.PriorKnowledge(**settings).rules
    elif "project" in settings:
        assert list(settings["project"]["entry-points"]) == ["survite_bench.methods"]
    else:
        study = sb.Study(**{"methods": ["cox"]} | settings)
        assert plan_scenarios(study, Path())
        for row in [row for row in study.pooled() + study.rows() if not row.is_selector]:
            sb.make_method(row.name, **row.params)


def run_command(words):
    match words:
        case []:
            pass
        case [setting, *command] if re.match(r"[A-Z_]+=", setting):
            run_command(command)
        case ["survite-bench", command, *rest] if "--scheduler" in rest:
            require_flags(rest, output_of(cli.main, "survite-bench", command, "--help"))
        case ["survite-bench", *rest]:
            rest = [[*map(str, Path().glob(word))] if "*" in word else [word] for word in rest]
            assert output_of(cli.main, "survite-bench", *(word for each in rest for word in each))
        case ["python", "-m", module, *rest]:
            assert find_spec(module)
            if flags(rest):
                with contextlib.chdir(ROOT):
                    require_flags(rest, module_help(module))
        case ["python", script, *_] | ["bash", script]:
            assert (ROOT / script).is_file()
        case ["make", target]:
            assert f"\n{target}:" in text_of("Makefile")
        case [".", ".venv/bin/activate"] | ["pytest"]:
            pass
        case ["pip" | "dask" | "micromamba" as program, command, *rest]:
            extras = tomllib.loads(text_of("pyproject.toml"))["project"]["optional-dependencies"]
            assert set(re.findall(r"\.\[(\w+)\]", " ".join(rest))) <= set(extras)
            # micromamba is no dependency of ours, so a machine may lack it.
            if program != "micromamba" or shutil.which(program, path=PROGRAMS):
                require_flags(rest, program_help(program, command))
        case _:
            pytest.fail(f"No check is known for: {shlex.join(words)}")


def flags(words):
    return [word for word in words if re.match(r"--?[a-z]", word)]


def require_flags(words, help_text):
    for flag in flags(words):
        assert re.search(rf"(?<![\w-]){flag}(?![\w-])", help_text), flag


def output_of(main, *words):
    """Call a command's main function in this process, which spares its imports. It must succeed."""
    with pytest.MonkeyPatch.context() as patch, contextlib.redirect_stdout(io.StringIO()) as output:
        patch.setattr(sys, "argv", list(words))
        with pytest.raises(SystemExit) as stop:
            main()
    assert not stop.value.code, shlex.join(words)
    return output.getvalue()


@functools.cache
def module_help(module):
    return output_of(lambda: runpy.run_path(find_spec(module).origin, run_name="__main__"), module, "--help")


@functools.cache
def program_help(program, command):
    words = [shutil.which(program, path=PROGRAMS), command, "--help"]
    return subprocess.run(words, capture_output=True, text=True, check=True).stdout


@pytest.mark.parametrize(
    "command", ["survite-bench run quick --fast", "make manual", "python -m benchmarks.compare --onl x", "ls"]
)
def test_a_wrong_command_is_noticed(command):
    with pytest.raises((AssertionError, pytest.fail.Exception)):
        run_command(command.split())


@on(PAGES)
def test_links_lead_somewhere(page):
    for target in re.findall(r"\]\((?!https?:)([^)]+)\)", text_of(page)):
        name, _, anchor = target.partition("#")
        path = page.parent / name if name else page
        assert path.is_file(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", text_of(path), re.M)
            anchors = [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]
            assert anchor in anchors, target


def test_the_api_page_lists_every_exported_name():
    assert set(sb.__all__) <= set(re.findall(r"^- \[`(\w+)`\]", text_of("docs/api.md"), re.M))


def test_the_table_of_methods_gives_their_real_properties():
    words = {"RMST": "rmst", "survival probability": "survival_probability", "mean": "mean"}
    listed = set()
    for line in text_of("docs/choosing.md").split("## By property")[1].split("\n## ")[0].splitlines():
        if line.startswith("| ["):
            names, kind, estimands, *marks = (cell.strip() for cell in line.split("|")[1:-1])
            for name in re.findall(r"`(\w+)`", names):
                listed.add(name)
                method = sb.make_method(name)
                stated = words if estimands == "all" else estimands.split(", ")
                assert {words[each] for each in stated} == set(method.estimands) & set(words.values()), name
                real = [hasattr(method, "predict_survival"), hasattr(method, "predict_interval")]
                assert [mark == "yes" for mark in marks] == [*real, method.uses_prior], name
                assert ("ignores censoring" in kind) != method.models_censoring, name
    assert listed == set(METHODS)
