"""Prior knowledge as rules on raw covariates (equations 4 to 8 of Zhao et al. 2022).

Rules are data. Nothing in them is evaluated as code.
"""

from __future__ import annotations

import inspect
from enum import IntEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
import pandas as pd
from pydantic import BeforeValidator, Field, model_validator

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.config import Config, read_toml
from survite_bench.core.data import as_frame
from survite_bench.core.errors import InputError, listing, unknown


class Knowledge(IntEnum):
    """What the rules say of one patient. `BENEFIT` is the paper's Omega, and `NO_EFFECT` its Gamma."""

    UNKNOWN = 0
    NO_EFFECT = 1
    BENEFIT = 2
    HARM = 3


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple | None) else [value]


class Condition(Config):
    """Bounds on a value, or the values that it may equal. All that are given must hold."""

    above: float | None = None
    at_least: float | None = None
    below: float | None = None
    at_most: float | None = None
    equals: Annotated[tuple[float | str, ...] | None, BeforeValidator(_as_list)] = None

    @model_validator(mode="after")
    def _can_hold(self) -> Self:
        lows = [bound for bound in (self.above, self.at_least) if bound is not None]
        highs = [bound for bound in (self.below, self.at_most) if bound is not None]
        if not (lows or highs or self.equals):
            raise InputError("Give a value, or one of above, at_least, below and at_most.")
        if lows and highs and max(lows) > min(highs):
            raise InputError(f"No value lies between the bounds {max(lows):g} and {min(highs):g}.")
        return self

    def holds(self, column: pd.Series) -> Flags:
        """Tell which values meet the condition. A missing value never does."""
        held = column.notna().to_numpy()
        if self.equals is not None:
            held = held & self._matches(column, self.equals)
        for bound, compare in (
            (self.above, np.greater),
            (self.at_least, np.greater_equal),
            (self.below, np.less),
            (self.at_most, np.less_equal),
        ):
            if bound is not None:
                held = held & compare(_numbers(column), bound)
        return held

    @staticmethod
    def _matches(column: pd.Series, values: tuple[float | str, ...]) -> Flags:
        if not any(isinstance(value, str) for value in values):
            return np.isin(_numbers(column), values)
        if column.dtype.kind in "iuf" and column.notna().any():
            raise InputError(f"A rule compares the numbers in {column.name!r} with {listing(values)}.")
        words = [str(value).strip().casefold() for value in values]
        return np.asarray(column.astype(str).str.strip().str.casefold().isin(words))


def _numbers(column: pd.Series) -> Floats:
    numbers = pd.to_numeric(column, errors="coerce")
    text = column[numbers.isna() & column.notna()]
    if len(text):
        raise InputError(
            f"A rule compares {column.name!r} with a number, but it holds {listing(text.unique(), 3)}."
        )
    return np.asarray(numbers.to_numpy(dtype=float, na_value=np.nan))


def _as_condition(value: Any) -> Any:
    return value if isinstance(value, dict | Condition | None) else {"equals": value}


class ScoreItem(Condition):
    """One indicator of equation 4: `points` are added when `column` meets the condition."""

    column: str
    points: float = 1.0


class Rule(Config):
    """One set Theta of equation 4, and what is known of the effect in it.

    A patient is in the set if every `where` condition holds (equation 6) and the `score` adds up to
    `total` (equation 5), which is a list of values or a table of bounds.
    """

    effect: Literal["benefit", "no_effect", "harm"]
    source: str = ""
    where: dict[str, Annotated[Condition, BeforeValidator(_as_condition)]] = Field(default_factory=dict)
    score: tuple[ScoreItem, ...] = ()
    total: Annotated[Condition | None, BeforeValidator(_as_condition)] = None

    @model_validator(mode="after")
    def _complete(self) -> Self:
        if bool(self.score) != (self.total is not None):
            raise InputError("`score` and `total` go together.")
        if not self.where and not self.score:
            raise InputError("A rule needs `where`, or `score` and `total`.")
        return self

    @property
    def columns(self) -> list[str]:
        """The covariates that the rule reads."""
        return list(dict.fromkeys([*self.where, *(item.column for item in self.score)]))

    def covers(self, X: pd.DataFrame) -> Flags:
        """Tell which patients the rule covers. One with a missing value in its columns is not covered."""
        for name in self.columns:
            if name not in X.columns:
                raise unknown("column in a prior rule:", name, X.columns)
        covered = np.asarray(X[self.columns].notna().all(axis=1))
        for name, condition in self.where.items():
            covered = covered & condition.holds(X[name])
        if self.total is not None:
            score = sum(item.points * item.holds(X[item.column]) for item in self.score)
            # Rounded, so that 0.1 + 0.2 points make a total of 0.3.
            covered = covered & self.total.holds(pd.Series(np.round(score, 9), name="total"))
        return covered


class PriorKnowledge(Config):
    """Rules that fix the sign of the effect for some patients (equations 7 and 8).

    Parameters
    ----------
    rules : sequence of dict or Rule
        Each has an ``effect`` ("benefit", "no_effect" or "harm"), and says whom it covers by ``where``,
        or by ``score`` and ``total``.

    Examples
    --------
    >>> prior = PriorKnowledge([{"effect": "benefit", "where": {"age": {"below": 65}}}])
    >>> prior.impose(pd.DataFrame({"age": [50, 70]}), np.array([-5.0, -5.0]))
    array([ 0., -5.])
    """

    rules: tuple[Rule, ...] = Field(default=(), alias="rule")

    def __init__(self, rules: Any = (), **settings: Any) -> None:
        super().__init__(**{"rule": rules, **settings})

    @classmethod
    def from_toml(cls, path: str | Path) -> PriorKnowledge:
        """Read a file of ``[[rule]]`` tables."""
        settings = read_toml(path)
        try:
            return cls(**settings)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None

    def labels(self, X: Any) -> Integers:
        """Give each patient's `Knowledge`, of shape (n,). Rules that disagree on a patient are an error."""
        frame = as_frame(X)
        labels = np.zeros(len(frame), dtype=np.int8)
        set_by = np.zeros(len(frame), dtype=int)
        for number, rule in enumerate(self.rules, start=1):
            covered, label = rule.covers(frame), Knowledge[rule.effect.upper()]
            clash = covered & (labels != Knowledge.UNKNOWN) & (labels != label)
            if clash.any():
                other = set_by[clash.argmax()]
                raise InputError(
                    f"Prior rules {other} ({self.rules[other - 1].effect}) and {number} ({rule.effect}) "
                    f"disagree on {clash.sum()} patients. Narrow one of them."
                )
            labels[covered], set_by[covered] = label, number
        return labels

    def impose(self, X: Any, effect: Floats) -> Floats:
        """Give the nearest effects that obey the rules."""
        return clip_to_rules(effect, self.labels(X))


# pydantic would show the files' key, ``rule``, in place of the parameter's name.
PriorKnowledge.__signature__ = inspect.signature(partial(PriorKnowledge.__init__, None))  # type: ignore[arg-type]


def clip_to_rules(effect: Floats, labels: Integers) -> Floats:
    """Set effects to 0 where they contradict the patients' `Knowledge`.

    Parameters
    ----------
    effect : array of shape (n,) or (n, 2)
        Effects, or the limits of their intervals.
    labels : array of shape (n,)

    Examples
    --------
    >>> clip_to_rules(np.array([[-1.0, 2.0], [-1.0, 2.0]]), np.array([Knowledge.BENEFIT, Knowledge.HARM]))
    array([[ 0.,  2.],
           [-1.,  0.]])
    """
    labels = np.reshape(labels, (-1, 1) if np.ndim(effect) == 2 else -1)
    low = np.where(np.isin(labels, (Knowledge.NO_EFFECT, Knowledge.BENEFIT)), 0.0, -np.inf)
    high = np.where(np.isin(labels, (Knowledge.NO_EFFECT, Knowledge.HARM)), 0.0, np.inf)
    return np.clip(effect, low, high)
