"""From a table to series on one grid, with the columns that go with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, counted, notify
from hedgerow.forecasting.calendar import (
    HOUR,
    MOST_PERIODS,
    Calendar,
    infer_calendar,
    is_clock_change,
    microseconds,
)
from hedgerow.forecasting.columns import other_columns
from hedgerow.forecasting.grid import SeriesGrid
from hedgerow.forecasting.periods import with_period_starts
from hedgerow.tables.reading import Table

FEWEST_VALUES = 6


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
    table = with_period_starts(table, time)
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
    grid = SeriesGrid(
        calendar, pl.DataFrame({name: typed[name].values for name in groups}), frequency
    )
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
    known, lagged, names = other_columns(
        others, grid, places, ends, horizon, future, typed[time], table
    )
    return Series(calendar, first, time, target, grid.keys, values, ends, known, lagged, names)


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
