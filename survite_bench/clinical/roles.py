"""Which columns the settings name."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from survite_bench.clinical.competing import find_competing
from survite_bench.clinical.names import find_column, find_columns
from survite_bench.clinical.settings import CohortSettings
from survite_bench.clinical.times import Clock, time_unit
from survite_bench.core.columns import as_numbers
from survite_bench.core.errors import InputError, listing, option

_TIMES = ("time", "start", "end", "treated_at", "competing_time")
# With the word "none" for one of these, the user says that there is no such column.
_OPTIONAL = ("cluster", "treated_at", "competing_time")


class Roles(NamedTuple):
    """Each setting's columns, the values that mark a competing event in each, and how to read times."""

    columns: dict[str, list[str]]
    competing: dict[str, list[str]]
    clock: Clock

    def column(self, role: str) -> str:
        """Return a role's one column, or an empty name."""
        return self.columns.get(role, [""])[0]

    @property
    def used(self) -> list[str]:
        """The columns that have a role."""
        return [name for names in self.columns.values() for name in names]

    @property
    def times(self) -> list[str]:
        """The columns of times or dates."""
        return [name for role in _TIMES for name in self.columns.get(role, ())]


def find_roles(table: pd.DataFrame, settings: CohortSettings) -> Roles:
    """Find each role's column. Only the end of follow-up and the competing event may have several."""
    given = settings.model_dump(include={*_TIMES, "event", "treatment", "cluster", "propensity"})
    if settings.propensity not in table and not np.isnan(as_numbers(pd.Series([settings.propensity]))[0]):
        del given["propensity"]
    columns = {
        role: find_columns(names, table.columns, f"for {option(role)}")
        if role in ("time", "end")
        else [find_column(str(names), table.columns, f"for {option(role)}")]
        for role, names in given.items()
        if names and not (role in _OPTIONAL and names not in table and names.casefold() == "none")
    }
    if absent := [option(role) for role in ("event", "treatment") if role not in columns]:
        raise InputError(f"Name the column for {' and '.join(absent)}.")
    if {role for role in ("time", "start", "end") if columns.get(role)} not in ({"time"}, {"start", "end"}):
        raise InputError(f"Give either {option('time')}, or the dates {option('start')} and {option('end')}.")
    competing = find_competing(settings.competing, table, columns["event"][0])
    if settings.landmark is not None and "treated_at" not in columns:
        raise InputError(f"{option('landmark')} needs the column for {option('treated_at')}.")
    if "competing_time" in columns and not competing:
        raise InputError(f"{option('competing_time')} needs {option('competing')}.")
    if others := [name for name in competing if name not in columns["event"]]:
        columns["competing"] = others
    named = [name for role, names in columns.items() if role != "competing_time" for name in names]
    if len(set(named)) < len(named):
        raise InputError(
            f"The columns for {', '.join(map(option, columns))} must differ, but are {listing(named)}."
        )
    if "start" in columns:
        unit = time_unit("", settings.unit) or "days"
        return Roles(columns, competing, Clock(columns["start"][0], columns["end"], unit))
    units = {time_unit(name, settings.unit) for name in columns["time"]} - {None}
    if len(units) > 1:
        raise InputError(f"By their names, {listing(columns['time'])} are in different units. Give them one.")
    return Roles(columns, competing, Clock(None, columns["time"], next(iter(units), None)))
