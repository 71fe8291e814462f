import numpy as np
import pytest
import torch
import typer
from typer.testing import CliRunner

from survite_bench.core.kaplan_meier import kaplan_meier
from survite_bench.methods.pretrained.network import SHIPPED, Prediction
from training import train, weights
from training.sampler import TaskSampler
from training.surfaces import Surfaces, covariates, rules
from training.tasks import simulate


@pytest.fixture(autouse=True)
def _small_and_seeded(monkeypatch):
    monkeypatch.setattr(train, "SHAPES", ((200, 4),))
    monkeypatch.setattr(train, "NEW_ROWS", 16)
    precision = torch.get_float32_matmul_precision()
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield
    torch.set_float32_matmul_precision(precision)


def test_the_outcomes_follow_the_tasks_true_curves_and_propensities():
    tasks, gaps = simulate(24, 2000, 0, 6), []
    for (_, arm, time, event), survival in zip(zip(*tasks.cohort, strict=True), tasks.survival, strict=True):
        factual = survival[torch.arange(2000), arm.long()].mean(0).numpy()
        gaps.append(kaplan_meier(time.numpy(), event.numpy() > 0).at(np.arange(1, 9) / 8) - factual)
    # Censoring that depends on the covariates biases a few of the pooled curves.
    assert np.median(np.abs(gaps)) < 0.012
    np.testing.assert_allclose(tasks.cohort.treatment.mean(1), tasks.propensity.mean(1), atol=0.04)


def test_a_tasks_rmst_lies_between_the_sums_of_its_curve():
    tasks = simulate(100, 30, 5, 16)
    lower = tasks.survival.mean(3)
    assert (tasks.rmst >= lower - 1e-5).all()
    assert (tasks.rmst <= lower + (1 - tasks.survival[..., -1]) / 8 + 1e-5).all()


def test_most_rules_are_true_and_some_are_not():
    random = TaskSampler(600, "cpu")
    surfaces = Surfaces(random, *covariates(random, 60, 8))
    effect, used, splits = surfaces.draw(0.0, most=3)
    effect, _, flags = rules(surfaces, effect, splits, used)
    obeys = torch.cat([effect == 0, effect <= 0, effect >= 0], 2)
    assert flags.sum(2).max() == 1
    assert 0.8 < obeys[flags > 0].float().mean() < 0.99


def test_the_shipped_weights_have_learned_these_tasks():
    tasks = simulate(8, 400, 50, 8)
    shipped, new = map(weights.trainable, (weights.read(SHIPPED), weights.untrained(1)))
    with torch.no_grad():
        assert train.network_loss(shipped, tasks) < train.network_loss(new, tasks) - 1


def test_a_few_steps_lower_the_loss_on_new_tasks(monkeypatch):
    monkeypatch.setattr(train, "WARM_UP_STEPS", 1)
    network, tasks = weights.trainable(weights.untrained(layers=1)), simulate(16, 200, 16, 4)
    before = train.network_loss(network, tasks).item()
    assert np.isfinite(list(train.train(network, steps=8, batch_rows=1500))).all()
    assert train.network_loss(network, tasks).item() < before - 0.1


def test_the_command_writes_weights_that_can_be_trained_further_and_overwrites_nothing(tmp_path):
    app, first, second = typer.Typer(), tmp_path / "first.npz", tmp_path / "second.npz"
    app.command()(train.main)

    def run(*arguments):
        return CliRunner().invoke(app, [*map(str, arguments), "--steps", "2", "--batch-rows", "1"])

    assert "step 2 of 2" in run(first, "--layers", 2).output
    assert run(second, "--start", first).exit_code == 0
    before, after = weights.read(first), weights.read(second)
    assert after.keys() == weights.shapes(layers=2).keys()
    assert not np.array_equal(before["head_out.weight"], after["head_out.weight"])
    saved = first.read_bytes()
    assert run(first).exit_code == 2
    second.write_bytes(saved[:1000])
    assert run(tmp_path / "third.npz", "--start", second).exit_code == 2
    assert run(tmp_path / "third.npz", "--device", "gpu").exit_code == 2
    assert first.read_bytes() == saved


def test_weights_that_would_run_code_are_refused(tmp_path):
    np.savez(tmp_path / "objects.npz", weight=np.array([{}]))
    with pytest.raises(ValueError, match="allow_pickle"):
        weights.read(tmp_path / "objects.npz")


def test_weights_of_another_shape_are_refused(tmp_path):
    np.savez(tmp_path / "short.npz", **{name: np.zeros(3) for name in weights.shapes(1)})
    with pytest.raises(ValueError, match="other names or shapes"):
        weights.read(tmp_path / "short.npz")


def test_a_constant_hazard_gives_the_exponential_rmst():
    prediction = Prediction(np.full((1, 1, 2, 8), 2 / 8), None, None)
    np.testing.assert_allclose(train.rmst_of(prediction), (1 - np.exp(-2)) / 2, rtol=1e-5)
