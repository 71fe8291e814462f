"""The propensity score and the prognostic (risk) score, which the members may use as covariates.

The propensity score guards the average effect. Without it, what shrinkage leaves of a confounder's
effect is credited to the treatment. The risk score lets one term say that the sicker gain more, or
that all prognostic effects fade together.
"""

import numpy as np

from survite_bench.arrays import Flags, Floats
from survite_bench.core.method import in_blocks
from survite_bench.methods.hazard_stack.model import TrainingSet
from survite_bench.methods.hazard_stack.search import Search
from survite_bench.methods.hazard_stack.terms import Basis, Role, role_multipliers
from survite_bench.methods.hazard_stack.timescale import TimeScale


class BalancingScore:
    """Summarise covariates by the standardised index of an additive model that omits the treatment.

    For a binary outcome such as the treatment, pass equal times and the outcome as the event.
    """

    def __init__(
        self, basis: Basis, columns: Floats, time: Floats, event: Flags, random: np.random.Generator
    ) -> None:
        """Fit the additive model, and the mean and scale of its index. `columns` is from `basis`."""
        timescale = TimeScale(time, event)
        untreated = role_multipliers(0, 0.0, np.zeros(len(time)))
        sample = TrainingSet(basis, timescale, columns, untreated, timescale.limits(time, event))
        member = Search(sample, random).grow(rounds=0)
        self._basis = basis
        self._products = [term.factors for term in member.model.terms if term.role == Role.PROGNOSIS]
        self._coefficients = member.mean[: len(self._products)]
        values = self._index(columns)
        self._centre, self._scale = float(values.mean()), max(float(values.std()), 0.01)

    def transform(self, columns: Floats) -> Floats:
        """Compute each row's score."""
        return (self._index(columns) - self._centre) / self._scale

    def _index(self, columns: Floats) -> Floats:
        return in_blocks(
            lambda rows: self._coefficients @ self._basis.values(rows.T, self._products), columns.T
        )
