"""Fit the shipped teachers again: ``python -m survite_bench.datasets.fitted.refit [COHORT ...]``.

Another machine may give slightly different models. After a refit, raise `Fitted.version` and run the
published studies again.
"""

import sys

from survite_bench.datasets.fitted.fit import TEACHERS, fit_model
from survite_bench.datasets.fitted.model import save_shipped
from survite_bench.datasets.parts.cohort_table import TAUGHT
from survite_bench.datasets.parts.real import survset_cohort

if __name__ == "__main__":
    for name in sys.argv[1:] or TAUGHT:
        for teacher in TEACHERS:
            model = fit_model(survset_cohort(name), teacher)
            save_shipped(model, survset_cohort(name), teacher)
            print(f"{name}, {teacher}: held-out concordance {model.concordance:.3f}", flush=True)
