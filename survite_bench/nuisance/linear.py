"""Sparse linear predictors for any convex loss, and the folds that cross-fit them."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import minimize

from survite_bench.arrays import Floats, Integers
from survite_bench.seeds import stream

FOLDS = 5
# Within about this many standard errors of zero the penalty is a ridge, which makes it smooth.
_ROUNDING = 0.3

Loss = Callable[[Floats], tuple[float, Floats]]


def assign_folds(treatment: Integers, seed: int) -> Integers:
    """A random fold for each row, with each arm spread evenly."""
    order = np.lexsort((stream(seed, "folds").random(len(treatment)), treatment))
    return np.argsort(order) % FOLDS


def sparse_coefficients(
    design: Floats, loss: Loss, information: float, strength: Floats | float = 1.0
) -> Floats:
    """Minimise a negative log-likelihood plus a smoothed lasso penalty that needs no tuning.

    The penalty is ``strength * sqrt(log(1 + columns))`` for each standard error of a coefficient. It grows
    as the largest of that many chance associations does, and its bias vanishes as one over root n.

    Parameters
    ----------
    design : array of shape (n, columns)
        Standardised columns.
    loss : callable
        From the linear predictor to the negative log-likelihood and its gradient.
    information : float
        The approximate Fisher information of one coefficient, such as the number of events.
    strength : float or array of shape (columns,)
    """
    unit = 1 / np.sqrt(max(information, 1.0))
    penalty = strength * np.sqrt(np.log1p(design.shape[1]))

    def objective(scaled: Floats) -> tuple[float, Floats]:
        value, gradient = loss(design @ (unit * scaled))
        size = np.hypot(scaled, _ROUNDING)
        return value + (penalty * size).sum(), unit * (gradient @ design) + penalty * scaled / size

    start = np.zeros(design.shape[1])
    return unit * minimize(objective, start, jac=True, method="L-BFGS-B", options={"gtol": 1e-2, "ftol": 0}).x
