"""Let the trials of one tuning run share work that their settings do not affect."""

from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from survite_bench.core.data import SurvivalData

Result = TypeVar("Result")

# The rows of the tuning run in progress, and the results for them.
_CURRENT: ContextVar[tuple[SurvivalData, dict[Hashable, Any]] | None] = ContextVar("shared", default=None)


@contextmanager
def sharing(data: SurvivalData) -> Iterator[None]:
    """Make `shared` keep its results for this very `data` object, until the block ends."""
    token = _CURRENT.set((data, {}))
    try:
        yield
    finally:
        _CURRENT.reset(token)


def shared(data: SurvivalData, key: Hashable, compute: Callable[[], Result]) -> Result:
    """Return ``compute()``, or, during tuning, what an earlier trial computed from `data` under `key`.

    The key must hold everything else that the result depends on, and the caller must not change the result.

    Examples
    --------
    >>> data = SurvivalData([[0], [1]], [0, 1], [2.0, 3.0], [1, 1])
    >>> with sharing(data):
    ...     shared(data, "answer", lambda: 1), shared(data, "answer", lambda: 2)
    (1, 1)
    >>> shared(data, "answer", lambda: 2)
    2
    """
    rows, results = _CURRENT.get() or (None, {})
    if rows is not data:
        return compute()
    if key not in results:
        results[key] = compute()
    result: Result = results[key]
    return result
