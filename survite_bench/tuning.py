"""Tune a method without the truth: fit several of its settings, and average them by their validation loss."""

import copy
import math
import time
from collections.abc import Collection
from itertools import compress
from typing import Any

import numpy as np
from sklearn.base import clone

from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, unknown
from survite_bench.core.folds import stratified_folds
from survite_bench.core.method import Context, Method
from survite_bench.core.shared_work import sharing
from survite_bench.seeds import stream
from survite_bench.selection.average import WeightedAverage
from survite_bench.selection.candidates import Candidates, Selector, weigh
from survite_bench.selection.losses import r_loss
from survite_bench.selection.selectors import exponential_weights
from survite_bench.selection.validation import validation_predictions, validation_scores

# Part of a tuned row's identity. Raise it when a change here, or to a search space, alters predictions.
TUNING_VERSION = 2
# A candidate with less than this share of the largest weight is not worth predicting with.
NEGLIGIBLE = 0.01


def tune(
    method: Method,
    data: SurvivalData,
    context: Context,
    trials: int,
    fixed: Collection[str] = (),
    selector: Selector = exponential_weights,
) -> Method:
    """Fit up to `trials` candidates to `data`, and return their `WeightedAverage`.

    Candidates get half of ``context.validation``, to stop early on, and are judged on the other half.

    Parameters
    ----------
    method : Method
        The first candidate. The others are distinct draws from its ``search_space``. If there is no other,
        `method` itself is fitted and returned.
    fixed : collection of str
        Parameters that keep the value that `method` has.
    selector : function from `Candidates` to weights

    Returns
    -------
    Method
        Its ``tuning_`` has a dict for each candidate that was tried: ``params``, ``loss`` (the mean R-loss)
        or ``error``, ``weight``, ``chosen`` (whether it has any weight), and ``seconds``. If every
        candidate fails, the first one's exception is raised.

    Examples
    --------
    >>> import survite_bench as sb
    >>> draw = sb.make_dataset("cui", n=400).sample(seed=0)
    >>> context = sb.Context(sb.RMST(1), validation=draw.validation)
    >>> len(tune(sb.make_method("cox_per_arm"), draw.train, context, trials=2).tuning_)
    2
    """
    method.require_estimand(context.estimand)
    history: list[dict[str, Any]] = [
        {"params": params, "weight": 0.0, "chosen": False}
        for params in _settings(method, trials, fixed, context.seed)
    ]
    if len(history) == 1:
        start = time.perf_counter()
        method.fit(data, context)
        history[0].update(weight=1.0, chosen=True, loss=math.nan, seconds=time.perf_counter() - start)
        method.tuning_ = history
        return method
    context, judged = _set_aside(context)
    fits, predictions, failures = [], {}, []
    with sharing(data):
        for number, trial in enumerate(history):
            start = time.perf_counter()
            try:
                fit: Method = clone(method).set_params(**trial["params"])
                fit.fit(data, context)
                predictions[str(number)] = validation_predictions(fit, data, judged, context.estimand)
                fits.append(fit)
            except Exception as error:
                failures.append(error)
                trial["error"] = f"{type(error).__name__}: {error}"
            trial["seconds"] = time.perf_counter() - start
    if not fits:
        raise failures[0]
    scores = validation_scores(data, judged, context.estimand, context.seed, context.threads)
    candidates = Candidates.of(predictions, scores, context.seed)
    losses = r_loss(candidates.effects, candidates.outcome_residual, candidates.treatment_residual)
    weights = weigh(selector, candidates)
    chosen = weights >= NEGLIGIBLE * weights.max()
    weights = chosen * weights / weights[chosen].sum()
    for name, loss, weight in zip(predictions, losses.mean(axis=1), weights, strict=True):
        history[int(name)].update(loss=float(loss), weight=float(weight), chosen=bool(weight))
    average = WeightedAverage(list(compress(fits, chosen)), weights[chosen])
    average.tuning_ = history
    return average


def _settings(method: Method, trials: int, fixed: Collection[str], seed: int) -> list[dict[str, Any]]:
    """The method's own settings, then distinct draws. A larger budget extends a smaller one's list."""
    space = {name: list(values) for name, values in method.search_space.items() if name not in fixed}
    given, random = method.get_params(), stream(seed, "tuning")
    for name in space:
        if name not in given:
            raise unknown("parameter in search_space", name, given)
    settings, seen = [{name: given[name] for name in space}], set[tuple[int, ...]]()
    while len(settings) < trials and len(seen) < math.prod(map(len, space.values())):
        choice = tuple(int(random.integers(len(values))) for values in space.values())
        seen.add(choice)
        drawn = {name: space[name][position] for name, position in zip(space, choice, strict=True)}
        if drawn not in settings:
            settings.append(drawn)
    return settings


def _set_aside(context: Context) -> tuple[Context, SurvivalData]:
    """Give the candidates' context, with half of the validation rows, and the half that judges them."""
    rows, context = context.validation, copy.copy(context)
    if not rows:
        raise InputError(
            "Tuning needs validation rows. Give the Context some, or the data set a validation share."
        )
    half = stratified_folds(2 * rows.treatment + rows.event, 2, stream(context.seed, "validation halves"))
    context.validation = rows.take(np.flatnonzero(half)) or None
    return context, rows.take(half == 0)
