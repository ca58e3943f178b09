"""Writing a table, a batch at a time, in the format that its name implies."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, BinaryIO

import polars as pl

from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.files import PathLike, check_outputs, whole_file
from hedgerow.tables.frames import nameless_columns
from hedgerow.tables.sheet_writing import write_workbook
from hedgerow.tables.values import NUMBER_PARTS
from hedgerow.threads import in_order

SEPARATORS = {".csv": ",", ".tsv": "\t"}
SUFFIXES = (*SEPARATORS, ".parquet", ".jsonl", ".xlsx")

_FORMULA = r"(?s)^\s*(=.|[-+@].*[\p{L}\d])"
_HARMLESS = rf"{NUMBER_PARTS}|^[-+](inf(inity)?|\d+:[\d:.]+)$"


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
        write_workbook(first.columns, batches, file)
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
    header, n_guarded = _guarded(pl.Series([name or None for name in names], dtype=pl.String))
    header.to_frame().transpose().write_csv(file, separator=separator, include_header=False)
    for batch in batches:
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
        # On one other thread, while this one makes the next batches.
        list(in_order(writer.write_table, (batch.to_arrow() for batch in batches), 1))
