"""Reading a large CSV file, the memory of streamed scoring, and the command's start."""

import statistics
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow
from commands import COMMAND, output, seconds_and_megabytes
from measuring import print_header, print_row, seconds

FILE_BYTES = 500_000_000
ONE_KERNEL = """import numba, numpy, polars
@numba.njit(cache=True)
def total(values):
    result = 0.0
    for value in values:
        result += value
    return result
total(numpy.ones(3))
"""


def compare(data, n_rounds):
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings(action="ignore"):
        _reading(data, Path(folder), n_rounds)
        model, flights = Path(folder) / "model", pl.read_parquet(data / "flights.parquet")
        hedgerow.train(flights.sample(50_000, seed=1), "delayed", models="boosting", out=model)
        _streaming(model, flights, Path(folder))
        _starting(model, flights, Path(folder), 7 * n_rounds)


def _tables(data):
    rng = np.random.default_rng(1)
    yield from (
        (name, pl.read_parquet(data / f"{name}.parquet"))
        for name in ("flights", "adult", "diamonds")
    )
    yield "20 floats", pl.DataFrame(rng.normal(size=(100_000, 20)))
    n_rows = 4_000_000
    yield (
        "orders",
        pl.DataFrame(
            {
                "order": "A" + pl.Series(rng.permutation(n_rows)).cast(pl.String),
                "placed": np.datetime64("2020", "ms") + 1000 * rng.integers(10**8, size=n_rows),
                "due": np.datetime64("2020-01-01") + rng.integers(2000, size=n_rows),
                "city": pl.Series(["Málaga", "Leeds", "Washington, D.C."]).sample(
                    n_rows, with_replacement=True, seed=1
                ),
                "amount": rng.uniform(0, 9000, n_rows).round(2),
                "paid": rng.random(n_rows) < 0.8,
            }
        ),
    )


def _reading(data, folder, n_rounds):
    print_header("A clean 500 MB CSV file", "Table", "polars, s", "hedgerow, s", "Ratio")
    path = folder / "table.csv"
    for name, table in _tables(data):
        row_bytes = len(table.head(50_000).write_csv().encode()) / min(len(table), 50_000)
        table[np.arange(int(FILE_BYTES / row_bytes)) % len(table)].write_csv(path)
        rounds = [
            (seconds(pl.read_csv, path), seconds(hedgerow.read_table, path))
            for _ in range(n_rounds)
        ]
        theirs, ours = map(statistics.median, zip(*rounds, strict=True))
        print_row(name, f"{theirs:.2f}", f"{ours:.2f}", f"{ours / theirs:.2f}")


def _streaming(model, flights, folder):
    print_header("predict on flights", "From", "To", "Rows", "Seconds", "Peak, MB")
    for source, target in (("csv", "csv"), ("csv", "parquet"), ("parquet", "csv")):
        for n_rows in (3_000_000, 10_000_000):
            path, out = folder / f"rows.{source}", folder / f"out.{target}"
            getattr(flights[np.arange(n_rows) % len(flights)], f"write_{source}")(path)
            taken, peak = seconds_and_megabytes("predict", model, path, "--out", out)
            print_row(source, target, f"{n_rows:,}", f"{taken:.1f}", peak)


def _starting(model, flights, folder, n_rounds):
    print_header("Starting", "Command", "Seconds", "Beside", "Seconds", "Ratio")
    flights.head(100).write_csv(folder / "small.csv")
    (folder / "kernel.py").write_text(ONE_KERNEL)
    for name, ours, beside, theirs in (
        ("--help", ["--help"], "importing Typer", ["-c", "import typer"]),
        (
            "predict, 100 rows",
            ["predict", model, folder / "small.csv"],
            "polars, Numba and one cached kernel",
            [folder / "kernel.py"],
        ),
    ):
        rounds = [
            (seconds(output, COMMAND, *ours), seconds(output, sys.executable, *theirs))
            for _ in range(n_rounds)
        ]
        own, other = map(statistics.median, zip(*rounds, strict=True))
        print_row(name, f"{own:.3f}", beside, f"{other:.3f}", f"{own / other:.2f}")
