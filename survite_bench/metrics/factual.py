"""Scores of survival curves against the outcomes that were observed."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from survite_bench.arrays import Flags, Floats
from survite_bench.core.concordance import concordance
from survite_bench.core.kaplan_meier import kaplan_meier


def scoring_times(training_time: Floats, truncation_time: float) -> Floats:
    """Choose 16 even times up to the horizon, or the 90th percentile of follow-up if that is earlier."""
    return np.linspace(0, min(truncation_time, float(np.quantile(training_time, 0.9))), 17)[1:]


@dataclass(frozen=True)
class FactualScorer:
    """The test patients' outcomes, and the `times` at which their curves are scored."""

    time: Floats
    event: Flags
    times: Floats

    def concordance(self, survival: Floats) -> float:
        """Harrell's index over events up to the last time. Risk is minus the area under the curve."""
        return concordance(self.time, self.event, -survival.sum(axis=1, dtype=float), self.times[-1])

    def integrated_brier(self, survival: Floats) -> float:
        """The Brier score with inverse censoring weights (Graf et al. 1999), averaged over the times."""
        alive, weights = self._brier_terms
        return float((weights * (alive - survival) ** 2).mean())

    @cached_property
    def _brier_terms(self) -> tuple[Flags, Floats]:
        """Who is alive at each time, and one over the chance that this was observed, or 0 if it was not."""
        uncensored = kaplan_meier(self.time, self.event, reverse=True)
        alive = self.time[:, None] > self.times
        known_dead = ~alive & self.event[:, None]
        followed_to_time = uncensored.at(self.times)
        followed_to_death = uncensored.at(self.time, "left")[:, None]
        return alive, (alive | known_dead) / np.where(alive, followed_to_time, followed_to_death)
