"""The settings of a multiway tree, and the buffers that it grows in.

A *case* is a unit of weight. A node's *list* has each of its rows, with the part of the row's
weight that reaches it. A split's children lie side by side, and each takes either a range of ranks
or a group of levels.
"""

import functools
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints, Longs, Records
from hedgerow.engine.nodes import MAX_LEVELS
from hedgerow.engine.ranks import Ranks
from hedgerow.engine.sorting import Sorter

UNUSED, NUMBER, LEVELS, GROUPS = range(4)  # how a column is split
FINE, NO_NODES, NO_LISTS, STOPPED = range(4)
SLACK = 1e-6  # cases or bits: smaller differences are rounding

BRANCH = np.dtype(
    [
        ("parent", np.int64),
        ("first_child", np.int64),
        ("n_children", np.int64),
        ("column", np.int64),
        ("depth", np.int64),
        ("low", np.int64),  # the first rank that it takes
        ("group", np.uint64),  # or else a bit for each
        ("threshold", np.float64),  # between it and the child before
        ("start", np.int64),  # of its list
        ("stop", np.int64),
        ("gaps", np.int64),  # where the rows start that lack its split's column
        ("top", np.int64),  # where lists below it may start
        ("share", np.float64),  # of its parent's gaps
        ("weight", np.float64),
        ("errors", np.float64),  # as a leaf
        ("estimate", np.float64),  # of the errors of all its leaves
    ],
    align=True,
)
OFFER = np.dtype(
    [
        ("gain", np.float64),  # for each case. Negative if the column cannot split the node.
        ("information", np.float64),  # of the split itself
        ("below", np.int64),  # the ranks on either side of a number's cut
        ("above", np.int64),
    ],
    align=True,
)


class Rules(NamedTuple):
    is_gini: bool
    by_ratio: bool
    is_cautious: bool  # C4.5's guards against choosing a number or a many-valued column by chance
    column_bits: float  # charged to a split for naming its column
    min_cases: float
    max_depth: int
    confidence: float  # 0 for no pruning
    deviate: float  # the normal one of that confidence
    raises: bool
    kinds: NDArray[np.int8]
    discounts: Floats  # on the gain of a column that the path has not yet paid for


class Sample(NamedTuple):
    ranks: Ranks
    classes: Ints
    stop: NDArray[np.bool_]  # set from outside, to give up


class Lists(NamedTuple):
    rows: Ints
    weights: Floats
    spare_rows: Ints
    spare_weights: Floats
    keys: Ints  # by place in one list
    scattered: Ints  # by row: a sparse column's rank plus one, and otherwise 0
    cursors: Longs


class Items(NamedTuple):
    """One column of one list, in order of rank, without its gaps."""

    ranks: Ints
    classes: Ints
    weights: Floats
    cells: Floats  # a histogram by rank and class, all zero between uses
    sorter: Sorter


class Tables(NamedTuple):
    sums: Floats  # (line, class): lines for groups of levels, then two for any use
    masses: Floats  # by group
    impurities: Floats
    losses: Floats  # by pair of groups: what merging them would cost
    groups: NDArray[np.uint64]  # (count of groups, group): as they were at each count
    offers: Records
    is_paid: NDArray[np.bool_]
    terms: Floats  # x log2 x of whole numbers
    partition_bits: Floats  # by levels and groups


class Work(NamedTuple):
    rules: Rules
    sample: Sample
    nodes: Records
    lists: Lists
    items: Items
    tables: Tables


@functools.cache
def partition_bits() -> Floats:
    """The bits that name one partition of n levels into k groups: log2 of a Stirling number."""
    counts = np.zeros((MAX_LEVELS + 1, MAX_LEVELS + 1))
    counts[0, 0] = 1.0
    for n in range(1, MAX_LEVELS + 1):
        counts[n, 1:] = np.arange(1, MAX_LEVELS + 1) * counts[n - 1, 1:] + counts[n - 1, :-1]
    return np.asarray(np.log2(np.maximum(counts, 1.0)))
