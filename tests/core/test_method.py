import numpy as np
import pytest

import survite_bench as sb


def test_a_method_that_overrides_encode_is_trained_on_its_own_matrix():
    class WithIntercept(sb.Method):
        def encode(self, X):
            return np.column_stack([np.ones(len(X)), super().encode(X)])

        def fit(self, data, context):
            self.matrix_ = self.prepare(data, context)
            return self

        def predict_ite(self, X):
            return np.zeros(len(X))

    data = sb.SurvivalData([[60], [70]] * 2, [0, 0, 1, 1], [1, 3, 4, 9], [1] * 4)
    assert WithIntercept().fit(data, sb.Context(sb.RMST(3))).matrix_.tolist() == [[1, -1], [1, 1]] * 2


@pytest.mark.parametrize("name", ["cox", "survival_forest"])
@pytest.mark.parametrize("arm", [-1, 2, "treated"])
def test_curves_are_refused_for_an_arm_that_does_not_exist(name, arm):
    data = sb.SurvivalData([[60], [70]] * 2, [0, 0, 1, 1], [1, 3, 4, 9], [1] * 4)
    model = sb.make_method(name, **({} if name == "cox" else {"trees": 2})).fit(data, sb.Context(sb.RMST(3)))
    with pytest.raises(sb.InputError, match="0 for control or 1 for treated"):
        model.predict_survival(data.X, arm, [1.0])


def test_competing_events_in_the_validation_rows_are_not_taken_for_censoring():
    data = sb.SurvivalData([[60], [70]] * 2, [0, 0, 1, 1], [1, 3, 4, 9], [1, 0] * 2, competing=[0, 1] * 2)
    with pytest.raises(sb.InputError, match="not defined for patients with a competing event"):
        sb.make_method("cox").fit(data.any_event(), sb.Context(sb.RMST(3), validation=data))


def test_a_parameter_with_two_kinds_of_value_names_both():
    with pytest.raises(
        sb.InputError, match="split_share: Input should be 'sqrt' or less than or equal to 1, not 3"
    ):
        sb.make_method("rsf", split_share=3)
