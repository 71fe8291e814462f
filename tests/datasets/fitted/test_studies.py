"""The studies on `fitted` follow the rules that their files state."""

import itertools

import numpy as np
import pytest

from survite_bench.datasets.fitted.fit import TEACHERS
from survite_bench.datasets.fitted.generator import Fitted
from survite_bench.datasets.parts.cohort_table import cohorts_of
from survite_bench.studies.study import load_study

CHANGED = {
    "base": set(),
    "a quarter of the events": {"events"},
    "four times the events": {"events"},
    "strong confounding": {"confounding"},
    "heavy censoring": {"censored_share", "covariate_censoring"},
    "noise columns": {"noise_covariates"},
    "no effect": {"benefit", "heterogeneity"},
}


@pytest.mark.parametrize(
    ("name", "cohorts", "teachers"),
    [("arena", 24, TEACHERS), ("development", 12, TEACHERS), ("competing", 10, ["trees", "network"])],
)
def test_a_study_is_every_cohort_with_every_teacher_at_both_sizes(name, cohorts, teachers):
    study, _ = load_study(name)
    sizes = [{}, {"benefit": "fitted", "heterogeneity": "fitted"}]
    every = list(itertools.product(cohorts_of(name), teachers, sizes))
    assert [each.params for each in study.scenarios] == [
        {"cohort": c, "teacher": t, **s} for c, t, s in every
    ]
    assert [Fitted(**each.params).family for each in study.scenarios] == [cohort for cohort, *_ in every]
    assert (len(cohorts_of(name)), study.unit) == (cohorts, "family")


@pytest.fixture(scope="module")
def regimes():
    found = {}
    for scenario in load_study("regimes")[0].scenarios:
        found.setdefault(scenario.params["cohort"], {})[scenario.tags["regime"]] = scenario.params
    return found


def test_each_regime_changes_one_thing_in_its_cohorts_base(regimes):
    assert list(regimes) == cohorts_of("arena")
    for (cohort, dials), teacher in zip(regimes.items(), itertools.cycle(TEACHERS)):
        base = {"cohort": cohort, "teacher": teacher, "test_rows": 600}
        assert {regime: each.keys() - base for regime, each in dials.items()} == CHANGED
        assert all(each.items() >= base.items() for each in dials.values())


@pytest.mark.parametrize("cohort", ["colon", "GBSG2", "rott2"])
def test_regimes_share_their_test_patients_and_have_the_events_that_they_say(regimes, cohort):
    draws = {regime: Fitted(**dials).sample() for regime, dials in regimes[cohort].items()}
    base, horizon = draws["base"], Fitted(cohort=cohort).default_estimand.horizon
    assert all(draw.test.X[base.test.X.columns].equals(base.test.X) for draw in draws.values())
    events = [np.sum(draw.train.event & (draw.train.time <= horizon)) for draw in draws.values()]
    assert np.divide(events, events[0])[[1, 2, 4, 5]] == pytest.approx([0.25, 4, 0.5, 1], rel=0.15)
