import pickle
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode

import survite_bench as sb
from survite_bench.methods.neural import base, trainer
from survite_bench.methods.neural.batch import Batch
from survite_bench.methods.neural.network import Architecture, Network, TrainingNoise
from survite_bench.methods.neural.threads import using_threads
from survite_bench.methods.neural.trainer import train
from survite_bench.seeds import stream

NETWORKS = ["csa", "csa_info", "csa_dragonnet", "cdnepk", "dragonnet", "cfr", "deepsurv", "survite"]
RULES = [{"effect": "benefit", "where": {"x1": {"above": 0}}}]


def numbered(n=50, treated=10):
    rows = np.arange(n)
    features = np.random.default_rng(0).normal(size=(n, 3))
    return Batch(features, (rows < treated).astype(int), rows / n, rows % 2 == 0, 0 * rows)


def test_an_epoch_deals_every_row_once_into_even_batches_with_controls_first():
    batches = list(numbered().batches(16, np.random.default_rng(0)))
    assert sorted(np.concatenate([batch.time for batch in batches])) == list(numbered().time)
    assert [len(batch) for batch in batches] == [13, 13, 12, 12]
    assert all(batch.treatment.sum() in (2, 3) and (np.diff(batch.treatment) >= 0).all() for batch in batches)


def test_held_out_rows_are_apart_from_the_training_rows_and_never_take_an_arms_only_event():
    kept, held = numbered(treated=2).hold_out(np.random.default_rng(0))
    assert (len(kept), len(held)) == (40, 10)
    assert not set(kept.time) & set(held.time)
    assert kept.event[kept.treatment == 1].any()


@pytest.mark.parametrize("averaging", [0, 1])
def test_training_is_algorithm_1_with_torchs_own_adamw(averaging):
    ours, theirs = (Network(Architecture([3, 5], [4]), seed=0) for _ in range(2))

    def loss_of(network):
        return lambda batch, training: (
            (network(batch.features, training)[1] - torch.tensor(batch.time)).square().mean()
        )

    settings = SimpleNamespace(
        epochs=3, batch_size=20, learning_rate=0.01, weight_decay=0.1, dropout=0.2, averaging=averaging
    )
    train(ours, loss_of(ours), numbered(), None, settings, seed=7)

    optimiser = torch.optim.AdamW(theirs.parameters(), lr=0.01, weight_decay=0.1)
    order, training, path = stream(7, "batches"), TrainingNoise(0.2, seed=7), []
    for _ in range(3):
        for batch in numbered().batches(20, order):
            optimiser.zero_grad()
            loss_of(theirs)(batch, training).backward()
            optimiser.step()
            path.append({name: value.clone() for name, value in theirs.state_dict().items()})
    mean = {name: torch.stack([state[name] for state in path]).mean(0) for name in path[0]}
    torch.testing.assert_close(ours.state_dict(), mean if averaging else path[-1])


def test_early_stopping_keeps_the_best_epoch_and_waits_for_its_patience(trial, fit, monkeypatch):
    monkeypatch.setattr(trainer, "LEAST_STEPS", 0)
    data, validation = trial(40), trial(40, seed=1)
    model = fit("csa", data, validation=validation, epochs=500, patience=4, averaging=0)
    best = int(np.argmin(model.history_))
    assert len(model.history_) == best + 1 + 4 < 500
    stopped_there = fit("csa", data, epochs=best + 1, patience=0, averaging=0)
    np.testing.assert_array_equal(model.predict_ite(data.X), stopped_there.predict_ite(data.X))


def test_early_stopping_never_keeps_an_untrained_network(trial, fit):
    data = trial(40)
    misleading = sb.SurvivalData(data.X, 1 - data.treatment, data.time.max() + 1 - data.time, data.event)
    model = fit("cfr", data, validation=misleading, patience=1, epochs=None)
    assert np.argmin(model.history_) < 20
    assert len(model.history_) > trainer.LEAST_STEPS
    assert model.predict_ite(data.X).mean() > 50


@pytest.mark.parametrize("name", NETWORKS)
def test_a_search_space_brackets_the_defaults_and_has_every_loss_weight(name):
    model = sb.make_method(name)
    for parameter, values in model.search_space.items():
        settings = [vars(sb.make_method(name, **{parameter: each})._settings(100)) for each in values]
        tried = [each[parameter] for each in settings]
        assert len(set(tried)) == len(tried)
        assert min(tried) <= getattr(model._settings(100), parameter) <= max(tried)
    assert {each for each in model.get_params() if each.endswith("_weight")} <= model.search_space.keys()
    assert model.mean_definition


@pytest.mark.parametrize("name", ["cdnepk", "deepsurv", "survite"])
def test_with_ranks_a_covariates_scale_does_not_matter(trial, fit, name):
    data = trial(40)
    skewed = data.replace(X=np.exp(data.X))
    for ranks in (True, False):
        one, other = (fit(name, each, epochs=1, ranks=ranks).predict_ite(each.X) for each in (data, skewed))
        assert np.allclose(one, other) == ranks


def test_deepsurv_alone_takes_ranks_by_default():
    assert [name for name in NETWORKS if sb.make_method(name)._settings(100).ranks] == ["deepsurv"]


def test_without_validation_rows_some_training_rows_are_held_out(trial, fit):
    assert len(fit("csa", trial(), epochs=5).history_) == 5


@pytest.mark.parametrize("name", NETWORKS)
def test_batches_with_no_event_one_arm_or_one_row_give_finite_effects(trial, fit, name):
    data = trial(21)
    rare = sb.SurvivalData(data.X, np.arange(21) < 2, data.time, np.isin(np.arange(21), (0, 5)))
    model = fit(name, rare, rules=RULES, batch_size=2, epochs=2, patience=0)
    assert np.isfinite(model.predict_ite(data.X)).all()


@pytest.mark.parametrize("name", ["cdnepk", "deepsurv", "survite"])
def test_a_fit_leaves_torchs_random_state_and_thread_count_as_they_were(trial, fit, name):
    state = torch.get_rng_state()
    with torch.no_grad(), using_threads(3):
        fit(name, trial(40), threads=1, epochs=1).predict_ite(trial(40).X)
        assert not torch.is_grad_enabled()
        assert torch.get_num_threads() == 3
    assert torch.equal(torch.get_rng_state(), state)


@pytest.mark.parametrize("preset", ["default", "paper"])
def test_a_rows_effect_is_the_same_to_the_last_digit_in_any_company_and_after_pickling(trial, fit, preset):
    model, X = fit("cdnepk", trial(), rules=RULES, preset=preset), trial(2500, seed=1).X
    together, copy = model.predict_ite(X), pickle.loads(pickle.dumps(model))
    for rows in (slice(7, 8), slice(2040, 2060), slice(None, None, -1)):
        np.testing.assert_array_equal(copy.predict_ite(X.iloc[rows]), together[rows])
    assert len(pickle.dumps(model)) < 1_000_000


def test_divergence_is_an_error_and_not_a_number(trial, fit):
    with pytest.raises(sb.InputError, match="diverged"):
        fit("csa", trial(40), weight_decay=1e30, patience=0)


@pytest.mark.parametrize(
    ("device", "message"), [("cuda", "needs a GPU"), ("gpu", "'cuda'"), ("cuda:x", "'cuda:N'")]
)
def test_a_device_that_is_not_there_is_refused(trial, fit, monkeypatch, device, message):
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 0)
    with pytest.raises(sb.InputError, match=message):
        fit("csa", trial(40), device=device)


class OneDevice(TorchDispatchMode):
    """Refuse what CUDA refuses: an operation on tensors of two devices."""

    def __torch_dispatch__(self, operation, types, args=(), kwargs=None):
        flat = [each for arg in args for each in (arg if isinstance(arg, list | tuple) else [arg])]
        devices = {each.device for each in flat if isinstance(each, torch.Tensor) and each.ndim}
        assert len(devices) <= 1, operation
        return operation(*args, **(kwargs or {}))


@pytest.mark.parametrize(
    ("name", "params"),
    [
        ("cdnepk", {}),
        ("cdnepk", {"preset": "paper"}),
        ("csa_info", {"preset": "paper"}),
        ("csa_info", {"ipm": "mmd"}),
        ("cfr", {}),
        ("deepsurv", {}),
        ("survite", {}),
    ],
)
def test_training_keeps_every_tensor_on_its_device_and_reads_none_back(trial, fit, monkeypatch, name, params):
    """torch's meta device stands in for a GPU. It holds no values, so the fit ends after training."""

    class Trained(Exception):
        pass

    def train_and_stop(network, loss, patients, *rest):
        with OneDevice():
            train(network, loss, patients, *rest)
            raise Trained(loss(patients, None).device)

    monkeypatch.setattr(base, "find_device", lambda name: torch.device("meta"))
    monkeypatch.setattr(base, "train", train_and_stop)
    with pytest.raises(Trained, match="meta"):
        fit(name, trial(40), rules=RULES, epochs=1, patience=0, **params)


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")
@pytest.mark.parametrize("name", NETWORKS)
def test_a_gpu_gives_the_processors_effects(trial, fit, name):
    data = trial()
    gpu, processor = (
        fit(name, data, rules=RULES, device=each).predict_ite(data.X) for each in ("cuda", "cpu")
    )
    np.testing.assert_allclose(gpu, processor, atol=0.05 * np.abs(processor).max())


def test_a_large_cohort_gets_less_shrinkage_and_fewer_epochs_unless_they_are_given():
    def settings(rows, **params):
        used = sb.make_method("csa", **params)._settings(rows)
        return used.dropout, used.weight_decay, used.epochs

    assert settings(100) == settings(1500) == (0.35, 1.0, 150)
    assert settings(150_000) == pytest.approx((0.035, 0.01, 10))
    assert settings(150_000, dropout=0.3, weight_decay=2, epochs=40) == (0.3, 2, 40)
    assert settings(150_000, preset="paper") == (0.2, 0, 80)
