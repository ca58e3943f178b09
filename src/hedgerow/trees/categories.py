"""Putting the levels of a category in an order that trees can cut.

With few levels, each gets a place in an order, and nodes search for subsets of them. Bootstrapped
trees share the order, so theirs ignores the target: it would leak into out-of-bag scores.

With many, a search for subsets would fit any target, and the column would win every split. So each
level gets a score instead, its mean shrunk towards the overall mean, and trees cut the scores as
they would a number. A training row of a rare level is scored from other rows only, so a column
of noise looks like noise.
"""

from typing import Any, NamedTuple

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
        n_present, sums = np.count_nonzero(counts), None
        if n_present > self._most_placed:
            folds = np.zeros(len(codes), np.intp)
            is_rare = (np.bincount(codes) < COMMON_LEVEL_ROWS).take(codes)
            folds[is_rare] = np.random.default_rng(_FOLD_SEED).integers(N_FOLDS, size=is_rare.sum())
            tally = LevelSums.of(
                codes, folds, n_levels, self._weights, self.response(codes, counts)
            )
            scores, by_fold = tally.scores()
            return scores, by_fold.take(codes * N_FOLDS + folds), False
        if n_present <= self._most_by_target:
            sums = np.bincount(codes, self._weights * self.response(codes, counts), n_levels + 1)
        places = level_places(counts, sums)
        return places, places.take(codes), True

    def response(self, codes: Codes, counts: Floats) -> Floats:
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


class LevelSums(NamedTuple):
    """By level and fold. Those of several sets of rows can be added up."""

    n_rows: NDArray[Any]  # by level alone
    counts: Floats
    sums: Floats
    squares: float

    @classmethod
    def of(
        cls, codes: Codes, folds: Codes, n_levels: int, weights: Floats, response: Floats
    ) -> "LevelSums":
        cells, weighted = codes * N_FOLDS + folds, weights * response
        counts, sums = (
            np.asarray(np.bincount(cells, own, (n_levels + 1) * N_FOLDS), float).reshape(
                -1, N_FOLDS
            )
            for own in (weights, weighted)
        )
        n_rows = np.bincount(codes, minlength=n_levels + 1)
        return cls(n_rows, counts, sums, float(np.sum(weighted * response)))

    def plus(self, other: "LevelSums") -> "LevelSums":
        return LevelSums._make(map(np.add, self, other))  # type: ignore[arg-type]

    def scores(self) -> tuple[Floats, Floats]:
        """Each level's score, and by fold the score of its training rows."""
        counts, sums = self.counts.sum(axis=1), self.sums.sum(axis=1)
        variance, prior_rows = _variance_and_prior(
            counts[counts > 0], sums[counts > 0], self.squares
        )
        counts_with_prior = counts + prior_rows
        scores = sums / counts_with_prior
        is_rare, by_fold = self.n_rows < COMMON_LEVEL_ROWS, scores[:, None].repeat(N_FOLDS, axis=1)
        others = (sums[:, None] - self.sums) / (counts_with_prior[:, None] - self.counts)
        by_fold[is_rare] = others[is_rare]

        # Digits finer than a score's standard error say which level and fold a row is in, and so
        # what was left out of its score. Deep trees would read the target from them.
        rare_rows = self.n_rows * is_rare
        if rare_rows.any() and variance:
            step = np.sqrt(variance / np.average(counts_with_prior, weights=rare_rows))
            by_fold[is_rare] = np.round(by_fold[is_rare] / step) * step
            scores[is_rare] = np.round(scores[is_rare] / step) * step
            # A level with rows enough to matter beside another column must still stand apart.
            nudges = np.linspace(0, step / 4, len(counts)) * (self.n_rows >= _DISTINCT_LEVEL_ROWS)
            scores += nudges
            by_fold += nudges[:, None]
        return _with_absent_as_gaps(scores, counts), by_fold


def level_places(counts: Floats, sums: NDArray[Any] | None) -> Floats:
    """In order of the levels' means or, with no sums, in their own."""
    ascending = present = np.flatnonzero(counts)
    if sums is not None:
        ascending = present[np.argsort(sums[present] / counts[present], kind="stable")]
    places = np.empty(len(counts))
    places[ascending] = FIRST_LEVEL + np.arange(len(present))
    return _with_absent_as_gaps(places, counts)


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
