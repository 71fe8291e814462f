"""Turn columns of text into numbers, flags, dates or labels, without guessing at what is ambiguous."""

from collections.abc import Callable, Mapping

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from survite_bench.core.errors import InputError, listing, option
from survite_bench.io.formats import STORED_POINT

# Text that means "no value" in any column, and text that means it only among numbers: a "-" or an
# "unknown" among labels may be a level. "None" is never missing, as it may be an arm or a count of 0.
_MISSING = ["na", "n/a", "#n/a", "<na>", "nan", "null", ".", "#null!", "#div/0!", "#value!", "#ref!", "\\n"]
# cBioPortal and TCGA put theirs in brackets.
_MISSING += [
    f"[{words}]" for words in ("not available", "not applicable", "not evaluated", "unknown", "pending")
]
_MISSING_NUMBER = ["-", "--", "\u2013", "\u2014", "?", "n.a.", "nd", "missing", "unknown"]
_GROUPING = " '\u00a0\u202f\u2019"
_UNITS = "%$€£¥"
_OTHER_MARK = {".": ",", ",": "."}
_ISO_DATE = r"^\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?)?$"
# A float would lose the zeros of 007, or the last digits of a long record number.
_CODE = r"^(0\d+|-?\d{16,})$"


def convert(
    columns: Mapping[str, pa.ChunkedArray],
    rows: list[int],
    delimiter: str,
    decimal: str | None,
    notes: list[str],
) -> dict[str, pd.Series]:
    """Give each column its type. `rows` are row numbers for messages; a workbook has no `delimiter`."""
    # Each distinct text is read once.
    coded = {name: column.dictionary_encode().combine_chunks() for name, column in columns.items()}
    cells = {name: _without(_narrow(column.dictionary), _MISSING) for name, column in coded.items()}
    marks = _decimal_marks(
        cells, lambda name, at: rows[pc.index(coded[name].indices, at).as_py()], delimiter, decimal
    )
    converted, markers = {}, set()
    for name, column in coded.items():
        values = _typed(
            name, pc.replace_substring(cells[name], STORED_POINT, marks[name]), marks[name], notes
        )
        markers.update(column.dictionary.filter(pa.array(values.isna())).to_pylist())
        converted[name] = pd.Series(values.array.take(column.indices.to_numpy()))
    if commas := [name for name in columns if marks[name] == "," and converted[name].dtype.kind == "f"]:
        notes.append(f"Read with a decimal comma: {listing(commas)}.")
    if markers := markers - {""}:
        notes.append(f"Read as missing: {listing(sorted(markers))}.")
    return converted


def is_missing(cell: str) -> bool:
    """Tell whether a cell among numbers says that there is no value."""
    return cell.lower() in ("", *_MISSING, *_MISSING_NUMBER)


def _narrow(column: pa.Array) -> pa.Array:
    """East Asian keyboards type full-width digits and letters, which mean the same as ours."""
    is_wide = _matching(column, "^[ -~]*[\uff01-\uff5e][ -~\uff01-\uff5e]*$")
    return pc.if_else(is_wide, pc.utf8_normalize(column, "NFKC"), column) if _count(is_wide) else column


def _without(column: pa.Array, markers: list[str]) -> pa.Array:
    return pc.if_else(pc.is_in(pc.utf8_lower(column), pa.array(["", *markers])), None, column)


def _matching(column: pa.Array, pattern: str) -> pa.Array:
    return pc.fill_null(pc.match_substring_regex(column, pattern), False)


def _count(flags: pa.Array) -> int:
    return int(pc.sum(flags, min_count=0).as_py())


def _is_number(column: pa.Array, mark: str) -> pa.Array:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}{_GROUPING}]\d{{3}})+)"
    number = rf"({whole}([{mark}]\d*)?|[{mark}]\d+)([eE][-+]?\d+)?"
    unit = f"([{_GROUPING}]?[{_UNITS}][{_GROUPING}]?)?"
    return _matching(column, f"^[-+\u2212]?{unit}{number}{unit}$")


def _decimal_marks(
    columns: Mapping[str, pa.Array], row_of: Callable[[str, int], int], delimiter: str, decimal: str | None
) -> dict[str, str]:
    """Each column's decimal mark. One of only values such as 1,234 follows the rest of the file."""
    shown: dict[str, str] = {}
    doubtful: dict[str, int] = {}
    for name, column in columns.items():
        point, comma = (_is_number(column, mark) for mark in ".,")
        only = {".": pc.and_not(point, comma), ",": pc.and_not(comma, point)}
        if _count(only["."]) or _count(only[","]):
            shown[name] = max(only, key=lambda mark: _count(only[mark]))
        elif (first := pc.index(pc.and_(point, _matching(column, "[.,]")), True).as_py()) >= 0:
            doubtful[name] = first
    evidence = {decimal} if decimal else set(shown.values())
    marks = dict.fromkeys(columns, ".") | shown
    for name, first in doubtful.items():
        value = columns[name][first].as_py()
        if len(evidence) == 1:
            (marks[name],) = evidence
        elif "," in value or delimiter in (";", ""):
            raise InputError(
                f"{value!r} in row {row_of(name, first)} of {name!r} may be a decimal or a number in the "
                f"thousands. Give the decimal mark with {option('decimal', '.')} or {option('decimal', ',')}"
            )
    return marks


def _typed(name: str, column: pa.Array, mark: str, notes: list[str]) -> pd.Series:
    present = len(column) - column.null_count
    lower = pc.utf8_lower(column)
    if present and _count(pc.is_in(lower, pa.array(["true", "false"]))) == present:
        return pc.equal(lower, "true").to_pandas().astype("boolean")
    if present and _count(_matching(column, _ISO_DATE)) == present:
        dates = pd.to_datetime(column.to_pandas(), format="ISO8601", errors="coerce")
        if dates.count() == present:
            return dates

    is_number = _is_number(column, mark)
    sparse = _without(column, _MISSING_NUMBER)
    numbers, values = _count(is_number), len(sparse) - sparse.null_count
    if 2 * numbers < values or (present and not numbers):
        return column.to_pandas()
    units = [unit for unit in _UNITS if _count(pc.and_(is_number, pc.match_substring(column, unit)))]
    if units:
        # 12% beside 0.12, or dollars beside euros, are not on one scale.
        if len(units) > 1 or _count(pc.match_substring(column, units[0])) < numbers:
            raise InputError(f"Only some numbers in {name!r} have the sign {units[0]}. Give them one unit.")
        notes.append(f"{name!r} was read as numbers, without the sign {units[0]}.")
    plain = pc.replace_substring_regex(sparse, f"[{_OTHER_MARK[mark]}{_GROUPING}{_UNITS}]|^[+]", "")
    plain = pc.replace_substring(pc.replace_substring(plain, mark, "."), "\u2212", "-")
    if numbers < values or _count(_matching(plain, _CODE)):
        # Still text, but with its numbers spelt in one way, so that a later message names only the rest.
        return pc.if_else(is_number, plain, sparse).to_pandas()
    if _count(_matching(plain, "[.eE]")):
        return plain.cast(pa.float64()).to_pandas()
    return plain.cast(pa.int64()).to_pandas()
