"""Fit a method on a whole cohort, and on parts of it for the checks."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone
from threadpoolctl import threadpool_limits

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.competing import How, adapt
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, Unavailable, ignoring_value_warnings, option
from survite_bench.core.estimands import Estimand
from survite_bench.core.folds import stratified_folds
from survite_bench.core.method import Context, Method, PredictsInterval
from survite_bench.core.outputs import checked
from survite_bench.core.prior import PriorKnowledge, clip_to_rules
from survite_bench.seeds import derive, stream

if TYPE_CHECKING:
    from survite_bench.nuisance import RobustScores

_LEAST_TRAINING_ROWS = 30
# A plugin's validation rows are one of this many parts of its training rows.
_VALIDATION_PARTS = 5
_OPPOSITE = {"benefit": "harm", "no_effect": "no_effect", "harm": "benefit"}


def assign_folds(data: SurvivalData, count: int, seed: int, clusters: Integers | None = None) -> Integers:
    """Deal patients, or whole clusters, into folds that share out each arm's events evenly. Shape (n,)."""
    random = stream(seed, "cohort", "folds")
    if clusters is None:
        return stratified_folds(4 * data.competing + 2 * data.treatment + data.event, count, random)
    codes = np.unique(clusters, return_inverse=True)[1]
    # A cluster's stratum says in which arms it has events.
    control, treated = (np.bincount(codes, data.event & (data.treatment == arm)) > 0 for arm in (0, 1))
    return np.asarray(stratified_folds(np.add(control, 2 * treated, dtype=int), count, random)[codes])


class Prediction(NamedTuple):
    """Effects of shape (n,) and, if asked for and the method has them, intervals of shape (n, 2)."""

    effect: Floats
    interval: Floats | None


@dataclass(frozen=True)
class CrossFitter:
    """Fits methods on one cohort, every method on the same parts of it.

    To a method, treatment helps if it delays the event. For an event that is good, `sign` is -1: the method
    is then given the opposite rules, and its effects are reversed.
    """

    data: SurvivalData
    folds: Integers
    estimand: Estimand
    prior: PriorKnowledge
    seed: int
    threads: int = 1
    clusters: Integers | None = None
    sign: int = 1

    def __post_init__(self) -> None:
        if not all(self._has_events(self.folds != fold) for fold in np.unique(self.folds)):
            raise InputError(f"One fold holds all of an arm's events. Use more {option('folds')}.")

    def adapter(self, method: Method) -> How | None:
        """Choose how a method meets a competing event: as in a study, unless that costs its intervals."""
        return (
            "imputed" if isinstance(method, PredictsInterval) and not method.supports(self.estimand) else None
        )

    def require_suitable(self, method: Method, name: str) -> None:
        """Refuse a method that lacks the estimand, or that would take censored times for event times."""
        adapt(method, self.estimand).require_estimand(self.estimand)
        if not method.models_censoring and (censored := np.sum(~self.data.event)):
            raise Unavailable(
                f"{name} ignores censoring, and {censored:,} of these patients never had the event, so its "
                f"effects would be biased. Choose another {option('method')}."
            )

    def on_everyone(self, method: Method, tables: Sequence[pd.DataFrame]) -> list[Prediction]:
        """Fit on the whole cohort, and predict for each table of covariates."""
        with threadpool_limits(self.threads), ignoring_value_warnings():
            fitted = self._fit(method, np.ones(len(self.data), dtype=bool), "all")
            return [self._predict(fitted, X, isinstance(fitted, PredictsInterval)) for X in tables]

    def held_out(
        self, method: Method, fold: int, earlier_only: bool = False, scores: RobustScores | None = None
    ) -> Floats:
        """Predict one fold's effects from a fit on the other folds, or on the earlier ones alone.

        A method that starts from doubly robust scores takes the cohort's `scores`, if they are given.
        """
        training = self.folds < fold if earlier_only else self.folds != fold
        if earlier_only and not (training.sum() >= _LEAST_TRAINING_ROWS and self._has_events(training)):
            raise Unavailable("The earlier folds hold too few patients.")
        with threadpool_limits(self.threads), ignoring_value_warnings():
            fitted = self._fit(method, training, f"fold {fold}", scores)
            return self._predict(fitted, self.data.take(self.folds == fold).X, False).effect

    def _has_events(self, rows: Flags) -> bool:
        return len(np.unique(self.data.treatment[rows & self.data.event])) == 2

    def _fit(self, method: Method, training: Flags, part: str, scores: RobustScores | None = None) -> Method:
        seed, prior = derive(self.seed, "cohort", part), self.prior
        if self.sign < 0:
            prior = PriorKnowledge(
                [each.model_copy(update={"effect": _OPPOSITE[each.effect]}) for each in prior.rules]
            )
        # The built-in methods hold out rows themselves if they need any, so they get every row.
        is_builtin = type(method).__module__.startswith("survite_bench.methods.")
        held_out = np.zeros_like(training) if is_builtin else self._validation_rows(training, seed)
        validation = None if is_builtin else self.data.take(held_out)
        # The horizon was checked on the whole cohort.
        context = Context(self.estimand, prior, seed, validation, self.threads, extrapolate=True)
        fitted, rows = adapt(clone(method), self.estimand, self.adapter(method)), training & ~held_out
        if scores is not None and hasattr(fitted, "with_scores"):
            fitted = fitted.with_scores(scores.take(rows))
        fitted.fit(self.data.take(rows), context if method.uses_prior else context.withholding_prior())
        return fitted

    def _predict(self, fitted: Method, X: pd.DataFrame, intervals: bool) -> Prediction:
        """The effects of a method that cannot learn from rules are clipped to obey them."""
        labels = (PriorKnowledge() if fitted.uses_prior else self.prior).labels(X)
        effect, limits = self.sign * checked(fitted.predict_ite(X.copy()), (len(X),), "predict_ite"), None
        if intervals:
            limits = checked(fitted.predict_interval(X.copy()), (len(X), 2), "predict_interval")
            limits = clip_to_rules(self.sign * limits[:, :: self.sign], labels)
        return Prediction(clip_to_rules(effect, labels), limits)

    def _validation_rows(self, training: Flags, seed: int) -> Flags:
        """A fifth of the training rows, in whole clusters if that leaves both arms an event to train on."""
        for clusters in (None if self.clusters is None else self.clusters[training], None):
            parts = np.full(len(training), -1)
            parts[training] = assign_folds(self.data.take(training), _VALIDATION_PARTS, seed, clusters)
            for part in np.unique(parts[training]):
                if self._has_events(training & (parts != part)):
                    return np.asarray(parts == part)
        raise InputError("There are too few patients to set validation rows aside.")
