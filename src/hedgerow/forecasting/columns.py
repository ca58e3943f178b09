"""The columns beside the target: those known in advance, and those known only afterwards."""

from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, listed, notify
from hedgerow.forecasting.grid import SeriesGrid
from hedgerow.forecasting.periods import with_period_starts
from hedgerow.tables.learning import learn_columns
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.typed_column import TypedColumn
from hedgerow.tables.reading import Table, read_cells
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.spellings import name_key

_MOST_LEVELS, _MOST_LAGGED = 12, 20


def other_columns(
    others: list[TypedColumn],
    grid: SeriesGrid,
    places: Longs,
    ends: Longs,
    horizon: int,
    future: Any,
    time: TypedColumn,
    table: Table,
) -> tuple[dict[str, Floats], dict[str, Floats], list[str]]:
    """A column is known in advance if the future rows have it, here or in a file of their own."""
    schema, inputs = learn_columns(others)
    later = {} if future is None else _future(future, schema, grid, time, table.source.options)
    ahead = np.arange(len(ends))[:, None], ends[:, None] + np.arange(1, horizon + 1)
    known, lagged, names = dict[str, Floats](), dict[str, Floats](), []
    for column, cells in zip(
        schema.columns, map(Column.encode, schema.columns, inputs), strict=True
    ):
        terms = {
            name: grid.spread(places, own) for name, own in _terms(column, cells, cells).items()
        }
        if column.name in later:
            new_places, new_cells = later[column.name]
            for name, own in _terms(column, new_cells, cells).items():
                terms[name] = np.where(
                    np.isnan(terms[name]), grid.spread(new_places, own), terms[name]
                )
        is_absent = np.isnan(next(iter(terms.values()), np.zeros(grid.shape))[ahead])
        if terms and not is_absent.any():
            known |= terms
            names.append(column.name)
        elif column.name in later and is_absent.any():
            series, step = np.argwhere(is_absent)[0]
            when = grid.calendar.times(grid.first + ahead[1][series, [step]])[0]
            raise HedgerowError(
                f'The future rows have no "{column.name}" for {when}. They must cover every '
                "period of the horizon. Add it, or give a shorter --horizon."
            )
        elif column.kind != "category" and len(lagged) < _MOST_LAGGED:
            lagged |= terms
    return known, lagged, names


def _terms(column: Column, cells: Any, past: Any) -> dict[str, Floats]:
    """A level that the past lacks, or a blank beside levels such as the names of holidays, is 0."""
    if column.kind != "category":
        return {column.name: np.asarray(cells, float)}
    counts = np.bincount(past[~np.isnan(past)].astype(int), minlength=len(column.levels))
    common = np.argsort(-counts, kind="stable")[:_MOST_LEVELS].tolist()
    terms = {f"{column.name}={column.levels[at]}": 1.0 * (cells == at) for at in common}
    return terms | ({column.name: 1.0 * ~np.isnan(cells)} if np.isnan(past).any() else {})


def _future(
    future: Any, schema: Schema, grid: SeriesGrid, time: TypedColumn, options: ReadOptions
) -> dict[str, tuple[Longs, Floats]]:
    """For each column that the future rows share with the past, their places and cells."""
    order = options.date_order or (time.notation.convention if time.type == "date" else None)
    table = read_cells(future, ReadOptions(date_order=order if order != "ymd" else None))
    table = with_period_starts(table, table.name(time.name))
    present = {name_key(own) for own in table.cells.columns}
    kept = [at for at, name in enumerate(schema.names) if name_key(name) in present]
    if not kept:
        raise HedgerowError(
            f"{table.source.name} has none of the columns {listed(schema.names)}. A column that is "
            "known in advance must be in the past rows too."
        )
    wanted = [
        table.name(own)
        for own in (time.name, *(own for own in grid.keys.columns if name_key(own) in present))
    ]
    typed = {own.name: own.values for own in table.typed(set(table.cells.columns) - set(wanted))}
    times, labels = typed[wanted[0]], pl.DataFrame([typed[own].alias(own) for own in wanted[1:]])
    if (
        times.has_nulls()
        or times.dtype.is_numeric() != time.values.dtype.is_numeric()
        or times.dtype == pl.String
    ):
        raise HedgerowError(
            f'Every row of {table.source.name} needs a "{time.name}" like those of the past.'
        )
    if 0 < labels.width < grid.keys.width:
        raise HedgerowError(
            f"{table.source.name} needs all of {listed(grid.keys.columns)}, or none."
        )
    reader = Rereader(schema.subset(kept), table.source)
    matrix = np.concatenate(list(reader.matrices(table.cells, range(1, len(times) + 1))))
    for notice in (*table.source.all_notices(), *reader.findings.notices()):
        notify(notice)
    owners, periods = grid.place(times, labels)
    if not labels.width:  # one calendar for every series
        owners = np.arange(grid.shape[0]).repeat(len(periods))
        periods, matrix = np.tile(periods, grid.shape[0]), np.tile(matrix, (grid.shape[0], 1))
    places = grid.cells(owners, periods)
    return {schema.names[at]: (places, own) for at, own in zip(kept, matrix.T, strict=True)}
