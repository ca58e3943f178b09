"""One thread against two, and code for AVX2 against this CPU's own, on large fits."""

import hashlib
import os
import subprocess
import sys
from pathlib import Path

from sklearn.datasets import make_classification

import hedgerow
from measuring import print_header, print_row, seconds

_AVX2 = {"NUMBA_CPU_NAME": "x86-64-v3", "NUMBA_CPU_FEATURES": ""}


def _models(n_threads):
    common = {"n_jobs": n_threads, "random_state": 0}
    rounds = {"n_estimators": 60, "learning_rate": 0.1, "max_leaf_nodes": 31}
    return {
        "forest": hedgerow.RandomForestClassifier(12, **common),
        "boosting": hedgerow.GradientBoostingClassifier(**rounds, **common),
    }


def _measure(counts):
    """For each family: its least time at each count of threads, and a digest of its answers."""
    X, y = make_classification(400_000, 28, n_informative=14, flip_y=0.1, random_state=0)
    for name, model in _models(1).items():
        model.fit(X[:2000], y[:2000])
        turns = [[seconds(_models(own)[name].fit, X, y) for own in counts] for _ in range(3)]
        digest = hashlib.sha256(model.fit(X[:50_000], y[:50_000]).predict_proba(X[-999:]).tobytes())
        yield name, *map(min, zip(*turns, strict=True)), digest.hexdigest()


def compare():
    names = "Family", "1 thread (s)", "2 threads (s)", "Ratio", "Serial share", "AVX2 (s)", "Same"
    print_header("Threads and vectors, on 400,000 rows of 28 columns", *names)
    command = [sys.executable, Path(__file__)]
    narrow = subprocess.check_output(command, env=os.environ | _AVX2, text=True).splitlines()
    for (name, one, two, digest), line in zip(_measure([1, 2]), narrow, strict=True):
        _, slow, theirs = line.split()
        figures = f"{one:.2f}", f"{two:.2f}", f"{one / two:.2f}", f"{2 * two / one - 1:.0%}"
        print_row(name, *figures, f"{float(slow):.2f}", digest == theirs)


if __name__ == "__main__":
    for figures in _measure([2]):
        print(*figures)
