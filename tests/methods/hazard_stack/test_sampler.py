from itertools import product

import numpy as np
import pytest
from scipy.special import softmax

from survite_bench.methods.hazard_stack import sampler
from survite_bench.methods.hazard_stack.sampler import SpikeAndSlab, sample_posterior


@pytest.fixture
def regression():
    """Five terms, of which two are near twins."""
    random = np.random.default_rng(0)
    x = random.normal(size=(60, 5))
    x[:, 2] = x[:, 1] + 0.2 * x[:, 2]
    y = x @ [0.5, 0.4, 0, 0.2, 0] + random.normal(size=60)
    return x.T @ x, x.T @ y


def prior(odds, multiplicity=1.0, group_sd=1e-6):
    """The first term is always in, and the others are one group."""
    members, starts = np.arange(1, 5), np.array([0, 4])
    odds, slab = np.array([np.inf, *odds]), np.zeros(5, dtype=int)
    return SpikeAndSlab(
        odds, np.full(5, multiplicity), members, starts, np.array([group_sd]), slab, np.array([0.2])
    )


@pytest.mark.parametrize(("multiplicity", "group_sd"), [(1.0, 1e-6), (1.0, 2.0), (3.0, 2.0)])
def test_the_sampler_agrees_with_enumerating_every_model(regression, monkeypatch, multiplicity, group_sd):
    monkeypatch.setattr(sampler, "SLAB_FREEDOM", 1e9)
    monkeypatch.setattr(sampler, "TAIL_FREEDOM", 1e9)
    information, score = regression
    odds, shifts = np.array([0.1, 0.3, 0.5, 0.2]), np.linspace(-6, 6, 201)
    models = np.array([(True, *rest) for rest in product([False, True], repeat=4)])
    moved = odds * np.exp(group_sd * shifts)[:, None]
    log_weights, means = [], np.zeros(models.shape)
    for inside, mean in zip(models, means, strict=True):
        precision = information[np.ix_(inside, inside)] + np.eye(inside.sum()) / 0.2
        mean[inside] = np.linalg.solve(precision, score[inside])
        probability = np.exp(-(shifts**2) / 2) @ (moved ** inside[1:] / (1 + moved) ** multiplicity).prod(
            axis=1
        )
        log_weights.append(np.log(probability) + (mean @ score - np.linalg.slogdet(0.2 * precision)[1]) / 2)
    weights = softmax(log_weights)
    random = np.random.default_rng(1)
    posterior = sample_posterior(
        *regression, prior(odds, multiplicity, group_sd), np.array([0]), 4000, random
    )
    assert posterior.inclusion == pytest.approx(weights @ models, abs=0.03)
    assert posterior.mean == pytest.approx(weights @ means, abs=0.015)
    assert posterior.draws.mean(axis=0) == pytest.approx(weights @ means, abs=0.02)


def test_after_terms_come_and_go_the_means_and_covariance_are_those_of_a_direct_solve():
    random = np.random.default_rng(5)
    x = random.normal(size=(50, 30))
    information, score, variance = x.T @ x, 3 * random.normal(size=30), random.uniform(0.01, 0.1, 30)
    rows, order, targets = np.empty((30, 30)), np.arange(30), score.copy()
    pivots, uniform = information.diagonal() + 1 / variance, random.random(30 + 2 * sampler.SWAPS)
    size = sampler._gibbs_scan(
        information, variance, np.ones(30), uniform, 11, rows, order, pivots, targets, np.empty(30)
    )
    inside = order[:size]
    covariance = np.linalg.inv(information[np.ix_(inside, inside)] + np.diag(1 / variance[inside]))
    assert set(range(11)) - set(inside)
    assert rows[:size, inside].T @ rows[:size, inside] == pytest.approx(covariance)
    assert targets[inside] == pytest.approx(covariance @ score[inside])


def test_without_data_the_draws_are_the_priors():
    random = np.random.default_rng(2)
    posterior = sample_posterior(
        np.zeros((5, 5)), np.zeros(5), prior([1, 1, 3, 0.25]), np.array([0]), 5000, random
    )
    slab = 0.2 * sampler.SLAB_FREEDOM / random.chisquare(sampler.SLAB_FREEDOM, 100_000)
    direct = np.sqrt(slab) * random.standard_t(sampler.TAIL_FREEDOM, 100_000)
    assert posterior.inclusion == pytest.approx([1, 0.5, 0.5, 0.75, 0.2], abs=0.03)
    assert np.median(np.abs(posterior.draws[:, 0])) == pytest.approx(np.median(np.abs(direct)), rel=0.1)


def test_a_model_never_outgrows_its_capacity(regression, monkeypatch):
    monkeypatch.setattr(sampler, "CAPACITY", 3)
    posterior = sample_posterior(*regression, prior([1e6] * 4), np.array([0]), 50, np.random.default_rng(3))
    assert ((posterior.draws != 0).sum(axis=1) == 3).all()


def test_a_likelihood_without_curvature_does_not_run_away():
    random = np.random.default_rng(4)
    posterior = sample_posterior(np.zeros((5, 5)), np.ones(5), prior([1] * 4), np.array([0]), 200, random)
    assert posterior.mean.max() <= sampler.MOST_VARIANCE
