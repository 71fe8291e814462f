"""The teachers, on cohorts whose truth is known, and `fitted` on a user's own file."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import approx_fprime
from scipy.special import expit

import survite_bench as sb
from survite_bench.datasets.fitted import generator
from survite_bench.datasets.fitted.events import time_per_hazard
from survite_bench.datasets.fitted.fit import TEACHERS, _features, choose_horizon, fit_model
from survite_bench.datasets.fitted.generator import Fitted
from survite_bench.datasets.fitted.likelihoods import AcceleratedTime, Logistic, PiecewiseHazard
from survite_bench.datasets.fitted.model import load_shipped
from survite_bench.datasets.parts.laws import LogNormalMixture, Weibull
from survite_bench.datasets.parts.real import RealCohort, survset_cohort

ROLES = {"time": "days", "event": "died", "treatment": "drug"}


def patients(n):
    """Age raises risk and treatment, the marker sets the effect, and one site's patients leave early."""
    random = np.random.default_rng(n)
    age, marker, site = random.normal(size=n), random.normal(size=n), random.choice(["north", "south"], n)
    drug = random.random(n) < expit(age)
    time = random.exponential(500 / np.exp(0.7 * age - 0.6 * marker * drug))
    censoring = random.exponential(np.where(site == "north", 600, 2000))
    X = pd.DataFrame({"age": (60 + 10 * age).round(1), "marker": np.exp(marker).round(3), "site": site})
    return X.assign(drug=drug * 1, days=np.ceil(np.minimum(time, censoring)), died=(time <= censoring) * 1)


def own(table, folder, **dials):
    table.to_csv(folder / "mine.csv", index=False)
    return Fitted(file=folder / "mine.csv", **ROLES, **{"covariates": ["age", "marker", "site"], **dials})


@pytest.mark.parametrize("teacher", TEACHERS)
def test_a_teacher_recovers_a_known_risk_effect_assignment_and_censoring(teacher):
    table = patients(1200)
    data = sb.SurvivalData(table[["age", "marker", "site"]], table.drug, table.days, table.died)
    model, age = fit_model(RealCohort("known", data, "known", "drug"), teacher), (table.age - 60) / 10
    # These times are exponential, so a log time ratio is minus a log hazard ratio.
    pairs = [
        (model.slope * model.risk[:, 0], 0.7 * age),
        (model.slope * model.effect[:, 0], -0.6 * np.log(table.marker)),
        (model.assignment, age),
        (model.censoring, np.log(2000 / 600) * (table.site == "north")),
    ]
    for learned, true in pairs:
        assert np.corrcoef(learned, true)[0, 1] > 0.75
        assert np.std(learned.astype(float)) == pytest.approx(np.std(true), rel=0.4)
    if model.errors is None:
        assert np.median(np.exp(model.log_baseline[0])) == pytest.approx(1 / 500, rel=0.2)
    else:
        typical = LogNormalMixture(np.zeros(1), model.errors)
        assert typical.restricted_mean(500)[0] == pytest.approx(500 * (1 - np.exp(-1)), rel=0.1)


@pytest.mark.parametrize("teacher", TEACHERS)
def test_only_the_teacher_of_time_sees_more_of_a_covariate_than_its_ranks(teacher):
    table = patients(250)
    plain, bent = (
        _features(table[["age", "site"]].assign(marker=marker), TEACHERS[teacher].sees_ranks)
        for marker in (table.marker, np.log(table.marker))
    )
    assert np.array_equal(plain, bent) == (teacher != "aft")


@pytest.mark.parametrize("shape", [0.6, 1, 2.5])
def test_for_a_weibull_law_a_log_hazard_ratio_converts_exactly_to_a_log_time_ratio(shape):
    assert time_per_hazard(Weibull(np.array([1.0, 3.0]), shape), 2) == pytest.approx(1 / shape, rel=1e-3)


def test_flexible_errors_recover_two_separate_groups_and_the_shift():
    random = np.random.default_rng(0)
    arm, early = random.integers(0, 2, 3000), random.random(3000) < 0.3
    time = np.exp(np.where(early, 0, 3) + random.normal(0, 0.5, 3000) - 0.4 * arm)
    likelihood = AcceleratedTime(np.minimum(time, 40), time < 40, arm, np.array([-1.0, 1.0]))
    likelihood.solve(np.zeros((3000, 2)))
    law = LogNormalMixture(np.zeros(1), likelihood.errors)
    assert likelihood.shift == pytest.approx(0.4, abs=0.05)
    assert [law.survival(np.exp(each))[0] for each in (0, 1.5, 3)] == pytest.approx(
        [0.85, 0.7, 0.35], abs=0.03
    )


def test_gradients_equal_finite_differences():
    random = np.random.default_rng(0)
    time, event, arm = random.exponential(size=60), random.random(60) < 0.7, random.integers(0, 2, 60)
    hazard = PiecewiseHazard(time, event, arm, np.array([0, 0.3, 1]), random.normal(size=(2, 4, 3)))
    for likelihood in (Logistic(arm), hazard, AcceleratedTime(time, event, arm, np.array([-0.5, 1]))):
        scores, train = random.normal(0, 0.3, (60, likelihood.outputs)), np.arange(60) > 0

        def loss(first, likelihood=likelihood, scores=scores, train=train):
            return likelihood.evaluate(np.vstack([first, scores[1:]]), train).loss[0]

        gradient = likelihood.evaluate(scores, train).gradient[0]
        assert gradient == pytest.approx(approx_fprime(scores[0], loss), abs=1e-5)


def test_times_counted_in_whole_periods_give_the_hazard_of_the_times_behind_them():
    time, n = np.ceil(np.random.default_rng(0).exponential(3, 50_000)), 50_000
    model = PiecewiseHazard(time, time > 0, np.zeros(n, int), np.array([0.0, 2]), np.ones((1, 1, 2)))
    assert model.baseline(np.zeros((n, 1)), time > 0)[0] == pytest.approx([1 / 3, 1 / 3], rel=0.025)


def test_the_horizon_stops_before_patients_or_follow_up_run_out():
    time, arm = np.arange(1.0, 1001), np.arange(1000) % 2
    assert choose_horizon(sb.SurvivalData(np.ones((1000, 1)), arm, time, time > 0)) == 790
    assert choose_horizon(sb.SurvivalData(np.ones((1000, 1)), arm, time, time < 11)) == 500


@pytest.mark.parametrize("teacher", TEACHERS)
def test_the_shipped_models_are_what_the_code_fits(teacher):
    cohort = survset_cohort("aids")
    shipped, fresh = load_shipped(cohort, teacher), fit_model(cohort, teacher)
    assert (fresh.horizon, list(fresh.starts)) == (shipped.horizon, list(shipped.starts))
    # Another processor may break a tie between two splits differently.
    assert np.corrcoef(fresh.risk[:, 0], shipped.risk[:, 0])[0, 1] > 0.98
    assert np.corrcoef(fresh.effect[:, 0], shipped.effect[:, 0])[0, 1] > 0.9


def test_a_file_gives_draws_of_any_size_with_its_text_and_gaps(tmp_path):
    table = patients(400)
    table.loc[:39, "marker"] = np.nan
    dataset = own(table, tmp_path, teacher="network", benefit="fitted", heterogeneity="fitted")
    small, large = (dataset.model_copy(update={"n": n, "test_rows": 500}).sample() for n in (150, 9000))
    assert (len(small.train), len(large.train)) == (105, 6300)
    assert small.test.X.equals(large.test.X)
    assert set(large.data.X.site) == {"north", "south"}
    assert large.data.X.marker.isna().mean() == pytest.approx(0.1, abs=0.02)
    assert (dataset.family, dataset.summary[:27]) == ("mine", "mine.csv: 400 real patients")
    resemblance = dataset.resemblance()
    assert resemblance["simulated"]["control"] == pytest.approx(resemblance["real"]["control"], abs=0.06)


@pytest.mark.parametrize("recorded", ["yes", 1, "marker"])
def test_a_confounder_that_is_recorded_by_blanks_still_confounds_the_draws(recorded, tmp_path):
    table = patients(400)
    old = table.assign(marker=table.get(recorded, recorded)).marker.where(table.age > 60)
    data = own(table.assign(old=old), tmp_path, teacher="network", covariates=["site", "old"]).sample().data
    blank = data.X.old.isna().to_numpy()
    assert data.treatment[~blank].mean() - data.treatment[blank].mean() > 0.2
    assert np.median(data.time[blank]) > 1.5 * np.median(data.time[~blank])


def test_the_draws_follow_the_files_contents_and_not_its_name_or_column_order(tmp_path):
    dataset = own(patients(300), tmp_path, teacher="network")
    before = dataset.sample().data.time
    copy = dataset.model_copy(update={"file": tmp_path / "copy.csv"})
    patients(300).iloc[:, ::-1].to_csv(copy.file, index=False)
    assert np.array_equal(copy.sample().data.time, before)
    assert len(own(patients(320), tmp_path, teacher="network").source.cohort.data) == 320


@pytest.mark.parametrize("end", [np.inf, 400])
def test_a_file_with_no_censoring_or_only_at_the_end_is_simulated_so(end, tmp_path):
    table = patients(300)
    table = table.assign(died=(table.days < end) * 1, days=np.minimum(table.days, end))
    data = own(table, tmp_path, teacher="network").sample().data
    assert np.array_equal(data.event, data.time < end)


def test_a_very_large_file_is_sampled_and_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(generator, "MOST_PATIENTS", 250)
    summary = own(patients(400), tmp_path, teacher="network").summary
    assert "250 real patients" in summary
    assert "random sample of the file's 400" in summary


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda table: table[:120], "too small to learn outcomes from: it has 120 patients"),
        (lambda table: table.assign(died=table.died * (1 - table.drug)), "no events in the treated arm"),
        (lambda table: table.assign(drug=(table.index % 20 == 0) * 1), "the treated arm has 15 patients"),
        (lambda table: table.assign(marker=table.days / 365.25), "'marker' repeats the outcome"),
        (
            lambda table: table.assign(site=table.died.map({0: "home", 1: "lost"})),
            "'site' repeats the outcome",
        ),
        (lambda table: table.assign(age=1, marker=2, site="a"), "no covariate left"),
        (lambda table: table.assign(age=(table.index < 3) * 1, marker=2, site="a"), "too few patients"),
    ],
)
def test_a_file_that_cannot_teach_is_refused_with_the_reason(change, message, tmp_path):
    with pytest.raises(sb.InputError, match=message):
        own(change(patients(300)), tmp_path).sample()


@pytest.mark.parametrize(
    ("name", "dials"), [("fitted", {}), ("trial", {"allocation": 0.5, "confounding": 0})]
)
@pytest.mark.parametrize("choice", ["all", ["a", "b"]])
def test_two_rows_a_patient_are_refused_without_an_identifier(name, dials, choice, tmp_path):
    random = np.random.default_rng(0)
    once = pd.DataFrame(random.normal(50, 10, (200, 5)).round(1), columns=list("abcde"))
    twice = pd.concat([once.assign(drug=random.integers(0, 2, 200))] * 2)
    table = twice.assign(days=random.exponential(500, 400).round() + 1, died=random.binomial(1, 0.7, 400))
    table.sample(frac=1, random_state=0).to_csv(tmp_path / "twice.csv", index=False)
    with pytest.raises(sb.InputError, match="Patients are repeated"):
        sb.make_dataset(name, file=tmp_path / "twice.csv", covariates=choice, **ROLES, **dials).sample()


def with_other_deaths(n):
    """The drug doubles the hazard of another death, which the marker raises too."""
    table = patients(n)
    other = np.ceil(np.random.default_rng(0).exponential(1200 / table.marker**0.7 / (1 + table.drug)))
    return table.assign(died=np.where(other < table.days, 2, table.died), days=np.minimum(other, table.days))


@pytest.mark.parametrize("teacher", ["network", "aft"])
def test_each_cause_is_learned_from_a_file(teacher, tmp_path):
    dials = {"event_value": 1, "competing": 2, "benefit": "fitted", "heterogeneity": "fitted"}
    dataset = own(with_other_deaths(1000), tmp_path, teacher=teacher, **dials)
    real, other = dataset.source.cohort.data, dataset.source.model.competing
    assert np.corrcoef(other.risk[:, 0], np.log(real.X.marker))[0, 1] > 0.75
    assert other.log_hazard_ratio().mean() == pytest.approx(np.log(2), abs=0.25)
    data = dataset.sample().data
    assert (data.event.mean(), data.competing.mean()) == pytest.approx(
        (real.event.mean(), real.competing.mean()), abs=0.04
    )
    assert isinstance(dataset.default_estimand, sb.TimeLost)


def test_too_few_competing_events_are_refused_with_the_way_out(tmp_path):
    table = patients(300)
    table.loc[:9, "died"] = 2
    with pytest.raises(sb.InputError, match="10 competing events, and needs 20"):
        own(table, tmp_path, event_value=1, competing=2).sample()
    assert (
        not own(table, tmp_path, teacher="network", event_value=1, competing="none")
        .sample()
        .data.competing.any()
    )
