"""Competing events: read those that the user names, and ask about those that the table suggests."""

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats
from survite_bench.clinical.chance import exclude
from survite_bench.clinical.coding import find_values, labels_of, plain_flag, typed_values
from survite_bench.clinical.names import DEATH, EARLIER, find_column, has_word, matching_columns
from survite_bench.clinical.rows import split_condition
from survite_bench.clinical.settings import Values
from survite_bench.core.columns import MOST_CODES, as_numbers
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, listing, option


def find_competing(given: Values | None, table: pd.DataFrame, event: str) -> dict[str, list[str]]:
    """Return the values that mark a competing event in each column. A column of flags has none listed.

    `given` holds values of the `event` column, columns of flags, and ``column=value``.
    """
    if given is None:
        return {}
    name, levels = event, set(labels_of(table[event]).dropna().str.casefold())
    parts = typed_values(given, [*table, *levels])
    # On its own it is the answer that nothing competes, even if the censored patients' label is "none".
    if [part.casefold() for part in parts] == ["none"]:
        return {}
    found: dict[str, list[str]] = {}
    for part in parts:
        if part.casefold() in levels and name == event:
            found.setdefault(name, []).append(part)
        elif matching_columns(part, table.columns):
            found.setdefault(find_column(part, table.columns, f"for {option('competing')}"), [])
        else:
            column, _, value = split_condition(part, "=", table.columns) or (name, "", part)
            name = find_column(column, table.columns, f"for {option('competing')}")
            found.setdefault(name, []).append(value)
    return found


def read_competing(rows: pd.DataFrame, marks: dict[str, list[str]]) -> tuple[Flags, dict[str, list[str]]]:
    """Return who is marked with a competing event, and the marks as the table spells them."""
    marked, spelt = np.zeros(len(rows), dtype=bool), {}
    for name, values in marks.items():
        labels = labels_of(rows[name])
        if not values and (labels.isna().any() or (flag := plain_flag(labels)) is None):
            raise InputError(
                f"The competing event's column {name!r} has {listing(labels.fillna('').unique())}. Which of "
                f"them mark it? Say so with {option('competing', f'{name}=VALUE')}."
            )
        spelt[name] = find_values(tuple(values), labels, "competing") if values else [*labels[flag].unique()]
        marked |= labels.isin(spelt[name]).to_numpy()
    return marked, spelt


def whichever_first(outcome: SurvivalData, marked: Flags, when: Floats) -> SurvivalData:
    """End follow-up at a competing event that came before it ended. The event of interest wins a tie."""
    first = marked & np.where(outcome.event, when < outcome.time, when <= outcome.time)
    time = np.where(first, when, outcome.time)
    return SurvivalData(outcome.X, outcome.treatment, time, outcome.event & ~first, first)


def require_order(outcome: SurvivalData, marked: Flags, marks: dict[str, list[str]]) -> None:
    """Refuse patients with both events, unless the competing one is death or stands for "either"."""
    both = marked & outcome.event
    is_last = all(has_word(" ".join([name, *values]), DEATH) for name, values in marks.items())
    if both.any() and not is_last and both.sum() < outcome.event.sum():
        raise InputError(
            f"{both.sum():,} patients have both the event and the competing event. Which came first? Give "
            f"the competing event's time with {option('competing_time')}. If it always came later: "
            f"{option('competing_time', 'none')}"
        )


def ask_about_competing(
    X: pd.DataFrame, outcome: SurvivalData, event: pd.Series, ended_early: list[Flags]
) -> None:
    """Stop if the `event` column's other values, or a column of `X`, may mark a competing event.

    `ended_early` gives, for each other time in the table, the rows in which it is the shorter.
    """
    labels = labels_of(event)
    ours, others = (sorted(labels[rows].unique()) for rows in (outcome.event, ~outcome.event))
    # With 0 for censoring, 1 and 2 are two causes. Without it, 2 may still be one.
    codes = as_numbers(pd.Series([*ours, *others]))
    is_cause = len(others) == 1 and (0 < codes[0] < codes[-1] or has_word(others[0], DEATH))
    if len(others) > 1 or is_cause:
        _ask(f"Besides the event, {event.name!r} has {listing(others)}.", others[0] if is_cause else "VALUE")
    for name, column in X.items():
        if not 0 < column.nunique() <= MOST_CODES:
            continue
        labels = labels_of(column)
        flag = plain_flag(labels)
        if flag is not None and (alone := np.sum(flag & ~outcome.event)):
            if _is_other_ending(str(name), flag, outcome.event, ended_early):
                answer = name if labels.notna().all() else f"{name}={labels[flag].iloc[0]}"
                _ask(f"{alone:,} patients without the event have {name!r}.", str(answer))
        elif flag is None:
            rest = labels[~outcome.event]
            is_ending = ~labels.isin(rest.unique()).to_numpy()
            if rest.nunique(dropna=False) > 1 and exclude(~is_ending, outcome.event):
                values = listing(sorted(rest.dropna().unique()))
                _ask(f"Only patients without the event have {values} in {name!r}.", f"{name}=VALUE")


def _is_other_ending(name: str, flag: Flags, event: Flags, ended_early: list[Flags]) -> bool:
    """Whether a flag is for death, never goes with the event, or is for "this event or another"."""
    if has_word(name, DEATH) and not has_word(name, EARLIER):
        return True
    if exclude(flag, event):
        # A flag that everyone else has is the event's own, reversed.
        return not (flag | event).all()
    # Progression or death also covers every death, but it has its own, earlier time.
    return exclude(~flag, event) and not any(rows.any() and flag[rows].mean() > 0.98 for rows in ended_early)


def _ask(finding: str, answer: str) -> None:
    raise InputError(
        f"{finding} Is there a competing event: one that rules out the event, as death rules out a relapse?"
        f"\nIf so: {option('competing', answer)}"
        f"\nIf these patients are only censored: {option('competing', 'none')}"
    )
