"""The distribution of times that the CSA family generates, its likelihood and its restricted mean.

A head generates ``log T = location(x) + scale(x) * residual``, where the noise network turns each of k
fixed noise vectors into a residual, which has a learned probability. Each residual is blurred by a normal
kernel, so T is a mixture of k log-normals. Its likelihood and its restricted mean then have closed forms.
"""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
import torch
from scipy.special import log_ndtr
from torch import Tensor
from torch.nn import functional

from survite_bench.arrays import Flags, Floats
from survite_bench.core.newton import minimise
from survite_bench.methods.neural.layers import tensor_like

# The kernel's standard deviation. Kernel and residuals together have a variance of 1.
BANDWIDTH = 0.5
# How strongly the learned logits move the components' weights. With equal weights, a share such as that of
# the cured could only be a multiple of 1 / k.
WEIGHT_GAIN = 5.0
# How strongly the network's second output moves the log scale.
SCALE_GAIN = 0.25
# The limits of a component's standard deviation, and of its log mean, keep single precision from overflowing.
SPREAD_LIMITS = (1e-3, 6.0)
LARGEST_LOG_MEAN = 60.0
# An event is scored by the probability of a window around it, of this half-width in units of the cohort's
# scale. Unlike a density, that is bounded, so tied times cannot draw the scale to 0.
HALF_WINDOW = 0.025
# Of the earliest events, only that they were early is scored: their log times can be wild, or infinite.
EARLY_SHARE = 0.02
# Added to each probability, which bounds the pull of a time far out in a tail.
LEAST_PROBABILITY = 1e-6
# Stands for an infinite log time.
FAR = 1e3


@dataclass(frozen=True)
class Baseline:
    """A log-normal fit to the whole cohort. The network learns departures from it, and shrinks towards it.

    `earliest` is the time before which events count only as early.
    """

    location: float
    scale: float
    earliest: float

    @classmethod
    def of(cls, time: Floats, event: Flags) -> Baseline:
        """Fit it by maximum likelihood, to times of which at least one is positive."""
        last = time.max()
        positive = time[event & (time > 0)]
        earliest = np.quantile(positive, EARLY_SHARE) if len(positive) else last / 2
        log_time = np.log(np.maximum(time, earliest))
        # Two made-up events keep the fit finite when there is no event, or all fall at one time.
        events = np.append(log_time[event], np.log(last) + np.array([-0.5, 0.5]))
        return cls(*_censored_normal(events, log_time[~event]), float(earliest))

    def window(self, time: Floats, event: Flags) -> Floats:
        """Find the limits between which each row's true log time lies, of shape (2, n)."""
        with np.errstate(divide="ignore"):
            log_time = np.log(time).clip(-FAR)
        half = HALF_WINDOW * self.scale * event
        early = event & (time < self.earliest)
        upper = np.where(event, np.maximum(log_time, math.log(self.earliest)) + half, FAR)
        return np.array([np.where(early, -FAR, log_time - half), upper])


def _censored_normal(seen: Floats, exceeded: Floats) -> tuple[float, float]:
    """Find the likeliest mean and standard deviation, given some values and lower limits of the others.

    The likelihood is convex in (mean / sd, 1 / sd), of which each z-score is a linear function (Olsen 1978).
    """
    exact, limits = (np.array([-np.ones(len(values)), values]) for values in (seen, exceeded))

    def loss(point: Floats) -> float:
        log_density = np.log(point[1]) - (point @ exact) ** 2 / 2
        return float(-log_density.sum() - log_ndtr(-point @ limits).sum())

    def derivatives(point: Floats) -> tuple[Floats, Floats]:
        z = point @ limits
        hazard = np.exp(-(z**2) / 2 - log_ndtr(-z)) / math.sqrt(2 * math.pi)
        gradient = exact @ (point @ exact) + limits @ hazard - [0, len(seen) / point[1]]
        hessian = exact @ exact.T + limits * (hazard * (hazard - z)) @ limits.T
        return gradient, hessian + np.diag([0, len(seen) / point[1] ** 2])

    with np.errstate(invalid="ignore"):  # A trial step may make 1 / sd negative, and is then halved.
        point, _ = minimise(loss, derivatives, np.array([seen.mean(), 1]) / seen.std(), tolerance=1e-9)
    return float(point[0] / point[1]), float(1 / point[1])


class Mixture:
    """Each row's distribution of time under each arm.

    Parameters
    ----------
    location, log_scale : Tensor of shape (arms, n)
        The network's outputs: departures from the `baseline`.
    residuals : Tensor of shape (arms, k)
        The noise network's outputs. They give only the distribution's shape, so they are standardised.
    logits : Tensor of shape (arms, k)
        They set the weight of each residual.
    """

    def __init__(
        self, location: Tensor, log_scale: Tensor, residuals: Tensor, logits: Tensor, baseline: Baseline
    ) -> None:
        offsets = functional.layer_norm(residuals, residuals.shape[1:], eps=1e-12)[..., None]
        log_spread = SCALE_GAIN * log_scale[:, None] + math.log(baseline.scale * BANDWIDTH)
        # The components' common standard deviation, of shape (arms, 1, n), and their centres, (arms, k, n).
        self._spread = log_spread.clamp(*map(math.log, SPREAD_LIMITS)).exp()
        centre = baseline.location + baseline.scale * location[:, None]
        self._centres = torch.addcmul(centre, self._spread, offsets, value=math.sqrt(BANDWIDTH**-2 - 1))
        self._weights = (WEIGHT_GAIN * logits[..., None]).softmax(1)
        self._erf_unit = math.sqrt(2) * self._spread

    def log_probability(self, window: Floats) -> Tensor:
        """Compute log P(window[0] < log T < window[1]), of shape (arms, n)."""
        limits = tensor_like(window[:, None, None], self._centres)
        lower, upper = ((limits - self._centres) / self._erf_unit).erf().mul(self._weights).sum(2).unbind()
        return torch.log((upper - lower) / 2 + LEAST_PROBABILITY)

    def restricted_mean(self, cap: float) -> Tensor:
        """Compute E[min(T, cap)], of shape (arms, n): E[T; T < cap] + cap P(T > cap)."""
        variance = self._spread.square()
        excess = self._centres - math.log(cap)
        means = torch.add(self._centres, variance, alpha=0.5).clamp_max(LARGEST_LOG_MEAN).exp()
        below = means * ((excess + variance) / self._erf_unit).erfc()
        return torch.add(below, (excess / self._erf_unit).erf() + 1, alpha=cap).mul(self._weights).sum(1) / 2
