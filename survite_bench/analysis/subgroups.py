"""The effect in subgroups of each covariate, and whether it differs between them."""

import numpy as np
import pandas as pd
from scipy import special

from survite_bench.analysis.evidence import observed_effect
from survite_bench.analysis.modifiers import bands
from survite_bench.arrays import Flags, Floats
from survite_bench.core.sampling import Sampling

_COLUMNS = ["covariate", "subgroup", "control", "treated", "predicted", "observed", "low", "high", "p_value"]


def subgroup_effects(
    X: pd.DataFrame, effects: Floats, scores: Floats, events: Flags, sampling: Sampling
) -> pd.DataFrame:
    """Estimate the effect for each label of a covariate, or on each side of a measurement's median.

    Subgroups with too few patients or events are left out. ``p_value`` tests whether a covariate's subgroups
    differ, and ``adjusted_p_value`` corrects it by Holm's method for all the covariates.
    """
    rows = []
    for name, column in X.items():
        band = bands(column, most=2)
        groups = {level: np.asarray(band == level) for level in band.categories}
        found = {level: observed_effect(scores, within, events, sampling) for level, within in groups.items()}
        groups = {
            level: within for level, within in groups.items() if np.isfinite(found[level].standard_error)
        }
        if len(groups) > 1:
            p_value = _interaction_p_value(scores, list(groups.values()), sampling)
            for level, within in groups.items():
                sizes, estimate = np.bincount(sampling.treatment[within]), found[level]
                rows.append(
                    (name, level, *sizes, effects[within].mean(), estimate.value, *estimate.interval, p_value)
                )
    table = pd.DataFrame(rows, columns=_COLUMNS)
    ordered = table.groupby("covariate")["p_value"].first().sort_values().astype(float)
    adjusted = (ordered * np.arange(len(ordered), 0, -1)).cummax().clip(upper=1)
    return table.assign(adjusted_p_value=table["covariate"].map(adjusted).astype(float))


def _interaction_p_value(scores: Floats, groups: list[Flags], sampling: Sampling) -> float:
    """Wald's test that the groups' mean scores are equal, as an F test on the smallest group's size."""
    means = np.array([scores[rows].mean() for rows in groups])
    influences = [rows * (scores - mean) / rows.sum() for rows, mean in zip(groups, means, strict=True)]
    totals = np.diff([sampling.totals(influence) for influence in influences], axis=0)
    differences = np.diff(means)
    statistic = differences @ np.linalg.pinv(totals @ totals.T) @ differences
    # Hotelling's form, because the covariance is itself estimated, and from few units if clustered.
    freedom = min(sampling.mean(scores, rows).degrees_of_freedom for rows in groups)
    spare = max(freedom - len(differences) + 1, 1)
    return float(special.fdtrc(len(differences), spare, statistic * spare / freedom / len(differences)))
