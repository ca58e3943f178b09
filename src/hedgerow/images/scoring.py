"""`predict`, `evaluate` and `explain` for pictures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Floats, Pixels
from hedgerow.errors import HedgerowError, counted
from hedgerow.files import PathLike, write_page
from hedgerow.images.labelling import known_classes
from hedgerow.images.model import ImageModel, accuracy_interval
from hedgerow.images.pictures import Loaded
from hedgerow.models.combining import logs
from hedgerow.report.finding import Finding, Grid
from hedgerow.report.words import percent
from hedgerow.tables.writing import write_table

Progress = Callable[[str], None]

_AT_ONCE = 64
_PLACES = np.array(
    [
        ["top left", "top", "top right"],
        ["left", "middle", "right"],
        ["bottom left", "bottom", "bottom right"],
    ]
)


def _batches(loaded: Loaded, on_progress: Progress) -> Iterator[Pixels]:
    for start in range(0, len(loaded.names), _AT_ONCE):
        on_progress(f"scoring picture {start + 1:,} of {len(loaded.names):,}")
        yield loaded.pixels[start : start + _AT_ONCE]


def _scored(
    model: ImageModel, data: Any, jobs: int | None, on_progress: Progress
) -> tuple[Loaded, Floats]:
    loaded = model.read(data, jobs, on_progress)
    parts = [model.answers(own, jobs) for own in _batches(loaded, on_progress)]
    return loaded, np.concatenate(parts)


def predict_images(
    model: ImageModel, data: Any, jobs: int | None, on_progress: Progress
) -> pl.DataFrame:
    loaded, answers = _scored(model, data, jobs, on_progress)
    shares = {
        f"probability_{name}": own for name, own in zip(model.classes, answers.T, strict=True)
    }
    chosen = model.classes_[answers.argmax(axis=1)].tolist()
    return pl.DataFrame({"image": loaded.names, "prediction": chosen, **shares})


@dataclass(frozen=True, eq=False, repr=False)
class ImageEvaluation(Finding):
    rows: int
    metrics: dict[str, float]
    score_estimate: float
    by_class: dict[str, tuple[int, float]]  # its pictures, and the share of them that were right

    metric = "accuracy"

    @property
    def score(self) -> float:
        return self.metrics["accuracy"]

    @property
    def verdicts(self) -> list[str]:
        low, high = accuracy_interval(self.score, self.rows)
        return [
            f"On {counted(self.rows, 'picture')}, accuracy is {self.score:.1%} (95% interval "
            f"{low:.1%} to {high:.1%}). Training expected {self.score_estimate:.1%}."
        ]

    def grids(self, most_lines: int) -> list[Grid]:
        worst = sorted(self.by_class.items(), key=lambda own: own[1][1])
        lines = [
            [name, f"{count:,}", percent(right)] for name, (count, right) in worst[:most_lines]
        ]
        return [Grid("By class", ("class", "pictures", "right"), "lrr", lines, len(worst))]

    def summary(self) -> dict[str, Any]:
        return vars(self) | {"metric": self.metric, "score": self.score}


def evaluate_images(
    model: ImageModel, data: Any, report: PathLike | None, jobs: int | None
) -> ImageEvaluation:
    loaded, answers = _scored(model, data, jobs, lambda step: None)
    rows, truth = known_classes(loaded, model.classes)
    if not len(rows):
        raise HedgerowError(
            f"No picture of {data} is in a subfolder named for one of the model's classes."
        )
    answers = answers[rows]
    is_right = answers.argmax(axis=1) == truth
    by_class = {
        model.classes[at]: (int((truth == at).sum()), float(is_right[truth == at].mean()))
        for at in np.unique(truth)
    }
    metrics = {
        "accuracy": float(is_right.mean()),
        "balanced_accuracy": float(np.mean([own for _, own in by_class.values()])),
        "log_loss": float(-logs(answers[np.arange(len(rows)), truth]).mean()),
    }
    found = ImageEvaluation(len(rows), metrics, model.score_estimate, by_class)
    if report is not None:
        from hedgerow.images.pages import classifier_page  # imports matplotlib

        write_page(report, classifier_page(found, model, loaded, rows, truth, answers))
    return found


@dataclass(frozen=True, eq=False, repr=False)
class ImageExplanation(Finding):
    table: pl.DataFrame  # image, prediction, probability and looked_at
    evidence: Floats  # for each picture, a coarse map

    @property
    def verdicts(self) -> list[str]:
        return [f"Where the net looked in {counted(len(self.table), 'picture')}."]

    def grids(self, most_lines: int) -> list[Grid]:
        lines = [
            [name, str(own), percent(share), place]
            for name, own, share, place in self.table[:most_lines].rows()
        ]
        return [Grid("Pictures", self.table.columns, "llrl", lines, len(self.table))]

    def summary(self) -> dict[str, Any]:
        maps = self.evidence.astype(float).round(3).tolist()
        return {
            "rows": [
                own | {"evidence": one}
                for own, one in zip(self.table.to_dicts(), maps, strict=True)
            ]
        }


def explain_images(
    model: ImageModel, data: Any, out: PathLike | None, jobs: int | None, on_progress: Progress
) -> ImageExplanation:
    """`out` is a table or, if its name ends in .html, a page of the pictures."""
    loaded = model.read(data, jobs, on_progress)
    parts = [model.explained(own, jobs) for own in _batches(loaded, on_progress)]
    answers, evidence = map(np.concatenate, zip(*parts, strict=True))
    peaks = np.unravel_index(evidence.reshape(len(evidence), -1).argmax(axis=1), evidence.shape[1:])
    thirds = tuple((3 * (own + 0.5) / evidence.shape[1]).astype(int) for own in peaks)
    columns = {"image": loaded.names, "prediction": model.classes_[answers.argmax(axis=1)].tolist()}
    found = ImageExplanation(
        pl.DataFrame(columns | {"probability": answers.max(axis=1), "looked_at": _PLACES[thirds]}),
        evidence,
    )
    if out is not None and Path(out).suffix.lower() == ".html":
        from hedgerow.images.pages import explanation_page

        write_page(out, explanation_page(found, model, loaded, answers, evidence))
    elif out is not None:
        write_table(found.table, out)
    return found
