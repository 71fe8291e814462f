"""`make reports` refits what has a new version, and nothing else."""

import functools

import pytest

import survite_bench as sb
from reports import publish as script
from survite_bench.studies import builtin


@pytest.fixture
def make_reports(project, monkeypatch):
    """Publish the project's study as if it were built in, and give the methods that were fitted."""
    for module in ("studies.builtin", "runner.folder", "runner.tables"):
        monkeypatch.setattr(f"survite_bench.{module}.PUBLISHED", project.folder / "published")
    monkeypatch.setitem(builtin.STUDIES, "study", project.folder / "study.toml")
    monkeypatch.setattr(sb, "run", functools.partial(sb.run, in_process=True, progress=False))
    monkeypatch.setattr(sb.RunResult, "write", lambda self, folder, **options: None)
    monkeypatch.setattr(script, "PUBLISHED", builtin.PUBLISHED)
    monkeypatch.setattr(script, "WITH_PREDICTIONS", ["study"])

    def make():
        script.publish_study("study", afresh=False)
        return project.fits()

    return make


def constant(project, name, value, version=1):
    path = project.method(name, predict=f"np.full(len(X), {value})")
    path.write_text(path.read_text().replace("uses_prior =", f"version = {version}\n    uses_prior ="))


@pytest.mark.parametrize(
    ("methods", "pools"),
    [
        ('["low", "high", { name = "plain_mean", candidates = ["low", "high"] }]', ""),
        ('["plain_mean"]', 'pools.both = ["low", "high"]'),
    ],
)
def test_a_selectors_row_follows_the_versions_of_its_candidates(project, make_reports, methods, pools):
    def mixed():
        scores = sb.load("published:study").scores.set_index("method")
        return scores.loc["plain_mean", "pehe"]

    project.study(methods, top=f"version = 1\nreplicates = 1\n{pools}")
    constant(project, "low", 0)
    constant(project, "high", 20_000)
    assert make_reports() == ["high", "low"]
    constant(project, "low", 20_000)
    assert (make_reports(), mixed()) == ([], pytest.approx(10_000, rel=0.05))
    constant(project, "low", 20_000, version=2)
    assert "low" in make_reports()
    assert (make_reports(), mixed()) == ([], pytest.approx(20_000, rel=0.05))
