"""Finding a node's best split, and moving its rows."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Ints, Record, signed, unsigned
from hedgerow.engine.candidates import (
    add_every_cut,
    add_lanes,
    add_one,
    add_subsets,
    complete,
    is_full,
    random_cut,
    random_threshold,
    score_waiting,
)
from hedgerow.engine.compiling import inline
from hedgerow.engine.keys import (
    Keys,
    condense_entries,
    count_and_bracket,
    find_entries,
    note_places,
    read_dense,
    spread_entries,
)
from hedgerow.engine.lanes import WIDTH, item, load, store, where
from hedgerow.engine.nodes import COLUMN_SHIFT, MISSING_RIGHT, SAW_MISSING, SUBSET
from hedgerow.engine.problem import ABSOLUTE, EXACT, RANDOM, Rules
from hedgerow.engine.randomness import below
from hedgerow.engine.ranks import DENSE, Ranks
from hedgerow.engine.sample import partition
from hedgerow.engine.scoring import score_cuts
from hedgerow.engine.sorting import float_key
from hedgerow.engine.workspace import (
    ALL_CUTS_IN_FOREST,
    ALL_CUTS_IN_TREE,
    BY_SUBSET,
    MISSING_LEFT,
    OWNER_SHIFT,
    Node,
    Workspace,
)

# In smaller nodes a forest keeps the levels in the order that the whole table gave them.
SUBSET_ROWS = 256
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
            keys, low, high = _read_keys(ranks, work, node, column, keys_at, may_condense)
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
def _draw_column(work: Workspace, n_drawn: int) -> np.uint32:
    """One step of a Fisher-Yates shuffle."""
    order = work.column_order
    pick = unsigned(n_drawn + below(work.state, len(order) - n_drawn))
    column = unsigned(order[pick])
    order[pick], order[unsigned(n_drawn)] = item(order, n_drawn), column
    return column


@inline
def _is_known_constant(constant_in: Ints, column: np.uint32, node: Node) -> bool:
    """A node's range lies inside those of its ancestors, and of no other node seen before it."""
    start, stop = constant_in[column, 0], constant_in[column, 1]
    return bool((start <= node.start) & (node.start + node.size <= stop))


@inline
def _read_keys(
    ranks: Ranks, work: Workspace, node: Node, index: int, keys_at: int, may_condense: bool
) -> tuple[Keys, int, int]:
    column, sample = ranks.columns[index], work.sample
    keys = Keys(work.keys, keys_at, node.size, 0)
    if column["n_entries"] == DENSE:
        low, high = read_dense(ranks, column, sample, node, work.keys, keys_at)
        return keys, low, high
    rows, entries = sample.rows[node.side, node.start : node.start + node.size], work.scratch.ints
    n_entries, low, high = find_entries(ranks, column, rows, work.scratch.places, entries)
    if low < high and may_condense and (n_entries + 1) * node.n_runs < node.size:
        keys = condense_entries(entries, n_entries, column["zero_rank"], node.n_runs, sample, keys)
    elif low < high:
        spread_entries(entries, n_entries, column["zero_rank"], keys)
    return keys, low, high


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
        and (is_exact or node.size >= SUBSET_ROWS)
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
        # The ends are always tried: a column's commonest value is often its lowest or highest.
        step = (n_ranks + WIDTH - 3) // (WIDTH - 2)
        rungs = (lanes.numbers() - 1) * step + (low + below(work.state, step))
        highest = lanes.repeat(np.int32(low + n_ranks - 1))
        rungs = lanes.minimum(where(rungs < low, low, rungs), highest)
        trial["step"] = step
        add_lanes(sample, node, keys, rungs, WIDTH, owner, cuts)
    complete(rules, sample, node, keys, start, work.scratch, cuts)


@inline
def make_split(
    ranks: Ranks, rules: Rules, work: Workspace, node: Node, epoch: int, task: Record
) -> None:
    """Refine the best cut, move the node's rows by it, and write its test into the task."""
    search = work.cuts.search[0]
    trial = work.cuts.trials[unsigned(search["owner"] >> OWNER_SHIFT)]
    index = unsigned(trial["column"])
    keys = Keys(work.keys, trial["keys_at"], node.size, 0)
    if trial["epoch"] != epoch or trial["n_keys"] < node.size:
        keys = _read_keys(ranks, work, node, index, 0, False)[0]
    _refine(rules, work, node, keys, trial)

    cut, test = search["cut"], signed(index) << COLUMN_SHIFT
    has_missing, missing_left = trial["top"] < trial["high"], search["owner"] & MISSING_LEFT != 0
    present = np.uint64(0)
    if search["owner"] & BY_SUBSET:
        present = _keys_to_sides(keys, search["subset"])
    elif missing_left:
        for at in range(keys.at, keys.at + keys.size, WIDTH):
            found = load(keys.ranks, at)
            store(keys.ranks, at, where(found == trial["high"], -1, found))
    n_left, below_cut, above_cut = count_and_bracket(keys, cut)
    partition(work.sample, node, keys.ranks, keys.at, cut, n_left)

    # What the node never saw follows the majority.
    majority_right = 2 * n_left <= node.size
    if search["owner"] & BY_SUBSET:
        test |= SUBSET
        task["word"] = ~search["subset"] if majority_right else present & ~search["subset"]
    else:
        threshold = _threshold(ranks.values, ranks.columns[index], below_cut, above_cut)
        if rules.search == RANDOM:
            threshold = _drawn_threshold(
                ranks.values, ranks.columns[index], trial, below_cut, above_cut, threshold
            )
        task["word"] = float_key(threshold)
    missing_right = not missing_left if has_missing else majority_right
    task["test"] = test | MISSING_RIGHT * missing_right | SAW_MISSING * has_missing
    task["middle"], task["fence"] = node.start + n_left, search["fence"]


@inline
def _refine(rules: Rules, work: Workspace, node: Node, keys: Keys, trial: Record) -> None:
    """Climb finer and finer ladders between the best cut's neighbours."""
    search, step = work.cuts.search[0], signed(trial["step"])
    owner = search["owner"] & ~MISSING_LEFT
    while step > 1 and 2 * step * node.size > trial["top"] - trial["low"]:
        first = max(search["cut"] - step + 1, trial["low"])
        step = (2 * step + WIDTH - 2) // WIDTH
        add_lanes(work.sample, node, keys, lanes.numbers() * step + first, WIDTH, owner, work.cuts)
        complete(rules, work.sample, node, keys, 0, work.scratch, work.cuts)
        score_cuts(rules, work.sample, node, work.cuts)


@inline
def _keys_to_sides(keys: Keys, left_levels: np.uint64) -> np.uint64:
    """Overwrite each key with 0 for left or 1 for right. Returns the set of levels present."""
    present = np.uint64(0)
    for at in range(keys.at, keys.at + keys.size):
        level = np.uint64(1) << np.uint64(item(keys.ranks, at))
        present |= level
        keys.ranks[np.uint64(at)] = level & left_levels == 0
    return present


@inline
def _threshold(values: Floats, column: Record, below_cut: int, above_cut: int) -> float:
    """Midway between two ranks' values: never below the lower, and always below the higher."""
    if above_cut == column["n_values"]:
        return np.inf  # present against missing
    lower = item(values, column["first_value"] + max(below_cut, 0))
    higher = item(values, column["first_value"] + above_cut)
    middle = lower / 2 + higher / 2
    return float(middle if lower <= middle < higher else lower)


@inline
def _drawn_threshold(
    values: Floats, column: Record, trial: Record, below_cut: int, above_cut: int, otherwise: float
) -> float:
    if above_cut == column["n_values"]:
        return otherwise
    lower = item(values, column["first_value"] + max(below_cut, 0))
    higher = item(values, column["first_value"] + above_cut)
    return float(trial["threshold"] if lower <= trial["threshold"] < higher else otherwise)
