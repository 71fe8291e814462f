"""The drop-ins over hazardous and pycox, which model a competing event themselves."""

import pickle
import sys
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

import survite_bench as sb

PACKAGES = {"survival_boost": "hazardous", "deephit": "pycox"}
QUICK = {
    "survival_boost": {"n_iter": 19, "learning_rate": 0.2, "max_leaf_nodes": 8},
    "deephit": {"networks": 1, "learning_rate": 0.01},
}


@pytest.fixture(autouse=True)
def in_the_checkout(monkeypatch):
    monkeypatch.chdir(Path(__file__).parents[2])
    monkeypatch.setattr(sys, "path", list(sys.path))


@pytest.mark.parametrize(("name", "package"), PACKAGES.items())
def test_without_its_package_it_gives_the_install_line(causes, name, package, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    with pytest.raises(sb.Unavailable, match=f"pip install {package}"):
        sb.make_method(name).fit(causes.draw(100), sb.Context(sb.TimeLost(2)))


@pytest.mark.parametrize("name", PACKAGES)
def test_unadapted_it_finds_the_closed_form_incidence(causes, name):
    if find_spec(PACKAGES[name]) is None:
        pytest.skip(f"needs {PACKAGES[name]}")
    estimand, X = sb.CumulativeIncidence(1.5), causes.draw(200, 1).X
    method = sb.make_method(name, **QUICK[name])
    assert sb.adapt(method, estimand) is method
    model = pickle.loads(pickle.dumps(method.fit(causes.draw(2500), sb.Context(estimand))))
    for arm in (0, 1):
        incidence = 1 - model.predict_survival(X, arm, np.array([1.5]))[:, 0]
        # Counting the competing event as censoring would be out by over 0.11.
        assert np.abs(incidence - causes.incidence(X, arm, 1.5)).mean() < 0.08
    assert model.predict_ite(X).mean() == pytest.approx(causes.effect(X, estimand).mean(), rel=0.35)
