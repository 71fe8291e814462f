"""Conformance checks for plugins, behind ``survite-bench check``.

In a plugin's own tests::

    from survite_bench.testing import check

    def test_my_method_conforms():
        check("my_method")
"""

import inspect
import itertools
import traceback
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from survite_bench.core.dataset import Dataset
from survite_bench.core.errors import InputError, Unavailable, unknown
from survite_bench.core.method import Method
from survite_bench.plugins.registry import Kind, blaming, discover, find, make_dataset, make_method
from survite_bench.testing.datasets import DatasetChecks
from survite_bench.testing.methods import MethodChecks
from survite_bench.testing.selectors import SelectorChecks

Checked = str | Method | Dataset | Callable[..., Any]


@dataclass(frozen=True)
class Finding:
    """One check's result. "advice" marks a weakness that costs only some cells of some studies."""

    name: str
    verdict: Literal["ok", "FAIL", "advice", "skipped"]
    detail: str = ""

    def __str__(self) -> str:
        indented = "".join(f"\n         {line}" for line in self.detail.splitlines())
        return f"{self.verdict:<8} {self.name}{indented}"


def check(plugin: Checked, /, **params: Any) -> list[Finding]:
    """Check that a method, a generator or a selector keeps its contract.

    Parameters
    ----------
    plugin : str, class, instance or function
    **params
        Its hyperparameters or dials, with a name or a class.

    Returns
    -------
    list of Finding

    Raises
    ------
    AssertionError
        If a required check fails. The message says how to fix it.

    Examples
    --------
    >>> print(check("cox")[0])
    ok       Fits, and returns finite effects of the right shape
    """
    found = list(findings(plugin, **params))
    if failed := [finding for finding in found if finding.verdict == "FAIL"]:
        raise AssertionError("\n".join(map(str, failed)))
    return found


def findings(plugin: Checked, /, **params: Any) -> Iterator[Finding]:
    """Yield each check's result as it ends. If the first check fails the rest are not run."""
    for subject in _subjects(plugin, params):
        yield from _findings(subject)


def _findings(subject: Any) -> Iterator[Finding]:
    checks: Any = MethodChecks if isinstance(subject, Method) else SelectorChecks
    suite = (DatasetChecks if isinstance(subject, Dataset) else checks)(subject)
    for index, step in enumerate([*suite.required, *suite.advised]):
        name, _, remedy = (inspect.getdoc(step) or "").partition("\n\n")
        try:
            problem = step()
        except Unavailable as error:
            yield Finding(name, "skipped", str(error))
            return
        except InputError as error:
            problem = str(error)
        except Exception:
            problem = traceback.format_exc(limit=-3).strip()
        if problem is None:
            yield Finding(name, "ok")
            continue
        yield Finding(name, "FAIL" if step in suite.required else "advice", f"{problem}\nFix: {remedy}")
        if index == 0:
            return


def _subjects(plugin: Checked, params: dict[str, Any]) -> list[Any]:
    """What to check: a name may belong to more than one kind of plugin."""
    if not isinstance(plugin, str):
        return [plugin(**params) if isinstance(plugin, type) else plugin]
    makers: dict[Kind, Callable[..., Any]] = {
        "method": make_method,
        "dataset": make_dataset,
        "selector": lambda name, **_: find("selector", name).load(),
    }
    names = {kind: [each.name for each in discover(kind)] for kind in makers}
    kinds = [kind for kind in makers if plugin in names[kind]]
    if not kinds:
        raise unknown("method, data set or selector", plugin, itertools.chain(*names.values()))
    if params and len(kinds) > 1:
        raise InputError(
            f"{plugin!r} is a {' and a '.join(kinds)}, so its parameters are ambiguous. Rename one."
        )
    with blaming(f"Loading {plugin}"):
        return [makers[kind](plugin, **params) for kind in kinds]
