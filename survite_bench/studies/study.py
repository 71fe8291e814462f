"""A study: which methods run on which scenarios, and how often."""

from __future__ import annotations

import itertools
import json
import math
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import BeforeValidator, Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from survite_bench.core.config import Config, read_toml
from survite_bench.core.errors import InputError, unknown
from survite_bench.core.estimands import EstimandField
from survite_bench.plugins.builtin import OWN_METHODS, STUDIES
from survite_bench.studies.record import REFERENCES, MethodRecord, Unit

MAX_CELLS = 1_000_000
Name = Annotated[str, Field(min_length=1, max_length=200)]


def _plain(value: Any) -> Any:
    """NumPy's numbers and arrays as Python's, at any depth."""
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    return type(value)(map(_plain, value)) if type(value) in (list, tuple) else value


def _recordable(params: Any) -> Any:
    """Refuse parameters that JSON cannot hold, since a cell's key and the manifest must identify them."""

    def refuse(value: Any) -> None:
        raise InputError(
            f"Give numbers, text, true or false, and lists or tables of them, not a {type(value).__name__}. "
            "Build other objects inside the method."
        )

    params = _plain(params)
    json.dumps(params, default=refuse)
    return params


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise InputError(f"Input should be a number, not {value!r}.")
    return value


_NUMBER = BeforeValidator(_no_flag)
Levels = Annotated[list[Any], Field(min_length=1), BeforeValidator(_plain)]


class _Swept(Config):
    """Settings of which some are fixed and some are swept. Several swept ones give every combination."""

    params: Annotated[dict[str, Any], BeforeValidator(_plain)] = Field(default_factory=dict)
    sweep: dict[str, Levels] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _set_once(self) -> Self:
        for key in self.sweep.keys() & self.params.keys():
            raise InputError(f"{key!r} is in both params and sweep. Keep one.")
        return self

    @property
    def level_count(self) -> int:
        """How many levels there are, without listing them."""
        return math.prod(map(len, self.sweep.values()))

    def levels(self) -> list[dict[str, Any]]:
        """List the swept settings' values at each level; without a sweep, one empty level."""
        combinations = itertools.product(*self.sweep.values())
        return [dict(zip(self.sweep, values, strict=True)) for values in combinations]


class MethodEntry(_Swept):
    """A method with its parameters.

    `withhold_prior` fits it with no rules, and `impose_prior` clips its predictions to the revealed ones.
    `tuning_trials` replaces the study's budget for this entry.
    """

    name: Name
    label: Name | None = None
    params: Annotated[dict[str, Any], BeforeValidator(_recordable)] = Field(default_factory=dict)
    sweep: Annotated[dict[str, Levels], BeforeValidator(_recordable)] = Field(default_factory=dict)
    tuning_trials: Annotated[NonNegativeInt, _NUMBER] | None = None
    withhold_prior: bool = False
    impose_prior: bool = False

    @property
    def shown_as(self) -> str:
        """Its label, or the label that the rows of its sweep share."""
        marks = {
            "_tuned": self.tuning_trials,
            "_no_prior": self.withhold_prior,
            "+impose_prior": self.impose_prior,
        }
        return self.label or self.name + "".join(mark for mark, is_set in marks.items() if is_set)


class Scenario(_Swept):
    """A data set with its dials. Besides dials, `sweep` may hold the estimand's ``horizon``."""

    dataset: Name
    name: Name | None = None
    estimand: EstimandField | None = None
    tags: dict[Name, Name] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _estimand_needs_no_swept_horizon(cls, settings: Any) -> Any:
        match settings:
            case {"sweep": {"horizon": [first, *_]}, "estimand": {"kind": kind} as estimand} if (
                kind != "mean"
            ):
                return settings | {"estimand": {"horizon" if kind == "rmst" else "time": first} | estimand}
        return settings

    @property
    def group(self) -> str:
        """The name that its levels share."""
        return self.name or with_dials(self.dataset, self.params)


def _as_entry(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


class Study(Config):
    """Say which methods run on which scenarios, and how often, as a study file does.

    Its keywords are the file's keys, which docs/studies.md describes.

    Examples
    --------
    >>> sweep = {"dataset": "actg", "sweep": {"confounding": [0, 2]}}
    >>> study = Study(methods=["cox", "csf"], scenario=[sweep], replicates=10)
    >>> study.scenarios[0].levels()
    [{'confounding': 0}, {'confounding': 2}]
    """

    name: Name = "study"
    version: Annotated[PositiveInt, _NUMBER] | None = None
    description: str = ""
    replicates: Annotated[PositiveInt, _NUMBER] = 20
    unit: Unit = "replicate"
    seed: Annotated[NonNegativeInt, _NUMBER] = 0
    timeout: Annotated[PositiveFloat, _NUMBER] = 600.0
    memory_gb: Annotated[PositiveFloat, _NUMBER] | None = None
    threads: Annotated[PositiveInt, _NUMBER] = 1
    device: Annotated[str, Field(pattern=r"^(cpu|cuda(:\d+)?)$")] = "cpu"
    tuning_trials: Annotated[NonNegativeInt, _NUMBER] = 0
    context: Literal["paper", "survhte"] | None = None
    metrics: list[str] = Field(default_factory=list)
    methods: list[Annotated[MethodEntry, BeforeValidator(_as_entry)]] = Field(min_length=1)
    scenarios: list[Scenario] = Field(alias="scenario", min_length=1)

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        levels, rows = (sum(each.level_count for each in part) for part in (self.scenarios, self.methods))
        if (cells := levels * self.replicates * rows) > MAX_CELLS:
            raise InputError(f"The study has {cells:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
        labels = [with_dials(entry.shown_as, level) for entry in self.methods for level in entry.levels()]
        sweeps = [entry.shown_as for entry in self.methods if entry.level_count > 1]
        for label, count in (Counter(labels) | Counter(sweeps)).items():
            if label in REFERENCES:
                raise InputError(f"{label!r} is a reference row of every table. Choose another label.")
            if count > 1:
                raise InputError(f"{count} methods are labelled {label!r}. Give each its own `label`.")
        return self

    def rows(self) -> list[MethodRecord]:
        """List the leaderboard's rows: one for each method entry, or for each level of its sweep."""
        return [
            MethodRecord(
                label=with_dials(entry.shown_as, level),
                name=entry.name,
                params=entry.params | level,
                withhold_prior=entry.withhold_prior,
                impose_prior=entry.impose_prior,
                own=entry.name in OWN_METHODS,
                tuning_trials=self.tuning_trials if entry.tuning_trials is None else entry.tuning_trials,
                group=entry.shown_as,
                sweep=level,
            )
            for entry in self.methods
            for level in entry.levels()
        ]

    def overriding(
        self,
        methods: str | Sequence[str] | None = None,
        replicates: int | None = None,
        installed: Collection[str] | None = None,
    ) -> Study:
        """Make the study with other methods or replicates.

        A label that it lists keeps its parameters, and a sweep's label stands for all its rows. Any other
        must be one of the `installed` methods, or ``NAME_tuned`` for one with the study's largest budget.
        """
        settings = dict(self)
        if methods is not None:
            names = list(methods if installed is None else installed)
            known: dict[str, list[Any]] = {name: [name] for name in names}
            if budget := max(entry.tuning_trials or 0 for entry in self.methods):
                known = {f"{name}_tuned": [{"name": name, "tuning_trials": budget}] for name in names} | known
            listed: dict[str, list[Any]] = {}
            for entry in self.methods:
                listed.setdefault(entry.shown_as, []).append(entry)
                for level in entry.levels() if entry.sweep else ():
                    one_level = entry.model_copy(update={"sweep": {key: [level[key]] for key in level}})
                    listed[with_dials(entry.shown_as, level)] = [one_level]
            known |= listed
            chosen = choose("method", methods, [*listed, *names, *known])
            settings["methods"] = [entry for label in chosen for entry in known[label]]
        if replicates is not None:
            settings["replicates"] = replicates
        return Study(**settings)


def split_names(text: str, known: Collection[str] = ()) -> list[str]:
    """Split text at its commas, except those inside a known name."""
    names, pieces = list[str](), text.split(",")
    while pieces:
        ends = [end for end in range(1, len(pieces) + 1) if ",".join(pieces[:end]).strip() in known]
        end = max(ends, default=1)
        names += filter(None, [",".join(pieces[:end]).strip()])
        del pieces[:end]
    return names


def choose(kind: str, names: str | Sequence[str], known: Collection[str]) -> list[str]:
    """Check a list of names, or text that `split_names` splits, against the known ones."""
    chosen = split_names(names, known) if isinstance(names, str) else list(names)
    for name in chosen or [""]:
        if name not in known:
            raise unknown(kind, name, known)
    return chosen


def with_dials(name: str, dials: dict[str, Any]) -> str:
    """Make a readable name, such as ``actg confounding=2``."""
    shown = {key: f"{value:.12g}" if isinstance(value, float) else value for key, value in dials.items()}
    return " ".join([name, *(f"{key}={value}" for key, value in shown.items())])


def load_study(study: str | Path | Study) -> tuple[Study, Path]:
    """Read a built-in study or a TOML file. Also returns the folder that holds its drop-in plugins."""
    if isinstance(study, Study):
        return study, Path()
    if not isinstance(study, str | Path):
        raise InputError(f"A study is a name, a TOML file or sb.Study(...), not a {type(study).__name__}.")
    path = Path(study)
    if isinstance(study, str) and study in STUDIES:
        path, project = STUDIES[study], Path()
    elif path.is_file() or path.suffix or len(path.parts) > 1:
        project = path.parent
    else:
        raise unknown("study", study, [*STUDIES, *(file.name for file in Path().glob("*.toml"))])
    settings = read_toml(path)
    try:
        return Study(**{"name": path.stem, **settings}), project
    except InputError as error:
        raise InputError(f"{study}: {error}") from None
