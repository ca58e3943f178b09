"""The stored pipeline: schema, transforms, predictors, combiner, calibrator, decision threshold.

Every stage is plain arrays. Between predictor and decision the data is *answers*: a matrix with
a column for each output, or for each class of each output.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.array_forms import Kernel, Layers, Neighbours, Votes, in_blocks
from hedgerow.models.combining import Calibrator, Combiner
from hedgerow.models.design import Design
from hedgerow.models.distance_forms import Centres, Exemplars, LocalOutliers
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.level_scores import LevelScores
from hedgerow.models.rule_list import RuleList
from hedgerow.tables.schema import Matrix, Schema
from hedgerow.tables.values import level_text

ArrayForm = Layers | Kernel | Neighbours | Votes | Centres | Exemplars | LocalOutliers
# For each kind of outcome: the name of its column, and the start of those of its shares.
KINDS = {
    "prediction": ("prediction", "probability"),
    "cluster": ("cluster", None),
    "membership": ("cluster", "membership"),
    "outlier_score": ("outlier_score", None),
}


@dataclass(frozen=True, eq=False)
class Outcome:
    """What is predicted: numbers, or for each output one of its `classes`."""

    n_outputs: int = 1
    classes: tuple[NDArray[Any], ...] = ()
    name: str | None = None
    kind: str = "prediction"

    @property
    def width(self) -> int:
        return sum(map(len, self.classes)) or self.n_outputs

    def matches(self, other: "Outcome") -> bool:
        pairs = zip(self.classes, other.classes, strict=False)
        is_same_size = (self.n_outputs, self.width) == (other.n_outputs, other.width)
        return is_same_size and all(np.array_equal(*pair) for pair in pairs)

    def suffix(self, index: int) -> str:
        """For the names of one output's columns."""
        return f"_{index}" if self.n_outputs > 1 else ""

    def by_output(self, answers: NDArray[Any]) -> list[NDArray[Any]]:
        if self.n_outputs == 1:
            return [answers]
        widths = [len(classes) for classes in self.classes] or [1] * self.n_outputs
        return np.split(answers, np.cumsum(widths)[:-1], axis=-1)


@dataclass(frozen=True, eq=False)
class Predictor:
    """A form, with the transforms that were fitted for it."""

    transforms: tuple[LevelScores, ...]
    form: Ensemble | RuleList | ArrayForm
    design: Design | None = None  # for a form that needs finite numbers. It has no other transform.
    smoothing: float = 0.0  # the share of each probability that is spread over all the classes

    @property
    def ensemble(self) -> Ensemble:
        """The form, for code that only tree models reach."""
        assert isinstance(self.form, Ensemble)
        return self.form

    def transform(self, matrix: Matrix) -> Matrix:
        for transform in self.transforms:
            matrix = transform.apply(matrix)
        return self.design.apply(matrix) if self.design else matrix

    def answers(self, matrix: Matrix, n_jobs: int | None = None) -> Floats:
        def answers(rows: Matrix) -> Floats:
            return self.smoothed(self.form.predict(self.transform(rows), n_jobs))

        if self.design is None:
            return answers(matrix)
        return in_blocks(answers, matrix, self.design.n_terms + len(self.design.products))

    def smoothed(self, answers: Floats) -> Floats:
        share = self.smoothing
        return (1 - share) * answers + share / int(answers.shape[1]) if share else answers

    def sources(self, n_columns: int) -> Longs:
        """For each column that the form sees, the table's column that it comes from."""
        added = [index for transform in self.transforms for index, _ in transform.by_class]
        return np.append(np.arange(n_columns), np.array(added, np.int64))

    @property
    def level_scores(self) -> dict[int, Floats]:
        return self.transforms[0].scores if self.transforms else {}


@dataclass(frozen=True, eq=False)
class Pipeline:
    schema: Schema
    outcome: Outcome
    predictors: tuple[Predictor, ...]
    combiner: Combiner = field(default_factory=Combiner)
    calibrator: Calibrator | None = None
    # Of two classes, the second is chosen from this probability. An outlier scores above it.
    threshold: float | None = None
    costs: Floats | None = None  # by true and chosen class: the least expected cost is chosen

    @property
    def holds_rows(self) -> bool:
        holding = Kernel | Neighbours | Exemplars | LocalOutliers
        return any(isinstance(own.form, holding) for own in self.predictors)

    def answers(self, matrix: Matrix, n_jobs: int | None = None) -> Floats:
        """Answers for rows that the schema has encoded."""
        answers = self.combiner.apply([own.answers(matrix, n_jobs) for own in self.predictors])
        return self.calibrator.apply(answers) if self.calibrator else answers

    def choose(self, answers: Floats) -> list[Longs]:
        """For each output of classes, the number of the one that is predicted."""
        if self.threshold is not None:
            return [(answers[:, 1] >= self.threshold).astype(np.int64)]
        if self.costs is not None:
            return [np.einsum("rt,tc->rc", answers, self.costs).argmin(axis=1)]
        return [shares.argmax(axis=1) for shares in self.outcome.by_output(answers)]

    def decide(self, answers: Floats) -> NDArray[Any]:
        """The numbers, or the chosen classes. A single output gives a flat array."""
        outcome = self.outcome
        if not outcome.classes:
            return answers[:, 0] if outcome.n_outputs == 1 else answers
        chosen = list(map(np.ndarray.take, outcome.classes, self.choose(answers)))
        return chosen[0] if outcome.n_outputs == 1 else np.column_stack(chosen)

    def columns(self, answers: Floats) -> dict[str, NDArray[Any]]:
        """The columns that `predict` adds."""
        outcome, columns, (name, stem) = self.outcome, {}, KINDS[self.outcome.kind]
        decisions = self.decide(answers).reshape(len(answers), outcome.n_outputs)
        for index, shares in enumerate(outcome.by_output(answers)):
            suffix = outcome.suffix(index)
            columns[f"{name}{suffix}"] = decisions[:, index]
            for code, label in enumerate(
                outcome.classes[index] if outcome.classes and stem else ()
            ):
                columns[f"{stem}{suffix}_{level_text(label)}"] = shares[:, code]
        return columns


def plain_labels(labels: NDArray[Any]) -> list[Any]:
    """As numbers or truth values where all are, and otherwise as text."""
    plain = labels.tolist()
    if labels.dtype.kind in "biuf" or {type(own) for own in plain} in ({int}, {float}, {bool}):
        return list(plain)
    return list(map(level_text, labels))
