import numpy as np
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv
from statsmodels.duration.hazard_regression import PHReg

import survite_bench as sb
from survite_bench.methods.classical.linear import TREATMENT_RIDGE

CONTEXT, WIDTH = sb.Context(sb.RMST(1)), 4


def cohort(rows, interaction):
    random = np.random.default_rng(0)
    X, treatment = random.normal(size=(rows, WIDTH)), random.random(rows) < 0.4
    rate = np.exp(0.7 * X[:, 0] + treatment * (interaction * (X[:, 1] - X[:, 2]) - 0.3))
    death, dropout = random.exponential(1 / rate), random.exponential(3, rows)
    return sb.SurvivalData(X, treatment, np.minimum(death, dropout), death <= dropout)


def design(data, arm):
    X = ((data.X - data.X.mean()) / data.X.std(ddof=0)).to_numpy()
    arm = np.full(len(X), arm)[:, None]
    return np.hstack([X, X * (arm - data.treatment.mean()), arm])


def reference(data, penalties):
    ridge = np.append(np.repeat(penalties, WIDTH), TREATMENT_RIDGE)
    outcome = Surv.from_arrays(data.event, data.time)
    return CoxPHSurvivalAnalysis(alpha=ridge, ties="efron").fit(design(data, data.treatment), outcome)


@pytest.fixture(scope="module")
def fitted():
    data = cohort(150, 0.6)
    return data, sb.make_method("cox_interactions", heterogeneity=0.3, ranks=False).fit(data, CONTEXT)


def test_at_its_penalties_the_curves_are_scikit_survivals(fitted):
    data, model = fitted
    cox = reference(data, model.penalties_)
    for arm in (0, 1):
        expected = cox.predict_survival_function(design(data, arm), return_array=True)
        np.testing.assert_allclose(
            model.predict_survival(data.X, arm, cox.unique_times_), expected, atol=1e-5
        )


def test_the_penalties_maximise_the_approximate_marginal_likelihood(fitted):
    data, model = fitted
    likelihood = PHReg(data.time, design(data, data.treatment), data.event)

    def log_evidence(penalties):
        cox = reference(data, penalties)
        log_prior = (np.log(cox.alpha).sum() - cox.alpha @ cox.coef_**2) / 2
        log_volume = -np.linalg.slogdet(np.diag(cox.alpha) - likelihood.hessian(cox.coef_))[1] / 2
        first_guess = (np.log(penalties).sum() - penalties @ [1, 0.3**2] / WIDTH) / 2
        return likelihood.loglike(cox.coef_) + log_prior + log_volume + first_guess

    nearby = [log_evidence(model.penalties_ * 1.2 ** np.array(step)) for step in (*np.eye(2), *-np.eye(2))]
    assert log_evidence(model.penalties_) > max(nearby)


def test_interactions_are_shrunk_only_where_the_data_show_none():
    absent, present = (
        sb.make_method("cox_interactions").fit(cohort(2000, each), CONTEXT) for each in (0, 0.6)
    )
    assert absent.penalties_[1] > 20 * present.penalties_[1]
    assert np.abs(absent.regressions_[0].coefficients[WIDTH:-1]).max() < 0.1
    np.testing.assert_allclose(present.regressions_[0].coefficients[WIDTH:-1], [0, 0.6, -0.6, 0], atol=0.12)
