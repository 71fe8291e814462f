"""Moved to `survite_bench.clinical`."""

from survite_bench.clinical.patients import *  # noqa: F403
