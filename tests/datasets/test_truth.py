"""The exact truth against simulation and numerical integration."""

import math

import numpy as np
import pytest
from scipy import stats
from scipy.integrate import quad

import survite_bench as sb
from survite_bench.datasets.parts import laws
from survite_bench.datasets.parts.outcomes import OUTCOMES

N = 20_000
CASES = [
    ("actg", {"n": N}),
    ("actg", {"n": N, "hidden_confounding": 1.5, "outcome_correlation": 0.3}),
    ("actg_csa", {}),
    ("cohort", {"n": N, "table": "whas500", "hidden_confounding": 1, "surface": "stepwise"}),
    *[("synthetic", {"n": N, "outcome": name, "hidden_confounding": h}) for name in OUTCOMES for h in (0, 1)],
    ("fitted", {"n": N, "cohort": "GBSG2", "hidden_confounding": 1, "knowable_share": 0.5}),
    ("fitted", {"n": N, "cohort": "grace", "teacher": "network", "benefit": "fitted"}),
    ("fitted", {"n": N, "cohort": "Rossi", "teacher": "aft", "hidden_confounding": 0.5}),
    *[("cui", {"n": N, "scenario": number}) for number in (1, 2, 3, 4)],
    *[
        ("survhte", {"n": N, "scenario": letter, "configuration": configuration})
        for letter in "ABCDE"
        for configuration in ("RCT-50", "OBS-UConf")
    ],
]


@pytest.mark.parametrize(("name", "dials"), CASES, ids=str)
def test_the_truth_is_the_mean_of_simulated_times_in_every_fifth_of_patients(name, dials):
    dataset = sb.make_dataset(name, **dials)
    truths = [dataset.sample(seed).truth for seed in range(1 if dials else 10)]
    horizon = dataset.default_estimand.horizon
    for estimand in (sb.RMST(0.9 * horizon), sb.SurvivalProbability(horizon / 2), sb.MeanSurvival()):
        for arm in (0, 1):
            exact = np.concatenate([truth.expected(estimand, arm, slice(None)) for truth in truths])
            drawn = np.concatenate([estimand.of_times(truth.potential_times[:, arm]) for truth in truths])
            for rows in np.array_split(exact.argsort(), 5):
                error = drawn[rows] - exact[rows]
                # The second term is for groups in which a handful of patients differ from all the rest.
                assert abs(error.sum()) < 4.5 * error.std() * math.sqrt(len(rows)) + 3 * exact.mean()


@pytest.mark.parametrize(("name", "dials"), CASES[1::4], ids=str)
def test_some_rows_get_the_same_truth_as_in_the_whole_draw(name, dials):
    dataset = sb.make_dataset(name, **(dials | {"n": 300} if dials else {}))
    draw, estimand = dataset.sample(1), dataset.default_estimand
    whole = draw.truth.effect(estimand)
    for rows in (draw.test_rows, draw.data.event, slice(5, 50)):
        assert draw.truth.effect(estimand, rows) == pytest.approx(whole[rows], rel=1e-12)


@pytest.mark.parametrize("horizon", [0.3, 1, 2.5, 40, math.inf])
@pytest.mark.parametrize(
    ("law", "reference"),
    [
        (laws.Gompertz(np.array([0.2]), 0.7), stats.gompertz(0.2 / 0.7, scale=1 / 0.7)),
        (laws.Gompertz(np.array([0.6]), 0.001), stats.gompertz(600, scale=1000)),
        (laws.Weibull(np.array([2.0]), 0.5), stats.weibull_min(0.5, scale=2)),
        (laws.LogNormal(np.array([0.4])), stats.lognorm(1, scale=math.exp(0.4))),
    ],
)
def test_closed_forms_equal_the_integral_of_scipys_curves(law, reference, horizon):
    with np.errstate(over="ignore"):
        area = quad(reference.sf, 0, horizon)[0]
    assert law.restricted_mean(horizon)[0] == pytest.approx(area, rel=1e-7)
    assert law.survival(1.7)[0] == pytest.approx(reference.sf(1.7))
    assert law.times(np.array([0.8]))[0] == pytest.approx(reference.ppf(stats.norm.cdf(0.8)))


def test_a_mixture_of_log_normals_agrees_with_scipys():
    errors = np.array([[0.2, -2.0, 0.3], [0.5, 0.5, 1.0], [0.3, 4.0, 2.0]])
    law, noise = laws.LogNormalMixture(np.array([0.4]), errors), np.linspace(-4, 4, 41)

    def survival(time):
        return sum(weight * stats.norm.sf(np.log(time), 0.4 + mean, sd) for weight, mean, sd in errors)

    assert law.restricted_mean(6)[0] == pytest.approx(quad(survival, 0, 6)[0], rel=1e-7)
    assert law.survival(1.7)[0] == pytest.approx(survival(1.7))
    assert survival(law.times(noise)) == pytest.approx(stats.norm.sf(noise), abs=1e-6)


@pytest.mark.parametrize("horizon", [0.4, 1, 3, 3.6, 500])
def test_poisson_estimands_equal_sums_over_its_values(horizon):
    values = np.arange(100)
    chances, law = stats.poisson(2.3).pmf(values), laws.Poisson(np.array([2.3]))
    for estimand in (sb.RMST(horizon), sb.SurvivalProbability(horizon)):
        assert law.value(estimand)[0] == pytest.approx(chances @ estimand.of_times(values))


@pytest.mark.parametrize("outcome", OUTCOMES)
def test_a_distant_horizon_gives_the_unrestricted_mean(outcome):
    truth = sb.make_dataset("synthetic", n=200, outcome=outcome).sample().truth
    assert truth.effect(sb.RMST(1e12)) == pytest.approx(truth.effect(sb.MeanSurvival()), abs=1e-6)


def test_crossing_hazards_harm_early_and_help_late():
    truth = sb.make_dataset("synthetic", outcome="crossing", knowable_share=0).sample().truth
    assert truth.effect(sb.SurvivalProbability(100)).mean() < 0 < truth.effect(sb.RMST(3000)).mean()
