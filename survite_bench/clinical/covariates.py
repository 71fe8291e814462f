"""Decide which columns are covariates, and check their values. Nothing is adjusted for unless chosen."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats
from survite_bench.clinical.names import find_columns
from survite_bench.clinical.settings import CohortSettings
from survite_bench.clinical.suspects import WITH_UNIT, holds_dates, repeats_outcome
from survite_bench.core.columns import (
    MOST_CODES,
    as_labels,
    as_numbers,
    column_kind,
    is_missing_code,
    usual_range,
)
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, listing, option
from survite_bench.core.names import split_names

_UNCHOSEN = "was not chosen"


class Choice(NamedTuple):
    """The covariates, the reason why each other column is none, and the doubts that the user overruled."""

    names: list[str]
    unused: dict[str, str]
    overruled: dict[str, str]


def typed(column: pd.Series, as_label: bool = False) -> pd.Series:
    """Read text as numbers or dates if all of it is, and otherwise, or if `as_label`, as categories.

    The choice is made once, so that a fold which lacks a rare label still treats the column as labels.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        return column.cat.remove_unused_categories()
    if column.dtype.kind != "O" and not as_label:
        return column
    text = as_labels(column)
    codes, distinct = pd.factorize(text, use_na_sentinel=False)
    numbers = pd.Series(pd.to_numeric(distinct, errors="coerce").take(codes), column.index, name=column.name)
    if numbers.count() < text.count():
        dates = pd.to_datetime(text, format="%Y-%m-%d", errors="coerce")
        return text.astype("category") if as_label or dates.count() < text.count() else dates
    # Numbered labels keep the order of their numbers.
    levels = sorted(text.dropna().unique(), key=float) if as_label else None
    return text.astype(pd.CategoricalDtype(levels)) if as_label else numbers


def choose_covariates(
    X: pd.DataFrame,
    outcome: SurvivalData,
    settings: CohortSettings,
    columns: Collection[str],
    identifiers: Collection[str],
    doubts: dict[str, str],
) -> Choice:
    """Apply the user's choice among the columns of `X`, or raise an error that helps to make it.

    `columns` are all of the table's. `doubts` gives the reason for each one that must be named to be used.
    """
    covariates, ignore = settings.covariates, settings.ignore
    words = split_names(covariates, columns)
    special = {word.casefold() for word in words if word not in columns} & {"all", "none"}
    listed = [word for word in words if word in columns or word.casefold() not in special]
    named = find_columns(listed, columns, f"for {option('covariates')}")
    ignored = find_columns(ignore, columns, f"for {option('ignore')}")
    if clashes := [name for name in named if name not in X or name in ignored]:
        raise InputError(
            f"{option('covariates')} names {listing(clashes)}, which has another role, such as the "
            f"time or the treatment, or is in {option('ignore')}."
        )
    idle = dict.fromkeys(identifiers, "identifies rows")
    idle |= {name: "is constant" for name, column in X.items() if column.nunique(dropna=False) < 2}
    if covariates is None and ignore is None and set(X) - set(idle):
        raise InputError(_question(X, outcome, doubts | idle))
    takes_all = covariates is None or "all" in special
    unused = {name: _UNCHOSEN for name in X if name in ignored or not (takes_all or name in named)}
    unused = {name: (idle | unused)[name] for name in X if name in idle or name in unused}
    names = [name for name in X if name not in unused]
    # All problems are listed at once, so that the user need not find them one run at a time.
    problems = {name: doubts[name] for name in names if name in doubts and name not in named}
    if problems := problems | _unusable(X[names], outcome):
        lines = [f"  {name!r} {reason}." for name, reason in problems.items()]
        advice = f"To leave them out: {option('ignore', [*ignored, *problems])}"
        if not takes_all:
            advice = f"Correct them, or leave them out of {option('covariates')}."
        elif any(reason == doubts.get(name) for name, reason in problems.items()):
            advice += (
                "\nIf one was known before treatment began, name it, as in "
                f"{option('covariates', 'all,NAME')}"
            )
        raise InputError("\n".join(["These columns cannot be adjusted for as they are:", *lines, advice]))
    return Choice(names, unused, {name: doubts[name] for name in names if name in doubts})


def _question(X: pd.DataFrame, outcome: SurvivalData, reasons: dict[str, str]) -> str:
    reasons = reasons | _unusable(X.drop(columns=list(reasons)), outcome)
    usable = [name for name in X if name not in reasons]
    lines = [
        "Say which columns to adjust for. Use only those that were known before treatment began.",
        "The checks cannot tell when a column was measured, so remove any later one from this line:",
        f"\n  {option('covariates', usable or 'none')}\n",
    ]
    if reasons:
        lines += ["Not in that line:", *(f"  {name!r} {reasons[name]}." for name in X if name in reasons)]
    return "\n".join(
        [*lines, f"To adjust for nothing, as a randomised trial allows: {option('covariates', 'none')}"]
    )


def _unusable(X: pd.DataFrame, outcome: SurvivalData) -> dict[str, str]:
    """The reason for each column that naming it does not overrule."""
    reasons = {name: unreadable(column) or _gives_away(column, outcome) for name, column in X.items()}
    return {name: reason for name, reason in reasons.items() if reason}


def _gives_away(column: pd.Series, outcome: SurvivalData) -> str:
    try:
        SurvivalData(column.to_frame(), outcome.treatment, outcome.time, outcome.event)
    except InputError:
        return "determines the treatment, so it leaves no comparable patients"
    return "repeats the outcome" if repeats_outcome(column, outcome) else ""


def unreadable(column: pd.Series) -> str:
    """Say why a covariate's values cannot be read, with the first row at fault. Empty if they can."""
    numbers = as_numbers(column)
    odd = column[column.notna().to_numpy() & ~np.isfinite(numbers)]
    if odd.empty:
        return ""
    example = f"such as {str(odd.iloc[0])!r} in row {odd.index[0]}"
    if column.dtype.kind == "f":
        return f"has an infinite value in row {odd.index[0]}"
    if holds_dates(column):
        return f"has dates, {example}, which could be day first or month first: write them as 2024-01-31"
    if odd.nunique() > 20 and as_labels(odd).str.fullmatch(WITH_UNIT).mean() > 0.9:
        return f"has numbers with a unit, {example}: keep only the numbers"
    # Most of a laboratory value may be below its limit, as in <0.1, and it is still no set of labels.
    are_signed = column.nunique() > 20 and as_labels(odd).str.fullmatch(r"\W*\d[\d.,]*\W*").mean() > 0.9
    if are_signed or column_kind(column) == "mixed":
        return (
            f"holds numbers, but also text, {example}: make it a number or, if it means unknown, see "
            f"{option('missing')}"
        )
    return ""


def remarks(data: SurvivalData, choice: Choice) -> list[str]:
    """Say which columns were left out unasked, and how those that could be misread were read."""
    found = [f"{name!r} was left out: it {why}." for name, why in choice.unused.items() if why != _UNCHOSEN]
    for name, column in data.X.select_dtypes("category").items():
        if len(levels := column.cat.categories) > 1:
            found.append(f"{name!r} was read as labels, with {len(levels)} levels.")
        if len({str(level).casefold() for level in levels}) < len(levels):
            found.append(f"Some levels of {name!r} differ only in letter case. They were kept apart.")
    counts = data.X.select_dtypes("number").nunique()
    if len(codes := counts.index[(counts > 2) & (counts <= MOST_CODES)]):
        found.append(
            f"Read as numbers: {listing(codes, 30)}. If any are labels with no order, see "
            f"{option('categorical')}."
        )
    return found


def ask_about_codes(
    table: pd.DataFrame,
    answers: Mapping[str, list[str]],
    reference: pd.DataFrame | None = None,
    repeated: bool = True,
) -> None:
    """Refuse numbers that look like codes for "unknown": far from the rest, and all nines or `repeated`.

    With `repeated`, so is a column's only negative value, such as -1. The rest are the column's own values,
    or those of the `reference`. A column is spared if an empty code among the user's `answers` says that it
    has none.
    """
    lines, entries = [], []
    for name, column in table.select_dtypes("number").items():
        if "" in answers.get(name, ()):
            continue
        numbers = as_numbers(column)
        rest = numbers if reference is None else as_numbers(reference[name])
        negative = _lone_negative(np.union1d(numbers, rest)) if repeated else np.nan
        usual = usual_range(rest[rest != negative])
        values, counts = np.unique(numbers[usual.wild(numbers) | (numbers == negative)], return_counts=True)
        if len(codes := values[is_missing_code(values) | (values == negative) | (repeated & (counts >= 3))]):
            text, rows = ",".join(f"{code:.15g}" for code in codes), np.isin(numbers, codes)
            more = f" and {rows.sum() - 1:,} more" if rows.sum() > 1 else ""
            lines.append(
                f"  {name!r} is {text} in row {table.index[rows.argmax()]}{more}, while the rest run from "
                f"{usual.low:g} to {usual.high:g}."
            )
            entries.append((name, text))
    if entries:
        raise InputError(
            "\n".join(
                [
                    "Do these values stand for unknown?",
                    *lines,
                    f"If so: {option('missing', [f'{name}={text}' for name, text in entries])}",
                    f"If they are real: {option('missing', [f'{name}=' for name, _ in entries])}",
                ]
            )
        )


def _lone_negative(distinct: Floats) -> float:
    """The one negative value among the sorted values of a count or a measurement, if it is whole, or NaN."""
    is_lone = (distinct < 0).sum() == 1 and (distinct >= 0).sum() > 5 and distinct[0] % 1 == 0
    return float(distinct[0]) if is_lone else np.nan
