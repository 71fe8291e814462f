"""What runs inside a worker: import a method, fit it, check what it returns, and record what it used."""

from __future__ import annotations

import json
import os
import random
import sys
import time
import traceback
import warnings
from collections.abc import Callable
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import numpy as np

from survite_bench.core.errors import InputError, Unavailable
from survite_bench.core.method import Context, Method
from survite_bench.core.outputs import checked, optional_outputs
from survite_bench.plugins import usage
from survite_bench.plugins.registry import construct_method
from survite_bench.runner.workers.bundle import unpack
from survite_bench.runner.workers.job import Job, Outcome


def load(job: Job) -> Outcome:
    """Import and describe the method. It is a step of its own, so that no cell's clock counts imports."""
    return _recorded(_describe, job)


def fit(job: Job) -> Outcome:
    """Fit the method and predict for the test rows."""
    had_torch = "torch" in sys.modules
    outcome = _recorded(_fit, job)
    # A method that imports torch as it fits has drawn from a generator that was not yet there to seed.
    return replace(outcome, repeat=not had_torch and "torch" in sys.modules)


def _recorded(work: Callable[[Method, Job], Outcome], job: Job) -> Outcome:
    plugin, project = job.plugin, unpack(job.settings.project, job.files)
    if project != job.settings.project:
        plugin = replace(plugin, path=project / "methods" / f"{plugin.name}.py")
    # Another program or a native library may read these, which raises no event in this process.
    named = [Path(each) for each in job.params.values() if isinstance(each, str) and os.path.isfile(each)]  # noqa: PTH113
    with usage.recording(job.identity, project, __file__, *plugin.companions(), *named) as code:
        try:
            for module in ("core.outputs", *["tuning"] * bool(job.tuning_trials)):
                usage.note_module(import_module(f"survite_bench.{module}").__file__)
            outcome = work(construct_method(plugin.name, plugin.load(), job.params), job)
        except Unavailable as error:
            outcome = Outcome("skipped", str(error))
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            message = traceback.format_exception_only(error)[-1].strip()
            outcome = Outcome(
                "out_of_memory" if isinstance(error, MemoryError) else "failed",
                str(error) if isinstance(error, InputError) else message[:2000],
                traceback.format_exc()[-20_000:],
                {"input_error": isinstance(error, InputError)},
            )
    return replace(outcome, code=code)


def _describe(method: Method, job: Job) -> Outcome:
    torch = sys.modules.get("torch")
    if torch and job.settings.device != "cpu" and not torch.cuda.is_available():
        raise InputError(f'device = "{job.settings.device}" needs a GPU, and torch finds none.')
    details = {
        "version": int(method.version),
        "uses_prior": bool(method.uses_prior),
        "mean_definition": str(method.mean_definition),
        "summary": job.plugin.summary or (type(method).__doc__ or "").strip().partition("\n")[0].rstrip("."),
    }
    return Outcome("ok", details=details)


def _fit(method: Method, job: Job) -> Outcome:
    task, settings = job.task, job.settings
    assert task is not None
    method.require_estimand(task.estimand)
    context = Context(
        task.estimand, task.prior, task.seed, task.validation, settings.threads, settings.device
    )
    if task.prior is None:
        context = context.withholding_prior()
    _reset_global_state(task.seed, settings.threads)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for about_code in (DeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", about_code)
        start = time.perf_counter()
        if job.tuning_trials:
            from survite_bench.tuning import tune

            method = tune(method, task.train, context, job.tuning_trials, fixed=job.params)
        else:
            method.fit(task.train, context)
        fitted = time.perf_counter()
        rows = len(task.test_covariates)
        effect = checked(method.predict_ite(task.test_covariates.copy()), (rows,), "predict_ite")
        predicted = time.perf_counter()
        arrays = {"effect": effect, **optional_outputs(method, task.test_covariates, task.curve_times)}
    details: dict[str, Any] = {
        "fit_seconds": fitted - start,
        "predict_seconds": predicted - fitted,
        "tuning_seconds": 0.0,
        "warnings": " | ".join(dict.fromkeys(str(each.message) for each in caught))[:1000],
    }
    if job.tuning_trials:
        details |= _trials(method.tuning_, fitted - start)
    return Outcome("ok", details=details, arrays=arrays)


def _trials(history: list[dict[str, Any]], seconds: float) -> dict[str, Any]:
    """The search as plain values. The winner's fit counts as the fit, and the rest of it as tuning."""

    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)

    trials = [trial | {"params": json.dumps(trial["params"], default=plain)} for trial in history]
    winner = min(seconds, *(trial["seconds"] for trial in history if trial["chosen"]))
    return {"trials": trials, "fit_seconds": winner, "tuning_seconds": seconds - winner}


def _reset_global_state(seed: int, threads: int) -> None:
    """Keep a plugin that uses global generators from depending on what its worker ran before."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
