"""CDNEPK at the paper's settings in plain PyTorch: the baseline for the networks' speed.

It does the same work as ``preset="paper"``: the same layers, loss terms, batches and number of steps.
It is what a careful reader of Zhao et al. (2022) would write with torch's standard layers and optimiser,
under the readings in docs/networks.md. It shares no network code with the package, on purpose. Its
Sinkhorn has the same blur and number of iterations, in the fast kernel form and not the logarithmic one.
"""

from typing import Any, ClassVar, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

import survite_bench as sb
from survite_bench.arrays import Floats
from survite_bench.core.prior import Knowledge
from survite_bench.methods.neural.csa_family import PAPER
from survite_bench.methods.neural.threads import using_threads

WIDTH = 100
DRAWS = 200


def hidden_layers(inputs: int) -> nn.Sequential:
    layers: list[nn.Module] = []
    for size in (inputs, WIDTH):
        layers += [nn.Linear(size, WIDTH), nn.BatchNorm1d(WIDTH), nn.LeakyReLU(), nn.Dropout(0.2)]
    return nn.Sequential(*layers)


class Arm(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.g = hidden_layers(WIDTH)
        self.u = nn.Sequential(nn.Linear(WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, WIDTH), nn.Tanh())
        self.h = nn.Linear(2 * WIDTH, 1)

    def time(self, hidden: Tensor, noise: Tensor) -> Tensor:
        return self.h(torch.cat([hidden, noise], dim=1)).squeeze(1).exp()

    def forward(self, representation: Tensor) -> Tensor:
        return self.time(self.g(representation), self.u(torch.rand(len(representation), WIDTH)))


def sinkhorn(first: Tensor, second: Tensor) -> Tensor:
    cost = torch.cdist(first, second)
    kernel = torch.exp(-cost / (0.1 * cost.mean().detach())) + 1e-12
    rows = torch.full((len(first),), 1 / len(first))
    for _ in range(10):
        columns = 1 / len(second) / (kernel.T @ rows)
        rows = 1 / len(first) / (kernel @ columns)
    return (rows[:, None] * kernel * columns * cost).sum()


def mean(values: Tensor) -> Tensor:
    return values.sum() / max(len(values), 1)


def outcome_loss(times: list[Tensor], batch: list[Tensor], shares: Tensor) -> Tensor:
    """The first term of equation 3, and equation 14."""
    treatment, time, event, knowledge = batch
    loss = torch.zeros(())
    for arm in (0, 1):
        rows = treatment == arm
        error = time - times[arm]
        loss = loss + mean(torch.where(event, error.abs(), error.relu())[rows])
        error = time - times[1 - arm]
        below, above = error.relu(), (-error).relu() * event
        for kind, penalty in (
            (Knowledge.NO_EFFECT, below + above),
            (Knowledge.BENEFIT, above if arm else below),
            (Knowledge.HARM, below if arm else above),
        ):
            loss = loss + shares[kind] * mean(penalty[rows & (knowledge == kind)])
    return loss


class PlainCDNEPK(sb.Method):
    """The counterpart of ``make_method("cdnepk", preset="paper")``."""

    uses_prior: ClassVar[bool] = True
    estimands: ClassVar[tuple[str, ...]] = ("rmst", "mean")

    def __init__(self, epochs: int = 80) -> None:
        self.epochs = epochs

    def fit(self, data: sb.SurvivalData, context: sb.Context) -> Self:
        features = torch.tensor(self.prepare(data, context), dtype=torch.float32)
        self.scale_, self.threads_ = float(data.time.mean()), context.threads
        columns = [
            torch.tensor(data.treatment),
            torch.tensor(data.time / self.scale_, dtype=torch.float32),
            torch.tensor(data.event),
            torch.tensor(context.prior.labels(data.X)),
        ]
        with using_threads(context.threads), torch.random.fork_rng(devices=[]):
            torch.manual_seed(context.seed)
            self._train(features, columns)
            self.noise_ = torch.rand(DRAWS, WIDTH)
        return self

    def _train(self, features: Tensor, columns: list[Tensor]) -> None:
        self.phi_, self.arms_, psi = hidden_layers(features.shape[1]), [Arm(), Arm()], nn.Linear(WIDTH, 2)
        model = nn.ModuleList([self.phi_, *self.arms_, psi])
        optimiser = torch.optim.Adam(model.parameters(), lr=3e-3)
        shares = torch.bincount(columns[3], minlength=len(Knowledge)) / len(features)
        for _ in range(self.epochs):
            for rows in torch.randperm(len(features)).tensor_split(int(np.ceil(len(features) / 850))):
                batch = [column[rows] for column in columns]
                representation, treatment = self.phi_(features[rows]), batch[0]
                distance = sinkhorn(representation[treatment == 0], representation[treatment == 1])
                loss = (
                    outcome_loss([arm(representation) for arm in self.arms_], batch, shares)
                    + PAPER["ipm_weight"] * distance
                    + PAPER["propensity_weight"] * functional.cross_entropy(psi(representation), treatment)
                )
                optimiser.zero_grad()
                loss.backward()
                optimiser.step()
        model.eval()

    @torch.no_grad()
    def predict_ite(self, X: Any) -> Floats:
        features = torch.tensor(self.encode(X), dtype=torch.float32)
        with using_threads(self.threads_):
            return torch.cat([self._effect(block) for block in features.split(2048)]).double().numpy()

    def _effect(self, features: Tensor) -> Tensor:
        representation, means = self.phi_(features), []
        for arm in self.arms_:
            hidden = arm.g(representation)
            draws = torch.stack([arm.time(hidden, noise.expand_as(hidden)) for noise in arm.u(self.noise_)])
            means.append((self.scale_ * draws).clamp_max(self.estimand_.truncation_time).mean(dim=0))
        return means[1] - means[0]
