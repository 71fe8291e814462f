"""Counterfactual regression (Shalit et al. 2017)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from survite_bench.methods.neural.base import Balancing
from survite_bench.methods.neural.time_method import TimeMethod


@dataclass(kw_only=True, eq=False, repr=False)
class CFR(Balancing, TimeMethod):
    """Estimate effects on the observed time by least squares, on a representation balanced between arms.

    It takes censored times for event times, so it is biased wherever there is censoring.

    References
    ----------
    Shalit, Johansson and Sontag (2017). Estimating individual treatment effect: generalization bounds
    and algorithms. International Conference on Machine Learning.
    """

    models_censoring: ClassVar[bool] = False
    # A squared error in these units is smaller than an absolute one, and so is the weight that suits it.
    defaults: ClassVar[Mapping[str, Any]] = {**TimeMethod.defaults, "ipm_weight": 0.002}
