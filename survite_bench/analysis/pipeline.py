"""Run an analysis's fits, and turn their predictions into estimates."""

import traceback
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.analysis.average import doubly_robust_scores
from survite_bench.analysis.baseline import baseline_table
from survite_bench.analysis.crossfit import CrossFitter, Prediction
from survite_bench.analysis.evidence import (
    compare_methods,
    heterogeneity_p_value,
    observed_by_quarter,
    quarters,
)
from survite_bench.analysis.hazard_ratio import log_hazard_ratio
from survite_bench.analysis.jobs import JobQueue
from survite_bench.analysis.modifiers import KEY_COVARIATES, boxes, lasso
from survite_bench.analysis.overlap import balance, describe_overlap, inverse_probability_weights
from survite_bench.analysis.rules import check_rules, rule_labels
from survite_bench.analysis.subgroups import subgroup_effects
from survite_bench.analysis.unadjusted import kaplan_meier_estimates
from survite_bench.arrays import Floats
from survite_bench.core.errors import Unavailable, option
from survite_bench.core.estimate import Estimate
from survite_bench.core.method import Method
from survite_bench.core.prior import PriorKnowledge, clip_to_rules
from survite_bench.core.sampling import Sampling
from survite_bench.io.patients import PatientTable
from survite_bench.nuisance import RobustScores


@dataclass(frozen=True)
class Fits:
    """Everything that the fits give.

    Attributes
    ----------
    held_out, new : Prediction
        The chosen method's predictions for the cohort, out of fold, and for any new patients.
    ranking : array of shape (n,)
        Its predictions from the earlier folds alone. NaN for patients who have none.
    effects, failures : dict
        Each method's out-of-fold effects, and the reason or traceback of each rival that has none.
    """

    held_out: Prediction
    new: Prediction | None
    ranking: Floats
    robust: RobustScores
    effects: dict[str, Floats]
    failures: dict[str, str]


def require_suitable(method: Method, name: str, fitter: CrossFitter) -> None:
    """Refuse a method that lacks the estimand, or that would take censored times for event times."""
    method.require_estimand(fitter.estimand)
    if not method.models_censoring and (censored := np.sum(~fitter.data.event)):
        raise Unavailable(
            f"{name} ignores censoring, and {censored:,} of these patients are censored, so its effects "
            f"would be biased. Choose another {option('method')}."
        )


def run_fits(
    fitter: CrossFitter,
    queue: JobQueue,
    methods: dict[str, Method],
    propensity: Floats | None,
    new_patients: pd.DataFrame | None,
) -> Fits:
    """Fit the first of the methods, its rivals, and the models behind the doubly robust scores."""
    (name, method), *rivals = methods.items()
    own = fitter.out_of_fold(queue, method, name, intervals=True)
    scores = queue.add("Estimating the average effect", partial(doubly_robust_scores, fitter, propensity))
    everyone = np.ones(len(fitter.data), dtype=bool)
    scoring = None
    if new_patients is not None:
        fit = partial(fitter.fit_and_predict, method, everyone, "all", new_patients, True)
        scoring = queue.add("Scoring the new patients", fit)
    rival_jobs, failures = {}, {}
    for rival_name, rival in rivals:
        try:
            require_suitable(rival, rival_name, fitter)
            rival_jobs[rival_name] = fitter.out_of_fold(queue, rival, rival_name)
        except Unavailable as reason:
            failures[rival_name] = str(reason)
    # These are the shortest fits, so at the end they even out the processes' loads.
    sequential = fitter.sequential(queue, method, own)

    held_out, robust = fitter.gather(queue, own), queue.result(scores)
    effects = {name: held_out.effect}
    for rival_name, jobs in rival_jobs.items():
        # A rival's failure does not cost the user the analysis.
        try:
            effects[rival_name] = fitter.gather(queue, jobs).effect
        except Unavailable as reason:
            failures[rival_name] = str(reason)
        except Exception:
            failures[rival_name] = traceback.format_exc()
    ranking = fitter.gather(queue, sequential).effect
    return Fits(held_out, queue.result(scoring) if scoring else None, ranking, robust, effects, failures)


def summarise(
    fits: Fits, fitter: CrossFitter, patients: PatientTable, new: tuple[pd.DataFrame, pd.DataFrame] | None
) -> dict[str, Any]:
    """Return the fields of `Estimates` that hold numbers. `new` is from `read_new_patients`."""
    data, folds, prior = patients.data, fitter.folds, fitter.prior
    sampling, X = Sampling(data.treatment, patients.clusters), data.X[patients.covariates]
    effects, scores, propensity = fits.held_out.effect, fits.robust.pseudo_outcome, fits.robust.propensity
    events = data.event & (data.time <= fitter.estimand.truncation_time)
    features, sources = patients.preprocessor.transform(data.X), patients.preprocessor.sources
    importance, explained = lasso(features, sources, effects, fitter.seed)
    key = list(importance.query("importance > 0")["covariate"].head(KEY_COVARIATES))
    average, quarter = sampling.mean(scores), quarters(fits.ranking, folds)
    details = {"propensity": propensity, "score": scores, "fold": folds + 1, "quarter": quarter.array}
    # Methods take patients to be independent, so their intervals lack this part of the average's margin.
    extra = np.sqrt(max(average.margin**2 - Estimate.of_mean(scores).margin ** 2, 0))
    weights = inverse_probability_weights(data.treatment, propensity)
    control, treated, difference = kaplan_meier_estimates(data, fitter.estimand, sampling)
    return {
        "effects": _beside(patients.table, _columns(fits.held_out, prior, data.X, extra) | details),
        "predictions": _beside(new[0], _columns(fits.new, prior, new[1], extra))
        if new and fits.new
        else None,
        "average": average,
        "unadjusted": (control, treated),
        "raw_difference": difference,
        "log_hazard_ratios": (log_hazard_ratio(data, sampling), log_hazard_ratio(data, sampling, weights)),
        "heterogeneity_p_value": heterogeneity_p_value(fits.ranking, scores, folds, sampling)
        if quarter.notna().any()
        else 1.0,
        "groups": observed_by_quarter(quarter, effects, scores, sampling),
        "subgroups": subgroup_effects(X, effects, scores, events, sampling),
        "baseline": baseline_table(X, data.treatment),
        "lasso": importance,
        "lasso_explained": explained,
        "key_covariates": key,
        "boxes": boxes(X[key], effects),
        "overlap": describe_overlap(data.treatment, propensity),
        "balance": balance(features, sources, propensity, sampling),
        "comparison": compare_methods(fits.effects, scores, folds, sampling),
        "failures": fits.failures,
        "rules": check_rules(prior, data.X, scores, events, sampling),
    }


def _columns(prediction: Prediction, prior: PriorKnowledge, X: pd.DataFrame, extra: float) -> dict[str, Any]:
    """The effects, their intervals with the `extra` margin added in quadrature, and what the rules say."""
    effect, limits = prediction.effect, prediction.interval
    columns = {"effect": effect}
    if limits is not None:
        if extra:
            wider = effect[:, None] + np.array([-1, 1]) * np.hypot(limits - effect[:, None], extra)
            limits = clip_to_rules(wider, prior.labels(X))
        columns["low"], columns["high"] = limits.T
    return columns | rule_labels(prior, X)


def _beside(table: pd.DataFrame, columns: dict[str, Any]) -> pd.DataFrame:
    """The row numbers and our columns, then the table's own. One of those that clashes gets a prefix."""
    ours = pd.DataFrame({"row": table.index, **columns}, index=table.index)
    renamed = {}
    for name in ours.columns.intersection(table.columns):
        renamed[name] = name
        while renamed[name] in table:
            renamed[name] = f"input_{renamed[name]}"
    return pd.concat([ours, table.rename(columns=renamed)], axis=1)
