"""CSA-INFO: counterfactual survival analysis with informative censoring (Chapfuwa et al. 2021)."""

from dataclasses import dataclass

from survite_bench.methods.neural.base import Weight
from survite_bench.methods.neural.csa_family import CSAFamily


@dataclass(kw_only=True, eq=False, repr=False)
class CSAInfo(CSAFamily):
    """Estimate effects on survival time with a `CSA` that generates censoring times too.

    The censoring time shares each arm's hidden layers, and has its own noise network and output.

    Parameters
    ----------
    censoring_weight : float
        The weight of the censoring time's loss. 0 gives CSA. With the paper's loss it includes a hinge
        that puts the two generated times in their observed order.

    References
    ----------
    Chapfuwa, Assaad, Zeng, Pencina, Carin and Henao (2021). Enabling counterfactual survival analysis
    with balanced representations. ACM Conference on Health, Inference, and Learning.
    """

    censoring_weight: Weight = 1.0
