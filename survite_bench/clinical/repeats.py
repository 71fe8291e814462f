"""Refuse rows that are not independent patients: intervals, repeated patients and undeclared clusters."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Integers
from survite_bench.clinical.chance import exclude, far_more
from survite_bench.clinical.coding import labels_of
from survite_bench.clinical.names import GROUP, PATIENT, has_word, is_named
from survite_bench.core.columns import MOST_CODES, as_numbers
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, listing, option

_START = r"t? ?start( time)?|t ?0|time ?[01]|(age )?(at )?entry( time| age)?|enter|begin"
_STOP = r"t? ?(stop|end)( time)?|t ?1?|time ?2|(age )?(at )?exit( time| age)?"
_OUTCOME_KIND = r"e ?type|event type|param(cd)?|endpoint|outcome( type)?"


def refuse_intervals(table: pd.DataFrame, time: pd.Series) -> None:
    """Refuse start and stop rows, and delayed entry. Both have a column that says when a row begins."""
    stop = as_numbers(time)
    for name in table.select_dtypes("number"):
        start = as_numbers(table[name])
        late = start > 0
        if name == time.name or not late.any() or not ((start >= 0) & (start <= stop)).all():
            continue
        follows_on = (
            late.sum() >= 5 and np.mean(start[late] == np.roll(stop, 1)[late]) > 0.9 and not late.all()
        )
        is_start = is_named(name, _START)
        if follows_on or (is_start and not late.all() and np.isin(start[late], stop[start < stop]).all()):
            raise InputError(
                "The table is in start and stop (counting-process) form: its rows are intervals from "
                f"{name!r} to {time.name!r}, and not patients. Make one row for each patient, with the time "
                "to the first event and the treatment as it was at time 0. A treatment that begins later "
                "needs a landmark analysis. Leaving out a column does not help."
            )
        if is_start and is_named(str(time.name), _STOP):
            raise InputError(
                f"The rows run from {name!r} to {time.name!r}, in start and stop form. Delayed entry is not "
                "modelled: give the time from the start of treatment, when each patient's follow-up must "
                "begin."
            )


def require_independent(
    table: pd.DataFrame, outcome: SurvivalData, roles: Collection[str], cluster: str
) -> None:
    """Refuse repeated patients, and matched sets or groups that were treated together if not a `cluster`.

    `roles` are the columns of the time, the event and the treatment.
    """
    others = table.drop(columns=list(roles))
    groups = [name for name in others if _is_group(others[name], outcome.treatment)]
    numbered = [name for name in others if is_named(name, PATIENT) and others[name].is_unique]
    for name in others:
        is_repeated = _repeats_patients(others, name)
        if ((is_repeated or name in groups) and _rows_agree(table, name)) or (is_repeated and not numbered):
            _refuse_repeats(others, name, cluster, outcome)
        elif is_repeated and not cluster:
            raise InputError(
                f"Each row has its own {numbered[0]!r}, but rows share values of {name!r}. If these are "
                f"matched sets or families, use {option('cluster', name)}. If they are one patient's rows, "
                f"keep one. If the rows are unrelated, say so with {option('cluster', 'none')}."
            )
    if groups and not cluster:
        name = min(groups, key=lambda each: not has_word(each, GROUP))
        raise InputError(
            f"Each of the {others[name].nunique():,} values of {name!r} is in one arm only. If whole groups "
            f"were given a treatment, their patients are not independent: use {option('cluster', name)}. If "
            f"{name!r} only describes the treatment, say so with {option('cluster', 'none')}."
        )


def _repeats_patients(table: pd.DataFrame, name: str) -> bool:
    """Whether a column is named as a patient's identifier, and yet repeats."""
    if not is_named(name, rf"(.* )?({PATIENT})") or has_word(name, GROUP):
        return False
    column = table[name].dropna()
    least = MOST_CODES if is_named(name, PATIENT) else max(MOST_CODES, len(column) / 10)
    # Each site may number its own patients from 1.
    sites = [each for each in table if has_word(each, GROUP)]
    return bool(column.nunique() > least and table[[name, *sites]].dropna(subset=name).duplicated().any())


def _is_group(column: pd.Series, treatment: Integers) -> bool:
    """Whether a column has several values in each arm, of which the arms share none, and not by chance."""
    codes, levels = pd.factorize(column)
    control, treated = (len(pd.unique(codes[(treatment == arm) & (codes >= 0)])) for arm in (0, 1))
    repeats = np.sum(codes >= 0) - len(levels)
    is_grouped = repeats >= len(column) / 4 and max(treatment.mean(), 1 - treatment.mean()) ** repeats < 1e-7
    is_measurement = column.dtype.kind == "f" and len(levels) > MOST_CODES and (column.dropna() % 1).any()
    return bool(
        is_grouped and control + treated == len(levels) and min(control, treated) > 1 and not is_measurement
    )


def _rows_agree(table: pd.DataFrame, name: str) -> bool:
    """Whether the rows that share a value agree in most other columns, as one patient's rows would."""
    agree = table.loc[:, table.nunique() > 1].groupby(name, observed=True).nunique().max() <= 1
    return not has_word(name, GROUP) and table[name].nunique() > MOST_CODES and bool(agree.mean() > 0.5)


def _refuse_repeats(table: pd.DataFrame, name: str, cluster: str, outcome: SurvivalData) -> None:
    rows = table.dropna(subset=name)
    kinds = [
        each
        for each in rows
        if rows[each].nunique() <= MOST_CODES and not rows.duplicated([name, each]).any()
    ]
    outcomes = [each for each in kinds if is_named(each, _OUTCOME_KIND)]
    # Rows that all carry their patient's one outcome are copies or visits. Clustering would weight by them.
    times = pd.Series(outcome.time).groupby(table[name].to_numpy()).nunique()
    may_be_organs = not outcomes and times.max() > 1
    if cluster == name and may_be_organs:
        return
    repeated = rows[name][rows[name].duplicated(keep=False)]
    first = repeated.index[repeated == repeated.iloc[0]]
    advice = "Keep one row for each patient."
    for kind in (outcomes or kinds)[:1]:
        values = listing(sorted(labels_of(rows[kind]).dropna().unique()))
        advice += (
            f" {kind!r} tells a patient's rows apart: choose among {values} with "
            f"{option('where', f'{kind}=VALUE')}."
        )
    if may_be_organs:
        advice += (
            " Only if the rows are a patient's separate organs, such as two eyes, use "
            f"{option('cluster', name)}; and only if they are different patients, "
            f"{option('cluster', 'none')}."
        )
    raise InputError(
        f"Patients are repeated: {len(rows):,} rows have {rows[name].nunique():,} values of {name!r}, and "
        f"rows {first[0]} and {first[1]} share one. {advice}"
    )


def refuse_twins(baseline: pd.DataFrame, chosen: pd.DataFrame, outcome: SurvivalData) -> None:
    """Refuse repeated patients who have no identifier.

    Their rows agree in the `baseline` columns, or at least in the `chosen` ones or in the measurements.
    """
    measurements = baseline.loc[:, baseline.nunique() > MOST_CODES]
    kinds = [
        pd.Series(pd.util.hash_pandas_object(each.assign(**{"": 0}), index=False).to_numpy())
        for each in (baseline, chosen, measurements)
    ]
    for twin in (*(_twins_in_one_arm(kind, outcome.treatment) for kind in kinds), _copies(kinds[0], outcome)):
        if twin.any():
            raise InputError(
                f"Patients are repeated: row {baseline.index[twin.argmax()]} and {twin.sum() - 1:,} more "
                "have the arm and the covariates of an earlier row. Keep one row for each patient. Only if "
                f"they are different patients, say so with {option('cluster', 'none')}."
            )


def _twins_in_one_arm(kind: pd.Series, arm: Integers) -> Flags:
    """The rows like an earlier one, if all share its arm. Patients who match by chance often do not."""
    twin = kind.duplicated().to_numpy()
    # A few large groups are strata or sites: no patient has that many rows.
    if not 0 < twin.sum() <= 20 * kind[twin].nunique():
        return np.zeros_like(twin)
    earlier = pd.Series(arm).groupby(kind).shift().to_numpy()
    return np.asarray(twin & exclude(arm[twin] == 1, earlier[twin] == 0, 0.05))


def _copies(kind: pd.Series, outcome: SurvivalData) -> Flags:
    """The identical rows, if there are far more than when the times are shuffled within the arms."""
    # Patients who reach the end of a study all have the same time, so only events are counted.
    events = pd.DataFrame({"kind": kind, "arm": outcome.treatment, "time": outcome.time})[outcome.event]
    found = np.asarray(events.duplicated().reindex(kind.index, fill_value=False))
    # Copies of under 1% of the events could not change a result.
    if found.sum() < len(events) / 100:
        return np.zeros_like(found)
    times, random = events.groupby("arm")["time"], np.random.default_rng(0)
    shuffled = [events.assign(time=times.transform(random.permutation)).duplicated().sum() for _ in range(5)]
    return np.asarray(found & far_more(found.sum(), float(np.mean(shuffled))))
