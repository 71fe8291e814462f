"""A run folder's tables: write them with the report, and read them back."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial
from pathlib import Path

import pandas as pd

from survite_bench.core.errors import InputError, listing, unknown
from survite_bench.io import write_csv
from survite_bench.io.files import replacing
from survite_bench.plugins.fingerprint import OURS, shared_code
from survite_bench.plugins.registry import discover, find
from survite_bench.report import RunResult
from survite_bench.runner import matching
from survite_bench.runner.draws import Replicate
from survite_bench.runner.packed import unpack
from survite_bench.runner.plan import plan_metrics
from survite_bench.runner.score import TEXTS, Stored, load_metrics, measure, predictions, score
from survite_bench.runner.store import Store, digest_parts
from survite_bench.studies.builtin import PUBLISHED, without_version
from survite_bench.studies.record import CELL, Manifest, RunRecord

# Each table's file, without its suffix, by its attribute of the record.
TABLES = {"scores": "results", "draws": "draws", "tuning": "tuning", "examples": "examples"}
_TEXT_COLUMNS = ["scenario", "method", "status", "params", "error", *TEXTS]


def locate(run: str | Path, study: str = "") -> Path:
    """Find a run's folder. "published" means the scores of `study` if it has any, or else the leaderboard."""
    word, _, name = str(run).partition(":")
    if isinstance(run, Path) or word != "published":
        return Path(run)
    studies = sorted(path.parent.name for path in PUBLISHED.glob("*/manifest.json"))
    name, study = without_version(name), without_version(study)
    if name and name not in studies:
        raise unknown("published study", name, studies)
    return PUBLISHED / (name or (study if study in studies else "leaderboard"))


def read_record(
    folder: Path, metrics: Collection[str] = (), project: Path = Path(), scored_in: Sequence[Path] = ()
) -> RunRecord:
    """Score the stored cells or, in a folder that was kept without them, read its tables.

    Parameters
    ----------
    metrics : names
        Further metrics to compute, if there are cells or published predictions.
    project : Path
        Where drop-in metrics are. One that is nowhere to be found keeps the values that it was stored with.
    scored_in : paths
        The runs that hold those values, if `folder` was merged from them.
    """
    store = Store(folder)
    manifest = store.read_manifest()
    if not store.cells.is_dir():
        return _read_published(store, manifest, metrics, project)
    listed = {metric.name: metric for metric in manifest.metrics}
    absent = sorted(listed.keys() - {plugin.name for plugin in discover("metric", project)})
    # Today's code computes the values, so it also says which way is better, and how they are pooled.
    computed = [name for name in (*listed, *metrics) if name not in absent]
    current = {metric.name: metric for metric in plan_metrics(computed, project, manifest.scenarios[0])}
    manifest.metrics = list((listed | current).values())
    record = score(manifest, store.read_plan(manifest), store, project)
    stored = [_read_table(each, "scores") for each in (*scored_in, folder)] if absent else []
    if any(table is not None for table in stored):
        # The time of a fit tells it from an earlier fit of the same cell.
        keys = [*CELL, "fit_seconds"]
        values = pd.concat(stored).reindex(columns=keys + absent).groupby(keys, dropna=False).first()
        record.scores[absent] = record.scores[keys].merge(values.reset_index(), how="left")[absent]
    return record


def _read_published(store: Store, manifest: Manifest, metrics: Collection[str], project: Path) -> RunRecord:
    tables = {key: table for key in TABLES if (table := _read_table(store.folder, key)) is not None}
    if not {"scores", "draws"} <= tables.keys():
        raise InputError(f"{store.folder} has neither stored cells nor scores.")
    new = [name for name in metrics if name not in {metric.name for metric in manifest.metrics}]
    if not store.packed.exists():
        if plan_metrics(new, project, manifest.scenarios[0]):
            raise InputError(
                f"These scores were kept without predictions, so they cannot give {listing(new)}."
            )
        return RunRecord(manifest, **tables)
    draws = partial(_drawn_again, manifest, tables["draws"], Store(store.folder.absolute()), project)
    if new:
        manifest.metrics += plan_metrics(new, project, manifest.scenarios[0])
        functions = load_metrics(new, project)
        values = [
            {"scenario": scenario, "replicate": replicate, "method": label} | row
            for scenario, replicate, truth, cells in draws()
            for label, row in measure(manifest, scenario, truth, cells, functions).items()
        ]
        tables["scores"] = tables["scores"].merge(pd.DataFrame(values), how="left")
    return RunRecord(manifest, **tables, predictions=partial(predictions, manifest, draws))


def _drawn_again(manifest: Manifest, profiles: pd.DataFrame, store: Store, project: Path) -> Iterator[Stored]:
    """The truth is not published, so make each draw again, and check that it is the one that was scored."""
    published, scenarios = unpack(store), {each.name: each for each in manifest.scenarios}
    for profile in profiles.to_dict("records"):
        record, replicate = scenarios[profile["scenario"]], profile["replicate"]
        generator = find("dataset", record.dataset, project).load()
        draw = Replicate(record, generator(**record.params), replicate, manifest.seed)
        matching.require_same_draw(draw.planned.profile, profile, record.name, replicate)
        yield record.name, replicate, draw.stored_truth(), published[record.name, replicate]


def _read_table(folder: Path, key: str) -> pd.DataFrame | None:
    """Read a table from Parquet, or from CSV less the apostrophes that keep text from being a formula."""
    path = folder / f"{TABLES[key]}.csv"
    try:
        if not path.exists():
            path = path.with_suffix(".parquet")
            return pd.read_parquet(path) if path.exists() else None
        table = pd.read_csv(path, converters=dict.fromkeys(_TEXT_COLUMNS, str), float_precision="round_trip")
        if "scenario" not in table:
            raise ValueError("it has no column 'scenario'")
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {path}: {error}") from None
    for name in table.columns.intersection(_TEXT_COLUMNS):
        table[name] = table[name].astype(object).str.replace(r"^'(?=\s*[=+@-])", "", regex=True)
    return table


def write_result(record: RunRecord, folder: Path, metric: str | None = None) -> RunResult:
    """Write a run's manifest, its tables, and its report with `metric` as the headline.

    Nothing is written if these same scores were, and no file has been touched since.
    """
    result, store = RunResult(record, metric=metric), Store(folder)
    store.write_manifest(record.manifest)
    texts = [shared_code()[OURS], metric, record.manifest.model_dump_json()]
    content = digest_parts(*texts, pd.util.hash_pandas_object(record.scores).to_numpy())
    note = store.cells / "written"
    if note.exists() and note.read_text() == content + _state(folder):
        result.folder = folder
        return result
    for key in ("scores", "draws", "tuning"):
        write_csv(getattr(record, key), folder / f"{TABLES[key]}.csv")
    write_parquet(record.examples, folder / "examples.parquet")
    result.write(folder)
    if store.cells.is_dir():
        note.write_text(content + _state(folder))
    return result


def _state(folder: Path) -> str:
    """A hash of the names, sizes and times of the report's files."""
    entries = [each for each in folder.glob("[!.]*") if each.name not in ("cells", "manifest.json")]
    files = [file for entry in entries for file in (entry, *entry.glob("*"))]
    return digest_parts(sorted((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files))


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    """Write a table compressed, and whole or not at all."""
    with replacing(path) as temporary:
        table.to_parquet(temporary, compression="zstd", index=False)
