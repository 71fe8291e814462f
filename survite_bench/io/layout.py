"""Find the table among a file's rows: its header, and the rows that are records."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from unicodedata import normalize

import pyarrow as pa

from survite_bench.core.errors import InputError
from survite_bench.io.cells import is_missing
from survite_bench.io.formats import STORED_POINT
from survite_bench.io.limits import require_size

Row = tuple[int, list[str]]

_HEAD_ROWS = 60
_BLOCK_ROWS = 500
_NUMBER = re.compile(rf"[-+]?[\d.,{STORED_POINT}]*\d")
_SUMMARY = re.compile(r"((grand )?totals?|sum|mean|average):?", re.IGNORECASE)


def find_table(
    rows: Iterator[list[str]], ragged: bool, notes: list[str]
) -> tuple[list[str], list[pa.ChunkedArray], list[int]]:
    """Return the header, each column's text, and each record's row number as a spreadsheet shows it.

    `ragged` says that the format leaves out a row's last cells when they are empty, as workbooks do.
    """
    filled = ((at, row) for at, row in enumerate(map(_cleaned, rows), start=1) if any(row) and row != ["```"])
    head, commented = _head(filled)
    start = _header_position(head)
    header_number, header = head[start]
    header = [title.replace(STORED_POINT, ".") for title in header]
    if start or commented:
        notes.append(f"The header is in row {header_number}; the text above it was skipped.")
    if _is_units_row([row for _, row in head[start + 1 :]]):
        number, _ = head.pop(start + 1)
        notes.append(f"Row {number} was skipped: it holds units or a second header, and no patient.")
    if ragged:
        header = header + [""] * (max(len(row) for _, row in head[start:]) - len(header))
    require_size(columns=len(header))

    records = _records(chain(head[start + 1 :], filled), header, ragged, notes)
    numbers: list[int] = []
    blocks = []
    # Python's strings take ten times the room of Arrow's, so only a block of them is held at once.
    while block := list(islice(records, _BLOCK_ROWS)):
        numbers += [number for number, _ in block]
        require_size(len(numbers), len(header))
        blocks.append(
            [pa.array(cells, pa.string()) for cells in zip(*(row for _, row in block), strict=True)]
        )
    if not blocks:
        raise InputError("It has a header but no rows.")
    return header, [pa.chunked_array(parts) for parts in zip(*blocks, strict=True)], numbers


def _cleaned(row: list[str]) -> list[str]:
    # An accent may be stored apart from its letter, which would split one label into two.
    # So would a no-break space, from text that was copied from a web page.
    if not "".join(row).isascii():
        row = [normalize("NFC", cell).replace("\xa0", " ") for cell in row]
    return list(map(str.strip, row))


def _head(rows: Iterator[Row]) -> tuple[list[Row], bool]:
    """The first rows after any comment lines, and whether there were any."""
    comments: list[Row] = []
    head: list[Row] = []
    for row in rows:
        if not row[1][0].startswith("#"):
            head = [row, *islice(rows, _HEAD_ROWS - 1)]
            break
        comments = [*comments[-1:], row]
    # A header may start with the sign too, as in "#,age,sex". Then a record follows it.
    if comments and head and _number_count(head[0][1]) and len(comments[-1][1]) == len(head[0][1]):
        number, names = comments.pop()
        head.insert(0, (number, [names[0].lstrip("# ") or names[0], *names[1:]]))
    return head, bool(comments)


def _is_units_row(rows: list[list[str]]) -> bool:
    """Whether the first row has no number, and has words above columns of numbers, or only dashes."""
    if len(rows) < 3 or _number_count(rows[0]):
        return False
    above_numbers = [
        cell
        for position, cell in enumerate(rows[0])
        if not is_missing(cell) and not re.match(r"[<>]=? ?\d", cell)
        if 2 * _number_count([cell for row in rows[1:] for cell in row[position : position + 1]]) >= len(rows)
    ]
    return (
        all(map(is_missing, rows[0]))
        or len(above_numbers) > 1
        or any(cell[0] in "([" for cell in above_numbers)
    )


def _width(row: list[str]) -> int:
    return sum(map(bool, row))


def _number_count(row: list[str]) -> int:
    return sum(bool(_NUMBER.fullmatch(cell)) for cell in row)


def _header_position(head: list[Row]) -> int:
    """The first row that spans most of the table, unless fuller rows of names follow it."""
    if not head:
        raise InputError("It is empty.")
    widths = [_width(row) for _, row in head]
    start = next(position for position, width in enumerate(widths) if 2 * width > max(widths))
    while start + 1 < len(head) and not _number_count(head[start + 1][1]):
        if widths[start + 1] <= widths[start] + (not head[start][1][0]):
            break
        start += 1
    number, header = head[start]
    if _number_count(header) == _width(header):
        raise InputError(f"Row {number} holds only numbers. The table needs a header that names its columns.")
    return start


def _records(rows: Iterator[Row], header: list[str], ragged: bool, notes: list[str]) -> Iterator[Row]:
    """The rows as wide as the header, without repeated headers or what is written under the table."""
    width = len(header)
    repeats: list[int] = []
    short: list[int] = []
    # Rows that are a footer if no record follows them.
    pending: list[Row] = []
    summaries: Counter[str] = Counter()
    for number, row in rows:
        if len(row) > width and any(row[width:]):
            raise InputError(
                f"Row {number} has {len(row)} cells, but the header has {width}. "
                "Name every column, and put quotes round a cell that holds the delimiter."
            )
        pending.append((number, row))
        first = row[0] or next(filter(None, row))
        is_remark = width > 2 and " " in first and not any(row[1:])
        if _SUMMARY.fullmatch(first):
            summaries[first] += 1
        # A word that comes twice is a label, as in total against partial resection.
        if is_remark or summaries[first] == 1:
            continue
        for position, cells in pending:
            record = cells if len(cells) == width else cells[:width] + [""] * (width - len(cells))
            if record == header:
                repeats.append(position)
                continue
            if len(cells) < width and not ragged:
                short.append(position)
            yield position, record
        pending.clear()
    for numbers, what in (
        (repeats, "skipped for repeating the header"),
        (short, "shorter than the header, whose last cells count as missing"),
        ([number for number, _ in pending], "skipped as a total or a remark under the table"),
    ):
        if numbers:
            more = f" and {len(numbers) - 5} more" if len(numbers) > 5 else ""
            notes.append(f"Rows {what}: {', '.join(map(str, numbers[:5]))}{more}.")
