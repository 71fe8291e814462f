"""The method: show the cohort to the pretrained network a few times, and average its answers."""

from typing import Any, Self

import numpy as np
from pydantic import PositiveInt
from threadpoolctl import ThreadpoolController

from survite_bench.arrays import Floats
from survite_bench.core.curves import Curves
from survite_bench.core.data import SurvivalData, with_names
from survite_bench.core.errors import InputError
from survite_bench.core.estimands import SurvivalProbability
from survite_bench.core.method import Context
from survite_bench.core.prior import Knowledge
from survite_bench.methods.posterior import CurvePosterior, PosteriorMethod
from survite_bench.methods.pretrained.inputs import LAST_TIME, STEPS
from survite_bench.methods.pretrained.tail import fit_tail
from survite_bench.methods.pretrained.views import fit_views
from survite_bench.seeds import stream

FLAGS = (Knowledge.NO_EFFECT, Knowledge.BENEFIT, Knowledge.HARM)
FOLLOWED_SHARE = 0.03  # The network's horizon is early enough that this share of patients reach it.
TAIL_ROWS = 1000
WIDENING = 1.15  # The network's own intervals are too narrow by this factor on the development scenarios.
# The network saw few small arms and no cohort under 160 rows, and there its scale of error is too small.
# So an arm below `AMPLE_ARM` adds the variance that its mean has beyond that of an ample arm, for an outcome
# whose standard deviation is `OUTCOME_SD` of its range. Below `FEW_ROWS` that replaces the network's scale.
AMPLE_ARM, OUTCOME_SD, FEW_ROWS = 150, 0.35, 100
# Finding the loaded libraries takes longer than predicting a block of rows, so it is done once.
_LIBRARIES = ThreadpoolController()


class Pretrained(PosteriorMethod):
    """Estimate effects on the RMST or the survival probability with a network that was trained in advance.

    The network learned, on millions of simulated cohorts, to read a censored cohort and return each
    patient's two survival curves and the size of its own error. A fit optimises nothing. It assumes no
    hidden confounding, and censoring that is independent given the covariates and the arm. It uses prior
    rules as far as the data bear them out. Validation rows are not used, and it runs on the processor.
    Training on draws from a prior follows Müller et al. (2022); the architecture is this project's own.

    Parameters
    ----------
    views : int
        How many fits are averaged. They differ in noise, in the signs of the columns and in which arm is
        called treated. An even number treats the arms alike.

    Attributes
    ----------
    horizon_ : float
        The last time that the network models: the estimand's, or an earlier one if few patients are
        followed that long. Later hazards are proportional, and fitted to the pooled Kaplan-Meier curve.
    """

    uses_prior = True
    estimands = ("rmst", "survival_probability")
    mean_definition = ""

    def __init__(self, views: PositiveInt = 2) -> None:
        self.views = views

    def fit(self, data: SurvivalData, context: Context) -> Self:
        """Run the training rows through the network, and keep each layer's coefficients."""
        self.forget()
        self.prior_, self.inputs_, self.threads_ = context.prior, data.X.columns, context.threads
        features = self.prepare(data, context)
        followed = np.quantile(data.time[data.time > 0], 1 - FOLLOWED_SHARE, method="lower")
        self.horizon_ = min(context.estimand.truncation_time, float(followed))
        # Where times are capped, many "events" share the last one. No training task was like that, so they
        # count as censored after the horizon, unless the estimand is the probability of surviving them.
        last = float(data.time.max())
        capped = (data.time == last) & (context.estimand != SurvivalProbability(last))
        late, time = capped | (data.time > self.horizon_), data.time / self.horizon_
        event = data.event & ~capped & (time <= LAST_TIME)
        time = np.where(late, time.clip(1.001, LAST_TIME), time)
        self.arms_, random = np.bincount(data.treatment), stream(context.seed, "pretrained")
        with _LIBRARIES.limit(limits=context.threads):
            self.views_ = fit_views(features, data.treatment, time, event, self.views, random)

        def fitted() -> Floats:
            rows = random.permutation(len(data))[:TAIL_ROWS]
            return self._average(features[rows])[0][np.arange(len(rows)), data.treatment[rows], -1]

        self.tail_ = fit_tail(data, late, self.horizon_, context.estimand.truncation_time, fitted)
        return self

    def encode(self, X: Any) -> Floats:
        """Encode rows as the shared matrix, after three 0/1 columns for what the rules say."""
        return self.with_flags(X, super().encode(X))

    def with_flags(self, X: Any, features: Floats) -> Floats:
        """Put the rules' columns for `X` before its shared matrix, `features`."""
        labels = self.prior_.labels(with_names(X, self.inputs_))
        return np.column_stack([labels[:, None] == FLAGS, features])

    def posterior(self, features: Floats) -> CurvePosterior:
        """Average the views' curves and scales of error."""
        survival, scales = self._average(features)
        survival = np.dstack([survival, survival[..., -1:] ** self.tail_.powers])
        knots = np.linspace(0, np.nextafter(self.horizon_, 0), STEPS + 1)[1:]
        times = np.append(knots, self.tail_.times)
        control, treated = (Curves(times, survival[:, arm], steps=False) for arm in (0, 1))
        # An error in the survival at the network's horizon carries on through the area after it.
        units = (
            (0, 1) if isinstance(self.estimand_, SurvivalProbability) else (self.horizon_, self.tail_.area)
        )
        learned = min(self.arms_.sum() / FEW_ROWS, 1) * WIDENING * scales @ np.array(units, dtype=float)
        small_arms = OUTCOME_SD * sum(units) * np.sqrt(np.maximum(1 / self.arms_ - 1 / AMPLE_ARM, 0).sum())
        return CurvePosterior(control, treated, np.hypot(learned, small_arms))

    def predict_survival(self, X: Any, arm: int, times: Floats) -> Floats:
        """Predict P(T(arm) > t | x) at times up to the estimand's horizon, of shape (n, len(times))."""
        survival, horizon = super().predict_survival(X, arm, times), self.estimand_.truncation_time
        if np.max(times, initial=0) > horizon * (1 + 1e-9):
            raise InputError(
                f"pretrained models survival up to the horizon of its fit, {horizon:g}, and not at "
                f"{np.max(times):g}. Fit it with a later horizon, or use blend."
            )
        return survival

    def _average(self, features: Floats) -> list[Floats]:
        with _LIBRARIES.limit(limits=self.threads_):
            predictions = [view.predict(features) for view in self.views_]
        return [np.mean(each, axis=0) for each in zip(*predictions, strict=True)]
