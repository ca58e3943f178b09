"""Exponential smoothing, from statsmodels."""

import itertools
import warnings
from typing import Any

import numpy as np
from statsmodels.tsa.exponential_smoothing.ets import ETSModel

from hedgerow.engine.arrays import Floats
from hedgerow.forecasting.features import History, Questions

_MOST_VALUES, _FEWEST_VALUES, _LONGEST_SEASON = 1500, 10, 200


def smoothed_forecasts(history: History, cut: int, asked: Questions) -> Floats:
    """Each series is fitted up to the cut, and followed to each origin. NaN if too short."""
    forecasts = np.full(len(asked.steps), np.nan)
    for series in np.unique(asked.series).tolist():
        own = asked.only(is_own := asked.series == series)
        stop = min(cut, int(history.series.ends[series])) + 1
        start = max(int(history.starts[series]), stop - _MOST_VALUES)
        if stop - start >= _FEWEST_VALUES and np.ptp(history.filled[series, start:stop]) > 0:
            values = history.filled[series, start : own.origins.max() + 1]
            with warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
                own = own._replace(origins=own.origins - start)
                forecasts[is_own] = _forecasts(values, stop - start, history.seasons, own)
    return forecasts


def _forecasts(values: Floats, n_fitted: int, seasons: list[int], asked: Questions) -> Floats:
    unit = np.abs(values[:n_fitted]).mean()
    values, fitted = values / unit, values[:n_fitted] / unit
    usable = [
        own for own in seasons if own <= _LONGEST_SEASON and max(2 * own, 10 + own) <= n_fitted
    ]
    kinds = ["add", "mul"] if fitted.min() > 0.05 else ["add"]
    cycles: list[Any] = [(None, None), *itertools.product(kinds, usable[-1:])]
    trends = [(None, False), ("add", True), ("add", False)]

    def model(cells: Floats, cycle: Any, trend: Any, **start: Any) -> Any:
        cells = cells.clip(1e-3) if cycle[0] == "mul" else cells
        start = start or {"initialization_method": "heuristic"}
        return ETSModel(cells, "add", *trend, *cycle, **start)

    fits = {
        (cycle, trend): model(fitted, cycle, trend).fit(disp=False, maxiter=60)
        for cycle, trend in itertools.product(cycles, trends)
    }
    # A season's starting values were found from the data too, though by no search.
    cycle, trend = min(
        fits, key=lambda own: np.nan_to_num(fits[own].aic + 2 * (own[0][1] or 0), nan=np.inf)
    )
    best = fits[cycle, trend]
    start = {"initial_level": best.model.initial_level, "initialization_method": "known"}
    start |= {"initial_trend": best.model.initial_trend} if trend[0] else {}
    start |= {"initial_seasonal": best.model.initial_seasonal} if cycle[0] else {}
    states = model(values, cycle, trend, **start).smooth(best.params)
    _, origins, steps = asked
    forecasts = np.asarray(states.level)[origins]
    if trend[0]:
        damping = best.damping_trend if trend[1] else 1.0
        forecasts += (
            np.asarray(states.slope)[origins]
            * np.cumsum(damping ** np.arange(1, steps.max() + 1))[steps - 1]
        )
    if cycle[0]:
        shapes = np.asarray(states.season)[origins + steps - -(-steps // cycle[1]) * cycle[1]]
        forecasts = forecasts * shapes if cycle[0] == "mul" else forecasts + shapes
    # Absolute errors are least at the median, which a few bad days do not drag down.
    return np.asarray((forecasts + np.median(best.resid)) * unit)
