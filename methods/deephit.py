"""DeepHit, from the package pycox: ``pip install pycox``."""

import tempfile
from collections.abc import Mapping, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
import torch
from pydantic import Field, NonNegativeFloat, PositiveFloat, PositiveInt

import survite_bench as sb
from survite_bench.arrays import Floats, Integers
from survite_bench.core.estimands import ESTIMAND_KINDS
from survite_bench.core.folds import stratified_folds
from survite_bench.seeds import derive, stream

MOST_EPOCHS, PATIENCE, BATCH_ROWS = 200, 10, 256


class DeepHit(sb.CurveMethod):
    """Estimate effects from ``pycox.models.DeepHit``, with treatment as a covariate.

    A network gives the chance of each cause in each period, so it models a competing event itself. It stops
    early on the validation rows or, without any, on a fifth of the training rows.

    Parameters
    ----------
    alpha : float
        The likelihood's share of the loss. The rest is the ranking loss.
    periods : int
        Follow-up is cut into this many periods of equal events, and at the horizon.
    width, dropout, learning_rate, weight_decay
        The units in each of two hidden layers, the share of them dropped, and Adam's settings.
    networks : int
        How many networks are averaged.
    ranks : bool
        Replace each measurement by the normal score of its rank.

    References
    ----------
    Lee, Zame, Yoon and van der Schaar (2018). DeepHit: a deep learning approach to survival analysis with
    competing risks. AAAI.
    """

    estimands = ESTIMAND_KINDS
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {
        "alpha": (0.5, 1.0),
        "width": (32, 64, 128),
        "dropout": (0.1, 0.3, 0.5),
        "weight_decay": (0.0, 0.001, 0.003),
    }

    def __init__(
        self,
        alpha: Annotated[float, Field(ge=0, le=1)] = 1.0,
        periods: PositiveInt = 10,
        width: PositiveInt = 64,
        dropout: Annotated[float, Field(ge=0, lt=1)] = 0.3,
        learning_rate: PositiveFloat = 0.005,
        weight_decay: NonNegativeFloat = 0.0,
        networks: PositiveInt = 3,
        ranks: bool = True,
    ) -> None:
        self.alpha = alpha
        self.periods = periods
        self.width = width
        self.dropout = dropout
        self.learning_rate = learning_rate
        self.weight_decay = weight_decay
        self.networks = networks
        self.ranks = ranks

    def fit(self, data: sb.SurvivalData, context: sb.Context) -> Self:
        if find_spec("pycox") is None:
            raise sb.Unavailable("This method needs pycox. Install it with `pip install pycox`.")
        self.prepare(data, context, self.ranks)
        quantiles = np.quantile(data.time[~data.censored], np.linspace(0, 1, self.periods + 1)[1:])
        self.cuts_ = np.unique(np.r_[0, quantiles, min(self.estimand_.truncation_time, self.follow_up_.end)])
        causes, validation = 1 + int(data.competing.any()), context.validation
        if validation is None or not len(validation):
            held_out = stratified_folds(data.treatment, 5, stream(context.seed, "stopping")) == 0
            data, validation = data.take(~held_out), data.take(held_out)
        rows = self._rows(data, causes), self._rows(validation, causes)
        with torch.random.fork_rng(devices=[]):
            torch.manual_seed(derive(context.seed, "deephit"))
            self.networks_ = [self._train(*rows, causes) for _ in range(self.networks)]
        return self

    def curves(self, features: Floats, arm: int) -> sb.Curves:
        from pycox.models import DeepHit as Model

        design = _design(features, arm)
        incidences = [Model(network, device="cpu").predict_cif(design)[0].T for network in self.networks_]
        return sb.Curves(self.cuts_, (1 - np.mean(incidences, axis=0, dtype=float)).clip(0, 1), steps=False)

    def _rows(self, data: sb.SurvivalData, causes: int) -> tuple[Any, ...]:
        """Give the design, each row's period, and the cause that ended it, or 0."""
        from pycox.preprocessing.label_transforms import LabTransDiscreteTime

        cause = data.event + 2 * data.competing
        period, ended = LabTransDiscreteTime(self.cuts_).transform(data.time, (cause > 0) & (cause <= causes))
        return _design(self.encode(data.X), data.treatment), (period, cause * ended.astype("i8"))

    def _train(self, training: tuple[Any, ...], validation: tuple[Any, ...], causes: int) -> torch.nn.Module:
        import torchtuples as tt
        from pycox.models import DeepHit as Model

        (design, (period, cause)), shape = training, (causes, len(self.cuts_))
        layers = tt.practical.MLPVanilla(
            design.shape[1], [self.width] * 2, causes * shape[1], batch_norm=False, dropout=self.dropout
        )
        # From a random start, early stopping would keep much of that noise in the effects.
        layers.net[-1].weight.data.zero_()
        layers.net[-1].bias.data = torch.tensor(
            _cohort_log_odds(period, cause, shape).ravel(), dtype=torch.float
        )
        network = torch.nn.Sequential(layers, torch.nn.Unflatten(1, shape))
        model = Model(
            network,
            tt.optim.Adam(self.learning_rate, weight_decay=self.weight_decay),
            device="cpu",
            alpha=self.alpha,
        )
        with tempfile.TemporaryDirectory() as folder:
            stopping = tt.callbacks.EarlyStopping(patience=PATIENCE, file_path=str(Path(folder, "best.pt")))
            settings = {"verbose": False, "val_data": validation, "val_batch_size": 4 * BATCH_ROWS}
            model.fit(*training, BATCH_ROWS, MOST_EPOCHS, [stopping], **settings)
        return network


def _design(features: Floats, arm: int | Integers) -> Floats:
    """Add treatment as a column of -1 and 1, which is on the scale of the standardised covariates."""
    return np.column_stack([features, np.full(len(features), 2 * arm - 1)]).astype("f4")


def _cohort_log_odds(period: Integers, cause: Integers, shape: tuple[int, int]) -> Floats:
    """Give the whole cohort's log odds of each cause in each period, against outlasting them all."""
    counts = np.full((shape[0] + 1, shape[1]), 0.1)
    np.add.at(counts, (cause, period), 1)
    at_risk = counts.sum(axis=0)[::-1].cumsum()[::-1]
    hazards = counts[1:] / at_risk
    event_free = np.cumprod(np.r_[1, 1 - hazards.sum(axis=0)])
    return np.log(hazards * event_free[:-1] / event_free[-1])
