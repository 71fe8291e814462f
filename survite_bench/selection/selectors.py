"""The built-in selectors. Of candidates that tie, a selector that picks one takes the first."""

import numpy as np
from scipy.optimize import minimize

from survite_bench.arrays import Floats
from survite_bench.core.errors import Unavailable
from survite_bench.selection.candidates import Candidates
from survite_bench.selection.losses import doubly_robust_loss, factual_loss, r_loss


def _least(losses: Floats) -> Floats:
    """Put all the weight on the least mean loss, of an array of shape (k, n)."""
    return np.asarray(np.eye(len(losses))[np.nanargmin(losses.mean(axis=1))])


def least_dr_loss(candidates: Candidates) -> Floats:
    """Pick the candidate whose effects are nearest to the pseudo-outcomes."""
    return _least(doubly_robust_loss(candidates.effects, candidates.pseudo_outcome))


def least_r_loss(candidates: Candidates) -> Floats:
    """Pick the candidate with the least R-loss."""
    return _least(r_loss(candidates.effects, candidates.outcome_residual, candidates.treatment_residual))


def least_factual_loss(candidates: Candidates) -> Floats:
    """Pick, of the candidates with curves, the one that best predicts the outcomes that were observed."""
    if np.isnan(candidates.outcomes).all():
        raise Unavailable("The factual loss needs a candidate with survival curves.")
    return _least(factual_loss(candidates.outcomes, candidates.robust_outcome))


def nearest_to_reference(candidates: Candidates) -> Floats:
    """Pick the candidate whose effects are nearest to those of a reference method, as if it were true."""
    if candidates.reference is None:
        raise Unavailable("This selector needs a reference method.")
    return _least((candidates.effects - candidates.reference) ** 2)


def exponential_weights(candidates: Candidates) -> Floats:
    """Weigh each candidate by exp(-its total R-loss / (2 noise)): its likelihood, were the noise normal.

    The noise's variance is estimated by the least mean loss. Only a clear lead counts for much.

    References
    ----------
    Leung and Barron (2006). Information theory and mixing least-squares regressions. IEEE Transactions on
    Information Theory 52, 3396-3410.
    """
    losses = r_loss(candidates.effects, candidates.outcome_residual, candidates.treatment_residual)
    totals, noise = losses.sum(axis=1), losses.mean(axis=1).min()
    weights = np.exp((totals.min() - totals) / (2 * noise)) if noise else 1.0 * (totals == 0)
    return np.asarray(weights / weights.sum())


def q_aggregation(candidates: Candidates) -> Floats:
    """Minimise the mean of the mixture's doubly robust loss and its members' weighted losses.

    The first alone is stacking, which overfits, and the second alone picks one (Lan and Syrgkanis 2024).
    """
    equal, scores = plain_mean(candidates), candidates.pseudo_outcome
    # Measured from the plain mean, in units of the candidates' disagreement, the objective is near 1.
    centre = equal @ candidates.effects
    unit = float((candidates.effects - centre).std()) or 1.0
    effects, scores = (candidates.effects - centre) / unit, (scores - centre) / unit
    noise = doubly_robust_loss(0.0, scores)
    own_losses = (doubly_robust_loss(effects, scores) - noise).mean(axis=1)

    def objective(weights: Floats) -> tuple[float, Floats]:
        mixture = weights @ effects
        mixture_loss = (doubly_robust_loss(mixture, scores) - noise).mean()
        slope = 2 * effects @ (mixture - scores) / len(scores)
        return (mixture_loss + weights @ own_losses) / 2, (slope + own_losses) / 2

    total = {"type": "eq", "fun": lambda weights: weights.sum() - 1, "jac": np.ones_like}
    best = minimize(objective, equal, jac=True, bounds=[(0, 1)] * len(equal), constraints=total, tol=1e-10)
    weights = best.x.clip(0)
    return np.asarray(weights / weights.sum())


def plain_mean(candidates: Candidates) -> Floats:
    """Give every candidate the same weight."""
    return np.full(len(candidates.names), 1 / len(candidates.names))
