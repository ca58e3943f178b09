"""The rows of one fit as bins: by column for moving rows, and by row for histograms.

Gradients are first added up in a *tally*, which has a stretch for each bundle. Bundled and sparse
columns have further stretches, in which their commonest bin is not added up but *derived* from
the node's total. The columns are dealt into *groups* of equal work, one for each thread. If such
a group's tally would outgrow the cache, each thread has several groups, which reuse one tally.
"""

import heapq
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints, Longs, Octets, Records, for_kernel
from hedgerow.engine.bins import Edges, bin_dense, bin_runs, find_edges
from hedgerow.engine.boosting.bundles import Bundle, bundle_columns
from hedgerow.engine.lanes import WIDTH
from hedgerow.engine.ranks import SPARSE_DENSITY
from hedgerow.threads import run_all

WORD = 64  # rows are moved this many at a time
STRIP = 32  # and bundles are fetched this many at a time
STRIDE = 264  # between bundles in a tally: 256 would map them all to the same cache sets
NOT_DERIVED = SPARSE = -1

COLUMN = np.dtype(
    [
        ("index", np.int64),  # in the user's table
        ("line", np.int64),  # in `by_column`, or SPARSE
        ("first_entry", np.int64),
        ("first_edge", np.int64),
        ("tally", np.int64),  # where its stretch starts
        ("first", np.int64),  # in a histogram
        ("n_entries", np.int32),
        ("n_bins", np.int32),  # which is also the bin of a gap
        ("derived", np.int32),
        ("direction", np.int8),
        ("is_category", np.bool_),
    ],
    align=True,
)
# Where each of a group's ranges starts. It ends where the next group's starts.
_RANGES = "column", "bundle", "link", "derived", "first"
# `origin` is the bundle whose stretch starts the tally.
GROUP = np.dtype([(name, np.int64) for name in (*_RANGES, "origin")])

_ROWS_AS_COSTLY_AS_A_BIN = 32  # over a whole tree, since most of its nodes are small
_BINS_AS_COSTLY_AS_A_COLUMN = 32
_CACHED_BUNDLES = 32
_TRANSPOSED_ROWS = 1 << 14


class Roles(NamedTuple):
    """What the user's columns are. Some have a *stand-in* for each output, among the columns."""

    directions: NDArray[np.int8]
    is_category: NDArray[np.bool_]
    stand_ins: dict[int, Longs]


class Entries(NamedTuple):
    """The stored cells of sparse columns: by column, and by row as places in a tally."""

    rows: Ints
    bins: Octets
    row_starts: Longs
    places: Ints


class Table(NamedTuple):
    columns: Records  # only those that can be split, group by group
    groups: Records
    n_members: int  # threads, which have equally many groups
    edges: Floats
    by_column: Octets  # the last line is room to lay out one sparse column
    by_row: Octets  # flat: a code for each row and bundle
    n_codes: Longs
    links: Ints  # pairs of places in a tally: a bundle's code, and a column's bin that it implies
    entries: Entries
    stand_ins: Records  # (output, column that has them)
    stand_in_places: Longs  # each such column's place in `columns`, and its bundle


def bin_table(
    parts: Sequence[Any],
    max_bins: int,
    min_rows: int,
    roles: Roles,
    n_members: int,
    n_threads: int = 1,
) -> Table:
    """The rows of the first part are fitted, and choose the bins. Those of a second follow them."""
    fitted, n_rows = parts[0], sum(part.shape[0] for part in parts)
    edges = find_edges(fitted, max_bins, n_threads)
    columns = _new_columns(edges, roles)
    dense, sparse = np.arange(len(columns)), np.arange(0)
    if not isinstance(fitted, np.ndarray):
        n_stored = np.bincount(fitted.indices, minlength=len(columns))
        is_sparse = n_stored < SPARSE_DENSITY * fitted.shape[0]
        dense, sparse = dense[~is_sparse], dense[is_sparse & (n_stored >= min_rows)]
    by_column = _new_lines(len(dense), n_rows)
    for part, at in zip(parts, (0, fitted.shape[0]), strict=False):
        bin_dense(part, dense, edges, by_column, at, n_threads)
    columns["line"][dense] = np.arange(len(dense))

    bins, n_bins = by_column[:-1, : fitted.shape[0]], columns["n_bins"][dense]
    varies = can_be_split(bins, n_bins)
    own_bins, changing = columns["n_bins"].copy(), []
    for index, own in roles.stand_ins.items():  # it needs a byte of its own, and room for them all
        varies[own] = varies[index] = False
        columns["n_bins"][index] = n_bins[index] = own_bins[own].max()
        changing.append(Bundle([index], bins[index], int(n_bins[index]) + 1, own[:0]))
    bundles = bundle_columns(bins, n_bins, np.flatnonzero(varies)) + changing
    stored = _bin_sparse(parts, sparse, edges, columns)
    # Every group would go through all the entries of sparse columns.
    n_turns = 1 if len(sparse) else max(1, -(-len(bundles) // (n_members * _CACHED_BUNDLES)))
    dealt = _deal(bundles, n_bins, bins.shape[1], n_members * n_turns)
    table = _arranged(
        columns, edges, by_column, bins, dealt, (sparse, stored), n_members, n_threads
    )
    stand_ins, places = _stand_ins(
        roles.stand_ins, columns, own_bins, table.columns["index"], table.groups
    )
    return table._replace(stand_ins=stand_ins, stand_in_places=places)


def can_be_split(bins: Octets, n_bins: Longs) -> NDArray[np.bool_]:
    varies = n_bins > 1
    varies[~varies] = bins[~varies].any(axis=1)  # one value, and gaps
    return varies


def bin_matrix(matrix: Floats, edges: Edges) -> Octets:
    """(column, row)"""
    bins, lines = np.empty(matrix.shape[::-1], np.uint8), np.arange(matrix.shape[1] + 1)
    cells, bounds = for_kernel(matrix.T, np.float64).ravel(), lines * len(matrix)
    bin_runs(cells, bounds, lines[:-1], edges, bounds, bins.ravel())
    return bins


def table_of_bins(batches: Sequence[Octets], edges: Edges, roles: Roles, usable: Longs) -> Table:
    """For one thread, where other rows have chosen the edges and the columns that are `usable`."""
    columns, n_rows = _new_columns(edges, roles), sum(own.shape[1] for own in batches)
    columns["line"], by_column = columns["index"], _new_lines(len(columns), n_rows)
    bins = np.concatenate(batches, axis=1, out=by_column[:-1, :n_rows])
    bundles = bundle_columns(bins, columns["n_bins"], usable)
    dealt = _deal(bundles, columns["n_bins"], bins.shape[1], 1)
    return _arranged(columns, edges, by_column, bins, dealt, (np.arange(0), None), 1, 1)


def _new_columns(edges: Edges, roles: Roles) -> Records:
    columns = np.zeros(len(roles.directions), COLUMN)
    columns["index"], columns["line"] = np.arange(len(columns)), SPARSE
    columns["first_edge"], columns["n_bins"] = edges.starts[:-1], np.diff(edges.starts)
    columns["direction"], columns["is_category"] = roles.directions, roles.is_category
    columns["derived"] = NOT_DERIVED
    return columns


def _new_lines(n_dense: int, n_rows: int) -> Octets:
    return np.zeros((n_dense + 1, -(-n_rows // WORD) * WORD), np.uint8)


def _arranged(
    columns: Records,
    edges: Edges,
    by_column: Octets,
    bins: Octets,
    dealt: list[list[Bundle]],
    sparse_bins: tuple[Longs, Any],
    n_members: int,
    n_threads: int,
) -> Table:
    """With no stand-ins. `bins` has the fitted rows. Notes each column's places in `columns`."""
    dense, (sparse, stored) = np.flatnonzero(columns["line"] != SPARSE), sparse_bins
    order, groups, links = _lay_out(dealt, len(dealt) > n_members, sparse, dense, bins, columns)
    bundles = [bundle for group in dealt for bundle in group]
    return Table(
        columns[order],
        groups,
        n_members,
        edges.values,
        by_column,
        _by_row(bundles, bins.shape[1], n_threads),
        np.array([bundle.n_codes for bundle in bundles], np.int64),
        links,
        _entries(stored, columns["tally"][sparse]),
        *_stand_ins({}, columns, columns["n_bins"], order, groups),
    )


def _stand_ins(
    stand_ins: dict[int, Longs], columns: Records, own_bins: Ints, order: Longs, groups: Records
) -> tuple[Records, Longs]:
    """Each stand-in's record, with the places in tally and histogram of the column it replaces."""
    indices = np.array(list(stand_ins), np.int64)
    by_output = np.column_stack(list(stand_ins.values())) if stand_ins else indices[None]
    records = np.ascontiguousarray(columns[by_output])
    records["n_bins"] = own_bins[by_output]
    records["tally"], records["first"] = columns["tally"][indices], columns["first"][indices]
    places = np.flatnonzero(np.isin(order, indices))
    places = places[np.argsort(order[places])][np.argsort(np.argsort(indices))]
    origins = groups["origin"][np.searchsorted(groups["column"], places, "right") - 1]
    return records, np.column_stack([places, origins + columns["tally"][indices] // STRIDE])


def _bin_sparse(parts: Sequence[Any], sparse: Longs, edges: Edges, columns: Records) -> Any:
    """A matrix of the sparse columns' bins. Notes in `columns` where each one's entries are."""
    if not len(sparse):
        return None
    stored = scipy.sparse.vstack(
        [scipy.sparse.csr_array(part[:, sparse]) for part in parts]
    ).tocsc()
    bounds, each = for_kernel(stored.indptr, np.int64), np.arange(len(sparse) + 1)
    bins, zero_bins = np.empty(stored.nnz, np.uint8), np.empty(len(sparse), np.uint8)
    bin_runs(for_kernel(stored.data, np.float64), bounds, sparse, edges, bounds, bins)
    bin_runs(np.zeros(len(sparse)), each, sparse, edges, each, zero_bins)
    columns["first_entry"][sparse], columns["n_entries"][sparse] = bounds[:-1], np.diff(bounds)
    columns["derived"][sparse], stored.data = zero_bins, bins
    return stored


def _entries(stored: Any, tallies: Longs) -> Entries:
    if stored is None:
        return Entries._make(
            np.empty(0, dtype) for dtype in (np.int32, np.uint8, np.int64, np.int32)
        )
    by_row = stored.tocsr()
    return Entries(
        for_kernel(stored.indices, np.int32),
        stored.data,
        for_kernel(by_row.indptr, np.int64),
        for_kernel(tallies[by_row.indices] + by_row.data, np.int32),
    )


def _deal(bundles: list[Bundle], n_bins: Longs, n_rows: int, n_groups: int) -> list[list[Bundle]]:
    """The costliest bundle first, each to the group that has least."""
    column_costs = (n_bins + _BINS_AS_COSTLY_AS_A_COLUMN).tolist()
    costs = [
        n_rows // _ROWS_AS_COSTLY_AS_A_BIN + sum(column_costs[line] for line in bundle.lines)
        for bundle in bundles
    ]
    dealt: list[list[Bundle]] = [[] for _ in range(n_groups)]
    loads = [(0, group) for group in range(n_groups)]  # a heap
    for place in np.argsort(costs, kind="stable")[::-1]:
        load, group = loads[0]
        dealt[group].append(bundles[place])
        heapq.heapreplace(loads, (load + costs[place], group))
    return dealt


def _lay_out(
    dealt: list[list[Bundle]],
    reuses_tally: bool,
    sparse: Longs,
    dense: Longs,
    bins: Octets,
    columns: Records,
) -> tuple[Longs, Records, Ints]:
    """The columns' order, the groups and the links. Notes each column's places in `columns`."""
    groups, order, links = np.zeros(len(dealt) + 1, GROUP), [], [np.empty((0, 2), np.int64)]
    n_columns = n_bundles = n_links = first = 0
    n_stretches = max(map(len, dealt)) if reuses_tally else sum(map(len, dealt))
    derived, sizes = STRIDE * n_stretches, columns["n_bins"] + 1
    for group, (bundles, own_sparse) in enumerate(
        zip(dealt, np.array_split(sparse, len(dealt)), strict=True)
    ):
        origin = n_bundles if reuses_tally else 0
        groups[group] = n_columns, n_bundles, n_links, derived, first, origin
        alone = dense[[bundle.lines[0] for bundle in bundles if len(bundle.lines) == 1]]
        bundled = dense[[line for own in bundles if len(own.lines) > 1 for line in own.lines]]
        indirect = np.concatenate([bundled, own_sparse])
        order.append(np.concatenate([alone, indirect]))
        columns["tally"][indirect], derived = _in_a_row(sizes[indirect], derived)
        columns["first"][order[-1]], first = _in_a_row(sizes[order[-1]], first)
        for start, bundle in enumerate(bundles, n_bundles - origin):
            if len(bundle.lines) == 1:
                columns["tally"][dense[bundle.lines[0]]] = STRIDE * start
            else:
                implied = bins[np.array(bundle.lines)[:, None], bundle.examples]
                links.append(_link(implied, STRIDE * start, dense[bundle.lines], columns))
                n_links += len(links[-1])
        n_columns, n_bundles = n_columns + len(order[-1]), n_bundles + len(bundles)
    groups[-1] = n_columns, n_bundles, n_links, derived, first, 0
    return np.concatenate(order), groups, np.concatenate(links).astype(np.int32)


def _in_a_row(sizes: Longs, start: int) -> tuple[Longs, int]:
    """Where stretches of these sizes start, and where the next group's may, clear of these."""
    ends = start + np.cumsum(sizes)
    return ends - sizes, start + (int(sizes.sum()) // WIDTH + 2) * WIDTH


def _link(implied: Octets, start: int, indices: Longs, columns: Records) -> Longs:
    """`implied` has the bin of each column under each code."""
    commonest = np.array([np.bincount(own).argmax() for own in implied])
    columns["derived"][indices] = commonest
    codes, members = np.nonzero(commonest != implied.T)
    targets = columns["tally"][indices[members]] + implied[members, codes]
    return np.column_stack([start + codes, targets])


def _by_row(bundles: list[Bundle], n_rows: int, n_threads: int) -> Octets:
    flat = np.empty(n_rows * len(bundles) + STRIP, np.uint8)
    by_row = flat[:-STRIP].reshape(n_rows, len(bundles))

    def transpose(start: int) -> None:
        rows = slice(start, start + _TRANSPOSED_ROWS)
        by_row[rows] = np.array([bundle.codes[rows] for bundle in bundles]).T

    run_all(transpose, range(0, n_rows if bundles else 0, _TRANSPOSED_ROWS), n_threads)
    return flat
