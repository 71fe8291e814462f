"""A benchmark for individual treatment effects on censored survival time.

Names are imported on first use, so that the command line starts quickly.
"""

import time
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from survite_bench.analysis.api import analyze as analyze
    from survite_bench.analysis.result import Analysis as Analysis
    from survite_bench.competing import adapt as adapt
    from survite_bench.core.curves import Curves as Curves
    from survite_bench.core.data import SurvivalData as SurvivalData
    from survite_bench.core.dataset import Dataset as Dataset
    from survite_bench.core.dataset import Draw as Draw
    from survite_bench.core.dataset import Truth as Truth
    from survite_bench.core.errors import InputError as InputError
    from survite_bench.core.errors import Unavailable as Unavailable
    from survite_bench.core.estimands import RMST as RMST
    from survite_bench.core.estimands import CumulativeIncidence as CumulativeIncidence
    from survite_bench.core.estimands import MeanSurvival as MeanSurvival
    from survite_bench.core.estimands import SurvivalProbability as SurvivalProbability
    from survite_bench.core.estimands import TimeLost as TimeLost
    from survite_bench.core.method import Context as Context
    from survite_bench.core.method import CurveMethod as CurveMethod
    from survite_bench.core.method import Method as Method
    from survite_bench.core.prior import PriorKnowledge as PriorKnowledge
    from survite_bench.plugins.registry import make_dataset as make_dataset
    from survite_bench.plugins.registry import make_method as make_method
    from survite_bench.report import RunResult as RunResult
    from survite_bench.runner.api import load as load
    from survite_bench.runner.api import run as run
    from survite_bench.runner.outside import score as score
    from survite_bench.studies.study import Study as Study
    from survite_bench.testing import check as check

__version__ = "0.3.0"
# A file that is edited after this may differ from the code in memory.
IMPORTED_AT = time.time()

_EXPORTS = {
    "analysis.api": ["analyze"],
    "analysis.result": ["Analysis"],
    "competing": ["adapt"],
    "core.curves": ["Curves"],
    "core.data": ["SurvivalData"],
    "core.dataset": ["Dataset", "Draw", "Truth"],
    "core.errors": ["InputError", "Unavailable"],
    "core.estimands": ["RMST", "MeanSurvival", "SurvivalProbability", "TimeLost", "CumulativeIncidence"],
    "core.method": ["Context", "CurveMethod", "Method"],
    "core.prior": ["PriorKnowledge"],
    "plugins.registry": ["make_dataset", "make_method"],
    "report": ["RunResult"],
    "runner.api": ["load", "run"],
    "runner.outside": ["score"],
    "studies.study": ["Study"],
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
