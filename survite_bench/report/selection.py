"""A run's record, cut down to some of its methods and scenarios."""

from collections.abc import Sequence
from dataclasses import replace

import pandas as pd

from survite_bench.core.errors import InputError, option, unknown
from survite_bench.studies.record import REFERENCES, RunRecord


def chosen(kind: str, wanted: str | Sequence[str], groups: dict[str, str]) -> list[str]:
    """Resolve names in order. `groups` gives each one's sweep, whose name stands for all its levels."""
    found = []
    for name in [wanted] if isinstance(wanted, str) else wanted:
        members = [name] if name in groups else [each for each, group in groups.items() if group == name]
        if not members:
            raise unknown(kind, name, [*groups, *groups.values()])
        found += members
    if not set(found) - set(REFERENCES if kind == "method" else ()):
        raise InputError(f"{option(f'{kind}s')} must name at least one {kind}.")
    return list(dict.fromkeys(found))


def subset(record: RunRecord, methods: list[str], scenarios: list[str]) -> RunRecord:
    """Keep these methods, the references and these scenarios. Scenarios take the given order."""

    def kept(frame: pd.DataFrame) -> pd.DataFrame:
        for column, values in (("method", [*methods, *REFERENCES]), ("scenario", scenarios)):
            frame = frame[frame[column].isin(values)] if column in frame else frame
        return frame.reset_index(drop=True)

    manifest, predictions = record.manifest, record.predictions
    by_name = {each.name: each for each in manifest.scenarios}
    changes = {
        "methods": [each for each in manifest.methods if each.label in methods],
        "scenarios": [by_name[name] for name in scenarios],
        "resized": manifest.resized or len(scenarios) < len(by_name),
    }
    return replace(
        record,
        manifest=manifest.model_copy(update=changes),
        scores=kept(record.scores),
        draws=kept(record.draws),
        examples=kept(record.examples),
        tuning=kept(record.tuning),
        predictions=None if predictions is None else lambda: kept(predictions()),
    )
