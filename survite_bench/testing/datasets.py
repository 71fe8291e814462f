"""What every generator must do. Above all, its exact truth must agree with its own simulated times."""

from functools import cached_property

import numpy as np

from survite_bench.core.dataset import Dataset, Draw
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import (
    RMST,
    CumulativeIncidence,
    Estimand,
    MeanSurvival,
    SurvivalProbability,
    TimeLost,
)
from survite_bench.core.prior import clip_to_rules
from survite_bench.core.randomised import RandomisedTrial, RandomisedTruth
from survite_bench.runner import console

_SIMULATED_ROWS = 40_000
_MOST_DRAWS = 200


class DatasetChecks:
    """Check a generator. Each check's docstring is its name, then its remedy, and it returns any problem."""

    def __init__(self, dataset: Dataset) -> None:
        self.dataset = dataset
        self.required = [
            self.shapes,
            self.deterministic,
            self.observed,
            self.truth,
            self.assignment,
            self.rules,
        ]
        if isinstance(dataset, RandomisedTrial):
            self.required = [self.held_out, self.deterministic]
        self.advised = [self.horizon]

    @cached_property
    def _draws(self) -> list[Draw]:
        first = self.dataset.sample(0)
        count = min(max(2, _SIMULATED_ROWS // len(first.data)), _MOST_DRAWS)
        return [first, *map(self.dataset.sample, range(1, count))]

    def shapes(self) -> str | None:
        """Gives a split and a finite truth for every row

        sample(seed) returns a Draw whose training, validation and test rows do not overlap, and whose
        truth has one finite effect a row, for any choice of rows.
        """
        draw, estimand = self._draws[0], self.dataset.default_estimand
        rows = np.concatenate([draw.train_rows, draw.validation_rows, draw.test_rows])
        if len(np.unique(rows)) < len(rows) or not len(draw.train_rows) or not len(draw.test_rows):
            return "The parts of the split overlap, or one is empty."
        draw.require_held_out()
        effect = draw.truth.effect(estimand)
        if effect.shape != (len(draw.data),) or not np.isfinite(effect).all():
            return f"The true effects have shape {effect.shape}, or are not all finite."
        if not np.allclose(draw.truth.effect(estimand, draw.test_rows), effect[draw.test_rows]):
            return "The test rows' effects differ when they are asked for alone."
        return None

    def held_out(self) -> str | None:
        """Holds out patients, each with a pseudo-outcome

        sample(seed) returns a Draw with a RandomisedTruth, whose test rows no method sees.
        """
        draw = self._draws[0]
        draw.require_held_out()
        if not isinstance(draw.truth, RandomisedTruth):
            return "The draw's truth is no RandomisedTruth."
        scores = draw.truth.pseudo_outcome(self.dataset.default_estimand)
        usable = scores.shape == (len(draw.data),) and np.isfinite(scores).all()
        return None if usable else f"The pseudo-outcomes have shape {scores.shape}, or are not all finite."

    def deterministic(self) -> str | None:
        """Gives the same draw for the same seed, and another for another

        Take all randomness from the seed, as in survite_bench.seeds.stream(seed, "outcome").
        """
        first, other, again = *self._draws[:2], self.dataset.sample(0)
        pairs = [(first.data.time, again.data.time), (first.data.treatment, again.data.treatment)]
        pairs.append((first.train_rows, again.train_rows))
        if not (first.data.X.equals(again.data.X) and all(np.array_equal(*pair) for pair in pairs)):
            return "Two draws with one seed differ."
        return "Two seeds give the same draw." if np.array_equal(first.train.time, other.train.time) else None

    def observed(self) -> str | None:
        """Observes the time of the arm that was received

        The observed time is min(T(treatment), C), and the event flag is T <= C.
        T is infinite for a patient whose competing event comes first.
        """
        draw = self._draws[0]
        data, factual = draw.data, draw.truth.potential_times[np.arange(len(draw.data)), draw.data.treatment]
        wrong = np.where(data.event, ~np.isclose(data.time, factual), data.time > factual)
        wrong |= data.competing & np.isfinite(factual)
        return f"{wrong.sum()} observed times do not match the potential times." if wrong.any() else None

    def truth(self) -> str | None:
        """Has a truth that agrees with its simulated times

        expected(estimand, arm, rows) must be the mean of that arm's outcome given the covariates that
        methods see. Check the formula against how the times are drawn.
        """
        typical = float(np.median(self._draws[0].data.positive_time))
        others: list[Estimand] = [RMST(typical), SurvivalProbability(typical), MeanSurvival()]
        if self.dataset.default_estimand.competing:
            others = [TimeLost(typical), CumulativeIncidence(typical)]
        for estimand in [self.dataset.default_estimand, *others]:
            try:
                exact = np.vstack(
                    [
                        np.column_stack([draw.truth.expected(estimand, arm, slice(None)) for arm in (0, 1)])
                        for draw in console.slow(f"Draws with a true {estimand}:", self._draws, shown=True)
                    ]
                )
            except InputError:
                continue  # The generator says that this estimand is not defined for it.
            drawn = np.vstack([estimand.of_times(draw.truth.potential_times) for draw in self._draws])
            for name, contrast in {"control arm": [1, 0], "treated arm": [0, 1], "effect": [-1, 1]}.items():
                if problem := _miscalibration(exact @ contrast, drawn @ contrast):
                    return f"For the {estimand} and the {name}, {problem}"
        return None

    def assignment(self) -> str | None:
        """Treats patients with the propensity that it states

        truth.propensity must be the probability with which each patient was treated.
        """
        return _miscalibration(
            np.concatenate([draw.truth.propensity for draw in self._draws]),
            np.concatenate([draw.data.treatment for draw in self._draws]).astype(float),
        )

    def rules(self) -> str | None:
        """Reveals only true rules

        Make the outcomes obey the rules, or state the share of wrong ones in achieved["prior_error"].
        """
        draw = self._draws[0]
        effect = draw.truth.effect(self.dataset.default_estimand)
        miss = np.abs(effect - clip_to_rules(effect, draw.prior.labels(draw.data.X)))
        broken = int((miss > 1e-9 * np.abs(effect).max()).sum())
        if broken and not draw.achieved.get("prior_error", 0) > 0:
            return f"The true effects of {broken} patients contradict the rules."
        return None

    def horizon(self) -> str | None:
        """Follows both arms up to the default horizon

        Shorten the default estimand's horizon, or censor later.
        """
        for draw in self._draws[:20]:
            self.dataset.default_estimand.require_support(draw.train)
        return None


def _miscalibration(exact: np.ndarray, drawn: np.ndarray) -> str | None:
    """Compare means over all rows, and over each third by the exact value, at five standard errors."""
    for rows in [np.arange(len(exact)), *np.array_split(np.argsort(exact, kind="stable"), 3)]:
        gap = drawn[rows] - exact[rows]
        slack = 5 * gap.std() / np.sqrt(len(rows)) + 10 * np.abs(drawn).mean() / len(rows)
        if not abs(gap.mean()) <= slack:
            return (
                f"{len(rows)} patients have a stated mean of {exact[rows].mean():.4g} "
                f"and a simulated one of {drawn[rows].mean():.4g}."
            )
    return None
