"""The network: backfitting of an additive model, in which every step is learned.

In each layer the training rows emit residuals, and each column reads their correlations with its basis
functions. The columns attend to each other and choose coefficients. Every row, old or new, then adds the
fitted functions to its state. Two more "columns" are learned functions of that state, and carry the
interactions. The cost is linear in the rows, and nearly so in the columns.
"""

import math
from collections.abc import Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace

from survite_bench.methods.pretrained.inputs import (
    FUNCTIONS,
    RULE_FLAGS,
    STEPS,
    TYPICAL_ROWS,
    Cohort,
    ColumnBasis,
    blocks,
    summarise_outcomes,
)
from survite_bench.methods.pretrained.operations import Array, normalise, silu

SHIPPED = Path(__file__).with_name("weights.npz")
COLUMN_WIDTH = 128
RESIDUALS = 16  # That each row emits in a layer.
LEARNED_COLUMNS = 2
HEADS = 4


class Coefficients(NamedTuple):
    """One layer's fit: of the columns' functions, of the learned functions, and a shift of every state."""

    fixed: Array
    learned: Array
    shift: Array


class Fit(NamedTuple):
    """All that the network keeps of a batch of cohorts. Its size does not grow with their rows."""

    basis: ColumnBasis
    start: Array
    layers: list[Coefficients]
    log_hazards: Array
    log_size: float


class Prediction(NamedTuple):
    """The network's outputs for some rows.

    Attributes
    ----------
    hazards : array of shape (cohorts, rows, 2, STEPS)
        The cumulative hazard's increase over each step, under control and under treatment.
    propensity : array of shape (cohorts, rows)
        Only a training target, which teaches the network about confounding.
    log_scale : array of shape (cohorts, rows, 2)
        The log scale of the error in the effect on the RMST, and on the survival probability.
    """

    hazards: Array
    propensity: Array
    log_scale: Array

    @property
    def survival(self) -> Array:
        """Survival at the end of each step, shaped as `hazards`."""
        return array_namespace(self.hazards).exp(-self.hazards.cumsum(3))


class Layer:
    """One round of backfitting, whose matrices are those `weights` that have its number."""

    def __init__(self, weights: Mapping[str, Array], number: int) -> None:
        prefix = f"layers.{number}."
        self._matrices = {name.split(".")[2]: weights[name] for name in weights if name.startswith(prefix)}

    def moments(self, state: Array, functions: Array, outcomes: Array) -> tuple[Array, Array]:
        """Sum each basis function times each residual over rows, in the shape (cohorts, columns, moments).

        The learned functions come back too, for `update_rows`.
        """
        xp, state = array_namespace(state), normalise(state)
        hidden = self._gated("residual_in", xp.concat([state, outcomes], axis=2))
        residuals = self._linear("residual_out", hidden) + self._linear("residual_skip", outcomes)
        learned = self._linear("learned_basis", state)
        sums = xp.concat([functions.mT @ residuals, learned.mT @ residuals], axis=1)
        return sums.reshape(len(state), -1, FUNCTIONS * RESIDUALS), learned

    def update_columns(self, columns: Array, evidence: Array, correlation: Array, hidden: Array) -> Array:
        """Let each column read its evidence, the columns that it correlates with, and then all others.

        `hidden` is minus infinity for a column that none may attend to, and otherwise 0.
        """
        xp = array_namespace(columns)
        columns = columns + self._linear("read_moments", evidence)
        normal = normalise(columns)
        correlated = xp.concat([correlation @ normal, correlation**2 @ normal], axis=2)
        columns = columns + self._linear("read_correlated", correlated)
        heads = self._linear("attention_in", normalise(columns)).reshape(*columns.shape[:2], 3, HEADS, -1)
        query, key, value = xp.permute_dims(heads, (2, 0, 3, 1, 4))
        logits = query @ key.mT / math.sqrt(key.shape[-1]) + hidden[:, None, None]
        odds = xp.exp(logits - xp.max(logits, axis=3, keepdims=True))
        attended = odds @ value / xp.sum(odds, axis=3, keepdims=True)
        columns = columns + self._linear("attention_out", attended.swapaxes(1, 2).reshape(columns.shape))
        return columns + self._linear("column_out", self._gated("column_in", normalise(columns)))

    def coefficients(self, columns: Array, moments: Array) -> Coefficients:
        """Shrink each column's moments into the coefficients of its functions."""
        columns, learned = normalise(columns), LEARNED_COLUMNS * FUNCTIONS
        values = self._linear("shrinkage", columns) * array_namespace(moments).tanh(moments)
        values = (values + 0.1 * self._linear("offset", columns)).reshape(len(columns), -1, RESIDUALS)
        shift = self._linear("shift", columns[:, -1:])
        return Coefficients(values[:, :-learned], 0.3 * values[:, -learned:], shift)

    def update_rows(
        self, state: Array, functions: Array, coefficients: Coefficients, learned: Array | None = None
    ) -> Array:
        """Add the fitted functions to each row's state. No row sees another, or its own outcome."""
        if learned is None:
            learned = self._linear("learned_basis", normalise(state))
        fitted = [functions @ coefficients.fixed, learned @ coefficients.learned]
        state = state + self._linear("read_fitted", array_namespace(state).concat(fitted, axis=2))
        state += coefficients.shift
        return state + self._linear("row_out", self._gated("row_in", normalise(state)))

    def _linear(self, name: str, x: Array) -> Array:
        return x @ self._matrices[name].mT

    def _gated(self, name: str, x: Array) -> Array:
        """`_swiglu` of `_linear`, from two products, since NumPy is slow on the halves of one."""
        gate, value = self._matrices[name].reshape(2, -1, x.shape[-1])
        return silu(x @ gate.mT) * (x @ value.mT)


def _swiglu(x: Array) -> Array:
    half = x.shape[-1] // 2
    return silu(x[..., :half]) * x[..., half:]


class Network:
    """Map a censored cohort to both arms' hazards for any patient, with no optimisation.

    Its inputs come from the same library as its `weights`, whose shapes are in ``training/weights.py``.
    """

    def __init__(self, weights: Mapping[str, Array]) -> None:
        self.weights = weights
        self.layers = [Layer(weights, number) for number in range(count_layers(weights))]

    def fit(self, cohort: Cohort, noise: Array) -> Fit:
        """Run the training rows through the layers, and keep each layer's coefficients.

        `noise` is standard normal, of shape (cohorts, columns, COLUMN_WIDTH). It lets the layers tell apart
        columns that look alike.
        """
        xp, (cohorts, rows, width) = array_namespace(noise), cohort.x.shape
        log_size, basis = math.log(rows / TYPICAL_ROWS), ColumnBasis()
        functions = basis.fit_transform(cohort.x)
        observed = summarise_outcomes(cohort, log_size)
        summary = self._affine("cohort.2", silu(self._affine("cohort.0", observed.cohort)))
        summary = normalise(summary)[:, None]
        outcomes = [self._embed(block, summary) for block in blocks(observed.rows)]
        start = 1.7 * self._affine("row_start", summary)
        states = [self._first_state(start, block) for block in blocks(cohort.x)]

        columns = self._affine("column_start", basis.summary) + 0.3 * noise
        columns[:, :RULE_FLAGS] += self.weights["rule_columns"]
        extra = xp.broadcast_to(self.weights["learned_columns"], (cohorts, LEARNED_COLUMNS, COLUMN_WIDTH))
        columns = xp.concat([columns, extra], axis=1) + 0.5 * summary
        hidden = xp.zeros(columns.shape[:2], dtype=noise.dtype, device=noise.device)
        correlation = hidden[:, None] * hidden[..., None]
        hidden[:, :width][~basis.varies] = -math.inf
        correlation[:, :width, :width] = basis.correlation
        fits = []
        for layer in self.layers:
            sums, learned = zip(*map(layer.moments, states, functions, outcomes), strict=True)
            moments = xp.stack(sums).sum(0) / rows
            # A column's evidence is a test statistic, which grows as the root of the rows.
            of_fixed, of_learned = 0.4 * math.sqrt(rows) * moments[:, :width], 4 * moments[:, width:]
            evidence = xp.concat([2 * xp.asinh(of_fixed), xp.asinh(of_learned)], axis=1)
            columns = layer.update_columns(columns, evidence, correlation, hidden)
            fits.append(layer.coefficients(columns, moments))
            if len(fits) < len(self.layers):
                for block, state in enumerate(states):
                    states[block] = layer.update_rows(state, functions[block], fits[-1], learned[block])
        return Fit(basis, start, fits, observed.log_hazards, log_size)

    def states(self, fit: Fit, x: Array) -> Iterator[Array]:
        """Yield some rows' states after each layer. `x` has the columns of `Cohort.x`."""
        state, functions = self._first_state(fit.start, x), fit.basis.transform(x)
        for layer, coefficients in zip(self.layers, fit.layers, strict=True):
            yield (state := layer.update_rows(state, functions, coefficients))

    def decode(self, fit: Fit, state: Array) -> Prediction:
        """Read a prediction from a state, as departures from the pooled log hazards."""
        xp, state = array_namespace(state), normalise(state)
        hidden = xp.concat([state, _swiglu(self._affine("head_in", state))], axis=2)
        head = self._affine("head_out", hidden)
        shape, effect_shape = head[..., :STEPS], head[..., STEPS : 2 * STEPS]
        level, effect, logit = head[..., -3, None], head[..., -2, None], head[..., -1]
        average, contrast = fit.log_hazards[:, None] + 0.3 * shape + level, 0.3 * effect_shape + effect
        hazards = xp.exp(xp.stack([average - contrast / 2, average + contrast / 2], axis=2).clip(-9, 3))
        log_scale = self._affine("head_scale", hidden) - 3.3 - 0.3 * fit.log_size
        return Prediction(hazards, (1 + xp.tanh(logit / 2)) / 2, log_scale)

    def predict(self, fit: Fit, x: Array) -> Prediction:
        """Predict for some rows, each on its own."""
        *_, state = self.states(fit, x)
        return self.decode(fit, state)

    def _affine(self, name: str, x: Array) -> Array:
        return x @ self.weights[f"{name}.weight"].mT + self.weights[f"{name}.bias"]

    def _embed(self, observed: Array, summary: Array) -> Array:
        hidden = _swiglu(self._affine("outcome_in", observed) + self._affine("outcome_cohort", summary))
        return normalise(self._affine("outcome_out", hidden) + self._affine("outcome_skip", observed))

    def _first_state(self, start: Array, x: Array) -> Array:
        return start + x[..., :RULE_FLAGS] @ self.weights["rule_rows"]


def count_layers(weights: Mapping[str, Array]) -> int:
    """Count the layers that some weights are for."""
    return sum(name.endswith(".shift.weight") for name in weights)


@cache
def shipped_network() -> Network:
    """Load the package's own weights, once in a process. They are plain arrays, so this runs no code."""
    with np.load(SHIPPED, allow_pickle=False) as arrays:
        return Network({name: array.astype(np.float32) for name, array in arrays.items()})
