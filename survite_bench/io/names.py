"""Moved to `survite_bench.clinical`."""

from survite_bench.clinical.names import *  # noqa: F403
