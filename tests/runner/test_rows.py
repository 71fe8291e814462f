"""Rows that a run makes or adds: controls, selectors, adapted methods, and a study that extends another."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.export import export_study
from survite_bench.runner import api
from survite_bench.runner.folder import publish
from survite_bench.runner.packed import COLUMNS, pack, unpack
from survite_bench.runner.store import Entry, Store
from survite_bench.studies.study import load_study


def run(study, out="out", **options):
    return sb.run(study, out, in_process=True, progress=False, **options)


def write(name, text):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text(text)


def test_a_method_that_only_clips_to_the_rules_ties_with_the_control_that_is_made_for_it(project):
    project.method("rival")
    clipped = "self.prior_.impose(X, self.effect_ + 50 * X.iloc[:, 0].to_numpy())"
    project.method("mine", "self.prior_ = context.prior", clipped, uses_prior=True)
    study = project.study(["rival"], scenario="sweep = { prior_coverage = [0, 1] }")
    run(study, "earlier")
    result = run(study, methods="mine", against="earlier")
    manifest = result.record.manifest
    assert manifest.focus == ["mine"]
    assert manifest.control_of(manifest.methods[0]).label == "mine_no_prior+impose_prior"
    pehe = result.scores.pivot(index=["scenario", "replicate"], columns="method", values="pehe")
    assert pehe["mine"].tolist() == pehe["mine_no_prior+impose_prior"].tolist()
    assert pehe["mine"].nunique() == 4
    assert run(study, methods="mine", against="earlier", focus="rival").record.manifest.focus == ["rival"]


def test_a_control_is_refitted_with_its_row_and_covers_the_scenarios_of_an_extension(project, monkeypatch):
    project.method("mine", uses_prior=True)
    base = project.study(
        ["mine"], top="version = 1\nreplicates = 1", scenario="sweep = { prior_error = [0] }"
    )
    monkeypatch.setitem(sb.studies.builtin.STUDIES, "base", base)
    run("base")
    assert api.count("base", "out", refit="mine", in_process=True).fits == 2
    write("more.toml", 'extends = "base"\n[[scenario]]\ndataset = "cui"\nparams = { n = 400 }')
    record = run("more.toml", "more", against="out").record
    assert (len(record.manifest.methods), record.missing_cells) == (2, 0)


def test_a_thin_first_draw_stops_no_shard_export_or_score(project):
    project.method("mine")
    write(
        "datasets/thin.py",
        "from survite_bench.datasets.synthetic import Synthetic\n"
        "class Thin(Synthetic):\n  def sample(self, seed=0):\n    draw = super().sample(seed)\n"
        "    if not seed: draw.data.event[draw.data.treatment == 1] = False\n    return draw",
    )
    study = sb.Study(methods=["mine"], scenario=[{"dataset": "thin", "params": {"n": 200}}], replicates=2)
    for part in "12":
        run(study, part, shard=f"{part}/2")
    (draw,) = export_study(study, "draws").itertuples()
    table = pd.read_csv(f"draws/{draw.data}").query("split == 'test'").assign(prediction=0.0)
    for result in (api.rebuild(["1", "2"]), sb.score(study, table, "mine", "outside")):
        assert result.scores.query("method == 'mine'")["status"].tolist() == ["skipped", "ok"]


def test_competing_risks_go_through_run_export_score_and_check(project, assert_same_scores):
    dials = {"n": 300, "competing_share": 0.4}
    methods = ["cox", {"name": "cox", "competing": "censored"}]
    study = sb.Study(methods=methods, scenario=[{"dataset": "synthetic", "params": dials}], replicates=1)
    inside = run(study)
    assert [row.adapter for row in inside.record.manifest.methods] == ["per_cause", "censored"]
    assert inside.scores["brier"].isna().all()

    (files,) = export_study(study, "draws").itertuples()
    table, truth = (pd.read_csv(f"draws/{name}", float_precision="round_trip") for name in files[-3::2])
    estimand, draw = sb.TimeLost(files.horizon), sb.make_dataset("synthetic", **dials).sample(0)
    X, train, test = table[draw.data.X.columns], table["split"] == "train", table["split"] == "test"
    assert (files.estimand, table["competing"][test].count()) == ("time_lost", 0)
    assert truth["true_effect"][test].tolist() == pytest.approx(draw.truth.effect(estimand, draw.test_rows))
    data = sb.SurvivalData(
        X[train], *(table[key][train] for key in ("treatment", "time", "event", "competing"))
    )
    model = sb.adapt(sb.make_method("cox"), estimand).fit(data, sb.Context(estimand, seed=files.seed))
    outside = sb.score(study, table[test].assign(prediction=model.predict_ite(X[test])), "cox", "outside")
    assert_same_scores(outside.scores, inside.scores.query("method != 'cox_censored'"))

    class Blind(type(sb.make_method("cox"))):
        estimands = ("rmst", "time_lost")

        def fit(self, data, context):
            if context.estimand.competing:
                data, context = (
                    sb.SurvivalData(data.X, data.treatment, data.time, data.event),
                    sb.Context(sb.RMST(730)),
                )
            return super().fit(data, context)

    with pytest.raises(AssertionError, match="through the other event, but it finds"):
        sb.check(Blind)


def test_a_thin_draw_is_skipped_with_advice_and_a_scenario_of_them_is_refused(project):
    project.method("mine")
    write(
        "datasets/thin.py",
        "import survite_bench as sb\nfrom survite_bench.datasets.synthetic import Synthetic\n"
        "class Thin(Synthetic):\n  def sample(self, seed=0):\n    draw = super().sample(seed)\n"
        "    if self.n < 300: draw.data.event[draw.data.treatment == 1] = False\n    return draw",
    )
    study = sb.Study(
        methods=["mine"], scenario=[{"dataset": "thin", "sweep": {"n": [200, 300]}}], replicates=1
    )
    result = run(study)
    mine = result.scores.query("method == 'mine'")
    assert mine["status"].tolist() == ["skipped", "ok"]
    assert "Raise `n`" in mine["message"].iloc[0]
    assert result.record.missing_cells == 0
    assert result.verdict
    with pytest.raises(sb.InputError, match="Raise `n`"):
        run(study, "thin", scenarios="thin n=200")


class TestSelectors:
    POOLS = """
        reference = "far"
        [pools]
        settings = [{ name = "near", sweep = { scale = [1, 8] } }]
        methods = [{ name = "near", sweep = { scale = [1] } }, "far"]
    """

    @pytest.fixture
    def study(self, project):
        project.method("near", "assert context.validation is None")
        project.method("far", predict="np.full(len(X), 5000.0)")
        study = project.study(["plain_mean", "least_r_loss", "nearest_to_reference"], top="replicates = 1")
        top, _, scenario = study.read_text().partition("[[scenario]]")
        study.write_text(f"{top}{self.POOLS}\n[[scenario]]{scenario}")
        return study

    def test_their_rows_are_mixtures_of_candidates_that_are_fitted_once(self, project, study):
        scores = run(study).scores.set_index(["scenario", "method"])
        assert project.fits() == ["far", "near", "near"]
        draw = sb.make_dataset("synthetic", n=300).sample(0)
        near = sb.make_method("near").fit(draw.train, sb.Context(sb.RMST(1000))).predict_ite(draw.test.X)
        true = draw.truth.effect(sb.RMST(1000), draw.test_rows)
        best, worst, mixed = (np.sqrt(np.mean((each - true) ** 2)) for each in (near, 5000, near / 2 + 2500))
        assert scores.loc["synthetic n=300, methods", "excess_error"].to_dict() == pytest.approx(
            {
                "plain_mean": mixed / best,
                "least_r_loss": 1,
                "nearest_to_reference": worst / best,
                "best_candidate": 1,
                "random_pick": (1 + worst / best) / 2,
            }
        )

    @pytest.mark.parametrize("earlier", ["out", "kept"])
    def test_a_users_own_joins_an_earlier_run_with_no_fit(self, project, study, earlier):
        run(study)
        publish("out", "kept")
        project.fits()
        write("selectors/mine.py", "def mine(candidates): return [0.5, 0.5]")
        write("selectors/broken.py", "def broken(candidates): return [2, -1]")
        scores = run(study, "later", methods="mine,broken", against=earlier).scores
        assert project.fits() == []
        errors = scores.pivot(index="scenario", columns="method", values="excess_error")
        assert errors["mine"].tolist() == pytest.approx(errors["plain_mean"].tolist(), rel=1e-4)
        assert "add up to 1" in scores.query("method == 'broken'")["message"].iloc[0]
        Path("selectors/mine.py").unlink()
        pd.testing.assert_frame_equal(sb.load("later").scores, scores)

    def test_selectors_that_chose_among_other_fits_are_neither_merged_nor_borrowed(self, project, study):
        run(study, "1", shard="1/2", replicates=2)
        with pytest.raises(sb.InputError, match="had another fit of 'far'"):
            run(study, against="1", refit="far")
        project.method("far", predict="np.zeros(len(X))")
        with pytest.raises(sb.InputError, match="had another fit of 'far'"):
            run(study, against="1")
        run(study, "2", shard="2/2", replicates=2)
        with pytest.raises(sb.InputError, match="different code or library versions for 'far'"):
            api.rebuild(["1", "2"])

    def test_a_refused_merge_with_a_run_of_methods_leaves_both_whole(self, project, study):
        run(study)
        scores = run(project.study(["far"], top="replicates = 1"), "methods_run").scores
        with pytest.raises(sb.InputError, match=r"is a simulation and .* ranks selectors"):
            api.rebuild(["methods_run", "out"])
        pd.testing.assert_frame_equal(sb.load("methods_run").scores, scores)

    def test_selectors_are_not_borrowed_if_a_candidate_is_refitted_in_another_version(
        self, study, monkeypatch
    ):
        run(study)
        publish("out", "kept", predictions=False)
        monkeypatch.setattr(sb.Method, "version", 2)
        with pytest.raises(sb.InputError, match="had another fit of 'near scale=1'"):
            run(study, "later", methods="plain_mean", against="kept")

    def test_an_ensemble_is_made_again_just_when_it_or_a_candidate_changes(self, project, monkeypatch):
        written = []
        monkeypatch.setattr(sb.RunResult, "write", lambda self, folder: written.append(folder))
        for name, value in {"low": 10, "high": 30}.items():
            project.method(name, predict=f"np.full(len(X), {value})")
        write("selectors/mine.py", "def mine(candidates): return [0.5, 0.5]")
        study = project.study('["low", "high", { name = "mine", candidates = ["low", "high"] }]')

        def mixed(**options):
            return set(run(study, **options).predictions().query("method == 'mine'")["prediction"])

        assert (mixed(), mixed(), len(written)) == ({20}, {20}, 1)
        assert (mixed(refit="mine"), len(written)) == ({20}, 2)
        project.method("low", predict="np.zeros(len(X))")
        assert mixed() == {15}
        write("selectors/mine.py", "def mine(candidates): return [0, 1]")
        assert mixed() == {30}
        study.write_text(study.read_text().replace('= ["low", "high"] }', '= ["high", "low"] }'))
        assert mixed() == {0}

    def test_a_borrowed_ensemble_is_made_again_just_when_a_candidate_is(self, project):
        paths = [project.method(name) for name in ("low", "high")]
        study = project.study('["low", "high", { name = "plain_mean", candidates = ["low", "high"] }]')
        run(study, "earlier")

        def fitted(**options):
            rows = run(study, against="earlier", **options).record.manifest.methods
            return [row.label for row in rows if not row.borrowed]

        assert fitted(refit="low") == ["low", "plain_mean"]
        paths[0].write_text(paths[0].read_text() + "import no_such_module")
        assert fitted() == ["low", "plain_mean"]
        assert (
            "chose without 'low'" in sb.load("out").scores.query("method == 'plain_mean'")["warnings"].max()
        )
        paths[0].unlink()
        assert fitted() == []

    def test_an_ensemble_of_a_studys_rows_needs_no_refit(self, project):
        for name, value in {"low": 10, "high": 30}.items():
            project.method(name, predict=f"np.full(len(X), {value})")
        run(project.study(["low", "high"]))
        project.fits()
        study = project.study('["low", "high", { name = "plain_mean", candidates = ["low", "high"] }]')
        record = run(study).record
        assert project.fits() == []
        assert set(record.predictions().query("method == 'plain_mean'")["prediction"]) == {20}
        assert record.tuning["weight"].tolist() == [0.5] * 4
        seconds = record.scores.groupby("method")["fit_seconds"].sum()
        assert seconds["plain_mean"] > seconds["low"] + seconds["high"]
        assert set(run(study, "alone", methods="plain_mean").record.predictions()["prediction"]) == {20}


def test_packed_predictions_keep_their_signs_and_their_small_differences(tmp_path):
    # The last two rows are one patient's, and the last method gives them different effects.
    effects = {
        "mixed": [300, 1e-4, -1e-4, 0, 0],
        "positive": [300, 200, 1e-4, 250, 250],
        "close": [9, 9.001, 9.002, 9, 9],
        "noisy": [1, 2, 3, 4, 5],
    }
    cells = {label: Entry({}, {"effect": np.array(each)}) for label, each in effects.items()}
    store, rows = Store(tmp_path), pack("s", 0, pd.DataFrame({"x": [0, 1, 2, 3, 3]}), cells, ())
    pd.DataFrame(rows, columns=COLUMNS).to_parquet(store.packed)
    for label, given in effects.items():
        again = unpack(store)["s", 0][label].arrays["effect"]
        assert np.sign(again).tolist() == np.sign(given).tolist()
        np.testing.assert_allclose(again, given, rtol=0, atol=5e-4 * np.ptp(given))


def test_published_predictions_give_every_metric_again_and_serve_a_new_one(project):
    scenario = {"dataset": "fitted", "params": {"cohort": "aids"}}
    study = sb.Study(
        methods=["cox", {"name": "csf", "params": {"trees": 40}}], scenario=[scenario], replicates=1
    )
    own = run(study).scores.set_index("method")
    publish("out", "kept")
    table = pd.read_parquet("kept/predictions.parquet").set_index(["method", "array"])["values"]
    test = sb.make_dataset("fitted", cohort="aids").sample(0).test
    assert len(table["cox", "effect"]) == 2 * len(test.X.drop_duplicates()) < 2 * len(test)
    project.method("mine")
    run(study, "later", methods="mine", against="kept")
    for name in ("pehe", "ate_error", "rank_correlation", "true_autoc", "interval_width"):
        write(
            f"metrics/my_{name}.py",
            f"import survite_bench.metrics as m\ndef again(case): return m.{name}(case)",
        )
        for folder in ("kept", "later"):
            again = sb.load(folder, metric=f"my_{name}").scores.set_index("method")[f"my_{name}"]
            # One cell's ATE error may be near 0, where only the effects' own scale can judge it.
            slack = 1e-4 * own["pehe"].max() if name == "ate_error" else 1e-9
            np.testing.assert_allclose(again[own.index], own[name], rtol=1e-3, atol=slack)
    publish("out", "bare", predictions=False)
    with pytest.raises(sb.InputError, match="kept without predictions, so they cannot give 'my_pehe'"):
        sb.load("bare", metric="my_pehe")


def test_a_study_extends_a_built_in_one_and_fits_only_what_it_adds(project):
    project.method("mine")
    write(
        "more.toml",
        'extends = "cui@1"\nreplicates = 1\nmethods = [{ name = "mine", sweep = { scale = [1, 2] } }]',
    )
    first = sb.load("published:cui").record.manifest.scenarios[0].name
    manifest = run("more.toml", methods="mine", scenarios=[first], against="published").record.manifest
    assert (manifest.extends, manifest.focus) == ("cui@1", ["mine scale=1", "mine scale=2"])
    assert "a resized form of the study more, which extends cui@1" in sb.load("out").citation
    assert len(manifest.methods) == 2 + len(load_study("cui")[0].rows())
    assert project.fits() == ["mine"] * 2


def test_scenarios_that_an_extension_adds_are_fitted_for_every_row(project, monkeypatch, assert_same_scores):
    for name in ("rival", "mine"):
        project.method(name, predict=f"np.full(len(X), {len(name)})")
    base = project.study(["rival"], top="version = 1\nreplicates = 1")
    monkeypatch.setitem(sb.studies.builtin.STUDIES, "base", base)
    run("base", "earlier")
    project.fits()
    write(
        "more.toml",
        'extends = "base"\nmethods = ["mine"]\n[[scenario]]\ndataset = "cui"\nparams = { n = 400 }',
    )
    scores = run("more.toml", against="earlier").scores
    assert project.fits() == ["mine", "mine", "rival"]
    assert_same_scores(scores, run("more.toml", "whole").scores)


def test_an_estimand_with_no_time_takes_each_data_sets_own_horizon(project):
    project.method("mine")
    scenarios = [{"dataset": name} for name in ("synthetic", "actg")]
    shared = {"params": {"n": 400}, "estimand": {"kind": "survival_probability"}}
    manifest = run(sb.Study(methods=["mine"], scenarios=scenarios, replicates=1, **shared)).record.manifest
    for scenario in manifest.scenarios:
        horizon = sb.make_dataset(scenario.dataset).default_estimand.horizon
        assert (scenario.estimand, scenario.params["n"]) == (sb.SurvivalProbability(horizon), 400)


def test_a_finished_run_makes_no_draw_and_imports_no_method(project, monkeypatch):
    project.method("mine", header="with open('imports.log', 'a') as log: log.write('once')")
    study = project.study(["mine"])
    before = run(study).scores
    monkeypatch.setattr(type(sb.make_dataset("synthetic")), "sample", None)
    pd.testing.assert_frame_equal(run(study).scores, before)
    assert Path("imports.log").read_text() == "once"
    with pytest.raises(sb.InputError, match="Data set synthetic failed"):
        api.count(project.study(["mine"], top="replicates = 2\nseed = 1"), "out", in_process=True)


def test_a_report_is_written_again_only_if_its_scores_or_its_files_changed(project, monkeypatch):
    written = []
    monkeypatch.setattr(sb.RunResult, "write", lambda self, folder: written.append(self.scores["pehe"][0]))
    project.method("mine")
    study = project.study(["mine"], top="replicates = 1")
    for _ in range(2):
        run(study)
    Path("out/draws.csv").unlink()
    run(study)
    project.method("mine", predict="np.zeros(len(X))")
    run(study)
    assert written[0] == written[1] != written[2]
    assert len(written) == 3
