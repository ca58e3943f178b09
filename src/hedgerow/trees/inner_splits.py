"""Holding rows out of a fit, so that they are as new to it as later rows will be."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs, Words
from hedgerow.engine.randomness import GOLDEN_RATIO
from hedgerow.tables.schema import Matrix
from hedgerow.trees.training_data import TrainingData

NEVER_HELD = -1
_BY_CHANCE = 0.01  # of a repeat, if the columns were independent


def holders(data: TrainingData, share: float, seed: int) -> Longs:
    """For each row, the split that holds it out. Each takes this share of every class.

    Copies of a row stay together, and the only row of a class is in every fit.
    """
    originals = original_rows(data)
    order = np.flatnonzero(originals == np.arange(data.n_rows))
    order = np.random.default_rng([seed, len(order)]).permutation(order)
    classes = data.targets if data.labels.outcome.classes else np.zeros(data.n_rows, np.uint8)
    order = order[np.argsort(classes[order], kind="stable")]
    counts = np.bincount(classes[order])
    sizes, holder = counts[classes[order]], np.empty(data.n_rows, np.int64)
    places = np.arange(len(order)) - np.repeat(np.cumsum(counts) - counts, counts)
    holder[order] = np.where(sizes > 1, (places + 0.5) / sizes // share, NEVER_HELD)
    return holder[originals]


def original_rows(data: TrainingData) -> Longs:
    """For each row, the first of which it is a copy, or else itself.

    Rows are copies if all those with their cells share one target, and chance would not repeat
    those cells. In a table of a few coarse columns, equal rows are separate observations.
    """
    _, firsts, kinds, counts = np.unique(
        _row_hashes(data.matrix), return_index=True, return_inverse=True, return_counts=True
    )
    rows = np.arange(data.n_rows)
    is_copied = (counts > 1) & ~np.bincount(
        kinds, data.targets != data.targets[firsts[kinds]]
    ).astype(bool)
    if is_copied.any():
        is_copied[is_copied] = are_distinctive(data.matrix, firsts[is_copied], data.n_rows)
    return np.where(is_copied[kinds], firsts[kinds], rows)


def are_distinctive(matrix: Matrix, rows: Longs, n_rows: int) -> NDArray[np.bool_]:
    """Whether chance would hardly repeat their cells, in a table of `n_rows` like these."""
    return np.asarray(_log_chances(matrix, rows) + np.log(n_rows) < np.log(_BY_CHANCE))


def _hashes(cells: Floats, columns: Longs) -> Words:
    bits = cells.astype(np.float64).view(np.uint64)
    words = (bits ^ bits >> np.uint64(32)) * (GOLDEN_RATIO * (2 * columns.astype(np.uint64) + 1))
    return np.asarray((words ^ words >> np.uint64(29)) * GOLDEN_RATIO)


def _row_hashes(matrix: Matrix) -> Words:
    totals = np.zeros(matrix.shape[0], np.uint64)
    for owners, hashes in _stored_cells(matrix):
        np.add.at(totals, owners, hashes)
    return totals


def _log_chances(matrix: Matrix, rows: Longs) -> Floats:
    """Of each row's cells but zeros and the rarest, which may be a name that implies the others."""
    totals, rarest = np.zeros((2, matrix.shape[0]))
    for owners, hashes in _stored_cells(matrix):
        _, kinds, counts = np.unique(hashes, return_inverse=True, return_counts=True)
        logs = np.log(counts / matrix.shape[0])[kinds]
        np.add.at(totals, owners, logs)
        np.minimum.at(rarest, owners, logs)
    return np.asarray((totals - rarest)[rows])


def _stored_cells(matrix: Matrix) -> Iterator[tuple[Longs, Words]]:
    """The rows and hashes of the cells that are not zero, in batches of whole columns."""
    if isinstance(matrix, np.ndarray):
        for column, cells in enumerate(matrix.T):
            rows = np.flatnonzero(cells)
            yield rows, _hashes(cells[rows], np.array([column]))
    else:
        entries = matrix.tocoo()
        is_stored = entries.data != 0
        yield entries.row[is_stored], _hashes(entries.data[is_stored], entries.col[is_stored])
