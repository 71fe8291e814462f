"""Wrappers that turn a task with competing events into ordinary ones, for a method that knows only those."""

from collections.abc import Callable
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import clone

from survite_bench.arrays import Flags, Floats
from survite_bench.competing.imputation import impute_censoring
from survite_bench.core.curves import Curves
from survite_bench.core.data import SurvivalData, with_names
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import COMPETING_KINDS, Estimand
from survite_bench.core.method import Context, Method, PredictsSurvival, in_blocks
from survite_bench.core.outputs import checked
from survite_bench.core.prior import PriorKnowledge
from survite_bench.seeds import derive, stream

# With fewer competing events than this in an arm, their hazard is not modelled.
FEWEST_COMPETING = 5
EVENT_KNOTS, EVEN_KNOTS = 48, 16


class Adapter(Method):
    """A wrapper with the parameters and declarations of `method`, which sees only the plain estimand.

    Attributes
    ----------
    fits_ : list of Method
        The fitted copies of `method`.
    """

    estimands = COMPETING_KINDS

    def __init__(self, method: Method) -> None:
        self.method = method
        for name in ("uses_prior", "models_censoring", "search_space", "version"):
            setattr(self, name, getattr(method, name))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.method!r})"

    def __sklearn_clone__(self) -> Self:
        return type(self)(clone(self.method))

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Give the wrapped method's parameters, under their own names."""
        return dict(self.method.get_params(deep))

    def set_params(self, **params: Any) -> Self:
        """Set the wrapped method's parameters."""
        self.method.set_params(**params)
        return self

    def supports(self, estimand: Estimand) -> bool:
        return estimand.competing and self.method.supports(estimand.plain)

    def predict_ite(self, X: Any) -> Floats:
        return self._fitted()[0].predict_ite(X)

    def _fitted(self) -> list[Method]:
        if not hasattr(self, "fits_"):
            raise InputError(f"{self!r} is not fitted. Call fit(data, context) first.")
        return self.fits_

    def _start(self, data: SurvivalData, context: Context) -> Context:
        """Check the task, and give the context of the ordinary ones."""
        self.method.require_estimand(context.estimand.plain)
        self._accept(data, context)
        self.fits_: list[Method] = []
        return context.replace(estimand=context.estimand.plain, extrapolate=True)

    def _fit(
        self, view: Callable[[SurvivalData], SurvivalData], data: SurvivalData, context: Context
    ) -> None:
        """Fit a copy of the method to one view of both the training and the validation rows."""
        method, training = clone(self.method), view(data)
        validation = None if context.validation is None else view(context.validation)
        method.fit(training, context.replace(validation=validation))
        self.fits_.append(method)

    def _fit_imputed(self, data: SurvivalData, context: Context) -> None:
        random, horizon = stream(context.seed, "imputed censoring"), context.estimand.truncation_time

        def impute(rows: SurvivalData) -> SurvivalData:
            # Validation rows alone are too few to fit the model of censoring to.
            pooled = data if rows is data else rows.join(data)
            return impute_censoring(pooled, horizon, random).take(slice(len(rows)))

        self._fit(impute, data, context)


class AsCensored(Adapter):
    """The control: count the competing event as censoring. Its curves and intervals would be wrong too."""

    def fit(self, data: SurvivalData, context: Context) -> Self:
        self._fit(SurvivalData.cause_specific, data, self._start(data, context))
        return self


class Imputed(Adapter):
    """Fit once, after `impute_censoring`. The method's intervals, curves and rules all carry over."""

    def fit(self, data: SurvivalData, context: Context) -> Self:
        self._fit_imputed(data, self._start(data, context))
        for name in ("predict_interval", "predict_survival"):
            if hasattr(self.fits_[0], name):
                setattr(self, name, getattr(self.fits_[0], name))
        return self


class PerCause(Adapter):
    """Fit once for each cause, with the other as censoring, and combine the curves into an incidence.

    Prior rules speak of the event of interest, so only its fit gets them. The two fits' intervals do not
    make one for the effect. If an arm has fewer than five competing events, censoring is imputed instead.
    """

    def fit(self, data: SurvivalData, context: Context) -> Self:
        if not isinstance(self.method, PredictsSurvival):
            raise InputError(f'{self.method!r} gives no curves to combine per cause. Use "imputed".')
        plain = self._start(data, context)
        self.inputs_, self.event_times_ = data.X.columns, data.time[~data.censored]
        if np.bincount(data.treatment[data.competing], minlength=2).min() < FEWEST_COMPETING:
            self._fit_imputed(data, plain)
            return self
        self._fit(SurvivalData.cause_specific, data, plain)
        other = plain.replace(prior=PriorKnowledge(), seed=derive(context.seed, "competing event"))
        self._fit(lambda rows: rows.other_cause().cause_specific(), data, other)
        return self

    def predict_ite(self, X: Any) -> Floats:
        if len(self._fitted()) == 1:
            return super().predict_ite(X)

        def effect(rows: pd.DataFrame) -> Floats:
            curves = (self._curves(rows, arm, self.estimand_.truncation_time) for arm in (0, 1))
            control, treated = (self.estimand_.of_curves(each, self.follow_up_) for each in curves)
            return treated - control

        return in_blocks(effect, with_names(X, self.inputs_))

    def predict_survival(self, X: Any, arm: int, times: Floats) -> Floats:
        """Predict 1 - the cumulative incidence under one arm, of shape (n, len(times))."""
        if len(self._fitted()) == 1:
            return np.asarray(self.fits_[0].predict_survival(X, arm, times))
        end = float(np.max(times, initial=self.estimand_.truncation_time))
        survival = in_blocks(lambda rows: self._curves(rows, arm, end).at(times), with_names(X, self.inputs_))
        return survival.reshape(len(X), len(times))

    def _curves(self, X: pd.DataFrame, arm: int, end: float) -> Curves:
        """Read both causes' curves up to `end`: at event times, where they may jump, and just before."""
        seen = np.r_[0.0, self.event_times_[self.event_times_ < end]]
        distinct = np.unique(seen)
        quantiles = np.quantile(seen, np.linspace(0, 1, EVENT_KNOTS), method="lower")
        jumps = np.union1d(distinct if len(distinct) <= 2 * EVENT_KNOTS else quantiles, [0.0, end])
        times = np.unique(np.r_[jumps, jumps * (1 - 1e-9), np.linspace(0, end, EVEN_KNOTS)])
        curves = (fit.predict_survival(X.reset_index(drop=True), arm, times.copy()) for fit in self.fits_)
        own, other = (checked(each, (len(X), len(times)), "predict_survival") for each in curves)
        return Curves(times, 1 - incidence(own, other, np.isin(times, jumps)), steps=False)


def incidence(own: Floats, other: Floats, instant: Flags) -> Floats:
    """Combine two causes' curves into the first's cumulative incidence, as Aalen and Johansen do.

    Parameters
    ----------
    own, other : arrays of shape (n, k)
        Survival when the other cause counts as censoring.
    instant : array of shape (k,)
        Whether the step to each time is a jump. Both causes then act on all who were at risk. Over an
        interval, those whom one cause takes are at risk of the other for half of it.
    """
    hazard, rival = _hazards(own), _hazards(other)
    both = np.where(instant, 0.0, hazard * rival)
    leaving = hazard + rival - both
    # Two separate fits may between them take more than everybody at a jump.
    excess = np.maximum(leaving, 1.0)
    event_free = np.cumprod(1 - leaving / excess, axis=1)
    reaching = np.column_stack([np.ones(len(own)), event_free[:, :-1]])
    return np.cumsum(reaching * (hazard - both / 2) / excess, axis=1).clip(0, 1)


def _hazards(survival: Floats) -> Floats:
    before = np.column_stack([np.ones(len(survival)), survival[:, :-1]])
    return (1 - survival / np.maximum(before, 1e-300)).clip(0, 1)
