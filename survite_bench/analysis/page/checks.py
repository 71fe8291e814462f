"""The report's sections that check the arms, the methods and the prior rules."""

import numpy as np

from survite_bench.analysis import findings, terms
from survite_bench.analysis.estimates import Estimates
from survite_bench.analysis.evidence import LEAST_EVENTS, LEAST_IN_ARM
from survite_bench.analysis.page import figures
from survite_bench.analysis.page.common import INTERVAL, SHOWN, effect_table
from survite_bench.analysis.terms import effect_label
from survite_bench.render.document import Block, Bullets, Details
from survite_bench.render.table import Column, Table
from survite_bench.render.text import counted, fixed, percent, significant, whole

_VERDICTS = {
    "too few to check": "who are too few to check it",
    "not contradicted": "whose outcomes neither confirm nor contradict it",
    "supported": "whose outcomes support it",
    "contradicted": "whose outcomes contradict it",
}


def comparability(analysis: Estimates) -> list[Block]:
    """Show the overlap of the propensities, and the covariates' balance."""
    if analysis.balance.empty:
        return []
    overlap, balance, treatment = analysis.overlap, analysis.balance, analysis.patients.data.treatment
    low, high = (significant(bound, 2) for bound in overlap["bounds"])
    propensity = analysis.effects["propensity"].to_numpy()
    blocks: list[Block] = [
        findings.comparability(analysis),
        f"For {percent(overlap['share_outside'])} of patients the chance of treatment is outside {low} to "
        f"{high}, which leaves under a quarter of the usual chance of one of the treatments. After "
        f"weighting, the {whole(treatment.sum())} treated patients carry the information of "
        f"{whole(overlap['effective_treated'])}, and the {whole((1 - treatment).sum())} controls that of "
        f"{whole(overlap['effective_control'])}.",
        figures.picture(
            figures.propensities(propensity, treatment, analysis.patients.arms, overlap["bounds"]),
            "overlap",
            "Overlap",
            "The dotted lines mark those bounds. Where only one arm has patients, effects are extrapolated.",
        ),
    ]
    worst = balance.loc[balance[["before", "after"]].max(axis=1).nlargest(SHOWN).index.sort_values()]
    shown = f" The {SHOWN} least balanced covariates are drawn." if len(balance) > SHOWN else ""
    note = (
        "Absolute differences between the arms' means, in pooled standard deviations. One is clear if it is "
        "over 0.1 and also larger than chance would give. A covariate of labels shows its worst level."
    )
    columns = [
        Column.text("covariate", "Covariate"),
        Column("after", "After weighting", fixed(2)),
        Column("before", "As observed", fixed(2)),
        Column.text("clear", "Clear difference"),
    ]
    clear = np.select([balance["imbalanced"], balance["differed"]], ["after weighting", "as observed"], "")
    table = Table(
        "balance", "Standardised differences", balance, columns, note, layout=balance.assign(clear=clear)
    )
    return [
        *blocks,
        figures.picture(
            figures.balance_plot(worst),
            "balance",
            "Covariate balance",
            note + shown,
        ),
        Details("Every covariate", [table]),
    ]


def methods(analysis: Estimates) -> list[Block]:
    """Show each method's held-out fit."""
    if not analysis.patients.covariates:
        return []
    table = analysis.comparison
    return [
        "Are a method's figures for individuals more accurate than the average effect for everyone? No "
        "cohort shows its true effects, but patients who were held out of a fit give an estimate of how far "
        "its squared error falls. That is its gain, and higher is better.",
        effect_table(
            analysis,
            "methods",
            "Held-out gain over one effect for everyone",
            table.assign(gain_unit=f"{terms.effect_unit(analysis)} squared"),
            [
                Column.text("method", "Method"),
                Column.text("verdict", "Against the average"),
                Column("gain", f"Gain ({terms.effect_unit(analysis)} squared)", interval=INTERVAL),
                Column("mean_effect", effect_label(analysis, "Mean effect")),
                Column("spread", "Standard deviation"),
            ],
            "Means and standard deviations are of held-out predictions. The intervals treat the fitted "
            "models as fixed, and are approximate. Choosing the top method here and then quoting its test "
            "overstates the evidence.",
        ),
        Bullets([f"{name}: {line}." for name, line in analysis.descriptions.items() if line]),
        # A traceback may quote a patient's values, so it stays out of the page.
        *(f"{name} gave no result. The reason is in summary.json." for name in analysis.failures),
    ]


def rules(analysis: Estimates) -> list[Block]:
    """Show each prior rule's conditions, and what the data say of it."""
    if analysis.rules.empty:
        return []
    use = "cannot learn from rules, so its effects were set to 0 where they broke one"
    return [
        f"{analysis.method} {use if analysis.rules_imposed else 'was given the rules to learn from'}. The "
        "observed effects below do not use the rules, and so can check them.",
        Bullets(
            [
                f"Rule {row['rule']} expects {row['effect'].replace('_', ' ')} where {row['conditions']}"
                f"{' (' + row['source'] + ')' if row['source'] else ''}. It covers "
                f"{counted(row['patients'], 'patient')}, {_VERDICTS[row['verdict']]}."
                for row in analysis.rules.to_dict("records")
            ]
        ),
        effect_table(
            analysis,
            "rules",
            "Each rule against the data",
            analysis.rules,
            [
                Column.text("rule", "Rule"),
                Column.text("verdict", "Verdict"),
                Column("observed", effect_label(analysis, "Observed"), interval=INTERVAL),
                Column("effect", "Expects", lambda effect: effect.replace("_", " "), numeric=False),
                Column("patients", "Patients", whole),
                Column("treated", "Treated", whole),
                Column.text("conditions", "Covers patients with"),
            ],
            f"A check needs {LEAST_IN_ARM} covered patients in each arm and {LEAST_EVENTS} events. It tests "
            "the group's average at the 5% level. A wide interval that includes 0 confirms nothing.",
        ),
    ]
