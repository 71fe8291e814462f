"""Predicted against true effects."""

from __future__ import annotations

import numpy as np

from survite_bench.render.document import Block, Fixed, PageOnly
from survite_bench.report.legend import Legend
from survite_bench.report.ranking import Ranking

# Scatter plots are the slowest part of a page, so it has about this many.
_PANELS = 12


def illustrated(ranking: Ranking) -> dict[str, str]:
    """The scenarios that have examples of some method's predictions, the ranked first, with their groups."""
    scores, examples = ranking.scores, ranking.scores.record.examples
    present = set(examples.loc[examples["method"].isin(scores.kept), "scenario"])
    scenarios = [scores.manifest.scenarios[each] for each in np.argsort(~ranking.metric.used, kind="stable")]
    return {each.name: each.group for each in scenarios if each.name in present}


def section(ranking: Ranking, legend: Legend) -> list[Block]:
    """The first few scenarios, one a sweep, for the focus and then the best rows."""
    groups = illustrated(ranking)
    firsts = list({groups[name]: name for name in reversed(groups)}.values())
    shown = sorted(firsts, key=list(groups).index)[: max(1, _PANELS // max(len(legend.records), 3))]
    if not shown:
        return []
    from survite_bench.render import style
    from survite_bench.report import figures

    labels = legend.focus_first(label for label in ranking.methods if label not in ranking.scores.twins)
    caption = (
        "Each point is a test patient of the first replicate. A perfect method lies on the diagonal. "
        "survite-bench figure --kind effects draws any scenario and methods."
    )
    drawn = {name: figures.effects(legend, name, labels, _PANELS) for name in shown}
    pictures = [
        style.picture(figure, f"effects-{number}", f"Effects in {name}", caption)
        for number, (name, figure) in enumerate(drawn.items(), start=1)
    ]
    return [PageOnly([Fixed(pictures)])]
