"""Metrics. Each is a function of one `Case`, and returns NaN where it does not apply."""

from survite_bench.metrics.case import Case as Case
from survite_bench.metrics.case import Metric as Metric
from survite_bench.metrics.case import Pooling as Pooling
from survite_bench.metrics.case import metric as metric
from survite_bench.metrics.effects import *  # noqa: F403
