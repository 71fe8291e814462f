"""Read the network's weights, which are plain arrays, so that loading them runs no code."""

from functools import cache
from pathlib import Path
from zipfile import BadZipFile

import numpy as np
from numpy.lib.npyio import NpzFile

from survite_bench.arrays import Floats
from survite_bench.core.errors import InputError
from survite_bench.methods.pretrained.network import (
    EMBEDDINGS,
    LAYER_MATRICES,
    OUTER_MATRICES,
    Network,
    count_layers,
)

SHIPPED = Path(__file__).with_name("weights.npz")
# Runs reuse a method's results until its source changes. A test ties this line to the file, so that new
# weights are a change of source too.
SHIPPED_SHA256 = "1962eab794bc1ebb41573fac4719d5166a66ece7b69de2381477eabaf957e1a6"


def shapes(layers: int) -> dict[str, tuple[int, ...]]:
    """Name the weights of a network with this many layers, and give their shapes."""
    named: dict[str, tuple[int, ...]] = {name: entry[:2] for name, entry in EMBEDDINGS.items()}
    for name, shape in OUTER_MATRICES.items():
        named |= {f"{name}.weight": shape, f"{name}.bias": shape[:1]}
    for number in range(layers):
        named |= {f"layers.{number}.{name}.weight": entry[:2] for name, entry in LAYER_MATRICES.items()}
    return named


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


@cache
def shipped_network() -> Network:
    """Load the package's own weights, once in a process."""
    return Network(read(SHIPPED))
