"""Sending rows down trees.

A *walker* is one row in one tree. A few hundred take turns to step, with no branch on the data,
so that their loads overlap. Those that have reached a leaf make room for more.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs, Records, Words, for_kernel, signed
from hedgerow.engine.compiling import inline, kernel
from hedgerow.engine.nodes import COLUMN_SHIFT, LINE_BITS, MISSING_LEVEL, SUBSET, Trees
from hedgerow.engine.sorting import float_key

_CROWD = 256
_NODES_IN_CACHE_LINE = 4
_GAP_ON_LEFT, _GAP_ON_RIGHT = np.uint64(MISSING_LEVEL), np.uint64(0xFFF8 << 48 | MISSING_LEVEL)
_NO_SUMS, _NO_LEAVES = np.empty((0, 0)), np.empty((0, 0), np.int64)


class _Walk(NamedTuple):
    """A walker's name is its tree's number in the group, shifted left, plus its row."""

    nodes: Records
    cells: Words
    n_rows: int
    row_length: np.uint64
    test_shift: np.uint64  # turns a node's test into a place in the row
    row_bits: int
    here: Words  # for each active walker: its node, its row's start in `cells`, and its name
    row_starts: Words
    names: Words
    ends: Words  # by name: the leaf reached


def as_cells(values: Floats) -> Words:
    """Rows as keys that sort like the values, since integers compare in half the time.

    If any value is missing, every cell comes twice: for splits that send a gap left, in which
    it is the lowest key, and for those that send it right, in which it is the highest.
    """
    values = for_kernel(values, np.float64)
    cells = np.empty((*values.shape, 1), np.uint64)
    if _write_keys(values.ravel(), cells.ravel()):
        doubled = np.empty((*values.shape, 2), np.uint64)
        _double_keys(cells.ravel(), doubled.ravel())
        return doubled
    return cells


def sum_values(trees: Trees, cells: Words, sums: Floats) -> None:
    """Add to each line of `sums` the values of the leaves that its row reaches, in tree order.

    If leaves hold one number and `sums` is wider, the trees take its columns in turn.
    """
    _walk(trees, cells, sums, _NO_LEAVES)


def find_leaves(trees: Trees, cells: Words, leaves: Longs) -> None:
    """Overwrite `leaves[row, tree]` with the leaf reached, counted from the tree's root."""
    _walk(trees, cells, _NO_SUMS, leaves)


def _walk(trees: Trees, cells: Words, sums: Floats, leaves: Longs) -> None:
    n_rows, n_columns, n_copies = cells.shape
    row_bits = (n_rows - 1).bit_length()
    walk = _Walk(
        trees.nodes,
        cells.ravel(),
        n_rows,
        np.uint64(n_columns * n_copies),
        np.uint64(COLUMN_SHIFT + 1 - n_copies),
        row_bits,
        np.empty(_CROWD, np.uint64),
        np.empty(_CROWD, np.uint64),
        np.empty(_CROWD, np.uint64),
        np.empty(max(1 << row_bits, 2 * _CROWD), np.uint64),
    )
    _walk_trees(trees.starts, trees.values, trees.n_pure, trees.has_subsets, walk, sums, leaves)


@kernel
def _write_keys(values: Floats, keys: Words) -> int:
    n_gaps = 0
    for at in range(len(values)):
        is_gap = np.isnan(values[at])
        keys[at] = _GAP_ON_RIGHT if is_gap else float_key(values[at])
        n_gaps += is_gap
    return n_gaps


@kernel
def _double_keys(keys: Words, doubled: Words) -> None:
    for at in range(len(keys)):
        doubled[2 * at] = _GAP_ON_LEFT if keys[at] == _GAP_ON_RIGHT else keys[at]
        doubled[2 * at + 1] = keys[at]


@kernel
def _walk_trees(
    starts: Longs,
    values: Floats,
    n_pure: int,
    has_subsets: bool,
    walk: _Walk,
    sums: Floats,
    leaves: Longs,
) -> int:
    """Few rows walk several trees at once. Many rows take one tree, which then stays in cache."""
    n_trees, first, touched = len(starts) - 1, 0, 0
    while first < n_trees:
        stop = min(first + (len(walk.ends) >> walk.row_bits), n_trees)
        group = walk.nodes[starts[first] : starts[stop]]
        if len(group) < 32 * walk.n_rows * (stop - first):
            # Reading the nodes in order is several times quicker than missing them at random.
            for line in range(len(group) // _NODES_IN_CACHE_LINE):
                touched += group[line * _NODES_IN_CACHE_LINE]["jump"]
        if has_subsets:  # a constant argument gives each case a loop of its own
            _walk_group(starts[first:stop], True, walk)
        else:
            _walk_group(starts[first:stop], False, walk)

        for tree in range(first, stop):
            ends = walk.ends[(tree - first) << walk.row_bits :]
            for row in range(len(leaves)):
                leaves[row, tree] = signed(ends[row]) - starts[tree]
            add_leaf_values(walk.nodes, ends, values, n_pure, tree, sums)
        first = stop
    return touched  # so that the reads are not optimised away


@inline
def _walk_group(roots: Longs, has_subsets: bool, walk: _Walk) -> None:
    here, row_starts, names = walk.here, walk.row_starts, walk.names
    tree = row = n_active = 0
    while n_active or tree < len(roots):
        while n_active < _CROWD and tree < len(roots):
            n_new, root = min(_CROWD - n_active, walk.n_rows - row), roots[tree]
            for new in range(n_new):
                walker = np.uint64(n_active + new)
                here[walker], names[walker] = root, (tree << walk.row_bits) + row + new
                row_starts[walker] = np.uint64(row + new) * walk.row_length
            n_active, row = n_active + n_new, row + n_new
            if row == walk.n_rows:
                tree, row = tree + 1, 0

        for _ in range(2):  # sorting out the arrivals costs more than a few spare steps do
            for active in range(n_active):
                child = _step(walk, has_subsets, here[active], row_starts[active])
                here[active] = _step(walk, has_subsets, child, row_starts[active])
        n_kept = np.uint64(0)
        for active in range(n_active):
            at, row_start, name = here[active], row_starts[active], names[active]
            is_split = walk.nodes[at]["jump"] != 0
            following = _step(walk, has_subsets, at, row_start)
            walk.ends[name] = at
            here[n_kept], row_starts[n_kept], names[n_kept] = following, row_start, name
            n_kept += np.uint64(is_split)
        n_active = signed(n_kept)


@inline
def _step(walk: _Walk, has_subsets: bool, at: np.uint64, row_start: np.uint64) -> np.uint64:
    node = walk.nodes[at]
    test, word = np.uint64(node["test"]), node["word"]
    cell = walk.cells[row_start + (test >> walk.test_shift)]
    return at + np.uint64(node["jump"]) + goes_right(test, word, cell, has_subsets)


@inline
def is_gap(cell: np.uint64) -> bool:
    return cell in (_GAP_ON_LEFT, _GAP_ON_RIGHT)


@inline
def goes_right(test: np.uint64, word: np.uint64, cell: np.uint64, has_subsets: bool) -> np.uint64:
    if has_subsets:  # a subset becomes a threshold below every key, or above them all
        in_subset = word >> (cell & np.uint64(MISSING_LEVEL)) & np.uint64(1)
        word = in_subset - np.uint64(1) if test & np.uint64(SUBSET) else word
    return np.uint64(cell > word)


@inline
def add_leaf_values(
    nodes: Records, ends: Words, values: Floats, n_pure: int, tree: int, sums: Floats
) -> None:
    width = values.shape[1]
    first = np.uint64(tree % sums.shape[1] if width < sums.shape[1] else 0)
    for row in range(len(sums)):
        line = nodes[ends[row]]["word"] & LINE_BITS
        if width <= 2:  # spelled out: a loop this short costs as much as the walk
            sums[row, first] += values[line, 0]
            if width == 2:
                sums[row, 1] += values[line, 1]
        elif line < np.uint64(n_pure):
            sums[row, line] += 1.0
        else:
            for column in range(width):
                sums[row, column] += values[line, column]
