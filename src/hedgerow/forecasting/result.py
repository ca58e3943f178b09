"""What `forecast` returns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from hedgerow.errors import counted, listed
from hedgerow.forecasting.backtest import NAIVE, Backtest, Direction
from hedgerow.forecasting.series import Series
from hedgerow.report.assessment import Chart, Line
from hedgerow.report.figures import figure, joined
from hedgerow.report.finding import Finding, Grid
from hedgerow.report.words import percent
from hedgerow.tables.extending import beside

_MOST_DRAWN, _FEW_ORIGINS = 8, 10


@dataclass(frozen=True, eq=False, repr=False)
class Forecast(Finding):
    table: pl.DataFrame  # any groups, the time, forecast, lower and upper
    model: str
    level: float
    beats_naive: bool  # clearly, in the backtest
    direction: Direction | None  # for a series that moves like a price
    season: int | None
    _series: Series
    _test: Backtest

    @property
    def frequency(self) -> str:
        return self._series.calendar.name

    @property
    def horizon(self) -> int:
        return len(self.table) // len(self._series.ends)

    @property
    def leaderboard(self) -> pl.DataFrame:
        """Each candidate's mean absolute error in the backtest, and that as a share of naive's."""
        errors, naive = (
            {own: self._test.error(own) for own in self._test.forecasts},
            self._test.error("naive"),
        )
        rows = [(name, own, own / naive if naive else 1.0) for name, own in errors.items()]
        table = pl.DataFrame(rows, ["model", "mae", "against_naive"], orient="row")
        return table.sort("mae", maintain_order=True)

    @property
    def backtest(self) -> pl.DataFrame:
        """Every past forecast, with a column for each candidate."""
        (series, origins, steps), test = self._test.asked, self._test
        columns = {"origin": self._series.times(origins), "step": steps, "actual": test.truth}
        frame: pl.DataFrame = beside(
            self._series.frame(series, origins + steps), columns | test.forecasts
        )
        return frame

    @property
    def _n_origins(self) -> int:
        return len(np.unique(self._test.asked.origins))

    @property
    def _why_a_blend(self) -> str:
        members = [own for own in self._test.forecasts if own not in (*NAIVE, "blend")]
        start, first = f"The blend is the mean of {joined(members)}", self.leaderboard["model"][0]
        if first == "blend":
            return f"{start}, and had the least error."
        return (
            f"{start}. A mean is steadier than one model, so it stands until it is clearly beaten, "
            f"and the lead of {first} is too slight or too uneven for that."
        )

    @property
    def verdicts(self) -> list[str]:
        series, test, error = self._series, self._test, self._test.error(self.model)
        lines = [
            f'"{series.target}", {counted(self.horizon, "period")} ahead'
            + f" for {len(series.ends):,} series" * bool(series.keys.width)
            + f", by {self.model}. A period is one {self.frequency}"
            + (f", and a season {self.season}." if self.season else "."),
            f"From {counted(self._n_origins, 'origin')} it was off by {figure(error)} on average"
            + "".join(
                f"; {own} by {figure(test.error(own))}"
                for own in NAIVE
                if own in test.forecasts and own != self.model
            )
            + f". Its {percent(self.level)} intervals are sized by those errors.",
        ]
        if self.model == "blend":
            lines.append(self._why_a_blend)
        if self.model == "naive" and len(set(test.forecasts) - set(NAIVE)):
            lines.append(
                "Nothing beats the naive forecast, which repeats the last value."
                + " That is usual for prices." * bool(self.direction)
            )
        elif self.model == "seasonal-naive":
            lines.append("Nothing beats repeating the last season.")
        elif not self.beats_naive and self.model != "naive":
            lines.append(
                "It is not clearly better than the naive forecast, which repeats the last value."
            )
        if own := self.direction:
            lines.append(
                f"{own.model} called the next period's direction right in {percent(own.right)} of "
                f"{own.calls:,} tries, against {percent(own.by_chance)} by chance: "
                + ("beyond luck." if own.p_value < 0.01 else "no sign of skill.")
            )
        if self._n_origins < _FEW_ORIGINS or test.asked.steps.max() < self.horizon:
            lines.append(
                "The history is short for this horizon, so the choice and bounds are rough."
            )
        if series.known_columns:
            lines.append(f"Known in advance: {listed(series.known_columns)}.")
        if series.lagged:
            lines.append(f"Used only as of each origin: {listed(series.lagged)}.")
        return lines + [f"{counted(series.n_gaps, 'period')} had no value."] * bool(series.n_gaps)

    def grids(self, most_lines: int) -> list[Grid]:
        scale = float(np.abs(self.table["upper"].to_numpy()).max())
        lines = [
            [*map(str, row[:-3]), *(figure(own, scale) for own in row[-3:])]
            for row in self.table[:most_lines].iter_rows()
        ]
        board = self.leaderboard.rows()
        standings = [
            [name, figure(error, board[0][1]), f"{ratio:.2f}"] for name, error, ratio in board
        ]
        return [
            Grid(
                "The backtest", ("model", "mean absolute error", "against naive"), "lrr", standings
            ),
            Grid(
                "The forecast",
                self.table.columns,
                "rrr".rjust(self.table.width, "l"),
                lines,
                len(self.table),
            ),
        ]

    def summary(self) -> dict[str, Any]:
        names = ("model", "frequency", "season", "horizon", "level", "beats_naive")
        return {name: getattr(self, name) for name in names} | {
            "direction": self.direction and self.direction._asdict(),
            "known_in_advance": self._series.known_columns,
            "origins": self._n_origins,
            "leaderboard": self.leaderboard.to_dicts(),
            "findings": self.verdicts,
            "forecast": self.table.to_dicts(),
        }

    def charts(self) -> dict[str, Sequence[Chart]]:
        sizes = np.nanmean(np.abs(self._series.values), axis=1)
        largest = np.argsort(-sizes, kind="stable")[:_MOST_DRAWN].tolist()
        return {
            "History and forecast": list(map(self._ahead, largest)),
            "Past forecasts": [self._past(largest[0]), self._by_step()],
        }

    def _line(self, periods: Any, values: Any, label: str = "", style: str = "line") -> Line:
        times = self._series.times(periods)
        is_zoned = getattr(times.dtype, "time_zone", None)
        return Line(
            (times.dt.replace_time_zone(None) if is_zoned else times).to_numpy(),
            values,
            label,
            style,
        )

    def _name(self, series: int) -> str:
        keys = self._series.keys
        return ", ".join(map(str, keys.row(series))) if keys.width else self._series.target

    def _ahead(self, series: int) -> Chart:
        end, own = (
            int(self._series.ends[series]),
            self.table[series * self.horizon :][: self.horizon],
        )
        past = np.arange(max(0, end - max(5 * self.horizon, 2 * (self.season or 0), 90)), end + 1)
        later, values = np.arange(end, end + self.horizon + 1), self._series.values[series]
        point, lower, upper = (
            np.append(values[end], own[name]) for name in ("forecast", "lower", "upper")
        )
        is_known = ~np.isnan(values[past])
        lines = [
            self._line(past[is_known], values[past][is_known], "actual"),
            self._line(later, (lower, upper), style="band"),
            self._line(later, point, "forecast"),
        ]
        return Chart(
            self._name(series),
            f"The band holds {percent(self.level)} of values.",
            lines=lines,
            is_wide=True,
        )

    def _past(self, series: int) -> Chart:
        asked, lines, free = self._test.asked, list[Line](), np.inf
        for origin in np.unique(asked.origins[asked.series == series])[::-1].tolist():
            if origin + self.horizon <= free and len(lines) < max(5, 150 // self.horizon):
                is_own, free = (asked.series == series) & (asked.origins == origin), origin
                values = self._test.forecasts[self.model][is_own]
                lines.append(
                    self._line(
                        origin + asked.steps[is_own], values, "" if lines else "forecast", "pieces"
                    )
                )
        periods = np.arange(
            int(min(free, self._series.ends[series])), self._series.ends[series] + 1
        )
        periods = periods[~np.isnan(self._series.values[series, periods])]
        actual = self._line(periods, self._series.values[series, periods], "actual")
        caption = "The latest forecasts from past origins, against what then happened."
        return Chart(self._name(series), caption, lines=[*lines, actual], is_wide=True)

    def _by_step(self) -> Chart:
        test, lines = self._test, []
        steps, places = np.unique(test.asked.steps, return_inverse=True)
        for name in dict.fromkeys((*NAIVE, self.model)):
            if name in test.forecasts:
                errors = np.bincount(
                    places, np.abs(test.truth - test.forecasts[name])
                ) / np.bincount(places)
                lines.append(
                    Line(
                        steps,
                        errors,
                        name if name in NAIVE else "forecast",
                        "marked" if len(steps) < 30 else "line",
                    )
                )
        return Chart(
            "Error by horizon", "The mean absolute error.", "periods ahead", "", lines, is_wide=True
        )
