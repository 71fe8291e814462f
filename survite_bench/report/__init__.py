"""Statistics, tables, figures and pages. Everything here is computed from a `RunRecord`."""

from survite_bench.report.result import RunResult

__all__ = ["RunResult"]
