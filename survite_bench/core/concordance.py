"""Harrell's concordance index."""

import math

import numpy as np

from survite_bench.arrays import Flags, Floats

_BLOCK = 256


def concordance(time: Floats, event: Flags, risk: Floats, horizon: float) -> float:
    """Give the share of comparable pairs in which the patient who failed first had the higher risk.

    A pair is comparable if one patient had the event by the horizon, and the other was followed for longer or
    was censored at that time. Equal risks count a half. With no such pair, it is NaN.

    Patients are sorted with the latest first, so those who outlived a case are a prefix. Whole blocks of that
    prefix are counted by bisection in their sorted risks, and only its last block is compared one by one.
    """
    order = np.lexsort((event, -time))
    time, event, risk = time[order], event[order], risk[order]
    starts_a_tie = np.r_[True, (time[1:] != time[:-1]) | (event[1:] != event[:-1])]
    first_of_tie = np.maximum.accumulate(np.where(starts_a_tie, np.arange(len(time)), 0))
    is_case = event & (time <= horizon)
    outlived_by, case_risk = first_of_tie[is_case], risk[is_case]
    if not outlived_by.sum():
        return math.nan
    concordant, passed = 0.0, np.empty(0)
    for start in range(0, len(time), _BLOCK):
        block = risk[start : start + _BLOCK]
        cases = slice(*np.searchsorted(outlived_by, [start, start + _BLOCK]))
        lower, not_higher = (np.searchsorted(passed, case_risk[cases], side) for side in ("left", "right"))
        concordant += (lower + not_higher).sum() / 2
        in_prefix = np.arange(start, start + len(block)) < outlived_by[cases, None]
        concordant += (1 + np.sign(case_risk[cases, None] - block)[in_prefix]).sum() / 2
        block = np.sort(block)
        passed = np.insert(passed, np.searchsorted(passed, block), block)
    return float(concordant / outlived_by.sum())
