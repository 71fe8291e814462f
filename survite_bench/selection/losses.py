"""Losses that judge predictions for held-out patients without their true effects.

Each gives a value for every patient, and takes predictions of shape (n,) or (candidates, n). The other
arguments are attributes of `RobustScores`, which allow for censoring. Lower is better.

References
----------
Mahajan, Mitliagkas, Neal and Syrgkanis (2024). Empirical analysis of model selection for heterogeneous
causal effect estimation. arXiv:2211.01939.
"""

from survite_bench.arrays import Floats


def doubly_robust_loss(effect: Floats | float, pseudo_outcome: Floats) -> Floats:
    """Square the distance of each predicted effect from the patient's pseudo-outcome.

    A pseudo-outcome is the true effect plus noise of mean zero. So the mean loss estimates the squared PEHE
    plus the noise's variance, which is the same for every candidate and cancels in a difference.
    """
    return (pseudo_outcome - effect) ** 2


def r_loss(effect: Floats, outcome_residual: Floats, treatment_residual: Floats) -> Floats:
    """Square what the predicted effect leaves unexplained of each patient's outcome residual.

    Up to a shared constant, the mean estimates the squared PEHE with weights e(x) (1 - e(x)), for the
    propensity e. It divides by no propensity, so it is steadier with poor overlap (Nie and Wager 2021).
    """
    return (outcome_residual - treatment_residual * effect) ** 2


def factual_loss(outcome: Floats, robust_outcome: Floats) -> Floats:
    """Square the error of the outcome that is predicted for each patient under the treatment received.

    It rewards a good prognosis, of which the effect may be a small part.
    """
    return (robust_outcome - outcome) ** 2
