"""Forecasts from past origins: they choose the model, and their errors size its intervals."""

import contextlib
import functools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.forecasting.features import History, Questions

NAIVE = ("naive", "seasonal-naive")

_TESTED_SHARE, _MOST_ORIGINS, _MOST_QUESTIONS, _N_FITS = 0.4, 240, 300_000, 4
_SURE, _LEAST_GAIN = 2.0, 0.02  # standard errors, and a share of the error
_GAIN_ON_PRICES = 0.06  # a long rise gives a few percent, and is no skill


class Round(NamedTuple):
    """Models are fitted once, up to its first origin."""

    cut: int
    asked: Questions


def rounds(history: History, horizon: int) -> list[Round]:
    values, ends = history.series.values, history.series.ends
    last = int(ends.max())
    n_tested = max(
        2, min(int(_TESTED_SHARE * (last + 1)), max(40 * horizon, 8 * history.cycle, 1500))
    )
    n_origins = min(n_tested, _MOST_ORIGINS, max(_N_FITS, _MOST_QUESTIONS // (horizon * len(ends))))
    # Spread by the golden ratio, so that no step falls always on one point of a season.
    places = (np.arange(n_origins) + np.arange(n_origins) * (math.sqrt(5) - 1) / 2 % 1) / n_origins
    origins = np.unique(
        last - n_tested + (places * n_tested).astype(int)
        if n_origins < n_tested
        else np.arange(last - n_tested, last)
    )
    found = []
    for own in np.array_split(origins, min(_N_FITS, len(origins))):
        places, series, steps = np.indices((len(own), len(ends), horizon)).reshape(3, -1)
        asked = Questions(series, own[places], steps + 1)
        is_ready = ~np.isnan(values[asked.series, asked.origins]) & (
            asked.origins > history.starts[series]
        )
        if (is_kept := is_ready & ~np.isnan(history.truth(asked))).any():
            found.append(Round(int(own[0]), asked.only(is_kept)))
    return found


@dataclass(frozen=True, eq=False)
class Backtest:
    asked: Questions
    truth: Floats
    scales: Floats
    forecasts: dict[str, Floats]

    def error(self, name: str) -> float:
        return float(np.abs(self.truth - self.forecasts[name]).mean())

    def _losses(self, name: str) -> Floats:
        """For each origin. Scaled, so that no one series or year decides."""
        _, places = np.unique(self.asked.origins, return_inverse=True)
        return np.asarray(
            np.bincount(places, np.abs(self.truth - self.forecasts[name]) / self.fair_scales)
        )

    @functools.cached_property
    def fair_scales(self) -> Floats:
        """A series that has only just begun to move has a scale of next to nothing."""
        sums = np.bincount(self.asked.series, np.abs(self.truth - self.forecasts["naive"]))
        usual = (sums / np.bincount(self.asked.series).clip(1))[self.asked.series]
        return np.maximum(self.scales, usual / 20)

    def clearly_beats(self, name: str, other: str, least_gain: float = _LEAST_GAIN) -> bool:
        """Origins closer than the horizon share their errors, so they are taken in blocks."""
        gains, origins = self._losses(other) - self._losses(name), np.unique(self.asked.origins)
        length = min(int(self.asked.steps.max()), math.ceil((np.ptp(origins) + 1) / 4))
        blocks = np.bincount(
            np.unique((origins - origins[0]) // length, return_inverse=True)[1], gains
        )
        if len(blocks) < 2 or gains.sum() <= least_gain * self._losses(other).sum():
            return False
        error = blocks.std(ddof=1) * math.sqrt(len(blocks))
        is_vast = gains.sum() > self._losses(other).sum() / 3 and (blocks > 0).mean() >= 0.75
        return bool(is_vast or gains.sum() > _SURE * error)

    def best(self, names: Sequence[str]) -> str:
        return min(names, key=lambda own: self._losses(own).sum())

    def choose(self, names: Sequence[str], wanders: bool) -> str:
        """The likeliest stands until another clearly beats it: the blend or, for prices, naive."""
        learned = [own for own in names if own not in NAIVE]
        pick = "blend" if "blend" in learned else self.best(learned or names)
        for rivals in filter(None, (learned, [own for own in names if own in NAIVE])):
            pick = self.best(rivals) if self.clearly_beats(self.best(rivals), pick) else pick
        if "naive" in names and wanders and not self.clearly_beats(pick, "naive", _GAIN_ON_PRICES):
            return "naive"
        return "naive" if "naive" in names and not self.error("naive") else pick

    def widths(
        self, name: str, levels: Floats
    ) -> Callable[[Longs, Floats, Floats, Floats], Floats]:
        """An error's usual size, from its step, its forecast, and its origin's level and scale."""
        longest, is_positive = self.asked.steps.max(), self.truth.min() >= 0

        def terms(steps: Longs, forecasts: Floats, levels: Floats) -> Floats:
            ratios = np.divide(
                forecasts, levels, np.ones(len(steps)), where=(levels > 0) & is_positive
            )
            logs = np.log(steps.clip(max=longest))
            return np.column_stack([np.ones(len(steps)), logs, np.log(ratios.clip(0.03, 10))])

        sizes = np.abs(self.truth - self.forecasts[name]) / self.fair_scales
        cells, weights = terms(self.asked.steps, self.forecasts[name], levels), np.zeros(3)
        with contextlib.suppress(np.linalg.LinAlgError):
            logs = np.log(sizes + 0.1 * sizes.mean() + 1e-12)
            weights = np.linalg.solve(cells.T @ cells + np.diag([0, 2, 2]), cells.T @ logs).clip(
                [-np.inf, 0, 0], [np.inf, 1, 1]
            )

        def widths(steps: Longs, forecasts: Floats, levels: Floats, scales: Floats) -> Floats:
            beyond = np.sqrt(np.maximum(1, steps / longest))  # than the backtest could reach
            return np.asarray(scales * beyond * np.exp(terms(steps, forecasts, levels) @ weights))

        return widths


class Direction(NamedTuple):
    """How often the next step's direction was called right."""

    model: str
    calls: int
    right: float
    by_chance: float  # always calling the commoner direction
    p_value: float


def direction(test: Backtest, name: str) -> Direction | None:
    moves, calls = (
        np.sign(own - test.forecasts["naive"]) for own in (test.truth, test.forecasts[name])
    )
    is_call = (test.asked.steps == 1) & (moves != 0) & (calls != 0)
    if not (n_calls := int(is_call.sum())):
        return None
    n_right, rises = int((moves == calls)[is_call].sum()), float((moves[is_call] > 0).mean())
    chance = max(rises, 1 - rises)
    return Direction(
        name, n_calls, n_right / n_calls, chance, float(special.bdtrc(n_right - 1, n_calls, chance))
    )
