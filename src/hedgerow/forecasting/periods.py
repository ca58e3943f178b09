"""Periods as people write them, such as 2024-Q1 and 202401, as the dates that they start on."""

from dataclasses import replace

import polars as pl

from hedgerow.tables.parsing.dates import SERIAL_OF_1970
from hedgerow.tables.parsing.typed_column import as_text
from hedgerow.tables.reading import Table

_YEAR = r"(?<year>(?:18|19|20|21)\d\d)"
_QUARTERS = (rf"^{_YEAR}[-/ ]?q(?<part>[1-4])$", rf"^q(?<part>[1-4])[-/ ]?{_YEAR}$")
_MONTHS = (rf"^{_YEAR}-?m(?<part>0?[1-9]|1[0-2])$", rf"^{_YEAR}(?<part>0[1-9]|1[0-2])$")
_WEEKS = rf"^{_YEAR}[- ]?w(?<part>\d\d?)$"
_LEAST_FILLED = 0.8


def with_period_starts(table: Table, time: str) -> Table:
    if time in table.source.options.types or (starts := _period_starts(table.cells[time])) is None:
        return table
    cells = table.cells.clone()
    return replace(
        table, cells=cells.replace_column(cells.get_column_index(time), starts.alias(time))
    )


def _period_starts(cells: pl.Series) -> pl.Series | None:
    """None unless every cell has one such spelling."""
    if not (cells.dtype == pl.String or cells.dtype.is_numeric()) or not cells.count():
        return None
    texts = as_text(cells.alias("")).str.strip_chars().str.to_lowercase().replace("", None)
    for pattern in (*_QUARTERS, *_MONTHS, _WEEKS):
        if texts.str.contains(pattern).all():
            year, part = texts.str.extract_groups(pattern).struct.unnest()["year", "part"]
            if pattern == _WEEKS:
                return (year + "-" + part + "-1").str.to_date("%G-%V-%u", strict=False)
            month = part.cast(pl.Int64) if pattern in _MONTHS else 3 * part.cast(pl.Int64) - 2
            return pl.select(pl.date(pl.lit(year.cast(pl.Int64)), pl.lit(month), 1)).to_series()
    if texts.str.contains(rf"^{_YEAR}\d{{4}}$").all():
        return _if_all(texts.str.to_date("%Y%m%d", strict=False), texts)
    if "date" in cells.name.lower() and texts.str.contains(r"^[2-6]\d{4}$").all():
        return (texts.cast(pl.Int32) - SERIAL_OF_1970).cast(pl.Date)  # a spreadsheet's days
    if texts.str.contains(r"^[a-z]{3}-\d\d$").all():  # Jan-19 is a month if the months run on
        months = _if_all(("1-" + texts).str.to_date("%d-%b-%y", strict=False), texts)
        if months is not None:
            numbers = (12 * months.dt.year() + months.dt.month()).drop_nulls().unique().sort()
            return months if len(numbers) > _LEAST_FILLED * (numbers[-1] - numbers[0]) else None
    return None


def _if_all(dates: pl.Series, texts: pl.Series) -> pl.Series | None:
    return dates if dates.count() == texts.count() else None
