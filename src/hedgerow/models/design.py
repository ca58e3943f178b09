"""The transform from encoded columns to a matrix of finite, scaled numbers.

Its columns are the curves, then the indicators, then the products. A projection may follow.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.tables.schema import Matrix


class Curve(NamedTuple):
    """A function of one column, straight between its knots and level beyond them."""

    column: int
    knots: Floats
    heights: Floats
    gap_height: float  # NaN for a form that leaves gaps out of its distances
    extends: bool = False  # a line of two knots that goes on beyond them

    @property
    def slope(self) -> float:
        return float((self.heights[-1] - self.heights[0]) / (self.knots[-1] - self.knots[0]))

    @property
    def line(self) -> tuple[float, ...]:
        """If it is straight: its start, height and slope, and the range in which it rises."""
        ends = (-np.inf, np.inf) if self.extends else self.knots[[0, -1]]
        return self.knots[0], self.heights[0], self.slope if len(self.knots) == 2 else 0, *ends


class Tracer:
    """Follows many curves at once, since free text makes a thousand and a request has one row."""

    def __init__(self, curves: Sequence[Curve]) -> None:
        self._curves, self.columns = curves, np.array([own.column for own in curves], np.intp)
        self._bent = [at for at, own in enumerate(curves) if len(own.knots) > 2]
        self._lines = np.reshape([own.line for own in curves], (-1, 5)).T[..., None]
        self._gaps = np.array([own.gap_height for own in curves])[:, None]

    def heights(self, cells: Floats) -> Floats:
        """`cells` has a line for each curve."""
        starts, bases, slopes, lows, highs = self._lines
        with np.errstate(over="ignore", invalid="ignore"):
            heights = bases + (np.minimum(np.maximum(cells, lows), highs) - starts) * slopes
        for at in self._bent:
            heights[at] = np.interp(cells[at], self._curves[at].knots, self._curves[at].heights)
        np.copyto(heights, self._gaps, where=np.isnan(cells))
        for at in np.flatnonzero(np.isinf(heights).any(axis=1)).tolist():  # it stops at its knots
            own, is_far = self._curves[at], np.isinf(heights[at])
            heights[at, is_far] = np.interp(cells[at, is_far], own.knots, own.heights)
        return heights


class Indicators(NamedTuple):
    """A column of 0 and 1 for each of these levels. The code after the last level is a gap."""

    column: int
    n_levels: int
    codes: Longs


class Projection(NamedTuple):
    centre: Floats
    axes: Floats  # by column and component


@dataclass(frozen=True, eq=False)
class Design:
    curves: tuple[Curve, ...]
    indicators: tuple[Indicators, ...]
    products: Longs  # pairs of the columns before them
    projection: Projection | None = None

    @functools.cached_property
    def n_terms(self) -> int:
        return len(self.curves) + sum(len(own.codes) for own in self.indicators)

    @property
    def width(self) -> int:
        if self.projection:
            return int(self.projection.axes.shape[1])
        return self.n_terms + len(self.products)

    @property
    def sources(self) -> Longs:
        """Each term's column."""
        return np.append(self._tracer.columns, self._flags[0])

    @functools.cached_property
    def _tracer(self) -> Tracer:
        return Tracer(self.curves)

    @functools.cached_property
    def _flags(self) -> tuple[Longs, Longs, Longs]:
        """For each indicator its column, the code of a gap there, and its own code."""
        flags = [(*own[:2], code) for own in self.indicators for code in own.codes.tolist()]
        columns, n_levels, codes = np.array(flags, np.int64).reshape(-1, 3).T
        return columns, n_levels[:, None], codes[:, None]

    def apply(self, matrix: Matrix) -> Floats:
        terms = np.empty((self.n_terms + len(self.products), matrix.shape[0]))
        n_curves, (columns, n_levels, codes) = len(self.curves), self._flags
        terms[:n_curves] = self._tracer.heights(np.asarray(matrix.T[self._tracer.columns], float))
        terms[n_curves : self.n_terms] = np.fmin(matrix.T[columns], n_levels) == codes
        np.multiply(
            terms[self.products[:, 0]], terms[self.products[:, 1]], out=terms[self.n_terms :]
        )
        if self.projection:
            return np.asarray((terms.T - self.projection.centre) @ self.projection.axes)
        return terms.T
