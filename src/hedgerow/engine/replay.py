"""Predicting from small trees by replaying their splits over many rows at once.

Cells become bins between the model's own thresholds. Every row starts in leaf 0, and split `k`
moves the rows of one leaf whose bin exceeds a cut to leaf `k + 1`: two comparisons of bytes and a
blend, for a whole register of rows.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Longs, Octets, Records, aligned, for_kernel, signed
from hedgerow.engine.bins import Edges, find_bins
from hedgerow.engine.compiling import inline, kernel
from hedgerow.engine.lanes import WIDTH, load, store, where
from hedgerow.engine.nodes import (
    COLUMN_SHIFT,
    FIRST_LEVEL,
    LINE_BITS,
    MAX_LEVELS,
    MISSING_RIGHT,
    SUBSET,
    Trees,
)
from hedgerow.engine.sorting import floats_of

MAX_NODES = 511  # a byte must number the leaves
BLOCK = 256

_MOVE = np.dtype([("line", np.uint32), ("cut", "u1"), ("leaf", "u1"), ("n_toggles", "u1")], True)
_GAP = 255
_EDGES_IN_LINE = _GAP - 1
_MOST_PICKED = 64  # leaves
_load_block = lanes.loader(BLOCK)
_load_one = lanes.loader(1)  # plain loads would be made into gathers, which are slower


class Script(NamedTuple):
    """A column takes a pair of lines for every 254 thresholds: gaps last, and gaps first."""

    columns: Longs  # of each pair
    edges: Edges
    starts: Longs  # of each tree's moves
    moves: Records
    toggles: Octets  # of subsets: a row moves if an odd number of them are at most its bin
    first_toggles: Longs  # by tree
    values: Floats  # tree `t` has its leaves' from `starts[t] + t`


def write_script(trees: Trees) -> Script:
    splits = trees.nodes[trees.nodes["jump"] != 0]
    is_subset, gaps_right = (splits["test"] & flag != 0 for flag in (SUBSET, MISSING_RIGHT))
    columns = (splits["test"] >> COLUMN_SHIFT).astype(np.int64)
    # Thresholds between all the levels of a category make each level's bin its number.
    categories = np.unique(columns[is_subset])
    edge_columns, edges, pairs, cuts = _number_thresholds(
        np.concatenate([columns, np.repeat(categories, MAX_LEVELS)]),
        np.concatenate(
            [
                np.where(is_subset, FIRST_LEVEL, floats_of(splits["word"])),
                np.tile(FIRST_LEVEL + np.arange(MAX_LEVELS), len(categories)),
            ]
        ),
    )
    moves, gaps_first = np.zeros(len(splits), _MOVE), ~gaps_right & ~is_subset
    moves["line"] = 2 * pairs[: len(splits)] + gaps_first
    moves["cut"] = cuts[: len(splits)] + gaps_first

    words = splits["word"][is_subset]
    changes = (words ^ words << np.uint64(1)).astype("<u8")
    toggles = np.unpackbits(changes.view(np.uint8), bitorder="little").reshape(-1, 64)
    moves["n_toggles"][is_subset] = toggles.sum(axis=1)
    starts = (trees.starts - np.arange(len(trees.starts))) // 2
    values = np.zeros(len(splits) + trees.n_trees + 2 * WIDTH)
    _name_leaves(
        trees.starts, trees.nodes, trees.values, np.empty(MAX_NODES, np.uint8), moves, values
    )
    return Script(
        edge_columns,
        edges,
        starts,
        moves,
        np.nonzero(toggles)[1].astype(np.uint8),
        np.concatenate([[0], np.cumsum(moves["n_toggles"], dtype=np.int64)])[starts],
        values,
    )


def _number_thresholds(columns: Longs, thresholds: Floats) -> tuple[Longs, Edges, Longs, Longs]:
    """Each pair of lines' column and edges, and each threshold's pair and place in its edges."""
    distinct, ranks = np.unique(thresholds, return_inverse=True)
    keys, numbers = np.unique(columns * len(distinct) + ranks, return_inverse=True)
    owners, ranks = np.divmod(keys, max(1, len(distinct)))
    places = (np.arange(len(keys)) - np.searchsorted(owners, owners)) % _EDGES_IN_LINE
    firsts, pairs = np.flatnonzero(places == 0), np.cumsum(places == 0) - 1
    edges = np.full(len(keys) + len(firsts) + WIDTH, np.inf)
    edges[np.arange(len(keys)) + pairs] = distinct[ranks]
    starts = np.append(firsts + np.arange(len(firsts)), len(keys) + len(firsts))
    return owners[firsts], Edges(starts, edges), pairs[numbers], places[numbers]


def replay(script: Script, rows: Floats, sums: Floats) -> None:
    """Overwrite `sums[row, k]` with the total of trees `k`, `k + width` and so on, in order."""
    bins = aligned((2 * len(script.columns) + 2, BLOCK), np.uint8)
    cells = for_kernel(rows.T[script.columns], np.float64)
    _replay_blocks(script, cells, bins, aligned(BLOCK, np.float64), sums)


@kernel
def _name_leaves(
    starts: Longs, nodes: Records, lines: Floats, names: Octets, moves: Records, values: Floats
) -> None:
    """A left child keeps its parent's name. Overwrites each move's leaf, and the values by name."""
    n_moves = 0
    for tree in range(len(starts) - 1):
        first_move, names[0] = n_moves, 0
        for at, node in enumerate(nodes[starts[tree] : starts[tree + 1]]):
            if node["jump"]:
                moves[n_moves]["leaf"] = names[at + node["jump"]] = names[at]
                n_moves += 1
                names[at + node["jump"] + 1] = n_moves - first_move
            else:
                values[first_move + tree + names[at]] = lines[node["word"] & LINE_BITS, 0]


@kernel
def _replay_blocks(
    script: Script, cells: Floats, bins: Octets, totals: Floats, sums: Floats
) -> None:
    n_outputs, n_trees, spare = sums.shape[1], len(script.starts) - 1, 2 * len(cells)
    reached = bins[spare + 1]
    for start in range(0, len(sums), BLOCK):
        n_rows = min(BLOCK, len(sums) - start)
        for pair in range(len(cells)):
            find_bins(cells[pair, start : start + n_rows], script.edges, pair, _GAP, bins[2 * pair])
            store(bins, (2 * pair + 1, 0), _load_block(bins, (2 * pair, 0)) + 1)
        for output in range(n_outputs):
            for row in range(BLOCK):
                totals[row] = 0.0
            for tree in range(output, n_trees, n_outputs):
                _find_leaves(script, tree, bins, spare, reached)
                first, n_moves = script.starts[tree], script.starts[tree + 1] - script.starts[tree]
                add_by_leaf(script.values[first + tree :], n_moves + 1, reached, totals)
            for row in range(n_rows):
                sums[start + row, output] = totals[row]


@inline
def _find_leaves(script: Script, tree: int, bins: Octets, spare: int, reached: Octets) -> None:
    leaves, new, next_toggle = _load_block(reached, 0) & 0, 0, script.first_toggles[tree]
    for move in script.moves[script.starts[tree] : script.starts[tree + 1]]:
        line, cut, new = signed(move["line"]), move["cut"], new + 1
        if move["n_toggles"]:
            own = _load_block(bins, (line, 0))
            goes_right = own & 0
            for toggle in script.toggles[next_toggle : next_toggle + move["n_toggles"]]:
                goes_right = where(own >= toggle, 1 - goes_right, goes_right)
            store(bins, (spare, 0), goes_right)
            line, cut, next_toggle = spare, np.uint8(0), next_toggle + move["n_toggles"]
        leaves = where((leaves == move["leaf"]) & (_load_block(bins, (line, 0)) > cut), new, leaves)
    store(reached, 0, leaves)


@inline
def add_by_leaf(values: Floats, n_leaves: int, leaves: Records, totals: Floats) -> None:
    """Add `values[leaves[row]]` to each total. Rows come in sixteens, and `values` has 32 spare."""
    if not (lanes.on_avx512() and n_leaves <= _MOST_PICKED):
        for row in range(len(totals)):
            store(totals, row, _load_one(totals, row) + _load_one(values, leaves[row]))
        return
    for first in range(0, n_leaves, 2 * WIDTH):
        low, high = load(values, first), load(values, first + WIDTH)
        for at in range(0, len(totals), WIDTH):
            places = lanes.convert(load(leaves, at), np.int64) - first
            picked = where(places < WIDTH, lanes.pick(low, places), lanes.pick(high, places))
            is_here = lanes.reinterpret(places, np.uint64) < 2 * WIDTH
            store(totals, at, lanes.add_where(is_here, load(totals, at), picked))
