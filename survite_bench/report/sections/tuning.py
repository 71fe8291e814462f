"""What tuning tried and chose, and what it gained."""

from __future__ import annotations

import json
from dataclasses import replace

import pandas as pd

from survite_bench.render.document import Block, Details
from survite_bench.render.table import Column, Table
from survite_bench.render.text import percent, significant, whole
from survite_bench.report.legend import Legend
from survite_bench.report.ranking import Ranking
from survite_bench.report.sweeps import as_text

_SETTINGS_A_METHOD = 3


def section(ranking: Ranking, legend: Legend) -> list[Block]:
    """Each tuned row against its untuned twin, and the settings that counted most."""
    metric, scores = ranking.metric, ranking.scores
    trials = dict(iter(scores.record.tuning.groupby("method", observed=True)))
    rows, settings = [], []
    for label in [label for label in ranking.methods if scores.records[label].tuning_trials]:
        row = {"method": label, "tuning_trials": scores.records[label].tuning_trials}
        if {label, twin := scores.untuned.get(label, "")} <= set(ranking.ranked):
            row |= ranking.against(label, [twin]).iloc[0].to_dict()
        if (own := trials.get(label)) is not None:
            cells = (own["trial"] == 0).sum()
            # Before candidates were averaged, the chosen one had all the weight.
            weights = (
                own.get("weight", own["chosen"]).astype(float).fillna(own["chosen"].astype(float)) / cells
            )
            row |= {"tried": len(own) / cells, "kept": weights[own["trial"] == 0].sum()}
            row["failed"] = own["loss"].isna().mean()
            shares = weights.groupby(own["params"].astype(str).where(own["trial"] > 0, "{}")).sum()
            settings += [
                (label, share, _spelt(e)) for e, share in shares.nlargest(_SETTINGS_A_METHOD).items() if share
            ]
        rows.append(row)
    if not rows:
        return []
    frame = pd.DataFrame(rows)
    columns = [
        legend.column(),
        *metric.test_columns(),
        Column("tuning_trials", "Budget", whole),
        Column("tried", "Candidates tried", lambda mean: significant(mean, 2).removesuffix(".0")),
        Column("kept", "Weight of its own settings", percent),
        Column("failed", "Trials failed", percent),
    ]
    note = (
        f"A {metric.gap} is of {metric.noun} against the same method untuned. The rest are means over cells."
    )
    blocks: list[Block] = [
        _table(legend, "tuning", "Tuned rows", frame, [e for e in columns if e.key in frame], note)
    ]
    if settings:
        columns = [
            legend.column(),
            Column("share", "Mean weight", percent),
            Column.text("settings", "Settings"),
        ]
        frame, title = (
            pd.DataFrame(settings, columns=["method", "share", "settings"]),
            "The settings that counted most",
        )
        blocks.append(Details(title, [_table(legend, "tuning-winners", title, frame, columns)]))
    return blocks


def _table(
    legend: Legend, name: str, title: str, frame: pd.DataFrame, columns: list[Column], note: str = ""
) -> Table:
    """A tuned row is shown here whenever its untuned twin is."""
    tags = [legend.tags([legend.scores.untuned.get(label, label)]) for label in frame["method"]]
    return replace(legend.table(name, title, frame, columns, note), tags=tags)


def _spelt(params: str) -> str:
    settings = json.loads(params).items()
    spelt = [
        f"{key} = {f'{value:.3g}' if isinstance(value, float) else as_text(value)}" for key, value in settings
    ]
    return ", ".join(spelt) or "its own settings"
