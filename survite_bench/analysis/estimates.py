"""The numbers that an analysis finds, before anything is said about them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from survite_bench.clinical.patients import PatientTable
from survite_bench.core.estimands import Estimand
from survite_bench.core.estimate import Estimate
from survite_bench.core.sampling import Sampling

LEVEL = 0.05


@dataclass(frozen=True, eq=False, repr=False)
class Estimates:
    """A cohort's estimated effects and their checks. A positive effect means that treatment helps.

    Attributes
    ----------
    effects : DataFrame
        A row a patient, in the input's order: ``row``, the ``effect``, its ``low`` and ``high`` if the method
        has intervals, what the ``prior`` says, the ``propensity``, the doubly robust ``score``, the ``fold``,
        the ``held_out_quarter``, and then the input's columns.
    predictions : DataFrame or None
        The same for new patients: ``row, effect``, with ``low, high`` if the method has intervals.
    average, average_cautions : Estimate, list of str
        The doubly robust average effect, and what its estimator doubts.
    unadjusted, raw_difference : (Estimate, Estimate), Estimate
        The control and the treated arm's Kaplan-Meier or Aalen-Johansen values, and the effect between them.
    by_event : DataFrame
        With a competing event: the adjusted and the raw effect on the ``cause``, on the ``competing`` event
        and on ``any`` event.
    log_hazard_ratios : (Estimate, Estimate)
        Over all of follow-up: unadjusted, and doubly robust.
    baseline, subgroups : DataFrame
        The covariates by arm, and the effect in each covariate's subgroups.
    heterogeneity_p_value, groups, halves, traits
        Whether patients who are predicted to gain more do so, the observed effect in each quarter and half of
        the held-out ranking, and what marks out its upper half.
    lasso, lasso_explained, key_covariates, boxes
        Equation 22's fit, its share of the effects' variance, its leading covariates, and Figure 4's data.
    overlap, balance
        How comparable the arms are.
    comparison, failures
        Each method's held-out score, and the reason or traceback of each that has none.
    rules : DataFrame
        A row for each prior rule, with its ``verdict``.
    descriptions, adapter : dict, str
        A line on each method, and how the chosen one allows for a competing event.
    notes : list of str
        What was skipped, left out, imputed or reinterpreted.
    """

    effects: pd.DataFrame
    predictions: pd.DataFrame | None
    average: Estimate
    average_cautions: list[str]
    unadjusted: tuple[Estimate, Estimate]
    raw_difference: Estimate
    by_event: pd.DataFrame
    log_hazard_ratios: tuple[Estimate, Estimate]
    baseline: pd.DataFrame
    subgroups: pd.DataFrame
    heterogeneity_p_value: float
    groups: pd.DataFrame
    halves: pd.DataFrame
    traits: pd.DataFrame
    lasso: pd.DataFrame
    lasso_explained: float
    key_covariates: list[str]
    boxes: pd.DataFrame
    overlap: dict[str, Any]
    balance: pd.DataFrame
    comparison: pd.DataFrame
    failures: dict[str, str]
    rules: pd.DataFrame
    notes: list[str]
    patients: PatientTable
    estimand: Estimand
    horizon_chosen: bool
    method: str
    descriptions: dict[str, str]
    adapter: str
    rules_imposed: bool
    folds: int
    seed: int
    source: str | None
    inputs: tuple[Path, ...]

    @property
    def average_effect(self) -> float:
        """The doubly robust estimate of the average effect."""
        return self.average.value

    @property
    def interval(self) -> tuple[float, float]:
        """The average effect's 95% interval."""
        return self.average.interval

    @property
    def sampling(self) -> Sampling:
        """The patients' arms and clusters, from which standard errors are computed."""
        return Sampling(self.patients.data.treatment, self.patients.clusters)

    @property
    def differences_are_real(self) -> bool:
        """Whether the predicted differences between patients held up, at the 5% level."""
        return self.heterogeneity_p_value < LEVEL

    @property
    def strength(self) -> str:
        """How much evidence there is that they did, in the report's words."""
        if not self.differences_are_real:
            return "no clear"
        return "strong" if self.heterogeneity_p_value < 0.005 else "some"

    @property
    def overlap_is_poor(self) -> bool:
        """Whether over a tenth of patients had little chance of one of the treatments."""
        return bool(self.overlap["share_outside"] > 0.1)
