"""The shapes of the network's weights, their starting values, and their files."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
import torch
from numpy.lib.npyio import NpzFile
from torch import Tensor

from survite_bench.arrays import Floats
from survite_bench.core.errors import InputError
from survite_bench.io.files import replacing
from survite_bench.methods.pretrained.inputs import COHORT_INPUTS, FUNCTIONS, ROW_INPUTS, RULE_FLAGS, STEPS
from survite_bench.methods.pretrained.network import (
    COLUMN_WIDTH,
    LEARNED_COLUMNS,
    RESIDUALS,
    Network,
    count_layers,
)

LAYERS = 12
_ROW, _COLUMN, _OUTCOME, _MOMENTS = 96, COLUMN_WIDTH, 64, FUNCTIONS * RESIDUALS
# Each layer's matrices: their outputs, their inputs, and what they multiply a size by when training starts.
LAYER_MATRICES = {
    "residual_in": (2 * _ROW, _ROW + _OUTCOME, 1.0),
    "residual_out": (RESIDUALS, _ROW, 1.0),
    "residual_skip": (RESIDUALS, _OUTCOME, 0.7),
    "learned_basis": (LEARNED_COLUMNS * FUNCTIONS, _ROW, 1.0),
    "read_moments": (_COLUMN, _MOMENTS, 0.5),
    "read_correlated": (_COLUMN, 2 * _COLUMN, 0.2),
    "attention_in": (3 * _COLUMN, _COLUMN, 1.0),
    "attention_out": (_COLUMN, _COLUMN, 0.1),
    "column_in": (4 * _COLUMN, _COLUMN, 1.0),
    "column_out": (_COLUMN, 2 * _COLUMN, 0.2),
    "shrinkage": (_MOMENTS, _COLUMN, 0.3),
    "offset": (_MOMENTS, _COLUMN, 0.05),
    "shift": (_ROW, _COLUMN, 0.1),
    "read_fitted": (_ROW, 2 * RESIDUALS, 0.5),
    "row_in": (3 * _ROW, _ROW, 1.0),
    "row_out": (_ROW, 3 * _ROW // 2, 0.1),
}
# The matrices before and after the layers, each of which has a bias: their outputs and inputs.
OUTER_MATRICES = {
    "cohort.0": (_COLUMN, COHORT_INPUTS),
    "cohort.2": (_COLUMN, _COLUMN),
    "outcome_in": (4 * _OUTCOME, ROW_INPUTS),
    "outcome_cohort": (4 * _OUTCOME, _COLUMN),
    "outcome_out": (_OUTCOME, 2 * _OUTCOME),
    "outcome_skip": (_OUTCOME, ROW_INPUTS),
    "column_start": (_COLUMN, 2 * FUNCTIONS),
    "row_start": (_ROW, _COLUMN),
    "head_in": (2 * _ROW, _ROW),
    "head_out": (2 * STEPS + 3, 2 * _ROW),
    "head_scale": (2, 2 * _ROW),
}
# Learned vectors: their number, their length, and their standard deviation when training starts.
EMBEDDINGS = {
    "learned_columns": (LEARNED_COLUMNS, _COLUMN, 1.0),
    "rule_columns": (RULE_FLAGS, _COLUMN, 0.5),
    "rule_rows": (RULE_FLAGS, _ROW, 0.3),
}


def shapes(layers: int) -> dict[str, tuple[int, ...]]:
    """Name the weights of a network with this many layers, and give their shapes."""
    named: dict[str, tuple[int, ...]] = {name: entry[:2] for name, entry in EMBEDDINGS.items()}
    for name, shape in OUTER_MATRICES.items():
        named |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for number in range(layers):
        named |= {f"layers.{number}.{name}.weight": entry[:2] for name, entry in LAYER_MATRICES.items()}
    return named


def untrained(layers: int) -> dict[str, Tensor]:
    """Draw the weights that training starts from. Those of the outputs are 0."""
    drawn = {}
    for name, shape in shapes(layers).items():
        matrix = name.rpartition(".")[0]
        if name in EMBEDDINGS:
            drawn[name] = torch.randn(shape) * EMBEDDINGS[name][2]
        elif matrix in OUTER_MATRICES:
            bound = 0 if matrix in ("head_out", "head_scale") else OUTER_MATRICES[matrix][1] ** -0.5
            drawn[name] = torch.empty(shape).uniform_(-bound, bound)
        else:
            drawn[name] = torch.randn(shape) * LAYER_MATRICES[matrix.rpartition(".")[2]][2] / shape[1] ** 0.5
    return drawn


def trainable(values: Mapping[str, Floats | Tensor], device: str = "cpu") -> Network:
    """Build a network whose weights are tensors that collect gradients."""
    return Network(
        {name: torch.as_tensor(each, device=device).requires_grad_() for name, each in values.items()}
    )


def read(path: Path) -> dict[str, Floats]:
    """Read a file that training wrote, in single precision."""
    try:
        with path.open("rb") as file, NpzFile(file, allow_pickle=False) as arrays:
            weights = {name: array.astype(np.float32) for name, array in arrays.items()}
        if {name: array.shape for name, array in weights.items()} != shapes(count_layers(weights)):
            raise ValueError("its arrays have other names or shapes.")
    except (BadZipFile, ValueError) as error:
        raise InputError(f"{path} does not hold the weights of this network: {error}") from None
    return weights


def write(network: Network, path: Path) -> None:
    """Save the weights in half precision, for `read`."""
    with replacing(path) as temporary, temporary.open("wb") as file:
        np.savez(file, **{name: value.half().numpy(force=True) for name, value in network.weights.items()})
