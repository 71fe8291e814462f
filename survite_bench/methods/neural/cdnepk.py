"""CSA-Dragonnet with embedded prior knowledge (Zhao et al. 2022, section 4 and equation 15)."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np

from survite_bench.arrays import Floats, Integers
from survite_bench.core.data import SurvivalData, with_names
from survite_bench.core.errors import InputError
from survite_bench.core.method import Context
from survite_bench.methods.neural.base import Weight
from survite_bench.methods.neural.batch import Batch
from survite_bench.methods.neural.csa_family import CSAFamily
from survite_bench.methods.neural.time_method import PropensityHead


@dataclass(kw_only=True, eq=False, repr=False)
class CDNEPK(PropensityHead, CSAFamily):
    """Estimate effects on survival time with `CSADragonnet` and prior rules on the effect's sign.

    Where a rule of ``context.prior`` covers a patient, the difference between the arms' expected times
    is penalised for breaking it. The network is also told which kind of rule covers each patient, so
    that the effect can change at a rule's boundary. With the paper's loss, the rules instead bound the
    counterfactual time by the patient's observed time. With no rules it is `CSADragonnet`.

    Parameters
    ----------
    prior_weight : float
        The weight of the rules' penalty (equation 14). With 0 the rules are not used.
    prior_sums : bool
        With the paper's loss, add up equations 9 to 11 over patients, as printed, and do not average them.
    """

    prior_weight: Weight | None = None
    prior_sums: bool = False

    uses_prior: ClassVar[bool] = True
    defaults: ClassVar = {**CSAFamily.defaults, "prior_weight": 1.0}

    def fit(self, data: SurvivalData, context: Context) -> Self:
        if self.prior_sums and self._settings(len(data)).loss == "likelihood":
            raise InputError("`prior_sums` needs the paper's loss: preset='paper' or loss='censored'.")
        self.prior_, self.columns_ = context.prior, data.X.columns
        return super().fit(data, context)

    def _split(self, rows: Batch, context: Context) -> tuple[Batch, Batch | None]:
        def flagged(part: Batch) -> Batch:
            return replace(part, features=self._with_flags(part.features, part.knowledge))

        kept, held = super()._split(rows, context)
        return flagged(kept), held and flagged(held)

    def _inputs(self, X: Any) -> Floats:
        features = self.encode(X)
        if not len(self._flagged_kinds):
            return features
        return self._with_flags(features, self.prior_.labels(with_names(X, self.columns_)))

    @property
    def _flagged_kinds(self) -> Integers:
        """The `Knowledge` codes that are inputs: the training rows', and none with the paper's loss."""
        return np.flatnonzero(self.knowledge_shares_[1:] * (self.settings_.loss == "likelihood")) + 1

    def _with_flags(self, features: Floats, knowledge: Integers) -> Floats:
        """Add a column of -1 and 1 for each kind of rule, which is on the scale of the covariates."""
        flags = np.where(knowledge[:, None] == self._flagged_kinds, 1, -1)
        return np.hstack([features, flags], dtype=np.float32)
