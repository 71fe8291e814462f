"""Write a generator's or a study's draws, with their split, rules and truth, for use in other tools."""

import itertools
import re
from collections.abc import Collection
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from survite_bench.core.dataset import Dataset, Draw
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import Estimand
from survite_bench.core.prior import Knowledge, PriorKnowledge
from survite_bench.core.randomised import RandomisedTruth
from survite_bench.io import write_csv
from survite_bench.io.folders import require_writable
from survite_bench.runner import console
from survite_bench.runner.draws import Replicate
from survite_bench.runner.plan import make_manifest, plan_scenarios
from survite_bench.runner.survey import Draws
from survite_bench.studies.study import Study, load_study

MOST_VALUES = 100_000_000


def export(
    dataset: Dataset, out: str | Path, seed: int = 0, replicates: int = 1, estimand: Estimand | None = None
) -> list[Path]:
    """Write draws to one CSV file, with a row for each patient of each replicate.

    A covariate that has the name of another column gets the prefix ``covariate_``, in the rules too.

    Parameters
    ----------
    dataset : Dataset
        The generator.
    out : str or Path
        The CSV file. The revealed rules of replicate r, if any, go beside it in ``STEM.prior-r.toml``.
    seed, replicates : int
        Replicate r is ``dataset.sample(seed + r)``, as in a study.
    estimand : optional
        What the true values are of. By default, the generator's own.

    Returns
    -------
    list of Path
        The files written, the CSV first.

    Examples
    --------
    >>> import tempfile
    >>> from survite_bench import make_dataset
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     [file.name for file in export(make_dataset("cui", n=100), Path(folder, "cui.csv"))]
    ['cui.csv']
    """
    if replicates < 1:
        raise InputError(f"replicates must be at least 1, not {replicates}.")
    out, tables, rules = Path(out), [], {}
    for replicate in range(replicates):
        draw = dataset.sample(seed + replicate)
        own = _own_columns(draw, estimand or dataset.default_estimand, replicate)
        names = _free_names(list(draw.data.X.columns), own.columns)
        tables.append(own.join(draw.data.X.rename(columns=names)))
        _require_size(tables[0].size * replicates)
        if draw.prior.rules:
            rules[f"{out.stem}.prior-{replicate}.toml"] = _as_toml(draw.prior, names)
    try:
        out.parent.mkdir(parents=True, exist_ok=True)
        write_csv(pd.concat(tables, ignore_index=True), out)
        for name, text in rules.items():
            out.with_name(name).write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {out}: {error.strerror}.") from None
    return [out, *map(out.with_name, rules)]


def export_study(
    study: str | Path | Study,
    out: str | Path,
    scenarios: str | list[str] | None = None,
    replicates: int | None = None,
    progress: bool = True,
) -> pd.DataFrame:
    """Write every draw of a study, so that a method in any language can predict for it.

    ``data/`` holds what a method may see, in which test rows have only their covariates and their rule.
    ``truth/`` holds the rest. ``draws.csv``, which is written last, lists the files.

    Parameters
    ----------
    study : str, Path or Study
    out : str or Path
        A new or empty folder.
    scenarios, replicates, progress
        As for `survite_bench.run`.

    Returns
    -------
    DataFrame
        The contents of ``draws.csv``, with paths that start from `out`.

    Examples
    --------
    >>> import tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     export_study("quick", folder, replicates=1)["data"].tolist()
    ['data/1-actg/0.csv']
    """
    chosen, project = load_study(study)
    chosen, out = chosen.overriding(replicates=replicates), Path(out)
    require_writable(out, "an export")
    planned = plan_scenarios(chosen, project, scenarios)
    folders = {
        each.record.name: f"{number}-" + re.sub(r"\W+", "-", each.record.name, flags=re.ASCII)[:60].strip("-")
        for number, each in enumerate(planned, start=1)
    }
    checked = Draws(planned, make_manifest(chosen, project, planned, ""), project).checked(progress)
    first = list(itertools.islice(checked, len(planned)))
    _require_size(chosen.replicates * sum(draw.draw.data.X.size for _, draw in first if draw))
    index = []
    for entry, draw in itertools.chain(first, checked):
        if draw:
            index.append(_write_draw(draw, out, f"{folders[entry.scenario]}/{entry.replicate}"))
        elif progress:
            console.say(f"Left out: {entry.skipped}")
    index.sort(key=lambda line: list(folders).index(str(line["scenario"])))
    write_csv(draws := pd.DataFrame(index), out / "draws.csv")
    return draws


def _write_draw(replicate: Replicate, out: Path, stem: str) -> dict[str, object]:
    """Write one draw's files, with its rows in the order that a run gives them to a method."""
    draw, task = replicate.draw, replicate.task
    own = _own_columns(draw, task.estimand, replicate.replicate).drop(columns="estimand")
    own.insert(0, "scenario", replicate.scenario.name)
    own.insert(2, "row", replicate.row_names)
    names = _free_names(list(draw.data.X.columns), own.columns)
    own = own.iloc[np.concatenate([draw.train_rows, draw.validation_rows, draw.test_rows]).astype(int)]
    flags = own.columns.intersection(["treatment", "event", "competing"])
    visible = own.filter(regex="^(?!true_)").astype(dict.fromkeys(flags, "Int64"))
    visible.loc[(visible["split"] == "test").to_numpy(), [*flags, "time"]] = None
    covariates = draw.data.X.rename(columns=names).iloc[own.index]
    files = {"data": f"data/{stem}.csv", "rules": "", "truth": f"truth/{stem}.csv"}
    write_csv(pd.concat([visible, covariates], axis=1), out / files["data"])
    write_csv(own, out / files["truth"])
    if draw.prior.rules:
        files["rules"] = f"data/{stem}.rules.toml"
        (out / files["rules"]).write_text(_as_toml(draw.prior, names), encoding="utf-8")
    horizon = task.estimand.truncation_time
    return {
        "scenario": replicate.scenario.name,
        "replicate": replicate.replicate,
        "seed": task.seed,
        "estimand": task.estimand.kind,
        "horizon": horizon if np.isfinite(horizon) else np.nan,
        "curve_step": task.curve_times[0],
        **files,
    }


def _require_size(values: int) -> None:
    if values > MOST_VALUES:
        raise InputError(
            f"The export would hold {values:,} values, past the limit of {MOST_VALUES:,}. "
            "Ask for fewer replicates or rows."
        )


def _own_columns(draw: Draw, estimand: Estimand, replicate: int) -> pd.DataFrame:
    """Everything but the covariates. What only the generator knows starts with ``true_``."""
    data, truth = draw.data, draw.truth
    split = np.full(len(data), "unused", dtype=object)
    split[draw.train_rows], split[draw.validation_rows], split[draw.test_rows] = "train", "validation", "test"
    if isinstance(truth, RandomisedTruth):
        hidden = {"true_pseudo_outcome": np.where(split == "test", truth.pseudo_outcome(estimand), np.nan)}
    else:
        control, treated = (truth.expected(estimand, arm, slice(None)) for arm in (0, 1))
        hidden = {
            "true_effect": treated - control,
            "true_value_control": control,
            "true_value_treated": treated,
            "true_time_control": truth.potential_times[:, 0],
            "true_time_treated": truth.potential_times[:, 1],
        }
    labels = pd.Series(draw.prior.labels(data.X)).map({each.value: each.name.lower() for each in Knowledge})
    return pd.DataFrame(
        {
            "replicate": replicate,
            "split": split,
            "treatment": data.treatment,
            "time": data.time,
            "event": data.event.astype(int),
            **({"competing": data.competing.astype(int)} if estimand.competing else {}),
            "prior": labels,
            "estimand": str(estimand),
            **hidden,
            "true_propensity": truth.propensity,
        }
    )


def _free_names(covariates: list[str], reserved: Collection[str]) -> dict[str, str]:
    """Each covariate's name in the file."""
    names = {}
    for name in covariates:
        free = name
        while free in reserved or (free != name and free in covariates):
            free = f"covariate_{free}"
        names[name] = free
    return names


def _as_toml(prior: PriorKnowledge, names: dict[str, str]) -> str:
    rules = [rule.model_dump(mode="json", exclude_defaults=True) for rule in prior.rules]
    for rule in rules:
        if "where" in rule:
            rule["where"] = {names[name]: condition for name, condition in rule["where"].items()}
        for item in rule.get("score", ()):
            item["column"] = names[item["column"]]
    return tomli_w.dumps({"rule": rules})
