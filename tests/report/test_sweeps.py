from dataclasses import replace

import numpy as np
import pytest
from scipy import stats

from survite_bench import RMST, InputError
from survite_bench.report import RunResult

LEVELS = [0, 0.5, 1]
CONTROL = {"withhold_prior": True, "impose_prior": True}


@pytest.fixture
def coverage(toy):
    def falling(slope):
        return lambda each: 1 - slope * each.sweep["prior_coverage"]

    methods = {"plain": 1.0, "clipped": falling(0.2), "learner": falling(0.5), "poor": falling(0.02)}
    methods |= {"learner clipped": falling(0.2), "poor clipped": falling(0.2), "alone": falling(0.5)}
    flags = {
        "clipped": {"name": "plain", "impose_prior": True},
        "learner": {"uses_prior": True},
        "poor": {"uses_prior": True},
        "alone": {"uses_prior": True},
    } | {f"{name} clipped": {"name": name, **CONTROL} for name in ("learner", "poor")}
    return toy.simulate(methods, toy.swept("toy", {"prior_coverage": LEVELS}), flags=flags)


def test_the_change_from_the_first_level_is_paired_by_replicate(coverage):
    cells = coverage.scores.query("method == 'learner'")
    logs = np.log(cells.pivot(index="replicate", columns="scenario", values="relative_pehe"))
    test = stats.ttest_rel(logs["toy[prior_coverage=1]"], logs["toy[prior_coverage=0]"])
    row = RunResult(coverage).sweep().set_index(["method", "level"]).loc[("learner", "1")]
    assert [row["change_low"], row["change_high"]] == pytest.approx(np.exp(test.confidence_interval()))
    assert row["pehe_covered"] == pytest.approx(cells["pehe_covered"][-20:].mean())


def test_a_user_of_rules_meets_only_its_own_control_and_a_loss_is_called_a_loss(coverage):
    result = RunResult(coverage)
    assert result.verdict[0].startswith("Among methods that learn from rules, as prior_coverage goes from 0")
    assert "relative PEHE falls for " in result.verdict[0]
    assert ["“learner” (by 5" in result.verdict[0], "plain" in result.verdict[0]] == [True, False]
    assert result.verdict[1] == (
        "“learner” beats clipping at 0.5 and 1; “poor” loses to clipping at 0.5 and 1; “alone” has no "
        "clipped control of its own."
    )
    tested = result.pairs.query("tested_in == 'control'")[["method", "rival"]].to_numpy().tolist()
    assert tested == [["learner", "learner clipped"], ["poor clipped", "poor"]]
    assert result.select(methods=["poor"]).verdict[1] == "“poor” loses to clipping at 0.5 and 1."


@pytest.mark.parametrize("other", [{"params": {"preset": "paper"}}, {"tuning_trials": 4}, {"name": "b"}])
def test_a_control_with_other_settings_is_not_a_methods_own(toy, other):
    flags = {"a": {"uses_prior": True}, "clipped": {"name": "a", **CONTROL, **other}}
    record = toy.simulate({"a": 0.5, "clipped": 0.9}, toy.swept("toy", {"prior_error": LEVELS}), flags=flags)
    assert RunResult(record).verdict[1] == "“a” has no clipped control of its own."


def test_a_prior_study_opens_with_every_level_and_not_only_the_last(toy):
    gains = {0: 1.0, 0.5: 0.8, 1: 1.0}
    methods = {"learner": lambda each: gains[each.sweep["prior_coverage"]], "clipped": 1.0}
    flags = {"learner": {"uses_prior": True}, "clipped": {"name": "learner", **CONTROL}}
    scenarios = [each for group in "ab" for each in toy.swept(group, {"prior_coverage": LEVELS})]
    result = RunResult(toy.simulate(methods, scenarios, flags=flags, noise=0.002))
    assert result.verdict[0].endswith("falls for “learner” (by 20% at 0.5).")
    assert result.verdict[1] == "“learner” beats clipping at 0.5."
    changes = [result.sweep(group=group).loc[1, "change"] for group in ("a", "b", None)]
    assert changes[2] == pytest.approx(stats.gmean(changes[:2]))


def test_cohorts_too_thin_for_a_level_leave_the_whole_pooled_sweep(toy):
    scenarios = [each for n in range(11) for each in toy.swept(f"c{n}", {"n": [200, 800]}, f"c{n}")]
    record = toy.simulate(
        {"a": lambda each: 5.0 if each.group == "c0" else 1.0}, scenarios, 1, noise=0, unit="family"
    )
    thin, reference = record.scores["scenario"] == "c0[n=200]", record.scores["method"] != "a"
    result = RunResult(replace(toy.lose(record, thin, "skipped"), scores=record.scores[~(thin & reference)]))
    assert result.sweep()["relative_pehe"][:2].tolist() == pytest.approx([1, 1])


def test_a_pooled_level_that_lacks_a_scenario_has_no_score(toy):
    scenarios = [each for group in "ab" for each in toy.swept(group, {"spread": [0, 1]})]
    result = RunResult(toy.simulate({"m": 1.0}, scenarios, flat=["a[spread=0]"], noise=0), metric="regret")
    assert result.sweep()["regret"][:2].tolist() == pytest.approx([np.nan, 0.1], nan_ok=True)
    assert result.sweep(group="a")["regret"][:2].tolist() == pytest.approx([10, 10])


def test_a_methods_parameter_is_a_curve_on_a_log_axis(toy, tmp_path):
    errors = {5: 1.0, 20: 0.7, 100: 0.9}
    flags = {f"rsf {leaf}": {"name": "rsf", "group": "rsf", "sweep": {"min_leaf": leaf}} for leaf in errors}
    methods = dict(zip(flags, errors.values(), strict=True)) | {"cox": 1.1}
    result = RunResult(toy.simulate(methods, flags=flags))
    curve = result.sweep("min_leaf").query("method == 'rsf'")
    board = result.leaderboard.set_index("method")
    assert curve["relative_pehe"].tolist() == pytest.approx(board.loc[list(flags), "relative_pehe"].tolist())
    assert curve["outcome"].tolist()[1:] == ["better", "better"]
    assert result.verdict[1].endswith("at min_leaf = 20.")
    axes = result.plot_sweep().axes[0]
    assert (axes.get_xscale(), axes.lines[0].get_xdata().tolist()) == ("log", [5, 20, 100])
    result.write(tmp_path)
    assert (tmp_path / "figures" / "sweep-1-min-leaf.svg").exists()


@pytest.mark.parametrize(("dial", "axis", "regret"), [("n", "log", 10), ("horizon", "linear", 0.1)])
def test_a_sweep_keeps_its_unit_unless_the_horizon_changes_it(toy, dial, axis, regret):
    scenarios = toy.swept("toy", {dial: [100, 300, 2000]})
    for each in scenarios if dial == "horizon" else ():
        each.estimand = RMST(each.sweep["horizon"])
    result = RunResult(toy.simulate({"a": 1.0}, scenarios, noise=0), metric="regret")
    assert result.sweep()["regret"][:3].tolist() == pytest.approx([regret] * 3)
    assert result.plot_sweep().axes[0].get_xscale() == axis


def test_a_control_is_dashed_in_its_methods_colour(coverage):
    for figure in (RunResult(coverage).plot_sweep(), RunResult(coverage).plot_coverage()):
        plain, clipped, learner, control = figure.axes[0].lines[:4]
        assert (control.get_color(), control.get_linestyle()) == (learner.get_color(), "--")
        assert plain.get_color() == clipped.get_color() != learner.get_color()
        assert (plain.get_linestyle(), clipped.get_linestyle()) == ("-", "-.")


def test_a_prior_studys_page_explains_its_marks_and_tabulates_each_control(coverage):
    result = RunResult(coverage).select(methods=["learner", "learner clipped"])
    sections = {each.title: each for each in result._contents.document([]).sections}
    assert "† was given prior knowledge" in sections["Verdict"].blocks[0].blocks[1].blocks[0].caption
    tests = result._contents.sweeps[0].controls.query("method == 'learner'")
    assert tests["ratio"].tolist() == pytest.approx([1, 0.75 / 0.9, 0.5 / 0.8], abs=0.05)


def test_a_level_with_a_lost_cell_has_no_score(toy, coverage):
    lost = "method == 'learner' and replicate == 0 and scenario == 'toy[prior_coverage=1]'"
    curve = RunResult(toy.lose(coverage, coverage.scores.eval(lost))).sweep().query("method == 'learner'")
    assert curve["relative_pehe"].isna().tolist() == [False, False, True]


def test_several_dials_of_any_type_give_curves_and_heat_maps(toy):
    dials = {"outcome": ["b", "a"], "n": [100, 10, 10_000], "bounds": [[0.1, 0.9], [0.2, 0.8]]}
    methods = {"a": lambda each: {"a": 2, "b": 1}[each.sweep["outcome"]] * each.sweep["n"] ** -0.25}
    result = RunResult(toy.simulate(methods, toy.swept("toy", dials), noise=0.0))
    assert result.sweep("outcome").loc[1, "change"] == pytest.approx(2)
    assert result.sweep("bounds")["level"][:2].tolist() == ["[0.1, 0.9]", "[0.2, 0.8]"]
    painted = np.exp(result.plot_grid("outcome", "n").axes[0].images[0].get_array())
    np.testing.assert_allclose(painted, np.outer([1, 2], np.array(dials["n"]) ** -0.25))
    with pytest.raises(InputError, match="Several sweeps fit"):
        result.plot_sweep()
    with pytest.raises(InputError, match="Did you mean 'outcome'"):
        result.plot_sweep("outcomes")
    with pytest.raises(InputError, match="does not split"):
        result.plot_coverage("n")


def test_a_sweep_through_an_effect_that_does_not_vary_is_in_absolute_terms(toy, tmp_path):
    scenarios = toy.swept("toy", {"spread": [0, 1], "kind": ["x", "y"]})
    result = RunResult(toy.simulate({"a": 0.8}, scenarios, flat=[each.name for each in scenarios[:2]]))
    assert result.sweep("spread").loc[0, "pehe"] == pytest.approx(80, abs=6)
    result.write(tmp_path)
    assert (tmp_path / "figures" / "sweep-grid-1-1-2.svg").exists()
