"""Distances between distributions of representations: the IPM of equations 1 and 3.

Both take points of shape (width, n) and (width, m), and masses of shape (k, n) and (k, m) whose rows
add up to 1. They return the sum of the k distances, which share one matrix of pairwise costs.
"""

import math
from typing import Any

import torch
from torch import Tensor

SINKHORN_ITERATIONS = 10
SINKHORN_BLUR = 0.1
# A square root has no gradient at 0, so nearer pairs count as this far apart.
LEAST_SQUARED_DISTANCE = 1e-6
# The kernel stays above 2^-40, so that neither it nor the scalings leave single precision.
LEAST_EXPONENT = -40.0


def _extended(first: Tensor, second: Tensor) -> tuple[Tensor, Tensor]:
    """Extend the points to (x, |x|^2, 1) and (-2 y, 1, |y|^2), whose inner product is |x - y|^2."""
    first_norm, second_norm = ((points * points).sum(0, keepdim=True) for points in (first, second))
    return (
        torch.cat([first, first_norm, torch.ones_like(first_norm)]),
        torch.cat([-2 * second, torch.ones_like(second_norm), second_norm]),
    )


def _transport_plan(cost: Tensor, first_mass: Tensor, second_mass: Tensor) -> Tensor:
    """Add up the k entropic transport plans, found by Sinkhorn's iterations (Cuturi 2013)."""
    exponent = cost * (-math.log2(math.e) / SINKHORN_BLUR / cost.mean())
    # Scaling a row or a column of the kernel does not change the plan. With a 1 in each, a point
    # that is far from all others cannot underflow to a row of zeros.
    exponent -= exponent.amax(dim=1, keepdim=True)
    exponent -= exponent.amax(dim=0, keepdim=True)
    kernel = exponent.clamp_min_(LEAST_EXPONENT).exp2_()
    transposed, first_scaling = kernel.T, first_mass
    for _ in range(SINKHORN_ITERATIONS):
        second_scaling = second_mass / torch.mm(first_scaling, kernel)
        first_scaling = first_mass / torch.mm(second_scaling, transposed)
    if len(first_mass) == 1:  # One plan is scaled in place, with no second matrix.
        return kernel.mul_(first_scaling.T).mul_(second_scaling)
    return kernel.mul_(torch.mm(first_scaling.T, second_scaling))


class _Wasserstein(torch.autograd.Function):
    """The cost of the plan. Its gradient holds the plan fixed, so the iterations need no graph.

    By the envelope theorem that is the exact gradient of the entropic objective at convergence.
    """

    @staticmethod
    def forward(
        context: Any, first: Tensor, second: Tensor, first_mass: Tensor, second_mass: Tensor
    ) -> Tensor:
        left, right = _extended(first, second)
        cost = torch.mm(left.T, right).clamp_min_(LEAST_SQUARED_DISTANCE).sqrt_()
        plan = _transport_plan(cost, first_mass, second_mass)
        distance = torch.dot(plan.view(-1), cost.view(-1))
        context.save_for_backward(left, right, plan.div_(cost))
        return distance

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor, Tensor, None, None]:
        # The derivative of |x - y| in x is (x - y) / |x - y|, so x's gradient is the sum over y of
        # (x - y) * plan / cost. One product gives both sums: that of y, and (from the row of ones) that of 1.
        left, right, pull = context.saved_tensors
        on_first, on_second = torch.mm(right, pull.T).mul_(gradient), torch.mm(left, pull).mul_(-gradient)
        first_gradient = torch.addcmul(0.5 * on_first[:-2], left[:-2], on_first[-2])
        second_gradient = torch.addcmul(on_second[:-2], right[:-2], on_second[-1], value=0.5)
        return first_gradient, second_gradient, None, None


def wasserstein(first: Tensor, second: Tensor, first_mass: Tensor, second_mass: Tensor) -> Tensor:
    """Estimate the 1-Wasserstein distance, with an entropic blur of a tenth of the mean pairwise distance."""
    return _Wasserstein.apply(first, second, first_mass, second_mass)


def mmd(first: Tensor, second: Tensor, first_mass: Tensor, second_mass: Tensor) -> Tensor:
    """Estimate the squared maximum mean discrepancy, with the kernel exp(-d^2 / the mean d^2)."""
    points = torch.cat([first, second], dim=1)
    difference = torch.cat([first_mass, -second_mass], dim=1)
    left, right = _extended(points, points)
    squared = torch.mm(left.T, right).clamp_min_(LEAST_SQUARED_DISTANCE)
    return (difference @ torch.exp(-squared / squared.mean()) * difference).sum()


IPMS = {"wasserstein": wasserstein, "mmd": mmd}
