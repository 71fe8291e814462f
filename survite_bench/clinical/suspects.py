"""Columns that should not be adjusted for: identifiers, dates, weights, and what happened after baseline.

The checks read names and patterns. None can show that a column was known before treatment.
"""

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.clinical.names import GROUP, PATIENT, has_word, is_named
from survite_bench.core.columns import MOST_CODES, as_labels, as_numbers, is_identifier
from survite_bench.core.data import SurvivalData

WITH_UNIT = r"-?\d[\d.,]*\s*[^\W\d][^\d]*"
_IDENTIFIER = rf"(.* )?({PATIENT})|(study|row|seq) ?(id|no|num|number|names)|row|index|unnamed 0"
_DATE_NAME = r"date|dob|dod|(rand|trts|trte|start|end|dth|a)dtc?"
_DATE_TEXT = r"(\d{1,4}[-/. ]?([A-Za-z]{3,9})[-/., ]*\d{2,4}|\d{1,4}([-/.])\d\d?\3\d{1,4})([ T]\d.*)?"
_LATER = (
    r"([pdrem]|dm|id|lr)fs|dss|os|tt[pfer]|time to|relaps\w*|recur\w*|progress(ed|ion)?|deaths?|dth\w*|dead"
    r"|died|deceased|alive|mortality|surv(iv\w*)?|cens(or\w*)?|cnsr|evntdesc|follow\w*|fup?|fu(time|stat)"
    r"|respon(se|der|ded)|events?|outcomes?|vital status|^status$|discharg\w*|los|length of stay|readmi\w*"
    r"|adverse|toxicity|complications?|discontinu\w*|off ?trt|adherence|compliance|crossover|subsequent"
    r"|after|post(?! ?meno)(op\w*)?|(week|wk|month|visit|day) ?([2-9]|[1-9]\d+)$"
)
_EARLIER = r"prior|prev(ious)?|history|hx|baseline|pre|before|family"
_WEIGHT = r"s?ip[tc]?w|(ip|ps|att|ate|overlap|stabili[sz]ed|sampl\w*|survey|match\w*) ?(w|wt|weights?)"
# From one unit of time to another: weeks, months and years in days, and years in months.
_RATIOS = np.array([7, 365.25 / 12, 365.25, 12])
# A pattern counts only if chance alone would have broken it in at least this many rows.
_EXPECTED_ROWS = 15


def identifies_rows(column: pd.Series) -> bool:
    """Tell whether a column is row numbers, mostly unique text, or named like ``pidnum`` and varied."""
    values = column.dropna()
    distinct = values.nunique()
    if values.dtype.kind == "M" or (values.dtype.kind == "f" and (values % 1).any()):
        return False
    if is_named(str(column.name), _IDENTIFIER) and distinct > max(len(values) / 2, MOST_CODES):
        return True
    if values.dtype.kind == "O" and distinct > 20:
        text = as_labels(values)
        # Text with a number in it, such as '53 mm', is a measurement, and dates are dealt with as dates.
        if text.str.fullmatch(WITH_UNIT).all() or holds_dates(column):
            return False
        if distinct > len(values) / 2 and text.str.match(r"[^\W\d]").mean() > 0.5:
            return True
    return is_identifier(column)


def holds_dates(column: pd.Series) -> bool:
    """Tell whether a column holds dates, as such or as text in any spelling."""
    sample = column.dropna().head(200)
    is_text = column.dtype.kind == "O" and len(sample) > 0
    return column.dtype.kind == "M" or (is_text and sample.astype(str).str.fullmatch(_DATE_TEXT).mean() > 0.9)


def holds_numbered_labels(column: pd.Series) -> bool:
    """Tell whether a column's name says that its whole numbers are labels with no order, such as sites."""
    is_code = is_named(str(column.name), rf"(study )?({GROUP}|race|ethnicity)( (id|no|num|number|code))?")
    return is_code and column.dtype.kind in "iuf" and column.nunique() > 2 and not (column.dropna() % 1).any()


def suspects(X: pd.DataFrame, outcome: SurvivalData) -> dict[str, str]:
    """Return the reason for each column that looks like a date, a weight, the arm or a later event."""
    numbers = {name: as_numbers(X[name]) for name in X if _is_measurement(X[name])}
    other_times = {name: _as_other_time(values, outcome.time) for name, values in numbers.items()}
    earlier = {name: rows for name, rows in other_times.items() if rows is not None}
    reasons = {}
    for name, column in X.items():
        values = numbers.get(name)
        if repeats_outcome(column, outcome):
            reasons[name] = "repeats the outcome"
        elif holds_dates(column) or (has_word(name, _DATE_NAME) and column.nunique() > MOST_CODES):
            reasons[name] = "holds dates, which may tell of follow-up"
        elif values is not None and _are_date_numbers(values):
            reasons[name] = "looks like dates saved as numbers, which may tell of follow-up"
        elif has_word(name, _WEIGHT) or (values is not None and _are_weights(name, values, outcome)):
            reasons[name] = "looks like a weight, which reveals the arm (the analysis makes its own weights)"
        elif _arms_shared(column, outcome.treatment) < 0.1:
            reasons[name] = "all but gives away the arm, as a record of the treatment received would"
        elif name in earlier:
            reasons[name] = "looks like the time of another event: it keeps to one side of the follow-up time"
        elif has_word(name, _LATER) and not has_word(name, _EARLIER):
            reasons[name] = "is named like something that happened after treatment began"
        elif _follows_from(column, outcome.event, 0.02) or any(
            _follows_from(column, rows, 0.1) for rows in earlier.values()
        ):
            reasons[name] = "looks like the flag of another event: it has one value for all who had an event"
        elif _needs_follow_up(column, outcome.time):
            reasons[name] = "looks like a later measurement: nobody with a short follow-up has it"
    return reasons


def _is_measurement(column: pd.Series) -> bool:
    return column.dtype.kind in "iuf" and column.nunique() > MOST_CODES


def repeats_outcome(column: pd.Series, outcome: SurvivalData) -> bool:
    """Tell whether a column ranks patients as the time does, or its value or its blanks give the event."""
    column, event = column.reset_index(drop=True), pd.Series(outcome.event)
    # With fewer, an honest covariate could match by chance.
    has_both = min(event.sum(), (~event).sum()) >= 10
    if has_both and abs((column.isna() == event).mean() - 0.5) == 0.5:
        return True
    if _is_measurement(column):
        return bool(abs(column.astype(float).corr(pd.Series(outcome.time), method="spearman")) > 0.99)
    codes, levels = pd.factorize(column)
    return bool(has_both and len(levels) <= MOST_CODES and event.groupby(codes).nunique().max() == 1)


def _are_date_numbers(values: Floats) -> bool:
    """Whether the values could be days since 1900 (Excel) or 1960 (SAS, Stata), or be written as 20240131."""
    low, high = np.nanmin(values), np.nanmax(values)
    ranges = ((10_000, 26_000), (25_000, 50_000), (19_000_101, 21_001_231))
    return any(first <= low and high <= last for first, last in ranges) and not np.nansum(values % 1)


def _are_weights(name: str, values: Floats, outcome: SurvivalData) -> bool:
    """Whether the values are too small for a body's weight, or add up in each arm to the whole cohort."""
    if is_named(name, "w|sw|wts?|weights?"):
        return bool(np.nanmedian(values) < 10)
    totals = np.bincount(outcome.treatment, values) / len(values)
    return bool(values.min() >= 1 and (abs(totals - 1) < 0.1).all())


def _arms_shared(column: pd.Series, treatment: Integers) -> float:
    """The overlap of the arms' distributions: over a few labels, or on the two sides of the best cut."""
    codes, levels = pd.factorize(column, sort=_is_measurement(column))
    control, treated = (np.bincount(codes[treatment == arm] + 1, minlength=len(levels) + 1) for arm in (0, 1))
    gaps = control / control.sum() - treated / treated.sum()
    if _is_measurement(column):
        return float(1 - np.abs(gaps.cumsum()).max())
    return float(1 - gaps.clip(0).sum()) if len(levels) <= MOST_CODES else 1.0


def _as_other_time(values: Floats, time: Floats) -> Flags | None:
    """If the values keep to one side of the time, in some unit, the rows in which the two differ.

    A relapse is never seen after the last follow-up, and an unrelated measurement has no such bound.
    """
    for ratio in (1, *_RATIOS, *1 / _RATIOS):
        slack = 1e-9 * time if ratio == 1 else 0.015 * time + max(ratio, 1) / 2
        present = ~np.isnan(values)
        for sign in (1, -1):
            own, bound = sign * ratio * values[present], sign * time[present]
            beyond = np.sum(own > bound + slack[present])
            if beyond <= 0.03 * len(own):
                by_chance = np.searchsorted(np.sort(bound + slack[present]), own).sum() / len(own)
                if by_chance >= max(_EXPECTED_ROWS, len(own) / 10) and beyond <= 0.03 * by_chance:
                    return np.asarray(np.abs(ratio * values - time) > slack)
    return None


def _follows_from(column: pd.Series, rows: Flags, tolerance: float) -> bool:
    """Whether one of a flag's two values is all but absent from those rows."""
    codes, levels = pd.factorize(column, use_na_sentinel=False)
    if len(levels) != 2:
        return False
    by_chance = np.bincount(codes) * rows.mean()
    return bool(((by_chance >= _EXPECTED_ROWS) & (np.bincount(codes, rows) <= tolerance * by_chance)).any())


def _needs_follow_up(column: pd.Series, time: Floats) -> bool:
    present = column.notna().to_numpy()
    return bool(
        column.nunique() > 1 and np.sum(time < time[present].min()) * present.mean() >= _EXPECTED_ROWS
    )
