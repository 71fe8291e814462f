"""The formulas that Cui et al. (2023) and SurvHTE-Bench share, under the latter's scenario letters.

`x` has shape (n, p) and is uniform on (0, 1). `arm` is 0, 1 or an array of them, and `hidden` is the
shift from a hidden confounder.
"""

import numpy as np

from survite_bench.arrays import Floats, Integers
from survite_bench.datasets.parts.laws import LogNormal, Poisson, Weibull


def beta_propensity(z: Floats) -> Floats:
    """(1 + b(z)) / 4, where b is the density of Beta(2, 4)."""
    return (1 + 20 * z * (1 - z) ** 3) / 4


def law_a(x: Floats, arm: int, hidden: Floats | float = 0.0) -> Weibull:
    """A Cox model whose baseline cumulative hazard is sqrt(t)."""
    return Weibull(np.exp(-2 * (x[:, 0] + (x[:, 1] - 0.5) * arm + hidden)), 0.5)


def law_b(x: Floats, arm: int, hidden: Floats | float = 0.0) -> LogNormal:
    """Log-normal times, with a step in the first covariate."""
    low, root = x[:, 0] < 0.5, np.sqrt(x[:, 1])
    control = -1.85 - 0.8 * low + 0.7 * root + 0.2 * x[:, 2]
    return LogNormal(control + (0.7 - 0.4 * low - 0.4 * root) * arm + hidden)


def law_c(x: Floats, arm: int, hidden: Floats | float = 0.0) -> Poisson:
    """Poisson times, whose effect grows with the first covariate."""
    return Poisson(6 + x[:, 1] ** 2 + x[:, 2] + 2 * (np.sqrt(x[:, 0]) - 0.3) * arm + hidden)


def rayleigh_censoring(control: Floats, x: Floats, treatment: Integers, exponential: Floats) -> Floats:
    """Times with cumulative hazard t^2 e^g, where g is `control` plus a term for the treated."""
    risk = control + (1.15 + 0.5 * (x[:, 0] < 0.5) - 0.3 * np.sqrt(x[:, 1])) * treatment
    return np.asarray(np.sqrt(exponential / np.exp(risk)))


def censoring_b(x: Floats, treatment: Integers, exponential: Floats) -> Floats:
    """Scenario B's censoring times, from unit `exponential` noise."""
    return rayleigh_censoring(-1.75 - 0.5 * np.sqrt(x[:, 1]) + 0.2 * x[:, 2], x, treatment, exponential)
