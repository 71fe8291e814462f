"""Events that compete, events that are good, and averages that are not over everyone."""

import json
import re

import numpy as np
import pandas as pd
import pytest
from sksurv.nonparametric import cumulative_incidence_competing_risks

import survite_bench as sb
from survite_bench.analysis.unadjusted import ArmCurve
from survite_bench.core.sampling import Sampling

HORIZON, OWN, OTHER = 100, 0.01, (0.002, 0.012)


@pytest.fixture(scope="module")
def causes():
    """Treatment leaves the hazard of cause 1 alone, and raises that of cause 2."""
    random = np.random.default_rng(0)
    treated = random.integers(0, 2, 1500)
    times = random.exponential(size=(3, 1500)) / [[1 / 300] * 1500, [OWN] * 1500, np.take(OTHER, treated)]
    return pd.DataFrame(
        {
            "age": random.normal(size=1500),
            "treated": treated,
            "days": times.min(axis=0),
            "died": times.argmin(axis=0),
        }
    )


def time_lost(hazard, total):
    return hazard / total * (HORIZON + np.expm1(-total * HORIZON) / total)


def incidence(hazard, total):
    return -hazard / total * np.expm1(-total * HORIZON)


@pytest.mark.parametrize(
    ("estimand", "kind", "lost", "method", "words"),
    [
        ("rmst", "time_lost", time_lost, "cox_per_arm", "increases the time lost to the competing event"),
        (
            "survival_probability",
            "cumulative_incidence",
            incidence,
            "csf",
            "raises the probability of the competing",
        ),
    ],
)
def test_the_effects_on_each_event_match_their_closed_forms(
    causes, analyze, estimand, kind, lost, method, words
):
    method = sb.make_method(method, **({"trees": 100} if method == "csf" else {}))
    analysis = analyze(causes, event_value=1, competing=2, horizon=HORIZON, estimand=estimand, method=method)
    control, treated = (
        np.array([lost(each, OWN + other) for each in (OWN, other, OWN + other)]) for other in OTHER
    )
    truth, table, summary = control - treated, analysis.by_event, json.loads(json.dumps(analysis.summary))
    assert table["event"].tolist() == ["cause", "competing", "any"]
    for value, high in (("effect", "high"), ("raw_difference", "raw_high")):
        assert (1.96 * abs(table[value] - truth) / (table[high] - table[value]) < 3).all()
    assert (summary["estimand"], summary["average_effect"]) == (kind, summary["by_event"][0]["effect"])
    # Counting the competing event as censoring would give no effect, which lies outside this interval.
    assert 0 < table["low"][0] < analysis.effects["effect"].mean() < table["high"][0]
    assert words in str(analysis)
    assert "fewer patients who can have the event" in str(analysis)


def test_a_method_keeps_its_intervals_with_a_competing_event(causes, analyze):
    analysis = analyze(causes[:300], event_value=1, competing=2, horizon=HORIZON, method="pretrained")
    truth = time_lost(OWN, OWN + OTHER[0]) - time_lost(OWN, OWN + OTHER[1])
    assert analysis.adapter == "imputed"
    assert ((analysis.effects["low"] < truth) & (truth < analysis.effects["high"])).mean() > 0.9


def test_incidences_and_their_bands_agree_with_scikit_survival_and_with_the_influences(causes):
    time = causes.days.round(-1).clip(upper=200).to_numpy()[:300]
    cause = causes.died.to_numpy()[:300] * (time < 200)
    ours = ArmCurve(time, cause == 1, cause == 2, Sampling(np.zeros(300, int)))
    times, theirs, limits = cumulative_incidence_competing_risks(
        cause, time, conf_type="log-log", var_type="Dinse_Approx"
    )
    np.testing.assert_allclose(ours.curve.at(times), theirs[1], atol=1e-12)
    np.testing.assert_allclose([each.at(times[2:15]) for each in ours.band], limits[1][:, 2:15], atol=0.006)
    value, influence = ours.lost(sb.CumulativeIncidence(60))
    margin = np.log(np.log1p(-ours.band[1].at(60.0)) / np.log1p(-value))
    assert np.linalg.norm(influence) == pytest.approx(margin * (value - 1) * np.log1p(-value) / 1.959964)
    # A patient's influence is, nearly, what the estimate loses without them.
    value, influence = ours.lost(sb.TimeLost(100))
    for row in range(10):
        rest = np.arange(300) != row
        without = ArmCurve(time[rest], ours.event[rest], ours.competing[rest], ours.sampling.take(rest))
        assert value - without.lost(sb.TimeLost(100))[0] == pytest.approx(influence[row], rel=0.03, abs=1e-3)


class Obedient(sb.Method):
    """Predicts what the rules say, in a method's terms: positive if treatment delays the event."""

    uses_prior = True

    def fit(self, data, context):
        self.prior_ = context.prior
        return self

    def predict_ite(self, X):
        return self.prior_.impose(X, X["age"].to_numpy())

    def predict_interval(self, X, level=0.95):
        return self.predict_ite(X)[:, None] + [-1, 2]


def test_a_good_event_reverses_the_effects_and_keeps_the_rules_meaning(cohort, analyze):
    cohort = cohort.assign(days=cohort.days * np.where(cohort.treated, 0.5, 1)).rename(
        columns={"died": "home"}
    )
    prior = sb.PriorKnowledge([{"effect": "benefit", "where": {"marker": {"above": -0.5}}}])
    bad, good = (
        analyze(cohort, event="home", good_event=each, horizon=60, prior=prior, method=Obedient())
        for each in (False, True)
    )
    assert good.average_effect == -bad.average_effect > 0
    assert good.interval == (-bad.interval[1], -bad.interval[0])
    assert good.raw_difference.value == pytest.approx(good.unadjusted[1].value - good.unadjusted[0].value)
    assert good.raw_difference.value == pytest.approx(bad.unadjusted[0].value - bad.unadjusted[1].value)
    assert (bad.rules["verdict"][0], good.rules["verdict"][0]) == ("contradicted", "supported")
    expected = prior.impose(cohort, -cohort.age.to_numpy())
    np.testing.assert_allclose(good.effects[["low", "effect", "high"]], expected[:, None] + [-2, 0, 1])
    assert re.search(r"treatment brings the event \(home = 1\) an estimated [\d.]+ days sooner", str(good))
    clipped = analyze(cohort, event="home", good_event=True, horizon=60, prior=prior).effects
    assert (clipped["effect"] > 0).all()


def test_the_first_lines_say_whom_the_average_is_over(cohort, analyze):
    table = cohort.assign(treated=cohort.treated.mask(cohort.index % 8 == 0, 2))
    table["waited"] = (table.index % 10).where(table.treated == 1)
    table["waited"] = table["waited"].clip(upper=table.days)
    analysis = analyze(table, control=0, treated=1, treated_at="waited", landmark=10, horizon=60)
    headline, *population = str(analysis).splitlines()[:3]
    assert headline.startswith("Over the first 60 days after the landmark, treatment")
    assert population == analysis.summary["population"]
    assert analysis.summary["landmark"] == 10


def test_the_averages_own_cautions_follow_the_headline(cohort, analyze):
    analysis = analyze(cohort.assign(site=cohort.index % 4), cluster="site", horizon=60)
    assert str(analysis).splitlines()[1].startswith("Caution: There are only 4 clusters")


def test_no_interval_passes_the_largest_possible_effect(cohort, analyze):
    site = np.where(cohort.index < 140, cohort.treated, 2 + cohort.treated)
    table = cohort.assign(site=site, days=cohort.days / np.where(site > 1, 20, 1))
    method = sb.make_method("csf", trees=50)
    analysis = analyze(table, cluster="site", horizon=60, method=method, covariates="age")
    assert analysis.raw_difference.interval == (-60, 60)
    for each in (analysis.effects, analysis.subgroups):
        assert each[["low", "high"]].abs().max(axis=None) == 60
