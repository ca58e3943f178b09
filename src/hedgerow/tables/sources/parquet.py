"""A Parquet file, or a folder of parts."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import polars as pl

from hedgerow.errors import HedgerowError, listed
from hedgerow.tables.sources.source import Batch, Source

_BATCH_CELLS = 2_000_000


def read_parquet(file: Path | bytes, source: Source) -> Iterator[Batch]:
    return _read_parts([(source.name, file)], source)


def read_parquet_folder(folder: Path, source: Source) -> Iterator[Batch]:
    """Spark and its kin also leave marks and checksums, whose names start with `_` or `.`."""
    files = [
        path
        for path in sorted(folder.rglob("*"), key=_natural_order)
        if path.is_file() and not any(own[0] in "._" for own in path.relative_to(folder).parts)
    ]
    parts = [path for path in files if path.suffix.lower() in (".parquet", ".pq", ".parq", "")]
    if not parts:
        raise HedgerowError(f"The folder {folder} has no Parquet files. Name one file in it.")
    if others := sorted(path.name for path in set(files) - set(parts)):
        source.notices.append(f"Left out files in {folder} that are not Parquet: {listed(others)}.")
    return _read_parts([(str(path), path) for path in parts], source, folder)


def _natural_order(path: Path) -> list[str]:
    """part-2 comes before part-10."""
    return [
        piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(path))
    ]


def _read_parts(
    parts: Sequence[tuple[str, Path | bytes]], source: Source, folder: Path | None = None
) -> Iterator[Batch]:
    source.format, source.n_rows = "Parquet", 0
    empties = []
    for name, part in parts:
        with _opened(name, part) as file:
            source.check_width(len(file.schema_arrow.names))
            str(file.schema)  # a name that is not UTF-8 raises here, where polars would panic
            source.n_rows += file.metadata.num_rows
            empties.append(_frame(file.schema_arrow.empty_table(), part, folder))
            if differing := set(empties[0].columns) ^ set(empties[-1].columns):
                raise HedgerowError(
                    f"{name} and {parts[0][0]} differ in column {listed(sorted(differing))}. "
                    "The parts of a table must have the same columns."
                )
    with _reading(source.name):
        empty = pl.concat(empties, how="diagonal_relaxed")
    if not empty.width:
        raise HedgerowError(f"{source.name} has no columns.")
    n_read = 0
    for name, part in parts:
        with _opened(name, part) as file:
            for rows in file.iter_batches(max(1000, _BATCH_CELLS // empty.width)):
                cells = _frame(rows, part, folder)
                if cells.schema != empty.schema:
                    cells = pl.concat([empty, cells], how="diagonal_relaxed")
                batch = Batch(cells, range(n_read + 1, n_read + len(cells) + 1))
                source.check_cells(batch)
                n_read += len(cells)
                source.share_read = n_read / max(n_read, source.n_rows, 1)
                yield batch
    if not n_read:
        yield Batch(empty, range(0))


def _frame(rows: Any, part: Path | bytes, folder: Path | None) -> pl.DataFrame:
    """With a column for each folder above the part that is named `column=value`."""
    rows.validate(full=True)
    cells = pl.DataFrame(rows)
    if folder and isinstance(part, Path):
        for name, is_key, text in (
            own.partition("=") for own in part.relative_to(folder).parts[:-1]
        ):
            if is_key and name not in cells.schema:
                value = None if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)
                is_whole = re.fullmatch(r"0|-?[1-9]\d{0,14}", text)
                cells = cells.with_columns(
                    pl.repeat(int(text) if is_whole else value, len(cells)).alias(name)
                )
    return cells


@contextlib.contextmanager
def _opened(name: str, part: Path | bytes) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet

    with (
        _reading(name),
        pa.BufferReader(part) if isinstance(part, bytes) else pa.OSFile(str(part)) as content,
    ):
        yield pyarrow.parquet.ParquetFile(content, pre_buffer=False, buffer_size=1 << 16)


@contextlib.contextmanager
def _reading(name: str) -> Iterator[None]:
    import pyarrow as pa

    try:
        yield
    except (
        pa.ArrowException,
        pl.exceptions.PolarsError,
        pl.exceptions.PanicException,
        OSError,
        UnicodeError,
    ) as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".")
        raise HedgerowError(f"Cannot read {name} as Parquet: {cause}. Save it again.") from error
