"""What each method and scenario is, and how closely simulations resemble their cohorts."""

from typing import Any

import numpy as np
import pandas as pd

from survite_bench.competing import ADAPTERS
from survite_bench.plugins.builtin import DATASETS, METHODS
from survite_bench.render.document import Block, Details, PageOnly, folded
from survite_bench.render.table import Column
from survite_bench.render.text import counted, fixed, joined, percent, significant, whole
from survite_bench.report.legend import Legend
from survite_bench.report.scores import ScoreArray
from survite_bench.report.sweeps import as_settings
from survite_bench.studies.record import MethodRecord, ScenarioRecord

_OPEN_ROWS = 16
_PROFILE = {
    "train_rows": ("Training rows", whole),
    "test_rows": ("Test rows", whole),
    "covariates": ("Covariates", whole),
    "treated_share": ("Treated", percent),
    "censored_share": ("Censored", percent),
    "poor_overlap_share": ("Poor overlap", percent),
    "effect_mean": ("Mean effect", significant),
    "effect_sd": ("Effect SD", significant),
    "covered_share": ("Covered by rules", percent),
    "prior_coverage": ("Prior coverage", percent),
    "prior_error": ("Prior error", percent),
}
_FACTS = {
    "treated_share": ("Treated", percent),
    "censored_share": ("Censored", percent),
    "concordance": ("Concordance", fixed(2)),
}
_TEACHER = " A teacher is a model that was fitted to a real cohort, and then serves as the truth."
_SIDES, _ARMS = ("real", "simulated"), ("control", "treated")


def listing(legend: Legend, name: str, title: str, rows: list[dict[str, Any]], note: str = "") -> Details:
    """A folded table of words, without its empty columns. The plugins' summaries lose their markup."""
    frame = pd.DataFrame(rows).map(lambda value: str(value).replace("``", ""))
    columns = [
        legend.column() if key == "method" else Column.text(key, key.capitalize().replace("_", " "))
        for key in frame
        if frame[key].any()
    ]
    return folded(legend.table(name, title, frame, columns, note))


def section(legend: Legend) -> list[Block]:
    """Tables of the methods, the scenarios and their data."""
    scores = legend.scores
    kinds = {each.estimand.kind for each in scores.manifest.scenarios}
    methods = [
        {
            "method": each.label,
            "summary": _summary(each),
            "competing_event": ADAPTERS.get(each.adapter, each.adapter),
            "mean_definition": (each.mean_definition.rstrip(".") or "not recorded") * ("mean" in kinds),
            "plugin": f"{each.name}, version {each.version}",
        }
        for each in legend.records.values()
    ]
    given = [{k: v for k, v in each.params.items() if v is not None} for each in scores.manifest.scenarios]
    shared = {key: value for key, value in given[0].items() if all(e.get(key) == value for e in given)}
    scenarios = [
        {
            "scenario": each.name,
            "summary": each.summary or DATASETS.get(each.dataset, ("", ""))[1],
            "estimand": each.estimand,
            "generator": f"{each.dataset}, version {each.version}",
            "parameters": as_settings({key: value for key, value in params.items() if key not in shared}),
        }
        for each, params in zip(scores.manifest.scenarios, given, strict=True)
    ]
    profiles = scores.profiles.filter(_PROFILE).dropna(axis=1, how="all")
    columns = [Column.text("scenario", "Scenario"), *(Column(key, *_PROFILE[key]) for key in profiles)]
    note = (
        "Means over replicates. Poor overlap is the share of patients whose true propensity is outside 0.1 "
        "to 0.9. Effects are in the estimand's unit."
    )
    data = legend.table("profiles", "The data", profiles.rename_axis("scenario").reset_index(), columns, note)
    note = "A positive effect means that treatment helps."
    note += " RMST(h) is the mean survival time up to the horizon h." * ("rmst" in kinds)
    note += _TEACHER * any("teacher" in each.tags for each in scores.manifest.scenarios)
    note += f" Every scenario has {as_settings(shared)}." * bool(shared)
    pools = {each.tags.get("pool"): each.pool for each in scores.manifest.scenarios if each.pool}
    large: list[Block] = [listing(legend, "about-scenarios", "The scenarios", scenarios, note), folded(data)]
    return [
        listing(legend, "about-methods", "The methods", methods),
        *(f"The pool “{name}” holds {joined(labels)}." for name, labels in pools.items()),
        *(large if len(scenarios) <= 3 * _OPEN_ROWS else [PageOnly(large)]),
    ]


def _summary(method: MethodRecord) -> str:
    parts = [
        (method.summary or METHODS.get(method.name, ("", f"The plugin {method.name}"))[1]).rstrip("."),
        f"With {as_settings(method.params)}" * bool(method.params),
        f"Tuned, with a budget of {counted(method.tuning_trials, 'trial')}" * bool(method.tuning_trials),
        f"Its candidates are {joined(method.candidates)}" * bool(method.candidates),
        "Fitted without the rules" * method.withhold_prior,
        "Predictions are clipped to the rules" * method.impose_prior,
    ]
    return ". ".join(filter(None, parts)) + "."


def imitations(scores: ScoreArray) -> list[ScenarioRecord]:
    """The scenarios that record their resemblance to a cohort, those with the cohort's own effect first."""
    every = scores.manifest.scenarios
    found = [each for each in every if each.resemblance and each.pool == every[0].pool]
    return sorted(found, key=lambda each: each.tags.get("effect") != "as fitted")


def resemblance(legend: Legend) -> list[Block]:
    """Curves by arm, and the shares and concordance, real beside simulated."""
    if not (scenarios := imitations(legend.scores)):
        return []
    from survite_bench.render import style
    from survite_bench.report import figures

    rows = []
    for scenario in scenarios:
        found = scenario.resemblance or {}
        real, simulated = (np.array([found[side][arm] for arm in _ARMS], float) for side in _SIDES)
        control, treated = np.fmax.reduce(np.abs(real - simulated), axis=1)
        row = {"scenario": scenario.name, "control_gap": control, "treated_gap": treated}
        rows.append(row | {f"{side}_{key}": found[side][key] for key in _FACTS for side in _SIDES})
    columns = [
        Column.text("scenario", "Scenario"),
        *(Column(f"{arm}_gap", f"Gap, {arm}", fixed(3)) for arm in _ARMS),
    ]
    columns += [
        Column(f"{side}_{key}", f"{title}, {side}", form)
        for key, (title, form) in _FACTS.items()
        for side in _SIDES
    ]
    note = (
        "A gap is the largest distance between an arm's real and simulated survival. Concordance is that of "
        "the teacher's risk score, on real patients whom it did not see and on simulated ones."
    )
    table = legend.table("resemblance", "Cohorts beside their simulations", pd.DataFrame(rows), columns, note)
    caption = "Where dials set the effect, the treated curve departs from the real one by design."
    picture = style.picture(figures.resemblance(scenarios, legend), "resemblance", "Survival by arm", caption)
    return [picture, table] if len(rows) <= _OPEN_ROWS else [PageOnly([picture]), folded(table)]
