"""Writing a table in the format that its name implies."""

from pathlib import Path
from typing import BinaryIO

import polars as pl

from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.files import PathLike, whole_file

SEPARATORS = {".csv": ",", ".tsv": "\t"}
_SUFFIXES = (*SEPARATORS, ".parquet", ".jsonl")

_FORMULA = r"^\s*(=.|[-+@].*[\p{L}\d])"
_NUMBER = r"(?i)^\s*[-+]([$€£¥]?[\d.,]+(e[-+]?\d+)?\s?[%€]?|inf(inity)?)\s*$"


def table_format(path: PathLike) -> str:
    suffix = Path(path).suffix.lower()
    if suffix not in _SUFFIXES:
        raise HedgerowError(
            f"Cannot tell a format from the name {path}. End it in {', '.join(_SUFFIXES)}."
        )
    return suffix


def write_table(table: pl.DataFrame, path: PathLike) -> None:
    suffix = table_format(path)
    if suffix == ".jsonl":
        refuse_opaque(table)
    with whole_file(path) as file:
        if suffix == ".parquet":
            table.write_parquet(file)
        elif suffix == ".jsonl":
            table.write_ndjson(file)
        else:
            write_delimited(table, file, SEPARATORS[suffix])


def refuse_opaque(table: pl.DataFrame) -> None:
    for name, dtype in table.schema.items():
        if "Binary" in str(dtype) or dtype == pl.Object:
            raise HedgerowError(f'Text cannot hold column "{name}", of type {dtype}. Use Parquet.')


def write_delimited(table: pl.DataFrame, file: BinaryIO, separator: str = ",") -> None:
    """Text that a spreadsheet would run as a formula gets a leading apostrophe."""
    refuse_opaque(table)
    names, n_guarded = _guarded(pl.Series(table.columns))
    columns = []
    for name, column in zip(names, table.iter_columns(), strict=True):
        if column.dtype.is_nested():
            raise HedgerowError(
                f'CSV cannot hold column "{name}", of type {column.dtype}. Write Parquet instead.'
            )
        cells, count = column, 0
        if column.dtype in (pl.String, pl.Categorical, pl.Enum):
            cells, count = _guarded(column.cast(pl.String))
        elif column.dtype == pl.Duration:
            cells = column.dt.total_microseconds() / 1e6
        columns.append(cells.alias(name))
        n_guarded += count
    if n_guarded:
        notify(
            f"Put an apostrophe before {counted(n_guarded, 'cell')} that a spreadsheet "
            "would run as a formula."
        )
    pl.DataFrame(columns).write_csv(file, separator=separator)


def _guarded(text: pl.Series) -> tuple[pl.Series, int]:
    is_formula = (text.str.contains(f"(?s){_FORMULA}") & ~text.str.contains(_NUMBER)).fill_null(
        False
    )
    count = int(is_formula.sum())
    return (("'" + text).zip_with(is_formula, text) if count else text), count
