"""A run's results in Python, and its report on disk."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from pathlib import Path
from typing import TYPE_CHECKING

import pandas as pd
from rich.console import Group, RenderableType
from rich.text import Text

from survite_bench.core.errors import InputError, option, unknown
from survite_bench.io import write_csv
from survite_bench.io.folders import require_writable
from survite_bench.io.staging import staged
from survite_bench.render.table import Table
from survite_bench.render.text import one_line
from survite_bench.report import comparison, selection
from survite_bench.report.contents import Contents, pooled
from survite_bench.report.legend import Legend
from survite_bench.report.paper_table import paper_table
from survite_bench.report.scores import ScoreArray
from survite_bench.report.sections import provenance, resemblance, scenarios, standings
from survite_bench.report.sweeps import POOLED, Sweep
from survite_bench.studies.record import RunRecord

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class RunResult:
    """The scores of a run, with its rankings, tests, tables and figures on one metric.

    `survite_bench.run` and `survite_bench.load` return one. docs/reports.md describes the columns.

    Parameters
    ----------
    record : RunRecord
    metric : str, optional
        What to rank and test on. By default, ``relative_pehe``, or ``gain`` for real trials.

    Attributes
    ----------
    scores : DataFrame
        A row a cell, as in ``results.csv``.
    leaderboard : DataFrame
        A row a method: the ranked ones, best first, then the unranked, then the references.
    pairs : DataFrame
        A row for each pair of ranked methods, and for each of them against ``constant``, or against
        ``zero`` for real trials.
    folder : Path or None
        Where the report was last written.

    References
    ----------
    Holm, S. (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of
    Statistics 6, 65-70.

    Examples
    --------
    >>> import survite_bench as sb
    >>> result = sb.load("published:leaderboard").select(methods=["cox", "rsf"], metric="regret")
    >>> list(result.pairs.columns[:5])
    ['method', 'rival', 'difference', 'low', 'high']
    >>> "Forest &" in result.select(names={"rsf": "Forest"}).table().latex()
    True
    """

    def __init__(self, record: RunRecord, metric: str | None = None) -> None:
        self.record, self.scores = record, record.scores
        self.folder: Path | None = None
        self._scores = ScoreArray(selection.as_informed(record))
        self._legend = Legend(self._scores.manifest)
        self._contents = Contents(self._scores, self._legend, metric)
        self._ranking = self._contents.ranking
        self._rows: list[str] | None = None
        self.metric = self._ranking.metric.name
        self.leaderboard = self._ranking.leaderboard.copy()
        self.pairs = self._ranking.pairs.copy()

    def select(
        self,
        *,
        metric: str | None = None,
        methods: Sequence[str] | None = None,
        scenarios: Sequence[str] | None = None,
        names: Mapping[str, str] | None = None,
        maths: bool = False,
        highlight: str | None = None,
    ) -> RunResult:
        """Give the result on another metric, for part of the study, or dressed for a paper.

        Whatever is left out stays as it is. Everything is ranked and tested afresh, so choose the methods and
        scenarios before you see their scores.

        Parameters
        ----------
        methods, scenarios : list of str, optional
            In the order that `table` shows them. A sweep's name stands for all its levels. `methods` may
            include references.
        names : mapping, optional
            Display names, in tables and figures, for methods, scenarios, metrics and dials.
        maths : bool
            Whether ``$...$`` in those names is LaTeX mathematics. Otherwise every character stays text.
        highlight : str, optional
            The method that stands out.
        """
        manifest, old = self.record.manifest, self._legend
        of_method = {each.label: each.group for each in manifest.methods} | {
            each: each for each in manifest.references
        }
        of_scenario = {each.name: each.group for each in manifest.scenarios}
        rows = self._rows if methods is None else selection.chosen("method", methods, of_method)
        kept = (
            list(of_scenario) if scenarios is None else selection.chosen("scenario", scenarios, of_scenario)
        )
        known = [*of_method, *of_method.values(), *of_scenario, *of_scenario.values(), *self._scores.families]
        known += ["All", *self._scores.metrics, *(each.name for each in self._contents.sweeps)]
        for name in names or ():
            if name not in known:
                raise unknown("method, scenario, metric or dial", name, known)

        result = RunResult(
            selection.subset(self.record, rows or list(of_method), kept), metric or self.metric
        )
        if highlight is not None and highlight not in result._scores.methods:
            raise unknown("method to highlight", highlight, result._scores.methods)
        result._rows = rows
        result._legend.dress(
            old.names | dict(names or {}), maths or bool(old.maths), highlight or old.highlight
        )
        return result

    @property
    def verdict(self) -> list[str]:
        """The answer in plain sentences, most important first."""
        return [*self._contents.verdict.answer, *self._contents.verdict.details]

    @cached_property
    def by_scenario(self) -> pd.DataFrame:
        """A row for each scenario and method, with each metric's mean over replicates."""
        return scenarios.scores_by_scenario(self._ranking)

    @property
    def by_teacher(self) -> dict[str, pd.DataFrame]:
        """The leaderboard within each teacher's scenarios. It is empty with fewer than two teachers."""
        return {teacher: each.leaderboard.copy() for teacher, each in self._ranking.by_teacher.items()}

    def compare(self, method: str, rival: str) -> pd.DataFrame:
        """Compare two rows in each scenario: their scores, and their paired ratio or difference."""
        for label in (method, rival):
            if label not in self._scores.row:
                raise unknown("method", label, self._scores.rows)
        return comparison.by_scenario(self._ranking, method, rival)

    def predictions(self) -> pd.DataFrame:
        """Read every stored prediction, as ``scenario, replicate, method, row, prediction, truth``."""
        if self.record.predictions is None:
            raise InputError("This run was kept without its cells, so it has scores but no predictions.")
        return self.record.predictions()

    def sweep(self, dial: str | None = None, *, group: str | None = None) -> pd.DataFrame:
        """Give each method's score at each level of a setting, with the paired change from the first level.

        `dial` may be left out where only one is swept. `group` is the scenario or method that was swept;
        without it, scenarios that sweep the dial alike are pooled.
        """
        return self._sweep(dial, group).curves.copy()

    def table(self, metric: str | Sequence[str] | None = None, *, transpose: bool = False) -> Table:
        """Tabulate methods by scenarios for a paper, as mean ± standard error with the best in bold.

        `metric` may name several, and `transpose` puts the scenarios on the rows. The table has ``latex()``,
        ``markdown()`` and ``save(path)``, and its ``frame`` holds the unrounded numbers.
        """
        names = [metric] if isinstance(metric, str) else list(metric or [self.metric])
        metrics = [pooled(self._scores, name) for name in dict.fromkeys(names)]
        if not self._scores.judged.any():
            raise InputError("These scenarios are only context for published figures. Choose others.")
        rows = (
            self._rows or (self if names[0] == self.metric else self.select(metric=names[0]))._ranking.methods
        )
        return paper_table(metrics, self._legend, rows, transpose)

    def plot_leaderboard(self) -> Figure:
        """Draw each method's score, with its interval."""
        from survite_bench.report import figures

        return figures.leaderboard(self._ranking, self._legend)

    def plot_pairs(self) -> Figure:
        """Draw the ratio or difference for every pair of ranked methods."""
        from survite_bench.report import matrices

        return matrices.pairs(self._ranking, self._legend)

    def plot_heatmap(self) -> Figure:
        """Draw the score for each scenario and method."""
        from survite_bench.report import matrices

        return matrices.heatmap(self._ranking, self._legend)

    def plot_cost(self) -> Figure:
        """Draw the score against the time of a fit."""
        from survite_bench.report import figures

        if figures.timed(self._ranking).empty:
            raise InputError("No ranked method of this run was timed on this kind of machine.")
        return figures.cost(self._ranking, self._legend)

    def plot_effects(self, scenario: str | None = None) -> Figure:
        """Draw predicted against true effects in a scenario, by default the first."""
        from survite_bench.report import figures

        if self.record.manifest.real_outcomes:
            raise InputError("Real trials have no true effects to plot the predictions against.")
        available = scenarios.illustrated(self._ranking)
        if not available:
            raise InputError("This run kept no predictions to plot.")
        if scenario is not None and scenario not in available:
            raise unknown("scenario", scenario, available)
        return figures.effects(self._ranking, self._legend, scenario or available[0])

    def plot_resemblance(self) -> Figure:
        """Draw each real cohort's survival by arm, under that of its simulations."""
        from survite_bench.report import figures

        if not (found := resemblance.imitations(self._scores)):
            raise InputError("No scenario of this run imitates a real cohort.")
        return figures.resemblance(found, self._legend)

    def plot_sweep(self, dial: str | None = None, *, group: str | None = None) -> Figure:
        """Draw curves along a setting, above the paired change from its first level. See `sweep`."""
        from survite_bench.report import sweep_figures

        return sweep_figures.curves(self._sweep(dial, group))

    def plot_coverage(self, dial: str | None = None, *, group: str | None = None) -> Figure:
        """Draw PEHE among covered and uncovered patients, along ``prior_coverage`` or ``prior_error``."""
        from survite_bench.report import sweep_figures

        found = self._sweep(dial, group)
        if not found.split:
            raise InputError(f"The sweep of {found.name} does not split covered from uncovered patients.")
        return sweep_figures.split(found)

    def plot_grid(self, down: str, across: str, *, group: str | None = None) -> Figure:
        """Draw a heat map over two swept dials of a scenario, for each method."""
        from survite_bench.report import matrices

        if down == across:
            raise InputError(f"A grid needs two different dials, but both are {down!r}.")
        first = self._sweep(down, group)
        if first.of_method:
            raise InputError(
                f"A grid is over a scenario's dials, but {down!r} is a parameter of {first.group}."
            )
        return matrices.crossed(first, self._sweep(across, first.group), self._ranking.methods)

    def _sweep(self, name: str | None, group: str | None) -> Sweep:
        found = every = self._contents.sweeps
        if not found:
            raise InputError("This study sweeps no dial.")
        if group is not None and not (found := [each for each in found if each.group == group]):
            raise unknown("swept group", group, [each.group for each in every])
        if name is not None and name not in (known := [each.name for each in found]):
            raise unknown("swept dial", name, known)
        found = [each for each in found if name in (None, each.name)]
        if len(found) > 1 and (found[0].group != POOLED or len({each.name for each in found}) > 1):
            choices = "; ".join(
                f"{option('dial', each.name)} {option('group', each.group)}" for each in found
            )
            raise InputError(f"Several sweeps fit. Name one of: {choices}.")
        return found[0]

    def write(self, folder: str | Path, *, markdown_only: bool = False) -> None:
        """Write the report into a folder, in place of any earlier report there.

        With `markdown_only`, that is ``report.md`` and the few SVG figures that it shows.

        Raises
        ------
        InputError
            If that would overwrite a file that no report wrote.
        """
        folder = Path(folder)
        require_writable(folder, "a report", writes=())
        document = self._contents.document([name for name in provenance.FILES if (folder / name).is_file()])
        with staged(folder) as stage:
            document.write_markdown(stage / "report.md")
            if not markdown_only:
                document.write_assets(stage)
                (stage / "index.html").write_bytes(document.html(downloads=True).encode())
                standings.leaderboard_table(self._ranking, self._legend).write(stage)
                write_csv(self._ranking.pairs, stage / "pairs.csv")
        self.folder = folder

    def html(self) -> str:
        """Give the whole report as one page, which links to no other file.

        Examples
        --------
        >>> import survite_bench as sb
        >>> "Study: paper" in sb.load("published:paper").html()
        True
        """
        return self._contents.document([]).html()

    def terminal(self) -> RenderableType:
        """Lay out the leaderboard and the verdict for a Rich console."""
        table = standings.leaderboard_table(self._ranking, self._legend, brief=True)
        first, *rest = map(one_line, self.verdict)
        return Group(
            table.terminal(),
            Text(f"95% intervals. {self._legend.key(self._ranking.methods)}".strip() + "\n", style="dim"),
            Text(first, style="bold"),
            *map(Text, rest),
        )

    def _repr_html_(self) -> str:
        table = standings.leaderboard_table(self._ranking, self._legend)
        first, *rest = map(escape, self.verdict)
        items = "".join(f"<li>{sentence}</li>" for sentence in rest)
        # These classes stop Jupyter from reading a pair of dollar signs as mathematics.
        verdict = f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{first}</b></p><ul>{items}</ul></div>'
        return verdict + table._repr_html_()

    def __repr__(self) -> str:
        return f"<RunResult of {self.record.manifest.study!r}: {self.verdict[0]}>"
