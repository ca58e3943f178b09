"""The schema: fitted once, saved in the model, and applied to every later table.

Encoding gives a matrix of numbers in which NaN is a gap, a level is its place among the
column's levels, a date is seconds since 1970, and free text is its length. The columns that
`features` make follow the table's own.
"""

import collections
import functools
import itertools
import os
import sys
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.errors import HedgerowError, listed, suggestion
from hedgerow.tables.features import Feature
from hedgerow.tables.frames import (
    EXACT_INTEGERS,
    Cells,
    Kind,
    column_names,
    holds_only_numbers,
    is_dask_frame,
    is_frame,
    numbers_of,
    read_columns,
)
from hedgerow.tables.spellings import Levels
from hedgerow.tables.values import are_numbers, as_number, from_number, kind_of, level_text

Matrix = Any  # a 2-D array of any numeric type, or a SciPy sparse matrix

_LEVELS_FOR_POLARS = 2000  # from here it finds them sooner than a dict does
NOUNS = {
    "number": "a number",
    "boolean": "true or false",
    "date": "a date such as 2024-01-31",
    "datetime": "a time such as 2024-01-31 09:30",
    "duration": "a duration",
}


class Notation(NamedTuple):
    """How a column's text was written in training."""

    convention: str | None = None  # the decimal mark, or the order of day, month and year
    unit: str = ""
    has_points: bool = False  # bare numbers were mostly above 1, so 12% is 12 and not 0.12
    has_thousands: bool = False
    keeps_case: bool = False
    variants: tuple[str, ...] = ()  # spellings of levels, or else words that stood for a gap
    odd_shape: str = ""  # of a cell that an export cannot read, with 9 for each digit
    most_share: int = 0  # a typed number above this is more likely 12 for 12% than a share

    @property
    def has_shares(self) -> bool:
        """Whether 12% was read as 0.12."""
        return self.unit == "%" and not self.has_points

    @property
    def gap_words(self) -> list[str]:
        """With A to Z in lower case, as every runtime can have them."""
        return [own.strip().encode().lower().decode() for own in self.variants]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()
    notation: Notation = Notation()  # noqa: RUF009  (it is immutable)

    @functools.cached_property
    def spellings(self) -> Levels:
        return Levels(self.levels, self.notation.keeps_case)

    @functools.cached_property
    def level_codes(self) -> dict[str, int]:
        return dict(zip(self.levels, itertools.count()))

    @functools.cached_property
    def _as_enum(self) -> Any:
        return sys.modules["polars"].Enum(self.levels)

    def encode(self, cells: Cells) -> NDArray[Any]:
        """A level that training never saw is a gap, as is all of a column that it saw empty."""
        if self.kind == "empty":
            return np.full(len(cells.numbers), np.nan)
        if self.kind == "text":
            codes, meanings = cells.numbers, [float(len(text)) for text in cells.distinct or ()]
        elif self.kind == "category":
            codes, distinct = as_labels(cells)
            return self.places_of(distinct, cells.texts).take(codes)
        elif cells.distinct is not None:
            codes = cells.numbers
            meanings = [
                self._number(value, cells, code) for code, value in enumerate(cells.distinct)
            ]
        elif _is_instant(cells.kind) == _is_instant(self.kind) or np.isnan(cells.numbers).all():
            return cells.numbers
        else:
            raise HedgerowError(
                f'Column "{self.name}" held {NOUNS[self.kind]} in training, and now holds '
                f"values of type {cells.kind}. Convert it."
            )
        return np.array([*meanings, np.nan], float).take(codes)

    def places_of(self, values: Sequence[Any], texts: Any) -> NDArray[Any]:
        """And a last NaN, for gaps. Plain text needs no call for each of perhaps 100,000 levels."""
        if texts is not None and len(texts) > _LEVELS_FOR_POLARS:
            codes = texts.cast(self._as_enum, strict=False).to_physical()
            return np.append(codes.to_numpy(), np.nan)
        find, absent = self.level_codes.get, itertools.repeat(np.nan)
        found = itertools.chain(map(find, values, absent), [np.nan])
        places = np.fromiter(found, float, len(values) + 1)
        missed = np.flatnonzero(np.isnan(places[:-1])).tolist()
        places[missed] = [find(level_text(values[at]), np.nan) for at in missed]
        return places

    def _number(self, value: Any, cells: Cells, code: int) -> float:
        try:
            return as_number(value, self.kind)
        except (ValueError, TypeError, OverflowError):
            rows = np.flatnonzero(cells.numbers == code)
            if not len(rows):
                return np.nan
            raise HedgerowError(
                f'Column "{self.name}" has "{value}" in row {rows[0] + 1:,}, where the model needs '
                f"{NOUNS[self.kind]}. Correct that cell, or leave it empty."
            ) from None


@dataclass(frozen=True)
class Schema:
    n_columns: int
    columns: tuple[Column, ...] = ()  # empty for a plain matrix of numbers, which may be very wide
    has_names: bool = False
    features: tuple[Feature, ...] = ()

    def with_features(self, features: Iterable[Feature]) -> "Schema":
        features = tuple(features)
        made = (Column(*own) for feature in features for own in feature.columns(self.names))
        columns = (*self.columns, *made)
        return Schema(len(columns), columns, self.has_names, features) if features else self

    @functools.cached_property
    def sources(self) -> list[int]:
        """For each column, the table's column that it is, or is made from."""
        pairs = zip(self.features, self._widths, strict=True)
        return [*range(self.n_inputs), *(own.source for own, n in pairs for _ in range(n))]

    @functools.cached_property
    def n_inputs(self) -> int:
        return self.n_columns - sum(self._widths)

    @functools.cached_property
    def _widths(self) -> list[int]:
        names = [column.name for column in self.columns]
        return [len(feature.columns(names)) for feature in self.features]

    def column(self, index: int) -> Column:
        return self.columns[index] if self.columns else Column(f"x{index}")

    def subset(self, indices: Sequence[int]) -> "Schema":
        return Schema(len(indices), tuple(map(self.column, indices)), self.has_names)

    @functools.cached_property
    def names(self) -> list[str]:
        """Of the columns that a table must have."""
        return [column.name for column in self.columns[: self.n_inputs]]

    @functools.cached_property
    def categories(self) -> list[int]:
        return [at for at, column in enumerate(self.columns) if column.kind == "category"]

    @functools.cached_property
    def _is_numeric(self) -> bool:
        return all(column.kind in ("number", "boolean") for column in self.columns)

    def encode(self, table: Any, reader: str = "the model") -> Matrix:
        """Columns are matched by name where both sides have names, and otherwise by position."""
        table = as_table(table)
        positions = self.positions(table, reader)
        if not is_frame(table) and table.dtype.kind in "fiub":
            if not (self.categories or self.features):
                return table
            table = table if isinstance(table, np.ndarray) else table.toarray()
        elif self._is_numeric and is_frame(table) and table.shape[0] == 1:
            row = table.to_numpy()  # far quicker than a column at a time
            if row.dtype.kind in "fiub":
                return row.take(positions, axis=1)
        elif (
            self._is_numeric
            and is_frame(table)
            and isinstance(positions, range)
            and holds_only_numbers(table)
        ):
            return numbers_of(table)
        return self.encode_cells(read_columns(table, positions), table.shape[0])

    def encode_cells(self, inputs: Iterable[Cells], n_rows: int) -> NDArray[Any]:
        matrix = np.empty((n_rows, self.n_columns), order="F")
        kept: list[Cells] = []
        for index, given in enumerate(inputs):
            cells = _as_texts(given) if self.column(index).kind == "text" else given
            kept += [cells] * bool(self.features)
            matrix[:, index] = self.column(index).encode(cells)
        return self.add_features(matrix, kept)

    def add_features(self, matrix: NDArray[Any], inputs: Sequence[Any]) -> NDArray[Any]:
        """Fill the columns after the table's own. Only free text needs its cells in `inputs`."""
        start = self.n_inputs
        for feature, width in zip(self.features, self._widths, strict=True):
            feature.fill(matrix, inputs, matrix[:, start : start + width])
            start += width
        return matrix

    def with_new_levels(self, table: Any) -> list[str]:
        """The category columns that have a level which training never saw."""
        positions = self.positions(table, "the model")
        read = read_columns(table, [positions[index] for index in self.categories])
        pairs = zip(map(self.column, self.categories), read, strict=True)
        return [
            column.name
            for column, cells in pairs
            if (np.isnan(column.encode(cells)) & (as_labels(cells)[0] >= 0)).any()
        ]

    def positions(self, table: Any, reader: str) -> Sequence[int]:
        names = column_names(table) if self.has_names else None
        if names is None or names == self.names:
            if table.shape[1] != self.n_inputs:
                raise HedgerowError(
                    f"X has {table.shape[1]} features, but {reader} is expecting "
                    f"{self.n_inputs} features as input."
                )
            return range(self.n_inputs)
        return self.positions_among(names, reader)

    def positions_among(
        self, names: Sequence[str], reader: str, where: str = "the table"
    ) -> list[int]:
        place = {name: position for position, name in enumerate(names)}
        needed = set(self.names)
        refuse_repeats([name for name in names if name in needed])
        if absent := [name for name in self.names if name not in place]:
            hint = suggestion(absent[0], set(names) - needed)
            raise HedgerowError(
                f"There is no column {listed(absent)} in {where}, and {reader} needs it.{hint} "
                "Add or rename it; its cells may be empty."
            )
        return [place[name] for name in self.names]


def fit_schema(table: Any) -> tuple[Schema, Matrix]:
    """Learn the schema of a training table, and encode that table."""
    table = as_table(table)
    n_rows, n_columns = table.shape
    if n_rows == 0 or n_columns == 0:
        raise HedgerowError(
            f"The table has {n_rows} rows and {n_columns} columns: nothing to learn from."
        )
    if not is_frame(table) and table.dtype.kind in "fiub":
        if isinstance(table, np.ndarray) and _has_huge_integers(table):
            for index in range(n_columns):
                _refuse_merging_integers(f"x{index}", table[:, index])
        return Schema(n_columns), table

    names = column_names(table)
    refuse_repeats(names or [])
    if names and holds_only_numbers(table, "f"):  # in one piece, and often with no copy
        matrix = np.asarray(numbers_of(table), float)
        are_empty = np.isnan(matrix[0])
        are_empty[are_empty] = [np.isnan(matrix[:, at]).all() for at in np.flatnonzero(are_empty)]
        kinds: list[Kind] = ["empty" if own else "number" for own in are_empty]
        return Schema(n_columns, tuple(map(Column, names, kinds)), True), matrix
    columns, matrix = [], np.empty((n_rows, n_columns), order="F")
    for index, cells in enumerate(read_columns(table, range(n_columns))):
        name = names[index] if names else f"x{index}"
        column = fit_column(name, cells, may_be_codes=is_frame(table))
        matrix[:, index] = column.encode(cells)
        columns.append(column)
    return Schema(n_columns, tuple(columns), names is not None), matrix


def as_table(table: Any) -> Any:
    """Frames, arrays and sparse matrices as they are, and nested lists as an array."""
    if is_frame(table) or hasattr(table, "tocsr"):
        return table
    if isinstance(table, str | os.PathLike):
        raise HedgerowError("This takes rows, and not a path. Read them with hedgerow.read_table.")
    if is_dask_frame(table):
        raise HedgerowError("For a Dask frame, use hedgerow.train or predict, with a scheduler.")
    array = np.asarray(table)
    if array.dtype.kind == "U":  # NumPy makes text of the numbers in a mixed list
        array = np.asarray(table, dtype=object)
    if array.ndim != 2:
        raise HedgerowError(
            f"Expected a table of rows and columns, not an array of shape {array.shape}."
        )
    return array


def fit_column(name: str, cells: Cells, may_be_codes: bool) -> Column:
    if (np.isnan(cells.numbers) if cells.distinct is None else cells.numbers < 0).all():
        return Column(name, "empty")
    if cells.distinct is None:
        _refuse_merging_integers(name, cells.numbers)
        return Column(name, cells.kind or "number")
    kind = cells.kind or kind_of(cells.distinct)
    if kind == "category" and cells.kind is None and are_numbers(cells.distinct, may_be_codes):
        kind = "number"
    if kind == "number":
        integers = [value for value in cells.distinct if isinstance(value, int)]
        _refuse_merging_integers(name, np.array(integers, dtype=object))
    if kind != "category":
        return Column(name, kind)
    is_present = np.zeros(len(cells.distinct) + 1, bool)
    is_present[cells.numbers] = True
    present = itertools.compress(_level_texts(cells.distinct), is_present.tolist())
    return Column(name, kind, tuple(sorted(dict.fromkeys(present))))


def _level_texts(values: Sequence[Any]) -> Iterable[str]:
    """Plain text needs no call for each of what may be 100,000 levels."""
    return values if set(map(type, values)) == {str} else map(level_text, values)


def as_labels(cells: Cells) -> tuple[NDArray[Any], Sequence[Any]]:
    if cells.distinct is not None:
        return cells.numbers, cells.distinct
    distinct, codes = np.unique(cells.numbers, return_inverse=True)
    values = [from_number(number, cells.kind) for number in distinct[~np.isnan(distinct)]]
    return np.where(np.isnan(cells.numbers), -1, codes), values


def _as_texts(cells: Cells) -> Cells:
    codes, distinct = as_labels(cells)
    return Cells("text", codes, list(map(level_text, distinct)))


def _is_instant(kind: Kind | None) -> bool:
    return kind in ("date", "datetime")


def _has_huge_integers(numbers: NDArray[Any]) -> bool:
    if numbers.dtype.kind not in "iuO" or numbers.itemsize < 8 or not numbers.size:
        return False
    return bool(numbers.max() > EXACT_INTEGERS or numbers.min() < -EXACT_INTEGERS)


def _refuse_merging_integers(name: str, numbers: NDArray[Any]) -> None:
    if not _has_huge_integers(numbers):
        return
    distinct = np.unique(numbers)
    merged = np.flatnonzero(np.diff(distinct.astype(np.float64)) == 0)
    if len(merged):
        low, high = distinct[merged[0] : merged[0] + 2]
        raise HedgerowError(
            f'Column "{name}" has integers beyond 2**53, such as {low} and {high}, that a float '
            "cannot tell apart. Subtract an offset, make the column text, or leave it out."
        )


def refuse_repeats(names: list[str]) -> None:
    if repeated := [name for name, count in collections.Counter(names).items() if count > 1]:
        raise HedgerowError(f"More than one column is named {listed(repeated)}. Rename one.")
