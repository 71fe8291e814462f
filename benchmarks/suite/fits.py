"""Every registered method's fit, accuracy and prediction."""

from functools import cache

import survite_bench as sb

from .workloads import SMALL_ROWS, Once, Workload, method, names


@cache
def _fitted(name: str, rows: int) -> sb.Method:
    workload = Workload.draw(rows)
    try:
        return method(name).fit(workload.train, workload.context)
    except sb.Unavailable as reason:
        raise NotImplementedError(reason) from None


class Fit(Once):
    param_names = ("method", "rows")
    params = (names("method"), (SMALL_ROWS, 2000, 20_000))

    def setup(self, name: str, rows: int) -> None:
        # A small fit first, so that imports and compilation are not timed.
        _fitted(name, SMALL_ROWS)
        self.workload = Workload.draw(rows)

    def time_fit(self, name: str, rows: int) -> None:
        method(name).fit(self.workload.train, self.workload.context)

    peakmem_fit = time_fit

    def track_relative_pehe(self, name: str, rows: int) -> float:
        predicted = _fitted(name, rows).predict_ite(self.workload.asked)
        return self.workload.pehe(predicted) / float(self.workload.effect.std())


class Predict(Once):
    """Models are fitted on at most 2,000 rows, since asv's peak memory includes the set-up."""

    param_names = ("method", "rows")
    params = (names("method"), (SMALL_ROWS, 10_000, 100_000))

    def setup(self, name: str, rows: int) -> None:
        self.model = _fitted(name, min(rows, 2000))
        self.asked = Workload.draw(min(rows, 2000), asked=rows).asked

    def time_predict(self, name: str, rows: int) -> None:
        self.model.predict_ite(self.asked)

    peakmem_predict = time_predict
