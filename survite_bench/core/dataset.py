"""The interface that every generator implements."""

from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.config import Config
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import Estimand
from survite_bench.core.prior import PriorKnowledge


@dataclass(frozen=True)
class Truth:
    """The true potential outcomes and propensities of a draw, which no method ever sees.

    Parameters
    ----------
    potential_times : array of shape (n, 2)
        T(0) and T(1) as drawn, before censoring.
    propensity : array of shape (n,)
        The probability with which each patient was treated.
    expected : callable
        ``expected(estimand, arm, rows)`` is the estimand's exact value under that arm, given the
        observed covariates, for ``rows`` (anything that indexes an array).

    Examples
    --------
    >>> import survite_bench as sb
    >>> truth = sb.make_dataset("actg").sample(0).truth
    >>> round(float(truth.effect(sb.RMST(1000)).mean()), 1)
    65.9
    """

    potential_times: Floats
    propensity: Floats
    expected: Callable[[Estimand, int, Rows], Floats]

    def effect(self, estimand: Estimand, rows: Rows = slice(None)) -> Floats:
        """Compute the exact conditional effect, for all rows of the draw or for some."""
        return self.expected(estimand, 1, rows) - self.expected(estimand, 0, rows)

    @property
    def realised_effect(self) -> Floats:
        """T(1) - T(0) as drawn."""
        return self.potential_times[:, 1] - self.potential_times[:, 0]


@dataclass(frozen=True)
class Draw:
    """One simulated cohort, its split, the knowledge that is revealed, and its truth.

    Attributes
    ----------
    data : SurvivalData
        Every row, as observed. `train`, `validation` and `test` are its three parts.
    truth : Truth
        What the predictions are scored against.
    train_rows, validation_rows, test_rows : arrays of int
        Positions in `data`.
    prior : PriorKnowledge
        The rules that methods are given.
    achieved : dict
        The values that dials such as ``prior_coverage`` and ``prior_error`` took in this draw.

    Examples
    --------
    >>> import survite_bench as sb
    >>> draw = sb.make_dataset("synthetic", n=200).sample(0)
    >>> len(draw.train), len(draw.validation), len(draw.test)
    (140, 30, 30)
    """

    data: SurvivalData
    truth: Truth
    train_rows: Integers
    validation_rows: Integers
    test_rows: Integers
    prior: PriorKnowledge = field(default_factory=PriorKnowledge)
    achieved: dict[str, float] = field(default_factory=dict)

    @cached_property
    def train(self) -> SurvivalData:
        return self.data.take(self.train_rows)

    @cached_property
    def validation(self) -> SurvivalData:
        return self.data.take(self.validation_rows)

    @cached_property
    def test(self) -> SurvivalData:
        return self.data.take(self.test_rows)

    def require_held_out(self) -> None:
        """Raise unless the test rows are distinct patients whom no method sees in training or validation."""
        data, positions = self.data, np.arange(len(self.data))
        seen = positions[np.concatenate([self.train_rows, self.validation_rows]).astype(int)]
        test = positions[self.test_rows]
        if shared := np.isin(test, seen).sum():
            raise InputError(f"{shared} of the {len(test)} test rows are training or validation rows too.")
        if len(np.unique(test)) < len(test):
            raise InputError("The test rows name a row more than once.")
        # Discrete data has equal rows by chance, but then as often within the training rows.
        if len(test) and np.isin(data.time[test], data.time[seen]).mean() > 0.5:
            rows = pd.util.hash_pandas_object(data.X.set_index([data.time, data.treatment]))
            copied = rows.iloc[test].isin(rows.iloc[seen]).mean()
            if copied > 0.5 + rows.iloc[seen].duplicated(keep=False).mean():
                raise InputError(f"{copied:.0%} of the test rows are copies of training or validation rows.")


class Dataset(Config):
    """The base class of generators, which simulate cohorts whose true effects are known.

    A subclass declares its settings (its dials) as pydantic fields, and defines `default_estimand` and
    `sample`. `sample` must take all its randomness from its seed, for instance through `seeds.stream`.
    `survite_bench.simulate` has the helpers that build a `Draw`.

    Attributes
    ----------
    version : int
        Raise it when a change alters the draws, so that older scores are not compared with new ones.

    Examples
    --------
    >>> import survite_bench as sb
    >>> dataset = sb.make_dataset("synthetic", confounding=2)
    >>> dataset.family, str(dataset.default_estimand)
    ('synthetic', 'RMST(1000)')
    """

    version: ClassVar[int] = 1

    @property
    @abstractmethod
    def default_estimand(self) -> Estimand:
        """The estimand of a scenario that names none."""

    @property
    def family(self) -> str:
        """The kind of data: by default, the class's name in lower case.

        A report's claims about unseen kinds of data count the scenarios of one family as one unit.
        Built-in generators also name their random streams after it, so they state it explicitly.
        """
        return type(self).__name__.lower()

    @property
    def summary(self) -> str:
        """One line for the report on what the scenario is. By default, the docstring's first line."""
        return (type(self).__doc__ or "").strip().partition("\n")[0]

    @property
    def tags(self) -> dict[str, str]:
        """Facts by which a report may group scenarios, such as ``{"teacher": "trees"}``. By default, none."""
        return {}

    def resemblance(self) -> dict[str, Any] | None:
        """Compare the simulation with the real cohort that it imitates, if there is one.

        Returns
        -------
        dict or None
            ``times``, and a description each of the ``real`` and the ``simulated`` patients: the
            Kaplan-Meier curves ``control`` and ``treated`` at those times, ``treated_share``,
            ``censored_share`` and ``concordance``.
        """
        return None

    @abstractmethod
    def sample(self, seed: int = 0) -> Draw:
        """Draw a cohort. Replicate r of a study is ``sample(seed=study.seed + r)``."""
