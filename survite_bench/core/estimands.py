"""What is estimated: the treated arm's value minus the control arm's, given the covariates."""

from __future__ import annotations

import math
from abc import abstractmethod
from typing import Annotated, Any, ClassVar, Literal, Self, TypeAlias

import numpy as np
from pydantic import Field, PositiveFloat

from survite_bench.arrays import Floats
from survite_bench.core.config import Config
from survite_bench.core.curves import Curves, FollowUp
from survite_bench.core.data import ARMS, SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.core.kaplan_meier import kaplan_meier

UNSEEN_SHARE = 0.01


class _Estimand(Config):
    """What all estimands share.

    Attributes
    ----------
    competing : bool
        Whether it allows for a competing event. Its value in an arm is then that of `plain`, for a time that
        is infinite if the competing event comes first. The survival curve of that time is 1 - incidence.
    is_probability : bool
        Whether its unit is a probability, and not a time.
    """

    competing: ClassVar[bool] = False
    is_probability: ClassVar[bool] = False

    @property
    @abstractmethod
    def truncation_time(self) -> float:
        """The last time that matters to the estimand. It is infinite for the mean."""

    @property
    def plain(self) -> PlainEstimand:
        """The estimand that this one equals when no event competes."""
        if math.isinf(self.truncation_time):
            return MeanSurvival()
        return (SurvivalProbability if self.is_probability else RMST)(self.truncation_time)

    def at(self, horizon: float) -> Self:
        """Give the same kind of estimand at another horizon. The mean has none, and stays as it is."""
        return type(self)(**{name: horizon for name in type(self).model_fields if name != "kind"})

    def of_times(self, times: Floats) -> Floats:
        """Turn uncensored times into the outcome whose expectation is the estimand."""
        if self.is_probability:
            return (times > self.truncation_time).astype(float)
        return np.minimum(times, self.truncation_time)

    def of_curves(self, curves: Curves, follow_up: FollowUp) -> Floats:
        """Compute the estimand's value for each curve."""
        if self.is_probability:
            return curves.at(np.array([self.truncation_time]))[:, 0]
        return curves.area(self.truncation_time, follow_up)

    def require_defined(self, data: SurvivalData) -> None:
        """Raise if the data have competing events, for which the estimand does not allow."""
        if data.competing.any() and not self.competing:
            raise InputError(
                f"The {self} is not defined for patients with a competing event, and there are "
                f"{data.competing.sum()}. Use TimeLost or CumulativeIncidence, or count either event as the "
                "event, with data.any_event()."
            )

    def require_support(self, data: SurvivalData) -> None:
        """Raise as `require_defined` does, or if an arm's follow-up ends too long before the horizon.

        An arm supports any horizon if none of it is censored. Otherwise follow-up must reach four fifths of
        the horizon, and the time that those still event-free could live from then to the horizon must be
        under 1% of it, on average over the arm.
        """
        self.require_defined(data)
        horizon, ends = self.truncation_time, []
        for arm in (0, 1):
            time, ended = data.time[data.treatment == arm], ~data.censored[data.treatment == arm]
            last = float(time.max())
            unseen, event_free = 1 - last / horizon, kaplan_meier(time, ended).at(last)
            all_but_seen = 0 < unseen < 0.2 and unseen * event_free < UNSEEN_SHARE
            ends.append(math.inf if ended.all() or all_but_seen else last)
        end = min(ends)
        if end < horizon < math.inf:
            unit = 10.0 ** (math.floor(math.log10(end)) - 2) if end > 0 else 1.0
            raise InputError(
                f"The horizon {horizon:g} is past the end of follow-up in the {ARMS[ends.index(end)]} "
                f"arm ({end:g}). Both arms support a horizon of up to {math.floor(end / unit) * unit:g}."
            )


class _UpToHorizon(_Estimand):
    horizon: PositiveFloat = Field(kw_only=False)

    def __init__(self, horizon: float | None = None, **settings: Any) -> None:
        super().__init__(**{"horizon": horizon, **settings})

    @property
    def truncation_time(self) -> float:
        return self.horizon


class _AtTime(_Estimand):
    is_probability = True
    time: PositiveFloat = Field(kw_only=False)

    def __init__(self, time: float | None = None, **settings: Any) -> None:
        super().__init__(**{"time": time, **settings})

    @property
    def truncation_time(self) -> float:
        return self.time


class RMST(_UpToHorizon):
    """The gain in restricted mean survival time: E[min(T(1), horizon) - min(T(0), horizon) | x].

    Royston and Parmar (2013) make the case for it.

    Parameters
    ----------
    horizon : float
        In the data's unit of time, and within both arms' follow-up.

    Examples
    --------
    >>> RMST(365).of_times(np.array([100.0, 900.0]))
    array([100., 365.])
    """

    kind: Literal["rmst"] = "rmst"

    def __str__(self) -> str:
        return f"RMST({self.horizon:g})"


class SurvivalProbability(_AtTime):
    """The gain in the probability of surviving past a time: P(T(1) > time | x) - P(T(0) > time | x).

    Parameters
    ----------
    time : float
        In the data's unit of time, and within both arms' follow-up.

    Examples
    --------
    >>> SurvivalProbability(365).of_times(np.array([100.0, 900.0]))
    array([0., 1.])
    """

    kind: Literal["survival_probability"] = "survival_probability"

    def __str__(self) -> str:
        return f"survival probability at {self.time:g}"


class MeanSurvival(_Estimand):
    """The gain in mean survival time, with no horizon: E[T(1) - T(0) | x].

    If patients outlive follow-up, the data do not identify it. Each method's ``mean_definition`` says what
    it predicts then.

    Examples
    --------
    >>> MeanSurvival().of_times(np.array([100.0, 900.0]))
    array([100., 900.])
    """

    kind: Literal["mean"] = "mean"

    @property
    def truncation_time(self) -> float:
        return math.inf

    def __str__(self) -> str:
        return "unrestricted mean"


class TimeLost(_UpToHorizon):
    """The reduction in the mean time lost to one cause up to a horizon, when another event can come first.

    The time lost is the area under the cause's cumulative incidence (Andersen 2013). A treatment also reduces
    it by bringing the competing event sooner, so read it beside the effects on that event and on any event.

    Parameters
    ----------
    horizon : float
        In the data's unit of time, and within both arms' follow-up.
    """

    competing = True
    kind: Literal["time_lost"] = "time_lost"

    def __str__(self) -> str:
        return f"time lost by {self.horizon:g}"


class CumulativeIncidence(_AtTime):
    """The reduction in the chance of having had one cause's event by a time, when another can come first.

    It is the total effect (Young et al. 2020), which includes what treatment does through that other event.

    Parameters
    ----------
    time : float
        In the data's unit of time, and within both arms' follow-up.
    """

    competing = True
    kind: Literal["cumulative_incidence"] = "cumulative_incidence"

    def __str__(self) -> str:
        return f"cumulative incidence at {self.time:g}"


PlainEstimand: TypeAlias = RMST | SurvivalProbability | MeanSurvival
Estimand: TypeAlias = PlainEstimand | TimeLost | CumulativeIncidence
EstimandField: TypeAlias = Annotated[Estimand, Field(discriminator="kind")]
PLAIN_KINDS = ("rmst", "survival_probability", "mean")
COMPETING_KINDS = ("time_lost", "cumulative_incidence")
ESTIMAND_KINDS = PLAIN_KINDS + COMPETING_KINDS
