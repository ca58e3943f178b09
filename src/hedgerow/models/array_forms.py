"""The forms that learners from scikit-learn are stored as. Each reads the matrix of a `Design`."""

import functools
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.links import LINKS, softmax

TIE = 1e-9  # between distances that differ by rounding alone

_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class Layers:
    """Affine maps with a rectifier between each two. One layer is a linear model."""

    weights: tuple[Floats, ...]  # each by input and output
    offsets: tuple[Floats, ...]
    link: str
    ceiling: float | None = None  # on a score, whose exponential could otherwise run away

    @property
    def width(self) -> int:
        return 2 if self.link == "logistic" else len(self.offsets[-1])

    def predict(self, matrix: Floats, n_jobs: int | None = None) -> Floats:
        return in_blocks(self._answers, matrix, max(map(len, self.offsets)))

    def _answers(self, matrix: Floats) -> Floats:
        for depth, (weights, offsets) in enumerate(zip(self.weights, self.offsets, strict=True)):
            matrix = (np.maximum(matrix, 0) if depth else matrix) @ weights + offsets
        return LINKS[self.link](
            matrix if self.ceiling is None else np.minimum(matrix, self.ceiling)
        )


@dataclass(frozen=True, eq=False)
class _StoredRows:
    rows: Floats

    @functools.cached_property
    def _squares(self) -> Floats:
        return np.square(self.rows).sum(axis=1)


@dataclass(frozen=True, eq=False)
class Kernel(_StoredRows):
    """A linear model of a row's Gaussian likeness to each support vector."""

    gamma: float
    head: Layers

    @property
    def width(self) -> int:
        return self.head.width

    def predict(self, matrix: Floats, n_jobs: int | None = None) -> Floats:
        def answers(block: Floats) -> Floats:
            likeness = squared_distances(block, self.rows, self._squares)
            likeness *= -self.gamma
            return self.head.predict(np.exp(likeness, out=likeness))

        return in_blocks(answers, matrix, len(self.rows))


@dataclass(frozen=True, eq=False)
class Neighbours(_StoredRows):
    """The mean target of the nearest rows. Any that tie with the last of them count too."""

    targets: Floats  # by row, and by output or class
    weights: Floats
    count: int

    @property
    def width(self) -> int:
        return int(self.targets.shape[1])

    def predict(self, matrix: Floats, n_jobs: int | None = None) -> Floats:
        def answers(block: Floats) -> Floats:
            distances = squared_distances(block, self.rows, self._squares)
            farthest = np.partition(distances, self.count - 1, axis=1)[:, [self.count - 1]]
            votes = (distances <= farthest * (1 + TIE) + TIE) * self.weights
            return np.asarray(votes @ self.targets / votes.sum(axis=1, keepdims=True))

        return in_blocks(answers, matrix, len(self.rows))


@dataclass(frozen=True, eq=False)
class Votes:
    """AdaBoost: the trees' weighted votes for classes, or the weighted median of their numbers."""

    ensemble: Ensemble
    weights: Floats

    @property
    def width(self) -> int:
        return self.ensemble.width

    def predict(self, matrix: Floats, n_jobs: int | None = None) -> Floats:
        return in_blocks(self._answers, matrix, len(self.weights) * self.width)

    def _answers(self, matrix: Floats) -> Floats:
        trees = map(self.ensemble.one, range(len(self.weights)))
        answers = np.array([own.predict(matrix, 1) for own in trees])
        shares = self.weights / self.weights.sum()
        if self.width > 1:
            votes = np.tensordot(
                shares, answers.argmax(axis=2)[..., None] == np.arange(self.width), 1
            )
            return softmax(votes * self.width / (self.width - 1) ** 2)
        order = answers.argsort(axis=0)
        middle = (shares[order].cumsum(axis=0) >= 0.5).argmax(axis=0)[None]
        return np.take_along_axis(answers, np.take_along_axis(order, middle, 0), 0)[0]


def squared_distances(first: Floats, second: Floats, squares: Floats | None = None) -> Floats:
    """`squares` are the squared lengths of `second`, where those are at hand."""
    distances = (-2 * first) @ second.T
    distances += np.square(first).sum(axis=1, keepdims=True)
    distances += np.square(second).sum(axis=1) if squares is None else squares
    return np.asarray(np.maximum(distances, 0, out=distances))


def in_blocks(answers: Callable[[Floats], Floats], matrix: Floats, cells_a_row: int) -> Floats:
    """For work that is far wider than the rows, and must not take memory for all at once."""
    height = max(64, _BLOCK_CELLS // max(1, cells_a_row))
    starts = range(0, max(1, len(matrix)), height)
    return np.concatenate([answers(matrix[start : start + height]) for start in starts])
