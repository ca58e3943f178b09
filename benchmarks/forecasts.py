"""Forecasts from origins that the choice never saw: each is a whole run on the rows up to it."""

import time
import warnings

import numpy as np
import polars as pl

import hedgerow
from hedgerow.errors import Notice
from measuring import print_header, print_row

# The file, its time and target, the horizon, the seasons, and the rows between two origins.
SERIES = {
    "bike_daily": ("bike_daily.csv", "date", "cnt", 14, (7,), 11),
    "bike_hourly": ("bike_hourly.parquet", "time", "cnt", 48, (24, 168), 149),
    "sp500_daily": ("sp500_daily.parquet", "date", "close", 5, (), 41),
}
N_ORIGINS = 25


def compare(data, names, models=None):
    from statsforecast.models import AutoETS

    columns = (
        "Series",
        "Chosen",
        "MAE",
        "Naive",
        "Seasonal naive",
        "AutoETS",
        "Covered",
        "Seconds",
    )
    print_header(f"Forecasts from {N_ORIGINS} origins", *columns)
    warnings.simplefilter("ignore", Notice)
    for name in names or SERIES:
        file, when, target, horizon, seasons, stride = SERIES[name]
        table, runs, chosen = hedgerow.read_table(data / file), [], []
        for stop in len(table) - horizon - stride * np.arange(N_ORIGINS):
            start = time.perf_counter()
            found = hedgerow.forecast(
                table[:stop], time=when, target=target, horizon=horizon, models=models
            )
            seconds, past = (
                time.perf_counter() - start,
                _on_a_grid(table[:stop], when, target, name),
            )
            peers = {"naive": np.repeat(past[-1], horizon)}
            peers |= {f"season {own}": np.resize(past[-own:], horizon) for own in seasons}
            ets = AutoETS(season_length=min(seasons, default=1)).fit(past[-2000:])
            frame = found.table.with_columns(**peers, ets=ets.predict(horizon)["mean"])
            runs.append(frame.join(table.select(when, actual=target), on=when))
            chosen.append(found.model)
        whole = pl.concat(runs)

        def error(column, whole=whole):
            return f"{(whole[column] - whole['actual']).abs().mean():.4g}"

        covered = whole["actual"].is_between(whole["lower"], whole["upper"]).mean()
        counts = ", ".join(f"{own} {chosen.count(own)}" for own in sorted(set(chosen)))
        seasonal = ", ".join(f"{error(f'season {own}')} ({own})" for own in seasons)
        errors = error("forecast"), error("naive"), seasonal, error("ets")
        print_row(name, counts, *errors, f"{covered:.0%}", f"{seconds:.1f}")


def _on_a_grid(table, when, target, name):
    """The peers need every hour, so an absent one repeats the last."""
    if name == "bike_hourly":
        table = table.upsample(when, every="1h").fill_null(strategy="forward")
    return table[target].cast(pl.Float64).to_numpy()
