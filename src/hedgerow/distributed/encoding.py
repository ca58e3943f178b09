"""From a piece's cells to training rows, without those that a fit must not see."""

from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Floats, Longs, Words
from hedgerow.engine.hashing import row_keys
from hedgerow.models.pipeline import Outcome
from hedgerow.tables.parsing.typed_column import as_text
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.sources.source import Batch, Source
from hedgerow.trees.inner_splits import are_distinctive
from hedgerow.trees.targets import Labels, check_weights, number_labels, true_values
from hedgerow.trees.training_data import TrainingData


class Rows(NamedTuple):
    data: TrainingData
    numbers: Longs  # in the table
    times: Floats | None
    groups: pl.Series | None

    def of_rows(self, rows: Any) -> "Rows":
        return Rows(
            self.data.of_rows(rows),
            self.numbers[rows],
            None if self.times is None else self.times[rows],
            None if self.groups is None else self.groups.gather(rows),
        )

    def where(self, is_kept: Any) -> "Rows":
        return self if is_kept.all() else self.of_rows(np.flatnonzero(is_kept))

    @property
    def keys(self) -> Words:
        """Equal for rows with the same cells and target."""
        data = self.data
        return row_keys(data.matrix[:, : data.schema.n_inputs]) ^ row_keys(data.labels.values.T)


class Encoder(NamedTuple):
    schema: Schema
    outcome: Outcome
    target: Column
    weight: Column | None
    time: Column | None
    group: str | None

    @property
    def roles(self) -> Schema:
        columns = tuple(filter(None, (self.target, self.weight, self.time)))
        return Schema(len(columns), columns, True)

    @property
    def names(self) -> list[str]:
        return [*self.schema.names, *self.roles.names, *filter(None, [self.group])]

    def rows(self, batches: Iterable[Batch], reader: Rereader) -> Iterator[Rows]:
        """Those that have a target, a weight and a time. `reader` has the schema of the columns."""
        of_roles = Rereader(self.roles, reader.source)
        for cells, lines in batches:
            numbers = (
                np.arange(lines.start, lines.stop) if isinstance(lines, range) else np.array(lines)
            )
            for matrix, roles, own in reader.matrices_beside(of_roles, cells, lines):
                groups = None if self.group is None else _group_names(cells[self.group][own])
                rows = self._usable(matrix, roles, numbers[own], groups)
                if len(rows.numbers):
                    yield rows

    def reader(self, source: Source) -> Rereader:
        return Rereader(self.schema, source)

    def _usable(self, matrix: Floats, roles: Floats, numbers: Longs, groups: Any) -> Rows:
        truth = true_values(roles[:, 0], self.target, self.outcome)
        weights, times = roles[:, 1] if self.weight else None, roles[:, -1] if self.time else None
        is_kept = ~np.isnan(truth)
        truth = np.where(is_kept, truth, 0)
        if self.weight and weights is not None:
            check_weights(weights, self.weight.name)
            is_kept &= weights > 0
        if times is not None:
            is_kept &= ~np.isnan(times)
        values = (
            truth[None].astype(np.int32)
            if self.outcome.classes
            else number_labels(truth[:, None]).values
        )
        data = TrainingData(self.schema, matrix, Labels(self.outcome, values), weights)
        return Rows(data, numbers, times, groups).where(is_kept)


def _group_names(cells: pl.Series) -> pl.Series:
    return as_text(cells.alias("")).str.strip_chars().str.to_lowercase().fill_null("")


class Barred(NamedTuple):
    """What held-out rows of the sample bar from a fit: themselves, and any that give them away."""

    numbers: Longs = np.empty(0, np.int64)
    copies: pl.Series | None = None
    groups: pl.Series | None = None
    first_time: float | None = None

    @classmethod
    def by(cls, held: Rows, fitted: Rows, n_rows: int) -> "Barred":
        """By the same rules that parted the sample."""
        barred = cls(np.sort(held.numbers))
        if held.times is not None:
            barred = barred._replace(first_time=float(held.times.min()))
        if held.groups is not None and fitted.groups is not None:
            are_apart = not fitted.groups.is_in(held.groups.unique().implode()).any()
            return barred._replace(groups=held.groups.unique() if are_apart else None)
        if held.times is not None:
            return barred
        is_distinctive = are_distinctive(held.data.matrix, np.arange(len(held.numbers)), n_rows)
        return barred._replace(copies=pl.Series(held.keys[is_distinctive]))

    def allowed(self, rows: Rows) -> Rows:
        first, stop = np.searchsorted(self.numbers, [rows.numbers[0], rows.numbers[-1] + 1])
        is_barred = np.isin(rows.numbers, self.numbers[first:stop])
        if self.copies is not None and len(self.copies):
            is_barred |= pl.Series(rows.keys).is_in(self.copies.implode()).to_numpy()
        if self.groups is not None and rows.groups is not None:
            is_barred |= rows.groups.is_in(self.groups.implode()).to_numpy()
        if self.first_time is not None and rows.times is not None:
            is_barred |= rows.times >= self.first_time
        return rows.where(~is_barred)
