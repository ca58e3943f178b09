"""The `predict` verb: the input's rows, each with its prediction, a batch at a time."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from typing import Any, BinaryIO, Unpack

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, check_jobs, notify
from hedgerow.files import PathLike, check_writable, whole_file
from hedgerow.images.finding import are_pictures
from hedgerow.models.oddness import Flags
from hedgerow.storage import open_image_model, open_model
from hedgerow.tables.converting import as_polars
from hedgerow.tables.extending import beside, notify_of_renaming
from hedgerow.tables.options import Overrides, ReadOptions, read_options
from hedgerow.tables.reading import find_name, is_path, open_rows
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.settling import settled
from hedgerow.tables.spellings import name_key
from hedgerow.tables.writing import SEPARATORS, table_format, write_batches


def predict(
    model: Any,
    data: Any,
    *,
    out: PathLike | None = None,
    level: float | None = None,
    jobs: int | None = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Any:
    """The rows of a file or a frame, plus `prediction` and a `probability_<class>` for each class.

    `model` is a model file, a `Model` or a fitted estimator. The result is a polars frame, or a
    pandas frame for pandas input. With `out`, a file's rows go there as they are scored, and the
    result is their number. For a number, `level` adds `lower` and `upper`.
    """
    if out is None and are_pictures(data):
        return _of_pictures(model, data, jobs, on_progress)
    if out is None:
        scoring = _Scoring(model, data, jobs, on_progress, read_options(**overrides), level)
        return pl.concat(scoring.typed()) if is_path(data) else scoring.of_frame()
    check_writable(out, model, data)
    form = table_format(out)
    with whole_file(out) as file:
        return write_predictions(model, data, file, form, jobs, on_progress, level, **overrides)


def write_predictions(
    model: Any,
    data: Any,
    file: BinaryIO,
    form: str,
    jobs: int | None,
    on_progress: Callable[[str], None],
    level: float | None = None,
    **overrides: Unpack[Overrides],
) -> int:
    """From text to text, cells pass as they were written."""
    if are_pictures(data):
        write_batches(iter([table := _of_pictures(model, data, jobs, on_progress)]), file, form, {})
        return len(table)
    scoring = _Scoring(model, data, jobs, on_progress, read_options(**overrides), level)
    with contextlib.closing(scoring.batches):
        if not is_path(data):
            batches = iter([as_polars(scoring.of_frame())])
        else:
            batches = scoring.typed(keeps_text=form in SEPARATORS)
        write_batches(batches, file, form, scoring.source.written_names)
    return scoring.n_rows


def _of_pictures(
    model: Any, data: Any, jobs: int | None, on_progress: Callable[[str], None]
) -> pl.DataFrame:
    check_jobs(jobs)
    model = open_image_model(model)
    from hedgerow.images.scoring import predict_images  # imports PyTorch

    return predict_images(model, data, jobs, on_progress)


class _Scoring:
    def __init__(
        self,
        model: Any,
        data: Any,
        jobs: int | None,
        on_progress: Callable[[str], None],
        options: ReadOptions,
        level: float | None,
    ) -> None:
        check_jobs(jobs)
        (self.pipeline, self.model), self.level = open_model(model), level
        self.jobs, self.on_progress, self.n_rows = jobs, on_progress, 0
        self.source, self.batches = open_rows(data, options)
        self.rereader = Rereader(self.pipeline.schema, self.source)
        for name in options.types:
            find_name(name, self.pipeline.schema.names, "the model")
        self.added = list(self._columns(np.empty((0, self.pipeline.schema.n_columns))))

    def _columns(self, matrix: Floats) -> dict[str, Any]:
        pipeline, answers = self.pipeline, np.empty((0, self.pipeline.outcome.width))
        answers = pipeline.answers(matrix, self.jobs) if len(matrix) else answers
        columns: dict[str, Any] = pipeline.columns(answers)
        if pipeline.outcome.kind == "outlier_score":
            flags = Flags.of(pipeline, matrix.__getitem__, answers[:, 0], self.jobs)
            columns |= flags.as_columns(pipeline.schema.names, len(matrix))
        if self.level is not None:
            if self.model is None:
                raise HedgerowError("Intervals need a model from train. Leave out --level.")
            columns["lower"], columns["upper"] = self.model.bounds(answers[:, 0], self.level).T
        return columns

    def of_frame(self) -> Any:
        (scored,) = self._scored()
        return scored

    def typed(self, keeps_text: bool = False) -> Iterator[pl.DataFrame]:
        """Batches of one schema. A column that the model takes for labels always stays text."""
        scored = self._scored()
        first = next(scored)  # the format is known from here on
        scored = itertools.chain([first], scored)
        gains_types = self.source.is_untyped and not keeps_text
        if self.source.has_set_columns and not gains_types:
            return scored
        labels = {name_key(own.name) for own in self.rereader.columns if own.kind == "category"}
        return settled(
            scored,
            self.added,
            lambda name: gains_types and name not in self.added and name_key(name) not in labels,
        )

    def _scored(self) -> Iterator[Any]:
        for cells, lines in self.batches:
            parts = [self._columns(own) for own in self.rereader.matrices(cells, lines)]
            self.n_rows += len(lines)
            self.on_progress(f"scored {self.n_rows:,} rows{self.source.progress}")
            yield beside(
                cells, {name: _joined([own[name] for own in parts]) for name in self.added}
            )
        for notice in (*self.source.all_notices(), *self.rereader.findings.notices()):
            notify(notice)
        notify_of_renaming(cells, self.added)


def _joined(parts: list[Any]) -> Any:
    return pl.concat(parts) if isinstance(parts[0], pl.Series) else np.concatenate(parts)
