"""The CSA family answers the estimand that it is asked, and its paper preset stays the paper's."""

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb

FAMILY = ["csa", "csa_info", "csa_dragonnet", "cdnepk"]
BENEFIT = [{"effect": "benefit", "where": {"x1": {"above": 0}}}]
RMST = sb.RMST(600)


def exponential_trial(n, mean=300, follow_up=900):
    """A trial with a hazard ratio of 1/3, and each patient's true effect on RMST(600)."""
    random = np.random.default_rng(0)
    x, treatment = random.normal(size=n), np.arange(n) % 2
    means = mean * np.exp(-x / 2) * np.array([[1], [3]])
    time = random.exponential(means[treatment, np.arange(n)])
    censoring = follow_up if np.isscalar(follow_up) else follow_up(random, x)
    control, treated = -means * np.expm1(-600 / means)
    data = sb.SurvivalData(x[:, None], treatment, np.minimum(time, censoring), time <= censoring)
    return data, treated - control


@pytest.mark.parametrize("name", FAMILY)
def test_the_effect_is_a_difference_of_restricted_means_and_not_of_medians(fit, name):
    data, truth = exponential_trial(3000)
    effect = fit(name, data, RMST, rules=BENEFIT, epochs=3).predict_ite(data.X)
    assert truth.mean() == pytest.approx(169, abs=2)
    assert effect.mean() == pytest.approx(169, rel=0.15)


def test_the_effect_is_found_when_94_percent_are_censored(fit):
    data, truth = exponential_trial(8000, mean=7800, follow_up=601)
    assert 1 - data.event.mean() == pytest.approx(0.94, abs=0.01)
    assert truth.mean() == pytest.approx(17, abs=0.5)
    assert fit("csa", data, RMST, epochs=2).predict_ite(data.X).mean() == pytest.approx(17, rel=0.25)


@pytest.mark.parametrize("name", ["csa", "deepsurv", "survite"])
def test_heavy_censoring_that_depends_on_a_covariate_leaves_the_average_effect_right(fit, name):
    data, truth = exponential_trial(6000, follow_up=lambda random, x: random.exponential(800 * np.exp(-x)))
    assert 1 - data.event.mean() > 0.4
    assert fit(name, data, RMST, epochs=3).predict_ite(data.X).mean() == pytest.approx(truth.mean(), rel=0.15)


def test_the_noise_inputs_learn_a_shape_that_no_log_normal_has(fit):
    random = np.random.default_rng(0)
    treatment = np.arange(3000) % 2
    # Both arms have a mean log time of 0. Only the treated have a long right tail.
    log_time = np.where(treatment, 1, -1) * (np.where(random.random(3000) < 0.25, 1.5, -0.5))
    time = np.exp(log_time + random.normal(0, 0.4, 3000))
    data = sb.SurvivalData(np.ones((3000, 1)), treatment, time, np.ones(3000))
    truth = time[treatment == 1].mean() - time[treatment == 0].mean()
    with_noise, without = (
        fit("csa", data, epochs=12, patience=0, ipm_weight=0, noise_draws=draws).predict_ite(data.X[:1])[0]
        for draws in (16, 0)
    )
    assert with_noise == pytest.approx(truth, rel=0.3)
    assert abs(without) < truth / 2


def test_a_noise_column_of_200_levels_does_not_erase_the_effect(fit):
    data, _ = exponential_trial(400)
    site = pd.Series(np.random.default_rng(1).integers(200, size=400)).map("site {}".format)
    noisy = sb.SurvivalData(data.X.assign(site=site), data.treatment, data.time, data.event)
    assert fit("csa", noisy, RMST, epochs=None).predict_ite(noisy.X).mean() == pytest.approx(169, rel=0.3)


def test_the_mean_stops_at_the_end_of_follow_up_when_all_events_are_early(fit):
    random = np.random.default_rng(0)
    treatment = np.arange(2000) % 2
    event = random.random(2000) < 0.4 - 0.2 * treatment
    time = np.where(event, random.uniform(0, 50, 2000), 1000)
    data = sb.SurvivalData(random.normal(size=(2000, 1)), treatment, time, event)
    difference = time[treatment == 1].mean() - time[treatment == 0].mean()
    assert fit("csa", data, epochs=15, ipm_weight=0).predict_ite(data.X).mean() == pytest.approx(
        difference, rel=0.15
    )


def test_a_true_rule_of_benefit_does_not_inflate_the_effect_as_the_papers_bounds_do(fit):
    data, _ = exponential_trial(2000)
    everyone = [{"effect": "benefit", "where": {"x1": {"above": -99}}}]
    # The treated live a little longer, so the rule is true; single patients' times often break it.
    weak = sb.SurvivalData(data.X, data.treatment, data.time / (1 + 1.5 * data.treatment), data.event)

    def pull(loss):
        ruled, plain = (
            fit("cdnepk", weak, sb.RMST(300), rules=rules, loss=loss, epochs=8).predict_ite(data.X).mean()
            for rules in (everyone, [])
        )
        return ruled - plain

    assert abs(pull("likelihood")) < 15 < 50 < pull("censored")


def test_the_effect_can_jump_at_a_rules_boundary_and_arrays_match_by_position(fit):
    random = np.random.default_rng(0)
    X, treatment = pd.DataFrame({"dose": random.uniform(0, 1, 2000)}), np.arange(2000) % 2
    time = random.lognormal(0, 0.2, 2000) * (1 + treatment * (X["dose"] > 0.5))
    rules = [{"effect": "no_effect", "where": {"dose": {"at_most": 0.5}}}]
    model = fit("cdnepk", sb.SurvivalData(X, treatment, time, np.ones(2000)), rules=rules, epochs=25)
    np.testing.assert_allclose(model.predict_ite(np.array([[0.499], [0.501]])), [0, 1], atol=0.2)


def test_prior_sums_is_refused_where_it_would_do_nothing(trial, fit):
    with pytest.raises(sb.InputError, match="paper's loss"):
        fit("cdnepk", trial(40), prior_sums=True)
    sums, means = (
        fit("cdnepk", trial(), rules=BENEFIT, preset="paper", prior_sums=each) for each in (True, False)
    )
    assert not np.allclose(sums.predict_ite(trial().X), means.predict_ite(trial().X))


@pytest.mark.parametrize(
    ("name", "released"),
    [
        ("csa", [122.3634, 122.1926, 135.6177]),
        ("csa_info", [83.2161, 83.004, 88.3482]),
        ("csa_dragonnet", [122.7597, 122.4868, 136.1454]),
        ("cdnepk", [225.7562, 225.0666, 241.1106]),
    ],
)
def test_the_paper_preset_predicts_as_the_first_release_did(trial, fit, name, released):
    """The fit is short, because a long one amplifies the processor's rounding."""
    data = trial()
    predicted = fit(name, data, rules=BENEFIT, preset="paper").predict_ite(data.X[:3])
    np.testing.assert_allclose(predicted, released, rtol=3e-4)
