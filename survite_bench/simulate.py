"""What every generator needs: a split, a truth, and a `Draw` put together from simulated times."""

import math
from collections.abc import Callable
from functools import partial
from itertools import pairwise
from typing import Annotated, Any, TypeAlias, assert_never

import numpy as np
from pydantic import AfterValidator, Field, PositiveFloat

from survite_bench.arrays import Flags, Floats, Integers, Rows
from survite_bench.core.data import SurvivalData
from survite_bench.core.dataset import Draw, Truth
from survite_bench.core.errors import InputError, Unavailable
from survite_bench.core.estimands import (
    RMST,
    CumulativeIncidence,
    Estimand,
    MeanSurvival,
    SurvivalProbability,
    TimeLost,
)
from survite_bench.core.prior import PriorKnowledge
from survite_bench.seeds import stream

Split: TypeAlias = tuple[Integers, Integers, Integers]
Survival: TypeAlias = Callable[[float, int, Rows], Floats]
Curve: TypeAlias = Callable[[float], Floats]


def _add_up_to_one(shares: tuple[float, float, float]) -> tuple[float, float, float]:
    if not math.isclose(sum(shares), 1, abs_tol=1e-6):
        raise InputError(f"The training, validation and test shares must add up to 1, not {sum(shares):g}.")
    return shares


# Types for dials, which pydantic checks.
Size: TypeAlias = Annotated[int, Field(ge=20, le=10_000_000)]
Share: TypeAlias = Annotated[float, Field(ge=0, le=1)]
SplitShares: TypeAlias = Annotated[
    tuple[PositiveFloat, PositiveFloat, PositiveFloat], AfterValidator(_add_up_to_one)
]

PAPER_SPLIT = (0.7, 0.15, 0.15)
_MOST_STEPS = 2000
_NO_MEAN = (
    "The unrestricted mean is not defined here: survival falls to 0 too slowly, or never. "
    "Choose an RMST or a survival probability."
)


def split_sizes(n: int, shares: SplitShares) -> Integers:
    """Count how many of `n` rows go to training, validation and test."""
    sizes = np.diff([0, round(n * shares[0]), round(n * (shares[0] + shares[1])), n])
    if sizes.min() < 1:
        raise InputError(f"Splitting {n} patients by the shares {list(shares)} leaves a part empty.")
    return sizes


def random_split(n: int, seed: int, shares: SplitShares = PAPER_SPLIT) -> Split:
    """Split `n` rows at random into training, validation and test rows, each in increasing order.

    Examples
    --------
    >>> [len(rows) for rows in random_split(100, seed=0)]
    [70, 15, 15]
    """
    shuffled = stream(seed, "split").permutation(n)
    train, validation, test = map(np.sort, np.split(shuffled, split_sizes(n, shares).cumsum()[:2]))
    return train, validation, test


def factual(potential: Floats, treatment: Flags | Integers) -> Floats:
    """Pick, from an array of shape (n, 2), each patient's value in the arm that they received.

    Examples
    --------
    >>> factual(np.array([[1.0, 2.0], [3.0, 4.0]]), np.array([1, 0]))
    array([2., 3.])
    """
    return np.where(treatment, potential[:, 1], potential[:, 0])


def assemble(
    X: Any,
    truth: Truth,
    treatment: Flags | Integers,
    censoring_times: Floats,
    split: Split,
    prior: PriorKnowledge | None = None,
    achieved: dict[str, float] | None = None,
    competing_times: Floats | float = math.inf,
) -> Draw:
    """Build a `Draw` by observing min(T, C) in each patient's own arm. A tie is an event.

    Parameters
    ----------
    X : DataFrame or array of shape (n, p)
        The covariates that methods see.
    truth : Truth
        It holds both potential times. They are infinite where a competing event comes first.
    treatment : array of shape (n,)
        1 or true for the treated.
    censoring_times : array of shape (n,)
        They may be infinite.
    split : tuple of three arrays
        As from `random_split`.
    prior, achieved : optional
        As in `Draw`.
    competing_times : array of shape (n,), optional
        When a competing event would come, in the arm that each patient received.

    Raises
    ------
    Unavailable
        If an arm has no event in the training rows.

    Examples
    --------
    >>> times = np.tile([[2.0, 3.0], [2.0, 9.0]], (10, 1))
    >>> truth = Truth(times, np.full(20, 0.5), lambda estimand, arm, rows: times[rows, arm])
    >>> assemble(np.eye(20, 1), truth, np.arange(20) < 10, np.full(20, 5.0), random_split(20, 0)).data
    SurvivalData(20 patients, 1 covariates, 10 treated, 15 events)
    """
    times = factual(truth.potential_times, treatment)
    followed = np.minimum(times, np.minimum(competing_times, censoring_times))
    event = times == followed
    # A draw with no training rows is the test set that `test_rows` asks for.
    rows, part, dial = (split[0], "training", "n") if len(split[0]) else (split[2], "test", "test_rows")
    if len(np.unique(treatment[rows][event[rows]])) < 2:
        raise Unavailable(
            f"An arm has no events among the {len(rows)} {part} rows ({treatment[rows].sum()} treated, "
            f"{event[rows].sum()} events). Raise `{dial}`, censor fewer, or make the arms more even."
        )
    data = SurvivalData(X, treatment, followed, event, ~event & (competing_times == followed))
    return Draw(data, truth, *split, prior=prior or PriorKnowledge(), achieved=achieved or {})


def value_of(estimand: Estimand, survival: Curve, area: Curve) -> Floats:
    """Read an estimand off survival curves, which are given by their height at a time and area up to one."""
    match estimand:
        case SurvivalProbability() | CumulativeIncidence():
            return survival(estimand.time)
        case RMST() | TimeLost() | MeanSurvival():
            return area(estimand.truncation_time)
        case _:
            assert_never(estimand)


def truth_from_survival(
    survival: Survival, potential_times: Floats, propensity: Floats, jumps: Floats | None = None
) -> Truth:
    """Compute the truth of every estimand by adaptive integration of survival curves, to about 8 digits.

    Parameters
    ----------
    survival : callable
        ``survival(time, arm, rows)`` is P(T(arm) > time | x) at one time, for ``rows`` of the draw. With a
        competing event, it is 1 minus the cumulative incidence.
    potential_times : array of shape (n, 2)
        T(0) and T(1), drawn from those curves.
    propensity : array of shape (n,)
        The probability with which each patient was treated.
    jumps : array, optional
        For step curves, every time at which any of them falls. Areas are then exact sums.

    Examples
    --------
    >>> from survite_bench import MeanSurvival
    >>> means = np.array([[1.0, 3.0]])
    >>> truth = truth_from_survival(lambda t, arm, rows: np.exp(-t / means[rows, arm]), means, np.ones(1) / 2)
    >>> truth.effect(MeanSurvival()).round(6)
    array([2.])
    """
    if jumps is not None:
        area = partial(_sum_steps, np.union1d(0.0, jumps))
        return Truth(potential_times, propensity, partial(_expected, survival, area))
    # Quantiles of the times are the integrator's break points and unit, so any unit of time works.
    seen = potential_times[np.isfinite(potential_times) & (potential_times > 0)]
    quantiles = np.quantile(seen, [0.001, 0.1, 0.5, 0.9, 1])
    # A time that was drawn three times marks a step, which the integrator would take long to locate.
    distinct, counts = np.unique(seen, return_counts=True)
    commonest = np.argsort(-counts, kind="stable")[:_MOST_STEPS]
    steps = distinct[commonest[counts[commonest] > 2]]
    area = partial(_integrate, quantiles, steps)
    return Truth(potential_times, propensity, partial(_expected, survival, area))


def _expected(
    survival: Survival, area: Callable[[Curve, float], Floats], estimand: Estimand, arm: int, rows: Rows
) -> Floats:
    def curve(time: float) -> Floats:
        # Far in the tail a cumulative hazard may overflow, which rightly makes survival 0.
        with np.errstate(over="ignore"):
            return np.asarray(survival(np.float64(time), arm, rows), dtype=float)

    return value_of(estimand, curve, partial(area, curve))


def _sum_steps(starts: Floats, curve: Curve, end: float) -> Floats:
    if math.isinf(end):
        end = starts[-1]
        if (curve(2 * end) > 1e-9).any():
            raise InputError(_NO_MEAN)
    edges = np.append(starts[starts < end], end)
    return np.asarray(sum((high - low) * curve((low + high) / 2) for low, high in pairwise(edges)))


def _integrate(quantiles: Floats, steps: Floats, curve: Curve, end: float) -> Floats:
    from scipy.integrate import quad_vec

    unit, far = float(quantiles[2]), 1e15
    at_median = curve(unit)
    if not at_median.size:
        return at_median
    if math.isinf(end) and (far * curve(far * unit) > 1e-3).any():
        raise InputError(_NO_MEAN)
    points = np.concatenate([quantiles, steps, quantiles[-1] * 10.0 ** np.arange(1, 4)]) / unit
    area, _, report = quad_vec(
        lambda units: curve(units * unit),
        0,
        end / unit,
        epsrel=1e-8,
        norm="max",
        points=points,
        full_output=True,
    )
    if not report.success:
        raise InputError(f"The survival curves cannot be integrated up to {end:g}: {report.message}")
    return np.asarray(area * unit)
