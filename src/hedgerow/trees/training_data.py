"""The encoded rows of a fit, with their labels and weights."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints
from hedgerow.errors import HedgerowError
from hedgerow.tables.schema import Matrix, Schema
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_table import Fold, TrainingTable

_SMALL_COUNT = 10


class TrainingData(NamedTuple):
    schema: Schema
    matrix: Matrix
    labels: Labels
    weights: Floats | None
    case_weight: float | None = None  # the weight of one case, set by `reweighted`

    @property
    def n_rows(self) -> int:
        return int(self.matrix.shape[0])

    @property
    def targets(self) -> NDArray[Any]:
        """Of the first output."""
        return np.asarray(self.labels.values[0])

    @property
    def weights_or_ones(self) -> Floats:
        return np.ones(self.n_rows) if self.weights is None else self.weights

    @property
    def total_weight(self) -> float:
        return float(self.n_rows if self.weights is None else self.weights.sum())

    @property
    def light_weight(self) -> float:
        """What counts as one row. It follows the weights' scale, and is 1 if they are counts."""
        if self.weights is None:
            return 1.0
        return float(np.quantile(self.weights, 0.1, method="lower"))

    @property
    def cases(self) -> Floats:
        """Weights that look like counts are cases. Others are scaled to a mean of one."""
        weights = self.weights_or_ones
        if self.case_weight:
            return weights / self.case_weight
        used = weights[weights > 0]
        if used.min() <= _SMALL_COUNT and (used % 1 == 0).all():
            return weights
        return np.asarray(weights / used.max() / (used / used.max()).mean())

    def reweighted(self, factors: Floats) -> "TrainingData":
        """As many cases in all, shared out anew."""
        self.weighty_rows()  # refuses weights that are all zero
        weights = self.weights_or_ones * factors
        return self._replace(weights=weights, case_weight=weights.sum() / self.cases.sum())

    def weighty_rows(self) -> Ints:
        if self.weights is None:
            return np.arange(self.n_rows, dtype=np.int32)
        if not (self.weights.min() >= 0 and 0 < self.weights.max() < np.inf):
            raise HedgerowError("Weights must be finite, not negative, and not all zero.")
        return np.flatnonzero(self.weights).astype(np.int32)

    def of_rows(self, rows: NDArray[Any]) -> "TrainingData":
        matrix = self.matrix if isinstance(self.matrix, np.ndarray) else self.matrix.tocsr()
        is_by_column = isinstance(matrix, np.ndarray) and np.isfortran(matrix)
        matrix = matrix.T.take(rows, axis=1).T if is_by_column else matrix[rows]  # the quicker way
        weights = None if self.weights is None else self.weights[rows]
        return self._replace(matrix=matrix, labels=self.labels.of_rows(rows), weights=weights)

    def weighty(self) -> "TrainingData":
        """Rows of no weight are left out before anything is learned, ranks included."""
        kept = self.weighty_rows()
        return self if len(kept) == self.n_rows else self.of_rows(kept)

    def fold(
        self, search: int, resamples: bool, n_threads: int, earlier: dict[int, Floats] | None = None
    ) -> Fold:
        kept = self.weighty()
        rows = np.arange(kept.n_rows, dtype=np.int32)
        table = TrainingTable(self.schema, kept.matrix, n_threads)
        return table.fold(rows, kept.labels, kept.weights_or_ones, search, resamples, earlier)
