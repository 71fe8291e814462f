"""The shipped scores must be what today's code gives. If a row has moved, raise its method's `version`, and
run `make reports`.
"""

import json
import re
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from markupsafe import escape

import survite_bench as sb
from survite_bench.plugins.builtin import METHODS
from survite_bench.runner.folder import publish
from survite_bench.runner.packed import unpack
from survite_bench.runner.store import Store
from survite_bench.studies.builtin import PUBLISHED
from survite_bench.studies.builtin import STUDIES as BUILT_IN
from survite_bench.studies.study import load_study
from survite_bench.tuning import TUNING_VERSION

REPORTS = Path(__file__).parents[2] / "reports"
README = (REPORTS.parent / "README.md").read_text(encoding="utf-8")
STUDIES = [name for name in BUILT_IN if name != "quick"]
NETWORKS = {name for name, (target, _) in METHODS.items() if ".neural." in target}
# The pretrained network computes in single precision. Nothing trains it, so its rounding stays small.
ROUNDING = {"pretrained": 1e-3, "blend": 1e-3}
# What `arithmetic` gives on the machine that published the scores.
PUBLISHERS_ARITHMETIC = 1541481508


@cache
def arithmetic():
    """A checksum of how this processor and its libraries round the operations that networks use."""
    random, results = np.random.default_rng(0), []
    for rows, columns in ((7, 23), (64, 100), (200, 350)):
        values = random.normal(size=(rows, columns)).astype("f4")
        tensor = torch.from_numpy(values)
        results += [values @ values.T, values.T @ values, np.exp(values), tensor @ tensor.T]
        results += [tensor.exp(), tensor.erf(), tensor.logsumexp(1), tensor.sum(1), tensor.sum(0)]
    return zlib.crc32(b"".join(np.asarray(each).tobytes() for each in results))


def tolerance(method, study):
    """How far a row may move. With other rounding, a network trains as if from another seed."""
    if method.name not in NETWORKS and not method.candidates:
        return ROUNDING.get(method.name, 1e-5)
    if study == "arena" and arithmetic() == PUBLISHERS_ARITHMETIC:
        return 1e-3
    # The paper's preset has no early stopping, and its error can double from one seed to the next.
    return 1.5 if method.params.get("preset") == "paper" else 0.15


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    monkeypatch.setattr(sb.RunResult, "write", lambda self, folder: None)


@cache
def published(study):
    return sb.load(f"published:{study}")


def drift(study, metric, **options):
    """Refit some cells, and give each one's relative change. A run against scores compares the draws too."""
    refitted = sb.run(study, "out", against="published", in_process=True, progress=False, **options)
    cell = ["method", "scenario", "replicate"]
    now, then = (each.scores.set_index(cell) for each in (refitted, published(study)))
    now = now.loc[options["methods"]]
    assert set(now["status"]) == {"ok"}, set(now["message"])
    changes = (now[metric] / then.loc[now.index, metric] - 1).abs()
    assert changes.notna().all()
    return changes


def moved(changes, study):
    """The rows that have moved, with how far: a network by its median cell, and any other by its worst."""
    found = {}
    for method in published(study).record.manifest.methods:
        if method.label in changes.index:
            cells = changes.loc[method.label]
            change = cells.median() if method.name in NETWORKS else cells.max()
            if change > tolerance(method, study):
                found[method.label] = change
    return found


def test_one_moved_cell_or_a_networks_median_counts_as_drift():
    cells = pd.MultiIndex.from_product([["cox", "csf", "csa", "cdnepk"], range(5)])
    changes = pd.Series([0] * 5 + [0, 0, 0, 0, 0.01] + [0, 0, 0, 0.2, 0.2] + [0, 0, 0.2, 0.2, 0.2], cells)
    assert moved(changes, "leaderboard") == {"csf": 0.01, "cdnepk": 0.2}


def test_a_network_that_fails_every_cell_is_not_taken_for_one_that_rounds_differently(project, monkeypatch):
    monkeypatch.setattr(type(sb.make_method("cdnepk")), "fit", None)
    with pytest.raises(AssertionError, match="not callable"):
        drift("paper", "pehe", methods=["cdnepk_paper"], replicates=1)


@pytest.mark.parametrize("name", STUDIES)
def test_the_shipped_scores_are_the_whole_study_with_todays_versions(name):
    study, record = load_study(name)[0], published(name).record
    rows = {row.label: row for row in record.manifest.methods}
    for row in study.rows():
        theirs = rows.pop(row.label)
        assert row.is_same_row(theirs)
        assert row.is_selector or sb.make_method(row.name).version == theirs.version, row.label
        assert theirs.tuning_version == TUNING_VERSION or not row.tuning_trials
    candidates = {row.label: row for row in record.manifest.candidates}
    for row in study.pooled():
        theirs = candidates[row.label]
        assert row.is_same_row(theirs)
        assert sb.make_method(row.name).version == theirs.version, row.label
    assert all((REPORTS.parent / "methods" / f"{label}.py").exists() for label in rows)
    assert (record.manifest.replicates, record.missing_cells) == (study.replicates, 0)
    assert set(record.scores["status"]) == {"ok"}
    assert record.manifest.published
    assert not any(row.code for row in record.manifest.methods)


def test_all_published_data_stay_under_20_megabytes():
    assert sum(file.stat().st_size for file in PUBLISHED.glob("*/*")) < 20e6


def test_every_draw_of_the_leaderboards_first_replicate_is_the_published_one(project):
    assert moved(drift("leaderboard", "pehe", methods=["cox"], replicates=1), "leaderboard") == {}


def test_every_untuned_row_of_the_arena_refits_to_its_published_scores(project):
    rows = [row.label for row in load_study("arena")[0].rows() if not row.tuning_trials]
    # With other rounding, only a network's median cell can be judged.
    teachers = ["aft"] if arithmetic() == PUBLISHERS_ARITHMETIC else ["aft", "trees", "network"]
    changes = drift("arena", "pehe", methods=rows, scenarios=[f"uis {each}" for each in teachers])
    assert moved(changes, "arena") == {}


def test_every_adapter_refits_to_its_published_scores(project):
    rows = ["fine_gray", "cox_per_arm", "double_ml", "blend_imputed", "blend_censored"]
    assert (
        moved(drift("competing", "pehe", methods=rows, scenarios=["follic_relapse trees"]), "competing") == {}
    )


def test_every_selector_gives_its_published_scores_from_the_published_candidates(project):
    rows, scenarios = load_study("selection")[0].rows(), ["colon trees, methods"]
    changes = drift("selection", "excess_error", methods=[row.label for row in rows], scenarios=scenarios)
    assert changes.max() < 1e-3


@pytest.mark.parametrize("study", ["arena", "development"])
def test_the_published_ensemble_is_a_mixture_of_its_candidates_published_predictions(study):
    draws = unpack(Store(PUBLISHED / study))
    weights = published(study).record.tuning.query("method == 'outside_ensemble'")
    for place, trials in weights.groupby(["scenario", "replicate"]):
        cells = draws.pop(place)
        effects = np.array(
            [cells[json.loads(each)["candidate"]].arrays["effect"] for each in trials["params"]]
        )
        mixed, slack = trials["weight"].to_numpy() @ effects, 1e-3 * (trials["weight"] @ abs(effects).max(1))
        np.testing.assert_allclose(cells["outside_ensemble"].arrays["effect"], mixed, rtol=0, atol=slack)
    assert not draws


def test_the_metrics_of_the_published_predictions_are_the_published_ones(project):
    metrics = ["pehe", "ate_error", "regret", "true_autoc", "interval_width"]
    Path("metrics").mkdir()
    for name in metrics:
        source = f"import survite_bench.metrics as m\ndef again(case): return m.{name}(case)"
        Path(f"metrics/again_{name}.py").write_text(source)
    study = sb.Study(extends="arena", metrics=[f"again_{name}" for name in metrics])
    chosen = {"methods": ["cox"], "scenarios": [each.name for each in study.scenarios[:12]]}
    scores = sb.run(study, "out", against="published", in_process=True, progress=False, **chosen).scores
    means = scores.groupby("method").mean(numeric_only=True)
    for name in metrics:
        np.testing.assert_allclose(means[f"again_{name}"], means[name], rtol=1e-3, atol=1e-9)


def test_large_scenarios_and_tied_times_refit_to_their_published_scores(project):
    tied = sb.make_dataset("cui", scenario=4).sample(0).train
    assert len(tied) >= 2000 and len(set(tied.time)) < 50  # noqa: PT018
    rows = [
        each.label for each in published("leaderboard").record.manifest.methods if each.name not in NETWORKS
    ]
    scenarios = ["cui 4", "flchain gompertz stepwise"]
    changes = drift("leaderboard", "pehe", methods=rows, scenarios=scenarios, replicates=1)
    assert moved(changes, "leaderboard") == {}


@pytest.mark.parametrize(
    ("study", "metric"),
    [("trials", "gain"), *((name, "pehe") for name in ("arena", "development", "regimes", "competing"))],
)
def test_every_real_cohort_is_drawn_and_scored_as_published(project, study, metric):
    assert moved(drift(study, metric, methods=["cox"], replicates=1), study) == {}


def test_tuning_on_the_arena_tries_and_weighs_what_it_did_when_published(project):
    rows = ["cox_per_arm_tuned", "double_ml_tuned"]
    assert moved(drift("arena", "pehe", methods=rows, scenarios=["uis trees"]), "arena") == {}
    now, then = (
        each.record.tuning.query(f"scenario == 'uis trees' and method in {rows}").sort_values(
            ["method", "trial"]
        )
        for each in (sb.load("out"), published("arena"))
    )
    for column in ("method", "params", "chosen"):
        assert now[column].tolist() == then[column].tolist()
    np.testing.assert_allclose(now[["loss", "weight"]], then[["loss", "weight"]], rtol=1e-3)


@pytest.mark.parametrize(
    ("study", "method", "scenario"),
    [
        ("prior_coverage", "hazard_stack", "prostate trees"),
        ("prior_error", "hazard_stack", "prostate trees"),
        ("confounding", "cox_per_arm", "synthetic"),
        ("censoring", "cox_per_arm", "informative"),
        ("cui", "cox_per_arm", "cui"),
        ("survhte", "cox_per_arm", "fresh"),
    ],
)
def test_every_level_of_a_sweep_refits_to_its_published_scores(project, study, method, scenario):
    changes = drift(study, "pehe", methods=[method], scenarios=[scenario], replicates=1)
    assert len(changes) >= 3
    assert moved(changes, study) == {}


def test_only_a_shipped_studys_page_says_that_it_can_be_rebuilt_by_name(project):
    drift("paper", "pehe", methods=["cox"], replicates=1)
    publish("out", "submitted", predictions=False)
    assert "report published:paper@1" in published("paper").html()
    assert "report published:paper@1" not in (page := sb.load("submitted").html())
    assert "run paper@1 --methods cox" in page


def test_the_arenas_page_is_made_from_its_published_scores():
    page = (REPORTS / "arena" / "index.html").read_text(encoding="utf-8")
    assert all(escape(sentence) in page for sentence in published("arena").verdict[:2])


@pytest.mark.parametrize("study", STUDIES)
def test_each_published_report_says_what_its_scores_do(study):
    text = (REPORTS / study / "report.md").read_text(encoding="utf-8").replace("\\", "")
    assert published(study).verdict[0] in text


def test_the_readmes_table_is_the_published_arena():
    board, sizes = published("arena").leaderboard.set_index("method"), published("arena").by_tag("effect")
    rows = re.findall(
        r"^\| (\d+) \| `(\w+)`.* \| (\S+) \((\S+) to (\S+)\) \| (\S+) \| (\S+) \|$", README, re.M
    )
    assert {"cox", "aft", "rsf", "csa", "csa_dragonnet", "cdnepk"} < {row[1] for row in rows}
    for rank, method, *figures in rows:
        assert int(rank) == board.loc[method, "rank"]
        assert figures[:3] == [f"{board.loc[method, key]:.3f}" for key in ("relative_pehe", "low", "high")]
        assert figures[3:] == [f"{value(sizes[each], method):.2f}" for each in ("as fitted", "enlarged")]


def value(table, method, column="relative_pehe"):
    return table.set_index("method").loc[method, column]


def test_the_readmes_findings_have_the_published_numbers():
    regimes, pool = published("regimes").by_tag("regime"), published("selection").by_tag("pool")["methods"]
    competing, prior = published("competing").leaderboard, published("prior_coverage").sweep("prior_coverage")
    noise = [
        value(regimes[each], row) for row in ("cox_per_arm", "blend") for each in ("base", "noise columns")
    ]
    excess = [value(pool, row, "excess_error") for row in ("exponential_weights", "least_dr_loss")]
    shares = [value(competing, "blend_censored") / value(competing, "blend") - 1]
    shares += [1 - value(prior.query("level == '1'"), row, "change") for row in ("hazard_stack", "cdnepk")]
    findings = README.partition("(reports/README.md):")[2].partition("\n## ")[0]
    expected = [f"{each:.2f}" for each in noise + excess] + [f"{each:.0%}" for each in shares]
    assert re.findall(r"\d\.\d\d|\d+%", findings) == expected

    assert value(published("arena").leaderboard, "outside_ensemble", "could_be_best")
    assert "better" not in set(published("trials").leaderboard["against_zero"])
