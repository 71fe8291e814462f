"""The rows that a network trains on, and how they are split into batches."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, fields
from functools import cached_property

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers

HELD_OUT_SHARE = 0.2


@dataclass(frozen=True)
class Patients:
    """Network inputs of shape (n, inputs), and arrays of shape (n,). `knowledge` holds `Knowledge` codes.

    They stay in main memory. Whatever depends on counts of patients is worked out there, so that a
    training step reads nothing back from a GPU.
    """

    features: Floats
    treatment: Integers
    time: Floats
    event: Flags
    knowledge: Integers

    def __len__(self) -> int:
        return len(self.time)

    def take(self, rows: Integers) -> Patients:
        return Patients(*(getattr(self, field.name).take(rows, axis=0) for field in fields(self)))

    @cached_property
    def in_arm(self) -> Flags:
        """Who is in the control arm and who in the treated arm, of shape (2, n)."""
        return self.treatment == np.arange(2)[:, None]

    def batches(self, size: int, random: np.random.Generator) -> Iterator[Patients]:
        """One epoch (line 2 of Algorithm 1): the fewest batches of at most `size`, with controls first.

        Each arm is shuffled and dealt out like cards, so that no step rests on a remainder of a few
        rows, and a rare arm reaches as many batches as it can.
        """
        order = np.concatenate([random.permutation(np.flatnonzero(arm)) for arm in self.in_arm])
        count = math.ceil(len(self) / size)
        return (self.take(order[first::count]) for first in range(count))

    def hold_out(self, random: np.random.Generator) -> tuple[Patients, Patients]:
        """Training and validation rows, each with its share of both arms' events and censored times."""
        held = np.zeros(len(self), dtype=bool)
        strata = 2 * self.treatment + self.event
        for stratum in range(4):
            rows = random.permutation(np.flatnonzero(strata == stratum))
            held[rows[: round(HELD_OUT_SHARE * len(rows))]] = True
        return self.take(np.flatnonzero(~held)), self.take(np.flatnonzero(held))


def mean_weights(groups: Flags | Floats) -> Floats:
    """Weights that average over each group, which is a row of memberships. An empty group contributes 0."""
    return groups / np.maximum(groups.sum(axis=-1, keepdims=True), 1)
