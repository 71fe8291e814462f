"""Each file format as rows of text cells, which all go through the same steps afterwards."""

import csv
import io
import re
import warnings
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from survite_bench.core.errors import InputError, listing, option, unknown
from survite_bench.io.limits import require_size

_ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
_DIALECT_SAMPLE = 10_000
# Stands for the point in a number that a workbook stores as one. Unlike the marks in its cells of text, it
# says nothing of how the author writes numbers, and is never a separator of thousands.
STORED_POINT = "\u2396"


def text_rows(path: Path, notes: list[str]) -> tuple[Iterator[list[str]], str]:
    """Return the rows of a delimited file, and its delimiter."""
    from chardet import detect
    from clevercsv import Detector

    raw = path.read_bytes()
    lines = max(raw.count(b"\n"), raw.count(b"\r")) - 1
    require_size(rows=lines)
    # Left open, the search could take a short Western file for a Central European or Japanese one.
    encoding = detect(raw, max_bytes=len(raw) + 1, include_encodings=_ENCODINGS)["encoding"]
    if encoding is None or "\0" in (text := raw.decode(encoding)):
        raise InputError("It is not UTF-8, UTF-16 or Windows-1252 text. Save it as CSV in UTF-8.")
    if encoding == "Windows-1252" and not text.isascii():
        notes.append("The file is not UTF-8, and was read as Windows-1252.")
    start = re.match(r"(?:\s*#[^\r\n]*[\r\n])*", text).end()  # type: ignore[union-attr]
    dialect = Detector().detect(text[start : start + _DIALECT_SAMPLE], delimiters=[",", ";", "\t", "|"])
    delimiter = (dialect and dialect.delimiter) or ","
    return _records(text, delimiter), delimiter


def _records(text: str, delimiter: str) -> Iterator[list[str]]:
    # Strict, or a quote that is never closed would swallow the patients below it.
    reader = csv.reader(
        io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True, strict=True
    )
    count = 0
    try:
        for record in reader:
            count += 1
            yield record
    except csv.Error as error:
        raise InputError(f"Row {count + 1} has a misplaced or unclosed quote ({error}).") from None


def workbook_rows(path: Path, sheet: str | None) -> Iterator[list[str]]:
    """Yield the rows of the named sheet, or of the only visible sheet that holds a table."""
    from openpyxl import load_workbook

    with ZipFile(path) as archive:
        require_size(size=sum(member.file_size for member in archive.infolist()))
    with warnings.catch_warnings():
        # It warns of styles and extensions that it would lose on saving, and nothing is saved.
        warnings.filterwarnings("ignore", module="openpyxl")
        with closing(load_workbook(path, read_only=True, data_only=True)) as workbook:
            sheets = {each.title: each for each in workbook.worksheets}
            if sheet is None:
                sheet = _only_table(sheets)
            elif sheet not in sheets:
                raise unknown("sheet", sheet, sheets)
            yield from _cells(sheets[sheet])


def _cells(sheet: Any) -> Iterator[list[str]]:
    # Some programs record a sheet's size wrongly, which would cut the table short.
    sheet.reset_dimensions()
    for row in sheet.iter_rows(values_only=True):
        yield [
            "" if cell is None else str(cell).replace(".", STORED_POINT if isinstance(cell, float) else ".")
            for cell in row
        ]


def _only_table(sheets: dict[str, Any]) -> str:
    tables = [
        name
        for name, sheet in sheets.items()
        if sheet.sheet_state == "visible"
        and sum(sum(map(bool, row)) > 1 for row in islice(_cells(sheet), 100)) > 1
    ]
    if len(tables) > 1:
        raise InputError(
            f"The sheets {listing(tables)} each hold a table. Choose one with {option('sheet')}, "
            "or save it on its own."
        )
    return (tables or list(sheets))[0]
