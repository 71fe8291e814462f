"""Which covariates the predicted effects depend on: equation 22 and Figure 4 of Zhao et al. (2022)."""

import warnings
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LassoCV
from sklearn.model_selection import KFold

from survite_bench.analysis.baseline import as_calendar_numbers
from survite_bench.arrays import Floats
from survite_bench.seeds import derive

KEY_COVARIATES = 4
# No box describes fewer patients, so the page discloses nobody's values.
LEAST_IN_BOX = 10
_MOST_BOXES = 6
_QUANTILES = {"p5": 0.05, "q1": 0.25, "median": 0.5, "q3": 0.75, "p95": 0.95}


def lasso(
    features: Floats, names: Sequence[str], sources: Sequence[str], effects: Floats, seed: int
) -> tuple[pd.DataFrame, float]:
    """Fit the cross-validated lasso of the effects on standardised covariates (equation 22).

    Return ``covariate, importance, term, coefficient``, and the share of the effects' variance that it
    explains. Importance is the standard deviation of a covariate's part of the fit. The term is the one of
    the features' `names` that the coefficient is for. A label with several levels has no such coefficient.
    """
    coefficients, explained, scale = np.zeros(len(sources)), 0.0, effects.std()
    if len(sources) and scale > 1e-12 * np.abs(effects).max():
        folds = KFold(5, shuffle=True, random_state=derive(seed, "cohort", "lasso"))
        with warnings.catch_warnings():
            # With more columns than rows, the smallest penalties converge slowly and are not chosen.
            warnings.simplefilter("ignore", ConvergenceWarning)
            model = LassoCV(cv=folds).fit(features, effects / scale)
        coefficients, explained = model.coef_ * scale, float(model.score(features, effects / scale))
    rows = []
    for name, columns in pd.Series(sources).groupby(list(sources), sort=False).indices.items():
        part, first = coefficients[columns], names[columns[0]]
        # A measurement's value comes first, and then any flags for its missing values.
        slope = (first, part[0]) if len(part) == 1 or first == name else (name, np.nan)
        rows.append((name, (features[:, columns] @ part).std(), *slope))
    table = pd.DataFrame(rows, columns=["covariate", "importance", "term", "coefficient"])
    return table.sort_values("importance", ascending=False, kind="stable", ignore_index=True), explained


def boxes(X: pd.DataFrame, effects: Floats) -> pd.DataFrame:
    """Tabulate the effects' quantiles in bands of each column: ``covariate, band, patients, p5 ... p95``."""
    rows = []
    for name, column in X.items():
        for band, values in pd.Series(effects).groupby(bands(column), observed=True):
            if len(values) >= LEAST_IN_BOX:
                rows.append((name, band, len(values), *values.quantile(list(_QUANTILES.values()))))
    return pd.DataFrame(rows, columns=["covariate", "band", "patients", *_QUANTILES])


def traits(X: pd.DataFrame, half: pd.Series) -> pd.DataFrame:
    """Find, for each column, a subgroup that is at least ten points commoner in half 2 than in half 1."""
    rows = []
    for name, column in X.items():
        counts = pd.crosstab(bands(column, most=2), half.array).reindex(columns=[1, 2], fill_value=0)
        shares = (counts / counts.sum())[counts[2] >= LEAST_IN_BOX]
        if (excess := shares[2] - shares[1]).max() >= 0.1:
            rows.append((name, excess.idxmax(), *shares.loc[excess.idxmax()]))
    return pd.DataFrame(rows, columns=["covariate", "subgroup", "lower", "upper"])


def bands(column: pd.Series, most: int = _MOST_BOXES - 1) -> pd.Categorical:
    """Group patients by level or, for a measurement, in up to `most` bands of like size with round edges."""
    column = as_calendar_numbers(column)
    counts = column.value_counts()
    if column.dtype.kind in "iuf" and len(counts) > most + 1:
        numbers = column.to_numpy(dtype=float, na_value=np.nan)
        count = int(np.clip(column.count() // (2 * LEAST_IN_BOX), 2, most))
        # An edge at the largest value would leave the last band empty.
        quantiles = np.nanquantile(numbers, np.arange(1, count) / count)
        edges = _rounded(np.minimum(quantiles, numbers[numbers < np.nanmax(numbers)].max()), numbers)
        names = _band_names(edges, whole=bool((numbers[~np.isnan(numbers)] % 1 == 0).all()))
        codes = np.searchsorted(edges, numbers)
    else:
        levels = counts.index[:_MOST_BOXES].sort_values()
        names = [f"{level:g}" if column.dtype.kind == "f" else str(level) for level in levels] + ["(other)"]
        codes = levels.get_indexer(column) % len(names)
    labels = np.array([*names, "(missing)"], dtype=object)
    return pd.Categorical(labels[np.where(column.isna(), len(names), codes)], list(dict.fromkeys(labels)))


def _band_names(edges: Floats, whole: bool) -> list[str]:
    def text(value: float) -> str:
        return f"{value:z.10g}"

    edges = np.floor(edges) if whole else edges
    middle = [dict.fromkeys([text(low + whole), text(high)]) for low, high in pairwise(edges)]
    return [f"≤ {text(edges[0])}", *map(" to ".join, middle), f"> {text(edges[-1])}"]


def _rounded(edges: Floats, numbers: Floats) -> Floats:
    """Each edge with the fewest digits that move at most one patient in fifty across it."""

    def rounded(edge: float) -> float:
        shorter = (float(f"{edge:.{digits}g}") for digits in range(1, 18))
        return next(each for each in shorter if np.mean((numbers <= each) != (numbers <= edge)) <= 0.02)

    return np.unique([rounded(edge) for edge in edges])
