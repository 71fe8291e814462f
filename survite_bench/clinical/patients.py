"""From a user's table to validated patients, with an account of everything left out."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from survite_bench.arrays import Floats, Integers
from survite_bench.clinical.competing import ask_about_competing
from survite_bench.clinical.covariates import Choice, ask_about_codes, choose_covariates, remarks, typed
from survite_bench.clinical.design import read_clusters, read_propensity
from survite_bench.clinical.landmark import ask_about_waits, at_landmark
from survite_bench.clinical.names import find_columns
from survite_bench.clinical.outcomes import Outcomes, read_outcomes, require_enough
from survite_bench.clinical.repeats import refuse_twins, require_independent
from survite_bench.clinical.roles import Roles, find_roles
from survite_bench.clinical.rows import missing_codes, without_codes
from survite_bench.clinical.settings import CohortSettings
from survite_bench.clinical.suspects import holds_numbered_labels, identifies_rows, other_times, suspects
from survite_bench.core.data import as_frame
from survite_bench.core.errors import InputError, option
from survite_bench.core.preprocess import Preprocessor
from survite_bench.io.limits import require_size
from survite_bench.io.read import read_with_notes

Source: TypeAlias = pd.DataFrame | str | Path


@dataclass(frozen=True)
class PatientTable(Outcomes):
    """The two arms of a cohort, with their covariates.

    Attributes
    ----------
    table : DataFrame
        Their rows as given, indexed by the file's row numbers or by the caller's index.
    roles : dict
        The columns that each setting such as ``time``, ``event`` or ``cluster`` names.
    good_event : bool
        Whether the event is better had sooner. `data` is the same either way.
    clusters, propensity : array of shape (n,), or None
        Each patient's cluster, numbered from 0, and known probability of treatment.
    codes : dict
        The values that stand for "unknown" in each column.
    preprocessor : Preprocessor
        Learned from all patients. It serves descriptions only: each fit learns its own.
    """

    table: pd.DataFrame
    roles: dict[str, str]
    unit: str | None
    good_event: bool
    choice: Choice
    rows_read: int
    clusters: Integers | None
    propensity: Floats | None
    codes: dict[str, list[str]]
    preprocessor: Preprocessor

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
    roles = find_roles(table, settings)
    codes = missing_codes(settings.missing, table.columns, [*roles.times, *roles.columns.get("cluster", ())])
    cells, blanked = without_codes(table, codes)
    read = read_outcomes(cells, roles, settings, codes)
    rows = cells.iloc[read.positions]

    labelled = find_columns(settings.categorical, table.columns, f"for {option('categorical')}")
    X = pd.DataFrame(
        {
            name: typed(column, name in labelled or holds_numbered_labels(column)).array
            for name, column in rows.drop(columns=roles.used).items()
        },
        index=rows.index,
    )
    # Row numbers have no gaps in the whole table, and a patient's number may be unique only in these rows.
    whole = table[X.columns if len(rows) < len(table) else []]
    identifiers = [name for each in (X, whole) for name in each if identifies_rows(each[name])]
    doubts = _examine(rows, X.drop(columns=identifiers), read, roles, settings)
    if treated_at := roles.column("treated_at"):
        kept, read = at_landmark(read, roles.clock.read(rows, treated_at), settings.landmark, roles)
        rows, X = rows[kept], X[kept]
    require_enough(read, roles)

    choice = choose_covariates(X, read.data, settings, table.columns, identifiers, doubts)
    ask_about_codes(X[choice.names], codes)
    if settings.cluster is None:
        refuse_twins(X.drop(columns=[*identifiers, *doubts]), X[choice.names], read.data)
    data = read.data.replace(X=as_frame(X[choice.names]))
    preprocessor = Preprocessor().fit(data.X, data)
    cluster, propensity = roles.column("cluster"), roles.column("propensity")
    clusters = read_clusters(rows[cluster], data) if cluster else None
    notes += [*blanked, *(f"Left out: {each}." for each in read.rows_left_out), *read.notes]
    return PatientTable(
        **vars(replace(read, data=data, notes=[*notes, *preprocessor.notes, *remarks(data, choice)])),
        table=table.iloc[read.positions],
        roles={role: ", ".join(names) for role, names in roles.columns.items()},
        unit=roles.clock.unit,
        good_event=settings.good_event,
        choice=choice,
        rows_read=len(table),
        clusters=clusters,
        propensity=read_propensity(rows[propensity] if propensity else settings.propensity, data, clusters),
        codes=codes,
        preprocessor=preprocessor,
    )


def _examine(
    rows: pd.DataFrame, X: pd.DataFrame, read: Outcomes, roles: Roles, settings: CohortSettings
) -> dict[str, str]:
    """Ask what the other columns raise, whichever are covariates. Return the doubts about using each."""
    data = read.data
    if settings.cluster is None or roles.column("cluster"):
        outcomes = [name for name in roles.used if name != roles.column("cluster")]
        require_independent(rows, data, outcomes, roles.column("cluster"))
    # In a trial the arms are settled by the draw, whenever treatment begins.
    if settings.treated_at is None and settings.propensity is None:
        ask_about_waits(rows, X, data, roles)
    times = other_times(X, data.time)
    if settings.competing is None:
        ask_about_competing(X, data, rows[roles.column("event")], [signs < 0 for signs in times.values()])
        roles.clock.ask_about_deaths(rows, data, roles.column("event"))
    return suspects(X, data, times)
