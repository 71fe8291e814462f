"""What a table's column holds (numbers, labels or identifiers), and which of its numbers are wild."""

import math
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats

ColumnKind = Literal["constant", "number", "label", "identifier", "mixed"]

# A column of numbers with more distinct values than this is a measurement, not a set of codes.
MOST_CODES = 10
MISSING_CODES = np.array(
    [9, 99, 99.9, 99.99, 999, 999.9, 999.99, 9999, 9999.9, *(10 ** np.arange(5, 13) - 1)]
)
# The least and the most that a fence lies out, as a multiple of the spread of the usual values.
FENCE_MULTIPLES = (2.0, 20.0)
CODE_FENCE_MULTIPLE = 1.5
# Up to three distinct values this far out are codes, such as 888, however many rows have them.
REMOTE_MULTIPLE = 100
# With fewer other values than this, a 9 or a 99 is as likely to be real.
FEWEST_VALUES = 8


def column_kind(column: pd.Series) -> ColumnKind:
    """Say what a column holds, leaving its missing values aside.

    Returns
    -------
    "constant"
        One value, or none.
    "identifier"
        See `is_identifier`.
    "number"
        Numbers, flags, dates, or text that is all numbers.
    "mixed"
        A measurement in which up to half of the entries are text, such as ``<5``.
    "label"
        Other text, and pandas categories even if they are numbered.

    Examples
    --------
    >>> [column_kind(pd.Series(values)) for values in ([1, 2.5], ["1", "2"], ["I", "II"], ["yes", None])]
    ['number', 'number', 'label', 'constant']
    """
    numbers = as_numbers(column)
    text = is_text(column, numbers)
    numbers = numbers[~np.isnan(numbers)]
    if not text.any() and not isinstance(column.dtype, pd.CategoricalDtype):
        if not len(numbers) or math.isclose(numbers.min(), numbers.max(), rel_tol=1e-14):
            return "constant"
        return "identifier" if _are_row_numbers(numbers) else "number"
    if as_labels(column).nunique() < 2:
        return "constant"
    if 0 < text.sum() <= len(numbers) and len(np.unique(numbers)) > MOST_CODES:
        return "mixed"
    return "identifier" if is_identifier(column) else "label"


def is_identifier(column: pd.Series) -> bool:
    """Tell whether a column of 20 values or more is unique text, or row numbers in any order."""
    present = column.dropna()
    if len(present) < 20 or not present.is_unique:
        return False
    numbers = as_numbers(present)
    return bool(np.isnan(numbers).mean() > 0.5) or _are_row_numbers(numbers)


def as_numbers(column: pd.Series) -> Floats:
    """Read a column as floats, with dates and durations in days, and NaN for text and missing values."""
    if column.dtype.kind == "M":
        column = column.dt.tz_localize(None) - pd.Timestamp(0)
    if column.dtype.kind == "m":
        column = column / pd.Timedelta(days=1)
    if column.dtype.kind not in "biuf":
        codes, levels = pd.factorize(column, use_na_sentinel=False)
        return np.asarray(pd.to_numeric(pd.Series(levels, dtype=object), errors="coerce").array, float)[codes]
    return np.asarray(column.array, dtype=float)


def as_labels(column: pd.Series) -> pd.Series:
    """Read a column as text, with blanks missing. The codes 2 and 2.0 are the same label."""
    codes, levels = pd.factorize(column)
    text = pd.Series(levels).astype(str).str.strip().str.replace(r"^(-?\d+)\.0$", r"\1", regex=True)
    return pd.Series(text.mask(text == "").array.take(codes, allow_fill=True), column.index, name=column.name)


def commonest_first(labels: pd.Series) -> pd.Series:
    """Count each label, from the commonest. Ties go in alphabetical order, and not in that of the rows."""
    return labels.value_counts().sort_index().sort_values(ascending=False, kind="stable")


def is_text(column: pd.Series, numbers: Floats) -> Flags:
    """Tell which entries are neither blank nor numbers, given the column `as_numbers`."""
    if column.dtype.kind in "biufmM":
        return np.zeros(len(column), dtype=bool)
    return np.isnan(numbers) & as_labels(column).notna().to_numpy()


def is_missing_code(numbers: Floats) -> Flags:
    """Tell which numbers are spelt as codes for "unknown" often are: all nines, such as 999 or -99."""
    sizes = np.abs(numbers)
    return MISSING_CODES.take(np.searchsorted(MISSING_CODES, sizes), mode="clip") == sizes


class UsualRange(NamedTuple):
    """Where a column's usual values lie, as found by `usual_range`.

    Attributes
    ----------
    low, high, median : float
        The smallest, the largest and the median of the usual values.
    fences : pair of float
        A value outside these is wild.
    code_fences : pair of float
        The narrower fences for values such as 999; see `is_missing_code`.
    """

    low: float
    high: float
    median: float
    fences: tuple[float, float] = (-math.inf, math.inf)
    code_fences: tuple[float, float] = (-math.inf, math.inf)

    def wild(self, numbers: Floats) -> Flags:
        """Tell which numbers are wild. NaN is not."""
        wild = (numbers < self.code_fences[0]) | (numbers > self.code_fences[1])
        if wild.any():
            far = numbers[wild]
            wild[wild] = (far < self.fences[0]) | (far > self.fences[1]) | is_missing_code(far)
        return wild


def usual_range(numbers: Floats) -> UsualRange:
    """Find the range of a column's usual values, apart from slips of typing and codes such as 999.

    Values are wild when a wide gap cuts a minority of them off from the rest. They must lie at least twice
    as far out as the last usual value, measured from the other end of the usual values. The heavier the
    usual values' own tail, by Hill's index, the higher that multiple, up to 20: so a skewed laboratory value
    keeps its long tail. For a value that is all nines, a multiple of 1.5 is enough, and so is a minus sign
    in a column that has no other. Up to three distinct values 100 times as far out are wild even as a
    majority. A column with two distinct values has no wild ones.

    References
    ----------
    Hill (1975). A simple general approach to inference about the tail of a distribution. Annals of
    Statistics 3, 1163-1174.

    Examples
    --------
    >>> ages = np.array([*range(40, 90), 999.0])
    >>> usual = usual_range(ages)
    >>> usual.high, ages[usual.wild(ages)]
    (89.0, array([999.]))
    """
    values = np.sort(numbers[np.isfinite(numbers)])
    if not len(values) or values[0] == values[-1]:
        only = float(values[0]) if len(values) else math.nan
        return UsualRange(only, only, only)
    usual = values[~is_missing_code(values)]
    if len(usual) < FEWEST_VALUES or usual[0] == usual[-1]:
        usual = values
    # Wild values at one end can hide those at the other, so both ends are trimmed until neither moves.
    while True:
        stop, high_fence, high_code_fence = _upper_end(usual)
        kept, low_fence, low_code_fence = _upper_end(-usual[stop - 1 :: -1])
        if kept == len(usual):
            break
        usual = usual[stop - kept : stop]
    low_code_fence = min(low_code_fence, 0.0) if usual[0] >= 0 else low_code_fence
    found = UsualRange(0.0, 0.0, 0.0, (-low_fence, high_fence), (-low_code_fence, high_code_fence))
    values = values[~found.wild(values)]
    median = (values[(len(values) - 1) // 2] + values[len(values) // 2]) / 2
    return found._replace(low=float(values[0]), high=float(values[-1]), median=float(median))


def _upper_end(values: Floats) -> tuple[int, float, float]:
    """Count the sorted values that lie below the first wide gap, and give their fence and code fence."""
    steps = values[1:] - values[:-1]
    starts = np.flatnonzero(steps) + 1
    # Distances run from the tenth percentile of the distinct values, which a repeated code does not move.
    origin = values[starts[len(starts) // 10] - 1]
    distances = values - origin

    def fences(stop: int) -> tuple[float, float]:
        tail = distances[max(stop - max(10, stop // 20), 0) : stop]
        tail = np.log(tail[tail > 0])
        hill_index = tail.sum() / len(tail) - tail[0]
        least, most = FENCE_MULTIPLES
        multiple = max(least, math.exp(min(5 * hill_index, math.log(most))))
        # One more step of the column's grid leaves room for a 3 after counts of 0 and 1.
        spread = distances[stop - 1] + steps[starts[starts < stop] - 1].min()
        return float(origin + multiple * spread), float(origin + CODE_FENCE_MULTIPLE * spread)

    last = distances[starts - 1]
    for stop in starts[(last > 0) & (distances[starts] > FENCE_MULTIPLES[0] * last)]:
        are_codes = (starts >= stop).sum() <= 3 and distances[stop] > REMOTE_MULTIPLE * distances[stop - 1]
        if (are_codes or _is_minority(values, stop)) and values[stop] > fences(stop)[0]:
            return int(stop), *fences(stop)
    return len(values), *fences(len(values))


def _is_minority(values: Floats, stop: int) -> bool:
    """Tell whether the sorted values from `stop` on are too few to be a part of the column's own pattern."""
    beyond = len(values) - stop
    if beyond > len(values) / 3:
        return False
    counts = np.unique(values[:stop], return_counts=True)[1]
    # The commonest value is not counted, or every dose would be wild in a column that is mostly zeros.
    return bool(beyond <= (stop - counts.max()) / (2 if len(counts) > MOST_CODES else 5))


def _are_row_numbers(numbers: Floats) -> bool:
    if len(numbers) < 20 or numbers.max() - numbers.min() != len(numbers) - 1:
        return False
    return bool((np.diff(np.sort(numbers)) == 1).all())
