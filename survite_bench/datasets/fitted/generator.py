"""The generator whose truth is a model that was fitted to a real cohort."""

from __future__ import annotations

from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from typing import Any, Final, Literal, Self, TypeAlias

import numpy as np
from pydantic import ValidationInfo, field_validator, model_validator

from survite_bench.arrays import Floats, Integers, Rows
from survite_bench.core.errors import InputError, unknown
from survite_bench.core.estimands import RMST, Estimand
from survite_bench.datasets.fitted.fit import fit_model
from survite_bench.datasets.fitted.model import FittedModel, load_shipped
from survite_bench.datasets.fitted.resemblance import concordance, describe
from survite_bench.datasets.fitted.teachers import TEACHERS
from survite_bench.datasets.parts.cohort_table import TAUGHT, COHORTS
from survite_bench.datasets.parts.dials import (
    Baseline,
    Benefit,
    CensoredShare,
    Confounding,
    Dialled,
    Spread,
    Strength,
)
from survite_bench.datasets.parts.knowledge import TrueRegions, label_boxes
from survite_bench.datasets.parts.laws import PiecewiseExponential, unit_exponential
from survite_bench.datasets.parts.mechanisms import bounded_propensity, correlated
from survite_bench.datasets.parts.outcomes import ArmModels, obey_regions
from survite_bench.datasets.parts.ranges import Ranges
from survite_bench.datasets.parts.real import OwnFile, RealCohort, survset_cohort
from survite_bench.seeds import stream
from survite_bench.simulate import PAPER_SPLIT, Share

AsFitted: TypeAlias = Literal["fitted"]
FITTED: Final = "fitted"
_MAY_BE_FITTED = (
    "benefit",
    "heterogeneity",
    "confounding",
    "treated_share",
    "censored_share",
    "censoring_spread",
)
TARGET_EVENTS, TRAINING_ROWS = 600, (1000, 4000)
MOST_PATIENTS = 20_000
PILOT_ROWS, RESEMBLANCE_ROWS = 10_000, 20_000


@dataclass(frozen=True, eq=False)
class Source:
    """A real cohort, and what a teacher learned from it."""

    cohort: RealCohort
    model: FittedModel

    @cached_property
    def ranges(self) -> Ranges:
        return Ranges(self.cohort.data.X)

    @cached_property
    def severity(self) -> Floats:
        """The control arm's mean log hazard, standardised."""
        level = self.model.risk[:, 0].astype(float)
        return (level - level.mean()) / level.std()


@dataclass(frozen=True)
class FittedArms(ArmModels):
    """Each real patient's hazard `rates`, of shape (patients, 2, k), and the patient behind each row."""

    starts: Floats
    rates: Floats
    patients: Integers
    regions: Integers

    def law(self, arm: int, rows: Rows, hidden: Floats | float) -> PiecewiseExponential:
        return PiecewiseExponential(self.starts, self.rates[:, arm], self.patients[rows], np.exp(hidden))


class Fitted(OwnFile, Dialled):
    """Simulate from a teacher model that was fitted to a real cohort, and so has an exact truth.

    The covariates are the cohort's. The control arm's hazards, the shape of the effect, the assignment and
    the censoring are the teacher's. The dials of `Dialled` apply, and those of `OwnFile` name a cohort of
    your own.

    Parameters
    ----------
    cohort : str, optional
        One of the shipped cohorts. Without `cohort` or `file`, it is ``colon``.
    teacher : {"trees", "network"}
        Boosted trees or a neural network.
    n : int, optional
        Rows. By default 1,000 to 4,000 of them train: enough for about 600 events before the horizon.
    benefit : float or "fitted"
        Minus the mean log hazard ratio. "fitted" keeps the teacher's, which may change over time.
    heterogeneity : float or "fitted"
        The standard deviation of the log hazard ratio between patients.
    confounding, treated_share : float or "fitted"
        A number replaces the teacher's model of assignment, or the cohort's share.
    censored_share, censoring_spread : float or "fitted"
        A number for either replaces the teacher's model of censoring by a log-normal one. The other is
        then the cohort's share, or a spread of 2.
    knowable_share : float
        Share of patients in regions where the effect's sign is fixed, which overrides the teacher there.
        `prior_coverage` and `prior_error` need some.

    References
    ----------
    Drysdale (2022). SurvSet: an open-source time-to-event dataset repository. arXiv:2203.03094.

    Examples
    --------
    >>> dataset = Fitted(cohort="GBSG2", teacher="network")
    >>> str(dataset.default_estimand), len(dataset.sample(seed=0).train)
    ('RMST(1600)', 1400)
    """

    cohort: str | None = None
    teacher: str = "trees"
    benefit: Benefit | AsFitted = 0.3
    heterogeneity: Strength | AsFitted = 0.5
    knowable_share: Share = 0.0
    # These four also take "fitted" here. `_as_numbers` replaces it before the base class's rules see them.
    confounding: Confounding | AsFitted = FITTED  # type: ignore[assignment]
    treated_share: float | AsFitted = FITTED  # type: ignore[assignment]
    censored_share: CensoredShare | AsFitted = FITTED  # type: ignore[assignment]
    censoring_spread: Spread | AsFitted = FITTED  # type: ignore[assignment]

    @field_validator("cohort", "teacher")
    @classmethod
    def _is_known(cls, name: str | None, about: ValidationInfo) -> str | None:
        known = TAUGHT if about.field_name == "cohort" else TEACHERS
        if name is not None and name not in known:
            raise unknown(str(about.field_name), name, known)
        return name

    @field_validator(*_MAY_BE_FITTED, mode="before")
    @classmethod
    def _is_number_or_fitted(cls, value: Any) -> Any:
        if isinstance(value, str) and value != FITTED:
            raise InputError(f"give a number or {FITTED!r}, not {value!r}.")
        return value

    @model_validator(mode="after")
    def _dials_agree(self) -> Self:
        if self.cohort and self.file:
            raise InputError("Give `cohort` or `file`, not both.")
        if not self.knowable_share and (0 < self.prior_coverage < 1 or self.prior_error):
            raise InputError(
                "By default the effect is the teacher's everywhere, so there are no rules to reveal. "
                "With prior_coverage or prior_error, also set knowable_share, such as to 0.5."
            )
        return self

    @property
    def family(self) -> str:
        return self.file.stem if self.file else self.cohort or "colon"

    @property
    def stream_name(self) -> str:
        return "fitted to a file" if self.file else f"fitted to {self.family}"

    @property
    def source(self) -> Source:
        """The real cohort and its teacher's model. A user's file is fitted when it is first needed."""
        return _learned(self.read_file(), self.teacher) if self.file else _shipped(self.family, self.teacher)

    @property
    def default_estimand(self) -> Estimand:
        return RMST(float(self.source.model.horizon))

    @property
    def summary(self) -> str:
        cohort = self.source.cohort
        line = (
            f"{cohort.description}: {len(cohort.data):,} real patients, with outcomes learned by the "
            f"{self.teacher} teacher. The exposure is {cohort.exposure}"
        )
        if self.file:
            return " ".join([f"{line}.", *cohort.notes])
        entry = COHORTS[cohort.name]
        stands_in = "" if entry.is_treatment else ", standing in for a treatment"
        return f"{line}{stands_in}, and the event is {entry.outcome}. Data: {entry.credit}."

    def resemblance(self) -> dict[str, Any]:
        """Compare the real cohort with 20,000 rows drawn at these dials.

        The treated arm's curves are meant to agree only if `benefit` and `heterogeneity` are "fitted".
        Both concordances are of the teacher's risk score. The real one is on patients whom it had not seen.
        """
        source, horizon = self.source, self.source.model.horizon
        sizes = {"n": RESEMBLANCE_ROWS, "split": PAPER_SPLIT, "noise_covariates": 0}
        baseline = self.model_copy(update=sizes).baseline(seed=0)
        simulated = self.observe(baseline, seed=0).data
        # Only recorded times, because a cohort that counts in months says nothing of the weeks between.
        recorded = np.union1d(0, source.cohort.data.positive_time)
        times = np.unique(recorded[np.searchsorted(recorded, np.linspace(0, horizon, 21), side="right") - 1])
        return {
            "times": times.tolist(),
            "real": describe(source.cohort.data, times, source.model.concordance),
            "simulated": describe(simulated, times, concordance(simulated, baseline.severity, horizon)),
        }

    def baseline(self, seed: int, test_set: bool = False) -> Baseline:
        source = self.source
        table, model = source.cohort.data.X, source.model
        patients, split = self.choose_patients(table, self.n or self._default_rows(), seed, test_set)
        true_regions = TrueRegions.draw(source.ranges, self.knowable_share, seed)
        regions = label_boxes(true_regions.regions, table)
        control = model.log_baseline[0] + model.over_time(model.risk)
        rates = np.exp(obey_regions(control, control + self._log_hazard_ratio(), regions[:, None]))
        outcomes = FittedArms(model.starts, rates, patients, regions[patients])
        X = table.take(patients).reset_index(drop=True)
        return Baseline(X, split, source.severity[patients], outcomes, true_regions, patients)

    def assign(self, baseline: Baseline, others: Floats) -> Floats:
        numbers = self._as_numbers()
        numbers.require_reachable(numbers.treated_share)
        if self.confounding != FITTED:
            return numbers.propensity(baseline.severity, others)
        score = self.source.model.assignment[baseline.patients] + others
        return bounded_propensity(score, self.propensity_bounds, numbers.treated_share)

    def censor(self, baseline: Baseline, times: Floats, noise: Floats, fresh: Floats) -> Floats:
        if (self.censored_share, self.censoring_spread) != (FITTED, FITTED):
            return self._as_numbers().censoring_times(times, baseline.severity, noise, fresh)
        model = self.source.model
        exponential = unit_exponential(correlated(noise, fresh, self.informative_censoring))
        hazard = exponential / np.exp(model.censoring[baseline.patients].astype(float))
        own = np.interp(hazard, model.censoring_hazard, model.censoring_times)
        return np.asarray(own * np.exp(-self.covariate_censoring * baseline.severity))

    def _as_numbers(self) -> Dialled:
        data = self.source.cohort.data
        numbers = {
            "treated_share": float(data.treatment.mean()),
            "censored_share": float(1 - data.event.mean()),
            "censoring_spread": Dialled.model_fields["censoring_spread"].default,
        }
        return self.model_copy(update={key: numbers[key] for key in numbers if getattr(self, key) == FITTED})

    def _default_rows(self) -> int:
        # At the default dials, so that a sweep of another dial does not change the size.
        pilot = Fitted(n=PILOT_ROWS, **self.model_dump(include={"cohort", "teacher", *OwnFile.model_fields}))
        return round(_training_rows(pilot, self.source) / self.split[0])

    def _log_hazard_ratio(self) -> Floats:
        """The effect on each real patient's log hazard in each interval, after the dials."""
        model = self.source.model
        mean = model.log_baseline[1] - model.log_baseline[0] if self.benefit == FITTED else -self.benefit
        deviation = model.over_time(model.effect)
        if self.heterogeneity == FITTED:
            return mean + deviation
        deviation -= deviation.mean(axis=0)
        # The intervals hold equal numbers of the cohort's events, so they weigh equally.
        spread = deviation[:, model.starts < model.horizon].std()
        return mean + deviation * (self.heterogeneity / spread)


@lru_cache(maxsize=64)
def _training_rows(pilot: Fitted, source: Source) -> int:
    data = pilot.sample().data
    event_share = float(np.mean(data.event & (data.time <= source.model.horizon)))
    return int(np.clip(round(TARGET_EVENTS / max(event_share, 0.01), -2), *TRAINING_ROWS))


@cache
def _shipped(name: str, teacher: str) -> Source:
    return Source(survset_cohort(name), load_shipped(survset_cohort(name), teacher))


@lru_cache(maxsize=8)
def _learned(cohort: RealCohort, teacher: str) -> Source:
    patients, notes = len(cohort.data), cohort.notes
    rows = np.sort(stream(0, "fitted", "sample").permutation(patients)[:MOST_PATIENTS])
    if patients > MOST_PATIENTS:
        notes = (f"The patients are a random sample of the file's {patients:,}.", *notes)
    data = cohort.data.take(rows)
    # By name, so that the order of the file's columns does not change the draws.
    data.X = data.X.sort_index(axis=1)
    cohort = replace(cohort, data=data, notes=notes)
    return Source(cohort, fit_model(cohort, teacher))
