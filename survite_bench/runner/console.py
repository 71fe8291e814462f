"""What a run says on stderr: its progress, and its failures."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TypeVar

import pandas as pd
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress, TimeElapsedColumn

QUIET_SECONDS = 5.0
T = TypeVar("T")


def say(text: str) -> None:
    """Print text as it is, on stderr."""
    Console(stderr=True).print(text, markup=False, highlight=False, emoji=False, soft_wrap=True)


def slow(verb: str, items: Sequence[T], shown: bool) -> Iterator[T]:
    """Yield the items. If that takes long, say how far it has come, at ever longer intervals."""
    start, due = time.monotonic(), QUIET_SECONDS
    for done, item in enumerate(items):
        if shown and done and (seconds := time.monotonic() - start) > due:
            say(f"{verb} {done:,} of {len(items):,}, about {seconds * (len(items) / done - 1):.0f} s to go.")
            due = seconds + min(seconds, 12 * QUIET_SECONDS)
        yield item


@contextmanager
def progress_bar(fits: int, shown: bool) -> Iterator[Callable[[str], None]]:
    """Yield the function to call with each fit's status. A log file gets a line at each tenth instead."""
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns(), MofNCompleteColumn(), TimeElapsedColumn())
    live = shown and fits > 0 and (console.is_terminal or console.is_jupyter)
    with Progress(*columns, console=console, disable=not live, refresh_per_second=4) as bar:
        task, done, failed = bar.add_task("Fitting", total=fits), 0, 0

        def advance(status: str) -> None:
            nonlocal done, failed
            done += 1
            failed += status not in ("ok", "skipped")
            bar.update(task, advance=1, description=f"Fitting ({failed} failed)" if failed else "Fitting")
            if shown and not live and 10 * done // fits > 10 * (done - 1) // fits:
                say(f"Fitted {done} of {fits}" + (f" ({failed} failed)." if failed else "."))

        yield advance


def show_failures(scores: pd.DataFrame) -> None:
    """Show each method's first failure of each kind, whether it happened in this run or an earlier one."""
    for (method, status), cells in scores[scores["status"] != "ok"].groupby(["method", "status"], sort=False):
        first = cells.iloc[0]
        place = f"first in {first['scenario']}, replicate {first['replicate']}"
        say(f"\n{method}: {status} in {len(cells)} of its cells ({place}). {first['message']}")
        if first["traceback"]:
            say(first["traceback"].rstrip())
