"""Check the scores and intervals of the data set `trial` on simulated trials, whose truth is known.

    python examples/trial_calibration.py [trials]

Each trial goes through `trial` as a user's file would. The estimators are small regressions, so that
hundreds of studies take a minute or two; the score does not depend on how predictions were made.
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import survite_bench as sb
from survite_bench.arrays import Floats
from survite_bench.core.randomised import HELD_OUT_SHARE
from survite_bench.metrics import Case
from survite_bench.metrics.factual import FactualScorer
from survite_bench.metrics.trial import gain
from survite_bench.report import statistics

PATIENTS, REPLICATES, HORIZON = 600, 20, 1.0
COLUMNS = ["x1", "x2", "x3", "x4"]
# The last three are equally good, since x2, x3 and x4 are alike.
ESTIMATORS = {"none": [], "x1": ["x1"], "x2": ["x1", "x2"], "x3": ["x1", "x3"], "x4": ["x1", "x4"]}
OVERLAP = HELD_OUT_SHARE / (1 - HELD_OUT_SHARE)


def hazard(x1: Floats, arm: Floats | int, effect: float) -> Floats:
    return np.exp(0.5 * x1 - effect * arm * (1 + x1))


def true_effect(x1: Floats, effect: float) -> Floats:
    """The difference between the restricted means of two exponential times."""
    control, treated = (-np.expm1(-HORIZON * (rate := hazard(x1, arm, effect))) / rate for arm in (0, 1))
    return treated - control


def simulate(random: np.random.Generator, effect: float) -> pd.DataFrame:
    """A randomised trial in which the sicker patients also leave sooner."""
    table = pd.DataFrame(random.normal(size=(PATIENTS, len(COLUMNS))), columns=COLUMNS)
    x1, arm = table["x1"].to_numpy(), random.integers(2, size=PATIENTS)
    time = random.exponential(1 / hazard(x1, arm, effect))
    censoring = random.exponential(2.5 * np.exp(-0.3 * x1))
    return table.assign(arm=arm, years=np.minimum(time, censoring), died=(time <= censoring).astype(int))


def fit(data: sb.SurvivalData) -> Floats:
    """Each estimator's intercept and slopes for the effect, from a regression in each arm."""
    design = np.column_stack([np.ones(len(data)), data.X])
    coefficients = np.zeros((len(ESTIMATORS), design.shape[1]))
    for row, names in zip(coefficients, ESTIMATORS.values(), strict=True):
        used = [0, *(1 + COLUMNS.index(name) for name in names)]
        for arm, sign in ((0, -1), (1, 1)):
            rows = data.treatment == arm
            row[used] += sign * np.linalg.lstsq(design[rows][:, used], data.time[rows].clip(max=HORIZON))[0]
    return coefficients


def study(file: Path, effect: float, new_patients: Floats) -> tuple[Floats, Floats]:
    """The scores, and the true gains of the same fits in new patients. Shape (estimators, replicates)."""
    roles = {"time": "years", "event": "died", "treatment": "arm", "covariates": COLUMNS}
    trial = sb.make_dataset("trial", file=file, allocation=0.5, confounder="x1", **roles)
    true = 100 * true_effect(new_patients[:, 1], effect) / HORIZON
    scores, truths = [], []
    for seed in range(REPLICATES):
        draw = trial.sample(seed)
        test, coefficients = draw.test, fit(draw.train)
        unknown, outcomes = np.full(len(test), np.nan), FactualScorer(test.time, test.event, np.ones(1))
        pseudo_outcome = draw.truth.pseudo_outcome(sb.RMST(HORIZON))[draw.test_rows]
        case = (unknown, unknown, np.zeros(len(test), int), 0.0, outcomes, None, None, None, pseudo_outcome)
        predictions = coefficients @ np.column_stack([np.ones(len(test)), test.X]).T
        scores.append([gain(Case(predicted, *case, HORIZON)) for predicted in predictions])
        truths.append((true**2 - (100 * coefficients @ new_patients.T / HORIZON - true) ** 2).mean(axis=1))
    return np.transpose(scores), np.transpose(truths)


def calibrate(trials: int, effect: float, seed: int = 0) -> dict[str, float]:
    """Measure the bias, the coverage of scores and of pairs, and the share of studies with a false claim."""
    random = np.random.default_rng(seed)
    new_patients = np.column_stack([np.ones(20_000), random.normal(size=(20_000, len(COLUMNS)))])
    with tempfile.TemporaryDirectory() as folder:
        files = [Path(folder, f"{number}.parquet") for number in range(trials)]
        for file in files:
            simulate(random, effect).to_parquet(file)
        scores, truths = map(
            np.array, zip(*(study(file, effect, new_patients) for file in files), strict=True)
        )
    errors = scores - truths.mean(axis=2, keepdims=True)
    first, second = np.triu_indices(len(ESTIMATORS), 1)

    def coverage(errors: Floats, overlap: float) -> float:
        return float((np.abs(errors.mean(axis=2)) <= statistics.margin(errors, overlap)).mean())

    tests = [statistics.paired_tests(each[[2, 2, 3]] - each[[3, 4, 4]], OVERLAP) for each in scores]
    return {
        "true gain": truths.mean(),
        "bias": errors.mean(),
        "its standard error": float(statistics.standard_error(errors.mean(axis=(1, 2)))),
        "coverage": coverage(errors, OVERLAP),
        "coverage of pairs": coverage(errors[:, first] - errors[:, second], OVERLAP),
        "coverage if replicates were independent": coverage(errors, 0.0),
        "false claims": float(np.mean([each.sign.any() for each in tests])),
    }


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 200
    results = {"no effect": calibrate(count, 0.0), "a varying effect": calibrate(count, 0.5, seed=1)}
    print(pd.DataFrame(results).round(3))
