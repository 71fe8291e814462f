"""Moved to `survite_bench.core.sampling`."""

from survite_bench.core.sampling import Sampling

__all__ = ["Sampling"]
