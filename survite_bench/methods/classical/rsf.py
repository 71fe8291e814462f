"""The random survival forest (Ishwaran et al. 2008), grown by scikit-survival.

The library stores a curve over every distinct time in every node, and reads a node's rows again for
each threshold that it tries: both are quadratic in rows. So it is given binned times and covariates
to choose the splits, and each leaf then gets the Kaplan-Meier curve of its patients' exact times.
"""

from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import Field, PositiveInt
from scipy import sparse
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.bins import QuantileBins, bin_starts
from survite_bench.core.method import Context, in_blocks
from survite_bench.methods.classical.regression import PerArm, Regression, RegressionMethod, Sample
from survite_bench.seeds import derive

Bins = Annotated[int, Field(ge=2)]
Share = Annotated[float, Field(gt=0, le=1)]


class ForestRegression(Regression):
    """A fitted forest, whose curve is the mean of its leaves' Kaplan-Meier curves.

    Attributes
    ----------
    drops : sparse array of shape (nodes of all trees, len(event_times))
        How far each leaf's curve falls at each event time. Survival and its area are linear in these,
        so they are worked out once a leaf and averaged.
    """

    def __init__(self, sample: Sample, forest: RandomSurvivalForest, time_bins: int, bins: int) -> None:
        """Grow `forest` on binned times and covariates, and give its leaves exact curves."""
        super().__init__(sample)
        self._bins = QuantileBins(sample.design, bins)
        # The library refuses a single row, and two copies of it have the same curve.
        rows = np.arange(max(len(sample.time), 2)) % len(sample.time)
        codes, time, event = self._code(sample.design)[rows], sample.time[rows], sample.event[rows]
        period = np.searchsorted(bin_starts(time[event], time_bins), time, side="right")
        forest.fit(codes, Surv.from_arrays(event, period))

        self._trees = [estimator.tree_ for estimator in forest.estimators_]
        self._first_node = np.cumsum([0] + [tree.node_count for tree in self._trees[:-1]])
        position = np.searchsorted(self.event_times, time).astype(np.int32)
        # Patients in order of time, and events before the censorings that tie with them.
        order = np.lexsort((~event, time))
        blocks = []
        for tree, drawn in zip(self._trees, forest.estimators_samples_, strict=True):
            copies = np.bincount(drawn, minlength=len(time))
            rows = order[copies[order] > 0]
            leaves = tree.apply(codes[rows]).astype(np.int32)
            drops, died = _kaplan_meier_drops(leaves, copies[rows], event[rows]), event[rows]
            entries = drops[died], (leaves[died], position[rows[died]])
            blocks.append(sparse.csr_array(entries, shape=(tree.node_count, len(self.event_times))))
        self.drops = sparse.vstack(blocks, format="csr")
        self._time_lost = self.drops @ np.maximum(self.stop - self.event_times, 0)

    def area(self, design: Floats) -> Floats:
        return self.stop - self._average(design, self._time_lost)

    def survival(self, design: Floats, times: Floats) -> Floats:
        # Each drop moves to the first of `times` that it affects, or to a spare last column.
        column = np.searchsorted(times, self.event_times)
        move = sparse.eye_array(len(times) + 1, format="csr")[column]
        fallen = self._average(design, self.drops @ move).reshape(len(design), len(times) + 1)
        return np.maximum(1 - np.cumsum(fallen[:, :-1], axis=1), 0)

    def _average(self, design: Floats, by_node: Any) -> Floats:
        """The mean over trees of the entry or sparse row of `by_node` for each patient's leaf."""

        def total(codes: Floats) -> Floats:
            nodes = np.column_stack([tree.apply(codes) for tree in self._trees]) + self._first_node
            if not sparse.issparse(by_node):
                return np.asarray(by_node[nodes].sum(axis=1))
            starts = np.arange(0, nodes.size + 1, len(self._trees))
            entries = np.ones(nodes.size), nodes.ravel().astype(np.int32), starts.astype(np.int32)
            return np.asarray((sparse.csr_array(entries, (len(codes), by_node.shape[0])) @ by_node).toarray())

        return in_blocks(total, self._code(design)) / len(self._trees)

    def _code(self, design: Floats) -> Floats:
        return self._bins.transform(design).astype(np.float32)


@dataclass(eq=False, repr=False)
class RSF(RegressionMethod):
    """Estimate each arm's survival curve given x, by a random survival forest with treatment as a covariate.

    Parameters
    ----------
    trees : int
    min_leaf : int
        The fewest distinct patients in a leaf.
    split_share : "sqrt" or float
        The share of columns tried at a split, or the square root of their number.
    time_bins, covariate_bins : int
        How many quantiles of the event times, and of each covariate, the search for splits tells
        apart. With no more distinct values than this, it sees them all.
    """

    search_space: ClassVar = {
        "min_leaf": (15, 40, 100, 200),
        "split_share": ("sqrt", 0.5, 1.0),
    }

    trees: PositiveInt = 100
    min_leaf: PositiveInt = 15
    split_share: Literal["sqrt"] | Share = "sqrt"
    time_bins: Bins = 32
    covariate_bins: Bins = 32

    def regress(self, sample: Sample, context: Context) -> ForestRegression:
        forest = RandomSurvivalForest(
            n_estimators=self.trees,
            min_samples_leaf=self.min_leaf,
            min_samples_split=2 * self.min_leaf,
            max_features=self.split_share,
            low_memory=True,
            n_jobs=context.threads,
            random_state=derive(context.seed, "rsf"),
        )
        return ForestRegression(sample, forest, self.time_bins, self.covariate_bins)


class RSFPerArm(PerArm, RSF):
    """Estimate each arm's survival curve given x, by its own random survival forest.

    The parameters are those of `RSF`.
    """


def _kaplan_meier_drops(leaves: Integers, weights: Integers, event: Flags) -> Floats:
    """How far its leaf's curve falls at each patient. Patients come in order of time."""
    order = np.argsort(leaves, kind="stable")
    leaves, weights, event = leaves[order], weights[order], event[order]
    sizes = np.bincount(leaves)
    last = np.cumsum(sizes)[leaves] - 1
    passed = np.cumsum(weights)
    hazard = event * weights / (passed[last] - passed + weights)
    # Only a leaf's last patient can have a hazard of 1, and nobody comes after that patient.
    log_factor = np.log1p(-np.where(hazard < 1, hazard, 0))
    log_before = np.cumsum(log_factor) - log_factor
    drops = np.empty(len(order))
    drops[order] = hazard * np.exp(log_before - log_before[last - sizes[leaves] + 1])
    return drops
