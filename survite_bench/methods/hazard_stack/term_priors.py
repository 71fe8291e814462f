"""The spike-and-slab prior on the terms: few matter, and fewer still modify the effect."""

from collections import defaultdict
from collections.abc import Hashable, Mapping

import numpy as np

from survite_bench.methods.hazard_stack.links import Link
from survite_bench.methods.hazard_stack.sampler import SpikeAndSlab
from survite_bench.methods.hazard_stack.terms import Basis, Role, Shape, Term

Family = tuple[Role, str]

# For each family: its terms' total prior odds, which is about how many are expected in the model, and
# the size of a coefficient in probit units. The data revise both.
FAMILIES: dict[Family, tuple[float, float]] = {
    (Role.PROGNOSIS, "constant"): (np.inf, 2.0),
    (Role.PROGNOSIS, "linear"): (10.0, 0.2),
    (Role.PROGNOSIS, "smooth"): (0.5, 0.15),
    (Role.PROGNOSIS, "hinge"): (0.3, 0.2),
    (Role.PROGNOSIS, "step"): (0.5, 0.2),
    (Role.PROGNOSIS, "product"): (0.7, 0.2),
    (Role.PROGNOSIS, "rule"): (0.3, 0.2),
    (Role.PROGNOSIS, "propensity"): (1.5, 0.2),
    (Role.EFFECT, "constant"): (10.0, 0.4),
    (Role.EFFECT, "linear"): (1.8, 0.08),
    (Role.EFFECT, "smooth"): (0.3, 0.1),
    (Role.EFFECT, "hinge"): (0.3, 0.14),
    (Role.EFFECT, "step"): (0.5, 0.14),
    (Role.EFFECT, "product"): (0.3, 0.1),
    (Role.EFFECT, "rule"): (3.0, 0.15),
    (Role.CONTRAST, "linear"): (1.5, 0.08),
    (Role.CONTRAST, "smooth"): (0.15, 0.1),
    (Role.CONTRAST, "hinge"): (0.15, 0.14),
    (Role.CONTRAST, "step"): (0.25, 0.14),
    (Role.CONTRAST, "product"): (0.15, 0.1),
    (Role.CONTRAST, "risk"): (0.5, 0.1),
    (Role.SLOPE, "constant"): (np.inf, 0.7),
    (Role.SLOPE, "knot"): (np.inf, 0.12),
    (Role.SLOPE, "linear"): (0.2, 0.1),
    (Role.SLOPE, "risk"): (0.5, 0.1),
    (Role.SLOPE, "other"): (0.1, 0.1),
    (Role.SLOPE_EFFECT, "constant"): (0.3, 0.25),
    (Role.SLOPE_EFFECT, "knot"): (0.2, 0.3),
    (Role.SLOPE_EFFECT, "linear"): (0.1, 0.1),
    (Role.SLOPE_EFFECT, "other"): (0.2, 0.15),
}
# The prior odds of any effect at all, in a model in which no covariate modifies it.
HOMOGENEOUS_ODDS = 1.5
# Standard deviations of the random effects on the log odds, each shared by terms with this in common.
GROUP_SD = {"role": 0.8, "kind": 1.0, "family": 1.0, "column": 1.2, "column in role": 0.8}
KINDS = {
    Shape.LINEAR: "linear",
    Shape.SQUARE: "smooth",
    Shape.COSINE: "smooth",
    Shape.RIGHT_HINGE: "hinge",
    Shape.LEFT_HINGE: "hinge",
    Shape.ABOVE: "step",
    Shape.BELOW: "step",
    Shape.KNOT: "knot",
}


def family(term: Term, basis: Basis) -> Family:
    """Find a term's key in `FAMILIES`."""
    if not term.factors:
        return term.role, "constant"
    column, shape, _ = term.factors[0]
    kind = KINDS[shape]
    if len(term.factors) > 1:
        kind = "product"
    elif kind == "linear" and basis.sources[column] != "covariate":
        kind = basis.sources[column]
    return term.role, kind if (term.role, kind) in FAMILIES else "other"


def homogeneous(shares: Mapping[Term, float], basis: Basis) -> dict[Term, float]:
    """Keep the terms of a model with one effect for all, or none. Only a rule's region may differ."""
    kept = {
        term: share
        for term, share in shares.items()
        if term.role in (Role.PROGNOSIS, Role.SLOPE) or family(term, basis)[1] in ("constant", "knot", "rule")
    }
    if Term(Role.EFFECT) in kept:
        kept[Term(Role.EFFECT)] = HOMOGENEOUS_ODDS / FAMILIES[Role.EFFECT, "constant"][0]
    return kept


def spike_and_slab(shares: Mapping[Term, float], basis: Basis, link: Link) -> SpikeAndSlab:
    """Build the prior of some terms, given each one's share of its family's odds.

    Shares are of all the family's candidates, screened out or not. So the wider the search that
    found a term, the more evidence it needs.
    """
    families = [family(term, basis) for term in shares]
    numbers = {each: number for number, each in enumerate(FAMILIES)}
    slab = np.array([numbers[each] for each in families])
    totals, sizes = np.array(list(FAMILIES.values())).T
    sizes = sizes * [link.scale if role < Role.SLOPE else 1.0 for role, _ in FAMILIES]
    share = np.array(list(shares.values()))
    groups: dict[tuple[str, Hashable], list[int]] = defaultdict(list)
    for position, (term, (role, kind)) in enumerate(zip(shares, families, strict=True)):
        if kind in ("constant", "propensity", "risk") or FAMILIES[role, kind][0] == np.inf:
            continue
        keys: list[tuple[str, Hashable]] = [("role", role), ("kind", kind), ("family", (role, kind))]
        if len(term.factors) == 1 and kind != "knot":
            column = term.factors[0].column
            keys += [("column", column), ("column in role", (column, role))]
        for key in keys:
            groups[key].append(position)
    return SpikeAndSlab(
        odds=totals[slab] * share,
        multiplicity=np.maximum(1 / np.bincount(slab, share)[slab], 1),
        members=np.concatenate(list(groups.values())),
        starts=np.cumsum([0, *map(len, groups.values())]),
        group_sd=np.array([GROUP_SD[name] for name, _ in groups]),
        slab=slab,
        slab_variance=sizes**2,
    )
