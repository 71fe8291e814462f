"""What tuning tried, and what it gained."""

from dataclasses import replace

import pandas as pd

from survite_bench.render.document import Block
from survite_bench.render.table import Column
from survite_bench.render.text import percent, significant, whole
from survite_bench.report.legend import Legend
from survite_bench.report.ranking import Ranking


def section(ranking: Ranking, legend: Legend) -> list[Block]:
    """Each tuned row against its untuned twin, with the candidates that were really tried."""
    metric, scores, rows = ranking.metric, ranking.scores, []
    trials = dict(iter(scores.record.tuning.groupby("method", observed=True)))
    for label in [label for label in ranking.methods if scores.records[label].tuning_trials]:
        row = {"method": label, "tuning_trials": scores.records[label].tuning_trials}
        if {label, twin := scores.untuned.get(label, "")} <= set(ranking.ranked):
            row |= ranking.against(label, [twin]).iloc[0].to_dict()
        if (own := trials.get(label)) is not None:
            # Formats 1 and 2 have no weights: the chosen candidate had them all.
            defaults = own[own["trial"] == 0].reindex(columns=["weight", "chosen"]).astype(float)
            row["kept"] = defaults["weight"].fillna(defaults["chosen"]).mean()
            row |= {"tried": len(own) / len(defaults), "failed": own["loss"].isna().mean()}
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
    note = f"A {metric.gap} is against the same method untuned. The run's tuning.csv has every candidate."
    table = legend.table("tuning", "Tuned rows", frame, [each for each in columns if each.key in frame], note)
    # A tuned row is shown here whenever its untuned twin is.
    return [replace(table, tags=[legend.tags([scores.untuned.get(e, e)]) for e in frame["method"]])]
