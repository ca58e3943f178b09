"""A table's rows, encoded for a verb without a target, and that table again with more columns."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, check_seed, listed, notify
from hedgerow.files import PathLike
from hedgerow.report.row_map import MOST_COLOURINGS, MOST_DOTS, RowMap, row_map
from hedgerow.tables.extending import beside, notify_of_renaming
from hedgerow.tables.learning import learn_columns
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.reading import Table, read_cells
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.settling import settled
from hedgerow.tables.writing import SEPARATORS, table_format, write_table
from hedgerow.workflow.examples import usable

_FEWEST_ROWS = 3


@dataclass(frozen=True)
class Rows:
    table: Table
    schema: Schema
    columns: list[NDArray[Any]]  # encoded. Numbers stay in the table's own memory and type.
    seed: int

    @property
    def n_rows(self) -> int:
        return len(self.columns[0])

    def take(self, places: Longs | slice) -> Floats:
        return np.array([own[places] for own in self.columns], float).T

    def blocks(self, height: int) -> list[slice]:
        return [slice(start, start + height) for start in range(0, self.n_rows, height)]

    def sample(self, most: int) -> Longs:
        """Places in a random order."""
        rng = np.random.default_rng(self.seed)
        return rng.choice(self.n_rows, min(most, self.n_rows), replace=False)

    def column(self, name: str) -> tuple[Column, Floats]:
        """Any of the table's columns, whether it is used or not."""
        if (name := self.table.name(name)) in self.schema.names:
            at = self.schema.names.index(name)
            return self.schema.column(at), self.columns[at].astype(float)
        (typed,) = self.table.typed(set(self.table.cells.columns) - {name})
        if typed.type in ("other", "identifier", "text"):
            raise HedgerowError(
                f'Column "{name}" has no classes or numbers to tell rows by. Choose another.'
            )
        schema, (cells,) = learn_columns([typed])
        return schema.column(0), schema.column(0).encode(cells).astype(float)

    def only(self, kept: Sequence[int]) -> "Rows":
        if len(kept) == self.schema.n_columns:
            return self
        return Rows(
            self.table, self.schema.subset(kept), [self.columns[at] for at in kept], self.seed
        )

    def map(
        self,
        caption: str,
        axes: Sequence[str],
        place: Callable[[Longs], Floats],
        first: Sequence[tuple[Column, Floats]] = (),
        shown: Longs | None = None,
    ) -> RowMap:
        """It can be coloured by the `first` columns, and then by those of the table."""
        shown = self.sample(MOST_DOTS) if shown is None else shown
        if len(shown) < self.n_rows:
            caption += f" It shows {len(shown):,} of the {self.n_rows:,} rows."
        columns = {own.name: (own, cells[shown]) for own, cells in first}
        for name in self.table.cells.columns:
            if name not in columns and len(columns) < MOST_COLOURINGS:
                with contextlib.suppress(HedgerowError):  # it may have been left out for that
                    own, cells = self.column(name)
                    columns[name] = own, cells[shown]
        return row_map(caption, axes, place(shown), list(columns.values()))

    def with_columns(self, added: dict[str, Any], keeps_text: bool = False) -> pl.DataFrame:
        """As `predict` would give them."""
        table = beside(self.table.cells, added)
        if keeps_text or not self.table.source.is_untyped:
            return table
        labels = {*added, *(self.schema.names[at] for at in self.schema.categories)}
        return pl.concat(settled([table], added, lambda name: name not in labels))

    def write(self, added: dict[str, Any], out: PathLike) -> None:
        notify_of_renaming(self.table.cells, list(added))
        table = self.with_columns(added, table_format(out) in SEPARATORS)
        write_table(table, out, self.table.source.written_names)


def read_rows(
    data: Any,
    options: ReadOptions,
    ignore: str | Sequence[str],
    seed: int,
    on_progress: Callable[[str], None],
    aside: str | None = None,
) -> Rows:
    check_seed(seed)
    table = read_cells(data, options, on_progress)
    if len(table.cells) < _FEWEST_ROWS:
        raise HedgerowError(f"{table.source.name} has fewer than {_FEWEST_ROWS} rows. Add some.")
    typed = table.typed({*table.named(ignore), *([table.name(aside)] if aside else [])})
    notices = table.notices(typed)
    typed = usable(typed, notices)
    if texts := [own.name for own in typed if own.type == "text"]:
        notices.append(f"Left out free text: {listed(texts)}.")
    for notice in notices:
        notify(notice)
    if not (typed := [own for own in typed if own.type not in ("text", "empty")]):
        raise HedgerowError(f"{table.source.name} has no column of numbers, dates or labels.")
    schema, inputs = learn_columns(typed)
    columns = list(map(Column.encode, schema.columns, inputs))
    if not any(map(_varies, columns)):
        raise HedgerowError(f"The rows of {table.source.name} are all alike. Add some that differ.")
    return Rows(table, schema, columns, seed)


def _varies(cells: Floats) -> bool:
    return bool(np.fmin.reduce(cells) < np.fmax.reduce(cells))
