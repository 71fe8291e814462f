"""What runs inside a worker: import a method, fit it, check what it returns, and record what it used."""

import json
import random
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from survite_bench.competing import adapt, adapter_name
from survite_bench.core.errors import InputError
from survite_bench.core.method import Context, Method
from survite_bench.core.outputs import checked, optional_outputs
from survite_bench.plugins.fingerprint import shared_code
from survite_bench.plugins.registry import construct_method
from survite_bench.plugins.usage import recording
from survite_bench.runner.workers.bundle import unpack
from survite_bench.runner.workers.job import Job, Outcome
from survite_bench.selection.validation import validation_predictions
from survite_bench.tuning import TUNING_VERSION, tune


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
    with recording(job.settings.run, plugin, project, job.params) as code:
        try:
            outcome = work(construct_method(plugin.name, plugin.load(), job.params), job)
        except KeyboardInterrupt:
            raise
        except BaseException as error:
            outcome = Outcome.of_error(error)
    return replace(outcome, code=shared_code() | code)


def _describe(method: Method, job: Job) -> Outcome:
    torch = sys.modules.get("torch")
    if torch and job.settings.device != "cpu" and not torch.cuda.is_available():
        raise InputError(f'device = "{job.settings.device}" needs a GPU, and torch finds none.')
    details = {
        "version": int(method.version),
        "tuning_version": TUNING_VERSION if job.tuning_trials else 1,
        "uses_prior": bool(method.uses_prior),
        "mean_definition": str(method.mean_definition),
        "summary": job.plugin.summary_of(type(method)),
    }
    return Outcome("ok", details=details)


def _fit(method: Method, job: Job) -> Outcome:
    task, settings = job.task, job.settings
    assert task is not None
    adapter = adapter_name(method, task.estimand, job.competing)
    method = adapt(method, task.estimand, job.competing)
    method.require_estimand(task.estimand)
    validation = None if job.withhold_validation else task.validation
    context = Context(task.estimand, task.prior, task.seed, validation, settings.threads, settings.device)
    if task.prior is None:
        context = context.withholding_prior()
    # A copy, in case the fit changes the rows that it is given.
    held_out = task.validation and task.validation.take(slice(None))
    _reset_global_state(task.seed, settings.threads)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("default")
        for about_code in (DeprecationWarning, ResourceWarning):
            warnings.simplefilter("ignore", about_code)
        start = time.perf_counter()
        if job.tuning_trials:
            method = tune(method, task.train, context, job.tuning_trials, fixed=job.params)
        else:
            method.fit(task.train, context)
        fitted = time.perf_counter()
        rows = len(task.test_covariates)
        effect = checked(method.predict_ite(task.test_covariates.copy()), (rows,), "predict_ite")
        predicted = time.perf_counter()
        arrays = {"effect": effect, **optional_outputs(method, task.test_covariates, task.curve_times)}
        if held_out:
            arrays |= validation_predictions(method, task.train, held_out, task.estimand)
    details: dict[str, Any] = {
        "fit_seconds": fitted - start,
        "predict_seconds": predicted - fitted,
        "tuning_seconds": 0.0,
        "adapter": adapter,
        "warnings": " | ".join(dict.fromkeys(str(each.message) for each in caught))[:1000],
    }
    if job.tuning_trials:
        details |= _trials(method.tuning_, fitted - start)
    return Outcome("ok", details=details, arrays=arrays)


def _trials(history: list[dict[str, Any]], seconds: float) -> dict[str, Any]:
    """The search as plain values. The chosen candidates' fits count as the fit, and the rest as tuning."""

    def plain(value: Any) -> Any:
        return value.tolist() if isinstance(value, np.generic | np.ndarray) else repr(value)

    trials = [trial | {"params": json.dumps(trial["params"], default=plain)} for trial in history]
    chosen = min(seconds, sum(trial["seconds"] for trial in history if trial["chosen"]))
    return {"trials": trials, "fit_seconds": chosen, "tuning_seconds": seconds - chosen}


def _reset_global_state(seed: int, threads: int) -> None:
    """Keep a plugin that uses global generators from depending on what its worker ran before."""
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    if torch := sys.modules.get("torch"):
        torch.manual_seed(seed)
        torch.set_num_threads(threads)
