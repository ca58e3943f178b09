"""Growing one tree, always at the leaf that gains most.

At a split, the smaller side moves to a new leaf and is tallied. The larger side keeps its
parent's number and histogram, from which the smaller side's is subtracted.
"""

import numpy as np

from hedgerow.engine.arrays import Record, Records
from hedgerow.engine.boosting.cuts import beats, step_of
from hedgerow.engine.boosting.moving import line_of, write_toggles
from hedgerow.engine.boosting.state import BY_SUBSET, GAPS_RIGHT, Rules, Tree, Work, rows_in
from hedgerow.engine.boosting.steps import MOVE, SEARCH, TALLY, run
from hedgerow.engine.boosting.table import Table
from hedgerow.engine.compiling import inline
from hedgerow.engine.nodes import (
    COLUMN_SHIFT,
    FIRST_LEVEL,
    MAX_LEVELS,
    MISSING_LEVEL,
    MISSING_RIGHT,
    SAW_MISSING,
    SUBSET,
)
from hedgerow.engine.randomness import below, scrambled
from hedgerow.engine.sorting import float_key

_ROWS_FOR_TALLY_STEP = 1536  # for each thread: fewer do not repay merging its tally


@inline
def grow_tree(work: Work, nodes: Records, figures: Records) -> int:
    """Start from the sums in leaf 0. Overwrites the splits' nodes. Returns how many leaves."""
    rules, table, rows, _, histograms, tree, _ = work
    orders, leaves = tree.orders[0], tree.leaves
    plant_root(work)
    number, n_leaves, is_measured = 0, 1, False
    while True:
        if is_measured:
            number = _most_gainful(tree.splits[:n_leaves])
            if n_leaves == rules.max_leaves or not tree.splits[number]["gain"] > 0:
                return n_leaves
            new, n_leaves = n_leaves, n_leaves + 1
            split_leaf(work, number, new, nodes, figures)
            is_kept = number < len(histograms.kept) - 1
            is_measured = is_kept or not leaves[number]["is_open"]
        else:  # the root, or a leaf whose parent's histogram there was no room to keep
            new, is_kept, is_measured = number, False, True
            orders["line"], orders["n_toggles"], tree.toggles[0] = 0, 1, 0

        tree.splits[number]["gain"] = tree.splits[new]["gain"] = 0.0
        orders["leaf"], orders["moved_to"] = number, new
        orders["subtracts"] = is_kept and leaves[number]["is_open"]
        orders["lists"] = leaves[new]["is_open"] or orders["subtracts"]
        orders["n_moved"] = rows_in(leaves[new]["mass"], rows.count_bits)
        orders["share_moved"] = orders["n_moved"] / rows.n_rows
        run(MOVE, work)
        if orders["lists"]:
            is_large = orders["n_moved"] >= table.n_members * _ROWS_FOR_TALLY_STEP
            by_rows = is_large and 1 < table.n_members == len(tree.found)
            orders["n_tallies"] = table.n_members if by_rows else 0
            if by_rows:
                run(TALLY, work)
            draw_columns(tree, rules.max_columns)
            run(SEARCH, work)
            for child in range(1 + orders["subtracts"]):
                _keep_best(table, tree.found, child, tree.splits, number if child else new)


@inline
def plant_root(work: Work) -> None:
    """Complete leaf 0, which has its sums."""
    root, orders = work.tree.leaves[0], work.tree.orders[0]
    root["node"], root["depth"], root["low"], root["high"] = 0, 0, -np.inf, np.inf
    root["key"] = scrambled(orders["salt"] + np.uint64(orders["output"]))
    root["is_open"] = _may_split(work.rules, root, work.rows.count_bits)


@inline
def split_leaf(work: Work, number: int, new: int, nodes: Records, figures: Records) -> None:
    """Make the leaf's best split. Overwrites its node, and the orders that will move its rows."""
    table, tree = work.table, work.tree
    split, parent, orders = tree.splits[number], tree.leaves[number]["node"], tree.orders[0]
    column = table.columns[split["column"]]
    _write_node(table, column, split, 2 * new - 1 - parent, nodes[parent])
    figures[parent]["direction"] = column["direction"]
    moves_left = _divide(work.rules, tree, work.rows.count_bits, column, number, new)
    orders["n_toggles"] = write_toggles(column, split, moves_left, tree.toggles)
    orders["line"] = line_of(table, column)


@inline
def _may_split(rules: Rules, leaf: Record, count_bits: int) -> bool:
    n_rows = rows_in(leaf["mass"], count_bits)
    return bool(n_rows >= 2 * rules.min_rows and leaf["depth"] < rules.max_depth)


@inline
def _most_gainful(splits: Records) -> int:
    best, most = 0, 0.0
    for number in range(len(splits)):
        if splits[number]["gain"] > most:
            best, most = number, splits[number]["gain"]
    return best


@inline
def _keep_best(table: Table, found: Records, child: int, splits: Records, number: int) -> None:
    for group in range(len(found)):
        own = found[group, child]
        if beats(table, own["gain"], own["column"], splits[number]):
            splits[number] = own


@inline
def draw_columns(tree: Tree, n_wanted: int) -> None:
    """For each child, this many of the columns, all sets being equally likely."""
    n_columns = len(tree.ranking)
    for child in range(2 if n_wanted < n_columns else 0):
        number = tree.orders[0]["leaf"] if child else tree.orders[0]["moved_to"]
        n_missing, tree.random[0] = n_wanted, tree.leaves[number]["key"]
        for place in range(n_columns):
            is_drawn = below(tree.random, n_columns - place) < n_missing
            tree.is_drawn[child, tree.ranking[place]] = is_drawn
            n_missing -= is_drawn


@inline
def _divide(
    rules: Rules, tree: Tree, count_bits: int, column: Record, number: int, new: int
) -> bool:
    """Make the leaf and the new one into its two children. Returns whether the new one is left."""
    split, kept, moved = tree.splits[number], tree.leaves[number], tree.leaves[new]
    gradient, mass = kept["gradient"], kept["mass"]
    moves_left = 2 * rows_in(split["mass"], count_bits) < rows_in(mass, count_bits)
    left, right = (moved, kept) if moves_left else (kept, moved)
    left["gradient"], right["gradient"] = split["gradient"], gradient - split["gradient"]
    left["mass"], right["mass"] = split["mass"], mass - split["mass"]
    left["node"], right["node"] = 2 * new - 1, 2 * new
    key = kept["key"]
    left["key"], right["key"] = scrambled(key + np.uint64(1)), scrambled(key + np.uint64(2))
    moved["depth"] = kept["depth"] = kept["depth"] + 1
    moved["low"], moved["high"] = kept["low"], kept["high"]
    l2, fence = rules.l2 / tree.orders[0]["hessian_unit"], 0.0
    for leaf in (left, right):
        leaf["is_open"] = new + 1 < rules.max_leaves and _may_split(rules, leaf, count_bits)
        if column["direction"]:
            hessian = (leaf["mass"] >> count_bits) + l2
            fence += step_of(float(leaf["gradient"]), hessian, leaf["low"], leaf["high"]) / 2
    fence_off(column["direction"], fence, left, right)
    return bool(moves_left)


@inline
def fence_off(direction: int, fence: float, left: Record, right: Record) -> None:
    """Keep the two sides of a monotone split, and all below them, on their sides of the fence."""
    if direction > 0:
        left["high"] = right["low"] = fence
    elif direction < 0:
        left["low"] = right["high"] = fence


@inline
def _write_node(table: Table, column: Record, split: Record, jump: int, node: Record) -> None:
    edges = table.edges[column["first_edge"] :]
    test = column["index"] << COLUMN_SHIFT | SAW_MISSING * split["saw_gaps"]
    if split["way"] == BY_SUBSET:
        gaps_right = split["subset"] >> np.uint64(column["n_bins"]) & np.uint64(1)
        word, own_bin = gaps_right << np.uint64(MISSING_LEVEL), 0
        for level in range(MAX_LEVELS):
            while edges[own_bin] < FIRST_LEVEL + level:
                own_bin += 1
            word |= (split["subset"] >> np.uint64(own_bin) & np.uint64(1)) << np.uint64(level)
        test |= SUBSET | MISSING_RIGHT * (gaps_right != 0)
    else:
        word = float_key(edges[split["cut"]])
        test |= MISSING_RIGHT * (split["way"] == GAPS_RIGHT)
    node["word"], node["jump"], node["test"] = word, jump, test
