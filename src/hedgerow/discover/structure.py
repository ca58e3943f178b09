"""Evidence that groups are real: a valley between them, or columns that go together."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray
from scipy import special
from scipy.sparse import csgraph

from hedgerow.discover.rows import Rows
from hedgerow.discover.scaling import MOST_LEVELS, core_range, known_values
from hedgerow.engine.arrays import Floats, Longs

_ROWS_SEEN, _MOST_COLUMNS = 3000, 200
_LEAST_STRENGTH, _BY_CHANCE, _VALLEY = 0.1, 0.01, 0.5


def telling_columns(rows: Rows) -> list[int]:
    """Those that go with some other column, or that fall into groups by themselves.

    Any other only blurs the groups or, if it has few values, cuts each one into pieces.
    """
    if rows.schema.n_columns > _MOST_COLUMNS:
        return list(range(rows.schema.n_columns))
    matrix, categories = rows.take(rows.sample(_ROWS_SEEN)), rows.schema.categories
    related = _relations([_coded(own, at in categories) for at, own in enumerate(matrix.T)])
    is_number = np.isin(np.arange(len(related)), categories, invert=True)
    has_peaks = is_number & [_has_peaks(known_values(own)) for own in matrix.T]
    is_telling = has_peaks | related.any(axis=1)
    if has_peaks.any():  # labels that go only with each other, as a city and its country do
        is_telling &= is_number | related[:, is_number].any(axis=1)
    return np.flatnonzero(is_telling).tolist()


def lone_labels(rows: Rows) -> list[int]:
    """Columns of labels, or of two values, that go with no other such column.

    Their levels always lie apart, so they would make groups of any cloud.
    """
    matrix, categories = rows.take(rows.sample(_ROWS_SEEN)), rows.schema.categories
    labels = [
        at
        for at, own in enumerate(matrix.T)
        if at in categories or len(np.unique(known_values(own))) <= 2
    ]
    if not 0 < len(labels) <= _MOST_COLUMNS:
        return []
    related = _relations([_coded(matrix[:, at], True) for at in labels])
    return [at for at, own in zip(labels, related, strict=True) if not own.any()]


def _coded(cells: Floats, is_category: bool) -> Longs:
    """A few bins, none of them sparse."""
    n_bins = max(2, math.isqrt(len(cells) // 5))
    _, codes, counts = np.unique(cells, return_inverse=True, return_counts=True)
    if is_category or len(counts) <= n_bins:
        ranks = np.argsort(-counts, kind="stable").argsort()
        codes = np.where(counts >= 5, ranks, MOST_LEVELS).clip(0, MOST_LEVELS)[codes]
    else:
        codes = ((counts.cumsum() - counts / 2) * min(n_bins, 8) // len(cells))[codes]
    return np.unique(codes, return_inverse=True)[1]


def _relations(columns: list[Longs]) -> NDArray[np.bool_]:
    """By chi-squared, for every pair at once."""
    sizes, n_rows = np.array([own.max() + 1 for own in columns]), len(columns[0])
    starts, flags = sizes.cumsum() - sizes, np.zeros((n_rows, sizes.sum()), np.float32)
    np.put_along_axis(flags, np.transpose(columns) + starts, 1, axis=1)
    expected = np.outer(totals := flags.sum(axis=0), totals) / n_rows
    terms = np.square(flags.T @ flags - expected) / expected
    statistics = np.add.reduceat(np.add.reduceat(terms, starts), starts, axis=1)
    np.fill_diagonal(statistics, 0)
    n_free = np.outer(sizes - 1, sizes - 1).clip(1)
    is_sure = special.chdtrc(n_free, statistics) < _BY_CHANCE / len(columns)
    room = n_rows * np.minimum.outer(sizes - 1, sizes - 1)
    return np.asarray(is_sure & (statistics - n_free > _LEAST_STRENGTH**2 * room))


def _has_peaks(ascending: Floats) -> bool:
    if len(distinct := np.unique(ascending)) < 3:
        return False
    low, high = core_range(ascending)
    n_steps = (high - low) / np.quantile(np.diff(distinct), 0.5, method="lower")
    if (n_bins := int(min(max(6, math.isqrt(len(ascending))), 30, n_steps / 2))) < 3:
        return False
    bins = (ascending.clip(low, high) - low) / (high - low) * n_bins
    counts = np.bincount(
        bins[(low <= ascending) & (ascending <= high)].astype(int).clip(0, n_bins - 1)
    )
    peaks = np.minimum(np.maximum.accumulate(counts), np.maximum.accumulate(counts[::-1])[::-1])
    return bool(_is_valley(counts, peaks, _BY_CHANCE / n_bins).any())


def _is_valley(count: Longs, peak: Longs, by_chance: float) -> NDArray[np.bool_]:
    return np.asarray(
        (count <= _VALLEY * peak) & (special.bdtr(count, count + peak, 0.5) < by_chance)
    )


def blurred(points: Floats) -> Floats:
    """Rounded values, spread over what they were rounded from: their spacing is no valley."""
    steps = np.zeros(points.shape[1])
    for at, cells in enumerate(points.T):
        if 3 <= len(distinct := np.unique(cells)) <= len(cells) / 2:
            steps[at] = np.quantile(np.diff(distinct), 0.25, method="lower")
    return np.asarray(points + steps * (np.random.default_rng(0).random(points.shape) - 0.5))


def n_apart(points: Floats, labels: Longs) -> int:
    """How many groups remain, once clusters with no valley between them are joined."""
    groups = [points[labels == own] for own in np.unique(labels)]
    touches = np.zeros((len(groups), len(groups)), bool)
    for first, second in itertools.combinations(range(len(groups)), 2):
        touches[first, second] = not _are_apart(groups[first], groups[second])
    return int(csgraph.connected_components(touches, directed=False)[0])


def _are_apart(first: Floats, second: Floats) -> bool:
    """Along the line between their centres, in windows that are a quarter of its length."""
    axis = second.mean(axis=0) - first.mean(axis=0)
    places = first @ axis, second @ axis
    middles = np.linspace(np.median(places[0]), np.median(places[1]), 9)
    ascending = np.sort(np.concatenate(places))
    reach = abs(middles[1] - middles[0])
    counts = np.searchsorted(ascending, middles + reach) - np.searchsorted(
        ascending, middles - reach
    )
    return bool(_is_valley(counts[2:-2].min(), counts[[0, -1]].min(), _BY_CHANCE))
