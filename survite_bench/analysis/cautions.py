"""The reasons for doubt that an analysis's checks found."""

import numpy as np

from survite_bench.analysis.estimates import Estimates
from survite_bench.analysis.terms import with_interval
from survite_bench.core.data import ARMS
from survite_bench.core.errors import listing, option
from survite_bench.render.text import counted, percent, significant

_FEW = 10


def about_average(analysis: Estimates) -> list[str]:
    """List each reason to doubt the average effect or its interval."""
    patients = analysis.patients
    found = [
        f"{name!r} is adjusted for because it was named, but it {reason}. If it was not known before "
        "treatment, the result is wrong."
        for name, reason in patients.choice.overruled.items()
    ]
    if analysis.overlap_is_poor:
        found.append(
            f"Overlap is poor: {percent(analysis.overlap['share_outside'])} of patients had little chance "
            "of one of the treatments. Their effects are partly extrapolated, so the average is less certain "
            "than its interval says."
        )
    imbalanced = list(analysis.balance["covariate"][analysis.balance["imbalanced"]])
    if imbalanced and patients.propensity is not None:
        found.append(
            f"The arms differ in {listing(imbalanced, 5)} by more than randomisation would give. Were these "
            "measured after treatment began? Then leave them out. If not, the given propensity is wrong."
        )
    elif imbalanced:
        found.append(
            f"After weighting, the arms still differ in {listing(imbalanced, 5)}, so the average effect "
            "leans on the outcome model."
        )
    if len(analysis.by_event):
        cause, competing, _ = analysis.by_event.to_dict("records")
        # Whoever has the competing event cannot have the other, whether that one is good or bad.
        is_sooner, is_rarer = competing["high"] < 0, (cause["effect"] > 0) != patients.good_event
        if (is_sooner or competing["low"] > 0) and is_sooner == is_rarer:
            timing, amount = ("sooner", "fewer") if is_sooner else ("later", "more")
            found.append(
                f"Treatment brings the competing event {timing}, which leaves {amount} patients who can have "
                "the event. That alone may explain the effect on it."
            )
    return found + analysis.average_cautions + _immortal_time(analysis) + _few_events(analysis)


def about_the_rest(analysis: Estimates) -> list[str]:
    """List each reason to doubt the patients' effects, the rules or the comparison of methods."""
    found, mean = [], analysis.effects["effect"].mean()
    if not analysis.interval[0] <= mean <= analysis.interval[1]:
        found.append(
            f"The effects from {analysis.method} average {significant(mean)}, outside the adjusted interval. "
            f"They may be too high or too low for everyone: try another {option('method')}."
        )
    for rule in analysis.rules.to_dict("records"):
        if rule["verdict"] == "contradicted":
            found.append(
                f"The data contradict prior rule {rule['rule']} ({rule['effect'].replace('_', ' ')}): among "
                f"its {rule['patients']:,} patients the observed effect is {with_interval(rule)}."
            )
        if not rule["patients"]:
            found.append(
                f"Prior rule {rule['rule']} covers no patient. Check its units and spelling against the "
                "cohort's."
            )
    return found + [f"{name} gave no result in the comparison of methods." for name in analysis.failures]


def _immortal_time(analysis: Estimates) -> list[str]:
    """Patients who had to survive to be treated leave a stretch with events only among the controls."""
    data = analysis.patients.data
    times, treated = data.time[data.event], data.treatment[data.event] == 1
    early = np.count_nonzero(times < times[treated].min())
    # The chance of such a run if each event fell in the treated arm as often as events do overall.
    if (1 - treated.mean()) ** early > 0.001:
        return []
    advice = f"Give each patient's time of treatment in {option('treated_at')}, for a landmark analysis."
    return [
        f"The first {early:,} events were all among the controls. If patients had to wait to be treated, "
        "those who had the event first count as controls, so treatment seems to delay it more than it does. "
        + (advice if analysis.patients.landmark is None else "Check the times of treatment.")
    ]


def _few_events(analysis: Estimates) -> list[str]:
    data, horizon = analysis.patients.data, analysis.estimand.truncation_time
    counts = np.bincount(data.treatment[data.event & (data.time <= horizon)], minlength=2)
    return [
        f"The {name} arm has only {counted(int(count), 'event')} by the horizon, so intervals are rough."
        for name, count in zip(ARMS, counts, strict=True)
        if count < _FEW
    ]
