"""The entry point of an analysis: read and check everything, then fit, then report."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from survite_bench.analysis.crossfit import CrossFitter, assign_folds, ignoring_value_warnings
from survite_bench.analysis.jobs import JobQueue
from survite_bench.analysis.new_patients import read_new_patients
from survite_bench.analysis.pipeline import require_suitable, run_fits, summarise
from survite_bench.analysis.result import Analysis, require_free, write_folder
from survite_bench.analysis.rules import match_rules, read_rules
from survite_bench.analysis.unadjusted import make_estimand
from survite_bench.clinical.patients import PatientTable, Source, read_patients
from survite_bench.clinical.settings import CohortSettings
from survite_bench.core.errors import InputError, option
from survite_bench.core.method import Method
from survite_bench.core.names import split_names
from survite_bench.core.prior import PriorKnowledge
from survite_bench.plugins.registry import make_method
from survite_bench.processes.machine import default_jobs

RIVALS = ("cox", "cox_per_arm", "csf")
_MANY_PATIENTS = 20_000
# An analysis has about twenty fits, of which a few take most of the time.
_USEFUL_JOBS = 8


def analyze(
    data: Source,
    *,
    horizon: float | None = None,
    prior: PriorKnowledge | str | Path | None = None,
    method: str | Method = "blend",
    predict: Source | None = None,
    out: str | Path | None = None,
    estimand: str = "rmst",
    compare: str | Sequence[str] | None = None,
    folds: int | None = None,
    seed: int = 0,
    jobs: int | None = None,
    threads: int = 1,
    progress: Callable[[str], None] | bool | None = None,
    **reading: Any,
) -> Analysis:
    """Estimate the average effect and each patient's effect in a cohort, and check whether to believe them.

    The effects are causal if the covariates, all known before treatment, hold everything that drove both
    treatment and survival, and if censoring is uninformative given them.

    Parameters
    ----------
    data : DataFrame or path
        A row a patient. A file may be CSV, TSV, Excel, Parquet, Stata or SAS.
    horizon : float, optional
        In the unit of time. By default, the last round time at which a tenth of each arm is followed.
    prior : PriorKnowledge or path of a TOML file, optional
        A method that cannot learn from rules has its effects clipped to obey them.
    method : str or Method
        Gives each patient's effect.
    predict : DataFrame or path, optional
        New patients, who are scored by a fit on the whole cohort.
    out : path, optional
        A folder for `Analysis.write`. It is checked before any fit.
    estimand : {"rmst", "survival_probability"}
    compare : list of str, optional
        The methods that `method` is compared with. By default ``cox``, ``cox_per_arm`` and ``csf``.
    folds : int, optional
        For cross-fitting. By default 5, or 3 above 20,000 patients.
    seed : int
    jobs, threads : int, optional
        The processes that share the fits (by default, one a core, up to 8), and the threads of each.
        The results do not depend on `jobs`.
    progress : callable or bool
        Is given a line of text at each step. With True, the lines go to standard error.
    **reading
        `time`, `event`, `treatment`, `covariates` and the other settings of `CohortSettings`.

    Returns
    -------
    Analysis

    References
    ----------
    Zhao et al. (2022). Entropy 24, 975, section 6. doi:10.3390/e24070975

    Examples
    --------
    >>> import pandas as pd
    >>> trial = pd.DataFrame({"days": [*range(1, 21), *range(6, 26)], "died": 1, "arm": [0] * 20 + [1] * 20})
    >>> analysis = analyze(
    ...     trial, time="days", event="died", treatment="arm", horizon=30, method="cox", compare=[], jobs=1
    ... )
    >>> round(analysis.raw_difference.value, 6)
    5.0
    """
    settings = CohortSettings(**reading)
    if not callable(progress):
        progress = partial(print, file=sys.stderr) if progress else lambda step: None
    _require_whole("threads", threads, 1, 1024)
    _require_whole("seed", seed, 0, 2**63)
    jobs = _require_whole("jobs", min(default_jobs(threads), _USEFUL_JOBS) if jobs is None else jobs, 1, 64)
    inputs = tuple(Path(each).resolve() for each in (data, predict, prior) if isinstance(each, str | Path))
    if out is not None:
        require_free(Path(out), inputs)
    # The helpers start now, and import their libraries while the table is read.
    with JobQueue(jobs, progress) as queue:
        methods, rules = _methods(method, compare), read_rules(prior)
        name, chosen = next(iter(methods.items()))

        progress("Reading the cohort")
        patients = read_patients(data, settings)
        notes = list(patients.notes)
        cohort, target = patients.data, make_estimand(estimand, horizon, patients.data)
        rules = match_rules(rules, patients.table, cohort.X)
        new = (
            None if predict is None else read_new_patients(predict, patients, rules, settings.decimal, notes)
        )
        folds = _fold_count(folds, patients)
        dealt = assign_folds(cohort, folds, seed, patients.clusters)
        fitter = CrossFitter(cohort, dealt, target, rules, seed, threads, patients.clusters)
        require_suitable(chosen, name, fitter)

        fits = run_fits(fitter, queue, methods, patients.propensity, new[1] if new else None)
        progress("Finding the key covariates")
        with threadpool_limits(threads), ignoring_value_warnings():
            estimates = summarise(fits, fitter, patients, new)
        analysis = Analysis(
            **estimates,
            notes=notes,
            patients=patients,
            estimand=target,
            horizon_chosen=horizon is None,
            method=name,
            rules_imposed=bool(rules.rules) and not chosen.uses_prior,
            folds=folds,
            seed=int(seed),
            source=Path(data).name if isinstance(data, str | Path) else None,
            inputs=inputs,
        )
        if out is not None:
            progress("Writing the report")
            write_folder(analysis, Path(out), queue)
    return analysis


def _require_whole(keyword: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= value <= most:
        raise InputError(f"{option(keyword)} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)


def _fold_count(folds: int | None, patients: PatientTable) -> int:
    size = len(patients.data)
    most = min(20, size // 2 if patients.clusters is None else int(patients.clusters.max()) + 1)
    return _require_whole(
        "folds", min(5 if size <= _MANY_PATIENTS else 3, most) if folds is None else folds, 2, most
    )


def _methods(method: str | Method, compare: str | Sequence[str] | None) -> dict[str, Method]:
    """The chosen method and then its rivals, by name."""
    chosen = {method: make_method(method)} if isinstance(method, str) else {type(method).__name__: method}
    rivals = RIVALS if compare is None else split_names(compare)
    return chosen | {name: make_method(name) for name in rivals if name not in chosen}
