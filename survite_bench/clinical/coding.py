"""Read the treatment and event columns, however they are coded. Nothing is guessed."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags
from survite_bench.clinical.names import has_word
from survite_bench.clinical.settings import Values
from survite_bench.core.columns import as_labels
from survite_bench.core.errors import InputError, listing, option, unknown
from survite_bench.core.names import split_names

# In a column with such a name, 1 marks the event in some files and its absence in others.
_AMBIGUOUS_EVENT = r"\w*cens(or\w*|ur\w*)?\d*|\w*cnsr|alive|living|surv\w*|\w*free|lost|ltfu|ongoing"
_YES = ("1", "true", "yes", "y")


def labels_of(column: pd.Series) -> pd.Series:
    """Read a column as labels. Blanks are missing, and spellings that differ in letter case are merged."""
    codes, levels = pd.factorize(as_labels(column))
    spellings: dict[str, str] = {}
    names = [spellings.setdefault(level.casefold(), level) or None for level in levels]
    return pd.Series(np.array([*names, None], dtype=object)[codes], index=column.index, name=column.name)


def typed_values(values: Values, known: Collection[str]) -> list[str]:
    """Return a value, a list of values, or a string with commas, as a list of labels."""
    given = as_labels(pd.Series(values if isinstance(values, tuple) else [values], dtype=object)).fillna("")
    return list(as_labels(pd.Series(split_names(given, known) or [""])).fillna(""))


def find_values(values: Values, labels: pd.Series, keyword: str) -> list[str]:
    """Return the labels that the user means by these values, whatever their letter case."""
    levels = {level.casefold(): level for level in sorted(labels.dropna().unique())}
    keys = typed_values(values, [*levels, *levels.values()])
    if absent := [key for key in keys if key.casefold() not in levels]:
        raise unknown(f"value of {labels.name!r} for {option(keyword)}", absent[0], levels.values())
    return list(dict.fromkeys(levels[key.casefold()] for key in keys))


def plain_flag(labels: pd.Series) -> Flags | None:
    """Return which labels are 1, true or yes, if the rest are their opposites or blank."""
    levels = {level.casefold(): level for level in labels.dropna().unique()}
    if not levels.keys() <= {*_YES, "0", "false", "no", "n"}:
        return None
    return np.asarray(labels.isin([level for key, level in levels.items() if key in _YES]))


def read_arms(
    column: pd.Series, control: Values | None, treated: Values | None
) -> tuple[pd.Series, list[list[str]]]:
    """Return each row's arm (0, 1, -1 for another, or NaN), and the labels that each arm pools."""
    labels = labels_of(column)
    levels = sorted(labels.dropna().unique())
    if len(levels) < 2:
        raise InputError(
            f"The treatment column {column.name!r} has only {listing(levels)}. It needs two arms."
        )
    given = {"control": control, "treated": treated}
    arms = [[] if value is None else find_values(value, labels, key) for key, value in given.items()]
    if not any(arms) and (flag := plain_flag(labels)) is not None:
        arms = [sorted(labels[rows].dropna().unique()) for rows in (~flag, flag)]
    if shared := set(arms[0]) & set(arms[1]):
        raise InputError(f"{option('control')} and {option('treated')} both name {listing(shared)}.")
    others = [level for level in levels if level not in arms[0] + arms[1]]
    if not all(arms) and len(others) != 1:
        question = f"Say which is the control with {option('control')}"
        if len(levels) > 2:
            question += f", and which the treated arm with {option('treated')}. Either may pool several"
        raise InputError(
            f"The treatment column {column.name!r} has the values {listing(levels)}. {question}."
        )
    arms = [names or others for names in arms]
    numbers = dict.fromkeys(levels, -1) | {name: arm for arm in (0, 1) for name in arms[arm]}
    return labels.map(numbers), arms


def read_events(labels: pd.Series, event_value: Values | None, competing: list[str]) -> Flags:
    """Return whether each row's event was seen. The labels in `competing` are known not to be it."""
    if event_value is not None:
        values = find_values(event_value, labels, "event_value")
        if shared := set(values) & set(competing):
            raise InputError(
                f"{option('event_value')} and {option('competing')} both name {listing(shared)}."
            )
        return np.asarray(labels.isin(values))
    question = f"Which one is the event? Say so with {option('event_value')}."
    if has_word(str(labels.name), _AMBIGUOUS_EVENT):
        counts = labels.value_counts().sort_index().head(8)
        raise InputError(
            f"The event column {labels.name!r} has "
            f"{', '.join(f'{k!r} in {n:,} rows' for k, n in counts.items())}. Under such a name, 1 marks "
            f"the event in some files, and a patient without it in others, as CDISC's CNSR does. {question}"
        )
    if (seen := plain_flag(labels.mask(labels.isin(competing)))) is None or (competing and not seen.any()):
        levels = listing(sorted(labels.unique()))
        raise InputError(f"The event column {labels.name!r} has the values {levels}. {question}")
    return seen
