"""Follow-up time: its unit, the columns or the dates that give it, and whether the event agrees with them."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.clinical.chance import exclude, stays_below
from survite_bench.clinical.names import DEATH, EARLIER, has_word
from survite_bench.clinical.rows import count_rows, is_blank
from survite_bench.core.columns import as_labels, as_numbers
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, listing, option

DAYS_IN = {"hours": 1 / 24, "days": 1.0, "weeks": 7.0, "months": 365.25 / 12, "years": 365.25}
# From one unit of time to another: weeks, months and years in days, and years in months.
_RATIOS = np.array([7, 365.25 / 12, 365.25, 12])
_TIME_OF_DEATH = rf"(to|date( of)?) ({DEATH})|({DEATH}) (date|time)|dod|dthdt"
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


def conversions(time: Floats) -> Iterator[tuple[float, Floats]]:
    """Yield each ratio that may bring a column to the unit of `time`, and the slack that rounding needs."""
    yield 1.0, 1e-9 * time
    for ratio in (*_RATIOS, *1 / _RATIOS):
        yield ratio, 0.015 * time + max(ratio, 1) / 2


def require_one_unit(name: str, values: Floats, time: Floats) -> None:
    """Refuse times within follow-up if nearly all pass its end, or would keep within it if multiplied."""
    is_coarser = any(
        stays_below(ratio * values, time + slack, 5) for ratio, slack in conversions(time) if ratio > 1
    )
    if is_coarser or np.mean(values > time) > 0.95:
        raise InputError(
            f"{name!r} seems to be in {'a longer' if is_coarser else 'a shorter'} unit than the follow-up. "
            "Give both in the same unit, and from the same time zero."
        )


@dataclass(frozen=True)
class Clock:
    """Reads columns as time since time zero. With a `start`, the `ends` are dates, and count in `unit`."""

    start: str | None
    ends: list[str]
    unit: str | None

    def follow_up(self, rows: pd.DataFrame) -> pd.Series:
        """Return each row's time from the first of the ends that it has, or NaN."""
        ends, name = [rows[each] for each in self.ends], " or ".join(self.ends)
        if self.start:
            ends, name = self._since_start(rows, []), f"{self.start} to {name}"
        elif any(end.dtype.kind == "M" for end in ends):
            raise InputError(
                f"{name!r} holds dates. Give the dates as {option('start')} and {option('end')}."
            )
        return pd.Series(np.choose(self._source(rows), ends), rows.index, name=name).infer_objects()

    def read(self, rows: pd.DataFrame, name: str) -> Floats:
        """Return the time of something else, from a column of times or of dates."""
        column = rows[name]
        numbers, present = as_numbers(column), ~is_blank(column)
        are_numbers = column.dtype.kind != "M" and not np.isnan(numbers[present]).any()
        if self.start and not (are_numbers and (numbers < _DAY_NUMBERS[0]).any()):
            return self._since_start(rows, [name])[-1]
        if not are_numbers:
            raise InputError(
                f"{name!r} must hold numbers, in the unit of time. It may hold dates if follow-up is given "
                f"by {option('start')} and {option('end')}."
            )
        own = time_unit(name, None)
        return numbers * (DAYS_IN[own] / DAYS_IN[self.unit]) if own and self.unit else numbers

    def _since_start(self, rows: pd.DataFrame, others: list[str]) -> list[Floats]:
        columns = [rows[name] for name in (self.start, *self.ends, *others)]
        first, *rest = _day_numbers(columns, by_hour=self.unit == "hours")
        return [(days - first) / DAYS_IN[str(self.unit)] for days in rest]

    def _source(self, rows: pd.DataFrame) -> Integers:
        return np.argmin([is_blank(rows[name]) for name in self.ends], axis=0)

    def require_agreement(self, rows: pd.DataFrame, outcome: SurvivalData, event: pd.Series) -> list[str]:
        """Refuse a time of the event in a row whose `event` label says that there was none. Return notes."""
        source, notes = self._source(rows), []
        # The last of several ends is the last contact. Those before it may each date an event.
        undated = source == len(self.ends) - 1
        for position, name in enumerate(self.ends[:-1] if undated.any() else ()):
            dated = source == position
            if not dated.any() or outcome.event[dated].mean() <= 2 * outcome.event[undated].mean():
                continue
            # A row with any other label may have died of another cause.
            is_well = (event == event[undated].mode()[0]).to_numpy()
            if (stale := dated & outcome.censored & is_well).any():
                raise InputError(_contradiction(name, str(event.name), rows, stale))
            if (lacking := undated & outcome.event).any():
                notes = [f"The event has no time but {self.ends[-1]!r} in {count_rows(lacking)}."]
        return notes

    def refuse_passed_over(self, rows: pd.DataFrame, outcome: SurvivalData) -> None:
        """Refuse a last contact as the time of a death, if the table has the later time of death too."""
        for name, when in self._deaths(rows, self.ends):
            dated, later = ~np.isnan(when), outcome.event & (when > outcome.time + 1)
            is_events = exclude(~dated, outcome.event, 0.1) and exclude(dated, ~outcome.event, 0.5)
            if is_events and later.sum() > outcome.event.sum() / 10:
                ends = list(dict.fromkeys([name, *self.ends]))
                raise InputError(
                    f"{name!r} gives the time of the event, and in {count_rows(later)} it is later than "
                    f"{self.ends[0]!r}. Name it first: {option('end' if self.start else 'time', ends)}"
                )

    def ask_about_deaths(self, rows: pd.DataFrame, outcome: SurvivalData, event: str) -> None:
        """Stop if a censored row has a time of death within its follow-up, in whichever column."""
        for name, when in self._deaths(rows):
            if (dead := outcome.censored & (when <= outcome.time)).any():
                problem = _contradiction(name, event, rows, dead)
                raise InputError(f"{problem} If they are only censored: {option('competing', 'none')}")

    def _deaths(self, rows: pd.DataFrame, others: Sequence[str] = ()) -> Iterator[tuple[str, Floats]]:
        """Read the columns that are named as times of death, and the `others`, if some rows lack them."""
        for name in rows:
            is_wanted = name in others or (has_word(name, _TIME_OF_DEATH) and not has_word(name, EARLIER))
            if is_wanted and time_unit(name, None) in (None, self.unit) and is_blank(rows[name]).any():
                with suppress(InputError):
                    yield name, self.read(rows, name)


def _contradiction(name: str, event: str, rows: pd.DataFrame, stale: Flags) -> str:
    return (
        f"{name!r} gives the time of an event, but {event!r} says that there was none in {count_rows(stale)} "
        f"with it, such as row {rows.index[stale.argmax()]}. Correct whichever is out of date. If these "
        f"patients had a competing event, name its flag with {option('competing')}."
    )


def _day_numbers(columns: Sequence[pd.Series], by_hour: bool) -> list[Floats]:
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
        for at, part in zip(written, np.split(_parse(texts, by_hour), len(written)), strict=True):
            days[at] = part
    return days


def _are_day_numbers(column: pd.Series) -> bool:
    numbers = as_numbers(column.dropna())
    return column.dtype.kind != "M" and bool(
        ((_DAY_NUMBERS[0] < numbers) & (numbers < _DAY_NUMBERS[1])).all()
    )


def _parse(texts: pd.Series, by_hour: bool) -> Floats:
    """Days since 1970, for dates in text. The index holds each one's column and row."""
    codes, distinct = pd.factorize(texts.mask(texts == ""))
    parts = pd.Series(distinct).str.extract(r"(?s)^(.*?)(?:[ T](\d\d?:\d\d.*))?$")
    dates = parts[0].str.findall(r"\d+|[^\W\d_]+").str.join(" ")
    readings = [as_numbers(pd.to_datetime(dates, format=form, errors="coerce")) for form in _FORMATS]
    if by_hour:
        clock = pd.to_datetime("1970-01-01 " + parts[1].fillna(""), format="mixed", errors="coerce", utc=True)
        readings = [days + as_numbers(clock) for days in readings]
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
