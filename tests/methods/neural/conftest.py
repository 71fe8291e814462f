import numpy as np
import pytest

import survite_bench as sb


@pytest.fixture(scope="session")
def trial():
    """Make a cohort in which treatment multiplies time by 1.5 and x1 doubles it, with censoring."""

    def make(n=240, seed=0, confounding=0.0, treated_share=0.5):
        random = np.random.default_rng(seed)
        X = random.normal(size=(n, 3))
        treatment = random.random(n) < treated_share + confounding * 0.4 * np.sign(X[:, 1])
        time = 200 * 1.5**treatment * 2 ** (X[:, 0] > 0) * random.lognormal(0, 0.2, n)
        censoring = random.uniform(200, 1500, n)
        return sb.SurvivalData(X, treatment, np.minimum(time, censoring), time <= censoring)

    return make


@pytest.fixture(scope="session")
def fit():
    """Fit a network briefly. Keywords that are not the context's are the method's parameters."""

    def fitted(
        name, data, estimand=None, rules=(), seed=0, validation=None, threads=1, device="cpu", **params
    ):
        prior = sb.PriorKnowledge(rules)
        context = sb.Context(estimand or sb.MeanSurvival(), prior, seed, validation, threads, device)
        return sb.make_method(name, **{"epochs": 3, **params}).fit(data, context)

    return fitted
