"""Counterfactual survival analysis (Chapfuwa et al. 2021), and its variants with one more head."""

from dataclasses import dataclass

from survite_bench.methods.neural.base import Weight
from survite_bench.methods.neural.csa_family import CSAFamily
from survite_bench.methods.neural.time_method import PropensityHead


class CSA(CSAFamily):
    """Estimate effects on survival time with a generator of event times for each arm.

    Each arm's head turns a shared representation and random noise into an event time. An integral
    probability metric keeps the two arms' representations alike. It is equation 1 of Zhao et al. (2022).
    """


@dataclass(kw_only=True, eq=False, repr=False)
class CSAInfo(CSAFamily):
    """Estimate effects on survival time with a `CSA` that generates censoring times too.

    The censoring time shares each arm's hidden layers, and has its own noise network and output.

    Parameters
    ----------
    censoring_weight : float
        The weight of the censoring time's loss. 0 gives CSA. With the paper's loss it includes a hinge
        that puts the two generated times in their observed order.
    """

    censoring_weight: Weight = 1.0


@dataclass(kw_only=True, eq=False, repr=False)
class CSADragonnet(PropensityHead, CSAFamily):
    """Estimate effects on survival time with `CSA` and a head that predicts the treatment.

    The propensity head makes the representation keep the covariates that drive the assignment.
    It is equation 3 of Zhao et al. (2022).
    """
