"""Finding a node's best cut."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Ints, signed, unsigned
from hedgerow.engine.candidates import (
    add_every_cut,
    add_ladder,
    add_lanes,
    add_one,
    add_subsets,
    complete,
    is_full,
    score_waiting,
)
from hedgerow.engine.compiling import inline
from hedgerow.engine.keys import (
    Keys,
    count_and_bracket,
    note_places,
    read_keys,
)
from hedgerow.engine.lanes import WIDTH, item, load
from hedgerow.engine.problem import ABSOLUTE, EXACT, RANDOM, Rules
from hedgerow.engine.random_cuts import random_cut, random_threshold
from hedgerow.engine.randomness import below
from hedgerow.engine.ranks import Ranks
from hedgerow.engine.scoring import score_cuts
from hedgerow.engine.workspace import (
    ALL_CUTS_IN_FOREST,
    ALL_CUTS_IN_TREE,
    OWNER_SHIFT,
    Node,
    Workspace,
)

_ROWS_FOR_EACH_LEVEL = 12  # with fewer, the best subset of a forest node is mostly noise
_FEW_CUTS = 4


@inline
def find_split(ranks: Ranks, rules: Rules, work: Workspace, node: Node) -> int:
    """Leave the best cut in `work.cuts.search`. Returns the epoch of the keys that are intact.

    As in scikit-learn, a column that is constant in the node counts towards `max_columns`, but
    the search goes on until it has tried one that is not.
    """
    cuts, search, n_columns = work.cuts, work.cuts.search[0], len(work.column_order)
    search["n_cuts"], search["score"] = 0, -np.inf
    if len(work.scratch.places):
        note_places(work.sample, node, work.scratch.places)
    # Any column that tells two rows apart does so perfectly, which needs no score.
    is_pair = node.size == 2 and rules.takes_any_pair
    n_wanted = 1 if is_pair else rules.max_columns
    n_trials = n_drawn = epoch = 0
    while n_drawn < n_columns and (n_drawn < n_wanted or n_trials == 0):
        # Reading several columns before trying any lets their cache misses overlap.
        first_trial, keys_at, epoch = n_trials, 0, epoch + 1
        while n_drawn < n_columns and (n_drawn < n_wanted or n_trials == 0):
            if keys_at + node.size + WIDTH > len(work.keys):
                break
            column = _draw_column(work, n_drawn)
            n_drawn += 1
            if _is_known_constant(work.constant_in, column, node):
                continue
            may_condense = rules.criterion != ABSOLUTE
            keys, low, high = read_keys(ranks, work, node, column, keys_at, may_condense)
            if low == high:
                work.constant_in[column, 0] = node.start
                work.constant_in[column, 1] = node.start + node.size
                continue
            trial = cuts.trials[unsigned(n_trials)]
            trial["column"], trial["low"], trial["high"], trial["top"] = column, low, high, high
            trial["keys_at"], trial["n_keys"], trial["epoch"] = keys_at, keys.size, epoch
            trial["step"] = 1
            if high == ranks.columns[column]["n_values"]:
                trial["top"] = count_and_bracket(keys, high - 1)[1]
            n_trials, keys_at = n_trials + 1, keys_at + (node.size + WIDTH - 1 & -WIDTH)
            if keys.runs_at:  # there is room for the runs of only one condensed column
                break

        if is_pair and n_trials:
            trial = cuts.trials[0]
            search["owner"], search["cut"], search["score"] = 0, trial["low"], 0.0
            if rules.search == RANDOM:
                random_threshold(ranks.values, ranks.columns[trial["column"]], trial, work.state)
            return epoch
        for number in range(first_trial, n_trials):
            if is_full(cuts):
                score_waiting(rules, work.sample, node, cuts)
            _try_column(ranks, rules, work, node, number << OWNER_SHIFT)
    score_cuts(rules, work.sample, node, cuts)
    return epoch


@inline
def _draw_column(work: Workspace, n_drawn: int) -> int:
    """One step of a Fisher-Yates shuffle."""
    order = work.column_order
    pick = unsigned(n_drawn + below(work.state, len(order) - n_drawn))
    column = unsigned(order[pick])
    order[pick], order[unsigned(n_drawn)] = item(order, n_drawn), column
    return column


@inline
def _is_known_constant(constant_in: Ints, column: int, node: Node) -> bool:
    """A node's range lies inside those of its ancestors, and of no other node seen before it."""
    start, stop = constant_in[column, 0], constant_in[column, 1]
    return bool((start <= node.start) & (node.start + node.size <= stop))


@inline
def _try_column(ranks: Ranks, rules: Rules, work: Workspace, node: Node, owner: int) -> None:
    """Add one column's cuts, in the cheapest way that suits the search and the node."""
    sample, cuts, is_exact = work.sample, work.cuts, rules.search == EXACT
    trial, start = cuts.trials[unsigned(owner >> OWNER_SHIFT)], cuts.search[0]["n_cuts"]
    column, low = unsigned(trial["column"]), signed(trial["low"])
    n_ranks = min(trial["top"] + 1, trial["high"]) - low
    all_cuts = ALL_CUTS_IN_TREE if is_exact else ALL_CUTS_IN_FOREST
    runs_at = node.n_runs if trial["n_keys"] < node.size else 0
    keys = Keys(work.keys, trial["keys_at"], signed(trial["n_keys"]), runs_at)

    if rules.search == RANDOM:
        rank = random_cut(ranks.values, ranks.columns[column], trial, keys, work.state)
        add_one(sample, node, keys, rank, owner, cuts)
    elif (
        rules.is_category[column]
        and n_ranks > 1
        and rules.criterion != ABSOLUTE
        and (is_exact or node.size >= max(rules.min_subset_rows, _ROWS_FOR_EACH_LEVEL * n_ranks))
    ):
        add_subsets(rules, sample, node, keys, owner, is_exact, work.state, work.scratch, cuts)
        return
    elif n_ranks <= _FEW_CUTS and keys.size > 2 * WIDTH * n_ranks:
        for rank in range(low, low + n_ranks):
            add_one(sample, node, keys, rank, owner, cuts)
    elif min(n_ranks, keys.size) <= all_cuts:
        n_cuts = min(n_ranks, keys.size)
        for at in range(0, n_cuts, WIDTH):
            own_keys = load(keys.ranks, keys.at + at)
            tried = own_keys if keys.size < n_ranks else lanes.numbers() + (low + at)
            add_lanes(sample, node, keys, tried, n_cuts - at, owner, cuts)
    elif is_exact:
        add_every_cut(rules, sample, node, keys, owner, work.scratch, cuts)
        return
    else:
        add_ladder(sample, node, keys, n_ranks, owner, work.state, cuts)
    complete(rules, sample, node, keys, start, work.scratch, cuts)
