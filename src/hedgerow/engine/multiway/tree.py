"""One multiway tree, from ranks to the node format.

There, a split of many branches is a balanced tree of two-way splits on its column.
"""

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints, Longs, Records
from hedgerow.engine.compiling import kernel
from hedgerow.engine.multiway import state
from hedgerow.engine.multiway.growing import grow
from hedgerow.engine.multiway.pruning import estimate_subtree, prune
from hedgerow.engine.multiway.state import FINE, NO_LISTS, NO_NODES, Rules, Sample, Work
from hedgerow.engine.nodes import COLUMN_SHIFT, MAX_LEVELS, NODE, SUBSET
from hedgerow.engine.ranks import Ranks
from hedgerow.engine.sorting import float_key, new_sorter
from hedgerow.threads import in_order

_HISTOGRAM_CELLS = 1 << 16
_CELLS_FOR_A_THREAD = 1 << 20  # a longer fit leaves the caller's thread free for Ctrl-C


def grow_multiway(
    rules: Rules, ranks: Ranks, classes: Ints, n_classes: int, weights: Floats
) -> tuple[Records, Floats, NDArray[np.bool_]]:
    """The nodes, and for each leaf its classes' cases and whether those are only its parent's."""
    sample = Sample(ranks, classes, np.zeros(1, bool))
    room = {NO_NODES: len(classes) // 2 + 1024, NO_LISTS: 8 * len(classes)}
    is_long = len(classes) * len(ranks.columns) >= _CELLS_FOR_A_THREAD

    def build(work: Work) -> tuple[int, int]:
        return build_nodes(work, work.tables.sums, False)

    while True:
        work = _new_work(rules, sample, n_classes, weights, room[NO_NODES], room[NO_LISTS])
        ((ending, n_nodes),) = (
            in_order(build, [work], 1, lambda: sample.stop.fill(True)) if is_long else [build(work)]
        )
        sample.stop.fill(False)
        if ending == FINE:
            sums = np.empty((n_nodes + 1, n_classes))
            if (ending := build_nodes(work, sums, True)[0]) == FINE:
                break
        room[ending] *= 4

    nodes, sources = np.zeros(2 * n_nodes, NODE), np.empty((2 * n_nodes, 2), np.int64)
    size = _write_nodes(work.nodes, nodes, sources)
    leaves = sources[:size, 0][nodes["jump"][:size] == 0]
    is_empty = sums[leaves].sum(axis=1) == 0
    return (
        nodes[:size].copy(),
        sums[np.where(is_empty, work.nodes["parent"][leaves], leaves)],
        is_empty,
    )


def _new_work(
    rules: Rules, sample: Sample, n_classes: int, weights: Floats, n_nodes: int, n_listed: int
) -> Work:
    n_rows, n_columns, n_groups = len(weights), len(rules.kinds), MAX_LEVELS + 1
    lists = state.Lists(
        np.empty(n_listed, np.int32),
        np.empty(n_listed),
        np.empty(n_rows, np.int32),
        np.empty(n_rows),
        np.empty(n_rows, np.int32),
        np.zeros(n_rows, np.int32),
        np.empty(n_rows + 2, np.int64),
    )
    rows, nodes = np.flatnonzero(weights), np.zeros(n_nodes, state.BRANCH)
    lists.rows[: len(rows)], lists.weights[: len(rows)] = rows, weights[rows]
    nodes[0]["stop"] = nodes[0]["top"] = len(rows)
    items = state.Items(
        np.empty(n_rows + 1, np.int32),
        np.empty(n_rows + 1, np.int32),
        np.empty(n_rows + 1),
        np.zeros(min(4 * n_rows, _HISTOGRAM_CELLS)),
        new_sorter(n_rows),
    )
    whole = np.arange(n_rows + 1.0)
    tables = state.Tables(
        np.empty((n_groups + 2, n_classes)),
        np.empty(n_groups),
        np.empty(n_groups),
        np.empty((n_groups, n_groups)),
        np.empty((n_groups, n_groups), np.uint64),
        np.empty(n_columns, state.OFFER),
        np.empty(n_columns, bool),
        whole * np.log2(np.maximum(whole, 1.0)),
        state.partition_bits(),
    )
    return Work(rules, sample, nodes, lists, items, tables)


@kernel
def build_nodes(work: Work, sums: Floats, is_built: bool) -> tuple[int, int]:
    """Grow and prune. Or, once that is done, overwrite `sums` with each node's cases."""
    if is_built:
        return NO_LISTS if estimate_subtree(work, 0, np.inf, sums) < 0 else FINE, 0
    ending, n_nodes = grow(work)
    if ending == FINE and work.rules.confidence:
        ending = prune(work)
    return ending, n_nodes


@kernel
def _write_nodes(branches: Records, nodes: Records, sources: Longs) -> int:
    """Each node stands for the run of branches in its line of `sources`. Returns their number."""
    sources[0, 0], sources[0, 1], size, at = 0, 1, 1, 0
    while at < size:
        first, stop = sources[at, 0], sources[at, 1]
        if stop - first == 1:
            first, stop = (
                branches[first]["first_child"],
                branches[first]["first_child"] + branches[first]["n_children"],
            )
        if stop > first:
            middle, node, group = (first + stop) // 2, nodes[at], np.uint64(0)
            for branch in branches[middle:stop]:
                group |= branch["group"]
            column = branches[branches[first]["parent"]]["column"]
            node["word"] = group if group else float_key(branches[middle]["threshold"])
            node["jump"], node["test"] = size - at, column << COLUMN_SHIFT | SUBSET * (group != 0)
            sources[size, 0], sources[size, 1] = first, middle
            sources[size + 1, 0], sources[size + 1, 1] = middle, stop
            size += 2
        at += 1
    return size
