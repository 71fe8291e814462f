"""Weights under which the arms agree in whatever the outcome model may have got wrong.

A doubly robust average is biased by as much as the weighted arms differ in the outcome model's error. Models
that are tuned for prediction shrink a confounder's effects on the treatment and on the outcome alike, so
inverse propensities leave such a difference. Ridge regression changes them as little as will remove it.
"""

from functools import partial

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
    # A rotation changes no ridge regression, and this one leaves no more columns than rows.
    terms = np.column_stack([np.ones(rows), prognosis, np.transpose(np.linalg.qr(features.T, mode="r"))])
    sizes = np.r_[0, np.ones(len(causes)), np.full(min(features.shape), features.shape[1])]
    tilt = partial(_tilt, weights, target, treatment, terms, _INTERACTION_PENALTY * sizes)
    linear, sign = tilt(np.empty((rows, 0), bool)), 2 * treatment - 1
    if not part:
        return linear, linear
    # Trees partly memorise their response, and balancing then cancels some of what it adds to the average.
    # So take out what the errors rightly add.
    responses = [cause.error - sign * np.mean(sign * linear * cause.error) / 2 for cause in causes]

    def leaves(response: Floats, seed: int) -> Flags:
        forest = RatioForest(_TREES, round(rows**0.8 / 10) + 1, seed)
        return forest.fit(features, response, np.ones(rows)).regions(features)

    full = [
        tilt(np.hstack([leaves(each, seed + k) for k, each in enumerate([treatment * 1.0, *responses])]))
        for seed in seeds
    ]
    return linear, linear + part * (np.mean(full, axis=0) - linear)


def _tilt(
    weights: Floats, target: Floats, treatment: Integers, terms: Floats, interactions: Floats, leaves: Flags
) -> Floats:
    """Give the weights that balance `terms` in each arm, and `leaves` between the arms.

    `interactions` are the penalties of the terms' products with the arm. The first term is a constant.
    """
    sign, root = 2 * treatment - 1, np.sqrt(weights / weights.mean())
    blocks = [slice(start, start + BLOCK_ROWS) for start in range(0, len(sign), BLOCK_ROWS)]

    def design(rows: slice) -> Floats:
        return np.hstack([sign[rows, None] * terms[rows], terms[rows], leaves[rows]]) * root[rows, None]

    size = 2 * terms.shape[1] + leaves.shape[1]
    gram = np.diag(np.r_[interactions, 0, np.full(size - terms.shape[1] - 1, _SHARED_PENALTY)])
    gap = np.r_[2 * target @ terms, np.zeros(size - terms.shape[1])]
    for rows, block in zip(blocks, map(design, blocks), strict=True):
        gram += block.T @ block
        gap -= (sign[rows] * root[rows] * weights.mean()) @ block
    change = np.linalg.solve(gram, gap)
    return weights + sign * root * np.concatenate([design(rows) @ change for rows in blocks])


def _standardised(values: Floats | Integers) -> Floats:
    return (values - values.mean(axis=0)) / (values.std(axis=0) + 1e-9)
