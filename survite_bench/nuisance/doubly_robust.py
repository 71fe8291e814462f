"""The censoring-robust outcome, and the doubly robust score that is built on it."""

import math
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats, Integers
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import Estimand
from survite_bench.core.method import BLOCK_ROWS
from survite_bench.core.preprocess import Preprocessor
from survite_bench.core.scores import RobustScores
from survite_bench.forest import Steps, TimeGrid
from survite_bench.nuisance.additive import AdditiveBasis, assign_folds
from survite_bench.nuisance.hazards import HeldOutHazards
from survite_bench.nuisance.propensity import held_out_propensity
from survite_bench.seeds import derive


def robust_scores(
    data: SurvivalData,
    estimand: Estimand,
    seed: int,
    threads: int = 1,
    trees: int = 500,
    *,
    propensity: float | Floats | None = None,
    clusters: Any = None,
) -> RobustScores:
    """Estimate the propensity and the hazards of the event and of censoring, and score each row.

    The mean of `pseudo_outcome` estimates the average effect, and its standard error is their standard
    deviation over root n. It is consistent if either the survival model, or both the propensity and the
    censoring models, are right. The unrestricted mean is taken as the RMST at the end of follow-up.
    A competing event gets a model of its own hazard. The scores follow Cui et al. (2023).

    Parameters
    ----------
    trees : int
        The size of each forest.
    propensity : float or array of shape (n,), optional
        The known probability of treatment, as in a trial. No model of it is then fitted.
    clusters : array of shape (n,), optional
        A label for each row's cluster, such as its hospital. No row's models then see its cluster. The
        standard error must come from the clusters' totals, since rows are no longer independent.

    Examples
    --------
    >>> import survite_bench as sb
    >>> data = sb.make_dataset("cui", n=400).sample(seed=0).train
    >>> robust_scores(data, sb.RMST(1), seed=0, trees=20).pseudo_outcome.shape
    (200,)
    """
    models = Nuisances(data, estimand, seed, threads, trees, propensity, clusters)
    return models.scores(np.full((2, 1), models.floor))[0]


class Nuisances:
    """The held-out models of each cause's hazard, of censoring and of treatment. See `robust_scores`.

    Attributes
    ----------
    features : array of shape (n, p)
        The encoded covariates.
    grid : TimeGrid
        The steps in which any event came before the horizon.
    propensity : array of shape (n,)
    floor : float
        The least probability that `robust_scores` divides by. It falls as rows are added, as does its bias.
    """

    def __init__(
        self,
        data: SurvivalData,
        estimand: Estimand,
        seed: int,
        threads: int,
        trees: int,
        propensity: float | Floats | None,
        clusters: Any,
    ) -> None:
        data.require_events()
        estimand.require_defined(data)
        known = None if propensity is None else _known_propensity(propensity, len(data))
        self.clusters = codes = None if clusters is None else _cluster_codes(clusters, len(data))
        self.data, self.estimand, treatment = data, estimand, data.treatment
        features = Preprocessor().fit_transform(data.X, data)
        self.features = features = features if features.shape[1] else np.zeros((len(data), 1))
        self.floor = floor = min(0.1, 5 / (math.sqrt(len(data)) * math.log(len(data))))
        basis = AdditiveBasis().fit(features).transform(features)
        folds = assign_folds(treatment, seed, codes)

        def hazards(name: str, steps: Steps) -> HeldOutHazards:
            model = HeldOutHazards(trees, derive(seed, name), threads)
            return model.fit(features, basis, treatment, steps, folds, codes)

        # Whoever passes the horizon has a known outcome, so later events need no step.
        early = estimand.of_times(data.time) < _best_outcome(estimand)
        self.grid = TimeGrid.of(data.time, early & ~data.censored, estimand.truncation_time)
        taken, _, length = self.grid.events
        self._causes = [hazards("survival", Steps(taken, early & data.event, length))]
        if data.competing.any():
            # This hazard is among those who escape the first cause in the step, so the two add up to under 1.
            steps = Steps(taken - (early & data.event), early & data.competing, length)
            self._causes.append(hazards("competing", steps))
        self._censoring = hazards("censoring", self.grid.censorings)
        if known is not None:
            self.propensity = known
            return
        prognosis = np.stack([cause.prognostic_indices() for cause in self._causes], axis=2)
        estimated = held_out_propensity(
            features, basis, prognosis, treatment, folds, codes, trees, derive(seed, "propensity"), threads
        )
        # A rare arm's true propensities may be under the floor, which must leave room for them.
        share = treatment.mean()
        self.propensity = np.clip(estimated, min(floor, share / 4), 1 - min(floor, (1 - share) / 4))

    def uncensored(self, rows: slice) -> Floats:
        """Give some rows' chances of not being censored before each step. Shape (rows, steps)."""
        return np.cumprod(1 - self._censoring.hazards(rows), axis=1)

    def scores(self, floors: Floats) -> list[RobustScores]:
        """Score the cause, then any competing event. `floors` bounds `uncensored`, by arm and step."""
        data, estimand, count = self.data, self.estimand, len(self._causes)
        # To one cause, a patient whom the other took first is a patient who never has the event.
        observed = [
            estimand.of_times(np.where(other, np.inf, data.time)) for other in (data.competing, data.event)
        ]
        outcome, robust = np.empty((count, len(data), 2)), np.empty((count, len(data)))
        for start in range(0, len(data), BLOCK_ROWS):
            rows = slice(start, start + BLOCK_ROWS)
            treated, steps = data.treatment[rows, None] == 1, self.grid.events.of_rows(rows)
            uncensored = np.maximum(self.uncensored(rows), floors[data.treatment[rows]])
            own, switched = self._expected(rows, False), self._expected(rows, True)
            for cause in range(count):
                pair = np.column_stack([own[cause][:, 0], switched[cause][:, 0]])
                outcome[cause, rows] = np.where(treated, pair[:, ::-1], pair)
                robust[cause, rows] = robust_outcome(steps, observed[cause][rows], own[cause], uncensored)
        return [
            RobustScores(data.treatment, self.propensity, *each) for each in zip(outcome, robust, strict=True)
        ]

    def _expected(self, rows: slice, switched: bool) -> list[Floats]:
        """Each cause's `expected_outcomes`, in the rows' own arms or in the other ones."""
        hazards = [cause.hazards(rows, switched) for cause in self._causes]
        settings = self.grid.times, self.estimand, float(self.data.time.max())
        if len(hazards) == 1:
            return [expected_outcomes(hazards[0], *settings)]
        first, second = hazards[0], (1 - hazards[0]) * hazards[1]
        return [expected_outcomes(first, *settings, second), expected_outcomes(second, *settings, first)]


def expected_outcomes(
    hazards: Floats, times: Floats, estimand: Estimand, end: float, competing: Floats | None = None
) -> Floats:
    """Compute the expected outcome of a row that has survived 0, 1, ..., k steps, of shape (n, k + 1).

    `hazards` and `competing`, of shape (n, k), are the chances of each cause for a row at risk in a step.
    """
    expected = np.empty((len(times) + 1, len(hazards)))
    # The unrestricted mean stops at `end`, the end of follow-up, as the area under a step curve does.
    expected[-1] = _best_outcome(estimand) if math.isfinite(estimand.truncation_time) else end
    if_ended, survived = hazards * estimand.of_times(times), 1 - hazards
    if competing is not None:
        if_ended, survived = if_ended + competing * _best_outcome(estimand), survived - competing
    for step in reversed(range(len(times))):
        expected[step] = if_ended[:, step] + survived[:, step] * expected[step + 1]
    return np.ascontiguousarray(expected.T)


def robust_outcome(steps: Steps, observed: Floats, expected: Floats, uncensored: Floats) -> Floats:
    """Apply the doubly robust transformation to a censored outcome, of shape (n,).

    Start from the expected outcome. Each step that a row is seen to take revises that expectation, and the
    revision is divided by the chance of being seen. If the expectations are right the revisions have mean
    zero; if the chances are right they add up, on average, to the outcome minus its first expectation. This
    is the censoring martingale's integral summed by parts, and it is exact with tied and discrete times.

    Parameters
    ----------
    observed : array of shape (n,)
        The outcome. It is read only where the event was seen.
    expected : array of shape (n, k + 1)
        From `expected_outcomes`.
    uncensored : array of shape (n, k)
        The chance of not being censored before each step.
    """
    step = np.arange(1, steps.length + 1)
    ends = (step == steps.taken[:, None]) & steps.event[:, None]
    revisions = np.where(ends, observed[:, None], expected[:, 1:]) - expected[:, :-1]
    return expected[:, 0] + (revisions / uncensored).sum(axis=1, where=step <= steps.taken[:, None])


def _known_propensity(propensity: float | Floats, rows: int) -> Floats:
    values = np.asarray(propensity)
    if values.shape not in ((), (rows,)):
        raise InputError(f"The propensity must be one number or {rows}, not of shape {values.shape}.")
    if values.dtype.kind not in "iuf" or not ((values > 0) & (values < 1)).all():
        raise InputError("A known propensity must be a number above 0 and below 1 for every patient.")
    return np.full(rows, values, float)


def _cluster_codes(clusters: Any, rows: int) -> Integers:
    if np.shape(clusters) != (rows,):
        raise InputError(f"The clusters must have shape ({rows},), a label a row, not {np.shape(clusters)}.")
    codes, labels = pd.factorize(pd.Series(clusters))
    if (codes < 0).any() or len(labels) < 2:
        raise InputError("Every patient needs a cluster, and there must be at least two clusters.")
    return np.asarray(codes)


def _best_outcome(estimand: Estimand) -> float:
    """The outcome of a patient who never has the event."""
    return float(estimand.of_times(np.array([math.inf]))[0])
