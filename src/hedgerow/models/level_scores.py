"""The transform that gives each level of a category a number for trees to split on."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.tables.schema import Matrix


@dataclass(frozen=True, eq=False)
class LevelScores:
    """For each category column, a score for each level and then one for a gap, which may be NaN.

    Each of `by_class` scores a column again, for one class's trees. These follow the table's.
    """

    scores: dict[int, Floats]
    by_class: dict[tuple[int, int], Floats] = field(default_factory=dict)

    def apply(self, matrix: Matrix) -> Matrix:
        n_rows, n_columns = matrix.shape
        scored = np.empty((n_rows, n_columns + len(self.by_class)), order="F")
        scored[:, :n_columns] = matrix
        for place, ((index, _), scores) in enumerate(self.by_class.items(), n_columns):
            scored[:, place] = score_levels(scores, scored[:, index])
        for index, scores in self.scores.items():
            scored[:, index] = score_levels(scores, scored[:, index])
        return scored


def score_levels(scores: Floats, encoded: Floats) -> Floats:
    return scores.take(level_codes(encoded, len(scores) - 1))


def level_codes(encoded: Floats, n_levels: int) -> NDArray[np.intp]:
    """An encoded category column as integers, with `n_levels` for a gap."""
    return np.fmin(encoded, n_levels).astype(np.intp)
