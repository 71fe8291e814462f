"""What every selector must do."""

from dataclasses import replace

import numpy as np

from survite_bench.arrays import Floats
from survite_bench.selection.candidates import Candidates, Selector, weigh


def example_candidates(errors: tuple[float, ...], rows: int = 400, unit: float = 1.0) -> Candidates:
    """Make a trial with exact scores, and a candidate for each size of error. The third has no curves."""
    random = np.random.default_rng(0)
    treatment, control, effect = random.integers(0, 2, rows), random.uniform(8, 12, rows), random.random(rows)
    time = control + treatment * effect + random.uniform(-1, 1, rows)
    effects = effect + np.array(errors)[:, None] * random.normal(size=(len(errors), rows))
    outcomes = control + treatment * effects
    outcomes[2:3] = np.nan
    residual, centred = time - control - effect / 2, treatment - 0.5
    names, event = tuple(f"candidate_{number}" for number in range(len(errors))), np.ones(rows, bool)
    scores = unit * residual / centred, unit * time, unit * residual
    observed = treatment, unit * time, event, ~event
    return Candidates(names, unit * effects, unit * outcomes, *observed, *scores, centred, unit * effect)


class SelectorChecks:
    """Check a selector. Each check's docstring is its name, then its remedy, and it returns any problem."""

    def __init__(self, selector: Selector) -> None:
        self.selector = selector
        self.required = [self.weights, self.deterministic, self.ties]
        self.advised = [self.units, self.learns]

    def _weigh(self, *errors: float, unit: float = 1.0) -> Floats:
        return weigh(self.selector, example_candidates(errors or (0.5, 0.48, 0.52, 0.5), unit=unit))

    def weights(self) -> None:
        """Gives a weight to each candidate

        Return an array with a weight for each of candidates.names: none negative, and 1 in all. Copy an array
        before you change it. candidates.outcomes is NaN for a candidate without curves.
        """
        self._weigh()

    def deterministic(self) -> str | None:
        """Gives the same weights for the same candidates

        Take all randomness from np.random.default_rng(candidates.seed), and keep nothing between calls.
        """
        same = all(np.array_equal(self._weigh(), self._weigh()) for _ in range(10))
        return None if same else "Two calls gave different weights."

    def ties(self) -> None:
        """Accepts one candidate, and candidates that agree

        A run leaves out candidates whose fit failed, and two settings can give the same predictions.
        """
        self._weigh(0.5)
        self._weigh(0.0, 0.0)

    def units(self) -> str | None:
        """Gives the same weights in days as in years

        A loss is in the outcome's squared unit. Divide it by another loss before you compare it to a number.
        """
        change = np.abs(self._weigh() - self._weigh(unit=365.25)).max()
        return None if change < 1e-4 else f"A weight changed by {change:.2g}."

    def learns(self) -> str | None:
        """Prefers a good candidate to one that is far off

        Give more weight to a lower loss, unless the selector is meant to ignore the data.
        """
        candidates = example_candidates((3.0, 0.1))
        share = np.mean([weigh(self.selector, replace(candidates, seed=seed))[0] for seed in range(20)])
        return None if share < 0.25 else f"A candidate with 30 times the error got {share:.0%} of the weight."
