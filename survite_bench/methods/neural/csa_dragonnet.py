"""CSA-Dragonnet (Zhao et al. 2022, section 3)."""

from dataclasses import dataclass

from survite_bench.methods.neural.csa_family import CSAFamily
from survite_bench.methods.neural.time_method import PropensityHead


@dataclass(kw_only=True, eq=False, repr=False)
class CSADragonnet(PropensityHead, CSAFamily):
    """Estimate effects on survival time with `CSA` and a head that predicts the treatment.

    The propensity head makes the representation keep the covariates that drive the assignment.

    References
    ----------
    Zhao, Zhou, Gu and Ye (2022). Estimating the individual treatment effect on survival time based on
    prior knowledge and counterfactual prediction. Entropy 24(7), 975. Equation 3.
    """
