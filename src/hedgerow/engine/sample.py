"""A tree's rows: put in place at the root, described in each node, and moved by each split."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Ints, Record, signed, unsigned
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.lanes import WIDTH, item, load, store, where
from hedgerow.engine.problem import LOGARITHMIC, Rules, Target
from hedgerow.engine.resampling import Bootstrap, balance_classes
from hedgerow.engine.workspace import (
    FIRST_CHANNEL_LINE,
    ONES_LINE,
    Node,
    Sample,
    counts_rows,
)

_NATIVE_COMPRESS = lanes.has_avx512()


@helper
def fill_root(target: Target, bootstrap: Bootstrap, counts: Ints, sample: Sample) -> int:
    """Put the drawn rows on side 0, and return how many there are. Side 1 is scratch."""
    rows, terms, channels = sample.rows, sample.terms, sample.channels
    length = rows.shape[1]
    weights = terms[length : 2 * length]
    for position in range(len(counts)):
        weights[position] = counts[position] * target.weights[position]
    for output in range(len(bootstrap.balanced_classes)):
        balance_classes(bootstrap.balanced_classes[output], counts, channels[1, 0], weights)

    size = 0
    for index in range(len(counts)):
        position, at = unsigned(target.order[index]), unsigned(size)
        rows[0, at], terms[at] = target.rows[position], weights[position]
        for channel in range(channels.shape[1]):
            channels[0, channel, at] = target.channels[channel, position]
        size += weights[position] > 0.0
    return size


@inline
def open_node(rules: Rules, sample: Sample, task: Record, min_leaf_weight: float) -> Node:
    """Describe the task's rows, and overwrite `sample.runs` with their runs."""
    start, size = signed(task["start"]), signed(task["stop"] - task["start"])
    side = signed(task["depth"] & 1)
    if sample.n_classes:
        weight, n_runs = _find_class_runs(sample, side, start, size)
        n_value_runs, is_pure = n_runs, n_runs == 1
    else:
        weight, is_pure = _find_channel_runs(rules, sample, side, start, size)
        n_value_runs = sample.channels.shape[1]
        n_runs = n_value_runs + 1
    if counts_rows(rules):
        set_run(sample.runs[n_runs], 0, size, ONES_LINE * sample.rows.shape[1], float(size))
        n_runs += 1
    lower, upper = task["lower"], task["upper"]
    return Node(
        start, size, side, weight, n_value_runs, n_runs, is_pure, lower, upper, min_leaf_weight
    )


@inline
def set_run(run: Record, start: int, stop: int, offset: int, total: float) -> None:
    run["start"], run["stop"], run["offset"], run["total"] = start, stop, offset, total


@inline
def weights_at(sample: Sample, side: int, start: int) -> int:
    """Where in `sample.terms` a node's weights begin."""
    return signed(side * sample.rows.shape[1] + start)


@inline
def _find_class_runs(sample: Sample, side: int, start: int, size: int) -> tuple[float, int]:
    terms, channels, offset = sample.terms, sample.channels, weights_at(sample, side, start)
    weight, n_runs, at = 0.0, 0, 0
    while at < size:
        run_start, label = at, item(channels, (side, 0, start + at))
        sums = lanes.repeat(0.0)
        while at + WIDTH < size and item(channels, (side, 0, start + at + WIDTH)) == label:
            sums += load(terms, offset + at)
            at += WIDTH
        alike = (load(channels, (side, 0, start + at)) == label) & lanes.first(size - at)
        sums += where(alike, load(terms, offset + at), 0.0)
        at += lanes.count(alike)
        run = sample.runs[unsigned(n_runs)]
        set_run(run, run_start, at, offset, lanes.total(sums))
        run["channel"] = label
        weight += run["total"]
        n_runs += 1
    return weight, n_runs


@inline
def _find_channel_runs(
    rules: Rules, sample: Sample, side: int, start: int, size: int
) -> tuple[float, bool]:
    """Squared error takes values relative to the node's first, so large offsets cancel exactly."""
    terms, channels, offset = sample.terms, sample.channels, weights_at(sample, side, start)
    n_channels, weight, n_different = channels.shape[1], 0.0, 0
    for channel in range(n_channels):
        first_value = item(channels, (side, channel, start))
        origin = 0.0 if rules.criterion == LOGARITHMIC else first_value
        line = (FIRST_CHANNEL_LINE + channel) * channels.shape[2]
        weight_sums, sums = lanes.repeat(0.0), lanes.repeat(0.0)
        for at in range(0, size, WIDTH):
            inside = lanes.first(size - at)
            values = where(inside, load(channels, (side, channel, start + at)), first_value)
            weights = where(inside, load(terms, offset + at), 0.0)
            weighted = weights * (values - origin)
            store(terms, line + at, weighted)
            sums += weighted
            weight_sums += weights
            n_different += lanes.count(values != first_value)
        weight = lanes.total(weight_sums)
        set_run(sample.runs[channel], 0, size, line, lanes.total(sums))
    set_run(sample.runs[n_channels], 0, size, offset, weight)
    return weight, n_different == 0


@inline
def origin_of(rules: Rules, sample: Sample, node: Node, channel: int) -> float:
    """What to add to the mean of a run's terms, to get the mean of its channel."""
    if sample.n_classes or rules.criterion == LOGARITHMIC:
        return 0.0
    return float(item(sample.channels, (node.side, channel, node.start)))


@inline
def partition(sample: Sample, node: Node, keys: Ints, keys_at: int, cut: int, n_left: int) -> None:
    """Move the node to the other side: first the rows whose key is at most `cut`, then the rest."""
    rows, terms, channels = sample.rows, sample.terms, sample.channels
    side, other = node.side, 1 - node.side
    source, target = weights_at(sample, side, 0), weights_at(sample, other, 0)
    left, right = node.start, node.start + n_left
    if not _NATIVE_COMPRESS:
        for at in range(node.size):
            goes_left, position = item(keys, keys_at + at) <= cut, node.start + at
            to = unsigned(left if goes_left else right)
            rows[other, to] = item(rows, (side, position))
            terms[np.uint64(target + to)] = item(terms, source + position)
            for channel in range(channels.shape[1]):
                channels[other, channel, to] = item(channels, (side, channel, position))
            left, right = left + goes_left, right + 1 - goes_left
        return

    for at in range(0, node.size, WIDTH):
        inside, position = lanes.first(node.size - at), node.start + at
        lefts = (load(keys, keys_at + at) <= cut) & inside
        rights = ~lefts & inside
        moving = load(rows, (side, position))
        lanes.compress(rows, (other, left), moving, lefts)
        lanes.compress(rows, (other, right), moving, rights)
        weights = load(terms, source + position)
        lanes.compress(terms, target + left, weights, lefts)
        lanes.compress(terms, target + right, weights, rights)
        for channel in range(channels.shape[1]):
            values = load(channels, (side, channel, position))
            lanes.compress(channels, (other, channel, left), values, lefts)
            lanes.compress(channels, (other, channel, right), values, rights)
        left, right = left + lanes.count(lefts), right + lanes.count(rights)
