"""How methods are fitted: what a plugin is given, and the sharing of fits between processes."""

import subprocess
import sys
from concurrent.futures import wait

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.analysis.crossfit import CrossFitter, assign_folds
from survite_bench.analysis.fits import run_fits
from survite_bench.processes.team import Team


class Validated(sb.Method):
    def fit(self, data, context):
        self.rows_ = len(data), len(context.validation.X)
        assert not set(data.X["age"]) & set(context.validation.X["age"])
        return self

    def predict_ite(self, X):
        return np.full(len(X), self.rows_[1] / sum(self.rows_))


def test_a_plugin_gets_validation_rows_that_it_does_not_train_on(cohort, analyze):
    analysis = analyze(cohort, method=Validated(), predict=cohort[:1])
    assert set(analysis.effects["effect"]) == set(analysis.predictions["effect"]) == {0.2}


class BadIntervals(Validated):
    def predict_interval(self, X, level=0.95):
        return np.full((len(X), 2), np.nan)


def test_a_methods_intervals_are_checked(cohort, analyze):
    with pytest.raises(sb.InputError, match="predict_interval returned NaN"):
        analyze(cohort, method=BadIntervals())


class Naive(Validated):
    models_censoring = False


def test_a_method_that_ignores_censoring_is_accepted_only_if_there_is_none(cohort, analyze):
    with pytest.raises(sb.InputError, match="Naive ignores censoring"):
        analyze(cohort, method=Naive())
    assert len(analyze(cohort.assign(died=1), method=Naive()).effects) == len(cohort)


def test_the_average_effect_depends_on_neither_the_method_nor_the_rules(cohort, analyze):
    prior = sb.PriorKnowledge([{"effect": "harm", "where": {"age": {"above": 0}}}])
    settings = [{}, {"method": "cox_per_arm"}, {"method": "cox_per_arm", "prior": prior}]
    assert len({analyze(cohort, **each).average_effect for each in settings}) == 1


def test_fits_in_a_worker_give_the_same_results_to_the_last_bit(cohort, analyze, monkeypatch, tmp_path):
    monkeypatch.undo()  # A worker would not see the cheaper settings.
    settings = {"method": sb.make_method("blend", sweeps=20, rounds=1), "compare": "csf"}
    alone = analyze(cohort, **settings, out=tmp_path / "1")
    # This process now only waits, so the worker makes every call.
    monkeypatch.setattr(Team, "finished", lambda team, task: wait([task.future], 120).done.pop())
    shared = analyze(cohort, **settings, jobs=2, out=tmp_path / "2")
    pd.testing.assert_frame_equal(shared.effects, alone.effects, check_exact=True)
    assert (tmp_path / "1/index.html").read_bytes() == (tmp_path / "2/index.html").read_bytes()
    assert shared.effects.eval("low < effect < high").all()


def test_a_patients_effect_depends_neither_on_their_fold_nor_on_the_file_that_they_are_in(cohort, analyze):
    two, four = (analyze(cohort, method="cox_per_arm", predict=cohort[::-1], folds=each) for each in (2, 4))
    assert two.effects["effect"].tolist() == four.effects["effect"].tolist()
    np.testing.assert_allclose(two.predictions["effect"][::-1], two.effects["effect"])


class Memory(sb.Method):
    """Predicts the highest fold that it was trained on, plus 100 for a patient whom it has seen."""

    def fit(self, data, context):
        self.seen_ = data.X
        return self

    def predict_ite(self, X):
        return self.seen_["fold"].max() + 100.0 * X["age"].isin(self.seen_["age"])


class Choosy(Memory):
    def fit(self, data, context):
        if len(data) < 50:
            raise sb.Unavailable("Too few patients.")
        return super().fit(data, context)


@pytest.mark.parametrize(("method", "unranked"), [(Memory(), 1), (Choosy(), 2)])
def test_no_check_uses_a_fit_on_that_patient_nor_a_ranking_from_later_folds(cohort, method, unranked):
    data = sb.SurvivalData(cohort[["age"]], cohort.treated, cohort.days, cohort.died)
    data.X["fold"] = folds = assign_folds(data, 4, seed=0)
    fitter = CrossFitter(data, folds, sb.RMST(90), sb.PriorKnowledge(), 0)
    fits = run_fits(fitter, Team(), method, ["memory"], None, [data.X], print)
    np.testing.assert_array_equal(fits.held_out["memory"], np.where(folds == 3, 2, 3))
    np.testing.assert_array_equal(fits.ranking, np.where(folds >= unranked, folds - 1, np.nan))
    assert np.ptp(pd.crosstab(folds, [data.treatment, data.event]).to_numpy(), axis=0).max() <= 1


def test_workers_start_before_any_numerical_library_is_imported_and_the_runner_never_is():
    script = """if True:
        import sys, survite_bench.analysis.api
        assert "numpy" not in sys.modules
        import survite_bench.clinical.patients
        assert not {"sklearn", "torch", "numba", "matplotlib", "openpyxl"} & set(sys.modules)
        import survite_bench.analysis.result, survite_bench.analysis.summarise
        assert not {"survite_bench.runner", "survite_bench.forest", "torch"} & set(sys.modules)
    """
    subprocess.run([sys.executable, "-c", script], check=True)
