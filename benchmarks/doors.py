"""The odd shapes through the command and the server, beside LightGBM in a script and in FastAPI."""

import pickle
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

import hedgerow
import peer_servers
import serving
import shapes
from commands import COMMAND, output, seconds_and_megabytes
from measuring import print_header, print_row

_SCRIPT = """import pickle, sys, polars
model, types = pickle.load(open(sys.argv[1], "rb"))
rows = polars.read_parquet(sys.argv[2])
labels = {name: own for name, own in types.items() if own != "float64"}
frame = rows.to_pandas().astype(labels) if labels else rows.to_numpy()
shares = model.predict_proba(frame)
labels = model.classes_[shares.argmax(axis=1)]
rows.with_columns(prediction=labels).hstack(polars.DataFrame(shares)).write_parquet(sys.argv[3])
"""


def compare(names, n_threads):
    columns = ("Quick train (s)", "predict (s)", "LightGBM", "Ratio", "Requests a second")
    print_header(
        "Odd shapes through the command and the server", "Table", *columns, "LightGBM", "Ratio"
    )
    for name in names or shapes.SHAPES:
        shape = shapes.SHAPES[name]
        tables, y = shapes.generated(shape)
        if "polars" in tables:  # a file holds no sparse matrix
            with tempfile.TemporaryDirectory() as folder:
                models = shapes.boosters(shape, n_threads)
                print_row(name, *_figures(Path(folder), tables, y, models))


def _figures(folder, tables, y, models):
    labelled, rows, out = (folder / f"{own}.parquet" for own in ("labelled", "rows", "out"))
    frame, ours, theirs = tables["polars"], folder / "ours", folder / "theirs"
    frame.write_parquet(rows)
    frame.with_columns(y="c" + pl.Series(y).cast(pl.String)).write_parquet(labelled)
    training = seconds_and_megabytes("train", labelled, "--target", "y", "--effort", "quick")[0]

    hedgerow.save(models["hedgerow"].fit(frame, y), ours)
    types = {
        name: own if isinstance(own, pd.CategoricalDtype) else "float64"
        for name, own in tables["pandas"].dtypes.items()
    }
    theirs.write_bytes(pickle.dumps((peer := models["lightgbm"].fit(tables["pandas"], y), types)))
    scripts = (
        (COMMAND, "predict", ours, rows, "--out"),
        (sys.executable, "-c", _SCRIPT, theirs, rows),
    )
    times = [shapes.least_seconds(output, *own, out) for own in scripts]

    theirs.write_bytes(pickle.dumps((peer.set_params(n_jobs=1), types)))  # quicker for one row
    requests, rates = [serving.request([own]) for own in frame[:150].to_dicts()], []
    for server in (
        (COMMAND, "serve", ours, "--port"),
        (sys.executable, peer_servers.__file__, theirs),
    ):
        with serving.running(*server) as (port, _):
            rates.append(np.max([serving.rate(port, 1, requests) for _ in range(2)]))
    figures = (f"{own:.2f}" for own in (*times, times[1] / times[0]))
    return (
        f"{training:.1f}",
        *figures,
        *(f"{own:,.0f}" for own in rates),
        f"{rates[0] / rates[1]:.1f}",
    )
