import importlib.util
import os
import subprocess
import sys

import numba
import pytest

SOURCE = """
from survite_bench.core.compiled import compiled

@compiled("i8(i8)")
def double(number):
    return 2 * number
"""


def load(path):
    spec = importlib.util.spec_from_file_location("kernels", path)
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


@pytest.fixture
def source(tmp_path, monkeypatch):
    """A module, and a home that is a plain file: not even root can make a folder inside that."""
    (tmp_path / "home").touch()
    for variable in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")
    (tmp_path / "kernels.py").write_text(SOURCE)
    return tmp_path / "kernels.py"


def test_a_kernel_is_cached_where_it_can_be(source):
    assert load(source).double(4) == 8
    assert list(source.parent.glob("__pycache__/*.nbi"))


def test_a_kernel_runs_where_numba_has_nowhere_to_cache_it(source):
    (source.parent / "__pycache__").touch()
    kernel = load(source).double
    assert kernel(4) == 8
    with pytest.raises(RuntimeError, match="cannot cache function"):
        numba.njit(cache=True)(kernel.py_func)


SAMPLE = """
import numpy as np
from survite_bench.methods.hazard_stack.sampler import SpikeAndSlab, sample_posterior

random, ones, zero = np.random.default_rng(0), np.ones(40), np.zeros(1, int)
X = random.normal(size=(200, 40))
prior = SpikeAndSlab(ones, ones, np.arange(40), np.array([0, 40]), ones[:1], zero.repeat(40), ones[:1])
print(sample_posterior(X.T @ X, X.T @ X[:, :9].sum(axis=1), prior, zero, 20, random).mean.tolist())
"""


def test_results_do_not_depend_on_which_kernels_were_already_in_the_cache(tmp_path):
    def sample():
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
        return subprocess.check_output([sys.executable, "-c", SAMPLE], env=environment)

    first = sample()
    # As when two workers compile at once: the caller comes from the cache, and its inner kernel does not.
    next(tmp_path.rglob("*_sweep*.nbi")).unlink()
    assert sample() == first
