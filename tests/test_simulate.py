"""The helpers for writing a generator, and the two generators that show them."""

from importlib.resources import files
from pathlib import Path

import jinja2
import numpy as np
import pytest

import survite_bench as sb
from survite_bench.datasets.parts.laws import LogNormal, Poisson, Weibull
from survite_bench.plugins.registry import find
from survite_bench.simulate import assemble, random_split, truth_from_survival

SIZES = np.linspace(0.2, 5, 30)


def integrated(law, unit=1.0):
    times = unit * np.column_stack([SIZES, SIZES])
    return truth_from_survival(lambda time, arm, rows: law.survival(time)[rows], times, np.full(30, 0.5))


@pytest.mark.parametrize("unit", [1e-3, 1, 1e6])
@pytest.mark.parametrize("horizon", [0.01, 2, 1e9, None])
def test_integration_equals_closed_forms_in_any_unit_of_time(unit, horizon):
    estimand = sb.RMST(horizon * unit) if horizon else sb.MeanSurvival()
    for law in (Weibull(unit * SIZES, 0.5), Weibull(unit * SIZES, 8), LogNormal(np.log(unit * SIZES))):
        area = integrated(law, unit).expected(estimand, 0, slice(None))
        assert area == pytest.approx(law.value(estimand), rel=1e-7)


def test_integration_handles_curves_with_steps():
    law = Poisson(SIZES)
    for estimand in (sb.RMST(6.5), sb.SurvivalProbability(3)):
        assert integrated(law).expected(estimand, 1, slice(4)) == pytest.approx(law.value(estimand)[:4])


@pytest.mark.parametrize("jumps", [None, np.arange(1, 41) / 7])
def test_step_curves_cost_few_evaluations_whether_or_not_their_jumps_are_given(jumps):
    values, calls = np.arange(1, 41) / 7, []

    def survival(time, arm, rows):
        calls.append(time)
        return np.array([np.mean(values > time)])

    truth = truth_from_survival(survival, np.tile(values, 4).reshape(-1, 2), np.full(80, 0.5), jumps)
    for estimand in (sb.RMST(3.3), sb.SurvivalProbability(2), sb.MeanSurvival()):
        assert truth.expected(estimand, 0, ...) == pytest.approx([estimand.of_times(values).mean()])
    assert len(calls) < (6000 if jumps is None else 70)


def test_the_mean_of_a_cure_model_is_refused():
    def survival(time, arm, rows):
        return 0.2 + 0.8 * np.exp(-time / SIZES[rows])

    for jumps in (None, SIZES):
        truth = truth_from_survival(survival, np.column_stack([SIZES, SIZES * np.inf]), SIZES / 9, jumps)
        with pytest.raises(sb.InputError, match="not defined"):
            truth.effect(sb.MeanSurvival())


def test_each_patient_is_observed_in_their_own_arm_and_a_tie_is_an_event():
    times = np.array([[1.0, 9], [9, 2], [5, 9], [9, 5]])
    truth = truth_from_survival(None, times, np.full(4, 0.5))
    split = np.array([0, 1]), np.array([2]), np.array([3])
    data = assemble(np.eye(4), truth, np.array([0, 1, 0, 1]), np.array([1, np.inf, 3, 4]), split).data
    assert list(data.time) == [1, 2, 3, 4]
    assert list(data.event) == [True, True, False, False]
    assert sorted(np.concatenate(random_split(4, 0, (0.5, 0.25, 0.25)))) == [0, 1, 2, 3]


@pytest.mark.parametrize("name", ["delayed_effect", "starter"])
def test_the_truth_of_the_example_and_of_the_starter_is_the_mean_of_their_times(name, tmp_path):
    template = (files("survite_bench") / "cli/templates/dataset.py.j2").read_text()
    (tmp_path / "datasets").mkdir()
    (tmp_path / "datasets/starter.py").write_text(jinja2.Template(template).render(name=name, class_name="A"))
    project = tmp_path if name == "starter" else Path(__file__).parents[1]
    dataset = find("dataset", name, project).load()(n=10_000)
    draw = dataset.sample(1)
    dataset.default_estimand.require_support(draw.train)
    for estimand in (dataset.default_estimand, sb.MeanSurvival()):
        for arm in (0, 1):
            error = estimand.of_times(draw.truth.potential_times[:, arm]) - draw.truth.expected(
                estimand, arm, ...
            )
            assert abs(error.mean()) < 4 * error.std() / 100
