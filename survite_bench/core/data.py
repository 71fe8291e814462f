"""Observed survival data: the one place where it is validated."""

from __future__ import annotations

import copy
import math
from typing import Any

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats, Integers, Rows
from survite_bench.core.errors import InputError, listing

ARMS = ("control", "treated")
_OUTCOMES = ("treatment", "time", "event", "competing")
_FLAG_WORDS = {"0": 0, "0.0": 0, "false": 0, "no": 0, "1": 1, "1.0": 1, "true": 1, "yes": 1}


class SurvivalData:
    """Covariates, treatment and a right-censored time for each patient.

    Parameters
    ----------
    X : DataFrame or array of shape (n, p)
        Baseline covariates, unscaled. Text and missing values are allowed. An array's columns
        are named ``x1`` to ``xp``.
    treatment : array of shape (n,)
        1 for treated and 0 for control. True/false and yes/no work too.
    time : array of shape (n,)
        Time to the event or to censoring, in any unit. Zero is allowed.
    event : array of shape (n,)
        1 if the event of interest was seen, and otherwise 0. True/false and yes/no work too.
    competing : array of shape (n,), optional
        1 if another event ended follow-up and rules out the event of interest, as a death rules out a
        relapse. A row with neither event is censored.

    Raises
    ------
    InputError
        If a treatment, time or event is missing or unreadable, an arm has no event, or one covariate
        determines the treatment.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [61, 70, 70, None]})
    >>> SurvivalData(X, treatment=[0, 0, 1, 1], time=[5, 8, 9, 12], event=["yes", "no", "yes", "no"])
    SurvivalData(4 patients, 1 covariates, 2 treated, 2 events)
    """

    X: pd.DataFrame
    treatment: Integers
    time: Floats
    event: Flags
    competing: Flags

    def __init__(self, X: Any, treatment: Any, time: Any, event: Any, competing: Any = None) -> None:
        self.X = as_frame(X)
        competing = np.zeros(len(self.X), bool) if competing is None else competing
        columns = _aligned(X, len(self.X), treatment=treatment, time=time, event=event, competing=competing)
        self.treatment = as_flags(
            columns["treatment"],
            "treatment",
            "Which is the control, and which the treated arm? Code them 0 and 1.",
        ).astype(np.int64)
        self.time = _as_times(columns["time"])
        self.event = as_flags(
            columns["event"], "event", "Which one is the event? Code it 1, and censoring 0."
        )
        self.competing = as_flags(
            columns["competing"], "competing", "Which one is the competing event? Code it 1, and the rest 0."
        )
        _refuse_rows(
            columns["competing"],
            self.event & self.competing,
            "Only the event that came first may be marked, but event and competing are both set",
        )
        self.require_events()
        _refuse_determined_treatment(self.X, self.treatment)

    def __len__(self) -> int:
        return len(self.time)

    def __repr__(self) -> str:
        competing = f", {self.competing.sum()} competing events" if self.competing.any() else ""
        return (
            f"SurvivalData({len(self)} patients, {self.X.shape[1]} covariates, "
            f"{self.treatment.sum()} treated, {self.event.sum()} events{competing})"
        )

    def take(self, rows: Rows) -> SurvivalData:
        """Copy some rows. The copy is not validated again, so it may lack an arm."""
        positions = np.arange(len(self))[rows]
        columns = {name: getattr(self, name)[positions] for name in _OUTCOMES}
        return self.replace(X=self.X.take(positions).reset_index(drop=True), **columns)

    def join(self, other: SurvivalData) -> SurvivalData:
        """Copy these rows, followed by those of `other`."""
        columns = {name: np.concatenate([getattr(self, name), getattr(other, name)]) for name in _OUTCOMES}
        return self.replace(X=pd.concat([self.X, other.X], ignore_index=True), **columns)

    def replace(self, **attributes: Any) -> SurvivalData:
        """Give the same patients with some attributes replaced. They are not validated."""
        changed = copy.copy(self)
        vars(changed).update(attributes)
        return changed

    def cause_specific(self) -> SurvivalData:
        """Count the competing event as censoring, as a model of one cause's hazard does."""
        return self.replace(competing=np.zeros_like(self.competing))

    def other_cause(self) -> SurvivalData:
        """Exchange the event of interest and the competing event."""
        return self.replace(event=self.competing, competing=self.event)

    def any_event(self) -> SurvivalData:
        """Count whichever event came first as the event."""
        return self.cause_specific().replace(event=~self.censored)

    @property
    def censored(self) -> Flags:
        """Whether follow-up ended with neither event."""
        return ~(self.event | self.competing)

    @property
    def positive_time(self) -> Floats:
        """Times for models of log time: a zero counts as half the smallest positive time."""
        return np.where(self.time > 0, self.time, self.time[self.time > 0].min() / 2)

    def followed_until(self, share: float) -> float:
        """Find the last time, rounded down to two digits, at which `share` of each arm is still followed.

        Examples
        --------
        >>> SurvivalData([[1]] * 4, [0, 0, 1, 1], [365, 900, 428, 800], [1, 0, 1, 0]).followed_until(0.75)
        360.0
        """
        last = min(np.quantile(self.time[self.treatment == arm], 1 - share, method="lower") for arm in (0, 1))
        if last == 0:
            return 0.0
        digits = 1 - math.floor(math.log10(last))
        return min(round(math.floor(round(last * 10.0**digits, 9)) / 10.0**digits, digits), float(last))

    def require_events(self) -> None:
        """Raise unless both arms have an event, without which no effect can be estimated."""
        for arm, name in enumerate(ARMS):
            if not (self.treatment == arm).any():
                raise InputError(f"The {name} arm (treatment = {arm}) has no patients.")
        silent = [name for arm, name in enumerate(ARMS) if not self.event[self.treatment == arm].any()]
        if silent:
            raise InputError(
                f"There are no events in the {' arm or the '.join(silent)} arm. "
                "In the event column, 1 means event and 0 means censored."
            )


def as_frame(X: Any) -> pd.DataFrame:
    """Copy covariates into a DataFrame with text column names and rows numbered from 0."""
    if not isinstance(X, pd.DataFrame):
        if np.ndim(X) != 2:
            raise InputError(f"X must be a table with a row for each patient, not of shape {np.shape(X)}.")
        X = pd.DataFrame(X).infer_objects()
        X.columns = [f"x{position + 1}" for position in range(X.shape[1])]
    frame = X.reset_index(drop=True)
    frame.columns = frame.columns.map(str)
    if frame.columns.has_duplicates:
        repeated = frame.columns[frame.columns.duplicated()].unique()
        raise InputError(f"More than one covariate is named {listing(repeated)}. Rename them.")
    for name, dtype in frame.dtypes.items():
        if isinstance(dtype, pd.ArrowDtype):
            # Arrow's columns lack some of the arithmetic that checks them.
            import pyarrow as pa

            frame[name] = pa.array(frame[name]).to_pandas(date_as_object=False)
        elif dtype.kind == "O" and pd.api.types.infer_dtype(frame[name]) in ("date", "datetime"):
            # Python's own dates, as databases give them, would otherwise be labels.
            frame[name] = pd.to_datetime(frame[name], errors="coerce", utc=True).dt.tz_localize(None)
    return frame


def with_names(X: Any, names: pd.Index) -> pd.DataFrame:
    """Copy covariates as `as_frame` does, but give an array's columns the training columns' `names`."""
    frame = as_frame(X)
    if not isinstance(X, pd.DataFrame):
        if frame.shape[1] != len(names):
            raise InputError(f"X has {frame.shape[1]} columns, but training had {len(names)}.")
        frame.columns = names
    return frame


def as_flags(values: pd.Series, name: str, question: str) -> Flags:
    """Read 0/1, true/false or yes/no in any case. Other codes get `question`, never a guess."""
    _refuse_rows(values, values.isna().to_numpy(), f"{name} is missing")
    codes, levels = pd.factorize(values)
    words = [str(level).strip().lower() for level in levels]
    if not set(words) <= _FLAG_WORDS.keys():
        raise InputError(f"{name} has the values {listing(sorted(map(str, levels)))}. {question}")
    return np.array([_FLAG_WORDS[word] for word in words], dtype=bool)[codes]


def _aligned(X: Any, length: int, **columns: Any) -> dict[str, pd.Series]:
    """Check that the columns describe the same patients in the same order."""
    indexes = [each.index for each in (X, *columns.values()) if isinstance(each, pd.Series | pd.DataFrame)]
    for name, values in columns.items():
        if np.shape(values) != (length,):
            raise InputError(f"X has {length} rows, but {name} has shape {np.shape(values)}.")
    if any(not index.equals(indexes[0]) for index in indexes):
        raise InputError(
            "X and the other columns have different pandas indexes, so their rows may not match. "
            "Take them from one table, or pass arrays."
        )
    index = indexes[0] if indexes else None
    return {name: pd.Series(values, index=index) for name, values in columns.items()}


def _as_times(values: pd.Series) -> Floats:
    if values.dtype.kind in "mM":
        raise InputError("time holds dates or durations. Give numbers, such as days since treatment.")
    _refuse_rows(values, values.isna().to_numpy(), "time is missing")
    time = pd.to_numeric(values, errors="coerce").to_numpy(dtype=float, na_value=np.nan, copy=True)
    _refuse_rows(values, ~np.isfinite(time), "time is not a finite number")
    _refuse_rows(values, time < 0, "time is negative")
    if len(time) and not time.any():
        raise InputError("Every time is 0, so there is no follow-up.")
    return time


def _refuse_rows(values: pd.Series, bad: Flags, problem: str) -> None:
    if bad.any():
        first = int(bad.argmax())
        others = f" and {bad.sum() - 1} more" if bad.sum() > 1 else ""
        raise InputError(f"{problem} in row {values.index[first]} ({values.iloc[first]}){others}.")


def _refuse_determined_treatment(X: pd.DataFrame, treatment: Integers) -> None:
    # The first rows show overlap in almost every column, so a large table is rarely read in full.
    head = 2000
    both_arms_in_head = len(np.unique(treatment[:head])) == 2
    for name, column in X.items():
        if both_arms_in_head and _overlap_seen(column.iloc[:head], treatment[:head]):
            continue
        if not _overlap_seen(column, treatment) and _beyond_chance(column, treatment):
            raise InputError(
                f"The covariate {name!r} determines the treatment, so the arms have no comparable "
                "patients. Leave it out."
            )


def _overlap_seen(column: pd.Series, treatment: Integers) -> bool:
    """Tell whether the arms share a level or, for a measurement with many values, part of a range."""
    is_ordered = column.dtype.kind in "iufM"
    codes, levels = pd.factorize(column, sort=is_ordered)
    # A blank has the code -1. In a tick box, it is the second level.
    known = (codes >= 0) | (len(levels) < 2)
    control, treated = (codes[known & (treatment == arm)] for arm in (0, 1))
    if is_ordered and len(levels) > 10 and len(control) and len(treated):
        return bool(control.min() <= treated.max() and treated.min() <= control.max())
    return bool(np.isin(control, treated).any())


def _beyond_chance(column: pd.Series, treatment: Integers) -> bool:
    """Tell whether this column would almost never separate random arms, as it may if few rows have it."""
    groups = 2 if column.dtype.kind in "iufM" and column.nunique() > 10 else column.nunique() + 1
    log_odds_against = _log_assignments(treatment) - _log_assignments(treatment[column.isna().to_numpy()])
    return bool(log_odds_against - groups * math.log(2) > math.log(1e7))


def _log_assignments(treatment: Integers) -> float:
    """The log of the number of ways to choose that many treated among these patients."""
    n, treated = len(treatment), int(treatment.sum())
    return math.lgamma(n + 1) - math.lgamma(treated + 1) - math.lgamma(n - treated + 1)
