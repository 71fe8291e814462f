"""Equations 16 and 17 of Zhao et al. (2022, section 5.1) on the ACTG175 covariates, with dials."""

from functools import cache
from typing import ClassVar

from survite_bench.arrays import Integers
from survite_bench.core.prior import Knowledge, ScoreItem
from survite_bench.datasets.parts import actg175
from survite_bench.datasets.parts.dials import Baseline, CensoredShare, Dialled, Spread
from survite_bench.datasets.parts.knowledge import Region, TrueRegions, as_prior
from survite_bench.datasets.parts.outcomes import PotentialOutcomes, obey_regions
from survite_bench.datasets.parts.ranges import Ranges
from survite_bench.simulate import Share

# Equation 17. The trial has no column "STE", and no reading gives the paper's 417, 668 and 1,054 patients.
# The nearest plausible one, with 429, 660 and 1,050, takes it as `strat` and lets Theta 3 reach 3 points.
_FLAGS = [ScoreItem(column=name, equals=(1,)) for name in ("z30", "race", "gender", "strat")]
_GRADED = [
    ScoreItem(column="age", above=30, points=0.5),
    ScoreItem(column="age", above=40),
    ScoreItem(column="cd80", above=500, points=0.5),
    ScoreItem(column="cd80", above=800),
    *_FLAGS,
]
_PLAIN = [ScoreItem(column="age", above=30), ScoreItem(column="cd80", above=500), *_FLAGS]
REGIONS = [
    Region("benefit", [{}], {"score": _GRADED, "total": [5, 5.5, 6]}),
    Region("benefit", [{}], {"score": _PLAIN, "total": 6}),
    Region("no_effect", [{}], {"score": _GRADED, "total": {"at_most": 3}}),
]


class ACTG(Dialled):
    """Simulate Gompertz times on the ACTG175 covariates, with regions of benefit and of no effect.

    The dials are those of `Dialled`. Severity is minus the standardised sum of age and the CD4 count.
    The default treated and censored shares are what equation 16 gives, with an intercept of 0 and a median
    censoring time of 1,000 days.
    """

    family: ClassVar[str] = "actg"

    treated_share: float = 0.54
    propensity_bounds: tuple[Share, Share] = (0.3 / 1.5, 1.3 / 1.5)
    censored_share: CensoredShare | None = None
    censoring_spread: Spread = 0.1

    @property
    def summary(self) -> str:
        return "Zhao et al.'s Gompertz outcomes, with regions of known effect, on ACTG175 covariates."

    def baseline(self, seed: int, test_set: bool = False) -> Baseline:
        table, score = actg175.covariates(), actg175.assignment_score()
        true_regions, regions = _regions()
        rows, split = self.choose_patients(table, self.n, seed, test_set)
        risk = obey_regions(actg175.risks()[:, 0], actg175.risks()[:, 1], regions)
        outcomes = PotentialOutcomes(actg175.OUTCOME, risk[rows], regions[rows])
        X = table.take(rows).reset_index(drop=True)
        return Baseline(X, split, -score[rows] / score.std(), outcomes, true_regions)


@cache
def _regions() -> tuple[TrueRegions, Integers]:
    table = actg175.covariates()
    labels = as_prior(REGIONS).labels(table)
    return TrueRegions(REGIONS, Ranges(table), labels != Knowledge.UNKNOWN), labels
