import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.report import RunResult, claims
from survite_bench.report.legend import Legend
from survite_bench.report.scores import ScoreArray
from survite_bench.report.sections import context


def paper_run(toy, methods, **settings):
    scenarios = [toy.scenario("mean", estimand=sb.MeanSurvival()), toy.scenario("rmst")]
    return toy.simulate(methods, scenarios, context="paper", **settings)


def test_each_of_the_papers_claims_is_judged_on_each_estimand(toy, tmp_path):
    methods = {"cox": 1.0, "aft": 1.0, "rsf": lambda each: 0.4 if each.name == "rmst" else 1.0}
    result = RunResult(
        paper_run(toy, methods | {"csa": 0.7, "csa_dragonnet": 0.7, "cdnepk": 0.5, "mine": 0.9})
    )
    result.write(tmp_path)
    judged = pd.read_csv(tmp_path / "tables" / "claims.csv")
    assert judged["pehe"].tolist() == ["holds", "contradicted", "undecided", "undecided", "holds", "holds"]
    assert "holds for default networks on unrestricted mean, and is contradicted for" in result.verdict[0]

    table = pd.read_csv(tmp_path / "tables" / "published-1.csv", index_col="method")
    assert list(table.index[-4:]) == ["mine", "oracle", "constant", "zero"]
    assert table.loc["cdnepk", ["published_realised_pehe", "published_realised_ate_error"]].tolist() == [
        264.59,
        67.35,
    ]
    ours = result.scores.query("method == 'cdnepk' and scenario == 'mean'")["realised_pehe"].mean()
    assert table.loc["cdnepk", "realised_pehe"] == pytest.approx(ours)


def test_faithful_and_repaired_networks_are_judged_apart_whatever_their_labels(toy, tmp_path):
    methods, flags = (
        dict.fromkeys(("cox", "aft", "rsf"), 1.0),
        {"cox": {"mean_definition": "its curve's area"}},
    )
    for name, error in {"csa": 0.8, "csa_dragonnet": 0.6, "cdnepk": 0.4}.items():
        methods |= {name: 1.5, f"{name} 2": error}
        flags[name] = {"params": {"preset": "paper"}, "mean_definition": "a median"}
        flags[f"{name} 2"] = {"name": name, "mean_definition": "the mean of its draws"}
    record = paper_run(toy, methods, flags=flags)
    record.scores.loc[record.scores["method"] == "cdnepk 2", "realised_ate_error"] *= 5
    result = RunResult(record)
    assert "is contradicted for faithful networks, and holds for default networks" in result.verdict[0]
    assert result.verdict[2].endswith("; ATE error (equation 19) contradicts it for default networks.")
    result.write(tmp_path)
    about = pd.read_csv(tmp_path / "tables" / "about-methods.csv", index_col="method")["mean_definition"]
    assert about[["cox", "aft"]].tolist() == ["its curve's area", "not recorded"]


@pytest.mark.parametrize(
    ("methods", "replicates"),
    [({"cox": 1.0, "csa": 0.5}, 20), ({"cox": 1.0}, 20), (dict.fromkeys(("csa", "csa_dragonnet"), 1), 3)],
)
def test_a_claim_is_not_tested_without_its_methods_or_enough_replicates(toy, methods, replicates):
    grid = ScoreArray(paper_run(toy, methods, replicates=replicates))
    assert set(claims.judged(claims.comparisons(grid, claims.read_context("paper")))["outcome"]) == {
        "not tested"
    }


def test_perfect_medians_score_what_the_paper_report_says():
    truth = sb.make_dataset("actg").sample(seed=0).truth
    days = np.arange(5, 1000, 10.0)
    medians = [
        10 * sum(truth.expected(sb.SurvivalProbability(day), arm, slice(None)) > 0.5 for day in days)
        for arm in (0, 1)
    ]
    errors = medians[1] - medians[0] - truth.effect(sb.RMST(1000))
    assert np.sqrt(np.mean(errors**2)) == pytest.approx(25, abs=1.5)


def published_figures(record):
    return context.section(claims.read_context("survhte"), Legend(ScoreArray(record)), None)[2:]


def survhte_run(toy, replicates):
    dials = {"scenario": ["A", "D"], "configuration": ["RCT-50"]}
    scenarios = toy.swept("fresh", dials) + toy.swept("theirs", dials, published_split=True)
    methods = {"a": lambda each: 5.0 if each.group == "theirs" else 0.5, "b": 0.9}
    record = toy.simulate(methods, scenarios, replicates, context="survhte")
    # Their best is 3.4717 in A and 6.398 in D. Replicates past their repeats must not count.
    record.scores["realised_pehe"] = np.where(record.scores["replicate"] < 10, 5.0, 100.0)
    return record


def test_the_published_splits_are_context_and_stay_out_of_the_verdict(toy):
    record = survhte_run(toy, 12)
    toy.lose(
        record, record.scores.eval("method == 'a' and replicate == 0 and scenario.str.contains('theirs.*=A')")
    )
    first = RunResult(record).leaderboard.iloc[0]
    assert (first["method"], first["rank"]) == ("a", 1)
    assert first["relative_pehe"] == pytest.approx(0.5, abs=0.05)

    wins, folded = published_figures(record)
    (cells,) = folded.blocks
    counts = wins.frame.set_index("method").loc[["a", "b"], ["below_their_best", "cells"]]
    assert counts.to_numpy().tolist() == [[1, 1], [1, 2]]
    assert cells.frame["their best"].tolist() == pytest.approx([3.4717, 6.398], abs=5e-4)
    assert cells.frame["our b"].tolist() == [5, 5]


def test_no_wins_are_counted_on_fewer_than_their_ten_repeats(toy):
    record = survhte_run(toy, 9)
    assert "no wins are counted" in published_figures(record)[0].text
