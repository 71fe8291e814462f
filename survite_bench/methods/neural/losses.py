"""The loss terms of Zhao et al. (2022), and CSA-INFO's.

`predicted` holds every patient's time under both arms, of shape (2, n). A term picks its factual or
counterfactual entries by weights that are 0 for the others.
"""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from survite_bench.arrays import Flags, Floats
from survite_bench.methods.neural.ipm import IPMS
from survite_bench.methods.neural.layers import tensor_like
from survite_bench.methods.neural.patients import Patients, mean_weights
from survite_bench.prior import Knowledge


def _hinges(gap: Tensor, if_below: Floats, if_above: Floats) -> Tensor:
    """The sum of if_below * max(0, -gap) + if_above * max(0, gap). With both, an absolute error."""
    return (gap * torch.where(gap > 0, tensor_like(if_above, gap), tensor_like(-if_below, gap))).sum()


def _error(predicted: Tensor, batch: Patients) -> Tensor:
    return predicted - tensor_like(batch.time, predicted)


def censored_loss(predicted: Tensor, batch: Patients, seen: Flags) -> Tensor:
    """The first term of equations 1 and 3: absolute error where the time was `seen`, else a lower bound."""
    weights = mean_weights(batch.in_arm)
    return _hinges(_error(predicted, batch), weights, weights * seen)


def squared_loss(predicted: Tensor, batch: Patients) -> Tensor:
    """The first two terms of equation 2, which take a censored time for an event's."""
    return (_error(predicted, batch).square() * tensor_like(mean_weights(batch.in_arm), predicted)).sum()


def censoring_loss(predicted: Tensor, predicted_censoring: Tensor, batch: Patients) -> Tensor:
    """CSA-INFO's addition: fit the censoring time too, and put the two times in their observed order."""
    weights = mean_weights(batch.in_arm)
    order = _hinges(predicted - predicted_censoring, weights * ~batch.event, weights * batch.event)
    return censored_loss(predicted_censoring, batch, ~batch.event) + order


def prior_loss(predicted: Tensor, batch: Patients, shares: Floats, sums: bool = False) -> Tensor:
    """Equation 14: what the rules and the observed time say about the time under the other arm.

    Parameters
    ----------
    shares : array of shape (4,)
        The share of the training rows with each kind of `Knowledge`, such as N(Omega) / N.
    sums : bool
        Add up equations 9 to 11 over patients, as printed. Otherwise they are means, like 12 and 13.
    """
    treated = batch.treatment == 1
    same, benefit, harm = (
        batch.knowledge == kind for kind in (Knowledge.NO_EFFECT, Knowledge.BENEFIT, Knowledge.HARM)
    )
    other_arm_is_better = np.where(treated, harm, benefit)
    other_arm_is_worse = np.where(treated, benefit, harm)
    # The true time is at least the observed one, censored or not (equations 9, 10, 12 and 13). It is
    # at most the observed one only after an event (equations 11 and 12).
    lower_bound = same | other_arm_is_better
    upper_bound = (same | other_arm_is_worse) & batch.event
    group = 2 * batch.knowledge + batch.treatment
    group_size = np.bincount(group)[group]
    weights = ~batch.in_arm * shares[batch.knowledge] / np.where(sums & ~same, 1, group_size)
    return _hinges(_error(predicted, batch), weights * lower_bound, weights * upper_bound)


def propensity_loss(logits: Tensor, batch: Patients) -> Tensor:
    """The last term of equations 2 and 3: mean cross-entropy of a softmax over logits of shape (2, n)."""
    return -(functional.log_softmax(logits, dim=0) * tensor_like(batch.in_arm / len(batch), logits)).sum()


def imbalance(representation: Tensor, batch: Patients, ipm: str) -> Tensor:
    """The IPM between the arms of a batch that has its controls first. It is 0 if an arm is empty."""
    sizes = batch.in_arm.sum(axis=1).tolist()
    if not all(sizes):
        return representation.new_zeros(())
    control, treated = representation.split(sizes, dim=1)
    control_mass, treated_mass = (representation.new_full((1, size), 1 / size) for size in sizes)
    return IPMS[ipm](control, treated, control_mass, treated_mass)
