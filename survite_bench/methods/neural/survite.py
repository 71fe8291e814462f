"""SurvITE (Curth et al. 2021): discrete-time hazards on a representation that is balanced over time."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, Self

import numpy as np
from pydantic import Field, NonNegativeInt, PositiveInt
from scipy.special import expit, logit
from torch import Tensor
from torch.nn import functional

from survite_bench.arrays import Floats
from survite_bench.core.curves import Curves
from survite_bench.core.data import SurvivalData
from survite_bench.core.kaplan_meier import kaplan_meier
from survite_bench.core.method import Context, CurveMethod
from survite_bench.methods.neural.base import Balancing, NeuralMethod, Weight
from survite_bench.methods.neural.batch import Batch, mean_weights
from survite_bench.methods.neural.ipm import IPMS
from survite_bench.methods.neural.layers import tensor_like
from survite_bench.methods.neural.network import Architecture, TrainingNoise

# The share of events that the intervals cover. One that ran on to the very last event could be so long
# that nobody survives it, which says nothing of the hazard within it.
GRID_SHARE = 0.98
# The quantiles of the remaining events at which curves are also given.
LATE_SHARES = np.linspace(0, 1, 11)


@dataclass(kw_only=True, eq=False, repr=False)
class SurvITE(Balancing, NeuralMethod, CurveMethod):
    """Estimate both survival curves from discrete-time hazards, with a head for each arm and interval.

    Treatment, censoring and death all make those at risk unlike the whole cohort. The IPM therefore
    compares the representation of each arm's risk set in each interval with the whole batch's.

    Parameters
    ----------
    intervals : int
        Intervals with equally many events. Data with no more distinct event times keeps its own.
    head_depth, head_width : int
        Hidden layers in each head, and their units.
    smoothing_weight : float
        The penalty on differences between the weights of an arm's consecutive heads.
    recalibrate : bool
        After training, refit the average effect and the strength of the prognosis without shrinkage.
    """

    intervals: Annotated[int, Field(ge=1, le=200)] = 16
    head_depth: NonNegativeInt = 0
    head_width: PositiveInt = 8
    smoothing_weight: Weight = 30.0
    recalibrate: bool = True

    defaults: ClassVar = {
        **NeuralMethod.defaults,
        "depth": 1,
        "dropout": 0.4,
        "learning_rate": 0.015,
        "weight_decay": 0.1,
        "patience": 12,
        "ipm_weight": 0.001,
    }

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features = self._start(data, context)
        event_times = data.time[data.event]
        self.ends_ = np.unique(event_times)
        self.discrete_ = len(self.ends_) <= self.intervals
        if not self.discrete_:
            shares = np.linspace(0, GRID_SHARE, self.intervals + 1)[1:]
            quantiles = np.quantile(event_times[event_times > 0], shares, method="lower")
            self.ends_ = np.union1d(quantiles, event_times[event_times == 0])
        # Past the last interval, every curve falls in proportion to the cohort's Kaplan-Meier curve.
        late = event_times[event_times > self.ends_[-1]]
        self.late_times_ = np.unique(np.quantile(late, LATE_SHARES, method="lower")) if len(late) else late
        cohort = kaplan_meier(data.time, data.event)
        self.late_survival_ = cohort.at(self.late_times_) / (cohort.at(self.ends_[-1]) if len(late) else 1)
        rows = self._as_batch(features, data, context)
        # The heads learn departures from the cohort's hazards, towards which weight decay then shrinks.
        at_risk, died = self._life_table(rows)
        self.offsets_ = logit((died.sum(axis=1) + 0.5) / (at_risk.sum(axis=1) + 1))
        self._train(rows, context)
        return self

    def curves(self, features: Floats, arm: int) -> Curves:
        logits = self._outputs(features).reshape(2, len(self.ends_), -1)[arm].T + self.offsets_
        survival = expit(-logits).cumprod(axis=1)
        survival = np.hstack([survival, survival[:, -1:] * self.late_survival_])
        return Curves(np.append(self.ends_, self.late_times_), survival, steps=self.discrete_)

    def _life_table(self, rows: Batch) -> tuple[Floats, Floats]:
        """Find the share of each interval that each row was at risk for, and who died: (intervals, n).

        One who is censored within an interval counts for the part survived, as in an actuarial table.
        """
        ends = self.ends_[:, None]
        starts = np.vstack([[0.0], ends[:-1]])
        at_risk = (rows.time >= ends).astype(float)
        if not self.discrete_:
            np.divide(rows.time - starts, ends - starts, out=at_risk, where=ends > starts)
        # Intervals include their ends. One who dies after the last is a survivor of all.
        died = rows.event & (np.searchsorted(self.ends_, rows.time) == np.arange(len(ends))[:, None])
        return np.maximum(at_risk.clip(0, 1), died), died.astype(float)

    def _architecture(self, encoder: list[int]) -> Architecture:
        return Architecture(encoder, head=[self.head_width] * self.head_depth, heads=2 * len(self.ends_))

    def _loss(self, batch: Batch, training: TrainingNoise | None) -> Tensor:
        settings, intervals = self.settings_, len(self.ends_)
        representation, outputs = self.network_(batch.features, training)
        logits = outputs.view(2, intervals, -1) + tensor_like(self.offsets_[:, None], outputs)
        at_risk, died = self._life_table(batch)
        members = batch.in_arm[:, None] * at_risk
        # Training gives every risk set the same weight. Validation is the plain likelihood, or a late
        # risk set of one or two patients would decide when to stop.
        weights = mean_weights(members) if training else members / len(batch)
        log_loss = functional.binary_cross_entropy_with_logits(
            logits, tensor_like(died, logits).expand_as(logits), tensor_like(weights, logits), reduction="sum"
        )
        loss = log_loss / intervals
        if training and settings.ipm_weight:
            shift = risk_set_shift(
                representation.squeeze(0), weights.reshape(2 * intervals, -1), settings.ipm
            )
            loss = loss + settings.ipm_weight * shift / intervals
        if training and self.smoothing_weight and intervals > 1:
            for layer in [*self.network_.heads.layers, self.network_.output]:
                roughness = layer.weight.view(2, intervals, -1).diff(dim=1).square().mean()
                loss = loss + self.smoothing_weight * roughness
        return loss


def risk_set_shift(representation: Tensor, weights: Floats, ipm: str) -> Tensor:
    """Add up the IPMs between a batch and each of its non-empty risk sets, the rows of `weights`."""
    totals = weights.sum(axis=1)
    masses = tensor_like(weights[totals > 0] / totals[totals > 0, None], representation)
    everyone = masses.new_full(masses.shape, 1 / masses.shape[1])
    return IPMS[ipm](representation, representation, everyone, masses)
