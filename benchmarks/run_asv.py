"""Run the asv suite on this checkout and publish its pages, or only check that each benchmark works."""

import argparse
import importlib
import inspect
import itertools
import math
import pkgutil
import re
import shutil
import subprocess
import sys
import time
import traceback
from collections.abc import Iterator
from typing import Any

from benchmarks import suite
from benchmarks.suite.runs import FINISHED
from benchmarks.suite.workloads import ROOT

# asv's default is the host's name, which would end up in published pages.
MACHINE = "local"


def asv(*arguments: str) -> int:
    return subprocess.run([sys.executable, "-m", "asv", *arguments], cwd=ROOT).returncode


def measure(pattern: str, quick: bool) -> int:
    """Without a commit hash asv saves nothing, and then publishes empty pages without complaint."""
    commit = subprocess.check_output(["git", "rev-parse", "HEAD"], cwd=ROOT, text=True).strip()
    described = asv("machine", "--yes") or asv("machine", "--yes", "--machine", MACHINE)
    options = ["--python=same", "--set-commit-hash", commit, "--machine", MACHINE, "--show-stderr"]
    ran = asv("run", *options, "--bench", pattern, *(["--quick"] if quick else []))
    return max(described, ran, asv("publish", "--no-pull"))


def smallest_cases() -> Iterator[tuple[str, type, str, tuple[Any, ...]]]:
    """Each benchmark's label, class, function and parameters. One with two names comes once."""
    for found in pkgutil.iter_modules(suite.__path__):
        module = importlib.import_module(f"{suite.__name__}.{found.name}")
        for _, group in inspect.getmembers(module, inspect.isclass):
            if group.__module__ != module.__name__:
                continue
            members = inspect.getmembers(group, inspect.isfunction)
            functions = {each.__name__ for name, each in members if re.match("time|peakmem_|track_", name)}
            axes = getattr(group, "params", ())
            for params in itertools.product(*axes[:-1], *(sizes[:1] for sizes in axes[-1:])):
                for name in sorted(functions):
                    label = f"{found.name}.{group.__name__}.{name}({', '.join(map(repr, params))})"
                    yield label, group, name, params


def run_case(group: type, name: str, params: tuple[Any, ...]) -> str:
    """Follow asv's protocol, in which a set-up that raises NotImplementedError skips the benchmark."""
    instance = group()
    try:
        if hasattr(instance, "setup"):
            instance.setup(*params)
    except NotImplementedError as reason:
        return f"skipped: {reason}"
    try:
        value = getattr(instance, name)(*params)
    finally:
        if hasattr(instance, "teardown"):
            instance.teardown(*params)
    if name.startswith("timeraw_"):
        subprocess.run([sys.executable, "-c", value], check=True)
    if name.startswith("track_") and not math.isfinite(value):
        raise ValueError(f"The tracked value is {value}.")
    return f"ok: {value:.3g}" if name.startswith("track_") else "ok"


def smoke(pattern: str) -> int:
    """Run everything in this process: under asv, each case would import its libraries again."""
    cases, failures = [case for case in smallest_cases() if re.search(pattern, case[0])], 0
    for label, group, name, params in cases:
        start = time.perf_counter()
        try:
            outcome = run_case(group, name, params)
        except Exception:
            outcome, failures = f"FAILED\n{traceback.format_exc()}", failures + 1
        print(f"{label} [{time.perf_counter() - start:.1f} s] {outcome}", flush=True)
    print(f"{failures} of {len(cases)} benchmarks failed.", flush=True)
    return 1 if failures or not cases else asv("check", "--python=same")


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.run_asv", description=__doc__)
    parser.add_argument("--smoke", action="store_true", help="run each benchmark once at its smallest size")
    parser.add_argument("--bench", default=".", metavar="REGEX", help="only the benchmarks that match")
    parser.add_argument("--quick", action="store_true", help="time each benchmark once, not up to 3 times")
    options = parser.parse_args()
    try:
        return smoke(options.bench) if options.smoke else measure(options.bench, options.quick)
    finally:
        shutil.rmtree(FINISHED, ignore_errors=True)


if __name__ == "__main__":
    sys.exit(main())
