"""Reading one column's keys for a node, from dense or sparse ranks."""

from typing import NamedTuple

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Ints, Longs, Record, signed, unsigned
from hedgerow.engine.compiling import helper, inline
from hedgerow.engine.lanes import WIDTH, item, load, store, where
from hedgerow.engine.ranks import DENSE, Ranks
from hedgerow.engine.sample import set_run
from hedgerow.engine.workspace import CONDENSED_LINE, Node, Sample, Workspace

NO_KEY = np.int32(2**31 - 1)
_ENTRIES_FOR_A_BISECTION = 24  # looked up in the same time


class Keys(NamedTuple):
    """`size` keys from `ranks[at]`, whose runs begin at `Sample.runs[runs_at]`."""

    ranks: Ints
    at: int
    size: int
    runs_at: int


@inline
def read_keys(
    ranks: Ranks, work: Workspace, node: Node, index: int, keys_at: int, may_condense: bool
) -> tuple[Keys, int, int]:
    """Write a column's keys from `work.keys[keys_at]`. Returns them, the lowest and the highest."""
    column, sample = ranks.columns[index], work.sample
    keys = Keys(work.keys, keys_at, node.size, 0)
    if column["n_entries"] == DENSE:
        low, high = _read_dense(ranks, column, sample, node, work.keys, keys_at)
        return keys, low, high
    rows, entries = sample.rows[node.side, node.start : node.start + node.size], work.scratch.ints
    n_entries, low, high = _find_entries(ranks, column, rows, work.scratch.places, entries)
    if low < high and may_condense and (n_entries + 1) * node.n_runs < node.size:
        keys = _condense_entries(entries, n_entries, column["zero_rank"], node.n_runs, sample, keys)
    elif low < high:
        _spread_entries(entries, n_entries, column["zero_rank"], keys)
    return keys, low, high


@inline
def _read_dense(
    ranks: Ranks, column: Record, sample: Sample, node: Node, keys: Ints, keys_at: int
) -> tuple[int, int]:
    """Write the node's keys from `keys[keys_at]`, and return the lowest and the highest."""
    first_byte, shift, mask = column["first_byte"], column["shift"], column["mask"]
    lowest, highest = lanes.repeat(NO_KEY), lanes.repeat(np.int32(0))
    for at in range(0, node.size, WIDTH):
        # Past the node's end lie other nodes' rows, or zeros, which are safe to read.
        inside, place = lanes.first(node.size - at), (node.side, node.start + at)
        words = lanes.read_words(ranks.cells, first_byte, sample.rows, place, shift)
        found = where(inside, words & mask, 0)
        store(keys, keys_at + at, found)
        lowest = lanes.minimum(lowest, where(inside, found, NO_KEY))
        highest = lanes.maximum(highest, found)
    return signed(lanes.smallest(lowest)), signed(lanes.largest(highest))


@inline
def count_and_bracket(keys: Keys, cut: int) -> tuple[int, int, int]:
    """How many keys are at most `cut`, the highest of them, and the lowest of the others."""
    n_left, below, above = 0, lanes.repeat(np.int32(-1)), lanes.repeat(NO_KEY)
    for at in range(0, keys.size, WIDTH):
        inside, found = lanes.first(keys.size - at), load(keys.ranks, keys.at + at)
        lefts = (found <= cut) & inside
        n_left += lanes.count(lefts)
        below = lanes.maximum(below, where(lefts, found, -1))
        above = lanes.minimum(above, where(~lefts & inside, found, NO_KEY))
    return n_left, signed(lanes.largest(below)), signed(lanes.smallest(above))


@inline
def note_places(sample: Sample, node: Node, places: Longs) -> None:
    """Number the node's rows, from past every number in use, so that none need be wiped."""
    first = places[-1] + 1
    for at in range(node.size):
        places[unsigned(item(sample.rows, (node.side, node.start + at)))] = first + at
    places[-1] += node.size


@helper
def _find_entries(
    ranks: Ranks, column: Record, rows: Ints, places: Longs, entries: Ints
) -> tuple[int, int, int]:
    """List a sparse column's stored cells in a node: positions in `entries[0]`, keys in `[1]`.

    Returns their number, and the lowest and highest key of all the node's rows.
    """
    entry_rows = ranks.entry_rows[
        column["first_entry"] : column["first_entry"] + column["n_entries"]
    ]
    positions, keys, n_found = entries[0], entries[1], np.uint64(0)
    if len(entry_rows) < _ENTRIES_FOR_A_BISECTION * len(rows):
        first = places[-1] + 1 - len(rows)
        for entry in range(len(entry_rows)):  # with no branch, which would be a toss-up
            at = item(places, item(entry_rows, entry)) - first
            positions[n_found], keys[n_found] = at, entry
            n_found += np.uint64(at >= 0)
    else:
        for at in range(len(rows)):
            entry = _bisect(entry_rows, 0, len(entry_rows), rows[at])
            positions[n_found], keys[n_found] = at, entry
            n_found += np.uint64(item(entry_rows, entry) == rows[at])

    low, high = signed(NO_KEY), 0
    for found in range(n_found):
        at = column["first_byte"] + (keys[found] << column["shift"])
        keys[found] = key = lanes.read_word(ranks.cells, at) & column["mask"]
        low, high = min(low, key), max(high, key)
    if signed(n_found) < len(rows):
        low, high = min(low, column["zero_rank"]), max(high, column["zero_rank"])
    return signed(n_found), low, high


@helper
def _spread_entries(entries: Ints, n_entries: int, zero_rank: int, keys: Keys) -> None:
    """Write a key for every row of the node."""
    for at in range(0, keys.size, WIDTH):
        store(keys.ranks, keys.at + at, zero_rank)
    for entry in range(n_entries):
        keys.ranks[keys.at + entries[0, entry]] = entries[1, entry]


@helper
def _condense_entries(
    entries: Ints, n_entries: int, zero_rank: int, n_runs: int, sample: Sample, keys: Keys
) -> Keys:
    """Give each run its stored cells, and one made-up row that carries the rest of its total.

    The sums on either side of any cut stay the same, and cost only as much as the stored cells.
    """
    terms, runs = sample.terms, sample.runs
    line, size = CONDENSED_LINE * sample.rows.shape[1], 0
    for index in range(n_runs):
        run, start = runs[index], size
        rest = run["total"]
        for entry in range(n_entries):
            at = entries[0, entry]
            if run["start"] <= at < run["stop"]:
                keys.ranks[keys.at + size] = entries[1, entry]
                terms[line + size] = terms[run["offset"] + at]
                rest -= terms[line + size]
                size += 1
        if size - start < run["stop"] - run["start"]:
            keys.ranks[keys.at + size], terms[line + size] = zero_rank, rest
            size += 1
        set_run(runs[n_runs + index], start, size, line, run["total"])
    return Keys(keys.ranks, keys.at, size, n_runs)


@inline
def _bisect(ascending: Ints, start: int, stop: int, value: int) -> int:
    """The last position in the range whose item is at most `value`, or else `start`."""
    size = stop - start
    while size > 1:
        half = size >> 1
        start += half * (item(ascending, start + half) <= value)
        size -= half
    return start
