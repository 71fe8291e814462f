"""Moved to `survite_bench.clinical`."""

from survite_bench.clinical.patients import *  # noqa: F403
from survite_bench.clinical.patients import read_patients
from survite_bench.clinical.settings import CohortSettings


def select_patients(table, roles, **settings):  # type: ignore[no-untyped-def]
    return read_patients(table, CohortSettings(**roles, **settings))
