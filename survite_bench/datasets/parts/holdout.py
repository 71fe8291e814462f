"""The `test_rows` dial: a test set whose size and patients do not depend on `n`."""

from abc import abstractmethod
from dataclasses import replace
from functools import partial

import numpy as np

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.dataset import Dataset, Draw, Truth
from survite_bench.core.estimands import Estimand
from survite_bench.seeds import derive
from survite_bench.simulate import Size


class Resizable(Dataset):
    """A generator with a dial `n`, whose test set can be held fixed while `n` is swept.

    Parameters
    ----------
    test_rows : int, optional
        Replace the split's test rows by this many, which are the same at every `n`. The training and
        validation rows stay as they are.
    """

    test_rows: Size | None = None

    @abstractmethod
    def sample_split(self, seed: int) -> Draw:
        """Draw `n` rows and split them."""

    def sample_test_set(self, seed: int) -> Draw:
        """Draw `test_rows` new rows. Override this if the population itself depends on the seed."""
        return self.model_copy(update={"n": self.test_rows}).sample_split(derive(seed, "test set"))

    def sample(self, seed: int = 0) -> Draw:
        draw = self.sample_split(seed)
        return draw if self.test_rows is None else _with_test_set(draw, self.sample_test_set(seed))


def _with_test_set(draw: Draw, test: Draw) -> Draw:
    """The training rows of `draw`, then its validation rows, then all the rows of `test`."""
    kept = np.concatenate([draw.train_rows, draw.validation_rows])
    data = draw.data.take(kept).join(test.data)
    times = np.concatenate([draw.truth.potential_times[kept], test.truth.potential_times])
    propensity = np.concatenate([draw.truth.propensity[kept], test.truth.propensity])
    truth = Truth(times, propensity, partial(_expected, draw.truth, kept, test.truth))
    train, validation, rest = np.split(np.arange(len(data)), [len(draw.train_rows), len(kept)])
    return replace(draw, data=data, truth=truth, train_rows=train, validation_rows=validation, test_rows=rest)


def _expected(first: Truth, kept: Integers, test: Truth, estimand: Estimand, arm: int, rows: Rows) -> Floats:
    positions = np.arange(len(kept) + len(test.propensity))[rows]
    in_test, values = positions >= len(kept), np.empty(len(positions))
    values[~in_test] = first.expected(estimand, arm, kept[positions[~in_test]])
    values[in_test] = test.expected(estimand, arm, positions[in_test] - len(kept))
    return values
