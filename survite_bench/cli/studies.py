"""The commands that run studies, rebuild their reports, export their data and score predictions."""

from __future__ import annotations

import tomllib
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

from survite_bench.core.errors import InputError, unknown
from survite_bench.studies.builtin import STUDIES, without_version

if TYPE_CHECKING:
    from survite_bench.report import RunResult

Params = Annotated[
    list[str] | None, Option("--param", metavar="NAME=VALUE", help="Set a parameter or dial. Repeatable.")
]
StudyName = Annotated[str, Argument(help="A built-in study, such as arena or arena@2, or a TOML file.")]
Scenarios = Annotated[str | None, Option(metavar="A,B", help="Only these scenarios.")]
Replicates = Annotated[int | None, Option(metavar="N", help="Replace the study's count.")]
Focus = Annotated[str | None, Option(metavar="A,B", help="Test these rows against every rival.")]
Against = Annotated[str | None, Option(metavar="DIR|published", help="Rank against an earlier run's scores.")]


def run(
    study: StudyName,
    out: Annotated[Path | None, Option(metavar="DIR", help="The run folder; runs/STUDY by default.")] = None,
    methods: Annotated[str | None, Option(metavar="A,B", help="Fit these methods only.")] = None,
    scenarios: Scenarios = None,
    replicates: Replicates = None,
    jobs: Annotated[int | None, Option(metavar="N", help="Workers; by default, as many as fit.")] = None,
    against: Against = None,
    focus: Focus = None,
    scheduler: Annotated[str | None, Option(metavar="ADDRESS", help="Fit on a Dask cluster.")] = None,
    shard: Annotated[str, Option(metavar="I/N", help="Run part I of N, counted from 1.")] = "1/1",
    refit: Annotated[str | None, Option(metavar="A,B", help="Discard these methods' stored cells.")] = None,
    retry_failed: Annotated[bool, Option("--retry-failed", help="Refit cells that failed.")] = False,
    in_process: Annotated[bool, Option("--in-process", help="No workers or limits, to debug.")] = False,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the study and count its cells.")] = False,
) -> None:
    """Run or resume a study, and write its report. Exits 1 if a cell failed."""
    options = dict(locals())  # Each flag is a keyword of the function.

    from survite_bench.runner import api, console

    if options.pop("dry_run"):
        typer.echo(api.count(**options))
        return
    try:
        result = api.run(**options)
    except KeyboardInterrupt:
        console.say("Interrupted. Finished cells are stored, and the same command resumes.")
        raise typer.Exit(130) from None
    _show(result)
    fitted_here = [method.label for method in result.record.manifest.methods if not method.borrowed]
    if set(result.scores.loc[result.scores["method"].isin(fitted_here), "status"]) - {"ok", "skipped"}:
        console.say("Some cells failed. --retry-failed fits them again, as does an edit to the method.")
        raise typer.Exit(1)


def report(
    folders: Annotated[
        list[str], Argument(metavar="DIR...", help="Run folders, which are merged, or published:STUDY.")
    ],
    out: Annotated[Path | None, Option(metavar="DIR", help="Where to write; the first by default.")] = None,
    metric: Annotated[str | None, Option(metavar="NAME", help="Rank and test on this metric.")] = None,
    focus: Focus = None,
) -> None:
    """Rebuild a report from the stored cells, with no refit."""
    from survite_bench.runner import api, console

    result = api.rebuild(folders, out, metric, focus)
    console.show_failures(result.scores)
    _show(result)


def export(
    source: Annotated[str, Argument(metavar="STUDY|DATASET", help="A study, or a data set's name.")],
    out: Annotated[Path, Option(metavar="DIR|FILE", help="A study's folder, or a data set's CSV file.")],
    scenarios: Scenarios = None,
    replicates: Annotated[int | None, Option(min=1, metavar="N", help="How many draws of each.")] = None,
    param: Params = None,
    seed: Annotated[int | None, Option(min=0, help="A data set's first seed. Default: 0.")] = None,
    horizon: Annotated[float | None, Option(help="Give a data set's truth for RMST at this horizon.")] = None,
) -> None:
    """Write a study's draws for a method outside Python, or one data set's draws and truth."""
    import survite_bench as sb
    from survite_bench.export import export, export_study
    from survite_bench.plugins.registry import discover

    datasets = [plugin.name for plugin in discover("dataset")]
    has_dials = bool(param) or seed is not None or horizon is not None
    # `cui` and `survhte` name both, and the data set is meant if anything about the command says so.
    if source in datasets and (source not in STUDIES or out.suffix or has_dials):
        if scenarios is not None:
            raise InputError(f"--scenarios is for a study, and {source} is exported here as a data set.")
        generator = sb.make_dataset(source, **parse_params(param))
        estimand = generator.default_estimand
        if horizon is not None:
            estimand = sb.TimeLost(horizon) if estimand.competing else sb.RMST(horizon)
        _, *rules = export(generator, out, seed or 0, replicates or 1, estimand)
        typer.echo(f"Wrote {out}. Its true_ columns are for the {estimand}.")
        if rules:
            typer.echo(f"Each replicate's prior rules are beside it, as in {rules[0]}.")
        return
    if without_version(source) not in STUDIES and not (Path(source).suffix or Path(source).is_file()):
        raise unknown("study or data set", source, [*STUDIES, *datasets])
    if has_dials:
        raise InputError("--param, --seed and --horizon are for a data set. A study sets its own.")
    draws = export_study(source, out, scenarios, replicates)
    typer.echo(f"Wrote {len(draws)} draws, listed in {out / 'draws.csv'}. A method may read only data/.")


def score(
    study: StudyName,
    file: Annotated[Path, Argument(help="A table with scenario, replicate, row and prediction.")],
    name: Annotated[str, Option("--name", metavar="NAME", help="The method's label in tables.")],
    out: Annotated[Path | None, Option(metavar="DIR", help="runs/STUDY-NAME by default.")] = None,
    against: Against = None,
    scenarios: Scenarios = None,
    replicates: Replicates = None,
    uses_prior: Annotated[bool, Option("--uses-prior", help="The method was given the rules.")] = False,
    tuning_trials: Annotated[int, Option(min=0, metavar="N", help="The settings it tried a draw.")] = 0,
    sheet: Annotated[str | None, Option(metavar="NAME", help="The workbook's sheet.")] = None,
    decimal: Annotated[str | None, Option(metavar="MARK", help="'.' or ',', if it is in doubt.")] = None,
) -> None:
    """Score predictions that were made elsewhere for an exported study, and write the report."""
    options = dict(locals())

    from survite_bench.runner import outside

    _show(outside.score(predictions=options.pop("file"), **options))


def parse_params(pairs: list[str] | None) -> dict[str, Any]:
    """Read NAME=VALUE pairs. A value is read as in a study file, or else is plain text."""
    params = {}
    for pair in pairs or ():
        name, equals, value = pair.partition("=")
        if not equals:
            raise InputError(f"--param needs NAME=VALUE, not {pair!r}.")
        try:
            params[name.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            params[name.strip()] = value
    return params


def _show(result: RunResult) -> None:
    from rich.console import Console

    Console().print(result.terminal())
    typer.echo(f"\nReport: {Path(result.folder or '.') / 'index.html'}")
