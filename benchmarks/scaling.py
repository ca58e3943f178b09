"""One thread against two, and code for AVX2 against this CPU's own, on large fits."""

import cProfile
import hashlib
import os
import pstats
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from statistics import median

from sklearn.datasets import make_classification

import hedgerow
from measuring import print_header, print_row, seconds

_AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}
_AVX2["NPY_DISABLE_CPU_FEATURES"] = "X86_V4 AVX512_ICL AVX512_SPR"
_FAMILIES = ("forest", "boosting", "boosting, 6 classes")
_FOREST_JOBS = ("rank_dense", "copy_part", "in_order", "unload")
_BOOSTING_JOBS = ("of_columns", "bin_rows", "transpose", "boost_trees")
_N_TURNS = 3


def _model(family, n_threads):
    common = {"n_jobs": n_threads, "random_state": 0}
    if family == "forest":
        return hedgerow.RandomForestClassifier(24, **common)
    n_rounds = 200 if family == "boosting" else 30
    return hedgerow.GradientBoostingClassifier(
        n_estimators=n_rounds, learning_rate=0.1, max_leaf_nodes=31, **common
    )


def _table(family):
    n_classes = 6 if "classes" in family else 2
    X, y = make_classification(
        400_000, 28, n_informative=14, n_classes=n_classes, flip_y=0.1, random_state=0
    )
    _model(family, 1).fit(X[:2000], y[:2000])
    return X, y


def _two_at_once(family, X, y):
    """Fits that share no work show how much of two cores the machine really gives."""
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda model: model.fit(X, y), [_model(family, 1), _model(family, 1)]))


def _serial_share(family, X, y):
    """Of a fit on one thread: the time outside the jobs that more threads would share out."""
    profile = cProfile.Profile()
    profile.runcall(_model(family, 1).fit, X, y)
    stats, jobs = pstats.Stats(profile), _FOREST_JOBS if family == "forest" else _BOOSTING_JOBS
    shared = sum(own[3] for (_, _, name), own in stats.stats.items() if name in jobs)
    return 1 - shared / stats.total_tt


def _on_two_threads(family, X, y):
    model = _model(family, 2)
    least = min(seconds(model.fit, X, y) for _ in range(2))
    with tempfile.TemporaryDirectory() as folder:
        hedgerow.save(model, path := Path(folder) / "model")
        return least, hashlib.sha256(path.read_bytes()).hexdigest()


def compare():
    names = "1 thread (s)", "2 threads (s)", "Ratio", "Two fits at once", "Outside the shared jobs"
    print_header("Threads and vectors", "Family", *names, "AVX2, times as long", "Same file")
    for family in _FAMILIES:
        X, y = _table(family)
        jobs = _model(family, 1).fit, _model(family, 2).fit, partial(_two_at_once, family)
        turns = [[seconds(job, X, y) for job in jobs] for _ in range(_N_TURNS)]
        command = [sys.executable, Path(__file__), family]
        narrow = subprocess.check_output(command, env=os.environ | _AVX2, text=True).split()
        native, digest = _on_two_threads(family, X, y)
        print_row(
            family,
            *(f"{median(turn[job] for turn in turns):.2f}" for job in (0, 1)),
            f"{median(one / two for one, two, _ in turns):.2f}",
            f"{median(2 * one / both for one, _, both in turns):.2f}",
            f"{_serial_share(family, X, y):.1%}",
            f"{float(narrow[0]) / native:.2f}",
            digest == narrow[1],
        )


if __name__ == "__main__":
    print(*_on_two_threads(sys.argv[1], *_table(sys.argv[1])))
