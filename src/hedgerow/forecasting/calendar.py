"""The regular grid that a series' times lie on."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError, counted

MOST_PERIODS = 20_000_000

_SECOND = 1_000_000
_UNITS = {"second": _SECOND, "minute": 60 * _SECOND, "hour": 3600 * _SECOND}
HOUR, DAY, WEEK = 3600 * _SECOND, 86_400 * _SECOND, 7 * 86_400 * _SECOND
_UNITS |= {"day": DAY, "week": WEEK}
_MONTHS = {"month": 1, "quarter": 3, "year": 12}
_NAMED = {"hourly": "hour", "daily": "day", "weekly": "week", "annual": "year"}
_NAMED |= {f"{own}ly": own for own in _MONTHS}
_MONDAY = 4 * DAY  # 1970 began on a Thursday
_ON_THE_GRID, _LEAST_FILLED = 0.98, 0.2


@dataclass(frozen=True, eq=False)
class Calendar:
    """Period 0 starts at `origin`. Times are microseconds, months or plain numbers, by `unit`."""

    unit: str
    origin: int
    step: int
    dtype: pl.DataType
    offset: int = 0  # within a month. Below 0, it is from the next month's start.
    open_slots: Longs | None = None  # of a week's periods, if some never have a value

    @property
    def name(self) -> str:
        if self.unit == "number":
            return "step" if self.step == 1 else f"{self.step} steps"
        sizes = _MONTHS if self.unit == "month" else _UNITS
        unit = max(
            (own for own in sizes if self.step % sizes[own] == 0),
            key=sizes.__getitem__,
            default=None,
        )
        if unit is None:
            return f"{self.step / _SECOND:g} seconds"
        name = unit if self.step == sizes[unit] else counted(self.step // sizes[unit], unit)
        return f"trading {name}" if self.open_slots is not None else name

    @property
    def seasons(self) -> list[int]:
        """Their lengths in periods, the shortest first."""
        if self.unit == "month":
            return [12 // self.step] * (self.step < 12 and 12 % self.step == 0)
        if self.unit == "number" or WEEK % self.step:
            return []
        if self.step == WEEK:
            return [52]
        slots = np.arange(WEEK // self.step) if self.open_slots is None else self.open_slots
        lengths = np.unique(slots * self.step // DAY, return_counts=True)[1]
        of_days = [int(lengths[0])] * bool(np.ptp(lengths) == 0 and lengths[0] > 1)
        return sorted({*of_days, len(slots)} - {1})

    @property
    def year(self) -> int | None:
        """In periods, where that is no season of its own."""
        return (
            52 * self.seasons[-1]
            if self.seasons and self.unit == "time" and self.step < WEEK
            else None
        )

    def periods(self, times: pl.Series) -> Longs:
        """A time that is in no open slot gets -1."""
        cells = _plain(times, self.unit, self.step)
        if self.unit == "month":
            cells = cells.astype("M8[us]").astype("M8[M]").astype(np.int64)
            return (cells - self.origin) // self.step
        steps = (cells - self.origin + self.step // 2) // self.step
        if self.open_slots is None:
            return steps
        weeks, slots = np.divmod(steps, WEEK // self.step)
        places = np.searchsorted(self.open_slots, slots)
        return np.where(np.isin(slots, self.open_slots), weeks * len(self.open_slots) + places, -1)

    def times(self, periods: Longs) -> pl.Series:
        if self.open_slots is not None:
            weeks, places = np.divmod(periods, len(self.open_slots))
            periods = weeks * (WEEK // self.step) + self.open_slots[places]
        cells = self.origin + self.step * periods
        if self.unit == "number":
            return pl.Series(cells)
        if self.unit == "month":
            starts = (cells + (self.offset < 0)).astype("M8[M]").astype("M8[us]")
            cells = starts.astype(np.int64) + self.offset
        times, zone = (
            pl.Series(cells).cast(pl.Datetime("us")),
            getattr(self.dtype, "time_zone", None),
        )
        if zone is None:
            return times.cast(self.dtype)
        if self.unit == "time" and self.step <= HOUR:
            return times.dt.replace_time_zone("UTC").dt.convert_time_zone(zone)
        later = times.dt.offset_by("1h").dt.replace_time_zone(
            zone, ambiguous="earliest", non_existent="null"
        )
        return times.dt.replace_time_zone(
            zone, ambiguous="earliest", non_existent="null"
        ).fill_null(later)

    def parts(self, periods: Longs) -> dict[str, Floats]:
        """By the local clock: how far each period is through its day, week, month and year."""
        if self.unit == "number":
            return {}
        times = self.times(periods)
        local = (
            times.cast(pl.Datetime("us"))
            if times.dtype == pl.Date
            else times.dt.replace_time_zone(None)
        )
        cells = local.cast(pl.Int64).to_numpy()
        parts = {"year": (local.dt.ordinal_day().to_numpy() - 1) / 365.25}
        if self.unit == "time" and self.step < WEEK:
            parts |= {
                "week": (cells - _MONDAY) % WEEK / WEEK,
                "month": local.dt.day().to_numpy() / 31,
            }
            parts |= {"day": cells % DAY / DAY} if self.step < DAY else {}
        return parts


def _plain(times: pl.Series, unit: str, step: int) -> Longs:
    """Short steps are of real time. Longer ones follow the wall clock through its changes."""
    if unit == "number":
        return times.cast(pl.Int64).to_numpy()
    if getattr(times.dtype, "time_zone", None):
        is_short = unit == "time" and step <= HOUR
        times = (times.dt.convert_time_zone("UTC") if is_short else times).dt.replace_time_zone(
            None
        )
    return times.cast(pl.Datetime("us")).cast(pl.Int64).to_numpy()


def infer_calendar(times: pl.Series, name: str, frequency: str | None) -> Calendar:
    """`times` has no gaps. With a `frequency`, each time belongs to the period that it is in."""
    is_whole = times.dtype.is_numeric() and (times == times.cast(pl.Int64, strict=False)).all(
        ignore_nulls=False
    )
    if not (is_whole or times.dtype in (pl.Date, pl.Datetime)):
        raise HedgerowError(
            f'The time "{name}" holds no dates or whole numbers. Choose another --time, or give '
            f'--type "{name}=date".'
        )
    cells = np.unique(_plain(times, "number" if is_whole else "time", DAY))
    if len(cells) < 2:
        raise HedgerowError(f'The time "{name}" has only one value. Add the rows of other times.')
    gaps, counts = np.unique(np.diff(cells), return_counts=True)
    if is_whole:
        if frequency and not frequency.lower().startswith(("year", "annual")):
            raise HedgerowError(f'--frequency is for dates, and "{name}" holds numbers.')
        return Calendar("number", int(cells[0]), int(np.gcd.reduce(gaps)), times.dtype)
    if frequency:
        return _given(frequency, cells, times.dtype)
    if gaps[0] >= 25 * DAY and (monthly := _monthly(cells, times.dtype)):
        return monthly
    step = int(gaps[counts.argmax()])
    cells = np.unique(_plain(times, "time", step))
    # A clock change moves a day's start by an hour, and a logger's stamps by a little.
    for own in dict.fromkeys(
        (step, _rounded(float(np.median(np.diff(cells)))), _rounded(float(gaps[0])))
    ):
        slack = max(own // 20, HOUR * (own >= 4 * HOUR))
        origin = int(cells[-1] - (cells[-1] - cells[0] + own // 2) // own * own)
        is_near = np.abs((cells - origin + own // 2) % own - own // 2) <= slack
        if is_near.mean() >= _ON_THE_GRID and (
            found := _with_slots(cells, origin, own, times.dtype)
        ):
            return found
    raise HedgerowError(
        f'The times in "{name}" are not evenly spaced. Give a --frequency, such as day, and '
        "--combine sum or mean for the rows within one period."
    )


def _rounded(gap: float) -> int:
    unit = max((own for own in _UNITS.values() if own <= 1.05 * gap and own < WEEK), default=1)
    return max(1, round(gap / unit)) * unit


def _with_slots(cells: Longs, origin: int, step: int, dtype: pl.DataType) -> Calendar | None:
    """Weekends and nights that are always absent are no periods. None if most are empty even so."""
    n_periods, slots = (cells[-1] - origin) // step + 1, None
    if step <= DAY and WEEK % step == 0 and cells[-1] - cells[0] >= 2 * WEEK:
        monday = origin - (origin - _MONDAY) % WEEK // step * step
        seen = np.unique((cells - monday + step // 2) // step % (WEEK // step))
        share = len(seen) / (WEEK // step)
        if share < 1 and len(cells) >= 0.7 * share * n_periods and len(cells) >= 2 * len(seen):
            origin, slots, n_periods = monday, seen, n_periods * share
    is_sound = len(cells) >= _LEAST_FILLED * n_periods
    return Calendar("time", origin, step, dtype, 0, slots) if is_sound else None


def _monthly(cells: Longs, dtype: pl.DataType) -> Calendar | None:
    months = (cells + HOUR).astype("M8[us]").astype("M8[M]")
    offsets = cells - months.astype("M8[us]").astype(np.int64)
    from_ends = cells - (months + 1).astype("M8[us]").astype(np.int64)
    usual = min((offsets, from_ends), key=np.ptp)
    if np.ptp(usual) > 4 * DAY or np.diff(numbers := months.astype(np.int64)).min() < 1:
        return None
    offset = usual.min() if usual is offsets else usual.max()
    return Calendar(
        "month", int(numbers[0]), int(np.gcd.reduce(np.diff(numbers))), dtype, int(offset)
    )


def _given(frequency: str, cells: Longs, dtype: pl.DataType) -> Calendar:
    word = frequency.strip().lower()
    parts = re.fullmatch(r"([1-9]\d{0,3})? ?([a-z]+?)s?", _NAMED.get(word, word))
    if not parts or parts[2] not in _UNITS | _MONTHS:
        raise HedgerowError(
            f'--frequency cannot be "{frequency}". Write it as day, month or "15 minutes".'
        )
    count = int(parts[1] or 1)
    if parts[2] in _MONTHS:
        step = count * _MONTHS[parts[2]]
        first = int(cells[:1].astype("M8[us]").astype("M8[M]").astype(np.int64)[0])
        return Calendar("month", first // step * step, step, dtype)
    step = count * _UNITS[parts[2]]
    starts = np.unique(cells - (cells - _MONDAY) % step)
    return _with_slots(starts, int(starts[0]), step, dtype) or Calendar(
        "time", int(starts[0]), step, dtype
    )


def microseconds(times: pl.Series, calendar: Calendar) -> Longs:
    return _plain(times, calendar.unit, calendar.step)


def floored(times: pl.Series, calendar: Calendar) -> pl.Series:
    """The start of the period that each time is in."""
    if calendar.unit != "time":
        return times
    cells = _plain(times, "time", calendar.step)
    return pl.Series(cells - (cells - calendar.origin) % calendar.step).cast(pl.Datetime("us"))


def is_clock_change(times: pl.Series) -> Any:
    """Whether each could be in the hour that comes twice, when clocks go back on a Sunday."""
    if times.dtype != pl.Datetime or getattr(times.dtype, "time_zone", None):
        return np.zeros(len(times), bool)
    is_season = times.dt.month().is_in([3, 4, 9, 10, 11])
    return (is_season & (times.dt.weekday() == 7) & (times.dt.hour() <= 3)).to_numpy()
