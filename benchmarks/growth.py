"""Every verb through the command, on some rows and on ten times as many."""

import tempfile
from pathlib import Path

import numpy as np
import polars as pl

from commands import seconds_and_megabytes
from measuring import print_header, print_row

_N_ROWS, _ROWS_FOR_EACH_EXPLAINED = 100_000, 100
_WORDS = np.array(["late", "broken", "refund", "quick", "great", "parcel", "again", "never"])


def _customers(n_rows, rng):
    """Numbers with gaps, a category whose levels grow with the rows, a date and free text."""
    numbers = rng.normal(size=(n_rows, 6)) + 3 * rng.integers(3, size=(n_rows, 1))
    words = [pl.Series(rng.choice(_WORDS, n_rows)) for _ in range(7)]
    risk = numbers[:, 0] - numbers[:, 1] + (words[0] == "late").to_numpy() + rng.normal(size=n_rows)
    return pl.DataFrame(numbers.round(3)).with_columns(
        pl.when(pl.Series(rng.random(n_rows) > 0.2)).then("column_2"),
        plan=rng.choice(["basic", "plus", "family"], n_rows),
        town="T" + pl.Series(rng.integers(n_rows // 50, size=n_rows)).cast(pl.String),
        joined=np.datetime64("2015-01-01") + rng.integers(3000, size=n_rows),
        remark=pl.concat_str(words, separator=" "),
        left=risk > 0.5,
    )


def _baskets(n_rows, rng):
    items = (300 * rng.random(n_rows) ** 3).astype(int)
    return pl.DataFrame({"basket": np.arange(n_rows) // 8, "item": [f"i{own}" for own in items]})


def _transitions(n_rows, rng):
    state, action, _ = np.indices((n_rows // 8, 4, 2)).reshape(3, -1)
    ends = {"next_state": rng.integers(n_rows // 8, size=n_rows), "reward": rng.normal(size=n_rows)}
    return pl.DataFrame({"state": state, "action": action, "probability": 0.5, **ends})


def _sales(n_rows, rng):
    shop, day = np.divmod(np.arange(n_rows), 1000)
    sold = 50 + shop % 7 * 10 + 10 * np.sin(day * 2 * np.pi / 7) + rng.normal(size=n_rows)
    return pl.DataFrame({"shop": shop, "day": np.datetime64("2020-01-01") + day, "sold": sold})


def _runs(folder, n_rows):
    """Each verb's words, by its name."""
    rng, paths = np.random.default_rng(n_rows), []
    for make in (_customers, _baskets, _transitions, _sales):
        paths.append(folder / f"{make.__name__}{n_rows}.csv")
        make(n_rows, rng).write_csv(paths[-1])
    table, baskets, transitions, sales = paths
    some = folder / f"some{n_rows}.csv"
    pl.read_csv(table, n_rows=n_rows // _ROWS_FOR_EACH_EXPLAINED).write_csv(some)
    model, out = folder / f"{_N_ROWS}.hedgerow", ("--out", folder / "out.csv")  # one for both sizes
    own_model = folder / f"{n_rows}.hedgerow"
    options = {
        "inspect": (table,),
        "train": (table, "--target", "left", "--out", own_model),
        "predict": (model, table, *out),
        "evaluate": (model, table),
        "explain": (model, some, *out),
        "drift": (own_model, table),
        "cluster": (table, *out),
        "outliers": (table, *out),
        "reduce": (table, *out),
        "associate": (baskets, "--basket", "basket", "--item", "item", "--support", "0.005", *out),
        "plan": (transitions, "--discount", "0.95", *out),
        "forecast": (
            sales,
            "--time",
            "day",
            "--target",
            "sold",
            "--group",
            "shop",
            "--horizon",
            "7",
        ),
    }
    return {verb: (verb, *own) for verb, own in options.items()}


def compare(verbs):
    figures = ("Seconds", "Ten times the rows", "Ratio", "MB", "Ten times the rows", "Ratio")
    print_header(f"Each verb on {_N_ROWS:,} rows, and on ten times as many", "Verb", *figures)
    with tempfile.TemporaryDirectory() as name:
        few, many = (_runs(Path(name), n_rows) for n_rows in (_N_ROWS, 10 * _N_ROWS))
        for verb in verbs or few:
            (time, peak), (long, high) = (seconds_and_megabytes(*own[verb]) for own in (few, many))
            times = (f"{own:.1f}" for own in (time, long, long / time))
            print_row(verb, *times, f"{peak:,}", f"{high:,}", f"{high / peak:.1f}")
