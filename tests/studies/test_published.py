"""The shipped scores must be what today's code gives. If they are not, run `make reports`."""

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
from survite_bench.studies.builtin import STUDIES as BUILT_IN
from survite_bench.studies.study import load_study

REPORTS = Path(__file__).parents[2] / "reports"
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


def tolerance(method):
    """How far a row may move. With other rounding, a network trains as if from another seed."""
    if method.name not in NETWORKS:
        return ROUNDING.get(method.name, 1e-5)
    if arithmetic() == PUBLISHERS_ARITHMETIC:
        return 1e-3
    # The paper's preset has no early stopping, and its error can double from one seed to the next.
    return 1.5 if method.params.get("preset") == "paper" else 0.15


@pytest.fixture(autouse=True)
def _no_report(monkeypatch):
    monkeypatch.setattr(sb.RunResult, "write", lambda self, folder: None)


def drift(study, metric, **options):
    """Refit some cells, and give each one's relative change. A run against scores compares the draws too."""
    published = sb.load(f"published:{study}")
    options.setdefault("methods", [method.label for method in published.record.manifest.methods])
    refitted = sb.run(study, "out", against="published", in_process=True, progress=False, **options)
    cell = ["method", "scenario", "replicate"]
    now, then = (each.scores.set_index(cell)[metric] for each in (refitted, published))
    now = now.loc[options["methods"]]
    return (now / then.loc[now.index] - 1).abs()


def moved(changes, study):
    """The rows that have moved, with how far: a network by its median cell, and any other by its worst."""
    found = {}
    for method in sb.load(f"published:{study}").record.manifest.methods:
        if method.label in changes.index:
            cells = changes.loc[method.label].fillna(1.0)
            change = cells.median() if method.name in NETWORKS else cells.max()
            if change > tolerance(method):
                found[method.label] = change
    return found


def test_one_moved_cell_or_a_networks_median_counts_as_drift():
    cells = pd.MultiIndex.from_product([["cox", "csf", "csa", "cdnepk"], range(5)])
    changes = pd.Series([0] * 5 + [0, 0, 0, 0, 0.01] + [0, 0, 0, 0.2, 0.2] + [0, 0, 0.2, 0.2, 0.2], cells)
    assert moved(changes, "leaderboard") == {"csf": 0.01, "cdnepk": 0.2}


@pytest.mark.parametrize("name", STUDIES)
def test_the_shipped_scores_are_the_whole_study(name):
    study, record = load_study(name)[0], sb.load(f"published:{name}").record
    in_r = ["grf_csf", "bart_aft"] if name == "arena" else []
    assert [method.label for method in record.manifest.methods] == [row.label for row in study.rows()] + in_r
    assert (record.manifest.replicates, record.missing_cells) == (study.replicates, 0)
    assert set(record.scores["status"]) == {"ok"}


def test_every_draw_of_the_leaderboards_first_replicate_is_the_published_one(project):
    assert moved(drift("leaderboard", "pehe", methods=["cox"], replicates=1), "leaderboard") == {}


def test_every_row_of_the_leaderboard_refits_to_its_published_scores(project):
    changes = drift("leaderboard", "pehe", scenarios=["whas500 lognormal smooth"], replicates=5)
    assert moved(changes, "leaderboard") == {}


def test_large_scenarios_and_tied_times_refit_to_their_published_scores(project):
    tied = sb.make_dataset("cui", scenario=4).sample(0).train
    assert len(tied) >= 2000 and len(set(tied.time)) < 50  # noqa: PT018
    rows = [each.label for each in sb.load("published").record.manifest.methods if each.name not in NETWORKS]
    scenarios = ["cui 4", "flchain gompertz stepwise"]
    changes = drift("leaderboard", "pehe", methods=rows, scenarios=scenarios, replicates=1)
    assert moved(changes, "leaderboard") == {}


@pytest.mark.parametrize(("study", "metric"), [("arena", "pehe"), ("trials", "gain")])
def test_every_real_cohort_is_drawn_and_scored_as_published(project, study, metric):
    assert moved(drift(study, metric, methods=["cox"], replicates=1), study) == {}


def test_tuning_on_the_arena_tries_and_chooses_what_it_did_when_published(project):
    rows, cell = (
        ["aft_per_arm_tuned", "csf_tuned", "double_ml_tuned"],
        {"scenarios": ["uis trees"], "replicates": 1},
    )
    assert moved(drift("arena", "pehe", methods=rows, **cell), "arena") == {}
    now, then = (
        sb.load(run).record.tuning.query(f"scenario == 'uis trees' and replicate == 0 and method in {rows}")
        for run in ("out", "published:arena")
    )
    for column in ("method", "params", "chosen"):
        assert now[column].tolist() == then[column].tolist()
    np.testing.assert_allclose(now["loss"], then["loss"], rtol=1e-4)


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


def test_the_arenas_page_is_made_from_its_published_scores():
    page = (REPORTS / "arena" / "index.html").read_text(encoding="utf-8")
    assert all(escape(sentence) in page for sentence in sb.load("published:arena").verdict)


@pytest.mark.parametrize("study", STUDIES)
def test_each_published_report_says_what_its_scores_do(study):
    text = (REPORTS / study / "report.md").read_text(encoding="utf-8").replace("\\", "")
    assert sb.load(f"published:{study}").verdict[0] in text


def test_the_readmes_table_is_the_published_arena():
    board = sb.load("published:arena").leaderboard.set_index("method")
    text = (REPORTS.parent / "README.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (\d+) \| `(\w+)`.* \| (\S+) \((\S+) to (\S+)\) \|$", text, re.M)
    assert len(rows) > 5
    for rank, method, *figures in rows:
        assert int(rank) == board.loc[method, "rank"]
        assert figures == [f"{board.loc[method, key]:.3f}" for key in ("relative_pehe", "low", "high")]


def test_the_readmes_sentences_are_the_published_findings():
    text = " ".join((REPORTS.parent / "README.md").read_text(encoding="utf-8").split())
    blend = sb.load("published:arena").pairs.query("method == 'blend'").set_index("rival")
    undecided = {"hazard_stack", "deepsurv", "cox_per_arm_tuned", "aft_per_arm_tuned"}
    assert set(blend.index[blend["outcome"] != "better"]) == undecided
    for rival in ("grf_csf", "bart_aft"):
        assert f"beats grf and BART, by {1 - blend.loc[rival, 'ratio']:.0%} each" in text

    assert "better" not in set(sb.load("published:trials").leaderboard["against_zero"])

    prior = sb.load("published:prior_coverage")
    gain = 1 - prior.sweep("prior_coverage").query("level == '1'").set_index("method")["change"]
    assert f"`hazard_stack` by {gain['hazard_stack']:.0%} and of `cdnepk` by {gain['cdnepk']:.0%}" in text
    assert "cdnepk is never shown to beat csa_dragonnet+impose_prior" in " ".join(prior.verdict)
