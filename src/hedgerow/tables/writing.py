"""Writing a table, a batch at a time, in the format that its name implies."""

import contextlib
import datetime as dt
import decimal
import io
import itertools
import math
import os
import re
import tempfile
import traceback
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.files import PathLike, check_outputs, whole_file
from hedgerow.tables.frames import nameless_columns
from hedgerow.tables.values import NUMBER_PARTS

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*SEPARATORS, ".parquet", ".jsonl", ".xlsx")

_FORMULA = r"(?s)^\s*(=.|[-+@].*[\p{L}\d])"
_HARMLESS = rf"{NUMBER_PARTS}|^[-+](inf(inity)?|\d+:[\d:.]+)$"
_SHEET_ROWS, _SHEET_COLUMNS, _SHEET_CHARACTERS, _SHEET_INTEGERS = 1_048_576, 16_384, 32_767, 10**15
_SHEET_FORMATS = {dt.datetime: "yyyy-mm-dd hh:mm:ss", dt.date: "yyyy-mm-dd", dt.time: "hh:mm:ss"}


def table_format(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in SUFFIXES:
        raise HedgerowError(
            f"Cannot tell a format from the name {path}. End it in {', '.join(SUFFIXES)}."
        )
    return suffix


def check_table_outputs(out: PathLike | None, others: list[PathLike | None], *inputs: Any) -> None:
    check_outputs([out, *others], *inputs)
    if out is not None:
        table_format(out)


def write_table(
    table: pl.DataFrame, out: PathLike, header: Mapping[str, str] | None = None
) -> None:
    with whole_file(out) as file:
        write_batches(iter([table]), file, table_format(out), header or {})


@contextlib.contextmanager
def _with_error_numbers() -> Iterator[None]:
    """polars puts the system's error number in its message, so a closed pipe is no longer one."""
    try:
        yield
    except OSError as error:
        if not (number := re.search(r"\(os error (\d+)\)$", str(error))) or os.name != "posix":
            raise
        raise OSError(int(number[1]), os.strerror(int(number[1]))) from error


@_with_error_numbers()
def write_batches(
    batches: Iterator[pl.DataFrame], file: BinaryIO, form: str, header: Mapping[str, str]
) -> None:
    """`form` is a suffix, or ".json" for one array. `header` renames columns in delimited text."""
    first = next(batches)
    for name, dtype in first.schema.items():
        is_opaque = "Binary" in str(dtype) and form != ".parquet"
        if (
            is_opaque
            or dtype == pl.Object
            or (dtype.is_nested() and form in (*SEPARATORS, ".xlsx"))
        ):
            raise HedgerowError(
                f'{form[1:].upper()} cannot hold column "{name}", of type {dtype}. '
                "Write Parquet, or leave the column out."
            )
    batches = itertools.chain([first], batches)
    if form in SEPARATORS:
        _write_delimited(
            [header.get(own, own) for own in first.columns], batches, file, SEPARATORS[form]
        )
    elif form == ".parquet":
        _write_parquet(first.clear(), batches, file)
    elif form == ".xlsx":
        _write_workbook(first.columns, batches, file)
    elif form == ".jsonl":
        for batch in batches:
            batch.write_ndjson(file)
    else:
        file.write(b"[")
        for number, batch in enumerate(filter(len, batches)):
            file.write(b"," * bool(number) + batch.write_json()[1:-1].encode())
        file.write(b"]\n")


def _write_delimited(
    names: list[str], batches: Iterator[pl.DataFrame], file: BinaryIO, separator: str
) -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    header = pl.DataFrame([[name or None for name in names]], orient="row")
    n_guarded = 0
    for batch in itertools.chain([header], batches):
        columns, counts = zip(*(_guarded(own) for _, own in nameless_columns(batch)), strict=True)
        pl.DataFrame({str(at): own for at, own in enumerate(columns)}).write_csv(
            file, separator=separator, include_header=False
        )
        n_guarded += sum(counts)
    if n_guarded:
        notify(
            f"Put an apostrophe before {counted(n_guarded, 'cell')} that a spreadsheet "
            "would run as a formula."
        )


def _guarded(column: pl.Series) -> tuple[pl.Series, int]:
    if column.dtype == pl.Duration:
        return column.dt.total_microseconds() / 1e6, 0
    if column.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return column, 0
    text = column.cast(pl.String)
    rows = text.str.contains(_FORMULA).arg_true()
    plain = text.gather(rows).str.normalize("NFKC").str.strip_chars().str.to_lowercase()
    rows = rows.filter(~plain.str.contains(_HARMLESS))
    return (text.scatter(rows, "'" + text.gather(rows)) if len(rows) else text), len(rows)


def _write_parquet(empty: pl.DataFrame, batches: Iterator[pl.DataFrame], file: BinaryIO) -> None:
    import pyarrow.parquet

    with pyarrow.parquet.ParquetWriter(file, empty.to_arrow().schema, compression="zstd") as writer:
        for batch in batches:
            writer.write_table(batch.to_arrow())


def _write_workbook(names: list[str], batches: Iterator[pl.DataFrame], file: BinaryIO) -> None:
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
