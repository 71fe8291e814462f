"""The built-in plugins: each name's ``module:attribute`` and summary. None of them is imported here."""

from survite_bench.plugins.builtin.datasets import DATASETS as DATASETS
from survite_bench.plugins.builtin.methods import METHODS as METHODS
from survite_bench.plugins.builtin.methods import OWN_METHODS as OWN_METHODS
from survite_bench.plugins.builtin.metrics import METRICS as METRICS
from survite_bench.plugins.builtin.metrics import SELECTION_METRICS as SELECTION_METRICS
from survite_bench.plugins.builtin.metrics import SIMULATION_METRICS as SIMULATION_METRICS
from survite_bench.plugins.builtin.metrics import TRIAL_METRICS as TRIAL_METRICS
from survite_bench.plugins.builtin.selectors import SELECTORS as SELECTORS
