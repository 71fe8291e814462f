"""Random numbers for a batch of tasks, from torch's global generator.

Tensors in this package have the shape (tasks, rows, k), and a task's own settings have one row.
"""

import math
from dataclasses import dataclass

import torch
from torch import Tensor


@dataclass(frozen=True)
class TaskSampler:
    """Draw `size` numbers for each task, of shape (tasks, 1, size)."""

    tasks: int
    device: str

    def uniform(self, low: float = 0.0, high: float = 1.0, size: int = 1) -> Tensor:
        """Draw uniform numbers."""
        return low + (high - low) * torch.rand(self.tasks, 1, size, device=self.device)

    def log_uniform(self, low: float, high: float, size: int = 1) -> Tensor:
        """Draw numbers whose logs are uniform."""
        return self.uniform(math.log(low), math.log(high), size).exp()

    def normal(self, size: int = 1) -> Tensor:
        """Draw standard normal numbers."""
        return torch.randn(self.tasks, 1, size, device=self.device)

    def flag(self, probability: float | Tensor, size: int = 1) -> Tensor:
        """Draw flags that are true with some probability."""
        return self.uniform(size=size) < probability

    def exponential(self, *shape: int) -> Tensor:
        """Draw standard exponential numbers, of any shape."""
        return -torch.rand(shape, device=self.device).clamp(min=1e-9).log()

    def columns(self, log_odds: Tensor, count: int) -> Tensor:
        """Choose columns without replacement, by the Gumbel top-k trick."""
        return (log_odds - self.exponential(*log_odds.shape).log()).topk(count).indices


def standardise(values: Tensor) -> Tensor:
    """Give each column mean 0 and variance 1 over the rows. A constant becomes 0."""
    return (values - values.mean(1, keepdim=True)) / (values.std(1, keepdim=True) + 1e-4)
