"""The messages between the parent and a worker. None of them holds the truth."""

from __future__ import annotations

import traceback
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from survite_bench.core.errors import InputError, Unavailable

if TYPE_CHECKING:
    import pandas as pd

    from survite_bench.arrays import Floats
    from survite_bench.competing import How
    from survite_bench.core.data import SurvivalData
    from survite_bench.core.estimands import Estimand
    from survite_bench.core.prior import PriorKnowledge
    from survite_bench.plugins.registry import Plugin
    from survite_bench.studies.record import Status


@dataclass(frozen=True)
class Settings:
    """What all jobs of a run share. `workers` is how many workers share this machine, if that is known."""

    run: str
    project: Path
    timeout: float
    memory_gb: float | None
    threads: int
    device: str
    workers: int | None = None


@dataclass(frozen=True)
class Task:
    """All that a method may see of a draw. `prior` is None for a method that does not use it."""

    train: SurvivalData
    validation: SurvivalData | None
    test_covariates: pd.DataFrame
    estimand: Estimand
    prior: PriorKnowledge | None
    seed: int
    curve_times: Floats


@dataclass(frozen=True)
class Job:
    """Fit a method on a task or, with no task, check its parameters and describe it.

    `files` are the project's, by their relative paths, for a worker that may not share its disk.
    """

    plugin: Plugin
    params: dict[str, Any]
    settings: Settings
    tuning_trials: int = 0
    files: tuple[tuple[str, bytes], ...] = ()
    competing: How | None = None
    withhold_validation: bool = False
    task: Task | None = None


@dataclass(frozen=True)
class Outcome:
    """How a job ended. `details` holds plain values, such as timings.

    `code` records what the job used. `repeat` says that it must be run again to be reproducible.
    """

    status: Status
    message: str = ""
    traceback: str = ""
    details: dict[str, Any] = field(default_factory=dict)
    arrays: dict[str, Floats] = field(default_factory=dict)
    code: dict[str, str] = field(default_factory=dict)
    repeat: bool = False

    def facts(self) -> dict[str, Any]:
        """Give what a cell stores besides its arrays."""
        return self.details | {"status": self.status, "message": self.message, "traceback": self.traceback}

    @classmethod
    def of_error(cls, error: BaseException) -> Outcome:
        """Describe a job that raised."""
        if isinstance(error, Unavailable):
            return cls("skipped", str(error))
        message = traceback.format_exception_only(error)[-1].strip()
        return cls(
            "out_of_memory" if isinstance(error, MemoryError) else "failed",
            str(error) if isinstance(error, InputError) else message[:2000],
            "".join(traceback.format_exception(error))[-20_000:],
            {"input_error": isinstance(error, InputError)},
        )
