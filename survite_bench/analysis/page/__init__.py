"""A cohort's report. It holds summaries of groups, and no patient's row."""

from functools import partial

from survite_bench import __version__
from survite_bench.analysis import cautions, findings, terms
from survite_bench.analysis.estimates import Estimates
from survite_bench.analysis.page import average, checks, differences
from survite_bench.processes.team import Team
from survite_bench.render.document import Banner, Block, Bullets, Details, Document, Files, Findings, Section
from survite_bench.render.text import counted

_SECTIONS = {
    "Average effect": average.average,
    "Patients": average.baseline,
    "Subgroups": differences.subgroups,
    "Do patients differ?": differences.differences,
    "Key covariates": differences.key_covariates,
    "Are the arms comparable?": checks.comparability,
    "Methods compared": checks.methods,
    "Prior rules": checks.rules,
}
_ASSUMPTIONS = (
    "No hidden confounding. Among patients with the same covariates, who was treated had nothing to do "
    "with prognosis. Randomisation ensures this. In other cohorts the data cannot test it, and no "
    "interval here allows for it.",
    "Baseline covariates. Each was known before treatment began. Adjusting for a later measurement or a "
    "later treatment biases the effect.",
    "One starting point. Time runs from the moment when treatment was decided. If patients had to survive "
    "to be treated, treatment looks better than it is.",
    "Overlap. Every kind of patient could have had either treatment.",
    "Uninformative censoring. Given the covariates and the arm, patients who were lost had the same outlook "
    "as those who stayed.",
    "Independent patients, or independent clusters if a cluster column was given. One patient's treatment "
    "does not affect another.",
    "Missing covariates. The models are told which values are missing. If treatment depended on a value that "
    "the table lacks, some confounding remains.",
    "A patient's effect is the average for patients like them, not a promise to that patient. These are "
    "research estimates, and no basis for a clinical decision without outside validation.",
)


def page(analysis: Estimates, team: Team) -> Document:
    """Build the whole report."""
    tasks = {title: team.add(partial(build, analysis)) for title, build in _SECTIONS.items()}
    patients, data = analysis.patients, analysis.patients.data
    subtitle = [
        analysis.source,
        counted(len(data), "patient"),
        f"{data.treatment.sum():,} treated",
        counted(int(data.event.sum()), "event"),
    ]
    opening: list[Block] = [
        Findings(findings.answer(analysis)),
        *map(Banner, cautions.about_average(analysis)),
        Bullets(findings.results(analysis)),
        *map(Banner, cautions.about_the_rest(analysis)),
        "What this rests on:",
        Bullets(findings.basis(analysis)),
    ]
    is_survival = terms.state(analysis) == "alive" and not terms.counts_events(analysis)
    ending = "survival" if is_survival else f"time to the event in {patients.roles['event']}"
    return Document(
        f"The effect of {patients.roles['treatment']} on {ending}",
        " · ".join(filter(None, subtitle)),
        [
            Section("Findings", opening),
            *(Section(title, team.result(task)) for title, task in tasks.items()),
            Section("Each patient's effect", _files(analysis)),
            Section("Assumptions", [Bullets(_ASSUMPTIONS)]),
            Section("What was done to the data", _handling(analysis)),
        ],
    )


def _files(analysis: Estimates) -> list[Block]:
    paths = {"effects.csv": "A row for each patient", "summary.json": "The findings, for programs"}
    if analysis.predictions is not None:
        paths["predictions.csv"] = "The new patients' effects, from the same fit"
    meanings = {
        "row": "the patient's row in the input.",
        "effect": f"the predicted gain for patients like this one. {terms.contrast(analysis)}",
        "low": "the lower end of that effect's 95% interval.",
        "high": "its upper end.",
        "prior": "what the prior rules say of the patient, if anything.",
        "propensity": "the chance of being treated, given the covariates.",
        "score": "the doubly robust score. One is mostly noise, but their mean estimates the effect in a "
        "group that was chosen without its outcomes: by covariates or held_out_quarter, and not by effect.",
        "fold": "the part of the cohort that was held out with the patient, for the checks alone.",
        "held_out_quarter": "where a fit on the earlier folds ranked the patient, from 1 (lowest) to 4, for "
        "the test of whether patients differ. To find who is predicted to gain most, sort by effect.",
    }
    ours = analysis.effects.columns[: -len(analysis.patients.table.columns)]
    return [
        Files(paths),
        "effects.csv has these columns and then the input's own, so it needs the same care as the input.",
        Bullets([f"{name}: {meanings[name]}" for name in ours]),
    ]


def _handling(analysis: Estimates) -> list[Block]:
    return [
        Bullets(analysis.notes or ["Every value was used as given."]),
        Details("The covariates", [", ".join(analysis.patients.covariates) or "None."]),
        Details("The columns left out", [", ".join(analysis.patients.choice.unused) or "None."]),
        f"survite-bench {__version__}, with {analysis.folds} folds and seed {analysis.seed}.",
    ]
