"""Our results beside Table 2 of Zhao et al. (2022), and tests of that paper's three claims."""

from __future__ import annotations

from itertools import product

import numpy as np
import pandas as pd

from survite_bench.render.document import Block, Bullets, Details, Section
from survite_bench.render.palette import COLOURS, MARKERS
from survite_bench.render.table import Column, Table
from survite_bench.render.text import counted, fixed, joined, p_value, significant
from survite_bench.report import statistics, wording
from survite_bench.report.legend import Legend
from survite_bench.report.scores import ScoreArray, complete
from survite_bench.report.statistics import MINIMUM_UNITS
from survite_bench.studies.record import REFERENCES, ScenarioRecord

# Equations 18 and 19, in days.
TABLE_2 = {
    "cox": (375.33, 144.65),
    "aft": (342.71, 180.08),
    "rsf": (292.78, 127.29),
    "csa": (291.49, 80.34),
    "csa_dragonnet": (271.23, 73.24),
    "cdnepk": (264.59, 67.35),
}
CLAIMS = {
    "CSA beats the classical methods": ("csa", ("cox", "aft", "rsf")),
    "CSA-Dragonnet beats CSA": ("csa_dragonnet", ("csa",)),
    "CDNEPK beats CSA and CSA-Dragonnet": ("cdnepk", ("csa", "csa_dragonnet")),
}
POOLING_CAUTION = (
    "The claims are judged on each estimand apart, with a correction for three metrics. The leaderboard "
    "pools the estimands on one metric, so it can decide a pair that the claims leave open."
)
_HELD = ("none", "one", "two", "all")
_NETWORKS = ("csa", "csa_dragonnet", "cdnepk")
_METRICS = {
    "pehe": "Exact PEHE",
    "realised_pehe": "PEHE (eq. 18)",
    "realised_ate_error": "ATE error (eq. 19)",
}


def versions(scores: ScoreArray) -> dict[str, dict[str, str]]:
    """With faithful networks and with repaired ones, the row that stands for each of the paper's methods.

    Rows are found by plugin and preset. Of several, the one with the least tuning and fewest settings counts.
    """
    plain = [each for each in scores.manifest.methods if not (each.impose_prior or each.withhold_prior)]
    classical: dict[str, str] = {}
    found: dict[str, dict[str, str]] = {}
    for method in sorted(plain, key=lambda each: (each.tuning_trials, len(each.params))):
        if method.name in _NETWORKS:
            # Runs from before the repair recorded no definition of the mean.
            default = "repaired" if method.mean_definition else "default"
            version = "faithful" if method.params.get("preset") == "paper" else default
            found.setdefault(version, {}).setdefault(method.name, method.label)
        elif method.name in TABLE_2:
            classical.setdefault(method.name, method.label)
    ordered = sorted(found, key=lambda version: version != "faithful")
    return {version: classical | found[version] for version in ordered} or {"faithful": classical}


def why_untested(scores: ScoreArray) -> str:
    """Why no claim of the paper can be judged, or nothing if one can."""
    if not scores.finished:
        return "the run is unfinished"
    if scores.manifest.replicates < MINIMUM_UNITS:
        count = counted(scores.manifest.replicates, "replicate")
        return f"the run has {count}, and a claim takes {MINIMUM_UNITS}"
    return "the run lacks their methods" * comparisons(scores).empty


def comparisons(scores: ScoreArray) -> pd.DataFrame:
    """The claims' comparisons on each estimand and metric. Each version of the networks is one family."""
    logs = {metric: statistics.logarithm(complete(scores.values(metric))) for metric in _METRICS}
    claims, parts = scores.finished and scores.manifest.replicates >= MINIMUM_UNITS, []
    for version, labels in versions(scores).items():
        rows, ratios = [], []
        for (claim, (name, rivals)), (position, scenario) in product(
            CLAIMS.items(), enumerate(scores.manifest.scenarios)
        ):
            for metric, other in product(_METRICS, rivals):
                if name in labels and other in labels:
                    method, rival = labels[name], labels[other]
                    rows.append(
                        (claim, version, scenario.name, str(scenario.estimand), metric, method, rival)
                    )
                    ratios.append(
                        logs[metric][scores.row[method], position] - logs[metric][scores.row[rival], position]
                    )
        frame = pd.DataFrame(
            rows, columns=["claim", "networks", "scenario", "estimand", "metric", "method", "rival"]
        )
        parts.append(
            frame.join(
                statistics.compare(np.reshape(ratios, (-1, scores.manifest.replicates)), claims=claims)
            )
        )
    return pd.concat([part for part in parts if len(part)] or parts[:1], ignore_index=True).dropna(
        subset="ratio"
    )


def outcomes(scores: ScoreArray) -> pd.DataFrame:
    """A row for each claim, version and estimand. A claim holds only if all its comparisons do."""
    tests = comparisons(scores).groupby(["claim", "networks", "scenario", "metric"])["outcome"].agg(list)
    rows, untested = [], why_untested(scores)
    for claim, version, scenario in product(CLAIMS, versions(scores), scores.manifest.scenarios):
        row = {"claim": claim, "networks": version, "estimand": _estimand(scenario)}
        for metric in _METRICS:
            found = tests.get((claim, version, scenario.name, metric), [])
            if "worse" in found:
                row[metric] = "contradicted"
            elif len(found) < len(CLAIMS[claim][1]) or untested:
                row[metric] = "not tested"
            else:
                row[metric] = "undecided" if "undecided" in found else "holds"
        rows.append(row)
    return pd.DataFrame(rows)


def _estimand(scenario: ScenarioRecord) -> str:
    return "mean" if scenario.estimand.kind == "mean" else str(scenario.estimand)


def answer(scores: ScoreArray) -> list[str]:
    """How many claims hold, then a sentence for each, judged by the exact PEHE. Nothing if none is tested."""
    if why_untested(scores):
        return []
    judged, sentences = outcomes(scores), []
    for claim, rows in judged.groupby("claim", sort=False):
        parts = []
        for version, part in rows.groupby("networks", sort=False):
            found = [
                f"{outcome} on {'both' if len(same) == len(part) == 2 else joined(list(same['estimand']))}"
                for outcome, same in part.groupby("pehe", sort=False)
            ]
            parts.append(f"{version.capitalize()}: {', '.join(found)}.")
        sentences.append(f"{claim}? {' '.join(parts)}")
    held = (judged["pehe"] == "holds").groupby([judged["networks"], judged["claim"]], sort=False).all()
    (version, count), *others = held.groupby(level=0, sort=False).sum().items()
    opening = f"By exact PEHE, {_HELD[count]} of the paper's three claims {'hold' if count > 1 else 'holds'}"
    rest = "".join(f" With {name} ones, {_HELD[n]} {'do' if n > 1 else 'does'}." for name, n in others)
    return [f"{opening} throughout with {version} networks.{rest}", *sentences]


def main_figure(scores: ScoreArray) -> list[Block]:
    """Each claim's ratio of exact PEHE against its strongest rival."""
    from survite_bench.render import style
    from survite_bench.report import figures

    tests = comparisons(scores).query("metric == 'pehe'")
    if tests.empty:
        return []
    worst = tests.loc[tests.groupby(["claim", "networks", "scenario"], sort=False)["ratio"].idxmax()]
    worst = worst.sort_values("claim", key=lambda claims: claims.map(list(CLAIMS).index), kind="stable")
    short, shown = {each.name: _estimand(each) for each in scores.manifest.scenarios}, list(versions(scores))
    rows = []
    for claim, part in worst.groupby("claim", sort=False):
        rows.append(
            {
                "label": claim,
                "value": np.nan,
                "low": np.nan,
                "high": np.nan,
                "look": {"color": "none", "marker": "o"},
            }
        )
        for row in part.to_dict("records"):
            look = {
                "color": COLOURS[shown.index(row["networks"])],
                "marker": MARKERS[shown.index(row["networks"])],
            }
            look |= {"markerfacecolor": "white"} if row["outcome"] == "undecided" else {}
            rows.append(
                row
                | {
                    "label": f"{row['networks']}, {short[row['scenario']]}",
                    "value": row["ratio"],
                    "look": look,
                }
            )
    with style.styled():
        figure, axes = figures.dots(
            pd.DataFrame(rows), "Ratio of exact PEHE (below 1 favours the claim)", 1, logarithmic=True
        )
        for label in axes.get_yticklabels():
            label.set_fontweight("bold" if label.get_text() in CLAIMS else "normal")
    caption = (
        "Each claim's method against its strongest rival, with 95% intervals. A hollow point is undecided "
        "once all the tests are corrected for. Faithful networks have the paper's losses and settings, and "
        "repaired ones have this package's defaults."
    )
    return [style.picture(figure, "main", "The paper's three claims", caption)]


def section(scores: ScoreArray, legend: Legend) -> Section:
    """The claims, the published table beside ours, and why the numbers differ."""
    claims = outcomes(scores)
    claims["case"] = claims["networks"] + ", " + claims["estimand"]
    columns = [Column.text("claim", "Claim"), Column.text("case", "Networks, estimand")]
    columns += [Column.text(metric, title) for metric, title in _METRICS.items()]
    note = (
        "A claim holds if each of its comparisons is decided in its favour, and is contradicted if any is "
        'decided against it. Faithful networks have preset = "paper". Exact PEHE is scored against the true '
        "conditional effect; equations 18 and 19 are the paper's scores, against realised differences."
    )
    blocks: list[Block] = [Table("paper-claims", "The paper's three claims", claims, columns, note)]

    tests = comparisons(scores)
    columns = [legend.column(), legend.column("rival", "Rival"), Column.text("estimand", "Estimand")]
    columns += [Column("metric", "Metric", _METRICS.__getitem__, numeric=False)]
    columns += [Column("ratio", "Ratio (95% interval)", wording.ratio, ("low", "high"))]
    if not why_untested(scores):
        columns += [Column("p_adjusted", "Holm p", p_value), Column.text("outcome", "Outcome")]
    note = "Paired by replicate. Any p-values are corrected within each version of the networks."
    table = legend.table("paper-comparisons", "The comparisons behind the claims", tests, columns, note)
    blocks += [Details("The comparisons behind the claims", [table])] if len(tests) else []
    blocks += [_beside_published(scores, legend, position) for position in range(len(scores.scenarios))]
    blocks += [
        "The absolute values cannot be expected to match the published ones:",
        Bullets(_reasons(scores)),
    ]
    return Section("The paper's claims", blocks)


def _beside_published(scores: ScoreArray, legend: Legend, position: int) -> Table:
    estimand = scores.manifest.scenarios[position].estimand
    frame = pd.DataFrame(index=pd.Index(scores.rows, name="method"))
    for metric in _METRICS:
        estimate = statistics.arithmetic(complete(scores.values(metric))[:, position])
        frame[metric], frame[f"{metric}_low"], frame[f"{metric}_high"] = estimate
    # The published figures stand beside the faithful rows, or alone if the run lacks the method.
    labels = next(iter(versions(scores).values()))
    theirs = {labels.get(name, name): figures for name, figures in TABLE_2.items()}
    published = pd.DataFrame.from_dict(
        theirs, orient="index", columns=["published_pehe", "published_ate_error"]
    )
    order = list(dict.fromkeys([*theirs, *scores.methods, *REFERENCES]))
    frame = published.join(frame, how="outer").loc[order].rename_axis("method").reset_index()
    ours = {
        key: Column(key, f"Our {title}".replace("Exact", "exact"), fixed(1), (f"{key}_low", f"{key}_high"))
        for key, title in _METRICS.items()
    }
    columns = [
        legend.column(),
        Column("published_pehe", "Published PEHE", fixed(2), missing=""),
        ours["realised_pehe"],
        Column("published_ate_error", "Published ATE error", fixed(2), missing=""),
        ours["realised_ate_error"],
        ours["pehe"],
    ]
    note = "In days. Ours are means over replicates, with 95% intervals; n/a marks a method that lacks cells."
    if estimand.kind == "mean":
        note += (
            " Follow-up ends while many patients are alive, so each method's definition of the mean matters."
        )
    else:
        note += " The published columns are for the unrestricted mean, so compare only their order."
    name = f"paper-table-2-{position + 1}-{estimand.kind}"
    return legend.table(name, f"Table 2 of Zhao et al. (2022) beside ours: {estimand}", frame, columns, note)


def _reasons(scores: ScoreArray) -> list[str]:
    errors = statistics.average(scores.values("realised_pehe"))[
        [scores.row["oracle"], scores.row["constant"]]
    ]
    floors = [
        f"{significant(oracle)} against the constant's {significant(constant)} on {each.estimand}"
        for each, oracle, constant in zip(scores.manifest.scenarios, *errors, strict=True)
        if not np.isnan(oracle)
    ]
    return [
        "The paper gives none of its generator's constants, and no code. Ours are those of Chapfuwa et al. "
        "(2021), whose design it follows, so the times and effects are not the paper's own.",
        "Equation 18 compares predictions with one random draw of each patient's two survival times, so no "
        "method can expect to do better than the oracle."
        + f" Here it scores {joined(floors)}."
        * bool(floors),
        "The paper reports one value for each method, with no interval. Each of our replicates draws new "
        "outcomes, a new split and a new initialisation.",
        "The faithful networks minimise an absolute error, so they predict in effect a median. On "
        "RMST(1000), even perfect medians would score an exact PEHE of about 25 days.",
    ]
