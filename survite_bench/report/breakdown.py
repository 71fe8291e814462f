"""Where each method wins and fails: its score in groups of scenarios, and the patients that it needs."""

import math
from typing import NamedTuple

import numpy as np

from survite_bench.arrays import Flags, Floats
from survite_bench.render.text import percent, whole
from survite_bench.report.pooling import PooledMetric

# The tag that makes a study a map, and the one that gives a scenario's size.
REGIME, SIZE = "regime", "size"
_THIRDS = {
    "training rows": ("train_rows", whole),
    "poor overlap": ("poor_overlap_share", percent),
    "censored": ("censored_share", percent),
}


class Part(NamedTuple):
    """Some scenarios, as one `name` of a `grouping`, with every row's mean there on the working scale."""

    grouping: str
    name: str
    means: Floats

    @property
    def title(self) -> str:
        """Its heading beside other groupings."""
        return f"{self.grouping}: {self.name}"


def _parts(metric: PooledMetric, grouping: str, members: dict[str, Flags]) -> list[Part]:
    """Each cohort of a part counts once if cohorts are the units, as in the headline."""
    means, found = metric.scenario_means, []
    for name, scenarios in members.items():
        _, family, counts = np.unique(
            metric.scores.families[scenarios], return_inverse=True, return_counts=True
        )
        weights = 1 / counts[family] if metric.by_family else np.ones(len(family))
        found.append(Part(grouping, name, means[:, scenarios] @ weights / weights.sum()))
    return found


def by_tag(metric: PooledMetric, *tags: str) -> list[Part]:
    """A part for each value of these tags, or by default of all."""
    every = dict.fromkeys(tag for each in metric.scores.manifest.scenarios for tag in each.tags)
    chosen = tags or sorted((tag for tag in every if tag != SIZE), key=lambda tag: tag != REGIME)
    return [part for tag in chosen for part in _parts(metric, tag, metric.scores.tagged(tag, metric.used))]


def beside(metric: PooledMetric) -> list[Part]:
    """The parts that stand beside the headline."""
    return by_tag(metric, "pool") or by_tag(metric, "effect")


def places(metric: PooledMetric) -> dict[str, Flags]:
    """The scenarios of each cohort if cohorts are the units, and otherwise each scenario alone."""
    names = metric.scores.families if metric.by_family else np.array(metric.scores.scenarios)
    return {str(name): metric.used & (names == name) for name in dict.fromkeys(names[metric.used])}


def by_place(metric: PooledMetric) -> list[Part]:
    """A part for each of the `places`, if there are several."""
    found = places(metric)
    return _parts(metric, metric.place, found) if len(found) > 1 else []


def by_thirds(metric: PooledMetric) -> list[Part]:
    """Six `places` or more, cut into thirds by their size, overlap and censoring. Ties stay together."""
    members, found = np.array(list(places(metric).values())), []
    for grouping, (column, form) in _THIRDS.items() if len(members) >= 6 else ():
        profile = metric.scores.profiles.reindex(columns=[column])[column].to_numpy(float)
        typical = np.array([np.median(profile[scenarios]) for scenarios in members])
        third = np.searchsorted(np.quantile(typical, [1 / 3, 2 / 3]), typical)
        thirds = {
            " to ".join(dict.fromkeys(map(form, (typical[same].min(), typical[same].max())))): members[same]
            for same in (third == each for each in np.unique(third))
        }
        if len(thirds) > 1:
            found += _parts(metric, grouping, {name: each.any(axis=0) for name, each in thirds.items()})
    return found


class Match(NamedTuple):
    """The multiple of the base's patients at which each method equals the leader's score at the base.

    It is 0 for a method that does so at the least of `sizes` already, and infinite for one that does not at
    the largest: the answer then lies outside what was measured. `patients` are a typical base's.
    """

    leader: str
    multiples: dict[str, float]
    sizes: list[float]
    patients: float


def patients_to_match(metric: PooledMetric, labels: list[str]) -> Match | None:
    """Interpolate each row's loss linearly in the log of the tag ``size``, which is 1 at the base."""
    scores = metric.scores
    among = metric.used
    # Sizes are compared on the same cohorts, so one that lacks a size is left out of all.
    for scenarios in scores.tagged(SIZE, among).values() if metric.by_family else ():
        among = among & np.isin(scores.families, scores.families[scenarios])
    sized = scores.tagged(SIZE, among)
    parts = {float(e.name): e for e in _parts(metric, SIZE, sized) if e.name.replace(".", "", 1).isdecimal()}
    sizes = sorted(size for size in parts if size > 0)
    if 1 not in sizes or len(sizes) < 2 or len(labels) < 2 or not metric.plain.directed:
        return None
    losses = metric.sign * np.array([parts[size].means[scores.positions(labels)] for size in sizes]).T
    at_base = losses[:, sizes.index(1)]
    target, multiples = at_base.min(), {}
    for label, curve in zip(labels, losses, strict=True):
        first = int((curve <= target).argmax())
        if first:
            share = (curve[first - 1] - target) / (curve[first - 1] - curve[first])
            multiples[label] = sizes[first - 1] * (sizes[first] / sizes[first - 1]) ** share
        else:
            multiples[label] = 0.0 if curve[0] <= target else math.inf
    leader = labels[at_base.argmin()]
    base = scores.profiles["train_rows"][sized[parts[1].name]]
    return Match(leader, multiples | {leader: 1.0}, sizes, float(base.median()))
