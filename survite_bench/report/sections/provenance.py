"""What went wrong in a run, and what is needed to repeat it."""

import re
import shlex
from collections.abc import Sequence

from survite_bench.plugins.builtin import METHODS, SELECTORS
from survite_bench.render.document import Block, Code, Details, Files
from survite_bench.render.table import Column
from survite_bench.render.text import counted, joined, quoted, shortened, whole
from survite_bench.report.legend import Legend
from survite_bench.report.sections.descriptions import listing
from survite_bench.report.sweeps import as_text
from survite_bench.studies.record import Manifest

# The run's own files, which the page links to if they lie beside it.
FILES = {
    "results.csv": "every score of every cell",
    "manifest.json": "the resolved study, versions and machine",
    "draws.csv": "a profile of each draw",
    "tuning.csv": "every tuning trial",
    "pairs.csv": "every paired comparison on the report's first metric",
}
_TRACEBACKS_A_METHOD = 5
_TRACEBACK_LENGTH = 6000


def failures(legend: Legend) -> list[Block]:
    """A count of the cells that were lost or that warned, and each method's commonest tracebacks."""
    keys = ["method", "status", "scenario", "replicate", "message", "traceback", "warnings"]
    cells = legend.scores.record.scores.reindex(columns=keys, fill_value="")
    noted = (cells["status"] != "ok") | (cells["warnings"].notna() & (cells["warnings"] != ""))
    cells = cells[noted & cells["method"].isin(legend.records)]
    if cells.empty:
        return []
    cells = cells.astype(object).where(cells.notna(), "").sort_values(keys[:4])
    lost, warned = cells[cells["status"] != "ok"], cells["status"] == "ok"
    cells.loc[warned, "status"], cells.loc[warned, "message"] = "warned", cells["warnings"]
    frame = cells.groupby(["method", "status"], as_index=False).agg(
        cells=("replicate", "size"), scenarios=("scenario", "nunique"), message=("message", "first")
    )
    columns = [legend.column(), Column.text("status", "Status"), Column("cells", "Cells", whole)]
    columns += [Column("scenarios", "Scenarios", whole)]
    columns += [Column("message", "First message", lambda text: shortened(text, 300), numeric=False)]
    note = "A cell that warned is scored like any other. The run's results.csv has every message."
    blocks: list[Block] = [legend.table("failures", "Cells with no score or a warning", frame, columns, note)]
    for label, cells in lost[lost["status"] != "skipped"].groupby("method"):
        texts = cells["traceback"].where(cells["traceback"] != "", cells["message"])
        kinds = sorted(cells.groupby(texts, sort=False), key=lambda kind: -len(kind[1]))
        for text, same in kinds[:_TRACEBACKS_A_METHOD]:
            first = same.iloc[0]
            where = f"first in {first['scenario']}, replicate {first['replicate']}"
            summary = f"{label}: {first['status']} in {counted(len(same), 'cell')}, {where}"
            cut = "...\n" if len(text) > _TRACEBACK_LENGTH else ""
            blocks.append(Details(summary, [Code(cut + text[-_TRACEBACK_LENGTH:])]))
    return blocks


def citation(manifest: Manifest) -> str:
    """A sentence for a paper, which says what was run."""
    release = f"survite-bench {manifest.versions.get('survite-bench', '')}".strip()
    study = f"the study {manifest.title}" + f", which extends {manifest.extends}," * bool(manifest.extends)
    study = f"a resized form of {study}" if manifest.resized else study
    size = f"{counted(len(manifest.scenarios), 'scenario')} and {counted(manifest.replicates, 'replicate')}"
    return f"Methods were compared on {study} of {release}, with {size}."


def commands(manifest: Manifest) -> list[Block]:
    """What gives these scores again from an empty folder, and what that needs beyond an install."""
    fitted = [each for each in manifest.methods if not each.borrowed]
    outside = [each for each in fitted if each.name not in (SELECTORS if each.is_selector else METHODS)]
    run, blocks = f"survite-bench run {manifest.title}", list[Block]()
    # A submission is published too, but borrows rows or holds a user's code.
    shipped = manifest.published and manifest.version
    shipped = shipped and not any(each.borrowed or each.code for each in manifest.methods)
    if shipped:
        lines = [f"survite-bench report published:{manifest.title}  # this report, with no fit"]
        lines += [f"{run}  # fits the built-in rows again"]
        labels = shlex.quote(",".join(each.label for each in outside))
        blocks = [Code("\n".join(lines + [f"{run} --methods {labels}  # fits the others"] * bool(outside)))]
    elif manifest.command:
        lines = [f"{each} " for each in (manifest.command, *manifest.merged_commands)]
        blocks = [
            Code("\n".join(e.replace(f" {manifest.study} ", f" {manifest.title} ", 1).strip() for e in lines))
        ]
        blocks += ["The study's own file must be in the folder."] * (manifest.version is None)
    if blocks and outside:
        where = "the repository's folder methods/" if shipped else "their plugins or predictions"
        rows = joined([quoted(each.label) for each in outside])
        blocks.append(f"These rows are not built in, and need {where}: {rows}.")
    # A wrapper's summary names its function as R does, in ``package::function``.
    in_r = {each.label: name for each in outside for name in re.findall(r"``([\w.]+)::", each.summary)}
    return blocks + [f"{quoted(label)} needs R, with the package {name}." for label, name in in_r.items()]


def reproduce(legend: Legend, files: Sequence[str]) -> list[Block]:
    """The sentence to cite, the commands, the files, and every setting and version."""
    manifest = legend.scores.manifest
    run = manifest.model_dump(include={"replicates", "seed", "tuning_trials", "timeout", "threads", "device"})
    settings = [
        {"name": key, "value": as_text(value)}
        for part in (run, manifest.machine, manifest.versions)
        for key, value in part.items()
    ]
    return [
        f"To cite it: “{citation(manifest)}”",
        *commands(manifest),
        Files({name: FILES[name] for name in files}),
        listing(legend, "settings", "Settings, machine and versions", settings),
    ]
