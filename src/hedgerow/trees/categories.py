"""Putting the levels of a category in an order that trees can cut.

With few levels, each gets a place in an order, and nodes search for subsets of them. Bootstrapped
trees share the order, so theirs ignores the target: it would leak into out-of-bag scores.

With many, a search for subsets would fit any target, and the column would win every split. So each
level gets a score instead, its mean shrunk towards the overall mean, and trees cut the scores as
they would a number. A training row of a rare level is scored from other rows only, so a column
of noise looks like noise.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.engine.nodes import FIRST_LEVEL, MAX_LEVELS
from hedgerow.models.level_scores import LevelScores, level_codes
from hedgerow.tables.schema import Matrix, Schema
from hedgerow.trees.targets import Labels

Codes = NDArray[np.intp]

N_FOLDS = 5
_FOLD_SEED = 0x68656467  # not a usual seed, or folds could line up with generated data
COMMON_LEVEL_ROWS = 256  # in a level this large, a row's own target hardly moves the mean
_LEAST_SHRINKAGE, _MOST_SHRINKAGE = 1e-3, 1e3
_LEVELS_FOR_DIRECTION = 4096
_ALWAYS_BACKED_LEVELS, _ROWS_FOR_EACH_PLACE = 8, 64
_DISTINCT_LEVEL_ROWS = 32


class LevelOrdering:
    """Orders one column after another, for one set of training rows."""

    def __init__(
        self, labels: Labels, weights: Floats, most_by_target: int, most_placed: int = MAX_LEVELS
    ) -> None:
        """The two limits are counts of levels."""
        self._most_by_target, self._most_placed = most_by_target, most_placed
        self._weights = weights / weights.mean()
        self._classes = labels.values[0] if len(labels.outcome.classes) == 1 else None
        self._width = labels.outcome.width
        channels = labels.values if self._classes is not None else labels.channels()
        self._channels = channels - np.average(channels, axis=1, weights=weights)[:, None]
        self._has_one_direction = self._width == (1 if self._classes is None else 2)

    def order(
        self, codes: Codes, n_levels: int, earlier: Floats | None = None
    ) -> tuple[Floats, Floats, bool]:
        """Each level's score, each row's, and whether the scores are places in the order.

        The code `n_levels` is a gap, which is ordered like any level. `earlier` scores are kept.
        """
        found = self._order(codes, n_levels)
        if earlier is None or np.array_equal(earlier, found[0], equal_nan=True):
            return found
        return earlier, earlier[codes], False

    def _order(self, codes: Codes, n_levels: int) -> tuple[Floats, Floats, bool]:
        counts: Floats = np.asarray(np.bincount(codes, self._weights, n_levels + 1), float)
        ascending = present = np.flatnonzero(counts)
        if len(present) > self._most_placed or len(present) <= self._most_by_target:
            response = self._response(codes, counts)
            sums = np.asarray(np.bincount(codes, self._weights * response, n_levels + 1), float)
            if len(present) > self._most_placed:
                return *self._score(codes, response, counts, sums), False
            ascending = present[np.argsort(sums[present] / counts[present], kind="stable")]
        places = np.empty(n_levels + 1)
        places[ascending] = FIRST_LEVEL + np.arange(len(present))
        places = _with_absent_as_gaps(places, counts)
        return places, places.take(codes), True

    def _score(
        self, codes: Codes, response: Floats, counts: Floats, sums: Floats
    ) -> tuple[Floats, Floats]:
        weighted, is_present = self._weights * response, counts > 0
        squares = float(np.sum(weighted * response))
        variance, prior_rows = _variance_and_prior(counts[is_present], sums[is_present], squares)
        counts_with_prior = counts + prior_rows
        scores = sums / counts_with_prior
        row_scores = scores.take(codes)

        n_rows = np.bincount(codes, minlength=len(counts))
        is_rare = n_rows < COMMON_LEVEL_ROWS
        rare_rows = np.flatnonzero(is_rare.take(codes))
        levels = codes[rare_rows]
        folds = np.random.default_rng(_FOLD_SEED).integers(N_FOLDS, size=len(levels))
        cells = levels * N_FOLDS + folds
        other_sums = sums[levels] - np.bincount(cells, weighted[rare_rows]).take(cells)
        own_counts = np.bincount(cells, self._weights[rare_rows]).take(cells)
        row_scores[rare_rows] = other_sums / (counts_with_prior[levels] - own_counts)

        # Digits finer than a score's standard error say which level and fold a row is in, and so
        # what was left out of its score. Deep trees would read the target from them.
        if len(levels) and (step := np.sqrt(variance / counts_with_prior[levels].mean())):
            row_scores[rare_rows] = np.round(row_scores[rare_rows] / step) * step
            scores[is_rare] = np.round(scores[is_rare] / step) * step
            # A level with rows enough to matter beside another column must still stand apart.
            nudges = np.linspace(0, step / 4, len(counts)) * (n_rows >= _DISTINCT_LEVEL_ROWS)
            scores += nudges
            row_scores += nudges.take(codes)
        return _with_absent_as_gaps(scores, counts), row_scores

    def _response(self, codes: Codes, counts: Floats) -> Floats:
        """Each row's centred target, along the direction in which the levels vary most."""
        if self._has_one_direction:
            return np.asarray(self._channels[0])
        n_kept = min(len(counts), _LEVELS_FOR_DIRECTION)
        kept = np.argsort(-counts, kind="stable")[:n_kept]
        line_of = np.full(len(counts), n_kept)
        line_of[kept] = np.arange(n_kept)
        lines, weights = line_of.take(codes), self._weights
        if self._classes is None:
            columns = [np.bincount(lines, weights * own, n_kept + 1) for own in self._channels]
            direction = _main_direction(np.array(columns, float).T[:n_kept], counts[kept])
            return np.asarray(np.einsum("c,cr->r", direction, self._channels))
        cells = np.bincount(
            lines * self._width + self._classes, weights, (n_kept + 1) * self._width
        )
        table = cells.reshape(-1, self._width)
        shares = table.sum(axis=0) / table.sum()
        direction = _main_direction(table[:n_kept] - counts[kept, None] * shares, counts[kept])
        return np.asarray((direction - np.sum(direction * shares)).take(self._classes))


def backed_levels(n_rows: int) -> int:
    """How many levels these rows can put in order without the order fitting their noise."""
    return min(MAX_LEVELS, max(_ALWAYS_BACKED_LEVELS, n_rows // _ROWS_FOR_EACH_PLACE))


def order_columns(
    ordering: LevelOrdering,
    schema: Schema,
    matrix: Matrix,
    rows: Any,
    earlier: dict[int, Floats] | None,
) -> tuple[LevelScores, Floats, NDArray[np.bool_]]:
    """The levels' scores, and for each category column the rows' and whether they are places.

    Only these rows are scored. `earlier` level scores are kept.
    """
    row_scores = np.full((len(schema.categories), len(matrix)), np.nan)
    scores, are_places = {}, np.zeros(len(row_scores), bool)
    for at, index in enumerate(schema.categories):
        n_levels = len(schema.columns[index].levels)
        codes = level_codes(matrix[rows, index], n_levels)
        scores[index], row_scores[at, rows], are_places[at] = ordering.order(
            codes, n_levels, earlier[index] if earlier else None
        )
    return LevelScores(scores), row_scores, are_places


def _with_absent_as_gaps(scores: Floats, counts: Floats) -> Floats:
    """If no gap was seen either, NaN leaves the choice to each split: it takes the larger side."""
    return np.where(counts > 0, scores, scores[-1] if counts[-1] else np.nan)


def _main_direction(sums: Floats, counts: Floats) -> Floats:
    """The first principal component of the levels' means, by power iteration.

    BLAS is avoided, because its rounding can depend on the number of threads.
    """
    means = sums / np.where(counts > 0, counts, 1.0)[:, None]
    direction = np.sqrt(np.arange(1.0, sums.shape[1] + 1))
    for _ in range(8):
        direction = np.einsum("l,lc->c", np.einsum("lc,c->l", means, direction), sums)
        direction /= np.abs(direction).max() or 1.0
    return direction


def _variance_and_prior(counts: Floats, sums: Floats, squares: float) -> tuple[float, float]:
    """The variance within levels, and how many rows the overall mean is worth.

    The second is the first over the variance between levels.
    """
    n_rows, n_levels = counts.sum(), len(counts)
    explained = np.sum(sums**2 / counts)
    within = max(squares - explained, 0.0) / max(n_rows - n_levels, 1.0)
    excess = explained - (n_levels - 1) * within
    if excess <= 0:
        return within, _MOST_SHRINKAGE
    ratio = within * (n_rows - np.sum(counts**2) / n_rows) / excess
    return within, float(np.clip(ratio, _LEAST_SHRINKAGE, _MOST_SHRINKAGE))
