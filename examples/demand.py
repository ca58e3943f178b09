"""Forecast two weeks of bike hires, and set the forecast against what then happened."""

from datetime import date
from pathlib import Path

import polars as pl

import hedgerow

out = Path("build/demand")
out.mkdir(parents=True, exist_ok=True)

days = hedgerow.read_table("demo/bike_daily.csv").drop("season", "yr", "mnth", "weekday")
is_past = pl.col("date") < date(2012, 10, 1)
history, later = days.filter(is_past), days.filter(~is_past).head(14)

calendar = ["date", "holiday", "workingday"]
weather = ["weathersit", "temp", "atemp", "hum", "windspeed"]
for name, known in {"calendar": calendar, "weather": calendar + weather}.items():
    found = hedgerow.forecast(
        history,
        time="date",
        target="cnt",
        horizon=14,
        future=later.select(known),
        out=out / f"{name}.csv",
        report=out / f"{name}.html",
    )
    ahead, actual = found.table, later["cnt"]
    error = (ahead["forecast"] - actual).abs().mean()
    n_inside = actual.is_between(ahead["lower"], ahead["upper"]).sum()
    print(f"Knowing the {name}:\n{found}\n")
    print(f"In the event it was off by {error:,.0f} a day, and {n_inside} of 14 were in bounds.\n")
