"""A study's version locks its draws, its metrics and their pooling.

If a test here fails, raise the study's `version`, name the last release with the old one in
`studies.builtin.EARLIER`, publish the study, and run this file to add its entry to locks.json.
"""

import json
import zlib
from functools import cache
from pathlib import Path

import numpy as np
import pytest

import survite_bench as sb
from survite_bench.metrics import Case
from survite_bench.metrics.factual import FactualScorer
from survite_bench.plugins.registry import find
from survite_bench.runner.draws import Replicate
from survite_bench.runner.plan import built_in_metrics, plan_scenarios
from survite_bench.studies.builtin import EARLIER, STUDIES, titled
from survite_bench.studies.study import load_study

LOCKS = Path(__file__).with_name("locks.json")


@cache
def metric_lock(name):
    """A metric's direction and pooling, and its values for two fixed cases, the second with no effect."""
    random = np.random.default_rng(0)
    true, noise, other = random.normal(1, 2, (3, 60))
    time = random.exponential(3, 60)
    outcomes = FactualScorer(time, random.random(60) < 0.7, np.linspace(0.5, 4, 8))
    given = {
        "interval": (true + noise)[:, None] + [-3, 2],
        "survival": np.exp(-outcomes.times / (1 + time + noise**2)[:, None]),
        "pseudo_outcome": true + other,
        "outcome_range": 10.0,
        "least_pehe": 1.5,
    }
    rules, metric = random.integers(0, 4, 60), find("metric", name).load()
    cases = [
        Case(true + noise, each, true + other, rules, each.std(), outcomes, **given)
        for each in (true, 0 * true)
    ]
    values = " ".join(f"{metric(case):.7g}" for case in cases)
    return f"{metric.better} {metric.pooling} {metric.target} {values}"


def lock(name):
    """What a version fixes. test_published.py holds today's draws to the published checksums."""
    study, project = load_study(name)
    scenarios = plan_scenarios(study, project)
    design = [study.seed, study.replicates, study.unit]
    design += [
        [each.record.name, each.record.family, str(each.record.estimand), each.record.pool]
        for each in scenarios
    ]
    if name == "quick":
        draws = [Replicate(scenarios[0].record, scenarios[0].dataset, 0, study.seed).planned.profile]
        pooled = {}
    else:
        result = sb.load(f"published:{name}")
        assert result.record.manifest.title == titled(name)
        draws = result.record.draws.sort_values(["scenario", "replicate"]).to_dict("records")
        pooled = pooled_reference(result)
    return {
        "design": zlib.crc32(json.dumps(design).encode()),
        "labels": zlib.crc32(json.dumps([int(draw["label_checksum"]) for draw in draws]).encode()),
        "numbers": float(np.sum([draw["data_checksum"] for draw in draws])),
        **pooled,
        **{f"metric {each}": metric_lock(each) for each in built_in_metrics(scenarios[0].record)},
    }


def pooled_reference(result):
    """The headline's pooled value for made-up scores, which depends on the pooling alone."""
    record = result.record
    headline, label = result.metric, record.manifest.methods[0].label
    scores = record.scores[record.scores["method"].isin([label, *record.manifest.references])].copy()
    rows = scores.index[scores["method"] == label]
    order = scores.loc[rows].sort_values(["scenario", "replicate"]).index
    scores.loc[order, headline] = np.exp(3 * np.cos(np.arange(len(order))))
    manifest = record.manifest.model_copy(update={"methods": record.manifest.methods[:1]})
    board = sb.RunResult(type(record)(manifest, scores, record.draws)).leaderboard.set_index("method")
    return {f"pooled {key}": float(board.loc[label, key]) for key in (headline, "low", "high")}


@pytest.mark.parametrize("name", STUDIES)
def test_what_a_version_locks_has_not_changed(name):
    locked, now = json.loads(LOCKS.read_text())[titled(name)], lock(name)
    # A new metric changes no number that a paper has cited.
    for key, value in locked.items():
        assert now[key] == (pytest.approx(value, rel=1e-7) if isinstance(value, float) else value), key


def test_a_changed_metric_or_seed_breaks_the_lock(monkeypatch):
    before = lock("quick")
    study = load_study("quick")[0].model_copy(update={"seed": 1})
    monkeypatch.setitem(globals(), "load_study", lambda name: (study, Path()))
    monkeypatch.setitem(globals(), "metric_lock", metric_lock.__wrapped__)
    monkeypatch.setattr("survite_bench.metrics.effects._root_mean_square", lambda errors: (errors**2).mean())
    changed = {key for key, value in lock("quick").items() if value != before[key]}
    assert {"design", "labels", "numbers", "metric pehe"} <= changed


def test_every_earlier_version_names_its_release():
    for name in STUDIES:
        assert all(f"{name}@{version}" in EARLIER for version in range(1, load_study(name)[0].version))


def test_a_copy_of_a_built_in_study_does_not_have_its_version(tmp_path):
    (copy := tmp_path / "arena.toml").write_text(STUDIES["arena"].read_text(encoding="utf-8"))
    assert load_study(copy)[0].version is None


def test_a_version_is_accepted_wherever_a_study_is_named():
    assert load_study(titled("arena")) == load_study("arena")
    assert sb.load(f"published:{titled('cui')}").record.manifest.title == titled("cui")
    for attempt in (
        load_study,
        lambda name: sb.load(f"published:{name}"),
        lambda name: sb.Study(extends=name),
    ):
        with pytest.raises(sb.InputError, match=r"arena@1 is in release 0\.2\.0.*has arena@2"):
            attempt("arena@1")
        with pytest.raises(sb.InputError, match="no cui@9"):
            attempt("cui@9")


if __name__ == "__main__":
    known = json.loads(LOCKS.read_text()) if LOCKS.exists() else {}
    entries = {titled(name): known.get(titled(name)) or lock(name) for name in STUDIES}
    LOCKS.write_text(json.dumps(entries, indent=1) + "\n")
