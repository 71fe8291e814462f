"""Estimate the average effect in real cohorts: the table in docs/analyze.md.

    python examples/real_cohorts.py [FOLDER]

Two cohorts come with the dependencies. The others are analysed if FOLDER has them as ``rotterdam.csv``,
written from R's ``survival::rotterdam``, and ``liver.csv``, with each patient's first visit in
``SurvivalPath::DTSDHCC`` under the column names below.
"""

import sys
from importlib.resources import files
from pathlib import Path

import pandas as pd
from lifelines.datasets import load_gbsg2

import survite_bench as sb

SETTINGS = {
    "ACTG175": {"time": "days", "event": "cens", "treatment": "arms", "control": 0, "treated": 1}
    | {"horizon": 1000, "ignore": "treat,offtrt,cd420,cd496,r,cd820"},
    "GBSG2": {"time": "time", "event": "cens", "treatment": "horTh", "covariates": "all"},
    "liver": {"time": "days", "event": "death", "treatment": "resection"}
    | {"horizon": 1095, "ignore": "targeted_therapy,embolization"},
    "rotterdam": {"time": "dtime", "event": "death", "treatment": "hormon"}
    | {"horizon": 3650, "ignore": "rtime,recur"},
}

if __name__ == "__main__":
    cohorts = {"ACTG175": pd.read_csv(files("lifelines") / "datasets/ACTG175.csv"), "GBSG2": load_gbsg2()}
    cohorts |= {path.stem: path for folder in sys.argv[1:] for path in Path(folder).glob("*.csv")}
    for name in [name for name in SETTINGS if name in cohorts]:
        # The average effect does not depend on the method, so the quickest one serves.
        analysis = sb.analyze(
            cohorts[name], event_value=1, method="cox", compare=[], jobs=1, **SETTINGS[name]
        )
        shown = [
            "{:.0f} ({:.0f} to {:.0f})".format(each.value, *each.interval)
            for each in (analysis.raw_difference, analysis.average)
        ]
        print(name, analysis.estimand, *shown, sep=" | ")
