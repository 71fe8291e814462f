import numpy as np
import ot
import pytest
import torch
from scipy.spatial.distance import cdist
from sklearn.metrics.pairwise import rbf_kernel

from survite_bench.methods.neural import ipm


def clouds(n=30, m=20, width=6):
    random = np.random.default_rng(0)
    return random.normal(size=(n, width)), random.normal(0.7, 1, size=(m, width))


def measure(distance, first, second, second_mass=None, dtype=torch.float32):
    """The distance, and its gradients in both clouds."""
    second_mass = ot.unif(len(second))[None] if second_mass is None else second_mass
    first_mass = np.tile(ot.unif(len(first)), (len(second_mass), 1))
    points = [torch.tensor(each.T, dtype=dtype, requires_grad=True) for each in (first, second)]
    value = distance(*points, *(torch.tensor(mass, dtype=dtype) for mass in (first_mass, second_mass)))
    return value.item(), *(gradient.T.numpy() for gradient in torch.autograd.grad(value, points))


def pot_plan(cost, blur, second_mass=None):
    second_mass = ot.unif(cost.shape[1]) if second_mass is None else second_mass
    return ot.sinkhorn(ot.unif(len(cost)), second_mass, cost, blur, numItermax=20_000, stopThr=1e-12)


@pytest.mark.parametrize("sizes", [(30, 20, 6), (150, 120, 100), (30, 1, 6)])
def test_wasserstein_agrees_with_pot(sizes):
    first, second = clouds(*sizes)
    cost = cdist(first, second)
    expected = (pot_plan(cost, 0.1 * cost.mean()) * cost).sum()
    assert measure(ipm.wasserstein, first, second)[0] == pytest.approx(expected, rel=1e-3)


def test_the_gradient_is_that_of_pots_entropic_objective(monkeypatch):
    monkeypatch.setattr(ipm, "SINKHORN_ITERATIONS", 300)
    first, second = clouds()
    blur, step = 0.1 * cdist(first, second).mean(), 1e-5

    def objective(first, second):
        cost = cdist(first, second)
        plan = pot_plan(cost, blur)
        return (plan * (cost + blur * np.log(plan))).sum()

    _, to_first, to_second = measure(ipm.wasserstein, first, second, dtype=torch.float64)
    random = np.random.default_rng(1)
    one, other = random.normal(size=first.shape), random.normal(size=second.shape)
    ahead, behind = (objective(first + size * one, second + size * other) for size in (step, -step))
    slope = (to_first * one).sum() + (to_second * other).sum()
    assert slope == pytest.approx((ahead - behind) / (2 * step), rel=1e-4)


def test_several_weightings_give_the_sum_of_pots_distances():
    first, second = clouds()
    masses, cost = np.random.default_rng(2).dirichlet(np.full(20, 3), size=4), cdist(first, second)
    expected = sum((pot_plan(cost, 0.1 * cost.mean(), mass) * cost).sum() for mass in masses)
    assert measure(ipm.wasserstein, first, second, masses)[0] == pytest.approx(expected, rel=2e-3)


def test_mmd_agrees_with_scikit_learns_kernel():
    first, second = clouds()
    pooled = np.vstack([first, second])
    kernel = rbf_kernel(pooled, gamma=1 / cdist(pooled, pooled, "sqeuclidean").mean())
    expected = kernel[:30, :30].mean() + kernel[30:, 30:].mean() - 2 * kernel[:30, 30:].mean()
    assert measure(ipm.mmd, first, second)[0] == pytest.approx(expected, rel=1e-4)


@pytest.mark.parametrize("distance", ipm.IPMS.values())
@pytest.mark.parametrize("points", [np.zeros((5, 3)), clouds()[0]])
def test_zero_distances_leave_the_gradient_finite(distance, points):
    assert all(np.isfinite(each).all() for each in measure(distance, points, points))


@pytest.mark.parametrize("side", [0, 1])
def test_an_outlier_whose_plain_kernel_underflows_is_still_transported(side):
    points = clouds(60, 60)
    points[side][0] += 1000
    cost = cdist(*points)
    assert not np.exp(-cost / (0.1 * cost.mean())).astype(np.float32).take(0, axis=side).any()
    value, *gradients = measure(ipm.wasserstein, *points)
    assert value == pytest.approx(ot.emd2(ot.unif(60), ot.unif(60), cost), rel=0.05)
    assert np.isfinite(gradients).all()
