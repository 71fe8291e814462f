"""Gradient-boosted discrete-time hazards (Friedman 2001), on scikit-learn's histogram boosting."""

from dataclasses import dataclass
from typing import Annotated, ClassVar, NamedTuple, Self

import numpy as np
from pydantic import Field, PositiveFloat, PositiveInt
from scipy.special import expit
from sklearn.ensemble import HistGradientBoostingClassifier

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.curves import Curves
from survite_bench.core.data import SurvivalData
from survite_bench.core.folds import stratified_folds
from survite_bench.core.method import Context, CurveMethod
from survite_bench.core.newton import minimise
from survite_bench.forest import Steps, TimeGrid
from survite_bench.seeds import derive, stream

_FOLDS = 5
_PATIENCE = 10
_LEAST_EVENTS_A_PERIOD = 10


class PersonPeriods(NamedTuple):
    """A record for each patient and period at risk. Its weight is the share of the period that was seen."""

    patient: Integers
    period: Integers
    event: Flags
    weight: Floats

    @classmethod
    def of(cls, steps: Steps, period: Integers, share: Floats) -> "PersonPeriods":
        """Expand follow-up, given each step's period and its share of that period's hazard."""
        in_period = period[:, None] == np.arange(period[-1] + 1)
        seen = np.vstack([np.zeros(in_period.shape[1]), np.cumsum(share[:, None] * in_period, axis=0)])
        patient, number = np.nonzero(seen[steps.taken])
        taken = steps.taken[patient]
        event = steps.event[patient] & (period[taken - 1] == number)
        return cls(patient, number, event, np.where(event, 1.0, seen[taken, number]))


@dataclass(eq=False, repr=False)
class BoostedHazard(CurveMethod):
    """Estimate each arm's survival curve given x, by boosting the hazard in a few periods of follow-up.

    Trees predict the log odds of the event in a period from the covariates, the treatment and the period.
    Each booster stops early on its own fifth of the patients. Boosting shrinks every effect, so
    intercepts for the periods and the arms are then fitted to those held-out patients. Within a period, the
    hazard has the shape of the cohort's Kaplan-Meier curve.

    Parameters
    ----------
    learning_rate : float
    depth : int
        The depth of a tree.
    min_leaf : int
        The fewest patient-periods in a leaf.
    l2 : float
        The ridge penalty on a leaf's value.
    split_share : float
        The share of columns tried at a split.
    periods : int
        How many periods with about equal numbers of events, if each can have ten. They are also cut at the
        horizon, and the last is cut again, since late events are far apart.
    boosters : int
        How many boosters are averaged, from 1 to 5.
    max_trees : int
        The most trees in a booster.
    """

    search_space: ClassVar = {
        "learning_rate": (0.08, 0.15),
        "depth": (3, 4, 6),
        "min_leaf": (20, 40, 150),
        "l2": (3.0, 10.0),
        "split_share": (0.25, 0.5, 1.0),
        "periods": (3, 6),
    }

    learning_rate: PositiveFloat = 0.15
    depth: PositiveInt = 4
    min_leaf: PositiveInt = 40
    l2: Annotated[float, Field(ge=0)] = 10.0
    split_share: Annotated[float, Field(gt=0, le=1)] = 0.5
    periods: Annotated[int, Field(ge=2)] = 6
    boosters: Annotated[int, Field(ge=1, le=_FOLDS)] = 5
    max_trees: PositiveInt = 500

    def fit(self, data: SurvivalData, context: Context) -> Self:
        features = self.prepare(data, context)
        horizon = context.estimand.truncation_time
        grid = TimeGrid.of(data.time, data.event, horizon)
        pooled = grid.events.pooled_hazard()
        # If everyone still at risk has the event in the last step, every curve ends there at zero. Boosting
        # would only approach that, and leave some patients alive to the end of follow-up.
        self.all_fail_ = pooled == 1
        self.times_, self.period_ = grid.times, self._periods(grid, horizon)
        rates = -np.log1p(-np.minimum(pooled, 0.999))
        self.share_ = rates / np.bincount(self.period_, rates)[self.period_]
        records = PersonPeriods.of(grid.events, self.period_, self.share_)
        arm = data.treatment[records.patient]
        design = np.column_stack([features[records.patient], arm, records.period])
        folds = stratified_folds(2 * data.event + data.treatment, _FOLDS, stream(context.seed, "folds"))
        fold = folds[records.patient]

        self.boosters_, log_odds = [], np.full(len(design), np.nan)
        for number in np.unique(fold)[: self.boosters]:
            held_out = fold == number
            booster = self._boost(design, records, held_out, derive(context.seed, "boost", str(number)))
            log_odds[held_out] = booster.decision_function(design[held_out])
            self.boosters_.append(booster)
        self.intercepts_ = []
        for groups, count in ((records.period, self.period_[-1] + 1), (arm, 2)):
            shifts = [
                _intercept(log_odds, records, (groups == each) & ~np.isnan(log_odds)) for each in range(count)
            ]
            self.intercepts_.append(np.array(shifts))
            log_odds += self.intercepts_[-1][groups]
        return self

    def curves(self, features: Floats, arm: int) -> Curves:
        count = self.period_[-1] + 1
        rows, period = np.divmod(np.arange(len(features) * count), count)
        design = np.column_stack([features[rows], np.full(len(rows), arm), period])
        log_odds = np.mean([booster.decision_function(design) for booster in self.boosters_], axis=0)
        by_period, by_arm = self.intercepts_
        rates = np.logaddexp(0, log_odds + by_period[period] + by_arm[arm]).reshape(len(features), count)
        survival = np.exp(-np.cumsum(rates[:, self.period_] * self.share_, axis=1))
        return Curves(self.times_, np.where(self.all_fail_, 0.0, survival))

    def _periods(self, grid: TimeGrid, horizon: float) -> Integers:
        """Number each step's period."""
        events, _ = grid.events.totals(np.ones(len(grid.events.taken)))
        count = np.clip(events.sum() // _LEAST_EVENTS_A_PERIOD, 2, self.periods)
        position = (events.cumsum() - events) * count / events.sum()
        period = np.floor(position) + (position > count - 0.25) + (grid.times > horizon) + self.all_fail_
        return np.unique(period, return_inverse=True)[1]

    def _boost(
        self, design: Floats, records: PersonPeriods, held_out: Flags, seed: int
    ) -> HistGradientBoostingClassifier:
        booster = HistGradientBoostingClassifier(
            learning_rate=self.learning_rate,
            max_iter=self.max_trees,
            max_leaf_nodes=None,
            max_depth=self.depth,
            min_samples_leaf=self.min_leaf,
            l2_regularization=self.l2,
            max_features=self.split_share,
            max_bins=32,
            early_stopping=True,
            n_iter_no_change=_PATIENCE,
            random_state=seed,
        )
        # Two records of next to no weight give the classifier both classes, even in a tiny cohort.
        return booster.fit(
            np.vstack([design[~held_out], design[:2]]),
            np.r_[records.event[~held_out], False, True],
            np.r_[records.weight[~held_out], 1e-6, 1e-6],
            X_val=design[held_out],
            y_val=records.event[held_out],
            sample_weight_val=records.weight[held_out],
        )


def _intercept(log_odds: Floats, records: PersonPeriods, rows: Flags) -> float:
    """The shift in log odds that fits some records best, under a standard normal prior."""
    log_odds, event, weight = log_odds[rows], records.event[rows], records.weight[rows]

    def loss(shift: Floats) -> float:
        return float(weight @ (np.logaddexp(0, log_odds + shift) - event * shift) + shift @ shift / 2)

    def derivatives(shift: Floats) -> tuple[Floats, Floats]:
        hazard = expit(log_odds + shift)
        return weight @ (hazard - event) + shift, np.array([[weight @ (hazard * (1 - hazard)) + 1]])

    return float(minimise(loss, derivatives, np.zeros(1), tolerance=1e-8)[0][0])
