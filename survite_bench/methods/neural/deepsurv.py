"""DeepSurv (Katzman et al. 2018): a Cox model whose log risk is a network of covariates and treatment."""

import math
from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
import torch
from torch import Tensor

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.curves import Curves
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context, CurveMethod, in_blocks
from survite_bench.methods.neural.base import NeuralMethod
from survite_bench.methods.neural.batch import Batch
from survite_bench.methods.neural.layers import tensor_like
from survite_bench.methods.neural.network import Architecture, TrainingNoise
from survite_bench.methods.neural.threads import using_threads

BASELINE_STEPS = 256
# Within this bound every sum of risks is finite and positive in double precision.
LARGEST_LOG_RISK = 100.0


@dataclass(kw_only=True, eq=False, repr=False)
class DeepSurv(NeuralMethod, CurveMethod):
    """Estimate both survival curves with a Cox model whose log risk is a network.

    The hazard is h(t | x, a) = h0(t) exp(f(x, a)), so hazards are assumed proportional. f is trained on
    the partial likelihood of each batch.
    """

    version: ClassVar[int] = 2
    defaults: ClassVar = {
        **NeuralMethod.defaults,
        "depth": 1,
        "width": 64,
        "dropout": 0.5,
        "weight_decay": 0.1,
        "ranks": True,
    }

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features = self._start(data, context)
        rows = self._as_batch(features, data, context)
        self._train(rows, context)
        log_risk = torch.as_tensor(in_blocks(self._log_risk, rows.features))
        with using_threads(self.threads_):
            self.times_, self.baseline_ = baseline_hazard(log_risk, data.time, data.event)
        return self

    def curves(self, features: Floats, arm: int) -> Curves:
        log_risk = self._log_risk(_with_treatment(features, np.full(len(features), arm)))
        return Curves(self.times_, np.exp(-np.outer(np.exp(log_risk), self.baseline_)))

    def _log_risk(self, inputs: Floats) -> Floats:
        return self._outputs(inputs)[0, 0].clip(-LARGEST_LOG_RISK, LARGEST_LOG_RISK)

    def _as_batch(self, features: Floats, data: SurvivalData, context: Context) -> Batch:
        return super()._as_batch(_with_treatment(features, data.treatment), data, context)

    def _architecture(self, encoder: list[int]) -> Architecture:
        return Architecture(encoder, head=[], heads=1)

    def _loss(self, batch: Batch, training: TrainingNoise | None) -> Tensor:
        log_risk = self.network_(batch.features, training)[1].view(-1)
        return partial_likelihood_loss(
            log_risk.clamp(-LARGEST_LOG_RISK, LARGEST_LOG_RISK), batch.time, batch.event
        )


def _with_treatment(features: Floats, treatment: Integers) -> Floats:
    """Add treatment as a last column of -1 and 1, which is on the scale of the standardised covariates."""
    return np.column_stack([features, 2 * treatment - 1])


def risk_sets(log_risk: Tensor, time: Floats, event: Flags) -> Tensor:
    """Add up the risk that each event faces, from the last event to the first.

    By Efron's rule, the j-th (from 0) of d tied events faces everyone at risk, less j / d of the d.
    """
    # Latest first, and among equal times the censored first, so that a running sum gives both the
    # risk set without the tied events and the risk set with them.
    order = np.lexsort((event, -time))
    positions = np.flatnonzero(event[order])
    _, first, tie, tied = np.unique(
        -time[order][positions], return_index=True, return_inverse=True, return_counts=True
    )
    start, tied = positions[first][tie], tied[tie]
    risk = log_risk.double().exp()[torch.as_tensor(order, device=log_risk.device)]
    running = torch.cat([risk.new_zeros(1), risk.cumsum(0)])
    without, including = running[torch.as_tensor(np.stack([start, start + tied]), device=risk.device)]
    return torch.lerp(without, including, tensor_like((positions - start + 1) / tied, risk))


def partial_likelihood_loss(log_risk: Tensor, time: Floats, event: Flags) -> Tensor:
    """Compute minus Cox's log partial likelihood, averaged over events. With no event it is 0."""
    own = (log_risk * tensor_like(event, log_risk)).sum()
    return (risk_sets(log_risk, time, event).log().sum() - own) / max(int(event.sum()), 1)


def baseline_hazard(log_risk: Tensor, time: Floats, event: Flags) -> tuple[Floats, Floats]:
    """Estimate the cumulative hazard at log risk 0, as its steps' times and values, under Efron's rule.

    Past `BASELINE_STEPS` distinct times, each run of neighbours steps once, at its middle time.
    """
    times, tie = np.unique(np.sort(time[event]), return_inverse=True)
    run = math.ceil(len(times) / BASELINE_STEPS)
    starts = np.arange(0, len(times), run)
    middles = (starts + np.minimum(starts + run, len(times)) - 1) // 2
    return times[middles], np.bincount(
        tie // run, 1 / risk_sets(log_risk, time, event).numpy()[::-1]
    ).cumsum()
