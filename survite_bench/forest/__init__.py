"""One honest forest on binned covariates, read as hazards or as a ratio of local means."""

from survite_bench.forest.grid import Steps, TimeGrid
from survite_bench.forest.hazard import HazardForest
from survite_bench.forest.ratio import RatioForest

__all__ = ["HazardForest", "RatioForest", "Steps", "TimeGrid"]
