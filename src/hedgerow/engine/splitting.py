"""Turning a node's best cut into a split: its test, and its rows' move to the two children."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Record, signed, unsigned
from hedgerow.engine.bins import between
from hedgerow.engine.candidates import (
    add_lanes,
    complete,
)
from hedgerow.engine.compiling import inline
from hedgerow.engine.keys import (
    Keys,
    count_and_bracket,
    read_keys,
)
from hedgerow.engine.lanes import WIDTH, item, load, store, where
from hedgerow.engine.nodes import COLUMN_SHIFT, MISSING_RIGHT, SAW_MISSING, SUBSET
from hedgerow.engine.problem import RANDOM, Rules
from hedgerow.engine.ranks import Ranks
from hedgerow.engine.sample import partition
from hedgerow.engine.scoring import score_cuts
from hedgerow.engine.sorting import float_key
from hedgerow.engine.workspace import (
    BY_SUBSET,
    MISSING_LEFT,
    OWNER_SHIFT,
    Node,
    Workspace,
)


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
        keys = read_keys(ranks, work, node, index, 0, False)[0]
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
        column = ranks.columns[index]
        threshold = _threshold(rules, ranks.values, column, trial, below_cut, above_cut)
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
def _threshold(
    rules: Rules, values: Floats, column: Record, trial: Record, below_cut: int, above_cut: int
) -> float:
    """A value from that of the rank below the cut up to, but short of, that of the rank above."""
    if above_cut == column["n_values"]:
        return np.inf  # present against missing
    lower = item(values, column["first_value"] + below_cut)
    higher = item(values, column["first_value"] + above_cut)
    if rules.search == RANDOM and lower <= trial["threshold"] < higher:
        return float(trial["threshold"])
    return between(lower, higher)
