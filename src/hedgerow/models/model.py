"""What `train` returns: the winning pipeline, and the comparison that chose it."""

from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError
from hedgerow.files import PathLike
from hedgerow.models.archive import Document, whole, write_archive
from hedgerow.models.pipeline import Pipeline
from hedgerow.models.pipeline_format import pack_pipeline
from hedgerow.tables.frames import is_frame

if TYPE_CHECKING:
    import polars as pl


@dataclass(frozen=True)
class Standing:
    """A learner's cross-validated score, its spread over the folds, and the time it took."""

    model: str
    score: float
    std: float
    seconds: float | None  # a model file holds no timings, so that one seed gives one file


@dataclass(frozen=True, eq=False, repr=False)
class Model:
    pipeline: Pipeline
    metric: str
    standings: tuple[Standing, ...]  # best first
    score_estimate: float
    n_rows: int
    n_folds: int

    @property
    def name(self) -> str:
        return self.standings[0].model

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

    @property
    def leaderboard(self) -> "pl.DataFrame":
        import polars as pl  # scoring an array has no need of it

        rows = [asdict(standing) for standing in self.standings]
        return pl.DataFrame(rows, schema_overrides={"seconds": pl.Float64})

    def predict(self, rows: Any) -> NDArray[Any]:
        """The class or number for each row of a frame. Columns are matched by name."""
        return self.pipeline.decide(self._answers(rows))

    def predict_proba(self, rows: Any) -> Floats:
        """A column of probabilities for each of `classes_`."""
        if self.task == "regression":
            raise HedgerowError("A regression model has no probabilities. Use predict.")
        return self._answers(rows)

    def summary(self) -> Document:
        """The result of training, as plain data."""
        return {
            "model": self.name,
            "target": self.target,
            "task": self.task,
            "metric": self.metric,
            "score_estimate": self.score_estimate,
            "rows": self.n_rows,
            "folds": self.n_folds,
            "leaderboard": [asdict(standing) for standing in self.standings],
        }

    def save(self, path: PathLike) -> None:
        summary = self.summary()
        for standing in summary["leaderboard"]:
            del standing["seconds"]
        write_archive(path, {"training": summary, "pipeline": pack_pipeline(self.pipeline)})

    @classmethod
    def unpack(cls, document: Document, pipeline: Pipeline) -> "Model":
        summary = document["training"]
        best, *others = (
            Standing(str(own["model"]), float(own["score"]), float(own["std"]), None)
            for own in summary["leaderboard"]
        )
        n_rows, n_folds = (whole(summary[name], 1, 2**63) for name in ("rows", "folds"))
        estimate = float(summary["score_estimate"])
        return cls(pipeline, str(summary["metric"]), (best, *others), estimate, n_rows, n_folds)

    def __repr__(self) -> str:
        score = f"{self.metric} {self.score_estimate:.4g}"
        return f"<hedgerow.Model: {self.name} for {self.target!r}, {score}>"

    def _answers(self, rows: Any) -> Floats:
        schema = self.pipeline.schema
        if not is_frame(rows):
            return self.pipeline.answers(schema.encode(rows))
        from hedgerow.tables.rereading import encode_frame  # imports polars

        return np.concatenate([self.pipeline.answers(own) for own in encode_frame(schema, rows)])
