"""Simulated run records, whose true ratios are known."""

from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
import pytest

from survite_bench.core.estimands import RMST
from survite_bench.plugins.builtin import SIMULATION_METRICS
from survite_bench.report import RunResult
from survite_bench.studies.record import Manifest, MethodRecord, MetricRecord, RunRecord, ScenarioRecord


def scenario(name, family=None, group=None, sweep=None, estimand=None, resemblance=None, tags=None, **params):
    return ScenarioRecord(
        name=name,
        group=group or name,
        dataset="toy",
        family=family or "toy",
        version=1,
        params=params | (sweep or {}),
        sweep=sweep or {},
        estimand=estimand or RMST(1000),
        resemblance=resemblance,
        **({} if tags is None else {"tags": tags}),
    )


def swept(group, dials, family=None, **settings):
    levels = [dict(zip(dials, values, strict=True)) for values in product(*dials.values())]
    return [
        scenario(
            f"{group}[{', '.join(f'{k}={v}' for k, v in level.items())}]", family, group, level, **settings
        )
        for level in levels
    ]


def simulate(
    methods, scenarios=2, replicates=20, seed=0, noise=0.05, flags=None, flat=(), shared=True, **settings
):
    """A run in which each method's true relative PEHE is `methods[label]`, or that function of the scenario.

    A method's luck in a replicate is `shared` by all scenarios, as it may be when they share a seed.
    """
    if isinstance(scenarios, int):
        scenarios = [scenario(f"s{number}") for number in range(scenarios)]
    random = np.random.default_rng(seed)
    shape = (len(scenarios), replicates)
    names = [each.name for each in scenarios]
    hardness = random.normal(0, 2 * noise, replicates)
    relative = {"oracle": np.zeros(shape), "constant": np.ones(shape), "zero": np.full(shape, 1.25)}
    for label, truth in methods.items():
        truths = np.array([truth(each) if callable(truth) else truth for each in scenarios])
        luck = (
            hardness
            + random.normal(0, noise, replicates if shared else shape)
            + random.normal(0, noise / 2, shape)
        )
        relative[label] = truths[:, None] * np.exp(luck)

    cells = pd.MultiIndex.from_product([relative, names, range(replicates)])
    scores = cells.to_frame(index=False, name=["method", "scenario", "replicate"])
    ratio = np.concatenate([each.ravel() for each in relative.values()])
    cost = {label: 0.05 * 1.9 ** (7 * position % 11) for position, label in enumerate(methods)}
    scores = scores.assign(
        status="ok",
        **dict.fromkeys(SIMULATION_METRICS, np.nan),
        fit_seconds=scores["method"].map(cost),
        message="",
        traceback="",
    ).assign(
        relative_pehe=np.where(scores["scenario"].isin(flat), np.nan, ratio),
        pehe=100 * ratio,
        ate_error=20 * ratio,
        realised_pehe=np.hypot(100 * ratio, 200),
        realised_ate_error=25 * ratio,
        pehe_covered=60 * ratio,
        pehe_uncovered=120 * ratio,
        regret=10 * ratio**2,
        true_autoc=50 / (1 + ratio),
        sign_accuracy=1 / (1 + ratio / 2),
    )
    draws = scores.loc[scores["method"] == "oracle", ["scenario", "replicate"]].assign(
        train_rows=1497, test_rows=321, covariates=23, treated_share=0.56, censored_share=0.51,
        poor_overlap_share=0.0, effect_mean=65.9, effect_sd=100.0, covered_share=0.5, prior_error=np.nan,
    )  # fmt: skip
    manifest = Manifest(
        **{"study": "toy", "command": "survite-bench run toy.toml"} | settings,
        replicates=replicates,
        scenarios=scenarios,
        methods=[
            MethodRecord(**{"label": each, "name": each} | (flags or {}).get(each, {})) for each in methods
        ],
        metrics=[
            MetricRecord(name=name, title=title, better="lower")
            for name, (_, title) in SIMULATION_METRICS.items()
        ],
    )
    true = np.random.default_rng(seed).normal(66, 100, 200)
    examples = pd.DataFrame(
        {
            "scenario": names[0],
            "method": np.repeat(list(methods), len(true)),
            "true": np.tile(true, len(methods)),
            "predicted": np.concatenate(
                [true + random.normal(0, 100 * relative[label][0, 0], len(true)) for label in methods]
            ),
        }
    )
    return RunRecord(manifest, scores, draws, examples)


def arena(cohorts=25, methods=25, seed=0):
    """A run of the arena's shape, with a tuned twin of each method and every metric in every cell."""
    random, times = np.random.default_rng(seed), np.linspace(0, 900, 20)

    def curves(rate):
        arms = {"control": np.exp(-times * rate).tolist(), "treated": np.exp(-0.7 * times * rate).tolist()}
        return arms | {"treated_share": 0.4, "censored_share": 0.5, "concordance": 0.7}

    scenarios = [
        scenario(
            f"cohort{number}[teacher={teacher}]", f"cohort{number}", f"cohort{number}", {"teacher": teacher},
            resemblance={"times": times.tolist(), "real": curves(rate), "simulated": curves(rate * miss)},
        )
        for number, rate in enumerate(random.uniform(2e-4, 2e-3, cohorts))
        for teacher, miss in (("trees", 1.05), ("network", 0.9))
    ]  # fmt: skip
    truths, flags = {}, {}
    for number in range(methods):
        fit = {each.family: (0.6 + number / 40) * random.lognormal(0, 0.05) for each in scenarios}
        truths[f"method{number}"] = lambda each, fit=fit: fit[each.family]
        truths[f"method{number}_tuned"] = lambda each, fit=fit: 0.95 * fit[each.family]
        flags[f"method{number}_tuned"] = {"name": f"method{number}", "tuning_trials": 8}
    record = simulate(truths, scenarios, 5, seed, flags=flags, shared=False, unit="family", study="arena")
    scores = record.scores
    for name in [name for name in SIMULATION_METRICS if scores[name].isna().all()]:
        scores[name] = random.uniform(0.5, 1, len(scores))
    cells = scores.loc[scores["method"].isin(flags), ["scenario", "replicate", "method"]]
    trials = cells.merge(pd.DataFrame({"trial": range(8)}), how="cross")
    trials["params"] = [f'{{"min_leaf": {5 * 2**trial}}}' for trial in trials["trial"]]
    winner = np.repeat(random.choice([0, 2, 2, 2], len(cells)), 8)
    return replace(
        record, tuning=trials.assign(loss=1.0, error="", seconds=1.0, chosen=trials["trial"] == winner)
    )


def regimes(methods, cohorts=10):
    """A study of regimes. `methods[label]` is the error at the base, which falls as the root of the size."""
    sizes = {"base": "1", "a quarter": "0.25", "four times": "4", "no effect": None}
    scenarios = [
        scenario(f"c{n} {name}", f"c{n}", tags={"regime": name} | ({"size": size} if size else {}))
        for n in range(cohorts)
        for name, size in sizes.items()
    ]
    flat = [each.name for each in scenarios if "size" not in each.tags]
    truths = {
        label: lambda each, error=error: error / float(each.tags.get("size", 1)) ** 0.5
        for label, error in methods.items()
    }
    record = simulate(truths, scenarios, 1, noise=1e-4, flat=flat, shared=False, unit="family")
    record.scores["invented_effect"] = (record.scores["pehe"] / 10).where(
        record.scores["scenario"].isin(flat)
    )
    return record


def lose(record, rows, status="failed", message="It broke.", traceback="Traceback: it broke"):
    """Turn the chosen rows of a record into cells with no score."""
    record.scores.loc[rows, list(SIMULATION_METRICS)] = np.nan
    record.scores.loc[rows, ["status", "message", "traceback"]] = status, message, traceback
    return record


@pytest.fixture(scope="session")
def toy():
    """The builders above."""
    return type(
        "Toy",
        (),
        {each.__name__: staticmethod(each) for each in (scenario, swept, simulate, arena, regimes, lose)},
    )


@pytest.fixture(scope="session")
def hostile_names():
    return ["<script>alert(1)</script>", "=1+1", "a_b%", r"$\frac{$", "[red]x|y](z)", r"_\input{x}&#^~"]


@pytest.fixture(scope="session")
def hostile(hostile_names, tmp_path_factory):
    """A report in which every name is hostile. Its errors reach 10, where text sorts wrongly."""
    script = hostile_names[0]
    methods = dict(zip(hostile_names, [0.5, 0.7, 2.0, 3.0, 5.0, 1500.0], strict=True)) | {"<b>lost": 1.0}
    scenarios = swept("../<i>$x^$", {"<u>_$^$": ["=2+2", "</table></script>$^$"]})
    record = simulate(methods, scenarios, study=script, description=script, command=script)
    lose(record, record.scores["method"] == "<b>lost", message="@SUM(1)\n|", traceback=f"</pre>{script}")
    result = RunResult(record)
    result.write(tmp_path_factory.mktemp("hostile"))
    return result
