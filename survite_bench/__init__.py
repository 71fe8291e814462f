"""A benchmark for individual treatment effects on censored survival time.

Names are imported on first use, so that the command line starts quickly.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from survite_bench.cohort import analyze as analyze
    from survite_bench.curves import Curves as Curves
    from survite_bench.data import SurvivalData as SurvivalData
    from survite_bench.dataset import Dataset as Dataset
    from survite_bench.dataset import Draw as Draw
    from survite_bench.dataset import Truth as Truth
    from survite_bench.errors import InputError as InputError
    from survite_bench.errors import Unavailable as Unavailable
    from survite_bench.estimands import RMST as RMST
    from survite_bench.estimands import MeanSurvival as MeanSurvival
    from survite_bench.estimands import SurvivalProbability as SurvivalProbability
    from survite_bench.method import Context as Context
    from survite_bench.method import CurveMethod as CurveMethod
    from survite_bench.method import Method as Method
    from survite_bench.prior import PriorKnowledge as PriorKnowledge
    from survite_bench.registry import make_dataset as make_dataset
    from survite_bench.registry import make_method as make_method
    from survite_bench.runner.api import load as load
    from survite_bench.runner.api import run as run
    from survite_bench.study import Study as Study
    from survite_bench.testing import check as check

__version__ = "0.1.0"

_EXPORTS = {
    "cohort": ["analyze"],
    "curves": ["Curves"],
    "data": ["SurvivalData"],
    "dataset": ["Dataset", "Draw", "Truth"],
    "errors": ["InputError", "Unavailable"],
    "estimands": ["RMST", "MeanSurvival", "SurvivalProbability"],
    "method": ["Context", "CurveMethod", "Method"],
    "prior": ["PriorKnowledge"],
    "registry": ["make_dataset", "make_method"],
    "runner.api": ["load", "run"],
    "study": ["Study"],
    "testing": ["check"],
}
_HOME = {name: module for module, names in _EXPORTS.items() for name in names}
__all__ = list(_HOME)


def __getattr__(name: str) -> Any:
    if name not in _HOME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOME[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
