"""Run an analysis's fits, in an order that keeps every process busy."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from survite_bench.analysis.crossfit import CrossFitter, Prediction
from survite_bench.arrays import Floats
from survite_bench.core.errors import Unavailable, ignoring_value_warnings
from survite_bench.core.method import Method
from survite_bench.core.scores import AverageEffects
from survite_bench.plugins.registry import make_method
from survite_bench.processes.team import Task, Team


@dataclass(frozen=True)
class Fits:
    """Everything that the fits give.

    The `predictions` come from the fit on everyone, the `ranking` from each fold's earlier folds (NaN if it
    has too few), and each method's `held_out` effects from all the other folds.
    """

    average: AverageEffects
    predictions: list[Prediction]
    ranking: Floats
    held_out: dict[str, Floats]
    failures: dict[str, str]


def run_fits(
    fitter: CrossFitter,
    team: Team,
    method: Method,
    names: Sequence[str],
    propensity: Floats | None,
    tables: Sequence[pd.DataFrame],
    progress: Callable[[str], None],
) -> Fits:
    """Fit the method, which has the first of the `names`, its rivals, and the average effect.

    Workers start with the average and this process with the method. After an install, the kernels of the two
    are therefore compiled side by side.
    """
    (name, *rivals), folds = names, range(fitter.folds.max() + 1)
    averaging = team.add(partial(_average, fitter, propensity))
    whole = team.add(partial(fitter.on_everyone, method, tables))
    own = {fold: team.add(partial(fitter.held_out, method, fold)) for fold in folds}
    steps = {fold: team.add(partial(fitter.held_out, method, fold, True)) for fold in folds[1:-1]}

    progress(f"Fitting {name}")
    predictions = team.result(whole)
    progress("Fitting it on parts of the cohort, and estimating the average effect")
    for task in [*own.values(), *steps.values()]:
        # The rivals wait for the average's scores, so they are queued as soon as those are there.
        if not averaging.future.done():
            team.finished(task)
    average, queued = team.result(averaging), {name: own}
    failures: dict[str, str] = {}
    for rival in rivals:
        with _noting_failure(rival, failures):
            fitter.require_suitable(made := make_method(rival), rival)
            fit = partial(fitter.held_out, made, scores=average.robust)
            queued[rival] = {fold: team.add(partial(fit, fold)) for fold in folds}

    def gather(tasks: dict[int, Task[Floats]]) -> Floats:
        effects = np.full(len(fitter.data), np.nan)
        for fold, task in tasks.items():
            effects[fitter.folds == fold] = team.result(task)
        return effects

    # The last fold's earlier folds are all the others, so its ranking needs no new fit.
    steps[folds[-1]] = own[folds[-1]]
    refused = [
        fold for fold, task in steps.items() if isinstance(team.finished(task).exception(), Unavailable)
    ]
    ranking, held_out = gather({fold: steps[fold] for fold in steps if fold not in refused}), {}
    progress("Comparing methods")
    for each, tasks in queued.items():
        with _noting_failure(each, failures):
            held_out[each] = gather(tasks)
    return Fits(average, predictions, ranking, held_out, failures)


@contextmanager
def _noting_failure(name: str, failures: dict[str, str]) -> Iterator[None]:
    """A failure in the comparison of methods does not cost the user the analysis."""
    try:
        yield
    except Exception as error:
        failures[name] = str(error) if isinstance(error, Unavailable) else traceback.format_exc()


def _average(fitter: CrossFitter, propensity: Floats | None) -> AverageEffects:
    # The first import after an install compiles the forests, which only the process with this call should do.
    from survite_bench.nuisance import average_effects

    settings = fitter.data, fitter.estimand, fitter.seed, fitter.threads
    with threadpool_limits(fitter.threads), ignoring_value_warnings():
        return average_effects(*settings, propensity=propensity, clusters=fitter.clusters)
