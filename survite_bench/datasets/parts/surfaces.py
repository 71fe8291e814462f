"""Random response surfaces: functions of a few standardised covariates, drawn afresh for each replicate."""

from abc import ABC, abstractmethod

import numpy as np

from survite_bench.arrays import Floats


class Surface(ABC):
    """The base class of response surfaces: weighted sums of terms, standardised in the population.

    Add a subclass to `SURFACES` to name it in the ``surface`` dial.

    Parameters
    ----------
    reference : array of shape (m, p)
        The population's standardised covariates.
    size : int
        How many of them the surface depends on.
    random : Generator
        It chooses those covariates, and each term's weight and knot.

    Examples
    --------
    >>> random = np.random.default_rng(0)
    >>> reference = random.normal(size=(100, 4))
    >>> round(float(SURFACES["smooth"](reference, 3, random)(reference).std()), 6)
    1.0
    """

    def __init__(self, reference: Floats, size: int, random: np.random.Generator) -> None:
        self.columns = random.permutation(reference.shape[1])[:size]
        # No weight is near 0, so every chosen covariate matters. The last one is the interaction's.
        self.weights = random.choice([-1, 1], size + 1) * random.uniform(0.5, 1.5, size + 1)
        levels = random.uniform(0.25, 0.75, size)
        self.knots = [_knot(reference[:, j], level) for j, level in zip(self.columns, levels, strict=False)]
        values = self._sum(reference)
        self.centre, self.scale = values.mean(), values.std()

    @abstractmethod
    def terms(self, centred: list[Floats]) -> list[Floats]:
        """Compute a term for each covariate (given less its knot), and at most one interaction."""

    def __call__(self, features: Floats) -> Floats:
        return np.asarray((self._sum(features) - self.centre) / self.scale)

    def _sum(self, features: Floats) -> Floats:
        # Term by term, because the rounding of a matrix product can depend on the number of threads.
        terms = self.terms([features[:, j] - knot for j, knot in zip(self.columns, self.knots, strict=True)])
        return np.asarray(sum(weight * term for weight, term in zip(self.weights, terms, strict=False)))


def _knot(values: Floats, level: float) -> float:
    """A value near a quantile, with some patients above it even if the covariate is binary."""
    position = int(level * len(values))
    return float(min(np.partition(values, position)[position], values[values < values.max()].max()))


def _with_interaction(terms: list[Floats], factors: list[Floats]) -> list[Floats]:
    return [*terms, factors[0] * factors[1]] if len(factors) > 1 else terms


class Linear(Surface):
    """A straight line in each covariate."""

    def terms(self, centred: list[Floats]) -> list[Floats]:
        return centred


class Smooth(Surface):
    """In turn a saturating, a U-shaped and a soft threshold response; and one interaction."""

    def terms(self, centred: list[Floats]) -> list[Floats]:
        shapes = (
            lambda z: np.tanh(1.5 * z),
            lambda z: 2 * (1 - np.exp(-(z**2) / 2)),
            lambda z: np.log1p(np.exp(3 * z)) / 3,
        )
        terms = [shapes[position % len(shapes)](z) for position, z in enumerate(centred)]
        return _with_interaction(terms, [np.tanh(1.5 * z) for z in centred[:2]])


class Stepwise(Surface):
    """A jump at a threshold of each covariate, as in a clinical score; and one interaction."""

    def terms(self, centred: list[Floats]) -> list[Floats]:
        steps: list[Floats] = [(z > 0).astype(float) for z in centred]
        return _with_interaction(steps, steps[:2])


SURFACES: dict[str, type[Surface]] = {"linear": Linear, "smooth": Smooth, "stepwise": Stepwise}
