"""The depth-first grower: a batch of trees in one call, with no allocation."""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs, Octets, Record, Records, Words, signed, unsigned
from hedgerow.engine.compiling import helper, inline, kernel
from hedgerow.engine.lanes import item
from hedgerow.engine.medians import sort_channels
from hedgerow.engine.nodes import COLUMN_SHIFT, LEAF_TAG, LINE_BITS, Summaries
from hedgerow.engine.problem import ABSOLUTE, Rules, Target
from hedgerow.engine.ranks import Ranks
from hedgerow.engine.resampling import Bootstrap, draw_counts
from hedgerow.engine.sample import fill_root, open_node, weights_at
from hedgerow.engine.scoring import unsplit_score
from hedgerow.engine.search import find_split
from hedgerow.engine.splitting import make_split
from hedgerow.engine.summary import summarise
from hedgerow.engine.workspace import Node, Sample, Workspace

_TINY = 1e-300
_EPSILON = float(np.finfo(np.float64).eps)


class Batch(NamedTuple):
    """Room for a few trees. While they grow, every node has a place in `summaries`."""

    stops: Longs  # where each tree's nodes end
    nodes: Records
    values: Floats  # with classes, the first lines are the pure answers, which leaves share
    summaries: Summaries
    n_used: Longs  # of nodes, of lines of values, and of summaries


@inline
def summarises_splits(rules: Rules) -> bool:
    return rules.is_monotone or rules.criterion == ABSOLUTE


@kernel
def grow_batch(
    ranks: Ranks,
    target: Target,
    bootstrap: Bootstrap,
    rules: Rules,
    seeds: Words,
    cancelled: Octets,
    work: Workspace,
    batch: Batch,
) -> bool:
    """Grow a tree for each seed into `batch`. False if cancelled, or if `batch.values` ran out."""
    batch.n_used[0], batch.n_used[1] = 0, target.n_classes
    for tree in range(len(seeds)):
        work.state[0] = seeds[tree]
        draw_counts(bootstrap, work.state, work.counts)
        size = fill_root(target, bootstrap, work.counts, work.sample)
        for column in range(len(work.column_order)):
            work.column_order[column] = column
            work.constant_in[column, 1] = 0
        if not _grow_tree(ranks, rules, size, cancelled, work, batch):
            return False
        batch.stops[tree] = batch.n_used[0]
    batch.n_used[2] = _pack_summaries(batch, summarises_splits(rules))
    return True


@inline
def _grow_tree(
    ranks: Ranks, rules: Rules, size: int, cancelled: Octets, work: Workspace, batch: Batch
) -> bool:
    """Nodes on the stack await their search. With a limit on leaves, their splits then wait on
    the frontier, a heap, until theirs is the greatest gain."""
    stack, frontier, search = work.stack, work.frontier, work.cuts.search[0]
    _set_task(stack[0], batch.n_used[0], 0, size, 0, -np.inf, np.inf)
    batch.n_used[0] += 1
    root_weight = 0.0
    for at in range(size):
        root_weight += work.sample.terms[at]
    min_leaf_weight = max(rules.min_leaf_share * root_weight, _TINY)
    needs_gain = rules.max_leaves > 0 or rules.min_decrease > 0.0
    n_stacked, n_waiting, n_leaves = 1, 0, 1

    while n_stacked or (n_waiting and n_leaves < rules.max_leaves):
        if cancelled[0] or batch.n_used[1] == len(batch.values):
            return False
        if not n_stacked:
            _pop_best(frontier, n_waiting, stack, 0)
            _branch(rules, stack, 0, batch)
            n_stacked, n_waiting, n_leaves = 2, n_waiting - 1, n_leaves + 1
        n_stacked -= 1
        task = stack[unsigned(n_stacked)]
        if task["stop"] - task["start"] == 1 and not rules.is_monotone:
            _write_lone_row(work.sample, task, batch)
            continue
        node = open_node(rules, work.sample, task, min_leaf_weight)
        if rules.criterion == ABSOLUTE and not node.is_pure:
            sort_channels(work.sample, node, work.scratch)

        epoch, is_split = 0, _may_split(rules, node, task["depth"])
        if is_split:
            epoch = find_split(ranks, rules, work, node)
            is_split = search["score"] > -np.inf
        index = np.uint64(task["index"])
        if not is_split or needs_gain or summarises_splits(rules):
            _write_leaf(rules, work, node, index, batch)
        if not is_split:
            continue

        whole = (
            unsplit_score(rules, work.sample, node, batch.summaries.impurities[index])
            if needs_gain
            else 0.0
        )
        make_split(ranks, rules, work, node, epoch, task)
        task["gain"] = (search["score"] - whole) * rules.impurity_unit / root_weight
        if rules.min_decrease > 0.0 and task["gain"] + _EPSILON < rules.min_decrease:
            continue
        if rules.max_leaves:
            _push(frontier, n_waiting, stack, n_stacked)
            n_waiting += 1
        else:
            _branch(rules, stack, n_stacked, batch)
            n_stacked += 2
    return True


@inline
def _may_split(rules: Rules, node: Node, depth: int) -> bool:
    is_big_enough = node.size >= rules.min_split_rows and node.weight >= 2 * node.min_leaf_weight
    return not node.is_pure and depth < rules.max_depth and is_big_enough


@inline
def _write_leaf(rules: Rules, work: Workspace, node: Node, index: np.uint64, batch: Batch) -> None:
    if node.is_pure and work.sample.n_classes and not rules.is_monotone:
        line, impurity = work.sample.runs[0]["channel"], 0.0
    else:
        line = batch.n_used[1]
        batch.n_used[1] += 1
        impurity = summarise(rules, work.sample, node, work.scratch, batch.values[np.uint64(line)])
    _record_leaf(batch, index, line, node.size, node.weight, impurity)


@inline
def _write_lone_row(sample: Sample, task: Record, batch: Batch) -> None:
    """Most leaves of a full tree hold one row, and need none of a node's bookkeeping."""
    side, position = task["depth"] & 1, task["start"]
    if sample.n_classes:
        line = signed(item(sample.channels, (side, 0, position)))
    else:
        line = batch.n_used[1]
        batch.n_used[1] += 1
        for channel in range(sample.channels.shape[1]):
            batch.values[np.uint64(line), channel] = item(
                sample.channels, (side, channel, position)
            )
    weight = item(sample.terms, weights_at(sample, side, position))
    _record_leaf(batch, np.uint64(task["index"]), line, 1, weight, 0.0)


@inline
def _record_leaf(
    batch: Batch, index: np.uint64, line: int, n_rows: int, weight: float, impurity: float
) -> None:
    leaf, summaries = batch.nodes[index], batch.summaries
    leaf["word"], leaf["jump"], leaf["test"] = LEAF_TAG | np.uint64(line), 0, 0
    summaries.n_rows[index], summaries.weights[index] = n_rows, weight
    summaries.impurities[index], summaries.lines[index] = impurity, line


@inline
def _branch(rules: Rules, stack: Records, at: int, batch: Batch) -> None:
    """Write the split in `stack[at]`, and put its right and left children in its place."""
    task, left_index = stack[unsigned(at)], batch.n_used[0]
    batch.n_used[0] += 2
    parent = batch.nodes[np.uint64(task["index"])]
    parent["word"], parent["test"] = task["word"], task["test"]
    parent["jump"] = left_index - task["index"]

    start, middle, stop, depth = task["start"], task["middle"], task["stop"], task["depth"] + 1
    lower, upper = task["lower"], task["upper"]
    left_lower, left_upper, right_lower, right_upper = lower, upper, lower, upper
    direction = rules.directions[task["test"] >> COLUMN_SHIFT] if rules.is_monotone else 0
    if direction > 0:
        left_upper = right_lower = task["fence"]
    elif direction < 0:
        left_lower = right_upper = task["fence"]
    _set_task(task, left_index + 1, middle, stop, depth, right_lower, right_upper)
    _set_task(stack[unsigned(at + 1)], left_index, start, middle, depth, left_lower, left_upper)


@inline
def _set_task(
    task: Record, index: int, start: int, stop: int, depth: int, lower: float, upper: float
) -> None:
    task["index"], task["start"], task["stop"], task["depth"] = index, start, stop, depth
    task["lower"], task["upper"] = lower, upper


@helper
def _push(heap: Records, size: int, source: Records, at: int) -> None:
    hole = size
    while hole and heap[(hole - 1) // 2]["gain"] < source[at]["gain"]:
        heap[hole] = heap[(hole - 1) // 2]
        hole = (hole - 1) // 2
    heap[hole] = source[at]


@helper
def _pop_best(heap: Records, size: int, target: Records, at: int) -> None:
    target[at] = heap[0]
    hole, last = 0, size - 1
    while 2 * hole + 1 < last:
        child = 2 * hole + 1
        child += child + 1 < last and heap[child + 1]["gain"] > heap[child]["gain"]
        if heap[child]["gain"] <= heap[last]["gain"]:
            break
        heap[hole] = heap[child]
        hole = child
    heap[hole] = heap[last]


@helper
def _pack_summaries(batch: Batch, with_splits: bool) -> int:
    """Keep only the summaries that cannot be worked out later, and return their number."""
    n_rows, weights, impurities, lines = batch.summaries
    n_kept = 0
    for index in range(batch.n_used[0]):
        at = np.uint64(n_kept)
        n_rows[at], weights[at] = n_rows[index], weights[index]
        impurities[at], lines[at] = impurities[index], lines[index]
        n_kept += with_splits or batch.nodes[index]["jump"] == 0
    return n_kept


@kernel
def copy_nodes(source: Records, n_shared: int, n_earlier: int, target: Records) -> None:
    """Copy nodes whose lines of values, past the shared ones, move up by `n_earlier`."""
    for index in range(len(source)):
        node, copy = source[index], target[index]
        moves = (node["jump"] == 0) & (node["word"] & LINE_BITS >= np.uint64(n_shared))
        copy["word"] = node["word"] + np.uint64(moves * n_earlier)
        copy["jump"], copy["test"] = node["jump"], node["test"]
