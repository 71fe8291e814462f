"""The networks that regress the observed time. They take censored times for events, which biases them."""

from dataclasses import dataclass
from typing import ClassVar

from survite_bench.methods.neural.base import Balancing
from survite_bench.methods.neural.time_method import PropensityHead, TimeMethod


@dataclass(kw_only=True, eq=False, repr=False)
class CFR(Balancing, TimeMethod):
    """Estimate effects on the observed time by least squares, on a representation balanced between arms.

    This is counterfactual regression (Shalit et al. 2017). It is biased wherever there is censoring.
    """

    models_censoring: ClassVar[bool] = False
    # A squared error in these units is smaller than an absolute one, and so is the weight that suits it.
    defaults: ClassVar = {**TimeMethod.defaults, "ipm_weight": 0.002}


@dataclass(kw_only=True, eq=False, repr=False)
class Dragonnet(PropensityHead, TimeMethod):
    """Estimate effects on the observed time by least squares, with a head that predicts the treatment.

    This is Shi et al.'s (2019) network, as equation 2 of Zhao et al. (2022). It is biased by censoring.
    """

    models_censoring: ClassVar[bool] = False
