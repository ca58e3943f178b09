"""Reading a whole table, from a file or a frame, with a type for each column."""

import bisect
import itertools
import os
from collections.abc import Callable, Collection, Generator, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Unpack

import polars as pl

from hedgerow.errors import HedgerowError, listed, notify, suggestion
from hedgerow.files import PathLike
from hedgerow.tables.converting import as_polars, common_schema, widened
from hedgerow.tables.frames import is_frame, nameless_columns
from hedgerow.tables.options import Overrides, ReadOptions, read_options
from hedgerow.tables.parsing.column_types import type_columns
from hedgerow.tables.parsing.typed_column import TypedColumn
from hedgerow.tables.sources.opening import open_source
from hedgerow.tables.sources.source import MOST_CELLS_IN_MEMORY, Batch, Source
from hedgerow.tables.spellings import name_key


def read_table(path: PathLike, **overrides: Unpack[Overrides]) -> pl.DataFrame:
    """A file, a folder of Parquet parts, or "-" for standard input, as a typed polars frame.

    `sheet`, `encoding`, `separator`, `header_row`, `all_rows`, `date_order`, `decimal` and `types`,
    which maps names to types, override the guesses. Each row left out is told as a warning.
    """
    table = read_cells(path, read_options(**overrides))
    columns = table.typed()
    for notice in table.notices(columns):
        notify(notice)
    return pl.DataFrame([column.values.alias(column.name) for column in columns])


@dataclass(frozen=True)
class Table:
    """A table as its source gave it, before its text has types."""

    source: Source
    cells: pl.DataFrame
    lines: Sequence[Sequence[int]]  # of each batch

    def name(self, given: str) -> str:
        return find_name(given, self.cells.columns, self.source.name)

    def named(self, entries: str | Iterable[str]) -> list[str]:
        return find_names(entries, self.cells.columns, self.source.name)

    def place(self, row: int) -> str:
        starts = [0, *itertools.accumulate(map(len, self.lines))]
        batch = bisect.bisect_right(starts, row) - 1
        return f"{self.source.unit} {self.lines[batch][row - starts[batch]]:,}"

    def typed(self, leave_out: Collection[str] = ()) -> list[TypedColumn]:
        columns = {name: own for name, own in nameless_columns(self.cells) if name not in leave_out}
        return type_columns(columns, self.source, self.place)

    def notices(self, columns: Iterable[TypedColumn]) -> list[str]:
        of_columns = (f'Column "{own.name}" {text}' for own in columns for text in own.notices)
        return [*self.source.all_notices(), *of_columns]


def read_cells(
    data: Any, options: ReadOptions, on_progress: Callable[[str], None] = lambda step: None
) -> Table:
    """`data` is a path or a frame."""
    if is_path(data):
        source, stream = open_source(data, options)
        batches = []
        for batch in stream:
            if (source.n_rows or 0) * batch.cells.width > MOST_CELLS_IN_MEMORY:
                raise HedgerowError(
                    f"{source.name} has over {MOST_CELLS_IN_MEMORY:,} cells, the limit for a "
                    "table in memory. Take a sample of its rows."
                )
            batches.append(batch)
            on_progress(f"reading {source.name}{source.progress}")
    else:
        source, cells = Source("the table", options, "frame"), as_polars(data)
        batches = [Batch(cells, range(1, len(cells) + 1))]
    frames = [batch.cells for batch in batches]
    if any(own.schema != frames[0].schema for own in frames[1:]):
        schema = common_schema(own.schema for own in frames)
        frames = [widened(own, schema) for own in frames]
    cells = pl.concat(frames, rechunk=False)
    types = {
        find_name(name, cells.columns, source.name): own for name, own in options.types.items()
    }
    source.options = replace(options, types=types)
    return Table(source, cells, [batch.lines for batch in batches])


def open_rows(data: Any, options: ReadOptions) -> tuple[Source, Generator[Batch, None, None]]:
    """A file's batches, or a frame as it is."""
    if is_path(data):
        return open_source(data, options)
    if not is_frame(data):
        raise HedgerowError("Give a path, or a pandas or polars frame.")
    return Source("the table", options, "frame"), (
        Batch(own, range(1, len(own) + 1)) for own in [data]
    )


def is_path(data: Any) -> bool:
    return isinstance(data, str | os.PathLike)


def find_names(entries: str | Iterable[str], names: Sequence[str], where: str) -> list[str]:
    """An entry is one name, or several with commas between."""
    return [
        find_name(name, names, where)
        for entry in ([entries] if isinstance(entries, str) else entries)
        for name in ([entry] if entry in names else entry.split(","))
    ]


def find_name(given: str, names: Sequence[str], where: str) -> str:
    """The column that the user means, who may have typed it in another letter case."""
    matches = (
        [given] if given in names else [own for own in names if name_key(own) == name_key(given)]
    )
    if len(matches) != 1:
        hint = suggestion(given, names) or f" Its columns are {listed(names)}."
        raise HedgerowError(f'No column "{given}" in {where}.{hint}')
    return matches[0]
