"""Rows with the values of *flat* columns, which in a sample are almost all empty or all alike.

Without them such a column would have no type, or no bins, however much it tells.
"""

import functools

import numpy as np
import polars as pl

from hedgerow.distributed.cluster import Cluster
from hedgerow.distributed.lockers import cancellation_check
from hedgerow.distributed.pieces import Piece, Pieces
from hedgerow.distributed.sampling import Drawn, chances
from hedgerow.engine.arrays import Longs
from hedgerow.tables.parsing.typed_column import as_text
from hedgerow.tables.values import GAP_WORDS

_FEW_OTHERS = 10  # so few may all be held out of a fit
_MOST_FOR_A_COLUMN = 50

Usual = dict[str, pl.Series]  # each flat column's one cell
Found = dict[str, Longs]  # and the numbers of rows that have another


def draw_rare_rows(
    cluster: Cluster, table: Pieces, sample: Drawn, names: list[str], seed: int
) -> Drawn | None:
    """Only the flat ones of the named columns are read, unless something is found in them."""
    if not (usual := _flat_columns(sample.cells, names)):
        return None
    most = int(np.clip(len(sample.numbers) // len(usual), 1, _MOST_FOR_A_COLUMN))
    tasks = table.of_columns(usual).tasks("rare", functools.partial(_find, usual, most, seed))
    found: Found = cluster.merged(tasks, functools.partial(_merged, most, seed))
    if not len(numbers := np.unique(np.concatenate(list(found.values())))):
        return None
    holders = [own for own in table.pieces if _has_any(own.rows, numbers)]
    tasks = Pieces(table.source, table.empty, holders).tasks(
        "fetch", functools.partial(_fetch, numbers)
    )
    rare: Drawn = cluster.merged(tasks, Drawn.plus)
    return rare


def _flat_columns(cells: pl.DataFrame, names: list[str]) -> Usual:
    usual = {}
    for name in names:
        if (own := cells.get_column(name).alias("")).dtype.is_nested():
            continue
        commonest = _with_gaps(own.head(2 * _FEW_OTHERS)).mode().head(1)
        if _differ(own, commonest).sum() < _FEW_OTHERS:
            usual[name] = commonest
    return usual


def _with_gaps(cells: pl.Series) -> pl.Series:
    """Every way of writing a gap is the same value."""
    if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
        words = cells.cast(pl.String).str.strip_chars().str.to_lowercase()
        return words.set(words.is_in(list(GAP_WORDS)).fill_null(False), None)
    return cells.fill_nan(None) if cells.dtype.is_float() else cells


def _differ(cells: pl.Series, usual: pl.Series) -> pl.Series:
    if cells.dtype != usual.dtype:  # as in the partitions of a Dask frame
        cells, usual = as_text(cells), as_text(usual)
    return _with_gaps(cells).ne_missing(usual)


def _find(usual: Usual, most: int, seed: int, piece: Piece) -> Found:
    check, found = cancellation_check(), dict.fromkeys(usual, np.empty(0, np.int64))
    for cells, lines in piece.batches():
        check()
        rows = {
            name: lines[0] + np.flatnonzero(_differ(cells.get_column(name).alias(""), own))
            for name, own in usual.items()
        }
        found = _merged(most, seed, found, rows)
    return found


def _merged(most: int, seed: int, one: Found, other: Found) -> Found:
    """The luckiest, so that the choice does not depend on how the table is cut."""
    both = {name: np.append(own, other[name]) for name, own in one.items()}
    return {name: own[np.argsort(chances(own, seed))[:most]] for name, own in both.items()}


def _has_any(rows: range, numbers: Longs) -> bool:
    return bool(((rows.start <= numbers) & (numbers < rows.stop)).any())


def _fetch(numbers: Longs, piece: Piece) -> Drawn:
    check, parts = cancellation_check(), []
    for batch in piece.batches():
        check()
        whole = Drawn.of(batch)
        parts.append(whole.where(np.isin(whole.numbers, numbers)))
    return functools.reduce(Drawn.plus, parts)
