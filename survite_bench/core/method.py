"""The interface that every method implements."""

from __future__ import annotations

import copy
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from typing import Any, ClassVar, Protocol, Self, runtime_checkable

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator

from survite_bench.arrays import Floats
from survite_bench.core.curves import Curves, FollowUp
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, Unavailable
from survite_bench.core.estimands import PLAIN_KINDS, Estimand
from survite_bench.core.preprocess import Preprocessor
from survite_bench.core.prior import PriorKnowledge

BLOCK_ROWS = 2048


class Context:
    """Everything that a fit is told besides its training rows.

    Parameters
    ----------
    estimand : RMST, SurvivalProbability, MeanSurvival, TimeLost or CumulativeIncidence
        What `predict_ite` must return.
    prior : PriorKnowledge, optional
    seed : int
        The source of all of the method's randomness.
    validation : SurvivalData, optional
        Held-out rows, for early stopping and tuning. A run gives the data set's, and `analyze` a fifth of
        the rows to a plugin. It may be None.
    threads : int
        The most that the method may use.
    device : str
        "cpu", or a torch device such as "cuda" for the networks.
    extrapolate : bool
        Allow a horizon past an arm's follow-up. For callers that have checked the horizon on the
        whole sample and fit on parts of it.

    Examples
    --------
    >>> import survite_bench as sb
    >>> context = sb.Context(sb.RMST(365), seed=1)
    >>> context.estimand.horizon, context.validation
    (365.0, None)
    """

    def __init__(
        self,
        estimand: Estimand,
        prior: PriorKnowledge | None = None,
        seed: int = 0,
        validation: SurvivalData | None = None,
        threads: int = 1,
        device: str = "cpu",
        extrapolate: bool = False,
    ) -> None:
        if not isinstance(estimand, Estimand):
            raise InputError(
                "estimand must be RMST(horizon), SurvivalProbability(time), MeanSurvival(), "
                f"TimeLost(horizon) or CumulativeIncidence(time), not {estimand!r}."
            )
        self.estimand = estimand
        self._prior: PriorKnowledge | None = PriorKnowledge() if prior is None else prior
        self.seed = seed
        self.validation = validation
        self.threads = threads
        self.device = device
        self.extrapolate = extrapolate

    @property
    def prior(self) -> PriorKnowledge:
        """The rules; with none given, an empty set of them."""
        if self._prior is None:
            raise InputError(
                "This method read context.prior, which a run gives only to methods that ask for it. "
                "Set `uses_prior = True` on its class."
            )
        return self._prior

    def withholding_prior(self) -> Context:
        """Make a copy whose `prior` raises, for a method that has not set `uses_prior`."""
        return self.replace(prior=None)

    def replace(self, **settings: Any) -> Context:
        """Make a copy with some settings replaced."""
        changed = copy.copy(self)
        changed._prior = settings.pop("prior", self._prior)
        vars(changed).update(settings)
        return changed


class Method(BaseEstimator, ABC):
    """Estimate individual treatment effects: the base class of every method.

    A subclass keeps to this contract, which `survite_bench.check` tests:

    - ``__init__`` only stores its hyperparameters, under their own names. A study's ``params`` are
      checked against those names and their annotations.
    - `fit` learns from `data` and returns self. It changes neither argument, and takes all of its
      randomness from ``context.seed``. ``context.validation`` may be None: a method that needs held-out
      rows then splits `data` itself. Starting with `prepare` gives the shared checks and preprocessing.
    - `predict_ite` gives a finite effect for each row, for ``context.estimand`` and in the data's unit
      of time. A row's effect does not depend on the other rows. `encode` applies the preprocessing.
    - It may add ``predict_survival(X, arm, times)`` and ``predict_interval(X, level)``, which bring more
      metrics. `CurveMethod` derives effects and survival from one function.
    - It may raise `Unavailable` to have its cell of a run skipped, with the reason.

    Attributes
    ----------
    version : int
        Raise it when a change alters the predictions. A published row is known by its method's name,
        parameters and version, and by nothing else.
    uses_prior : bool
        Whether `fit` reads ``context.prior``.
    models_censoring : bool
        False for a method that takes censored times for event times, or drops them.
    mean_definition : str
        How it predicts the unrestricted mean, as a phrase for reports.
    estimands : tuple of str
        The kinds of estimand that it supports. A run skips it for the others. List "time_lost" and
        "cumulative_incidence" only if `fit` reads ``data.competing``; otherwise `adapt` serves them.
    search_space : mapping of hyperparameter to its candidate values
        What a study's ``tuning_trials`` may vary.

    Examples
    --------
    >>> import survite_bench as sb
    >>> import numpy as np
    >>> class Naive(sb.Method):
    ...     models_censoring = False
    ...
    ...     def fit(self, data, context):
    ...         outcome = context.estimand.of_times(data.time)
    ...         self.effect_ = outcome[data.treatment == 1].mean() - outcome[data.treatment == 0].mean()
    ...         return self
    ...
    ...     def predict_ite(self, X):
    ...         return np.full(len(X), self.effect_)
    >>> data = sb.SurvivalData([[60], [70]] * 2, [0, 0, 1, 1], [1, 3, 4, 9], [1, 1, 1, 1])
    >>> Naive().fit(data, sb.Context(sb.RMST(6))).predict_ite([[65]])
    array([3.])
    """

    version: ClassVar[int] = 1
    uses_prior: ClassVar[bool] = False
    models_censoring: ClassVar[bool] = True
    mean_definition: ClassVar[str] = ""
    estimands: ClassVar[tuple[str | type, ...]] = PLAIN_KINDS
    search_space: ClassVar[Mapping[str, Sequence[Any]]] = {}

    @abstractmethod
    def fit(self, data: SurvivalData, context: Context) -> Self:
        """Learn from the training rows, and return self."""

    @abstractmethod
    def predict_ite(self, X: Any) -> Floats:
        """Predict the effect for each row, of shape (n,). Positive means that treatment helps."""

    def supports(self, estimand: Estimand) -> bool:
        """Tell whether `estimands` lists it, by its kind or by its class."""
        return estimand.kind in self.estimands or type(estimand) in self.estimands

    def require_estimand(self, estimand: Estimand) -> None:
        """Raise `Unavailable` unless the method supports it."""
        if not self.supports(estimand):
            advice = " Wrap it: sb.adapt(method, estimand)." if self.supports(estimand.plain) else ""
            raise Unavailable(f"{type(self).__name__} does not estimate the {estimand}.{advice}")

    def _accept(self, data: SurvivalData, context: Context) -> None:
        """Check that the method and the data support the task. It sets ``estimand_`` and ``follow_up_``."""
        self.require_estimand(context.estimand)
        data.require_events()
        for rows in filter(None, (data, context.validation)):
            context.estimand.require_defined(rows)
        if not context.extrapolate:
            context.estimand.require_support(data)
        self.estimand_ = context.estimand
        self.follow_up_ = FollowUp(float(data.time.max()))

    def prepare(self, data: SurvivalData, context: Context, ranks: bool = False) -> Floats:
        """Start a fit: check the task, learn the shared preprocessing, and return the training matrix.

        With `ranks`, each measurement is replaced by the normal score of its rank. It sets ``estimand_``,
        ``follow_up_`` and ``preprocessor_``.
        """
        self._accept(data, context)
        self.preprocessor_ = Preprocessor(ranks).fit(data.X, data)
        return self.encode(data.X)

    def encode(self, X: Any) -> Floats:
        """Turn new rows into the standardised matrix that `prepare` learned.

        With no usable covariate it is one column of zeros, so that a method estimates one effect for all.
        """
        if not hasattr(self, "preprocessor_"):
            raise InputError(f"{type(self).__name__} is not fitted. Call fit(data, context) first.")
        matrix = self.preprocessor_.transform(X)
        return matrix if matrix.shape[1] else np.zeros((len(matrix), 1))


class CurveMethod(Method):
    """Estimate effects from each arm's survival curves, which serve every estimand.

    A subclass starts `fit` with `prepare`, and writes `curves`. The rest of the contract is `Method`'s.

    Examples
    --------
    >>> import survite_bench as sb
    >>> import numpy as np
    >>> from survite_bench.core.kaplan_meier import kaplan_meier
    >>> class Unadjusted(sb.CurveMethod):
    ...     def fit(self, data, context):
    ...         self.prepare(data, context)
    ...         arms = [data.take(data.treatment == arm) for arm in (0, 1)]
    ...         self.fits_ = [kaplan_meier(arm.time, arm.event) for arm in arms]
    ...         return self
    ...
    ...     def curves(self, features, arm):
    ...         fit = self.fits_[arm]
    ...         return sb.Curves(fit.times, np.tile(fit.survival, (len(features), 1)))
    >>> data = sb.SurvivalData([[60], [70]] * 2, [0, 0, 1, 1], [1, 3, 4, 9], [1, 1, 1, 0])
    >>> Unadjusted().fit(data, sb.Context(sb.RMST(6))).predict_ite([[65]])
    array([3.])
    """

    mean_definition = "the area under its curve to the end of follow-up"

    @abstractmethod
    def curves(self, features: Floats, arm: int) -> Curves:
        """Give the curves under one arm, for rows of the matrix that `encode` gives."""

    def predict_ite(self, X: Any) -> Floats:
        def effect(features: Floats) -> Floats:
            control, treated = (
                self.estimand_.of_curves(self.curves(features, arm), self.follow_up_) for arm in (0, 1)
            )
            return treated - control

        return in_blocks(effect, self.encode(X))

    def predict_survival(self, X: Any, arm: int, times: Floats) -> Floats:
        """Predict P(T(arm) > t | x), of shape (n, len(times))."""
        require_arm(arm)
        features = self.encode(X)
        survival = in_blocks(lambda block: self.curves(block, arm).at(times), features)
        return survival.reshape(len(features), len(times))


@runtime_checkable
class PredictsSurvival(Protocol):
    """Optional: methods with curves also get a concordance and a Brier score."""

    def predict_survival(self, X: Any, arm: int, times: Floats) -> Floats:
        """Predict P(T(arm) > t | x), of shape (n, len(times))."""


@runtime_checkable
class PredictsInterval(Protocol):
    """Optional: methods with intervals also get their coverage and width."""

    def predict_interval(self, X: Any, level: float = 0.95) -> Floats:
        """Give pointwise lower and upper limits for the effect, of shape (n, 2)."""


def require_arm(arm: int) -> None:
    """Raise unless it is 0 or 1. A model with the treatment as a covariate would extrapolate to any other."""
    if arm not in (0, 1):
        raise InputError(f"arm must be 0 for control or 1 for treated, not {arm!r}.")


def upper_quantile(level: float) -> float:
    """Give the quantile at which a central interval of this level ends, such as 0.975 for 0.95."""
    if not 0 < level < 1:
        raise InputError(f"level must be between 0 and 1, such as 0.95, not {level!r}.")
    return (1 + level) / 2


def in_blocks(predict: Callable[[Any], Floats], features: Floats | pd.DataFrame) -> Floats:
    """Predict a block of rows at a time, so that memory does not grow as rows times time points."""
    blocks = [predict(features[start : start + BLOCK_ROWS]) for start in range(0, len(features), BLOCK_ROWS)]
    return np.concatenate(blocks) if blocks else np.empty(0)
