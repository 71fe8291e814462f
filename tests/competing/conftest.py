import numpy as np
import pandas as pd
import pytest

import survite_bench as sb


class TwoCauses:
    """Constant hazards. Treatment is confounded, and censoring depends on a cause of both events."""

    def hazards(self, X, arm):
        own = 0.5 * np.exp(0.6 * X["a"] - 0.4 * arm)
        return np.asarray(own), np.asarray(0.4 * np.exp(0.5 * X["b"] + 0.4 * X["a"] + 0.7 * arm))

    def draw(self, rows, seed=0, step=None):
        random = np.random.default_rng(seed)
        X = pd.DataFrame(random.normal(size=(rows, 2)), columns=["a", "b"])
        arm = random.random(rows) < 1 / (1 + np.exp(-0.5 * X["a"].to_numpy()))
        own, other = (random.exponential(1 / each) for each in self.hazards(X, arm))
        censoring = np.minimum(random.exponential(2.5 * np.exp(-X["a"].to_numpy())), 3)
        time = np.minimum.reduce([own, other, censoring])
        recorded = time if step is None else np.ceil(time / step) * step
        return sb.SurvivalData(X, arm, recorded, time == own, time == other)

    def incidence(self, X, arm, time):
        own, other = self.hazards(X, arm)
        return own / (own + other) * -np.expm1(-(own + other) * time)

    def effect(self, X, estimand):
        def loss(arm):
            own, other = self.hazards(X, arm)
            incidence = self.incidence(X, arm, estimand.truncation_time)
            return (
                incidence if estimand.is_probability else (own * estimand.horizon - incidence) / (own + other)
            )

        return loss(0) - loss(1)


@pytest.fixture(scope="session")
def causes():
    return TwoCauses()
