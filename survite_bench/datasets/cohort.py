"""Simulated outcomes on real covariates: a table that scikit-survival ships, or the user's file."""

from functools import cache
from pathlib import Path
from typing import ClassVar, Self

import numpy as np
import pandas as pd
from pydantic import field_validator, model_validator

from survite_bench.core.columns import column_kind
from survite_bench.core.data import as_frame
from survite_bench.core.errors import InputError, unknown
from survite_bench.core.preprocess import Preprocessor
from survite_bench.datasets.parts.dials import Baseline
from survite_bench.datasets.parts.files import read_cached
from survite_bench.datasets.parts.ranges import Ranges
from survite_bench.datasets.parts.real import complete_numbers
from survite_bench.datasets.parts.simulated import Population, Simulated, limit_outliers

# Each table's loader, and its columns that are the real treatment or were recorded after baseline.
TABLES = {
    "gbsg2": ("load_gbsg2", ["horTh"]),
    "whas500": ("load_whas500", ["los"]),
    "flchain": ("load_flchain", ["chapter"]),
    "actg320": ("load_aids", ["tx", "txgrp"]),
}
_UNORDERED = ("raceth",)
FEWEST_PATIENTS = 20


class Cohort(Simulated):
    """Simulate outcomes from random response surfaces on real patients' covariates.

    The dials of `Simulated` and `Dialled` apply too.

    Parameters
    ----------
    table : {"gbsg2", "whas500", "flchain", "actg320"}, optional
        A shipped table. Without `table` or `file`, it is ``gbsg2``.
    file : path, optional
        A CSV file or Excel workbook with a row for each patient. Text and missing values reach the
        methods as they are. Identifiers, constants and duplicated columns are left out.
    ignore : list of str
        Columns to leave out, such as the file's real treatment and outcome.
    """

    family: ClassVar[str] = "cohort"

    table: str | None = None
    file: Path | None = None
    ignore: tuple[str, ...] = ()

    @field_validator("table")
    @classmethod
    def _is_shipped(cls, name: str | None) -> str | None:
        if name is not None and name.lower() not in TABLES:
            raise InputError(f"{unknown('table', name, TABLES)} Give a table of your own as `file`.")
        return name and name.lower()

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.table and self.file:
            raise InputError("Give `table` or `file`, not both.")
        return self

    @property
    def summary(self) -> str:
        source = self.file.name if self.file else self.table or "gbsg2"
        return f"The real covariates of {source}, with {self.outcome_summary}."

    def baseline(self, seed: int, test_set: bool = False) -> Baseline:
        population = self._population()
        table = population.ranges.reference
        self.require_room(self.n or len(table), population.features.shape[1])
        rows, split = self.choose_patients(table, self.n, seed, test_set)
        X = table.take(rows).reset_index(drop=True)
        return self.add_outcomes(population, X, population.features[rows], split, seed)

    def _population(self) -> Population:
        if self.file is None:
            return _shipped(self.table or "gbsg2", self.ignore)
        return read_cached(_from_file, self.file, self.ignore)


@cache
def _shipped(name: str, ignore: tuple[str, ...]) -> Population:
    """A shipped table as complete numbers: levels by their order, and missing values by the median."""
    import sksurv.datasets

    loader, not_baseline = TABLES[name]
    table = getattr(sksurv.datasets, loader)()[0].drop(columns=not_baseline)
    table = pd.get_dummies(table, columns=table.columns.intersection(_UNORDERED), drop_first=True, dtype=int)
    for column in table.select_dtypes("category"):
        levels = table[column].astype(str)
        is_numbers = column_kind(levels) == "number"
        table[column] = levels.astype(int) if is_numbers else pd.factorize(levels, sort=True)[0]
    return _as_population(table.fillna(table.median()), ignore)


def _from_file(path: Path, ignore: tuple[str, ...]) -> Population:
    from survite_bench.io import read_table

    return _as_population(as_frame(read_table(path)), ignore)


def _as_population(table: pd.DataFrame, ignore: tuple[str, ...]) -> Population:
    for name in ignore:
        if name not in table.columns:
            raise unknown("column to ignore:", name, table.columns)
    if len(table) < FEWEST_PATIENTS:
        raise InputError(f"The table has {len(table)} patients, but at least {FEWEST_PATIENTS} are needed.")
    table = table.drop(columns=list(ignore))
    table = table[[name for name in table if column_kind(table[name]) not in ("constant", "identifier")]]
    if table.columns.empty:
        raise InputError("The table has no covariate left that varies and is not an identifier.")
    # The methods' preprocessor only refuses what they could not read. The truth does not use its matrix,
    # so that a change to it cannot move the draws.
    Preprocessor().fit(table)
    encoded = [complete_numbers(table[[name]], rare=0).to_numpy() for name in table]
    sources = np.repeat(table.columns, [part.shape[1] for part in encoded])
    features = np.asfortranarray(np.hstack(encoded))
    features = (features - features.mean(axis=0)) / features.std(axis=0)
    repeats = np.triu(np.abs(features.T @ features) / len(table) > 1 - 1e-10, k=1).any(axis=0)
    return Population(Ranges(table[sources[~repeats].unique()]), limit_outliers(features[:, ~repeats]))
