"""Analyse a real cohort, which has no truth in it: section 6 of Zhao et al. (2022), with checks."""

from survite_bench.cohort.analysis import Analysis
from survite_bench.cohort.api import analyze

__all__ = ["Analysis", "analyze"]
