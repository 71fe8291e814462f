"""The commands that list, start and check plugins."""

import re
import tomllib
from enum import StrEnum
from pathlib import Path
from typing import Annotated, cast

import typer
from typer import Argument

from survite_bench.cli.studies import Params, parse_params
from survite_bench.core.errors import InputError
from survite_bench.plugins.registry import Kind, discover
from survite_bench.studies.builtin import STUDIES, titled

_HEADINGS: dict[Kind, str] = {
    "method": "Methods",
    "dataset": "Data sets",
    "metric": "Metrics",
    "selector": "Selectors",
}


class Starter(StrEnum):
    method = "method"
    dataset = "dataset"
    metric = "metric"
    selector = "selector"
    study = "study"


def list_plugins() -> None:
    """List the methods, data sets, metrics, selectors and studies."""
    sections = {
        heading: [(plugin.name, plugin.summary or f"From {plugin.origin}") for plugin in discover(kind)]
        for kind, heading in _HEADINGS.items()
    }
    studies = {name: tomllib.loads(path.read_text("utf-8"))["description"] for name, path in STUDIES.items()}
    sections["Studies"] = [(titled(name), text.split(". ")[0].rstrip(".")) for name, text in studies.items()]
    width = max(len(name) for rows in sections.values() for name, _ in rows)
    for heading, rows in sections.items():
        typer.secho(heading, bold=True)
        typer.echo("".join(f"  {name:<{width}}  {summary}\n" for name, summary in rows))


def new(
    kind: Annotated[Starter, Argument(help="What to start.")],
    name: Annotated[str, Argument(help="Its name, which is also its file's.")],
) -> None:
    """Write a working, commented method, data set, metric, selector or study to start from."""
    from jinja2 import Environment, PackageLoader

    from survite_bench.studies.record import REFERENCES

    if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]{0,60}", name):
        raise InputError(
            f"A name starts with a letter and has only letters, digits, _ and -, unlike {name!r}."
        )
    if kind is Starter.study:
        path, following = Path(f"{name}.toml"), f"run {name}.toml"
    else:
        taken = {plugin.name: plugin.origin for plugin in discover(cast(Kind, kind.value))}
        if name in (taken := dict.fromkeys(REFERENCES, "a reference row") | taken):
            raise InputError(f"The {kind} {name!r} exists already ({taken[name]}). Choose another name.")
        path, following = Path(f"{kind}s", f"{name}.py"), f"check {name}"
        following = f"report RUN --metric {name}" if kind is Starter.metric else following
    if path.exists():
        raise InputError(f"{path} exists already.")
    templates = Environment(loader=PackageLoader("survite_bench.cli"), keep_trailing_newline=True)
    class_name = name.title().replace("_", "").replace("-", "") + kind.title()
    path.parent.mkdir(exist_ok=True)
    text = templates.get_template(f"{kind}{path.suffix}.j2").render(name=name, class_name=class_name)
    path.write_text(text, encoding="utf-8")
    typer.echo(f"Wrote {path}. Next: survite-bench {following}")


def check(
    name: Annotated[str, Argument(help="A method's, data set's or selector's name.")], param: Params = None
) -> None:
    """Run the conformance checks on a plugin. Exits 1 if one fails."""
    from survite_bench.testing import findings

    failed = False
    for finding in findings(name, **parse_params(param)):
        typer.echo(finding)
        failed |= finding.verdict == "FAIL"
    if failed:
        raise typer.Exit(1)
