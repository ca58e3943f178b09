"""Columns as bins: runs of neighbouring ranks, few enough for a byte to number them.

A column's *edges* are the upper ends of its bins, and the last is infinity. A value's bin is the
number of edges below it.
"""

from typing import Any, NamedTuple

import numpy as np

from hedgerow.engine import lanes
from hedgerow.engine.arrays import Floats, Ints, Longs, Octets, for_kernel, signed, unsigned
from hedgerow.engine.compiling import inline, kernel
from hedgerow.engine.lanes import WIDTH, read_word
from hedgerow.engine.nodes import MAX_LEVELS
from hedgerow.engine.ranks import DENSE, Ranks, rank_table
from hedgerow.threads import run_all

MAX_BINS = 255  # which leaves one number for a gap

_SAMPLE_ROWS = 200_000
_SAMPLE_SEED = 0x62696E73
_BLOCK_CELLS = 1 << 16
_LEAST_BIN_ROWS = 3
_FEW_VALUES = MAX_LEVELS + 1  # a category's levels each need a bin
_LEAST_BLOCK_ROWS = 256


class Edges(NamedTuple):
    """Column `c` has `values[starts[c] : starts[c + 1]]`. Sixteen spare values follow."""

    starts: Longs
    values: Floats


def find_edges(table: Any, max_bins: int, n_threads: int) -> Edges:
    """Each value gets a bin if there are enough, and otherwise bins hold about as many rows."""
    n_rows, n_columns = table.shape
    rows: Any = slice(None)
    if n_rows > _SAMPLE_ROWS:
        rows = np.sort(np.random.default_rng(_SAMPLE_SEED).choice(n_rows, _SAMPLE_ROWS, False))
        n_rows = _SAMPLE_ROWS

    def of_columns(columns: slice) -> tuple[Longs, Floats]:
        ranks = rank_table(table[rows, columns], 1)
        n_values = ranks.columns["n_values"]
        n_bins = np.empty(len(n_values), np.int64)
        edges = np.empty(np.clip(n_values, 1, max_bins).sum())
        _choose_edges(
            ranks, n_rows, max_bins, np.empty(n_values.max() + 1, np.int32), n_bins, edges
        )
        return n_bins, edges[: n_bins.sum()]

    # A few columns at a time, since ranks take many times the room of bins.
    width = max(1, _BLOCK_CELLS // n_rows) if isinstance(table, np.ndarray) else n_columns
    blocks = [slice(at, at + width) for at in range(0, n_columns, width)]
    n_bins, edges = zip(*run_all(of_columns, blocks, n_threads), strict=True)
    return Edges(
        np.cumsum(np.concatenate([[0], *n_bins])), np.concatenate([*edges, np.zeros(WIDTH)])
    )


def bin_dense(
    table: Any, columns: Longs, edges: Edges, bins: Octets, at: int, n_threads: int
) -> None:
    """Overwrite `bins[line, at + row]` for each of the columns. A gap follows the last bin."""
    n_rows = table.shape[0]
    height = max(_LEAST_BLOCK_ROWS, _BLOCK_CELLS // max(1, len(columns)))
    lines = np.arange(len(columns) + 1)

    def bin_rows(start: int) -> None:
        part = table[start : start + height]
        part = part.T[columns] if isinstance(part, np.ndarray) else part[:, columns].T.toarray()
        cells, targets = for_kernel(part, np.float64), lines * bins.shape[1] + at + start
        bin_runs(cells.ravel(), lines * cells.shape[1], columns, edges, targets, bins.ravel())

    run_all(bin_rows, range(0, n_rows, height), n_threads)


@kernel
def bin_runs(
    cells: Floats, bounds: Longs, columns: Longs, edges: Edges, targets: Longs, bins: Octets
) -> None:
    """Run `i`, `cells[bounds[i] : bounds[i + 1]]`, is of `columns[i]` and goes to `targets[i]`."""
    for run, column in enumerate(columns):
        gap = edges.starts[column + 1] - edges.starts[column]
        find_bins(cells[bounds[run] : bounds[run + 1]], edges, column, gap, bins[targets[run] :])


@inline
def find_bins(cells: Floats, edges: Edges, column: int, gap: int, bins: Octets) -> None:
    """Two comparisons with sixteen edges each: every sixteenth, then those between two of them."""
    own, n_edges = (
        edges.values[edges.starts[column] :],
        edges.starts[column + 1] - edges.starts[column],
    )
    places = lanes.numbers() * WIDTH + (WIDTH - 1)
    coarse = lanes.gather(own, 0, places, places < n_edges, lanes.repeat(np.inf))
    for at in range(len(cells)):
        cell = cells[at]
        first = WIDTH * lanes.count(coarse < cell) if n_edges > WIDTH else 0
        # What lies past the column's last edge does no harm: that edge is never below a cell.
        place = first + lanes.first_set(~(lanes.load(own, first) < cell))
        bins[at] = gap if np.isnan(cell) else place


@kernel
def _choose_edges(
    ranks: Ranks, n_rows: int, max_bins: int, counts: Ints, n_bins: Longs, edges: Floats
) -> None:
    n_edges = 0
    for index, column in enumerate(ranks.columns):
        n_values, first_edge = signed(column["n_values"]), n_edges
        values = ranks.values[column["first_value"] :]
        n_cells = n_rows if column["n_entries"] == DENSE else signed(column["n_entries"])
        for rank in range(n_values + 1):
            counts[rank] = 0
        for at in range(n_cells):
            word = read_word(ranks.cells, column["first_byte"] + (at << column["shift"]))
            counts[unsigned(word & column["mask"])] += 1
        if n_cells < n_rows:
            counts[column["zero_rank"]] += n_rows - n_cells

        size = 1.0
        if n_values > max_bins or _is_thinly_spread(counts[:n_values], n_rows):
            size = _bin_size(counts[:n_values], max_bins)
        filled = 0.0
        for rank in range(n_values - 1):
            filled += min(counts[rank], size)
            is_full = filled >= size or max(counts[rank], counts[rank + 1]) >= 2 * size
            if is_full and n_edges - first_edge < max_bins - 1:
                edges[n_edges] = between(values[rank], values[rank + 1])
                n_edges, filled = n_edges + 1, filled - size
        edges[n_edges] = np.inf
        n_edges += 1
        n_bins[index] = n_edges - first_edge


@inline
def _is_thinly_spread(counts: Ints, n_rows: int) -> bool:
    """As a word's weights are: zero in most rows, and a value of its own in each of the others."""
    most = 0
    for count in counts:
        most = max(most, count)
    return len(counts) > _FEW_VALUES and n_rows - most < min(2 * len(counts), n_rows // 10)


@inline
def _bin_size(counts: Ints, max_bins: int) -> float:
    """A common value fills only its own bin, which leaves more bins for the other values."""
    size = np.inf
    for _ in range(6):
        total = 0
        for count in counts:
            total += min(count, signed(min(np.ceil(size), 2.0**31)))
        size = total / max_bins
    return max(size, _LEAST_BIN_ROWS)


@inline
def between(low: float, high: float) -> float:
    middle = low / 2 + high / 2
    return middle if low <= middle < high else low
