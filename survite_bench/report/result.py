"""A run's results in Python, and its report on disk."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping, Sequence
from functools import cached_property
from html import escape
from itertools import accumulate
from pathlib import Path

import pandas as pd
from rich.console import Group, RenderableType
from rich.text import Text

from survite_bench.core.errors import InputError, unknown
from survite_bench.io import write_csv
from survite_bench.io.folders import require_writable
from survite_bench.io.staging import staged
from survite_bench.render.table import Table
from survite_bench.render.text import one_line
from survite_bench.report import comparison, paper_table, selection
from survite_bench.report.contents import Contents
from survite_bench.report.legend import Legend
from survite_bench.report.plots import Plots
from survite_bench.report.scores import ScoreArray
from survite_bench.report.sections import provenance, standings, where
from survite_bench.studies.record import RunRecord

# The verdict's room in a terminal.
_LINES, _COLUMNS = 8, 80


class RunResult(Plots):
    """The scores of a run, with its rankings, tests, tables and figures on one metric.

    `survite_bench.run` and `survite_bench.load` return one. docs/reports.md describes the columns.

    Parameters
    ----------
    record : RunRecord
    metric : str, optional
        What to rank and test on. By default, ``relative_pehe``, or ``gain`` for real trials, or
        ``excess_error`` for selectors.

    Attributes
    ----------
    scores : DataFrame
        A row a cell, as in ``results.csv``.
    folder : Path or None
        Where the report was last written.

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
        self._rows: list[str] | None = None
        self._rank(ScoreArray(record), metric)

    def _rank(self, scores: ScoreArray, metric: str | None) -> None:
        self._scores, self._legend = scores, Legend(scores)
        self._contents = Contents(self._legend, metric)
        self._ranking = self._contents.ranking
        self.metric = self._ranking.metric.name

    @cached_property
    def leaderboard(self) -> pd.DataFrame:
        """A row a method: the ranked ones, best first, then the unranked, then the references."""
        return self._ranking.leaderboard.copy()

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """A row for each pair of ranked methods, and for each of them against the baseline."""
        return self._ranking.pairs.copy()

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

        An option that is not given stays as it is. Methods that are left out still count in every test, so
        no claim changes. Fewer scenarios are tested afresh, and the verdict says that they were chosen.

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
        of_method = {each.label: each.group for each in manifest.methods}
        of_method |= {each: each for each in manifest.references}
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

        labels = [label for label in rows or of_method if label not in manifest.references]
        if highlight is not None and highlight not in labels:
            raise unknown("method to highlight", highlight, labels)
        result = object.__new__(RunResult)
        result.record = selection.subset(self.record, labels, kept)
        result.scores, result.folder, result._rows = result.record.scores, None, rows
        whole = selection.subset(self._scores.record, self._scores.methods, kept)
        dropped = self._scores.dropped_scenarios + len(of_scenario) - len(kept)
        highlight = highlight or old.highlight
        result._rank(ScoreArray(whole, labels, dropped, rows or [highlight or ""]), metric or self.metric)
        result._legend.dress(old.names | dict(names or {}), maths or bool(old.maths), highlight)
        return result

    @property
    def verdict(self) -> list[str]:
        """The answer in plain sentences, most important first."""
        return [*self._contents.main.answer, *self._contents.main.details]

    @property
    def citation(self) -> str:
        """A sentence for a paper, which names the study's version."""
        return provenance.citation(self.record.manifest)

    @cached_property
    def by_scenario(self) -> pd.DataFrame:
        """A row for each scenario and method, with each metric's mean over replicates."""
        return where.scores_by_scenario(self._ranking)

    def by_tag(self, tag: str) -> dict[str, pd.DataFrame]:
        """Give the leaderboard within each value of a tag, such as ``regime``, if it has two or more."""
        return {value: each.leaderboard for value, each in self._ranking.by_tag(tag).items()}

    @property
    def by_teacher(self) -> dict[str, pd.DataFrame]:
        """The leaderboard within each teacher's scenarios."""
        return self.by_tag("teacher")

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

    def table(
        self, metric: str | Sequence[str] | None = None, *, by_scenario: bool = False, transpose: bool = False
    ) -> Table:
        """Tabulate methods by pooled metrics for a paper, with marks for the tests against the focus.

        The table has ``latex()``, ``markdown()`` and ``save(path)``, and its ``frame`` is unrounded.

        Parameters
        ----------
        metric : str or list of str, optional
            By default the report's, which in the main table the usual others follow.
        by_scenario, transpose : bool
            Give each scenario's mean ± standard error instead, in columns or, transposed, in rows.
        """
        scores, by_scenario = self._scores, by_scenario or transpose
        if not scores.judged.any():
            raise InputError("These scenarios are only context for published figures. Choose others.")
        usual = [name for name in paper_table.MAIN_METRICS if scores.applies(name).any() and not by_scenario]
        names = [metric] if isinstance(metric, str) else metric or [self.metric, *usual]
        rankings = [self._contents.ranking_on(name) for name in dict.fromkeys(names)]
        rows = self._rows or self._legend.focus_first(e for e in rankings[0].methods if e not in scores.twins)
        if by_scenario:
            return paper_table.scenario_table(rankings, self._legend, rows, transpose)
        return paper_table.main_table(rankings, self._legend, rows)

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
        files = [name for name in provenance.FILES if name == "pairs.csv" or (folder / name).is_file()]
        document = self._contents.document(files)
        with staged(folder) as stage:
            document.write_markdown(stage / "report.md")
            if not markdown_only:
                document.write_assets(stage)
                (stage / "index.html").write_bytes(document.html(downloads=True).encode())
                write_csv(self._ranking.leaderboard, stage / "leaderboard.csv")
                board = standings.leaderboard(self._ranking, self._legend, twins=False)
                board.save(stage / "leaderboard.tex")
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
        table = standings.leaderboard(self._ranking, self._legend, twins=False, brief=True)
        key = ["95% intervals.", "★ could be the best." * bool(self._ranking.could_be_best)]
        key += [
            self._legend.key(self._ranking.methods),
            "Tuned rows are left out." * bool(self._scores.twins),
        ]
        first, *rest = sentences = [one_line(each) for each in self.verdict]
        lines = accumulate(len(textwrap.wrap(each, _COLUMNS, break_on_hyphens=False)) for each in sentences)
        fitting = max(1, sum(used <= _LINES for used in lines))
        small = Text(" ".join(filter(None, key)) + "\n", style="dim")
        return Group(table.terminal(), small, Text(first, style="bold"), *map(Text, rest[: fitting - 1]))

    def _repr_html_(self) -> str:
        table = standings.leaderboard(self._ranking, self._legend)
        first, *rest = map(escape, self.verdict)
        items = "".join(f"<li>{sentence}</li>" for sentence in rest)
        # These classes stop Jupyter from reading a pair of dollar signs as mathematics.
        verdict = f'<div class="tex2jax_ignore mathjax_ignore"><p><b>{first}</b></p><ul>{items}</ul></div>'
        return verdict + table._repr_html_()

    def __repr__(self) -> str:
        return f"<RunResult of {self.record.manifest.title!r}: {self.verdict[0]}>"
