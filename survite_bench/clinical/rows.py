"""Which rows are analysed, and which of their cells count as missing."""

import operator
import re
from collections.abc import Collection, Mapping

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags
from survite_bench.clinical.chance import chance_of_so_few
from survite_bench.clinical.coding import find_values, labels_of
from survite_bench.clinical.names import find_column, matching_columns
from survite_bench.clinical.settings import Value, Values, Where
from survite_bench.core.columns import MOST_CODES, as_numbers
from survite_bench.core.errors import InputError, listing, option

_COMPARISONS = {">=": operator.ge, "<=": operator.le, ">": operator.gt, "<": operator.lt}


def split_condition(text: str, signs: str, columns: Collection[str]) -> tuple[str, str, str] | None:
    """Return the column, the sign and the value of ``column=value``. A name may itself hold a sign."""
    splits = [
        (text[: at.start()].strip(), at[0], text[at.end() :].strip()) for at in re.finditer(signs, text)
    ]
    known = [each for each in splits if matching_columns(each[0], columns)]
    return known[-1] if known else next(iter(splits), None)


def rows_where(table: pd.DataFrame, where: Where | None) -> tuple[Flags, list[str]]:
    """Return which rows meet every condition, and the conditions as text. A missing value meets none."""
    conditions: list[tuple[str, str, Values]] = []
    if isinstance(where, Mapping):
        conditions = [(str(name), "=", values) for name, values in where.items()]
    else:
        for text in [where] if isinstance(where, str) else where or ():
            if not (condition := split_condition(text, "[!<>=]?=|[<>]", table.columns)):
                raise InputError(
                    f"{option('where')} takes column=value, or !=, <, <=, > or >=, not {text!r}."
                )
            conditions.append(condition)
    kept, texts = np.ones(len(table), dtype=bool), []
    for name, sign, value in conditions:
        column = table[find_column(name, table.columns, f"for {option('where')}")]
        if sign in _COMPARISONS:
            kept &= _compare(column, sign, str(value))
        else:
            labels = labels_of(column)
            values = find_values(value, labels, "where")
            kept &= (labels.notna() & (labels.isin(values) != (sign == "!="))).to_numpy()
            value = ", ".join(values)
        texts.append(f"{column.name} {sign} {value}")
    if not kept.any():
        raise InputError(f"No row has {' and '.join(texts)}.")
    return kept, texts


def _compare(column: pd.Series, sign: str, text: str) -> Flags:
    bound = pd.Series([text])
    if column.dtype.kind == "M":
        bound = pd.to_datetime(bound, format="ISO8601", errors="coerce")
    numbers, limit = as_numbers(column), as_numbers(bound)[0]
    unread = [text] if np.isnan(limit) else list(column[np.isnan(numbers)].dropna().unique())
    if unread:
        raise InputError(
            f"{column.name} {sign} {text} compares numbers, or dates written as 2024-01-31, "
            f"not {listing(unread, 3)}."
        )
    return np.asarray(_COMPARISONS[sign](numbers, limit))


def missing_codes(
    missing: Values | None, columns: Collection[str], spared: Collection[str]
) -> dict[str, list[str]]:
    """Return the codes for "unknown" in each column that the user has spoken of.

    A code is ``999``, or ``age=999`` for one column. ``age=`` says that the column has none. A number
    without a column does not apply to the `spared` columns, where it may well be a real value.
    """
    codes: dict[str, list[str]] = {}
    entries = [] if missing is None else [missing] if isinstance(missing, Value) else missing
    for text in map(str, entries):
        name = ""
        # In ``age=999,-1,bmi=99``, a column holds until the next is named.
        for part in map(str.strip, text.split(",")):
            name, _, code = split_condition(part, "=", columns) or (name, "", part)
            if name:
                names = [find_column(name, columns, f"for {option('missing')}")]
            else:
                is_number = not np.isnan(as_numbers(pd.Series([code]))[0])
                names = [each for each in columns if not (is_number and each in spared)]
            for each in names:
                codes.setdefault(each, []).append(code)
    return codes


def without_codes(table: pd.DataFrame, codes: Mapping[str, list[str]]) -> tuple[pd.DataFrame, list[str]]:
    """Return a copy in which those codes are missing values, and a note on each column that had any."""
    table, notes = table.copy(deep=False), []
    for name in table.columns.intersection(list(codes)):
        labels, wanted = labels_of(table[name]), labels_of(pd.Series(codes[name])).dropna()
        found = labels.str.casefold().isin(wanted.str.casefold()).to_numpy()
        if found.any():
            table[name] = table[name].mask(found)
            notes.append(
                f"In {name!r}, {listing(labels[found].unique())} was read as missing ({found.sum():,})."
            )
    return table, notes


def count_rows(flags: Flags) -> str:
    """Spell the number of flagged rows."""
    return f"{flags.sum():,} row{'' if flags.sum() == 1 else 's'}"


def is_blank(column: pd.Series) -> Flags:
    """Tell which cells are missing, or hold only spaces."""
    return np.asarray((labels_of(column) if column.dtype.kind == "O" else column).isna())


def complete_rows(needed: Mapping[str, pd.Series], drop: bool, ends: str) -> tuple[Flags, list[str]]:
    """Return which rows have all the `needed` values, and a note on the rest.

    The rest are refused unless `drop`, and even then if they differ in outcome. `ends` is the keyword
    that gave the end of follow-up.
    """
    complete, notes = np.ones(len(needed["time"]), dtype=bool), []
    for role, column in needed.items():
        if not (absent := is_blank(column) & complete).any():
            continue
        more = f" and {absent.sum() - 1:,} more" if absent.sum() > 1 else ""
        problem = (
            f"The {role} column {column.name!r} is missing in row {column.index[absent.argmax()]}{more}."
        )
        if difference := _differ_in_outcome(is_blank(column), needed["time"], needed["event"]):
            advice = {
                "time": f"If their time is in another column, name both: {option(ends, 'DEATH,LAST_SEEN')}",
                "event": "If a blank means that there was no event, fill that in.",
            }.get(role, f"To study only the rest, select them with {option('where')}.")
            raise InputError(f"{problem} {difference}, so leaving them out would bias the result. {advice}")
        if not drop:
            raise InputError(
                f"{problem} Fill it in, or leave such rows out with {option('drop_incomplete', True)}. That "
                "biases the result if they differ from the rest in both treatment and outcome."
            )
        notes.append(f"{count_rows(absent)} with no {role} in {column.name!r}")
        complete &= ~absent
    if not complete.any():
        raise InputError(f"No row is complete: there are {' and '.join(notes)}.")
    return complete, notes


def _differ_in_outcome(absent: Flags, time: pd.Series, event: pd.Series) -> str:
    """Say how the `absent` rows differ, by 5 points and at p < 0.001, in what is known of their outcome."""
    labels, numbers = labels_of(event), pd.Series(as_numbers(time), time.index)
    if labels.nunique() == 1 and labels[absent].isna().all():
        return f"All other rows have {labels.dropna().iloc[0]!r}"
    halves = (numbers > numbers.median()).map({False: "a shorter follow-up", True: "a longer follow-up"})
    for groups in (
        labels.map(lambda label: f"{event.name} = {label}", "ignore"),
        halves.where(numbers.notna()),
    ):
        lacking, known = absent[groups.notna()], groups.dropna()
        for name in known.value_counts().index[:MOST_CODES] if known.nunique() > 1 else ():
            inside = (known == name).to_numpy()
            within, without = lacking[inside].mean(), lacking[~inside].mean()
            if within - without > 0.05 and chance_of_so_few(lacking, ~inside) < 0.001:
                return f"That is {within:.0%} of the patients with {name}, against {without:.0%} of the rest"
    return ""
