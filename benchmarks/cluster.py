"""Search, boosting, forests, memory, faults and traffic on worker processes at 127.0.0.1.

Usage: python benchmarks/cluster.py DATA_FOLDER SCRATCH_FOLDER [SECTION ...]
The scratch folder gets 9 GB of generated tables, which later runs use again.
"""

import contextlib
import functools
import logging
import os
import pickle
import re
import signal
import statistics
import subprocess
import sys
import time
import warnings
from pathlib import Path

import dask.dataframe
import numpy as np
import polars as pl
import psutil
from distributed import Client, LocalCluster
from sklearn.datasets import make_classification
from sklearn.metrics import log_loss

import hedgerow
from measuring import print_header, print_row, seconds

N_ROUNDS, N_LEAVES, RATE, PART_ROWS = 200, 31, 0.1, 500_000
BOOSTING = {
    **{"n_estimators": N_ROUNDS, "learning_rate": RATE, "max_leaf_nodes": N_LEAVES},
    **{"max_depth": None, "min_samples_leaf": 20, "l2_regularization": 0.0},
    **{"max_features": 1.0, "subsample": 1.0, "random_cuts": False},
}


@contextlib.contextmanager
def workers(count=2, memory_limit=None):
    addresses = {
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    sizes = {
        "silence_logs": logging.ERROR,
        "n_workers": count,
        "threads_per_worker": 1,
        "memory_limit": memory_limit,
    }
    with LocalCluster(host="127.0.0.1", **addresses, **sizes) as cluster, Client(cluster) as client:
        yield client


def write_parts(table, folder, n_rows=PART_ROWS):
    folder.mkdir(exist_ok=True)
    for number, part in enumerate(table.iter_slices(n_rows)):
        part.write_parquet(folder / f"part-{number}.parquet")
    return folder


def generated(scratch):
    """10 million rows of 28 numbers, a few of them for warming up, and 200,000 more."""
    if not (scratch / "test.parquet").exists():
        X, y = make_classification(10_200_000, 28, n_informative=14, flip_y=0.1, random_state=0)
        table = pl.from_numpy(X).with_columns(y=y)
        write_parts(table[:10_000_000], scratch / "rows")
        write_parts(table[:20_000], scratch / "few", 5000)
        table[10_000_000:].write_parquet(scratch / "test.parquet")
    return scratch / "rows", scratch / "few", pl.read_parquet(scratch / "test.parquet")


def boost(folder, client, n_rounds=N_ROUNDS, **options):
    settings = BOOSTING | {"n_estimators": n_rounds}
    return hedgerow.train(folder, "y", models="boosting", set=settings, scheduler=client, **options)


def search(data, scratch):
    print_header("Search on adult", "Through", "2 threads, s", "2 workers, s", "Ratio", "Same file")
    files, path = (
        [scratch / "threads.hedgerow", scratch / "workers.hedgerow"],
        data / "adult.parquet",
    )

    def compare(name, *runs):
        times = [[seconds(run) for run in runs] for _ in range(4)][1:]
        ours, theirs = map(statistics.median, zip(*times, strict=True))
        is_same = files[0].read_bytes() == files[1].read_bytes()
        print_row(name, f"{ours:.1f}", f"{theirs:.1f}", f"{theirs / ours:.2f}", is_same)

    def command(*words):
        words = ["train", path, "--target", "income", "--jobs", "2", *words]
        subprocess.run([sys.executable, "-m", "hedgerow", *words], check=True, capture_output=True)

    with workers() as client:
        compare(
            "Python, a running cluster",
            lambda: hedgerow.train(path, "income", out=files[0], jobs=2),
            lambda: hedgerow.train(path, "income", out=files[1], scheduler=client),
        )
    compare(
        "The command, `--scheduler local`",
        lambda: command("--out", files[0]),
        lambda: command("--out", files[1], "--scheduler", "local"),
    )


def by_xgboost(folder, client, n_rounds, shape):
    import xgboost.collective
    import xgboost.dask

    frame = dask.dataframe.read_parquet(folder).persist()
    matrix = xgboost.dask.DaskQuantileDMatrix(client, frame.drop(columns="y"), frame["y"])
    settings = {"objective": "binary:logistic", "eta": RATE, "nthread": 1, "verbosity": 0, **shape}
    tracker = xgboost.collective.Config(tracker_host_ip="127.0.0.1")
    booster = xgboost.dask.train(client, settings, matrix, n_rounds, coll_cfg=tracker)["booster"]
    return lambda rows: booster.inplace_predict(rows.to_pandas())


def by_hedgerow(folder, client, n_rounds):
    model = boost(folder, client, n_rounds)
    return lambda rows: model.predict_proba(rows)[:, 1]


def boosting(data, scratch):
    print_header("Boosting on 10 million rows, from Parquet", "Library", "Seconds", "Log loss")
    rows, few, test = generated(scratch)
    by_leaf = {"grow_policy": "lossguide", "max_leaves": N_LEAVES, "max_depth": 0}
    for name, fit, *shape in (
        ("hedgerow", by_hedgerow),
        ("xgboost.dask", by_xgboost, by_leaf),
        ("hedgerow", by_hedgerow),
    ):
        with workers() as client:
            fit(few, client, 2, *shape)
            started = time.perf_counter()
            predict = fit(rows, client, N_ROUNDS, *shape)
            spent = time.perf_counter() - started
        print_row(name, f"{spent:.0f}", f"{log_loss(test['y'], predict(test.drop('y'))):.4f}")


def memory(data, scratch):
    """The client is a process of its own, and so is measured apart from the scheduler."""
    print_header(
        "6.3 GB of values, 2 workers of 1 GB", "Verb", "Seconds", "Client, MB", "Worker, MB"
    )
    rows, _, test = generated(scratch)
    large, model = scratch / "large", scratch / "large.hedgerow"
    large.mkdir(exist_ok=True)
    for number in range(54):  # 27 million rows, no two alike
        if not (path := large / f"part-{number}.parquet").exists():
            part = pl.read_parquet(rows / f"part-{number % 20}.parquet")
            part.with_columns(pl.exclude("y") * (1 + 1e-3 * (number // 20))).write_parquet(path)
    settings = [
        f"--set=boosting.{name}={own}" for name, own in (BOOSTING | {"n_estimators": 50}).items()
    ]
    with workers(memory_limit="1GB") as client:
        ids = client.run(os.getpid)
        for words in (
            [
                "train",
                large,
                "--target",
                "y",
                "--keep=boosting",
                "--out",
                model,
                "--report",
                scratch / "large.html",
                *settings,
            ],
            ["predict", model, large, "--out", scratch / "scored"],
            ["evaluate", model, large],
        ):
            command = [
                sys.executable,
                "-m",
                "hedgerow",
                *words,
                "--scheduler",
                client.scheduler.address,
            ]
            started, peak = time.perf_counter(), 0
            with subprocess.Popen(command, stdout=sys.stderr) as process:
                while process.poll() is None:
                    with contextlib.suppress(OSError, TypeError):
                        peak = peak_megabytes(process.pid)
                    time.sleep(0.05)
            assert process.returncode == 0 and client.run(os.getpid) == ids
            spent = time.perf_counter() - started
            print_row(words[0], f"{spent:.0f}", peak, max(map(peak_megabytes, ids.values())))
    print(f"\n{hedgerow.evaluate(model, test).verdict}")


def peak_megabytes(process_id):
    status = Path(f"/proc/{process_id}/status").read_text()
    return round(int(re.search(r"VmHWM:\s+(\d+)", status)[1]) * 1024 / 1e6)


def forests(data, scratch):
    print_header("A forest on flights, in the file's order", "Shards", "Accuracy", "One machine")
    table = pl.read_parquet(data / "flights.parquet")
    is_test = np.random.default_rng(0).random(len(table)) < 0.2
    fitted, test = table.filter(~is_test), table.filter(is_test)

    def accuracy(rows, **options):
        model = hedgerow.train(rows, "delayed", models="forest", **options)
        return f"{hedgerow.evaluate(model, test).metrics['accuracy']:.4f}"

    alone = accuracy(fitted)
    with workers() as client:
        for name, rows in (("2", fitted), ("2, sorted by class", fitted.sort("delayed"))):
            print_row(
                name,
                accuracy(write_parts(rows, scratch / "flights", 20_000), scheduler=client),
                alone,
            )


def faults(data, scratch):
    print_header("A worker killed midway", "In", "Seconds", "With the kill", "Same file")
    rows, _, _ = generated(scratch)
    for name, step, fit in (
        (
            "Search on adult",
            "forest",
            lambda client, **own: hedgerow.train(
                data / "adult.parquet", "income", scheduler=client, **own
            ),
        ),
        (
            "Boosting on 10 million rows",
            r"round 3\d",
            lambda client, **own: boost(rows, client, 60, **own),
        ),
    ):
        files = [scratch / "whole.hedgerow", scratch / "killed.hedgerow"]
        with workers() as client:
            victims = list(client.run(os.getpid).values())[:1]

            def kill(now, step=step, victims=victims):
                if re.search(step, now) and victims:
                    os.kill(victims.pop(), signal.SIGKILL)

            fit(client, out=files[0])
            times = [
                seconds(functools.partial(fit, client, **own))
                for own in ({}, {"out": files[1], "on_progress": kill})
            ]
            assert not victims
        print_row(
            name, *(f"{own:.0f}" for own in times), files[0].read_bytes() == files[1].read_bytes()
        )


def traffic(data, scratch):
    """Bytes are counted by the loopback device, between two rounds."""
    names = "Workers", "Leaves", "Trips", "Depth", "Histograms", "MB by formula", "MB measured"
    print_header("Each round of boosting, on 28 columns", *names)
    rows, _, _ = generated(scratch)
    table = pl.read_parquet(rows / "part-0.parquet")
    folder = write_parts(table, scratch / "some", 31_250)
    for n_workers, n_leaves in ((2, 31), (4, 31), (8, 31), (2, 127)):
        with workers(n_workers) as client:
            marks, run = [], client.run

            def counting(question, *arguments, marks=marks, run=run, **options):
                answers = run(question, *arguments, **options)
                if question.__name__ == "_hedgerow_boost":
                    _, reply = pickle.loads(next(iter(answers.values())))
                    sent = psutil.net_io_counters(pernic=True)["lo"].bytes_sent
                    marks.append((len(reply.blocks) > 0, len(reply.histograms), sent))
                return answers

            client.run = counting
            settings = BOOSTING | {"n_estimators": 30, "max_leaf_nodes": n_leaves}
            model = hedgerow.train(
                folder, "y", models="boosting", set=settings, holdout=0.01, scheduler=client
            )
        starts, n_histograms, sent = np.array(marks).T
        first, last = np.flatnonzero(starts)[[-21, -1]]
        each = n_histograms[first:last].sum() / 20
        trees = model.pipeline.predictors[0].form.trees
        depth = np.mean([depth_of(trees.one(at).nodes["jump"]) for at in range(9, 29)])
        by_formula = 2 * n_workers * each * 16 * 28 * 256
        figures = (
            (last - first) / 20,
            depth,
            each,
            by_formula / 1e6,
            (sent[last] - sent[first]) / 20e6,
        )
        print_row(n_workers, n_leaves, *(f"{own:.1f}" for own in figures))


def depth_of(jumps):
    depths = np.zeros(len(jumps), int)
    for node in np.flatnonzero(jumps):
        depths[node + jumps[node] :][:2] = depths[node] + 1
    return depths.max()


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    sections = {own.__name__: own for own in (search, boosting, memory, forests, faults, traffic)}
    for name in sys.argv[3:] or sections:
        sections[name](Path(sys.argv[1]), Path(sys.argv[2]))
