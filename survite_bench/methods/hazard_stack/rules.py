"""The posterior probability that a prior rule is true, and its consequence for one patient's effect."""

import numpy as np
from scipy.special import log_ndtr, softmax

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.methods.hazard_stack.links import Derivatives

# A rule's sign is that of its effect on the index, which rises with the hazard.
SIGNS = {"benefit": -1, "no_effect": 0, "harm": 1}
EFFECT_SIZE = 0.4  # Of a real average effect, in probit units.


def regional_effect(
    effect: Floats, treatment: Integers, row: Derivatives, region: Flags
) -> tuple[float, float]:
    """Estimate a region's average effect on the index, and its precision.

    One Newton step on the region's own rows undoes the shrinkage of the fitted `effect`.
    """
    weight = row.shift_shift[region]
    if len(np.unique(treatment[region])) < 2:
        return 0.0, 0.0
    contrast = treatment[region] - np.average(treatment[region], weights=weight)
    precision = float(weight @ contrast**2)
    fitted = np.average(effect[region], weights=weight * contrast**2)
    return float(fitted + contrast @ row.shift[region] / precision), precision


def rule_probability(sign: int, estimate: float, precision: float, prior_trust: float) -> float:
    """Compute the posterior probability that an effect, estimated in probit units, has a rule's sign.

    The effect is 0, or half-normal on either side. The two other signs share ``1 - prior_trust`` equally.
    """
    total = precision + 1 / EFFECT_SIZE**2
    z = estimate * precision / np.sqrt(total)
    either_side = z**2 / 2 - np.log(total * EFFECT_SIZE**2) / 2 + np.log(2)
    log_evidence = np.array([either_side + log_ndtr(-z), 0.0, either_side + log_ndtr(z)])
    before = np.where(np.arange(-1, 2) == sign, prior_trust, (1 - prior_trust) / 2)
    return float(softmax(log_evidence + np.log(before))[sign + 1])


def shift_to_sign(effect: Floats, sd: Floats, signed_trust: Floats) -> Floats:
    """Compute how far truncation at 0 moves a normal posterior's mean, times the rule's probability."""
    z = np.sign(signed_trust) * effect / np.maximum(sd, 1e-6)
    return signed_trust * np.maximum(sd, 1e-6) * np.exp(-(z**2) / 2 - log_ndtr(z)) / np.sqrt(2 * np.pi)
