"""From a list of rows to each column's running sums of gradient and mass."""

from typing import NamedTuple

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Longs, Octets, Record, signed
from hedgerow.engine.boosting.state import CHUNK, Histograms, Listed, Listing
from hedgerow.engine.boosting.table import NOT_DERIVED, STRIDE, STRIP, Entries, Table
from hedgerow.engine.boosting.team import share
from hedgerow.engine.compiling import inline
from hedgerow.engine.intrinsics import prefetch
from hedgerow.engine.lanes import WIDTH, item, load, load_pair, store, where

_load_strip, _load_pairs = lanes.loader(STRIP), lanes.loader(2 * WIDTH)
_AHEAD = 24  # rows
_PASS = 10  # bundles
_CACHED_BYTES = 1 << 22


class _Strip(NamedTuple):
    """Some neighbouring bundles of a chunk of listed rows."""

    by_row: Octets  # from the first of the bundles
    row_length: int
    width: int
    sums: Longs
    listed: Listed  # runs on past the chunk
    n_rows: int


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
    tally, n_passed = histograms.tallies[task], 0
    fetched_codes, fetched_sums = histograms.fetched_codes[task], histograms.fetched_sums[task]
    for run in listing.runs:
        first = run[0] + max(part[0] - n_passed, 0)
        stop = min(run[1], run[0] + part[1] - n_passed)
        n_passed += run[1] - run[0]
        for chunk in range(first, stop, CHUNK):
            n_rows, listed = min(CHUNK, stop - chunk), listing.rows[chunk:]
            for bundle in range(start["bundle"], end["bundle"], STRIP):
                width = min(STRIP, end["bundle"] - bundle)
                strip = _Strip(
                    table.by_row[bundle:], len(table.n_codes), width, sums, listed, n_rows
                )
                row, codes, own_sums = signed(listed[0]), fetched_codes, fetched_sums
                if width == len(table.n_codes) and listed[n_rows - 1] == row + n_rows - 1:
                    codes, own_sums = table.by_row[row * width :], sums[2 * row :]  # as at the root
                else:
                    _fetch(strip, codes, own_sums)
                _add_strip(strip, codes, own_sums, tally[2 * STRIDE * (bundle - start["origin"]) :])
            if len(table.entries.places):
                places = start["derived"], end["derived"]
                _add_entries(table.entries, sums, listed[:n_rows], places, tally)


@inline
def _fetch(strip: _Strip, codes: Octets, sums: Longs) -> None:
    """Bring scattered rows together, so that a few bundles at a time can pass over them."""
    for at in range(strip.n_rows):
        row, coming = signed(item(strip.listed, at)), signed(item(strip.listed, at + _AHEAD))
        prefetch(strip.by_row, coming * strip.row_length)
        prefetch(strip.sums, 2 * coming)
        store(codes, at * strip.width, _load_strip(strip.by_row, row * strip.row_length))
        store(sums, 2 * at, load_pair(strip.sums, 2 * row))


@inline
def _add_strip(strip: _Strip, codes: Octets, sums: Longs, tally: Longs) -> None:
    """Up to ten bundles in each pass, since their stretches fit the first cache.

    Fewer would leave the CPU waiting wherever a row has the same code as the last. If the table is
    too large for the cache, the passes also send for the next chunk.
    """
    n_passes, is_far = -(-strip.width // _PASS), len(strip.by_row) > _CACHED_BYTES
    for each in range(n_passes):
        first, stop = share(each, n_passes, strip.width)
        own_codes, own_tally = codes[first:], tally[2 * STRIDE * first :]
        for at in range(strip.n_rows):
            if is_far:
                coming = signed(item(strip.listed, at + CHUNK))
                if each == 0:
                    prefetch(strip.by_row, coming * strip.row_length)
                    prefetch(strip.by_row, coming * strip.row_length + STRIP - 1)
                if each == n_passes - 1:
                    prefetch(strip.sums, 2 * coming)
            pair = load_pair(sums, 2 * at)
            for bundle in range(_PASS):  # a constant bound lets the compiler unroll it
                if bundle == stop - first:
                    break
                place = 2 * (STRIDE * bundle + signed(item(own_codes, at * strip.width + bundle)))
                store(own_tally, place, load_pair(own_tally, place) + pair)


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
    table: Table,
    group: int,
    task: int,
    n_tallies: int,
    leaf: Record,
    tallies: Longs,
    histogram: Longs,
) -> None:
    """Overwrite the group's part of `histogram` from the tallies, and leave them empty."""
    start, end, tally = table.groups[group], table.groups[group + 1], tallies[task]
    for other in range(n_tallies):
        if other != task:
            _empty(table, group, tallies[other], tally, True)
    for link in range(start["link"], end["link"]):
        source, target = 2 * item(table.links, (link, 0)), 2 * item(table.links, (link, 1))
        store(tally, target, load_pair(tally, target) + load_pair(tally, source))

    for column in table.columns[start["column"] : end["column"]]:
        _sum_column(column, leaf, tally, histogram)
    _empty(table, group, tally, tally, False)


@inline
def _sum_column(column: Record, leaf: Record, tally: Longs, histogram: Longs) -> None:
    """Write its running sums. This spoils a few places after them, so columns go in order."""
    first, size = column["first"], column["n_bins"] + 1
    gradients = masses = lanes.repeat(np.int64(0))
    for at in range(0, size, WIDTH):
        own_gradients, own_masses = lanes.separate(_load_pairs(tally, 2 * (column["tally"] + at)))
        gradients = lanes.last(gradients) + lanes.running_sums(own_gradients)
        masses = lanes.last(masses) + lanes.running_sums(own_masses)
        store(histogram, (0, first + at), gradients)
        store(histogram, (1, first + at), masses)
    if column["derived"] != NOT_DERIVED:
        for line, total in enumerate((leaf["gradient"], leaf["mass"])):
            rest = total - item(histogram, (line, first + size - 1))
            for at in range(0, size, WIDTH):
                added = where(lanes.numbers() >= column["derived"] - at, rest, 0)
                store(histogram, (line, first + at), load(histogram, (line, first + at)) + added)


@inline
def _empty(table: Table, group: int, source: Longs, target: Longs, adds: bool) -> None:
    """Zero the group's stretches of `source`, perhaps after adding them to `target`."""
    start, end = table.groups[group], table.groups[group + 1]
    for bundle in range(start["bundle"], end["bundle"] + 1):
        first, stop = start["derived"], end["derived"]
        if bundle < end["bundle"]:
            first = STRIDE * (bundle - start["origin"])
            stop = first + table.n_codes[bundle]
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
