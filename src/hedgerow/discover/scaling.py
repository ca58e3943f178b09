"""Mixed columns as numbers of one scale, so that distances between rows ignore their units."""

import math
from typing import NamedTuple

import numpy as np

from hedgerow.discover.rows import Rows
from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError
from hedgerow.models.design import Curve, Design, Indicators
from hedgerow.models.distance_forms import Finder
from hedgerow.models.level_scores import level_codes

MOST_LEVELS = 30  # of one column. A row of any rarer level is as far from each of these.
MAP_AXES = ("the direction of greatest spread", "the next")

_MOST_ROWS, _MOST_DONORS, _MANY_VALUES = 200_000, 2000, 20
_TAIL, _FEWEST_IN_TAIL, _LARGEST, _FARTHEST = 0.005, 2, 1e150, 1e4


def core_range(ascending: Floats) -> tuple[float, float]:
    """All but the few most extreme values."""
    tail = min(max(_FEWEST_IN_TAIL, int(_TAIL * len(ascending))), len(ascending) // 10)
    return float(ascending[tail]), float(ascending[-1 - tail])


def without_far(ascending: Floats) -> Floats:
    """Less those that lie beyond a wide gap, as 9999 for "unknown" does."""
    size, tail = len(ascending), len(ascending) // 16
    low, high = ascending[tail], ascending[-1 - tail]
    if len(np.unique(ascending[tail : size - tail])) < _MANY_VALUES:
        return ascending
    spans = np.maximum(ascending[:-1] - low, high - ascending[1:])  # of the values inside each gap
    gaps = np.flatnonzero(np.diff(ascending) > spans / 2) + 1
    return ascending[
        gaps[gaps <= tail].max(initial=0) : gaps[gaps >= size - tail].min(initial=size)
    ]


def known_values(cells: Floats) -> Floats:
    return np.sort(cells[np.abs(cells) < _LARGEST])


class Scaling(NamedTuple):
    tames: bool  # the scale is that of the values as drawn in, so one wild value flattens no others
    draws_in: bool  # and wild values stay drawn in
    keeps_gaps: bool  # or else a gap is the median


FOR_CENTRES, FOR_DENSITY = Scaling(True, True, True), Scaling(True, False, True)
FOR_OUTLIERS, FOR_COMPONENTS = Scaling(True, False, False), Scaling(False, True, False)


def fit_scale(rows: Rows, scaling: Scaling) -> Design:
    """Numbers get a standard deviation of 1, and each level a column of 0 and 1."""
    curves, indicators = [], []
    is_sampled = scaling.tames and rows.n_rows > _MOST_ROWS
    sample = np.sort(rows.sample(_MOST_ROWS)) if is_sampled else slice(None)
    for at, column in enumerate(rows.schema.columns):
        cells = rows.columns[at][sample].astype(float)
        if column.kind == "category":
            n_levels = len(column.levels)
            counts = np.bincount(level_codes(cells, n_levels), None, n_levels + 1)
            common = np.argsort(-counts, kind="stable")[
                : min(MOST_LEVELS, np.count_nonzero(counts))
            ]
            if len(common) > 1:
                indicators.append(Indicators(at, n_levels, np.sort(common)))
        elif curve := _curve(at, known_values(cells), scaling):
            curves.append(curve)
    if not (curves or indicators):
        raise HedgerowError("No column has two different finite values. Add rows that differ.")
    return Design(tuple(curves), tuple(indicators), np.empty((0, 2), np.int64))


def _curve(column: int, known: Floats, scaling: Scaling) -> Curve | None:
    if not len(known) or known[0] == known[-1]:
        return None
    low, high = core_range(without_far(known) if scaling == FOR_OUTLIERS else known)
    margin = (high - low) / 2 if scaling.tames and low < high else math.inf
    drawn_in = known.clip(low - margin, high + margin)
    knots, mean = drawn_in[[0, -1]], drawn_in.mean()
    spread = (drawn_in / np.abs(knots).max()).std() * np.abs(knots).max()
    if scaling.tames and np.isin(known, knots).all():  # as two levels are apart
        spread = (knots[1] - knots[0]) / math.sqrt(2)
    if not spread > 0:
        return None
    knots = knots if scaling.draws_in else mean + spread * np.array([-_FARTHEST, _FARTHEST])
    gap_height = math.nan if scaling.keeps_gaps else (known[len(known) // 2] - mean) / spread
    return Curve(column, knots, (knots - mean) / spread, float(gap_height))


def filled(points: Floats) -> Floats:
    """A gap takes the value of a row that is otherwise alike. A mean would fall between groups."""
    is_gap = np.isnan(points)
    if not len(gapped := np.flatnonzero(is_gap.any(axis=1))):
        return np.ascontiguousarray(points)
    n_gaps = is_gap.sum(axis=1)
    fullest = np.flatnonzero(n_gaps <= np.quantile(n_gaps, 0.1))[:_MOST_DONORS]
    donors, points = np.nan_to_num(points[fullest]), np.array(points, order="C")
    places = Finder(donors).nearest(points[gapped], 1)[1][:, 0]
    points[gapped] = np.where(is_gap[gapped], donors[places], points[gapped])
    return points


def main_axes(points: Floats) -> Floats:
    """The points along their two directions of greatest spread."""
    centred = points - points.mean(axis=0)
    _, _, axes = np.linalg.svd(centred, full_matrices=False)
    return np.asarray(centred @ axes[:2].T)


def map_places(rows: Rows, shown: Longs) -> Floats:
    """Where the `shown` rows lie along `MAP_AXES`."""
    return main_axes(filled(fit_scale(rows, FOR_CENTRES).apply(rows.take(shown))))
