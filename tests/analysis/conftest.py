import runpy
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest

import survite_bench as sb
from survite_bench.analysis.page import figures
from survite_bench.cli import main
from survite_bench.nuisance import average_effects

SETTINGS = {"time": "days", "event": "died", "treatment": "treated", "method": "cox", "compare": ""}
SETTINGS |= {"covariates": "all", "jobs": 1}


@pytest.fixture(autouse=True)
def cheaper_settings(monkeypatch):
    monkeypatch.setitem(figures.picture.keywords, "pdf", False)
    monkeypatch.setattr("survite_bench.nuisance.average._ROWS_IN_ALL_REPEATS", 1)
    monkeypatch.setattr("survite_bench.nuisance.average_effects", partial(average_effects, trees=30))


@pytest.fixture(scope="session")
def simulation():
    return SimpleNamespace(**runpy.run_path(Path(__file__).parents[2] / "examples" / "calibration.py"))


@pytest.fixture
def cohort(simulation):
    return simulation.simulate(160, seed=1).drop(columns=["a", "b"]).astype({"treated": int, "died": int})


@pytest.fixture(scope="session")
def analyze():
    return partial(sb.analyze, **SETTINGS, folds=2)


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run the command line on a file, with flags as keywords. Gives the exit code and what was printed."""

    def run(path, **flags):
        flags = SETTINGS | {"folds": 2, "out": tmp_path / "out"} | flags
        words = [
            f"--{name.replace('_', '-')}" + ("" if value is True else f"={value}")
            for name, value in flags.items()
            if value is not None
        ]
        monkeypatch.setattr("sys.argv", ["survite-bench", "analyze", str(path), *words])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, "".join(capsys.readouterr())

    return run
