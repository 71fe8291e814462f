import numpy as np
import pytest
import torch
from lifelines import NelsonAalenFitter
from scipy.stats import rankdata

from survite_bench.methods.pretrained import inputs
from survite_bench.methods.pretrained.inputs import FUNCTIONS, Cohort, ColumnBasis, summarise_outcomes
from survite_bench.methods.pretrained.network import Network, shipped_network
from training.train import rmst_of


def batch(array):
    return np.asarray(array, np.float32)[None]


def predict_four_rows(convert):
    """A cohort from formulas, so that no library's random numbers can move the pinned values."""
    i = np.arange(1, 205.0)
    x = np.column_stack(
        [np.sin(i) > 0.6, np.sin(i) < -0.6, 0 * i, np.sin(i), np.cos(2.3 * i) ** 3, i % 3 == 0]
    )
    treatment = np.sin(7.7 * i) > 0
    time = (0.05 + 0.618 * i % 1) * np.exp(0.5 * x[:, 4] + 0.6 * treatment * (x[:, 3] < 0.6))
    cohort = Cohort(*(convert(batch(each[:200])) for each in (x, treatment, time, i % 4 > 0)))
    shipped = Network({name: convert(each) for name, each in shipped_network().weights.items()})
    fit = shipped.fit(cohort, convert(batch(np.sin(np.arange(6 * 128.0)).reshape(6, 128))))
    return shipped.predict(fit, convert(batch(x[200:])))


@pytest.mark.parametrize("convert", [np.asarray, torch.asarray], ids=["numpy", "torch"])
@pytest.mark.parametrize("block_rows", [512, 64])
def test_the_network_agrees_with_the_program_that_trained_its_weights(monkeypatch, block_rows, convert):
    monkeypatch.setattr(inputs, "BLOCK_ROWS", block_rows)
    rmst = [[0.46678, 0.66721], [0.79178, 0.79249], [0.5822, 0.58285], [0.60779, 0.80242]]
    survival = [[0.03075, 0.33018], [0.44893, 0.44802], [0.13189, 0.12989], [0.13211, 0.55727]]
    log_scale = [[-2.74401, -2.31372], [-6.29812, -5.69499], [-6.03395, -6.03858], [-2.95505, -2.30882]]
    prediction = predict_four_rows(convert)
    assert all(each.dtype == convert(batch(0)).dtype for each in prediction)
    np.testing.assert_allclose(rmst_of(prediction)[0], rmst, atol=5e-5)
    np.testing.assert_allclose(prediction.survival[0, ..., -1], survival, atol=5e-5)
    np.testing.assert_allclose(prediction.log_scale[0], log_scale, atol=2e-4)


@pytest.mark.parametrize("rows", [300, 5000])
def test_a_columns_rank_is_scipys_even_with_ties_and_thinned_quantiles(rows):
    x = np.random.default_rng(0).exponential(size=(rows, 2)).round(1)
    basis = ColumnBasis()
    functions = np.hstack(basis.fit_transform(batch(x)))
    ranks = rankdata(x, axis=0)
    expected = (ranks - ranks.mean(axis=0)) / ranks.std(axis=0, ddof=1)
    np.testing.assert_allclose(functions[0, :, 2::FUNCTIONS], expected, atol=2e-3)
    np.testing.assert_allclose(basis.transform(batch(x)), functions, atol=1e-6)


def test_the_pooled_hazard_is_lifelines_nelson_aalen():
    random = np.random.default_rng(1)
    time, event = random.exponential(size=400).round(1), random.random(400) < 0.7
    outcomes = summarise_outcomes(Cohort(None, batch(np.arange(400) % 2), batch(time), batch(event)), 0.0)
    reference = NelsonAalenFitter(nelson_aalen_smoothing=False).fit(time, event)
    expected = 2 * np.exp(-reference.predict(np.arange(1, 9) / 8, interpolate=False)) - 1
    np.testing.assert_allclose(outcomes.cohort[0, 8:16], expected, atol=1e-5)
