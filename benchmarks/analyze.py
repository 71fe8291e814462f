"""Time the ``analyze`` command of one or more checkouts, from its start to its written report.

Usage: python -m benchmarks.analyze CHECKOUT... [--cases first,300,2000,100000] [--repeats N]

A number is a cohort of that many patients. ``first`` is GBSG2's 686 with nothing compiled, as after an
install. Checkouts take turns. Memory is the peak of the sum over all the command's processes.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import psutil
from sksurv.datasets import load_gbsg2

import survite_bench as sb
from benchmarks.measure import figure, positive, print_header, print_row


def write_cohort(case: str, path: Path) -> None:
    if case == "first":
        X, outcome = load_gbsg2()
        table = X.rename(columns={"horTh": "treated"}).assign(days=outcome["time"], died=outcome["cens"])
    else:
        data = sb.make_dataset("synthetic", n=int(case)).sample(seed=0).data
        table = data.X.assign(treated=data.treatment, days=data.time, died=data.event)
    table.to_csv(path, index=False)


def measure(checkout: Path, cohort: Path, cache: Path) -> tuple[float, float, float]:
    """Wall seconds, processor seconds and megabytes."""
    flags = ["--time=days", "--event=died", "--treatment=treated", "--covariates=all", "--out=report"]
    seconds: dict[int, float] = {}
    start, peak = time.perf_counter(), 0
    command = psutil.Popen(
        [sys.executable, "-m", "survite_bench", "analyze", cohort, *flags],
        cwd=cohort.parent,
        env=os.environ | {"PYTHONPATH": str(checkout.resolve()), "NUMBA_CACHE_DIR": str(cache)},
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
    )
    while command.returncode is None:
        with contextlib.suppress(psutil.Error):
            processes = [command, *command.children(recursive=True)]
            seconds |= {each.pid: sum(each.cpu_times()[:2]) for each in processes}
            peak = max(peak, sum(each.memory_info().rss for each in processes))
        with contextlib.suppress(psutil.TimeoutExpired):
            command.wait(0.2)
    if command.returncode:
        raise SystemExit(f"analyze failed in {checkout}.")
    return time.perf_counter() - start, sum(seconds.values()), peak / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("checkouts", type=Path, nargs="+")
    parser.add_argument("--cases", default="first,300,2000,100000")
    parser.add_argument("--repeats", type=positive, default=1, help="The median is printed.")
    arguments = parser.parse_args()
    print_header("Case", "Checkout", "Wall seconds", "Processor seconds", "Peak MB")
    with tempfile.TemporaryDirectory() as folder:
        cohort, caches = Path(folder, "cohort.csv"), {}

        def once(checkout: Path, case: str) -> tuple[float, float, float]:
            is_cold = case == "first" or checkout not in caches
            if is_cold:
                caches[checkout] = Path(tempfile.mkdtemp(dir=folder))
            if is_cold and case != "first":
                write_cohort("300", small := Path(folder, "small.csv"))
                measure(checkout, small, caches[checkout])
            return measure(checkout, cohort, caches[checkout])

        for case in arguments.cases.split(","):
            write_cohort(case, cohort)
            runs = [[once(each, case) for each in arguments.checkouts] for _ in range(arguments.repeats)]
            for checkout, *own in zip(arguments.checkouts, *runs, strict=True):
                medians = map(statistics.median, zip(*own, strict=True))
                print_row([case, checkout.resolve().name, *map(figure, medians)])


if __name__ == "__main__":
    main()
