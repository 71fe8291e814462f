"""Measure how often the 95% intervals of the average effect and of the hazard ratio hold the truth.

Usage: python examples/average_coverage.py [DESIGN:PATIENTS:COHORTS ...]

With no arguments it runs the grid in docs/forests.md.
"""

import sys
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit

import survite_bench as sb
from survite_bench.analysis.hazard_ratio import adjusted_log_hazard_ratio, log_hazard_ratio
from survite_bench.arrays import Floats
from survite_bench.core.estimands import Estimand, TimeLost
from survite_bench.core.sampling import Sampling
from survite_bench.nuisance import average_effects
from survite_bench.seeds import derive

FIRST_SEED = 6_000_000
HORIZON = 1000.0


@dataclass(frozen=True)
class Design:
    """A risk score of unit variance raises the hazard by `prognosis`, and the log odds of treatment too.

    Rates are for each horizon, in a patient whose score is 0. Benefits are falls in a log hazard.
    """

    columns: int = 10
    confounders: int = 3
    binary: bool = False
    shape: str = "linear"
    prognosis: float = 0.8
    confounding: float = 1.0
    usual_log_odds: float = 0.0
    rate: float = 1.0
    benefit: float = 0.3
    modification: float = 0.0
    censoring_rate: float = 0.3
    censoring_slope: float = 0.0
    competing_rate: float = 0.0
    competing_benefit: float = 0.0

    @property
    def estimand(self) -> Estimand:
        return TimeLost(HORIZON) if self.competing_rate else sb.RMST(HORIZON)

    def covariates(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats]:
        """Covariates, and the risk score before it is scaled."""
        X = random.normal(size=(count, self.columns))
        X = (X > 0.52).astype(float) if self.binary else X
        used = X[:, : self.confounders]
        if self.shape == "steps":
            used = (used > np.linspace(-0.6, 0.9, self.confounders)).astype(float)
            used = np.column_stack([used, used[:, 0] * used[:, 1]])
        elif self.shape == "curved":
            a, b, c = used.T
            used = np.column_stack([np.abs(a), np.sin(2 * b), c * (a > 0)])
        return X, used.sum(axis=1)

    @cached_property
    def scaling(self) -> tuple[float, float]:
        total = self.covariates(100_000, np.random.default_rng(0))[1]
        return total.mean(), total.std()

    def patients(self, count: int, random: np.random.Generator) -> tuple[Floats, Floats, Floats, Floats]:
        """Covariates, the risk score, and the times to each cause under both arms, of shape (count, 2)."""
        X, total = self.covariates(count, random)
        risk = (total - self.scaling[0]) / self.scaling[1]
        benefit = self.benefit + self.modification * risk
        log_hazard = self.prognosis * risk[:, None] - benefit[:, None] * [0, 1]
        # The nonlinear designs' times are log-normal, so that their hazards are not proportional either.
        noise = random.exponential(size=count) if self.shape == "linear" else random.lognormal(-0.4, 1, count)
        cause = HORIZON * noise[:, None] / self.rate / np.exp(log_hazard)
        other_hazard = np.exp(0.4 * (risk[:, None] + X[:, -1:]) - self.competing_benefit * np.array([0, 1]))
        other = HORIZON * random.exponential(size=(count, 1)) / max(self.competing_rate, 1e-99) / other_hazard
        return X, risk, cause, other

    def draw(self, count: int, seed: int) -> sb.SurvivalData:
        random = np.random.default_rng(seed)
        X, risk, cause, other = self.patients(count, random)
        arm = (random.random(count) < expit(self.usual_log_odds + self.confounding * risk)).astype(int)
        cause, other = cause[np.arange(count), arm], other[np.arange(count), arm]
        dropout = random.exponential(HORIZON / self.censoring_rate / np.exp(self.censoring_slope * risk))
        time = np.minimum.reduce([cause, other, dropout])
        return sb.SurvivalData(X, arm, time, time == cause, time == other)

    def truth(self, count: int = 400_000) -> list[float]:
        """The average effects on the cause, on the competing event and on any event, by brute force."""
        _, _, cause, other = self.patients(count, np.random.default_rng(1))
        outcomes = (np.where(one < two, one, np.inf) for one, two in ((cause, other), (other, cause)))
        effects = [float(np.diff(self.estimand.of_times(times)).mean()) for times in outcomes]
        return [*effects, sum(effects)] if self.competing_rate else effects[:1]

    def true_log_hazard_ratio(self, count: int = 400_000) -> float:
        """The marginal log hazard ratio: what a huge randomised trial of such patients finds."""
        trial = replace(self, confounding=0).draw(count, 1)
        return log_hazard_ratio(trial, Sampling(trial.treatment)).value


DESIGNS = {
    "trial": Design(confounding=0),
    "strong": Design(confounding=1.5, modification=0.3),
    "weak": Design(columns=100, confounders=100, benefit=0),
    "weak_binary": Design(columns=50, confounders=50, binary=True, modification=0.3, censoring_slope=0.5),
    "rare_arm": Design(binary=True, confounders=5, usual_log_odds=-2),
    "steps": Design(shape="steps", confounders=4),
    "curved": Design(shape="curved"),
    "rare_events": Design(rate=0.06),
    "censored": Design(rate=0.7, censoring_rate=1.8, censoring_slope=-0.8),
    "competing": Design(competing_rate=0.7, competing_benefit=0.2, censoring_rate=0.7, censoring_slope=0.5),
    "only_competing": Design(
        benefit=0, competing_rate=0.5, competing_benefit=-0.9, censoring_rate=0.7, censoring_slope=0.5
    ),
}
COHORTS = {200: 50, 1000: 30, 5000: 15}


def measure(name: str, patients: int, cohorts: int, first_seed: int = FIRST_SEED) -> pd.DataFrame:
    """A row for each cohort and effect."""
    design, rows = DESIGNS[name], []
    truths = dict(zip(("cause", "competing", "any_event"), design.truth(), strict=False))
    truths["log_hazard_ratio"] = design.true_log_hazard_ratio()
    start = derive(first_seed, name, str(patients))
    for seed in range(start, start + cohorts):
        data = design.draw(patients, seed)
        found = average_effects(data, design.estimand, seed)
        ratio = adjusted_log_hazard_ratio(data, Sampling(data.treatment), found)
        for effect, truth in truths.items():
            estimate = ratio if effect == "log_hazard_ratio" else getattr(found, effect)
            (low, high), error = estimate.interval, estimate.value - truth
            rows.append(
                {"design": name, "patients": patients, "effect": effect, "covered": low <= truth <= high}
                | {"error": error, "error_in_se": error / estimate.standard_error, "width": high - low}
            )
    return pd.DataFrame(rows)


if __name__ == "__main__":
    grid = [f"{name}:{patients}:{cohorts}" for name in DESIGNS for patients, cohorts in COHORTS.items()]
    cells = [cell.split(":") for cell in sys.argv[1:] or grid]
    results = pd.concat(measure(name, int(patients), int(cohorts)) for name, patients, cohorts in cells)
    table = results.groupby(["design", "effect", "patients"], sort=False).agg(["mean", "sem"])
    print(table.round(3).to_string())
