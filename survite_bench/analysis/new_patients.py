"""Read patients who are not in the cohort."""

import warnings

import numpy as np
import pandas as pd

from survite_bench.clinical.covariates import ask_about_codes, typed, unreadable
from survite_bench.clinical.names import find_column, matching_columns
from survite_bench.clinical.patients import PatientTable, Source, load
from survite_bench.clinical.rows import without_codes
from survite_bench.core.columns import as_labels
from survite_bench.core.errors import InputError, option
from survite_bench.core.prior import PriorKnowledge


def read_new_patients(
    source: Source, patients: PatientTable, prior: PriorKnowledge, decimal: str | None, notes: list[str]
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return their table and their covariates, checked now so that no mistake waits for the fits."""
    ruled = {name for rule in prior.rules for name in rule.columns}
    try:
        table, remarks = load(source, None, decimal)
        X = pd.DataFrame(np.nan, index=table.index, columns=patients.data.X.columns)
        for name in X:
            if name in patients.preprocessor.sources or name in ruled:
                column = table[find_column(name, table.columns, "of a covariate:")]
                cells, blanked = without_codes(column.to_frame(name), patients.codes)
                column, remarks = cells[name], remarks + blanked
                X[name] = _spelt_as(column, patients.data.X[name]).array
                if reason := unreadable(X[name]):
                    raise InputError(f"The covariate {name!r} {reason}.")
                if missing := X[name].isna().sum():
                    remarks.append(f"{name!r} had {missing:,} missing values.")
        numbers = patients.data.X.select_dtypes("number").columns
        ask_about_codes(X[numbers], patients.codes, patients.data.X)
        prior.labels(X)
        with warnings.catch_warnings(record=True) as unseen:
            warnings.simplefilter("always")
            patients.preprocessor.transform(X)
    except InputError as error:
        raise InputError(f"New patients ({option('predict')}): {error}") from None
    for warning in unseen:
        warnings.warn(warning.message, stacklevel=3)
    notes += [f"New patients: {each}" for each in (*remarks, *(warning.message for warning in unseen))]
    return table, X


def _spelt_as(column: pd.Series, known: pd.Series) -> pd.Series:
    """Labels take the cohort's spelling, if they differ from just one of its labels in case or spacing."""
    if not isinstance(known.dtype, pd.CategoricalDtype):
        return typed(column)
    labels, levels = as_labels(column), as_labels(known).dropna().unique()
    matches = {label: matching_columns(label, levels) for label in labels.dropna().unique()}
    return labels.map({label: found[0] if len(found) == 1 else label for label, found in matches.items()})
