"""Moved to `survite_bench.clinical`."""

from survite_bench.clinical.covariates import *  # noqa: F403
