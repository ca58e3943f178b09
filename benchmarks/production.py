"""Whether every route gives what predict gives, and how often drift is right."""

import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import hedgerow
from datasets import load
from measuring import print_header, print_row
from serving import SETS, trained

sys.path.append(str(Path(__file__).parents[1] / "tests"))  # whose harnesses start the engines
import runtimes
import servers


def agreement(data, names):
    """The labels must be equal. Times are for 2,000 rows at most, with loading the model."""
    columns = ("Set", "Route", "Largest relative error", "MB", "Seconds")
    print_header("Each route against predict", *columns)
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
