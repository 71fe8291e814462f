"""Views of a cohort: equivalent ways to show it to the network, whose answers are averaged."""

import math
from dataclasses import dataclass

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.kaplan_meier import kaplan_meier
from survite_bench.methods.pretrained.inputs import RULE_FLAGS, Cohort, blocks
from survite_bench.methods.pretrained.network import COLUMN_WIDTH, Fit, shipped_network

WHOLE_ROWS = 8000  # The largest training tasks. The network still gains from more rows, but slowly.
MOST_COLUMNS = 44  # Few training tasks were wider, and many correlated columns mislead the network.


@dataclass(frozen=True)
class View:
    """The network's fit to some of a cohort's rows, with some columns negated and perhaps the arms exchanged.

    Attributes
    ----------
    columns, signs : arrays of shape (k,)
        The network is shown ``features[:, columns] * signs``.
    exchanged : bool
    fit : Fit
    """

    columns: Integers
    signs: Floats
    exchanged: bool
    fit: Fit

    def predict(self, features: Floats) -> tuple[Floats, Floats]:
        """Predict survival of shape (n, 2, STEPS), and the two scales of error, of shape (n, 2)."""
        x = _batch(features[:, self.columns] * self.signs)
        parts = [shipped_network().predict(self.fit, block) for block in blocks(x)]
        survival = np.concatenate([part.survival[0] for part in parts], dtype=float)
        scales = np.exp(np.concatenate([part.log_scale[0] for part in parts]))
        return survival[:, ::-1] if self.exchanged else survival, scales


def fit_views(
    features: Floats, treatment: Integers, time: Floats, event: Flags, count: int, random: np.random.Generator
) -> list[View]:
    """Fit the network `count` times. `features` starts with the rules' flags, and `time` is in horizons."""
    views, screened = [], screen_columns(features, treatment, time, event)
    for number, rows in enumerate(row_subsets(len(features), count, random)):
        exchanged, columns = bool(number % 2), screened.copy()
        if exchanged:
            columns[[1, 2]] = 2, 1  # Benefit becomes harm.
        # No training task had many columns that all rise together, as real tables may.
        signs = random.choice([-1.0, 1.0], len(columns))
        signs[:RULE_FLAGS] = 1
        x = features[np.ix_(rows, columns)] * signs
        cohort = Cohort(*map(_batch, (x, treatment[rows] != exchanged, time[rows], event[rows])))
        noise = _batch(random.standard_normal((len(columns), COLUMN_WIDTH)))
        views.append(View(columns, signs, exchanged, shipped_network().fit(cohort, noise)))
    return views


def row_subsets(rows: int, count: int, random: np.random.Generator) -> list[Integers]:
    """Give each view every row or, in a large cohort, an equal part. Together they hold every row."""
    size, order = max(WHOLE_ROWS, math.ceil(rows / count)), random.permutation(rows)
    return [np.sort(np.roll(order, -(number * rows // count))[:size]) for number in range(count)]


def screen_columns(features: Floats, treatment: Integers, time: Floats, event: Flags) -> Integers:
    """Keep the rules' flags, and the `MOST_COLUMNS` covariates with the largest score statistics.

    Each covariate and its square are tested as prognostic, as modifying the effect and as predicting the
    treatment.
    """
    if features.shape[1] <= RULE_FLAGS + MOST_COLUMNS:
        return np.arange(features.shape[1])
    martingale = np.log(np.maximum(kaplan_meier(time, event).at(time), 1 / len(time))) + event
    arm = treatment - treatment.mean()
    targets = _standardised(martingale, martingale * arm, arm)
    statistics = [
        np.abs(_standardised(column, column**2) @ targets.T).max() for column in features[:, RULE_FLAGS:].T
    ]
    kept = np.argsort(statistics, kind="stable")[-MOST_COLUMNS:]
    return np.append(np.arange(RULE_FLAGS), RULE_FLAGS + np.sort(kept))


def _standardised(*vectors: Floats) -> Floats:
    """Stack vectors with mean 0 and variance 1. A constant one, such as the square of a sign, becomes 0."""
    matrix = np.array(vectors)
    return (matrix - matrix.mean(axis=1, keepdims=True)) / (matrix.std(axis=1, keepdims=True) + 1e-6)


def _batch(array: Floats | Flags) -> Floats:
    return np.ascontiguousarray(array, dtype=np.float32)[None]
