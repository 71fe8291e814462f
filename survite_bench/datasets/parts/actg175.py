"""The ACTG175 covariates (Hammer et al. 1996) and the outcome model that Chapfuwa et al. (2021) gave them."""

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


def table() -> pd.DataFrame:
    """Read the trial's 2,139 patients, with their real arms and outcomes."""
    # lifelines ships the file from 0.30.3, without a loader. Importing lifelines would take a second.
    return pd.read_csv(str(distribution("lifelines").locate_file("lifelines/datasets/ACTG175.csv")))


@cache
def covariates() -> pd.DataFrame:
    """Read the covariates, with `cd496` filled by its median. The table is shared: do not change it."""
    return table()[list(COEFFICIENTS)].pipe(lambda X: X.fillna(X.median()))


@cache
def risks() -> Floats:
    """Compute each arm's linear predictor in equation 16 of Zhao et al. (2022). Shape (n, 2)."""
    return np.asarray(sum(np.outer(covariates()[name], pair) for name, pair in COEFFICIENTS.items()))


@cache
def assignment_score() -> Floats:
    """Compute age plus the baseline CD4 count, centred. A low score makes treatment more likely."""
    score = (covariates()["age"] + covariates()["cd40"]).to_numpy(dtype=float)
    return score - score.mean()
