"""Seeded, nested ranges of covariates that hold a requested share of patients."""

import math
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
import pandas as pd

from survite_bench.arrays import Flags, Floats
from survite_bench.core.errors import InputError
from survite_bench.seeds import stream

# A box holds the patients with low < value <= high in each of its columns.
Box: TypeAlias = dict[str, tuple[float, float]]

# What a population is cut for. Each purpose starts from a different covariate, so that one cut does not
# repeat another. These strings name random streams: changing one changes the draws.
PURPOSES = ("knowable_share", "the share who benefit", "prior_coverage", "prior_error")
_CLOSE_ENOUGH, _TOO_FAR = 0.005, 0.05


def contains(boxes: Iterable[Box], X: pd.DataFrame) -> Flags:
    """Mark the patients who are in any of the boxes."""
    anywhere = np.zeros(len(X), dtype=bool)
    for box in boxes:
        inside = np.ones(len(X), dtype=bool)
        for name, (low, high) in box.items():
            values = X[name].to_numpy(dtype=float)
            inside &= (low < values) & (values <= high)
        anywhere |= inside
    return anywhere


def intersect(first: list[Box], second: list[Box]) -> list[Box]:
    """Find the boxes that hold the patients who are in both lists."""
    boxes = []
    for one in first:
        for other in second:
            box = one | other
            for name in one.keys() & other.keys():
                box[name] = (max(one[name][0], other[name][0]), min(one[name][1], other[name][1]))
            if all(low < high for low, high in box.values()):
                boxes.append(box)
    return boxes


class Ranges:
    """Cuts of a `reference` population, along its numeric covariates that have no missing values."""

    def __init__(self, reference: pd.DataFrame) -> None:
        self.reference = reference
        self._columns: dict[str, Floats] = {
            name: column.to_numpy(dtype=float)
            for name, column in reference.items()
            if column.dtype.kind in "iuf" and column.notna().all()
        }
        self._continuous = [name for name, values in self._columns.items() if len(np.unique(values)) > 10]
        self._discrete = [name for name in self._columns if name not in self._continuous]

    def cut(
        self, purpose: str, share: float, seed: int, among: Flags | slice = slice(None)
    ) -> tuple[list[Box], list[Box]]:
        """Find boxes that hold `share` of the patients `among` the reference, and boxes for all others.

        The cut is a threshold on one covariate. If too many patients tie at it, the next covariate
        divides them. The order depends only on the seed, so a smaller share lies inside a larger one.
        """
        rows = np.arange(len(self.reference))[among]
        total = len(rows)
        if share == 1:
            return [{}], []
        if share == 0 or not total:
            return [], [{}]
        inside: list[Box] = []
        outside: list[Box] = []
        tied: Box = {}
        wanted = share * total
        for name, from_top in self._order(purpose, seed):
            values = self._columns[name][rows]
            levels, counts = np.unique(values, return_counts=True)
            # Midway between values, so that rounding in an exported file moves nobody across a limit.
            edges = np.concatenate([[-math.inf], (levels[:-1] + levels[1:]) / 2, [math.inf]])
            if from_top:
                levels, counts, edges = levels[::-1], counts[::-1], edges[::-1]
            held = np.concatenate([[0], counts.cumsum()])
            nearest = int(np.abs(held - wanted).argmin())
            is_close = abs(held[nearest] - wanted) <= max(_CLOSE_ENOUGH * total, 0.5)
            last = nearest if is_close else int(np.searchsorted(held, wanted)) - 1
            inside += intersect([tied], _between(name, edges[0], edges[last]))
            outside += intersect([tied], _between(name, edges[last + (not is_close)], edges[-1]))
            if is_close:
                return inside, outside
            (tied,) = intersect([tied], _between(name, edges[last], edges[last + 1]))
            rows, wanted = rows[values == levels[last]], wanted - held[last]
        # No covariate tells the remaining patients apart, so they stay together.
        if min(wanted, len(rows) - wanted) > max(_TOO_FAR * total, 1):
            below = share - wanted / total
            raise InputError(
                f"{purpose} cannot be {share:g}: ranges of the numeric covariates without missing values "
                f"reach {below:.2f} or {below + len(rows) / total:.2f}, but nothing between."
            )
        (inside if wanted > len(rows) / 2 else outside).append(tied)
        return inside, outside

    def _order(self, purpose: str, seed: int) -> list[tuple[str, bool]]:
        """Covariates in a seeded order, continuous ones first, and whether each is cut from the top."""
        random, turn = stream(seed, "prior", "covariates"), PURPOSES.index(purpose)
        names = [
            group[position]
            for group in (self._continuous, self._discrete)
            for position in np.roll(random.permutation(len(group)), -turn)
        ]
        from_top = stream(seed, "prior", purpose).random(len(names)) < 0.5
        return list(zip(names, from_top, strict=True))


def _between(name: str, one: float, other: float) -> list[Box]:
    low, high = sorted((float(one), float(other)))
    if low == high:
        return []
    return [{} if (low, high) == (-math.inf, math.inf) else {name: (low, high)}]
