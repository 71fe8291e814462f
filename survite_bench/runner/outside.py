"""Score predictions that were made elsewhere, for the draws that `export_study` wrote."""

from pathlib import Path

import pandas as pd

from survite_bench.core.errors import InputError, option
from survite_bench.io import read_with_notes
from survite_bench.plugins.fingerprint import digest_of
from survite_bench.plugins.loader import own_modules
from survite_bench.report import RunResult
from survite_bench.runner import console
from survite_bench.runner import score as scoring
from survite_bench.runner.against import Earlier
from survite_bench.runner.options import Options
from survite_bench.runner.plan import make_manifest, plan_scenarios
from survite_bench.runner.prediction_table import PredictionTable
from survite_bench.runner.store import Entry, Store, digest_parts
from survite_bench.runner.survey import Draws
from survite_bench.runner.tables import write_result
from survite_bench.studies.study import Study, load_study

_UNCHECKED = (
    "`row` holds positions, so nothing shows that the predictions were made for these dials and this "
    "estimand. The rows of an export would be checked."
)


def score(
    study: str | Path | Study,
    predictions: str | Path | pd.DataFrame,
    name: str,
    out: str | Path | None = None,
    *,
    against: str | Path | None = None,
    scenarios: str | list[str] | None = None,
    replicates: int | None = None,
    uses_prior: bool = False,
    tuning_trials: int = 0,
    sheet: str | None = None,
    decimal: str | None = None,
    progress: bool = True,
) -> RunResult:
    """Score a table of predicted effects like any method's, and write the report. Nothing is fitted.

    Parameters
    ----------
    study : str, Path or Study
    predictions : path or DataFrame
        A row for each test patient of each draw, in any order: ``scenario, replicate, row, prediction``.
        ``scenario`` may be left out if there is only one. docs/outside.md lists the optional columns.
    name : str
        The method's label in tables.
    out : str or Path, default ``runs/<study>-<name>``
    against, scenarios, replicates, progress
        As for `run`.
    uses_prior : bool
        Declare that the method was given the rules, so that it is compared with its like.
    tuning_trials : int
        Declare how many settings it tried on each draw.
    sheet, decimal : str, optional
        The workbook's sheet, and the file's decimal mark, where they are in doubt.

    Raises
    ------
    InputError
        If a row is missing, repeated or unknown, a value is not a finite number, or the rows were
        exported for other draws or another estimand.

    Examples
    --------
    >>> import tempfile
    >>> import survite_bench as sb
    >>> study = Study(methods=["cox"], scenario=[{"dataset": "cui"}], replicates=1)
    >>> rows = sb.make_dataset("cui").sample(seed=0).test_rows
    >>> table = pd.DataFrame({"replicate": 0, "row": rows, "prediction": 0.0})
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pehe = score(study, table, "mine", folder).scores.set_index("method")["pehe"]
    >>> bool(pehe["mine"] == pehe["zero"])
    True
    """
    options = Options(out=out, against=against, scenarios=scenarios, replicates=replicates)
    whole, project = load_study(study)
    if whole.pools:
        raise InputError(f"The study {whole.name} ranks selectors, so it takes no outside predictions.")
    entry = {"name": "predictions", "label": name, "tuning_trials": tuning_trials}
    chosen, project = whole.overriding(replicates=replicates).changed(methods=[entry]), project.resolve()
    (row,) = chosen.rows()
    row.uses_prior, row.summary = uses_prior, "Predictions that were made elsewhere"
    if isinstance(predictions, pd.DataFrame):
        table, command = predictions, ""
    elif not isinstance(predictions, str | Path):
        raise InputError(
            "The predictions are a DataFrame or a file with the columns scenario, replicate, row and "
            f"prediction, not a {type(predictions).__name__}."
        )
    else:
        table = read_with_notes(predictions, sheet, decimal)[0]
        flags = {"--name": name, "--tuning-trials": tuning_trials, "--sheet": sheet, "--decimal": decimal}
        words = [word for flag, value in flags.items() if value for word in (flag, str(value))]
        command = options.command("score", study, predictions, flags=words + ["--uses-prior"] * uses_prior)
    with own_modules(project, {}):
        earlier = None if against is None else Earlier(chosen, project, options)
        if earlier and name in earlier:
            raise InputError(f"The earlier run has a method {name!r}. Choose another {option('name')}.")
        store = Store(options.folder(chosen.name, [name]))
        store.require_resumable(earlier.folder if earlier else None)
        planned = plan_scenarios(chosen, project, scenarios)
        manifest = make_manifest(chosen, project, planned, command)
        manifest.methods, manifest.focus = [row], [name] * bool(earlier)
        manifest.resized = whole.size != (len(planned), chosen.replicates)
        if earlier:
            earlier.require_same_methods(whole.rows(), fitted=[name])
            earlier.require_same_scenarios(manifest)
        known = [each.record.name for each in plan_scenarios(whole, project)]
        most = max(whole.replicates, chosen.replicates)
        checked = PredictionTable(table, name, manifest, known, most, from_file=table is not predictions)
        facts = {"status": "ok", "warnings": _UNCHECKED * checked.is_unchecked}
        if checked.is_unchecked and progress:
            console.say(_UNCHECKED)
        with store.writing():
            plan = []
            for each, draw in Draws(planned, manifest, project).checked(progress):
                plan.append(each)
                if draw:
                    arrays = checked.arrays(draw)
                    each.cells = {name: digest_parts("outside", each.truth, *arrays.values())}
                    store.write(each.truth, draw.stored_truth())
                    store.write(each.cells[name], Entry(facts, draw.to_store(arrays)))
            row.fingerprint = digest_of([each.cells for each in plan])
            store.clear_borrowed()
            if earlier:
                earlier.add_scores(manifest, plan)
                earlier.copy_predictions(manifest, plan, store)
            store.write_plan(manifest, plan)
            return write_result(scoring.score(manifest, plan, store, project, progress), store.folder)
