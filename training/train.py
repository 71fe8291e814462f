"""Train the network on simulated tasks: ``python -m training.train``."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import cycle
from pathlib import Path
from typing import Annotated

import numpy as np
import torch
import typer
from torch import Tensor

from survite_bench.core.errors import InputError
from survite_bench.methods.neural.trainer import find_device
from survite_bench.methods.posterior import ERROR_FREEDOM
from survite_bench.methods.pretrained.network import COLUMN_WIDTH, Network, Prediction
from training import weights
from training.tasks import Tasks, simulate

# The rows and the most covariates of each step's tasks, in rotation.
SHAPES = (
    *((1500, 16), (160, 16), (2200, 44), (330, 16), (3600, 16), (700, 44), (900, 16)),
    *((1900, 16), (1100, 90), (520, 16), (1400, 44), (2400, 16), (8000, 26)),
)
NEW_ROWS = 192  # Of each task, which are predicted but not fitted.
WARM_UP_STEPS = 150
MIDDLE_WEIGHT = 0.1  # The loss also reads the middle layer, which speeds up early training.


def rmst_of(prediction: Prediction) -> Tensor:
    """Compute the area under each arm's curve, of shape (cohorts, rows, 2)."""
    hazards = torch.as_tensor(prediction.hazards)
    return ((hazards - hazards.cumsum(3)).exp() * -(-hazards).expm1() / hazards).mean(3)


def task_loss(prediction: Prediction, tasks: Tasks) -> Tensor:
    """Average the loss over tasks. Its main part is the log of each task's squared error in the effect.

    The log makes a task count by its relative error, as the benchmark's ratios of PEHE do. Smaller parts
    reward the effect on the survival probability, the scales of error, both curves and the propensity.
    """
    rows = tasks.cohort.x.shape[1]
    curve_error = prediction.survival - tasks.survival
    errors = torch.stack([rmst_of(prediction) - tasks.rmst, curve_error[..., -1]], 3)
    squares = (errors[:, :, 1] - errors[:, :, 0]).square()
    floor = 0.1 / rows  # Errors below this hardly count.
    rmst, probability = ((squares[:, :rows].mean(1) + squares[:, rows:].mean(1)) / 2 + floor).log().T
    log_scale = prediction.log_scale[:, rows:].clamp(-7, 0)
    standardised = squares[:, rows:].detach() / (2 * log_scale).exp()
    student = ((ERROR_FREEDOM + 1) / 2 * (standardised / ERROR_FREEDOM).log1p() + log_scale).mean((1, 2))
    curves = (curve_error.square().mean((1, 2, 3)) + floor).log()
    propensity = ((prediction.propensity - tasks.propensity).square().mean(1) + 10 * floor).log()
    return (rmst + 0.2 * probability + 0.15 * student + 0.4 * curves + 0.08 * propensity).mean()


def network_loss(network: Network, tasks: Tasks) -> Tensor:
    """Fit each task, and score the predictions of the middle layer and of the last."""
    noise = torch.randn(len(tasks.x), tasks.x.shape[2], COLUMN_WIDTH, device=tasks.x.device)
    fit = network.fit(tasks.cohort, noise)
    states = list(network.states(fit, tasks.x))
    middle, last = (task_loss(network.decode(fit, states[i]), tasks) for i in (len(states) // 2 - 1, -1))
    return MIDDLE_WEIGHT * middle + last


def train(network: Network, steps: int, batch_rows: int, device: str = "cpu") -> Iterator[float]:
    """Train a `weights.trainable` network in place on fresh tasks, and yield each step's loss.

    Muon updates the layers' matrices, and AdamW the rest. The learning rates warm up, stay level, and fall
    to a hundredth over the last 70% of the steps.
    """
    matrices = [value for name, value in network.weights.items() if name.startswith("layers.")]
    others = [value for name, value in network.weights.items() if not name.startswith("layers.")]
    optimisers = (
        torch.optim.Muon(matrices, 2e-3, 0.03, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, 1.2e-3, betas=(0.9, 0.98), weight_decay=0.01),
    )

    def rate(step: int) -> float:
        return min(1, (step + 1) / WARM_UP_STEPS) * min(1, 0.01 + (1 - step / steps) / 0.7)

    schedules = [torch.optim.lr_scheduler.LambdaLR(optimiser, rate) for optimiser in optimisers]
    for _, (rows, width) in zip(range(steps), cycle(SHAPES)):
        # A column costs about as much as six rows, and more where there are many.
        cost = (rows + NEW_ROWS + 6 * width) * (1 + max(0, width - 44) / 90)
        loss = network_loss(network, simulate(max(2, int(batch_rows / cost)), rows, NEW_ROWS, width, device))
        loss.backward()
        for parameter in network.weights.values():
            if parameter.grad is not None:
                parameter.grad.nan_to_num_(0, 0, 0)  # One degenerate task must not end a long run.
        torch.nn.utils.clip_grad_norm_(network.weights.values(), 2.0)
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        yield loss.item()


def main(
    out: Annotated[Path, typer.Argument(dir_okay=False, help="A new .npz file for the weights.")],
    steps: Annotated[int, typer.Option(min=1)] = 45_000,
    batch_rows: Annotated[int, typer.Option(min=1, help="Rows in a step, over all its tasks.")] = 110_000,
    layers: Annotated[int, typer.Option(min=1, help="Of a new network.")] = weights.LAYERS,
    start: Annotated[
        Path | None, typer.Option(exists=True, dir_okay=False, help="Weights to go on from.")
    ] = None,
    device: Annotated[str, typer.Option(help="cpu, cuda or cuda:N.")] = "cpu",
    seed: int = 0,
) -> None:
    """Train the network of `pretrained` on simulated cohorts, and save its weights. It needs torch 2.9."""
    if out.exists():
        raise typer.BadParameter(f"{out} exists. Choose a new name.")
    torch.manual_seed(seed)
    torch.set_float32_matmul_precision("high")
    try:
        find_device(device)
        network = weights.trainable(weights.read(start) if start else weights.untrained(layers), device)
    except InputError as error:
        raise typer.BadParameter(str(error)) from None
    losses = []
    for step, loss in enumerate(train(network, steps, batch_rows, device), start=1):
        losses.append(loss)
        if step % (20 * len(SHAPES)) == 0 or step == steps:
            weights.write(network, out)
            print(f"step {step} of {steps}: mean loss {np.mean(losses):.3f}", flush=True)
            losses.clear()


if __name__ == "__main__":
    typer.run(main)
