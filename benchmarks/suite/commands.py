"""Start-up, the analysis of a cohort, and the commands that work from published scores."""

import contextlib
import os
import subprocess
import sys
import tempfile
import time
from typing import Any

import pandas as pd

import survite_bench as sb
from survite_bench.export import export_study

from .runs import InFolder
from .workloads import SEED


def _command(*words: object, **variables: str) -> None:
    command = [sys.executable, "-m", "survite_bench", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True, env=os.environ | variables)


class StartUp:
    def time_help(self) -> None:
        _command("--help")

    def time_list(self) -> None:
        _command("list")

    def timeraw_import(self) -> str:
        return "import survite_bench"


class Analyze(InFolder):
    param_names = ("patients",)
    params = ((300, 2000, 100_000),)

    def setup(self, *params: Any) -> None:
        super().setup()
        dataset = sb.make_dataset("synthetic", n=params[0], covariates=23)
        draw, self.estimand = dataset.sample(SEED), dataset.default_estimand
        data, self.effect = draw.data, draw.truth.effect(self.estimand)
        table = data.X.assign(treatment=data.treatment, time=data.time, event=data.event)
        table.to_csv(self.folder / "cohort.csv", index=False)

    def time_analyze(self, patients: int) -> Any:
        columns: dict[str, Any] = {name: name for name in ("time", "event", "treatment")}
        file, out = self.folder / "cohort.csv", self.folder / "analysis"
        return sb.analyze(file, **columns, covariates="all", horizon=self.estimand.truncation_time, out=out)

    peakmem_analyze = time_analyze

    def time_first_command_after_an_install(self, patients: int) -> None:
        flags = [f"--{name}={name}" for name in ("time", "event", "treatment")] + ["--covariates=all"]
        with tempfile.TemporaryDirectory() as empty:
            _command(
                "analyze",
                self.folder / "cohort.csv",
                *flags,
                "--out",
                self.folder / "first",
                NUMBA_CACHE_DIR=empty,
            )

    def track_relative_pehe(self, patients: int) -> float:
        errors = self.time_analyze(patients).effects["effect"].to_numpy() - self.effect
        return float((errors**2).mean() ** 0.5 / self.effect.std())


class Published(InFolder):
    """Whole commands, from start-up, that fit no rival."""

    param_names = ("study",)
    params = (("paper", "leaderboard", "trials", "arena", "prior_coverage", "regimes", "competing"),)

    def time_new_row(self, study: str) -> None:
        """Cox's fits take a few milliseconds each, so nearly all of this is the harness."""
        _command("run", study, "--methods", "cox", "--against", "published", "--out", self.folder)

    def track_seconds_to_run_again(self, study: str) -> float:
        self.time_new_row(study)
        start = time.perf_counter()
        self.time_new_row(study)
        return time.perf_counter() - start

    track_seconds_to_run_again.unit = "seconds"  # type: ignore[attr-defined]

    def time_report(self, study: str) -> None:
        _command("report", f"published:{study}", "--out", self.folder)

    def time_table(self, study: str) -> None:
        _command("table", f"published:{study}", "--out", self.folder / "table.tex")

    def time_figure(self, study: str) -> None:
        _command("figure", f"published:{study}", "--out", self.folder / "figure.pdf")


class Plugins(InFolder):
    """A user's own selector and metric, on published predictions."""

    param_names = ("kind",)
    params = (("metric", "selector"),)

    def time_own_plugin(self, kind: str) -> None:
        with contextlib.chdir(self.folder):
            _command("new", kind, "mine")
            if kind == "selector":
                _command("run", "selection", "--methods", "mine", "--against", "published")
            else:
                _command("report", "published:arena", "--metric", "mine")


class Outside(InFolder):
    """Export the leaderboard's draws, and score a file of predictions for them."""

    param_names = ("replicates",)
    params = ((1, 20),)

    def time_export(self, replicates: int) -> None:
        export_study("leaderboard", self.folder, replicates=replicates, progress=False)

    def track_seconds_to_score(self, replicates: int) -> float:
        files = export_study("leaderboard", self.folder, replicates=replicates, progress=False)["data"]
        rows = pd.concat(pd.read_csv(self.folder / file).query("split == 'test'") for file in files)
        file = self.folder / "predictions.csv"
        rows[["scenario", "replicate", "row"]].assign(prediction=0.0).to_csv(file, index=False)
        start = time.perf_counter()
        sb.score("leaderboard", file, "mine", self.folder / "run", replicates=replicates, progress=False)
        return time.perf_counter() - start

    track_seconds_to_score.unit = "seconds"  # type: ignore[attr-defined]
