"""What the report's sections share: tables that explain themselves once exported.

A table's result is its second column, which is in view on a phone.
"""

from collections.abc import Sequence

import pandas as pd

from survite_bench.analysis import terms
from survite_bench.analysis.estimates import Estimates
from survite_bench.render.table import Column, Table

SHOWN = 20
INTERVAL = ("low", "high")


def effect_table(
    analysis: Estimates,
    name: str,
    caption: str,
    frame: pd.DataFrame,
    columns: Sequence[Column],
    note: str = "",
    layout: pd.DataFrame | None = None,
) -> Table:
    """Make a table of effects whose note, and whose CSV file, give the unit, the horizon and the interval."""
    frame = frame.assign(unit=terms.effect_unit(analysis), horizon=terms.horizon(analysis))
    words = terms.contrast(analysis)
    if "low" in frame:
        frame = frame.assign(interval="95% confidence")
        words += " Brackets are 95% confidence intervals."
    return Table(name, caption, frame, columns, f"{words} {note}".strip(), layout=layout)
