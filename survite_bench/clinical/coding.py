"""Read the treatment and event columns, however they are coded. Nothing is guessed."""

import numpy as np
import pandas as pd

from survite_bench.clinical.names import has_word
from survite_bench.clinical.settings import Value, Values
from survite_bench.core.columns import as_labels
from survite_bench.core.data import as_flags
from survite_bench.core.errors import InputError, listing, option, unknown
from survite_bench.core.names import split_names

# In a column with such a name, 1 marks the event in some files and its absence in others.
_AMBIGUOUS_EVENT = r"\w*cens(or\w*|ur\w*)?\d*|\w*cnsr|alive|living|surv\w*|\w*free|lost|ltfu|ongoing"


def labels_of(column: pd.Series) -> pd.Series:
    """Read a column as labels. Blanks are missing, and spellings that differ in letter case are merged."""
    codes, levels = pd.factorize(as_labels(column))
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(level.casefold(), level) or None for level in levels]
    return pd.Series(np.array([*names, None], dtype=object)[codes], index=column.index, name=column.name)


def find_values(values: Values, labels: pd.Series, keyword: str) -> list[str]:
    """Return the labels that the user means by a value, a list of values, or a string with commas."""
    levels = {level.casefold(): level for level in sorted(labels.dropna().unique())}
    given = as_labels(pd.Series(values if isinstance(values, tuple) else [values], dtype=object)).fillna("")
    keys = as_labels(pd.Series(split_names(given.str.casefold(), levels) or [""])).fillna("")
    if absent := [key for key in keys if key not in levels]:
        raise unknown(f"value of {labels.name!r} for {option(keyword)}", absent[0], levels.values())
    return [levels[key] for key in keys]


def read_arms(
    column: pd.Series, control: Value | None, treated: Value | None
) -> tuple[pd.Series, tuple[str, str]]:
    """Return each row's arm (0, 1, or -1 for another), and the two arms' labels."""
    labels = labels_of(column)
    levels = sorted(labels.unique())
    if len(levels) < 2:
        raise InputError(
            f"The treatment column {column.name!r} has only {listing(levels)}. It needs two arms."
        )
    question = f"Say which is the control with {option('control')}"
    question += f", and which the treated arm with {option('treated')}." if len(levels) > 2 else "."
    if control is None and treated is None:
        flags = as_flags(labels, f"The treatment column {column.name!r}", question)
        names = (labels.iloc[flags.argmin()], labels.iloc[flags.argmax()])
        return pd.Series(flags.astype(int), index=column.index), names

    given = {"control": control, "treated": treated}
    found = [None if value is None else find_values(value, labels, key)[0] for key, value in given.items()]
    if found[0] == found[1]:
        raise InputError(f"{option('control')} and {option('treated')} are both {found[0]!r}.")
    others = [level for level in levels if level not in found]
    if None in found and len(others) > 1:
        raise InputError(f"The treatment column {column.name!r} has the values {listing(levels)}. {question}")
    first, second = (name or others.pop() for name in found)
    return labels.map({first: 0, second: 1}).fillna(-1).astype(int), (first, second)


def read_events(column: pd.Series, event_value: Values | None) -> tuple[pd.Series, list[str], list[str]]:
    """Return whether each row's event was seen, the values that mean an event, and those that do not."""
    labels = labels_of(column)
    question = f"Which one is the event? Say so with {option('event_value')}."
    if event_value is not None:
        seen = labels.isin(find_values(event_value, labels, "event_value"))
    elif has_word(str(column.name), _AMBIGUOUS_EVENT):
        counts = labels.value_counts().sort_index().head(8)
        raise InputError(
            f"The event column {column.name!r} has "
            f"{', '.join(f'{k!r} in {n:,} rows' for k, n in counts.items())}. Under such a name, 1 marks "
            f"the event in some files, and a patient without it in others, as CDISC's CNSR does. {question}"
        )
    else:
        seen = pd.Series(as_flags(labels, f"The event column {column.name!r}", question), column.index)
    return seen, sorted(labels[seen].unique()), sorted(labels[~seen].unique())
