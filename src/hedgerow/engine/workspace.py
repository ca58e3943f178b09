"""One thread's buffers for growing trees, and the words that the grower's modules share.

A *node* is a range of positions in `rows`, `weights` and `channels`. Each has two *sides*: a
split moves a node's range from one side to the other, keeping the order. Rows start out grouped
by class, so they stay so in every node.

A *run* is a stretch of a node's rows with one term for each, whose sum on the left of a cut is
needed to score that cut. With classes, each class is a run of weights. With numbers, each channel
is a run of weighted values, and a run of weights follows. Where needed, a run of ones counts rows.

A column's *keys* are its ranks for a node's rows. A *cut* sends keys up to some rank left.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Ints, Longs, Records, Words
from hedgerow.engine.compiling import inline
from hedgerow.engine.lanes import WIDTH
from hedgerow.engine.nodes import MAX_LEVELS
from hedgerow.engine.problem import ABSOLUTE, EXACT, Rules, Target
from hedgerow.engine.ranks import DENSE, Ranks
from hedgerow.engine.sorting import Sorter, new_sorter

# A node that waits: on the stack for its search, or on the frontier for its children.
TASK = np.dtype(
    [
        *[(name, np.int32) for name in ("index", "start", "middle", "stop", "depth")],
        ("test", np.uint32),
        ("word", np.uint64),
        *[(name, np.float64) for name in ("lower", "upper", "fence", "gain")],
    ],
    align=True,
)

# Keys `start` to `stop` of a column; the term for key `i` is `terms[offset + i]`.
RUN = np.dtype(
    [
        ("start", np.int32),
        ("stop", np.int32),
        ("offset", np.int64),
        ("total", np.float64),
        ("channel", np.int64),
    ],
    align=True,
)

# A column that was tried in this node. Its keys span `low` to `high`; `top` is the highest that
# is not missing. `step` is the greatest distance between its cuts.
TRIAL = np.dtype(
    [
        *[(name, np.int32) for name in ("column", "low", "high", "top", "step", "epoch")],
        ("n_keys", np.int32),
        ("keys_at", np.int64),
        ("threshold", np.float64),
    ],
    align=True,
)

# The search's running state, and its best cut so far.
SEARCH = np.dtype(
    [
        *[(name, np.int64) for name in ("n_cuts", "owner", "cut")],
        ("subset", np.uint64),
        *[(name, np.float64) for name in ("score", "fence")],
    ],
    align=True,
)

# A cut's owner is its trial's number, shifted left past these flags.
MISSING_LEFT, BY_SUBSET, OWNER_SHIFT = 1, 2, 2

# `terms` is lines of equal length: the weights' two sides, ones, a scratch line, then channels.
ONES_LINE, CONDENSED_LINE, FIRST_CHANNEL_LINE = 2, 3, 4

# Up to this many rows, or this many ranks, every cut is tried, sixteen in each pass.
ALL_CUTS_IN_FOREST, ALL_CUTS_IN_TREE = 32, 64
ROOM_FOR_A_COLUMN = 4 * ALL_CUTS_IN_TREE
MEDIAN_LINES = 3


class Node(NamedTuple):
    start: int
    size: int
    side: int
    weight: float
    n_value_runs: int
    n_runs: int
    is_pure: bool
    lower: float  # bounds on the node's value, from monotone constraints
    upper: float
    min_leaf_weight: float


class Sample(NamedTuple):
    rows: Ints  # (side, position)
    terms: Floats
    channels: Floats  # (side, channel, position)
    runs: Records
    n_classes: int
    needs_mass: bool


class Cuts(NamedTuple):
    """Candidate cuts from any number of columns, waiting to be scored sixteen at a time."""

    left: Floats  # (run, cut): the run's sum on the left of the cut
    ranks: Ints  # negative for a place that holds no cut
    owners: Ints
    subsets: Words
    scores: Floats
    trials: Records
    search: Records


class Scratch(NamedTuple):
    """For the rarer paths: exact search, categories, medians and sparse columns."""

    sorter: Sorter
    ints: Ints
    levels: Floats
    level_order: Ints
    medians: Floats
    median_ranks: Ints
    places: Longs  # by table row: see `note_places`. The last is the highest so far.


class Workspace(NamedTuple):
    sample: Sample
    cuts: Cuts
    scratch: Scratch
    keys: Ints
    column_order: Ints
    constant_in: Ints  # for each column, the range of the last node where it was constant
    state: Words
    counts: Ints
    stack: Records
    frontier: Records


def new_workspace(ranks: Ranks, target: Target, rules: Rules) -> Workspace:
    """Pages that are never touched cost nothing, so sizes are upper bounds."""
    n_rows, n_channels = len(target.rows), len(target.channels)
    length = (n_rows // WIDTH + 3) * WIDTH
    n_runs = max(target.n_classes, n_channels) + 2
    n_columns = len(ranks.columns)
    n_cuts = 4 * ROOM_FOR_A_COLUMN
    if rules.search == EXACT:
        n_cuts = max(n_cuts, min(4 * length, 16 * length // n_runs))
    n_cuts += WIDTH + 8  # keeps the lines from competing for the same cache sets
    has_medians = rules.criterion == ABSOLUTE
    is_sparse = bool((ranks.columns["n_entries"] != DENSE).any())
    n_places = max(target.rows.max(), ranks.entry_rows.max(initial=0)) + 2 if is_sparse else 0

    terms = np.zeros((FIRST_CHANNEL_LINE + n_channels, length))
    if counts_rows(rules):
        terms[ONES_LINE] = 1.0
    return Workspace(
        Sample(
            np.zeros((2, length), np.int32),
            terms.ravel(),
            np.zeros((2, n_channels, length)),
            np.zeros(2 * n_runs, RUN),
            target.n_classes,
            target.needs_mass,
        ),
        Cuts(
            np.zeros((n_runs + MEDIAN_LINES, n_cuts)),
            np.zeros(n_cuts, np.int32),
            np.zeros(n_cuts, np.int32),
            np.zeros(n_cuts, np.uint64),
            np.zeros(n_cuts),
            np.zeros(n_columns, TRIAL),
            np.zeros(1, SEARCH),
        ),
        Scratch(
            new_sorter(length),
            np.zeros((2, length), np.int32),
            np.zeros((n_runs + 2, MAX_LEVELS + 2 * WIDTH)),
            np.zeros(MAX_LEVELS, np.int32),
            np.zeros((n_channels + 4, length * has_medians)),
            np.zeros((n_channels, length * has_medians), np.int32),
            np.zeros(n_places, np.int64),
        ),
        keys=np.zeros(min(rules.max_columns, 3) * length + 8192, np.int32),
        column_order=np.zeros(n_columns, np.int32),
        constant_in=np.zeros((n_columns, 2), np.int32),
        state=np.zeros(1, np.uint64),
        counts=np.zeros(n_rows, np.int32),
        stack=np.zeros(min(n_rows, rules.max_depth) + 2, TASK),
        frontier=np.zeros(min(n_rows, rules.max_leaves) + 1, TASK),
    )


@inline
def counts_rows(rules: Rules) -> bool:
    return rules.min_leaf_rows > 1 or rules.criterion == ABSOLUTE
