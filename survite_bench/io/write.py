"""CSV files that are safe to open in a spreadsheet."""

from pathlib import Path
from typing import Any

import pandas as pd

from survite_bench.io.files import replacing

_FORMULA_STARTS = ("=", "+", "-", "@")


def write_csv(frame: pd.DataFrame, path: str | Path) -> None:
    """Write the columns as UTF-8, without the index. Numbers keep their full precision.

    Text that a spreadsheet would run as a formula gets a leading apostrophe, in headers and cells.
    """
    with replacing(path) as temporary:
        # With this line ending, a cell that holds either of its characters is quoted.
        spreadsheet_safe(frame).to_csv(temporary, index=False, encoding="utf-8", lineterminator="\r\n")


def spreadsheet_safe(frame: pd.DataFrame) -> pd.DataFrame:
    """Give the frame as `write_csv` writes it."""
    safe = frame.copy(deep=False)
    for position, dtype in enumerate(frame.dtypes):
        if dtype.kind not in "biufcmM":
            safe.isetitem(position, frame.iloc[:, position].astype(object).map(_inert))
    safe.columns = frame.columns.map(_inert)
    return safe


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.lstrip().startswith(_FORMULA_STARTS) else value
