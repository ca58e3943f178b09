"""The rows that are flagged as outliers, and the columns that make each odd."""

import functools
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.distance_forms import LocalOutliers
from hedgerow.models.pipeline import Pipeline

_MOST_NAMED, _LEAST_SHARE = 3, 0.4  # of the oddest column's part


class Flags(NamedTuple):
    rows: Longs
    columns: Longs  # for each of those rows the places of a few, the oddest first, and then -1

    @classmethod
    def of(
        cls, pipeline: Pipeline, take: Callable[[Longs], Floats], scores: Floats, n_jobs: int | None
    ) -> "Flags":
        assert pipeline.threshold is not None
        rows = np.flatnonzero(scores > pipeline.threshold)
        parts = _parts(pipeline, take(rows), n_jobs) if len(rows) else np.empty((0, 1))
        places = np.argsort(-parts, axis=1, kind="stable")[:, :_MOST_NAMED]
        largest = np.take_along_axis(parts, places, 1)
        is_named = (largest >= _LEAST_SHARE * largest[:, :1]) | (np.arange(places.shape[1]) == 0)
        return cls(rows, np.where(is_named, places, -1))

    def as_columns(self, names: Sequence[str], n_rows: int) -> dict[str, Any]:
        import polars as pl  # scoring an array has no need of it

        is_outlier = np.zeros(n_rows, bool)
        is_outlier[self.rows] = True
        text = functools.cache(lambda places: ", ".join(names[at] for at in places if at >= 0))
        texts = map(text, map(tuple, self.columns.tolist()))
        places = np.where(is_outlier, is_outlier.cumsum(), 0)
        reasons = pl.Series([None, *texts], dtype=pl.String).gather(places)
        return {"is_outlier": is_outlier, "odd_columns": reasons}


def _parts(pipeline: Pipeline, matrix: Floats, n_jobs: int | None) -> Floats:
    """A forest's SHAP values, or else each column's squared distance from the neighbours."""
    predictor, n_columns = pipeline.predictors[0], pipeline.schema.n_columns
    terms = predictor.transform(matrix)
    if not isinstance(form := predictor.form, LocalOutliers):
        from hedgerow.models.explainer import Explainer  # imports SciPy

        explainer = Explainer(predictor.ensemble, np.arange(n_columns), False)
        return explainer.values(terms, n_jobs)[..., 0]
    assert predictor.design
    squares = sum(np.square(terms - form.points[own]) for own in form.neighbours(terms)[1].T)
    return np.asarray(squares @ (predictor.design.sources[:, None] == np.arange(n_columns)))
