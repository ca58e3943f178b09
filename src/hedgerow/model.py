"""What `train` returns: the chosen pipeline, a readable one beside it, and how they were chosen."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError, notify
from hedgerow.files import PathLike
from hedgerow.models.archive import Document, checked, require, write_archive
from hedgerow.models.array_format import finite
from hedgerow.models.intervals import SHARES, Errors
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.pipeline_format import pack_pipeline, unpack_pipeline
from hedgerow.models.probing import N_TYPICAL
from hedgerow.models.record import Record
from hedgerow.models.reference import Reference
from hedgerow.models.schema_format import pack_schema, unpack_schema
from hedgerow.report.model_text import model_text
from hedgerow.report.training_text import Summary
from hedgerow.tables.frames import is_frame
from hedgerow.tables.schema import Column, Schema
from hedgerow.tables.values import level_text

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True, eq=False, repr=False)
class Predicts:
    pipeline: Pipeline

    @property
    def target(self) -> str | None:
        return self.pipeline.outcome.name

    @property
    def task(self) -> str:
        return "classification" if self.pipeline.outcome.classes else "regression"

    @property
    def classes_(self) -> NDArray[Any]:
        if not self.pipeline.outcome.classes:
            raise AttributeError("A regression model has no classes.")
        return self.pipeline.outcome.classes[0]

    def predict(self, rows: Any) -> NDArray[Any]:
        """The class or number for each row of a frame. Columns are matched by name."""
        return self.pipeline.decide(self._answers(rows))

    def predict_proba(self, rows: Any) -> Floats:
        """A column of probabilities for each of `classes_`."""
        if self.task == "regression":
            raise HedgerowError("A regression model has no probabilities. Use predict.")
        return self._answers(rows)

    def _answers(self, rows: Any) -> Floats:
        schema = self.pipeline.schema
        if not is_frame(rows):
            return self.pipeline.answers(schema.encode(rows))
        from hedgerow.tables.rereading import encode_frame  # imports polars

        return np.concatenate([self.pipeline.answers(own) for own in encode_frame(schema, rows)])

    def _write(self, path: PathLike, **parts: Any) -> None:
        write_archive(path, {"pipeline": pack_pipeline(self.pipeline), **parts})
        if self.pipeline.holds_rows:
            notify(f"{path} holds training rows. Guard it as you do the data.")


@dataclass(frozen=True, eq=False, repr=False)
class Discovered(Predicts):
    """From `cluster` or `outliers`. `predict` gives each new row's cluster, or its score."""

    def save(self, path: PathLike) -> None:
        self._write(path)


@dataclass(frozen=True, eq=False, repr=False)
class Readable(Predicts):
    """A small tree or rule set. Printing it shows all of it."""

    name: str
    score: float
    gives_up: float  # beside the chosen model, in its metric. Below 0, it is the better.

    def to_text(self) -> str:
        return model_text(self.pipeline) or ""

    __repr__ = to_text


@dataclass(frozen=True, eq=False, repr=False)
class Model(Predicts):
    """What `train` returns. Printing it shows the leaderboard and the findings."""

    record: Record
    readable_pipeline: Pipeline
    target_column: Column
    typical: Floats  # made-up rows, that explanations set a row against
    errors: Errors | None  # of a number, on held-out rows
    reference: Reference

    @property
    def name(self) -> str:
        return self.record.model

    @property
    def metric(self) -> str:
        return self.record.metric

    @property
    def score_estimate(self) -> float:
        """The score to expect on new rows, in `metric`. The choice of a winner is allowed for."""
        return self.record.score_estimate

    @property
    def score_interval(self) -> tuple[float, float]:
        """About 95%, around `score_estimate`."""
        return self.record.score_interval

    @property
    def cautions(self) -> list[str]:
        return self.record.cautions

    @property
    def leaderboard(self) -> "pl.DataFrame":
        """Each learner's held-out score, its spread and its seconds, the best first."""
        import polars as pl  # scoring an array has no need of it

        rows = [(own.model, own.score, own.std, own.seconds) for own in self.record.leaderboard]
        schema = {"model": pl.String, "score": pl.Float64, "std": pl.Float64, "seconds": pl.Float64}
        return pl.DataFrame(rows, schema, orient="row")

    @property
    def readable(self) -> Readable:
        """The small tree or rule set that stands beside this model."""
        record = self.record
        return Readable(
            self.readable_pipeline,
            record.readable_model,
            record.readable_score,
            self._summary.gives_up,
        )

    def predict_interval(self, rows: Any, level: float = 0.9) -> Floats:
        """For each row, a lower and an upper bound that hold this share of true values."""
        return self.bounds(self.predict(rows), level)

    def bounds(self, predictions: Floats, level: float) -> Floats:
        if self.errors is None:
            raise HedgerowError("Intervals are for numbers. A class has its probability.")
        return self.errors.bounds(predictions, level)

    def summary(self) -> Document:
        """The result of training, as plain data."""
        plain = {"target": self.target, "task": self.task, **self.record.plain()}
        if self.record.positive is not None:
            plain["positive"] = self.classes_.tolist()[self.record.positive]
        return plain | {"threshold": self.pipeline.threshold}

    def save(self, path: PathLike) -> None:
        record, readable = self.record.plain(), pack_pipeline(self.readable_pipeline)
        for standing in record["leaderboard"]:
            del standing["seconds"]
        del readable["schema"], readable["outcome"]
        document = {
            "training": record,
            "readable": readable,
            "target": pack_schema(Schema(1, (self.target_column,), True)),
            "typical": self.typical,
            "errors": self.errors and self.errors._asdict(),
            "reference": self.reference.pack(),
        }
        self._write(path, **document)

    @classmethod
    def unpack(cls, document: Document, pipeline: Pipeline) -> "Model":
        shared = {name: document["pipeline"][name] for name in ("schema", "outcome")}
        record, errors = Record.unpack(document["training"]), None
        if (stored := document["errors"]) is not None:
            edges = finite(stored["edges"], None)
            errors = Errors(edges, finite(stored["quantiles"], len(edges) + 1, len(SHARES)))
        require(record.positive is None or pipeline.outcome.width == 2, "a class is missing")
        require(set(record.importances) <= set(pipeline.schema.names), "a column is missing")
        target = unpack_schema(document["target"]).column(0)
        if target.kind == "category":
            labels = {level_text(own) for each in pipeline.outcome.classes for own in each}
            require(labels <= set(target.levels), "a class is missing")
        return cls(
            pipeline,
            record,
            unpack_pipeline(document["readable"] | shared),
            target,
            checked(document["typical"], "f", N_TYPICAL, pipeline.schema.n_columns),
            errors,
            Reference.unpack(document["reference"], pipeline),
        )

    @property
    def _summary(self) -> Summary:
        return Summary(self.record, self.pipeline)

    def __repr__(self) -> str:
        score = f"{self.metric} {self.score_estimate:.4g}"
        return f"<hedgerow.Model: {self.name} for {self.target!r}, {score}>"

    def __str__(self) -> str:
        return self._summary.text()

    def _repr_html_(self) -> str:
        from hedgerow.report.pages import render  # imports Jinja

        return render("notebook.html", summary=self._summary)
