import numpy as np
import pandas as pd
import pytest
from sksurv.linear_model import CoxPHSurvivalAnalysis
from sksurv.util import Surv

import survite_bench as sb
from survite_bench.methods.classical import linear

# From cmprsk 2.2-12 on the same rows, with cause = event + 2 * competing:
#   fit <- crr(time, cause, cbind(a, b, arm), cengroup = arm, gtol = 1e-12)
#   curves <- predict(fit, rbind(c(0.5, -1, 0), c(0.5, -1, 1)))
#   fit$coef; curves[findInterval(1.5, curves[, 1]), -1]
CMPRSK = {
    None: ([0.458264309, -0.435261897, -0.613252901], [0.468881216, 0.290148384]),
    0.25: ([0.343937051, -0.406712558, -0.593236154], [0.406516161, 0.250450719]),
}


def coefficients(model, data):
    return model.regressions_[0].coefficients / [*data.X.std(ddof=0), 1]


@pytest.mark.parametrize("step", CMPRSK, ids=["distinct times", "tied times"])
def test_coefficients_and_incidences_are_cmprsks(causes, step, monkeypatch):
    monkeypatch.setattr(linear, "TREATMENT_RIDGE", 0.0)
    data, (expected, (control, treated)) = causes.draw(300, 1, step), CMPRSK[step]
    method = sb.make_method("fine_gray", penalty=1e-9)
    model = method.fit(data, sb.Context(sb.CumulativeIncidence(1.5)))
    patient = pd.DataFrame({"a": [0.5], "b": [-1.0]})
    np.testing.assert_allclose(coefficients(model, data), expected, atol=1e-6)
    np.testing.assert_allclose(1 - model.predict_survival(patient, 0, [1.5]), control, atol=1e-6)
    np.testing.assert_allclose(model.predict_ite(patient), control - treated, atol=1e-6)


def test_with_no_competing_event_it_is_coxs_model_with_breslows_ties(causes):
    data = causes.draw(300, 1, 0.25).any_event()
    model = sb.make_method("fine_gray", penalty=1e-9).fit(data, sb.Context(sb.RMST(2)))
    cox = CoxPHSurvivalAnalysis().fit(
        data.X.assign(arm=data.treatment), Surv.from_arrays(data.event, data.time)
    )
    np.testing.assert_allclose(coefficients(model, data), cox.coef_, atol=1e-3)


def test_with_ranks_the_scale_of_a_covariate_does_not_matter(causes):
    data, context = causes.draw(100), sb.Context(sb.TimeLost(2))
    first, second = (
        sb.make_method("fine_gray", ranks=True).fit(rows, context).predict_ite(rows.X)
        for rows in (data, data.replace(X=np.exp(data.X / 2)))
    )
    np.testing.assert_allclose(first, second)
