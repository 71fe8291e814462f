import pickle

import numpy as np
import pytest
from lifelines import KaplanMeierFitter
from lifelines.utils import restricted_mean_survival_time
from sksurv.ensemble import RandomSurvivalForest
from sksurv.util import Surv

import survite_bench as sb
from survite_bench.seeds import derive


@pytest.mark.parametrize(("unit", "time_bins"), [(60.0, 32), (1e-6, 1000)], ids=["discrete", "continuous"])
def test_with_nothing_to_bin_it_is_scikit_survivals_forest(unit, time_bins, simulate, changed, fit):
    data = simulate()
    data = changed(data, X=data.X.round().clip(-2, 2), time=unit * np.floor(data.time / unit))
    design = np.column_stack([data.X, data.treatment])
    theirs = RandomSurvivalForest(10, min_samples_leaf=15, random_state=derive(0, "rsf"))
    theirs.fit(design, Surv.from_arrays(data.event, data.time))
    design[:, -1] = 1
    np.testing.assert_allclose(
        fit("rsf", data, time_bins=time_bins).predict_survival(data.X, 1, theirs.unique_times_),
        theirs.predict_survival_function(design, return_array=True),
        atol=1e-10,
    )


def test_binning_times_does_not_bias_the_area(simulate, fit):
    data = simulate(rows=600)
    regression = fit("rsf", data, min_leaf=1000, time_bins=2, trees=200).regressions_[0]
    expected = restricted_mean_survival_time(KaplanMeierFitter().fit(data.time, data.event), t=150)
    assert regression.value(np.zeros((1, 4)))[0] == pytest.approx(expected, abs=0.5)


def test_the_model_grows_in_proportion_to_the_rows(simulate, fit):
    small, large = (len(pickle.dumps(fit("rsf", simulate(rows), trees=5))) for rows in (500, 5000))
    assert large < 12 * small
    # scikit-survival's would hold about 350 nodes x 5,000 times x 16 bytes in each tree.
    assert large < 5 * 28e6 / 100


def test_a_covariate_that_is_mostly_zero_keeps_its_resolution(simulate, changed, fit):
    data = simulate(rows=2000, columns=1)
    dose = np.maximum(data.X["x0"] - 1.5, 0)
    time = np.where(dose > dose[dose > 0].quantile(0.2), 10, 100.0)
    model = fit("rsf_per_arm", changed(data, X=dose.to_frame(), time=time, event=np.ones(2000)), min_leaf=2)
    survived = model.predict_survival(dose.to_frame(), 0, np.array([50.0]))[:, 0]
    assert np.abs(survived - (time > 50))[dose > 0].mean() < 0.1


def test_threads_do_not_change_the_forest(simulate):
    data = simulate()
    one, two = (
        sb.make_method("rsf", trees=6)
        .fit(data, sb.Context(sb.RMST(150), threads=threads))
        .predict_ite(data.X)
        for threads in (1, 2)
    )
    np.testing.assert_array_equal(one, two)
