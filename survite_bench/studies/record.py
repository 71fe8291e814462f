"""What a run leaves behind, as plain tables. The runner writes it, and the report reads nothing else."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, Self

import pandas as pd
from pydantic import BaseModel, model_validator

from survite_bench.competing import How
from survite_bench.core.estimands import EstimandField

FORMAT_VERSION = 3
POOL_REFERENCES = ("best_candidate", "random_pick")
REFERENCES = ("oracle", "constant", "zero", *POOL_REFERENCES)
Status = Literal["ok", "skipped", "failed", "timeout", "crashed", "out_of_memory"]
Unit = Literal["replicate", "family"]
CELL = ["scenario", "replicate", "method"]
TIMINGS = ["fit_seconds", "predict_seconds", "tuning_seconds"]
TUNING_COLUMNS = [*CELL, "trial", "params", "loss", "error", "seconds", "chosen", "weight"]


class ScenarioRecord(BaseModel):
    """One data set at one setting of its dials.

    `name` is unique. The levels of a sweep share a `group`, and `sweep` holds this level's values,
    which `params` includes. A swept "horizon" is in `estimand` instead. Levels come in the study's order.
    `summary` and `resemblance` are the generator's own, the second for one that imitates a real cohort.
    `code` holds the digests of the user's files that the generator read, and `first_draw` summarises
    replicate 0. With them, shards that share no draw can still be compared. A real trial has no true effects,
    and each replicate tests its `held_out_share`. A report may group scenarios by their `tags`. In a study of
    selectors, `pool` holds the labels of the candidates among which they choose.
    """

    name: str
    group: str
    dataset: str
    family: str
    version: int
    params: dict[str, Any]
    sweep: dict[str, Any]
    estimand: EstimandField
    summary: str = ""
    resemblance: dict[str, Any] | None = None
    code: dict[str, str] = {}
    first_draw: dict[str, float | int | None] = {}
    is_trial: bool = False
    held_out_share: float = 0.0
    tags: dict[str, str] = {}
    pool: list[str] = []

    @model_validator(mode="after")
    def _tags_from_dials(self) -> Self:
        """Formats 1 and 2 had no tags and no `is_trial`, and said these things in other ways."""
        self.is_trial |= self.held_out_share > 0
        if "tags" not in self.model_fields_set:
            tags = {"teacher": self.params.get("teacher"), "split": self.params.get("published_split")}
            self.tags = {key: "published" if tag is True else str(tag) for key, tag in tags.items() if tag}
        return self


class MethodRecord(BaseModel):
    """One row of the leaderboard. `label` is unique, and is the `method` of the tables.

    `uses_prior` says that its fit was given the rules, which it is not with `withhold_prior`.
    `own` marks this project's own method. `borrowed` marks scores taken from another run by
    ``--against``; their timings are empty unless that run was on the same kind of machine.
    `tuning_trials` is the row's budget, and 0 for default settings. The rows of a swept parameter share a
    `group`, and `sweep` holds this row's values, which `params` includes. Any other row's group is its label.
    `code` holds the digests of all that its fits used, as `plugins.fingerprint` names them, and
    `fingerprint` is a hash of that. `version` is the method's declared one, and `tuning_version` the tuner's.
    `adapter` says how it was made to serve an estimand of competing risks, and `competing` is the adapter
    that the study asked for, if any. A row that `is_selector` mixes the predictions of its `candidates`, or
    else of each scenario's pool.
    """

    label: str
    name: str
    params: dict[str, Any] = {}
    version: int = 1
    tuning_version: int = 1
    competing: How | None = None
    adapter: str = ""
    is_selector: bool = False
    candidates: list[str] = []
    withhold_validation: bool = False
    uses_prior: bool = False
    withhold_prior: bool = False
    impose_prior: bool = False
    own: bool = False
    borrowed: bool = False
    fingerprint: str = ""
    tuning_trials: int = 0
    group: str = ""
    sweep: dict[str, Any] = {}
    summary: str = ""
    mean_definition: str = ""
    code: dict[str, str] = {}

    @model_validator(mode="after")
    def _grouped(self) -> Self:
        self.group = self.group or self.label
        return self

    def is_same_method(self, other: MethodRecord) -> bool:
        """Say whether two rows are one plugin with the same settings, whatever their tuning budgets."""
        keys = {"name", "params", "competing", "is_selector", "candidates"}
        keys |= {"withhold_prior", "impose_prior", "withhold_validation"}
        return self.model_dump(mode="json", include=keys) == other.model_dump(mode="json", include=keys)

    def is_same_row(self, other: MethodRecord) -> bool:
        """Say whether two rows are the same method, with the same tuning budget too."""
        return self.is_same_method(other) and self.tuning_trials == other.tuning_trials

    def control(self) -> MethodRecord:
        """Make the row's own control: the same method, fitted without the rules and then clipped to them."""
        group = f"{self.group}_no_prior+impose_prior"
        names = {"group": group, "label": group + self.label.removeprefix(self.group)}
        flags = {"uses_prior": False, "withhold_prior": True, "impose_prior": True}
        return self.model_copy(update=names | flags, deep=True)


class MetricRecord(BaseModel):
    """A column of the scores. `better` is None for one that is not ranked, such as interval coverage.

    `pooling` says how scenarios are combined. It is empty in folders that did not record it. `target` is
    the ideal value, for a metric that has one. `fingerprint` is the digest of a plugin metric's file.
    """

    name: str
    title: str
    better: Literal["lower", "higher"] | None
    pooling: str = ""
    target: float | None = None
    fingerprint: str = ""


class Manifest(BaseModel):
    """The resolved study, and what it ran on. Stored as ``manifest.json``.

    `context` names the published results that the report shows beside ours. `command` reruns the study.
    `plan` names the list of cells in the store. `unit` is what a claim generalises over. `tuning_trials` is
    the study's default, and each method's record holds its own. `merged_commands` are those of the runs that
    were merged into this one. `version` is a built-in study's. `focus` holds the rows that are tested against
    every rival, and `late_focus` says that they were named when their scores could already be seen. `extends`
    names the built-in study that this one adds to. `candidates` are fitted only for selectors to choose
    among. `published` scores are known by their versions, and hold no digest of this package. `drawn_with`
    hashes the code that made the draws. A `resized` run had other scenarios or replicates than its study.
    """

    format_version: int = FORMAT_VERSION
    study: str
    version: int | None = None
    extends: str | None = None
    published: bool = False
    resized: bool = False
    focus: list[str] = []
    late_focus: bool = False
    description: str = ""
    context: Literal["paper", "survhte"] | None = None
    command: str = ""
    merged_commands: list[str] = []
    plan: str = ""
    replicates: int
    unit: Unit = "replicate"
    seed: int = 0
    tuning_trials: int = 0
    timeout: float = 600.0
    threads: int = 1
    device: str = "cpu"
    scenarios: list[ScenarioRecord]
    methods: list[MethodRecord]
    candidates: list[MethodRecord] = []
    metrics: list[MetricRecord]
    drawn_with: dict[str, str] = {}
    versions: dict[str, str] = {}
    machine: dict[str, str] = {}

    @property
    def title(self) -> str:
        """The study's name, with its version if it has one, as in ``arena@1``."""
        return self.study if self.version is None else f"{self.study}@{self.version}"

    @property
    def real_outcomes(self) -> bool:
        """Whether the scenarios are real trials, which have no true effects. They all are, or none is."""
        return any(scenario.is_trial for scenario in self.scenarios)

    @property
    def selects(self) -> bool:
        """Whether the rows are selectors, which choose among each scenario's pool of candidates."""
        return any(scenario.pool for scenario in self.scenarios)

    @property
    def references(self) -> tuple[str, ...]:
        """The reference rows that the run has. A real trial lacks those that need the true effects."""
        return POOL_REFERENCES if self.selects else ("zero",) if self.real_outcomes else REFERENCES[:3]

    @property
    def baseline(self) -> str:
        """The reference that every method is tested against."""
        return "random_pick" if self.selects else "zero" if self.real_outcomes else "constant"

    def control_of(self, row: MethodRecord) -> MethodRecord | None:
        """Find the row's own control, if the run has it."""
        return next(filter(row.control().is_same_row, self.methods), None)

    @model_validator(mode="after")
    def _budget_of_each_method(self) -> Self:
        """Format 1 had one budget for the whole study."""
        for method in self.methods:
            if "tuning_trials" not in method.model_fields_set:
                method.tuning_trials = self.tuning_trials
        return self


@dataclass(frozen=True)
class RunRecord:
    """A run's tables.

    Attributes
    ----------
    scores : DataFrame
        A row for each finished cell, and for each reference in each draw: ``scenario, replicate,
        method, status``, a column for each of the manifest's metrics (NaN where it does not apply),
        ``fit_seconds, predict_seconds, tuning_seconds``, and ``message`` and ``traceback`` (empty if ok),
        and the ``warnings`` that the method gave. Replicates count from 0. A cell that has not
        run has no row.
    draws : DataFrame
        A row a draw: ``scenario, replicate, train_rows, test_rows, covariates, treated_share,
        censored_share, poor_overlap_share`` (true propensity outside 0.1 to 0.9), ``effect_mean,
        effect_sd, covered_share`` (of test patients, by the revealed rules), ``mean_time,
        covariate_checksum, data_checksum, label_checksum``,
        and ``prior_coverage`` and ``prior_error`` as achieved (or NaN). A real trial also has a
        ``pseudo_outcome_checksum``.
    examples : DataFrame
        ``scenario, method, true, predicted`` for at most 200 test patients of each scenario's first
        replicate. It may be empty.
    tuning : DataFrame
        A row for each trial of each tuned cell: ``scenario, replicate, method, trial`` (from 0, which is
        the method's own settings), ``params`` (JSON text), ``loss`` (NaN if the trial raised ``error``),
        ``seconds``, whether it was ``chosen``, and its ``weight`` in the result. It may be empty.
    predictions : callable or None
        Gives ``scenario, replicate, method, row, prediction, truth`` for every stored cell and test
        patient. It is None for a run that was kept without its predictions.
    """

    manifest: Manifest
    scores: pd.DataFrame
    draws: pd.DataFrame
    examples: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(columns=["scenario", "method", "true", "predicted"])
    )
    tuning: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=TUNING_COLUMNS))
    predictions: Callable[[], pd.DataFrame] | None = None

    @property
    def missing_cells(self) -> int:
        """How many of the study's cells have not run."""
        planned = len(self.manifest.scenarios) * self.manifest.replicates * len(self.manifest.methods)
        return planned - int((~self.scores["method"].isin(REFERENCES)).sum())
