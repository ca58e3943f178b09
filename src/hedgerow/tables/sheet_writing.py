"""Writing a table as the one sheet of an xlsx workbook."""

import datetime as dt
import decimal
import io
import itertools
import math
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from typing import Any, BinaryIO

import polars as pl

from hedgerow.errors import HedgerowError

_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS, _SHEET_INTEGERS = 1_048_576, 16_384, 32_767, 10**15
_SHEET_FORMATS = {dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.date: "yyyy-mm-dd", dt.time: "hh:mm:ss"}


def write_workbook(names: list[str], batches: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    import xlsxwriter

    # After a failed write XlsxWriter leaves its zip open, to fail again when that is collected.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory() as folder:
        options = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        try:
            with xlsxwriter.Workbook(packed, options) as book:
                _fill_workbook(book, names, batches)
        except xlsxwriter.exceptions.FileCreateError as error:
            (cause,) = error.args
            traceback.clear_frames(cause.__traceback__)  # closes the zip while it still can
            place = f"in {tempfile.gettempdir()}. Set TMPDIR to another folder"
            raise OSError(cause.errno, f"{cause.strerror}, {place}") from None
    file.write(packed.getbuffer())


def _fill_workbook(book: Any, names: list[str], batches: Iterator[pl.DataFrame]) -> None:
    book.set_properties({"created": dt.datetime(2000, 1, 1)})  # one input gives one file
    sheet, n_rows = book.add_worksheet(), 0
    formats = {kind: book.add_format({"num_format": own}) for kind, own in _SHEET_FORMATS.items()}
    sheet.freeze_panes(1, 0)
    sheet.set_column(0, len(names) - 1, 18)
    for batch in itertools.chain([pl.DataFrame([names], orient="row")], batches):
        _check_fits_sheet(batch, n_rows)
        for row, values in enumerate(batch.iter_rows(), n_rows):
            for column, value in enumerate(values):
                _write_cell(sheet, row, column, value, formats)
        n_rows += len(batch)


def _check_fits_sheet(batch: pl.DataFrame, n_rows_above: int) -> None:
    longest = batch.select(pl.col(pl.String).str.len_chars().max())
    if n_rows_above + len(batch) > _SHEET_ROWS or batch.width > _SHEET_COLUMNS:
        limit = f"{_SHEET_ROWS:,} rows and {_SHEET_COLUMNS:,} columns"
    elif any((own.item() or 0) > _SHEET_CHARACTERS for own in longest.iter_columns()):
        limit = f"{_SHEET_CHARACTERS:,} characters in a cell"
    else:
        return
    raise HedgerowError(f"A sheet holds at most {limit}. Write CSV or Parquet instead.")


def _write_cell(sheet: Any, row: int, column: int, value: Any, formats: Mapping[type, Any]) -> None:
    """Text is always a string, as is any value that a sheet would change."""
    if isinstance(value, dt.timedelta):
        value = value.total_seconds()
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return
    if isinstance(value, bool):
        sheet.write_boolean(row, column, value)
    elif isinstance(value, int | float | decimal.Decimal) and abs(float(value)) < _SHEET_INTEGERS:
        sheet.write_number(row, column, value)
    elif (
        type(value) in formats
        and getattr(value, "year", 1901) > 1900
        and not getattr(value, "tzinfo", None)
    ):
        sheet.write_datetime(row, column, value, formats[type(value)])
    else:
        sheet.write_string(row, column, str(value))
