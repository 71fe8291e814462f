"""Resolve a study's names into generators, methods and metrics, checking all of it before any fit."""

import inspect
import math
import platform
from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path
from typing import Any, get_args

from survite_bench import __version__
from survite_bench.core.dataset import Dataset
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import Estimand, MeanSurvival
from survite_bench.core.prior import PriorKnowledge
from survite_bench.core.randomised import HELD_OUT_SHARE, RandomisedTrial
from survite_bench.plugins import builtin
from survite_bench.plugins.fingerprint import OURS, current_code, digest
from survite_bench.plugins.registry import Plugin, blaming, construct_dataset, find
from survite_bench.processes.machine import describe_machine
from survite_bench.runner import console
from survite_bench.runner.store import PlannedDraw, digest_parts
from survite_bench.runner.workers.backends import Backend
from survite_bench.runner.workers.bundle import pack
from survite_bench.runner.workers.job import Job, Outcome, Settings, Task
from survite_bench.studies.record import FORMAT_VERSION, Manifest, MethodRecord, MetricRecord, ScenarioRecord
from survite_bench.studies.study import Study, choose, with_dials

_NO_RULES = digest_parts(PriorKnowledge().model_dump_json())
_DECLARED = {"version", "tuning_version", "uses_prior", "mean_definition", "summary", "code"}


@dataclass(frozen=True)
class PlannedScenario:
    """One level of a scenario, with its generator."""

    record: ScenarioRecord
    dataset: Dataset
    plugin: Plugin


@dataclass(frozen=True)
class PlannedMethod:
    """One row of the leaderboard.

    `job` lacks only its task. `unloadable` is the outcome of every cell if its import fails. With
    `scenarios`, it is fitted on those alone.
    """

    record: MethodRecord
    job: Job
    unloadable: Outcome | None = None
    scenarios: Collection[str] | None = None

    def runs_on(self, draw: PlannedDraw) -> bool:
        """Say whether it has a cell in this draw."""
        return not draw.skipped and (self.scenarios is None or draw.scenario in self.scenarios)

    def key(self, draw: PlannedDraw) -> str:
        """Hash all that can change its predictions, apart from its code, which each cell records.

        The prior is left out for a method that does not use it, so a coverage sweep fits that once.
        """
        rules = _NO_RULES if self.record.withhold_prior else draw.rules if self.record.uses_prior else None
        return digest_parts(self._identity, draw.inputs, rules)

    @cached_property
    def _identity(self) -> list[Any]:
        job, plugin = self.job, self.job.plugin
        source = [FORMAT_VERSION, plugin.name, plugin.target, [file.name for file in plugin.companions()]]
        asked = [job.params, job.tuning_trials, job.competing, job.withhold_validation]
        return [*source, *asked, job.settings.threads, job.settings.device]

    def job_for(self, task: Task) -> Job:
        """Give it a draw's task, with the rules that it may see."""
        rules = task.prior if self.record.uses_prior else None
        rules = PriorKnowledge() if self.record.withhold_prior else rules
        return replace(self.job, task=replace(task, prior=rules))


def plan_scenarios(
    study: Study, project: Path, only: str | list[str] | None = None, progress: bool = False
) -> list[PlannedScenario]:
    """List each level of each scenario in the study's order, or `only` the named levels and groups."""
    groups = Counter(scenario.group for scenario in study.scenarios)
    plugins = cache(lambda name: find("dataset", name, project))
    pools = {name: [row.label for row in study.pool(name)] for name in study.pools}
    planned: dict[str, PlannedScenario] = {}
    for scenario in study.scenarios:
        plugin = plugins(scenario.dataset)
        with blaming(f"Data set {scenario.dataset}"):
            dataset_class = plugin.load()
        fields = dataset_class.model_fields
        files = {key for key, each in fields.items() if Path in (each.annotation, *get_args(each.annotation))}
        group = scenario.group
        if groups[group] > 1 and scenario.estimand is not None:
            group = f"{group}, {scenario.estimand.kind if scenario.own_horizon else scenario.estimand}"
        for level in console.slow("Checked levels:", scenario.levels(), progress):
            dials = {**scenario.params, **level}
            horizon = None if "horizon" in fields or "horizon" not in level else dials.pop("horizon")
            beside_study = {key: project / str(dials[key]) for key in files & dials.keys()}
            with blaming(f"Data set {scenario.dataset}"):
                dataset = construct_dataset(scenario.dataset, dataset_class, dials | beside_study)
                estimand = scenario.estimand or dataset.default_estimand
            if "horizon" in level and (horizon is not None or scenario.estimand is not None):
                estimand = _at_horizon(estimand, level["horizon"], group)
            elif scenario.own_horizon:
                estimand = _at_horizon(estimand, dataset.default_estimand.truncation_time, group)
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
                is_trial=isinstance(dataset, RandomisedTrial),
                held_out_share=HELD_OUT_SHARE * isinstance(dataset, RandomisedTrial),
                tags=dataset.tags | scenario.tags,
                code={f"dial:{key}": digest(path) for key, path in beside_study.items()},
            )
            for each in [_with_pool(record, pool, labels) for pool, labels in pools.items()] or [record]:
                if each.name in planned:
                    raise InputError(f"The scenario {each.name!r} appears twice. Give each its own `name`.")
                planned[each.name] = PlannedScenario(each, dataset, plugin)
    require_one_kind([each.record for each in planned.values()])
    if only is None:
        return list(planned.values())
    names = {name: (name, each.record.group) for name, each in planned.items()}
    chosen = set(choose("scenario", only, [name for pair in names.values() for name in pair]))
    return [each for name, each in planned.items() if chosen.intersection(names[name])]


def _with_pool(record: ScenarioRecord, pool: str, labels: list[str]) -> ScenarioRecord:
    """A study of selectors has each scenario once for each pool, with the same draws."""
    if record.is_trial:
        raise InputError("Selectors are ranked against the truly best candidate, which a real trial hides.")
    names = {"name": f"{record.name}, {pool}", "group": f"{record.group}, {pool}"}
    return record.model_copy(update=names | {"pool": labels, "tags": record.tags | {"pool": pool}}, deep=True)


def require_one_kind(scenarios: list[ScenarioRecord]) -> None:
    """Raise if kinds of scenario are mixed, since no metric could rank the rows over both."""
    by_kind = {
        "is a real trial"
        if each.is_trial
        else "ranks selectors"
        if each.pool
        else "is a simulation": each.name
        for each in scenarios
    }
    if len(by_kind) > 1:
        kinds = " and ".join(f"{name!r} {kind}" for kind, name in sorted(by_kind.items()))
        raise InputError(f"{kinds}. They are scored by different metrics, so give each kind its own study.")


def _at_horizon(estimand: Estimand, horizon: Any, group: str) -> Estimand:
    if isinstance(estimand, MeanSurvival) or horizon == math.inf:
        raise InputError(f"Scenario {group!r} needs a horizon, but the unrestricted mean has none.")
    return estimand.at(horizon)


def describe_methods(
    rows: list[MethodRecord], settings: Settings, backend: Backend, before: Manifest | None
) -> dict[str, PlannedMethod]:
    """Import each row's method in a worker, where one that crashes on import costs only its own cells.

    A row that the folder's last run described with today's code needs no import.
    """
    current = current_code(settings.project)
    bundles = cache(lambda name: tuple(pack(settings.project, name).items()))
    known = [row for row in [*before.methods, *before.candidates] if not row.borrowed] if before else []
    known = [row for row in known if OURS in row.code and current(row.code) == row.code]
    jobs = []
    for row in rows:
        plugin = find("method", row.name, settings.project)
        files = bundles(row.name) if plugin.path and settings.workers is None else ()
        asked = row.tuning_trials, files, row.competing, row.withhold_validation
        jobs.append(Job(plugin, row.params, settings, *asked))
    answers = [
        next(filter(row.is_same_row, known), None) or backend.submit(job)
        for row, job in zip(rows, jobs, strict=True)
    ]
    described = {}
    for row, job, answer in zip(rows, jobs, answers, strict=True):
        found, unloadable = {}, None
        if isinstance(answer, MethodRecord):
            found = answer.model_dump(include=_DECLARED)
        elif (outcome := answer.result()).status == "ok":
            found = outcome.details | {"code": outcome.code}
            found["uses_prior"] &= not row.withhold_prior
        elif outcome.details.get("input_error"):
            raise InputError(outcome.message)
        else:
            unloadable = outcome
        described[row.label] = PlannedMethod(row.model_copy(update=found), job, unloadable)
    return described


def describe_selector(row: MethodRecord, project: Path) -> MethodRecord:
    """Import a selector, and complete its row with its version and summary."""
    plugin = find("selector", row.name, project)
    with blaming(f"Selector {row.name}"):
        selector = plugin.load()
    declared = {"version": getattr(selector, "version", 1), "summary": plugin.summary_of(selector)}
    return row.model_copy(update=declared)


def built_in_metrics(scenario: ScenarioRecord) -> Collection[str]:
    """List the built-in metrics of a run that has this kind of scenario."""
    if scenario.pool:
        return builtin.SELECTION_METRICS
    return builtin.TRIAL_METRICS if scenario.is_trial else builtin.SIMULATION_METRICS


def plan_metrics(names: Iterable[str], project: Path, scenario: ScenarioRecord) -> list[MetricRecord]:
    """Describe each named metric by its function's attributes."""
    records, fitting = [], built_in_metrics(scenario)
    for name in dict.fromkeys(names):
        plugin = find("metric", name, project)
        if name in builtin.METRICS and name not in fitting:
            kind = "real trials" if scenario.is_trial else "simulations"
            raise InputError(f"The metric {name!r} is not for {kind}, which have {', '.join(fitting)}.")
        with blaming(f"Metric {name}"):
            function = plugin.load()
        defaults = {"better": "lower", "pooling": "", "target": None}
        declared: dict[str, Any] = {key: getattr(function, key, value) for key, value in defaults.items()}
        if name not in builtin.METRICS and (file := getattr(inspect.getmodule(function), "__file__", None)):
            declared["fingerprint"] = digest(file)
        records.append(MetricRecord(name=name, title=plugin.summary or name, **declared))
    return records


def make_manifest(study: Study, project: Path, scenarios: list[PlannedScenario], command: str) -> Manifest:
    """Describe the resolved study and this machine. The rows are still to be added."""
    first = scenarios[0].record
    if first.is_trial and study.context:
        raise InputError(f'context = "{study.context}" shows results on simulations, not on real trials.')
    shared = set(Manifest.model_fields) - {"methods", "scenarios", "metrics"}
    return Manifest(
        study=study.name,
        command=command,
        scenarios=[scenario.record for scenario in scenarios],
        methods=[],
        metrics=plan_metrics([*built_in_metrics(first), *study.metrics], project, first),
        versions={"survite-bench": __version__, "python": platform.python_version()},
        machine=describe_machine(),
        **study.model_dump(include=shared),
    )
