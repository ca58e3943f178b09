"""An ordinary table's cells as items, where each row is a basket."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Longs
from hedgerow.errors import listed, notify
from hedgerow.report.words import cell_text
from hedgerow.tables.frames import polars_cells
from hedgerow.tables.parsing.small_types import TRUTH_MEANINGS
from hedgerow.tables.parsing.typed_column import TypedColumn, as_text
from hedgerow.tables.reading import Table
from hedgerow.tables.schema import Column

_FEW_VALUES, _N_RANGES = 10, 4


def table_items(table: Table, ignored: set[str]) -> tuple[Longs, pl.Series, str]:
    """Each item's row and its name, and how the table was taken, in words."""
    typed = table.typed(ignored)
    notices = table.notices(typed)
    unfit = [own.name for own in typed if own.type in ("identifier", "text", "other")]
    if unfit:
        notices.append(f"Left out {listed(unfit)}: identifiers and free text make no items.")
    for notice in notices:
        notify(notice)
    typed = [own for own in typed if own.name not in unfit and own.type != "empty"]
    marks = [_marks(own) for own in typed]
    if all(own is not None for own in marks):
        reading = "a table with a column for each item"
        columns: Iterator[pl.Series] = (
            pl.Series([None, own.name]).gather(is_bought.astype(np.uint8))
            for own, is_bought in zip(typed, marks, strict=True)
            if is_bought is not None
        )
    else:
        reading = "a table, with each column's value as an item"
        columns = (f"{own.name}=" + _values(own) for own in typed)
    parts = [(own.is_not_null().arg_true().to_numpy(), own.drop_nulls()) for own in columns]
    owners = np.concatenate([np.zeros(0, np.int64), *(own for own, _ in parts)])
    labels = pl.concat([pl.Series(dtype=pl.String), *(own for _, own in parts)])
    return owners, labels, reading


def _marks(column: TypedColumn) -> Any:
    """Whether each row has the item, if the column says no more than that."""
    values = column.values.alias("")
    if len(distinct := values.drop_nulls().unique()) > 3:
        return None
    words = as_text(distinct).str.to_lowercase()
    meanings = TRUTH_MEANINGS | {"x": True, "?": False}
    if not set(words) <= (meanings.keys() - {"y", "n", "yes", "no"}):
        return None
    present = distinct.filter([meanings[own] for own in words])
    return values.is_in(present.implode()).fill_null(False).to_numpy()


def _values(column: TypedColumn) -> pl.Series:
    """Many numbers become a few ranges of about equal counts."""
    values = column.values.alias("")
    if column.type in ("category", "code") or values.n_unique() <= _FEW_VALUES:
        return as_text(values)
    kind, cells, *_ = polars_cells(values)
    is_known, own = ~np.isnan(cells), Column(column.name, kind or "number")
    known = np.sort(cells[is_known]).astype(float)
    highs = np.unique(known[np.arange(1, _N_RANGES + 1) * len(known) // _N_RANGES - 1])
    lows = known[np.append(0, np.searchsorted(known, highs[:-1], "right"))]
    ranges = [
        " to ".join(dict.fromkeys(cell_text(own, end) for end in ends))
        for ends in zip(lows.tolist(), highs.tolist(), strict=True)
    ]
    return pl.Series([*ranges, None]).gather(np.searchsorted(highs, cells))
