"""The ``survite-bench`` command. Each command imports what it needs, so that ``--help`` is quick."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from survite_bench import __version__
from survite_bench.cli import plugins, studies, tables
from survite_bench.cli.analyze import analyze
from survite_bench.core.errors import ON_COMMAND_LINE, InputError

app = typer.Typer(
    no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.command()(studies.run)
app.command()(studies.report)
app.command()(tables.table)
app.command()(tables.figure)
app.command("list")(plugins.list_plugins)
app.command()(plugins.new)
app.command()(plugins.check)
app.command()(studies.export)
app.command()(studies.score)
app.command()(analyze)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(f"survite-bench {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """A benchmark for individual treatment effects on censored survival time."""


def main() -> None:
    # The collector would otherwise walk the libraries' objects again and again as they load, and at exit.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    token = ON_COMMAND_LINE.set(True)
    try:
        app(prog_name="survite-bench")
    except (InputError, OSError) as error:
        typer.echo(f"Error: {error}", err=True)
        sys.exit(2)
    finally:
        ON_COMMAND_LINE.reset(token)
