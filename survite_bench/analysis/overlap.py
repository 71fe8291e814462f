"""Whether the arms hold comparable patients, before and after weighting."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.sampling import Sampling

BALANCED = 0.1


def positive_weights(weights: Floats) -> Floats:
    """Drop the negative weights, which extrapolate. The rest show what real patients can match."""
    return np.maximum(weights, 1e-3)


def _effective_sizes(treatment: Integers, weights: Floats) -> Floats:
    """Kish's number of equally weighted patients that would be as informative, in each arm."""
    return np.bincount(treatment, weights) ** 2 / np.bincount(treatment, weights**2)


def describe_overlap(treatment: Integers, propensity: Floats, weights: Floats) -> dict[str, Any]:
    """Measure the share of patients with at most a quarter of the usual chance of one of the treatments.

    With equal arms the bounds are near the customary 0.1 and 0.9. Fixed bounds would condemn a randomised
    trial that treats one patient in twenty.
    """
    share = float(treatment.mean())
    low, high = share / 4, 1 - (1 - share) / 4
    # Estimates may have been cut off at these very bounds, and then averaged with rounding errors.
    outside = (propensity < low + 1e-12) | (propensity > high - 1e-12)
    control, treated = _effective_sizes(treatment, weights)
    return {
        "bounds": [low, high],
        "share_outside": float(outside.mean()),
        "effective_control": float(control),
        "effective_treated": float(treated),
    }


def balance(features: Floats, sources: Sequence[str], weights: Floats, sampling: Sampling) -> pd.DataFrame:
    """Tabulate absolute standardised mean differences between the arms, worst first.

    ``before`` and ``after`` weighting share the unweighted pooled standard deviation. A covariate of labels
    shows its worst level. ``differed`` and ``imbalanced`` mark a difference, before and after, that exceeds
    `BALANCED` and also what chance would give for the worst of this many columns.
    """
    treatment = sampling.treatment
    arms = (treatment == 0, treatment == 1)
    pooled = np.maximum(np.sqrt(sum(features[rows].var(axis=0, ddof=1) for rows in arms) / 2), 1e-12)
    critical = -stdtrit(sampling.degrees_of_freedom, 0.025 / max(len(sources), 1))

    def compare(weights: Floats) -> tuple[Floats, Flags]:
        shares = weights / np.bincount(treatment, weights)[treatment]
        means = np.array([shares[rows] @ features[rows] for rows in arms])
        error = np.full(len(sources), np.sqrt((1 / _effective_sizes(treatment, weights)).sum()))
        if sampling.clusters is not None:
            influences = (features - means[treatment]).T * shares * (2 * treatment - 1)
            error = np.array([np.linalg.norm(sampling.totals(each)) for each in influences]) / pooled
        difference = np.abs(means[1] - means[0]) / pooled
        return difference, difference > np.maximum(BALANCED, critical * error)

    table = pd.DataFrame({"covariate": sources})
    table["before"], table["differed"] = compare(np.ones(len(treatment)))
    table["after"], table["imbalanced"] = compare(weights)
    table = table.groupby("covariate", sort=False, as_index=False).max()
    return table.sort_values("before", ascending=False, ignore_index=True)
