import sys
from pathlib import Path

import numpy as np
import pytest

import survite_bench as sb
from survite_bench.methods.forests.base import ScoreMethod


class Cohort:
    """Exponential times with a closed-form effect. x1 drives survival, treatment and censoring."""

    estimand = sb.RMST(1.5)

    def __init__(self, rows, seed=0):
        random = np.random.default_rng(seed)
        X = random.uniform(-1, 1, (rows, 3))
        treatment = random.random(rows) < 1 / (1 + np.exp(-1.5 * X[:, 0]))
        death = random.exponential(self.mean_time(X, treatment))
        dropout = random.exponential(3 * np.exp(-X[:, 0]))
        self.data = sb.SurvivalData(X, treatment, np.minimum(death, dropout), death <= dropout)
        control, treated = (
            -mean * np.expm1(-1.5 / mean) for mean in (self.mean_time(X, arm) for arm in (0, 1))
        )
        self.X, self.effect = X, treated - control

    @staticmethod
    def mean_time(X, arm):
        return np.exp(X[:, 0] + arm * (0.3 + 1.2 * X[:, 1]))

    def fit(self, name, **params):
        return sb.make_method(name, **params).fit(self.data, sb.Context(self.estimand))

    def relative_error(self, model):
        return np.sqrt(np.mean((model.predict_ite(self.X) - self.effect) ** 2)) / self.effect.std()


@pytest.fixture(autouse=True)
def few_trees_behind_the_scores(monkeypatch):
    monkeypatch.setattr(ScoreMethod.scores, "__defaults__", (50,))


@pytest.fixture
def make_cohort():
    return Cohort


@pytest.fixture
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[3])
    monkeypatch.setattr(sys, "path", list(sys.path))
