"""Standard errors for patients who are independent, or who come in clusters."""

import math
from dataclasses import dataclass

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.estimate import Estimate


@dataclass(frozen=True)
class Sampling:
    """Each patient's arm and, unless patients are independent, cluster.

    With clusters, a variance is the sum of the clusters' squared totals of influence. Each total is enlarged
    for its cluster's share of an arm, and the interval is Student's on the effective number of clusters, so
    that it holds with few or unequal clusters.

    References
    ----------
    Bell and McCaffrey (2002). Bias reduction in standard errors for linear regression with multi-stage
    samples. Survey Methodology 28, 169-181.
    """

    treatment: Integers
    clusters: Integers | None = None

    def take(self, rows: Flags) -> "Sampling":
        """Select some patients."""
        return Sampling(self.treatment[rows], None if self.clusters is None else self.clusters[rows])

    def _shares(self) -> Floats:
        """Each cluster's share of each arm that has patients, of shape (arms, clusters)."""
        assert self.clusters is not None
        sizes = np.array(
            [np.bincount(self.clusters, self.treatment == arm) for arm in np.unique(self.treatment)]
        )
        return np.asarray(sizes / sizes.sum(axis=1, keepdims=True))

    def totals(self, influence: Floats) -> Floats:
        """Return independent terms whose squares add up to the variance. NaN if an arm has one cluster."""
        if self.clusters is None:
            return influence
        rest = 1 - self._shares().max(axis=0)
        return np.asarray(np.bincount(self.clusters, influence) / np.sqrt(np.where(rest > 0, rest, np.nan)))

    @property
    def effective_clusters(self) -> float:
        """Satterthwaite's count of equal clusters that these are worth. Infinite for independent patients."""
        if self.clusters is None:
            return math.inf
        variances = self._shares().sum(axis=0) ** 2
        return float(variances.sum() ** 2 / np.sum(variances**2))

    @property
    def degrees_of_freedom(self) -> float:
        """The effective number of clusters, less one for each arm."""
        return max(self.effective_clusters - len(np.unique(self.treatment)), 1.0)

    def estimate(self, value: float, influence: Floats) -> Estimate:
        """Give a value its standard error, from each patient's influence on it."""
        return Estimate(float(value), float(np.linalg.norm(self.totals(influence))), self.degrees_of_freedom)

    def mean(self, values: Floats, rows: Flags | None = None) -> Estimate:
        """Estimate the mean of all the values, or of those in some rows."""
        if rows is not None:
            return self.take(rows).mean(values[rows])
        if self.clusters is None or len(values) < 2:
            return Estimate.of_mean(values)
        return self.estimate(values.mean(), (values - values.mean()) / len(values))
