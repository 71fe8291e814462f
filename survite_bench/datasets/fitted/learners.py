"""How the teachers learn. The three learners are written for this alone, and share no code with any method.

A learner maps features to a few scores for each patient. It is a Python generator that yields every
patient's scores after each step of training, so that `cross_fit` can choose when to stop.
"""

import itertools
from collections.abc import Callable, Iterator
from typing import TypeAlias

import numpy as np

from survite_bench.arrays import Flags, Floats
from survite_bench.core.folds import stratified_folds
from survite_bench.datasets.fitted.likelihoods import Likelihood

# Each step yields all patients' scores, and the loss of those who are held out.
Steps: TypeAlias = Iterator[tuple[Floats, float]]
Learner: TypeAlias = Callable[[Floats, Likelihood, Flags, np.random.Generator], Steps]

FOLDS, PATIENCE, MOST_STEPS = 5, 20, 300


def trees(features: Floats, likelihood: Likelihood, train: Flags, random: np.random.Generator) -> Steps:
    """Boost trees, each grown on half of the training patients: of depth 3, and of depth 2 for an effect.

    References
    ----------
    Friedman (2002). Stochastic gradient boosting. Computational Statistics and Data Analysis 38, 367-378.
    """
    from sklearn.tree import DecisionTreeRegressor

    rate, ridge = 0.08, 5.0
    scores = np.zeros((len(features), likelihood.outputs))
    while True:
        loss, gradient, curvature = likelihood.evaluate(scores, train)
        yield scores, float(loss[~train].sum())
        rows = random.choice(np.flatnonzero(train), train.sum() // 2, replace=False)
        scores = scores.copy()
        for block, depth in zip(likelihood.blocks, (3, 2), strict=False):
            tree = DecisionTreeRegressor(
                max_depth=depth,
                min_samples_leaf=max(10, len(rows) // 50),
                max_features=max(min(3, features.shape[1]), features.shape[1] // 3),
                random_state=int(random.integers(2**31)),
            )
            leaf = tree.fit(features[rows], gradient[rows, block]).apply(features)
            terms = (curvature, *gradient.T[block])
            weight, *totals = (np.bincount(leaf[rows], term[rows], leaf.max() + 1) for term in terms)
            scores[:, block] -= rate * (np.array(totals) / (weight + ridge)).T[leaf]


def network(features: Floats, likelihood: Likelihood, train: Flags, random: np.random.Generator) -> Steps:
    """Train two hidden layers of 32 tanh units by Adam, on all the training patients at each step.

    All of a layer's weights share one step size, so that a score with a weak gradient is learned slowly.

    References
    ----------
    Kingma and Ba (2015). Adam: a method for stochastic optimization. arXiv:1412.6980.
    """
    rate, decay, width = 0.003, 0.3, 32
    inputs = features.astype(np.float32)
    sizes = [(features.shape[1], width), (width, width), (width, likelihood.outputs)]
    # The last layer starts at 0, so training starts from a model in which no covariate matters.
    weights = [
        random.normal(0, gain / np.sqrt(size[0]), size) for gain, size in zip((1, 1, 0), sizes, strict=True)
    ]
    biases = [random.normal(0, spread, size[1]) for spread, size in zip((0.5, 0.5, 0), sizes, strict=True)]
    parameters = [each.astype(np.float32) for each in (*weights, *biases)]
    means, squares = ([np.zeros_like(each) for each in parameters] for _ in range(2))
    for step in itertools.count(1):
        w1, w2, w3, b1, b2, b3 = parameters
        first = np.tanh(inputs @ w1 + b1)
        second = np.tanh(first @ w2 + b2)
        scores = (second @ w3 + b3).astype(float)
        loss, gradient, _ = likelihood.evaluate(scores, train)
        yield scores, float(loss[~train].sum())
        d3 = (gradient * train[:, None] / train.sum()).astype(np.float32)
        d2 = (d3 @ w3.T) * (1 - second**2)
        d1 = (d2 @ w2.T) * (1 - first**2)
        slopes = [inputs.T @ d1, first.T @ d2, second.T @ d3, d1.sum(axis=0), d2.sum(axis=0), d3.sum(axis=0)]
        for parameter, slope, mean, square in zip(parameters, slopes, means, squares, strict=True):
            mean += 0.1 * (slope - mean)
            square += 0.001 * (np.mean(slope**2) - square)
            direction = mean / (1 - 0.9**step) / (np.sqrt(square / (1 - 0.999**step)) + 1e-8)
            parameter -= rate * (direction + decay * parameter)


def regression(features: Floats, likelihood: Likelihood, train: Flags, random: np.random.Generator) -> Steps:
    """Fit linear terms and up to 200 random products of two features, squares included, by gradient descent.

    Stopping early shrinks them, as a ridge penalty would. Together the products have about a quarter of the
    linear terms' variance, so they are shrunk more. The constant has the most, so it is hardly shrunk.
    """
    patients, count = features.shape
    first, second = random.permutation(np.transpose(np.triu_indices(count)))[:200].T
    products = features[:, first] * features[:, second] * np.sqrt(count / len(first) / 4)
    design = np.column_stack([np.full(patients, 3.0), features, products - products.mean(axis=0)])
    rate = 0.5 / np.linalg.eigvalsh(design.T @ design / patients)[-1]
    scores = np.zeros((patients, likelihood.outputs))
    while True:
        loss, gradient, curvature = likelihood.evaluate(scores, train)
        yield scores, float(loss[~train].sum())
        slopes = design.T @ (gradient * train[:, None]) / curvature[train].sum()
        scores = scores - design @ (rate * slopes)


def cross_fit(
    learner: Learner,
    features: Floats,
    likelihood: Likelihood,
    random: np.random.Generator,
    least_steps: int = 0,
) -> tuple[Floats, Floats]:
    """Train five copies of a learner, each without one fold, until their total held-out loss is lowest.

    Returns
    -------
    scores : array of shape (n, m)
        The mean of the copies. It depends on a patient only through their features.
    held_out : array of shape (n, m)
        Each patient's scores from the copy that did not see them, each copy's centred.
    """
    folds = stratified_folds(likelihood.strata, FOLDS, random)
    copies = [
        learner(features, likelihood, folds != fold, child) for fold, child in enumerate(random.spawn(FOLDS))
    ]
    lowest, best_step, best = np.inf, least_steps, np.empty(0)
    for step, results in enumerate(zip(*copies, strict=True)):
        scores, losses = zip(*results, strict=True)
        if step >= least_steps and sum(losses) < lowest:
            lowest, best_step, best = sum(losses), step, np.array(scores)
        if step >= min(best_step + PATIENCE, MOST_STEPS):
            break
    centred = best - best.mean(axis=1, keepdims=True)
    # A matrix product may round two equal rows differently, so equal patients share the first one's scores.
    _, first, group = np.unique(features, axis=0, return_index=True, return_inverse=True)
    return best.mean(axis=0)[first[group.ravel()]], centred[folds, np.arange(len(folds))]
