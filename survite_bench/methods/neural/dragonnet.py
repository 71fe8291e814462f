"""Dragonnet (Shi et al. 2019), as equation 2 of Zhao et al. (2022) states it."""

from dataclasses import dataclass
from typing import ClassVar

from survite_bench.methods.neural.time_method import PropensityHead, TimeMethod


@dataclass(kw_only=True, eq=False, repr=False)
class Dragonnet(PropensityHead, TimeMethod):
    """Estimate effects on the observed time by least squares, with a head that predicts the treatment.

    It takes censored times for event times, so it is biased wherever there is censoring.

    References
    ----------
    Shi, Blei and Veitch (2019). Adapting neural networks for the estimation of treatment effects.
    Advances in Neural Information Processing Systems 32.
    """

    models_censoring: ClassVar[bool] = False
