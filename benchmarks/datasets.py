"""The benchmark tables, shuffled and split 80/20, as frames and as clean arrays."""

import functools
import json
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.datasets import make_classification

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
BOOSTING_SETS = (*(name for name in FOREST_SETS if name != "fashion_mnist_12k"), "synthetic")
DEFAULTS_SETS = (*(name for name in BOOSTING_SETS[:-1] if name != "kddcup99"), "german_credit")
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

    @functools.cached_property
    def pandas_frames(self):
        """The two parts, with text as categories that share their levels."""
        whole = pl.concat([self.frame_train, self.frame_test]).to_pandas()
        whole = whole.astype(dict.fromkeys(whole.select_dtypes(exclude="number"), "category"))
        whole.columns = [f"x{at}" for at in range(whole.shape[1])]  # peers refuse some names
        return whole[: len(self.y_train)], whole[len(self.y_train) :]


def load(folder: Path, name: str) -> Split:
    """Read the set that `folder/datasets.json` describes under `name`."""
    if name == "synthetic":
        return _synthetic()
    entry = _entry(folder, name)
    path = folder / entry["file"]
    if entry["task"] == "images":
        with np.load(path) as images:
            pixels = np.concatenate([images["x_train"], images["x_test"]])
            y = np.concatenate([images["y_train"], images["y_test"]])
            n_train = len(images["y_train"])
        frame = pl.from_numpy(pixels.reshape(len(pixels), -1))
    else:
        frame, y = whole_table(folder, name)
        order = np.random.default_rng(0).permutation(len(y))
        frame, y, n_train = frame[order], y[order], int(0.8 * len(y))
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


def whole_table(folder: Path, name: str) -> tuple[pl.DataFrame, np.ndarray]:
    """The columns and the target, in the file's order."""
    entry = _entry(folder, name)
    path = folder / entry["file"]
    table = pl.read_csv(path) if path.suffix == ".csv" else pl.read_parquet(path)
    return table.drop(entry["target"]), table[entry["target"]].to_numpy()


def _entry(folder: Path, name: str) -> dict:
    entries = json.loads((folder / "datasets.json").read_text())
    return next(entry for entry in entries if entry["name"] == name)


def _synthetic() -> Split:
    X, y = make_classification(1_000_000, 28, n_informative=14, flip_y=0.1, random_state=0)
    frame, n_train = pl.from_numpy(X), 800_000
    parts = (part for whole in (frame, X, y) for part in (whole[:n_train], whole[n_train:]))
    return Split("synthetic", False, *parts)


def clean_array(frame: pl.DataFrame) -> np.ndarray:
    """What every library accepts: categories as integer codes, gaps as a sentinel."""
    coded = frame.with_columns(pl.col(pl.String).rank("dense"))
    return coded.cast(pl.Float64).fill_null(GAP).to_numpy(order="c", writable=True)
