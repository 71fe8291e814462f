"""Someone else's claims and figures, beside this run's."""

from dataclasses import replace
from importlib.resources import files

import numpy as np
import pandas as pd

from survite_bench.render.document import Banner, Block, folded
from survite_bench.render.dots import Dot, Dots
from survite_bench.render.table import Column, Table
from survite_bench.render.text import counted, fixed, p_value, whole
from survite_bench.report import claims, statistics
from survite_bench.report.claims import Context
from survite_bench.report.legend import Legend
from survite_bench.report.pooling import ratio


def figure(tests: pd.DataFrame, context: Context) -> Dots:
    """Each claim's method against its strongest rival, on the metric that judges."""
    metric, title = next(iter(context.metrics.items()))
    tests, rows = tests[tests["metric"] == metric].dropna(subset="ratio"), []
    for claim, part in tests.groupby("claim", sort=False):
        rows.append(Dot(claim))
        for _, case in part.groupby(["variant", "scenario"], sort=False):
            worst = case.loc[case["ratio"].idxmax()]
            label, ends = f"{worst['variant']}, {worst['estimand']}", worst[["ratio", "low", "high"]]
            dot = Dot(label, *ends)
            rows.append(replace(dot, text=ratio(dot.value), filled=worst["outcome"] != "undecided"))
    caption = (
        "Each claim's method against its strongest rival, with 95% intervals. A hollow point is undecided, "
        f"after the correction for testing many. {context.notes[0]}"
    )
    return Dots("main", f"Ratio of {title} (below 1 favours the claim)", caption, rows, True, 1.0)


def section(context: Context, legend: Legend, tests: pd.DataFrame | None) -> list[Block]:
    """The tests of the claims, if there are any, and the published figures."""
    blocks: list[Block] = [*context.notes, *([] if tests is None else _claims(context, legend, tests))]
    if context.by_method:
        blocks += [_by_method(context, legend, position) for position in range(len(legend.scores.scenarios))]
    if context.by_scenario:
        return blocks + _by_scenario(context, legend) if not legend.scores.judged.all() else []
    return blocks


def _claims(context: Context, legend: Legend, tests: pd.DataFrame) -> list[Block]:
    keys = ["claim", "variant", "estimand"]
    cases = claims.judged(tests).groupby([*keys, "scenario"], sort=False)["outcome"].agg(list)
    frame = pd.DataFrame(cases.tolist(), cases.index, list(context.metrics)).reset_index()
    columns = [Column.text(key, key.capitalize()) for key in keys]
    columns += [Column.text(name, title) for name, title in context.metrics.items()]
    note = "A claim holds if all its comparisons are decided for it, and is contradicted if one is against."
    outcomes = legend.table("claims", f"The claims of {context.title}", frame, columns, note)
    columns = [legend.column(), legend.column("rival", "Rival"), Column.text("outcome", "Outcome")]
    columns += [Column.text("estimand", "Estimand"), Column.text("metric", "Metric")]
    columns += [Column("ratio", "Ratio (95% interval)", ratio, ("low", "high"))]
    columns += [Column("p_adjusted", "Corrected p", p_value)]
    frame, note = tests.dropna(subset="ratio"), "Paired by replicate. Each variant's tests are one family."
    return [outcomes, folded(legend.table("claims-tests", "The comparisons", frame, columns, note))]


def _by_method(context: Context, legend: Legend, position: int) -> Table:
    """The published figures stand beside the rows of the first variant, or alone if the run lacks them."""
    scores = legend.scores
    labels = next(iter(claims.variants(scores, context).values()))
    published = pd.DataFrame(context.by_method).rename(index=labels).add_prefix("published_")
    frame = published.reindex(dict.fromkeys([*published.index, *scores.rows]))
    columns = [legend.column()]
    for name, title in context.metrics.items():
        ours = statistics.arithmetic(scores.complete(scores.values(name))[:, position])
        keys = [name, f"{name}_low", f"{name}_high"]
        frame[keys] = pd.DataFrame(np.transpose(ours), scores.rows, keys)
        if name in context.by_method:
            columns.append(Column(f"published_{name}", f"Published {title}", fixed(2), missing=""))
        columns.append(Column(name, f"Our {title}", fixed(1), (f"{name}_low", f"{name}_high")))
    caption = f"{context.title} beside ours for {scores.manifest.scenarios[position].estimand}"
    note = "Ours are means over replicates, with 95% intervals."
    return legend.table(
        f"published-{position + 1}", caption, frame.reset_index(names="method"), columns, note
    )


def _by_scenario(context: Context, legend: Legend) -> list[Block]:
    """How often each method is below their best, then every cell."""
    scores, ((metric, title),) = legend.scores, context.metrics.items()
    with (files("survite_bench") / context.by_scenario).open("rb") as file:
        theirs = pd.read_csv(file, index_col=context.dials).loc[:, context.first_column : context.last_column]
    scenarios = np.array(scores.manifest.scenarios)[~scores.judged]
    theirs = theirs.loc[[tuple(each.params[key] for key in context.dials) for each in scenarios]]
    best = theirs.min(axis=1).to_numpy()
    # Later replicates are not among their repeats, and a mean that lacks one is on other patients.
    ours = scores.values(metric)[:, ~scores.judged, : context.repeats].mean(axis=2)
    wins: Block = Banner(
        f"Their repeats are the first {context.repeats} replicates with seed 0, and this run lacks some. "
        "Its test patients differ from theirs, so the figures are not comparable and no wins are counted."
    )
    if scores.manifest.replicates >= context.repeats and scores.manifest.seed == 0:
        frame = pd.DataFrame({"method": scores.rows, "below_their_best": (ours < best).sum(axis=1)})
        frame["cells"] = (~np.isnan(ours)).sum(axis=1)
        frame["ratio"] = np.exp(statistics.logarithm(ours / best).mean(axis=1))
        columns = [legend.column(), Column("below_their_best", "Cells below their best", whole)]
        columns += [Column("cells", "Cells finished", whole), Column("ratio", "Ratio to their best", ratio)]
        note = f"Of {counted(len(best), 'cell')}. The ratio is a geometric mean. These are no tests."
        wins = legend.table("published-wins", "Against the best published method", frame, columns, note)
    own = pd.DataFrame(ours.T, theirs.index, scores.rows).add_prefix("our ")
    frame = pd.concat([theirs.min(axis=1).rename("their best"), own, theirs], axis=1)
    columns = [Column.text(dial, dial.capitalize()) for dial in context.dials]
    columns += [Column(key, key, fixed(4)) for key in frame]
    return [wins, folded(legend.table("published-cells", f"{title}, by cell", frame.reset_index(), columns))]
