"""Predicted against true effects."""

import numpy as np

from survite_bench.render.document import Block, Fixed, PageOnly
from survite_bench.report.legend import Legend
from survite_bench.report.ranking import Ranking

# Scatter plots are the slowest part of a page, so it has at most this many.
_PANELS = 12


def illustrated(ranking: Ranking) -> list[str]:
    """The scenarios that have examples of some method's predictions, the ranked first."""
    scores, examples = ranking.scores, ranking.scores.record.examples
    present = set(examples.loc[examples["method"].isin(scores.kept), "scenario"])
    scenarios = [scores.scenarios[each] for each in np.argsort(~ranking.metric.used, kind="stable")]
    return [name for name in scenarios if name in present]


def section(ranking: Ranking, legend: Legend) -> list[Block]:
    """The first scenario, for the focus and then the best rows."""
    if not (scenarios := illustrated(ranking)):
        return []
    from survite_bench.render import style
    from survite_bench.report import figures

    labels = legend.focus_first(label for label in ranking.methods if label not in ranking.scores.twins)
    caption = (
        "Each point is a test patient of the first replicate. A perfect method lies on the diagonal. "
        "survite-bench figure --kind effects draws any scenario and methods."
    )
    figure = figures.effects(legend, scenarios[0], labels, _PANELS)
    return [PageOnly([Fixed([style.picture(figure, "effects-1", f"Effects in {scenarios[0]}", caption)])])]
