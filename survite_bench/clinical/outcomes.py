"""Select a table's rows, and read each one's arm, time and event."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd

from survite_bench.arrays import Integers
from survite_bench.clinical.coding import labels_of, read_arms, read_events
from survite_bench.clinical.competing import read_competing, require_order, whichever_first
from survite_bench.clinical.covariates import ask_about_codes, typed
from survite_bench.clinical.repeats import refuse_intervals
from survite_bench.clinical.roles import Roles
from survite_bench.clinical.rows import complete_rows, count_rows, rows_where
from survite_bench.clinical.settings import CohortSettings
from survite_bench.clinical.times import require_one_unit
from survite_bench.core.data import ARMS, SurvivalData
from survite_bench.core.errors import InputError, listing

LEAST_PATIENTS = 5
LEAST_EVENTS = 2


@dataclass(frozen=True)
class Outcomes:
    """The patients who are analysed, and what their arms and events mean.

    Attributes
    ----------
    positions : array of shape (n,)
        Of their rows in the table.
    arms : (str, str)
        The control and the treated arm's labels. Pooled ones are joined by "or".
    event_values : list of str
        The values of the event column that mean the event.
    competing : str
        What marks a competing event, as in "the value 2 of status". Empty if there is none.
    landmark : float or None
        The time from which ``data.time`` counts.
    population, rows_left_out : list of str
        Sentences on whom an average is over, and how many rows were left out for each reason.
    """

    positions: Integers
    data: SurvivalData
    arms: tuple[str, str]
    event_values: list[str]
    competing: str
    landmark: float | None
    population: list[str]
    rows_left_out: list[str]
    notes: list[str]


def read_outcomes(
    cells: pd.DataFrame, roles: Roles, settings: CohortSettings, codes: Mapping[str, list[str]]
) -> Outcomes:
    """Read the outcomes, with no covariates yet. `codes` are the user's answers on codes for "unknown"."""
    kept, conditions = rows_where(cells, settings.where)
    left_out = [f"{count_rows(~kept)} without {' and '.join(conditions)}"] if conditions else []
    positions, treatment = np.flatnonzero(kept), cells[roles.column("treatment")][kept]
    arm, pooled = read_arms(treatment, settings.control, settings.treated)
    arms, population = (" or ".join(pooled[0]), " or ".join(pooled[1])), []
    if (other := (arm < 0).to_numpy()).any():
        names = sorted(labels_of(treatment[other]).unique())
        left_out.append(f"{count_rows(other)} in other arms ({listing(names)})")
        population.append(
            f"The average is over the patients who had {' or '.join(arms)}, and not the {other.sum():,} who "
            f"had {listing(names)}. They may differ, so do not set it against an average for other arms."
        )
    positions, arm = positions[~other], arm[~other]

    rows = cells.iloc[positions]
    needed = {"treatment": arm, "time": roles.clock.follow_up(rows)}
    needed |= {
        role: rows[name] for role in ("event", "cluster", "propensity") if (name := roles.column(role))
    }
    marked, marks = read_competing(rows, roles.competing)
    for role, concerned in (("treated_at", arm == 1), ("competing_time", marked)):
        if name := roles.column(role):
            needed[role] = pd.Series(
                np.where(concerned, roles.clock.read(rows, name), 0), rows.index, name=name
            )
    complete, lacking = complete_rows(needed, settings.drop_incomplete, "end" if settings.start else "time")
    positions, rows, marked = positions[complete], rows[complete], marked[complete]
    time, event = needed["time"][complete], labels_of(needed["event"][complete])

    refuse_intervals(rows, time)
    if not settings.start:
        # A time that many patients share may be the end of the study, so only nines are asked about.
        for name in roles.clock.ends:
            ask_about_codes(typed(rows[name]).to_frame(), codes, repeated=False)
    seen = read_events(event, settings.event_value, marks.get(str(event.name), []))
    try:
        data = SurvivalData(rows[[]], arm[complete], time, seen)
    except InputError as error:
        raise _explained(str(error), roles, arms) from None
    if settings.competing_time is None:
        require_order(data, marked, marks)
    when = needed["competing_time"][complete].to_numpy() if "competing_time" in needed else data.time
    # A death after the event says nothing of its unit.
    if "competing_time" in needed and (within := marked & ~(seen & (when > data.time))).any():
        require_one_unit(roles.column("competing_time"), when[within], data.time[within])
    data = whichever_first(data, marked, when)
    notes = roles.clock.require_agreement(rows, data, event)
    roles.clock.refuse_passed_over(rows, data)
    if zeros := np.count_nonzero(data.time == 0):
        notes.append(
            f"Times of 0 were kept ({zeros:,}). In a model of log time they are half the least positive time."
        )
    marks = marks if data.competing.any() else {}
    return Outcomes(
        positions=positions,
        data=data,
        arms=arms,
        event_values=sorted(event[seen].unique()),
        competing=" or ".join(f"the value {' or '.join(values)} of {name}" for name, values in marks.items()),
        landmark=None,
        population=population,
        rows_left_out=left_out + lacking,
        notes=notes,
    )


def require_enough(read: Outcomes, roles: Roles) -> None:
    """Refuse an arm that is too small to be dealt into folds."""
    for number, name in enumerate(ARMS):
        events = read.data.event[read.data.treatment == number]
        if len(events) < LEAST_PATIENTS or events.sum() < LEAST_EVENTS:
            when = "" if read.landmark is None else f" at the landmark of {read.landmark:g}"
            problem = (
                f"Cross-fitting needs {LEAST_PATIENTS} patients and {LEAST_EVENTS} events in each arm, but"
                f"{when} the {name} arm has {len(events)} and {events.sum()}."
            )
            raise _explained(problem, roles, read.arms)


def _explained(problem: str, roles: Roles, arms: tuple[str, str]) -> InputError:
    return InputError(
        f"{problem} Here the time is {listing(roles.clock.ends)}, the event is {roles.column('event')!r}, "
        f"and in {roles.column('treatment')!r} the control is {arms[0]!r} and the treated arm {arms[1]!r}."
    )
