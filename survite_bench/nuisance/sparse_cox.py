"""A sparse proportional hazards model on discrete steps, fast enough to refit for every fold."""

from typing import Self

import numpy as np

from survite_bench.arrays import Floats, Integers
from survite_bench.forest import Steps
from survite_bench.nuisance.additive import NUISANCE_STRENGTH, sparse_coefficients

_TINY = 1e-300


class SparseCox:
    """A lasso Cox model, stratified by arm, by the piecewise exponential likelihood."""

    def fit(self, features: Floats, basis: Floats, treatment: Integers, steps: Steps) -> Self:
        """Learn shared effects of `basis`, and interactions of `features` with the arm."""
        self.share_, event = treatment.mean(), steps.event.astype(float)
        # Tables have a row for each arm, and a column for each number of steps taken, from 0.
        cells, size = treatment * (steps.length + 1) + steps.taken, 2 * (steps.length + 1)

        def totals(risk: Floats) -> tuple[Floats, Floats]:
            ending, leaving = (np.bincount(cells, each, size).reshape(2, -1) for each in (risk * event, risk))
            return np.asarray(ending, float), leaving[:, ::-1].cumsum(axis=1)[:, ::-1]

        events, at_risk = totals(np.ones(len(cells)))
        hazard = np.clip(events / np.maximum(at_risk, 1), 1e-4, 0.999)
        # A row whose event falls in a step is exposed for only part of it. Leaving out the rest, at its mean
        # under the arm's pooled hazard, undoes most of the shrinkage that heavy ties cause.
        unexposed = 1 / hazard + 1 / np.log1p(-hazard)

        def baselines(risk: Floats) -> Floats:
            ending, at_risk = totals(risk)
            return events / np.maximum(at_risk - unexposed * ending, _TINY)

        def loss(predictor: Floats) -> tuple[float, Floats]:
            risk = _relative_risk(predictor)
            rates = baselines(risk)
            exposure = rates.cumsum(axis=1).take(cells) - event * (rates * unexposed).take(cells)
            log_likelihood = np.vdot(events, np.log(np.maximum(rates, _TINY))) + predictor @ event
            return -float(log_likelihood), risk * exposure - event

        design = self._design(features, basis, treatment)
        self.coefficients_ = sparse_coefficients(design, loss, event.sum(), NUISANCE_STRENGTH)
        self.baselines_ = baselines(_relative_risk(design @ self.coefficients_))[:, 1:]
        return self

    def rates(self, features: Floats, basis: Floats, treatment: Integers) -> Floats:
        """Predict the cumulative hazard that each step adds, of shape (n, steps)."""
        risk = _relative_risk(self._design(features, basis, treatment) @ self.coefficients_)
        return risk[:, None] * self.baselines_[treatment]

    def _design(self, features: Floats, basis: Floats, treatment: Integers) -> Floats:
        return np.hstack([basis, 2 * (treatment - self.share_)[:, None] * features])


def _relative_risk(predictor: Floats) -> Floats:
    return np.exp(predictor.clip(-50, 50))
