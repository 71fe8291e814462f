"""Refuse rows that are not independent patients: intervals, repeated patients and undeclared clusters."""

from collections.abc import Collection, Iterator

import numpy as np
import pandas as pd
from scipy.special import pdtrc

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
    table: pd.DataFrame,
    outcome: SurvivalData,
    roles: Collection[str],
    baseline: list[str],
    cluster: str | None,
) -> None:
    """Refuse repeated patients, and groups that were treated together unless `cluster` is given.

    Parameters
    ----------
    roles : names
        The columns of the time, the event and the treatment.
    baseline : list of str
        Columns that are neither identifiers nor outcomes, in which copies of a row are looked for.
    """
    others = table.drop(columns=list(roles))
    groups = list(_within_arms(others, outcome))
    for name in others:
        if _repeats_patients(others, name) or (name in groups and _rows_agree(table, name)):
            _refuse_repeats(others, name, cluster, outcome)
    if cluster is not None:
        return
    if groups:
        name = min(groups, key=lambda each: not has_word(each, GROUP))
        raise InputError(
            f"Each of the {others[name].nunique():,} values of {name!r} is in one arm only. If whole groups "
            f"were given a treatment, their patients are not independent: use {option('cluster', name)}. If "
            f"{name!r} only describes the treatment, say so with {option('cluster', 'none')}."
        )
    _refuse_copies(table[baseline], outcome)


def _repeats_patients(table: pd.DataFrame, name: str) -> bool:
    """Whether a column is named as a patient's identifier, and yet repeats."""
    if not is_named(name, rf"(.* )?({PATIENT})") or has_word(name, GROUP):
        return False
    column = table[name].dropna()
    least = MOST_CODES if is_named(name, PATIENT) else max(MOST_CODES, len(column) / 10)
    # Each site may number its own patients from 1.
    sites = [each for each in table if has_word(each, GROUP)]
    return bool(column.nunique() > least and table[[name, *sites]].dropna(subset=name).duplicated().any())


def _within_arms(table: pd.DataFrame, outcome: SurvivalData) -> Iterator[str]:
    """The columns with several values in each arm, of which the arms share none, beyond what chance gives."""
    share = max(outcome.treatment.mean(), 1 - outcome.treatment.mean())
    for name, column in table.items():
        codes, levels = pd.factorize(column)
        control, treated = (np.unique(codes[(outcome.treatment == arm) & (codes >= 0)]) for arm in (0, 1))
        repeats = np.sum(codes >= 0) - len(levels)
        is_grouped = repeats >= len(column) / 4 and share**repeats < 1e-7
        if is_grouped and len(control) + len(treated) == len(levels) and min(len(control), len(treated)) > 1:
            is_measurement = column.dtype.kind == "f" and (column.dropna() % 1).any()
            if not is_measurement or len(levels) <= MOST_CODES:
                yield str(name)


def _rows_agree(table: pd.DataFrame, name: str) -> bool:
    """Whether the rows that share a value agree in most other columns, as one patient's rows would."""
    agree = table.loc[:, table.nunique() > 1].groupby(name, observed=True).nunique().max() <= 1
    return not has_word(name, GROUP) and table[name].nunique() > MOST_CODES and bool(agree.mean() > 0.5)


def _refuse_repeats(table: pd.DataFrame, name: str, cluster: str | None, outcome: SurvivalData) -> None:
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


def _refuse_copies(baseline: pd.DataFrame, outcome: SurvivalData) -> None:
    """Refuse identical rows, if there are far more than when the times are shuffled among similar rows."""
    kind = pd.Series(2 * outcome.treatment + outcome.event, baseline.index)
    rest = pd.util.hash_pandas_object(pd.concat([baseline, kind], axis=1, ignore_index=True), index=False)

    def copies(time: np.ndarray) -> pd.Series:
        # Patients who reach the end of a study all have the same time, so only events are counted.
        return pd.DataFrame({"rest": rest, "time": time}).duplicated() & outcome.event

    found, random = copies(outcome.time), np.random.default_rng(0)
    times = pd.Series(outcome.time).groupby(kind.to_numpy())
    if found.any():
        by_chance = np.mean([copies(times.transform(random.permutation).to_numpy()).sum() for _ in range(5)])
        if pdtrc(found.sum() - 1, 3 * by_chance + 0.2) < 1e-4:
            raise InputError(
                f"Patients are repeated: row {found.idxmax()} and at least {found.sum() - 1:,} more are "
                "copies of earlier rows. Keep one row for each patient. Only if they are different "
                f"patients, say so with {option('cluster', 'none')}."
            )
