"""What the user knows of a study's design: its clusters, and its probability of treatment."""

from numbers import Real

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats, Integers
from survite_bench.clinical.coding import labels_of
from survite_bench.core.columns import as_numbers
from survite_bench.core.data import ARMS, SurvivalData
from survite_bench.core.errors import InputError, option


def read_clusters(column: pd.Series, outcome: SurvivalData) -> Integers:
    """Number each patient's cluster from 0. Each arm needs events in two clusters."""
    codes = pd.factorize(labels_of(column), sort=True)[0]
    for arm, name in enumerate(ARMS):
        if (count := len(np.unique(codes[outcome.event & (outcome.treatment == arm)]))) < 2:
            raise InputError(
                f"The {name} arm has events in only {count} of the clusters in {column.name!r}, so the "
                "treatment's effect cannot be told from that cluster's."
            )
    return np.asarray(codes)


def read_propensity(
    given: pd.Series | float | str | None, outcome: SurvivalData, clusters: Integers | None
) -> Floats | None:
    """Return the known probability of treatment for each patient, checked against the arms' sizes."""
    if given is None:
        return None
    is_number = isinstance(given, Real | str)
    chance = as_numbers(pd.Series([given] * len(outcome)) if is_number else given)
    if not ((chance > 0) & (chance < 1)).all():
        raise InputError(
            f"{option('propensity')} must be a probability between 0 and 1, or a column of them."
        )
    groups = np.arange(len(outcome)) if clusters is None else clusters
    # Exact if whole clusters were randomised, and generous otherwise.
    spread = np.linalg.norm(np.bincount(groups, np.sqrt(chance * (1 - chance))))
    if abs(np.sum(outcome.treatment - chance)) > 4 * spread:
        raise InputError(
            f"{option('propensity')} says that {chance.mean():.0%} of patients were to be treated, but "
            f"{outcome.treatment.mean():.0%} were. It is the chance of the treated arm, among these two arms."
        )
    return chance
