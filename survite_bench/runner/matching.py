"""Check that two runs drew the same data, so that they can be compared."""

import json
import math
from collections.abc import Mapping
from typing import Any

from survite_bench.core.errors import InputError, listing
from survite_bench.studies.record import Manifest, ScenarioRecord

# Pseudo-outcomes come from fitted models, which magnify the last bits.
_TOLERANCES = {"pseudo_outcome_checksum": 1e-3}


def is_same_machine(ours: Manifest, theirs: Manifest) -> bool:
    """Say whether two runs' timings can be compared."""
    return (ours.machine, ours.threads, ours.device) == (theirs.machine, theirs.threads, theirs.device)


def shown(dependencies: list[str]) -> str:
    """Name a few files or libraries for a message."""
    return listing((name.partition(":")[2] or "survite-bench" for name in dependencies), limit=3)


def require_same_seed(ours: Manifest, theirs: Manifest) -> None:
    """Raise unless the two runs' replicates start from one seed."""
    if ours.seed != theirs.seed:
        raise InputError(f"The draws differ: the seeds are {ours.seed} and {theirs.seed}.")


def require_same_scenario(ours: ScenarioRecord, theirs: ScenarioRecord) -> None:
    """Raise unless the generator, its version, the estimand and the dials that both runs know are equal."""
    first, second = (
        {"data set": each.dataset, "generator version": each.version, "estimand": str(each.estimand)}
        | {"the pool": each.pool}
        | each.params
        for each in (ours, theirs)
    )
    for key in first.keys() & second.keys():
        if first[key] != second[key]:
            values = " and ".join(json.dumps(each[key]) for each in (first, second))
            raise InputError(f"The draws differ in scenario {ours.name!r}: {key} is {values}.")


def require_same_draw(
    ours: Mapping[str, Any], theirs: Mapping[str, Any], scenario: str, replicate: int
) -> None:
    """Raise unless two draws' summaries agree, apart from the last bits, which vary between machines."""
    for name, value in ours.items():
        other = theirs.get(name)
        if value is None or other is None or math.isnan(value) or math.isnan(other):
            continue
        if not math.isclose(value, other, rel_tol=_TOLERANCES.get(name, 1e-6), abs_tol=1e-12):
            raise InputError(
                f"The draws differ in scenario {scenario!r}, replicate {replicate}: "
                f"{name} is {value:.10g} and {other:.10g}."
            )
