"""Reading a CSV or Parquet file."""

import collections
import csv
import io
from pathlib import Path

import polars as pl

from hedgerow.errors import HedgerowError, counted, listed, notify
from hedgerow.files import PathLike
from hedgerow.tables.text_types import typed_column

_PARQUET_MAGIC = b"PAR1"
_ENCODINGS = ("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252")
_SEPARATORS = (",", ";", "\t", "|")
_TOTALS_LABEL = r"(?i)^\s*((grand )?totals?|sum):?\s*$"
_SAMPLE_CHARACTERS = 20_000


class TextCells(pl.DataFrame):
    """A text file's cells as they were written, before any is given a type."""


def read_table(path: PathLike) -> pl.DataFrame:
    """A CSV or Parquet file as a typed frame. A CSV column's type comes from all its values."""
    return with_types(read_cells(path))


def with_types(table: pl.DataFrame, leave_out: frozenset[str] = frozenset()) -> pl.DataFrame:
    columns = [column for column in table.iter_columns() if column.name not in leave_out]
    return pl.DataFrame(
        list(map(typed_column, columns)) if isinstance(table, TextCells) else columns
    )


def read_cells(path: PathLike) -> pl.DataFrame:
    try:
        content = Path(path).read_bytes()
    except OSError as error:
        raise HedgerowError(f"Cannot open {path}: {error.strerror}. Check the path.") from error
    try:
        if content.startswith(_PARQUET_MAGIC):
            table = pl.read_parquet(content)
        else:
            table = _read_delimited(path, _decode(path, content))
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).splitlines()[0]
        raise HedgerowError(
            f"Cannot read {path}: {cause}. Save it again as CSV or Parquet."
        ) from error
    return table


def _decode(path: PathLike, content: bytes) -> str:
    import chardet

    guess = chardet.detect(content, max_bytes=len(content) + 1, include_encodings=_ENCODINGS)
    if guess["encoding"] is None:
        raise HedgerowError(f"{path} is neither text nor Parquet. Save it as CSV or Parquet.")
    try:
        return content.decode(guess["encoding"])
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise HedgerowError(f"Line {line:,} of {path} is not text. Save it as UTF-8.") from error


def _read_delimited(path: PathLike, text: str) -> TextCells:
    import clevercsv

    text = text.strip("\r\n")
    if not text.strip():
        raise HedgerowError(
            f"{path} is empty. It needs a header line, and then a line for each row."
        )
    if "\0" in text:
        line = text.count("\n", 0, text.index("\0")) + 1
        raise HedgerowError(f"Line {line:,} of {path} has a NUL character. Remove it.")
    dialect = clevercsv.Sniffer().detect(text[:_SAMPLE_CHARACTERS], _SEPARATORS)
    separator = dialect.delimiter if dialect and dialect.delimiter else ","
    try:
        lines = pl.read_csv(
            text.encode(),
            separator=separator,
            has_header=False,
            infer_schema=False,
            eol_char="\n" if "\n" in text else "\r",
        )
    except pl.exceptions.PolarsError:
        _check_lines(path, text, separator, strict=True)
        raise
    names = [(name or "").strip() for name in lines.row(0)]
    rows = lines.slice(1)
    if rows.width > 1:
        is_empty = rows.select(pl.all_horizontal(pl.all().fill_null("").str.strip_chars() == ""))
        if n_empty := int(is_empty.to_series().sum()):
            notify(f"Left out {counted(n_empty, 'empty row')} of {path}.")
            rows = rows.filter(~is_empty.to_series())
    if _ends_in_totals(rows):
        notify(f"Left out the last row of {path}, which holds totals.")
        rows = rows.head(-1)
    columns = _named_columns(path, names, rows)
    if columns and columns[-1].has_nulls():  # polars fills a short line with nulls
        _check_lines(path, text, separator, strict=False)
    return TextCells(columns)


def _ends_in_totals(rows: pl.DataFrame) -> bool:
    is_label = rows.to_series().str.contains(_TOTALS_LABEL)
    return is_label.sum() == 1 and bool(is_label[-1])


def _named_columns(path: PathLike, names: list[str], rows: pl.DataFrame) -> list[pl.Series]:
    if repeated := [
        name for name, count in collections.Counter(names).items() if name and count > 1
    ]:
        raise HedgerowError(
            f"More than one column of {path} is named {listed(repeated)}. Rename one."
        )
    columns = []
    for position, (name, column) in enumerate(zip(names, rows.iter_columns(), strict=True)):
        is_empty = column.null_count() == len(column)
        if position and not name and not is_empty:
            raise HedgerowError(
                f"Column {position + 1} of {path} has no name. The first line must name every "
                "column: remove any title above the header."
            )
        if name or not is_empty:  # pandas and R leave the name of their row labels blank
            columns.append(column.alias(name))
    return columns


def _check_lines(path: PathLike, text: str, separator: str, strict: bool) -> None:
    """Name a line with too many or too few cells, which polars does not do."""
    csv.field_size_limit(max(csv.field_size_limit(), min(len(text), 2**31 - 1)))
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=separator, strict=strict)
    try:
        header = next(reader)
        n_named = max((at + 1 for at, name in enumerate(header) if name.strip()), default=0)
        for cells in reader:
            if any(map(str.strip, cells)) and not n_named <= len(cells) <= len(header):
                raise HedgerowError(
                    f"Line {reader.line_num:,} of {path} has {counted(len(cells), 'cell')}, and "
                    f"the first line has {len(header)}. Correct or remove that line, or any "
                    "title above the header."
                )
    except csv.Error as error:
        raise HedgerowError(
            f"Line {reader.line_num:,} of {path} is not valid CSV: {error}. Check its quotes."
        ) from error
