"""Outcomes from random response surfaces on any population: what `cohort` and `synthetic` share."""

from dataclasses import dataclass
from typing import Annotated, Self

import numpy as np
import pandas as pd
from pydantic import Field, ValidationInfo, field_validator, model_validator

from survite_bench.arrays import Floats
from survite_bench.core.errors import InputError, unknown
from survite_bench.core.estimands import Estimand, TimeLost
from survite_bench.datasets.parts.dials import Baseline, Benefit, Dialled, Strength
from survite_bench.datasets.parts.knowledge import TrueRegions, label_boxes
from survite_bench.datasets.parts.mechanisms import correlated
from survite_bench.datasets.parts.outcomes import (
    HORIZON,
    OUTCOMES,
    TYPICAL_HAZARD,
    PotentialOutcomes,
    competing_arms,
    obey_regions,
)
from survite_bench.datasets.parts.ranges import Ranges
from survite_bench.datasets.parts.surfaces import SURFACES
from survite_bench.seeds import stream
from survite_bench.simulate import Share, Split

PROGNOSTIC_COVARIATES, EFFECT_MODIFIERS = 6, 3


@dataclass(frozen=True)
class Population:
    """Reference patients, who fix the surfaces' scale and the regions' limits whatever `n` is.

    `features` is their covariates as a matrix, after `limit_outliers`.
    """

    ranges: Ranges
    features: Floats


def limit_outliers(standardised: Floats) -> Floats:
    """Clip in place to 3 standard deviations, so that an extreme laboratory value is no absurd hazard."""
    return np.clip(standardised, -3, 3, out=standardised)


class Simulated(Dialled):
    """A generator whose outcomes follow two random response surfaces, f and g.

    The control arm's risk is ``prognosis * f(x)``, and treatment adds ``heterogeneity * g(x) - benefit``.
    Both surfaces have standard deviation 1. The dials of `Dialled` apply too.

    Parameters
    ----------
    outcome : {"weibull", "gompertz", "lognormal", "crossing"}
        The outcome model.
    surface : {"smooth", "linear", "stepwise"}
        The kind of f and g.
    prognosis : float
        The default gives a concordance near 0.67, as usual clinical models have.
    benefit, heterogeneity : float
        The defaults give a typical hazard ratio of 0.74, and harm to about a quarter of the patients
        outside the regions.
    knowable_share : float
        Share of patients in regions where the effect's sign is fixed. The default is that of `actg`.
    competing_share : float
        A competing event's share of a typical untreated patient's cumulative hazard up to 1,000 days. Its
        hazard is constant in time, and follows f and a third surface equally.
    competing_effect : float
        The treatment's log hazard ratio for the competing event, outside the regions.
    """

    outcome: str = "weibull"
    surface: str = "smooth"
    prognosis: Strength = 0.7
    benefit: Benefit = 0.3
    heterogeneity: Strength = 0.4
    knowable_share: Share = 0.5
    competing_share: Annotated[float, Field(ge=0, le=0.95)] = 0.0
    competing_effect: Benefit = 0.0

    @field_validator("outcome", "surface")
    @classmethod
    def _is_known(cls, name: str, about: ValidationInfo) -> str:
        known = OUTCOMES if about.field_name == "outcome" else SURFACES
        if name not in known:
            raise unknown(str(about.field_name), name, known)
        return name

    @model_validator(mode="after")
    def _has_a_competing_event(self) -> Self:
        if self.competing_effect and not self.competing_share:
            raise InputError("With competing_effect, also set competing_share, such as to 0.4.")
        return self

    @property
    def default_estimand(self) -> Estimand:
        return TimeLost(HORIZON) if self.competing_share else super().default_estimand

    @property
    def outcome_summary(self) -> str:
        """A few words on the outcomes, for `summary`."""
        competing = ", and a competing event" if self.competing_share else ""
        return f"{self.outcome} outcomes on {self.surface} random surfaces{competing}"

    def add_outcomes(
        self, population: Population, X: pd.DataFrame, features: Floats, split: Split, seed: int
    ) -> Baseline:
        """Draw the surfaces and regions, and apply them to covariates `X` and their `features`."""

        def surface(name: str, size: int) -> Floats:
            return SURFACES[self.surface](population.features, size, stream(seed, self.stream_name, name))(
                features
            )

        severity, modifier = surface("prognosis", PROGNOSTIC_COVARIATES), surface("effect", EFFECT_MODIFIERS)
        true_regions = TrueRegions.draw(population.ranges, self.knowable_share, seed)
        regions = label_boxes(true_regions.regions, X)
        control = self.prognosis * severity
        risk = obey_regions(control, control + self.heterogeneity * modifier - self.benefit, regions)
        outcomes = PotentialOutcomes(OUTCOMES[self.outcome], risk, regions)
        if not self.competing_share:
            return Baseline(X, split, severity, outcomes, true_regions)
        rate = self.competing_share / (1 - self.competing_share) * TYPICAL_HAZARD / HORIZON
        frailty = correlated(severity, surface("competing", PROGNOSTIC_COVARIATES), 0.5**0.5)
        log_hazard = np.log(rate) + self.prognosis * frailty[:, None]
        competing = competing_arms(np.zeros(1), log_hazard, self.competing_effect, np.arange(len(X)), regions)
        return Baseline(X, split, severity, outcomes, true_regions, competing=competing)
