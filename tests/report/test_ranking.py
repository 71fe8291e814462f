from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from survite_bench.report import RunResult
from survite_bench.report.sections import standings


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
    runs = [RunResult(toy.simulate(dict.fromkeys("abc", 1.0), 8, 10, seed)) for seed in range(40)]
    false_claims = sum((run.pairs["outcome"] != "undecided").any() for run in runs)
    assert false_claims <= stats.binom.ppf(0.95, len(runs), 0.05)
    boards = pd.concat([run.leaderboard[:3] for run in runs])
    assert 0.88 <= ((boards["low"] <= 1) & (boards["high"] >= 1)).mean() < 1


def test_a_planted_ten_percent_difference_is_found(toy):
    for seed in range(4):
        result = RunResult(toy.simulate({"b": 0.8, "a": 0.72, "c": 0.8, "d": 0.8}, seed=seed))
        assert result.verdict[0].startswith("“a” has the lowest")
        assert result.verdict[1] == "Only “a” could be the best."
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
    assert any(each.startswith("Unranked") and "“quitter” (20 " in each for each in result.verdict)


def test_adding_a_method_moves_no_other_headline(toy):
    record = toy.simulate({"a": 0.8, "b": 0.9, "new": 0.5})
    toy.lose(record, record.scores.eval("method == 'new' and replicate == 3"))
    manifest = record.manifest.model_copy(update={"methods": record.manifest.methods[:2]})
    before = replace(record, manifest=manifest, scores=record.scores.query("method != 'new'"))
    columns = ["relative_pehe", "low", "high"]
    pd.testing.assert_frame_equal(board(before)[columns], board(record)[columns].drop("new"), rtol=1e-14)


def test_the_order_of_the_rows_does_not_matter(toy):
    record = toy.simulate({"a": 0.8, "b": 0.9})
    shuffled = replace(record, scores=record.scores.sample(frac=1, random_state=0))
    pd.testing.assert_frame_equal(RunResult(shuffled).pairs, RunResult(record).pairs)


def test_a_scenario_whose_effect_does_not_vary_stays_out_of_the_headline(toy):
    result = RunResult(toy.simulate({"a": lambda each: 0.8 if each.name == "s0" else 50}, flat=["s1"]))
    assert result.leaderboard.loc[0, "relative_pehe"] == pytest.approx(0.8, abs=0.05)
    assert result.by_scenario.set_index(["scenario", "method"]).loc[("s1", "a"), "pehe"] > 4000
    assert any("leaves out “s1”: the true effect does not vary" in sentence for sentence in result.verdict)


def test_nine_replicates_support_no_claim_and_ten_do(toy):
    nine, ten = (RunResult(toy.simulate({"a": 0.3, "b": 0.9}, replicates=count)) for count in (9, 10))
    assert set(nine.pairs["outcome"]) == {"undecided"}
    assert not any(word in " ".join(nine.verdict) for word in ("beat", "leads", "worse"))
    assert pair(nine, "a", "b")["replicates_needed"] == 10
    assert pair(ten, "a", "b")["outcome"] == "better"


def test_the_verdict_sorts_methods_by_how_they_fare_against_the_constant(toy):
    verdict = " ".join(RunResult(toy.simulate({"good": 0.7, "flat": 1.0, "bad": 1.4})).verdict)
    assert "“good” beats the best constant; “flat” is not shown to; “bad” loses to it." in verdict


def test_an_undecided_lead_says_so_and_forecasts_the_replicates(toy):
    result = RunResult(toy.simulate({"a": 0.8, "b": 0.812}, seed=1))
    lead = result.pairs.iloc[0]
    assert result.verdict[0].endswith(f"the next method, “{lead['rival']}”, an undecided gap.")
    assert lead["replicates_needed"] > 20
    assert result.leaderboard["could_be_best"].tolist() == [True, True, False, False, False]


@pytest.fixture(scope="module")
def crowd(toy):
    """A gap between mine and near that one test decides, and that the tests of all pairs do not."""
    methods = {"top": 0.6, "mine": 0.8, "near": 0.8} | {f"m{number}": 1.1 for number in range(20)}
    record = toy.simulate(methods, 1)
    logs = np.log(record.scores.query("method == 'mine'")["relative_pehe"].to_numpy())
    gap = 0.05 * (stats.norm.ppf(np.linspace(0.025, 0.975, 20)) + 0.84)
    record.scores.loc[record.scores["method"] == "near", "relative_pehe"] = np.exp(logs + gap)
    return record


def test_the_focus_has_its_own_family_and_leads_the_verdict_and_the_terminal(crowd):
    result = RunResult(replace(crowd, manifest=crowd.manifest.model_copy(update={"focus": ["mine"]})))
    assert pair(RunResult(crowd), "mine", "near")[["outcome", "tested_in"]].tolist() == [
        "undecided",
        "all pairs",
    ]
    assert pair(result, "mine", "near")[["outcome", "tested_in"]].tolist() == ["better", "focus"]
    assert result.pairs["tested_in"].value_counts().to_dict() == {
        "all pairs": 231,
        "baseline": 23,
        "focus": 22,
    }
    assert result.leaderboard.loc[1, ["method", "rank_low", "rank_high"]].tolist() == ["mine", 2, 2]
    assert result.verdict[0].startswith("“mine” ranks 2 of 23, with relative PEHE 0.")
    assert result.verdict[0].endswith("and beats the best constant.")
    behind = 1 / pair(result, "top", "mine")["ratio"] - 1
    assert result.verdict[1].startswith(f"“mine” loses to “top” (by {behind:.0%}); beats “near” (by 4.1%), ")
    assert str(next(result.terminal().renderables[0].columns[1].cells)) == "mine"


def test_dropping_rows_after_the_run_creates_no_claim(crowd):
    two = RunResult(crowd).select(methods=["near", "mine", "top"]).select(methods=["mine", "near"])
    assert pair(RunResult(two.record), "mine", "near")["outcome"] == "better"
    assert (
        pair(two, "mine", "near")["p_adjusted"] == pair(RunResult(crowd), "mine", "near")["p_adjusted"] > 0.05
    )
    assert two.leaderboard["method"].tolist() == ["mine", "near", "oracle", "constant", "zero"]
    assert "The best method of the run is none of these." in two.verdict
    assert "the 21 methods left out after the run" in two.table().note


def test_dropping_scenarios_is_said_and_their_order_changes_no_test(toy):
    result = RunResult(toy.arena(cohorts=11, methods=2))
    names = [f"cohort{number}" for number in range(11)]
    pd.testing.assert_frame_equal(result.select(scenarios=names[::-1]).pairs, result.pairs)
    fewer = result.select(scenarios=names[1:])
    assert "No test allows for the choice of leaving out 2 scenarios after the run." in fewer.verdict
    assert ["a resized form" in each.citation for each in (result.select(), fewer)] == [False, True]


def test_a_scenario_may_have_the_name_of_a_reference(toy):
    result = RunResult(toy.simulate({"a": 0.5}, [toy.scenario("zero"), toy.scenario("large")]))
    assert set(result.select(scenarios=["zero"]).scores["scenario"]) == {"zero"}


def test_the_figure_misses_the_baseline_exactly_where_that_is_decided(toy):
    result = RunResult(toy.simulate({f"m{n}": 0.85 + n / 100 for n in range(30)}, 1))
    dots, board = standings.figure(result._ranking, result._legend).rows, result.leaderboard[:30]
    decided = (board["against_constant"] != "undecided").tolist()
    assert [dot.filled for dot in dots] == [not dot.reach[0] <= 1 <= dot.reach[1] for dot in dots] == decided
    assert any(dot.high < 1 and not dot.filled for dot in dots)


def test_a_baseline_that_is_perfect_by_construction_is_not_tested_against(toy):
    record = toy.simulate({"a": 0.5, "b": 0.9})
    record.scores.loc[record.scores["method"] == "constant", "ate_error"] = 0
    result = RunResult(record, "ate_error")
    assert set(result.pairs["rival"]) == {"b"}
    assert "constant" not in " ".join(result.verdict)


def test_a_large_set_of_possible_winners_is_counted_with_its_tuned_rows(toy):
    methods = {f"m{n}{end}": 0.5 for n in range(7) for end in ("", "_tuned")}
    methods |= {f"poor{n}": 0.9 for n in range(4)}
    flags = {f"m{n}_tuned": {"name": f"m{n}", "tuning_trials": 2} for n in range(7)}
    result = RunResult(toy.simulate(methods, flags=flags))
    assert result.verdict[1] == "7 of 11 methods and 7 of 7 tuned rows could be the best."
    assert result.select(methods=list(methods)[:15]).verdict[1] == "Any method but “poor0” could be the best."
    assert "11 methods, 7 tuned rows, " in result._contents.document([]).subtitle


def test_the_count_against_the_constant_agrees_with_the_table_whose_tuned_rows_it_includes(toy):
    methods = {"a": 0.5, "b": 0.6, "c": 0.7, "d": 1.5, "a_tuned": 0.5, "d_tuned": 1.5}
    flags = {f"{name}_tuned": {"name": name, "tuning_trials": 2} for name in "ad"}
    result = RunResult(toy.simulate(methods, flags=flags))
    assert (result.leaderboard["against_constant"] == "better").sum() == 3 + 1
    assert "3 of 4 methods and 1 of 2 tuned rows beat the best constant; “d” loses to it." in result.verdict


def test_if_nothing_beats_the_baseline_that_comes_first(toy):
    verdict = RunResult(toy.simulate({"a": 1.0, "b": 1.5})).verdict
    assert verdict[0] == "No method is shown to beat the best constant; “b” loses to it."


def test_gaps_that_only_the_correction_leaves_open_are_counted(toy):
    record = toy.simulate({f"m{n}": 1.0 for n in range(20)}, 1, 10, noise=0)
    logs = stats.zscore(np.random.default_rng(0).normal(size=(20, 10)), axis=1, ddof=1)
    # Three rows have a t of 2.53, where 2.26 decides one test alone.
    logs[:3] -= 0.8
    record.scores.loc[record.scores["method"].str.startswith("m"), "relative_pehe"] = np.exp(logs.ravel() / 9)
    assert RunResult(record).verdict[0] == (
        "No method is shown to beat the best constant on 10 replicates, though 3 methods would be without "
        "the correction for testing many."
    )
    record.scores.loc[record.scores["method"] == "m0", "relative_pehe"] /= 2
    verdict = RunResult(record).verdict
    assert verdict[2].startswith("“m0” beats the best constant; ")
    assert "17 others are not shown to, though 2 methods would be without" in verdict[2]


def test_a_focus_that_lost_a_cell_still_leads_the_verdict(toy):
    record = toy.simulate({"old": 0.6, "mine": 0.5}, focus=["mine"])
    verdict = RunResult(toy.lose(record, record.scores.eval("method == 'mine' and replicate == 0"))).verdict
    assert verdict[0] == "Unranked: “mine” (2 failed of 40 cells)."
    assert verdict.count(verdict[0]) == 1


def test_a_focus_that_loses_and_could_be_the_best_is_told_why(crowd):
    kept = [each for each in crowd.manifest.methods if each.label != "top"]
    manifest = crowd.manifest.model_copy(update={"focus": ["near"], "methods": kept})
    scores = crowd.scores.query("method != 'top'").copy()
    scores.loc[scores["method"] == "near", "relative_pehe"] *= 1.008
    # Rivals that are too noisy to be ruled out keep the set's family large.
    noisy = scores["method"].str.fullmatch(r"m\d+")
    scores.loc[noisy, "relative_pehe"] = np.random.default_rng(0).lognormal(0, 0.7, noisy.sum())
    verdict = RunResult(replace(crowd, manifest=manifest, scores=scores)).verdict
    assert verdict[1].startswith("“near” loses to “mine”")
    assert any(each.endswith("could be the best, by the stricter test of all pairs.") for each in verdict)


def test_a_draw_that_could_not_be_made_unranks_nobody(toy):
    record = toy.simulate({"a": 0.5, "b": 0.9})
    thin, reference = (
        record.scores.eval("scenario == 's0' and replicate < 2"),
        record.scores["fit_seconds"].isna(),
    )
    result = RunResult(replace(toy.lose(record, thin, "skipped"), scores=record.scores[~(thin & reference)]))
    assert result.leaderboard.loc[:1, ["rank", "cells", "ok"]].to_numpy().tolist() == [
        [1, 38, 38],
        [2, 38, 38],
    ]
    assert "2 draws could not be made, and no method is scored there." in result.verdict


def test_no_one_scenario_can_carry_the_headline(toy):
    methods = {"steady": 0.9, "erratic": lambda each: 0.0 if each.name == "s0" else 1e6}
    result = RunResult(toy.simulate(methods))
    assert result.leaderboard["method"][:2].tolist() == ["steady", "erratic"]
    assert result.leaderboard.loc[1, ["relative_pehe", "bounded"]].tolist() == [pytest.approx(1), 40]
    verdict = " ".join(result.verdict)
    assert "The bound at 0.1 or 10 moved 40 cells." in verdict
    assert "One scenario can change the leader: to “erratic” without “s1”." in verdict
    assert result.by_scenario.set_index(["scenario", "method"]).loc[("s1", "erratic"), "relative_pehe"] > 1e5


def test_one_scenario_is_not_bounded_and_a_steady_lead_has_no_caveat(toy):
    assert board(toy.simulate({"a": 0.02}, 1)).loc["a", "relative_pehe"] == pytest.approx(0.02, rel=0.1)
    verdict = " ".join(RunResult(toy.simulate({"a": 0.5, "b": 0.9}, 3)).verdict)
    assert "change the leader" not in verdict
    assert "bound" not in verdict


def test_the_lead_is_stated_over_the_best_different_method_and_the_weakest_spot_is_named(toy):
    methods = {"a": lambda each: 1.45 if each.name == "s2" else 0.4, "a_blind": 0.6, "b": 0.9}
    verdict = RunResult(toy.simulate(methods, 4, noise=1e-4, flags={"a_blind": {"name": "a"}})).verdict
    assert verdict[0].endswith("39% below the next method, “b”, a decided gap.")
    assert verdict[3].startswith(
        "“a” does worst in “s2”, where its relative PEHE is 45% above that of the best"
    )


def test_a_lead_that_one_family_supplies_is_no_claim_about_unseen_data(toy):
    scenarios = [toy.scenario(f"s{number}", family=f"f{number}") for number in range(10)]
    methods = {"narrow": lambda each: 0.1 if each.family == "f0" else 0.9, "broad": 0.7, "rival": 0.9}
    result = RunResult(toy.simulate(methods, scenarios))
    outcomes = ["outcome", "family_outcome"]
    assert pair(result, "narrow", "rival")[outcomes].tolist() == ["better", "undecided"]
    assert pair(result, "broad", "rival")[outcomes].tolist() == ["better", "better"]


def test_our_own_leader_is_marked_and_held_against_the_best_outside_row_tuned_or_not(toy):
    flags = {"ours": {"own": True}, "second": {"own": True}}
    flags["tuned"] = {"name": "plain", "tuning_trials": 8}
    result = RunResult(toy.simulate({"ours": 0.4, "second": 0.5, "plain": 0.9, "tuned": 0.7}, flags=flags))
    assert result.verdict[0].startswith("“ours” (this benchmark's own) has the lowest")
    gap = 1 - pair(result, "ours", "tuned")["ratio"]
    assert result.verdict[0].endswith(f"{gap:.0%} below the best outside method, “tuned”, a decided gap.")


def test_the_headline_never_sets_a_method_with_rules_against_one_without(toy):
    flags = {"ours": {"own": True, "uses_prior": True}, "none": {"own": True}, "theirs": {"uses_prior": True}}
    methods = {"ours": 0.4, "none": 0.6, "plain": 0.8, "theirs": 0.9}
    result = RunResult(toy.simulate(methods, flags=flags, noise=1e-5))
    assert result.verdict[0].startswith(
        "Without prior knowledge, “none” (this benchmark's own) has the lowest"
    )
    assert result.verdict[0].endswith(": 25% below the best outside method, “plain”, a decided gap.")
    assert result.verdict[1].startswith("With prior knowledge, “ours” has 0.400")
    assert "“ours” and “theirs” were given prior knowledge. The best without it is “none”." in result.verdict
    assert "ours†§" in result._repr_html_()
    alike, unlike = (result.select(methods=["ours", rival]).verdict[0] for rival in ("theirs", "plain"))
    assert alike.endswith(": 56% below the best outside method, “theirs”, a decided gap.")
    assert unlike.endswith("“plain”, which lacked its prior knowledge, a decided gap.")


def test_a_sentence_is_tied_to_the_methods_that_it_names_and_not_to_its_ordinary_words(toy):
    legend = RunResult(toy.simulate({"prior": 0.5, "a": 0.6, "best": 0.7}))._legend
    assert legend.named_in(["The best without prior knowledge is “a”."]) == [[1]]


@pytest.mark.parametrize("covered", [0.0, 0.5])
def test_a_method_is_marked_as_informed_only_if_rules_were_revealed(toy, covered):
    flags = {"asks": {"uses_prior": True}, "clipped": {"impose_prior": True}}
    record = toy.simulate({"asks": 0.5, "clipped": 0.6, "blind": 0.7}, flags=flags)
    record.draws["covered_share"] = covered
    result = RunResult(record)
    assert result.leaderboard["uses_prior"].any() == bool(covered)
    assert any("given prior knowledge" in sentence for sentence in result.verdict) == bool(covered)
