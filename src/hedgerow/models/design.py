"""The transform from encoded columns to a matrix of finite, scaled numbers.

Its columns are the curves, then the indicators, then the products. A projection may follow.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.level_scores import level_codes
from hedgerow.tables.schema import Matrix


class Curve(NamedTuple):
    """A function of one column, straight between its knots and level beyond them."""

    column: int
    knots: Floats
    heights: Floats
    gap_height: float
    extends: bool = False  # a line of two knots that goes on beyond them

    @property
    def slope(self) -> float:
        return float((self.heights[-1] - self.heights[0]) / (self.knots[-1] - self.knots[0]))

    def apply(self, cells: Floats) -> Floats:
        heights = np.interp(cells, self.knots, self.heights)
        if self.extends:
            line = self.heights[0] + (cells - self.knots[0]) * self.slope
            heights = np.where(np.isinf(line), heights, line)
        return np.where(np.isnan(cells), self.gap_height, heights)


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

    @property
    def n_terms(self) -> int:
        return len(self.curves) + sum(len(own.codes) for own in self.indicators)

    @property
    def width(self) -> int:
        if self.projection:
            return int(self.projection.axes.shape[1])
        return self.n_terms + len(self.products)

    def apply(self, matrix: Matrix) -> Floats:
        terms = np.empty((self.n_terms + len(self.products), matrix.shape[0]))
        for line, curve in zip(terms, self.curves, strict=False):
            line[:] = curve.apply(np.asarray(matrix[:, curve.column], np.float64))
        start = len(self.curves)
        for column, n_levels, codes in self.indicators:
            terms[start : start + len(codes)] = codes[:, None] == level_codes(
                matrix[:, column], n_levels
            )
            start += len(codes)
        np.multiply(terms[self.products[:, 0]], terms[self.products[:, 1]], out=terms[start:])
        if self.projection:
            return np.asarray((terms.T - self.projection.centre) @ self.projection.axes)
        return terms.T
