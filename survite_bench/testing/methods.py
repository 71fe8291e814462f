"""What every method must do, checked on a small randomised trial with an easy effect."""

from functools import cached_property

import numpy as np
import pandas as pd
from sklearn.base import clone

from survite_bench.arrays import Floats
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import Unavailable
from survite_bench.core.estimands import (
    RMST,
    CumulativeIncidence,
    Estimand,
    MeanSurvival,
    SurvivalProbability,
    TimeLost,
)
from survite_bench.core.method import Context, Method
from survite_bench.core.outputs import checked, optional_outputs
from survite_bench.seeds import stream

_HORIZON = 730.0
_YEAR = 365.25
_COMPETING: list[Estimand] = [TimeLost(_HORIZON), CumulativeIncidence(_HORIZON)]


def easy_trial(rows: int, seed: int, unit: float = 1.0, helps: bool = True) -> SurvivalData:
    """Draw Weibull times in days divided by `unit`. One arm lives 2.2 times as long as the other."""
    random = stream(seed, "easy trial")
    X = pd.DataFrame(
        {
            "age": random.normal(60, 10, rows),
            "marker": random.normal(size=rows),
            "sex": random.integers(0, 2, rows),
        }
    )
    favoured = random.integers(0, 2, rows)
    time = 300 * np.exp(0.8 * favoured + 0.2 * X["marker"]) * random.weibull(2.0, rows)
    censoring = random.uniform(400, 3000, rows)
    treatment = favoured if helps else 1 - favoured
    return SurvivalData(X, treatment, np.minimum(time, censoring) / unit, time <= censoring)


def _competing_trial(rows: int, seed: int) -> SurvivalData:
    """Treatment leaves the hazard of the event as it is, and brings a competing event much sooner."""
    trial, random = easy_trial(rows, seed), stream(seed, "competing trial")
    own, other = 400 * random.weibull(2.0, rows), random.exponential(np.where(trial.treatment, 300, 4000))
    time = np.minimum(np.minimum(own, other), random.uniform(800, 3000, rows))
    return SurvivalData(trial.X, trial.treatment, time, time == own, time == other)


def _estimands(unit: float = 1.0) -> list[Estimand]:
    return [RMST(_HORIZON / unit), SurvivalProbability(0.5 * _HORIZON / unit), MeanSurvival()]


def _size(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))


class MethodChecks:
    """Check a method. Each check's docstring is its name, then its remedy, and it returns any problem."""

    def __init__(self, method: Method) -> None:
        self.method = method
        self.X = easy_trial(100, seed=2).X
        self.required = [
            self.output,
            self.inputs_unchanged,
            self.deterministic,
            self.row_order,
            self.time_units,
            self.sign,
            self.competing_risks,
        ]
        self.advised = [self.other_estimands, self.messy_covariates, self.no_validation]

    @cached_property
    def _supported(self) -> list[int]:
        supported = [index for index, each in enumerate(_estimands()) if self.method.supports(each)]
        if not supported:
            raise Unavailable("`estimands` names none of rmst, survival_probability and mean.")
        return supported

    def _task(
        self, seed: int = 0, unit: float = 1.0, helps: bool = True, estimand: int | None = None
    ) -> tuple[SurvivalData, Context]:
        target = _estimands(unit)[self._supported[0] if estimand is None else estimand]
        validation = easy_trial(200, 1, unit, helps)
        return easy_trial(600, 0, unit, helps), Context(target, seed=seed, validation=validation)

    def _fit(self, data: SurvivalData, context: Context, method: Method | None = None) -> Method:
        method = clone(self.method) if method is None else method
        return method.fit(data, context if method.uses_prior else context.withholding_prior())

    def _predict(self, method: Method, X: pd.DataFrame | None = None) -> Floats:
        X = self.X if X is None else X
        return checked(method.predict_ite(X.copy()), (len(X),), "predict_ite")

    def output(self) -> str | None:
        """Fits, and returns finite effects of the right shape

        The constructor only stores its arguments, fit(data, context) returns self, and predict_ite(X)
        returns one finite number a row.
        """
        # The later checks, which run only if this one passes, look at this fit.
        self._fitted = method = clone(self.method)
        self._given = self._task()
        if self._fit(*self._given, method) is not method:
            return "fit did not return self."
        self._effect = self._predict(method)
        optional_outputs(method, self.X, np.linspace(100, _HORIZON, 4))
        return None

    def inputs_unchanged(self) -> str | None:
        """Leaves its inputs unchanged

        Copy an array or DataFrame before you change it.
        """
        self._fitted.predict_ite(X := self.X.copy())
        changed = [] if X.equals(self.X) else ["the X of predict_ite"]
        used, fresh = ([data, context.validation] for data, context in (self._given, self._task()))
        for name, now, was in zip(("data", "context.validation"), used, fresh, strict=True):
            for part, value in vars(was).items():
                if not pd.DataFrame(value).equals(pd.DataFrame(getattr(now, part))):
                    changed.append(f"{name}.{part}")
        return f"It changed {', '.join(changed)}." if changed else None

    def deterministic(self) -> str | None:
        """Gives the same answer for the same seed

        Take all randomness from context.seed, as in np.random.default_rng(context.seed).
        """
        gap = _size(self._predict(self._fit(*self._task())) - self._effect)
        return f"Two fits differ by {gap:.3g}." if gap > 1e-9 * _size(self._effect) else None

    def row_order(self) -> str | None:
        """Predicts the same for a row whatever rows come with it

        Learn scaling and encoding in fit, as self.prepare does. Turn off dropout and batch statistics
        when you predict, use the same random draws for every row, and keep the rows in order.
        """
        for rows in (np.arange(len(self.X))[::-1], np.arange(10, 20), np.array([7])):
            again = self._predict(self._fitted, self.X.iloc[rows].reset_index(drop=True))
            if (gap := _size(again - self._effect[rows])) > 1e-4 * _size(self._effect):
                return f"Asked for {len(rows)} of the rows, its predictions moved by {gap:.3g}."
        return None

    def time_units(self) -> str | None:
        """Gives the same answer in days as in years

        Divide times by a scale from the data before fitting, and return effects in the data's unit.
        """
        data, context = self._task(unit=_YEAR)
        unit = 1.0 if isinstance(context.estimand, SurvivalProbability) else _YEAR
        gap = _size(self._predict(self._fit(data, context)) * unit - self._effect)
        if gap <= 0.02 * _size(self._effect):
            return None
        noise = _size(self._predict(self._fit(*self._task(seed=1))) - self._effect)
        problem = f"The answers differ by {gap:.3g}, and two seeds' by {noise:.3g}."
        return problem if gap > 1.5 * noise else None

    def sign(self) -> str | None:
        """Finds the sign of an easy effect

        Return the treated arm's survival minus the control arm's: positive means that treatment helps.
        A hazard or a risk has the opposite sign.
        """
        helped, harmed = self._effect.mean(), self._predict(self._fit(*self._task(helps=False))).mean()
        if helped > 0 > harmed:
            return None
        return f"Its mean effect is {helped:.3g} when treatment helps, and {harmed:.3g} when it harms."

    def competing_risks(self) -> str | None:
        """Allows for a competing event, if it says that it does

        List "time_lost" or "cumulative_incidence" in `estimands` only if fit reads data.competing, and return
        the reduction in that cause's time lost or incidence. Otherwise leave them out, and a run adapts it.
        """
        for estimand in filter(self.method.supports, _COMPETING):
            context = Context(estimand, validation=_competing_trial(200, 1))
            effect = self._predict(self._fit(_competing_trial(600, 0), context)).mean()
            # The truth is over a quarter of the outcome's range. With the other event as censoring it is 0.
            if not effect > 0.1 * estimand.of_times(np.array(np.inf)):
                return f"Treatment reduces the {estimand} through the other event, but it finds {effect:.2g}."
        return None

    def other_estimands(self) -> str | None:
        """Answers each estimand that it lists

        Return the effect on the scale of context.estimand, or list only what you support, as in
        estimands = ("rmst",).
        """
        for index in self._supported[1:]:
            data, context = self._task(estimand=index)
            effect = self._predict(self._fit(data, context)).mean()
            if effect <= 0 or (isinstance(context.estimand, SurvivalProbability) and effect > 1):
                return f"Its mean effect on the {context.estimand} is {effect:.3g}."
        return None

    def no_validation(self) -> str | None:
        """Fits without validation rows

        context.validation is None if a data set has no validation share. Hold out training rows then.
        """
        data, context = self._task()
        context.validation = None
        self._predict(self._fit(data, context))
        return None

    def messy_covariates(self) -> str | None:
        """Handles text, missing and constant covariates

        Start fit with features = self.prepare(data, context), and predict from self.encode(X).
        """
        data, context = self._task()
        X = self.X.copy()
        for frame in (X, data.X, *([context.validation.X] if context.validation else [])):
            frame["sex"] = np.where(frame["sex"], "female", "male")
            frame.loc[::9, "age"] = np.nan
            frame["site"] = 1.0
        self._predict(self._fit(data, context), X)
        return None
