"""The built-in plugins: each name's ``module:attribute`` and summary. None of them is imported here."""

from pathlib import Path

from survite_bench.plugins.builtin.datasets import DATASETS
from survite_bench.plugins.builtin.methods import METHODS, OWN_METHODS
from survite_bench.plugins.builtin.metrics import METRICS, SIMULATION_METRICS, TRIAL_METRICS

__all__ = ["DATASETS", "METHODS", "METRICS", "OWN_METHODS", "SIMULATION_METRICS", "STUDIES", "TRIAL_METRICS"]

STUDIES = {path.stem: path for path in sorted((Path(__file__).parents[2] / "studies").glob("*.toml"))}
