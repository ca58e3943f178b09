"""A training table, ranked once for any number of fits on subsets of its rows."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Ints
from hedgerow.engine.ranks import Ranks, join, rank_table
from hedgerow.models.level_scores import LevelScores, level_codes
from hedgerow.tables.schema import Matrix, Schema
from hedgerow.trees.categories import LevelOrdering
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

        n_rows = len(self.matrix)
        own = slice(None) if len(rows) == n_rows else rows
        scored, scores = np.full((len(categories), n_rows), np.nan), {}
        ordering = LevelOrdering(labels, weights, search, resamples)
        for line, index in zip(scored, categories, strict=True):
            n_levels = len(self.schema.columns[index].levels)
            codes = level_codes(self.matrix[own, index], n_levels)
            scores[index], line[own], has_subsets[index] = ordering.order(codes, n_levels)
            if earlier and not np.array_equal(earlier[index], scores[index], equal_nan=True):
                scores[index], line[own], has_subsets[index] = (
                    earlier[index],
                    earlier[index][codes],
                    False,
                )
        places = [self._numeric] * len(self._numeric_ranks) + [np.array(categories)]
        ranks = join([*self._numeric_ranks, rank_table(scored.T, self.n_threads)], places)
        row_scores = dict(zip(categories, scored, strict=True))
        return Fold(ranks, rows, labels, weights, has_subsets, (LevelScores(scores),), row_scores)
