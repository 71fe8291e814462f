"""Run the published studies, and keep their scores and reports: ``make reports``.

Each study's scores go into the package, compressed, and its ``report.md`` here. Stored cells under
``runs/published`` are reused, so an interrupted run resumes. Name studies to publish only those.
"""

import shutil
import sys
from pathlib import Path

import survite_bench as sb
from survite_bench.runner.publish import publish
from survite_bench.studies.builtin import PUBLISHED, STUDIES
from survite_bench.studies.study import load_study

REPORTS = Path("reports")
# These drop-ins need R and a clone, so the study's own file cannot name them.
IN_R = {"arena": ["grf_csf", "bart_aft"]}


def write_report(name: str) -> None:
    """Write a study's report from its published scores. Only the arena's page is kept, as pages are large."""
    result = sb.load(f"published:{name}")
    shutil.rmtree(REPORTS / name, ignore_errors=True)
    result.write(REPORTS / name, markdown_only=True)
    if name == "arena":
        (REPORTS / name / "index.html").write_bytes(result.html().encode())


def publish_study(name: str) -> bool:
    """Run a study and publish it, unless a method could not run on this machine."""
    folder = Path("runs", "published", name)
    methods = [row.label for row in load_study(name)[0].rows()] + IN_R[name] if name in IN_R else None
    if (sb.run(name, folder, methods=methods).scores["status"] == "skipped").any():
        return False
    publish(folder, PUBLISHED / name)
    write_report(name)
    return True


if __name__ == "__main__":
    names = sys.argv[1:] or [name for name in STUDIES if name != "quick"]
    if left := [name for name in names if not publish_study(name)]:
        sys.exit(f"Left as they were, because cells were skipped: {', '.join(left)}.")
