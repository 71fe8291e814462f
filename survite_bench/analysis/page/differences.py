"""The report's sections on how the effect differs between patients."""

import numpy as np
import pandas as pd

from survite_bench.analysis import terms
from survite_bench.analysis.estimates import Estimates
from survite_bench.analysis.evidence import LEAST_EVENTS, LEAST_IN_ARM
from survite_bench.analysis.modifiers import LEAST_IN_BOX
from survite_bench.analysis.page import figures
from survite_bench.analysis.page.common import INTERVAL, SHOWN, effect_table
from survite_bench.analysis.terms import effect_label
from survite_bench.competing import ADAPTERS
from survite_bench.render.document import Block, Details
from survite_bench.render.table import Column
from survite_bench.render.text import p_value, percent, significant, whole

_FOREST_COVARIATES = 12
_QUARTERS = ("Lowest quarter", "Second quarter", "Third quarter", "Highest quarter")
_HALVES = ("Lower half", "Upper half")


def subgroups(analysis: Estimates) -> list[Block]:
    """Show the forest plot of the effect in subgroups, and its table."""
    table = analysis.subgroups
    lacking = [name for name in analysis.patients.covariates if name not in set(table["covariate"])]
    absent = [
        f"Not shown: {terms.names(lacking)}. A covariate needs two subgroups that each have {LEAST_IN_ARM} "
        f"patients in each arm and {LEAST_EVENTS} events."
    ] * bool(lacking)
    if table.empty:
        return [*absent]
    tests = table.groupby("covariate", sort=False)["p_value"].first()
    drawn = table[table["covariate"].isin(tests.nsmallest(_FOREST_COVARIATES).index)]
    chosen = (
        f" Of {len(tests):,} covariates, the {_FOREST_COVARIATES} with the smallest p are drawn."
        if len(drawn) < len(table)
        else ""
    )
    note = (
        "A measurement is split near its median. p tests whether a covariate's subgroups differ, and is "
        "corrected for the number of covariates by Holm's method. Very small subgroups are left out."
    )
    columns = [
        Column.text("name", "Subgroup"),
        Column("observed", effect_label(analysis), interval=INTERVAL),
        Column("adjusted_p_value", "p", p_value),
        Column("control", "Controls", whole),
        Column("treated", "Treated", whole),
    ]
    named = table.assign(name=table.apply(terms.subgroup_name, axis=1))
    return [
        figures.picture(
            figures.forest_plot(drawn, analysis.average, effect_label(analysis)),
            "subgroups",
            "The effect in subgroups",
            f"Doubly robust estimates with 95% intervals. The dotted line marks the average. {note}{chosen}",
        ),
        Details(
            "As a table",
            [effect_table(analysis, "subgroups", "The effect in subgroups", table, columns, note, named)],
        ),
        *absent,
    ]


def differences(analysis: Estimates) -> list[Block]:
    """Show the spread of the patients' effects, and the test of whether it is real."""
    if not analysis.patients.covariates:
        return []
    effects, label = analysis.effects, effect_label(analysis)
    low, high = map(significant, np.quantile(effects["effect"], [0.1, 0.9]))
    about = f": {line[0].lower()}{line[1:]}" if (line := analysis.descriptions[analysis.method]) else ""
    adapted = f" Here it is {ADAPTERS[analysis.adapter]}." if analysis.adapter not in ("", "native") else ""
    spread = (
        f"One model, fitted on the whole cohort, predicts each patient's effect from their covariates. It is "
        f"{analysis.method}{about}.{adapted} The middle 80% of its predictions run from {low} to {high}, and "
        f"{np.sum(effects['effect'] > 0):,} of {len(effects):,} are positive. "
    )
    if "low" in effects:
        spread += (
            f"The 95% interval is above zero for {np.sum(effects['low'] > 0):,} patients, and below zero "
            f"for {np.sum(effects['high'] < 0):,}."
        )
    else:
        spread += "It gives no intervals for patients."
    histogram = figures.picture(
        figures.effect_histogram(effects["effect"].to_numpy(), analysis.average_effect, label),
        "effects",
        "Predicted effects",
        "The dotted line marks the average effect.",
    )
    if analysis.groups.empty:
        return [spread, histogram, "Too few patients could be ranked to test whether this spread is real."]
    parts = pd.concat([analysis.groups, analysis.halves], ignore_index=True)
    names = [
        *(_QUARTERS[each - 1] for each in analysis.groups["group"]),
        *(_HALVES[each - 1] for each in analysis.halves["group"]),
    ]
    return [
        spread,
        "Any model gives some spread, so the question is whether patients who are ranked higher really gain "
        "more. To test that, the cohort is dealt at random into folds, and each fold but the first is ranked "
        f"by a fit on the earlier folds alone. The test finds {analysis.strength} evidence that the effect "
        f"rises with the rank (one-sided {terms.evidence(analysis.heterogeneity_p_value)}).",
        histogram,
        figures.picture(
            figures.quarters(analysis.groups, analysis.average_effect, label),
            "quarters",
            "Predicted and observed effects",
            "If the differences are real, the observed effects tend to rise from left to right. Bars are 95% "
            "intervals, and the dotted line marks the average effect.",
        ),
        effect_table(
            analysis,
            "groups",
            "Effects along the held-out ranking",
            parts.assign(part=names),
            [
                Column.text("part", "Ranked in the"),
                Column("observed", effect_label(analysis, "Observed"), interval=INTERVAL),
                Column("predicted", effect_label(analysis, "Predicted")),
                Column("patients", "Patients", whole),
            ],
            "Observed is doubly robust, and predicted is the mean of these patients' effects in effects.csv. "
            "Effects can differ with baseline risk even if the hazard ratio is the same for all.",
        ),
    ]


def key_covariates(analysis: Estimates) -> list[Block]:
    """Show which covariates the predicted effects depend on."""
    if not analysis.patients.covariates:
        return []
    if not analysis.key_covariates:
        return ["The lasso found no covariate on which the predicted effects depend."]
    doubt = "" if analysis.differences_are_real else " As the differences may be noise, so may this ranking."
    selected = analysis.lasso[analysis.lasso["importance"] > 0]
    rest = f" The first {SHOWN} of {len(selected):,} are shown." if len(selected) > SHOWN else ""
    blocks: list[Block] = [
        f"The predicted effects depend most on {terms.names(analysis.key_covariates)}. This describes the "
        f"model's predictions, not causes, and correlated covariates stand in for each other.{doubt}"
    ]
    if len(analysis.boxes):
        blocks.append(
            figures.picture(
                figures.box_plots(analysis.boxes, effect_label(analysis)),
                "key-covariates",
                "Predicted effects by key covariate",
                "Boxes show the median and quartiles, and whiskers the 5th and 95th percentiles. A band "
                f"includes its upper end. Bands with fewer than {LEAST_IN_BOX} patients are not drawn.",
            )
        )
    columns = [
        Column.text("term", "Covariate"),
        Column("importance", effect_label(analysis, "Importance")),
        Column(
            "coefficient", effect_label(analysis, "Change per standard deviation"), missing="several levels"
        ),
    ]
    note = (
        "A cross-validated lasso of the predicted effects on the standardised covariates (equation 22 of "
        f"Zhao et al. 2022) explains {percent(analysis.lasso_explained)} of their variance. Importance is "
        f"the standard deviation of a covariate's part of that fit.{rest}"
    )
    return [
        *blocks,
        effect_table(
            analysis, "lasso", "Covariates that the lasso kept", selected.head(SHOWN), columns, note
        ),
    ]
