"""Adding a model's columns to the rows of one table, a batch at a time."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError
from hedgerow.model import Model
from hedgerow.models.oddness import Flags
from hedgerow.models.pipeline import Pipeline
from hedgerow.tables.extending import beside
from hedgerow.tables.reading import find_name
from hedgerow.tables.rereading import Rereader
from hedgerow.tables.sources.source import Source


class Scorer(NamedTuple):
    pipeline: Pipeline
    model: Model | None
    level: float | None
    jobs: int | None

    def columns(self, matrix: Floats) -> dict[str, Any]:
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


class Scoring:
    def __init__(self, scorer: Scorer, source: Source) -> None:
        schema = scorer.pipeline.schema
        self._scorer, self.rereader = scorer, Rereader(schema, source)
        for name in source.options.types:
            find_name(name, schema.names, "the model")
        self.added = list(scorer.columns(np.empty((0, schema.n_columns))))

    def of_batch(self, cells: Any, lines: Sequence[int]) -> Any:
        parts = [self._scorer.columns(own) for own in self.rereader.matrices(cells, lines)]
        return beside(cells, {name: _joined([own[name] for own in parts]) for name in self.added})


def _joined(parts: list[Any]) -> Any:
    return pl.concat(parts) if isinstance(parts[0], pl.Series) else np.concatenate(parts)
