"""Run a study, count its cells, and reopen or rebuild a run."""

import uuid
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager
from pathlib import Path
from typing import Any

from threadpoolctl import threadpool_limits

from survite_bench.core.errors import InputError, option
from survite_bench.plugins.builtin import METHODS
from survite_bench.plugins.loader import own_modules
from survite_bench.plugins.registry import discover
from survite_bench.processes.machine import default_jobs
from survite_bench.report import RunResult
from survite_bench.runner import console
from survite_bench.runner.against import Earlier
from survite_bench.runner.execute import Counts, Work
from survite_bench.runner.merge import merge
from survite_bench.runner.options import Options
from survite_bench.runner.plan import make_manifest, plan_scenarios
from survite_bench.runner.rows import Rows
from survite_bench.runner.score import score
from survite_bench.runner.store import Store
from survite_bench.runner.survey import Draws
from survite_bench.runner.tables import locate, read_record, write_result
from survite_bench.runner.workers import backends
from survite_bench.runner.workers.job import Settings
from survite_bench.studies.record import Manifest, MethodRecord
from survite_bench.studies.study import Study, choose, load_study


def run(study: str | Path | Study, out: str | Path | None = None, **options: Any) -> RunResult:
    """Fit the cells of a study that are not yet stored, score them all, and write the report.

    Parameters
    ----------
    study : str, Path or Study
        A built-in study's name, such as "arena" or "arena@2", or a TOML file.
    out : str or Path, default ``runs/<study>``
    methods : list of str, optional
        Labels from the study, or names of other methods, in place of the study's list.
    scenarios : list of str, optional
        Only these of the study's scenarios. The name of a sweep stands for all its levels.
    replicates, jobs : int, optional
    against : str or Path, optional
        An earlier run's folder, "published" or "published:STUDY". Its methods join the ranking
        without a refit.
    focus : list of str, optional
        The rows to test against every rival. By default, those that the run adds to an earlier one.
    scheduler : str, optional
        The address of a Dask scheduler.
    shard : str, optional
        "I/N": only the I-th of N parts, counted from 1.
    refit : list of str, optional
        Methods whose stored cells are discarded and fitted again.
    retry_failed, in_process : bool, default False
    progress : bool, default True
        Show progress and failures on stderr.

    Returns
    -------
    RunResult
        A cell that fails does not raise: it is a row of ``.scores``, with its status and traceback.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     result = run("quick", folder, methods=["cox"], replicates=1, in_process=True, progress=False)
    >>> list(result.scores["method"])
    ['cox', 'oracle', 'constant', 'zero']
    """
    chosen = Options(out=out, **options)
    with ExitStack() as lock:
        with _surveyed(study, chosen, lock) as (rows, draws, work):
            manifest, store, counts = rows.manifest, work.store, work.find_missing(chosen.retry_failed)
            work.discard_refitted()
            store.clear_borrowed()
            if rows.earlier:
                rows.earlier.copy_predictions(manifest, work.plan, store)
            store.write_plan(manifest, work.plan)
            if chosen.progress:
                console.say(f"{manifest.title} has {counts}")
            with console.progress_bar(counts.fits, chosen.progress) as advance:
                work.fit(draws, rows.backend, advance)
            if any(row.is_selector and not row.borrowed for row in manifest.methods):
                # It loads scikit-learn, which most runs need only in their workers.
                from survite_bench.runner.select import select

                select(manifest, work, draws, chosen.progress)
                store.write_plan(manifest, work.plan)
        record = score(manifest, work.plan, store, rows.settings.project, chosen.progress)
        result = write_result(record, store.folder)
    if chosen.progress:
        console.show_failures(result.scores)
    return result


def count(study: str | Path | Study, out: str | Path | None = None, **options: Any) -> Counts:
    """Check a study as `run` would, and count its cells. Nothing is fitted or written."""
    chosen = Options(out=out, **options)
    with _surveyed(study, chosen) as (_, _, work):
        return work.find_missing(chosen.retry_failed)


def load(folder: str | Path, metric: str | None = None) -> RunResult:
    """Reopen a run. Nothing is fitted or written.

    Parameters
    ----------
    folder : str or Path
        A run folder, "published" for the published leaderboard, or "published:STUDY" for another study.
    metric : str, optional
        The metric to rank by. One that the run lacks is computed from its stored predictions.

    Examples
    --------
    >>> load("published").record.manifest.study
    'leaderboard'
    """
    return RunResult(read_record(locate(folder), [metric] if metric else []), metric=metric)


def rebuild(
    folders: Sequence[str | Path],
    out: str | Path | None = None,
    metric: str | None = None,
    focus: str | list[str] | None = None,
) -> RunResult:
    """Write the report again with no refit. Several runs are merged into `out`, by default the first."""
    stores = [Store(locate(folder)) for folder in folders]
    manifests = [store.read_manifest() for store in stores]
    is_published = stores[0].folder != Path(folders[0])
    target = Store(Path(out or (f"runs/published-{manifests[0].study}" if is_published else folders[0])))
    has_cells, held = len(stores) > 1 or stores[0].cells.is_dir(), target.manifest()
    if held and not has_cells and (target.cells.is_dir() or held.plan != manifests[0].plan):
        raise InputError(f"{target.folder} holds another run. Choose a new or empty folder.")
    if held and has_cells and target not in stores:
        stores.insert(0, target)
    with target.writing():
        if has_cells and stores != [target]:
            merge(stores, target)
        source, metrics = target if has_cells else stores[0], [metric] if metric else []
        record = read_record(source.folder, metrics, scored_in=[store.folder for store in stores])
        _set_focus(record.manifest, focus, scored=record.manifest)
        return write_result(record, target.folder, metric)


@contextmanager
def _surveyed(
    given: str | Path | Study, options: Options, lock: ExitStack | None = None
) -> Iterator[tuple[Rows, Draws, Work]]:
    """Check the study, cheapest checks first, and make its draws. Only with a `lock` is anything written."""
    whole, project = load_study(given)
    installed = [each.name for each in discover("selector" if whole.pools else "method", project)]
    study = whole.overriding(options.methods, options.replicates, installed)
    chosen, project = study.rows(), project.resolve()
    refit = _named("method to refit:", options.refit, chosen + whole.pooled())
    refit |= {row.control().label for row in chosen if row.label in refit}
    with own_modules(project, {}), threadpool_limits(1):
        earlier = None if options.against is None else Earlier(study, project, options)
        added = [row for row in chosen if not earlier or options.methods or not earlier.has(row)]
        suffixes = [row.label for row in added] or ["against"]
        store = Store(options.folder(study.name, suffixes if earlier else []))
        store.require_resumable(earlier.folder if earlier else None)
        before = None if refit else store.manifest()
        jobs = None if options.scheduler else options.jobs or default_jobs(study.threads)
        limits = study.timeout, study.memory_gb, study.threads, study.device
        settings = Settings(uuid.uuid4().hex, project, *limits, jobs)
        # A folder's later runs may need no worker.
        expected = [row for row in added if not (before or row.is_selector)]
        with _backend(options, settings, study, expected) as backend:
            scenarios = plan_scenarios(study, project, options.scenarios, options.progress)
            manifest = make_manifest(study, project, scenarios, options.command("run", given))
            manifest.resized = whole.size != (len(scenarios), study.replicates)
            rows = Rows(whole, manifest, settings, backend, before, earlier, refit)
            if earlier and options.methods is None:
                rows.add_unscored(earlier, console.say if options.progress else lambda text: None)
            else:
                rows.add_named(chosen)
            if lock:
                lock.enter_context(store.writing())
            draws = Draws(scenarios, manifest, project, options.shard)
            plan = draws.survey(store, options.progress, keep_truth=bool(lock))
            if earlier:
                earlier.add_scores(manifest, plan, rows.partly_borrowed)
            _set_focus(manifest, options.focus, scored=store.manifest() if store.has_scores else None)
            yield rows, draws, Work(plan, list(rows.fits.values()), settings, store, refit)


def _set_focus(manifest: Manifest, names: str | list[str] | None, scored: Manifest | None) -> None:
    """Name the focus. It is late if its scores are borrowed, or were in the folder's last `scored` run."""
    named = _named("row to focus on:", names, manifest.methods, by_method=False)
    if not named or named == set(manifest.focus):
        return
    known = [row for row in manifest.methods if row.borrowed] + (scored.methods if scored else [])
    was_in_time = scored is not None and named == set(scored.focus) and not scored.late_focus
    manifest.late_focus = not was_in_time and any(row.label in named for row in known)
    manifest.focus = [row.label for row in manifest.methods if row.label in named]


def _named(
    kind: str, names: str | list[str] | None, rows: list[MethodRecord], by_method: bool = True
) -> set[str]:
    """The labels of the rows that go by these labels, names of sweeps or, if `by_method`, methods."""
    known = {row.label: (row.label, row.group, row.name if by_method else row.label) for row in rows}
    chosen = set(choose(kind, names, [name for each in known.values() for name in each]) if names else ())
    return {label for label, each in known.items() if chosen.intersection(each)}


def _backend(
    options: Options, settings: Settings, study: Study, expected: list[MethodRecord]
) -> AbstractContextManager[backends.Backend]:
    """Local workers import the `expected` rows' libraries while this process loads and checks the data."""
    if options.scheduler and options.in_process:
        raise InputError(f"Choose one of {option('scheduler')} and {option('in_process')}.")
    if options.scheduler:
        return backends.cluster(settings.run, options.scheduler, console.say)
    if options.in_process:
        return backends.in_process()
    jobs, cells = settings.workers or 1, len(expected) * len(study.scenarios) * study.replicates
    targets = [METHODS[row.name][0] for row in expected if row.name in METHODS]
    modules = [f"survite_bench.{target.partition(':')[0]}" for target in targets]
    return backends.local(settings.run, jobs, settings.threads, min(jobs, cells), modules)
