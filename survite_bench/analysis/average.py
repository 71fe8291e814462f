"""The doubly robust scores, whose mean is the average effect."""

from dataclasses import dataclass, replace

import numpy as np
from threadpoolctl import threadpool_limits

from survite_bench.analysis.crossfit import CrossFitter
from survite_bench.arrays import Floats, Integers
from survite_bench.core.errors import ignoring_value_warnings
from survite_bench.core.estimate import Estimate
from survite_bench.core.preprocess import Preprocessor
from survite_bench.core.sampling import Sampling
from survite_bench.nuisance import RobustScores, robust_scores
from survite_bench.seeds import derive

# The trees' noise grows with their number, so a small cohort gets few.
_PATIENTS_PER_TREE = 20
_MOST_TREES = 300
# The trees find only a part of what the residuals hold, so their fit is enlarged. With a factor under 2,
# less bias is left than before even if they find all of it.
_ENLARGEMENT = 1.5


@dataclass(frozen=True)
class AverageEffects:
    """The average effect on each event, and the scores and weights behind the first."""

    cause: Estimate
    competing: Estimate | None
    any_event: Estimate | None
    scores: Floats
    propensity: Floats
    weights: Floats
    cautions: list[str]
    robust: RobustScores


def average_effects(fitter: CrossFitter, propensity: Floats | None) -> AverageEffects:
    """Estimate the average effect on the event and, if one competes, on that one and on either."""
    data, found = fitter.data, doubly_robust_scores(fitter, propensity)
    mean, own = Sampling(data.treatment, fitter.clusters).mean, found.pseudo_outcome
    competing = either = None
    if data.competing.any():
        other = doubly_robust_scores(replace(fitter, data=data.other_cause()), propensity).pseudo_outcome
        competing, either = mean(other), mean(own + other)
    weights = 1 / np.where(data.treatment, found.propensity, 1 - found.propensity)
    return AverageEffects(mean(own), competing, either, own, found.propensity, weights, [], found)


def doubly_robust_scores(fitter: CrossFitter, propensity: Floats | None) -> RobustScores:
    """Score each patient, with the known propensity if there is one.

    The bias of the scores' mean is the product of the outcome model's error and the propensity model's.
    Models that are tuned for prediction both shrink a confounder's effect, so their errors line up. Under
    confounding the outcome model is therefore undersmoothed: boosted trees fit its held-out residuals more
    closely than prediction would want. The noise that they add is unrelated to the propensity's error, so
    it costs a little variance and no bias.
    """
    data = fitter.data
    with threadpool_limits(fitter.threads), ignoring_value_warnings():
        scores = robust_scores(
            data,
            fitter.estimand,
            fitter.seed,
            fitter.threads,
            propensity=propensity,
            clusters=fitter.clusters,
        )
        if propensity is not None or not _is_confounded(scores):
            return scores
        features = Preprocessor().fit_transform(data.X, data)
        if not features.shape[1]:
            return scores
        residuals = scores.robust_outcome - np.choose(data.treatment, scores.outcome.T)
        boost = _held_out_boosting(
            features, residuals, fitter.folds, derive(fitter.seed, "cohort", "boosting")
        )
    return replace(scores, outcome=scores.outcome + _ENLARGEMENT * boost[:, None])


def _is_confounded(scores: RobustScores) -> bool:
    """Whether both the propensity and the prognosis correlate with treatment, by two standard errors."""
    centred = np.column_stack([scores.propensity, scores.outcome.mean(axis=1)])
    centred -= centred.mean(axis=0)
    residuals = scores.treatment - scores.treatment.mean()
    errors = np.linalg.norm(centred, axis=0) * residuals.std()
    propensity, prognosis = residuals @ centred
    return bool(propensity > 2 * errors[0] and abs(prognosis) > 2 * errors[1])


def _held_out_boosting(features: Floats, residuals: Floats, folds: Integers, seed: int) -> Floats:
    # Imported here, because a randomised trial never needs it.
    from sklearn.ensemble import HistGradientBoostingRegressor

    model = HistGradientBoostingRegressor(
        learning_rate=0.3,
        max_iter=min(len(folds) // _PATIENTS_PER_TREE + 1, _MOST_TREES),
        max_depth=2,
        min_samples_leaf=15,
        max_bins=31,
        early_stopping=False,
        random_state=seed,
    )
    scale, predicted = residuals.std() or 1.0, np.empty(len(folds))
    for held_out in (folds == fold for fold in np.unique(folds)):
        model.fit(features[~held_out], residuals[~held_out] / scale)
        predicted[held_out] = scale * model.predict(features[held_out])
    return predicted
