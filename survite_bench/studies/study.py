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

from survite_bench.competing import How
from survite_bench.core.config import Config, read_toml
from survite_bench.core.errors import InputError, unknown
from survite_bench.core.estimands import EstimandField
from survite_bench.core.names import split_names
from survite_bench.plugins.builtin import OWN_METHODS
from survite_bench.studies.builtin import STUDIES, titled, without_version
from survite_bench.studies.record import REFERENCES, MethodRecord, Unit

MAX_CELLS = 1_000_000
TUNING_TRIALS = 8
REFERENCE_METHOD = "reference method"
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
    `tuning_trials` replaces the study's budget for this entry. `competing` names its adapter for competing
    risks. With `candidates`, which are other entries' labels, `name` is a selector that mixes them.
    """

    name: Name
    label: Name | None = None
    params: Annotated[dict[str, Any], BeforeValidator(_recordable)] = Field(default_factory=dict)
    sweep: Annotated[dict[str, Levels], BeforeValidator(_recordable)] = Field(default_factory=dict)
    tuning_trials: Annotated[NonNegativeInt, _NUMBER] | None = None
    withhold_prior: bool = False
    impose_prior: bool = False
    competing: How | None = None
    candidates: list[Name] = Field(default_factory=list)

    @property
    def shown_as(self) -> str:
        """Its label, or the label that the rows of its sweep share."""
        marks = {
            "_tuned": self.tuning_trials,
            f"_{self.competing}": self.competing,
            "_no_prior": self.withhold_prior,
            "+impose_prior": self.impose_prior,
        }
        return self.label or self.name + "".join(mark for mark, is_set in marks.items() if is_set)


class Scenario(_Swept):
    """A data set with its dials. Besides dials, `sweep` may hold the estimand's ``horizon``.

    An estimand that is given by its kind alone is held with a horizon of 1, and `own_horizon` is set.
    """

    dataset: Name
    name: Name | None = None
    estimand: EstimandField | None = None
    own_horizon: bool = False
    tags: dict[Name, Name] = Field(default_factory=dict)

    @model_validator(mode="before")
    @classmethod
    def _estimand_needs_no_horizon(cls, settings: Any) -> Any:
        match settings:
            case {"estimand": {"kind": str(kind), **rest}} if kind != "mean" and not rest:
                key = "horizon" if kind in ("rmst", "time_lost") else "time"
                return settings | {"estimand": {"kind": kind, key: 1}, "own_horizon": True}
        return settings

    @property
    def group(self) -> str:
        """The name that its levels share."""
        return self.name or with_dials(self.dataset, self.params)


def _with_shared(scenario: Any, shared: dict[str, Any]) -> Any:
    """A scenario with the study's dials, sweep and estimand, which replace its own."""
    if not isinstance(scenario, dict):
        return scenario
    dials = _Swept(**{key: shared[key] for key in shared.keys() - {"estimand"}})
    own = _Swept(**{key: scenario[key] for key in scenario.keys() & {"params", "sweep"}})
    params, sweep = (
        {key: value for key, value in part.items() if key not in dials.params | dials.sweep}
        for part in (own.params, own.sweep)
    )
    return scenario | shared | {"params": params | dials.params, "sweep": sweep | dials.sweep}


def _as_entry(value: Any) -> Any:
    return {"name": value} if isinstance(value, str) else value


Entry = Annotated[MethodEntry, BeforeValidator(_as_entry)]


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
    extends: str | None = None
    methods: list[Entry] = Field(min_length=1)
    pools: dict[Name, Annotated[list[Entry], Field(min_length=1)]] = Field(default_factory=dict)
    reference: Entry | None = None
    scenarios: list[Scenario] = Field(alias="scenario", min_length=1)

    @model_validator(mode="before")
    @classmethod
    def _inherited(cls, settings: dict[str, Any]) -> dict[str, Any]:
        """Join the study that this one extends, and give every scenario what is set for them all."""
        settings = {"scenario" if key == "scenarios" else key: value for key, value in settings.items()}
        if isinstance(base := settings.get("extends"), str):
            if (name := without_version(base)) not in STUDIES:
                raise unknown("study to extend:", base, STUDIES)
            inherited: dict[str, Any] = read_toml(STUDIES[name]) | {"version": None, "description": ""}
            for key in ("methods", "scenario", "metrics"):
                if isinstance(added := settings.get(key), list):
                    first = list(map(_as_entry, inherited.get(key, [])))
                    new = [each for each in added if _as_entry(each) not in first]
                    settings[key] = [*inherited.get(key, []), *new]
            settings = inherited | settings | {"extends": titled(name)}
        shared = {key: settings.pop(key) for key in settings.keys() & {"params", "sweep", "estimand"}}
        if shared and isinstance(settings.get("scenario"), list):
            settings["scenario"] = [_with_shared(each, shared) for each in settings["scenario"]]
        return settings

    @model_validator(mode="after")
    def _runnable(self) -> Self:
        fitted = [*self.methods, *itertools.chain(*self.pools.values())]
        levels, rows = (sum(each.level_count for each in part) for part in (self.scenarios, fitted))
        if (cells := levels * self.replicates * rows) > MAX_CELLS:
            raise InputError(f"The study has {cells:,} cells, and the limit is {MAX_CELLS:,}. Split it.")
        labels = [row.label for row in (*self.rows(), *self.pooled())]
        sweeps = [entry.shown_as for entry in self.methods if entry.level_count > 1]
        for label, count in (Counter(labels) | Counter(sweeps)).items():
            if label in REFERENCES:
                raise InputError(f"{label!r} is a reference row of the tables. Choose another label.")
            if count > 1:
                raise InputError(f"{count} methods are labelled {label!r}. Give each its own `label`.")
        for row in self.rows():
            if row.is_selector and (row.params or row.tuning_trials or row.withhold_prior or row.competing):
                raise InputError(f"The selector {row.label!r} takes no parameters, budget or adapter.")
        for row in [row for row in self.pooled() if row.impose_prior or row.is_selector]:
            raise InputError(f"A candidate may be neither a selector nor clipped, unlike {row.label!r}.")
        return self

    @property
    def size(self) -> tuple[int, int]:
        """How many scenarios and replicates a whole run has."""
        return sum(each.level_count for each in self.scenarios) * (len(self.pools) or 1), self.replicates

    def rows(self) -> list[MethodRecord]:
        """List the leaderboard's rows: one for each method entry, or for each level of its sweep."""
        return [row for entry in self.methods for row in self._rows(entry, selects=bool(self.pools))]

    def pool(self, name: str) -> list[MethodRecord]:
        """List a pool's candidates. None is given the validation rows, on which selectors then judge it."""
        rows = [row for entry in self.pools[name] for row in self._rows(entry)]
        return [row.model_copy(update={"withhold_validation": True}) for row in rows]

    def pooled(self) -> list[MethodRecord]:
        """List what is fitted only for selectors: each candidate of a pool once, and the reference last."""
        rows = [row for name in self.pools for row in self.pool(name)]
        for row in self._rows(self.reference)[:1] if self.reference else ():
            rows.append(row.model_copy(update={"label": REFERENCE_METHOD, "withhold_validation": True}))
        return list({row.model_dump_json(): row for row in rows}.values())

    def _rows(self, entry: MethodEntry, selects: bool = False) -> list[MethodRecord]:
        is_selector = selects or bool(entry.candidates)
        as_given = {"name", "withhold_prior", "impose_prior", "competing", "candidates"}
        default_budget = 0 if is_selector else self.tuning_trials
        return [
            MethodRecord(
                label=with_dials(entry.shown_as, level),
                params=entry.params | level,
                own=entry.name in OWN_METHODS,
                tuning_trials=default_budget if entry.tuning_trials is None else entry.tuning_trials,
                group=entry.shown_as,
                sweep=level,
                is_selector=is_selector,
                **entry.model_dump(include=as_given),
            )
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
        must be one of the `installed` methods, or ``NAME_tuned`` for one with the study's largest budget,
        which is `TUNING_TRIALS` if it tunes nothing.
        """
        settings: dict[str, Any] = {} if replicates is None else {"replicates": replicates}
        if methods is not None:
            names = list(methods if installed is None else installed)
            known: dict[str, list[Any]] = {name: [name] for name in names}
            budget = max(entry.tuning_trials or 0 for entry in self.methods) or TUNING_TRIALS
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
        return self.changed(**settings)

    def changed(self, **settings: Any) -> Study:
        """Make the study with other settings. What it has inherited is not added again."""
        settings["extends"] = None
        return Study(**dict(self) | settings).model_copy(update={"extends": self.extends})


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
    if isinstance(study, str) and (name := without_version(study)) in STUDIES:
        path, project = STUDIES[name], Path()
    elif path.is_file() or path.suffix or len(path.parts) > 1:
        project = path.parent
    else:
        raise unknown("study", study, [*STUDIES, *(file.name for file in Path().glob("*.toml"))])
    settings = read_toml(path)
    if path not in STUDIES.values():
        # An edited copy of a built-in study must not be cited by that study's version.
        settings.pop("version", None)
    try:
        return Study(**{"name": path.stem, **settings}), project
    except InputError as error:
        raise InputError(f"{study}: {error}") from None
