"""What CSA and its descendants share: noise inputs, a loss for censored times, and the paper's settings."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import NonNegativeInt
from torch import Tensor

from survite_bench.arrays import Flags, Floats
from survite_bench.core.method import Context, in_blocks
from survite_bench.methods.neural import losses
from survite_bench.methods.neural.base import Balancing, whole_blocks
from survite_bench.methods.neural.batch import Batch, mean_weights
from survite_bench.methods.neural.layers import tensor_like
from survite_bench.methods.neural.mixture import Baseline, Mixture
from survite_bench.methods.neural.network import Architecture, TrainingNoise
from survite_bench.methods.neural.threads import using_threads
from survite_bench.methods.neural.time_method import TimeMethod

# The paper's weights belong to a loss in days. Ours is in units of the mean observed time, which is
# this many days on `actg`.
ACTG_TIME_SCALE = 836.0
PAPER: dict[str, Any] = {
    "loss": "censored",
    "width": 100,
    "depth": 2,
    "head_depth": 2,
    "dropout": 0.2,
    "epochs": 80,
    "batch_size": 850,
    "learning_rate": 3e-3,
    "weight_decay": 0.0,
    "averaging": 0.0,
    "patience": 0,
    "ranks": False,
    "truncate": False,
    "recalibrate": False,
    "ipm_weight": 1000 / ACTG_TIME_SCALE,
    "propensity_weight": 100 / ACTG_TIME_SCALE,
    "prior_weight": 1.0,
}


@dataclass(kw_only=True, eq=False, repr=False)
class CSAFamily(Balancing, TimeMethod):
    """The base of the networks that generate survival times from noise inputs, as CSA does.

    By default the generated times are scored by their likelihood under censoring, a proper score, so
    that their mean estimates the mean that was asked for. It assumes that censoring is independent of
    the event time, given the covariates and the arm.

    Parameters
    ----------
    preset : "default" or "paper"
        Where the parameters left as None come from. "paper" is section 5.1 of Zhao et al. (2022).
    loss : "likelihood", "censored" or "squared"
        The factual loss. "censored" is the paper's equation 1, an absolute error with a hinge for
        censored times, which estimates medians. "squared" is its equation 2, which ignores censoring.
    noise_draws : int
        Noise vectors for each head. With the likelihood they are fixed, and are the components of a
        mixture. With the other losses they are drawn afresh in each step, and the batch's rows share
        them. 0 removes the noise inputs.
    """

    preset: Literal["default", "paper"] = "default"
    noise_draws: NonNegativeInt = 16
    loss: Literal["likelihood", "censored", "squared"] | None = None

    mean_definition: ClassVar[str] = (
        "the mean of its generated times, capped at the end of follow-up (uncapped with the paper's loss)"
    )
    defaults: ClassVar = {
        **TimeMethod.defaults,
        "loss": "likelihood",
        "weight_decay": 1.0,
        "patience": 12,
    }

    @property
    def models_censoring(self) -> bool:  # type: ignore[override]
        """Whether the loss tells censored times from event times."""
        return self.loss != "squared"

    def predict_ite(self, X: Any) -> Floats:
        features = self._inputs(X)
        if self.settings_.loss != "likelihood":
            return super().predict_ite(X)

        def effect(block: Floats) -> Floats:
            mixture = self._mixtures(self.network_(block)[1], residuals)[0]
            control, treated = mixture.restricted_mean(self._cap).double().numpy()
            return self.time_scale_ * (treated - control)

        with using_threads(self.threads_):
            residuals = self.network_.residuals()
            return in_blocks(effect, whole_blocks(features))[: len(features)]

    def _inputs(self, X: Any) -> Floats:
        """Turn new rows into the network's inputs."""
        return self.encode(X)

    @property
    def _cap(self) -> float:
        """The time at which generated times are capped. Past follow-up, the data say nothing of them."""
        horizon = self.estimand_.truncation_time
        return (horizon if horizon < np.inf else self.follow_up_.end) / self.time_scale_

    def _preset(self, rows: int) -> dict[str, Any]:
        return super()._preset(rows) | (PAPER if self.preset == "paper" else {})

    def _architecture(self, encoder: list[int]) -> Architecture:
        return replace(super()._architecture(encoder), distributional=self.settings_.loss == "likelihood")

    def _train(self, rows: Batch, context: Context) -> None:
        if self.settings_.loss == "likelihood":
            self.baselines_ = [Baseline.of(rows.time, seen) for seen in self._seen(rows)]
        super()._train(rows, context)

    def _seen(self, batch: Batch) -> list[Flags]:
        """Flag the rows whose event time was seen and, if it is modelled, those whose censoring time was."""
        event = batch.event & (batch.time < self._last_time / self.time_scale_)
        return [event, ~batch.event] if self.settings_.censoring_weight else [event]

    def _mixtures(self, outputs: Tensor, residuals: Tensor) -> list[Mixture]:
        """Read the outputs as the distribution of the event time and, if it is modelled, of censoring."""
        columns = outputs.unbind(1)
        logits = self.network_.draw_logits.unbind(1)
        parts = zip(columns[::2], columns[1::2], residuals.unbind(1), logits, self.baselines_, strict=True)
        return [Mixture(*each) for each in parts]

    def _outcome_loss(self, outputs: Tensor, batch: Batch, training: TrainingNoise | None) -> Tensor:
        settings = self.settings_
        if settings.loss != "likelihood":
            return super()._outcome_loss(outputs, batch, training)
        mixtures = self._mixtures(outputs, self.network_.residuals())
        weights = tensor_like(-mean_weights(batch.in_arm), outputs)
        loss, *censoring = (
            (weights * mixture.log_probability(baseline.window(batch.time, seen))).sum()
            for mixture, baseline, seen in zip(mixtures, self.baselines_, self._seen(batch), strict=True)
        )
        if censoring:
            loss = loss.add(censoring[0], alpha=settings.censoring_weight)
        # Early stopping leaves the rules out: a network that predicts no effect obeys them all.
        if (training or self.network_.recalibration) and batch.knowledge.any():
            term = losses.rule_loss(mixtures[0].restricted_mean(self._cap), batch)
            loss = loss.add(term, alpha=settings.prior_weight)
        return loss
