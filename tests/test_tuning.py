import pickle
from functools import partial
from typing import ClassVar

import numpy as np
import pytest

import survite_bench as sb
from survite_bench import nuisance
from survite_bench.competing import adapt
from survite_bench.core.method import PredictsInterval, PredictsSurvival
from survite_bench.core.shared_work import shared, sharing
from survite_bench.methods.forests import base
from survite_bench.selection.selectors import least_dr_loss, plain_mean
from survite_bench.tuning import tune


class Guess(sb.Method):
    """Predicts `effect` for everyone. Negative guesses fail, each in its own way."""

    search_space: ClassVar = {"effect": (-2, -1, 0, 0.25, 0.5, 0.9), "unused": ("a", "b")}

    def __init__(self, effect=0, unused="a"):
        self.effect = effect
        self.unused = unused

    def fit(self, data, context):
        if self.effect == -1:
            raise ArithmeticError("diverged")
        self.rows_, self.given_ = len(data), context.validation
        return self

    def predict_ite(self, X):
        self.asked_ = X
        return np.full(len(X), np.nan if self.effect == -2 else self.effect)


@pytest.fixture
def task(monkeypatch):
    """The effect is exp(-1/4) - exp(-5/4) = 0.49, but most of the treated are censored before time 1."""
    monkeypatch.setattr(nuisance, "robust_scores", partial(nuisance.robust_scores, trees=20))
    random = np.random.default_rng(0)
    treatment = random.integers(0, 2, 1500)
    death, dropout = random.exponential(np.where(treatment, [[4], [1]], [[0.8], [9]]))
    data = sb.SurvivalData(random.random((1500, 1)), treatment, np.minimum(death, dropout), death <= dropout)
    return data.take(slice(700)), sb.Context(
        sb.SurvivalProbability(1), validation=data.take(slice(700, None))
    )


def tried(model):
    return [tuple(trial["params"].values()) for trial in model.tuning_]


def test_the_candidate_nearest_the_true_effect_wins_despite_censoring_and_failures(task):
    tuned = tune(Guess(effect=-1), *task, trials=100)
    assert len(set(tried(tuned))) == len(tried(tuned)) == 12
    assert tuned.tuning_[0]["error"] == "ArithmeticError: diverged"
    assert [trial["weight"] for trial in tuned.tuning_ if "error" in trial] == [0] * 4
    assert max(tuned.tuning_, key=lambda trial: trial["weight"])["params"]["effect"] == 0.5
    assert all("seconds" in trial and trial["chosen"] == (trial["weight"] > 0) for trial in tuned.tuning_)
    assert {member.rows_ for member in tuned.members} == {700}
    assert 0 not in [member.effect for member in tuned.members]
    assert sum(trial["weight"] for trial in tuned.tuning_) == pytest.approx(1)
    mean = sum(trial["weight"] * trial["params"]["effect"] for trial in tuned.tuning_)
    assert tuned.predict_ite([[0]]) == pytest.approx(mean)
    assert mean == pytest.approx(0.49, abs=0.05)


def test_no_candidate_is_judged_on_a_row_that_it_was_given(task):
    data, context = task
    for member in tune(Guess(effect=0.5), data, context, trials=3).members:
        given, judged = set(member.given_.X.iloc[:, 0]), set(member.asked_.iloc[:, 0])
        assert len(given) == len(judged) == 400
        assert given | judged == set(context.validation.X.iloc[:, 0])


def test_a_fit_that_returns_nothing_is_tuned_as_it_is_run(task, monkeypatch):
    monkeypatch.setattr(Guess, "fit", lambda self, data, context: None)
    assert tune(Guess(effect=0.5), *task, trials=2, fixed=["effect"]).predict_ite([[0]]) == pytest.approx(0.5)


def test_one_validation_row_judges_and_leaves_the_candidates_none(task):
    context = sb.Context(task[1].estimand, validation=task[1].validation.take([0]))
    assert tune(Guess(), task[0], context, trials=2, fixed=["effect"]).members[0].given_ is None


class Bounded(Guess):
    search_space: ClassVar = {"effect": (0.2, 0.6)}

    def predict_interval(self, X, level=0.95):
        X.iloc[:] += 1
        return np.tile([self.effect - level, self.effect + X.iloc[0, 0]], (len(X), 1))


def test_intervals_are_averaged_and_no_member_sees_what_another_did_to_the_rows(task):
    tuned = tune(Bounded(effect=0.2), *task, trials=2, selector=plain_mean)
    assert not isinstance(tuned, PredictsSurvival)
    np.testing.assert_allclose(tuned.predict_interval(0 * task[0].X[:1], level=0.5), [[-0.1, 1.4]])


@pytest.mark.parametrize("estimand", [sb.SurvivalProbability(1), sb.CumulativeIncidence(1)], ids=str)
def test_averaged_curves_give_the_averaged_effects_and_survive_a_refit(task, estimand):
    data, context = task[0], sb.Context(estimand, validation=task[1].validation)
    if estimand.competing:
        data = data.replace(competing=~data.event & (np.arange(len(data)) % 2 == 0))
    tuned = tune(adapt(sb.make_method("cox_per_arm"), estimand), data, context, trials=3)
    tuned = pickle.loads(pickle.dumps(tuned))
    assert len(tuned.members) == 3
    assert not isinstance(tuned, PredictsInterval)
    effects = tuned.predict_ite(data.X)
    control, treated = (tuned.predict_survival(data.X, arm, np.array([1.0]))[:, 0] for arm in (0, 1))
    np.testing.assert_allclose(effects, treated - control, atol=1e-9)
    assert np.abs(tuned.fit(data.take(slice(300)), context).predict_ite(data.X) - effects).max() > 1e-3
    np.testing.assert_array_equal(tuned.fit(data, context).predict_ite(data.X), effects)


def test_the_given_settings_come_first_and_a_larger_budget_extends_the_list(task):
    few, more = (tried(tune(Guess(effect=0.3), *task, trials=trials)) for trials in (3, 6))
    assert (len(few), len(more), few[0]) == (3, 6, (0.3, "a"))
    assert more[:3] == few


def test_fixed_parameters_never_vary_and_the_given_settings_win_ties(task):
    tuned = tune(Guess(effect=0.9, unused="b"), *task, trials=5, fixed=["effect"], selector=least_dr_loss)
    [best] = tuned.members
    assert (best.effect, best.unused, tried(tuned)) == (0.9, "b", [("b",), ("a",)])


def test_a_search_space_with_an_unknown_name_is_refused(task, monkeypatch):
    monkeypatch.setattr(Guess, "search_space", {"efect": (1, 2)})
    with pytest.raises(sb.InputError, match="Did you mean 'effect'"):
        tune(Guess(), *task, trials=2)


def test_with_nothing_to_vary_the_method_is_just_fitted(task):
    method = Guess()
    assert tune(method, task[0], sb.Context(sb.RMST(1)), trials=5, fixed=Guess.search_space) is method
    assert method.rows_ == 700
    assert [(trial["params"], trial["chosen"]) for trial in method.tuning_] == [({}, True)]


def test_if_every_candidate_fails_the_first_error_is_raised(task):
    with pytest.raises(ArithmeticError, match="diverged"):
        tune(Guess(effect=-1), *task, trials=5, fixed=["effect"])


def test_a_method_that_knows_no_competing_event_is_not_tuned_for_one(task):
    with pytest.raises(sb.Unavailable, match="adapt"):
        tune(Guess(), task[0], sb.Context(sb.TimeLost(1), validation=task[1].validation), trials=2)


def test_a_choice_needs_validation_rows(task):
    with pytest.raises(sb.InputError, match="validation rows"):
        tune(Guess(), task[0], sb.Context(sb.RMST(1)), trials=2)


@pytest.mark.parametrize("name", ["csf", "double_ml"])
def test_trials_share_scores_of_the_training_rows_alone_and_fit_as_they_would_apart(task, monkeypatch, name):
    (data, context), scored, real = task, [], base.robust_scores

    def counting(data, estimand, seed, threads, trees, propensity):
        scored.append(len(data))
        return real(data, estimand, seed, threads, 20, propensity=propensity)

    monkeypatch.setattr(base, "robust_scores", counting)
    tuned = tune(sb.make_method(name, trees=20), data, context, trials=4, selector=plain_mean)
    assert scored == [700]
    for trial, member in zip(tuned.tuning_, tuned.members, strict=True):
        alone = sb.make_method(name, trees=20, **trial["params"]).fit(data, sb.Context(context.estimand))
        np.testing.assert_array_equal(alone.predict_ite(data.X), member.predict_ite(data.X))
    assert len(scored) == 5


def test_shared_work_is_never_given_to_other_rows_or_other_settings(task):
    data = task[0]
    with sharing(data):
        assert shared(data, "key", lambda: 1) == shared(data, "key", lambda: 2) == 1
        assert shared(data, "another key", lambda: 3) == 3
        assert shared(data.take(slice(None)), "key", lambda: 4) == 4
    with sharing(data):
        assert shared(data, "key", lambda: 5) == 5
