"""A Parquet file, or a folder of parts."""

import contextlib
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote

import polars as pl

from hedgerow.errors import HedgerowError, listed
from hedgerow.tables.sources.source import Batch, Source

_BATCH_CELLS = 2_000_000


class Part(NamedTuple):
    name: str
    file: Path | bytes
    folder: Path | None = None


def read_parquet(file: Path | bytes, source: Source) -> Iterator[Batch]:
    return _read_parts([Part(source.name, file)], source)


def read_parquet_folder(folder: Path, source: Source) -> Iterator[Batch]:
    return _read_parts(list_parts(folder, source), source)


def list_parts(folder: Path, source: Source) -> list[Part]:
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
    return [Part(str(path), path, folder) for path in parts]


def _natural_order(path: Path) -> list[str]:
    """part-2 comes before part-10."""
    return [
        piece.zfill(20) if piece.isdigit() else piece for piece in re.split(r"(\d+)", str(path))
    ]


def _read_parts(parts: Sequence[Part], source: Source) -> Iterator[Batch]:
    (empty, _), n_read = look_over(parts, source), 0
    for part in parts:
        for cells in read_groups(part, None, empty, max(1000, _BATCH_CELLS // empty.width)):
            batch = Batch(cells, range(n_read + 1, n_read + len(cells) + 1))
            source.check_cells(batch)
            n_read += len(cells)
            source.share_read = n_read / max(n_read, source.n_rows or 1)
            yield batch
    if not n_read:
        yield Batch(empty, range(0))


def look_over(parts: Sequence[Part], source: Source) -> tuple[pl.DataFrame, list[list[int]]]:
    """A frame of no rows whose types hold every part's, and the sizes of each part's row groups."""
    source.format, empties, sizes = "Parquet", [], []
    for part in parts:
        with _opened(part) as file:
            source.check_width(len(file.schema_arrow.names))
            str(file.schema)  # a name that is not UTF-8 raises here, where polars would panic
            sizes.append(
                [file.metadata.row_group(at).num_rows for at in range(file.num_row_groups)]
            )
            empties.append(_frame(file.schema_arrow.empty_table(), part))
            if differing := set(empties[0].columns) ^ set(empties[-1].columns):
                raise HedgerowError(
                    f"{part.name} and {parts[0].name} differ in column {listed(sorted(differing))}."
                    " The parts of a table must have the same columns."
                )
    source.n_rows = sum(map(sum, sizes))
    with _reading(source.name):
        empty = pl.concat(empties, how="diagonal_relaxed")
    if not empty.width:
        raise HedgerowError(f"{source.name} has no columns.")
    return empty, sizes


def read_groups(
    part: Part, groups: Sequence[int] | None, empty: pl.DataFrame, batch_rows: int
) -> Iterator[pl.DataFrame]:
    """Some row groups, or all, with the columns and types of `empty`."""
    with _opened(part) as file:
        stored, schema = file.schema_arrow.names, empty.schema  # polars builds it at each asking
        wanted = [name for name in stored if name in schema] or stored[:1]
        for rows in file.iter_batches(batch_rows, groups, None if wanted == stored else wanted):
            cells = _frame(rows, part)
            if cells.schema != schema:
                cells = pl.concat([empty, cells], how="diagonal_relaxed")
            yield cells


def _frame(rows: Any, part: Part) -> pl.DataFrame:
    """With a column for each folder above the part that is named `column=value`."""
    rows.validate(full=True)
    cells = pl.DataFrame(rows)
    if part.folder and isinstance(part.file, Path):
        for name, is_key, text in (
            own.partition("=") for own in part.file.relative_to(part.folder).parts[:-1]
        ):
            if is_key and name not in cells.schema:
                value = None if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text)
                is_whole = re.fullmatch(r"0|-?[1-9]\d{0,14}", text)
                cells = cells.with_columns(
                    pl.repeat(int(text) if is_whole else value, len(cells)).alias(name)
                )
    return cells


@contextlib.contextmanager
def _opened(part: Part) -> Iterator[Any]:
    import pyarrow as pa
    import pyarrow.parquet

    file = part.file
    with (
        _reading(part.name),
        pa.BufferReader(file) if isinstance(file, bytes) else pa.OSFile(str(file)) as content,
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
