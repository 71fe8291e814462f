"""Each row's hazards of the event, or of censoring, from models that did not see the row."""

import numpy as np

from survite_bench.arrays import Floats, Integers
from survite_bench.forest import HazardForest, Steps
from survite_bench.method import BLOCK_ROWS
from survite_bench.nuisance.linear import sparse_coefficients

_LEAF_SIZE = 10
_LARGEST_HAZARD = 0.999
# The blend is judged on this many periods, because a forest's hazard in a single step is mostly noise.
_PERIODS = 6
_JUDGING_ROWS = 2 * BLOCK_ROWS


class ProportionalHazards:
    """A sparse proportional hazards model on discrete steps, with a baseline for each arm."""

    def __init__(self, features: Floats, treatment: Integers, steps: Steps) -> None:
        self._share = treatment.mean()
        self._arms = [(treatment == arm, steps.of_rows(treatment == arm)) for arm in (0, 1)]
        # A row whose event falls in a step is exposed for only part of it. Counting that part, at its mean
        # under the arm's pooled hazard, keeps heavy ties from shrinking the coefficients.
        hazard = np.clip([part.pooled_hazard() for _, part in self._arms], 1e-4, _LARGEST_HAZARD)
        self._unexposed = 1 / hazard + 1 / np.log1p(-hazard)
        self._events = [part.totals(np.ones(len(part.taken)))[0] for _, part in self._arms]
        design = np.hstack([features, features * self._contrast(treatment)[:, None]])
        self._coefficients = sparse_coefficients(design, self._loss, steps.event.sum()).reshape(2, -1)
        self._baselines = self._baseline_rates(_relative_risk(design @ self._coefficients.ravel()))
        del self._arms

    def hazards(self, features: Floats, treatment: Integers) -> Floats:
        """The chance of the event in each step, of shape (n, steps)."""
        shared, modifying = self._coefficients @ features.T
        risk = _relative_risk(shared + modifying * self._contrast(treatment))
        return -np.expm1(-risk[:, None] * self._baselines[treatment])

    def _contrast(self, treatment: Integers) -> Floats:
        return 2 * (treatment - self._share)

    def _baseline_rates(self, risk: Floats) -> Floats:
        rates = []
        for (rows, steps), events, unexposed in zip(self._arms, self._events, self._unexposed, strict=True):
            ending, at_risk = steps.totals(risk[rows])
            rates.append(events / np.maximum(at_risk - unexposed * ending, 1e-300))
        return np.array(rates)

    def _loss(self, predictor: Floats) -> tuple[float, Floats]:
        """The piecewise exponential likelihood, with the baselines at their best for this predictor."""
        risk = _relative_risk(predictor)
        value, gradient = 0.0, np.empty(len(risk))
        for arm, rates in enumerate(self._baseline_rates(risk)):
            rows, steps = self._arms[arm]
            exposure = np.r_[0, rates].cumsum()[steps.taken]
            exposure -= steps.event * np.r_[0, rates * self._unexposed[arm]][steps.taken]
            gradient[rows] = risk[rows] * exposure - steps.event
            value -= self._events[arm] @ np.log(np.maximum(rates, 1e-300)) + predictor[rows] @ steps.event
        return value, gradient


class HeldOutHazards:
    """A blend of an out-of-bag survival forest and a cross-fitted proportional hazards model.

    The forest finds any shape slowly, and the linear model finds one shape fast.

    Attributes
    ----------
    forest_share : float
        The forest's weight, chosen by the likelihood of held-out rows.
    """

    def __init__(
        self,
        features: Floats,
        treatment: Integers,
        steps: Steps,
        folds: Integers,
        trees: int,
        seed: int,
        threads: int,
    ) -> None:
        self._features, self._folds, self._count = features, folds, steps.count
        self._forest = HazardForest(
            np.column_stack([features, treatment]), steps, trees, _LEAF_SIZE, seed, threads
        )
        self._linear = [
            ProportionalHazards(
                features[folds != fold], treatment[folds != fold], steps.of_rows(folds != fold)
            )
            for fold in np.unique(folds)
        ]
        # Runs of rows from all through the table, which may be sorted.
        run = 256 if len(features) > _JUDGING_ROWS else len(features)
        stride = max(run, len(features) * run // _JUDGING_ROWS)
        runs = [slice(start, start + run) for start in range(0, len(features), stride)]
        likelihood = sum(
            _blend_likelihoods(*self._members(rows, treatment[rows]), steps, rows) for rows in runs
        )
        self.forest_share = float(_SHARES[np.argmax(likelihood)])

    def hazards(self, rows: slice, treatment: Integers) -> Floats:
        """The chance in each step for a run of training rows, had they got `treatment`. Shape (n, steps)."""
        forest, linear = self._members(rows, treatment)
        return np.minimum(linear + self.forest_share * (forest - linear), _LARGEST_HAZARD)

    def _members(self, rows: slice, treatment: Integers) -> tuple[Floats, Floats]:
        features, folds = self._features[rows], self._folds[rows]
        linear = np.empty((len(features), self._count))
        for fold, model in enumerate(self._linear):
            linear[folds == fold] = model.hazards(features[folds == fold], treatment[folds == fold])
        return self._forest.hazards(np.column_stack([features, treatment]), rows.start), linear


_SHARES = np.linspace(0.1, 1, 10)


def _blend_likelihoods(forest: Floats, linear: Floats, steps: Steps, rows: slice) -> Floats:
    """The log-likelihood of each of `_SHARES`, with each row's hazards averaged within periods."""
    taken, event, count = steps.of_rows(rows)
    period = np.arange(count) * _PERIODS // max(count, 1)
    same = period[:, None] == period
    averaging = same / same.sum(axis=0)
    shares = _SHARES[:, None]
    at_risk = np.arange(count) < taken[:, None]
    ends = (np.arange(count) == taken[:, None] - 1) & event[:, None]
    forest, linear = forest @ averaging, linear @ averaging
    expected = shares[:, 0] * forest[at_risk].sum() + (1 - shares[:, 0]) * linear[at_risk].sum()
    return np.log(shares * forest[ends] + (1 - shares) * linear[ends] + 1e-12).sum(axis=1) - expected


def _relative_risk(predictor: Floats) -> Floats:
    return np.exp(np.clip(predictor, -50, 50))
