"""`fitted` on the shipped cohorts."""

import itertools
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.integrate import trapezoid

import survite_bench as sb
from survite_bench.core.data import ARMS
from survite_bench.core.prior import Knowledge
from survite_bench.datasets.fitted.fit import TEACHERS
from survite_bench.datasets.fitted.generator import Fitted
from survite_bench.datasets.fitted.model import load_shipped
from survite_bench.datasets.parts.cohort_table import cohorts_of
from survite_bench.datasets.parts.real import survset_cohort

ARENA = cohorts_of("arena")
SHIPPED = [(name, teacher) for name in ARENA for teacher in TEACHERS]
AS_FITTED = {"benefit": "fitted", "heterogeneity": "fitted"}


def log_hazard_ratios(dataset):
    """Each row's, in each interval before the horizon, recovered from the truth's survival curves."""
    truth, model = dataset.sample().truth, dataset.source.model
    starts = np.append(model.starts[model.starts < model.horizon][1:], model.horizon)
    survival = [[truth.expected(sb.SurvivalProbability(t), arm, ...) for t in starts] for arm in (0, 1)]
    hazards = np.diff(-np.log(survival), axis=1, prepend=0)
    return np.log(hazards[1] / hazards[0]).T


@pytest.mark.parametrize(("name", "teacher"), SHIPPED)
def test_as_fitted_the_simulation_stays_close_to_the_cohort(name, teacher):
    resemblance = Fitted(cohort=name, teacher=teacher, **AS_FITTED).resemblance()
    real, simulated = resemblance["real"], resemblance["simulated"]
    # The hazard teachers have a baseline for each arm. The teacher of time can only stretch one.
    widest, concordance = (0.09, 0.075) if teacher == "aft" else (0.06, 0.04)
    for arm in ARMS:
        gap = np.abs(np.subtract(real[arm], simulated[arm]))
        assert gap.max() < widest
        assert gap.mean() < 2 / 3 * widest
    assert simulated["treated_share"] == pytest.approx(real["treated_share"], abs=0.01)
    assert simulated["censored_share"] == pytest.approx(real["censored_share"], abs=0.035)
    assert simulated["concordance"] == pytest.approx(real["concordance"], abs=concordance)


@pytest.mark.parametrize(
    ("teachers", "expected"), [(["trees", "network"], 505686.64403915365), (["aft"], 251378.70326540922)]
)
def test_every_draw_of_the_arena_is_pinned(teachers, expected):
    total = 0.0
    for name, teacher in itertools.product(ARENA, teachers):
        dataset = Fitted(cohort=name, teacher=teacher)
        draw = dataset.sample(4)
        rows = np.arcsinh(draw.truth.effect(dataset.default_estimand)) + np.log(draw.data.time)
        total += (rows + draw.data.event + 2 * draw.data.treatment) @ np.linspace(0, 1, len(rows))
    assert total == pytest.approx(expected, rel=1e-10)


def test_the_real_side_of_the_resemblance_is_lifelines_kaplan_meier():
    from lifelines import KaplanMeierFitter

    data, resemblance = survset_cohort("rott2").data, Fitted(cohort="rott2").resemblance()
    treated = data.treatment == 1
    curve = KaplanMeierFitter().fit(data.time[treated], data.event[treated]).predict(resemblance["times"])
    assert resemblance["real"]["treated"] == pytest.approx(curve.to_numpy(), abs=1e-4)
    assert sb.make_dataset("actg").resemblance() is None


@pytest.mark.parametrize(("name", "teacher"), SHIPPED)
def test_a_default_draw_can_be_learned_from(name, teacher):
    dataset = Fitted(cohort=name, teacher=teacher)
    baseline, draw, estimand = dataset.baseline(0), dataset.sample(0), dataset.default_estimand
    parts = [set(baseline.patients[rows]) for rows in (draw.train_rows, draw.validation_rows, draw.test_rows)]
    assert sum(map(len, parts)) == len(set.union(*parts))
    assert np.array_equal(draw.data.X, survset_cohort(name).data.X.take(baseline.patients))

    estimand.require_support(draw.train)
    events = np.sum(draw.train.event & (draw.train.time <= estimand.horizon))
    assert 1000 <= len(draw.train) <= 4000
    assert len(draw.train) in (1000, 4000) or 500 < events < 700

    # The truth depends on nothing but the covariates, and everyone may be treated or followed to the end.
    truth = pd.DataFrame({"effect": draw.truth.effect(estimand), "propensity": draw.truth.propensity})
    assert truth.groupby(pd.util.hash_pandas_object(draw.data.X, index=False)).nunique().max().max() == 1
    assert truth.effect.std() > 0.02 * estimand.horizon
    assert truth.propensity.between(0.02, 0.98).all()
    model = dataset.source.model
    hazard = np.interp(estimand.horizon, model.censoring_times, model.censoring_hazard)
    assert np.exp(-hazard * np.exp(float(model.censoring.max()))) > 0.099


@pytest.mark.parametrize("teacher", ["trees", "network"])
def test_the_truth_agrees_with_a_brute_force_simulation_by_thinning(teacher):
    """The simulation uses only the stored model: neither the closed forms nor the generator's sampler."""
    dataset, random = Fitted(cohort="GBSG2", teacher=teacher, **AS_FITTED), np.random.default_rng(0)
    model, patients, truth = dataset.source.model, dataset.baseline(0).patients, dataset.sample(0).truth
    position = np.linspace(-1, 1, 2 * len(model.starts) + 1)[1::2]
    for row, arm in [(0, 0), (0, 1), (1, 1), (2, 0), (3, 1)]:
        terms = model.risk[patients[row]].astype(float) + arm * np.append(model.effect[patients[row]], 0)
        rates = np.exp(
            model.log_baseline[arm] + np.polynomial.legendre.legval(position, terms * [1, 1, 0.75])
        )
        clock, times = np.zeros(40_000), np.full(40_000, np.inf)
        while (running := np.flatnonzero(np.isinf(times) & (clock < model.horizon))).size:
            clock[running] += random.exponential(1 / rates.max(), len(running))
            rate = rates[np.searchsorted(model.starts, clock[running]) - 1]
            happened = running[random.random(len(running)) < rate / rates.max()]
            times[happened] = clock[happened]
        for estimand in (sb.RMST(model.horizon), sb.SurvivalProbability(700)):
            outcomes = estimand.of_times(times)
            error = outcomes.mean() - truth.expected(estimand, arm, [row])[0]
            assert abs(error) < 4 * outcomes.std() / np.sqrt(len(times))


@pytest.mark.parametrize("name", ["GBSG2", "nwtco", "FRTCS"])
def test_the_truth_of_the_teacher_of_time_agrees_with_a_brute_force_simulation(name):
    """Each patient picks one of the stored normal distributions, and their time is stretched by hand."""
    dataset, random = Fitted(cohort=name, teacher="aft", **AS_FITTED), np.random.default_rng(0)
    model, patients, truth = dataset.source.model, dataset.baseline(0).patients, dataset.sample(0).truth
    _, mean, spread = model.errors[random.choice(3, 100_000, p=model.errors[:, 0])].T
    for row, arm in [(0, 0), (0, 1), (1, 1), (2, 0), (3, 1)]:
        risk, effect = float(model.risk[patients[row], 0]), float(model.effect[patients[row], 0])
        speed = model.slope * (risk + arm * (effect + model.log_baseline[1, 0]))
        times = random.lognormal(mean, spread) / np.exp(speed)
        for estimand in (sb.RMST(model.horizon), sb.SurvivalProbability(model.horizon)):
            outcomes = estimand.of_times(times)
            error = outcomes.mean() - truth.expected(estimand, arm, [row])[0]
            assert abs(error) < 4 * outcomes.std() / np.sqrt(len(times))


def test_the_teacher_of_time_stretches_time_by_the_dialled_mean_and_spread():
    dataset = Fitted(teacher="aft", n=9290)
    control, treated = dataset.sample().truth.potential_times.T
    stretch = np.log(treated / control) / dataset.source.model.slope
    assert (stretch.mean(), stretch.std()) == pytest.approx((0.3, 0.5), abs=0.003)


@pytest.mark.parametrize("teacher", TEACHERS)
def test_with_no_benefit_and_no_heterogeneity_the_effect_is_exactly_zero(teacher):
    dataset = Fitted(cohort="GBSG2", teacher=teacher, benefit=0, heterogeneity=0)
    truth = dataset.sample().truth
    assert not truth.effect(dataset.default_estimand).any()
    assert not truth.realised_effect.any()


@pytest.mark.parametrize(
    ("dials", "effect"),
    [
        ({}, "enlarged"),
        (AS_FITTED, "as fitted"),
        ({"benefit": "fitted"}, "dialled"),
        ({"benefit": 0, "heterogeneity": 0}, "none"),
        ({"benefit": 0, "heterogeneity": 0, "knowable_share": 0.5}, "dialled"),
        ({"benefit": 0, "heterogeneity": 0, "cohort": "follic_relapse"}, "dialled"),
    ],
)
def test_tags_name_the_teacher_and_the_size_of_the_effect(dials, effect):
    assert Fitted(teacher="aft", **dials).tags == {"teacher": "aft", "effect": effect}


@pytest.mark.parametrize(("name", "events"), [("actg", 100), ("uis", 100), ("colon", 2400)])
def test_the_number_of_events_is_met(name, events):
    dataset = Fitted(cohort=name, events=events)
    train = dataset.sample().train
    assert (
        abs(np.sum(train.event & (train.time <= dataset.default_estimand.horizon)) - events) < 3 * events**0.5
    )


def test_a_thin_draw_is_unavailable_with_advice_and_any_other_can_be_trained_on():
    thin = 0
    for name, seed in [*itertools.product(ARENA, [0]), *itertools.product(["smarto", "nwtco"], range(1, 9))]:
        try:
            train = Fitted(cohort=name, n=200).sample(seed).train
        except sb.Unavailable as error:
            thin += "Raise `n`" in str(error)
        else:
            train.require_events()
    assert thin


def test_the_restricted_mean_is_the_area_under_the_curve():
    truth, times = Fitted(cohort="actg", n=400).sample().truth, np.linspace(1e-9, 500, 1001)
    curves = [truth.expected(sb.SurvivalProbability(time), 1, slice(9)) for time in times]
    assert truth.expected(sb.RMST(500), 1, slice(9)) == pytest.approx(trapezoid(curves, times, axis=0))


@pytest.mark.parametrize(("benefit", "heterogeneity"), [(0.3, 0.5), (-0.4, 0.2), (0.5, 0)])
def test_the_log_hazard_ratio_has_the_dialled_mean_and_spread(benefit, heterogeneity):
    ratios = log_hazard_ratios(Fitted(n=9290, benefit=benefit, heterogeneity=heterogeneity))
    assert (ratios.mean(), ratios.std()) == pytest.approx((-benefit, heterogeneity), abs=0.003)


def test_the_dials_keep_the_shape_of_the_teachers_contrast():
    dialled, fitted = (log_hazard_ratios(Fitted(**dials)) for dials in ({}, AS_FITTED))
    assert np.corrcoef(dialled[:, 3], fitted[:, 3])[0, 1] == pytest.approx(1)


def test_assignment_is_the_cohorts_own_until_a_dial_replaces_it():
    def age_gap(data):
        return data.X.age[data.treatment == 1].mean() - data.X.age[data.treatment == 0].mean()

    real = age_gap(survset_cohort("dataDIVAT2").data)
    own, trial = (Fitted(cohort="dataDIVAT2", n=20_000, confounding=c).sample() for c in ("fitted", 0))
    assert age_gap(own.data) == pytest.approx(real, rel=0.15)
    assert abs(age_gap(trial.data)) < 0.05 * real
    assert np.ptp(Fitted(cohort="colon").sample().truth.propensity) == 0


def test_shares_that_are_dialled_are_met():
    data = Fitted(cohort="rhc", n=8000, treated_share=0.7, censored_share=0.6).sample().data
    assert (data.treatment.mean(), 1 - data.event.mean()) == pytest.approx((0.7, 0.6), abs=0.015)
    data = Fitted(cohort="Rossi", censoring_spread=1).sample().data
    assert data.event.mean() == pytest.approx(114 / 432, abs=0.001)
    assert data.time.max() > 52 == Fitted(cohort="Rossi").sample().data.time.max()


@pytest.mark.parametrize("name", ARENA)
def test_rules_are_true_and_their_dials_are_met_in_every_cohort(name):
    dials = {"cohort": name, "teacher": "network", "knowable_share": 0.5, "prior_coverage": 0.6}
    dataset = Fitted(**dials)
    draw, wrong = dataset.sample(1), Fitted(**dials, prior_error=0.3).sample(1)
    labels, effect = draw.prior.labels(draw.data.X), draw.truth.effect(dataset.default_estimand)
    assert (effect[labels == Knowledge.NO_EFFECT] == 0).all()
    assert (effect[labels == Knowledge.BENEFIT] > 0).all()
    assert np.mean(labels > 0) == pytest.approx(0.3, abs=0.05)
    assert np.mean(wrong.prior.labels(draw.data.X)[labels > 0] != labels[labels > 0]) == pytest.approx(
        0.3, abs=0.07
    )


def test_a_changed_table_is_refused():
    cohort = survset_cohort("colon")
    data = cohort.data.take(...)
    data.X.loc[5, "age"] += 1
    for changed in (data, cohort.data.take(slice(None, None, -1))):
        with pytest.raises(sb.InputError, match="not the one that the teachers were fitted to"):
            load_shipped(replace(cohort, data=changed), "trees")


@pytest.mark.parametrize(
    ("dials", "message"),
    [
        ({"cohort": "gbsg"}, "Did you mean 'GBSG2'"),
        ({"cohort": "e1684"}, "Unknown cohort"),
        ({"teacher": "tree"}, "Did you mean 'trees'"),
        ({"prior_coverage": 0.5}, "also set knowable_share"),
        ({"n": 500, "events": 100}, "`n` or `events`, not both"),
        ({"competing_effect": 0.5}, "colon has no competing event"),
        ({"cohort": "actg", "test_rows": 20}, "Raise `test_rows`"),
        ({"benefit": "real"}, "benefit: Input should be a valid number or 'fitted', not 'real'"),
        ({"heterogeneity": 9}, "heterogeneity: Input should be less than or equal to 5 or 'fitted', not 9"),
        ({"cohort": "rott2", "propensity_bounds": (0.2, 0.8)}, "widen propensity_bounds"),
        ({"cohort": "colon", "file": "a.csv", "time": "t", "event": "e", "treatment": "w"}, "not both"),
    ],
)
def test_a_dial_that_cannot_be_met_says_what_can(dials, message):
    with pytest.raises(sb.InputError, match=message):
        Fitted(**dials).sample()
