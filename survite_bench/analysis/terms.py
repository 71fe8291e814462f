"""The words for an analysis's units, arms and outcome."""

from collections.abc import Mapping, Sequence
from typing import Any

from survite_bench.analysis.estimates import Estimates
from survite_bench.clinical.names import is_named
from survite_bench.render.text import joined, p_value, shortened, significant

_DEATH = r"(\d |is |all cause )?(death|dead|died|deceased|mortality|os)( (event|status|flag|ind\w*))?"
_MOST_NAMES = 20
EVENTS = {"cause": "the event", "competing": "the competing event", "any": "either event"}


def time_unit(analysis: Estimates) -> str:
    return analysis.patients.unit or "time units"


def effect_unit(analysis: Estimates) -> str:
    return "probability" if analysis.estimand.is_probability else time_unit(analysis)


def effect_label(analysis: Estimates, title: str = "Effect") -> str:
    return f"{title} ({effect_unit(analysis)})"


def horizon(analysis: Estimates) -> str:
    """Give the horizon with its unit, and say if it counts from a landmark."""
    value, unit = analysis.estimand.truncation_time, time_unit(analysis)
    origin = "" if analysis.patients.landmark is None else " after the landmark"
    return f"{value:,.10g} {unit.removesuffix('s') if value == 1 else unit}{origin}"


def arm_names(arms: tuple[str, str], most: int = 200) -> list[str]:
    return [f"Control ({shortened(arms[0], most)})", f"Treated ({shortened(arms[1], most)})"]


def curve_name(analysis: Estimates) -> str:
    return "Aalen-Johansen" if analysis.estimand.competing else "Kaplan-Meier"


def counts_events(analysis: Estimates) -> bool:
    """Tell whether the report speaks of those who have had the event, and not of those who are free of it."""
    return analysis.estimand.competing or analysis.patients.good_event


def state(analysis: Estimates) -> str:
    """Say what patients are until their event: alive if the event is plainly death, or else free of it."""
    names = (analysis.patients.roles["event"], *analysis.patients.event_values)
    is_death = all(is_named(value, _DEATH) for value in names[1:]) or (
        is_named(names[0], _DEATH) and names[1].casefold() in ("1", "true", "yes", "y") and len(names) == 2
    )
    return "alive" if is_death else "free of the event"


def outcome(analysis: Estimates) -> str:
    """Say what is compared between the arms, with the horizon."""
    unit, end = time_unit(analysis), horizon(analysis)
    if analysis.estimand.is_probability:
        what = "having had the event by" if counts_events(analysis) else f"being {state(analysis)} at"
        return f"the probability of {what} {end}"
    if counts_events(analysis):
        relation = "after" if analysis.patients.good_event else "lost to"
        return f"mean {unit} {relation} the event in the first {end}"
    return f"mean {unit} {state(analysis)} in the first {end} (RMST)"


def contrast(analysis: Estimates) -> str:
    """Define the effects."""
    is_reduction = analysis.estimand.competing and not analysis.patients.good_event
    order = "control minus treated" if is_reduction else "treated minus control"
    scope = ", as far as this event goes" * analysis.estimand.competing
    return f"Effects are {order}, in {outcome(analysis)}. Positive means that treatment helps{scope}."


def with_interval(row: Mapping[str, Any], name: str = "observed") -> str:
    return f"{significant(row[name])} ({significant(row['low'])} to {significant(row['high'])})"


def amount(analysis: Estimates, row: Mapping[str, Any]) -> str:
    """Give an observed effect with its unit, if it has one, and its interval."""
    unit = "" if analysis.estimand.is_probability else f" {time_unit(analysis)}"
    return with_interval(row).replace(" (", f"{unit} (")


def names(words: Sequence[str]) -> str:
    """Join names, but no more than a reader would read."""
    return joined(words if len(words) <= _MOST_NAMES else [*words[:15], f"{len(words) - 15:,} more"])


def evidence(value: float) -> str:
    """Spell a p-value with its sign."""
    text = p_value(value)
    return f"p < {text[1:]}" if text.startswith("<") else f"p = {text}"


def subgroup_name(row: Mapping[str, Any]) -> str:
    """Name a row of `Estimates.subgroups`, as in ``age > 60`` or ``sex = F``."""
    sign = "" if row["subgroup"].startswith(("≤ ", "> ", "(missing)")) else "= "
    return f"{row['covariate']} {sign}{row['subgroup']}"
