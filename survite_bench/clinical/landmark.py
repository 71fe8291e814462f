"""Treatment that began after time zero. Patients had to survive the wait, which is no merit of treatment."""

from dataclasses import replace
from decimal import ROUND_CEILING, Context

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats
from survite_bench.clinical.chance import exclude, stays_below
from survite_bench.clinical.names import has_word, words
from survite_bench.clinical.outcomes import Outcomes
from survite_bench.clinical.roles import Roles
from survite_bench.clinical.rows import count_rows
from survite_bench.clinical.suspects import holds_dates
from survite_bench.clinical.times import conversions, require_one_unit
from survite_bench.core.columns import MOST_CODES, as_numbers
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, option

_TIME = r"(hour|day|week|month|year)s?|time|wait\w*|delay|start|date|\w*dt"


def at_landmark(
    read: Outcomes, began: Floats, landmark: float | None, roles: Roles
) -> tuple[Flags, Outcomes]:
    """Start time at the landmark, with the arms as they were then. Return who is kept, and their outcomes.

    A patient who is treated later is a control. But if the controls too have a treatment with a start,
    those who have begun neither are left out. By default, nine in ten have begun by the landmark.
    """
    outcome, name = read.data, roles.column("treated_at")
    treated, seen = outcome.treatment == 1, began <= outcome.time
    require_one_unit(name, began[treated], outcome.time[treated])
    if seen[treated].mean() < 0.8:
        raise InputError(
            f"{name!r} is after the end of follow-up for {np.sum(treated & ~seen):,} treated patients. "
            "Give it in the same unit, and from the same time zero, as the follow-up."
        )
    own = began[~treated & (began < outcome.time)]
    both_begin = len(own) > np.sum(~treated) / 2 and np.ptp(own) > 0
    if not both_begin and (own > 0).any():
        raise InputError(
            f"{np.sum(own > 0):,} controls have a time of treatment in {name!r}. Mark as treated everyone "
            "who was treated during follow-up."
        )
    if landmark is None:
        # Rounding down could fall short of a wait that is the same for most patients.
        wait = max(np.quantile(began[seen & (treated | both_begin)], 0.9), 0)
        landmark = float(Context(2, ROUND_CEILING).create_decimal(str(wait)))
    begun = began <= landmark
    kept = (outcome.time > landmark) & (begun | (not both_begin))
    data = outcome.replace(treatment=outcome.treatment * begun, time=outcome.time - landmark).take(kept)
    who = "had begun either treatment and were" if both_begin else "were"
    population = (
        f"The average is over the {kept.sum():,} patients who {who} still followed, with no event, at a "
        f"landmark of {landmark:,g} {roles.clock.unit or 'time units'}. Time and the horizon count from then."
    )
    if later := np.sum(treated & ~begun & kept):
        population += f" The {later:,} who were treated after it count as controls."
    ended = "whose follow-up had ended" + ", or who had begun neither treatment," * bool(both_begin)
    return kept, replace(
        read,
        positions=read.positions[kept],
        data=data,
        arms=(read.arms[0] + " or treated later" * bool(later), read.arms[1]),
        landmark=landmark,
        population=[*read.population, population],
        rows_left_out=read.rows_left_out
        + [f"{count_rows(~kept)} {ended} by the landmark"] * (not kept.all()),
    )


def ask_about_waits(rows: pd.DataFrame, X: pd.DataFrame, outcome: SurvivalData, roles: Roles) -> None:
    """Stop if a column of `X` looks like the time at which treatment began."""
    for name, column in X.items():
        are_dates = holds_dates(column)
        is_text = not are_dates and column.dtype.kind not in "iuf"
        if is_text and column.nunique() <= MOST_CODES:
            continue
        # Those who were never treated may have a word in place of a number.
        cells = rows.assign(**{name: as_numbers(column)}) if is_text else rows
        try:
            is_wait = _is_wait(name, roles.clock.read(cells, name), outcome, roles.column("treatment"))
        except InputError:
            # These dates cannot be set against the follow-up, but it shows if only the treated have them.
            dated = column.notna().to_numpy()
            is_wait = (
                are_dates
                and exclude(dated, outcome.treatment == 0)
                and dated.sum() > outcome.treatment.sum() / 2
            )
        if is_wait:
            raise InputError(
                f"{name!r} looks like the time at which treatment began. Patients had to survive until then "
                "to be treated, which makes any treatment look good (immortal time)."
                f"\nIf it is, compare those who were treated by a landmark: {option('treated_at', name)}"
                f"\nIf the arms were settled at time zero: {option('treated_at', 'none')}"
            )


def _is_wait(name: str, values: Floats, outcome: SurvivalData, treatment: str) -> bool:
    treated, time = outcome.treatment == 1, outcome.time
    # For a patient who was never treated, a file has a blank, a code, or the whole follow-up.
    never = ~(values > 0) | (values == time) | (values > time.max())
    waited = treated & ~never
    if waited.sum() < treated.sum() / 3 or np.ptp(values[waited]) == 0:
        return False
    is_theirs, is_time = never[~treated].mean() > 0.95, has_word(name, _TIME)
    names_treatment = has_word(name, "|".join([r"treat\w*|therapy", *words(treatment).split()]))
    if is_theirs and (is_time or np.mean((values == time)[~treated]) > 0.5):
        return True
    return (is_theirs or (is_time and names_treatment)) and any(
        stays_below(ratio * values[waited], time[waited] + slack[waited], 5)
        for ratio, slack in conversions(time)
    )
