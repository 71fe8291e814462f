"""The report's sections on the patients and on the average effect."""

from typing import Any

import numpy as np
import pandas as pd

from survite_bench.analysis import findings, terms
from survite_bench.analysis.baseline import LEAST_IN_LEVEL, MOST_LEVELS
from survite_bench.analysis.estimates import Estimates
from survite_bench.analysis.page import figures
from survite_bench.analysis.page.common import INTERVAL, effect_table
from survite_bench.analysis.terms import effect_label
from survite_bench.analysis.unadjusted import ArmCurve, by_event
from survite_bench.core.data import ARMS
from survite_bench.render.document import Block, Details
from survite_bench.render.table import Column, Table
from survite_bench.render.text import fixed, percent, significant, whole

_LONG_TABLE = 60


def average(analysis: Estimates) -> list[Block]:
    """Show the average effect on each event, the arms' curves, their medians and the hazard ratio."""
    patients, name, rising = analysis.patients, terms.curve_name(analysis), terms.counts_events(analysis)
    estimates = pd.DataFrame(
        [
            {"estimate": "Adjusted (doubly robust)", **analysis.average.as_row("effect")},
            {"estimate": f"Unadjusted ({name})", **analysis.raw_difference.as_row("effect")},
            {
                "estimate": "Mean of the patients' predicted effects",
                "effect": analysis.effects["effect"].mean(),
            },
        ]
    )
    curves = {
        f"Share who have had {terms.EVENTS[event]}" if rising else f"Share {terms.state(analysis)}": [
            ArmCurve.of(data, arm, analysis.sampling) for arm in (0, 1)
        ]
        for event, data in by_event(patients.data).items()
    }
    time = f"Time{'' if patients.landmark is None else ' since the landmark'} ({terms.time_unit(analysis)})"
    when = "" if patients.landmark is None else " by the landmark"
    return [
        f"The effect compares what would happen if everyone were treated{when}, and if nobody were.",
        effect_table(
            analysis,
            "average",
            "The average effect",
            estimates,
            [
                Column.text("estimate", "Estimate"),
                Column("effect", effect_label(analysis), interval=INTERVAL),
            ],
            "The adjusted estimate joins models of the outcome, of who was treated and of censoring. It "
            "depends on neither the chosen method nor the prior rules.",
        ),
        *_events(analysis),
        figures.picture(
            figures.arm_curves(curves, rising, patients.arms, analysis.estimand.truncation_time, time),
            "survival",
            f"{name} curves",
            "Not adjusted for covariates. Bands are pointwise 95% intervals, and the dotted line marks the "
            "horizon.",
        ),
        _arms(analysis, next(iter(curves.values()))),
        Table(
            "hazard-ratio",
            f"The {'cause-specific ' * analysis.estimand.competing}hazard ratio of treated to control",
            findings.hazard_ratios(analysis).assign(interval="95% confidence"),
            [Column.text("estimate", "Estimate"), Column("hazard_ratio", "Hazard ratio", interval=INTERVAL)],
            "Brackets are 95% confidence intervals. Each is from a Cox model of the arm alone, over all of "
            "follow-up. Below 1 means that treatment lowers the rate of the event among those still at risk. "
            "One ratio describes the curves well only if the hazards are proportional. The adjusted one "
            "aims at what a randomised trial of these patients would give. Unlike the adjusted effect above, "
            "it does not correct for who was lost to follow-up.",
        ),
    ]


def _events(analysis: Estimates) -> list[Block]:
    if analysis.by_event.empty:
        return []
    columns = [
        Column("event", "Effect on", lambda event: terms.EVENTS[event].capitalize(), numeric=False),
        Column("effect", effect_label(analysis, "Adjusted"), interval=INTERVAL),
        Column("raw_difference", effect_label(analysis, "Unadjusted"), interval=("raw_low", "raw_high")),
    ]
    note = (
        "The other rows are the fall in the same measure for their own events. Each is a total effect: it "
        "includes whatever treatment does by changing who has the other event first."
    )
    if analysis.patients.good_event:
        note += " Either event joins a good outcome and a bad one, so its sign says nothing of benefit."
    return [effect_table(analysis, "events", "The effect on each event", analysis.by_event, columns, note)]


def _arms(analysis: Estimates, curves: list[ArmCurve]) -> Table:
    horizon, unit = analysis.estimand.truncation_time, terms.time_unit(analysis)
    value = terms.curve_name(analysis).lower().replace("-", "_")
    names = terms.arm_names(analysis.patients.arms)
    # As in the caution on the horizon: a trial of 365 days reaches 12 months.
    reached = 0.99 * min(horizon, analysis.patients.data.time.max())
    rows = [
        {"arm": name, "patients": len(curve.time), "all_events": curve.event.sum()}
        | {"events": np.sum(curve.event & (curve.time <= horizon)), "followed": np.sum(curve.time >= reached)}
        | estimate.as_row(value)
        | ({"competing_events": curve.competing.sum()} if analysis.estimand.competing else curve.median())
        for name, curve, estimate in zip(names, curves, analysis.unadjusted, strict=True)
    ]
    measures = {
        "Patients": ["patients"],
        "Events": ["all_events"],
        "Competing events": ["competing_events"],
        "Events by the horizon": ["events"],
        "Followed to the horizon": ["followed"],
        terms.outcome(analysis).removeprefix("the ").capitalize().replace("rmst", "RMST"): [value, *INTERVAL],
        f"Median time to the event ({unit})": ["median", "median_low", "median_high"],
    }

    def cell(values: list[Any]) -> str:
        texts = ["NR" if np.isnan(each) else significant(each) for each in values]
        return whole(values[0]) if len(values) == 1 else "{} ({} to {})".format(*texts)

    layout = [
        (title, *(cell([row[key] for key in keys]) for row in rows))
        for title, keys in measures.items()
        if keys[0] in rows[0]
    ]
    units = {"unit": terms.effect_unit(analysis), "median_unit": unit, "horizon": terms.horizon(analysis)}
    return Table(
        "arms",
        "The two arms, without adjustment",
        pd.DataFrame(rows).assign(**units, interval="95% confidence"),
        [Column.text("measure", "Measure"), *map(Column.text, ARMS, names)],
        f"The horizon is {terms.horizon(analysis)}, and a patient within 1% of it counts as followed to it. "
        "Brackets are 95% confidence intervals." + " NR is not reached." * ("NR" in "".join(layout[-1][1:])),
        layout=pd.DataFrame(layout, columns=["measure", *ARMS]),
    )


def baseline(analysis: Estimates) -> list[Block]:
    """Show the covariates by arm."""
    if analysis.baseline.empty:
        return []
    frame = analysis.baseline.copy()
    measured = frame["covariate"].map(analysis.balance.set_index("covariate")["before"])
    frame["standardised_difference"] = frame["standardised_difference"].fillna(measured)

    def number(value: float) -> str:
        # Years have no separator of thousands.
        return f"{value:z.0f}" if value % 1 == 0 else significant(value)

    def cell(row: dict[str, float], arm: str) -> str:
        if not np.isnan(row[f"{arm}_count"]):
            return f"{whole(row[f'{arm}_count'])} ({percent(row[f'{arm}_share'])})"
        quartiles = [row[f"{arm}_{key}"] for key in ("median", "q1", "q3")]
        return "n/a" if np.isnan(quartiles[0]) else "{} ({} to {})".format(*map(number, quartiles))

    rows = frame.to_dict("records")
    layout = pd.DataFrame(
        {
            "covariate": [
                f"{row['covariate']}: {row['level']}" if row["level"] else row["covariate"] for row in rows
            ]
        }
        | {arm: [cell(row, arm) for row in rows] for arm in ARMS}
        | {"difference": frame["standardised_difference"]}
    )
    names, sizes = terms.arm_names(analysis.patients.arms), np.bincount(analysis.patients.data.treatment)
    table = Table(
        "baseline",
        "Baseline characteristics by arm",
        frame,
        [
            Column.text("covariate", "Covariate"),
            *(
                Column.text(arm, f"{name}, n = {size:,}")
                for arm, name, size in zip(ARMS, names, sizes, strict=True)
            ),
            Column("difference", "SMD", fixed(2)),
        ],
        "Cells are the median (quartiles), or the number (share of the arm). SMD is the absolute "
        f"standardised difference between the arms. Labels with under {LEAST_IN_LEVEL} "
        f"patients, and any beyond the commonest {MOST_LEVELS}, are pooled as other.",
        layout=layout,
    )
    return [
        table
        if len(frame) <= _LONG_TABLE
        else Details(f"All {len(analysis.patients.covariates):,} covariates", [table])
    ]
