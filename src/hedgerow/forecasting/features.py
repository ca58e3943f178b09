"""What a learner sees of a series at an origin. Nothing here reads a value after that origin.

Values are taken from the recent *level*, in units of the recent *scale*. So one model serves series
of any size, and a trend goes on beyond the values that it was learned from.
"""

from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.forecasting.series import Series

_SHORT_GAP, _SEASONS_BACK, _FEWEST_FOR_A_SCALE = 2, 8, 60
_RECENT, _FEWEST_MOVES, _UNDONE, _CARRIED_ON, _STEADY = 2000, 30, -0.15, 0.35, 0.8


class Questions(NamedTuple):
    """Each asks for one series' value, some steps after an origin."""

    series: Longs
    origins: Longs
    steps: Longs

    def only(self, kept: np.ndarray | slice) -> "Questions":
        return Questions(*(own[kept] for own in self))


def carried_forward(values: Floats) -> Floats:
    latest = np.maximum.accumulate(
        np.where(np.isnan(values), 0, np.arange(values.shape[1])), axis=1
    )
    return np.take_along_axis(values, latest, axis=1)


class _Sums:
    """Means over windows that end at a period, and start no earlier than the values do."""

    def __init__(self, values: Floats) -> None:
        self._base = np.nan_to_num(
            values[np.arange(len(values)), (~np.isnan(values)).argmax(axis=1)]
        )
        self._sums, self._counts = (
            np.pad(np.cumsum(own, axis=1), ((0, 0), (1, 0)))
            for own in (np.nan_to_num(values - self._base[:, None]), ~np.isnan(values))
        )

    def mean(self, series: Longs, ends: Longs, length: int) -> Floats:
        stops, starts = (ends + 1).clip(0), (ends + 1 - length).clip(0)
        counts = self._counts[series, stops] - self._counts[series, starts]
        sums = self._sums[series, stops] - self._sums[series, starts]
        return np.asarray(self._base[series] + sums / np.where(counts > 0, counts, np.nan))


class History:
    def __init__(self, series: Series, seasons: list[int]) -> None:
        self.series, self.seasons, values = series, seasons, series.values
        self.cycle = max(seasons, default=1)
        self.starts: Longs = (~np.isnan(values)).argmax(axis=1)
        self.filled = self._filled(values)
        self._sums = _Sums(self.filled)
        self._moves = _Sums(np.abs(np.diff(carried_forward(values), prepend=np.nan)) + 0 * values)
        self._lagged = [_Sums(carried_forward(own)) for own in series.lagged.values()]
        self._known = [np.nan_to_num(carried_forward(own)) for own in series.known.values()]
        self._parts = series.calendar.parts(series.first + np.arange(values.shape[1]))

    def _filled(self, values: Floats) -> Floats:
        """A short gap repeats the last value, and a longer one the last season."""
        filled = values.copy()
        for back in (*range(1, _SHORT_GAP + 1), *(self.cycle * own for own in (1, 2, 3))):
            np.copyto(filled[:, back:], values[:, :-back], where=np.isnan(filled[:, back:]))
        return carried_forward(filled)

    @property
    def wanders(self) -> bool:
        """Like a price: one change says little of the next, and they have no steady direction."""
        moves = np.nan_to_num(np.diff(self.series.values)[:, -_RECENT:])
        moves = np.tanh(moves / (2 * np.abs(moves).mean(axis=1, keepdims=True) + 1e-300))
        if np.count_nonzero(moves) < _FEWEST_MOVES:
            return False
        likeness = (moves[:, 1:] * moves[:, :-1]).sum() / np.square(moves).sum()
        is_aimless = (
            moves.sum() ** 2 < max(16, np.count_nonzero(moves) / 16) * np.square(moves).sum()
        )
        return bool(is_aimless and _UNDONE <= likeness <= _CARRIED_ON)

    def truth(self, asked: Questions) -> Floats:
        return self.series.values[asked.series, asked.origins + asked.steps]

    def at(self, series: Longs, periods: Longs) -> Floats:
        return np.where(periods >= 0, self.filled[series, periods.clip(0)], np.nan)

    def level(self, asked: Questions) -> Floats:
        return self._sums.mean(asked.series, asked.origins, self.cycle)

    def scale(self, asked: Questions) -> Floats:
        """The usual size of one step's change."""
        series, origins, _ = asked
        recent = self._moves.mean(series, origins, max(4 * self.cycle, _FEWEST_FOR_A_SCALE))
        ever = self._moves.mean(series, origins, self.filled.shape[1])
        scales, size = np.nan_to_num(np.where(recent > 0, recent, ever)), np.abs(self.level(asked))
        return np.where(scales > 1e-12 * size, scales, size / 10 + 1e-9)

    def drift(self, asked: Questions) -> Floats:
        """The last value, carried on at the mean slope if the series has kept to that."""
        series, origins, steps = asked
        last, starts = self.at(series, origins), self.starts[series]
        slopes = (last - self.at(series, starts)) / np.maximum(1, origins - starts)
        is_steady = np.abs(slopes) > _STEADY * self._moves.mean(series, origins, len(self.filled.T))
        return np.asarray(last + steps * slopes * (is_steady & (origins - starts > 2)))

    def aligned(self, asked: Questions, season: int, n_back: int = 0) -> Floats:
        """The last known value at the same point of the season, or an earlier one."""
        n_seasons = -(-asked.steps // season) + n_back
        return self.at(asked.series, asked.origins + asked.steps - n_seasons * season)

    def features(self, asked: Questions) -> tuple[Floats, int]:
        """And how many of the first suit a linear model. The others are only for trees."""
        (series, origins, steps), cycle = asked, self.cycle
        level, scale, targets = self.level(asked), self.scale(asked), origins + steps

        def mean(length: int, back: int | Longs = 0) -> Floats:
            return self._sums.mean(series, origins - back, length)

        windows = sorted({2, 4, 8, *self.seasons, *(cycle * own for own in (2, 4, 8))} - {cycle})
        moves = [self.at(series, origins - back) - level for back in range(3)]
        moves += [mean(own) - level for own in windows]
        for season in self.seasons:
            earlier = np.array([self.aligned(asked, season, own) for own in range(_SEASONS_BACK)])
            n_back = (-(-steps // season) + np.arange(_SEASONS_BACK)[:, None]) * season
            # Each as it stood from its own time's level, since the level moves.
            shapes = earlier - np.array(
                [mean(cycle, (own - steps - cycle // 2).clip(0)) for own in n_back]
            )
            shapes = np.where(np.isnan(shapes), np.nan_to_num(shapes[0]), shapes)
            moves += [earlier[0] - level, shapes[:3].mean(axis=0), np.median(shapes, axis=0)]
            moves += [mean(own) - mean(own, season) for own in sorted({1, 3, self.seasons[0]})]
        for span in (max(cycle, 4), max(4 * cycle, 12)):
            moves.append((mean(span) - mean(span, span)) * (steps + cycle / 2) / span)
        if year := self.series.calendar.year:
            then = mean(2 * cycle, year - steps.clip(max=year - cycle) - cycle) - mean(
                2 * cycle, year - cycle // 2
            )
            moves.append(np.where(origins - year >= self.starts[series] + cycle, then, 0))
        columns = [own / scale for own in moves] + [steps.astype(float)]
        for sums in self._lagged:
            usual = sums.mean(series, origins, 8 * max(cycle, 4))
            columns += [sums.mean(series, origins, own) - usual for own in sorted({1, cycle})]
        for known in self._known:
            before = (targets - -(-steps // cycle) * cycle).clip(0)
            columns += [known[series, targets], known[series, before], known[series, origins]]
        if "year" in self._parts and (year or not self.seasons):
            angles, has_a_year = (
                2 * np.pi * self._parts["year"],
                origins - self.starts[series] >= (year or 0),
            )
            columns += [
                (own(angles[targets]) - own(angles[origins])) * has_a_year
                for own in (np.sin, np.cos)
            ]
        n_linear = len(columns)
        columns += [own[targets] for name, own in self._parts.items() if name != "year" or not year]
        columns += [
            level / scale,
            series.astype(float),
            self._moves.mean(series, origins, max(cycle, 5)) / scale,
        ]
        return np.nan_to_num(np.column_stack(columns), posinf=0, neginf=0), n_linear

    def windows(self, series: Longs, origins: Longs, length: int) -> Floats:
        """The last values up to each origin, from its level and in its scale."""
        asked = Questions(series, origins, origins)
        values = self.at(series[:, None], origins[:, None] + np.arange(1 - length, 1))
        return np.nan_to_num((values - self.level(asked)[:, None]) / self.scale(asked)[:, None])

    def examples(self, cut: int, horizon: int, most: int, seed: int) -> Questions:
        """Questions that were answered by period `cut`, with their origins in order."""
        values = self.series.values[:, : cut + 1]
        warm_up = np.minimum(
            max(self.cycle, 4), (np.minimum(cut, self.series.ends) - self.starts) // 3
        )
        is_ready = ~np.isnan(values) & (np.arange(cut + 1) >= (self.starts + warm_up)[:, None])
        origins, series = np.nonzero(is_ready.T)
        picks = np.arange(min(most, len(origins) * horizon))
        if len(origins) * horizon > most:
            picks = np.sort(np.random.default_rng(seed).choice(len(origins) * horizon, most, False))
        asked = Questions(series[picks // horizon], origins[picks // horizon], picks % horizon + 1)
        asked = asked.only(asked.origins + asked.steps <= cut)
        return asked.only(~np.isnan(self.truth(asked)))
