"""The rows of one fit, spread over a cluster, with their categories as scores."""

import functools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.distributed.cluster import Check, Cluster
from hedgerow.distributed.encoding import Barred, Encoder, Rows
from hedgerow.distributed.lockers import Shared, cancellation_check
from hedgerow.distributed.pieces import Piece, Pieces
from hedgerow.distributed.sampling import chances
from hedgerow.engine.arrays import Floats, Longs, Octets
from hedgerow.engine.bins import Edges, find_edges
from hedgerow.engine.boosting.table import bin_matrix, can_be_split
from hedgerow.engine.nodes import MAX_LEVELS
from hedgerow.models.level_scores import LevelScores, level_codes
from hedgerow.trees.categories import N_FOLDS, Codes, LevelOrdering, LevelSums, level_places

_FOLD_SEED = 0x666F6C64


class Reading(NamedTuple):
    """How a worker gets a fit's rows from a piece."""

    encoder: Encoder
    barred: Barred

    def rows(self, piece: Piece) -> Iterator[Rows]:
        check = cancellation_check()
        for rows in self.encoder.rows(piece.batches(), self.encoder.reader(piece.source)):
            check()
            if len((allowed := self.barred.allowed(rows)).numbers):
                yield allowed


class Scoring(NamedTuple):
    transforms: tuple[LevelScores, ...]
    by_fold: dict[int, Floats]  # (level, fold): what a training row gets
    are_places: NDArray[np.bool_]

    def matrix(self, rows: Rows) -> Floats:
        if not self.by_fold:
            return np.asarray(rows.data.matrix)
        matrix, folds = np.array(rows.data.matrix, order="F"), _folds(rows)
        for index, scores in self.by_fold.items():
            matrix[:, index] = scores[level_codes(matrix[:, index], len(scores) - 1), folds]
        return matrix


class Binning(NamedTuple):
    scoring: Scoring
    edges: Edges
    usable: Longs  # the columns that can be split
    one_row: Octets


@dataclass(eq=False)
class Spread:
    cluster: Cluster
    table: Pieces
    reading: Reading
    sample: Rows  # of the rows that are fitted
    rare: list[Rows]  # with values that the sample may lack
    on_progress: Callable[[str], None]
    _sums: dict[int, LevelSums] | None = None
    _binnings: dict[int, Binning] = field(default_factory=dict)

    def binning(self, max_bins: int, check: Check) -> Binning:
        """Found once, for all of a search's fits."""
        if max_bins not in self._binnings:
            scoring = self.scoring(MAX_LEVELS, check)
            matrix = np.concatenate(list(map(scoring.matrix, (self.sample, *self.rare))))
            edges = find_edges(matrix, max_bins, 1)
            bins = bin_matrix(matrix, edges)
            usable = np.flatnonzero(can_be_split(bins, np.diff(edges.starts)))
            self._binnings[max_bins] = Binning(scoring, edges, usable, bins[:, :1].copy())
        return self._binnings[max_bins]

    def scoring(self, most_by_target: int, check: Check) -> Scoring:
        """As `LevelOrdering` would give on all the rows."""
        schema = self.sample.data.schema
        scores, by_fold, are_places = {}, {}, np.zeros(schema.n_columns, bool)
        for index, sums in self._level_sums(check).items():
            counts = sums.counts.sum(axis=1)
            if (n_present := np.count_nonzero(counts)) > MAX_LEVELS:
                scores[index], by_fold[index] = sums.scores()
                continue
            totals = sums.sums.sum(axis=1) if n_present <= most_by_target else None
            scores[index], are_places[index] = level_places(counts, totals), True
            by_fold[index] = scores[index][:, None].repeat(N_FOLDS, axis=1)
        return Scoring((LevelScores(scores),) if scores else (), by_fold, are_places)

    def _level_sums(self, check: Check) -> dict[int, LevelSums]:
        data = self.sample.data
        if self._sums is None and data.schema.categories:
            self.on_progress("adding up the levels")
            content = self.reading, _Responses.of(self.sample)
            with self.cluster.sharing(content) as shared:
                tasks = self.table.tasks("levels", functools.partial(_sum_levels, shared))
                self._sums = self.cluster.merged(tasks, _added, check)
        return self._sums or {}


class _Responses(NamedTuple):
    """How a target becomes the one centred number that levels are ordered by."""

    by_class: dict[int, Floats]  # for each column
    mean: float
    mean_weight: float

    @classmethod
    def of(cls, sample: Rows) -> "_Responses":
        data, by_class = sample.data, {}
        weights, outcome = data.weights_or_ones, data.labels.outcome
        ordering = LevelOrdering(data.labels, weights, 0)
        for index in data.schema.categories if outcome.classes else ():
            codes = level_codes(data.matrix[:, index], len(data.schema.columns[index].levels))
            by_class[index] = np.zeros(outcome.width)
            by_class[index][data.targets] = ordering.response(
                codes, np.bincount(codes, weights).astype(float)
            )
        return cls(
            by_class, float(np.average(data.targets, weights=weights)), float(weights.mean())
        )

    def sums(self, rows: Rows) -> dict[int, LevelSums]:
        data, folds, sums = rows.data, _folds(rows), {}
        weights = data.weights_or_ones / self.mean_weight
        for index in data.schema.categories:
            n_levels = len(data.schema.columns[index].levels)
            response = (
                self.by_class[index][data.targets] if self.by_class else data.targets - self.mean
            )
            codes = level_codes(data.matrix[:, index], n_levels)
            sums[index] = LevelSums.of(codes, folds, n_levels, weights, response)
        return sums


def _sum_levels(shared: Shared[tuple[Reading, _Responses]], piece: Piece) -> dict[int, LevelSums]:
    reading, responses = shared.open()
    return functools.reduce(_added, map(responses.sums, reading.rows(piece)), {})


def _added(one: dict[int, LevelSums], other: dict[int, LevelSums]) -> dict[int, LevelSums]:
    return {at: own.plus(other[at]) for at, own in one.items()} if one and other else one or other


def _folds(rows: Rows) -> Codes:
    return np.minimum(chances(rows.numbers, _FOLD_SEED) * N_FOLDS, N_FOLDS - 1).astype(np.intp)
