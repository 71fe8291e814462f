"""Each row's hazards of the event, or of censoring, from models that did not see the row."""

from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from scipy.special import exprel

from survite_bench.arrays import Floats, Integers
from survite_bench.core.method import BLOCK_ROWS
from survite_bench.forest import HazardForest, Steps
from survite_bench.nuisance.additive import blend_weights
from survite_bench.nuisance.sparse_cox import SparseCox

_LEAF_SIZE = 10
# Hazards stay below 1, so that no curve reaches zero.
_LARGEST_HAZARD = 0.999
# Models are blended by periods of several steps, because a forest's hazard in one step is mostly noise.
_PERIODS = 5
# The blend has few weights, so about this many rows are enough to fit them.
_BLENDING_ROWS = 16_384
_TINY = 1e-12


@dataclass(eq=False)
class HeldOutHazards:
    """Estimate hazards by a blend of an out-of-bag survival forest and a cross-fitted Cox model.

    The forest can learn any shape, and the Cox model needs fewer rows. In each period, a row's log hazard
    ratio against the pooled cohort is a weighted sum of the models', plus an intercept for its arm. Within
    a period, the hazard has the shape of the models' average.
    """

    trees: int
    seed: int
    threads: int

    def fit(
        self,
        features: Floats,
        basis: Floats,
        treatment: Integers,
        steps: Steps,
        folds: Integers,
        clusters: Integers | None,
    ) -> Self:
        """Fit the forest on `features`, the Cox models on their `basis`, and then the blend."""
        self._features, self._basis, self._treatment, self._folds = features, basis, treatment, folds
        self._forest = HazardForest(self.trees, _LEAF_SIZE, self.seed, self.threads)
        self._forest.fit(np.column_stack([features, treatment]), steps, clusters)
        self._models = [
            SparseCox().fit(features[train], basis[train], treatment[train], steps.of_rows(train))
            for train in (folds != fold for fold in np.unique(folds))
        ]
        # Periods hold about as many events each.
        events, _ = steps.totals(np.ones(len(features)))
        self._period = ((events.cumsum() - events) * _PERIODS // (events.sum() + 1)).astype(int)
        self._in_period = (self._period[:, None] == np.arange(_PERIODS)).astype(float)
        self._pooled = _rates(steps.pooled_hazard()) @ self._in_period + _TINY
        # Blocks of rows are taken from all through the table, which may be sorted.
        starts = range(0, len(features), max(BLOCK_ROWS, len(features) * BLOCK_ROWS // _BLENDING_ROWS))
        runs = [slice(start, start + BLOCK_ROWS) for start in starts]
        self._kept = {rows.start: self._predictors(rows, False) for rows in runs}
        records = [self._person_periods(*self._kept[rows.start], steps.of_rows(rows)) for rows in runs]
        predictors, survived, fatal = map(np.concatenate, zip(*records, strict=True))
        self._weights = blend_weights(predictors, partial(_loss, survived, fatal))
        return self

    def hazards(self, rows: slice, switched: bool = False) -> Floats:
        """Predict a block of training rows' hazards, in their own arm or the other. Shape (n, steps)."""
        kept = None if switched else self._kept.get(rows.start)
        predictors, rates = kept or self._predictors(rows, switched)
        rates = rates * np.exp(predictors @ self._weights)[:, self._period]
        return np.minimum(-np.expm1(-rates), _LARGEST_HAZARD)

    def prognostic_indices(self) -> Floats:
        """Give every row's log relative hazard under each fold's Cox model. Shape (folds, n).

        Row k of the result comes from the model that saw no outcome in fold k.
        """
        return np.array([self._basis @ model.coefficients_[: self._basis.shape[1]] for model in self._models])

    def _predictors(self, rows: slice, switched: bool) -> tuple[Floats, Floats]:
        """The blend's predictors, of shape (n, periods, weights), and each step's baseline rate."""
        features, basis, folds = self._features[rows], self._basis[rows], self._folds[rows]
        treatment = self._treatment[rows] ^ switched
        forest = _rates(self._forest.hazards(np.column_stack([features, treatment]), rows))
        linear = np.empty_like(forest)
        for fold, model in enumerate(self._models):
            held_out = folds == fold
            linear[held_out] = model.rates(features[held_out], basis[held_out], treatment[held_out])
        ratios = np.stack([forest @ self._in_period, linear @ self._in_period], 2) / self._pooled[:, None]
        intercepts = np.eye(2 * _PERIODS).reshape(2, _PERIODS, -1)[treatment]
        predictors = np.concatenate([np.log(np.clip(ratios, 0.01, 100)), intercepts], axis=2)
        return predictors, (forest + linear) / (ratios.sum(axis=2) + _TINY)[:, self._period]

    def _person_periods(
        self, predictors: Floats, rates: Floats, steps: Steps
    ) -> tuple[Floats, Floats, Floats]:
        """Give the blend's data, a record for each row and period at risk.

        A record holds the predictors, the baseline rate summed over the steps that the row survived, and
        the baseline rate of the step in which it had the event, or 0.
        """
        step, passed = np.arange(steps.length), (steps.taken - steps.event)[:, None]
        survived = (rates * (step < passed)) @ self._in_period
        fatal = (rates * ((step == passed) & steps.event[:, None])) @ self._in_period
        at_risk = survived + fatal > 0
        return predictors[at_risk], survived[at_risk], fatal[at_risk]


def _rates(hazards: Floats) -> Floats:
    return -np.log1p(-np.minimum(hazards, _LARGEST_HAZARD))


def _loss(survived: Floats, fatal: Floats, log_ratio: Floats) -> tuple[float, Floats]:
    """The negative log-likelihood of discrete hazards ``1 - exp(-rate * ratio)``, and its gradient."""
    ratio, ends = np.exp(np.clip(log_ratio, -50, 50)), fatal > 0
    gradient, rate = survived * ratio, fatal[ends] * ratio[ends]
    value = gradient.sum() - np.log(-np.expm1(-rate)).sum()
    gradient[ends] -= 1 / exprel(rate)
    return float(value), gradient
