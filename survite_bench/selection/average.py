"""Several fitted methods that predict as one."""

import copy
from collections.abc import Sequence
from functools import partial
from typing import Any, Self

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context, Method


class WeightedAverage(Method):
    """The weighted mean of the `members`' effects, and of their curves and intervals if all have them.

    Averaged limits err on the wide side: a mean's standard error is at most the mean of its parts'.
    """

    def __init__(self, members: Sequence[Method], weights: Floats) -> None:
        self.members = members
        self.weights = weights
        for name in ("uses_prior", "models_censoring", "mean_definition", "estimands"):
            setattr(self, name, getattr(members[0], name))
        for name in ("predict_survival", "predict_interval"):
            if all(hasattr(member, name) for member in members):
                setattr(self, name, partial(self._average, name))

    def fit(self, data: SurvivalData, context: Context) -> Self:
        """Fit the members again, and keep their weights."""
        for member in self.members:
            member.fit(data, context)
        return self

    def predict_ite(self, X: Any) -> Floats:
        return self._average("predict_ite", X)

    def _average(self, function: str, /, *args: Any, **kwargs: Any) -> Floats:
        # A member may change the rows that it is given.
        outputs = [getattr(member, function)(*copy.deepcopy(args), **kwargs) for member in self.members]
        return np.asarray(np.average(outputs, axis=0, weights=self.weights))
