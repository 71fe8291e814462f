"""Someone else's published results, which a study names as its `context`, and tests of their claims."""

import tomllib
from functools import cache
from importlib.resources import files
from itertools import product
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from survite_bench.report import statistics
from survite_bench.report.pooling import PooledMetric
from survite_bench.report.scores import ScoreArray


class Context(BaseModel, extra="forbid"):
    """A file of ``contexts/``, whose comments explain it."""

    title: str
    notes: list[str]
    metrics: dict[str, str]
    claims: dict[str, list[str]] = {}
    variants: dict[str, dict[str, Any]] = {}
    varied: list[str] = []
    by_method: dict[str, dict[str, float]] = {}
    by_scenario: str = ""
    dials: list[str] = []
    first_column: str = ""
    last_column: str = ""
    repeats: int = 0


@cache
def read_context(name: str | None) -> Context | None:
    """The context of that name."""
    path = files(__package__) / "contexts" / f"{name}.toml"
    return Context(**tomllib.loads(path.read_text("utf-8"))) if name else None


def variants(scores: ScoreArray, context: Context) -> dict[str, dict[str, str]]:
    """In each variant, the row that stands for each plugin: the one with the least tuning and settings."""
    found: dict[str, dict[str, str]] = {name: {} for name in context.variants}
    plain = [each for each in scores.manifest.methods if not (each.impose_prior or each.withhold_prior)]
    for method in sorted(plain, key=lambda each: (each.tuning_trials, len(each.params))):
        fitting = [
            name for name, params in context.variants.items() if params.items() <= method.params.items()
        ]
        for name in fitting[:1] if method.name in context.varied else found:
            found[name].setdefault(method.name, method.label)
    present = {name: rows for name, rows in found.items() if rows.keys() & context.varied}
    return present or dict(list(found.items())[:1])


def comparisons(scores: ScoreArray, context: Context) -> pd.DataFrame:
    """The claims' comparisons in each scenario and on each metric. Each variant's are one family."""
    logs = {name: statistics.logarithm(scores.complete(scores.values(name))) for name in context.metrics}
    ratios, parts = PooledMetric(scores, scores.metrics[scores.headline], scores.judged), []
    absent = np.full((2, scores.manifest.replicates), np.nan)
    for variant, labels in variants(scores, context).items():
        rows, differences = [], []
        for (claim, (name, *rivals)), (position, scenario), metric in product(
            context.claims.items(), enumerate(scores.manifest.scenarios), context.metrics
        ):
            for rival in rivals:
                pair = [labels.get(name, ""), labels.get(rival, "")]
                rows.append((claim, variant, scenario.name, str(scenario.estimand), metric, *pair))
                one, other = logs[metric][scores.positions(pair), position] if all(pair) else absent
                differences.append(one - other)
        keys = ["claim", "variant", "scenario", "estimand", "metric", "method", "rival"]
        parts.append(pd.DataFrame(rows, columns=keys).join(ratios.compare(np.array(differences))))
    tests = pd.concat(parts, ignore_index=True)
    return tests.assign(outcome=tests["outcome"].where(tests["ratio"].notna() & ratios.claims, "not tested"))


def judged(tests: pd.DataFrame) -> pd.DataFrame:
    """A row for each claim, variant, scenario and metric. A claim holds only if all its comparisons do."""
    precedence = {
        "worse": "contradicted",
        "not tested": "not tested",
        "undecided": "undecided",
        "better": "holds",
    }
    cases = tests.groupby(["claim", "variant", "scenario", "estimand", "metric"], sort=False)["outcome"]
    found = cases.agg(lambda outcomes: precedence[min(outcomes, key=list(precedence).index)])
    return found.reset_index()
