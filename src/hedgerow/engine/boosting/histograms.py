"""From a list of rows to each column's running sums of gradient and mass."""

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Longs, Octets, Record, signed
from hedgerow.engine.boosting.state import CHUNK, Histograms, Listed, Listing
from hedgerow.engine.boosting.table import NOT_DERIVED, STRIDE, STRIP, Entries, Table
from hedgerow.engine.boosting.team import share
from hedgerow.engine.compiling import inline
from hedgerow.engine.intrinsics import prefetch
from hedgerow.engine.lanes import WIDTH, item, load, load_pair, store

_load_strip = lanes.loader(STRIP)
_AHEAD = 24  # rows
_PASS = 10  # bundles


@inline
def tally_rows(
    table: Table,
    sums: Longs,
    listing: Listing,
    part: tuple[int, int],
    groups: tuple[int, int],
    histograms: Histograms,
    task: int,
) -> None:
    """Add this part of the listed rows to the task's tally, in the columns of these groups."""
    start, end = table.groups[groups[0]], table.groups[groups[1]]
    tally, n_bundles = histograms.tallies[task], len(table.n_codes)
    own_sums, codes = histograms.fetched_sums[task], histograms.fetched_codes[task]
    n_passed = 0
    for run in listing.runs:
        first = run[0] + max(part[0] - n_passed, 0)
        stop = min(run[1], run[0] + part[1] - n_passed)
        n_passed += run[1] - run[0]
        for chunk in range(first, stop, CHUNK):
            n_rows, listed = min(CHUNK, stop - chunk), listing.rows[chunk:]
            for bundle in range(start["bundle"], end["bundle"], STRIP):
                width = min(STRIP, end["bundle"] - bundle)
                _fetch(table.by_row[bundle:], n_bundles, sums, listed, n_rows, width, codes, own_sums)
                _add_strip(codes, own_sums, n_rows, width, tally[2 * STRIDE * bundle :])
            if len(table.entries.places):
                places = start["derived"], end["derived"]
                _add_entries(table.entries, sums, listed[:n_rows], places, tally)


@inline
def _fetch(
    by_row: Octets,
    row_length: int,
    sums: Longs,
    listed: Listed,
    n_rows: int,
    width: int,
    codes: Octets,
    own_sums: Longs,
) -> None:
    """Bring scattered rows together, so that a few columns at a time can pass over them."""
    for at in range(n_rows):
        row, coming = signed(item(listed, at)), signed(item(listed, at + _AHEAD))
        prefetch(by_row, coming * row_length)
        prefetch(sums, 2 * coming)
        store(codes, at * width, _load_strip(by_row, row * row_length))
        store(own_sums, 2 * at, load_pair(sums, 2 * row))


@inline
def _add_strip(codes: Octets, sums: Longs, n_rows: int, width: int, tally: Longs) -> None:
    """Up to ten bundles in each pass: their stretches fit the first cache.

    Fewer would leave the CPU waiting wherever one row has the code of the last.
    """
    n_passes = -(-width // _PASS)
    for each in range(n_passes):
        first, stop = share(each, n_passes, width)
        _add_bundles(stop - first, codes[first:], sums, n_rows, width, tally[2 * STRIDE * first :])


@inline
def _add_bundles(
    count: int, codes: Octets, sums: Longs, n_rows: int, width: int, tally: Longs
) -> None:
    for at in range(n_rows):
        pair = load_pair(sums, 2 * at)
        for bundle in range(_PASS):  # a constant bound lets the compiler unroll it
            if bundle == count:
                break
            place = 2 * (STRIDE * bundle + signed(item(codes, at * width + bundle)))
            store(tally, place, load_pair(tally, place) + pair)


@inline
def _add_entries(
    entries: Entries, sums: Longs, listed: Listed, places: tuple[int, int], tally: Longs
) -> None:
    for row in listed:
        pair = load_pair(sums, 2 * signed(row))
        for place in entries.places[entries.row_starts[row] : entries.row_starts[row + 1]]:
            if places[0] <= place < places[1]:
                store(tally, 2 * place, load_pair(tally, 2 * place) + pair)


@inline
def sum_up(
    table: Table, group: int, n_tallies: int, leaf: Record, tallies: Longs, histogram: Longs
) -> None:
    """Overwrite the group's part of `histogram` from the tallies, and leave them empty."""
    start, end, tally = table.groups[group], table.groups[group + 1], tallies[group]
    for other in range(n_tallies):
        if other != group:
            _empty(table, group, tallies[other], tally, True)
    for link in range(start["link"], end["link"]):
        source, target = 2 * item(table.links, (link, 0)), 2 * item(table.links, (link, 1))
        store(tally, target, load_pair(tally, target) + load_pair(tally, source))

    for column in table.columns[start["column"] : end["column"]]:
        own, size = tally[2 * column["tally"] :], column["n_bins"] + 1
        gradients, masses = histogram[0, column["first"] :], histogram[1, column["first"] :]
        gradient = mass = 0
        for at in range(size):
            gradient, mass = gradient + item(own, 2 * at), mass + item(own, 2 * at + 1)
            gradients[at], masses[at] = gradient, mass
        if column["derived"] != NOT_DERIVED:
            gradient, mass = leaf["gradient"] - gradient, leaf["mass"] - mass
            for at in range(np.uint64(column["derived"]), np.uint64(size)):
                gradients[at] += gradient
                masses[at] += mass
    _empty(table, group, tally, tally, False)


@inline
def _empty(table: Table, group: int, source: Longs, target: Longs, adds: bool) -> None:
    """Zero the group's stretches of `source`, perhaps after adding them to `target`."""
    start, end = table.groups[group], table.groups[group + 1]
    for bundle in range(start["bundle"], end["bundle"] + 1):
        first, stop = start["derived"], end["derived"]
        if bundle < end["bundle"]:
            first, stop = STRIDE * bundle, STRIDE * bundle + table.n_codes[bundle]
        for at in range(2 * first, 2 * stop, WIDTH):
            if adds:
                store(target, at, load(target, at) + load(source, at))
            store(source, at, 0)


@inline
def subtract(table: Table, group: int, child: Longs, parent: Longs) -> None:
    """Turn the parent's histogram into that of its other child."""
    for line in range(2):
        for at in range(table.groups[group]["first"], table.groups[group + 1]["first"], WIDTH):
            store(parent, (line, at), load(parent, (line, at)) - load(child, (line, at)))
