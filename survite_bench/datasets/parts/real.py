"""Real cohorts with their real treatments and outcomes: one of SurvSet's, or the user's own file."""

from __future__ import annotations

import warnings
from collections.abc import Collection
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Literal, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import model_validator

from survite_bench.core.columns import as_labels, as_numbers, column_kind, commonest_first
from survite_bench.core.config import Config
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, listing, unknown
from survite_bench.datasets.parts.cohort_table import COHORTS
from survite_bench.datasets.parts.files import read_cached

Code: TypeAlias = str | bool | int | float
Names: TypeAlias = str | tuple[str, ...]

MOST_LEVELS = 100
# A level with a smaller share of the patients gets no indicator.
RARE = 0.02
_ROLES = ("time", "start", "end", "event", "treatment")


@dataclass(frozen=True, eq=False)
class RealCohort:
    """Real patients' baseline covariates, treatment and outcome. It is shared: do not change `data`.

    Attributes
    ----------
    name : str
        SurvSet's name for it, or the file's.
    description, exposure, time_unit, credit : str
        As in `CohortEntry`. A user's file has no credit.
    allocation : float or None
        The designed chance of treatment, if all patients are known to have been randomised.
    notes : tuple of str
        What was left out or reinterpreted on reading.
    """

    name: str
    data: SurvivalData
    description: str
    exposure: str
    time_unit: str = ""
    credit: str = ""
    allocation: float | None = None
    notes: tuple[str, ...] = ()

    @property
    def randomised(self) -> bool:
        """Whether all patients are known to have been randomised."""
        return self.allocation is not None


@cache
def survset_cohort(name: str) -> RealCohort:
    """Read one of `COHORTS` from SurvSet, with its covariates as `complete_numbers`.

    References
    ----------
    Drysdale (2022). SurvSet: an open-source time-to-event dataset repository. arXiv:2203.03094.

    Examples
    --------
    >>> survset_cohort("Rossi").data
    SurvivalData(432 patients, 7 covariates, 216 treated, 114 events)
    """
    if name not in COHORTS:
        raise unknown("cohort", name, COHORTS)
    entry, table = COHORTS[name], _survset_table(name)
    for column, expression in entry.derived.items():
        table[column] = table.eval(expression)
    table = table[table[entry.column].notna()]
    if entry.without:
        # The tables share no identifier, but both give the age to the day.
        table = table[~table["age"].isin(_survset_table(entry.without)["age"])]
    X = complete_numbers(table[list(entry.covariates)], entry.nominal)
    treated = table[entry.column].astype(str).isin(entry.treated)
    data = SurvivalData(X, treated, table["time"], table["event"] > 0)
    about = entry.model_dump(include={"description", "exposure", "time_unit", "credit", "allocation"})
    return RealCohort(name, data, **about, notes=(entry.note,) if entry.note else ())


def _survset_table(name: str) -> pd.DataFrame:
    """A row for each patient, with plain column names, factors as text, and NaN for every missing value."""
    from SurvSet.data import SurvLoader

    # Its tables were pickled with NumPy 1, under module names that NumPy 2 deprecates.
    with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
        table = SurvLoader().load_dataset(name)["df"]
    if "time2" in table:
        # A row for each spell. The first has the baseline covariates, and the last has the outcome.
        spells = table.sort_values(["pid", "time2"]).groupby("pid", observed=True)
        first, last = (rows.reset_index(drop=True) for rows in (spells.head(1), spells.tail(1)))
        table = first.assign(time=last["time2"] - first["time"], event=last["event"])
    columns = {}
    for title, column in table.items():
        if title.startswith("fac_"):
            labels = as_labels(column)
            column = labels.mask(labels.isin(["missing", ""]))
        columns[title[4:] if title.startswith(("fac_", "num_")) else title] = column
    return pd.DataFrame(columns)


def complete_numbers(X: pd.DataFrame, nominal: Collection[str] = (), rare: float = RARE) -> pd.DataFrame:
    """Encode covariates as floats with no gaps. A missing number takes its column's median.

    Labels, and the `nominal` columns, become one indicator for each level but the commonest. That level
    also stands for missing labels, and for levels whose share of the patients is below `rare`.

    Examples
    --------
    >>> complete_numbers(pd.DataFrame({"age": [50, None, 70], "site": ["a", "a", "b"]}))
        age  site=b
    0  50.0     0.0
    1  60.0     0.0
    2  70.0     1.0
    """
    columns = []
    for name, column in X.items():
        if name not in nominal and column_kind(column) == "number":
            numbers = as_numbers(column)
            columns.append(pd.Series(numbers, X.index, name=name).fillna(np.nanmedian(numbers)))
            continue
        labels = as_labels(column)
        counts = commonest_first(labels)
        levels = counts.index[counts >= rare * len(X)][1:MOST_LEVELS]
        columns += [labels.isin([level]).astype(float).rename(f"{name}={level}") for level in levels]
    return pd.concat(columns, axis=1) if columns else X[[]]


class OwnFile(Config):
    """The dials that name a user's own cohort. They mean what the same keywords of `analyze` do.

    Parameters
    ----------
    file : path, optional
        A CSV, TSV, Excel or Parquet file with a row for each patient.
    time, event, treatment : str
        Its columns for the follow-up time, whether it ended in the event, and the arm.
    covariates, ignore : list of str
        The columns that were known at baseline (or "all"), or those that were not.
    control, treated : optional
        The two arms' values, unless they are plain from the column.
    event_value : optional
        The value, or the values, that mean an event.
    start, end, unit : str, optional
        Two columns of dates in place of `time`, and the unit that time is counted in.
    where, drop_incomplete : optional
        Keep only the rows that match, as in ``"site=north"``; and drop those that lack an outcome or arm.
    missing, categorical : optional
        Codes that mean unknown, and columns whose numbers are labels.
    cluster : "none", optional
        Says that rows which look grouped or repeated are independent patients.
    sheet, decimal : str, optional
        The workbook's sheet, and the decimal mark if the file does not show it.
    """

    file: Path | None = None
    time: str | None = None
    event: str | None = None
    treatment: str | None = None
    covariates: Names | None = None
    ignore: Names | None = None
    control: Code | None = None
    treated: Code | None = None
    event_value: Code | tuple[Code, ...] | None = None
    start: Names | None = None
    end: Names | None = None
    unit: str | None = None
    where: Names | None = None
    drop_incomplete: bool = False
    missing: Code | tuple[Code, ...] | None = None
    categorical: Names | None = None
    cluster: Literal["none"] | None = None
    sheet: str | None = None
    decimal: str | None = None

    @model_validator(mode="after")
    def _names_its_columns(self) -> Self:
        given = [key for key, field in OwnFile.model_fields.items() if getattr(self, key) != field.default]
        if self.file is None and given:
            raise InputError(f"{listing(given)} can only describe a file of your own. Give `file` too.")
        needed = ("event", "treatment") if self.start or self.end else ("time", "event", "treatment")
        if self.file is not None and (absent := [role for role in needed if role not in given]):
            raise InputError(f"With `file`, also name its columns for {listing(absent)}.")
        return self

    def read_file(self) -> RealCohort:
        """Read the user's cohort, with text and missing values as they are. It is read again if edited."""
        if self.file is None:
            raise InputError("There is no `file` to read.")
        dials = OwnFile(**{key: getattr(self, key) for key in OwnFile.model_fields})
        return read_cached(_read_file, self.file, dials)


def _read_file(path: Path, dials: OwnFile) -> RealCohort:
    from survite_bench.io.covariates import refuse_outcomes
    from survite_bench.io.patients import load, select_patients

    table, notes = load(path, dials.sheet, dials.decimal)
    roles = {role: getattr(dials, role) for role in _ROLES}
    patients = select_patients(table, roles, **dials.model_dump(exclude={"file", "sheet", "decimal", *roles}))
    if not patients.covariates:
        raise InputError(f"{path.name} has no covariate left that varies and is not an identifier.")
    read = patients.data
    refuse_outcomes(read, patients.covariates)
    data = SurvivalData(read.X[patients.covariates], read.treatment, read.time, read.event)
    exposure = f"{patients.roles['treatment']} = {patients.arms[1]}"
    return RealCohort(
        path.stem, data, path.name, exposure, patients.unit or "", notes=(*notes, *patients.notes)
    )
