"""The 40 synthetic cells of SurvHTE-Bench (Noroozizadeh et al. 2026, arXiv:2603.05483)."""

from collections.abc import Callable
from functools import partial
from typing import ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import model_validator

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.dataset import Draw, Truth
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import RMST, Estimand
from survite_bench.datasets.parts import scenarios
from survite_bench.datasets.parts.holdout import Resizable
from survite_bench.datasets.parts.laws import Expectation, LogNormal, Poisson, Weibull
from survite_bench.simulate import Size, Split, SplitShares, assemble, factual, random_split

POOL_SEED, POOL_SIZE = 2025, 50_000
_PUBLISHED_SPLIT = (0.5, 0.25, 0.25)
# Round times that both arms' follow-up reaches in all eight configurations.
_HORIZONS = {"A": 1.5, "B": 1.0, "C": 6.0, "D": 0.5, "E": 6.0}
# The truth is smooth in the hidden u1, so eight Gauss-Legendre nodes average it to rounding error.
_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(8)


def _law_d(x: Floats, arm: int, hidden: Floats | float) -> LogNormal:
    low, root = x[:, 0] < 0.5, np.sqrt(x[:, 1])
    control = 0.3 - 0.5 * low + 0.5 * root + 0.2 * x[:, 2]
    return LogNormal(control + (1 - 0.8 * low - 0.8 * root) * arm + hidden)


def _law_e(x: Floats, arm: int, hidden: Floats | float) -> Poisson:
    return Poisson(scenarios.law_c(x, arm, hidden).mean + 1)


_Law: TypeAlias = Weibull | LogNormal | Poisson
_LAWS: dict[str, Callable[[Floats, int, Floats | float], _Law]] = {
    "A": scenarios.law_a,
    "B": scenarios.law_b,
    "C": scenarios.law_c,
    "D": _law_d,
    "E": _law_e,
}


class SurvHTE(Resizable):
    """Simulate five uniform covariates, under a survival `scenario` and a causal `configuration`.

    Random numbers are drawn in the authors' order, so ``sample(seed=2025)`` with ``n=50000`` is their pool.

    Parameters
    ----------
    scenario : {"A", "B", "C", "D", "E"}
        The event and censoring times.
    configuration : str
        The assignment. ``UConf`` has a hidden confounder, ``NoPos`` lacks overlap, and ``-IC`` replaces
        the scenario's censoring with one that depends on the event time.
    n : int
        Rows. By default 5,000 of them train.
    split : three floats
        The training, validation and test shares.
    test_rows : int, optional
        A test set of this size, which is the same at every `n`.
    published_split : bool
        If true, ``sample(seed=i)`` is the authors' pool with the split of their repeat i (0 to 9 in the
        paper): 5,000 training, 2,500 validation and 2,500 test rows out of 50,000.
    """

    family: ClassVar[str] = "survhte"

    scenario: Literal["A", "B", "C", "D", "E"] = "A"
    configuration: Literal[
        "RCT-50", "RCT-5", "OBS-CPS", "OBS-UConf", "OBS-NoPos", "OBS-CPS-IC", "OBS-UConf-IC", "OBS-NoPos-IC"
    ] = "RCT-50"
    n: Size = 10_000
    split: SplitShares = _PUBLISHED_SPLIT
    published_split: bool = False

    @model_validator(mode="after")
    def _keeps_published_sizes(self) -> Self:
        resized = self.n not in (10_000, POOL_SIZE) or self.split != _PUBLISHED_SPLIT or self.test_rows
        if self.published_split and resized:
            raise InputError("published_split fixes the rows, so leave out n, split and test_rows.")
        return self

    @property
    def default_estimand(self) -> Estimand:
        return RMST(_HORIZONS[self.scenario])

    @property
    def tags(self) -> dict[str, str]:
        return {"split": "published"} if self.published_split else {}

    @property
    def summary(self) -> str:
        times = {"A": "Cox model", "B": "log-normal", "D": "log-normal"}.get(self.scenario, "Poisson")
        return f"SurvHTE-Bench {self.scenario}, {self.configuration}: {times} times on 5 uniform covariates."

    def sample_split(self, seed: int) -> Draw:
        if not 0 <= seed < 2**32 - POOL_SEED:
            raise InputError(f"The seed of survhte must be from 0 to {2**32 - POOL_SEED - 1}, not {seed}.")
        if self.published_split:
            return self._draw(POOL_SIZE, POOL_SEED, _published_split(seed))
        return self._draw(self.n, seed, random_split(self.n, seed, self.split))

    def _draw(self, n: int, seed: int, split: Split) -> Draw:
        random = np.random.RandomState(seed)
        x = random.uniform(size=(n, 5))
        u1 = 1 - random.uniform(size=(n, 2))[:, 0]
        propensity = self._propensity(x[:, 0], u1)
        treatment = random.binomial(1, propensity)
        times = np.column_stack([_times(self._law(x, arm, slice(None), u1), random) for arm in (0, 1)])
        censoring = self._censoring(x, treatment, factual(times, treatment), random)
        law = partial(self._law, x.copy())
        hidden = (list((_NODES + 1) / 2), list(_WEIGHTS / 2)) if "UConf" in self.configuration else ()
        return assemble(x, Truth(times, propensity, Expectation(law, *hidden)), treatment, censoring, split)

    def _law(self, x: Floats, arm: int, rows: Rows, u1: Floats | float) -> _Law:
        chosen = x[rows]
        hidden = 0.5 * (u1 - chosen[:, 1]) if "UConf" in self.configuration else 0.0
        return _LAWS[self.scenario](chosen, arm, hidden)

    def _propensity(self, x1: Floats, u1: Floats) -> Floats:
        match self.configuration.removesuffix("-IC"):
            case "RCT-50":
                return np.full(len(x1), 0.5)
            case "RCT-5":
                return np.full(len(x1), 0.05)
            case "OBS-CPS":
                return scenarios.beta_propensity(x1)
            case "OBS-UConf":
                return scenarios.beta_propensity(0.3 * x1 + 0.7 * u1)
        return np.select([x1 < 0.2, x1 > 0.8], [0.0, 1.0], 0.5)

    def _censoring(
        self, x: Floats, treatment: Integers, times: Floats, random: np.random.RandomState
    ) -> Floats:
        if self.configuration.endswith("-IC"):
            return random.exponential(1 / (0.1 + 0.05 * times))
        if self.scenario == "E":
            return random.poisson(3 + np.log1p(np.exp(2 * x[:, 1] + x[:, 2]))).astype(float)
        uniform = random.uniform(size=len(x))
        match self.scenario:
            case "A":
                return 3 * uniform
            case "B":
                return scenarios.censoring_b(x, treatment, -np.log(uniform))
            case "C":
                return np.where(uniform < 0.6, np.inf, 1.0 + (x[:, 3] < 0.5))
        control = -0.9 + 2 * np.sqrt(x[:, 1]) + 2 * x[:, 2]
        return scenarios.rayleigh_censoring(control, x, treatment, -np.log(uniform))


def _times(law: _Law, random: np.random.RandomState) -> Floats:
    """One arm's times. The authors draw normal noise first, even in the scenarios that do not use it."""
    match law:
        case LogNormal(location):
            return law.times(random.standard_normal(len(location)))
        case Weibull(scale, shape):
            random.standard_normal(len(scale))
            return scale * (-np.log(random.uniform(size=len(scale)))) ** (1 / shape)
        case Poisson(mean):
            random.standard_normal(len(mean))
            return random.poisson(mean).astype(float)


def _published_split(repeat: int) -> Split:
    """The rows that the published figures appear to use: the paper does not spell them out."""
    shuffled = np.random.RandomState(POOL_SEED + repeat).permutation(POOL_SIZE)
    validation, test = np.split(np.sort(shuffled[-5000:]), 2)
    return shuffled[:5000], validation, test
