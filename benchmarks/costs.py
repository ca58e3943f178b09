"""What a model costs apart from its fit: one row, the file, frames, memory and starting up."""

import multiprocessing
import os
import pickle
import subprocess
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import median

import boosters
import hedgerow
from datasets import load
from measuring import median_seconds, print_header, print_means, print_row, seconds
from peers import build

FIRST_USE = """
import numpy as np, hedgerow
X = np.random.default_rng(0).random((1000, 10))
hedgerow.{family}Classifier().fit(X, X[:, 0] > X[:, 1]).predict(X)
"""


def one_row_and_file(splits, n_threads):
    print_header(
        "One row, and the model file",
        "Set",
        "One row (µs)",
        "scikit-learn",
        "Ratio",
        "File (MB)",
        "scikit-learn's pickle",
        "Ratio",
    )
    row_ratios, file_ratios = [], []
    for split in splits:
        ours, theirs = (
            build(library, "RandomForest", split, 0, n_threads).fit(split.X_train, split.y_train)
            for library in ("hedgerow", "scikit-learn")
        )
        theirs.set_params(n_jobs=1)  # its quickest setting for one row
        our_time, their_time = (
            one_row_seconds(model.predict, split.X_test) for model in (ours, theirs)
        )
        with tempfile.TemporaryDirectory() as folder:
            hedgerow.save(ours, path := Path(folder, "forest.hedgerow"))
            our_size, their_size = path.stat().st_size, len(pickle.dumps(theirs))
        row_ratios.append(their_time / our_time)
        file_ratios.append(their_size / our_size)
        print_row(
            split.name,
            f"{1e6 * our_time:.0f}",
            f"{1e6 * their_time:.0f}",
            f"{row_ratios[-1]:.0f}",
            f"{our_size / 1e6:.2f}",
            f"{their_size / 1e6:.1f}",
            f"{file_ratios[-1]:.1f}",
        )
    print_means(one_row=row_ratios, file=file_ratios)


def one_row_seconds(predict, X):
    rows = iter(X[:, None])  # a new row each time, so that its path is not already in cache
    return median_seconds(lambda: predict(next(rows)), repeats=min(200, len(X)))


def frames(splits, n_rounds, n_threads):
    print_header(
        "Frames with categories and gaps, as a share of the clean array's time",
        "Set",
        "Array fit (s)",
        "pandas",
        "polars",
        "Array predict (ms)",
        "pandas",
        "polars",
    )
    for split in splits:
        if all(dtype.is_numeric() for dtype in split.frame_train.dtypes):
            continue
        tables = [
            (split.X_train, split.X_test),
            (split.frame_train.to_pandas(), split.frame_test.to_pandas()),
            (split.frame_train, split.frame_test),
        ]
        fits, predictions = [[], [], []], [[], [], []]
        for seed in range(n_rounds):
            for index, (train, test) in enumerate(tables):
                model = build("hedgerow", "RandomForest", split, seed, n_threads)
                fits[index].append(seconds(model.fit, train, split.y_train))
                predictions[index].append(median_seconds(model.predict, test, repeats=3))
        (fit, *frame_fits), (predict, *frame_predictions) = (
            map(median, fits),
            map(median, predictions),
        )
        print_row(
            split.name,
            f"{fit:.3f}",
            *(f"{own / fit:.2f}" for own in frame_fits),
            f"{1e3 * predict:.1f}",
            *(f"{own / predict:.2f}" for own in frame_predictions),
        )


def memory(folder, n_threads):
    print_header("Peak memory added by the fit", "Family", "Set", "MB", "Peer", "Share")
    for family, name, peer in (
        ("RandomForest", "flights", "scikit-learn"),
        ("ExtraTrees", "flights", "scikit-learn"),
        ("GradientBoosting", "synthetic", "lightgbm"),
    ):
        added = []
        for library in ("hedgerow", peer):
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
                added.append(
                    fresh.submit(
                        _added_megabytes, folder, name, library, family, n_threads
                    ).result()
                )
        ours, theirs = added
        print_row(family, name, f"{ours:.0f}", f"{peer} {theirs:.0f}", f"{ours / theirs:.2f}")


def _added_megabytes(folder, name, library, family, n_threads):
    """Linux only: it reads the process's high-water mark, after resetting it."""

    def status(field):
        lines = Path("/proc/self/status").read_text().splitlines()
        return next(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / 1e6

    split = load(folder, name)
    is_boosting = family == "GradientBoosting"
    model = (
        boosters.build(library, split, n_threads)
        if is_boosting
        else build(library, family, split, 0, n_threads)
    )
    model.fit(split.X_train[:200], split.y_train[:200])
    Path("/proc/self/clear_refs").write_text("5")
    before = status("VmRSS")
    model.fit(split.X_train, split.y_train)
    return status("VmHWM") - before


def first_use():
    def run(family, cache):
        command = [sys.executable, "-c", FIRST_USE.format(family=family)]
        subprocess.run(command, env={**os.environ, "NUMBA_CACHE_DIR": cache}, check=True)

    title = "A whole process that imports, fits and predicts"
    print_header(title, "Family", "Empty cache (s)", "Filled cache (s)")
    for family in ("RandomForest", "GradientBoosting"):
        with tempfile.TemporaryDirectory() as cache:
            empty = seconds(run, family, cache)
            print_row(
                family, f"{empty:.1f}", f"{median_seconds(run, family, cache, repeats=5):.2f}"
            )
