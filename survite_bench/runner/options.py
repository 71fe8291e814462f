"""The options of a run, and what follows from them alone: its folder, and the command that repeats it."""

import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, PositiveInt

from survite_bench.core.config import Config
from survite_bench.core.errors import InputError
from survite_bench.studies.study import Name, Study


def _as_shard(value: Any) -> tuple[int, int]:
    text = "/".join(map(str, value)) if isinstance(value, tuple) else str(value)
    found = re.fullmatch(r"(\d+)/(\d+)", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f"Give I/N with I from 1 to N, such as 2/8, not {value!r}.")
    return int(found[1]), int(found[2])


class Options(Config):
    """The options of `run`, which are those of the command."""

    out: str | Path | None = None
    methods: str | list[str] | None = None
    scenarios: str | list[str] | None = None
    replicates: PositiveInt | None = None
    jobs: PositiveInt | None = None
    against: str | Path | None = None
    scheduler: Name | None = None
    shard: Annotated[tuple[int, int], BeforeValidator(_as_shard)] = (1, 1)
    focus: str | list[str] | None = None
    refit: str | list[str] | None = None
    retry_failed: bool = False
    in_process: bool = False
    progress: bool = True

    def folder(self, study: str, labels: Iterable[str]) -> Path:
        """Give the run's folder. By default its name keeps a partial run apart from the whole study's."""
        parts = [study, *labels]
        if self.scenarios is not None:
            parts.append(_joined(self.scenarios))
        if self.shard[1] > 1:
            parts.insert(1, "shard-{}-of-{}".format(*self.shard))
        name = re.sub(r"[^\w+-]", "_", "-".join(parts))[:100]
        return Path("runs", name) if self.out is None else Path(self.out)

    def command(
        self, verb: str, study: str | Path | Study, *files: str | Path, flags: Iterable[str] = ()
    ) -> str:
        """Spell the command that gives the same scores. A study that was built in Python has none."""
        if isinstance(study, Study):
            return ""

        def short(word: str | Path) -> str:
            """A report is shared, so a path is given from the study's folder, or else by its name."""
            path, home = Path(word), Path(study).parent if Path(study).is_absolute() else Path.cwd()
            if not path.is_absolute():
                return str(word)
            return path.relative_to(home).as_posix() if path.is_relative_to(home) else path.name

        words = ["survite-bench", verb, *map(short, (study, *files)), *flags]
        for name in ("methods", "scenarios", "focus"):
            words += [f"--{name}", _joined(names)] if (names := getattr(self, name)) else []
        words += ["--replicates", str(self.replicates)] if self.replicates else []
        words += ["--against", short(self.against)] if self.against else []
        return shlex.join(words)


def _joined(names: str | list[str]) -> str:
    return names if isinstance(names, str) else ",".join(names)
