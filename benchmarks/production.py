"""Whether every route gives what predict gives, and how often drift is right."""

import itertools
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow
from datasets import load
from hedgerow.errors import Notice
from measuring import print_header, print_row
from serving import SETS, trained

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # whose harnesses start the engines
import runtimes
import servers


def agreement(data, names):
    """The labels must be equal. Times are for 2,000 rows at most, with loading the model."""
    columns = ("Set", "Route", "Largest relative error", "MB", "Seconds")
    print_header("Each route against predict", *columns)
    warnings.simplefilter("ignore", Notice)
    with runtimes.started_postgres() as postgres:
        for name in names or SETS:
            split = load(data, name)
            models = {own: trained(split, export_to=own) for own in (None, "onnx", "sql")}
            for route in ("server", *runtimes.RUNTIMES):
                model = models[{"server": None, "onnx": "onnx"}.get(route, "sql")]
                rng = np.random.default_rng(0)
                frame = runtimes.with_hard_cases(model, split.frame_test[:1000], rng)
                found, *figures = _answers(route, model, frame, postgres)
                error = runtimes.largest_error(found, runtimes.predicted(model, frame))
                print_row(name, route, f"{error:.0e}", *(f"{own:.1f}" for own in figures))


def _answers(route, model, frame, postgres):
    if route == "server":
        with tempfile.TemporaryDirectory() as folder:
            model.save(path := Path(folder, "model"))
            start = time.perf_counter()
            with servers.served(path) as server:
                found = servers.as_frame(server.predict(frame.to_dicts()).json())
                return found, path.stat().st_size / 1e6, time.perf_counter() - start
    options = {"to": "onnx"} if route == "onnx" else {"to": "sql", "dialect": route}
    content, start = hedgerow.export(model, **options), time.perf_counter()
    if route == "onnx":
        found = runtimes.in_onnx(content, frame)
    else:
        found = runtimes.in_sql(route, content, frame, postgres)
    return found, len(content) / 1e6, time.perf_counter() - start


def drift(data, names):
    """Samples are of rows that training never saw: with replacement, where those are too few."""
    columns = (
        "Set",
        "Rows to draw from",
        "False alarms in 100",
        "Moved columns named",
        "Others named",
    )
    print_header("drift", *columns)
    warnings.simplefilter("ignore", Notice)
    for name in names or (*SETS, "german_credit", "diamonds", "spambase", "california_housing"):
        split, rng = load(data, name), np.random.default_rng(0)
        model, pool = trained(split, effort="quick"), split.frame_test.with_columns(y=split.y_test)

        def sample(size, pool=pool, rng=rng):
            return pool[rng.choice(len(pool), size, replace=bool(size > len(pool)))]

        sizes = np.geomspace(200, 100_000, 100).astype(int)
        n_alarms = sum(hedgerow.drift(model, sample(size)).drifted for size in sizes)
        numbers = [own.name for own in model.pipeline.schema.columns if own.kind == "number"]
        n_named = n_others = n_tried = 0
        for column, sign in itertools.product(set(numbers) & set(pool.columns), (1, -1)):
            step = sign * split.frame_train[column].std() / 2
            rows = sample(1000).drop("y").with_columns(pl.col(column) + step)
            moved = set(hedgerow.drift(model, rows).moved)
            n_tried, n_named = n_tried + 1, n_named + (column in moved)
            n_others += len(moved - {column})
        print_row(name, f"{len(pool):,}", n_alarms, f"{n_named} of {n_tried}", n_others)
