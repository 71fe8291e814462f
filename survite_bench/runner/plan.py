"""Resolve a study's names into generators, methods and metrics, checking all of it before any fit."""

from __future__ import annotations

import inspect
import platform
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, get_args

from survite_bench import __version__
from survite_bench.core.dataset import Dataset
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import RMST, Estimand, MeanSurvival, SurvivalProbability
from survite_bench.core.randomised import HELD_OUT_SHARE, RandomisedTrial
from survite_bench.plugins import builtin
from survite_bench.plugins.fingerprint import digest
from survite_bench.plugins.registry import Plugin, blaming, construct_dataset, discover, find, pick
from survite_bench.processes.machine import describe_machine
from survite_bench.runner import console
from survite_bench.runner.workers.backends import Backend
from survite_bench.runner.workers.bundle import pack
from survite_bench.runner.workers.job import Job, Outcome, Settings
from survite_bench.studies.record import Manifest, MethodRecord, MetricRecord, ScenarioRecord
from survite_bench.studies.study import Study, choose, with_dials


@dataclass(frozen=True)
class PlannedScenario:
    """One level of a scenario, with its generator."""

    record: ScenarioRecord
    dataset: Dataset
    plugin: Plugin


@dataclass(frozen=True)
class PlannedMethod:
    """One row of the leaderboard.

    `job` lacks only its task. `identity` is the part of a cell's key that all its cells share.
    `unloadable` is the outcome of every cell if its import fails.
    """

    record: MethodRecord
    job: Job
    identity: list[Any]
    unloadable: Outcome | None = None


def plan_scenarios(
    study: Study, project: Path, only: str | list[str] | None = None, progress: bool = False
) -> list[PlannedScenario]:
    """List each level of each scenario in the study's order, or `only` the named levels and groups."""
    groups = Counter(scenario.group for scenario in study.scenarios)
    plugins = cache(lambda name: find("dataset", name, project))
    planned: dict[str, PlannedScenario] = {}
    for scenario in study.scenarios:
        plugin = plugins(scenario.dataset)
        with blaming(f"Data set {scenario.dataset}"):
            dataset_class = plugin.load()
        fields = dataset_class.model_fields
        files = {
            key for key, field in fields.items() if Path in (field.annotation, *get_args(field.annotation))
        }
        group = scenario.group
        if groups[group] > 1 and scenario.estimand is not None:
            group = f"{group}, {scenario.estimand}"
        for level in console.slow("Checked levels:", scenario.levels(), progress):
            dials = {**scenario.params, **level}
            horizon = None if "horizon" in fields or "horizon" not in level else dials.pop("horizon")
            beside_study = {key: project / str(dials[key]) for key in files & dials.keys()}
            with blaming(f"Data set {scenario.dataset}"):
                dataset = construct_dataset(scenario.dataset, dataset_class, dials | beside_study)
                estimand = scenario.estimand or dataset.default_estimand
            if "horizon" in level and (horizon is not None or scenario.estimand is not None):
                estimand = _at_horizon(estimand, level["horizon"], group)
            params = dataset.model_dump(mode="json") | {key: path.name for key, path in beside_study.items()}
            record = ScenarioRecord(
                name=with_dials(group, level),
                group=group,
                dataset=scenario.dataset,
                family=dataset.family,
                version=dataset.version,
                params=params,
                sweep={key: params.get(key, estimand.truncation_time) for key in level},
                estimand=estimand,
                held_out_share=HELD_OUT_SHARE * isinstance(dataset, RandomisedTrial),
                tags=dataset.tags | scenario.tags,
                code={f"dial:{key}": digest(path) for key, path in beside_study.items()},
            )
            if record.name in planned:
                raise InputError(f"The scenario {record.name!r} appears twice. Give each its own `name`.")
            planned[record.name] = PlannedScenario(record, dataset, plugin)
    require_one_kind([each.record for each in planned.values()])
    if only is None:
        return list(planned.values())
    names = {name: (name, each.record.group) for name, each in planned.items()}
    chosen = set(choose("scenario", only, [name for pair in names.values() for name in pair]))
    return [each for name, each in planned.items() if chosen.intersection(names[name])]


def require_one_kind(scenarios: list[ScenarioRecord]) -> None:
    """Raise if real trials are mixed with simulations, since no metric could rank methods over both."""
    by_kind = {scenario.is_trial: scenario.name for scenario in scenarios}
    if len(by_kind) > 1:
        raise InputError(
            f"{by_kind[True]!r} is a real trial and {by_kind[False]!r} is a simulation. They are scored by "
            "different metrics, so give each kind its own study."
        )


def _at_horizon(estimand: Estimand, horizon: Any, group: str) -> Estimand:
    if isinstance(estimand, MeanSurvival):
        raise InputError(f"Scenario {group!r} sweeps the horizon, but the unrestricted mean has none.")
    return RMST(horizon) if isinstance(estimand, RMST) else SurvivalProbability(horizon)


def plan_methods(rows: Iterable[MethodRecord], settings: Settings) -> list[PlannedMethod]:
    """Find each row's method, without importing it."""
    plugins = cache(lambda name: find("method", name, settings.project))
    bundles = cache(lambda name: tuple(pack(settings.project, name).items()))
    planned = []
    for record in rows:
        plugin = plugins(record.name)
        files = bundles(record.name) if plugin.path and settings.workers is None else ()
        job = Job(plugin, record.params, settings, record.tuning_trials, files)
        source = [plugin.name, plugin.target, [file.name for file in plugin.companions()]]
        identity = [*source, record.params, record.tuning_trials, settings.threads, settings.device]
        planned.append(PlannedMethod(record, job, identity))
    return planned


def describe_methods(methods: list[PlannedMethod], backend: Backend) -> list[PlannedMethod]:
    """Import each method in a worker, where one that crashes on import costs only its own cells."""
    described = []
    for method, future in [(method, backend.submit(method.job)) for method in methods]:
        outcome = future.result()
        if outcome.details.get("input_error"):
            raise InputError(outcome.message)
        if outcome.status != "ok":
            described.append(replace(method, unloadable=outcome))
            continue
        given_prior = outcome.details["uses_prior"] and not method.record.withhold_prior
        found = outcome.details | {"uses_prior": given_prior, "code": outcome.code}
        described.append(replace(method, record=method.record.model_copy(update=found)))
    return described


def plan_metrics(names: Iterable[str], project: Path, real_outcomes: bool) -> list[MetricRecord]:
    """Describe each named metric by its function's attributes."""
    records, plugins = [], discover("metric", project)
    fitting = builtin.TRIAL_METRICS if real_outcomes else builtin.SIMULATION_METRICS
    for name in dict.fromkeys(names):
        plugin = pick("metric", name, plugins)
        if name in builtin.METRICS and name not in fitting:
            kind = "real trials" if real_outcomes else "simulations"
            raise InputError(f"The metric {name!r} is not for {kind}, which have {', '.join(fitting)}.")
        with blaming(f"Metric {name}"):
            function = plugin.load()
        defaults = {"better": "lower", "pooling": "", "target": None}
        declared: dict[str, Any] = {key: getattr(function, key, value) for key, value in defaults.items()}
        if name not in builtin.METRICS and (file := getattr(inspect.getmodule(function), "__file__", None)):
            declared["fingerprint"] = digest(file)
        records.append(MetricRecord(name=name, title=plugin.summary or name, **declared))
    return records


def make_manifest(
    study: Study, project: Path, scenarios: list[PlannedScenario], methods: list[MethodRecord], command: str
) -> Manifest:
    """Describe the resolved study and this machine."""
    real_outcomes = scenarios[0].record.is_trial
    if real_outcomes and study.context:
        raise InputError(f'context = "{study.context}" shows results on simulations, not on real trials.')
    metrics = builtin.TRIAL_METRICS if real_outcomes else builtin.SIMULATION_METRICS
    shared: dict[str, Any] = study.model_dump(
        include=set(Manifest.model_fields) - {"methods", "scenarios", "metrics"}
    )
    return Manifest(
        study=study.name,
        command=command,
        scenarios=[scenario.record for scenario in scenarios],
        methods=methods,
        metrics=plan_metrics([*metrics, *study.metrics], project, real_outcomes),
        versions={"survite-bench": __version__, "python": platform.python_version()},
        machine=describe_machine(),
        **shared,
    )
