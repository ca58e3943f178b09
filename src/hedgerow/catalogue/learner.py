"""What a learner is, what it is given, and what it hands back."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Ints
from hedgerow.engine.bins import MAX_BINS
from hedgerow.models.pipeline import Predictor
from hedgerow.trees.training_data import TrainingData
from hedgerow.trees.training_table import TrainingTable

Settings = dict[str, Any]

_SAMPLE_ROWS, _CACHED_COLUMNS = 1000, 12


class Shape(NamedTuple):
    """All that a plan may know about a table."""

    n_rows: int
    n_columns: int
    n_terms: int  # about the width of a design
    n_classes: int  # or 0
    is_skewed: bool  # the target is positive, with a long upper tail
    is_absolute: bool = False  # errors are judged by their size, and not its square
    n_uncached: float = 0.0  # see `uncached_columns`

    @property
    def n_scores(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1


def uncached_columns(matrix: Floats) -> float:
    """Columns with many values make trees dearer, once there are more than the cache can serve.

    A column counts in full if it has a value for every bin.
    """
    ascending = np.sort(matrix[:: max(1, len(matrix) // _SAMPLE_ROWS)], axis=0)
    n_bins = np.minimum((ascending[1:] > ascending[:-1]).sum(axis=0), MAX_BINS)
    return max(0.0, float(n_bins.sum()) / MAX_BINS - _CACHED_COLUMNS)


class Fit(NamedTuple):
    """One job for a learner."""

    data: TrainingData
    settings: Settings
    seed: int
    n_threads: int = 1
    watched: TrainingData | None = None  # rows to answer for, which are never fitted
    ranked: tuple[TrainingTable, Ints] | None = None  # the whole table's ranks, and these rows
    check: Callable[[], None] = lambda: None  # raises if the run has been stopped
    costs: Floats | None = None  # of errors, by true and chosen class

    @property
    def has_classes(self) -> bool:
        return bool(self.data.labels.outcome.classes)

    def smoothing(self, least: float = 0.0, n_rows: int | None = None) -> float:
        """As if each class had one more row, so that no class is ever called impossible."""
        width, n_rows = self.data.labels.outcome.width, n_rows or self.data.n_rows
        return max(least, width / (n_rows + width)) if self.has_classes else 0.0


class Variant(NamedTuple):
    """A fit may pass through several models, as boosting does with each round."""

    settings: Settings  # that single it out from the others
    predictor: Callable[[], Predictor]
    answers: Floats | None = None  # for the watched rows, where the learner has them already
    seconds: float | None = None  # by its cost model, where the work depended on the data


class Range(NamedTuple):
    low: float
    high: float
    is_log: bool = True


@dataclass(frozen=True)
class Learner:
    name: str
    fit: Callable[[Fit], Iterable[Variant]]
    # The seconds of one core that a fit should take. Plans count these, and never read the clock.
    cost: Callable[[Shape, Settings], float]
    portfolio: Callable[[Shape], Sequence[Settings]] = lambda shape: [{}]
    space: Mapping[str, Range | Sequence[Any]] = field(default_factory=dict)
    parameters: Sequence[str] = ()  # that the user may set
    validate: Callable[[Settings, bool], None] = lambda settings, has_classes: None
    # From a fold's settings, the growth in rows, and how many times the work can be afforded.
    for_refit: Callable[[Settings, float, float], Settings] = lambda settings, growth, spare: (
        settings
    )
    takes_numbers: bool = True
    is_readable: bool = False
    keeps_rows: bool = False  # in its model, so it is tried only when it is named


def stages(first: int, last: int, ratio: float) -> list[int]:
    """Counts that grow by about this ratio, and end on the last."""
    counts = first * ratio ** np.arange(100)
    return sorted({*np.round(counts[counts < last / ratio**0.5]).astype(int).tolist(), last})


def row_losses(truth: Any, answers: Floats) -> Floats:
    """Log loss for probabilities, and squared error for numbers."""
    if answers.shape[1] == 1:
        return np.square(answers[:, 0] - truth)
    return -np.log(np.maximum(answers[np.arange(len(truth)), truth], 1e-15))
