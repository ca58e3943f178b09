"""Encoding new rows as the training rows were encoded, however few they are."""

import collections
from collections.abc import Callable, Iterator, Sequence, Set
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import notify, suggestion
from hedgerow.tables.converting import as_series
from hedgerow.tables.frames import Cells, column_names, polars_cells, read_columns
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.remembered import Findings, RememberedParser
from hedgerow.tables.parsing.typed_column import as_text
from hedgerow.tables.schema import Column, Matrix, Schema, as_labels
from hedgerow.tables.sources.source import Source
from hedgerow.tables.spellings import appearance, name_key
from hedgerow.tables.values import level_text

MOST_CELLS = 4_000_000  # encoded at once
NEW_LEVEL = "a level that training never saw"


class Rereader:
    """Encodes one table, a batch at a time, and counts what it could not read."""

    def __init__(self, schema: Schema, source: Source) -> None:
        self.schema, self.source, self.findings = schema, source, Findings()
        self.columns = [schema.column(index) for index in range(schema.n_inputs)]
        self._parser = RememberedParser(self.columns, source, self.findings)
        self._lines: Sequence[int] = ()
        self.on_new_levels: Callable[[str, dict[str, int]], None] | None = None

    def matrices(self, frame: Any, lines: Sequence[int]) -> Iterator[Matrix]:
        """At least one. Free text makes a thousand columns, so a batch may need several."""
        self._lines = lines
        inputs = self._inputs(frame if self.source.has_set_columns else self._with_all_keys(frame))
        step = max(1, MOST_CELLS // self.schema.n_columns)
        for start in range(0, max(1, len(lines)), step):
            rows = slice(start, start + step)
            parts = inputs if len(lines) <= step else [_part(cells, rows) for cells in inputs]
            yield self.schema.encode_cells(parts, len(lines[rows]))

    def matrices_beside(
        self, narrow: "Rereader", frame: Any, lines: Sequence[int]
    ) -> Iterator[tuple[Matrix, Matrix, slice]]:
        """Each matrix, the same rows as a reader of a few columns has them, and which they are."""
        others, start = np.concatenate(list(narrow.matrices(frame, lines))), 0
        for matrix in self.matrices(frame, lines):
            rows, start = slice(start, start + len(matrix)), start + len(matrix)
            yield matrix, others[rows], rows

    def check_columns(self, frame: Any) -> None:
        self._positions(frame)

    def _inputs(self, frame: Any) -> list[Cells]:
        read = list(_read(frame, self._positions(frame), self.columns))
        texts = {at: own for at, own in enumerate(read) if isinstance(own, pl.Series)}
        parsed = self._parser.parse(texts, self._place)
        inputs = []
        for at, (column, own) in enumerate(zip(self.columns, read, strict=True)):
            cells = polars_cells(parsed[at]) if isinstance(own, pl.Series) else own
            if column.notation.most_share and at not in texts:
                self._parser.check_typed(column, column.encode(cells))
            inputs.append(self._respelled(column, cells) if column.kind == "category" else cells)
        return inputs

    def _positions(self, frame: Any) -> Sequence[int]:
        names = column_names(frame)
        if names is None or not self.schema.has_names or names == self.schema.names:
            return self.schema.positions(frame, "the model")
        names = as_trained(set(self.schema.names), names)
        return self.schema.positions_among(names, "the model", self.source.name)

    def _with_all_keys(self, records: pl.DataFrame) -> pl.DataFrame:
        """JSON leaves a gap's key out. But where the key looks misspelt, that is an error."""
        needed = set(self.schema.names)
        names = set(as_trained(needed, records.columns))
        if not names & needed:
            return records
        absent = sorted(name for name in needed - names if not suggestion(name, names - needed))
        for name in absent:
            self.findings.add(name, "no key", len(records), f"in {self._place(0)}")
        return records.with_columns(pl.lit(None).alias(name) for name in absent)

    def _respelled(self, column: Column, cells: Cells) -> Cells:
        codes, distinct = as_labels(cells)
        unknown = np.flatnonzero(np.isnan(column.places_of(distinct, cells.texts)[:-1]))
        if not len(unknown):
            return Cells("category", codes, distinct, cells.texts)
        levels, new = list(distinct), []
        for code in unknown.tolist():
            text = level_text(levels[code])
            levels[code] = column.spellings.find(text) or text
            if levels[code] not in column.level_codes and appearance(text):
                new.append(code)
        if new and len(rows := np.flatnonzero(np.isin(codes, new))):
            first = f'"{levels[codes[rows[0]]][:60]}" in {self._place(rows[0])}'
            self.findings.add(column.name, NEW_LEVEL, len(rows), first)
            if self.on_new_levels:
                counts = collections.Counter(levels[code] for code in codes[rows].tolist())
                self.on_new_levels(column.name, counts)
        return Cells("category", codes, levels)

    def _place(self, row: int) -> str:
        return f"{self.source.unit} {self._lines[row]:,}"


def as_trained(needed: Set[str], names: Sequence[str]) -> list[str]:
    """A header in another letter case is the same header."""
    absent = {name_key(name): name for name in needed - set(names)}
    return [name if name in needed else absent.get(name_key(name), name) for name in names]


def encode_frame(schema: Schema, frame: Any) -> Iterator[Matrix]:
    """For a frame alone, whose notices are given at once."""
    rereader = Rereader(schema, Source("the table", ReadOptions(), "frame"))
    yield from rereader.matrices(frame, range(1, frame.shape[0] + 1))
    for notice in rereader.findings.notices():
        notify(notice)


def _read(
    frame: Any, positions: Sequence[int], columns: Sequence[Column]
) -> Iterator[Cells | pl.Series]:
    """Each column's cells or, where they have yet to be parsed, its text."""
    is_polars = isinstance(frame, pl.DataFrame)
    read = iter(()) if is_polars else read_columns(frame, positions)
    for position, column in zip(positions, columns, strict=True):
        if is_polars:
            series = frame.to_series(position)
            is_text = series.dtype in (pl.String, pl.Categorical, pl.Enum)
            cells = None if is_text and column.kind != "category" else polars_cells(series)
        else:
            cells = next(read)
        if column.kind == "empty":
            yield Cells("number", np.zeros(frame.shape[0]))
        elif cells is None:
            yield series.cast(pl.String).alias("")
        elif _needs_parsing(column, cells):
            yield as_text(as_series(cells))
        else:
            yield cells


def _needs_parsing(column: Column, cells: Cells) -> bool:
    if column.kind == "category":
        return False
    if cells.distinct is not None:
        return column.kind == "text" or any(isinstance(value, str) for value in cells.distinct)
    return column.kind == "text" or (column.kind in ("date", "datetime") and cells.kind == "number")


def _part(cells: Cells, rows: slice) -> Cells:
    """With only its own distinct values, so that work on those is not repeated for each part."""
    if cells.distinct is None:
        return cells._replace(numbers=cells.numbers[rows])
    used, codes = np.unique(np.append(-1, cells.numbers[rows]), return_inverse=True)
    return Cells(cells.kind, codes[1:] - 1, [cells.distinct[code] for code in used[1:]])
