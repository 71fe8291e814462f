"""The network's fixed inputs: basis functions of the covariates, and summaries of the censored outcomes.

Every array's first axis counts cohorts, so that training can take many at once. Time is in horizons.
The weights were trained on exactly these formulas, whose constants bring each input to about unit scale.
"""

import math
from typing import Literal, NamedTuple

import numpy as np
from array_api_compat import array_namespace

from survite_bench.methods.pretrained.operations import Array, count_below, normal_quantile

STEPS = 8  # Equal steps of time up to the horizon, each with a constant hazard.
RAMPS = 18
FUNCTIONS = 6 + RAMPS  # Of each column: its value, square and rank, three cosines, and the ramps.
ROW_INPUTS = 34
COHORT_INPUTS = 2 * STEPS + 3 + ROW_INPUTS
RULE_FLAGS = 3  # The first columns of a cohort: no effect, benefit and harm.
QUANTILES = 2048
LAST_TIME = 6  # No training task was followed for more horizons than this.
TYPICAL_ROWS = 1200
BLOCK_ROWS = 512  # A block's intermediate results fit in the processor's cache.


class Cohort(NamedTuple):
    """A batch of training cohorts of one size.

    Attributes
    ----------
    x : array of shape (cohorts, rows, columns)
        The `RULE_FLAGS` 0/1 columns, then the covariates. A constant column is ignored.
    treatment, time, event : arrays of shape (cohorts, rows)
    """

    x: Array
    treatment: Array
    time: Array
    event: Array


class ColumnBasis:
    """Expand each column into `FUNCTIONS` functions, standardised on the training rows.

    Attributes
    ----------
    varies : array of shape (cohorts, columns)
        False for a constant column, whose functions are all 0.
    summary : array of shape (cohorts, columns, 2 * FUNCTIONS)
        The shape of each column's distribution.
    correlation : array of shape (cohorts, columns, columns)
        With 0 on the diagonal.
    """

    def fit_transform(self, x: Array) -> list[Array]:
        """Learn the columns' distributions, and return `transform` of each of the `blocks` of rows."""
        xp, rows = array_namespace(x), x.shape[1]
        ordered = xp.sort(xp.stack(xp.unstack(x, axis=2), axis=1), stable=False)
        self._quantiles = ordered[..., np.linspace(0, rows - 1, min(rows, QUANTILES)).round().astype(int)]
        self._mean = xp.mean(ordered, axis=2, keepdims=True)
        self._sd = xp.std(ordered, axis=2, correction=1, keepdims=True)
        self.varies = ordered[..., 0] < ordered[..., -1]
        parts = [self._functions(block) for block in blocks(x)]
        self._centre = sum(xp.sum(part, axis=3, keepdims=True) for part in parts) / rows
        for part in parts:
            part -= self._centre
        sd = xp.sqrt(sum(xp.linalg.vecdot(part, part) for part in parts) / (rows - 1))
        self._scale = (self.varies[..., None] / sd.clip(min=0.1))[..., None]
        for part in parts:
            part *= self._scale
        with_linear = sum(xp.linalg.vecdot(part, part[:, :, :1]) for part in parts) / rows
        self.summary = xp.concat([with_linear, 2 * sd], axis=2)
        off_diagonal = 1 - xp.eye(x.shape[2], dtype=x.dtype, device=x.device)
        self.correlation = off_diagonal * sum(part[:, :, 0] @ part[:, :, 0].mT for part in parts) / rows
        return [_side_by_side(part) for part in parts]

    def transform(self, x: Array) -> Array:
        """Evaluate the functions, of shape (cohorts, rows, columns * FUNCTIONS)."""
        return _side_by_side((self._functions(x) - self._centre) * self._scale)

    def _functions(self, x: Array) -> Array:
        """The functions before standardising, of shape (cohorts, columns, FUNCTIONS, rows)."""
        xp, columns = array_namespace(x), x.mT
        below, up_to = (count_below(self._quantiles, columns, side) for side in ("left", "right"))
        rank = xp.astype(below + up_to, x.dtype) / (2 * self._quantiles.shape[2])
        z = ((columns - self._mean) / (self._sd + 1e-6)).clip(-4, 4)
        smooth = [z, z * z, rank, *(xp.cos(k * math.pi * rank) for k in (2, 3, 4))]
        # Ramp j rises from 0 to 1 around the quantile j / (RAMPS + 1).
        ramps = [(rank * (RAMPS + 1) - (j + 0.5)).clip(0, 1) for j in range(RAMPS)]
        return xp.stack([*smooth, *ramps], axis=2)


def _side_by_side(functions: Array) -> Array:
    cohorts, columns, _, rows = functions.shape
    return functions.reshape(cohorts, columns * FUNCTIONS, rows).mT


def blocks(x: Array) -> list[Array]:
    """Split the rows, which are the second axis, into blocks of `BLOCK_ROWS`."""
    return [x[:, start : start + BLOCK_ROWS] for start in range(0, x.shape[1], BLOCK_ROWS)]


class Outcomes(NamedTuple):
    """What the network is told of the outcomes.

    Attributes
    ----------
    rows : array of shape (cohorts, rows, ROW_INPUTS)
    cohort : array of shape (cohorts, COHORT_INPUTS)
    log_hazards : array of shape (cohorts, STEPS)
        The log of the pooled Nelson-Aalen estimate's increase over each step.
    """

    rows: Array
    cohort: Array
    log_hazards: Array


def summarise_outcomes(cohort: Cohort, log_size: float) -> Outcomes:
    """Describe each outcome against the pooled curve: by ranks, martingale residuals and an IPCW time.

    `log_size` is the log of the cohort's rows over `TYPICAL_ROWS`.
    """
    _, treatment, time, event = cohort
    xp, rows = array_namespace(time), time.shape[1]
    order = xp.argsort(time)
    ordered = xp.take_along_axis(time, order, axis=1)
    at_risk = xp.astype(rows - count_below(ordered, ordered, "left"), xp.float64)

    def nelson_aalen(ends: Array, times: Array, side: Literal["left", "right"] = "right") -> Array:
        increases = xp.take_along_axis(ends, order, axis=1) / at_risk
        cumulative = xp.astype(xp.cumulative_sum(increases, axis=1, include_initial=True), time.dtype)
        return xp.take_along_axis(cumulative, count_below(ordered, times, side), axis=1)

    def total(values: Array) -> Array:
        return xp.sum(values, axis=1, keepdims=True)

    restricted, restricted_event = time.clip(max=1), event * (time <= 1)
    after, before = nelson_aalen(event, time), nelson_aalen(event, time, "left")
    hazard, restricted_hazard = (after + before) / 2 + 1 / rows, nelson_aalen(event, restricted)
    survival = xp.exp(-hazard)
    normal_score = -normal_quantile(survival.clip(1e-4, 1 - 1e-4))
    inverse_uncensored = xp.exp(nelson_aalen(1 - event, restricted, "left")).clip(max=10)
    weight = ((event > 0) | (time >= 1)) * inverse_uncensored
    rmst = total(weight * restricted) / (total(weight) + 1e-6)
    parts = [
        2 * event - 1,
        2 * restricted_event - 1,
        3 * restricted - 1.5,
        xp.log(time + 0.01).clip(max=2) / 1.5,
        3 * survival - 1.5,
        hazard.clip(max=4),
        xp.log(hazard) / 2 + 0.5,
        normal_score,
        1.5 * (event - hazard).clip(min=-4),
        1.5 * (restricted_event - restricted_hazard).clip(min=-4),
        restricted_hazard.clip(max=4),
        2 * (event * survival - (1 - survival)),  # The score of a proportional odds model.
        3 * weight * (restricted - rmst),
        weight - 1,
        event * normal_score,
        8 * (after - before),  # Large where many times are tied.
    ]
    sign, share = 2 * treatment - 1, total(treatment) / rows
    inputs = xp.stack([*parts, *(part * sign for part in parts), sign, 2 * (treatment - share)], axis=1)

    knots = xp.ones_like(share) * xp.arange(1, STEPS + 1, dtype=time.dtype, device=time.device) / STEPS
    pooled = nelson_aalen(event, knots)
    log_hazards = xp.log(xp.diff(pooled, prepend=0 * share) + 0.01 * pooled[:, -1:] + 1e-3)
    bounded_share = share.clip(0.01, 0.99)
    summary = [
        log_hazards / 2 + 1,
        2 * xp.exp(-pooled) - 1,
        xp.full_like(share, log_size),
        xp.log(bounded_share / (1 - bounded_share)),
        xp.log1p(total(event)) - 6,
        inputs.mean(2),
    ]
    return Outcomes(inputs.mT, xp.concat(summary, axis=1), log_hazards)
