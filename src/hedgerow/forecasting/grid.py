"""Placing a table's rows by series and period."""

from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.forecasting.calendar import (
    Calendar,
    floored,
)
from hedgerow.tables.parsing.typed_column import as_text


class SeriesGrid:
    def __init__(self, calendar: Calendar, labels: pl.DataFrame, frequency: str | None) -> None:
        self.calendar, self.labels, self._floors = calendar, labels, bool(frequency)
        self.keys = labels.unique().sort(pl.all()) if labels.width else labels
        self.first, self.shape = 0, (0, 0)

    def place(self, times: pl.Series, labels: pl.DataFrame) -> tuple[Longs, Longs]:
        """Each row's series, or -1, and its period. Rows without labels are of every series."""
        periods = self.calendar.periods(floored(times, self.calendar) if self._floors else times)
        if not labels.width:
            return np.zeros(len(times), np.int64), periods
        numbers = {own: at for at, own in enumerate(_texts(self.keys))}
        return np.array([numbers.get(own, -1) for own in _texts(labels)], np.int64), periods

    def cells(self, owners: Longs, periods: Longs) -> Longs:
        """With -1 for a row outside the grid."""
        periods = periods - self.first
        is_inside = (owners >= 0) & (periods >= 0) & (periods < self.shape[1])
        return np.where(is_inside, owners * self.shape[1] + periods, -1)

    def spread(self, places: Longs, cells: Floats, are_summed: bool = False) -> Floats:
        is_used, size = (places >= 0) & np.isfinite(cells), self.shape[0] * self.shape[1]
        counts = np.bincount(places[is_used], minlength=size)
        sums = np.bincount(places[is_used], cells[is_used], size)
        values = (sums / np.where(counts > 0, 1 if are_summed else counts, np.nan)).reshape(
            self.shape
        )
        if are_summed:  # a period with no rows, after a series' first, has a sum of 0
            has_begun = np.logical_or.accumulate(~np.isnan(values), axis=1)
            has_begun[:, (places[is_used] % self.shape[1]).max() + 1 :] = False
            has_begun.flat[places[places >= 0]] = False  # a blank is unknown
            values[has_begun & np.isnan(values)] = 0
        return values


def _texts(labels: pl.DataFrame) -> Any:
    return zip(*(as_text(own).to_list() for own in labels.iter_columns()), strict=True)
