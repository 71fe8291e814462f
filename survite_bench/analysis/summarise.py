"""Turn the fits' predictions into an analysis's estimates."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from survite_bench.analysis import evidence, modifiers
from survite_bench.analysis.baseline import baseline_table
from survite_bench.analysis.crossfit import CrossFitter, Prediction
from survite_bench.analysis.fits import Fits
from survite_bench.analysis.hazard_ratio import adjusted_log_hazard_ratio, log_hazard_ratio
from survite_bench.analysis.overlap import balance, describe_overlap, positive_weights
from survite_bench.analysis.rules import check_rules, rule_labels
from survite_bench.analysis.subgroups import subgroup_effects
from survite_bench.analysis.unadjusted import by_event, unadjusted_estimates
from survite_bench.clinical.patients import PatientTable
from survite_bench.core.errors import ignoring_value_warnings
from survite_bench.core.estimate import Estimate
from survite_bench.core.prior import PriorKnowledge, clip_to_rules
from survite_bench.core.sampling import Sampling


def summarise(
    fits: Fits,
    fitter: CrossFitter,
    patients: PatientTable,
    tables: Sequence[tuple[pd.DataFrame, pd.DataFrame]],
) -> dict[str, Any]:
    """Return the fields of `Estimates` that hold numbers.

    `tables` holds the rows as given and their covariates: the cohort's, and then any new patients'.
    """
    data, folds, prior = patients.data, fitter.folds, fitter.prior
    sampling, X = Sampling(data.treatment, patients.clusters), data.X[patients.covariates]
    effects, scores = fits.predictions[0].effect, fitter.sign * fits.average.scores
    propensity, weights = fits.average.propensity, positive_weights(fits.average.weights)
    events = data.event & (data.time <= fitter.estimand.truncation_time)
    names, sources = patients.preprocessor.names, patients.preprocessor.sources
    with threadpool_limits(fitter.threads), ignoring_value_warnings():
        features = patients.preprocessor.transform(data.X)
        importance, explained = modifiers.lasso(features, names, sources, effects, fitter.seed)
    key = list(importance.query("importance > 0")["covariate"].head(modifiers.KEY_COVARIATES))
    quarter = evidence.quarters(fits.ranking, folds)
    half = (quarter + 1) // 2
    # Methods take patients to be independent, so their intervals lack what clusters add to a mean's margin.
    extra = np.sqrt(max(sampling.mean(scores).margin ** 2 - Estimate.of_mean(scores).margin ** 2, 0))
    limit = fits.average.cause.limit

    def possible(table: pd.DataFrame) -> pd.DataFrame:
        """With few patients or clusters, an interval can pass the largest effect that there could be."""
        return table.assign(**table.filter(["observed", "low", "high"]).clip(-limit, limit))

    own, *new = (
        possible(_columns(each, prior, rows, extra))
        for each, (_, rows) in zip(fits.predictions, tables, strict=True)
    )
    own = own.assign(propensity=propensity, score=scores, fold=folds + 1, held_out_quarter=quarter)
    return _averages(fits, fitter, sampling) | {
        "average_cautions": fits.average.cautions,
        "effects": _beside(patients.table, own),
        "predictions": _beside(tables[1][0], new[0]) if new else None,
        "log_hazard_ratios": (
            log_hazard_ratio(data, sampling),
            adjusted_log_hazard_ratio(data, sampling, fits.average),
        ),
        "heterogeneity_p_value": evidence.heterogeneity_p_value(fits.ranking, scores, folds, sampling),
        "groups": possible(evidence.observed_by_group(quarter, effects, scores, sampling)),
        "halves": possible(evidence.observed_by_group(half, effects, scores, sampling)),
        "traits": modifiers.traits(X[key], half),
        "subgroups": possible(subgroup_effects(X, effects, scores, events, sampling)),
        "baseline": baseline_table(X, data.treatment),
        "lasso": importance,
        "lasso_explained": explained,
        "key_covariates": key,
        "boxes": modifiers.boxes(X[key], effects),
        "overlap": describe_overlap(data.treatment, propensity, weights),
        "balance": balance(features, sources, weights, sampling),
        "comparison": evidence.compare_methods(fits.held_out, scores, folds, sampling),
        "failures": fits.failures,
        "rules": possible(check_rules(prior, data.X, scores, events, sampling)),
    }


def _averages(fits: Fits, fitter: CrossFitter, sampling: Sampling) -> dict[str, Any]:
    """The adjusted and the raw effect on each event. Only the event of interest can be a good one."""
    estimand, found = fitter.estimand, fits.average
    adjusted = [each for each in (found.cause, found.competing, found.any_event) if each]
    rows, fields = [], {}
    for (event, data), average in zip(by_event(fitter.data).items(), adjusted, strict=True):
        *arms, raw = unadjusted_estimates(data, estimand, sampling)
        sign, most = fitter.sign if event == "cause" else 1, average.limit
        average, raw = (replace(each, value=sign * each.value).within(most) for each in (average, raw))
        rows.append(
            {"event": event, **average.as_row("effect"), "raw_difference": raw.value}
            | dict(zip(("raw_low", "raw_high"), raw.interval, strict=True))
            | {"control": arms[0].value, "treated": arms[1].value}
        )
        if event == "cause":
            if sign > 0 and not estimand.competing:
                arms = [replace(arm, value=most - arm.value) for arm in arms]
            fields = {"average": average, "unadjusted": tuple(arms), "raw_difference": raw}
    table = pd.DataFrame(rows)
    return fields | {"by_event": table if estimand.competing else table[:0]}


def _columns(prediction: Prediction, prior: PriorKnowledge, X: pd.DataFrame, extra: float) -> pd.DataFrame:
    """The effects, their intervals with the `extra` margin added in quadrature, and what the rules say."""
    effect, limits = prediction.effect, prediction.interval
    columns = {"effect": effect}
    if limits is not None:
        if extra:
            wider = effect[:, None] + np.array([-1, 1]) * np.hypot(limits - effect[:, None], extra)
            limits = clip_to_rules(wider, prior.labels(X))
        columns["low"], columns["high"] = limits.T
    return pd.DataFrame(columns | rule_labels(prior, X))


def _beside(table: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """The row numbers and our columns, then the table's own. One of those that clashes gets a prefix."""
    ours = pd.DataFrame({"row": table.index}).join(columns).set_axis(table.index)
    renamed = {}
    for name in ours.columns.intersection(table.columns):
        renamed[name] = name
        while renamed[name] in table:
            renamed[name] = f"input_{renamed[name]}"
    return pd.concat([ours, table.rename(columns=renamed)], axis=1)
