"""The network of figures 1 to 3 in Zhao et al. (2022), with the parts that a method leaves out optional."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from survite_bench.arrays import Floats
from survite_bench.methods.neural.layers import Dropout, HiddenLayers, Linear, tensor_like
from survite_bench.methods.neural.recalibration import Recalibration
from survite_bench.seeds import stream

PREDICTION_DRAWS = 200
# The arms' intercepts carry the average effect, which the data pin down well, so they are shrunk little.
INTERCEPT_GAIN = 5.0


@dataclass(frozen=True)
class Architecture:
    """The shape of a `Network`.

    Parameters
    ----------
    encoder : list of int
        The number of inputs, then the width of each layer of phi.
    head : list of int
        The width of each layer of g. Without any, phi feeds h directly (Remark 1).
    heads : int
        How many copies of g and h there are: usually one an arm.
    outputs : int
        Outputs of each h.
    noise_draws : int
        Noise vectors that each u gets in a training step. 0 removes u.
    propensity : bool
        Whether there is a psi.
    distributional : bool
        Whether the heads describe whole distributions. Each output is then followed by its log scale, and u
        always gets the same `noise_draws` vectors, whose probabilities `draw_logits` sets.
    """

    encoder: list[int]
    head: list[int]
    heads: int = 2
    outputs: int = 1
    noise_draws: int = 0
    propensity: bool = False
    distributional: bool = False


class TrainingNoise:
    """The dropout masks and the noise inputs of training steps. A pass without them is an evaluation."""

    def __init__(self, dropout: float, seed: int) -> None:
        self.dropout = Dropout(dropout, stream(seed, "dropout"))
        self.noise = stream(seed, "noise")


class NoiseNetwork(nn.Module):
    """The noise network u, and the half of the output layer h that reads it.

    h is one layer, so on g and u concatenated it is exp(a . g + b) exp(c . u): a factor that
    depends on the patient times one that depends on the noise. This gives the logarithm of the second,
    which is the residual of an accelerated failure time model.
    """

    def __init__(self, networks: int, width: int, draws: int, random: np.random.Generator) -> None:
        super().__init__()
        self.layers = nn.ModuleList(Linear(networks, width, width, random) for _ in range(2))
        self.output = Linear(networks, width, 1, random)
        self.fixed_draws = random.random((1, width, draws), dtype=np.float32)

    def forward(self, draws: Floats) -> Tensor:
        """Map Uniform(0, 1) draws of shape (networks or 1, width, k) to shape (networks, 1, k)."""
        values = tensor_like(draws, self.output.weight)
        for layer in self.layers:
            values = layer(values).tanh()
        return self.output(values)


class Network(nn.Module):
    """A shared encoder, an optional propensity head, and outcome heads with optional noise inputs.

    In the paper's letters: phi is `encoder`, psi `propensity`, g `heads`, u `noise` and h `output`.

    Each part draws its first weights from a stream of its own, so that removing one leaves the others
    as they were. It computes in single precision.
    """

    def __init__(self, architecture: Architecture, seed: int) -> None:
        super().__init__()
        self.architecture = architecture
        heads, outputs = architecture.heads, architecture.outputs
        self.encoder = HiddenLayers(1, architecture.encoder, stream(seed, "encoder"))
        self.heads = HiddenLayers(heads, [self.encoder.outputs, *architecture.head], stream(seed, "heads"))
        columns, gain = (2 * outputs, INTERCEPT_GAIN) if architecture.distributional else (outputs, 1)
        self.output = Linear(heads, self.heads.outputs, columns, stream(seed, "output"), gain)
        if architecture.noise_draws:
            draws = architecture.noise_draws if architecture.distributional else PREDICTION_DRAWS
            self.noise = NoiseNetwork(
                heads * outputs, self.encoder.outputs, draws, stream(seed, "noise network")
            )
        if architecture.distributional:
            self.draw_logits = nn.Parameter(torch.zeros(heads, outputs, max(architecture.noise_draws, 1)))
        if architecture.propensity:
            self.propensity = Linear(1, self.encoder.outputs, 2, stream(seed, "propensity"))
        self.recalibration: Recalibration | None = None
        self.float()

    def forward(self, features: Floats, training: TrainingNoise | None = None) -> tuple[Tensor, Tensor]:
        """Compute the representation, of shape (1, width, rows), and h before its activation and its noise.

        The second has shape (heads, outputs, rows). Every head sees every row, so the factual and the
        counterfactual branch of figure 3 are one pass, and share their batch statistics.
        """
        dropout = training.dropout if training else None
        representation = self.encoder(tensor_like(features, self.output.weight).T[None], dropout)
        outputs = self.output(self.heads(representation, dropout))
        return representation, self.recalibration(outputs) if self.recalibration else outputs

    def residuals(self, training: TrainingNoise | None = None) -> Tensor:
        """Compute what each noise draw adds to the log time, of shape (heads, outputs, draws).

        In an evaluation the draws are fixed, and the same for all heads.
        """
        shape = self.architecture
        if not shape.noise_draws:
            return self.output.weight.new_zeros(shape.heads, shape.outputs, 1)
        size = (shape.heads * shape.outputs, self.encoder.outputs, shape.noise_draws)
        draws = training.noise.random(size, dtype=np.float32) if training else self.noise.fixed_draws
        return self.noise(draws).view(shape.heads, shape.outputs, -1)
