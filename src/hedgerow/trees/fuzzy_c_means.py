"""Fuzzy c-means (Bezdek, 1981), as a scikit-learn estimator."""

import warnings
from dataclasses import dataclass
from numbers import Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from sklearn.base import ClusterMixin
from sklearn.cluster import kmeans_plusplus
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils._param_validation import Interval, StrOptions

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.errors import HedgerowError
from hedgerow.models.design import Curve, Design, Indicators
from hedgerow.models.distance_forms import Centres, memberships, partial_distances
from hedgerow.models.pipeline import Outcome, Pipeline, Predictor
from hedgerow.tables.schema import Matrix, Schema, fit_schema
from hedgerow.trees.base import Constraints, Estimator, at_least
from hedgerow.trees.inputs import checked_table, checked_weights

MOST_TERMS = 10_000


class Settled(NamedTuple):
    objective: float
    centres: Floats
    n_rounds: int


@dataclass(repr=False, eq=False)
class _Positional:
    n_clusters: int = 3


@dataclass(kw_only=True, repr=False, eq=False)
class FuzzyCMeans(ClusterMixin, _Positional, Estimator):
    """Each row belongs in part to every cluster, and the more evenly as `m` is greater.

    Columns are not scaled. A level is a column of 0 and 1, after the numbers, and a gap is left out
    of its row's distances.
    """

    m: float = 2.0
    init: Any = "k-means++"
    n_init: int = 3
    max_iter: int = 1000
    tol: float = 1e-7  # the largest change of a membership

    _parameter_constraints: ClassVar[Constraints] = {
        "n_clusters": [at_least(1)],
        "m": [Interval(Real, 1, None, closed="neither")],
        "init": [StrOptions({"k-means++"}), "array-like"],
        "n_init": [at_least(1)],
        "max_iter": [at_least(1)],
        "tol": [Interval(Real, 0, None, closed="left")],
        "random_state": ["random_state"],
    }

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Find the centres of an array or a frame. `y` is ignored."""
        self._validate_params()
        schema, matrix = fit_schema(checked_table(X))
        weights, matrix = checked_weights(sample_weight, matrix), _dense(matrix)
        if len(matrix) < self.n_clusters:
            raise HedgerowError(
                f"n_samples={len(matrix)} is fewer than n_clusters={self.n_clusters}."
            )
        if weights is not None and not weights.any():
            raise HedgerowError("The weights are all zero. Give some row a weight.")
        design = _centring(schema, matrix)
        points = np.ascontiguousarray(design.apply(matrix))
        starts = self._starts(points, weights, _offsets(design))
        runs = (settle(points, own, self.m, weights, self.max_iter, self.tol) for own in starts)
        self.objective_, centres, self.n_iter_ = min(runs, key=lambda own: own.objective)
        if self.n_iter_ == self.max_iter:
            warnings.warn("The memberships still move. Raise max_iter.", ConvergenceWarning, 2)
        if isinstance(self.init, str):  # so that the numbers do not depend on the seed
            centres = centres[np.lexsort(centres.T[::-1])]
        outcome = Outcome(1, (np.arange(self.n_clusters),), kind="membership")
        predictor = Predictor((), Centres(centres, float(self.m)), design)
        self._adopt(Pipeline(schema, outcome, (predictor,)))
        self.labels_ = self.pipeline.answers(matrix).argmax(axis=1)
        return self

    def _starts(self, points: Floats, weights: Floats | None, offsets: Floats) -> list[Floats]:
        if isinstance(self.init, str):
            whole = np.nan_to_num(points)
            return [
                kmeans_plusplus(whole, self.n_clusters, sample_weight=weights, random_state=seed)[0]
                for seed in self._seeds(self.n_init).tolist()
            ]
        if (given := np.asarray(self.init, float)).shape != (self.n_clusters, len(offsets)):
            raise HedgerowError(f"init must have the shape {(self.n_clusters, len(offsets))}.")
        return [given - offsets]

    @property
    def cluster_centers_(self) -> Floats:
        """A row for each cluster."""
        predictor = self.pipeline.predictors[0]
        assert isinstance(predictor.form, Centres)
        assert predictor.design
        return predictor.form.points + _offsets(predictor.design)

    def predict(self, X: Any) -> Longs:
        """The cluster in which each row has its greatest membership."""
        return self._predict(X)

    def predict_proba(self, X: Any) -> Floats:
        """Each row's memberships, which add up to 1."""
        return self._answers(X)

    def _encode(self, X: Any, schema: Schema | None = None) -> Matrix:
        return _dense(super()._encode(X, schema))


def settle(
    points: Floats, centres: Floats, m: float, weights: Floats | None, most_rounds: int, tol: float
) -> Settled:
    """Memberships from centres and centres from memberships, in turn."""
    is_known, cells = ~np.isnan(points), np.nan_to_num(points)
    seen = np.ones((len(points), 1)) if is_known.all() else is_known.astype(float)
    shares, n_rounds = np.zeros((len(points), len(centres))), 0
    while True:
        distances = partial_distances(points, centres)
        before, shares = shares, memberships(distances, m)
        pulls = shares**m if weights is None else shares**m * weights[:, None]
        if n_rounds == most_rounds or np.abs(shares - before).max() <= tol:
            return Settled(float((pulls * distances).sum()), centres, n_rounds)
        totals = pulls.T @ seen
        centres = np.divide(pulls.T @ cells, totals, centres.copy(), where=totals > 0)
        n_rounds += 1


def _dense(matrix: Matrix) -> Floats:
    return np.asarray(matrix if isinstance(matrix, np.ndarray) else matrix.toarray(), float)


def _centring(schema: Schema, matrix: Floats) -> Design:
    """Distances between large numbers would otherwise be lost in rounding."""
    curves, indicators = [], []
    for at, cells in enumerate(matrix.T):
        if (column := schema.column(at)).kind == "category":
            indicators.append(Indicators(at, len(column.levels), np.arange(len(column.levels))))
            continue
        if np.isinf(cells).any():
            raise HedgerowError(f'Column "{column.name}" has an infinity, which has no distance.')
        mean = 0.0 if np.isnan(cells).all() else np.nanmean(cells)
        knots = np.array([mean, mean + max(1.0, abs(mean))])
        curves.append(Curve(at, knots, knots - mean, np.nan, extends=True))
    design = Design(tuple(curves), tuple(indicators), np.empty((0, 2), np.int64))
    if design.width - len(curves) > MOST_TERMS:
        raise HedgerowError(
            f"The categories have over {MOST_TERMS:,} levels. Leave out the largest."
        )
    return design


def _offsets(design: Design) -> Floats:
    return np.pad([own.knots[0] for own in design.curves], (0, design.width - len(design.curves)))
