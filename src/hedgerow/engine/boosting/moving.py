"""Moving rows to a new leaf. Rows keep their order: each only carries the number of its leaf."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Octets, Record, signed, unsigned
from hedgerow.engine.boosting.state import BY_SUBSET, GAPS_LEFT, LIST_SLACK, Listed, Listing, Rows
from hedgerow.engine.boosting.table import SPARSE, WORD, Table
from hedgerow.engine.boosting.team import share
from hedgerow.engine.compiling import inline
from hedgerow.engine.intrinsics import count_bits, lowest_bit
from hedgerow.engine.lanes import WIDTH, store, where

_load_word = lanes.loader(WORD)
_ALL = np.uint64(2**WORD - 1)


@inline
def write_toggles(column: Record, split: Record, moves_left: bool, toggles: Octets) -> int:
    """The bins at which the split changes sides, for moving its smaller side. Returns how many."""
    gap, cut = column["n_bins"], split["cut"]
    if split["way"] == BY_SUBSET:
        moving = ~split["subset"] if moves_left else split["subset"]
        changes = (moving ^ moving << np.uint64(1)) & (_ALL >> np.uint64(WORD - 1 - gap))
        n_toggles = count_bits(changes)
        for at in range(n_toggles):
            toggles[at] = lowest_bit(changes)
            changes &= changes - np.uint64(1)
        return int(n_toggles)
    toggles[0], toggles[1], toggles[2] = cut + 1, gap, 0
    n_toggles = 1 + (split["way"] == GAPS_LEFT)
    toggles[n_toggles] = 0
    return int(n_toggles + moves_left)


@inline
def line_of(table: Table, column: Record) -> int:
    """The line of `by_column` with this column's bins, which a sparse one must first fill."""
    if column["line"] != SPARSE:
        return int(column["line"])
    line = len(table.by_column) - 1
    bins, zero_bin = table.by_column[line], column["derived"]
    for row in range(len(bins)):
        bins[row] = zero_bin
    for entry in range(column["first_entry"], column["first_entry"] + column["n_entries"]):
        bins[table.entries.rows[entry]] = table.entries.bins[entry]
    return line


@inline
def move_rows(
    bins: Octets, toggles: Octets, orders: Record, rows: Rows, listing: Listing, task: int
) -> None:
    """Move the task's rows that the orders pick, and list those of them that are in the bag."""
    first_block, stop_block = share(task, len(listing.runs), len(rows.blocks))
    start, stop = rows.bounds[first_block], rows.bounds[stop_block]
    leaf, moved_to, lists = orders["leaf"], orders["moved_to"], orders["lists"]
    are_many = orders["share_moved"] * WORD > (0.75 * WIDTH if lanes.can_place_bits() else 2)
    first_toggle, others = toggles[0], toggles[1 : orders["n_toggles"]]
    listing.runs[task, 0] = n_listed = start + task * LIST_SLACK
    for word in range(unsigned(start // WORD), unsigned(stop // WORD)):
        at = signed(word) * WORD
        own_bins, leaves = _load_word(bins, at), _load_word(rows.leaf_of, at)
        # As bits, since without AVX-512 a mask that is carried round a loop is slow.
        moves = lanes.bits(own_bins >= first_toggle)
        for toggle in others:
            moves ^= lanes.bits(own_bins >= toggle)
        moves &= lanes.bits(leaves == leaf)
        store(rows.leaf_of, at, where(lanes.mask_of(moves), moved_to, leaves))
        if lists:
            n_listed = _list(moves & rows.bag[word], at, are_many, listing.rows, n_listed)
    listing.runs[task, 1] = n_listed


@inline
def _list(picked: np.uint64, first_row: int, are_many: bool, listed: Listed, at: int) -> int:
    """Write the picked rows from `listed[at]`, and return their end. What follows is spoiled."""
    stop = at + count_bits(picked)
    if lanes.can_place_bits():
        places = lanes.bit_places(picked)
        if are_many or stop > at + WIDTH:
            store(listed, at, lanes.convert(places, np.uint32) + first_row)
        else:
            store(listed, at, lanes.convert(lanes.head(places), np.uint32) + first_row)
        return int(stop)
    numbers = lanes.reinterpret(lanes.numbers(), np.uint32)
    if picked == _ALL:
        for part in range(0, WORD, WIDTH):
            store(listed, at + part, numbers + (first_row + part))
        return int(stop)
    if are_many and lanes.on_avx512():
        for part in range(0, WORD, WIDTH):
            mask = lanes.head(lanes.mask_of(picked >> np.uint64(part)))
            lanes.compress(listed, at, numbers + (first_row + part), mask)
            at += lanes.count(mask)
        return int(stop)
    while True:  # four at a time, needed or not, since a test for each would be mispredicted
        for _ in range(4):
            listed[unsigned(at)] = first_row + lowest_bit(picked)
            picked &= picked - np.uint64(1)
            at += 1
        if not picked:
            return int(stop)
