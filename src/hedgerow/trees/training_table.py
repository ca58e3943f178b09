"""A training table, ranked once for any number of fits on subsets of its rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints
from hedgerow.engine.nodes import MAX_LEVELS
from hedgerow.engine.problem import EXACT
from hedgerow.engine.ranks import Ranks, join, rank_table
from hedgerow.models.level_scores import LevelScores
from hedgerow.tables.schema import Matrix, Schema
from hedgerow.trees.categories import LevelOrdering, backed_levels, order_columns
from hedgerow.trees.targets import Labels


class Fold(NamedTuple):
    """Everything that growers need to know about the rows of one fit."""

    ranks: Ranks
    rows: Ints
    labels: Labels
    weights: Floats
    has_subsets: NDArray[np.bool_]
    transforms: tuple[LevelScores, ...]
    row_scores: dict[int, Floats]  # what each category column was ranked by


class TrainingTable:
    """Numbers are ranked here. Categories are ordered by the target, so each fold ranks its own."""

    def __init__(self, schema: Schema, matrix: Matrix, n_threads: int) -> None:
        self.schema, self.matrix, self.n_threads = schema, matrix, n_threads
        self._numeric = np.delete(np.arange(schema.n_columns), schema.categories)
        self._numeric_ranks = []
        if len(self._numeric):
            numbers = matrix.T[self._numeric].T if schema.categories else matrix
            self._numeric_ranks.append(rank_table(numbers, n_threads))

    def fold(
        self,
        rows: Ints,
        labels: Labels,
        weights: Floats,
        search: int,
        resamples: bool,
        earlier: dict[int, Floats] | None = None,
    ) -> Fold:
        """`labels` and `weights` are those of `rows`. `earlier` level scores are kept."""
        categories = self.schema.categories
        has_subsets = np.zeros(self.schema.n_columns, bool)
        if not categories:
            return Fold(self._numeric_ranks[0], rows, labels, weights, has_subsets, (), {})

        # Random cuts follow the target's order only where there are rows to back it.
        most_by_target = MAX_LEVELS if search == EXACT else backed_levels(len(rows))
        ordering = LevelOrdering(labels, weights, 0 if resamples else most_by_target)
        own = slice(None) if len(rows) == len(self.matrix) else rows
        scores, scored, has_subsets[categories] = order_columns(
            ordering, self.schema, self.matrix, own, earlier
        )
        places = [self._numeric] * len(self._numeric_ranks) + [np.array(categories)]
        parts = [*self._numeric_ranks, rank_table(scored.T, self.n_threads)]
        ranks = join(parts, places, self.n_threads)
        row_scores = dict(zip(categories, scored, strict=True))
        return Fold(ranks, rows, labels, weights, has_subsets, (scores,), row_scores)
