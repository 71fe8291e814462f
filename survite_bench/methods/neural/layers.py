"""Layers that run several networks of one shape at once.

Activations have shape (networks, units, rows), or (1, units, rows) if the networks share them. With rows
last, a layer of all the networks is one product, and a unit's values lie together for normalisation.
"""

from itertools import pairwise

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor, nn
from torch.nn import functional

LEAK = 0.01
NORM_EPSILON = 1e-5
NORM_MOMENTUM = 0.1
MASK_OFFSETS = 2**15


def tensor_like(values: ArrayLike, like: Tensor) -> Tensor:
    """Convert an array to a tensor with the precision and the device of another."""
    return torch.as_tensor(values, dtype=like.dtype, device=like.device)


class Dropout:
    """Dropout masks, each a window at a random offset on one long run of Bernoulli draws.

    The entries of a mask are independent, as usual. Drawing them afresh at every step would cost
    more than the layer's matrix product.
    """

    def __init__(self, rate: float, random: np.random.Generator) -> None:
        self._rate = rate
        self._random = random
        self._run = torch.empty(0)

    def mask(self, values: Tensor) -> Tensor:
        """Draw a mask: 0 for each entry that is dropped, and 1 / (1 - rate) for the others."""
        size = values.numel()
        if self._run.numel() < size + MASK_OFFSETS:
            kept = self._random.random(size + MASK_OFFSETS, dtype=np.float32) >= self._rate
            self._run = tensor_like(kept, values) / (1 - self._rate)
        start = int(self._random.integers(self._run.numel() - size))
        return self._run[start : start + size].view_as(values)


def _product(weight: Tensor, values: Tensor) -> Tensor:
    """Multiply each network's weights by its input. Networks that share an input make one wide product."""
    networks, outputs, inputs = weight.shape
    return torch.bmm(weight.view(values.shape[0], -1, inputs), values).view(networks, outputs, -1)


def _initial_weights(networks: int, inputs: int, outputs: int, random: np.random.Generator) -> nn.Parameter:
    """Draw weights of shape (networks, outputs, inputs), with the distribution of torch's own linear layer.

    All the networks start equal, so that training starts from no effect and not from a random one.
    """
    weight = random.uniform(-1, 1, (outputs, inputs)) / np.sqrt(inputs)
    return nn.Parameter(torch.as_tensor(weight).repeat(networks, 1, 1))


class Linear(nn.Module):
    """A fully connected layer with no activation.

    The bias is multiplied by `bias_gain`. Above 1 it learns faster, and weight decay holds it back less.
    """

    def __init__(
        self, networks: int, inputs: int, outputs: int, random: np.random.Generator, bias_gain: float = 1
    ) -> None:
        super().__init__()
        self.bias_gain = bias_gain
        self.weight = _initial_weights(networks, inputs, outputs, random)
        self.bias = nn.Parameter(torch.zeros(networks, outputs, 1))

    def forward(self, values: Tensor) -> Tensor:
        weight, bias, gain = self.weight, self.bias, self.bias_gain
        if values.shape[0] == weight.shape[0]:
            return torch.baddbmm(bias, weight, values, beta=gain)
        wide = torch.addmm(bias.flatten(0, 1), weight.flatten(0, 1), values.squeeze(0), beta=gain)
        return wide.unflatten(0, bias.shape[:2])


class Hidden(nn.Module):
    """A fully connected layer, batch normalisation (which holds the bias), a leaky ReLU and dropout.

    `running_variance` includes the normalisation's epsilon.
    """

    running_mean: Tensor
    running_variance: Tensor

    def __init__(self, networks: int, inputs: int, outputs: int, random: np.random.Generator) -> None:
        super().__init__()
        self.weight = _initial_weights(networks, inputs, outputs, random)
        self.gain = nn.Parameter(torch.ones(networks * outputs))
        self.bias = nn.Parameter(torch.zeros(networks * outputs))
        self.register_buffer("running_mean", torch.zeros(1, networks * outputs))
        self.register_buffer("running_variance", torch.ones(1, networks * outputs))

    def forward(self, values: Tensor, dropout: Dropout | None) -> Tensor:
        """Run a training pass or, with no `dropout`, an evaluation, which has no gradient."""
        if dropout:
            return self._training_pass(values, dropout)
        # With fixed statistics the normalisation is linear, so it folds into the weights.
        with torch.no_grad():
            factor = self.gain * self.running_variance.rsqrt()
            bias, shape = self.bias - factor * self.running_mean, (*self.weight.shape[:2], 1)
            values = _product(self.weight * factor.view(shape), values).add_(bias.view(shape))
            return functional.leaky_relu_(values, LEAK)

    def _training_pass(self, values: Tensor, dropout: Dropout) -> Tensor:
        """Normalise by the batch's statistics, and move the running ones towards them.

        Group normalisation with a group for each unit is batch normalisation. Its kernel is the faster one in
        this layout, and accepts a single row. Unlike ``functional.group_norm``, torch's documented Core ATen
        operator also gives the statistics.
        """
        product = _product(self.weight, values)
        groups, rows = len(self.gain), product.shape[2]
        normal, mean, inverse_sd = torch.native_group_norm(
            product.view(1, groups, rows), self.gain, self.bias, 1, groups, rows, groups, NORM_EPSILON
        )
        self.running_mean.lerp_(mean.detach(), NORM_MOMENTUM)
        self.running_variance.lerp_(inverse_sd.detach().pow(-2), NORM_MOMENTUM)
        return (functional.leaky_relu_(normal, LEAK) * dropout.mask(normal)).view_as(product)


class HiddenLayers(nn.Module):
    """`Hidden` layers from ``sizes[0]`` inputs. With no layer, the identity."""

    def __init__(self, networks: int, sizes: list[int], random: np.random.Generator) -> None:
        super().__init__()
        self.outputs = sizes[-1]
        self.layers = nn.ModuleList(Hidden(networks, *pair, random) for pair in pairwise(sizes))

    def forward(self, values: Tensor, dropout: Dropout | None) -> Tensor:
        for layer in self.layers:
            values = layer(values, dropout)
        return values
