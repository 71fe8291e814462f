"""Random survival tasks whose true curves are known. The horizon is always 1."""

from __future__ import annotations

import math
from typing import NamedTuple

import torch
from torch import Tensor, where
from torch.nn.functional import pad, softplus

from survite_bench.methods.pretrained.inputs import LAST_TIME, STEPS, Cohort
from training.sampler import TaskSampler, standardise
from training.surfaces import Surfaces, covariates, rules

POINTS = 32  # Of the true curves, evenly spaced up to the horizon.
LATE_POINTS = 16  # After it, evenly spaced in log time up to `LAST_TIME`.


class Tasks(NamedTuple):
    """Training cohorts, and the truth about their rows and some new rows, which come last.

    Attributes
    ----------
    cohort : Cohort
    x : tensor of shape (tasks, all rows, columns)
    survival : tensor of shape (tasks, all rows, 2, STEPS)
    rmst : tensor of shape (tasks, all rows, 2)
    propensity : tensor of shape (tasks, all rows)
    """

    cohort: Cohort
    x: Tensor
    survival: Tensor
    rmst: Tensor
    propensity: Tensor


def simulate(tasks: int, rows: int, new_rows: int, width: int, device: str = "cpu") -> Tasks:
    """Draw a batch of tasks with up to `width` covariates each, from torch's global generator."""
    random = TaskSampler(tasks, device)
    x, present = covariates(random, rows + new_rows, width)
    surfaces = Surfaces(random, x.clamp(-4, 4), present)
    risk, prognostic, _ = surfaces.draw(0.0, most=10)
    modifier, modifying, splits = surfaces.draw(prognostic, most=5)
    relevant = prognostic + modifying
    preference, spare = surfaces.draw(relevant, most=5).values, surfaces.draw(prognostic, most=4).values

    modifier = modifier * ~random.flag(0.1) + risk * random.normal() * 0.7 * random.flag(0.25)
    effect = random.normal() * random.log_uniform(0.25, 1) - 0.15 + modifier * random.log_uniform(0.12, 1.2)
    first, second = surfaces.choose(splits > 0, relevant, 2)
    effect = effect * ~(random.flag(0.2) & first & (second | ~random.flag(0.5)))  # A group does not respond.
    effect, fixed, flags = rules(surfaces, effect, splits, relevant * random.uniform(0, 2))
    risk = risk * random.log_uniform(0.25, 1.7) - effect * random.flag(0.3) * random.uniform(0, 0.8)

    propensity = _propensity(random, preference, risk, modifier)
    treated = (torch.rand_like(propensity) < propensity)[:, :rows]
    late = (math.log(LAST_TIME) * torch.arange(1, LATE_POINTS + 1, device=device) / LATE_POINTS).exp()
    grid = torch.cat([torch.arange(1, POINTS + 1, device=device) / POINTS, late])
    curves = _curves(random, grid, risk, effect, spare, fixed)
    event_time = _event_times(random, grid, where(treated, curves[:, :rows, 1], curves[:, :rows, 0]))

    # In some tasks, times are known only at visits, which are 1, 2 or 4 points apart.
    visits, spacing = random.flag(0.08), random.uniform(0, 2.99).floor().exp2()
    event_time, censoring = (
        where(visits, (time * POINTS / spacing).ceil() * spacing / POINTS, time)
        for time in (event_time, _censoring_times(random, treated, risk, spare))
    )
    survival = pad(curves[..., :POINTS], (1, 0), value=1.0)
    last_visit = (torch.arange(POINTS, device=device) // spacing * spacing).long()
    step_area = survival.take_along_dim(last_visit[:, :, None], 3).mean(3)
    rmst = where(visits, step_area, torch.trapezoid(survival, dx=1 / POINTS))

    x, stride = torch.cat([flags, x], 2), POINTS // STEPS
    observed = (
        each[..., 0].float() for each in (treated, event_time.minimum(censoring), event_time <= censoring)
    )
    return Tasks(Cohort(x[:, :rows], *observed), x, survival[..., stride::stride], rmst, propensity[..., 0])


def _propensity(random: TaskSampler, preference: Tensor, risk: Tensor, modifier: Tensor) -> Tensor:
    """A quarter of the tasks are randomised. In the rest, treatment may follow the risk and the effect."""
    index = preference + standardise(risk) * random.normal() * 1.5 * random.flag(0.5)
    index = standardise(index + modifier * random.normal() * random.flag(0.2))
    index = index * random.log_uniform(0.25, 2.2) * random.flag(0.75)
    return (random.normal().clamp(-2.5, 2.5) * random.flag(0.7) + index).sigmoid().clamp(0.01, 0.99)


def _curves(
    random: TaskSampler, grid: Tensor, risk: Tensor, effect: Tensor, spare: Tensor, fixed: Tensor
) -> Tensor:
    """Both arms' survival on the grid, of shape (tasks, rows, 2, len(grid)), from a transformation model."""
    # The baseline is Weibull-like or Gompertz-like, and its slope may rise and fall.
    baseline = grid.log() + random.flag(0.4) * random.uniform(0, 1.2) * (grid - 1)
    wave = (grid.log() * random.uniform(0.5, 3) + random.uniform(0, 7)).sin()
    slope = (wave * random.uniform(0, 0.8) * random.flag(0.4)).exp()
    baseline = (baseline.diff(prepend=baseline[..., :1]) * slope).cumsum(2)
    pivot = random.uniform(-1.2, 0)
    baseline = baseline - baseline[..., POINTS - 1, None] - pivot
    # The shape may depend on the covariates, and on the arm, which makes the curves cross.
    shape = random.log_uniform(0.6, 2.6) * (spare * random.uniform(0, 0.4) * random.flag(0.15)).exp()
    treated_shape = shape * (0.45 * random.normal().clamp(-2, 2) * random.flag(0.25) * ~fixed).exp()
    location, link = random.normal().clamp(-2.2, 2.2) - 0.45 + risk + shape * pivot, random.uniform()
    control = _cumulative_hazard(location + shape * baseline, link)
    treated = _cumulative_hazard(location + effect + treated_shape * baseline, link)

    # The effect may be delayed, or wane.
    onset = ((grid - random.uniform(0.08, 0.6)) * random.log_uniform(6, 60)).sigmoid()
    timing = random.uniform()
    strength = where(timing < 0.08, onset, where(timing < 0.16, 1 - onset, 1.0))
    treated = pad(control, (1, 0)).diff().lerp(pad(treated, (1, 0)).diff(), strength).cumsum(2)

    # A share may be cured. The others then fail sooner, and treatment may act on the cure alone.
    has_cure, level, weight = random.flag(0.1), 0.7 * random.normal() - 0.7, random.uniform()
    log_odds = level - weight * risk + 0.7 * (1 - weight) * spare
    cured = (has_cure * torch.cat([log_odds, log_odds - 1.3 * effect], 2).sigmoid())[..., None]
    hazards = torch.stack([control, where(has_cure & random.flag(0.5), control, treated)], 2)
    return cured + (1 - cured) * (-hazards * where(has_cure, 4, 1)[..., None]).exp()


def _cumulative_hazard(index: Tensor, link: Tensor) -> Tensor:
    """Proportional hazards, proportional odds or a probit model, as the uniform number `link` chooses."""
    odds, probit = softplus(1.3 * index + 0.3), -torch.special.log_ndtr(-0.75 * index - 0.2)
    return where(link < 0.55, index.clamp(max=4).exp(), where(link < 0.77, odds, probit))


def _event_times(random: TaskSampler, grid: Tensor, survival: Tensor) -> Tensor:
    """Invert each row's cumulative hazard, which is linear between the grid's times."""
    hazard = pad(-survival.clamp(min=1e-12).log(), (1, 0)).cummax(2).values
    target = random.exponential(*survival.shape[:2], 1)
    after = torch.searchsorted(hazard, target).clamp(1, len(grid))
    low, high, times = hazard.gather(2, after - 1), hazard.gather(2, after), pad(grid, (1, 0))
    return times[after - 1].lerp(times[after], ((target - low) / (high - low + 1e-9)).clamp(0, 2))


def _censoring_times(random: TaskSampler, treated: Tensor, risk: Tensor, spare: Tensor) -> Tensor:
    """Weibull dropout that may depend on the covariates and the arm, and a study's end after the horizon."""
    exponential = random.exponential(*treated.shape)
    by_covariates = standardise(spare + risk * random.normal()) * random.uniform() * random.flag(0.45)
    by_arm = (treated.float() - 0.5) * random.normal() * 0.5 * random.flag(0.25)
    rate = random.log_uniform(0.03, 1.5) * (by_covariates[:, : treated.shape[1]] + by_arm).exp()
    dropout = (exponential / rate) ** (1 / random.log_uniform(0.8, 2.5))
    overrun = random.log_uniform(0.02, 4.9) * random.flag(0.9)
    end = 1.001 + where(random.flag(0.5), random.uniform(0.2, 4.9), overrun)
    late_entry = random.flag(0.3) * random.uniform(0.2, 1) * (end > 1.2) * torch.rand_like(dropout)
    return dropout.minimum(end * (1 - late_entry))
