"""The table of baseline characteristics, by arm."""

import numpy as np
import pandas as pd

from survite_bench.arrays import Integers
from survite_bench.core.columns import as_labels
from survite_bench.core.data import ARMS

MOST_LEVELS = 8
# Rarer labels are pooled, so that the page shows no text that belongs to one patient.
LEAST_IN_LEVEL = 5
_COLUMNS = [f"{arm}_{name}" for arm in ARMS for name in ("count", "share", "median", "q1", "q3")]


def baseline_table(X: pd.DataFrame, treatment: Integers) -> pd.DataFrame:
    """Describe each covariate in each arm: a measurement by its quartiles, and labels by their counts."""
    arms = {name: treatment == arm for arm, name in enumerate(ARMS)}
    rows: list[dict[str, object]] = []
    for name in X:
        column = as_calendar_numbers(X[name])
        levels = {}
        if column.dtype.kind in "iuf" and column.nunique() > 5:
            rows.append({"covariate": name, "level": ""})
            for arm, within in arms.items():
                quartiles = column[within].astype(float).quantile([0.5, 0.25, 0.75])
                rows[-1] |= dict(zip((f"{arm}_median", f"{arm}_q1", f"{arm}_q3"), quartiles, strict=True))
        else:
            counts = column.value_counts()
            common = (
                counts[counts >= (LEAST_IN_LEVEL if len(counts) > 2 else 1)].index[:MOST_LEVELS].sort_values()
            )
            for level, text in zip(common, as_labels(common.to_series()), strict=True):
                levels[text] = column.isin([level])
            levels["(other)"] = column.notna() & ~column.isin(common)
        for level, flags in (levels | {"(missing)": column.isna()}).items():
            if flags.any():
                control, treated = (flags[within] for within in arms.values())
                spread = np.sqrt((control.var() + treated.var()) / 2) or np.inf
                difference = abs(treated.mean() - control.mean()) / spread
                rows.append({"covariate": name, "level": level, "standardised_difference": difference})
                for arm, within in arms.items():
                    rows[-1] |= {
                        f"{arm}_count": np.sum(flags[within]),
                        f"{arm}_share": np.mean(flags[within]),
                    }
    return pd.DataFrame(rows, columns=["covariate", "level", *_COLUMNS, "standardised_difference"])


def as_calendar_numbers(column: pd.Series) -> pd.Series:
    """Return dates as their years and durations in days, and any other column as it is."""
    if column.dtype.kind == "M":
        return column.dt.year
    return column / pd.Timedelta(days=1) if column.dtype.kind == "m" else column
