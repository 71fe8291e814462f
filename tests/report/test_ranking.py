from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from survite_bench.report import RunResult


def board(record):
    return RunResult(record).leaderboard.set_index("method")


def pair(result, method, rival):
    return result.pairs.set_index(["method", "rival"]).loc[(method, rival)]


def test_the_headline_and_a_pair_agree_with_a_calculation_by_hand(toy):
    record = toy.simulate({"a": 0.8, "b": 0.85}, scenarios=3)
    cells = record.scores.pivot(index=["replicate", "scenario"], columns="method", values="relative_pehe")
    logs = np.log(cells[["a", "b"]]).groupby("replicate").mean()
    result = RunResult(record)
    first = result.leaderboard.iloc[0]
    assert first["relative_pehe"] == pytest.approx(stats.gmean(cells["a"]))
    interval = np.exp(stats.ttest_1samp(logs["a"], 0).confidence_interval())
    assert [first["low"], first["high"]] == pytest.approx(interval)
    found = pair(result, "a", "b")
    assert found["p_value"] == pytest.approx(stats.ttest_rel(logs["a"], logs["b"]).pvalue)
    assert found["win_probability"] == pytest.approx((cells["a"] < cells["b"]).mean())
    assert list(result.leaderboard["relative_pehe"][2:]) == pytest.approx([0, 1, 1.25])


def test_scenarios_that_share_a_seed_do_not_pass_for_independent_evidence(toy):
    """Were its 80 cells taken as independent, most of these runs would make a false claim."""
    runs = [RunResult(toy.simulate(dict.fromkeys("abc", 1.0), 8, 10, seed)) for seed in range(100)]
    false_claims = sum((run.pairs["outcome"] != "undecided").any() for run in runs)
    assert false_claims <= stats.binom.ppf(0.95, len(runs), 0.05)
    boards = pd.concat([run.leaderboard[:3] for run in runs])
    assert 0.91 <= ((boards["low"] <= 1) & (boards["high"] >= 1)).mean() <= 0.99


def test_a_planted_ten_percent_difference_is_found(toy):
    for seed in range(10):
        result = RunResult(toy.simulate({"b": 0.8, "a": 0.72, "c": 0.8, "d": 0.8}, seed=seed))
        assert result.verdict[0].startswith("a leads")
        assert result.leaderboard.loc[0, ["rank", "rank_low", "rank_high"]].tolist() == [1, 1, 1]
        assert pair(result, "a", "b")["ratio"] == pytest.approx(0.9, abs=0.05)


@pytest.mark.parametrize("status", ["failed", "skipped", "timeout", "crashed", "out_of_memory"])
def test_a_method_cannot_rise_by_losing_its_hard_cells(toy, status):
    record = toy.simulate({"honest": 0.9, "quitter": lambda each: 0.3 if each.name == "s0" else 5.0})
    toy.lose(record, record.scores.eval("method == 'quitter' and scenario == 's1'"), status)
    result = RunResult(record)
    quitter = result.leaderboard.iloc[1]
    assert (quitter["method"], quitter["ok"], quitter["cells"]) == ("quitter", 20, 40)
    assert pd.isna(quitter["rank"])
    assert quitter["relative_pehe"] == pytest.approx(0.3, abs=0.03)
    assert "quitter" not in {*result.pairs["method"], *result.pairs["rival"]}
    assert any(each.startswith("Unranked") and "quitter (20 " in each for each in result.verdict)


def test_adding_a_method_moves_no_other_headline(toy):
    record = toy.simulate({"a": 0.8, "b": 0.9, "new": 0.5})
    toy.lose(record, record.scores.eval("method == 'new' and replicate == 3"))
    manifest = record.manifest.model_copy(update={"methods": record.manifest.methods[:2]})
    before = replace(record, manifest=manifest, scores=record.scores.query("method != 'new'"))
    columns = ["relative_pehe", "low", "high"]
    pd.testing.assert_frame_equal(
        board(before)[columns], board(record)[columns].drop("new"), check_exact=True
    )


def test_the_order_of_the_rows_does_not_matter(toy):
    record = toy.simulate({"a": 0.8, "b": 0.9})
    shuffled = replace(record, scores=record.scores.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(RunResult(shuffled).pairs, RunResult(record).pairs)


def test_a_scenario_whose_effect_does_not_vary_stays_out_of_the_headline(toy):
    result = RunResult(toy.simulate({"a": lambda each: 0.8 if each.name == "s0" else 50}, flat=["s1"]))
    assert result.leaderboard.loc[0, "relative_pehe"] == pytest.approx(0.8, abs=0.05)
    assert result.by_scenario.set_index(["scenario", "method"]).loc[("s1", "a"), "pehe"] > 4000
    assert any("does not vary in s1" in sentence for sentence in result.verdict)


def test_nine_replicates_support_no_claim_and_ten_do(toy):
    nine, ten = (RunResult(toy.simulate({"a": 0.3, "b": 0.9}, replicates=count)) for count in (9, 10))
    assert set(nine.pairs["outcome"]) == {"undecided"}
    assert not any(word in " ".join(nine.verdict) for word in ("beat", "leads", "worse"))
    assert pair(nine, "a", "b")["replicates_needed"] == 10
    assert pair(ten, "a", "b")["outcome"] == "better"


def test_the_verdict_sorts_methods_by_how_they_fare_against_the_constant(toy):
    verdict = " ".join(RunResult(toy.simulate({"good": 0.7, "flat": 1.0, "bad": 1.4})).verdict)
    assert "good beats the best constant" in verdict
    assert "flat cannot be told apart from the constant" in verdict
    assert "bad does worse than the constant" in verdict


def test_an_undecided_lead_says_so_and_forecasts_the_replicates(toy):
    result = RunResult(toy.simulate({"a": 0.8, "b": 0.812}, seed=1))
    lead = result.pairs.iloc[0]
    assert f"cannot be told apart from {lead['rival']}" in result.verdict[0]
    assert lead["replicates_needed"] > 20
    assert "replicates would decide it" in result.verdict[1]
    assert result.leaderboard.loc[:1, "tie_group"].tolist() == ["a", "a"]


def test_no_one_scenario_can_carry_the_headline(toy):
    methods = {"steady": 0.9, "erratic": lambda each: 0.0 if each.name == "s0" else 1e6}
    result = RunResult(toy.simulate(methods))
    assert result.leaderboard["method"][:2].tolist() == ["steady", "erratic"]
    assert result.leaderboard.loc[1, ["relative_pehe", "bounded"]].tolist() == [pytest.approx(1), 40]
    verdict = " ".join(result.verdict)
    assert "40 of 80 cells were bounded at 0.1 or 10" in verdict
    assert "Leaving out the scenario s1 changes the leader, to erratic" in verdict
    assert result.by_scenario.set_index(["scenario", "method"]).loc[("s1", "erratic"), "relative_pehe"] > 1e5


def test_one_scenario_is_not_bounded_and_a_steady_lead_has_no_caveat(toy):
    assert board(toy.simulate({"a": 0.02}, 1)).loc["a", "relative_pehe"] == pytest.approx(0.02, rel=0.1)
    verdict = " ".join(RunResult(toy.simulate({"a": 0.5, "b": 0.9}, 3)).verdict)
    assert "Leaving out" not in verdict
    assert "bounded" not in verdict


def test_the_lead_is_stated_over_the_best_different_method_in_under_100_words(toy):
    methods = {"a": 0.5, "a_blind": 0.52, "b": lambda each: 0.4 if each.name == "s0" else 0.9}
    flags = {"a": {"own": True, "uses_prior": True}, "a_blind": {"name": "a"}}
    verdict = RunResult(toy.simulate(methods, 4, flags=flags)).verdict
    assert "the best different method, b:" in verdict[1]
    assert "It wins 3 of 4 scenarios" in verdict[1]
    end = next(position for position, each in enumerate(verdict) if each.startswith("PEHE is"))
    assert len(" ".join(verdict[: end + 1]).split()) < 100


def test_a_lead_that_one_family_supplies_is_no_claim_about_unseen_data(toy):
    scenarios = [toy.scenario(f"s{number}", family=f"f{number % 5}") for number in range(10)]
    methods = {"narrow": lambda each: 0.1 if each.family == "f0" else 0.9, "broad": 0.7, "rival": 0.9}
    result = RunResult(toy.simulate(methods, scenarios))
    outcomes = ["outcome", "family_outcome"]
    assert pair(result, "narrow", "rival")[outcomes].tolist() == ["better", "undecided"]
    assert pair(result, "broad", "rival")[outcomes].tolist() == ["better", "better"]
    assert "narrow is shown to beat none of 2 rivals" in result.verdict[-1]


def test_advantages_are_marked_and_a_new_method_is_placed_among_borrowed_ones(toy):
    flags = {"ours": {"own": True, "uses_prior": True, "borrowed": True}, "old": {"borrowed": True}}
    result = RunResult(toy.simulate({"ours": 0.4, "mine": 0.6, "old": 0.9}, flags=flags))
    verdict = " ".join(result.verdict)
    assert "mine, which was fitted in this run, ranks 2 of 3" in verdict
    assert f"ratio to ours is {1 / pair(result, 'ours', 'mine')['ratio']:.3f}" in verdict
    assert "The best method without prior knowledge is mine" in verdict
    assert "ours is this benchmark's own method" in verdict
    assert "ours†§¶" in result._repr_html_()


@pytest.mark.parametrize("second_is_ours", [False, True])
def test_a_lead_among_our_own_methods_is_also_given_against_the_best_other(toy, second_is_ours):
    flags = {"ours": {"own": True}, "second": {"own": second_is_ours}}
    result = RunResult(toy.simulate({"ours": 0.4, "second": 0.5, "theirs": 0.7, "last": 0.9}, flags=flags))
    ratio = pair(result, "ours", "theirs")["ratio"]
    sentence = f"own method. It beats theirs (ratio {ratio:.3f}), the best from elsewhere."
    assert (sentence in result.verdict[1]) == second_is_ours


def test_the_best_other_method_is_named_even_if_it_was_tuned_less(toy):
    ours = {"own": True, "tuning_trials": 8}
    flags = {"ours": ours, "second": ours, "harmed": {"tuning_trials": 8}}
    result = RunResult(toy.simulate({"ours": 0.4, "second": 0.5, "plain": 0.7, "harmed": 0.9}, flags=flags))
    assert "It beats plain (ratio" in result.verdict[1]
    assert result.verdict[1].endswith("the best from elsewhere, tuned or not.")


@pytest.mark.parametrize("covered", [0.0, 0.5])
def test_a_method_is_marked_as_informed_only_if_rules_were_revealed(toy, covered):
    flags = {"asks": {"uses_prior": True}, "clipped": {"impose_prior": True}}
    record = toy.simulate({"asks": 0.5, "clipped": 0.6, "blind": 0.7}, flags=flags)
    record.draws["covered_share"] = covered
    result = RunResult(record)
    assert result.leaderboard["uses_prior"].any() == bool(covered)
    assert any("given prior knowledge" in sentence for sentence in result.verdict) == bool(covered)
