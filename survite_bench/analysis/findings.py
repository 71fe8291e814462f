"""The analysis in sentences. The page's first screen and the terminal say the same things."""

from typing import Any

import numpy as np
import pandas as pd

from survite_bench.analysis import terms
from survite_bench.analysis.estimates import LEVEL, Estimates
from survite_bench.analysis.terms import names, subgroup_name, with_interval
from survite_bench.render.text import counted, joined, percent, significant


def answer(analysis: Estimates) -> list[str]:
    """State the average effect, whom it is over, and the effects on the competing event and on either."""
    patients = analysis.patients
    event = f"the event ({patients.roles['event']} = {' or '.join(patients.event_values)})"
    opening = (
        "Treatment"
        if analysis.estimand.is_probability
        else f"Over the first {terms.horizon(analysis)}, treatment"
    )
    lines = [f"{opening} {_change(analysis, analysis.average.as_row('effect'), event, patients.good_event)}"]
    lines += patients.population
    # Putting off either event is neither a gain nor a loss if one is good and the other bad.
    for row in analysis.by_event.to_dict("records")[1 : 2 if patients.good_event else 3]:
        event = terms.EVENTS[row["event"]] + f" ({patients.competing})" * (row["event"] == "competing")
        lines.append(f"Treatment {_change(analysis, row, event)}")
    return lines


def _change(analysis: Estimates, row: dict[str, Any], event: str, is_good: bool = False) -> str:
    """What treatment does to one event, as the rest of a sentence."""
    helps, end = row["effect"] >= 0, terms.horizon(analysis)
    size, unit = f"an estimated {significant(abs(row['effect']))}", terms.time_unit(analysis)
    if analysis.estimand.is_probability and terms.counts_events(analysis):
        words = (
            f"{'raises' if helps == is_good else 'lowers'} the probability of {event} within {end} by {size}"
        )
    elif analysis.estimand.is_probability:
        words = f"{'raises' if helps else 'lowers'} {terms.outcome(analysis)} by {size}"
    elif is_good:
        words = f"brings {event} {size} {unit} {'sooner' if helps else 'later'}"
    elif analysis.estimand.competing:
        words = f"{'reduces' if helps else 'increases'} the time lost to {event} by {size} {unit}"
    else:
        words = f"{'gains' if helps else 'costs'} {size} {unit} {terms.state(analysis)}"
    low, high = significant(row["low"]), significant(row["high"])
    doubt = " The data are also compatible with no effect." if row["low"] <= 0 <= row["high"] else ""
    return f"{words}, on average (95% interval for the gain: {low} to {high}).{doubt}"


def basis(analysis: Estimates) -> list[str]:
    """Say what the number rests on: the adjustment, what was left out, the arms, the event and the design."""
    patients, data = analysis.patients, analysis.patients.data
    hidden = ", and nothing else drove both treatment and outcome" if patients.propensity is None else ""
    sentences = [
        f"Adjusted for {names(patients.covariates)}. The result is causal only if these were all known "
        f"before treatment{hidden}."
        if patients.covariates
        else "Nothing is adjusted for, so the result is causal only if treatment was randomised."
    ]
    if unused := [*patients.choice.unused, *(name for name in data.X if name not in patients.covariates)]:
        sentences.append(f"Columns left out: {names(unused)}.")
    if patients.rows_left_out:
        sentences.append(
            f"Left out of the table's {patients.rows_read:,} rows: {'; '.join(patients.rows_left_out)}."
        )
    begun = "" if patients.landmark is None else " who had begun by the landmark"
    sentences.append(
        f"The treated arm is the value {patients.arms[1]} of {patients.roles['treatment']} "
        f"({counted(int(data.treatment.sum()), 'patient')}{begun}), and "
        f"the control arm {patients.arms[0]}."
    )
    rest = f"{data.competing.sum():,} had the competing event first, " if analysis.estimand.competing else ""
    rest += f"and {data.censored.sum():,} were censored" if data.censored.any() else "and nobody was censored"
    sentences.append(
        f"The event is the value {' or '.join(patients.event_values)} of {patients.roles['event']}, and is "
        f"taken to be {'good' if patients.good_event else 'bad'}: {data.event.sum():,} of {len(data):,} "
        f"patients had it, {rest}."
    )
    if patients.clusters is not None:
        sentences.append(
            f"The intervals allow for {patients.clusters.max() + 1:,} clusters in "
            f"{patients.roles['cluster']}."
        )
    if patients.propensity is not None:
        known = patients.roles.get("propensity") or f"{patients.propensity[0]:.3g}"
        sentences.append(f"The probability of treatment was given ({known}), as in a randomised trial.")
    if analysis.horizon_chosen:
        sentences.append(
            "No horizon was given, so it is the last round time at which a tenth of each arm is still "
            "followed."
        )
    return sentences


def results(analysis: Estimates) -> list[str]:
    """State the other findings: who gains most, the arms' comparability, and the customary figures."""
    raw = terms.amount(analysis, analysis.raw_difference.as_row("observed"))
    ratios = [
        f"{with_interval(row, 'hazard_ratio')} {row['estimate'].lower()}"
        for row in hazard_ratios(analysis).to_dict("records")
        if np.isfinite(row["hazard_ratio"])
    ]
    sentences = [
        who_gains(analysis),
        _subgroups(analysis),
        comparability(analysis),
        f"Without adjustment, the {terms.curve_name(analysis)} difference is {raw}.",
        f"The {'cause-specific ' * analysis.estimand.competing}hazard ratio is {joined(ratios[::-1])}."
        * bool(ratios),
    ]
    if len(analysis.rules):
        covered = percent((analysis.effects["prior"] != "").mean())
        verdicts = [
            f"{count} {verdict}" for verdict, count in analysis.rules["verdict"].value_counts().items()
        ]
        sentences.append(f"Prior rules cover {covered} of patients. Their verdicts: {joined(verdicts)}.")
    return list(filter(None, sentences))


def hazard_ratios(analysis: Estimates) -> pd.DataFrame:
    """Tabulate the hazard ratio of treated to control: unadjusted and, with covariates, adjusted."""
    rows = [
        {"estimate": name}
        | {key: np.exp(min(value, 700)) for key, value in each.as_row("hazard_ratio").items()}
        for name, each in zip(("Unadjusted", "Adjusted"), analysis.log_hazard_ratios, strict=True)
    ]
    return pd.DataFrame(rows if analysis.patients.covariates else rows[:1])


def who_gains(analysis: Estimates) -> str:
    """Say who gains most, or that nobody is shown to. Only the test of the held-out ranking decides which."""
    if not analysis.patients.covariates:
        return ""
    if analysis.groups.empty:
        return "There are too few patients to tell who gains most. The average is the safer guide."
    test = terms.evidence(analysis.heterogeneity_p_value)
    if not analysis.differences_are_real:
        advice = "" if _subgroups(analysis) else ", and the average is the safer guide"
        return (
            f"The model is not shown to tell who gains more than others ({test}). Its figures for "
            f"individuals may be noise{advice}."
        )
    sentences = [f"There is {analysis.strength} evidence that the model can tell who gains more ({test})."]
    if analysis.halves["observed"].diff().max() > 0:
        lower, upper = analysis.halves.to_dict("records")
        sentences.append(
            f"The effect is {terms.amount(analysis, upper)} in the half of patients whom it ranks higher, "
            f"and {with_interval(lower)} in the other half."
        )
        if traits := [
            f"{subgroup_name(row)} ({percent(row['upper'])} against {percent(row['lower'])})"
            for row in analysis.traits.head(3).to_dict("records")
        ]:
            sentences.append(f"Those ranked higher more often have {joined(traits)}.")
    verdict = analysis.comparison.set_index("method")["verdict"].get(analysis.method)
    if verdict != "better":
        accuracy = "less" if verdict == "worse" else "not clearly more"
        sentences.append(f"Even so, its figures for individuals are {accuracy} accurate than the average.")
    return " ".join(sentences)


def _subgroups(analysis: Estimates) -> str:
    """The extremes of the covariate whose subgroups differ most clearly, by the p-values that are shown."""
    differing = analysis.subgroups.query(f"adjusted_p_value < {LEVEL}").sort_values("p_value", kind="stable")
    if differing.empty:
        return ""
    first, *others = differing["covariate"].unique()
    worst, *_, best = differing[differing["covariate"] == first].sort_values("observed").to_dict("records")
    return (
        f"Subgroups differ ({terms.evidence(best['adjusted_p_value'])}): the effect is "
        f"{terms.amount(analysis, best)} with {subgroup_name(best)}, and {with_interval(worst)} with "
        f"{subgroup_name(worst)}. "
        + f"So do those of {names(others)}. " * bool(others)
        + "This is a lead to check in other data."
    )


def comparability(analysis: Estimates) -> str:
    """Say whether the arms are comparable in the covariates, as observed and after weighting."""
    balance = analysis.balance
    if balance.empty:
        return ""
    differed, remaining = (list(balance["covariate"][balance[key]]) for key in ("differed", "imbalanced"))
    if remaining:
        return (
            f"The arms are not comparable: they differ clearly in {names(remaining)}, even after weighting."
        )
    rest = ", though overlap is poor" if analysis.overlap_is_poor else ""
    if differed:
        return f"The arms differ clearly in {names(differed)}. Weighting leaves no clear difference{rest}."
    # Many small differences can add up to much confounding, so this does not call the arms comparable.
    return f"No single covariate differs clearly between the arms{rest}."
