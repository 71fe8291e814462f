"""Decide which cells need a fit, fit them a few at a time, and store each as it ends."""

import itertools
from collections.abc import Callable, Collection
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass

from survite_bench.plugins.fingerprint import UNKNOWN, current_code, differences
from survite_bench.runner import matching
from survite_bench.runner.draws import Replicate
from survite_bench.runner.plan import PlannedMethod
from survite_bench.runner.store import Entry, PlannedDraw, Store
from survite_bench.runner.survey import Draws
from survite_bench.runner.workers.backends import Backend
from survite_bench.runner.workers.job import Outcome, Settings


@dataclass(frozen=True)
class Counts:
    """A study's `cells`, how many are `stored`, and the distinct `fits` that the others need."""

    cells: int
    stored: int
    fits: int

    def __str__(self) -> str:
        return f"{self.cells} cells: {self.stored} already stored, {self.fits} to fit."


@dataclass
class Work:
    """The fits of a plan. `refit` holds the labels whose stored cells are not to be used."""

    plan: list[PlannedDraw]
    methods: list[PlannedMethod]
    settings: Settings
    store: Store
    refit: Collection[str] = ()

    def __post_init__(self) -> None:
        self._needed: set[str] = set()
        self._current = current_code(self.settings.project)
        self._limits = [self.settings.timeout, self.settings.memory_gb]

    def find_missing(self, retry_failed: bool) -> Counts:
        """Give each cell of the plan its key, and find those that are not stored for today's code."""
        stored: set[str] = set()
        outdated: dict[str, str] = {}
        for planned in self.plan:
            methods = [method for method in self.methods if method.runs_on(planned)]
            planned.cells = {method.record.label: method.key(planned) for method in methods}
            forced = {planned.cells.get(label) for label in self.refit}
            for key in set(planned.cells.values()) - stored - self._needed:
                cell = self.store.read(key, with_arrays=False)
                if cell and (key in forced or self._current(cell.metadata["code"]) != cell.metadata["code"]):
                    outdated[key], cell = cell.metadata["run"], None
                (stored if self._is_final(cell, retry_failed) else self._needed).add(key)
            planned.outdated = {row: outdated[key] for row, key in planned.cells.items() if key in outdated}
        keys = [key for planned in self.plan for key in planned.cells.values()]
        return Counts(len(keys), sum(key in stored for key in keys), len(self._needed))

    def _is_final(self, cell: Entry | None, retry_failed: bool) -> bool:
        """A cell that was skipped, or never began, is tried again: what it lacked may be here now.

        So is a failed one whose limits have moved.
        """
        if cell is None or cell.metadata["status"] == "skipped" or not cell.metadata["code"]:
            return False
        would_fail_again = not retry_failed and cell.metadata["limits"] == self._limits
        return cell.metadata["status"] == "ok" or would_fail_again

    def discard_refitted(self) -> None:
        """Delete the cells that are to be refitted, so that no later run can take them for current."""
        for planned, label in itertools.product(self.plan, self.refit):
            if label in planned.cells:
                self.store.path(planned.cells[label]).unlink(missing_ok=True)

    def fit(self, draws: Draws, backend: Backend, on_finish: Callable[[str], None]) -> None:
        """Fit the cells that are missing. `on_finish` is told each one's status."""
        running: dict[Future[Outcome], tuple[PlannedMethod, str, Replicate]] = {}

        def drain(down_to: int) -> None:
            while len(running) > down_to:
                for future in wait(running, timeout=1, return_when=FIRST_COMPLETED).done:
                    on_finish(self._keep(future.result(), *running[future]))
                    del running[future]

        try:
            for planned in self.plan:
                if self._needed.isdisjoint(planned.cells.values()):
                    continue
                draw, width = draws.again(planned), backend.width()
                for method in self.methods:
                    if (key := planned.cells.get(method.record.label, "")) not in self._needed:
                        continue
                    self._needed.remove(key)
                    place = method, key, draw
                    if method.unloadable:
                        on_finish(self._keep(method.unloadable, *place))
                        continue
                    running[backend.submit(method.job_for(draw.task))] = place
                    drain(width - 1)
            drain(0)
        except KeyboardInterrupt:
            # Only successes: a worker that failed just now may have been hit by the same Ctrl-C.
            for future, place in running.items():
                if future.done() and not future.exception() and future.result().status == "ok":
                    self._keep(future.result(), *place)
            raise

    def _keep(self, outcome: Outcome, method: PlannedMethod, key: str, draw: Replicate) -> str:
        # A worker that died sent no record, so what the method's import used stands in for it.
        code = {} if method.unloadable else outcome.code or method.record.code
        if changed := [name for name in differences(code, self._current(code)) if code[name] != UNKNOWN]:
            message = (
                f"The worker's {matching.shown(changed)} is not what the run started with. "
                "Run it again once the code is the same everywhere."
            )
            outcome, code = Outcome("skipped", message), {}
        metadata = outcome.facts() | {"limits": self._limits, "code": code, "run": self.settings.run}
        self.store.write(key, Entry(metadata, draw.to_store(outcome.arrays)))
        return outcome.status
