"""Published predictions: one table, with each distinct test patient once, in half precision.

A row holds one array of one cell, as ``centre + scale * values``. The row of a draw whose method is "" gives
each test row's patient. A cell that predicts differently for one patient's rows keeps them all. Survival
curves are left out, since they are sixteen times the size.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.runner.store import Entry, Store
from survite_bench.studies.record import CELL

COLUMNS = [*CELL, "array", "centre", "scale", "values"]
_OF_TEST_ROWS = ("effect", "interval")


def pack(
    scenario: str,
    replicate: int,
    covariates: pd.DataFrame,
    cells: Mapping[str, Entry],
    candidates: Collection[str],
) -> Iterator[tuple[Any, ...]]:
    """Yield the rows of one draw. Only `candidates` keep their predictions for the validation rows."""
    patient = pd.factorize(pd.util.hash_pandas_object(covariates, index=False))[0]
    first = np.unique(patient, return_index=True)[1]
    yield scenario, replicate, "", "patient", 0.0, 1.0, patient.astype("<u4").tobytes()
    for label, cell in cells.items():
        for name, array in cell.arrays.items():
            if name in _OF_TEST_ROWS or (name.startswith("validation_") and label in candidates):
                # The slack is for single precision, in which a row's rounding depends on its place.
                slack = 1e-4 * np.abs(array).max()
                repeats = name in _OF_TEST_ROWS and np.abs(array[first][patient] - array).max() <= slack
                values = array[first] if repeats else array
                # Measured from the point of their range that is nearest to 0, values keep their signs.
                centre = float(np.clip(0, values.min(), values.max()))
                scale = float(np.abs(values - centre).max()) / 1000 or 1.0
                halves = ((values - centre) / scale).astype("<f2").tobytes()
                yield scenario, replicate, label, name, centre, scale, halves


def read_packed(store: Store) -> pd.DataFrame:
    """Read a folder's table of `pack`'s rows, which may be empty."""
    return pd.read_parquet(store.packed) if store.packed.exists() else pd.DataFrame(columns=COLUMNS)


def unpack(store: Store) -> defaultdict[tuple[str, int], dict[str, Entry]]:
    """Give the cells of a folder's published predictions, by draw and label."""
    table, draws = read_packed(store)[COLUMNS], defaultdict[tuple[str, int], dict[str, Entry]](dict)
    rows = table.to_numpy().tolist()
    patients = {(row[0], row[1]): np.frombuffer(row[-1], "<u4") for row in rows if not row[2]}
    for scenario, replicate, label, name, centre, scale, halves in [row for row in rows if row[2]]:
        array = centre + scale * np.frombuffer(halves, "<f2").astype(float)
        array = array.reshape(-1, 2) if name == "interval" else array
        cell = draws[scenario, replicate].setdefault(label, Entry({"status": "ok"}, {}))
        patient = patients[scenario, replicate]
        cell.arrays[name] = array[patient] if name in _OF_TEST_ROWS and len(array) < len(patient) else array
    return draws
