"""Simulated outcomes on correlated covariates of mixed types."""

from functools import lru_cache
from typing import Annotated, ClassVar

import numpy as np
import pandas as pd
from pydantic import Field

from survite_bench.arrays import Floats
from survite_bench.datasets.parts.dials import Baseline
from survite_bench.datasets.parts.mechanisms import correlated
from survite_bench.datasets.parts.ranges import Ranges
from survite_bench.datasets.parts.resampling import only_test_rows
from survite_bench.datasets.parts.simulated import Population, Simulated, limit_outliers
from survite_bench.seeds import stream
from survite_bench.simulate import Size, random_split

_REFERENCE_ROWS = 10_000
# In turn: a measurement, a skewed laboratory value, a flag, another measurement and a grade from 0 to 3.
_MARGINS = (
    lambda z: z.round(3),
    lambda z: np.exp(0.5 * z).round(3),
    lambda z: (z > 0.4).astype(np.int64),
    lambda z: z.round(3),
    lambda z: np.digitize(z, [-0.6, 0.4, 1.2]),
)


class Synthetic(Simulated):
    """Simulate mixed covariates from a Gaussian copula, and outcomes from random response surfaces.

    The dials of `Simulated` and `Dialled` apply too.

    Parameters
    ----------
    covariates : int
        How many there are, before instruments and noise.
    covariate_correlation : float
        The copula's correlation between neighbouring columns. It decays geometrically with distance.

    Examples
    --------
    >>> Synthetic(n=200, covariates=4, noise_covariates=1).sample(seed=0).data.X.columns.tolist()
    ['x1', 'x2', 'x3', 'x4', 'noise1']
    """

    family: ClassVar[str] = "synthetic"

    n: Size = 2000
    covariates: Annotated[int, Field(ge=1, le=1000)] = 10
    covariate_correlation: Annotated[float, Field(gt=-1, lt=1)] = 0.5

    @property
    def summary(self) -> str:
        return f"{self.covariates} simulated covariates of mixed types, with {self.outcome_summary}."

    def baseline(self, seed: int, test_set: bool = False) -> Baseline:
        self.require_room(self.n, self.covariates)
        population, centre, scale = _population(self.covariates, self.covariate_correlation)
        if test_set and self.test_rows:
            n, purpose, split = self.test_rows, "test set", only_test_rows(self.test_rows)
        else:
            n, purpose, split = self.n, "covariates", random_split(self.n, seed, self.split)
        X = _covariates(n, self.covariates, self.covariate_correlation, seed, purpose)
        features = limit_outliers((X.to_numpy(dtype=float) - centre) / scale)
        return self.add_outcomes(population, X, features, split, seed)


def _covariates(n: int, count: int, correlation: float, seed: int, purpose: str) -> pd.DataFrame:
    columns = {}
    latent: Floats = np.zeros(n)
    for position in range(count):
        fresh = stream(seed, "synthetic", purpose, str(position)).standard_normal(n)
        latent = correlated(latent, fresh, correlation if position else 0.0)
        columns[f"x{position + 1}"] = _MARGINS[position % len(_MARGINS)](latent)
    return pd.DataFrame(columns)


@lru_cache(maxsize=4)
def _population(count: int, correlation: float) -> tuple[Population, Floats, Floats]:
    """A fixed reference sample, with its columns' means and standard deviations."""
    reference = _covariates(_REFERENCE_ROWS, count, correlation, 0, "reference")
    matrix = reference.to_numpy(dtype=float)
    centre, scale = matrix.mean(axis=0), matrix.std(axis=0)
    return Population(Ranges(reference), limit_outliers((matrix - centre) / scale)), centre, scale
