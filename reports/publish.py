"""Run the published studies, and keep their scores and reports: ``make reports``.

Each study's scores go into the package, compressed, and its ``report.md`` here. A row is fitted only if the
published study lacks it, or has another version of it. Stored cells under ``runs/published`` are reused, so
an interrupted run resumes. Name studies to publish only those, and add ``--afresh`` to fit every row again.
"""

import shutil
import sys
from pathlib import Path

import survite_bench as sb
from survite_bench.runner.folder import publish
from survite_bench.runner.store import Store
from survite_bench.studies.builtin import PUBLISHED, STUDIES, titled

REPORTS = Path("reports")
# These rows are in the repository's methods/, and need R or other packages, so no study file names them.
DROP_INS = {
    "arena": ["grf_csf", "bart_aft", "survival_boost", "deephit"],
    "competing": ["survival_boost", "deephit"],
}
WITH_PREDICTIONS = ("arena", "development", "selection", "competing")


def write_report(name: str) -> None:
    """Write a study's report from its published scores. Only the arena's page is kept, as pages are large."""
    result = sb.load(f"published:{name}")
    shutil.rmtree(REPORTS / name, ignore_errors=True)
    result.write(REPORTS / name, markdown_only=True)
    if name == "arena":
        (REPORTS / name / "index.html").write_bytes(result.html().encode())


def publish_rows(name: str, part: str, **options: object) -> None:
    """Fit some of a study's rows and publish them, unless a method could not run on this machine."""
    folder = Path("runs", "published", f"{name}-{part}")
    record = sb.run(name, folder, **options).record
    if fitted := [row.label for row in record.manifest.methods if not row.borrowed]:
        scores = record.scores[record.scores["method"].isin(fitted)]
        if not (scores["status"] == "ok").groupby(scores["method"]).any().all():
            sys.exit(f"The {part} rows of {name} were not published, because a method could not run.")
        publish(folder, PUBLISHED / name, predictions=name in WITH_PREDICTIONS)


def publish_study(name: str, afresh: bool) -> None:
    """Bring a study's published scores and its report up to date."""
    before = Store(PUBLISHED / name).manifest()
    is_new = afresh or before is None or before.title != titled(name)
    # Selectors must all choose among the same fits, so a new version of one candidate refits the study.
    is_new = is_new or any(sb.make_method(row.name).version != row.version for row in before.candidates)
    publish_rows(name, "built-in", against=None if is_new else "published")
    versions = {row.label: row.version for row in Store(PUBLISHED / name).read_manifest().methods}
    if outdated := [
        row for row in DROP_INS.get(name, ()) if versions.get(row) != sb.make_method(row).version
    ]:
        publish_rows(name, "drop-ins", against="published", methods=outdated)
    write_report(name)


if __name__ == "__main__":
    names = [word for word in sys.argv[1:] if word != "--afresh"]
    for name in names or [name for name in STUDIES if name != "quick"]:
        publish_study(name, afresh="--afresh" in sys.argv)
