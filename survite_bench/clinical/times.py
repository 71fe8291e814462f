"""Follow-up time: its unit, and the time between two columns of dates."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats
from survite_bench.clinical.names import has_word
from survite_bench.core.columns import as_labels, as_numbers
from survite_bench.core.errors import InputError, listing, option

DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
# Excel counts days from 1900, and SAS and Stata from 1960. Either way, recent dates lie in this range.
_DAY_NUMBERS = (7_000, 60_000)
_FORMATS = [
    *(
        f"{order} {year}"
        for order in ("%d %m", "%m %d", "%d %b", "%d %B", "%b %d", "%B %d")
        for year in ("%Y", "%y")
    ),
    "%Y %m %d",
    "%Y%m%d",
]


def time_unit(name: str, unit: str | None) -> str | None:
    """Return the given unit, or else the one in the time column's name, if it has one."""
    named = next((each for each in DAYS_IN if has_word(name, each)), None)
    if unit is None:
        return named
    plural = str(unit).strip().casefold().removesuffix("s") + "s"
    if plural not in DAYS_IN:
        raise InputError(f"{option('unit')} must be one of {listing(DAYS_IN)}, not {unit!r}.")
    if named not in (None, plural):
        raise InputError(
            f"{option('unit')} says that {name!r} is in {plural}, but its name says {named}. The option "
            "names the column's own unit, and converts nothing."
        )
    return plural


def time_between(start: pd.Series, ends: Sequence[pd.Series], unit: str) -> pd.Series:
    """Return the time from the start to the first of the ends that a row has, or NaN if it lacks a date."""
    first, *lasts = _day_numbers([start, *ends])
    days = pd.DataFrame(np.column_stack(lasts)).bfill(axis=1)[0].to_numpy() - first
    name = f"{start.name} to {' or '.join(str(end.name) for end in ends)}"
    return pd.Series(days / DAYS_IN[unit], start.index, name=name)


def _day_numbers(columns: Sequence[pd.Series]) -> list[Floats]:
    """The dates as days from one origin. Text in all the columns must follow one order of day and month."""
    present = [column for column in columns if column.notna().any()]
    counted = [column for column in present if _are_day_numbers(column)]
    if counted and len(counted) < len(present):
        raise InputError(
            f"{counted[0].name!r} holds numbers, but the other dates do not. Write all as 2024-01-31."
        )
    days = [as_numbers(column) for column in columns]
    written = [at for at, column in enumerate(columns) if column.dtype.kind != "M" and column.notna().any()]
    if written and not counted:
        texts = pd.concat(
            [as_labels(columns[at]) for at in written], keys=[columns[at].name for at in written]
        )
        for at, part in zip(written, np.split(_parse(texts), len(written)), strict=True):
            days[at] = part
    return days


def _are_day_numbers(column: pd.Series) -> bool:
    numbers = as_numbers(column.dropna())
    return column.dtype.kind != "M" and bool(
        ((_DAY_NUMBERS[0] < numbers) & (numbers < _DAY_NUMBERS[1])).all()
    )


def _parse(texts: pd.Series) -> Floats:
    """Days since 1970, for dates in text. The index holds each one's column and row."""
    codes, distinct = pd.factorize(texts.mask(texts == ""))
    dates = pd.Series(distinct).str.replace(r"[ T]\d\d?:\d\d.*", "", regex=True)
    dates = dates.str.findall(r"\d+|[^\W\d_]+").str.join(" ")
    readings = [as_numbers(pd.to_datetime(dates, format=form, errors="coerce")) for form in _FORMATS]
    whole = [days for days in readings if not np.isnan(days).any()]

    def first(flagged: np.ndarray) -> str:
        name, row = texts.index[(codes == flagged.argmax()).argmax()]
        return f"{distinct[flagged.argmax()]!r} in row {row} of {name!r}"

    if not whole:
        unread = min(map(np.isnan, readings), key=np.sum)
        raise InputError(
            f"{first(unread)} is not a date, or not written as the others are. Write it as 2024-01-31."
        )
    if (differ := np.ptp(whole, axis=0) > 0).any():
        raise InputError(f"{first(differ)} could be day first or month first. Write the dates as 2024-01-31.")
    return np.asarray(np.r_[whole[0], np.nan][codes])
