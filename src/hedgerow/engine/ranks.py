"""Columns as ranks: sorted once, so that growers compare small integers.

A cell's *rank* is the number of smaller distinct values in its column. A missing cell takes the
rank after the last value. Ranks are packed into 1, 2 or 4 bytes, whichever the column needs.
A *sparse* column packs only its stored entries, and lists their rows; other cells are zero.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from hedgerow.engine.arrays import (
    Floats,
    Ints,
    Longs,
    Octets,
    Records,
    Words,
    for_kernel,
    unsigned,
)
from hedgerow.engine.compiling import helper, inline, kernel
from hedgerow.engine.lanes import reinterpret, write_word
from hedgerow.engine.nodes import MAX_COLUMNS
from hedgerow.engine.randomness import GOLDEN_RATIO
from hedgerow.engine.sorting import Sorter, float_key, new_sorter, sort
from hedgerow.threads import run_all

MAX_ROWS = 2**29 - 64  # byte offsets into a column must fit 32 bits
DENSE = -1

COLUMN = np.dtype(
    [
        ("first_byte", np.int64),  # in `cells`
        ("first_value", np.int64),  # in `values`
        ("first_entry", np.int64),  # in `entry_rows`
        ("n_entries", np.int32),  # DENSE for a dense column
        ("zero_rank", np.int32),
        ("n_values", np.int32),  # which is also the rank of a missing cell
        ("shift", np.int32),  # a cell takes 2 ** shift bytes
        ("mask", np.int32),  # the bits of a word that belong to its first cell
        ("is_even", np.bool_),  # the values are evenly spaced
    ],
    align=True,
)

_FIRSTS = ("first_byte", "first_value", "first_entry")
_BLOCK_CELLS, _BYTES_FOR_THREADS = 1 << 17, 1 << 21
SPARSE_DENSITY = 1 / 12  # above this, dense ranks are smaller than the matrix, and quicker


class Ranks(NamedTuple):
    columns: Records
    cells: Octets
    values: Floats
    entry_rows: Ints


class _Distinct(NamedTuple):
    """A hash set that numbers values in order of first sight."""

    slots: Ints  # a value's number plus one, or 0 when free
    bits: Words  # by number
    homes: Ints  # by number: the slot, then the rank
    numbers: Ints  # by cell


def rank_table(table: Any, n_threads: int) -> Ranks:
    """Rank a 2-D array or a SciPy sparse matrix of numbers. NaN is missing."""
    n_rows, n_columns = table.shape
    if n_rows > MAX_ROWS or n_columns > MAX_COLUMNS:
        raise ValueError(f"A fit takes at most {MAX_ROWS:,} rows and {MAX_COLUMNS:,} columns.")
    is_array = isinstance(table, np.ndarray)
    if is_array:
        dense, sparse = np.arange(n_columns), np.arange(0)
    else:
        table = table.tocsc()
        is_sparse = np.diff(table.indptr) < SPARSE_DENSITY * n_rows
        dense, sparse = np.flatnonzero(~is_sparse), np.flatnonzero(is_sparse)

    def rank_dense(block: Longs) -> Ranks:
        part = table[:, block[0] : block[-1] + 1] if is_array else table[:, block].toarray()
        cells = for_kernel(part.T, np.float64).ravel()
        return _rank_block(cells, np.arange(len(block) + 1) * n_rows, None)

    width = max(1, _BLOCK_CELLS // n_rows)
    blocks = [dense[at : at + width] for at in range(0, len(dense), width)]
    parts = run_all(rank_dense, blocks, n_threads)
    if len(sparse):
        entries = table[:, sparse]
        entries.sum_duplicates()
        blocks.append(sparse)
        parts.append(_rank_block(entries.data, entries.indptr, entries.indices))
    return join(parts, blocks, n_threads)


def join(parts: Sequence[Ranks], places: Sequence[Longs], n_threads: int) -> Ranks:
    """One table from several, whose columns go to `places`. Later parts overwrite earlier."""
    columns = np.empty(max(place.max() for place in places) + 1, COLUMN)
    sizes = [(len(own.cells), len(own.values), len(own.entry_rows)) for own in parts]
    starts = np.cumsum([(0, 0, 0), *sizes], axis=0)
    for part, place, own_starts in zip(parts, places, starts, strict=False):
        moved = part.columns.copy()
        for field, start in zip(_FIRSTS, own_starts, strict=True):
            moved[field] += start
        columns[place] = moved
    arrays = list(map(np.empty, starts[-1], (np.uint8, np.float64, np.int32)))

    def copy_part(number: int) -> None:
        own_arrays: tuple[Records, ...] = parts[number][1:]
        for whole, own, start in zip(arrays, own_arrays, starts[number], strict=True):
            whole[start : start + len(own)] = own

    run_all(copy_part, range(len(parts)), n_threads if starts[-1, 0] > _BYTES_FOR_THREADS else 1)
    return Ranks(columns, *arrays)


def _rank_block(cells: Floats, bounds: Any, entry_rows: Ints | None) -> Ranks:
    bounds = for_kernel(bounds, np.int64)
    n_columns, most = len(bounds) - 1, int(np.diff(bounds).max()) + 1
    distinct = _Distinct(
        np.zeros(1 << (2 * most).bit_length(), np.int32),
        np.empty(most, np.uint64),
        np.empty(most + 1, np.int32),
        np.empty(most, np.int32),
    )
    ranks = Ranks(
        np.empty(n_columns, COLUMN),
        np.empty(4 * len(cells) + 4, np.uint8),
        np.empty(len(cells) + n_columns),
        for_kernel([] if entry_rows is None else entry_rows, np.int32),
    )
    n_bytes, n_values = _rank_columns(
        for_kernel(cells, np.float64),
        bounds,
        entry_rows is not None,
        distinct,
        new_sorter(most),
        ranks,
    )
    # Cells are read four bytes at a time, so the last one needs room behind it.
    return ranks._replace(
        cells=ranks.cells[: n_bytes + 4].copy(), values=ranks.values[:n_values].copy()
    )


@kernel
def _rank_columns(
    cells: Floats, bounds: Longs, is_sparse: bool, distinct: _Distinct, sorter: Sorter, ranks: Ranks
) -> tuple[int, int]:
    """Fill `ranks` from the columns `cells[bounds[i] : bounds[i + 1]]`. Returns the room used."""
    first_byte = first_value = 0
    for index in range(len(ranks.columns)):
        own_cells = cells[bounds[index] : bounds[index + 1]]
        n_values = _number_cells(own_cells, is_sparse, distinct)
        values = ranks.values[first_value : first_value + n_values]
        _rank_numbers(distinct, sorter, values)

        shift = 0 if n_values < 1 << 8 else 1 if n_values < 1 << 16 else 2
        rank_of, numbers, packed = distinct.homes, distinct.numbers, ranks.cells
        rank_of[len(rank_of) - 1] = n_values
        for at in range(len(own_cells)):
            write_word(packed, first_byte + (at << shift), rank_of[unsigned(numbers[at])])

        column = ranks.columns[index]
        column["first_byte"], column["first_value"] = first_byte, first_value
        column["first_entry"] = bounds[index]
        column["n_entries"] = len(own_cells) if is_sparse else DENSE
        column["zero_rank"], column["n_values"] = rank_of[0], n_values
        column["shift"], column["mask"] = shift, (1 << (8 << shift)) - 1
        column["is_even"] = _is_even(values)
        first_byte += len(own_cells) << shift
        first_value += n_values
    return first_byte, first_value


@inline
def _number_cells(cells: Floats, with_zero: bool, distinct: _Distinct) -> int:
    """Number each cell by its value. Zero is number 0 if asked for; NaN is the last of `homes`."""
    slots, bits, homes, numbers = distinct
    last_slot, missing = np.uint64(len(slots) - 1), len(homes) - 1
    n_values = 0
    if with_zero:
        slots[0], bits[0], homes[0], n_values = 1, 0, 0, 1
    for at in range(len(cells)):
        value = cells[at] + 0.0  # makes -0.0 into 0.0
        if np.isnan(value):
            numbers[at] = missing
            continue
        word = reinterpret(value, np.uint64)
        slot = (((word ^ (word >> np.uint64(32))) * GOLDEN_RATIO) >> np.uint64(32)) & last_slot
        while slots[slot] and bits[unsigned(slots[slot] - 1)] != word:
            slot = (slot + np.uint64(1)) & last_slot
        if not slots[slot]:
            bits[n_values], homes[n_values] = word, slot
            n_values += 1
            slots[slot] = n_values
        numbers[at] = slots[slot] - 1
    return n_values


@inline
def _rank_numbers(distinct: _Distinct, sorter: Sorter, values: Floats) -> None:
    """Write the values in order, put each number's rank in `homes`, and empty the set."""
    slots, bits, homes, _ = distinct
    for number in range(len(values)):
        slots[homes[number]] = 0
        sorter.keys[0, number] = float_key(reinterpret(bits[number], np.float64))
    order = sorter.positions[sort(sorter, len(values))]
    for rank in range(len(values)):
        values[rank] = reinterpret(bits[order[rank]], np.float64)
        homes[order[rank]] = rank


@helper
def _is_even(values: Floats) -> bool:
    for rank in range(2, len(values)):
        if values[rank] - values[rank - 1] != values[1] - values[0]:
            return False
    return True
