"""What a run of `train` found, as plain data."""

import hashlib
import math
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.models.archive import Document, require, whole
from hedgerow.tables.schema import Schema


@dataclass(frozen=True)
class Standing:
    """A learner's held-out score, its spread over the folds, and the time that its fits took."""

    model: str
    score: float
    std: float
    seconds: float | None  # a model file holds no timings, so that one seed gives one file
    note: str = ""


@dataclass(frozen=True)
class Record:
    model: str
    metric: str
    score_estimate: float
    score_interval: tuple[float, float]
    baseline_score: float
    plain_score: float  # accuracy or the mean absolute error, which anyone can read
    plain_baseline: float
    rows: int
    folds: int
    validation: str
    positive: int | None  # the class number
    leaderboard: tuple[Standing, ...]  # best first
    skipped: dict[str, str]
    members: list[dict[str, Any]]  # each predictor's model, weight and settings
    readable_model: str
    readable_score: float
    importances: dict[str, float]  # the largest first
    cautions: list[str]
    columns: dict[str, str]  # what became of each
    options: dict[str, Any]  # those that are not the defaults
    fingerprint: str
    versions: dict[str, str]

    def plain(self) -> Document:
        return without_nan(asdict(self))

    @classmethod
    def unpack(cls, stored: Document) -> "Record":
        def number(value: Any) -> float:
            return math.nan if value is None else float(value)

        standings = [
            Standing(
                str(own["model"]), number(own["score"]), number(own["std"]), None, str(own["note"])
            )
            for own in stored["leaderboard"]
        ]
        require(standings, "the leaderboard is empty")
        low, high = map(number, stored["score_interval"])
        plain: dict[str, Any] = {}
        for read, names in (
            (str, ("model", "metric", "validation", "readable_model", "fingerprint")),
            (number, ("score_estimate", "baseline_score", "readable_score")),
            (number, ("plain_score", "plain_baseline")),
            (lambda own: whole(own, 1, 2**63), ("rows", "folds")),
            (lambda own: {key: str(own[key]) for key in own}, ("skipped", "columns", "versions")),
        ):
            plain |= zip(names, map(read, map(stored.__getitem__, names)), strict=True)
        return cls(
            **plain,
            score_interval=(low, high),
            positive=None if stored["positive"] is None else whole(stored["positive"], 0, 1),
            leaderboard=tuple(standings),
            members=[
                {
                    "model": str(own["model"]),
                    "weight": float(own["weight"]),
                    "settings": dict(own["settings"]),
                }
                for own in stored["members"]
            ],
            importances={name: float(own) for name, own in stored["importances"].items()},
            cautions=list(map(str, stored["cautions"])),
            options=dict(stored["options"]),
        )


def without_nan(value: Any) -> Any:
    """JSON has no NaN, so a figure that is not defined is null."""
    if isinstance(value, dict):
        return {key: without_nan(own) for key, own in value.items()}
    if isinstance(value, list | tuple):
        return list(map(without_nan, value))
    return None if isinstance(value, float) and not math.isfinite(value) else value


def fingerprint(schema: Schema, matrix: Floats, targets: Floats, weights: Floats) -> str:
    """Of the rows as they were read, so that it is the same for any format of one table."""
    digest = hashlib.sha256(repr([(own.name, own.levels) for own in schema.columns]).encode())
    for cells in (*matrix.T[: schema.n_inputs], targets, weights):
        digest.update(np.where(np.isnan(cells), np.nan, cells).astype("<f8").tobytes())
    return digest.hexdigest()[:16]
