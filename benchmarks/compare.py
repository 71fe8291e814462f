"""Time our methods and their peers, alternating on the same draws, on one thread."""

import argparse
import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pkgutil import resolve_name
from typing import Any

import numpy as np
from scipy import stats

import survite_bench as sb
from benchmarks import measure
from benchmarks.measure import Factory, Timing, figure
from benchmarks.suite.workloads import SHAPES, Workload, method
from survite_bench.core.estimate import t_margin
from survite_bench.plugins.builtin import OWN_METHODS
from survite_bench.processes.machine import describe_machine

NETWORKS = ("csa", "csa_dragonnet", "cdnepk")
NAMES = ("cox", "aft", "rsf", *NETWORKS, "csf", "survival_forest", *OWN_METHODS)
MANY_ROWS = 100_000
LINEAR_PEERS = {
    "cox": ("scikit-survival", "sksurv_cox", "coxph"),
    "aft": ("lifelines", "lifelines_aft", "survreg"),
}


@dataclass(frozen=True)
class Pair:
    """One of our methods and its peer. Both predict `asked` rows, which is timed if `peer_predicts`."""

    ours: Factory
    peer_name: str
    peer: Factory
    asked: int = 2000
    peer_predicts: bool = True


def _build(target: str, **params: Any) -> Any:
    return resolve_name(f"benchmarks.{target}")(**params)


def pairs_for(name: str, rows: int) -> list[Pair]:
    ours = partial(method, name)
    grf = Pair(ours, "grf causal_survival_forest", partial(method, "grf_csf"))
    match name:
        case "cox" | "aft":
            library, drop_in, function = LINEAR_PEERS[name]
            in_r = partial(_build, "library_calls:RSurvival", function=function)
            return [
                Pair(ours, library, partial(method, drop_in), 10_000),
                Pair(ours, f"R's {function}", in_r, peer_predicts=False),
            ]
        case "rsf":
            # The library's 100 trees need 10 GB at 10,000 rows, so both sides grow fewer as rows rise.
            trees = int(np.clip(100 * (2000 / rows) ** 2, 2, 100))
            peer = partial(_build, "library_calls:LibraryForest", trees=trees)
            return [Pair(partial(ours, trees=trees), f"scikit-survival, {trees} trees each", peer, 500)]
        case "survival_forest":
            return [
                Pair(ours, "grf survival_forest", partial(_build, "grf_survival_forest:GrfSurvivalForest"))
            ]
        case "csf":
            return [grf]
        case _ if name in OWN_METHODS:
            return [grf, Pair(ours, "BART's abart", partial(method, "bart_aft"))]
    return [Pair(partial(ours, preset="paper"), "plain PyTorch", partial(_build, "plain_cdnepk:PlainCDNEPK"))]


def ratio_cells(ours: Sequence[float], peer: Sequence[float], unit: str) -> list[str]:
    """Each side's median, then the median and range of the peer's value over ours, draw by draw."""
    with np.errstate(divide="ignore"):
        ratios = np.divide(peer, ours)
    spread = f" ({figure(ratios.min())} to {figure(ratios.max())})" if len(ratios) > 1 else ""
    medians = [f"{figure(np.median(side))} {unit}" for side in (ours, peer)]
    return [*medians, f"{figure(np.median(ratios))}x{spread}"]


def pehe_cell(ours: Sequence[float], peer: Sequence[float]) -> str:
    """The geometric mean of our PEHE over the peer's, with its 95% paired t interval."""
    logs = np.log(np.divide(ours, peer))
    if len(logs) == 1:
        return f"{np.exp(logs[0]):.3f}"
    margin = t_margin(stats.sem(logs), len(logs) - 1)
    return "{:.3f} ({:.3f} to {:.3f})".format(*np.exp(logs.mean() + np.array([0, -margin, margin])))


def compare(name: str, pair: Pair, shape: str, rows: int, repeats: int) -> Iterator[list[str]]:
    """The table's rows for one pair, from the measure onwards."""
    ours: list[Timing] = []
    peer: list[Timing] = []
    many = []
    for replicate in range(repeats):
        workload = Workload.draw(rows, pair.asked, shape, replicate)
        if name != "cdnepk":
            # Plain CDNEPK with no rules is CSA-Dragonnet, and no other peer can use them.
            workload = workload.without_rules()
        # The sides take turns to go first.
        for factory, timings in [(pair.ours, ours), (pair.peer, peer)][:: -1 if replicate % 2 else 1]:
            timings.append(measure.timed(factory, workload))
        if name in NETWORKS and replicate < 3:
            many.append(measure.timed(pair.ours, Workload.draw(rows, MANY_ROWS, shape, replicate)).predict)

    def both(field: str) -> tuple[list[float], list[float]]:
        return [getattr(each, field) for each in ours], [getattr(each, field) for each in peer]

    yield ["fit", *ratio_cells(*both("fit"), "s"), pehe_cell(*both("pehe"))]
    if pair.peer_predicts:
        yield [f"predict {pair.asked:,}", *ratio_cells(*both("predict"), "s"), ""]
    if many:
        fits = both("fit")[1][: len(many)]
        yield [f"predict {MANY_ROWS:,}, against the peer's fit", *ratio_cells(many, fits, "s"), ""]
    if name == "rsf":
        added = [[measure.profiled(factory, workload)[1].added] for factory in (pair.ours, pair.peer)]
        yield ["added memory", *ratio_cells(added[0], added[1], "MB"), ""]


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.compare", description=__doc__)
    parser.add_argument("--only", type=measure.some_of(NAMES), default=NAMES, help=",".join(NAMES))
    parser.add_argument("--rows", type=measure.sizes, default=[2000], help="training rows (2000)")
    parser.add_argument("--repeats", type=measure.positive, default=3, help="draws for each row (3)")
    parser.add_argument(
        "--shapes", type=measure.some_of(list(SHAPES)), default=["ordinary"], help=",".join(SHAPES)
    )
    options = parser.parse_args(arguments)

    print(f"CPU time on one thread of {describe_machine()['processor']}. Draws a row: {options.repeats}.\n")
    titles = ["Method", "Peer", "Data", "Rows", "Measure", "Ours", "Peer's"]
    measure.print_header(*titles, "Peer's / ours (range)", "PEHE, ours / peer's (95% interval)")
    failed = False
    for name, shape, rows in product(options.only, options.shapes, options.rows):
        for pair in pairs_for(name, rows):
            place = [f"`{name}`", pair.peer_name, shape, f"{rows:,}"]
            try:
                measure.warm_up(pair.peer)
                measure.warm_up(pair.ours)
                for cells in compare(name, pair, shape, rows, options.repeats):
                    measure.print_row(place + cells)
            except Exception as error:
                failed |= not isinstance(error, sb.Unavailable)
                measure.print_row([*place, measure.describe(error), "", "", "", ""])
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
