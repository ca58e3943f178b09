"""From a table to series on one grid, with the columns that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, counted, listed, notify
from hedgerow.forecasting.calendar import (
    HOUR,
    MOST_PERIODS,
    Calendar,
    floored,
    infer_calendar,
    is_clock_change,
    microseconds,
)
from hedgerow.forecasting.periods import as_period_starts
from hedgerow.tables.learning import learn_columns
from hedgerow.tables.options import ReadOptions
from hedgerow.tables.parsing.typed_column import TypedColumn, as_text
from hedgerow.tables.reading import Table, read_cells
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.spellings import name_key

FEWEST_VALUES = 6

_MOST_LEVELS, _MOST_LAGGED = 12, 20


class Roles(NamedTuple):
    time: str
    target: str
    groups: Sequence[str]
    ignore: str | Sequence[str]


@dataclass(frozen=True, eq=False)
class Series:
    """Arrays are by series and period, with NaN for a gap. They run on to the horizon's end."""

    calendar: Calendar
    first: int  # the calendar's number for period 0
    time: str
    target: str
    keys: pl.DataFrame  # a row for each series
    values: Floats
    ends: Longs  # each series' last period with a value
    known: dict[str, Floats]  # in advance. A level is a term of its own.
    lagged: dict[str, Floats]
    known_columns: list[str]

    def times(self, periods: Longs) -> pl.Series:
        return self.calendar.times(periods + self.first).alias(self.time)

    def frame(self, series: Longs, periods: Longs) -> pl.DataFrame:
        keys = (own.gather(series) for own in self.keys.iter_columns())
        return pl.DataFrame([*keys, self.times(periods)])

    @property
    def n_gaps(self) -> int:
        """Within the series' own spans."""
        has_value = ~np.isnan(self.values)
        return int((self.ends + 1 - has_value.argmax(axis=1)).sum() - has_value.sum())


def read_series(
    table: Table,
    roles: Roles,
    horizon: int,
    future: Any,
    frequency: str | None,
    combine: str | None,
) -> Series:
    time, target, groups = (
        table.name(roles.time),
        table.name(roles.target),
        table.named(roles.groups),
    )
    if len({time, target, *groups}) < 2 + len(groups):
        raise HedgerowError("--time, --target and --group must name different columns.")
    table = _with_period_starts(table, time)
    asked = {target: "number", **table.source.options.types}
    table.source.options = replace(table.source.options, types=asked)
    typed = {
        own.name: own
        for own in table.typed(set(table.named(roles.ignore)) - {time, target, *groups})
    }
    for notice in table.notices(typed.values()):
        notify(notice)
    is_dated = typed[time].values.is_not_null()
    if not is_dated.all() and is_dated.any():
        notify(f'Left out {counted(int((~is_dated).sum()), "row")} with no "{time}".')
    typed = {name: replace(own, values=own.values.filter(is_dated)) for name, own in typed.items()}
    targets = typed[target].values.cast(pl.Float64).to_numpy()
    if np.abs(np.nan_to_num(targets, posinf=np.inf, neginf=np.inf)).max(initial=0) > 1e100:
        raise HedgerowError(f'The target "{target}" has an infinite or huge value. Correct it.')
    has_value = ~np.isnan(targets)
    if has_value.sum() < FEWEST_VALUES:
        raise HedgerowError(
            f'A forecast needs at least {FEWEST_VALUES} rows with "{time}" and "{target}".'
        )

    times = typed[time].values
    calendar = infer_calendar(times.filter(has_value), time, frequency)
    grid = _Grid(calendar, pl.DataFrame({name: typed[name].values for name in groups}), frequency)
    owners, periods = grid.place(times, grid.labels)
    if frequency and combine == "sum" and calendar.unit != "number":
        has_value[has_value] = _whole_periods(times.filter(has_value), calendar, periods[has_value])
        targets = np.where(has_value, targets, np.nan)
    first, last = int(periods[has_value].min()), int(periods[has_value].max())
    grid.first, grid.shape = first, (max(1, len(grid.keys)), last - first + 1 + horizon)
    if grid.shape[0] * grid.shape[1] > MOST_PERIODS:
        raise HedgerowError(
            f"The series span over {MOST_PERIODS:,} periods of one {calendar.name} in all. "
            "Look for a mistyped time, or give a longer --frequency."
        )
    places = grid.cells(owners, periods)
    if combine is None:
        _refuse_repeats(places[has_value], times.filter(has_value), calendar, time, bool(groups))
    values = grid.spread(places, targets, combine == "sum")
    has_values = ~np.isnan(values)
    ends = grid.shape[1] - 1 - has_values[:, ::-1].argmax(axis=1)
    if not (is_used := has_values.any(axis=1)).all():
        raise HedgerowError(
            f'The group {grid.keys.row(int(is_used.argmin()))} has no "{target}". Remove it.'
        )

    others = [own for name, own in typed.items() if name not in (time, target, *groups)]
    others = [own for own in others if own.type in ("number", "boolean", "category", "code")]
    known, lagged, names = _columns(others, grid, places, ends, horizon, future, typed[time], table)
    return Series(calendar, first, time, target, grid.keys, values, ends, known, lagged, names)


def _with_period_starts(table: Table, time: str) -> Table:
    if (
        time in table.source.options.types
        or (starts := as_period_starts(table.cells[time])) is None
    ):
        return table
    cells = table.cells.clone()
    return replace(
        table, cells=cells.replace_column(cells.get_column_index(time), starts.alias(time))
    )


def _whole_periods(times: pl.Series, calendar: Calendar, periods: Longs) -> NDArray[np.bool_]:
    """A first or last period that the rows only partly cover would have too low a sum."""
    stamps, ends = (
        np.unique(microseconds(times, calendar)),
        np.array([periods.min(), periods.max()]),
    )
    start, stop = microseconds(calendar.times(ends + np.array([0, 1])), calendar)
    pause, is_whole = np.diff(stamps).max(), np.ones(len(periods), bool)
    for period, is_part in zip(
        ends, (stamps[0] - start >= pause, stop - stamps[-1] > pause), strict=True
    ):
        if is_part and np.ptp(ends) > FEWEST_VALUES:
            is_whole &= periods != period
            notify(
                f"Left out the period from {calendar.times(period[None])[0]}, which is not whole."
            )
    return is_whole


class _Grid:
    def __init__(self, calendar: Calendar, labels: pl.DataFrame, frequency: str | None) -> None:
        self.calendar, self.labels, self._floors = calendar, labels, bool(frequency)
        self.keys = labels.unique().sort(pl.all()) if labels.width else labels
        self.first, self.shape = 0, (0, 0)

    def place(self, times: pl.Series, labels: pl.DataFrame) -> tuple[Longs, Longs]:
        """Each row's series, or -1, and its period. Rows without labels are of every series."""
        periods = self.calendar.periods(floored(times, self.calendar) if self._floors else times)
        if not labels.width:
            return np.zeros(len(times), np.int64), periods
        numbers = {own: at for at, own in enumerate(_texts(self.keys))}
        return np.array([numbers.get(own, -1) for own in _texts(labels)], np.int64), periods

    def cells(self, owners: Longs, periods: Longs) -> Longs:
        """With -1 for a row outside the grid."""
        periods = periods - self.first
        is_inside = (owners >= 0) & (periods >= 0) & (periods < self.shape[1])
        return np.where(is_inside, owners * self.shape[1] + periods, -1)

    def spread(self, places: Longs, cells: Floats, are_summed: bool = False) -> Floats:
        is_used, size = (places >= 0) & np.isfinite(cells), self.shape[0] * self.shape[1]
        counts = np.bincount(places[is_used], minlength=size)
        sums = np.bincount(places[is_used], cells[is_used], size)
        values = (sums / np.where(counts > 0, 1 if are_summed else counts, np.nan)).reshape(
            self.shape
        )
        if are_summed:  # a period with no rows, after a series' first, has a sum of 0
            has_begun = np.logical_or.accumulate(~np.isnan(values), axis=1)
            has_begun[:, (places[is_used] % self.shape[1]).max() + 1 :] = False
            has_begun.flat[places[places >= 0]] = False  # a blank is unknown
            values[has_begun & np.isnan(values)] = 0
        return values


def _texts(labels: pl.DataFrame) -> Any:
    return zip(*(as_text(own).to_list() for own in labels.iter_columns()), strict=True)


def _refuse_repeats(
    places: Longs, times: pl.Series, calendar: Calendar, name: str, has_groups: bool
) -> None:
    _, codes, counts = np.unique(places, return_inverse=True, return_counts=True)
    counts = counts[codes]
    is_excused = (counts == 2) & is_clock_change(times) & (calendar.step <= HOUR)
    if (is_wrong := (counts > 1) & ~is_excused).any():
        row = int(is_wrong.argmax())
        raise HedgerowError(
            f'The time "{name}" has duplicates: {counts[row]} rows are of {times[row]}'
            f"{', in one group' * has_groups}. If they are different series, name their column "
            "with --group. To join them, give --combine sum or --combine mean."
        )
    if is_excused.any():
        notify(
            f"{times[int(is_excused.argmax())]} comes twice, as clocks go back. The mean is used."
        )


def _columns(
    others: list[TypedColumn],
    grid: _Grid,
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
    future: Any, schema: Schema, grid: _Grid, time: TypedColumn, options: ReadOptions
) -> dict[str, tuple[Longs, Floats]]:
    """For each column that the future rows share with the past, their places and cells."""
    order = options.date_order or (time.notation.convention if time.type == "date" else None)
    table = read_cells(future, ReadOptions(date_order=order if order != "ymd" else None))
    table = _with_period_starts(table, table.name(time.name))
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
