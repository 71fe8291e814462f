"""Read a user's table."""

import csv
import io
from pathlib import Path

import pandas as pd

from survite_bench.errors import InputError


def read_table(path: str | Path) -> pd.DataFrame:
    """Read a CSV, TSV, Excel or Parquet file."""
    from charset_normalizer import from_bytes

    path = Path(path)
    try:
        if path.suffix.lower() == ".parquet":
            return pd.read_parquet(path)
        if path.suffix.lower() == ".xlsx":
            return pd.read_excel(path)
        text = str(from_bytes(path.read_bytes()).best())
        dialect = csv.Sniffer().sniff(text[:20_000], delimiters=",;\t|")
        return pd.read_csv(io.StringIO(text), sep=dialect.delimiter, float_precision="round_trip")
    except (OSError, ValueError, csv.Error) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
