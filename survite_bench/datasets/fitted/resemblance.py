"""The figures by which a simulation is compared with the real cohort that it imitates."""

from typing import Any

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.core.data import ARMS, SurvivalData
from survite_bench.core.kaplan_meier import aalen_johansen


def describe(data: SurvivalData, times: Floats, concordance: float) -> dict[str, Any]:
    """Give one side of `Dataset.resemblance`, in plain Python numbers.

    Each curve is 1 minus the event's cumulative incidence, which is Kaplan-Meier's if no event competes.
    """
    time, curves = data.positive_time, {}
    for arm, name in enumerate(ARMS):
        rows = data.treatment == arm
        curves[name] = 1 - aalen_johansen(time[rows], data.event[rows], data.competing[rows]).at(times)
    shares = {"treated_share": data.treatment.mean(), "censored_share": data.censored.mean()}
    return {
        key: np.round(value, 4).tolist()
        for key, value in {**curves, **shares, "concordance": concordance}.items()
    }
