"""The shared step from raw covariates to a matrix: encode, drop constants and duplicates, standardise."""

import warnings
from collections.abc import Iterable
from typing import Any, Self

import numpy as np
import pandas as pd
from scipy.special import ndtri

from survite_bench.arrays import Floats
from survite_bench.core.columns import as_labels, as_numbers, column_kind, is_text
from survite_bench.core.data import SurvivalData, as_frame, with_names
from survite_bench.core.encoders import LabelEncoder, NumberEncoder
from survite_bench.core.errors import InputError, WildValueWarning, listing, unknown


class Preprocessor:
    """Learn from the training rows how to turn covariates into standardised numbers.

    Missing and wild values are imputed and marked by indicators, and a column of very many labels is
    summarised. `NumberEncoder` and `LabelEncoder` give the rules.

    Parameters
    ----------
    ranks : bool
        Replace each measurement by the normal score of its rank among the training rows, so that neither
        skew nor a choice of scale matters. A new value is interpolated, and never scores beyond them.

    Attributes
    ----------
    names : list of str
        The matrix's columns; a level is named ``column=level``.
    sources : list of str
        The covariate that each of them came from.
    notes : list of str
        What was dropped, imputed or pooled.

    Examples
    --------
    >>> X = pd.DataFrame({"age": [50, 61, None, 70], "diabetes": ["yes", None, None, "yes"]})
    >>> Preprocessor().fit(X).names
    ['age', 'age is missing', 'diabetes=yes']
    """

    def __init__(self, ranks: bool = False) -> None:
        self.ranks = ranks

    def fit(self, X: Any, outcomes: SurvivalData | None = None) -> Self:
        """Learn the encoding, as `fit_transform` does. Wild values are named in `notes`, with no warning."""
        with warnings.catch_warnings(action="ignore", category=WildValueWarning):
            self.fit_transform(X, outcomes)
        return self

    def fit_transform(self, X: Any, outcomes: SurvivalData | None = None) -> Floats:
        """Learn the encoding of each column from the training rows, and return their matrix.

        Parameters
        ----------
        X : DataFrame or array of shape (n, p)
        outcomes : SurvivalData, optional
            The same rows' treatment, time and event. They only decide how a column of more than 10 labels
            is summarised.
        """
        columns = {str(name): column for name, column in as_frame(X).items()}
        self.notes: list[str] = []
        self._inputs = pd.Index(columns)
        self._encoders: dict[str, NumberEncoder | LabelEncoder] = {}
        for name, column in columns.items():
            if encoder := self._learn(column, outcomes):
                self.notes += encoder.notes
                if encoder.names:
                    self._encoders[name] = encoder
        names = [name for encoder in self._encoders.values() for name in encoder.names]
        sources = [source for source, encoder in self._encoders.items() for _ in encoder.names]
        matrix = self._encode((columns[name] for name in self._encoders), len(X))
        self._normal_scores = _normal_scores(matrix) if self.ranks else {}
        self._rank(matrix)
        self._centre, self._scale = matrix.mean(axis=0), matrix.std(axis=0)
        matrix -= self._centre
        matrix /= self._scale
        self._kept = self._distinct(matrix, names)
        self.names = [names[position] for position in self._kept]
        self.sources = [sources[position] for position in self._kept]
        return self._without_duplicates(matrix)

    def transform(self, X: Any) -> Floats:
        """Make the matrix, of shape (n, len(names)). DataFrames match by name, and arrays by position."""
        frame = with_names(X, self._inputs)
        for name in self._encoders:
            if name not in frame.columns:
                raise InputError(f"A covariate used in training is absent. {unknown('column', name, frame)}")
        matrix = self._encode((frame[name] for name in self._encoders), len(frame))
        self._rank(matrix)
        matrix -= self._centre
        matrix /= self._scale
        return self._without_duplicates(matrix)

    def _learn(self, column: pd.Series, outcomes: SurvivalData | None) -> NumberEncoder | LabelEncoder | None:
        match column_kind(column):
            case "number":
                return NumberEncoder(column)
            case "mixed":
                text = column[is_text(column, as_numbers(column))]
                raise InputError(
                    f"The covariate {column.name!r} is mostly numbers, but also has "
                    f"{listing(text.unique(), 3)}. Make these numbers, or leave them empty."
                )
            case "identifier":
                self.notes.append(f"{column.name!r} was left out: it identifies rows.")
            case "constant" if not 0 < as_labels(column).count() < len(column):
                self.notes.append(f"{column.name!r} was dropped: it is constant or empty.")
            case _:
                # One value and blanks, as from a tick box, make two labels.
                return LabelEncoder(column, outcomes)
        return None

    def _encode(self, columns: Iterable[pd.Series], rows: int) -> Floats:
        parts = (
            encoder.transform(each) for encoder, each in zip(self._encoders.values(), columns, strict=True)
        )
        return np.concatenate([np.empty((0, rows)), *parts]).T

    def _rank(self, matrix: Floats) -> None:
        for position, (values, scores) in self._normal_scores.items():
            matrix[:, position] = np.interp(matrix[:, position], values, scores)

    def _without_duplicates(self, matrix: Floats) -> Floats:
        return np.ascontiguousarray(matrix if len(self._kept) == matrix.shape[1] else matrix[:, self._kept])

    def _distinct(self, matrix: Floats, names: list[str]) -> list[int]:
        """Find the positions of the columns that do not repeat an earlier one, in any unit."""
        same = np.abs(matrix.T @ matrix) / len(matrix) > 1 - 1e-10
        first = [int(row.argmax()) for row in same]
        for position, twin in enumerate(first):
            if twin != position:
                self.notes.append(f"{names[position]!r} was dropped: it duplicates {names[twin]!r}.")
        return [position for position, twin in enumerate(first) if twin == position]


def _normal_scores(matrix: Floats) -> dict[int, tuple[Floats, Floats]]:
    """Give the distinct values of each column with more than two, and their mid-ranks' normal scores."""
    scores = {}
    for position, column in enumerate(matrix.T):
        values, counts = np.unique(column, return_counts=True)
        if len(values) > 2:
            middle_quantile = (counts.cumsum() - counts / 2) / len(column)
            scores[position] = values, ndtri(middle_quantile)
    return scores
