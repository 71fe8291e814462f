import numpy as np
import pytest
import torch
from torch import nn

from survite_bench.methods.neural.layers import Dropout, Hidden, Linear


def normal(*shape, seed=0):
    return torch.tensor(np.random.default_rng(seed).normal(size=shape), dtype=torch.float32)


def hidden_layer(networks, inputs, outputs):
    layer = Hidden(networks, inputs, outputs, np.random.default_rng(0)).float()
    with torch.no_grad():
        for seed, parameter in enumerate(layer.parameters()):
            parameter += 0.3 * normal(*parameter.shape, seed=seed)
    return layer


def dropout(rate):
    return Dropout(rate, np.random.default_rng(1))


@pytest.mark.parametrize(("width", "rows"), [(5, 9), (100, 200)])
@pytest.mark.parametrize("copies", [1, 2])
def test_a_hidden_layer_and_its_gradients_equal_torchs_own_layers(width, rows, copies):
    layer, values = hidden_layer(2, width, width), normal(copies, width, rows).requires_grad_()
    mask = dropout(0.2).mask(torch.empty(2, width, rows))
    product = (layer.weight @ values).view(1, 2 * width, rows)
    normalised = nn.functional.batch_norm(product, None, None, layer.gain, layer.bias, training=True)
    expected = nn.functional.leaky_relu(normalised).view(2, width, rows) * mask
    actual = layer(values, dropout(0.2))
    torch.testing.assert_close(actual, expected, atol=1e-4, rtol=1e-4)
    inputs, direction = [values, *layer.parameters()], normal(2, width, rows, seed=5)
    ours, theirs = (torch.autograd.grad(each, inputs, direction) for each in (actual, expected))
    torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(("copies", "outputs"), [(1, 1), (2, 1), (1, 3), (2, 3)])
def test_a_linear_layers_gradient_equals_finite_differences(copies, outputs):
    layer = Linear(2, 4, outputs, np.random.default_rng(0)).double()
    values = normal(copies, 4, 5).double().requires_grad_()
    assert torch.autograd.gradcheck(lambda values, *_: layer(values), [values, *layer.parameters()])
    torch.testing.assert_close(layer(values), layer.weight @ values + layer.bias)


def test_folded_normalisation_equals_training_once_the_running_statistics_have_settled():
    layer, values = hidden_layer(2, 4, 6), 3 + normal(1, 4, 30)
    for _ in range(150):
        trained = layer(values, dropout(0.0))
    torch.testing.assert_close(layer(values, None), trained, atol=1e-4, rtol=1e-4)


def test_batch_normalisation_accepts_one_row():
    layer = hidden_layer(1, 4, 6)
    output = layer(normal(1, 4, 1), dropout(0.0))
    assert all(each.isfinite().all() for each in torch.autograd.grad(output.sum(), list(layer.parameters())))
    assert layer(normal(1, 4, 3), None).isfinite().all()


def test_dropout_drops_each_entry_at_its_rate_independently_and_keeps_the_mean():
    source = dropout(0.2)
    masks = np.stack([source.mask(torch.empty(20)).numpy() for _ in range(4000)])
    assert np.unique(masks).tolist() == [0.0, 1.25]
    np.testing.assert_allclose((masks == 0).mean(axis=0), 0.2, atol=0.03)
    between_units_and_steps = np.corrcoef(np.hstack([masks[1:], masks[:-1]]).T) - np.eye(40)
    assert np.abs(between_units_and_steps).max() < 0.07
