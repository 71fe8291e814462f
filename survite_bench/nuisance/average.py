"""The average effect: doubly robust scores with bounded, balanced weights, averaged over splits."""

import math
from dataclasses import replace
from typing import Any

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.estimands import Estimand
from survite_bench.core.estimate import Estimate
from survite_bench.core.method import BLOCK_ROWS
from survite_bench.core.sampling import Sampling
from survite_bench.core.scores import AverageEffects
from survite_bench.nuisance.balance import balanced_weights
from survite_bench.nuisance.doubly_robust import Nuisances
from survite_bench.seeds import derive

# A small cohort's estimate depends more on the seed, and repeats cost it less. Most of that is the balancing.
_ROWS_IN_ALL_REPEATS, _MOST_SPLITS, _MOST_BALANCINGS = 3000, 3, 6
_FEW = 10


def average_effects(
    data: SurvivalData,
    estimand: Estimand,
    seed: int,
    threads: int = 1,
    trees: int = 100,
    *,
    propensity: float | Floats | None = None,
    clusters: Any = None,
    overlap: bool = False,
) -> AverageEffects:
    """Estimate the average effect, with its interval. The arguments are those of `robust_scores`.

    With `overlap`, the average weights a patient by ``e (1 - e)``, for propensity e.
    """
    arm, rows, floor, splits = data.treatment, len(data), len(data) ** -0.25, []
    repeats = math.ceil(_ROWS_IN_ALL_REPEATS / rows)
    for split in range(min(repeats, _MOST_SPLITS)):
        own_seed = derive(seed, "split", str(split))
        models = Nuisances(data, estimand, own_seed, threads, trees, propensity, clusters)
        # Where a whole arm is rarely followed, the few who are must stand for it, as in Kaplan-Meier's curve.
        pooled = [models.grid.censorings.of_rows(arm == each).pooled_hazard() for each in (0, 1)]
        causes = models.scores(np.minimum(np.cumprod(1 - np.array(pooled), axis=1), floor))
        target = models.propensity * (1 - models.propensity) if overlap else np.ones(rows)
        target /= target.mean()
        weights: Floats = target / np.where(arm, models.propensity, 1 - models.propensity)
        linear = weights
        if propensity is None:
            seeds = [derive(own_seed, "balance", str(each)) for each in range(min(repeats, _MOST_BALANCINGS))]
            linear, weights = balanced_weights(weights, target, models.features, causes, seeds)
        errors = np.array([cause.error for cause in causes]) * (2 * arm - 1)
        effects = np.array([np.diff(cause.outcome)[:, 0] for cause in causes])
        centre = np.average(effects, axis=1, weights=target, keepdims=True)
        scores = centre + target * (effects - centre) + weights * errors
        splits.append((scores, errors @ (weights - linear) / rows, weights, models.propensity))
    scores, shifts, weights, chances = (np.mean(each, axis=0) for each in zip(*splits, strict=True))
    sampling = Sampling(arm, models.clusters)
    limit = 1.0 if estimand.is_probability else estimand.truncation_time

    def estimate(parts: slice) -> Estimate:
        return _interval(scores[parts].sum(axis=0), shifts[parts].sum(), sampling).within(limit)

    other, either = (estimate(slice(1, 2)), estimate(slice(2))) if len(scores) > 1 else (None, None)
    cautions = _about_horizon(models) + _about_sample(scores[0], sampling)
    return AverageEffects(estimate(slice(1)), other, either, scores[0], chances, weights, causes[0], cautions)


def _interval(scores: Floats, shift: float, sampling: Sampling) -> Estimate:
    """Estimate the scores' mean, which balancing on leaves has moved by `shift`."""
    mean, squares = sampling.mean(scores), (scores - scores.mean()) ** 2
    # Satterthwaite's rule: a variance that rests on a few patients is itself uncertain.
    freedom = 2 * squares.sum() ** 2 / (squares @ squares) if squares.any() else math.inf
    # Trees find only a part of what the other models missed, so allow for as much again.
    error = math.hypot(mean.standard_error, shift)
    return replace(mean, standard_error=error, degrees_of_freedom=min(mean.degrees_of_freedom, freedom))


def _about_horizon(models: Nuisances) -> list[str]:
    """Say if too few are followed to the horizon, in an arm or among some kind of patient."""
    data, horizon = models.data, min(models.estimand.truncation_time, models.data.time.max())
    found, ends = [], []
    for arm, name in enumerate(("control", "treated")):
        time, censored = data.time[data.treatment == arm], data.censored[data.treatment == arm]
        # If few are left only because the rest had their events, nothing was lost.
        reached = time >= 0.99 * horizon
        followed, needed = reached.sum(), min(_FEW, int(np.sum(censored & ~reached)))
        if followed < needed:
            found.append(f"The {name} arm has only {followed} of its patients followed to the horizon.")
            ends.append(np.sort(time)[-needed])
    scarce = (models.uncensored(slice(None, None, len(data) // BLOCK_ROWS + 1)) < 0.05).mean(axis=0)
    if (scarce > 0.1).any():
        found.append(
            f"{scarce[-1]:.0%} of patients had under a 5% chance of being followed to the horizon. Their "
            "censoring weights are bounded, so the average leans on the survival model."
        )
        ends.append(models.grid.times[max(int(np.argmax(scarce > 0.1)) - 1, 0)])
    if ends and min(ends) > 0:
        # Taking off a twentieth keeps two digits from rounding up past the end.
        found.append(f"The data support a horizon of {float(f'{0.95 * min(ends):.2g}'):g}.")
    return [" ".join(found)] if found else []


def _about_sample(scores: Floats, sampling: Sampling) -> list[str]:
    found, squares = [], (scores - scores.mean()) ** 2
    if sampling.clusters is not None and sampling.effective_clusters < _FEW:
        found.append(
            f"There are only {sampling.clusters.max() + 1} clusters, worth {sampling.effective_clusters:.1f} "
            "of equal size, so the interval is wide and rough."
        )
    if squares.max() > squares.sum() / 4:
        found.append(f"One patient gives {squares.max() / squares.sum():.0%} of the average's variance.")
    return found
