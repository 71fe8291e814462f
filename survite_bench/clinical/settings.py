"""The settings for reading a cohort: `analyze`'s keywords and flags, and the dials for a user's file."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Any, TypeAlias

from pydantic import ConfigDict, Field, NonNegativeFloat, model_validator

from survite_bench.core.config import Config

Value: TypeAlias = str | bool | int | float
Values: TypeAlias = Value | tuple[Value, ...]
Names: TypeAlias = str | tuple[str, ...]
Where: TypeAlias = Names | dict[str, Values]


def _about(metavar: str, text: str) -> Any:
    return Field(title=metavar, description=text)


class CohortSettings(Config):
    """How to read a table with a row for each patient. ``survite-bench analyze --help`` explains each one.

    A setting that takes several names or values takes a list, or one string with commas. In the names of
    columns, letter case and spacing need not match. `where` also takes a dict: ``{"stage": ["I", "II"]}``.
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    time: Annotated[Names | None, _about("a,b", "Follow-up time: the first of these that a row has.")] = None
    event: Annotated[str | None, _about("COL", "Whether the event was seen. Required.")] = None
    treatment: Annotated[str | None, _about("COL", "The arm. Required.")] = None
    covariates: Annotated[
        Names | None, _about("a,b", "Adjust for these, or all, or none. Omit it to see the columns.")
    ] = None
    ignore: Annotated[Names | None, _about("a,b", "Adjust for all columns but these.")] = None
    control: Annotated[Values | None, _about("a,b", "The control arms, unless 0, false or no.")] = None
    treated: Annotated[Values | None, _about("a,b", "The treated arms, among several.")] = None
    event_value: Annotated[Values | None, _about("a,b", "The event, unless plainly 1, true or yes.")] = None
    good_event: Annotated[bool, _about("", "The event is a good one, such as recovery.")] = False
    competing: Annotated[
        Values | None, _about("a,b", "Competing events: values of --event, columns, COL=a,b, or none.")
    ] = None
    competing_time: Annotated[str | None, _about("COL", "Their own time or date, if they have one.")] = None
    treated_at: Annotated[str | None, _about("COL", "When treatment began, for a landmark; or none.")] = None
    landmark: Annotated[
        NonNegativeFloat | None, _about("T", "Default: when nine in ten of the treated had begun.")
    ] = None
    start: Annotated[str | None, _about("COL", "The first date, in place of --time.")] = None
    end: Annotated[Names | None, _about("a,b", "The last date: the first of these that a row has.")] = None
    unit: Annotated[
        str | None, _about("NAME", "hours, days, weeks, months or years. It converts dates, but not --time.")
    ] = None
    where: Annotated[Where | None, _about("COL=a,b", "Keep these rows. Also !=, <, <=, > and >=.")] = None
    drop_incomplete: Annotated[bool, _about("", "Leave out rows with no time, event or arm.")] = False
    missing: Annotated[
        Values | None, _about("CODE", "A code for unknown: 999, or age=999. With age=, it has none.")
    ] = None
    categorical: Annotated[Names | None, _about("a,b", "Columns whose numbers are labels.")] = None
    cluster: Annotated[
        str | None, _about("COL", "Groups whose patients are not independent. With none, all are.")
    ] = None
    propensity: Annotated[
        float | str | None, _about("P", "A trial's chance of the treated arm, or a column of them.")
    ] = None
    sheet: Annotated[str | None, _about("NAME", "The workbook's sheet.")] = None
    decimal: Annotated[str | None, _about("MARK", "'.' or ',', if the file leaves it open.")] = None

    @model_validator(mode="before")
    @classmethod
    def _as_plain_values(cls, settings: dict[str, Any]) -> dict[str, Any]:
        return settings | {
            key: _plain(settings[key]) for key in CohortSettings.model_fields if key in settings
        }


def _plain(value: Any) -> Any:
    """NumPy's and pandas' values and lists as Python's."""
    if isinstance(value, Mapping):
        return {key: _plain(each) for key, each in value.items()}
    value = value.tolist() if hasattr(value, "tolist") else value
    return tuple(map(_plain, value)) if isinstance(value, Iterable) and not isinstance(value, str) else value
