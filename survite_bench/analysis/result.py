"""The result of `analyze`, and the folder that it writes."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from survite_bench import __version__
from survite_bench.analysis import findings
from survite_bench.analysis.cautions import about_average, about_the_rest
from survite_bench.analysis.estimates import Estimates
from survite_bench.core.errors import InputError, option
from survite_bench.io import write_csv
from survite_bench.io.folders import require_writable
from survite_bench.io.staging import staged, written_files
from survite_bench.processes.team import Team

_FILES = ("index.html", "report.md", "effects.csv", "summary.json", "predictions.csv")


class Analysis(Estimates):
    """The estimated effects of a treatment in one cohort, with their checks and their report.

    `survite_bench.analyze` returns it. Printing it gives the findings and cautions, `summary` gives them as
    plain values, and `write` saves the report. `Estimates` describes the other attributes.
    """

    @property
    def summary(self) -> dict[str, Any]:
        """The content of ``summary.json``."""
        data = self.patients.data
        return {
            "average_effect": self.average_effect,
            "interval": list(self.interval),
            "standard_error": self.average.standard_error,
            "raw_difference": self.raw_difference.value,
            "raw_interval": list(self.raw_difference.interval),
            "by_event": _records(self.by_event),
            "hazard_ratios": _records(findings.hazard_ratios(self)),
            "unit": self.patients.unit,
            "estimand": self.estimand.kind,
            "horizon": self.estimand.truncation_time,
            "horizon_chosen": self.horizon_chosen,
            "patients": len(data),
            "treated": int(data.treatment.sum()),
            "events": int(data.event.sum()),
            "arms": dict(zip(("control", "treated"), self.patients.arms, strict=True)),
            "event_values": self.patients.event_values,
            "good_event": self.patients.good_event,
            "competing_events": int(data.competing.sum()),
            "competing": self.patients.competing or None,
            "landmark": self.patients.landmark,
            "population": self.patients.population,
            "clusters": None if self.patients.clusters is None else int(self.patients.clusters.max()) + 1,
            "rows_left_out": self.patients.rows_read - len(data),
            "columns": self.patients.roles,
            "covariates": self.patients.covariates,
            "columns_left_out": self.patients.choice.unused,
            "heterogeneity": {
                "p_value": self.heterogeneity_p_value,
                "detected": self.differences_are_real,
                "groups": _records(self.groups),
                "halves": _records(self.halves),
            },
            "key_covariates": self.key_covariates,
            "subgroups": _records(self.subgroups),
            "overlap": self.overlap,
            "comparison": _records(self.comparison),
            "failures": self.failures,
            "rules": _records(self.rules),
            "cautions": [*about_average(self), *about_the_rest(self)],
            "notes": self.notes,
            "method": self.method,
            "folds": self.folds,
            "seed": self.seed,
            "version": __version__,
        }

    def __repr__(self) -> str:
        first, last = (
            [f"Caution: {each}" for each in found(self)] for found in (about_average, about_the_rest)
        )
        return "\n".join(
            [*findings.answer(self), *first, *findings.results(self), *last, *findings.basis(self)]
        )

    def write(self, folder: str | Path) -> Path:
        """Write the report and its tables, and return the path of ``index.html``.

        An earlier analysis in the folder is replaced. No other file is, and never an input.
        """
        return write_folder(self, Path(folder), Team())


def write_folder(analysis: Analysis, folder: Path, team: Team) -> Path:
    """Write an analysis's files, with the figures drawn by the team's processes."""
    # Imported late, because it imports matplotlib.
    from survite_bench.analysis.page import page

    require_free(folder, analysis.inputs)
    document = page(analysis, team)
    try:
        with staged(folder) as stage:
            write_csv(analysis.effects, stage / "effects.csv")
            if analysis.predictions is not None:
                write_csv(analysis.predictions, stage / "predictions.csv")
            document.write_assets(stage)
            for name, text in {
                "summary.json": json.dumps(analysis.summary, indent=2, allow_nan=False) + "\n",
                "index.html": document.html(downloads=True),
                "report.md": document.markdown(),
            }.items():
                (stage / name).write_bytes(text.encode())
    except OSError as error:
        raise InputError(
            f"Cannot write to {folder}: {error.strerror}. Choose another {option('out')}."
        ) from None
    return folder / "index.html"


def require_free(folder: Path, inputs: Sequence[Path]) -> None:
    """Raise if writing to the folder would replace or remove anything but an earlier analysis."""
    written = written_files(folder)
    for name in (*_FILES, *written):
        if (folder / name).resolve() in inputs:
            raise InputError(
                f"Writing to {folder} would replace the input file {name}. Choose another {option('out')}."
            )
    # A benchmark's report keeps a ledger too, but has no effects.csv.
    owned = written if "effects.csv" in written else set()
    require_writable(folder, "an analysis", writes=[*_FILES, *written], owned=owned)


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
    """The rows as plain values, with None for NaN, which JSON lacks."""
    return list(table.astype(object).where(table.notna(), None).to_dict("records"))
