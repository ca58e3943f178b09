"""A model that answers requests: from JSON rows to plain data."""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.errors import HedgerowError
from hedgerow.model import Model
from hedgerow.models.pipeline import Pipeline, plain_labels
from hedgerow.tables.parsing.remembered import Findings
from hedgerow.tables.records import RecordReader, RowError
from hedgerow.workflow.explaining import row_reasons

_WARMING_ROWS = (1, 2, 300)  # each takes other kernels


class Answerer:
    def __init__(self, pipeline: Pipeline, model: Model | None, name: str, jobs: int) -> None:
        self.pipeline, self.model, self.name, self._jobs = pipeline, model, name, jobs
        self.reader = RecordReader(pipeline.schema)
        self.classes = list(map(plain_labels, pipeline.outcome.classes))

    def warm(self) -> None:
        """Load all that a request may need."""
        gaps = dict.fromkeys((own.name for own in self.reader.columns), "n/a")
        for n_rows in _WARMING_ROWS:
            self.predict([gaps] * n_rows)
        if self.model:
            self.pipeline.answers(self.model.typical, 1)
            self.explain([gaps], 1)

    def predict(self, rows: Sequence[Any], level: float | None = None) -> dict[str, Any]:
        findings = Findings()
        matrices = self.reader.matrices(rows, findings)
        answers = np.concatenate([self.pipeline.answers(own, self._jobs) for own in matrices])
        return self.reply(answers, findings, level)

    def reply(self, answers: Floats, findings: Findings, level: float | None) -> dict[str, Any]:
        _refuse_unbounded(answers)
        reply: dict[str, Any] = {"predictions": self._predictions(answers), "probabilities": None}
        if self.classes:
            classes = self.classes[0] if len(self.classes) == 1 else self.classes
            reply |= {"probabilities": answers.tolist(), "classes": classes}
        if level is not None:
            bounds = self._trained("Intervals").bounds(answers[:, 0], level)
            reply["lower"], reply["upper"] = bounds.T.tolist()
        return reply | {"notices": findings.notices(), "model": self.name}

    def explain(self, rows: Sequence[Any], most: int) -> dict[str, Any]:
        model, findings = self._trained("Reasons"), Findings()
        matrix = np.concatenate(list(self.reader.matrices(rows, findings)))
        reply = self.reply(self.pipeline.answers(matrix, self._jobs), findings, None)
        found = row_reasons(
            self.pipeline, matrix, model.typical, model.record.importances, most, self._jobs
        )
        reply["explanations"] = [
            asdict(own) | {"prediction": prediction}
            for prediction, own in zip(reply["predictions"], found, strict=False)
        ]
        return reply

    def _predictions(self, answers: Floats) -> list[Any]:
        if not self.classes:
            return list(self.pipeline.decide(answers).tolist())
        outputs = [
            [labels[code] for code in codes.tolist()]
            for labels, codes in zip(self.classes, self.pipeline.choose(answers), strict=True)
        ]
        return outputs[0] if len(outputs) == 1 else list(zip(*outputs, strict=True))

    def _trained(self, what: str) -> Model:
        if self.model is None:
            raise HedgerowError(f"{what} need a model from train, and this is a saved estimator.")
        return self.model


def _refuse_unbounded(answers: Floats) -> None:
    if not (is_finite := np.isfinite(answers)).all():
        row = int(is_finite.all(axis=1).argmin()) + 1
        raise RowError(row, None, "has a number so large that the prediction overflows.")
