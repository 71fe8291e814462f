import numpy as np
import pandas as pd
import pytest

import survite_bench as sb


def _simulate(rows=300, columns=3, seed=0, censoring_scale=400.0):
    """A randomised Weibull cohort in days, in which treatment multiplies time by exp(0.6)."""
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.normal(size=(rows, columns))).add_prefix("x")
    treatment = np.arange(rows) % 2
    time = 100 * rng.weibull(1.5, rows) * np.exp(0.5 * X["x0"].to_numpy() + 0.6 * treatment)
    censoring = rng.exponential(censoring_scale, rows)
    return sb.SurvivalData(X, treatment, np.minimum(time, censoring), time <= censoring)


def _changed(data, **parts):
    return sb.SurvivalData(
        **{name: getattr(data, name) for name in ("X", "treatment", "time", "event")} | parts
    )


def _fit(name, data, estimand=None, **params):
    params = {"trees": 10} | params if name.startswith("rsf") else params
    context = sb.Context(estimand or sb.RMST(150), extrapolate=True)
    return sb.make_method(name, **params).fit(data, context)


@pytest.fixture
def simulate():
    return _simulate


@pytest.fixture
def changed():
    return _changed


@pytest.fixture
def fit():
    return _fit
