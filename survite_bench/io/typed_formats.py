"""Formats that store each column's type: Parquet, Stata and SAS."""

from pathlib import Path

import numpy as np
import pandas as pd

from survite_bench.core.errors import InputError
from survite_bench.io.limits import require_size

STATISTICAL_READERS = {".dta": "read_dta", ".sas7bdat": "read_sas7bdat", ".xpt": "read_xport"}


def read_parquet(path: Path) -> pd.DataFrame:
    """Read a Parquet file. An index that has a name becomes a column."""
    from pyarrow.parquet import ParquetFile

    with ParquetFile(path) as file:
        require_size(file.metadata.num_rows, file.metadata.num_columns)
        frame = file.read().to_pandas(date_as_object=False)
    return frame.reset_index(drop=not any(frame.index.names))


def read_statistical(path: Path) -> pd.DataFrame:
    """Read a Stata or SAS file. A column takes its value labels if every value has one."""
    import pyreadstat

    is_transport = path.suffix.lower() == ".xpt"
    if is_transport and (tables := path.read_bytes().count(b"HEADER RECORD*******MEMB")) > 1:
        raise InputError(f"It holds {tables} tables. Export the patients' table on its own.")
    read = getattr(pyreadstat, STATISTICAL_READERS[path.suffix.lower()])
    try:
        # A transport file does not record its encoding.
        frame, about = read(path, dates_as_pandas_datetime=True, encoding="cp1252" if is_transport else None)
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError) as error:
        raise ValueError(error) from None
    # These programs write missing text as an empty string.
    for name, column in frame.select_dtypes(object).items():
        frame[name] = [np.nan if cell == "" else cell for cell in column]
    for name, labels in about.variable_value_labels.items():
        # A measurement may have a label on a few values only, such as 999. It is still a column of numbers.
        if frame[name].dropna().isin(labels).all():
            frame[name] = pd.Categorical(frame[name].map(labels), list(dict.fromkeys(labels.values())))
    return frame
