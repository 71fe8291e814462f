"""The runner, resuming, the report, and the built-in studies. These are wall-clock times."""

import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

import survite_bench as sb

from .workloads import ROOT, Once

# Finished runs, which several benchmarks start from. Each benchmark has a process of its own.
FINISHED = ROOT / ".asv" / "finished"
# Cells, as methods x scenarios x replicates.
_GRIDS = {100: (5, 2, 10), 1000: (20, 5, 10), 10_000: (20, 25, 20)}


def _write_study(cells: int, folder: Path) -> Path:
    methods, scenarios, replicates = _GRIDS[cells]
    (folder / "methods").mkdir(parents=True, exist_ok=True)
    shutil.copy(Path(__file__).with_name("probe.py"), folder / "methods")
    lines = [f"replicates = {replicates}"]
    for index in range(methods):
        lines += ["[[methods]]", 'name = "probe"', f'label = "probe{index}"', f"params.variant = {index}"]
    for index in range(scenarios):
        lines += ["[[scenario]]", 'dataset = "actg"', f"params.confounding = {index / 10}"]
    (folder / "harness.toml").write_text("\n".join(lines), encoding="utf-8")
    return folder / "harness.toml"


def _seconds_to_run(study: str | Path, out: Path, **options: Any) -> float:
    start = time.perf_counter()
    scores = sb.run(study, out=out, progress=False, **options).scores
    seconds = time.perf_counter() - start
    failed = scores[scores["status"] != "ok"]
    if len(failed):
        raise RuntimeError(f"{len(failed)} cells did not finish. The first: {failed['message'].iloc[0]}")
    return seconds


class InFolder(Once):
    """Gives each run of a benchmark an empty folder."""

    def setup(self, *params: Any) -> None:
        self.folder = Path(tempfile.mkdtemp())

    def teardown(self, *params: Any) -> None:
        shutil.rmtree(self.folder)


class Harness(InFolder):
    param_names = ("cells",)
    params = (tuple(_GRIDS),)

    def track_milliseconds_a_cell(self, cells: int) -> float:
        """A whole run on one worker over its cells: start-up, draws, storing, scoring and the report."""
        return 1000 * _seconds_to_run(_write_study(cells, self.folder), self.folder / "run", jobs=1) / cells

    track_milliseconds_a_cell.unit = "ms"  # type: ignore[attr-defined]

    peakmem_parent = track_milliseconds_a_cell


class Finished(InFolder):
    param_names = ("cells",)
    params = (tuple(_GRIDS),)

    def setup(self, *params: Any) -> None:
        super().setup()
        self.study = _write_study(params[0], FINISHED / str(params[0]))
        self.run = self.study.with_name("run")
        if not (self.run / "index.html").exists():
            _seconds_to_run(self.study, self.run)
        self.record = sb.load(self.run).record

    def time_resume(self, cells: int) -> None:
        _seconds_to_run(self.study, self.run)

    def time_report(self, cells: int) -> None:
        from survite_bench.report import RunResult

        RunResult(self.record).write(self.folder)

    peakmem_report = time_report

    def track_report_megabytes(self, cells: int) -> float:
        return (self.run / "index.html").stat().st_size / 1e6

    track_report_megabytes.unit = "MB"  # type: ignore[attr-defined]


class Studies(InFolder):
    param_names = ("replicates",)
    params = ((1, "all"),)

    def time_quick_on_two_workers(self, replicates: int | str) -> None:
        self._seconds("quick", replicates, jobs=2)

    def track_speed_up_of_two_workers_on_paper(self, replicates: int | str) -> float:
        return self._seconds("paper", replicates, jobs=1) / self._seconds("paper", replicates, jobs=2)

    track_speed_up_of_two_workers_on_paper.unit = "times"  # type: ignore[attr-defined]

    def _seconds(self, study: str, replicates: int | str, jobs: int) -> float:
        chosen = None if replicates == "all" else replicates
        return _seconds_to_run(study, self.folder / str(jobs), replicates=chosen, jobs=jobs)
