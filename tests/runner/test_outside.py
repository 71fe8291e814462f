"""Predictions that are made from the exported files score as they would in a run."""

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.export import export_study
from survite_bench.runner.outside import score

SCENARIOS = [{"dataset": "synthetic", "name": "=a, b", "params": {"n": 300}}]


def read(path):
    return pd.read_csv(path, float_precision="round_trip")


@pytest.mark.parametrize("name", ["cox", "csf"])
def test_a_built_in_that_runs_on_the_exported_files_gets_exactly_its_own_scores(
    project, assert_same_scores, name
):
    params = {"trees": 40} if name == "csf" else {}
    study = sb.Study(methods=[{"name": name, "params": params}], scenario=SCENARIOS, replicates=2, seed=3)
    tables = []
    for draw in export_study(study, "draws").itertuples():
        table = read(f"draws/{draw.data}")
        X = table.iloc[:, table.columns.get_loc("prior") + 1 :]
        train, validation = (
            sb.SurvivalData(X[rows], *(table.loc[rows, key] for key in ("treatment", "time", "event")))
            for rows in (table["split"] == "train", table["split"] == "validation")
        )
        context = sb.Context(sb.RMST(draw.horizon), seed=draw.seed, validation=validation)
        model, test = sb.make_method(name, **params).fit(train, context), table["split"] == "test"
        answer = table.loc[test, ["scenario", "replicate", "row"]].assign(
            prediction=model.predict_ite(X[test])
        )
        if name == "csf":
            answer[["lower", "upper"]] = model.predict_interval(X[test])
        for arm, word in enumerate(["control", "treated"] if name == "cox" else []):
            curves = model.predict_survival(X[test], arm, draw.curve_step * np.arange(1, 17))
            answer[[f"survival_{word}_{point}" for point in range(1, 17)]] = curves
        tables.append(answer)
    pd.concat(tables).sample(frac=1, random_state=0).to_csv("answers.csv", index=False)
    inside = sb.run(study, "inside", in_process=True)
    assert_same_scores(score(study, "answers.csv", name).scores, inside.scores)
    ranked = score(study, inside.record.predictions(), "mine", against="inside").scores.set_index("method")
    assert ranked.loc["mine", "pehe"].tolist() == ranked.loc[name, "pehe"].tolist()
    with pytest.raises(sb.InputError, match="Choose another `name`"):
        score(study, "answers.csv", name, against="inside")


def test_what_a_method_may_read_holds_no_truth_and_no_test_outcome(project):
    study = sb.Study(methods=["cox"], scenario=[{"dataset": "actg", "params": {"n": 300}}], replicates=1)
    (files,) = export_study(study, "draws").itertuples()
    draw = sb.make_dataset("actg", n=300).sample(0)
    data, truth = (read(f"draws/{name}").set_index("row") for name in (files.data, files.truth))
    data.index -= data.index.min()
    assert list(data) == [
        "scenario",
        "replicate",
        "split",
        "treatment",
        "time",
        "event",
        "prior",
        *draw.data.X,
    ]
    assert data.loc[draw.test_rows, ["treatment", "time", "event"]].isna().all(axis=None)
    assert data.loc[draw.train_rows, "time"].tolist() == draw.train.time.tolist()
    assert truth["true_effect"].sort_index().to_numpy() == pytest.approx(
        draw.truth.effect(sb.RMST(files.horizon))
    )
    assert sb.PriorKnowledge.from_toml(f"draws/{files.rules}") == draw.prior
    with pytest.raises(sb.InputError, match="not an export folder"):
        export_study(study, "draws")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda table: table.iloc[1:], "replicate 0 of '=a, b' lack test rows"),
        (lambda table: pd.concat([table, table.tail(1)]), "replicate 1 of '=a, b' repeat rows"),
        (lambda table: table.assign(row=table["row"] + 1), "not test rows"),
        (lambda table: table.assign(row=table["row"] + 0.5), "row is not a whole number"),
        (
            lambda table: table.assign(prediction=table["prediction"].mask(table.index == 3)),
            r"line 3 \(nan\)",
        ),
        (lambda table: table.assign(prediction=np.inf), "not a finite number"),
        (lambda table: table.assign(prediction=True), "not a finite number"),
        (
            lambda table: table.assign(replicate=table["replicate"] + 1),
            "replicate 2, but they go from 0 to 1",
        ),
        (lambda table: table.query("replicate == 0"), "lack replicate 1 of"),
        (lambda table: table.iloc[:0], "lack replicate 0 of"),
        (lambda table: table.assign(scenario="=a, c"), "Did you mean '=a, b'"),
        (lambda table: table.drop(columns="prediction"), "one column named 'prediction'"),
        (lambda table: table.assign(lower=1), "one column named 'upper'"),
        (lambda table: table.assign(lower=1, upper=0), "lower is above upper"),
        (lambda table: pd.concat([table.assign(method=each) for each in "ab"]), "several methods"),
    ],
)
def test_a_faulty_table_gets_a_message_and_no_report(project, spoil, message):
    study = sb.Study(methods=["cox"], scenario=SCENARIOS, replicates=2)
    draws = map(sb.make_dataset("synthetic", n=300).sample, (0, 1))
    parts = [pd.DataFrame({"replicate": number, "row": draw.test_rows}) for number, draw in enumerate(draws)]
    table = pd.concat(parts, ignore_index=True).assign(scenario="=a, b", prediction=1.0)
    with pytest.raises(sb.InputError, match=message):
        score(study, spoil(table), "mine", "out")
    assert not (project.out / "manifest.json").exists()


@pytest.mark.parametrize(
    "change",
    [
        {"seed": 1},
        {"params": {"n": 300, "confounding": 1.01}},
        {"estimand": {"kind": "rmst", "horizon": 900}},
        {"estimand": {"kind": "survival_probability"}},
    ],
)
def test_predictions_for_other_draws_or_another_estimand_are_refused(project, change):
    def study(seed=0, **scenario):
        return sb.Study(methods=["cox"], scenario=[SCENARIOS[0] | scenario], replicates=1, seed=seed)

    (draw,) = export_study(study(), "draws").itertuples()
    test = read(f"draws/{draw.truth}").query("split == 'test'")
    assert test["row"].max() < 2**31
    test[["replicate", "row"]].assign(prediction=test["true_effect"]).to_csv("perfect.csv", index=False)
    perfect = score(study(), "perfect.csv", "mine", "out")
    assert perfect.scores["pehe"][0] < 1e-9
    perfect.record.predictions().to_csv("with_truth.csv", index=False)
    positions = score(study(), "with_truth.csv", "mine", "out")
    assert positions.scores["pehe"][0] < 1e-9
    assert (perfect.scores["warnings"][0], "holds positions" in positions.scores["warnings"][0]) == ("", True)
    with pytest.raises(sb.InputError, match="not made for today's draw"):
        score(study(**change), "perfect.csv", "mine", "stale")
    if "params" not in change:
        with pytest.raises(sb.InputError, match=r"not made for today's draw|not test rows"):
            score(study(**change), "with_truth.csv", "mine", "stale")
    read("with_truth.csv").drop(columns="truth").to_csv("positions.csv", index=False)
    with pytest.raises(sb.InputError, match="`row` is not as exported"):
        score(study(), "positions.csv", "mine", "stale")


def test_a_data_frame_of_positions_is_scored_with_a_warning_that_its_report_shows(project, capsys):
    study = sb.Study(methods=["cox"], scenario=SCENARIOS, replicates=1)
    rows = sb.make_dataset("synthetic", n=300).sample(0).test_rows
    result = score(study, pd.DataFrame({"replicate": 0, "row": rows, "prediction": 1.0}), "mine")
    assert "nothing shows that the predictions were made" in capsys.readouterr().err
    assert "nothing shows that the predictions were made" in result.html()
