"""Operations that serve NumPy's arrays, with which the network predicts, and torch's, with which it trains.

Importing torch takes longer than a fit, so only the repository's ``training/`` does.
"""

from typing import Any, Literal, TypeAlias

import numpy as np
from array_api_compat import array_namespace, is_torch_array
from scipy.special import ndtri

Array: TypeAlias = Any  # In single precision, from either library.

_EPSILON = 2.0**-23


def normalise(x: Array) -> Array:
    """Scale the last axis to a root mean square of 1."""
    squares = array_namespace(x).linalg.vecdot(x, x)
    return x * (squares[..., None] / x.shape[-1] + _EPSILON) ** -0.5


def silu(x: Array) -> Array:
    """Multiply `x` by its logistic function."""
    half = 0.5 * x
    return half * (array_namespace(x).tanh(half) + 1)


def normal_quantile(probability: Array) -> Array:
    """Invert the standard normal distribution function."""
    inverse = array_namespace(probability).special.ndtri if is_torch_array(probability) else ndtri
    return inverse(probability)


def count_below(ordered: Array, values: Array, side: Literal["left", "right"]) -> Array:
    """Apply ``searchsorted`` along the last axis, of two arrays that agree in the others."""
    if is_torch_array(ordered):
        return array_namespace(ordered).searchsorted(ordered.contiguous(), values.contiguous(), side=side)
    lines = np.ndindex(ordered.shape[:-1])
    return np.reshape([ordered[line].searchsorted(values[line], side) for line in lines], values.shape)
