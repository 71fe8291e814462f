"""Compare the shipped teachers with their cohorts: ``python -m survite_bench.datasets.fitted.audit``."""

import numpy as np

from survite_bench.core.data import ARMS
from survite_bench.datasets.fitted.fit import TEACHERS
from survite_bench.datasets.fitted.generator import FITTED, Fitted
from survite_bench.datasets.parts.cohort_table import COHORTS, TAUGHT

HEADINGS = (
    "Cohort",
    "Horizon",
    "Training rows",
    "Poor overlap",
    "Curve gap",
    "Real C",
    "Simulated C",
    "Linear",
)


def _teacher_cells(name: str, teacher: str) -> list[str]:
    dataset = Fitted(cohort=name, teacher=teacher, benefit=FITTED, heterogeneity=FITTED)
    resemblance, draw = dataset.resemblance(), dataset.sample()
    real, simulated = resemblance["real"], resemblance["simulated"]
    effect = dataset.source.model.effect[:, 0].astype(float)
    design = np.column_stack([np.ones(len(effect)), dataset.source.cohort.data.X])
    figures = (
        np.mean(np.abs(draw.truth.propensity - 0.5) > 0.4),
        max(np.abs(np.subtract(real[arm], simulated[arm])).max() for arm in ARMS),
        real["concordance"],
        simulated["concordance"],
        np.var(design @ np.linalg.lstsq(design, effect)[0]) / effect.var(),
    )
    return [str(len(draw.train_rows)), *(f"{figure:.2f}" for figure in figures)]


def _row(name: str) -> list[str]:
    horizon = f"{Fitted(cohort=name).source.model.horizon:g} {COHORTS[name].time_unit}"
    both = zip(*(_teacher_cells(name, teacher) for teacher in TEACHERS), strict=True)
    return [f"`{name}`", horizon, *map(", ".join, both)]


if __name__ == "__main__":
    for cells in (HEADINGS, ["---"] * len(HEADINGS), *map(_row, TAUGHT)):
        print("|", " | ".join(cells), "|")
