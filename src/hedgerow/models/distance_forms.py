"""Forms that answer from a row's distances to stored points. Each reads a `Design`'s matrix."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.array_forms import in_blocks, squared_distances
from hedgerow.models.links import softmax

NOISE, LEAST_SQUARE = -1, 1e-300

_SAME = 1e-6  # a distance that is only rounding, between columns scaled to about 1
_MOST_FOR_A_TREE, _FEWEST_FOR_A_TREE = 10, 200  # columns, and points


def partial_distances(matrix: Floats, points: Floats) -> Floats:
    """Squared, over the cells that each row has."""
    if not (is_gap := np.isnan(matrix)).any():
        return squared_distances(matrix, points)
    distances = squared_distances(np.where(is_gap, 0, matrix), points) - is_gap @ points.T**2
    return np.asarray(np.maximum(distances, 0))


def memberships(distances: Floats, fuzziness: float) -> Floats:
    """From squared distances to the centres."""
    return softmax(np.log(np.maximum(distances, LEAST_SQUARE)) / (1 - fuzziness))


class Finder:
    """The nearest of some points."""

    def __init__(self, points: Floats) -> None:
        self._points, self._tree = points, None
        if points.shape[1] <= _MOST_FOR_A_TREE and len(points) >= _FEWEST_FOR_A_TREE:
            from scipy.spatial import KDTree

            self._tree = KDTree(points)

    def nearest(self, matrix: Floats, count: int) -> tuple[Floats, Longs]:
        """By row and rank: the distances, and the points' places."""
        found = np.empty((len(matrix), 2, count))
        is_direct = np.isnan(matrix).any(axis=1) | (self._tree is None)
        if self._tree is not None:
            own = self._tree.query(matrix[~is_direct], range(1, count + 1))
            found[~is_direct] = np.stack(own, axis=1)
        direct = functools.partial(self._directly, count)
        found[is_direct] = in_blocks(direct, matrix[is_direct], len(self._points))
        return found[:, 0], found[:, 1].astype(np.int64)

    def _directly(self, count: int, block: Floats) -> Any:
        distances = partial_distances(block, self._points)
        if count == 1:
            places = distances.argmin(axis=1)[:, None]
        else:
            places = distances.argpartition(count - 1, axis=1)[:, :count]
            order = np.take_along_axis(distances, places, 1).argsort(axis=1, kind="stable")
            places = np.take_along_axis(places, order, 1)
        return np.stack([np.sqrt(np.take_along_axis(distances, places, 1)), places], axis=1)


@dataclass(frozen=True, eq=False)
class Centres:
    """All of a row goes to its nearest centre or, with a fuzziness, a share to each."""

    points: Floats
    fuzziness: float | None = None

    @property
    def width(self) -> int:
        return len(self.points)

    def predict(self, matrix: Floats, n_jobs: int | None = None) -> Floats:
        distances = partial_distances(matrix, self.points)
        if self.fuzziness is None:
            return np.eye(self.width)[distances.argmin(axis=1)]
        return memberships(distances, self.fuzziness)


@dataclass(frozen=True, eq=False)
class Exemplars:
    """A row takes the cluster of the nearest stored row. Beyond that one's reach it is noise."""

    points: Floats
    labels: Longs
    reaches: Floats | None = None  # with them, noise is the first of the answers

    @property
    def width(self) -> int:
        return int(self.labels.max()) + 1 + (self.reaches is not None)

    @functools.cached_property
    def _finder(self) -> Finder:
        return Finder(self.points)

    def predict(self, matrix: Floats, n_jobs: int | None = None) -> Floats:
        distances, places = self._finder.nearest(matrix, 1)
        labels = self.labels[places]
        if self.reaches is not None:
            labels = np.where(distances <= self.reaches[places] + _SAME, labels, NOISE) + 1
        return np.eye(self.width)[labels[:, 0]]


@dataclass(frozen=True, eq=False)
class LocalOutliers:
    """Breunig's factor: how much denser a row's neighbours lie than it does. Points differ."""

    points: Floats
    count: int
    radii: Floats  # each point's distance to the last of its neighbours
    densities: Floats

    width = 1

    @classmethod
    def of(cls, points: Floats, count: int) -> "LocalOutliers":
        distances, places = _others(Finder(points), points, count)
        radii = distances[:, -1].copy()
        return cls(points, count, radii, _densities(distances, radii[places]))

    @functools.cached_property
    def _finder(self) -> Finder:
        return Finder(self.points)

    def neighbours(self, matrix: Floats) -> tuple[Floats, Longs]:
        return _others(self._finder, matrix, self.count)

    def predict(self, matrix: Floats, n_jobs: int | None = None) -> Floats:
        distances, places = self.neighbours(matrix)
        own = _densities(distances, self.radii[places])
        return np.asarray(self.densities[places].mean(axis=1) / own)[:, None]


def _others(finder: Finder, matrix: Floats, count: int) -> tuple[Floats, Longs]:
    """A row that is itself stored is not its own neighbour."""
    distances, places = finder.nearest(matrix, count + 1)
    ranks = np.arange(count) + (distances[:, :1] < 10 * _SAME)
    return np.take_along_axis(distances, ranks, 1), np.take_along_axis(places, ranks, 1)


def _densities(distances: Floats, radii: Floats) -> Floats:
    return np.asarray(1 / (np.maximum(distances, radii).mean(axis=1) + 1e-10))
