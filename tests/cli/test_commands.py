import subprocess
import sys

import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.cli import main


@pytest.fixture
def cli(project, monkeypatch, capsys):
    def call(*arguments):
        monkeypatch.setattr(sys, "argv", ["survite-bench", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return stop.value.code, *capsys.readouterr()

    return call


@pytest.mark.parametrize("command", ["--help", "list"])
def test_help_and_list_import_no_heavy_library(command):
    arguments = [sys.executable, "-X", "importtime", "-m", "survite_bench", command]
    done = subprocess.run(arguments, capture_output=True, text=True, check=True)
    imported = {line.split("|")[-1].strip() for line in done.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & {"torch", "pandas", "numpy"}
    assert ("cdnepk" if command == "list" else "analyze") in done.stdout


def test_new_plugins_work_as_they_are_written(cli, project):
    for kind, name in [("method", "mine"), ("dataset", "my_data")]:
        assert cli("new", kind, name)[0] == 0
        code, out, _ = cli("check", name)
        assert (code, {line.split()[0] for line in out.splitlines()}) == (0, {"ok"})
        assert name in cli("list")[1]
        code, _, err = cli("new", kind, name)
        assert (code, "exists already" in err) == (2, True)
    assert cli("new", "study", "trial")[0] == 0
    code, out, _ = cli("run", "trial.toml", "--dry-run", "--in-process")
    assert (code, out) == (0, "300 cells: 0 already stored, 140 to fit.\n")
    assert not (project.folder / "runs").exists()


def test_a_failed_cell_exits_1_after_writing_everything_and_shows_its_traceback_twice(cli, project):
    project.method("broken", fit="raise RuntimeError('[bold]no convergence')")
    project.method("sound")
    study = project.study(["broken", "sound"])
    for _ in range(2):
        code, out, err = cli("run", study, "--out", project.out, "--in-process")
        assert code == 1
        assert "Traceback" in err
        assert "RuntimeError: [bold]no convergence" in err
        assert all(name in out for name in ("sound", "oracle", "constant", "zero", "index.html"))
    assert "no convergence" in (project.out / "index.html").read_text()
    results = (project.out / "results.csv").read_bytes()
    assert results.startswith(
        b"scenario,replicate,method,status,pehe,relative_pehe,ate_error,realised_pehe,fit_seconds,"
    )

    project.fits()
    (project.out / "index.html").unlink()
    (project.out / "results.csv").unlink()
    assert cli("report", project.out)[0] == 0
    assert (project.out / "results.csv").read_bytes() == results
    assert (project.out / "index.html").exists()
    assert project.fits() == []


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "quik"], "Did you mean 'quick'?"),
        (["run", "absent.toml"], "Cannot read absent.toml"),
        (["run", "quick", "--methods", "cdnpk"], "Did you mean 'cdnepk'?"),
        (["run", "quick", "--jobs", "0"], "jobs: Input should be greater than 0"),
        (["report", "."], "not a run folder"),
        (["report", "published:leaderbord"], "Did you mean 'leaderboard'?"),
        (["export", "quik", "--out", "draws"], "Did you mean 'quick'?"),
        (["export", "quick", "--out", "draws", "--seed", "1"], "are for a data set"),
        (["check", "actgg"], "Did you mean 'actg'?"),
        (["new", "method", "../escape"], "A name starts with a letter"),
        (["export", "actg", "--out", "x.csv", "--param", "confounding"], "NAME=VALUE"),
    ],
)
def test_a_mistake_is_one_message_and_exit_2(cli, arguments, message):
    code, out, err = cli(*arguments)
    assert (code, out, len(err.splitlines())) == (2, "", 1)
    assert message in err


def test_an_exported_study_is_scored_and_then_ranked_on_a_new_metric(cli, project):
    study = project.study(["cox"])
    assert cli("export", study, "--out", "draws", "--replicates", 1)[0] == 0
    table = pd.read_csv("draws/data/1-synthetic-n-300/0.csv").query("split == 'test'")
    table.assign(prediction=1.0).to_csv("mine.csv", index=False)
    assert cli("score", study, "mine.csv", "--name", "mine", "--replicates", 1)[0] == 0
    command = sb.load("runs/study-mine").record.manifest.command
    assert command == "survite-bench score study.toml mine.csv --name mine --replicates 1"
    assert cli("new", "metric", "upper-half")[0] == 0
    assert cli("report", "runs/study-mine", "--metric", "upper-half")[0] == 0
    assert pd.read_csv("runs/study-mine/results.csv")["upper-half"].gt(0).tolist() == [
        True,
        False,
        True,
        True,
    ]


def test_export_takes_dials(cli):
    assert (
        cli("export", "synthetic", "--out", "x.csv", "--param", "n=200", "--param", "outcome=lognormal")[0]
        == 0
    )
    draw = sb.make_dataset("synthetic", n=200, outcome="lognormal").sample(0)
    assert pd.read_csv("x.csv")["time"].to_numpy() == pytest.approx(draw.data.time)
