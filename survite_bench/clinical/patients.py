"""From a user's table to validated patients, with an account of everything left out."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats, Integers
from survite_bench.clinical.coding import labels_of, read_arms, read_events
from survite_bench.clinical.covariates import Choice, ask_about_codes, choose_covariates, typed
from survite_bench.clinical.design import read_clusters, read_propensity
from survite_bench.clinical.names import find_column, find_columns
from survite_bench.clinical.repeats import refuse_intervals, require_independent
from survite_bench.clinical.rows import (
    complete_rows,
    count_rows,
    missing_codes,
    rows_where,
    without_codes,
)
from survite_bench.clinical.settings import CohortSettings
from survite_bench.clinical.suspects import holds_numbered_labels, identifies_rows, suspects
from survite_bench.clinical.times import time_between, time_unit
from survite_bench.core.columns import MOST_CODES, as_numbers
from survite_bench.core.data import ARMS, SurvivalData, as_frame
from survite_bench.core.errors import InputError, listing, option
from survite_bench.core.names import split_names
from survite_bench.core.preprocess import Preprocessor
from survite_bench.io.limits import require_size
from survite_bench.io.read import read_with_notes

Source: TypeAlias = pd.DataFrame | str | Path

LEAST_PATIENTS = 5
LEAST_EVENTS = 2
_ROLES = ("time", "start", "end", "event", "treatment", "cluster", "propensity")


@dataclass(frozen=True)
class PatientTable:
    """The two arms of a cohort.

    Attributes
    ----------
    table : DataFrame
        Their rows as given, indexed by the file's row numbers or by the caller's index.
    roles : dict
        The columns of the ``time`` (or ``start`` and ``end``), ``event``, ``treatment`` and, if they were
        given, ``cluster`` and ``propensity``.
    arms : (str, str)
        The labels of the control and the treated arm.
    event_values, censoring_values : list of str
        The values of the event column that mean an event, and those that do not.
    unit : str or None
        The unit of time, if it is known.
    choice : Choice
        The columns that were chosen as covariates, and why the others were not.
    rows_left_out : list of str
        How many rows were left out for each reason, in words.
    rows_read : int
    clusters : array of shape (n,), or None
        Each patient's cluster, numbered from 0.
    propensity : array of shape (n,), or None
        The known probability of treatment.
    codes : dict
        The values that stand for "unknown" in each column.
    preprocessor : Preprocessor
        Learned from all patients. It serves descriptions only: each fit learns its own.
    """

    table: pd.DataFrame
    data: SurvivalData
    roles: dict[str, str]
    arms: tuple[str, str]
    event_values: list[str]
    censoring_values: list[str]
    unit: str | None
    choice: Choice
    rows_left_out: list[str]
    rows_read: int
    clusters: Integers | None
    propensity: Floats | None
    codes: dict[str, list[str]]
    preprocessor: Preprocessor
    notes: list[str]

    @property
    def covariates(self) -> list[str]:
        """The columns that the models use: neither constant nor a copy of another."""
        used = set(self.preprocessor.sources)
        return [name for name in self.data.X if name in used]


def load(
    source: Source, sheet: str | None = None, decimal: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Return the table with text column names, and the reader's notes."""
    if isinstance(source, str | Path):
        table, notes = read_with_notes(source, sheet, decimal)
    elif isinstance(source, pd.DataFrame):
        require_size(*source.shape)
        table, notes = source, []
    else:
        raise InputError(f"Give a pandas DataFrame or the path of a file, not {type(source).__name__}.")
    if table.empty:
        raise InputError("The table has no patients.")
    table = as_frame(table).set_axis(table.index.to_flat_index())
    # Lists and records, which Parquet allows, cannot be compared or counted until they are text.
    for name in table.select_dtypes(object):
        if pd.api.types.infer_dtype(table[name]) in ("mixed", "unknown-array"):
            table[name] = table[name].map(lambda cell: cell if pd.api.types.is_hashable(cell) else str(cell))
    return table, notes


def read_patients(source: Source, settings: CohortSettings) -> PatientTable:
    """Pick the rows, the arms, the outcome and the covariates, and refuse what would mislead an analysis."""
    table, notes = load(source, settings.sheet, settings.decimal)
    independent = settings.cluster not in table and (settings.cluster or "").casefold() == "none"
    found = _find_roles(table, settings, independent)
    single = {role: names[0] for role, names in found.items()}
    times = [*found.get("time", ()), *found.get("start", ()), *found.get("end", ())]
    codes = missing_codes(settings.missing, table.columns, [*times, *found.get("cluster", ())])
    cells, blanked = without_codes(table, codes)
    unit = time_unit(single.get("time", ""), settings.unit) or (None if "time" in found else "days")
    positions, time, arm, arms, left_out = _select_rows(cells, found, settings, unit)
    rows = cells.iloc[positions]
    refuse_intervals(rows, time)
    if "time" in found:
        # A time that many patients share may be the end of the study, so only nines are asked about.
        ask_about_codes(typed(time).to_frame(), codes, repeated=False)
    event, event_values, censoring_values = read_events(rows[single["event"]], settings.event_value)
    outcome = _outcome(time, event, arm, single, arms)

    # Row numbers have no gaps in the whole table, and a patient's number may be unique only in these rows.
    others = [name for name in table if not any(name in names for names in found.values())]
    identifiers = [
        name for name in others if any(identifies_rows(typed(each[name])) for each in (table, rows))
    ]
    labelled = find_columns(settings.categorical, table.columns, f"for {option('categorical')}")
    X = pd.DataFrame(
        {
            name: typed(rows[name], name in labelled or holds_numbered_labels(rows[name])).array
            for name in others
        },
        index=rows.index,
    )
    doubts = suspects(X.drop(columns=identifiers), outcome)
    if not independent:
        baseline = [name for name in others if name not in identifiers and name not in doubts]
        outcome_columns = [*times, single["event"], single["treatment"], *found.get("propensity", ())]
        require_independent(rows, outcome, outcome_columns, baseline, single.get("cluster"))
    choice = choose_covariates(
        X, outcome, settings, columns=table.columns, identifiers=identifiers, doubts=doubts
    )
    ask_about_codes(X[choice.names], codes)

    data = SurvivalData(X[choice.names], outcome.treatment, outcome.time, outcome.event)
    preprocessor = Preprocessor().fit(data.X, data)
    clusters = read_clusters(rows[single["cluster"]], outcome) if "cluster" in found else None
    notes += blanked + [f"Left out: {each}." for each in left_out]
    notes += [
        f"{name!r} was left out: it {why}." for name, why in choice.unused.items() if why != "was not chosen"
    ]
    return PatientTable(
        table=table.iloc[positions],
        data=data,
        roles={role: ", ".join(names) for role, names in found.items()},
        arms=arms,
        event_values=event_values,
        censoring_values=censoring_values,
        unit=unit,
        choice=choice,
        rows_left_out=left_out,
        rows_read=len(table),
        clusters=clusters,
        propensity=read_propensity(
            rows[single["propensity"]] if "propensity" in found else settings.propensity, outcome, clusters
        ),
        codes=codes,
        preprocessor=preprocessor,
        notes=[*notes, *preprocessor.notes, *_remarks(data)],
    )


def _find_roles(table: pd.DataFrame, settings: CohortSettings, independent: bool) -> dict[str, list[str]]:
    """Each role's column. Only ``end`` may have several."""
    given = settings.model_dump(
        include=set(_ROLES) - ({"cluster"} if independent else set()), exclude_none=True
    )
    if settings.propensity not in table and not np.isnan(as_numbers(pd.Series([settings.propensity]))[0]):
        del given["propensity"]
    if absent := [option(role) for role in ("event", "treatment") if role not in given]:
        raise InputError(f"Name the column for {' and '.join(absent)}.")
    if given.keys() & {"time", "start", "end"} not in ({"time"}, {"start", "end"}):
        raise InputError(f"Give either {option('time')}, or the dates {option('start')} and {option('end')}.")
    found = {
        role: [
            find_column(name, table.columns, f"for {option(role)}")
            for name in (split_names(names, table.columns) or [""] if role == "end" else [str(names)])
        ]
        for role, names in given.items()
    }
    columns = [name for names in found.values() for name in names]
    if len(set(columns)) < len(columns):
        raise InputError(
            f"The columns for {', '.join(map(option, found))} must differ, but are {listing(columns)}."
        )
    return found


def _select_rows(
    cells: pd.DataFrame, roles: dict[str, list[str]], settings: CohortSettings, unit: str | None
) -> tuple[Integers, pd.Series, pd.Series, tuple[str, str], list[str]]:
    """The chosen rows' positions, times and arms, the arms' labels, and an account of the other rows."""
    kept, conditions = rows_where(cells, settings.where)
    left_out = [f"{count_rows(~kept)} without {' and '.join(conditions)}"] if conditions else []
    positions, treatment = np.flatnonzero(kept), cells[roles["treatment"][0]]
    complete, lacking = complete_rows({"treatment": treatment.iloc[positions]}, settings.drop_incomplete)
    positions = positions[complete]
    arm, arms = read_arms(treatment.iloc[positions], settings.control, settings.treated)
    if (other := (arm < 0).to_numpy()).any():
        names = sorted(labels_of(treatment.iloc[positions[other]]).unique())
        left_out.append(f"{count_rows(other)} in other arms ({listing(names)})")
    positions, arm = positions[~other], arm[~other]

    rows = cells.iloc[positions]
    needed = {role: rows[names[0]] for role, names in roles.items() if role not in ("start", "end")}
    if "start" in roles:
        needed["time"] = time_between(
            rows[roles["start"][0]], [rows[name] for name in roles["end"]], str(unit)
        )
    complete, also_lacking = complete_rows(needed, settings.drop_incomplete)
    return (
        positions[complete],
        needed["time"][complete],
        arm[complete],
        arms,
        left_out + lacking + also_lacking,
    )


def _outcome(
    time: pd.Series, event: pd.Series, arm: pd.Series, roles: dict[str, str], arms: tuple[str, str]
) -> SurvivalData:
    """The patients without covariates, checked."""
    if time.dtype.kind == "M":
        raise InputError(
            f"{time.name!r} holds dates. Give the dates as {option('start')} and {option('end')}."
        )
    try:
        data = SurvivalData(time.to_frame()[[]], arm, time, event)
        for number, name in enumerate(ARMS):
            events = data.event[data.treatment == number]
            if len(events) < LEAST_PATIENTS or events.sum() < LEAST_EVENTS:
                raise InputError(
                    f"Cross-fitting needs {LEAST_PATIENTS} patients and {LEAST_EVENTS} events in each arm, "
                    f"but the {name} arm has {len(events)} and {events.sum()}."
                )
    except InputError as error:
        raise InputError(
            f"{error} Here the time is {time.name!r}, the event is {roles['event']!r}, and in "
            f"{roles['treatment']!r} the control arm is {arms[0]!r} and the treated arm {arms[1]!r}."
        ) from None
    return data


def _remarks(data: SurvivalData) -> list[str]:
    labelled = {name: column.cat.categories for name, column in data.X.select_dtypes("category").items()}
    remarks = [
        f"{name!r} was read as labels, with {len(levels)} levels."
        for name, levels in labelled.items()
        if len(levels) > 1
    ]
    remarks += [
        f"Some levels of {name!r} differ only in letter case. They were kept apart."
        for name, levels in labelled.items()
        if len({str(level).casefold() for level in levels}) < len(levels)
    ]
    codes = [
        name for name, column in data.X.select_dtypes("number").items() if 2 < column.nunique() <= MOST_CODES
    ]
    if codes:
        remarks.append(
            f"Read as numbers: {listing(codes, 30)}. If any are labels with no order, see "
            f"{option('categorical')}."
        )
    if zeros := np.count_nonzero(data.time == 0):
        remarks.append(
            f"Times of 0 were kept ({zeros:,}). In a model of log time they are half the least positive time."
        )
    return remarks
