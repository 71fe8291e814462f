"""The dials that `actg`, `cohort`, `synthetic` and `fitted` share, and the order in which a draw is made."""

import math
from abc import abstractmethod
from dataclasses import dataclass
from functools import partial
from typing import Annotated, Self, TypeAlias

import numpy as np
import pandas as pd
from pydantic import Field, model_validator

from survite_bench.arrays import Floats, Integers
from survite_bench.core.dataset import Draw, Truth
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import RMST, Estimand
from survite_bench.datasets.parts.holdout import Resizable
from survite_bench.datasets.parts.knowledge import TrueRegions
from survite_bench.datasets.parts.mechanisms import bounded_propensity, correlated, scaled_censoring
from survite_bench.datasets.parts.outcomes import HORIZON, ArmModels, PiecewiseArms
from survite_bench.datasets.parts.resampling import resample, resample_test_set
from survite_bench.seeds import stream
from survite_bench.simulate import PAPER_SPLIT, Share, Size, Split, SplitShares, assemble, factual

Correlation: TypeAlias = Annotated[float, Field(ge=-1, le=1)]
Strength: TypeAlias = Annotated[float, Field(ge=0, le=5)]
Benefit: TypeAlias = Annotated[float, Field(ge=-5, le=5)]
Confounding: TypeAlias = Annotated[float, Field(ge=-100, le=100)]
Columns: TypeAlias = Annotated[int, Field(ge=0, le=1000)]
CensoredShare: TypeAlias = Annotated[float, Field(ge=0, le=0.99)]
Spread: TypeAlias = Annotated[float, Field(gt=0, le=5)]

MOST_VALUES = 200_000_000


@dataclass(frozen=True)
class Baseline:
    """The covariates, split and outcome models of a draw, before anyone is treated or censored.

    `severity` is a standardised prognostic score, of shape (n,). Higher is worse. If the rows come from a
    real table, `patients` may give the patient behind each. `competing` models a competing event, if any.
    """

    X: pd.DataFrame
    split: Split
    severity: Floats
    outcomes: ArmModels
    true_regions: TrueRegions
    patients: Integers | None = None
    competing: PiecewiseArms | None = None


class Dialled(Resizable):
    """A generator whose assignment, censoring and prior knowledge are set by dials.

    Each source of randomness has its own stream, named without any dial's value, so that two settings
    of a dial give paired draws.

    Parameters
    ----------
    n : int, optional
        Rows. By default, each patient of a real table once.
    split : three floats
        The training, validation and test shares.
    confounding : float
        Slope of the propensity's logit on severity. 0 is a randomised trial.
    treated_share : float
        The mean propensity. The intercept is solved for it.
    propensity_bounds : two floats
        The limits of the propensity, which set the overlap.
    hidden_confounding : float
        An unobserved fair binary variable moves both the risk and the propensity's logit by this much.
    censored_share : float, optional
        The scale of the log-normal censoring times is solved for it. None is the share that independent
        censoring with a median of 1,000 days gives.
    censoring_spread : float
        Their standard deviation on the log scale.
    covariate_censoring : float
        How far a unit of severity lowers the log censoring time. The covariates explain this dependence.
    informative_censoring : float
        Copula correlation of the censoring time with the event time, given the covariates. If positive,
        those who would have an early event leave early.
    instruments, noise_covariates : int
        Extra standard normal columns that affect only the assignment, or nothing.
    instrument_strength : float
        Standard deviation of the instruments' joint term in the propensity's logit.
    outcome_correlation : float
        Copula correlation of the two arms' noise.
    prior_coverage : float
        Among patients in regions where the effect's sign is fixed, the share whose rule is revealed.
    prior_error : float
        Among those, the share whose rule is wrong.
    """

    n: Size | None = None
    split: SplitShares = PAPER_SPLIT
    confounding: Confounding = 1.0
    treated_share: float = 0.5
    propensity_bounds: tuple[Share, Share] = (0.02, 0.98)
    hidden_confounding: Strength = 0.0
    censored_share: CensoredShare | None = 0.4
    # Wide, so that some patients are followed to the horizon even when nine in ten are censored.
    censoring_spread: Spread = 2.0
    covariate_censoring: Annotated[float, Field(ge=-5, le=5)] = 0.0
    informative_censoring: Correlation = 0.0
    instruments: Columns = 0
    instrument_strength: Strength = 1.0
    noise_covariates: Columns = 0
    outcome_correlation: Correlation = 1.0
    prior_coverage: Share = 1.0
    prior_error: Share = 0.0

    @model_validator(mode="after")
    def _share_is_reachable(self) -> Self:
        low, high = self.propensity_bounds
        if low >= high:
            raise InputError(f"The first of propensity_bounds must be below the second, not {[low, high]}.")
        if isinstance(self.treated_share, float):
            self.require_reachable(self.treated_share)
        return self

    def require_reachable(self, treated_share: float) -> None:
        """Refuse a mean propensity that lies outside `propensity_bounds`."""
        low, high = self.propensity_bounds
        if not low < treated_share < high:
            raise InputError(
                f"treated_share cannot be {treated_share:g}: the reachable range is above {low:.3g} and "
                f"below {high:.3g}. Choose a share in it, or widen propensity_bounds."
            )

    @property
    def default_estimand(self) -> Estimand:
        return RMST(HORIZON)

    @property
    def stream_name(self) -> str:
        """The name that all the generator's random streams start with."""
        return self.family

    @abstractmethod
    def baseline(self, seed: int, test_set: bool = False) -> Baseline:
        """Draw the covariates, their split and both arms' outcome models, for `n` rows or `test_rows`."""

    def choose_patients(
        self, table: pd.DataFrame, n: int | None, seed: int, test_set: bool
    ) -> tuple[Integers, Split]:
        """Choose the patient of a real table behind each row, and split the rows."""
        self.require_room(n or len(table), table.shape[1])
        if test_set and self.test_rows:
            return resample_test_set(len(table), self.test_rows, seed, self.split)
        return resample(len(table), n, seed, self.split)

    def assign(self, baseline: Baseline, others: Floats) -> Floats:
        """Apply `propensity`. A generator whose rule needs more than severity overrides this instead."""
        return self.propensity(baseline.severity, others)

    def censor(self, baseline: Baseline, times: Floats, noise: Floats, fresh: Floats) -> Floats:
        """Apply `censoring_times`. A generator whose rule needs more than severity overrides this instead."""
        return self.censoring_times(times, baseline.severity, noise, fresh)

    def propensity(self, severity: Floats, others: Floats) -> Floats:
        """Compute each chance of treatment. `others` is the hidden and the instruments' term in the logit."""
        score = self.confounding * severity + others
        return bounded_propensity(score, self.propensity_bounds, self.treated_share)

    def censoring_times(self, times: Floats, severity: Floats, noise: Floats, fresh: Floats) -> Floats:
        """Draw the censoring times, given the `times` of the first event in the arms received.

        `noise` is the standard normal variable behind the event of interest, and `fresh` an independent one.
        """
        share = self.censored_share
        if share is None:
            independent = HORIZON * np.exp(self.censoring_spread * fresh)
            if not (self.informative_censoring or self.covariate_censoring):
                return independent
            share = float(np.mean(times > independent))
        dependent = correlated(noise, fresh, self.informative_censoring)
        unscaled = np.exp(self.censoring_spread * dependent - self.covariate_censoring * severity)
        return scaled_censoring(times, unscaled, share)

    def require_room(self, rows: int, covariates: int) -> None:
        """Refuse a table too large for memory, before it is made."""
        rows, columns = rows + (self.test_rows or 0), covariates + self.instruments + self.noise_covariates
        if rows * columns > MOST_VALUES:
            raise InputError(
                f"{rows:,} rows of {columns:,} covariates are past the limit of {MOST_VALUES:,} values. "
                f"With these columns, n can be up to {MOST_VALUES // columns:,}."
            )

    def sample_split(self, seed: int) -> Draw:
        return self.observe(self.baseline(seed), seed)

    def sample_test_set(self, seed: int) -> Draw:
        return self.observe(self.baseline(seed, test_set=True), seed, "test set")

    def observe(self, baseline: Baseline, seed: int, *purpose: str) -> Draw:
        """Treat, follow and censor the patients of a baseline. Each `purpose` has its own random streams."""
        n, random = len(baseline.X), partial(stream, seed, self.stream_name, *purpose)

        def normal(*names: str) -> Floats:
            return random(*names).standard_normal(n)

        instruments = {f"instrument{j + 1}": normal("instrument", str(j)) for j in range(self.instruments)}
        irrelevant = {f"noise{j + 1}": normal("noise", str(j)) for j in range(self.noise_covariates)}
        hidden = self.hidden_confounding * np.sign(normal("hidden"))
        joint = self.instrument_strength * sum(instruments.values()) / math.sqrt(max(self.instruments, 1))
        propensity = self.assign(baseline, hidden + joint)
        treatment = random("assignment").random(n) < propensity

        def both_arms(name: str) -> Floats:
            control, fresh = normal(name, "control"), normal(name, "treated")
            return np.column_stack([control, correlated(control, fresh, self.outcome_correlation)])

        noise = both_arms("outcome")
        times, competing = baseline.outcomes.times(noise, hidden), np.full((n, 2), np.inf)
        if baseline.competing:
            competing = baseline.competing.times(both_arms("competing"))
        expected = baseline.outcomes.expectation(self.hidden_confounding, baseline.competing)
        truth = Truth(np.where(times <= competing, times, np.inf), propensity, expected)

        first = factual(np.minimum(times, competing), treatment)
        censoring = self.censor(baseline, first, factual(noise, treatment), normal("censoring"))
        prior, achieved = baseline.true_regions.reveal(
            self.prior_coverage, self.prior_error, seed, baseline.X, baseline.outcomes.regions
        )
        X = _with_columns(baseline.X, instruments | irrelevant)
        return assemble(
            X, truth, treatment, censoring, baseline.split, prior, achieved, factual(competing, treatment)
        )


def _with_columns(X: pd.DataFrame, columns: dict[str, Floats]) -> pd.DataFrame:
    extra = pd.DataFrame(columns, index=X.index)
    while extra.columns.isin(X.columns).any():
        extra = extra.add_prefix("simulated_")
    return pd.concat([X, extra], axis=1) if columns else X
