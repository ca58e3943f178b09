"""The whole of `train`: its loss beside the peers' published ones, its time, and its honesty."""

import json
import subprocess
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import polars as pl

import hedgerow
from commands import COMMAND
from datasets import load
from hedgerow.errors import Notice
from measuring import median_seconds, print_header, print_means, print_row

STEP = "writing the report"


def beside_peers(data, names, effort):
    """`reference/peer_scores.json`, beside the data folder, has their losses on the same split."""
    peers = json.loads((data.parent / "reference" / "peer_scores.json").read_text())["sets"]
    columns = (
        "Winner",
        "Estimate",
        "Test loss",
        "Best peer",
        "Ratio",
        "Seconds",
        "Covered",
        "Report, s",
        "Report, kB",
    )
    print_header(f"train at {effort} effort", "Set", *columns)
    ratios = []
    warnings.simplefilter("ignore", Notice)
    for name in ["german_credit", *(names or peers)]:  # the first is to warm up
        split = load(data, name)
        model, seconds, *report = _timed(split, effort if ratios else "normal")
        loss = hedgerow.evaluate(model, split.frame_test.with_columns(y=split.y_test)).score
        best, covered = min(own["loss"] for own in peers[name].values()), ""
        if split.is_regression:
            lower, upper = model.predict_interval(split.frame_test).T
            covered = f"{np.mean((lower <= split.y_test) & (split.y_test <= upper)):.1%}"
        if ratios:
            figures = (f"{own:.5g}" for own in (model.score_estimate, loss, best))
            print_row(
                name,
                model.name,
                *figures,
                f"{loss / best:.3f}",
                f"{seconds:.1f}",
                covered,
                f"{report[0]:.1f}",
                report[1],
            )
        ratios.append(loss / best)
    print_means(loss=ratios[1:])


def _timed(split, effort):
    """The model, the seconds of training and of the report, and the report's kilobytes."""
    steps, started = {}, time.perf_counter()
    with tempfile.TemporaryDirectory() as folder:
        model = hedgerow.train(
            split.frame_train.with_columns(y=split.y_train),
            "y",
            task="regression" if split.is_regression else "classification",
            effort=effort,
            report=(page := Path(folder) / "page.html"),
            on_progress=lambda step: steps.setdefault(step, time.perf_counter()),
        )
        return (
            model,
            steps[STEP] - started,
            time.perf_counter() - steps[STEP],
            page.stat().st_size // 1000,
        )


def checks(data):
    print_header("Checks on train", "Check", "Figure")
    words = [COMMAND, "train", data / "german_credit.csv", "--target", "class", "--effort", "quick"]
    seconds = median_seconds(
        lambda: subprocess.run(words, capture_output=True, check=True), repeats=5
    )
    print_row("The quick command on german_credit, s", f"{seconds:.1f}")
    for is_balanced, kind in ((True, "shuffled halves"), (False, "coin tosses")):
        models = [
            hedgerow.train(_noise(seed, is_balanced), "y", metric="accuracy")
            for seed in range(1, 21)
        ]
        scores = [
            (own.score_estimate, own.record.baseline_score, own.leaderboard["score"][0])
            for own in models
        ]
        figures = ", ".join(f"{own:.4f}" for own in np.mean(scores, axis=0))
        print_row(f"Accuracy on 20 targets of {kind}: estimate, baseline, top row", figures)


def _noise(seed, is_balanced, n_rows=2000):
    rng = np.random.default_rng([seed, n_rows, 1])
    labels = {
        f"levels_{size}": "L" + pl.Series(rng.integers(size, size=n_rows)).cast(pl.String)
        for size in (4, 50)
    }
    return pl.DataFrame(rng.normal(size=(n_rows, 8))).with_columns(
        **labels, y=rng.permutation(n_rows) % 2 if is_balanced else rng.integers(2, size=n_rows)
    )
