"""Check predictions and rules against doubly robust scores.

A patient's score is noisy, but its expectation given the covariates is that patient's effect. So the mean
score of any group that was chosen without its outcomes estimates the group's effect.
"""

from collections.abc import Mapping

import numpy as np
import pandas as pd
from scipy import stats

from survite_bench.arrays import Floats, Integers
from survite_bench.cohort.estimate import Estimate
from survite_bench.data import SurvivalData
from survite_bench.prior import PriorKnowledge

GROUPS = 4
LEAST_IN_ARM = 10
LEAST_EVENTS = 5


def heterogeneity_test(predicted: Floats, scores: Floats, folds: Integers) -> tuple[float, pd.DataFrame]:
    """Test whether patients with higher predictions have higher effects.

    Out-of-fold predictions cannot serve. Fold A's ranking has learned fold B's noise and B's has learned
    A's, so their statistics are correlated, and pooling them raises too many false alarms. Here each fold
    is ranked by a model of the *earlier* folds alone. If the effect is constant, a fold's statistic then has
    mean 0 whatever came before it, and the sum is a martingale whose variances add.

    Parameters
    ----------
    predicted : array of shape (n,)
        From `CrossFitter.sequential`; NaN for patients who were not ranked.
    scores, folds : arrays of shape (n,)

    Returns
    -------
    p_value : float
        One-sided. It is 1 if the predictions do not vary.
    groups : DataFrame
        For each quarter of the ranking, from the lowest: ``group, patients, predicted, observed, low, high``.
    """
    table = pd.DataFrame({"predicted": predicted, "score": scores, "fold": folds}).dropna()
    by_fold = table.groupby("fold")
    quantile = (by_fold["predicted"].rank() - 0.5) / by_fold["predicted"].transform("size")
    # A ranking's signal grows about as the root of its training rows, so later folds weigh more.
    terms = np.sqrt(table["fold"]) * (quantile - 0.5) * (table["score"] - by_fold["score"].transform("mean"))
    spread = np.sqrt((terms**2).sum())
    p_value = float(stats.norm.sf(terms.sum() / spread)) if spread > 0 else 1.0
    groups = [
        {"group": group + 1, "patients": len(rows), "predicted": rows["predicted"].mean()}
        | Estimate.of_mean(rows["score"].to_numpy()).as_row("observed")
        for group, rows in table.groupby((quantile * GROUPS).astype(int))
    ]
    return p_value, pd.DataFrame(groups)


def compare_methods(effects: Mapping[str, Floats], scores: Floats, folds: Integers) -> pd.DataFrame:
    """Each method's held-out gain over predicting the average effect for everyone, best first.

    The squared distance of predictions from the scores is their squared error plus a noise term that all
    methods share. So ``gain``, the difference of two such distances, estimates PEHE^2 of the constant minus
    PEHE^2 of the method, with no truth needed.

    A fold whose scores are high by luck leaves the other folds' low, and so gets low predictions. That would
    count against any method that follows the data, so all folds are moved to the same mean first.
    """

    def levelled(values: Floats) -> Floats:
        return values - (np.bincount(folds, values) / np.bincount(folds))[folds] + values.mean()

    scores = levelled(scores)
    rows = [
        {"method": name, "mean_effect": effect.mean(), "spread": effect.std()}
        | Estimate.of_mean((scores - scores.mean()) ** 2 - (scores - levelled(effect)) ** 2).as_row("gain")
        for name, effect in effects.items()
    ]
    return pd.DataFrame(rows).sort_values("gain", ascending=False, ignore_index=True)


def check_rules(prior: PriorKnowledge, data: SurvivalData, horizon: float, scores: Floats) -> pd.DataFrame:
    """For each rule, whom it covers, their observed effect, and whether that contradicts it."""
    rows = []
    for number, rule in enumerate(prior.rules, start=1):
        covered = rule.covers(data.X)
        control, treated = np.bincount(data.treatment[covered], minlength=2)
        events = int((covered & data.event & (data.time <= horizon)).sum())
        # With fewer, the scores would mostly echo the outcome model, and with a falsely small spread.
        enough = min(control, treated) >= LEAST_IN_ARM and events >= LEAST_EVENTS
        observed = Estimate.of_mean(scores[covered & enough])
        rows.append(
            {"rule": number, "effect": rule.effect, "source": rule.source, "patients": control + treated}
            | {"share": covered.mean(), "treated": treated, "events": events}
            | observed.as_row("observed")
            | {"verdict": _verdict(rule.effect, *observed.interval) if enough else "too few to check"}
        )
    return pd.DataFrame(rows)


def _verdict(effect: str, low: float, high: float) -> str:
    if low <= 0 <= high:
        return "not contradicted"
    return "supported" if effect == ("benefit" if low > 0 else "harm") else "contradicted"
