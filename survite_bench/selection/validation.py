"""The arrays from which `Candidates` are made: each method's predictions, and the validation rows' scores."""

import math
from typing import Any

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.estimands import Estimand
from survite_bench.core.method import Method, PredictsSurvival
from survite_bench.core.outputs import checked
from survite_bench.seeds import derive

# A curve's area is its mean at the middles of this many equal steps.
STEPS = 64


def validation_predictions(
    method: Method, train: SurvivalData, validation: SurvivalData, estimand: Estimand
) -> dict[str, Floats]:
    """Predict ``validation_effect`` and, from any curves, ``validation_outcome`` in each row's own arm."""
    effect = checked(method.predict_ite(validation.X.copy()), (len(validation),), "predict_ite")
    if not isinstance(method, PredictsSurvival):
        return {"validation_effect": effect}
    stop = estimand.truncation_time
    if math.isinf(stop):
        stop = max(train.time.max(), validation.time.max())
    times, unit = (
        ([stop], 1.0) if estimand.is_probability else ((np.arange(STEPS) + 0.5) * stop / STEPS, stop)
    )
    outcome = np.empty(len(validation))
    for arm in np.unique(validation.treatment).tolist():
        rows = validation.treatment == arm
        survival = method.predict_survival(validation.take(rows).X, arm, np.array(times))
        survival = checked(survival, (int(rows.sum()), len(times)), "predict_survival")
        outcome[rows] = unit * survival.mean(axis=1)
    return {"validation_effect": effect, "validation_outcome": outcome}


def validation_scores(
    train: SurvivalData, validation: SurvivalData, estimand: Estimand, seed: int, threads: int = 1
) -> dict[str, Any]:
    """Give the validation rows' outcomes and robust scores, under the names that `Candidates` has for them.

    Those rows alone are too few for the scores' models, which are cross-fitted on the training rows too.
    """
    # It loads numba, which most methods' workers never need.
    from survite_bench.nuisance import robust_scores

    scores = robust_scores(train.join(validation), estimand, derive(seed, "tuning"), threads)
    observed = ("treatment", "time", "event", "competing")
    scored = ("pseudo_outcome", "robust_outcome", "outcome_residual", "treatment_residual")
    return {name: getattr(validation, name) for name in observed} | {
        name: getattr(scores, name)[len(train) :] for name in scored
    }
