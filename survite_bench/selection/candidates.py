"""What a selector is given, and what it must return."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.errors import InputError


@dataclass(frozen=True)
class Candidates:
    """The predictions of k fitted methods for n validation patients, and what was observed of those patients.

    It holds no true effect, and its arrays cannot be changed.

    Attributes
    ----------
    names : tuple of str
        Among one method's settings, the first is its default.
    effects : array of shape (k, n)
    outcomes : array of shape (k, n)
        The predicted outcome under the treatment received. It is NaN for a candidate without curves.
    treatment, time, event, competing : arrays of shape (n,)
        As in `SurvivalData`.
    pseudo_outcome, robust_outcome, outcome_residual, treatment_residual : arrays of shape (n,)
        As in `RobustScores`, from models that no candidate was given. `selection.losses` takes them.
    reference : array of shape (n,), or None
        The effects that a reference method predicts, if the study names one.
    seed : int
        The source of all of a selector's randomness.
    """

    names: tuple[str, ...]
    effects: Floats
    outcomes: Floats
    treatment: Integers
    time: Floats
    event: Flags
    competing: Flags
    pseudo_outcome: Floats
    robust_outcome: Floats
    outcome_residual: Floats
    treatment_residual: Floats
    reference: Floats | None = None
    seed: int = 0

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if isinstance(value, np.ndarray):
                frozen = value.astype(float if value.dtype.kind == "f" else value.dtype)
                frozen.flags.writeable = False
                object.__setattr__(self, name, frozen)

    @classmethod
    def of(
        cls,
        predictions: Mapping[str, Mapping[str, Floats]],
        scores: Mapping[str, Any],
        seed: int = 0,
        reference: Floats | None = None,
    ) -> Self:
        """Join each named candidate's `validation_predictions` to the rows' `validation_scores`."""
        effects = np.array([each["validation_effect"] for each in predictions.values()])
        unknown = np.full(effects.shape[1], np.nan)
        outcomes = np.array([each.get("validation_outcome", unknown) for each in predictions.values()])
        return cls(tuple(predictions), effects, outcomes, **scores, reference=reference, seed=seed)


Selector = Callable[[Candidates], Any]


def weigh(selector: Selector, candidates: Candidates) -> Floats:
    """Call a selector, and return its weights: one for each candidate, none negative, and 1 in all.

    A selector that does not apply to these candidates raises `Unavailable`.
    """
    weights, count = np.array(selector(candidates), dtype=float), len(candidates.names)
    if weights.shape != (count,):
        raise InputError(
            f"A selector must return a weight for each of the {count} candidates, not shape {weights.shape}."
        )
    if not ((weights >= 0).all() and abs(weights.sum() - 1) < 1e-6):
        raise InputError(
            f"A selector's weights must be at least 0 and add up to 1, not {weights.round(4).tolist()}."
        )
    return np.asarray(weights / weights.sum())
