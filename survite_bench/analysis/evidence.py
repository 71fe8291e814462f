"""Check predictions against doubly robust scores.

A patient's score is noisy, but its expectation given the covariates is that patient's effect. So the mean
score of any group that was chosen without its outcomes estimates the group's effect.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import special

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.estimate import Estimate
from survite_bench.core.sampling import Sampling
from survite_bench.selection.losses import doubly_robust_loss

LEAST_IN_ARM = 10
LEAST_EVENTS = 5
LEAST_RANKED = 40


def observed_effect(scores: Floats, rows: Flags, events: Flags, sampling: Sampling) -> Estimate:
    """Estimate a group's effect, or NaN if it has too few patients in an arm or too few events.

    With fewer, the scores would mostly echo the outcome model, and with a falsely small spread.
    """
    smaller_arm = np.bincount(sampling.treatment[rows], minlength=2).min()
    return sampling.mean(scores, rows & (smaller_arm >= LEAST_IN_ARM and events[rows].sum() >= LEAST_EVENTS))


def heterogeneity_p_value(predicted: Floats, scores: Floats, folds: Integers, sampling: Sampling) -> float:
    """Test whether patients with higher predictions have higher effects.

    Out-of-fold predictions cannot serve. Fold A's ranking has learned fold B's noise and B's has learned
    A's, so their statistics are correlated, and pooling them raises too many false alarms. Here each fold
    is ranked by a model of the *earlier* folds alone. If the effect is constant, a fold's statistic then has
    mean 0 whatever came before it, and the sum is a martingale whose variances add.

    `predicted` is NaN for the unranked. The p-value is one-sided, and 1 if too few are ranked or all tie.
    """
    ranked = ~np.isnan(predicted)
    if ranked.sum() < LEAST_RANKED:
        return 1.0
    folds = folds[ranked]
    residuals = _equalise_fold_means(scores[ranked], folds) - scores[ranked].mean()
    # A ranking's signal grows about as the root of its training rows, so later folds weigh more.
    terms = np.sqrt(folds) * (_quantiles(predicted[ranked], folds) - 0.5) * residuals
    total = sampling.take(ranked).estimate(terms.sum(), terms)
    if not total.standard_error > 0:
        return 1.0
    return float(special.stdtr(total.degrees_of_freedom, -total.value / total.standard_error))


def quarters(predicted: Floats, folds: Integers) -> pd.Series:
    """Give each ranked patient's quarter of the ranking, from 1 to 4, unless too few are ranked."""
    ranked, quarter = ~np.isnan(predicted), pd.Series(pd.NA, range(len(folds)), dtype="Int64")
    if ranked.sum() >= LEAST_RANKED:
        quarter[ranked] = (_quantiles(predicted[ranked], folds[ranked]) * 4).astype(int) + 1
    return quarter


def observed_by_group(groups: pd.Series, effects: Floats, scores: Floats, sampling: Sampling) -> pd.DataFrame:
    """Estimate the effect in each part of the ranking: ``group, patients, predicted, observed, low, high``.

    ``predicted`` is the mean of `effects`. Patients with equal ranks share a group, so one may be empty or
    too small to show.
    """
    rows = []
    for group in sorted(groups.dropna().unique()):
        within = (groups == group).to_numpy(dtype=bool, na_value=False)
        if np.isfinite((observed := sampling.mean(scores, within)).standard_error):
            rows.append((group, within.sum(), effects[within].mean(), observed.value, *observed.interval))
    return pd.DataFrame(rows, columns=["group", "patients", "predicted", "observed", "low", "high"])


def _quantiles(values: Floats, folds: Integers) -> Floats:
    """Each value's place within its fold, between 0 and 1."""
    by_fold = pd.Series(values).groupby(folds)
    return np.asarray((by_fold.rank() - 0.5) / by_fold.transform("size"))


def _equalise_fold_means(values: Floats, folds: Integers) -> Floats:
    """The values with every fold moved to the overall mean."""
    return values - np.bincount(folds, values)[folds] / np.bincount(folds)[folds] + values.mean()


def compare_methods(
    effects: Mapping[str, Floats], scores: Floats, folds: Integers, sampling: Sampling
) -> pd.DataFrame:
    """Estimate each method's held-out gain over predicting the average effect for everyone, best first.

    The ``gain`` is the fall in `doubly_robust_loss`, so it estimates PEHE^2 of the constant minus PEHE^2 of
    the method, with no truth needed.

    A fold whose scores are high by luck leaves the other folds' low, and so gets low predictions. That would
    count against any method that follows the data, so all folds are moved to the same mean first.
    """
    scores = _equalise_fold_means(scores, folds)
    constant, rows = doubly_robust_loss(scores.mean(), scores), []
    for name, effect in effects.items():
        gain = sampling.mean(constant - doubly_robust_loss(_equalise_fold_means(effect, folds), scores))
        low, high = gain.interval
        verdict = "better" if low > 0 else "worse" if high < 0 else "no clear difference"
        rows.append((name, effect.mean(), effect.std(), gain.value, low, high, verdict))
    table = pd.DataFrame(rows, columns=["method", "mean_effect", "spread", "gain", "low", "high", "verdict"])
    return table.sort_values("gain", ascending=False, ignore_index=True)
