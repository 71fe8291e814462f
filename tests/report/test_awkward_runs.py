"""Runs of random shape, with lost cells and missing metrics, still get a sound report."""

import re
from dataclasses import replace

import numpy as np
import pytest
from rich.console import Console

from survite_bench.report import RunResult


def awkward(toy, seed):
    """A random run, and a metric that some cell of it has."""
    random = np.random.default_rng(seed)

    def pick(*choices):
        return choices[random.integers(len(choices))]

    dials = pick(
        {"prior_coverage": [0, 0.5, 1]}, {"n": [900, 100], "p": [1, 2]}, {"teacher": ["t", "n"]}, {"k": [1]}
    )
    scenarios = [
        each for group in range(pick(1, 2, 10)) for each in toy.swept(f"g{group}", dials, family=f"f{group}")
    ]
    flags = {
        "a": {"uses_prior": True, "own": True},
        "b": {"borrowed": pick(True, False)},
        "b_clipped": {"name": "b", "impose_prior": True},
        "b_tuned": {"name": "b", "tuning_trials": 4},
        **{f"c{leaf}": {"name": "c", "group": "c", "sweep": {"leaf": leaf}} for leaf in (1, 50)},
    }
    methods = {
        label: random.lognormal(0, pick(0.1, 2)) for label in list(flags)[pick(0, 0, 3) :][: pick(1, 3, 6)]
    }
    settings = {"unit": pick("replicate", "family"), "flat": pick([], [], [scenarios[0].name])}
    settings["focus"] = list(methods)[: pick(0, 1, 6)]
    record = toy.simulate(methods, scenarios, pick(1, 2, 10, 10), seed, flags=flags, **settings)
    scores, last = record.scores, record.scores["method"] == list(methods)[-1]
    scores["interval_coverage"] = np.where(last & (scores["scenario"] != scenarios[-1].name), 0.9, np.nan)
    scores["interval_width"] = scores["pehe"].where(last)
    scores.loc[scores["scenario"] == scenarios[0].name, "pehe_covered"] = np.nan
    toy.lose(record, last & (random.random(len(scores)) < pick(0, 0, 0.1, 1)))
    record = replace(record, scores=scores[~last | (random.random(len(scores)) >= pick(0, 0, 0, 0.2))])
    wanted = ("regret", "sign_accuracy", "interval_coverage", "interval_width", "pehe_covered")
    return record, pick(None, None, *(name for name in wanted if record.scores[name].notna().any()))


@pytest.mark.parametrize("seed", range(24))
def test_the_verdict_and_tables_hold_no_missing_value_and_the_opening_is_short(toy, tmp_path, seed):
    result = RunResult(*awkward(toy, seed))
    texts = [
        *result.verdict,
        result._repr_html_(),
        result.table().latex(),
        result.table(transpose=True).latex(),
    ]
    if seed < 2:
        result.write(tmp_path)
        texts.append((tmp_path / "report.md").read_text("utf-8"))
    assert re.findall(r".{,60}(?:\bnan\b|<NA>|\bNone\b)", " ".join(texts)) == []
    assert len(result._contents.main.answer) <= 4
    verdict = result.terminal().renderables[2:]
    assert 0 < sum(len(each.wrap(Console(), 80)) for each in verdict) <= 8
