import pytest

from survite_bench.clinical.patients import read_patients
from survite_bench.clinical.settings import CohortSettings

SETTINGS = {"time": "days", "event": "died", "treatment": "treated", "covariates": "all"}


@pytest.fixture
def read():
    return lambda table, **settings: read_patients(table, CohortSettings(**SETTINGS | settings))


@pytest.fixture
def given(read):
    """All that a fit would be given, in a form that can be compared."""

    def given(table, **settings):
        patients = read(table, **settings)
        data, matrix = patients.data, patients.preprocessor.transform(patients.data.X)
        return [each.tolist() for each in (matrix, data.treatment, data.time, data.event, data.competing)]

    return given
