"""What this project's own methods share: both curves and an effect's uncertainty, from one pass."""

from abc import abstractmethod
from collections.abc import Callable
from hashlib import sha256
from typing import Any, NamedTuple, TypeVar, cast

import numpy as np
from scipy.special import stdtrit

from survite_bench.arrays import Floats
from survite_bench.core.curves import Curves
from survite_bench.core.method import CurveMethod, in_blocks, upper_quantile

ERROR_FREEDOM = 5  # The error of an effect is modelled as Student's t with these degrees of freedom.

Answer = TypeVar("Answer")


class CurvePosterior(NamedTuple):
    """Some rows' curves under each arm, and the scale of the error in each row's effect."""

    control: Curves
    treated: Curves
    scale: Floats


class PosteriorMethod(CurveMethod):
    """Estimate curves, effects and intervals from one function, `posterior`, which a subclass writes.

    Callers ask for all three in turn for the same rows, so the latest answers are kept. `fit` must start
    with `forget`.
    """

    @abstractmethod
    def posterior(self, features: Floats) -> CurvePosterior:
        """Predict for rows of the matrix that `encode` gives."""

    def forget(self) -> None:
        """Drop the kept answers."""
        self._kept: dict[str, tuple[bytes, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return {**super().__getstate__(), "_kept": {}}

    def effect(self, control: Curves, treated: Curves) -> Floats:
        """Compute the estimand's difference between two sets of curves."""
        values = [self.estimand_.of_curves(curves, self.follow_up_) for curves in (control, treated)]
        return values[1] - values[0]

    def curves(self, features: Floats, arm: int) -> Curves:
        posterior = self._latest(self.posterior, features)
        return posterior.treated if arm else posterior.control

    def predict_ite(self, X: Any) -> Floats:
        return self._latest(self._effects_and_scales, self.encode(X))[:, 0].copy()

    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Give pointwise limits for the true effect, of shape (n, 2).

        They are credible intervals: `level` is their coverage on average over patients and cohorts, and not
        for each patient.
        """
        quantiles = stdtrit(ERROR_FREEDOM, upper_quantile(level)) * np.array([-1, 1])
        effect, scale = self._latest(self._effects_and_scales, self.encode(X)).T
        # No effect is larger than that of a treatment that turns a death at time 0 into none.
        largest = self.estimand_.of_times(np.array([np.inf]))[0]
        return np.clip(effect[:, None] + np.outer(scale, quantiles), -largest, largest)

    def _effects_and_scales(self, features: Floats) -> Floats:
        def of_block(block: Floats) -> Floats:
            control, treated, scale = self._latest(self.posterior, block)
            return np.column_stack([self.effect(control, treated), scale])

        return in_blocks(of_block, features).reshape(-1, 2)

    def _latest(self, predict: Callable[[Floats], Answer], features: Floats) -> Answer:
        """Call `predict`, unless its last call was for the same rows."""
        digest, kept = sha256(features.tobytes()).digest(), self._kept.get(predict.__name__)
        if kept is None or kept[0] != digest:
            kept = self._kept[predict.__name__] = digest, predict(features)
        return cast(Answer, kept[1])
