"""The settings of a fit, and the buffers that its kernel works in.

A set of rows is summed in two integers, which are exact in any order. One is the *gradient*, in
units chosen to fill 51 bits. The other is the *mass*: the hessian in units of its own, shifted
left, plus the number of rows.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from hedgerow.engine.arrays import Floats, Ints, Longs, Octets, Records, Words, aligned
from hedgerow.engine.boosting.table import STRIP, WORD, Table
from hedgerow.engine.boosting.team import new_board
from hedgerow.engine.compiling import inline
from hedgerow.engine.lanes import WIDTH
from hedgerow.engine.nodes import MAX_LEVELS, NODE

SQUARED, LOGISTIC, SOFTMAX, TWEEDIE, QUANTILE, HUBER = range(6)
MAX_LEAVES = 2**16 - 1
CHUNK = 512  # rows fetched at a time for a histogram
LIST_SLACK = 64
SORTED_LEVELS = MAX_LEVELS + 1 + WIDTH  # room in a histogram for a category's levels in order

GAPS_RIGHT, GAPS_LEFT, BY_SUBSET = range(3)
Listed = NDArray[np.uint32]

_LEAST_BLOCK_ROWS, _MOST_BLOCKS = 512, 128
_ROWS_FOR_EACH_RUN = 4096
_HISTOGRAM_BYTES = 1 << 28


def _record(size: int, **fields: DTypeLike) -> np.dtype[np.void]:
    """Padded to `size`, so that threads which write neighbouring records do not collide."""
    layout = {"names": list(fields), "formats": list(fields.values()), "itemsize": size}
    return np.dtype(layout, align=True)  # type: ignore[call-overload]


SPLIT = _record(
    64,
    gain=np.float64,
    column=np.int64,  # in `Table.columns`
    way=np.int64,
    cut=np.int64,  # the last bin on the left
    subset=np.uint64,  # the bins on the right
    gradient=np.int64,  # of the left side
    mass=np.int64,
    saw_gaps=np.bool_,
)
LEAF = _record(
    64,
    gradient=np.int64,
    mass=np.int64,
    low=np.float64,  # the bounds that monotone splits above it set on its step
    high=np.float64,
    key=np.uint64,  # seeds its draws. It follows from its path, and not the order of growth.
    node=np.int32,
    depth=np.int32,
    first=np.int64,  # of its residuals
    is_open=np.bool_,  # it may be split
)
BLOCK = _record(
    64,
    gradient=np.int64,
    mass=np.int64,
    magnitudes=np.float64,
    hessians=np.float64,
    fitted_loss=np.float64,
    held_loss=np.float64,
)
# What the leader tells the others: first about the tree, then about the split.
ORDERS = _record(
    128,
    step=np.int32,  # for a shard, which has no board
    output=np.int32,
    salt=np.uint64,
    gradient_unit=np.float64,
    hessian_unit=np.float64,
    shape=np.float64,  # the quantile, the Tweedie power or the width of Huber's loss
    n_leaves=np.int64,
    leaf=np.int64,
    moved_to=np.int64,
    n_moved=np.int64,  # of the rows in the bag
    share_moved=np.float64,
    line=np.int64,
    n_toggles=np.int64,
    n_tallies=np.int64,
    piece=np.int32,  # of the rows to normalise, among as many as there are crews
    n_other_crews=np.int32,
    lists=np.bool_,
    subtracts=np.bool_,
)
FIGURES = _record(
    56,
    value=np.float64,
    weight=np.float64,
    hessian=np.float64,
    low=np.float64,
    high=np.float64,
    n_rows=np.int64,
    direction=np.int64,
)


class Rules(NamedTuple):
    loss: int
    reported_width: float  # Huber's width changes, so the history keeps to one
    learning_rate: float
    max_step: float
    l2: float
    min_hessian: float
    min_rows: int
    max_leaves: int
    max_depth: int
    max_columns: int
    subsample: float
    random_cuts: bool
    is_monotone: bool
    seed: np.uint64


class Rows(NamedTuple):
    """Fitted rows come first, then held-out ones, then padding to a whole word."""

    n_fitted: int
    n_rows: int
    count_bits: int
    targets: Floats
    weights: Floats  # empty if all are one
    scores: Floats  # (output, row)
    normalisers: Floats  # of the softmax
    sums: Longs  # flat: each row's gradient and mass
    pairs: Floats  # the same memory, which finished trees use for pairs of floats
    bag: Words  # a bit for each row that this tree is fitted to
    bag_parts: NDArray[np.uint16]  # the same memory
    leaf_of: NDArray[np.uint16]
    bounds: Longs  # of blocks. They depend on the rows alone, and so do sums of floats.
    blocks: Records


class Listing(NamedTuple):
    """The rows of the leaf that is being measured, in a run for each thread that found them."""

    rows: Listed
    runs: Longs  # start and stop


class Histograms(NamedTuple):
    kept: Longs  # (leaf, gradient or mass, bin): running sums. Leaves past the last share that.
    tallies: Longs  # (thread, pairs of gradient and mass)
    fetched_sums: Longs
    fetched_codes: Octets
    ratios: Floats  # (group, place): room to sort levels
    levels: Ints


class Tree(NamedTuple):
    orders: Records
    toggles: Octets  # a row moves if an odd number of these are at most its bin
    leaves: Records
    splits: Records  # each leaf's best
    found: Records  # (group, child): the best among the group's columns
    is_drawn: NDArray[np.bool_]  # (child, column)
    ranking: Longs  # the columns in the user's order
    exact: Floats  # (block, leaf, gradient or hessian or weight)
    values: Floats  # by leaf
    shapes: Floats  # by output
    units: Floats  # by output: of gradient and hessian
    random: Words


class Work(NamedTuple):
    rules: Rules
    table: Table
    rows: Rows
    listing: Listing
    histograms: Histograms
    tree: Tree
    board: Longs


class Grown(NamedTuple):
    """A line for each tree of a batch."""

    nodes: Records
    figures: Records
    sizes: Longs
    losses: Floats  # its output's part of the fitted and held-out loss, before it was added


@inline
def rows_in(mass: Any, count_bits: int) -> Any:
    """Of one mass, or of lanes of them."""
    return mass & ((1 << count_bits) - 1)


def new_rows(
    n_fitted: int,
    targets: Floats,
    weights: Floats | None,
    scores: Floats,
    loss: int,
    most_blocks: int = _MOST_BLOCKS,
) -> Rows:
    n_rows, n_words = len(targets), -(-len(targets) // WORD)

    def padded(values: Floats) -> Floats:
        room = aligned((*values.shape[:-1], n_words * WORD), np.float64)
        room[..., :n_rows] = values
        return room

    n_blocks = min(most_blocks, 1 << (n_rows // (2 * _LEAST_BLOCK_ROWS)).bit_length())
    return Rows(
        n_fitted,
        n_rows,
        n_fitted.bit_length(),
        padded(targets),
        np.empty(0) if weights is None else padded(weights),
        padded(scores),
        aligned(n_words * WORD if loss == SOFTMAX else 0, np.float64),
        bounds=np.arange(n_blocks + 1) * n_words // n_blocks * WORD,
        **_row_buffers(n_words, n_blocks),
    )


def _row_buffers(n_words: int, n_blocks: int) -> dict[str, Any]:
    sums, bag = aligned(2 * n_words * WORD, np.int64), aligned(n_words, np.uint64)
    return {
        "sums": sums,
        "pairs": sums.view(np.float64),
        "bag": bag,
        "bag_parts": bag.view(np.uint16),
        "leaf_of": aligned(n_words * WORD, np.uint16),
        "blocks": aligned(n_blocks, BLOCK),
    }


def new_listing(rows: Rows, n_runs: int) -> Listing:
    return Listing(
        aligned(len(rows.leaf_of) + n_runs * LIST_SLACK + CHUNK, np.uint32),
        aligned((n_runs, 16), np.int64),
    )


def new_histograms(table: Table, max_leaves: int) -> Histograms:
    n_groups, end = len(table.groups) - 1, table.groups[-1]
    size = int(end["first"]) + n_groups * SORTED_LEVELS + WIDTH
    n_kept = min(max_leaves, max(2, _HISTOGRAM_BYTES // (16 * size)))
    return Histograms(
        aligned((n_kept, 2, size), np.int64),
        aligned((table.n_members, 2 * int(end["derived"]) + WIDTH), np.int64),
        aligned((table.n_members, 2 * CHUNK), np.int64),
        aligned((table.n_members, (CHUNK + 2) * STRIP), np.uint8),
        aligned((n_groups, SORTED_LEVELS), np.float64),
        aligned((n_groups, SORTED_LEVELS), np.int32),
    )


def new_tree(table: Table, rows: Rows, max_leaves: int, shapes: Floats) -> Tree:
    return Tree(
        aligned(1, ORDERS),
        aligned(2 * WORD, np.uint8),
        aligned(max_leaves, LEAF),
        aligned(max_leaves, SPLIT),
        aligned((len(table.groups) - 1, 2), SPLIT),
        np.ones((2, len(table.columns)), bool),
        np.argsort(table.columns["index"]),
        np.empty((len(rows.blocks), max_leaves, 3)),
        aligned(max_leaves + 2 * WIDTH, np.float64),
        shapes,
        np.ones((len(shapes), 2)),
        aligned(8, np.uint64),
    )


def new_work(rules: Rules, table: Table, rows: Rows, shapes: Floats, n_kept: int) -> Work:
    """With room for the histograms of at most `n_kept` leaves."""
    n_runs = max(1, min(table.n_members, rows.n_rows // _ROWS_FOR_EACH_RUN))
    return Work(
        rules,
        table,
        rows,
        new_listing(rows, n_runs),
        new_histograms(table, n_kept),
        new_tree(table, rows, rules.max_leaves, shapes),
        new_board(table.n_members),
    )


def new_crew(first: Work) -> Work:
    """It shares the first's scores, units and table, but nothing that growing a tree overwrites."""
    rules, table, rows, _, histograms, tree, _ = first
    rewritten = ["columns", "by_row"] if table.stand_ins.size else []
    rewritten += ["by_column"] if len(table.entries.places) else []
    table = table._replace(**{name: getattr(table, name).copy() for name in rewritten})
    rows = rows._replace(**_row_buffers(len(rows.bag), len(rows.blocks)))
    work = new_work(rules, table, rows, tree.shapes, len(histograms.kept))
    return work._replace(tree=work.tree._replace(units=tree.units))


def new_grown(n_trees: int, max_leaves: int) -> Grown:
    shape = n_trees, 2 * max_leaves - 1
    return Grown(
        np.empty(shape, NODE),
        np.empty(shape, FIGURES),
        np.zeros(n_trees, np.int64),
        np.empty((n_trees, 2)),
    )
