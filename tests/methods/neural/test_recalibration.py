"""Shrinking a network must not leave confounding in its average effect."""

import numpy as np
import pytest

import survite_bench as sb


@pytest.mark.parametrize("name", ["csa", "csa_info", "dragonnet", "survite"])
def test_a_treatment_that_the_sicker_get_and_that_does_nothing_is_not_blamed(fit, name):
    random = np.random.default_rng(0)
    sick = np.arange(1200) % 2
    treatment = random.random(1200) < 0.2 + 0.6 * sick
    data = sb.SurvivalData(sick[:, None], treatment, random.lognormal(-sick, 0.3), np.ones(1200))
    shrunk, recalibrated = (
        fit(name, data, sb.RMST(1.5), epochs=6, recalibrate=each).predict_ite(data.X).mean()
        for each in (False, True)
    )
    design = np.column_stack([treatment, sick, 1 - sick])
    adjusted = np.linalg.lstsq(design, np.minimum(data.time, 1.5))[0][0]
    assert abs(recalibrated - adjusted) < min(0.02, abs(shrunk - adjusted))
