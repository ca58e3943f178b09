"""Cells that are no gaps, and yet could not be read as their column's type."""

from collections.abc import Callable

import polars as pl

from hedgerow.errors import listed
from hedgerow.tables.parsing.cells import odd_cells

Place = Callable[[int], str]  # from a row to words such as "line 31"

SOME, RARE = 0.1, 0.02  # shares of a column
FEW_WORDS = 3

_FEWEST_MARKED, _MOST_MARKERS = 3, 20


class Strays:
    def __init__(self, cells: pl.Series, values: pl.Series) -> None:
        self._cells, self.texts, self.n_rows = cells, cells.clear(), 0
        self.markers: tuple[str, ...] = ()  # those that recur, such as "unknown"
        if values.null_count() > cells.null_count():
            odd = odd_cells(cells, values.is_null()).drop_nulls("plain")
            self.texts, self.n_rows = odd["text"], int(odd["count"].sum())
            recurring = odd.filter(pl.col("count") >= _FEWEST_MARKED)
            ranked = recurring.sort("count", "text", descending=True)
            self.markers = tuple(ranked["text"][:_MOST_MARKERS])
        self.share = self.n_rows / max(1, self.n_rows + values.count())

    def first(self, place: Place) -> str:
        row = self._cells.is_in(self.texts.implode()).arg_true()[0]
        return f"{listed([self._cells[row][:60]])} in {place(row)}"
