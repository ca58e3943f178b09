"""The `forecast` verb."""

import importlib.util
from collections.abc import Callable, Sequence
from typing import Any, Unpack

import numpy as np

from hedgerow.clock import Clock
from hedgerow.engine.arrays import Floats
from hedgerow.errors import (
    HedgerowError,
    check_jobs,
    check_rules,
    check_seed,
    chosen,
    needs_extra,
    notify,
)
from hedgerow.files import PathLike, write_page
from hedgerow.forecasting.backtest import NAIVE, Backtest, Round, direction, rounds
from hedgerow.forecasting.candidates import CANDIDATES, Fit
from hedgerow.forecasting.features import History, Questions
from hedgerow.forecasting.result import Forecast
from hedgerow.forecasting.series import Roles, Series, read_series
from hedgerow.tables.extending import beside
from hedgerow.tables.options import Overrides, read_options
from hedgerow.tables.reading import read_cells
from hedgerow.tables.writing import check_table_outputs, write_table
from hedgerow.workflow.steadiness import steady_libraries

MOST_STEPS = 10_000

_MOST_SMOOTHED_SERIES, _LONGEST_FOUND_SEASON = 20, 400
_ALIASES = {"snaive": "seasonal-naive", "lstm": "rnn", "gru": "rnn", "smoothing": "ets"}


def forecast(
    data: Any,
    *,
    time: str,
    target: str,
    horizon: int,
    group: str | Sequence[str] = (),
    future: Any = None,
    level: float = 0.8,
    models: str | Sequence[str] | None = None,
    frequency: str | None = None,
    combine: str | None = None,
    season: int | None = None,
    ignore: str | Sequence[str] = (),
    out: PathLike | None = None,
    report: PathLike | None = None,
    budget: float | None = None,
    seed: int = 0,
    jobs: int | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Forecast:
    """The next `horizon` values of each series, with bounds that hold a share `level` of them.

    `data` and `future` are files or frames. `future` has the columns that are known in advance.
    """
    check_rules(
        (1 <= horizon <= MOST_STEPS, f"--horizon must be from 1 to {MOST_STEPS:,} periods"),
        (0 < level < 1, "--level must be between 0 and 1, such as 0.8"),
        (season is None or season >= 1, "--season must be a number of periods"),
    )
    check_seed(seed)
    check_jobs(jobs)
    check_table_outputs(out, [report], data, future)
    clock, combine = (
        Clock(budget, on_progress),
        combine and chosen("--combine", combine, ("sum", "mean")),
    )
    table = read_cells(data, read_options(**overrides), on_progress)
    series = read_series(
        table, Roles(time, target, group or (), ignore), horizon, future, frequency, combine
    )
    seasons, main_season = _seasons(series, season)
    history = History(series, seasons)
    wanted = _wanted(models, series, main_season)
    tested = rounds(history, horizon)
    if not tested:
        raise HedgerowError("The series are too short to test a forecast on. Add earlier rows.")
    owners, steps = np.indices((len(series.ends), horizon)).reshape(2, -1)
    final = Round(int(series.ends.max()), Questions(owners, series.ends[owners], steps + 1))
    fits = [Fit(history, main_season, horizon, *own, seed, jobs, clock) for own in (*tested, final)]
    with steady_libraries(), clock.catching_ctrl_c():
        forecasts = _forecasts(fits, wanted, clock)

    asked = Questions(*map(np.concatenate, zip(*(own.asked for own in tested), strict=True)))
    n_asked = len(asked.steps)
    past = {name: own[:n_asked] for name, own in forecasts.items()}
    test = Backtest(asked, history.truth(asked), history.scale(asked), past)
    wanders = history.wanders
    name = test.choose([own for own in forecasts if own in wanted] or ["naive"], wanders)
    point = forecasts[name][n_asked:]
    lower, upper = _bounds(history, test, name, final.asked, point, level)
    figures = {"forecast": point, "lower": lower, "upper": upper}
    learned = [own for own in past if own not in NAIVE]
    is_like_a_price = wanders and test.error("naive") < 1.1 * test.error(name)
    found = Forecast(
        beside(series.frame(owners, final.asked.origins + final.asked.steps), figures),
        name,
        level,
        name not in NAIVE and test.clearly_beats(name, "naive"),
        direction(test, test.best(learned)) if learned and is_like_a_price else None,
        main_season,
        series,
        test,
    )
    if out is not None:
        write_table(found.table, out)
    if report is not None:
        from hedgerow.report.finding_page import finding_page  # imports matplotlib

        write_page(report, finding_page(f"A forecast of {series.target}", found, found.charts()))
    return found


def _wanted(models: str | Sequence[str] | None, series: Series, season: int | None) -> list[str]:
    if models is None:
        wanted = ["naive", *["seasonal-naive"] * bool(season), "linear", "boosting", "blend"]
        if len(series.ends) > _MOST_SMOOTHED_SERIES:
            return wanted
        if importlib.util.find_spec("statsmodels"):
            return [*wanted, "ets"]
        notify("Exponential smoothing is not tried. For it, run: pip install '.[forecast]'")
        return wanted
    given = (
        own.strip().lower().replace("_", "-").replace(" ", "-")
        for own in (models.split(",") if isinstance(models, str) else models)
    )
    wanted = [chosen("--models", _ALIASES.get(own, own), [*CANDIDATES, "blend"]) for own in given]
    if "rnn" in wanted:  # before any work is done
        with needs_extra("neural"):
            importlib.import_module("torch")
    return wanted + ["linear", "boosting"] * (set(wanted) == {"blend"})


def _seasons(series: Series, given: int | None) -> tuple[list[int], int | None]:
    """Those that the series are long enough for, and the one that repeats best."""
    if given:
        return [given] * (given > 1), given if given > 1 else None
    early = series.values[:, : int(0.6 * (series.ends.max() + 1))]  # which no backtest asks about

    def change(lag: int) -> float:
        moves = np.abs(early[:, lag:] - early[:, :-lag])
        return float(np.nanmean(moves)) if np.isfinite(moves).any() else np.inf

    seasons = [own for own in series.calendar.seasons if 1.5 * own <= series.ends.max() + 1]
    if series.calendar.unit == "number":
        changes = np.array(
            [change(own) for own in range(1, min(_LONGEST_FOUND_SEASON, early.shape[1] // 2) + 1)]
        )
        is_dip = (changes < 0.6 * np.maximum.accumulate(changes)) & (
            changes <= np.append(changes[1:], np.inf)
        )
        dips = np.flatnonzero(is_dip & (changes <= 1.3 * changes[is_dip].min(initial=np.inf)))
        seasons = (dips[:1] + 1).tolist()
    return seasons, min(seasons, key=change, default=None)


def _forecasts(fits: Sequence[Fit], wanted: Sequence[str], clock: Clock) -> dict[str, Floats]:
    """Each candidate's answers to every round's questions, and then to the real ones."""
    history, forecasts = fits[0].history, {}
    is_positive = np.minimum.accumulate(np.nan_to_num(history.filled), axis=1) >= 0
    for name, answers in CANDIDATES.items():
        if not (name in wanted or name == "naive" or (name in NAIVE and fits[0].season)):
            continue
        parts = []
        for number, fit in enumerate(fits):
            if clock.is_over and name not in NAIVE and name != "rnn":
                notify(f"{name} was left out, as the run was cut short.")
                break
            clock.start_part(f"{name}, fit {number + 1} of {len(fits)}", 1 / (len(fits) - number))
            floor = np.where(is_positive[fit.asked.series, fit.asked.origins], 0, -np.inf)
            parts.append(np.maximum(answers(fit), floor))
        else:
            forecasts[name] = np.concatenate(parts)
    members = [own for name, own in forecasts.items() if name not in NAIVE]
    return forecasts | (
        {"blend": np.mean(members, axis=0)} if "blend" in wanted and len(members) > 1 else {}
    )


def _bounds(
    history: History, test: Backtest, name: str, asked: Questions, point: Floats, level: float
) -> tuple[Floats, Floats]:
    """From the backtest's errors, each as a multiple of its usual size."""
    levels = history.level(test.asked)
    widths = test.widths(name, levels)
    errors = (test.truth - test.forecasts[name]) / widths(
        test.asked.steps, test.forecasts[name], levels, test.fair_scales
    )
    low, high = np.quantile(errors, [(1 - level) / 2, (1 + level) / 2], method="weibull")
    low, high, own = (
        min(low, 0),
        max(high, 0),
        widths(asked.steps, point, history.level(asked), history.scale(asked)),
    )
    floor = np.where(np.nanmin(history.series.values, axis=1) >= 0, 0, -np.inf)[asked.series]
    return np.maximum(point + low * own, floor), point + high * own
