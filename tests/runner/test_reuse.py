"""A cell is fitted once, and its score does not depend on how the run was arranged."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.metrics.factual import FactualScorer, scoring_times
from survite_bench.runner import api
from survite_bench.runner.execute import Counts
from survite_bench.runner.folder import publish
from survite_bench.seeds import derive


def run(study, out="out", **options):
    return sb.run(study, out, in_process=True, progress=False, **options)


def test_a_cell_scores_what_the_python_api_gives_by_hand(project):
    scores = run(project.study(["cox"], top="replicates = 2\nseed = 5")).scores
    draw = sb.make_dataset("synthetic", n=300).sample(seed=6)
    estimand = sb.make_dataset("synthetic").default_estimand
    model = sb.make_method("cox").fit(draw.train, sb.Context(estimand, seed=derive(6, "method")))
    true = draw.truth.effect(estimand)[draw.test_rows]
    error = np.sqrt(np.mean((model.predict_ite(draw.test.X) - true) ** 2))
    rows = scores[scores["replicate"] == 1].set_index("method")
    assert rows["pehe"].to_dict() == pytest.approx(
        {"cox": error, "oracle": 0, "constant": true.std(), "zero": np.sqrt(np.mean(true**2))}
    )
    assert rows.loc["cox", "relative_pehe"] == pytest.approx(error / true.std())
    times = scoring_times(draw.train.time, estimand.truncation_time)
    curves = [model.predict_survival(draw.test.X, arm, times) for arm in (0, 1)]
    factual = np.where(draw.test.treatment[:, None], curves[1], curves[0])
    brier = FactualScorer(draw.test.time, draw.test.event, times).integrated_brier(factual)
    assert rows.loc["cox", "brier"] == pytest.approx(brier)


def test_scores_are_identical_for_any_jobs_order_or_sharding(project, assert_same_scores):
    project.method("global_random", predict="np.random.normal(size=len(X))")
    project.method("sound")
    sweep = "sweep = { confounding = [0, 2] }"
    study = project.study(["global_random", "sound"], top="replicates = 3", scenario=sweep)
    whole = run(study).scores
    assert_same_scores(whole, sb.run(study, "parallel", jobs=2, methods="sound,global_random").scores)
    project.fits()
    shards = [run(study, f"shard{index}", shard=f"{index}/2") for index in (1, 2)]
    assert [shard.record.missing_cells for shard in shards] == [4, 8]
    assert_same_scores(whole, api.rebuild(["shard1", "shard2"]).scores)
    assert_same_scores(whole, run(study, "shard1").scores)
    assert len(project.fits()) == 12


def test_only_new_cells_are_fitted(project):
    project.method("first")
    project.method("second")
    run(project.study(["first"]))
    project.fits()
    study = project.study(["first", "second"], top="replicates = 3")
    assert api.count(study, "out", in_process=True) == Counts(cells=6, stored=2, fits=4)
    assert project.fits() == []
    run(study)
    assert project.fits() == ["first", "second", "second", "second"]


@pytest.mark.parametrize("helper", ["methods/_shift.py", "_shift.py", "methods/_shift/__init__.py"])
def test_an_edit_refits_that_method_and_no_other(project, helper):
    plugin = project.method("edited", header="from _shift import SHIFT", predict="np.full(len(X), SHIFT)")
    project.method("other")
    module = project.folder / helper
    module.parent.mkdir(exist_ok=True)
    module.write_text("SHIFT = 1.0")
    study = project.study(["edited", "other"], top="replicates = 1")
    before = run(study).scores.set_index("method")
    project.fits()
    module.write_text("SHIFT = 0.000")
    after = run(study).scores.set_index("method")
    assert project.fits() == ["edited"]
    assert before.loc["edited", "pehe"] != after.loc["edited", "pehe"] == after.loc["zero", "pehe"]
    plugin.write_text(plugin.read_text() + "# edited\n")
    run(study)
    assert project.fits() == ["edited"]


def test_a_moved_project_keeps_its_cells(project, tmp_path_factory):
    project.method("sound")
    run(project.study(["sound"]))
    moved = shutil.copytree(project.folder, tmp_path_factory.mktemp("elsewhere") / "copy")
    assert api.count(moved / "study.toml", moved / "out", in_process=True).fits == 0


def test_a_coverage_sweep_fits_only_prior_users_again(project):
    project.method("blind", predict="np.full(len(X), -50.0)")
    project.method("informed", uses_prior=True, predict="np.full(len(X), float(self.rules_))",
                   fit="self.rules_ = len(context.prior.rules)")  # fmt: skip
    methods = (
        '["blind", "informed", { name = "blind", impose_prior = true },'
        ' { name = "informed", withhold_prior = true }]'
    )
    study = project.study(methods, top="replicates = 1", scenario="sweep = { prior_coverage = [0, 0.5, 1] }")
    scores = run(study).scores
    assert project.fits() == ["blind", "informed", "informed", "informed"]
    pehe = scores.pivot(index="scenario", columns="method", values="pehe")
    assert pehe["blind"].nunique() == 1
    assert pehe["informed_no_prior"].tolist() == pehe["zero"].tolist() != pehe["informed"].tolist()
    assert (scores.loc[scores["method"] == "blind+impose_prior", "rule_violation"].dropna() == 0).all()
    assert pehe["blind+impose_prior"].min() < pehe["blind+impose_prior"].max() == pehe["blind"].max()


def tunable(project, name="tuned"):
    path = project.method(name)
    space = "search_space = {'scale': [1e4, 1e5]}\n    uses_prior ="
    path.write_text(path.read_text().replace("uses_prior =", space))


def test_default_and_tuned_rows_share_a_study_and_their_trials_are_kept(project, assert_same_scores):
    tunable(project, "mine")
    study = project.study('["mine", { name = "mine", tuning_trials = 3 }]', top="replicates = 1")
    record = run(study).record
    assert len(project.fits()) == 1 + 3
    assert {row.label: row.tuning_trials for row in record.manifest.methods} == {"mine": 0, "mine_tuned": 3}
    plain, tuned = (record.scores.iloc[row] for row in (0, 1))
    assert (plain["tuning_seconds"], tuned["pehe"]) == (0, plain["pehe"])
    assert tuned["tuning_seconds"] > 0
    trials = record.tuning
    assert trials[["method", "trial", "chosen"]].to_numpy().tolist() == [
        ["mine_tuned", trial, trial == 0] for trial in range(3)
    ]
    assert sorted(json.loads(each)["scale"] for each in trials["params"]) == [1, 1e4, 1e5]
    assert trials["loss"].idxmin() == 0
    assert trials["seconds"][0] == tuned["fit_seconds"]

    publish("out", "kept")
    shutil.rmtree("out/cells")
    for folder in ("out", "kept"):
        pd.testing.assert_frame_equal(sb.load(folder).record.tuning, trials)
        assert_same_scores(sb.load(folder).scores, record.scores)
    tunable(project, "other")
    later = run(study, "later", methods="other_tuned", against="kept").record
    assert [row.tuning_trials for row in later.manifest.methods] == [3, 0, 3]
    pd.testing.assert_frame_equal(later.tuning.iloc[3:].reset_index(drop=True), trials)


def test_refit_discards_only_the_named_methods_cells(project):
    project.method("first")
    project.method("second")
    study = project.study('["first", { name = "first", impose_prior = true }, "second"]')
    run(study)
    project.fits()
    assert api.count(study, "out", refit="first", in_process=True) == Counts(cells=6, stored=2, fits=2)
    run(study, refit="first+impose_prior")
    assert project.fits() == ["first"] * 2
    with pytest.raises(sb.InputError, match="Did you mean 'second'"):
        run(study, refit="secnod")


class TestAgainst:
    @pytest.fixture
    def study(self, project):
        project.method("old")
        project.method("mine", predict="np.ones(len(X))")
        study = project.study('[{ name = "old", label = "=old" }]')
        run(study, "earlier")
        project.fits()
        return study

    @pytest.mark.parametrize("cells_kept", [True, False])
    def test_it_fits_only_the_new_method(self, project, study, assert_same_scores, cells_kept):
        if not cells_kept:
            shutil.rmtree("earlier/cells")
        result = run(study, methods="mine", against="earlier")
        assert project.fits() == ["mine", "mine"]
        assert_same_scores(result.scores, run(study, "together", methods="=old,mine").scores)
        shutil.rmtree("earlier")
        assert_same_scores(sb.load("out").scores, result.scores)

    @pytest.mark.parametrize("cells_kept", [True, False])
    @pytest.mark.parametrize("change", ["parameters", "code"])
    def test_a_row_that_the_study_now_means_otherwise_is_refitted_or_refused(
        self, project, study, assert_same_scores, change, cells_kept
    ):
        if not cells_kept:
            shutil.rmtree("earlier/cells")
        assert api.count(study, against="earlier", in_process=True) == Counts(cells=0, stored=0, fits=0)
        if change == "code":
            project.method("old", predict="np.zeros(len(X))")
        else:
            project.study('[{ name = "old", label = "=old", params = { scale = 9 } }]')
        with pytest.raises(sb.InputError, match=r"scored '=old' with (other settings|another version)"):
            run(study, methods="mine", against="earlier")
        assert_same_scores(run(study, against="earlier").scores, run(study, "fresh").scores)

    def test_a_listed_rival_need_not_be_installed(self, project, study):
        (project.folder / "methods" / "old.py").unlink()
        result = run(project.study('[{ name = "old", label = "=old" }, "mine"]'), against="earlier")
        assert (project.fits(), result.record.missing_cells) == (["mine", "mine"], 0)

    def test_other_library_versions_refit_no_rival(self, project, study):
        shutil.rmtree("earlier/cells")
        manifest = project.folder / "earlier" / "manifest.json"
        assert f'"library:numpy": "{np.__version__}"' in manifest.read_text()
        manifest.write_text(manifest.read_text().replace(np.__version__, "0.1"))
        run(project.study('[{ name = "old", label = "=old" }, "mine"]'), against="earlier")
        assert project.fits() == ["mine", "mine"]

    def test_timings_from_another_machine_are_left_out(self, project, study):
        def timings():
            scores = run(study, methods="mine", against="earlier").scores
            return scores.groupby("method")["fit_seconds"].count()[["mine", "=old"]].tolist()

        assert timings() == [2, 2]
        manifest = project.folder / "earlier" / "manifest.json"
        manifest.write_text(manifest.read_text().replace('"processor": "', '"processor": "other '))
        assert timings() == [2, 0]

    @pytest.mark.parametrize(
        ("change", "message"),
        [
            ({"top": "replicates = 2\nseed = 1"}, "seeds are 1 and 0"),
            ({"top": "replicates = 3"}, "replicates=2"),
            ({"dials": "n = 400"}, "no scenario"),
            ({"dials": "n = 400", "scenario": 'name = "synthetic n=300"'}, "n is 400 and 300"),
            ({"scenario": 'estimand = { kind = "mean" }'}, "estimand is"),
        ],
    )
    def test_other_draws_are_refused_before_any_fit(self, project, study, change, message):
        with pytest.raises(sb.InputError, match=message):
            run(project.study(["mine"], **change), against="earlier")
        assert project.fits() == []

    @pytest.mark.parametrize(("drift", "refused"), [(1e-10, False), (1e-3, True)])
    def test_summaries_may_differ_only_in_their_last_bits(self, study, drift, refused):
        shutil.rmtree("earlier/cells")
        draws = pd.read_csv("earlier/draws.csv")
        draws.assign(mean_time=draws["mean_time"] * (1 + drift)).to_csv("earlier/draws.csv", index=False)
        if refused:
            with pytest.raises(sb.InputError, match="mean_time"):
                run(study, methods="mine", against="earlier")
        else:
            assert run(study, methods="mine", against="earlier").record.missing_cells == 0


def test_runs_of_different_code_are_not_merged_under_one_label(project):
    project.method("sound")
    study = project.study(["sound"])
    run(study, "first", shard="1/2")
    project.method("sound", predict="np.ones(len(X))")
    run(study, "second", shard="2/2")
    with pytest.raises(sb.InputError, match="different code"):
        api.rebuild(["first", "second"])


def test_two_versions_of_a_method_merge_under_two_labels(project):
    runs = []
    for label, value in {"before": 1, "after": 2}.items():
        project.method("mine", predict=f"np.full(len(X), {value})")
        runs.append(run(project.study(f'[{{ name = "mine", label = "{label}" }}]'), label))
    merged = api.rebuild(["before", "after"]).record.predictions()
    assert merged.groupby("method")["prediction"].mean().to_dict() == {"before": 1, "after": 2}


GENERATOR = """
from dataclasses import replace
from survite_bench.datasets.synthetic import Synthetic
from _site import site

class Mine(Synthetic):
    def sample(self, seed=0):
        draw = super().sample(seed)
        draw.data.X["site"] = [site(row, seed) for row in range(len(draw.data))]
        return replace(draw)
"""


def study_with_sites(project, expression):
    folder = project.folder / "datasets"
    folder.mkdir(exist_ok=True)
    (folder / "mine.py").write_text(GENERATOR)
    (folder / "_site.py").write_text(f"def site(row, seed): return {expression}")
    return sb.Study(replicates=2, methods=["sound"], scenario=[{"dataset": "mine", "params": {"n": 200}}])


def test_a_generators_edited_helper_is_reloaded(project):
    for name in "ab":
        study_with_sites(project, repr(name))
        assert set(sb.make_dataset("mine", n=200).sample(0).data.X["site"]) == {name}


def test_a_change_in_a_text_covariate_is_a_change_of_draws(project):
    project.method("sound")
    project.method("mine")
    run(study_with_sites(project, "'ab'[row % 2]"), "earlier")
    with pytest.raises(sb.InputError, match="label_checksum"):
        run(study_with_sites(project, "'ab'[row < 99]"), methods="mine", against="earlier")


def test_shards_of_an_edited_generator_are_not_merged(project):
    project.method("sound")
    run(study_with_sites(project, "'a'"), "1", shard="1/2")
    run(study_with_sites(project, "'ab'[seed]"), "2", shard="2/2")
    with pytest.raises(sb.InputError, match=r"_site\.py' changed"):
        api.rebuild(["1", "2"])


def test_shards_of_a_replaced_covariate_file_are_not_merged(project):
    project.method("sound")
    study = sb.Study(
        replicates=2, methods=["sound"], scenario=[{"dataset": "cohort", "params": {"file": "x.csv"}}]
    )
    for part in (1, 2):
        pd.DataFrame(np.random.default_rng(part).normal(size=(200, 3)), columns=[*"abc"]).to_csv(
            "x.csv", index=False
        )
        run(study, f"{part}", shard=f"{part}/2")
    with pytest.raises(sb.InputError, match="'file' changed"):
        api.rebuild(["1", "2"])


def test_shards_are_compared_by_their_first_draws_too(project, monkeypatch):
    project.method("sound")
    study = project.study(["sound"])
    run(study, "1", shard="1/2")
    generator = type(sb.make_dataset("synthetic"))
    monkeypatch.setattr(generator, "sample", lambda self, seed, real=generator.sample: real(self, seed + 9))
    run(study, "2", shard="2/2")
    with pytest.raises(sb.InputError, match=r"The draws differ.*replicate 0"):
        api.rebuild(["1", "2"])


def test_fits_on_different_thread_counts_are_not_merged_under_one_label(project):
    project.method("sound")
    for index in (1, 2):
        run(
            project.study(["sound"], top=f"replicates = 2\nthreads = {index}"), f"{index}", shard=f"{index}/2"
        )
    with pytest.raises(sb.InputError, match="different `threads`"):
        api.rebuild(["1", "2"])
