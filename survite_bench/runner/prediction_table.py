"""Check a user's table of predictions against a study, and give each draw's part of it."""

import itertools
import unicodedata

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats
from survite_bench.core.errors import InputError, listing, option, unknown
from survite_bench.runner.draws import FIRST_ROW_NAME, Replicate
from survite_bench.studies.record import Manifest

_COUNTS = ["replicate", "row"]
_INTERVAL = ["lower", "upper"]
_CURVES = [f"survival_{arm}_{point}" for arm in ("control", "treated") for point in range(1, 17)]


class PredictionTable:
    """A method's predictions for the draws of a manifest. All that needs no draw is checked at once.

    `scenarios` and `replicates` are the whole study's: lines for its other draws are allowed, and not used.
    ``row`` holds the exported numbers, which tell one draw from another. It may hold positions in the draw
    instead if the caller has made the draws in Python, or if the table has the ``truth`` to check them by.
    Such a table `is_unchecked`, since draws that differ in a dial can have the same positions and truth.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        method: str,
        manifest: Manifest,
        scenarios: list[str],
        replicates: int,
        from_file: bool,
    ) -> None:
        table = _of_method(table.rename(columns=lambda name: str(name).strip().casefold()), method)
        wanted = [scenario.name for scenario in manifest.scenarios]
        if "scenario" not in table and len(wanted) == 1:
            table = table.assign(scenario=wanted[0])
        groups = [group for group in (_INTERVAL, _CURVES) if table.columns.isin(group).any()]
        columns = [*_COUNTS, "prediction", *itertools.chain(*groups)]
        if faulty := [name for name in ("scenario", *columns) if (table.columns == name).sum() != 1]:
            raise InputError(
                f"The predictions need one column named {listing(faulty, 4)}. "
                f"They have {listing(table.columns)}."
            )
        numbers = _numbers(table[columns])
        if (beyond := ~numbers["replicate"].between(0, replicates - 1)).any():
            raise InputError(
                f"The predictions have a replicate {numbers['replicate'][beyond].iloc[0]:g}, "
                f"but they go from 0 to {replicates - 1}."
            )
        names = _scenario_names(table["scenario"].astype(str), scenarios)
        if (table.columns == "truth").sum() == 1:
            numbers["truth"] = pd.to_numeric(table["truth"], errors="coerce")
        self._takes_positions = not from_file or "truth" in numbers
        self.is_unchecked = self._takes_positions and bool((numbers["row"] < FIRST_ROW_NAME).any())
        self._parts = dict(iter(numbers.groupby([names.to_numpy(), "replicate"])))

    def arrays(self, draw: Replicate) -> dict[str, Floats]:
        """Give one draw's predictions in the order of its test rows, as a method would return them."""
        scenario, replicate = draw.scenario.name, draw.replicate
        place = f"replicate {replicate} of {scenario!r}"
        if (table := self._parts.get((scenario, replicate))) is None:
            raise InputError(
                f"The predictions lack {place}. To score fewer draws, use {option('scenarios')} or "
                f"{option('replicates')}."
            )
        given = pd.Index(table["row"])
        by_position = self._takes_positions and given.max() < FIRST_ROW_NAME
        test_rows = draw.draw.test_rows if by_position else draw.row_names[draw.draw.test_rows]
        stale = InputError(
            f"The predictions for {place} were not made for today's draw of it. Its seed, a dial or the "
            "estimand has changed since the export, or `row` is not as exported. Export and predict again."
        )
        if not by_position and not given.isin(draw.row_names).any():
            raise stale
        problems = {
            "repeat rows": given[given.duplicated()].unique(),
            "have rows that are not test rows": given.difference(test_rows),
            "lack test rows": pd.Index(test_rows).difference(given),
        }
        for problem, rows in problems.items():
            if len(rows):
                raise InputError(
                    f"The predictions for {place} {problem}: "
                    f"{listing((f'{row:.0f}' for row in rows), 5)}. Give each exported test `row` once."
                )
        table = table.iloc[given.get_indexer(test_rows)]
        if by_position and "truth" in table:
            true = draw.truth.arrays["effect"]
            tolerance = 1e-4 * np.abs(np.nan_to_num(true)).max()
            if not np.allclose(table["truth"], true, atol=tolerance, equal_nan=True):
                raise stale
        arrays = {"effect": table["prediction"].to_numpy()}
        if "lower" in table:
            arrays["interval"] = table[_INTERVAL].to_numpy()
        if _CURVES[0] in table:
            arrays["survival"] = np.array(np.hsplit(table[_CURVES].to_numpy("f4"), 2))
        return arrays


def _of_method(table: pd.DataFrame, method: str) -> pd.DataFrame:
    """The method's lines, if the table has several methods, as `RunResult.predictions` does."""
    if (table.columns == "method").sum() != 1 or table["method"].nunique() < 2:
        return table
    methods = table["method"].astype(str)
    if not (methods == method).any():
        raise InputError(
            f"The predictions are of several methods: {listing(methods.unique())}. "
            f"Give one of them as {option('name')}."
        )
    return table[methods == method]


def _numbers(table: pd.DataFrame) -> pd.DataFrame:
    """The columns as floats, or an error that names the first line with an impossible value."""
    numbers = table.apply(pd.to_numeric, errors="coerce").astype(float)

    def refuse(is_bad: pd.Series, name: str, problem: str) -> None:
        if is_bad.any():
            first = int(is_bad.argmax())
            raise InputError(
                f"{name} is {problem} on {is_bad.sum()} of the table's lines, first on line "
                f"{table.index[first]} ({table[name].iloc[first]})."
            )

    for name, values in numbers.items():
        # Squares of anything larger would overflow when it is scored.
        refuse(~(values.abs() < 1e150) | (table[name].dtype.kind in "bmM"), name, "not a finite number")
        if name in _COUNTS:
            refuse(values != values.round(), name, "not a whole number")
        elif name in _CURVES:
            refuse(~values.between(-1e-6, 1 + 1e-6), name, "not a probability")
        elif name == "upper":
            refuse(numbers["lower"] > values, "lower", "above upper")
    return numbers


def _scenario_names(typed: pd.Series, scenarios: list[str]) -> pd.Series:
    """The study's name for each line's scenario, whatever a spreadsheet has done to its case and spaces."""

    def plain(name: str) -> str:
        return " ".join(unicodedata.normalize("NFC", name).removeprefix("'").split()).casefold()

    known = {plain(name): name for name in scenarios} | {name: name for name in scenarios}
    names = typed.map({text: known.get(text) or known.get(plain(text)) for text in typed.unique()})
    if names.isna().any():
        raise unknown("scenario in the predictions:", typed[names.isna()].iloc[0], scenarios)
    return names
