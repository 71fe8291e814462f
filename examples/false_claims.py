"""How often each family of tests makes any false claim, when every method is as good as the baseline.

    python examples/false_claims.py

Every other method's scores are skewed, as is the focus's, and the rest are normal and steadier, so that
differences between methods are skewed too. docs/statistics.md quotes its table.
"""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats
from survite_bench.report import statistics

# The spread of the log of a log-normal score that has each skewness.
SIGMAS = {0: 1e-3, 2: 0.551}
STUDIES, PATIENTS, TESTED = 2000, 150, 50


def independent(random: np.random.Generator, rows: int, units: int, skewness: int) -> Floats:
    """Draw each method's loss less the baseline's, in cohorts or fresh replicates. Every true mean is 0."""
    sigma = SIGMAS[skewness]
    luck = (random.normal(size=units) + random.normal(size=(rows, units))) / np.sqrt(2)
    skewed = (np.exp(sigma * luck - sigma**2 / 2) - 1) / np.sqrt(np.expm1(sigma**2))
    return np.where(np.arange(rows)[:, None] % 2, luck / 2, skewed)


def splits(random: np.random.Generator, rows: int, units: int, skewness: int) -> Floats:
    """Draw one trial's patients, and average their losses over each replicate's held-out third."""
    held_out = random.permuted(np.tile(np.arange(PATIENTS) < TESTED, (units, 1)), axis=1)
    return independent(random, rows, PATIENTS, skewness) @ held_out.T / TESTED


def any_claim(losses: Floats, overlap: float) -> Iterator[tuple[str, bool]]:
    """Whether each family decides anything."""
    one, other = np.triu_indices(len(losses), 1)
    families = {"focus": losses[0] - losses[1:], "baseline": losses, "all pairs": losses[one] - losses[other]}
    for name, differences in families.items():
        yield name, bool(statistics.paired_tests(differences, overlap).sign.any())
    yield "best", not statistics.could_be_best(losses, overlap).all()


def rates(draw: Callable[[np.random.Generator], Floats], studies: int, overlap: float = 0.0) -> pd.Series:
    """The share of studies with a false claim, in each family."""
    random = np.random.default_rng(0)
    return pd.DataFrame([dict(any_claim(draw(random), overlap)) for _ in range(studies)]).mean()


if __name__ == "__main__":
    designs = [(independent, units, 2, rows) for units in (10, 16, 24) for rows in (2, 6, 24)]
    designs += [(independent, 24, 2, 50), (independent, 24, 0, 6), (splits, 20, 2, 6)]
    found = {
        (design.__name__, units, skewness, rows): rates(
            partial(design, rows=rows, units=units, skewness=skewness),
            STUDIES,
            TESTED / (PATIENTS - TESTED) if design is splits else 0.0,
        )
        for design, units, skewness, rows in designs
    }
    table = pd.DataFrame(found).T.rename_axis(["design", "units", "skewness", "methods"])
    print(table.to_string(float_format="{:.1%}".format))
