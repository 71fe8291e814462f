"""Read a user's table from a file."""

from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

import pandas as pd

from survite_bench.core.errors import InputError, option
from survite_bench.io.formats import text_rows, workbook_rows
from survite_bench.io.limits import require_size
from survite_bench.io.typed_formats import STATISTICAL_READERS, read_parquet, read_statistical

_OTHER_FORMATS = (".xls", ".xlsb", ".ods", ".sav", ".rds", ".rdata", ".json", ".gz", ".zip")


def read_table(path: str | Path) -> pd.DataFrame:
    """Read the table in a CSV, TSV, Excel, Parquet, Stata or SAS file, with rows numbered from 0."""
    return read_with_notes(path)[0].reset_index(drop=True)


def read_with_notes(
    path: str | Path, sheet: str | None = None, decimal: str | None = None
) -> tuple[pd.DataFrame, list[str]]:
    """Read a table, and say what was skipped or reinterpreted. Its index holds the file's row numbers.

    `sheet` chooses among a workbook's tables, and `decimal` is for numbers that do not show their mark.
    """
    if decimal not in (None, ".", ","):
        raise InputError(f"{option('decimal')} must be '.' or ',', not {decimal!r}.")
    path, suffix, notes = Path(path), Path(path).suffix.lower(), list[str]()
    try:
        if suffix in _OTHER_FORMATS:
            raise InputError("Save it as CSV, TSV, Excel (.xlsx) or Parquet.")
        require_size(size=path.stat().st_size)
        if suffix in (".parquet", ".pq", *STATISTICAL_READERS):
            frame = read_statistical(path) if suffix in STATISTICAL_READERS else read_parquet(path)
            require_size(*frame.shape)
            return frame.set_axis(pd.RangeIndex(1, len(frame) + 1)), notes
        return _read_cells(path, sheet, decimal, notes), notes
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None
    except InputError as error:
        raise InputError(f"Cannot read {path}. {error}") from None
    except (ValueError, LookupError, BadZipFile, ParseError) as error:
        raise InputError(f"Cannot read {path}. It is damaged, or not a {path.suffix} file: {error}") from None


def _read_cells(path: Path, sheet: str | None, decimal: str | None, notes: list[str]) -> pd.DataFrame:
    # Imported here, so that a module which only writes tables does not pay for Arrow's kernels.
    from survite_bench.io.cells import convert
    from survite_bench.io.layout import find_table

    is_workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    rows, delimiter = (workbook_rows(path, sheet), "") if is_workbook else text_rows(path, notes)
    header, texts, numbers = find_table(rows, is_workbook, notes)
    columns = {}
    for position, (title, text) in enumerate(zip(header, texts, strict=True), start=1):
        name = " ".join(title.split()) or f"column {position}"
        if not title and text.unique().to_pylist() == [""]:
            continue
        if name not in columns:
            columns[name] = text
        elif text.equals(columns[name]):
            notes.append(f"The second column named {name!r} was dropped: it duplicates the first.")
        else:
            raise InputError(f"Two different columns are named {name!r}. Rename one.")
    frame = pd.DataFrame(convert(columns, numbers, delimiter, decimal, notes))
    frame.index = pd.Index(numbers)
    return frame
