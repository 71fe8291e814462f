"""What a report holds. This is the one place that picks its metrics, its opening and its sections."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import pandas as pd

from survite_bench.core.errors import InputError, unknown
from survite_bench.render.document import (
    Banner,
    Block,
    Bullets,
    Comparison,
    Controls,
    Document,
    Findings,
    Fixed,
    Section,
    Switch,
)
from survite_bench.render.text import counted
from survite_bench.report import claims, comparison, findings, wording
from survite_bench.report.legend import Legend
from survite_bench.report.pooling import PooledMetric
from survite_bench.report.ranking import Ranking
from survite_bench.report.sections import (
    context,
    descriptions,
    effects,
    provenance,
    standings,
    sweeps,
    tuning,
    where,
)
from survite_bench.report.sweeps import find_sweeps, main_sweeps

# The first screen has at most this many sentences.
SENTENCES = 4


class View(NamedTuple):
    """One metric's ranking, what it shows, and its sentences: those of the first screen, and the rest."""

    ranking: Ranking
    found: findings.Standings | None
    answer: list[str]
    details: list[str]


class Contents:
    """A report on one metric.

    Attributes
    ----------
    ranking : Ranking
    sweeps : list of Sweep
        Every swept setting. `question` has those that the study is about, if it is about any.
    """

    def __init__(self, legend: Legend, metric: str | None) -> None:
        self.scores, self.legend = legend.scores, legend
        self.ranking = self.ranking_on(metric)
        self.sweeps = find_sweeps(self.scores, legend, self.ranking.metric.record)
        self._context = claims.read_context(self.scores.manifest.context)

    def ranking_on(self, name: str | None) -> Ranking:
        """Rank on a metric that the user named, or else the default."""
        scores = self.scores
        if name is not None and name not in scores.metrics:
            raise unknown("metric", name, scores.metrics)
        if name not in (None, scores.headline) and scores.ok.any() and pd.isna(scores.values(name)).all():
            raise InputError(f"No cell of this run has a value of {name!r}.")
        return Ranking(PooledMetric(scores, scores.metrics[name or scores.headline]))

    @cached_property
    def _claims(self) -> pd.DataFrame | None:
        return (
            claims.comparisons(self.scores, self._context) if self._context and self._context.claims else None
        )

    @property
    def _about_claims(self) -> bool:
        tested = self._claims is not None and (self._claims["outcome"] != "not tested").any()
        return tested and self.ranking.metric.name == self.scores.headline and not self.ranking.focus

    @cached_property
    def question(self) -> list[sweeps.Sweep]:
        """The sweeps that the report opens with."""
        return main_sweeps(self.sweeps) if self.ranking.ranked and not self._about_claims else []

    @cached_property
    def main(self) -> View:
        """The report's own metric. It answers the study's question, where that is not who leads."""
        answer = [each for sweep in self.question for each in wording.trend(sweep, findings.trend(sweep))]
        answer[1:1] = wording.untested(self.question[0].metric) if answer else []
        if self._about_claims and self._context:
            answer = wording.claims(claims.judged(self._claims), self._context.metrics)
        return self._view(self.ranking, answer)

    def _view(self, ranking: Ranking, question: Sequence[str] = ()) -> View:
        found = findings.Standings(ranking) if ranking.ranked else None
        opening = [*wording.focus(ranking, found)[:2], *question] if question else []
        sentences = list(dict.fromkeys([*opening, *wording.standings(ranking, found)]))
        count = min(SENTENCES, len(opening) or SENTENCES)
        caveats = wording.caveats(ranking, found) if self.scores.finished else ()
        details = [*sentences[count:], *(each for each in caveats if each not in sentences)]
        return View(ranking, found, sentences[:count], details)

    def document(self, files: Sequence[str]) -> Document:
        """The whole report, with links to those of the run's `files` that lie beside it."""
        scores, legend, ranking, manifest = self.scores, self.legend, self.ranking, self.scores.manifest
        others = [
            PooledMetric(scores, each) for each in scores.metrics.values() if each.name != ranking.metric.name
        ]
        views = [self.main, *(self._view(Ranking(each)) for each in others if each.used.any())]
        rankings = [each.ranking for each in views]

        def switched(
            title: str, blocks: Callable[[View], Sequence[Block]], count: int | None = None
        ) -> Section:
            made = {view.ranking.metric.name: blocks(view) for view in views[:count]}
            return Section(title, [Switch(made)] if any(made.values()) else [])

        first = [*ranking.focus, *(label for label in ranking.methods if label not in scores.twins)][0]
        rival = next(e for e in [*ranking.methods, scores.baseline] if e != first and e not in scores.twins)
        published = self._context and context.section(self._context, legend, self._claims)
        sections = [
            switched("Verdict", self._opening),
            switched("Against each rival", lambda view: standings.rivals(view.ranking, legend)),
            switched("Leaderboard", lambda view: [standings.leaderboard(view.ranking, legend)]),
            switched("Notes", lambda e: [Bullets(e.details, legend.named_in(e.details))] * bool(e.details)),
            switched("Wins and failures", lambda view: where.section(view.ranking, legend, view.found)),
            Section("Two methods", [Comparison(comparison.page_data(rankings, legend, (first, rival)))]),
            switched(self._context.title if self._context else "", lambda _: published or [], 1),
            Section("Sweeps", sweeps.section(self.sweeps, self.question, rankings)),
            switched("Tuning", lambda _: tuning.section(ranking, legend), 1),
            switched("Pairs", lambda _: standings.pairs(ranking, legend), 1),
            switched("Cost", lambda view: standings.cost(view.ranking, legend)),
            Section("Predicted effects", effects.section(ranking, legend)),
            Section("Methods and data", descriptions.section(legend)),
            Section("Resemblance", descriptions.resemblance(legend)),
            Section("Failures and warnings", provenance.failures(legend)),
            Section("Cite and reproduce", provenance.reproduce(legend, files)),
        ]
        twins = len(scores.twins)
        size = [counted(len(scores.kept) - twins, scores.kind), *[counted(twins, "tuned row")] * bool(twins)]
        size += [counted(len(scores.scenarios), "scenario"), counted(manifest.replicates, "replicate")]
        controls = Controls(
            {each.metric.name: each.metric.title for each in rankings},
            {label: legend.shown(label) for label in scores.kept},
            scores.twins,
        )
        subtitle = f"{manifest.description} {', '.join(size)}.".strip()
        return Document(f"Study: {manifest.title}", subtitle, sections, controls)

    def _opening(self, view: View) -> list[Block]:
        """The answer, and one figure."""
        if not self.scores.finished:
            return [Banner(f"{view.answer[0]} The scores below cover only the finished cells.")]
        answer, is_main = Findings(view.answer, self.legend.named_in(view.answer)), view is self.main
        if is_main and self._about_claims and self._context:
            return [answer, Fixed([context.figure(self._claims, self._context)])]
        if is_main and self.question:
            return [answer, Fixed([sweeps.main_figure(self.question[0])])]
        if view.found and (regimes := where.regimes(view.ranking, self.legend, tests=is_main)):
            return [answer, *regimes]
        figure = standings.figure(view.ranking, self.legend)
        return [answer, figure] if figure.rows else [answer]
