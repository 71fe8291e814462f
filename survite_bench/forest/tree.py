"""Grow one honest tree, and find a row's leaf.

A tree draws half of the rows. Half of those choose its splits, and the rest, its *members*, fill its
leaves (Athey, Tibshirani and Wager 2019).

One criterion serves every forest. A node gives each row a residual, which sums to zero, and a weight.
A split scores ``(left residual)^2 * (1 / left weight + 1 / right weight)``. With a regression's residuals
that is the fall in squared error. With observed minus expected events, weighted by expected events, it is
the fast log-rank statistic, ``sum (O - E)^2 / E``, which needs no pass over the times for each split.

A tree is an int32 array with a row for each node: ``(column, last bin on the left, left child)``, the
right child being next to the left, or ``(LEAF, first member, end of members)``.
"""

import numpy as np

from survite_bench.arrays import Floats, Integers
from survite_bench.core.compiled import compiled

BINS = 64
LEAF = -1
# Each child keeps at least this share of its parent's rows of either kind, which bounds the depth.
LEAST_SHARE = 0.05
# A leaf needs enough rows of two kinds: controls and treated, or all rows and events. The two counts are
# packed in the low and high 32 bits of one integer, so that one addition updates both.
SECOND_KIND = 1 << 32
# A split must win by more than rounding error, or the unit of time could decide between equal splits.
_MARGIN = 1 + 1e-9
_LEAST_GAIN = 1e-12


@compiled("u8(i8, i8)", inner=True)
def _random_bits(key: int, counter: int) -> np.uint64:
    """SplitMix64's output number `counter` for a key: random numbers with no state to share or store."""
    bits = np.uint64(key) + np.uint64(counter + 1) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@compiled("i8(u4[::1], u4[::1], i8, i8, u4[::1])")
def _choose_half(rows: Integers, clusters: Integers, key: int, side: int, chosen: Integers) -> int:
    count = 0
    for row in rows:
        chosen[count] = row
        count += np.int64(_random_bits(key, clusters[row]) >> np.uint64(63)) == side
    return count


def half(rows: Integers, clusters: Integers, key: int, side: int) -> Integers:
    """Select the rows whose coin, fixed by `key` and the row's cluster, falls on `side` (0 or 1)."""
    chosen = np.empty_like(rows)
    return chosen[: _choose_half(rows, clusters, key, side, chosen)]


@compiled("void(u4[::1], f8[:, ::1], f8[:, ::1])", inner=True)
def _ratio_residuals(rows: Integers, targets: Floats, labels: Floats) -> None:
    """Residuals of ``numerator - denominator * ratio`` at the node's own ratio."""
    numerator = denominator = 0.0
    for row in rows:
        numerator += targets[row, 0]
        denominator += targets[row, 1]
    ratio = numerator / denominator
    for position, row in enumerate(rows):
        labels[position, 0] = targets[row, 0] - targets[row, 1] * ratio
        labels[position, 1] = targets[row, 1]


@compiled("void(u4[::1], f8[:, ::1], f8[:, ::1], f8[:, ::1])", inner=True)
def _log_rank_residuals(rows: Integers, targets: Floats, labels: Floats, table: Floats) -> None:
    """Observed minus expected events under the node's Nelson-Aalen hazard. `table` is working space."""
    for index in range(len(table)):
        table[index, 0] = table[index, 1] = 0.0
    for row in rows:
        step = np.uint32(targets[row, 0])
        table[step, 0] += 1.0
        table[step, 1] += targets[row, 1]
    at_risk, cumulative = float(len(rows)), 0.0
    for index in range(len(table)):
        cumulative += table[index, 1] / (at_risk if at_risk > 1 else 1.0)
        at_risk -= table[index, 0]
        table[index, 0] = cumulative
    for position, row in enumerate(rows):
        expected = table[np.uint32(targets[row, 0]), 0]
        labels[position, 0] = targets[row, 1] - expected
        labels[position, 1] = expected


@compiled(
    "UniTuple(i8, 2)(u1[:, ::1], u4[::1], u4[::1], f8[:, ::1], i8[::1], i8, i8, f8[:, :, ::1], i8[:, ::1])",
    inner=True,
)
def _best_split(
    codes: Integers,
    rows: Integers,
    columns: Integers,
    labels: Floats,
    kinds: Integers,
    total: int,
    least: int,
    sums: Floats,
    counts: Integers,
) -> tuple[int, int]:
    """The best column and its last bin on the left, or `LEAF`. `sums` and `counts` are working space."""
    for slot in range(len(columns)):
        for code in range(BINS):
            sums[slot, code, 0] = sums[slot, code, 1] = 0.0
            counts[slot, code] = 0
    total_weight = 0.0
    for position, row in enumerate(rows):
        residual, weight, kind = labels[position, 0], labels[position, 1], kinds[row]
        total_weight += weight
        for slot in range(len(columns)):
            code = codes[row, columns[slot]]
            sums[slot, code, 0] += residual
            sums[slot, code, 1] += weight
            counts[slot, code] += kind

    # Subtracting packed counts sets one of these two sign bits if either count is too small.
    short = np.int64(-(1 << 63) + (1 << 31))
    best, best_slot, best_bin = _LEAST_GAIN, LEAF, 0
    for slot in range(len(columns)):
        left_residual = left_weight = 0.0
        left_count = 0
        for code in range(BINS):
            left_residual += sums[slot, code, 0]
            left_weight += sums[slot, code, 1]
            left_count += counts[slot, code]
            if (left_count - least) & short:
                continue
            if (total - left_count - least) & short:
                break
            balance = left_weight * (total_weight - left_weight)
            if left_residual * left_residual > best * balance:
                best, best_slot, best_bin = _MARGIN * left_residual * left_residual / balance, slot, code
    if best_slot == LEAF:
        return LEAF, 0
    # Cut midway across bins that the node leaves empty, so that new rows are not all pushed to the right.
    next_bin = best_bin + 1
    while counts[best_slot, next_bin] == 0:
        next_bin += 1
    return int(columns[best_slot]), (best_bin + next_bin - 1) // 2


@compiled("i8(u1[:, ::1], u4[::1], i8, i8, u4[::1])", inner=True)
def _partition(codes: Integers, rows: Integers, column: int, last_bin: int, spare: Integers) -> int:
    """Move the left child's rows to the front, in order and without a branch, and count them."""
    left = right = np.uint64(0)
    for row in rows:
        rows[left] = spare[right] = row
        goes_right = np.uint64(codes[row, np.uint64(column)] > last_bin)
        right += goes_right
        left += np.uint64(1) - goes_right
    for position in range(right):
        rows[left + np.uint64(position)] = spare[position]
    return int(np.int64(left))


@compiled(
    "i8(u1[:, ::1], f8[:, ::1], i8[::1], i8, i8, i8, u4[::1], u4[::1], i4[:, ::1],"
    "i8[:, ::1], u4[::1], u4[::1], f8[:, ::1], f8[:, ::1], f8[:, :, ::1], i8[:, ::1])"
)
def _split_nodes(
    codes: Integers,
    targets: Floats,
    kinds: Integers,
    least_first: int,
    least_second: int,
    key: int,
    splitters: Integers,
    members: Integers,
    nodes: Integers,
    waiting: Integers,
    columns: Integers,
    spare: Integers,
    labels: Floats,
    table: Floats,
    sums: Floats,
    counts: Integers,
) -> int:
    """Fill `nodes`, and count them. The later arguments are working space.

    A row of `waiting` is a node, the range of its `splitters` and the range of its `members`. The last
    comes first, so that a subtree's rows stay in the processor's cache.
    """
    draws, size, top = len(codes), 1, 1
    while top:
        top -= 1
        node, start, end = waiting[top, 0], waiting[top, 1], waiting[top, 2]
        first_member, end_member = waiting[top, 3], waiting[top, 4]
        nodes[node, 0], nodes[node, 1], nodes[node, 2] = LEAF, first_member, end_member
        rows = splitters[start:end]
        total = 0
        for row in rows:
            total += kinds[row]
        first, second = total & (SECOND_KIND - 1), total >> 32
        if first < 2 * least_first or second < 2 * least_second or end_member - first_member < 2:
            continue
        first, second = int(LEAST_SHARE * first), int(LEAST_SHARE * second)
        least = first if first > least_first else least_first
        least += (second if second > least_second else least_second) * SECOND_KIND
        if len(table) > 1:
            _log_rank_residuals(rows, targets, labels, table)
        else:
            _ratio_residuals(rows, targets, labels)
        for slot in range(len(sums)):
            draws += 1
            bits = _random_bits(key, draws) >> np.uint64(32)
            other = slot + np.int64((bits * np.uint64(len(columns) - slot)) >> np.uint64(32))
            columns[slot], columns[other] = columns[other], columns[slot]
        column, last_bin = _best_split(
            codes, rows, columns[: len(sums)], labels, kinds, total, least, sums, counts
        )
        if column == LEAF:
            continue
        middle = start + _partition(codes, rows, column, last_bin, spare)
        inside = members[first_member:end_member]
        middle_member = first_member + _partition(codes, inside, column, last_bin, spare)
        # A child with no members could predict nothing, so its sibling takes the parent's place.
        left = right = node
        if first_member < middle_member < end_member:
            left, right = size, size + 1
            nodes[node, 0], nodes[node, 1], nodes[node, 2] = column, last_bin, left
            size += 2
        if middle_member < end_member:
            waiting[top, 0], waiting[top, 1], waiting[top, 3] = right, middle, middle_member
            top += 1
        if first_member < middle_member:
            waiting[top, 0], waiting[top, 1], waiting[top, 2] = left, start, middle
            waiting[top, 3], waiting[top, 4] = first_member, middle_member
            top += 1
    return size


def grow(
    codes: Integers,
    targets: Floats,
    kinds: Integers,
    steps: int,
    least_first: int,
    least_second: int,
    tried: int,
    sample: Integers,
    clusters: Integers,
    key: int,
) -> tuple[Integers, Integers]:
    """Grow a tree on the rows of `sample`, and return its nodes and its members, ordered by leaf.

    Parameters
    ----------
    codes : array of shape (n, p)
        Binned covariates.
    targets : array of shape (n, 2)
        Each row's steps at risk and event flag or, if `steps` is 0, its numerator and denominator.
    kinds : array of shape (n,)
        1 for a row of the first kind, plus `SECOND_KIND` for a row of the second.
    steps : int
        The length of the time grid.
    least_first, least_second : int
        How many splitting rows of each kind a child needs.
    tried : int
        How many columns, drawn afresh, each node tries.
    clusters : array of shape (n,)
        Codes below n. A cluster's rows all choose splits, or all fill leaves.
    """
    splitters, members = half(sample, clusters, key, 0), half(sample, clusters, key, 1)
    nodes = np.empty((2 * len(splitters) + 1, 3), np.int32)
    waiting = np.empty((len(splitters) + 1, 5), np.int64)
    waiting[0] = 0, 0, len(splitters), 0, len(members)
    columns, spare = np.arange(codes.shape[1], dtype=np.uint32), np.empty_like(sample)
    labels, table = np.empty((len(splitters), 2)), np.empty((steps + 1, 2))
    sums, counts = np.empty((tried, BINS, 2)), np.empty((tried, BINS), np.int64)
    working = waiting, columns, spare, labels, table, sums, counts
    size = _split_nodes(
        codes, targets, kinds, least_first, least_second, key, splitters, members, nodes, *working
    )
    return nodes[:size].copy(), members


@compiled("void(i4[:, ::1], u1[:, ::1], u4[::1], u4[::1], u4[::1])")
def _descend(nodes: Integers, codes: Integers, rows: Integers, leaves: Integers, moving: Integers) -> None:
    """Move all rows down one level at a time, which avoids mispredicted branches and overlaps reads."""
    count = len(rows) if nodes[0, 0] != LEAF else 0
    while count:
        kept = np.uint64(0)
        for position in moving[:count]:
            node = leaves[position]
            goes_right = codes[rows[position], np.uint32(nodes[node, 0])] > nodes[node, 1]
            leaves[position] = child = np.uint32(nodes[node, 2] + goes_right)
            moving[kept] = position
            kept += np.uint64(nodes[child, 0] != LEAF)
        count = int(np.int64(kept))


def leaves_of(nodes: Integers, codes: Integers, rows: Integers) -> Integers:
    """Find the leaf that each of `rows` falls in."""
    leaves = np.zeros(len(rows), np.uint32)
    _descend(nodes, codes, rows, leaves, np.arange(len(rows), dtype=np.uint32))
    return leaves
