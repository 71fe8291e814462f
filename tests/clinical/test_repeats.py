"""Rows that are not independent patients are refused."""

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.datasets.parts.own_file import OwnFile


def relapse(table):
    return np.random.default_rng(1).exponential(600, len(table)).round()


def test_two_outcomes_for_each_patient_are_refused_until_one_is_chosen(trial, given):
    relapses = trial.assign(days=np.minimum(relapse(trial), trial.days), etype=1)
    table = pd.concat([relapses, trial.assign(etype=2)]).rename_axis("id").reset_index()
    table["id"] = table["id"] ** 2
    for settings in ({}, {"ignore": "id,etype"}, {"cluster": "id"}):
        with pytest.raises(sb.InputError, match=r"800 rows have 400 values of 'id'.*where='etype=VALUE'\.$"):
            given(table, **settings)
    assert given(table, where="etype=2") == given(table, where={"ETYPE": 2}) == given(trial)


@pytest.mark.parametrize("key", ["SUBJECT_KEY", "k", None])
def test_repeated_patients_are_refused_whatever_their_identifier_is_called(trial, given, key):
    table = trial.loc[trial.index[:150].repeat(3)]
    for cluster in {None, key}:
        with pytest.raises(sb.InputError, match="Patients are repeated"):
            given(table.assign(**{key: table.index + 1001} if key else {}), covariates="age", cluster=cluster)


def test_two_eyes_of_each_patient_can_be_analysed_as_a_cluster(trial, read):
    table = trial.assign(id=trial.index // 2, treated=trial.index % 2)
    with pytest.raises(sb.InputError, match="two eyes, use cluster='id'"):
        read(table)
    assert (
        read(table, cluster="id").clusters.tolist()
        == pd.factorize(table.id.astype(str), sort=True)[0].tolist()
    )


def test_coarse_rows_that_match_by_chance_and_numbers_within_sites_are_not_repeats(trial, read):
    table = trial.assign(days=trial.days // 100 + 1, age=trial.age // 20)
    assert table.duplicated().mean() > 0.5
    table = table.assign(site=table.index // 50, patient=table.index % 50)
    assert len(read(table, covariates="age,sex").data) == 400


@pytest.mark.parametrize(("start", "shuffled"), [("tstart", True), ("u", False)])
def test_start_and_stop_rows_are_refused_by_name_and_ignoring_the_start_does_not_help(
    trial, given, start, shuffled
):
    waited = trial[trial.treated == 1].assign(days=trial.days / 2, died=0, treated=0, **{start: 0})
    table = pd.concat([waited, trial.assign(**{start: trial.treated * trial.days / 2})]).sort_index(
        kind="stable"
    )
    with pytest.raises(sb.InputError, match=f"start and stop.*from '{start}' to 'days'") as raised:
        given(table.sample(frac=1, random_state=0) if shuffled else table, ignore=start)
    assert "ignore" not in str(raised.value)


def test_delayed_entry_is_refused(trial, given):
    with pytest.raises(sb.InputError, match="Delayed entry"):
        given(trial.assign(entry=trial.age, exit=trial.age + trial.days / 365), time="exit", covariates="sex")


def test_hospitals_that_lie_in_one_arm_are_asked_about_whatever_the_covariates(trial, read):
    table = trial.assign(hospital=[f"H{each}" for each in trial.index % 10], treated=trial.index % 2)
    for choice in ({}, {"ignore": "hospital"}, {"covariates": "age"}):
        with pytest.raises(sb.InputError, match="use cluster='hospital'"):
            read(table, **choice)


@pytest.mark.parametrize("repeated", [400, 60])
@pytest.mark.parametrize("visit", [False, True])
def test_patients_with_two_rows_and_other_times_are_found_with_no_identifier(
    trial, read, tmp_path, repeated, visit
):
    measured = trial.join(
        pd.DataFrame(np.random.default_rng(3).normal(size=(400, 4)).round(1)).add_prefix("x")
    )
    again = measured[:repeated].assign(days=relapse(trial)[:repeated] + 1)
    table = pd.concat([measured.assign(visit=1), again.assign(visit=1 + visit)]).sample(
        frac=1, random_state=0
    )
    table.to_csv(path := tmp_path / "twice.csv", index=False)
    dials = {"time": "days", "event": "died", "treatment": "treated", "covariates": "all"}
    with pytest.raises(sb.InputError, match=f"Patients are repeated: .* and {repeated - 1} more"):
        OwnFile(file=path, **dials).read_file()
    assert len(read(table, cluster="none").data) == 400 + repeated


def test_matched_sets_are_advised_to_be_clusters_and_are_not_called_repeats(trial, read):
    table = trial.assign(id=3 * trial.index, case_id=trial.index // 4)
    with pytest.raises(sb.InputError, match="matched sets or families, use cluster='case_id'"):
        read(table)
    assert np.bincount(read(table, cluster="case_id").clusters).tolist() == [4] * 100
