"""A number with its standard error and 95% interval."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from survite_bench.arrays import Floats, Integers


def t_margin(standard_error: Floats | float, degrees_of_freedom: Floats | Integers | float) -> Floats:
    """Half the width of Student's 95% interval, or of the normal one for infinite degrees of freedom."""
    return stdtrit(degrees_of_freedom, 0.975) * standard_error


@dataclass(frozen=True)
class Estimate:
    """An estimate whose interval is Student's, or normal if `degrees_of_freedom` is infinite.

    The true value cannot be further from zero than `limit`, so the interval stops there.
    """

    value: float
    standard_error: float
    degrees_of_freedom: float = math.inf
    limit: float = math.inf

    @classmethod
    def of_mean(cls, values: Floats) -> Estimate:
        """The mean of independent values. With fewer than two, it is not a number."""
        if len(values) < 2:
            return cls(math.nan, math.nan)
        return cls(float(values.mean()), float(values.std(ddof=1)) / math.sqrt(len(values)), len(values) - 1)

    def within(self, limit: float) -> Estimate:
        """The same estimate, of something that lies between ``-limit`` and `limit`."""
        return replace(self, value=float(np.clip(self.value, -limit, limit)), limit=limit)

    @property
    def margin(self) -> float:
        """Half the width of the 95% interval, before any limit."""
        return float(t_margin(self.standard_error, self.degrees_of_freedom))

    @property
    def interval(self) -> tuple[float, float]:
        """The 95% interval."""
        return max(self.value - self.margin, -self.limit), min(self.value + self.margin, self.limit)

    def as_row(self, name: str) -> dict[str, float]:
        """The value under `name`, then ``low`` and ``high``."""
        return dict(zip((name, "low", "high"), (self.value, *self.interval), strict=True))
