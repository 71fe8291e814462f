"""The commands that make a paper's tables and figures from a run folder."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from survite_bench.core.errors import InputError

if TYPE_CHECKING:
    from survite_bench.report import RunResult

Folder = Annotated[str, Argument(metavar="DIR", help="A run folder, or published:STUDY.")]
Methods = Annotated[list[str] | None, Option(metavar="A,B", help="These methods only. Repeatable.")]
Scenarios = Annotated[list[str] | None, Option(metavar="A,B", help="These scenarios only. Repeatable.")]
Names = Annotated[
    list[str] | None,
    Option("--name", metavar="OLD=NEW", help="Show a method, scenario or metric under a name. Repeatable."),
]
Maths = Annotated[bool, Option("--maths", help="Set $...$ in the new names as LaTeX mathematics.")]
Highlight = Annotated[str | None, Option(metavar="METHOD", help="Make this method stand out.")]


def table(
    folder: Folder,
    out: Annotated[
        Path | None, Option(metavar="FILE", help="A .tex, .md, .html or .csv file. By default, print LaTeX.")
    ] = None,
    metric: Annotated[
        str | None,
        Option(metavar="A,B", help="The metrics to show, drop-ins too; by default the usual ones."),
    ] = None,
    methods: Methods = None,
    scenarios: Scenarios = None,
    name: Names = None,
    maths: Maths = False,
    highlight: Highlight = None,
    by_scenario: Annotated[
        bool, Option("--by-scenario", help="Give each scenario's scores instead.")
    ] = False,
    transpose: Annotated[bool, Option("--transpose", help="The same, with scenarios on the rows.")] = False,
    width: Annotated[float | None, Option(metavar="POINTS", help="The width of LaTeX's line.")] = None,
) -> None:
    """Make a paper's main table: methods by pooled metrics, with marks for the tests against the focus."""
    metrics = _split([metric], []) if metric else []
    result = _select(folder, metrics, methods, scenarios, name, maths, highlight)
    made = result.table(metrics, by_scenario=by_scenario, transpose=transpose)
    if out is None:
        typer.echo(made.latex(width), nl=False)
    else:
        made.save(out, width)
        typer.echo(f"Wrote {out}.")


def figure(
    folder: Folder,
    out: Annotated[Path, Option(metavar="FILE", help="A .pdf, .svg or .png file.")],
    kind: Annotated[
        str, Option(help="leaderboard, pairs, heatmap, cost, effects, sweep, coverage, grid or resemblance.")
    ] = "leaderboard",
    metric: Annotated[str | None, Option(help="The metric to draw; the report's default if none.")] = None,
    methods: Methods = None,
    scenarios: Scenarios = None,
    name: Names = None,
    maths: Maths = False,
    highlight: Highlight = None,
    dial: Annotated[str | None, Option(metavar="A[,B]", help="What was swept; two for a grid.")] = None,
    group: Annotated[str | None, Option(help="The scenario or method that was swept.")] = None,
) -> None:
    """Draw one figure for a paper."""
    from survite_bench.core.errors import unknown
    from survite_bench.render.style import save_figure

    result = _select(folder, [metric] if metric else [], methods, scenarios, name, maths, highlight)
    kinds = [each.removeprefix("plot_") for each in dir(result) if each.startswith("plot_")]
    if kind not in kinds:
        raise unknown("kind of figure", kind, kinds)
    dials = _split([dial], []) if dial else []
    counts = {"sweep": (0, 1), "coverage": (0, 1), "grid": (2,)}
    if len(dials) not in counts.get(kind, (0,)) or (group and kind not in counts):
        raise InputError(
            "--dial and --group are for --kind sweep and coverage, which take one dial, and for --kind grid, "
            "which needs two."
        )
    save_figure(getattr(result, f"plot_{kind}")(*dials, **({"group": group} if group else {})), out)
    typer.echo(f"Wrote {out}.")


def _select(
    folder: str,
    metrics: list[str],
    methods: list[str] | None,
    scenarios: list[str] | None,
    names: list[str] | None,
    maths: bool,
    highlight: str | None,
) -> RunResult:
    from survite_bench.report import RunResult
    from survite_bench.runner.tables import locate, read_record

    result = RunResult(read_record(locate(folder), metrics), next(iter(metrics), None))
    labels = [*(each.label for each in result.record.manifest.methods), *result.record.manifest.references]
    settings = [name for each in result.record.manifest.scenarios for name in (each.name, each.group)]
    return result.select(
        methods=_split(methods, labels) if methods else None,
        scenarios=_split(scenarios, settings) if scenarios else None,
        names=dict(_renaming(pair, [*labels, *settings]) for pair in names or ()),
        maths=maths,
        highlight=highlight,
    )


def _split(values: list[str], known: list[str]) -> list[str]:
    from survite_bench.core.names import split_names

    return [name for value in values for name in split_names(value, known)]


def _renaming(pair: str, known: list[str]) -> tuple[str, str]:
    """Split OLD=NEW at the first equals sign that is not inside a known name."""
    if "=" not in pair:
        raise InputError(f"--name needs OLD=NEW, not {pair!r}.")
    old = max((name for name in known if pair.startswith(f"{name}=")), key=len, default=pair.split("=")[0])
    return old, pair[len(old) + 1 :]
