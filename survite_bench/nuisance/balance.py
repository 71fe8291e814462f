"""Weights under which the arms agree in whatever the outcome model may have got wrong.

A doubly robust average is biased by as much as the weighted arms differ in the outcome model's error. Models
that are tuned for prediction shrink a confounder's effects on the treatment and on the outcome alike, so
inverse propensities leave such a difference. Ridge regression changes them as little as will remove it.
"""

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.method import BLOCK_ROWS
from survite_bench.core.scores import RobustScores
from survite_bench.forest import RatioForest

_TREES = 20
# Ridge penalties, in patients. Those of all the covariates' interactions with the arm rise with their number.
_SHARED_PENALTY, _INTERACTION_PENALTY = 3.0, 10.0


def balanced_weights(
    weights: Floats, target: Floats, features: Floats, causes: list[RobustScores], seeds: list[int]
) -> tuple[Floats, Floats]:
    """Bound `weights`, and balance them on linear terms, then also on trees' leaves. Return both results.

    Each arm's weights add up to n, and `target`, whose mean is 1, weights the patients to be averaged over.
    The leaves catch steps, curves and interactions. They cost precision, so a cohort that looks randomised
    goes without them. Each of `seeds` grows its own trees, and the weights are averaged.
    """
    treatment, rows = causes[0].treatment, len(features)
    weights = np.minimum(weights, rows / np.sqrt(4 * np.bincount(treatment))[treatment])
    weights = weights * rows / np.bincount(treatment, weights)[treatment]
    prognosis = _standardised(np.column_stack([cause.outcome.mean(axis=1) for cause in causes]))
    # Standard normal in a trial, but for the propensity's, whose blend has seen the treatments.
    association = _standardised(treatment) @ np.c_[prognosis, _standardised(causes[0].propensity)] / rows**0.5
    evidence = max(*np.abs(association[:-1]), association[-1] - 1)
    # The models miss less of a given imbalance in a larger cohort, so more evidence is asked of it.
    part = np.clip(evidence - np.clip(np.log(rows / 45), 1.5, 3), 0, 1)
    responses = [treatment * 1.0, *(cause.error for cause in causes)] if part else []
    terms = np.column_stack([np.ones(rows), prognosis, features])
    sizes = np.r_[0, np.ones(len(causes)), np.full(features.shape[1], features.shape[1])]

    def tilted(seed: int) -> Floats:
        leaves = np.empty((rows, 0), bool)
        for number, response in enumerate(responses):
            forest = RatioForest(_TREES, round(rows**0.8 / 10) + 1, seed + number)
            leaves = np.hstack([leaves, forest.fit(features, response, np.ones(rows)).regions(features)])
        return _tilt(weights, target, treatment, terms, _INTERACTION_PENALTY * sizes, leaves)

    linear, full = np.mean([tilted(seed) for seed in (seeds if part else seeds[:1])], axis=0)
    return linear, linear + part * (full - linear)


def _tilt(
    weights: Floats, target: Floats, treatment: Integers, terms: Floats, interactions: Floats, leaves: Flags
) -> Floats:
    """Give the weights that balance `terms` in each arm, and those that also balance `leaves` between arms.

    `interactions` are the penalties of the terms' products with the arm. The first term is a constant.
    """
    sign, root = 2 * treatment - 1, np.sqrt(weights / weights.mean())
    blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, len(sign), BLOCK_ROWS)]

    def design(rows: slice) -> Floats:
        return np.hstack([sign[rows, None] * terms[rows], terms[rows], leaves[rows]]) * root[rows, None]

    linear, size = 2 * terms.shape[1], 2 * terms.shape[1] + leaves.shape[1]
    gram = np.diag(np.r_[interactions, 0, np.full(size - terms.shape[1] - 1, _SHARED_PENALTY)])
    gap = np.r_[2 * target @ terms, np.zeros(size - terms.shape[1])]
    for rows, block in zip(blocks, map(design, blocks), strict=True):
        gram += block.T @ block
        gap -= (sign[rows] * root[rows] * weights.mean()) @ block
    change = np.zeros((size, 2))
    change[:linear, 0] = np.linalg.solve(gram[:linear, :linear], gap[:linear])
    change[:, 1] = np.linalg.solve(gram, gap)
    return weights + sign * root * np.concatenate([design(rows) @ change for rows in blocks]).T


def _standardised(values: Floats | Integers) -> Floats:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
