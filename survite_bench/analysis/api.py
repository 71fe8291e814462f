"""The entry point of an analysis: read and check everything, then fit, then report."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import TYPE_CHECKING, Any

from survite_bench.clinical.settings import CohortSettings
from survite_bench.competing import adapter_name
from survite_bench.core.errors import InputError, option
from survite_bench.core.names import split_names
from survite_bench.plugins.registry import find, make_method
from survite_bench.processes.machine import default_jobs
from survite_bench.processes.team import open_team
from survite_bench.processes.worker import preload

if TYPE_CHECKING:
    from survite_bench.analysis.result import Analysis
    from survite_bench.clinical.patients import PatientTable, Source
    from survite_bench.core.method import Method
    from survite_bench.core.prior import PriorKnowledge

RIVALS = ("cox", "cox_per_arm", "csf")
# An analysis has about twenty-five fits, of which a few take most of the time.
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
        Gives each patient's effect, from one fit on the whole cohort.
    predict : DataFrame or path, optional
        New patients, who are scored by the same fit.
    out : path, optional
        A folder for `Analysis.write`. It is checked before any fit.
    estimand : {"rmst", "survival_probability"}
        With a competing event these are "time_lost" and "cumulative_incidence", which may be named too.
    compare : list of str, optional
        The methods that `method` is compared with. By default ``cox``, ``cox_per_arm`` and ``csf``.
    folds : int, optional
        For the held-out checks. By default 5, or 3 above 20,000 patients, or 2 above 50,000.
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
    with open_team(jobs, threads, ["survite_bench.analysis.fits", "survite_bench.nuisance"]) as team:
        # The workers have started, and import their libraries while this process imports its own.
        from survite_bench.analysis.crossfit import CrossFitter, assign_folds
        from survite_bench.analysis.fits import run_fits
        from survite_bench.analysis.new_patients import read_new_patients
        from survite_bench.analysis.result import Analysis, require_free, write_folder
        from survite_bench.analysis.rules import match_rules, read_rules
        from survite_bench.analysis.summarise import summarise
        from survite_bench.analysis.unadjusted import make_estimand
        from survite_bench.clinical.patients import read_patients

        if out is not None:
            require_free(Path(out), inputs)
        methods, rules = _describe(method, compare), read_rules(prior)

        progress("Reading the cohort")
        patients = read_patients(data, settings)
        notes = list(patients.notes)
        cohort, target = patients.data, make_estimand(estimand, horizon, patients.data)
        rules = match_rules(rules, patients.table, cohort.X)
        tables = [(patients.table, cohort.X)]
        if predict is not None:
            tables.append(read_new_patients(predict, patients, rules, settings.decimal, notes))
        folds = _fold_count(folds, patients)
        dealt, sign = assign_folds(cohort, folds, seed, patients.clusters), -1 if patients.good_event else 1
        fitter = CrossFitter(cohort, dealt, target, rules, seed, threads, patients.clusters, sign)
        name, chosen = next(iter(methods)), make_method(method) if isinstance(method, str) else method
        fitter.require_suitable(chosen, name)

        covariates = [X for _, X in tables]
        fits = run_fits(fitter, team, chosen, list(methods), patients.propensity, covariates, progress)
        # The workers load matplotlib while this process summarises.
        for _ in range(jobs - 1 if out is not None else 0):
            team.add(partial(preload, ["survite_bench.analysis.page"]))
        analysis = Analysis(
            **summarise(fits, fitter, patients, tables),
            notes=notes,
            patients=patients,
            estimand=target,
            horizon_chosen=horizon is None,
            method=name,
            descriptions=methods,
            adapter=adapter_name(chosen, target, fitter.adapter(chosen)),
            rules_imposed=bool(rules.rules) and not chosen.uses_prior,
            folds=folds,
            seed=int(seed),
            source=Path(data).name if isinstance(data, str | Path) else None,
            inputs=inputs,
        )
        if out is not None:
            progress("Writing the report")
            write_folder(analysis, Path(out), team)
    return analysis


def _require_whole(keyword: str, value: int, least: int, most: int) -> int:
    if not isinstance(value, Integral) or not least <= value <= most:
        raise InputError(f"{option(keyword)} must be a whole number from {least} to {most}, not {value!r}.")
    return int(value)


def _fold_count(folds: int | None, patients: PatientTable) -> int:
    size = len(patients.data)
    most = min(20, size // 2 if patients.clusters is None else int(patients.clusters.max()) + 1)
    usual = 5 if size <= 20_000 else 3 if size <= 50_000 else 2
    return _require_whole("folds", min(usual, most) if folds is None else folds, 2, most)


def _describe(method: str | Method, compare: str | Sequence[str] | None) -> dict[str, str]:
    """The names of the chosen method and then its rivals, each with any line on what it is."""
    rivals = RIVALS if compare is None else split_names(compare)
    chosen = (
        {method: find("method", method).summary} if isinstance(method, str) else {type(method).__name__: ""}
    )
    return chosen | {name: find("method", name).summary for name in rivals}
