import numpy as np
import pandas as pd
import pytest

from survite_bench.clinical.patients import read_patients
from survite_bench.clinical.settings import CohortSettings

SETTINGS = {"time": "days", "event": "died", "treatment": "treated", "covariates": "all"}


@pytest.fixture
def trial():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(40, 85, 400), "sex": random.choice(["F", "M"], 400)})
    table["treated"] = random.integers(0, 2, 400)
    death = np.ceil(random.exponential(400 * np.exp(0.5 * table.treated - 0.02 * (table.age - 60))))
    end = random.integers(500, 1500, 400)
    return table.assign(days=np.minimum(death, end), died=(death <= end).astype(int))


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
