"""Each row's probability of treatment, from models that did not see the row."""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from survite_bench.arrays import Floats, Integers
from survite_bench.forest import RatioForest
from survite_bench.nuisance.additive import NUISANCE_STRENGTH, blend_weights, sparse_coefficients

_LEAF_SIZE = 10


def held_out_propensity(
    features: Floats,
    basis: Floats,
    prognosis: Floats,
    treatment: Integers,
    folds: Integers,
    clusters: Integers | None,
    trees: int,
    seed: int,
    threads: int,
) -> Floats:
    """Blend a cross-fitted logistic model and an out-of-bag forest on the logit scale. Shape (n,).

    The forest reads `features`, and the logistic model their `AdditiveBasis`, `basis`. Imbalance in prognosis
    is what biases an effect, so each fold's log odds then get terms in its part of `prognosis`, of shape
    (folds, n, causes). That part and its coefficients come from the other folds: no propensity depends on
    the patient's own outcome.
    """
    rows, share = len(treatment), treatment.mean()
    forest = RatioForest(trees, _LEAF_SIZE, seed, threads).fit(
        features, treatment.astype(float), np.ones(rows), clusters=clusters
    )
    # Shrinking a little towards the share keeps the logit finite in a leaf with one arm.
    local = logit(0.98 * forest.predict(features, slice(None)) + 0.02 * share) - logit(share)
    linear = np.empty(rows)
    design = np.column_stack([np.ones(rows), basis])
    strength = np.r_[0.0, np.full(basis.shape[1], NUISANCE_STRENGTH)]
    for fold in np.unique(folds):
        train = folds != fold
        loss = partial(_logistic_loss, treatment[train], logit(share))
        coefficients = sparse_coefficients(design[train], loss, train.sum() * share * (1 - share), strength)
        linear[~train] = basis[~train] @ coefficients[1:]
    members = np.column_stack([linear, local, np.ones(rows)])
    weights = blend_weights(members, partial(_logistic_loss, treatment, logit(share)))
    log_odds = logit(share) + members @ weights
    adjustment = np.empty(rows)
    for fold, index in enumerate(prognosis):
        train = folds != fold
        term = (index - index.mean(axis=0)) / np.where(index.std(axis=0) > 0, index.std(axis=0), 1.0)
        loss = partial(_logistic_loss, treatment[train], log_odds[train])
        adjustment[~train] = term[~train] @ blend_weights(term[train], loss, models=0)
    return expit(log_odds + adjustment)


def _logistic_loss(treatment: Integers, offset: Floats | float, predictor: Floats) -> tuple[float, Floats]:
    log_odds = offset + predictor
    return float(np.logaddexp(0, log_odds).sum() - treatment @ log_odds), expit(log_odds) - treatment
