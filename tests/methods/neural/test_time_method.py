import numpy as np
import ot
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import survite_bench as sb
from survite_bench.methods.neural.csa_family import ACTG_TIME_SCALE
from survite_bench.methods.neural.time_method import mean_of_draws

BENEFIT = [{"effect": "benefit", "where": {"x1": {"above": 0}}}]
BARE = {"head_depth": 0, "noise_draws": 0, "loss": "squared"}


def same_settings(name, other):
    """The defaults of one method, as parameters of another."""
    method = sb.make_method(name)
    shared = method.get_params().keys() & sb.make_method(other).get_params().keys() & method.defaults.keys()
    return {key: method.defaults[key] for key in shared - {"epochs"}}


@pytest.mark.parametrize("preset", ["default", "paper"])
@pytest.mark.parametrize(
    ("name", "off", "on", "simpler"),
    [
        ("cdnepk", {}, {"rules": BENEFIT}, "csa_dragonnet"),
        (
            "cdnepk",
            {"rules": BENEFIT, "prior_weight": 0},
            {"rules": BENEFIT, "prior_weight": 2},
            "csa_dragonnet",
        ),
        ("csa_dragonnet", {"propensity_weight": 0}, {}, "csa"),
        ("csa_info", {"censoring_weight": 0}, {}, "csa"),
    ],
)
def test_without_its_own_term_a_method_is_exactly_the_simpler_one(trial, fit, preset, name, off, on, simpler):
    data = trial()
    expected = fit(simpler, data, preset=preset).predict_ite(data.X)
    np.testing.assert_array_equal(fit(name, data, preset=preset, **off).predict_ite(data.X), expected)
    assert not np.allclose(fit(name, data, preset=preset, **on).predict_ite(data.X), expected)


@pytest.mark.parametrize(("simpler", "off"), [("dragonnet", "ipm_weight"), ("cfr", "propensity_weight")])
def test_remark_1_reduces_csa_dragonnet_exactly(trial, fit, simpler, off):
    data, settings = trial(), same_settings(simpler, "csa_dragonnet") | BARE | {off: 0}
    reduced = fit("csa_dragonnet", data, **settings).predict_ite(data.X)
    np.testing.assert_array_equal(reduced, fit(simpler, data, head_depth=0).predict_ite(data.X))


@pytest.mark.parametrize("ipm", ["wasserstein", "mmd"])
def test_the_ipm_moves_the_encoder_towards_balance(trial, fit, ipm):
    data = trial(confounding=1.0)

    def relative_distance(weight):
        model = fit("csa", data, ipm=ipm, ipm_weight=weight, epochs=25, patience=0, averaging=0, dropout=0)
        points = model.network_(model.encode(data.X))[0][0].T.double().numpy()
        cost = cdist(points[data.treatment == 0], points[data.treatment == 1])
        # Relative to the spread, so that merely shrinking the representation does not count.
        return ot.emd2(ot.unif(len(cost)), ot.unif(cost.shape[1]), cost) / cost.mean()

    assert relative_distance(10.0) < 0.8 * relative_distance(0.0)


def test_the_propensity_head_learns_the_assignment(trial, fit):
    data = trial(confounding=1.0)
    model = fit("csa_dragonnet", data, propensity_weight=1.0, epochs=30, patience=0)
    logits = model.network_.propensity(model.network_(model.encode(data.X))[0])[0]
    assert (logits.argmax(0).numpy() == (data.X["x2"] > 0)).mean() > 0.9


@pytest.mark.parametrize(("loss", "strength"), [("censored", 1.0), ("likelihood", 3.0)])
def test_a_rule_pulls_the_effect_against_the_data(trial, fit, loss, strength):
    data = trial()

    def covered(effect, weight):
        rules = [{"effect": effect, "where": {"x1": {"above": 0}}}]
        model = fit("cdnepk", data, rules=rules, loss=loss, prior_weight=weight, epochs=40, patience=0)
        return model.predict_ite(data.X[data.X["x1"] > 0.5]).mean()

    assert covered("harm", 0) > 130
    assert -60 < covered("no_effect", strength) < 60
    assert covered("harm", strength) < 60


def test_the_paper_preset_is_section_5_1_and_explicit_parameters_override_it(trial, fit):
    model = fit("cdnepk", trial(), preset="paper", epochs=1)
    settings, network = model.settings_, model.network_
    assert (settings.epochs, settings.batch_size, settings.learning_rate, settings.dropout) == (
        1,
        850,
        3e-3,
        0.2,
    )
    assert settings.ipm_weight * ACTG_TIME_SCALE == pytest.approx(1000)
    assert settings.propensity_weight * ACTG_TIME_SCALE == pytest.approx(100)
    assert model.history_ == []
    assert [layer.weight.shape for layer in network.encoder.layers] == [(1, 100, 3), (1, 100, 100)]
    for two_layers in (network.heads, network.noise):
        assert [layer.weight.shape for layer in two_layers.layers] == [(2, 100, 100)] * 2
    assert fit("csa", trial(40), preset="paper", epochs=None, width=2).settings_.epochs == 80


def test_the_presets_constant_is_the_time_scale_of_actg():
    scales = [sb.make_dataset("actg").sample(seed).train.time.mean() for seed in range(3)]
    assert np.mean(scales) == pytest.approx(ACTG_TIME_SCALE, rel=0.02)


@given(st.integers(0, 1000), st.sampled_from([0.1, 1.0, 5.0, np.inf]))
def test_the_mean_of_draws_equals_a_table_of_all_draws(seed, cap):
    random = np.random.default_rng(seed)
    log_times, residuals = random.normal(size=20), random.normal(size=7)
    table = np.minimum(np.exp(log_times[:, None] + residuals), cap)
    np.testing.assert_allclose(mean_of_draws(log_times, residuals, cap), table.mean(axis=1))


def test_a_huge_log_time_overflows_neither_the_loss_nor_the_prediction(trial, fit):
    data = trial()
    model = fit("dragonnet", data)
    model.network_.output.bias += 1000
    patients = model._as_batch(model.encode(data.X), data, sb.Context(sb.MeanSurvival()))
    assert model._loss(patients, None).isfinite()
    assert np.isfinite(model.predict_ite(data.X)).all()


def test_dragonnet_ignores_censoring_and_csa_does_not(trial, fit):
    data = trial()
    uncensored = sb.SurvivalData(data.X, data.treatment, data.time, np.ones(len(data)))
    for name, ignores in (("dragonnet", True), ("csa", False)):
        one, other = (fit(name, each, patience=0).predict_ite(data.X) for each in (data, uncensored))
        assert np.array_equal(one, other) == ignores
        assert sb.make_method(name).models_censoring != ignores
    assert not sb.make_method("cfr").models_censoring
    assert not sb.make_method("csa", loss="squared").models_censoring


def test_a_survival_probability_is_not_offered(trial, fit):
    with pytest.raises(sb.Unavailable, match="survival probability"):
        fit("csa", trial(), sb.SurvivalProbability(300))
