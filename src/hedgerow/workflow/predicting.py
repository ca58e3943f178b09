"""The `predict` verb: the input's rows, each with its prediction, a batch at a time."""

import contextlib
import itertools
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Unpack

import polars as pl

from hedgerow.errors import HedgerowError, check_jobs, notify
from hedgerow.files import PathLike, check_replaceable, check_writable, whole_file
from hedgerow.images.finding import are_pictures
from hedgerow.storage import open_image_model, open_model
from hedgerow.tables.converting import as_polars
from hedgerow.tables.extending import notify_of_renaming
from hedgerow.tables.options import Overrides, ReadOptions, read_options
from hedgerow.tables.reading import is_path, open_rows
from hedgerow.tables.settling import settled
from hedgerow.tables.spellings import name_key
from hedgerow.tables.writing import SEPARATORS, SUFFIXES, table_format, write_batches
from hedgerow.workflow.on_cluster.choosing import cluster_of, is_in_parts, notify_if_unused
from hedgerow.workflow.scoring import Scorer, Scoring


def predict(
    model: Any,
    data: Any,
    *,
    out: PathLike | None = None,
    level: float | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    on_progress: Callable[[str], None] = lambda step: None,
    **overrides: Unpack[Overrides],
) -> Any:
    """The rows of a file or a frame, plus `prediction` and a `probability_<class>` for each class.

    `model` is a model file, a `Model` or a fitted estimator. The result is a polars frame, or a
    pandas frame for pandas input. With `out`, a file's rows go there as they are scored, and the
    result is their number. For a number, `level` adds `lower` and `upper`. With a `scheduler`, a
    folder of Parquet parts or a Dask frame is scored on that cluster, and `out` is a folder.
    """
    if is_in_parts(data, scheduler) and not are_pictures(data):
        out, scorer = _check_out_of_parts(out, data), _scorer(model, level, jobs)
        with cluster_of(scheduler, jobs, on_progress) as cluster:
            from hedgerow.workflow.on_cluster.predicting import predict_parts

            return predict_parts(cluster, scorer, data, read_options(**overrides), out, on_progress)
    notify_if_unused(scheduler)
    if out is None and are_pictures(data):
        return _of_pictures(model, data, jobs, on_progress)
    if out is None:
        scoring = _Stream(_scorer(model, level, jobs), data, read_options(**overrides), on_progress)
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
    scoring = _Stream(_scorer(model, level, jobs), data, read_options(**overrides), on_progress)
    with contextlib.closing(scoring.batches):
        if not is_path(data):
            batches = iter([as_polars(scoring.of_frame())])
        else:
            batches = scoring.typed(keeps_text=form in SEPARATORS)
        write_batches(batches, file, form, scoring.source.written_names)
    return scoring.n_rows


def _scorer(model: Any, level: float | None, jobs: int | None) -> Scorer:
    check_jobs(jobs)
    return Scorer(*open_model(model), level, jobs)


def _check_out_of_parts(out: PathLike | None, data: Any) -> PathLike:
    if out is None or Path(out).suffix.lower() in set(SUFFIXES) - {".parquet"}:
        raise HedgerowError("A cluster writes Parquet parts. Give --out, with a folder for them.")
    check_replaceable(out, data)
    if not is_path(data) and any(Path(out).glob("*")):
        raise HedgerowError(
            f"{out} exists, and the Dask frame may be read from it. Name a new one."
        )
    return out


def _of_pictures(
    model: Any, data: Any, jobs: int | None, on_progress: Callable[[str], None]
) -> pl.DataFrame:
    check_jobs(jobs)
    model = open_image_model(model)
    from hedgerow.images.scoring import predict_images  # imports PyTorch

    return predict_images(model, data, jobs, on_progress)


class _Stream(Scoring):
    def __init__(
        self, scorer: Scorer, data: Any, options: ReadOptions, on_progress: Callable[[str], None]
    ) -> None:
        self.source, self.batches = open_rows(data, options)
        self.on_progress, self.n_rows = on_progress, 0
        super().__init__(scorer, self.source)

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
            scored = self.of_batch(cells, lines)
            self.n_rows += len(lines)
            self.on_progress(f"scored {self.n_rows:,} rows{self.source.progress}")
            yield scored
        for notice in (*self.source.all_notices(), *self.rereader.findings.notices()):
            notify(notice)
        notify_of_renaming(cells, self.added)
