"""Absolute error: the weighted median and its cost, for a node and for both sides of each cut."""

from hedgerow.engine.arrays import Floats, signed
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.keys import Keys
from hedgerow.engine.sample import weights_at
from hedgerow.engine.sorting import float_key, sort
from hedgerow.engine.workspace import Node, Sample, Scratch

# `Scratch.medians` has these lines, then each channel's values in ascending order.
_WEIGHT_TREE, _SUM_TREE, _COSTS, _CENTRES, _FIRST_SORTED = 0, 1, 2, 3, 4


@helper
def sort_channels(sample: Sample, node: Node, scratch: Scratch) -> None:
    """Prepare a node for the other functions here: sort each channel, and rank each row in it."""
    for channel in range(sample.channels.shape[1]):
        values = sample.channels[node.side, channel, node.start :]
        for at in range(node.size):
            scratch.sorter.keys[0, at] = float_key(values[at])
        order = scratch.sorter.positions[sort(scratch.sorter, node.size)]
        for rank in range(node.size):
            scratch.medians[_FIRST_SORTED + channel, rank] = values[order[rank]]
            scratch.median_ranks[channel, order[rank]] = rank


@helper
def median_and_cost(
    sample: Sample, node: Node, scratch: Scratch, channel: int
) -> tuple[float, float]:
    _sweep(sample, node, scratch, channel, -1, False)
    return scratch.medians[_CENTRES, node.size], scratch.medians[_COSTS, node.size]


@helper
def price_cuts(
    sample: Sample,
    node: Node,
    scratch: Scratch,
    keys: Keys,
    first_key: int,
    left: Floats,
    start: int,
    stop: int,
) -> None:
    """Below the runs in `left[:, start:stop]`, write each cut's cost and its two medians.

    Rows are taken in key order, except that `first_key` comes before all others.
    """
    for at in range(node.size):
        key = keys.ranks[keys.at + at]
        scratch.sorter.keys[0, at] = 0 if key == first_key else key + 1
    line = sort(scratch.sorter, node.size)
    for place in range(start, stop):
        left[node.n_runs, place] = 0.0
    for channel in range(sample.channels.shape[1]):
        for from_right in (False, True):
            _sweep(sample, node, scratch, channel, line, from_right)
            for place in range(start, stop):
                n_left = signed(left[node.n_runs - 1, place])
                n_rows = min(max(node.size - n_left if from_right else n_left, 0), node.size)
                left[node.n_runs, place] += scratch.medians[_COSTS, n_rows]
                left[node.n_runs + 1 + from_right, place] = scratch.medians[_CENTRES, n_rows]


@helper
def _sweep(
    sample: Sample, node: Node, scratch: Scratch, channel: int, line: int, backwards: bool
) -> None:
    """Add rows in the sorter's order to two Fenwick trees, indexed by the rank of their value.

    After `k` rows, if the key changes there, their median and cost go to item `k` of their
    lines. With `line` negative the order is the node's own, and only the end is recorded.
    """
    lines, size = scratch.medians, node.size
    ascending, weights = (
        lines[_FIRST_SORTED + channel],
        sample.terms[weights_at(sample, node.side, node.start) :],
    )
    weight_tree, sum_tree, origin = lines[_WEIGHT_TREE], lines[_SUM_TREE], ascending[size // 2]
    for at in range(size + 1):
        weight_tree[at] = sum_tree[at] = 0.0
    weight = total = 0.0
    for step in range(size):
        index = size - 1 - step if backwards else step
        at = index if line < 0 else scratch.sorter.positions[line, index]
        rank = scratch.median_ranks[channel, at]
        term = weights[at] * (ascending[rank] - origin)
        weight, total = weight + weights[at], total + term
        cell = rank + 1
        while cell <= size:
            weight_tree[cell] += weights[at]
            sum_tree[cell] += term
            cell += cell & -cell
        if step < size - 1:
            keys, following = scratch.sorter.keys, index - 1 if backwards else index + 1
            if line < 0 or keys[line, following] == keys[line, index]:
                continue

        # Where the weight halves exactly, the median lies midway between two values.
        half = weight / 2
        low, weight_below, sum_below = _descend(weight_tree, sum_tree, size, half * (1 - 1e-12))
        high, _, _ = _descend(weight_tree, sum_tree, size, half * (1 + 1e-12))
        centre = ascending[low] - origin
        lines[_COSTS, step + 1] = total - 2 * sum_below + centre * (2 * weight_below - weight)
        lines[_CENTRES, step + 1] = (ascending[low] + ascending[high]) / 2


@inline
def _descend(
    weight_tree: Floats, sum_tree: Floats, size: int, goal: float
) -> tuple[int, float, float]:
    """The first rank at which the weight reaches `goal`, with the weight and sum before it."""
    rank, weight, total, stride = 0, 0.0, 0.0, 1
    while 2 * stride < size:
        stride *= 2
    while stride:
        if rank + stride < size and weight + weight_tree[rank + stride] < goal:
            rank += stride
            weight, total = weight + weight_tree[rank], total + sum_tree[rank]
        stride >>= 1
    return rank, weight, total
