"""The ``analyze`` command."""

from inspect import Parameter, Signature, signature
from pathlib import Path
from typing import Annotated, Any, get_args, get_origin

import typer

from survite_bench.clinical.settings import CohortSettings


def _option(metavar: str, text: str) -> Any:
    return typer.Option(metavar=metavar, help=text, show_default=False)


def analyze(
    file: Annotated[
        Path, typer.Argument(metavar="FILE", help="A row a patient: CSV, TSV, Excel, Parquet, Stata or SAS.")
    ],
    *,
    out: Annotated[Path, _option("DIR", "Folder for the report and the effects.")],
    horizon: Annotated[float | None, _option("H", "In the unit of time. Chosen if not given.")] = None,
    prior: Annotated[Path | None, _option("FILE", "Rules of prior knowledge, in TOML.")] = None,
    method: Annotated[str, _option("NAME", "Any name in `list`. Default: blend.")] = "blend",
    predict: Annotated[Path | None, _option("FILE", "New patients to score.")] = None,
    estimand: Annotated[str, _option("KIND", "rmst (default) or survival_probability.")] = "rmst",
    compare: Annotated[list[str] | None, _option("a,b", "Rivals. Default: cox,cox_per_arm,csf.")] = None,
    folds: Annotated[int | None, _option("N", "Default: 5, or fewer above 20,000 patients.")] = None,
    seed: Annotated[int, _option("N", "For the folds and the fits. Default: 0.")] = 0,
    jobs: Annotated[int | None, _option("N", "Processes. Default: one a core, up to 8.")] = None,
    threads: Annotated[int, _option("N", "For each fit. Default: 1.")] = 1,
    **reading: Any,
) -> None:
    """Estimate each patient's treatment effect in your own cohort, and check whether to believe it."""
    # Each flag is a keyword of the function.
    keywords = dict(locals())
    keywords |= keywords.pop("reading")

    from survite_bench.analysis.api import analyze as run_analysis
    from survite_bench.core.errors import ignoring_value_warnings
    from survite_bench.render.text import one_line

    # Those warnings are printed below, among the notes.
    with ignoring_value_warnings():
        analysis = run_analysis(keywords.pop("file"), **keywords, progress=True)
    for name, reason in analysis.failures.items():
        typer.echo(f"{name} gave no result:\n{reason}", err=True)
    for line in (*(f"Note: {note}" for note in analysis.notes), "", *str(analysis).splitlines()):
        typer.echo(one_line(line))
    typer.echo(f"\nReport: {out / 'index.html'}")


def _flag(name: str) -> Parameter:
    """The flag for a setting. It may be repeated if the setting takes a list."""
    field = CohortSettings.model_fields[name]
    kind = list[str] if any(get_origin(each) is tuple for each in get_args(field.annotation)) else str
    flag = typer.Option("--" + name.replace("_", "-"), metavar=field.title, help=field.description)
    annotation = Annotated[bool if field.annotation is bool else kind | None, flag]  # type: ignore[valid-type]
    return Parameter(name, Parameter.KEYWORD_ONLY, default=field.default, annotation=annotation)


_file, *_own, _ = signature(analyze).parameters.values()
analyze.__signature__ = Signature([_file, *map(_flag, CohortSettings.model_fields), *_own])  # type: ignore[attr-defined]
