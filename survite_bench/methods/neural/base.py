"""What all neural methods share: their hyperparameters, and the path from data to a trained network."""

from abc import abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
import torch
from pydantic import Field, NonNegativeInt, PositiveInt
from torch import Tensor

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.core.method import BLOCK_ROWS, Context, Method
from survite_bench.methods.neural.batch import Batch
from survite_bench.methods.neural.network import Architecture, Network, TrainingNoise
from survite_bench.methods.neural.recalibration import Recalibration
from survite_bench.methods.neural.threads import using_threads
from survite_bench.methods.neural.trainer import find_device, train
from survite_bench.seeds import stream

Weight = Annotated[float, Field(ge=0, allow_inf_nan=False)]
# The size of the cohorts on which the defaults were chosen.
TYPICAL_ROWS = 1500
# By default, training stops after about this many rows, counted over all epochs.
ROWS_SEEN = 800_000
FEWEST_EPOCHS = 10
# The multiples of a default that tuning tries. Farther ones nearly always do worse.
SEARCH_FACTORS = {
    "width": (0.5, 2),
    "depth": (0.5,),
    "dropout": (0.7, 1.2),
    "learning_rate": (0.7, 1.4),
    "weight_decay": (0.5, 2),
    "ipm_weight": (0.3, 10),
    "propensity_weight": (0.1, 2),
    "prior_weight": (0.3, 2),
    "censoring_weight": (0.1, 2),
    "smoothing_weight": (0.5, 3),
}


@dataclass(kw_only=True, eq=False, repr=False)
class NeuralMethod(Method):
    """The base of the neural estimators of treatment effects, and the parameters that they all take.

    A parameter left as None takes the method's default.

    Parameters
    ----------
    width, depth : int
        Units in each layer of the encoder, and its number of layers.
    dropout : float
        The share of hidden units dropped in a training step.
    epochs : int
        Passes over the training rows; with early stopping, the most.
    batch_size : int
        The most rows in a step.
    learning_rate, weight_decay : float
        Adam's. The decay is decoupled, as in AdamW.
    averaging : float
        The weights that predict are a moving average over about this share of the steps so far.
        0 takes the last weights, and 1 the mean of all.
    patience : int
        Stop after this many epochs with no better validation loss. 0 turns early stopping off.
    ranks : bool
        Replace each measurement by the normal score of its rank.

    Attributes
    ----------
    settings_ : namespace
        The values that the fit used.
    history_ : list of float
        The validation loss after each epoch.
    """

    width: PositiveInt | None = None
    depth: PositiveInt | None = None
    dropout: Annotated[float, Field(ge=0, lt=1)] | None = None
    epochs: PositiveInt | None = None
    batch_size: Annotated[int, Field(ge=2)] | None = None
    learning_rate: Annotated[float, Field(gt=0, le=1)] | None = None
    weight_decay: Weight | None = None
    averaging: Annotated[float, Field(ge=0, le=1)] | None = None
    patience: NonNegativeInt | None = None
    ranks: bool | None = None

    defaults: ClassVar[Mapping[str, Any]] = {
        "width": 32,
        "depth": 2,
        "dropout": 0.35,
        "epochs": 150,
        "batch_size": 256,
        "learning_rate": 0.007,
        "weight_decay": 0.5,
        "averaging": 0.4,
        "patience": 20,
        "ranks": False,
        "ipm": "wasserstein",
    }

    @property
    def search_space(self) -> Mapping[str, Sequence[Any]]:  # type: ignore[override]
        """Each parameter as it was given, and multiples of its default that are not 0."""
        given = self.get_params()
        centre = given | self._preset(TYPICAL_ROWS)
        space: dict[str, Sequence[Any]] = {"ranks": (self.ranks, not self._settings(TYPICAL_ROWS).ranks)}
        for name, factors in SEARCH_FACTORS.items():
            if name in given:
                values = [type(centre[name])(factor * centre[name]) for factor in factors]
                space[name] = [given[name], *filter(None, values)]
        return space

    @abstractmethod
    def _architecture(self, encoder: list[int]) -> Architecture:
        """Describe the network's shape, given the sizes of its encoder."""

    @abstractmethod
    def _loss(self, batch: Batch, training: TrainingNoise | None) -> Tensor:
        """Compute the objective or, with no `training`, the validation loss: the outcome terms alone."""

    def _preset(self, rows: int) -> dict[str, Any]:
        """Choose the defaults for a cohort of this size.

        A large one needs less shrinkage, which would otherwise leave a bias that no data could remove.
        Its epochs are many steps each, so it gets only enough of them to see `ROWS_SEEN` rows.
        """
        preset, size_ratio = dict(self.defaults), max(rows / TYPICAL_ROWS, 1)
        preset["weight_decay"] /= size_ratio
        preset["dropout"] /= size_ratio**0.5
        preset["epochs"] = min(preset["epochs"], max(ROWS_SEEN // rows, FEWEST_EPOCHS))
        return preset

    def _as_batch(self, features: Floats, data: SurvivalData, context: Context) -> Batch:
        """Put training or validation rows in the form that the loss reads."""
        unknown = np.zeros(len(data), dtype=np.int8)
        return Batch(features.astype(np.float32), data.treatment, data.time, data.event, unknown)

    def _settings(self, rows: int) -> SimpleNamespace:
        """Give each parameter its value for a cohort of this size."""
        preset, given = self._preset(rows), self.get_params().items()
        return SimpleNamespace(**{name: preset[name] if value is None else value for name, value in given})

    def _start(self, data: SurvivalData, context: Context) -> Floats:
        """Settle `settings_`, and `prepare` the training matrix."""
        data.require_events()
        self.settings_ = self._settings(len(data))
        return self.prepare(data, context, self.settings_.ranks)

    def _train(self, rows: Batch, context: Context) -> None:
        """Train ``network_``. It ends on the processor, so that the fitted method loads on any machine."""
        settings, device = self.settings_, find_device(context.device)
        rows, validation = self._split(rows, context)
        encoder = [rows.features.shape[1]] + [settings.width] * settings.depth
        self.threads_ = context.threads
        with using_threads(context.threads):
            self.network_ = Network(self._architecture(encoder), context.seed).to(device)
            self.history_ = train(self.network_, self._loss, rows, validation, settings, context.seed)
            self.network_.to("cpu").requires_grad_(False)
            for tensor in self.network_.state_dict(keep_vars=True).values():
                # As views of one vector, each would pickle a copy of all of it.
                tensor.data = tensor.data.clone()
                if not tensor.isfinite().all():
                    raise InputError("Training diverged. Lower learning_rate, weight_decay or a loss weight.")
            if getattr(settings, "recalibrate", False):
                self._recalibrate(rows, context.seed)

    def _recalibrate(self, rows: Batch, seed: int) -> None:
        recalibration = Recalibration(self.network_.output.bias.shape[1], float(rows.treatment.mean()))
        self.network_.recalibration = recalibration
        blocks = list(rows.batches(BLOCK_ROWS, stream(seed, "recalibration")))
        recalibration.fit(lambda block: self._loss(block, None), blocks)

    def _split(self, rows: Batch, context: Context) -> tuple[Batch, Batch | None]:
        """Choose the rows to train on, and those for early stopping."""
        if not self.settings_.patience:
            return rows, None
        if context.validation:
            return rows, self._as_batch(self.encode(context.validation.X), context.validation, context)
        kept, held = rows.hold_out(stream(context.seed, "hold out"))
        return kept, held or None

    def _outputs(self, features: Floats) -> Floats:
        """Compute the trained network's outputs before any activation, of shape (heads, outputs, rows)."""
        with using_threads(self.threads_), torch.no_grad():
            return self.network_(whole_blocks(features))[1][..., : len(features)].double().numpy()


def whole_blocks(features: Floats) -> Floats:
    """Pad with rows of zeros to a multiple of `BLOCK_ROWS`, in single precision.

    Rounding depends on the shape of an operation. In whole blocks, a row's prediction is the same to the
    last digit whatever rows come with it.
    """
    rows, inputs = features.shape
    padded = np.zeros((rows + -rows % BLOCK_ROWS, inputs), dtype=np.float32)
    padded[:rows] = features
    return padded


@dataclass(kw_only=True, eq=False, repr=False)
class Balancing:
    """The parameters of a method that penalises the distance between the arms' representations.

    Parameters
    ----------
    ipm_weight : float
        The weight of the integral probability metric (IPM): alpha of equation 3. 0 turns the term off.
    ipm : "wasserstein" or "mmd"
        The 1-Wasserstein distance, or the squared maximum mean discrepancy.
    """

    ipm_weight: Weight | None = None
    ipm: Literal["wasserstein", "mmd"] | None = None
