"""Random covariates, random functions of them, and random prior rules."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor, where
from torch.nn.functional import softplus

from survite_bench.core.prior import Knowledge
from training.sampler import TaskSampler, standardise

NO_EFFECT, BENEFIT, HARM = map(int, (Knowledge.NO_EFFECT, Knowledge.BENEFIT, Knowledge.HARM))


def covariates(random: TaskSampler, rows: int, width: int) -> tuple[Tensor, Tensor]:
    """Draw correlated normal, skewed, uniform, ordinal and binary columns.

    Returns
    -------
    x : tensor of shape (tasks, rows, width)
        Standardised. Each task has its own number of columns, and the rest are 0.
    present : flags of shape (tasks, 1, width)
    """
    tasks, device = random.tasks, random.device
    position = torch.arange(width, device=device)
    present = position < random.uniform(3 if width <= 16 else 14, width + 0.99).floor()
    # Correlation comes from neighbouring columns, from a few random pairs, and from two common factors.
    lag = position - position[:, None]
    mixing = where(lag >= 0, (random.uniform(0.01, 0.75) * random.flag(0.6) + 1e-3) ** lag.abs(), 0.0)
    pairs = torch.rand(tasks, width, width, device=device) < random.uniform(0, 1.5) / width
    mixing = mixing + random.flag(0.5) * pairs * torch.randn_like(mixing)
    normal = torch.randn(tasks, rows, width, device=device) @ mixing
    loadings = torch.randn(tasks, 2, width, device=device) * random.uniform(0, 0.7) * random.flag(0.4)
    normal = standardise(normal + torch.randn(tasks, rows, 2, device=device) @ loadings)

    uniform = torch.special.ndtr(normal)
    skew = random.uniform(0.2, 1.1, width) * where(random.flag(0.85, width), 1, -1)
    x = where(random.flag(random.uniform(0, 0.6) * random.flag(0.7), width), (skew * normal).exp(), normal)
    x = where(random.flag(random.uniform(0, 0.3) + random.flag(0.25), width), uniform, x)
    discrete = random.uniform(0, 0.8) * random.flag(0.7)
    ordinal = (uniform ** random.log_uniform(0.3, 3, width) * random.uniform(3, 8, width).floor()).floor()
    x = where(random.flag(0.4 * discrete, width), ordinal, x)
    x = where(random.flag(discrete, width), (normal > 0.9 * random.normal(width).clamp(-2.2, 2.2)).float(), x)
    return standardise(x) * present, present


class Surface(NamedTuple):
    """A standardised function's values, 0/1 for the columns that it uses, and a 0/1 split of each column."""

    values: Tensor
    used: Tensor
    splits: Tensor


@dataclass(frozen=True)
class Surfaces:
    """Draw functions of the covariates `x`, of whose columns only those `present` count."""

    random: TaskSampler
    x: Tensor
    present: Tensor

    def draw(self, favoured: Tensor | float, most: int) -> Surface:
        """Draw a sum of one-column terms, sometimes bent, with up to three products added.

        It has up to `most` terms, or one time in ten any number. `favoured` columns are likelier.
        """
        random, width = self.random, self.x.shape[2]
        log_odds = where(self.present, favoured * random.uniform(0, 3.5), -1e4)
        count = where(random.flag(0.1), random.uniform(3, width), random.log_uniform(1, most + 1)).floor()
        used = ((random.columns(log_odds, width).argsort() < count) & self.present).float()
        weights = where(
            random.flag(0.5),
            random.uniform(0.4, 1.4, width),
            random.normal(width).abs() * random.log_uniform(0.5, 2, width) + 0.05,
        )
        weights = weights * random.normal(width).sign() * used
        terms, steps = self._terms()
        total = standardise((terms * weights).sum(2, keepdim=True))
        bend, shifted = random.uniform(), total - 0.5 * random.normal()
        total = where(bend < 0.12, shifted.abs(), total)
        total = where(bend < 0.1, softplus(4 * shifted), total)
        total = where(bend < 0.06, (1.5 * shifted).tanh(), total)
        # Now and then the products dominate.
        total = standardise(total) * where(random.flag(0.08), 0.1, 1)

        splits = where(random.flag(0.5, width), steps, 1 - steps)
        factors = where(
            random.flag(0.4), splits, terms.clamp(-3, 3) + random.normal(width) * random.flag(0.5)
        )
        rate = random.uniform(0, 0.8) * random.flag(0.65)
        for _ in range(3):
            first, second, third = self.choose(factors, used * random.uniform(1, 6), 3)
            product = standardise(first * second * where(random.flag(0.2), third, 1.0)).clamp(-6, 6)
            total = total + product * random.flag(rate) * random.normal().sign() * random.uniform(0.2, 0.9)
        return Surface(standardise(total).clamp(-5, 5), used, splits)

    def choose(self, values: Tensor, log_odds: Tensor, count: int) -> tuple[Tensor, ...]:
        """Choose some of the present columns of `values`."""
        columns = self.random.columns(where(self.present, log_odds, -1e4), count)
        return values.take_along_dim(columns, 2).split(1, 2)

    def _terms(self) -> tuple[Tensor, Tensor]:
        """Draw a function of each column, mostly of one kind in a task, and a step in each column."""
        random, x, width = self.random, self.x, self.x.shape[2]
        knot = where(random.flag(0.3, width), random.normal(width), 0.45 * random.normal(width))
        shifted = x - knot.clamp(-1.6, 1.6)
        steps = (shifted > 0).float()
        steps = where(steps.std(1, keepdim=True) < 0.05, (x > 0).float(), steps)
        kinds = [
            x,
            steps,
            (shifted * random.log_uniform(0.7, 4, width)).tanh(),
            softplus(6 * shifted * random.normal(width).sign()),
            (shifted.abs() + 1e-3) ** random.uniform(0.7, 2, width),
            (x * random.uniform(0.5, 2.6, width) + random.uniform(0, 7, width)).sin(),
        ]
        log_odds = 2 * random.normal(len(kinds)) + x.new_tensor([1.3, 0.6, -0.3, -0.3, -0.3, -0.3])
        gumbel = -random.exponential(len(kinds), random.tasks, 1, width).log()
        kind = (log_odds.permute(2, 0, 1)[..., None] + gumbel).argmax(0, keepdim=True)
        return standardise(torch.stack(kinds).take_along_dim(kind, 0)[0]).clamp(-5, 5), steps


def rules(surfaces: Surfaces, effect: Tensor, splits: Tensor, log_odds: Tensor) -> tuple[Tensor, ...]:
    """In a third of the tasks, fix the effect's sign in up to three regions, and state rules about them.

    A rule may cover only part of its region, and in some tasks it may be false.

    Returns
    -------
    effect : tensor of shape (tasks, rows, 1)
        On the scale of the log hazard, so that a benefit is negative.
    fixed : flags of the same shape
        Where its sign was fixed.
    flags : tensor of shape (tasks, rows, 3)
        What the rules say: no effect, benefit or harm.
    """
    random = surfaces.random
    fixed, stated = torch.zeros_like(effect, dtype=torch.bool), torch.zeros_like(effect, dtype=torch.long)
    has_rules, reliability = random.flag(0.33), where(random.flag(0.6), 1.0, random.uniform(0.3, 1))
    for _ in range(3):
        first, second, wrong_part, shown_part = surfaces.choose(splits > 0, log_odds, 4)
        region = first & (second | ~random.flag(0.6)) & has_rules & random.flag(0.75) & ~fixed
        level = random.uniform()
        kind = where(level > 0.88, HARM, where(level > 0.4, BENEFIT, NO_EFFECT))
        least = random.uniform(0, 0.8) * random.flag(0.7)
        signed = where(kind == BENEFIT, effect.minimum(-least), effect.maximum(least))
        obeyed = region & (random.flag(reliability) | random.flag(0.6))
        effect, fixed = where(obeyed, signed * (kind != NO_EFFECT), effect), fixed | obeyed
        invented = where(random.flag(0.2), HARM, BENEFIT)
        mistaken = where(random.flag(0.8), NO_EFFECT, where(kind == HARM, BENEFIT, HARM))
        wrong = ~random.flag(reliability) & (wrong_part | ~random.flag(0.6))
        shown = region & (shown_part | ~random.flag(0.4)) & random.flag(0.9)
        stated = where(shown, where(wrong, where(kind == NO_EFFECT, invented, mistaken), kind), stated)
    return effect, fixed, torch.cat([stated == kind for kind in (NO_EFFECT, BENEFIT, HARM)], 2).float()
