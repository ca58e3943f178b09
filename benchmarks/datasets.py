"""The benchmark tables, shuffled and split 80/20, as frames and as clean arrays."""

import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

FOREST_SETS = (
    "adult",
    "letter",
    "california_housing",
    "diamonds",
    "spambase",
    "ames",
    "flights",
    "kddcup99",
    "fashion_mnist_12k",
    "covertype_50k",
)
GAP = -999.0


@dataclass(frozen=True)
class Split:
    name: str
    is_regression: bool
    frame_train: pl.DataFrame
    frame_test: pl.DataFrame
    X_train: np.ndarray
    X_test: np.ndarray
    y_train: np.ndarray
    y_test: np.ndarray


def load(folder: Path, name: str) -> Split:
    """Read the set that `folder/datasets.json` describes under `name`."""
    entries = json.loads((folder / "datasets.json").read_text())
    entry = next(entry for entry in entries if entry["name"] == name)
    path = folder / entry["file"]
    if entry["task"] == "images":
        with np.load(path) as images:
            pixels = np.concatenate([images["x_train"], images["x_test"]])
            y = np.concatenate([images["y_train"], images["y_test"]])
            n_train = len(images["y_train"])
        frame = pl.from_numpy(pixels.reshape(len(pixels), -1))
    else:
        table = pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)
        table = table[np.random.default_rng(0).permutation(len(table))]
        frame, y = table.drop(entry["target"]), table[entry["target"]].to_numpy()
        n_train = int(0.8 * len(table))
    is_regression = entry["task"] in ("regression", "series")
    y = y.astype(float) if is_regression else np.unique(y, return_inverse=True)[1]
    X = clean_array(frame)
    return Split(
        name,
        is_regression,
        frame[:n_train],
        frame[n_train:],
        X[:n_train],
        X[n_train:],
        y[:n_train],
        y[n_train:],
    )


def clean_array(frame: pl.DataFrame) -> np.ndarray:
    """What every library accepts: categories as integer codes, gaps as a sentinel."""
    coded = frame.with_columns(pl.col(pl.String).rank("dense"))
    return coded.cast(pl.Float64).fill_null(GAP).to_numpy(order="c", writable=True)
