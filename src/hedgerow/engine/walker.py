"""Sending rows down trees.

A *walker* is one row in one tree. A few hundred step together, sixteen to an instruction and with
no branch on the data, so that their cache misses overlap. Those that reach a leaf make room for more.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Ints, Longs, signed, unsigned
from hedgerow.engine.compiling import inline, kernel
from hedgerow.engine.lanes import WIDTH, Lanes, gather, item, load, store, where
from hedgerow.engine.nodes import COLUMN_SHIFT, LINE_BITS, MAX_LEVELS, MISSING_RIGHT, SUBSET, Trees

_CROWD = 512
_WORDS_IN_CACHE_LINE = 8
_NODES_IN_GROUP = 2**29  # offsets into a group of trees must fit 32 bits
_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.int64)


class _Walk(NamedTuple):
    """A walker's name is its tree's number in the group, shifted left, plus its row."""

    words: Longs  # two for each node
    cells: Floats
    n_rows: int
    n_columns: int
    row_bits: int
    active: Ints  # the nodes, then the names, of those still walking
    arrived: Ints  # likewise
    ends: Ints  # by name: the leaf reached


def sum_values(trees: Trees, cells: Floats, sums: Floats) -> None:
    """Add to each line of `sums` the values of the leaves that its row reaches, in tree order."""
    _walk_trees(trees.starts, trees.values, _new_walk(trees, cells), sums, _NO_LEAVES)


def find_leaves(trees: Trees, cells: Floats, leaves: Longs) -> None:
    """Overwrite `leaves[row, tree]` with the leaf reached, counted from the tree's root."""
    _walk_trees(trees.starts, trees.values, _new_walk(trees, cells), _NO_SUMS, leaves)


def _new_walk(trees: Trees, cells: Floats) -> _Walk:
    n_rows, n_columns = cells.shape
    row_bits = (n_rows - 1).bit_length()
    n_names = max(1 << row_bits, _CROWD)
    return _Walk(
        trees.nodes.view(np.int64),
        cells.ravel(),
        n_rows,
        n_columns,
        row_bits,
        np.empty((2, _CROWD + 2 * WIDTH), np.int32),
        np.empty((2, n_names), np.int32),
        np.empty(n_names, np.int32),
    )


@kernel
def _walk_trees(starts: Longs, values: Floats, walk: _Walk, sums: Floats, leaves: Longs) -> int:
    """Few rows walk several trees at once. Many rows take one tree, which then stays in cache."""
    n_trees, first, touched = len(starts) - 1, 0, 0
    while first < n_trees:
        stop = min(first + (len(walk.ends) >> walk.row_bits), n_trees)
        if starts[stop] - starts[first] > _NODES_IN_GROUP:
            stop = first + 1
        root, n_nodes = starts[first], starts[stop] - starts[first]
        if n_nodes < 32 * walk.n_rows * (stop - first):
            # Reading the nodes in order is several times quicker than missing them at random.
            for at in range(2 * root, 2 * starts[stop], _WORDS_IN_CACHE_LINE):
                touched += item(walk.words, at)
        _walk_group(starts[first:stop], walk)

        for tree in range(first, stop):
            ends = walk.ends[(tree - first) << walk.row_bits :]
            for row in range(len(leaves)):
                leaves[row, tree] = root + ends[row] - starts[tree]
            _add_leaf_values(walk.words, root, ends, values, sums)
        first = stop
    return touched  # so that the reads are not optimised away


@inline
def _walk_group(roots: Longs, walk: _Walk) -> None:
    active, arrived = walk.active, walk.arrived
    tree = row = n_active = n_arrived = 0
    while n_active or tree < len(roots):
        while n_active < _CROWD and tree < len(roots):
            store(active, (0, n_active), roots[tree] - roots[0])
            store(active, (1, n_active), lanes.numbers() + ((tree << walk.row_bits) + row))
            n_new = min(WIDTH, walk.n_rows - row)
            n_active, row = n_active + n_new, row + n_new
            if row == walk.n_rows:
                tree, row = tree + 1, 0

        # Sorting out the arrivals at every second step is quicker than at every step.
        for at in range(0, n_active, WIDTH):
            nodes, names = load(active, (0, at)), load(active, (1, at))
            store(active, (0, at), _step(walk, roots[0], nodes, names, lanes.first(n_active - at)))
        n_kept = 0
        for at in range(0, n_active, WIDTH):
            nodes, names, inside = (
                load(active, (0, at)),
                load(active, (1, at)),
                lanes.first(n_active - at),
            )
            following = _step(walk, roots[0], nodes, names, inside)
            moved = inside & (following != nodes)
            stayed = inside & ~moved
            lanes.compress(active, (0, n_kept), following, moved)
            lanes.compress(active, (1, n_kept), names, moved)
            lanes.compress(arrived, (0, n_arrived), nodes, stayed)
            lanes.compress(arrived, (1, n_arrived), names, stayed)
            n_kept, n_arrived = n_kept + lanes.count(moved), n_arrived + lanes.count(stayed)
        n_active = n_kept
    for at in range(n_arrived):
        walk.ends[unsigned(arrived[1, at])] = arrived[0, at]


@inline
def _step(walk: _Walk, root: int, nodes: Lanes, names: Lanes, inside: Lanes) -> Lanes:
    zeros = lanes.repeat(signed(0))
    words = gather(walk.words, 2 * root, nodes << 1, inside, zeros)
    links = gather(walk.words, 2 * root + 1, nodes << 1, inside, zeros)
    jumps, tests = lanes.convert(links, np.int32), lanes.convert(links >> 32, np.int32)
    rows = names & ((1 << walk.row_bits) - 1)
    offsets = rows * walk.n_columns + (tests >> COLUMN_SHIFT)
    values = gather(walk.cells, 0, offsets, inside, lanes.repeat(0.0))

    rights = values > lanes.reinterpret(words, np.float64)
    by_subset = tests & SUBSET != 0
    if lanes.count(by_subset):
        levels = where((values >= 0.0) & (values < MAX_LEVELS), values, 0.0)
        in_subset = (words >> lanes.convert(levels, np.int64)) & 1 != 0
        rights = where(by_subset, in_subset, rights)
    rights = where(values != values, tests & MISSING_RIGHT != 0, rights)  # noqa: PLR0124
    return nodes + where(rights, jumps + 1, jumps)


@inline
def _add_leaf_values(words: Longs, root: int, ends: Ints, values: Floats, sums: Floats) -> None:
    width = values.shape[1]
    for row in range(len(sums)):
        line = np.uint64(item(words, 2 * (root + ends[row]))) & LINE_BITS
        if width <= 2:  # spelled out: a loop this short costs more than the walk of a small tree
            sums[row, 0] += values[line, 0]
            if width == 2:
                sums[row, 1] += values[line, 1]
        else:
            for column in range(width):
                sums[row, column] += values[line, column]
