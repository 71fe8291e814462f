"""The methods that predict a time under each arm. They differ only in which loss terms they have."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import torch
from pydantic import NonNegativeInt
from torch import Tensor

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.method import Context, in_blocks
from survite_bench.core.prior import Knowledge
from survite_bench.methods.neural import losses
from survite_bench.methods.neural.base import NeuralMethod, Weight
from survite_bench.methods.neural.batch import Batch
from survite_bench.methods.neural.layers import tensor_like
from survite_bench.methods.neural.network import Architecture, TrainingNoise
from survite_bench.methods.neural.threads import using_threads

# exp overflows at 88 in single precision, and its square at 44.
LARGEST_LOG_TIME = 15.0

# The settings that turn a term off, for a method that lacks its parameter.
ABSENT = {
    "loss": "squared",
    "noise_draws": 0,
    "ipm_weight": 0.0,
    "propensity_weight": 0.0,
    "prior_weight": 0.0,
    "censoring_weight": 0.0,
}


@dataclass(kw_only=True, eq=False, repr=False)
class TimeMethod(NeuralMethod):
    """The base of the networks that predict a survival time under each arm, from a shared encoder.

    Parameters
    ----------
    head_depth : int
        Hidden layers in each arm's head (g), as wide as the encoder. 0 is the paper's Remark 1.
    truncate : bool
        For RMST, learn min(T, horizon): follow-up ends at the horizon.
    recalibrate : bool
        After training, refit the average effect and the strength of the prognosis without shrinkage.
    """

    head_depth: NonNegativeInt | None = None
    truncate: bool | None = None
    recalibrate: bool | None = None

    estimands: ClassVar[tuple[str, ...]] = ("rmst", "mean")
    mean_definition: ClassVar[str] = "the mean of the observed times, with censored times taken for events"
    defaults: ClassVar = {
        **NeuralMethod.defaults,
        "head_depth": 1,
        "truncate": True,
        "recalibrate": True,
        "ipm_weight": 0.005,
        "propensity_weight": 0.2,
    }

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features = self._start(data, context)
        vars(self.settings_).update(ABSENT | vars(self.settings_))
        self.time_scale_ = float(np.minimum(data.time, self._last_time).mean())
        rows = self._as_batch(features, data, context)
        self.knowledge_shares_ = np.bincount(rows.knowledge, minlength=len(Knowledge)) / len(rows)
        self._train(rows, context)
        return self

    def predict_ite(self, X: Any) -> Floats:
        features = self.encode(X)
        with using_threads(self.threads_):
            residuals = self.network_.residuals()[:, 0].double().numpy()
        cap = self.estimand_.truncation_time / self.time_scale_

        def effect(block: Floats) -> Floats:
            log_times = self._outputs(block)[:, 0]
            control, treated = (mean_of_draws(log_times[arm], residuals[arm], cap) for arm in (0, 1))
            return self.time_scale_ * (treated - control)

        return in_blocks(effect, features)

    @property
    def _last_time(self) -> float:
        return self.estimand_.truncation_time if self.settings_.truncate else np.inf

    def _as_batch(self, features: Floats, data: SurvivalData, context: Context) -> Batch:
        rows = super()._as_batch(features, data, context)
        return replace(
            rows,
            time=np.minimum(data.time, self._last_time) / self.time_scale_,
            event=data.event | (data.time >= self._last_time),
            knowledge=context.prior.labels(data.X) if self.settings_.prior_weight else rows.knowledge,
        )

    def _architecture(self, encoder: list[int]) -> Architecture:
        settings = self.settings_
        return Architecture(
            encoder,
            head=[settings.width] * settings.head_depth,
            outputs=2 if settings.censoring_weight else 1,
            noise_draws=min(settings.noise_draws, settings.batch_size),
            propensity=bool(settings.propensity_weight),
        )

    def _loss(self, batch: Batch, training: TrainingNoise | None) -> Tensor:
        """Compute equation 15, which is equation 3, 2 or 1 when some weights are 0."""
        settings, network = self.settings_, self.network_
        representation, outputs = network(batch.features, training)
        loss = self._outcome_loss(outputs, batch, training)
        if training and settings.ipm_weight:
            term = losses.imbalance(representation.squeeze(0), batch, settings.ipm)
            loss = loss.add(term, alpha=settings.ipm_weight)
        if training and settings.propensity_weight:
            term = losses.propensity_loss(network.propensity(representation), batch)
            loss = loss.add(term, alpha=settings.propensity_weight)
        return loss

    def _outcome_loss(self, log_times: Tensor, batch: Batch, training: TrainingNoise | None) -> Tensor:
        """Compute the terms that compare one generated time for each row and arm with the observed time."""
        settings = self.settings_
        # Row i gets noise draw i modulo their number. Its noise is still uniform and independent of its
        # data, so the expected loss is that of a separate draw for each row.
        residuals = self.network_.residuals(training)
        draws = torch.as_tensor(np.arange(len(batch)) % residuals.shape[2], device=residuals.device)
        residuals = residuals.gather(2, draws.expand_as(log_times))
        predicted, *censoring = (log_times + residuals).clamp_max(LARGEST_LOG_TIME).exp().unbind(1)
        time = tensor_like(batch.time, predicted)
        hinges = losses.factual_hinges(batch, batch.event) * (settings.loss == "censored")
        if batch.knowledge.any():
            hinges += settings.prior_weight * losses.prior_hinges(
                batch, self.knowledge_shares_, settings.prior_sums
            )
        loss = losses.hinge_loss(predicted, time, hinges)
        if settings.loss == "squared":
            loss = loss + losses.squared_loss(predicted, time, batch)
        if settings.censoring_weight:
            term = losses.censoring_loss(predicted, censoring[0], time, batch)
            loss = loss.add(term, alpha=settings.censoring_weight)
        return loss


@dataclass(kw_only=True, eq=False, repr=False)
class PropensityHead:
    """The parameter of a method that also predicts the treatment from its representation (psi).

    Parameters
    ----------
    propensity_weight : float
        The weight of its cross-entropy: beta of equations 2 and 3. 0 removes the head.
    """

    propensity_weight: Weight | None = None


def mean_of_draws(log_times: Floats, residuals: Floats, cap: float) -> Floats:
    """Average min(exp(log time + residual), cap) over k residuals, for each of n log times.

    With the residuals in order, the uncapped draws are the first few, so no n by k table is needed.
    """
    residuals = np.sort(residuals)
    cap = min(cap, np.exp(LARGEST_LOG_TIME))
    uncapped = np.searchsorted(residuals, np.log(cap) - log_times)
    totals = np.concatenate([[0.0], np.exp(residuals).cumsum()])[uncapped]
    times = np.exp(np.minimum(log_times, np.log(cap) - residuals[0]))
    return (times * totals + cap * (len(residuals) - uncapped)) / len(residuals)
