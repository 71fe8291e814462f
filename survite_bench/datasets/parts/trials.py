"""The built-in randomised trials, and the check that a user's cohort can be one."""

from functools import cache

import numpy as np
from scipy.special import chdtrc

from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError
from survite_bench.datasets.parts import actg175
from survite_bench.datasets.parts.real import RealCohort, complete_numbers, survset_cohort

# Each trial's confounder: a measurement that its field knows to be prognostic, chosen without its outcomes.
CONFOUNDERS = {
    "actg175": "cd40",
    "actg": "cd4",
    "colon": "nodes",
    "prostate": "sz",
    "uis": "ndrugtx",
    "Rossi": "prio",
    "pbc": "age",
    "Pbc3": "bili",
    "e1684": "age",
}
_ACTG175_BASELINE = (
    *("age", "wtkg", "hemo", "homo", "drugs", "karnof", "oprior", "z30", "preanti"),
    *("race", "gender", "str2", "symptom", "cd40", "cd80"),
)
_IMPLAUSIBLE = 1e-5


@cache
def built_in_trial(name: str) -> RealCohort:
    """Read one of the trials in `CONFOUNDERS`."""
    if name != "actg175":
        return survset_cohort(name)
    table = actg175.table()
    return RealCohort(
        name,
        SurvivalData(table[list(_ACTG175_BASELINE)], table["treat"], table["days"], table["cens"]),
        description="HIV infection (ACTG 175)",
        exposure="didanosine, or a combination, in place of zidovudine alone",
        credit="Hammer et al. (1996), in lifelines",
        allocation=0.75,
    )


def require_randomised(cohort: RealCohort, allocation: float) -> None:
    """Raise if randomising with that chance would almost never give arms of these sizes, or so unlike."""
    treatment, n = cohort.data.treatment, len(cohort.data)
    share = treatment.mean()
    if chdtrc(1, n * (share - allocation) ** 2 / (allocation * (1 - allocation))) < _IMPLAUSIBLE:
        raise InputError(
            f"`allocation` is {allocation:g}, but {share:.0%} of the {n} patients in {cohort.description} "
            "were treated. Give the trial's designed chance of the treated arm, between these two arms."
        )
    X = complete_numbers(cohort.data.X).to_numpy()
    X = (X - X.mean(axis=0)) / np.where(X.std(axis=0) > 0, X.std(axis=0), 1)
    coefficients, _, rank, _ = np.linalg.lstsq(X, treatment - share)
    # Under randomisation, n times the share of the treatment's variance that is explained is chi-squared.
    if chdtrc(rank, n * (X @ coefficients).var() / treatment.var()) < _IMPLAUSIBLE:
        raise InputError(
            f"The arms of {cohort.description} differ in their covariates far more than randomisation "
            "allows. Leave out columns that were measured after it. For a cohort that was not randomised, "
            "use the data set `fitted`."
        )
