"""Imputing, scaling and encoding, and the optional selection and PCA. All see only a fit's rows."""

from dataclasses import replace

import numpy as np
import scipy.special

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.design import Curve, Design, Indicators, Projection
from hedgerow.models.level_scores import level_codes
from hedgerow.trees.categories import LevelOrdering
from hedgerow.trees.training_data import TrainingData

SELECTIONS = ("variance", "univariate", "recursive")

_MOST_INDICATORS, _INDICATORS_BESIDE_A_SCORE, _FEWEST_LEVEL_ROWS = 50, 15, 2
_N_KNOTS, _LARGEST_HEIGHT = 21, 4.0
_SELECTION_ROWS, _ELIMINATED_SHARE = 10_000, 0.3


def fit_design(data: TrainingData, bends: bool, pca: float | None = None) -> tuple[Design, Floats]:
    """And the rows' matrix. With `bends`, skewed columns are drawn in towards a normal shape.

    A category of many levels gets a score for each, and each row is scored from the other rows.
    """
    curves, indicators, row_scores = [], [], {}
    for column, cells in enumerate(data.matrix.T):
        if data.schema.column(column).kind != "category":
            curves += _number_curves(column, cells, bends)
            continue
        n_levels = len(data.schema.column(column).levels)
        codes = level_codes(cells, n_levels)
        counts = np.bincount(codes, minlength=n_levels + 1)
        common = np.argsort(-counts, kind="stable")[
            : np.count_nonzero(counts >= _FEWEST_LEVEL_ROWS)
        ]
        if np.count_nonzero(counts) > _MOST_INDICATORS:
            scores, own, _ = LevelOrdering(data.labels, data.weights_or_ones, 0, 0).order(
                codes, n_levels
            )
            if spread := own.std():
                heights, row_scores[len(curves)] = np.nan_to_num(scores) / spread, own / spread
                curves.append(Curve(column, np.arange(float(n_levels)), heights[:-1], heights[-1]))
            common = common[:_INDICATORS_BESIDE_A_SCORE]
        if np.count_nonzero(counts) > 1:
            indicators.append(Indicators(column, n_levels, common))
    design = Design(tuple(curves), tuple(indicators), np.empty((0, 2), np.int64))
    if not design.width:  # learners need a column, though it says nothing
        design = replace(design, curves=(Curve(0, np.zeros(1), np.zeros(1), 0.0),))
    matrix = design.apply(data.matrix)
    for place, own in row_scores.items():
        matrix[:, place] = own
    return _projected(design, matrix, pca) if pca else (design, matrix)


def with_products(design: Design, matrix: Floats, pairs: Longs) -> tuple[Design, Floats]:
    """Components have no products: a design projects last."""
    if design.projection:
        return design, matrix
    products = matrix[:, pairs[:, 0]] * matrix[:, pairs[:, 1]]
    return replace(design, products=pairs), np.hstack([matrix, products])


def _number_curves(column: int, cells: Floats, bends: bool) -> list[Curve]:
    """Gaps take the median, and get an indicator of their own."""
    known, curves = np.sort(cells[np.abs(cells) < 1e150]), []
    if _FEWEST_LEVEL_ROWS <= np.isnan(cells).sum() < len(cells):
        curves.append(Curve(column, np.zeros(1), np.zeros(1), 1.0))
    if not len(known) or not (spread := known.std()):
        return curves
    knots = known[[0, -1]]
    if np.isin(known, knots).all():  # scaling would make a rare flag outweigh every other column
        heights = np.array([0.0, 1.0])
    elif bends:
        knots = np.unique(known[np.linspace(0, len(known) - 1, _N_KNOTS).astype(int)])
        ranks = (np.searchsorted(known, knots) + np.searchsorted(known, knots, "right")) / 2
        heights = scipy.special.ndtri(ranks / len(known))
        heights += np.clip((knots - known.mean()) / spread, -_LARGEST_HEIGHT, _LARGEST_HEIGHT)
        seen = np.interp(known, knots, heights)
        heights = (heights - seen.mean()) / seen.std()
    else:
        heights = (knots - known.mean()) / spread
    gap_height = float(np.interp(known[len(known) // 2], knots, heights))
    return [Curve(column, knots, heights, gap_height, extends=not bends), *curves]


def _projected(design: Design, matrix: Floats, size: float) -> tuple[Design, Floats]:
    """`size` is a number of components, or below 1 the share of the variance to keep."""
    from sklearn.decomposition import PCA

    pca = PCA(size if size < 1 else min(int(size), *matrix.shape), svd_solver="full").fit(matrix)
    projection = Projection(pca.mean_, pca.components_.T)
    return replace(design, projection=projection), pca.transform(matrix)


def with_selected(data: TrainingData, method: str, count: int | None) -> TrainingData:
    """The other columns become gaps, which no learner can use. By default half are kept."""
    n_columns = data.schema.n_columns
    if method == "variance":
        # Unlike the variance itself, this share does not depend on the column's unit.
        merits = np.array(
            [1 - np.unique(own, return_counts=True)[1].max() / len(own) for own in data.matrix.T]
        )
        count = count or max(1, int((merits > 0.01).sum()))
    else:
        merits = _merits(
            data.of_rows(np.arange(0, data.n_rows, 1 + data.n_rows // _SELECTION_ROWS)), method
        )
    matrix = data.matrix.copy()
    matrix[:, np.argsort(-merits, kind="stable")[count or -(-n_columns // 2) :]] = np.nan
    return data._replace(matrix=matrix)


def _merits(data: TrainingData, method: str) -> Floats:
    """A column is as good as the best of its terms."""
    from sklearn import feature_selection, linear_model

    design, matrix = fit_design(data, bends=True)
    has_classes = bool(data.labels.outcome.classes)
    if method == "univariate" or design.width < 2:
        test = feature_selection.f_classif if has_classes else feature_selection.f_regression
        of_terms = np.nan_to_num(test(matrix, data.targets)[0])
    else:
        ridge = linear_model.RidgeClassifier() if has_classes else linear_model.Ridge()
        matrix = matrix / np.maximum(matrix.std(axis=0), 1e-9)
        of_terms, left = np.zeros(design.width), np.arange(design.width)
        while len(left) > 1:  # in shrinking steps, so that the best are told apart finely
            sizes = np.square(np.atleast_2d(ridge.fit(matrix[:, left], data.targets).coef_)).sum(
                axis=0
            )
            left = left[
                np.argsort(sizes, kind="stable")[max(1, int(_ELIMINATED_SHARE * len(left))) :]
            ]
            of_terms[left] += 1
    merits = np.full(data.schema.n_columns, -1.0)
    np.maximum.at(merits, design.sources, of_terms)
    return merits
