"""The columns as boosted trees see them: categories become scores, learned from the fitted rows."""

import numpy as np
import scipy.sparse
from numpy.typing import NDArray

from hedgerow.engine.boosting.table import Roles
from hedgerow.engine.nodes import MAX_LEVELS
from hedgerow.models.level_scores import LevelScores, level_codes
from hedgerow.models.pipeline import Outcome, Predictor
from hedgerow.tables.schema import Matrix
from hedgerow.trees.categories import LevelOrdering, backed_levels, order_columns
from hedgerow.trees.targets import Labels
from hedgerow.trees.training_data import TrainingData

_FEW_LEVELS = 8  # a few cuts single out any of these, whatever their order
_MOST_CLASS_COLUMNS = 256


def prepare_columns(
    parts: list[TrainingData], directions: NDArray[np.int8], earlier: Predictor | None
) -> tuple[list[Matrix], Roles, tuple[LevelScores, ...]]:
    """Each part's matrix, what its columns are, and the transforms. The first part is fitted."""
    fitted, *watched = parts
    schema, n_classes = fitted.schema, fitted.labels.outcome.width
    if not schema.categories:
        matrices = [part.matrix for part in parts]
        by_rows = [
            own if isinstance(own, np.ndarray) else scipy.sparse.csr_array(own) for own in matrices
        ]
        return by_rows, Roles(directions, np.zeros(len(directions), bool), {}), ()

    kept = earlier.transforms[0] if earlier else None
    pairs = list(kept.by_class) if kept else _class_columns(fitted)
    matrix = np.empty((fitted.n_rows, schema.n_columns + len(pairs)), order="F")
    matrix[:, : schema.n_columns], is_category = fitted.matrix, np.zeros(matrix.shape[1], bool)
    scores, row_scores, is_category[schema.categories] = order_columns(
        _ordering(fitted, fitted.labels),
        schema,
        fitted.matrix,
        slice(None),
        kept.scores if kept else None,
    )
    matrix[:, schema.categories] = row_scores.T

    by_class, stand_ins = {}, {index: np.full(n_classes, index) for index, _ in pairs}
    for place, (index, own) in enumerate(pairs, schema.n_columns):
        is_own = Labels(Outcome(1, (np.arange(2),)), (fitted.labels.values == own).astype(np.int32))
        n_levels = len(schema.columns[index].levels)
        by_class[index, own], matrix[:, place], is_category[place] = _ordering(
            fitted, is_own
        ).order(
            level_codes(fitted.matrix[:, index], n_levels),
            n_levels,
            kept.by_class[index, own] if kept else None,
        )
        stand_ins[index][own] = place
    transform = LevelScores(scores.scores, by_class)
    roles = Roles(np.pad(directions, (0, len(pairs))), is_category, stand_ins)
    return [matrix, *(transform.apply(part.matrix) for part in watched)], roles, (transform,)


def _ordering(fitted: TrainingData, labels: Labels) -> LevelOrdering:
    return LevelOrdering(labels, fitted.weights_or_ones, MAX_LEVELS, backed_levels(fitted.n_rows))


def _class_columns(fitted: TrainingData) -> list[tuple[int, int]]:
    """No one order of many levels suits three classes, so each gets its own, the largest first."""
    columns = fitted.schema.columns
    indices = [at for at in fitted.schema.categories if len(columns[at].levels) > _FEW_LEVELS]
    if fitted.labels.outcome.width <= 2 or not indices:
        return []
    classes = np.argsort(-np.bincount(fitted.targets), kind="stable")
    return [
        (at, own)
        for own in classes[: _MOST_CLASS_COLUMNS // len(indices)].tolist()
        for at in indices
    ]
