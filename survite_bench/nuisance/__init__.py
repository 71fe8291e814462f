"""Cross-fitted, doubly robust scores for a treatment's effect on a censored time, and its average."""

from survite_bench.core.scores import RobustScores
from survite_bench.nuisance.average import average_effects
from survite_bench.nuisance.doubly_robust import robust_scores

__all__ = ["RobustScores", "average_effects", "robust_scores"]
