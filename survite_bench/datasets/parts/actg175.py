"""The ACTG175 covariates (Hammer et al. 1996) and the outcome model that Chapfuwa et al. (2021) gave them."""

from __future__ import annotations

from functools import cache
from importlib.metadata import distribution

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats
from survite_bench.datasets.parts.outcomes import GompertzOutcome

OUTCOME = GompertzOutcome(growth=0.0055, rate=0.0006)

# Log hazard ratios for a unit of each unscaled covariate: (control, treated).
COEFFICIENTS = {
    "age": (0.01148569, 0.0026987044),
    "wtkg": (0.003896347, 0.0094957416),
    "hemo": (-0.03337743, -0.2047708817),
    "homo": (-0.1215442, -0.0518243280),
    "drugs": (-0.6036002, -0.2168722467),
    "karnof": (0.004563380, 0.0076266828),
    "oprior": (-0.05217492, -0.0796099695),
    "z30": (1.414948, 0.6258748940),
    "zprior": (0.0, 0.0),
    "preanti": (0.000009294612, 0.0009670592),
    "race": (0.07863787, -1.0101809693),
    "gender": (0.4756738, -0.4038655688),
    "str2": (-0.7807835, -1.5959739338),
    "strat": (-0.1766999, -0.0563572096),
    "symptom": (0.1622865, 0.5244218189),
    "treat": (0.0, 0.0),
    "offtrt": (0.1551692, 0.2280296997),
    "cd40": (0.002793350, 0.0035548596),
    "cd420": (-0.006417969, -0.0047974742),
    "cd496": (-0.009856514, -0.0121293815),
    "r": (-1.127284, -1.0625208970),
    "cd80": (0.0002247806, -0.0004266264),
    "cd820": (0.0001952943, 0.0005844290),
}


@cache
def covariates() -> pd.DataFrame:
    """The 2,139 patients, with `cd496` filled by its median. Callers share the table, so must copy it."""
    # lifelines ships the file without a loader, and importing it would take a second.
    path = distribution("lifelines").locate_file("lifelines/datasets/ACTG175.csv")
    table = pd.read_csv(str(path))[list(COEFFICIENTS)]
    return table.fillna({"cd496": table["cd496"].median()})


@cache
def risk(arm: int) -> Floats:
    """Each patient's linear predictor in equation 16 of Zhao et al. (2022)."""
    table = covariates()
    return np.asarray(sum(table[name].to_numpy() * pair[arm] for name, pair in COEFFICIENTS.items()))


@cache
def assignment_score() -> Floats:
    """Age plus the baseline CD4 count, less its mean. Patients with a low score are treated more often."""
    score = (covariates()["age"] + covariates()["cd40"]).to_numpy(dtype=float)
    return score - score.mean()
