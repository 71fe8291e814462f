"""Compare the teachers with their real cohorts, and measure how far the default dials enlarge the effect.

Run ``python examples/teachers.py [STUDY]``, where the study is arena, development or competing.
docs/arena.md explains the figures.
"""

import sys

import numpy as np
import pandas as pd

import survite_bench as sb
from survite_bench.datasets.fitted.fit import TEACHERS
from survite_bench.datasets.parts.cohort_table import cohorts_of


def measure(cohort: str, teacher: str) -> dict[str, float]:
    """Give one teacher's figures for one cohort."""
    enlarged = sb.make_dataset("fitted", cohort=cohort, teacher=teacher)
    as_fitted = enlarged.model_copy(update={"benefit": "fitted", "heterogeneity": "fitted"})
    draw, model, estimand = as_fitted.sample(), as_fitted.source.model, as_fitted.default_estimand
    resemblance = as_fitted.resemblance()
    real, simulated = resemblance["real"], resemblance["simulated"]
    log_ratio = model.log_hazard_ratio()[:, model.starts < model.horizon]
    spread = (log_ratio - log_ratio.mean(axis=0)).std()
    level = model.effect[:, 0].astype(float)
    design = np.column_stack([np.ones(len(level)), as_fitted.source.cohort.data.X])
    return {
        "horizon": estimand.horizon,
        "training rows": len(draw.train),
        "poor overlap": np.mean(np.abs(draw.truth.propensity - 0.5) > 0.4),
        "curve gap": max(np.abs(np.subtract(real[a], simulated[a])).max() for a in ("control", "treated")),
        "censored share gap": abs(real["censored_share"] - simulated["censored_share"]),
        "real C": real["concordance"],
        "C gap": abs(real["concordance"] - simulated["concordance"]),
        "linear share": np.var(design @ np.linalg.lstsq(design, level)[0]) / level.var(),
        "log ratio sd": spread,
        "log ratio enlarged by": enlarged.heterogeneity / spread,
        "effect enlarged by": enlarged.sample().truth.effect(estimand).std()
        / draw.truth.effect(estimand).std(),
    }


if __name__ == "__main__":
    cohorts = cohorts_of(sys.argv[1] if sys.argv[1:] else "arena")
    table = pd.DataFrame(
        {(name, teacher): measure(name, teacher) for name in cohorts for teacher in TEACHERS}
    ).T
    print(table.round(3).to_string(), end="\n\n")
    print(table.groupby(level=1, sort=False).agg(["median", "min", "max"]).T.round(3).to_string())
