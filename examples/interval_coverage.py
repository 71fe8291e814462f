"""Measure how often the 95% intervals of `blend` and `pretrained` cover a patient's true effect.

Usage: python examples/interval_coverage.py POPULATIONS

Each population has its own dials, and a third use the survival probability. Its cohorts are nested.
"""

import sys
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

import survite_bench as sb

FIRST_SEED = 4_000_000
NEW_PATIENTS = 100
SIZES = (20, 30, 50, 100, 160, 300)
DIALS: dict[str, list[Any]] = {
    "outcome": ["weibull", "lognormal"],
    "surface": ["smooth", "stepwise"],
    "covariates": [3, 10, 20],
    "confounding": [0, 1, 2],
    "censored_share": [0.1, 0.4, 0.7],
    "benefit": [0, 0.3, 1],
    "heterogeneity": [0, 0.4, 1],
}


def measure(seed: int) -> Iterator[dict[str, Any]]:
    """A row for each cohort and method. Widths are shares of the horizon, or of a probability of 1."""
    random = np.random.default_rng(seed)
    dials = {name: values[random.integers(len(values))] for name, values in DIALS.items()}
    dataset = sb.make_dataset("synthetic", n=2500, **dials)
    draw, horizon = dataset.sample(seed), dataset.default_estimand.truncation_time
    estimand, unit = (sb.RMST(horizon), horizon) if seed % 3 else (sb.SurvivalProbability(horizon), 1.0)
    X, truth = draw.data.X[-NEW_PATIENTS:], draw.truth.effect(estimand)[-NEW_PATIENTS:]
    rare = draw.data.treatment[:-NEW_PATIENTS] == seed % 2
    cohorts = {str(size): np.arange(size) for size in SIZES}
    cohorts["10 and 990"] = np.append(np.flatnonzero(rare)[:10], np.flatnonzero(~rare)[:990])
    for name, rows in cohorts.items():
        try:
            blend = sb.make_method("blend").fit(draw.data.take(rows), sb.Context(estimand, seed=seed))
        except sb.InputError:  # An arm has no event, or is not followed to the horizon.
            continue
        for method, model in (("blend", blend), ("pretrained", blend.network_)):
            low, high = model.predict_interval(X).T
            covered, width = np.mean((low <= truth) & (truth <= high)), np.mean(high - low) / unit
            yield {"method": method, "patients": name, "covered": covered, "width": width}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    seeds = range(FIRST_SEED, FIRST_SEED + int(sys.argv[1]))
    results = pd.DataFrame([row for seed in seeds for row in measure(seed)])
    summary = {"covered": ["count", "mean", "sem"], "width": "mean"}
    print(results.groupby(["method", "patients"], sort=False).agg(summary).round(3))
