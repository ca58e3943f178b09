"""Choosing which cuts of one column to try, and adding them to those that wait for a score."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Words, signed, unsigned
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.keys import Keys
from hedgerow.engine.lanes import WIDTH, Lanes, item, load, store, where
from hedgerow.engine.medians import price_cuts
from hedgerow.engine.problem import ABSOLUTE, Rules
from hedgerow.engine.randomness import below, uniform
from hedgerow.engine.scoring import score_cuts
from hedgerow.engine.sorting import sort
from hedgerow.engine.subsets import (
    FULL_SEARCH_LEVELS,
    add_all_subsets,
    add_ordered_subsets,
    sum_levels,
)
from hedgerow.engine.tally import sum_up_to, tally_histogram, tally_lanes
from hedgerow.engine.workspace import (
    BY_SUBSET,
    MISSING_LEFT,
    OWNER_SHIFT,
    ROOM_FOR_A_COLUMN,
    Cuts,
    Node,
    Sample,
    Scratch,
)

_LONG_LADDER_ROWS = 256


@inline
def is_full(cuts: Cuts) -> bool:
    return bool(cuts.search[0]["n_cuts"] + ROOM_FOR_A_COLUMN + 2 * WIDTH > len(cuts.ranks))


@inline
def add_lanes(
    sample: Sample, node: Node, keys: Keys, ranks: Lanes, n_cuts: int, owner: int, cuts: Cuts
) -> None:
    """Add the first `n_cuts` of these ranks, passing over any that leave the right side empty."""
    place, high = cuts.search[0]["n_cuts"], cuts.trials[unsigned(owner >> OWNER_SHIFT)]["high"]
    tally_lanes(sample, node.n_runs, keys, ranks, cuts.left, place)
    store(cuts.ranks, place, where(ranks < high, ranks, -1))
    store(cuts.owners, place, owner)
    cuts.search[0]["n_cuts"] = place + min(n_cuts, WIDTH)


@inline
def add_ladder(
    sample: Sample, node: Node, keys: Keys, n_ranks: int, owner: int, state: Words, cuts: Cuts
) -> None:
    """Add 16 or 32 cuts that span the ranks, at a random offset.

    Rungs lie closer towards the ends, where a few rows change the gain most. The very ends are
    always among them, since a column's commonest value is often its lowest or its highest.
    """
    trial = cuts.trials[unsigned(owner >> OWNER_SHIFT)]
    n_rungs = 2 * WIDTH if node.size >= _LONG_LADDER_ROWS else WIDTH
    spacing, offset = 1.0 / (n_rungs - 2), uniform(state)
    for at in range(0, n_rungs, WIDTH):
        shares = (lanes.convert(lanes.numbers() + (at - 1), np.float64) + offset) * spacing
        shares = lanes.minimum(where(shares < 0.0, 0.0, shares), lanes.repeat(1.0))
        heights = shares * shares * (3.0 - 2.0 * shares)  # whose steepest slope is 1.5
        rungs = lanes.convert(heights * (n_ranks - 1), np.int32) + trial["low"]
        add_lanes(sample, node, keys, rungs, WIDTH, owner, cuts)
    trial["step"] = signed(1.5 * spacing * n_ranks) + 1


@inline
def add_one(sample: Sample, node: Node, keys: Keys, rank: int, owner: int, cuts: Cuts) -> None:
    place = unsigned(cuts.search[0]["n_cuts"])
    for index in range(node.n_runs):
        run = sample.runs[unsigned(keys.runs_at + index)]
        cuts.left[index, place] = sum_up_to(sample.terms, run, keys, rank)
    cuts.ranks[place], cuts.owners[place] = rank, owner
    cuts.search[0]["n_cuts"] = place + 1


@inline
def complete(
    rules: Rules, sample: Sample, node: Node, keys: Keys, start: int, scratch: Scratch, cuts: Cuts
) -> None:
    """Finish a column's cuts from place `start`: try its gaps on the left, and price medians."""
    trial = cuts.trials[unsigned(item(cuts.owners, start) >> OWNER_SHIFT)]
    stop = cuts.search[0]["n_cuts"]
    if trial["top"] < trial["high"]:
        _copy_with_missing_left(sample, node.n_runs, keys, trial["top"], start, cuts)
    if rules.criterion == ABSOLUTE:
        price_cuts(sample, node, scratch, keys, -1, cuts.left, start, stop)
        if trial["top"] < trial["high"]:
            n_cuts = cuts.search[0]["n_cuts"]
            price_cuts(sample, node, scratch, keys, trial["high"], cuts.left, stop, n_cuts)


@inline
def _copy_with_missing_left(
    sample: Sample, n_runs: int, keys: Keys, top: int, start: int, cuts: Cuts
) -> None:
    stop = cuts.search[0]["n_cuts"]
    n_cuts = stop - start
    for index in range(n_runs):
        run = sample.runs[keys.runs_at + index]
        missing = run["total"] - sum_up_to(sample.terms, run, keys, top)
        for at in range(0, n_cuts, WIDTH):
            store(cuts.left, (index, stop + at), load(cuts.left, (index, start + at)) + missing)
    for at in range(0, n_cuts, WIDTH):
        ranks = load(cuts.ranks, start + at)
        store(cuts.ranks, stop + at, where(ranks < top, ranks, -1))
        store(cuts.owners, stop + at, item(cuts.owners, start) | MISSING_LEFT)
    cuts.search[0]["n_cuts"] = stop + n_cuts


@helper
def score_waiting(rules: Rules, sample: Sample, node: Node, cuts: Cuts) -> None:
    """`score_cuts`, compiled once for all the places that seldom need it."""
    score_cuts(rules, sample, node, cuts)


@helper
def add_every_cut(
    rules: Rules, sample: Sample, node: Node, keys: Keys, owner: int, scratch: Scratch, cuts: Cuts
) -> None:
    """Score all of a wide column's cuts, through a histogram that is filled a window at a time."""
    trial, distinct = cuts.trials[owner >> OWNER_SHIFT], scratch.ints[1]
    is_packed = trial["high"] - trial["low"] <= 3 * keys.size
    if is_packed:
        codes, first_code, stop_code = keys, signed(trial["low"]), signed(trial["high"])
    else:
        codes, first_code = Keys(scratch.ints[0], 0, keys.size, keys.runs_at), 0
        stop_code = _renumber(keys, trial["low"], scratch) - 1

    window = (len(cuts.ranks) - 2 * WIDTH) // 2
    score_waiting(rules, sample, node, cuts)
    for code in range(first_code, stop_code, window):
        n_cuts = min(window, stop_code - code)
        tally_histogram(sample, node.n_runs, codes, code, n_cuts, cuts.left, 0)
        for at in range(0, n_cuts, WIDTH):
            ranks = lanes.numbers() + (code + at) if is_packed else load(distinct, code + at)
            store(cuts.ranks, at, ranks)
            store(cuts.owners, at, owner)
        cuts.search[0]["n_cuts"] = n_cuts
        complete(rules, sample, node, keys, 0, scratch, cuts)
        score_waiting(rules, sample, node, cuts)


@inline
def _renumber(keys: Keys, low: int, scratch: Scratch) -> int:
    """Write gapless codes for the keys to `ints[0]`, and each code's key to `ints[1]`."""
    sorter, codes, distinct = scratch.sorter, scratch.ints[0], scratch.ints[1]
    for at in range(keys.size):
        sorter.keys[0, at] = item(keys.ranks, keys.at + at) - low
    line = sort(sorter, keys.size)
    code, previous = 0, 0
    for at in range(keys.size):
        key = signed(item(sorter.keys, (line, at)))
        code, previous = code + (key != previous), key
        codes[unsigned(item(sorter.positions, (line, at)))] = code
        distinct[unsigned(code)] = key + low
    return code + 1


@helper
def add_subsets(
    rules: Rules,
    sample: Sample,
    node: Node,
    keys: Keys,
    owner: int,
    is_exact: bool,
    state: Words,
    scratch: Scratch,
    cuts: Cuts,
) -> None:
    """Add subsets of a category's levels. A forest orders them by one class, drawn at random."""
    trial, owner = cuts.trials[owner >> OWNER_SHIFT], owner | BY_SUBSET
    n_present = sum_levels(sample, node, keys, trial, scratch)
    n_orders = 1 if sample.n_classes and node.n_value_runs == 2 else node.n_value_runs
    if is_exact and n_orders > 1 and n_present <= FULL_SEARCH_LEVELS:
        add_all_subsets(node.n_runs, n_present, trial["low"], owner, scratch, cuts)
        return
    first_run = 0 if is_exact else below(state, n_orders)
    for run in range(first_run, n_orders if is_exact else first_run + 1):
        if is_full(cuts):
            score_waiting(rules, sample, node, cuts)
        add_ordered_subsets(node.n_runs, n_present, run, trial["low"], owner, scratch, cuts)
