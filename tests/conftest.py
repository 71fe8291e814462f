import os
import shutil
import textwrap

# Before numpy loads: one thread a process, as in a run.
for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402
import pytest  # noqa: E402
from hypothesis import settings  # noqa: E402

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

PLUGIN = """
import os, time
import numpy as np
import survite_bench as sb
{header}

class Plugin(sb.Method):
    uses_prior = {uses_prior}

    def __init__(self, scale: float = 1.0):
        self.scale = scale

    def fit(self, data, context):
        with open({log!r}, "a") as log:
            log.write({name!r} + "\\n")
{fit}
        time_of = lambda arm: data.time[data.treatment == arm].mean()
        self.effect_ = self.scale * (time_of(1) - time_of(0)) / 10
        return self

    def predict_ite(self, X):
        return {predict}
"""


class Project:
    """A user's folder with a study and quick drop-in methods that log each fit."""

    def __init__(self, folder):
        self.folder = folder
        self.out = folder / "out"
        self.log = folder / "fits.log"

    def method(self, name, fit="", predict="self.effect_ + X.iloc[:, 0]", header="", uses_prior=False):
        path = self.folder / "methods" / f"{name}.py"
        path.parent.mkdir(exist_ok=True)
        fit = textwrap.indent(fit, " " * 8)
        settings = {"fit": fit, "predict": predict, "header": header, "uses_prior": uses_prior}
        path.write_text(PLUGIN.format(name=name, log=str(self.log), **settings))
        return path

    def study(self, methods, top="replicates = 2", scenario="", dials="n = 300"):
        path = self.folder / "study.toml"
        body = f'[[scenario]]\ndataset = "synthetic"\nparams = {{ {dials} }}\n{scenario}'
        path.write_text(f"{top}\nmethods = {methods}\n{body}\n")
        return path

    def fits(self):
        """The names of the methods fitted since the last call, sorted."""
        names = sorted(self.log.read_text().split()) if self.log.exists() else []
        self.log.unlink(missing_ok=True)
        return names


@pytest.fixture
def project(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path / "nothing")  # so that plugins' additions to sys.path are undone
    return Project(tmp_path)


@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    playwright = pytest.importorskip("playwright.sync_api")
    offline = "gpu", "quic", "background-networking", "component-update", "sync"
    with playwright.sync_playwright() as driver:
        flags = ["--no-first-run", *(f"--disable-{feature}" for feature in offline)]
        launched = driver.chromium.launch(executable_path=shutil.which("chromium"), args=flags)
        yield launched
        launched.close()


@pytest.fixture
def trial():
    random = np.random.default_rng(0)
    table = pd.DataFrame({"age": random.integers(40, 85, 400), "sex": random.choice(["F", "M"], 400)})
    table["treated"] = random.integers(0, 2, 400)
    death = np.ceil(random.exponential(400 * np.exp(0.5 * table.treated - 0.02 * (table.age - 60))))
    end = random.integers(500, 1500, 400)
    return table.assign(days=np.minimum(death, end), died=(death <= end).astype(int))
