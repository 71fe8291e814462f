"""Columns that should not be adjusted for: identifiers, dates, weights, and what happened after baseline.

The checks read names and patterns. None can show that a column was known before treatment.
"""

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.clinical.chance import exclude, far_more, stays_below
from survite_bench.clinical.names import DEATH, EARLIER, GROUP, PATIENT, has_word, is_named
from survite_bench.clinical.times import conversions
from survite_bench.core.columns import MOST_CODES, as_labels, as_numbers, is_identifier
from survite_bench.core.data import SurvivalData

WITH_UNIT = r"-?\d[\d.,]*\s*[^\W\d][^\d]*"
_IDENTIFIER = rf"(.* )?({PATIENT})|(study|row|seq) ?(id|no|num|number|names)|row|index|unnamed 0"
_DATE_TEXT = r"(\d{1,4}[-/. ]?([A-Za-z]{3,9})[-/., ]*\d{2,4}|\d{1,4}([-/.])\d\d?\3\d{1,4})([ T]\d.*)?"
# Values alone cannot give away a later measurement, nor any outcome in a small table.
_LATER = (
    rf"{DEATH}|[pdre]fs|os|relaps\w*|recur\w*|progress(ed|ion)?|respon(se|der|ded)|outcomes?|adverse|toxicity"
    r"|complications?|discontinu\w*|reasons?|dc\w*reas\w*|off ?trt|trt ?dur\w*|los|length of stay|adherence"
    r"|compliance|crossover|readmi\w*|discharged|alive|surviv\w*|follow\w*|events?|subsequent|after"
    r"|post(?! ?meno)(op\w*)?|(week|wk|month|visit|day) ?([2-9]|[1-9]\d+)$"
)
_WEIGHT = r"s?ip[tc]?w|(ip|ps|att|ate|overlap|stabili[sz]ed|sampl\w*|survey|match\w*) ?(w|wt|weights?)"
# A pattern in times counts only if chance alone would have broken it in at least this many rows.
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


def other_times(X: pd.DataFrame, time: Floats) -> dict[str, Floats]:
    """Return, for each column that looks like the time of another event, the sign of its lead over `time`."""
    # R's NA is a NaN that makes NumPy warn.
    with np.errstate(invalid="ignore"):
        found = {name: _as_other_time(as_numbers(X[name]), time) for name in X if _is_measurement(X[name])}
    return {name: signs for name, signs in found.items() if signs is not None}


def suspects(X: pd.DataFrame, outcome: SurvivalData, times: dict[str, Floats]) -> dict[str, str]:
    """Return the reason for each column that looks like a date, a weight, the arm or an outcome.

    `times` are the `other_times`.
    """
    reasons = {name: _doubt(name, X[name], outcome, times) for name in X}
    return {name: reason for name, reason in reasons.items() if reason}


def _doubt(name: str, column: pd.Series, outcome: SurvivalData, times: dict[str, Floats]) -> str:
    values = as_numbers(column) if _is_measurement(column) else None
    if holds_dates(column) or (values is not None and _are_date_numbers(values)):
        return "holds dates, which may tell of follow-up"
    if has_word(name, _WEIGHT) or (values is not None and _are_weights(name, values, outcome)):
        return "looks like a weight, which reveals the arm (the analysis makes its own weights)"
    if _arms_shared(column, outcome.treatment) < 0.1:
        return "all but gives away the arm, as a record of the treatment received would"
    if name in times:
        return "looks like the time of another event: it ties with the follow-up, or keeps to one side of it"
    if values is not None and column.count() >= 40 and _rank_correlation(values, outcome.time) > 0.7:
        return "looks like a duration or a total dose: it grows with the follow-up"
    if has_word(name, _LATER) and not has_word(name, EARLIER):
        return "is named like something that happened after treatment began"
    codes, levels = pd.factorize(column, use_na_sentinel=False)
    parts = [codes == level for level in range(len(levels))] if len(levels) <= MOST_CODES else []
    if any(exclude(part, rows) for part in parts for rows in (outcome.event, ~outcome.event)):
        return "looks like another outcome: one of its values tells whether the event was seen"
    if len(parts) == 2 and any(_flags_time(parts, signs) for signs in times.values()):
        return "looks like the flag of another event: it goes with that event's time"
    if any(_needs_follow_up(part, outcome.time) for part in [column.notna().to_numpy(), *parts]):
        return "looks like a later record: nobody with a short follow-up has it, or one of its values"
    return ""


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
        return _rank_correlation(as_numbers(column), outcome.time) > 0.99
    codes, levels = pd.factorize(column)
    return bool(has_both and len(levels) <= MOST_CODES and event.groupby(codes).nunique().max() == 1)


def _rank_correlation(values: Floats, time: Floats) -> float:
    some = _some_present(values)
    return float(pd.DataFrame({0: values[some], 1: time[some]}).corr("spearman").iloc[0, 1])


def _some_present(values: Floats) -> Integers:
    """Up to 5,000 of the rows that have a value. More would slow a test, and not change it."""
    present = np.flatnonzero(~np.isnan(values))
    return present[:: len(present) // 5000 + 1]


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


def _as_other_time(values: Floats, time: Floats) -> Floats | None:
    """If the values tie with the time, or keep to one side of it in some unit, that side in each row.

    A relapse is never seen after the last follow-up, and without one its time is that of the follow-up.
    """
    some = _some_present(values)
    own, theirs = values[some], time[some]
    ordered, least = np.sort(theirs), max(_EXPECTED_ROWS, len(some) / 10)
    matches = np.searchsorted(ordered, own, "right") - np.searchsorted(ordered, own)
    ties = far_more(np.sum(own == theirs), matches.sum() / len(some))
    for ratio, slack in conversions(time):
        if ties or any(stays_below(s * ratio * own, s * theirs + slack[some], least) for s in (1, -1)):
            lead = ratio * values - time
            return np.asarray(np.sign(lead) * (np.abs(lead) > slack))
    return None


def _flags_time(parts: list[Flags], signs: Floats) -> bool:
    """Whether a flag has one value wherever another time is the shorter, the same, or the longer."""
    return any(exclude(part, signs == sign, 0.1) for part in parts for sign in (-1, 0, 1))


def _needs_follow_up(rows: Flags, time: Floats) -> bool:
    sooner = np.sum(time < time[rows].min()) if rows.any() else 0
    return bool(sooner >= len(time) / 20 and sooner * rows.mean() >= _EXPECTED_ROWS)
