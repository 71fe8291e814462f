"""Let any method estimate effects when a competing event can come first. See docs/competing.md."""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal, TypeAlias, get_args

from survite_bench.core.errors import unknown

if TYPE_CHECKING:
    from survite_bench.core.estimands import Estimand
    from survite_bench.core.method import Method

How: TypeAlias = Literal["per_cause", "imputed", "censored"]
# What a report says of a row, by the name that `adapter_name` gives.
ADAPTERS = {
    "native": "allows for the competing event itself",
    "per_cause": "fitted to each cause in turn, or imputed where an arm has under five competing events",
    "imputed": "fitted with a censoring time drawn for each competing event",
    "censored": "counts the competing event as censoring, which is wrong",
}


def adapter_name(method: Method, estimand: Estimand, how: How | None = None) -> str:
    """Name the way in which `adapt` serves the estimand. It is "" if the estimand has no competing event."""
    from survite_bench.core.method import PredictsSurvival

    if how not in (None, *get_args(How)):
        raise unknown("adapter", how, get_args(How))
    if not estimand.competing:
        return ""
    if how is None and method.supports(estimand):
        return "native"
    return how or ("per_cause" if isinstance(method, PredictsSurvival) else "imputed")


def adapt(method: Method, estimand: Estimand, how: How | None = None) -> Method:
    """Give a method that serves the estimand: `method` itself, or a wrapper that fits copies of it.

    Parameters
    ----------
    how : {"per_cause", "imputed", "censored"}, optional
        By default a method that lists the estimand is left alone, one with curves is fitted per cause, and
        any other has censoring imputed. Only "imputed" keeps a method's intervals. "censored" is a control.
        With an estimand that has no competing event, no method is wrapped.

    Examples
    --------
    >>> import survite_bench as sb
    >>> adapt(sb.make_method("rsf"), sb.TimeLost(365))
    PerCause(RSF())
    """
    from survite_bench.competing.adapters import AsCensored, Imputed, PerCause

    wrappers = {"per_cause": PerCause, "imputed": Imputed, "censored": AsCensored}
    name = adapter_name(method, estimand, how)
    return wrappers[name](method) if name in wrappers else method
