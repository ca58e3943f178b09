"""From scikit-learn's parameters and a fold to a fitted predictor."""

import math
import numbers
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Words
from hedgerow.engine.forest import grow_trees
from hedgerow.engine.problem import EXACT, Rules
from hedgerow.engine.resampling import Bootstrap
from hedgerow.errors import HedgerowError, suggestion
from hedgerow.models.ensemble import CRITERIA, Ensemble
from hedgerow.models.pipeline import Outcome, Predictor
from hedgerow.tables.schema import Schema
from hedgerow.trees.pruning import prune_by_cost
from hedgerow.trees.training_table import Fold

_NO_LIMIT = 2**31 - 2
_SUBSET_ROWS = 256


@dataclass(kw_only=True, repr=False, eq=False)
class TreeSettings:
    """The parameters that shape one tree, with scikit-learn's names and meanings."""

    criterion: str = "gini"
    max_depth: int | None = None
    min_samples_split: int | float = 2
    min_samples_leaf: int | float = 1
    min_weight_fraction_leaf: float = 0.0
    max_features: int | float | str | None = None
    max_leaf_nodes: int | None = None
    min_impurity_decrease: float = 0.0
    ccp_alpha: float | str = 0.0  # a single tree's estimator sees to "cv"
    monotonic_cst: Any = None


def grow(
    settings: TreeSettings,
    search: int,
    schema: Schema,
    fold: Fold,
    bootstrap: Bootstrap,
    seeds: Words,
    n_threads: int,
    n_rows: int,
    on_progress: Callable[[int], None] = lambda n_grown: None,
) -> Predictor:
    """With a bootstrap, the fold's weights are left to it: a row then weighs its draws.

    Sizes given as fractions are of `n_rows`, which also counts rows of no weight.
    """
    needs_mass = settings.criterion == "poisson"
    if needs_mass and not (fold.labels.values.min() >= 0 and fold.labels.values.any()):
        raise HedgerowError(
            "Some value(s) of y are negative, or all are zero, which Poisson regression does "
            'not allow. Use criterion="squared_error".'
        )
    weights = np.ones(len(fold.rows)) if bootstrap.n_draws else fold.weights
    scale = weight_scale(weights)
    target = fold.labels.for_engine(fold.rows, weights / scale, needs_mass)
    rules = _rules(settings, search, schema, fold, n_rows)
    trees = grow_trees(fold.ranks, target, bootstrap, rules, seeds, n_threads, on_progress)
    if scale != 1.0:
        trees.summaries.weights[:] *= scale
    ensemble = Ensemble(trees, settings.criterion, fold.labels.outcome.n_outputs)
    predictor, alpha = Predictor(fold.transforms, ensemble), settings.ccp_alpha
    return predictor if isinstance(alpha, str) or not alpha else prune_by_cost(predictor, alpha)


def weight_scale(weights: Floats) -> float:
    """A power of two to divide the weights by, which is exact and keeps squared sums in range."""
    return float(2.0 ** (math.frexp(weights.max())[1] - 1))


def columns_per_split(max_features: int | float | str | None, n_columns: int) -> int:
    if max_features is None:
        return n_columns
    if isinstance(max_features, str):
        return max(1, int({"sqrt": math.sqrt, "log2": math.log2}[max_features](n_columns)))
    if isinstance(max_features, numbers.Integral):
        return int(max_features)
    return max(1, int(max_features * n_columns))


def _rules(settings: TreeSettings, search: int, schema: Schema, fold: Fold, n_rows: int) -> Rules:
    def rows(size: int | float) -> int:
        count = size if isinstance(size, numbers.Integral) else math.ceil(size * n_rows)
        return min(int(count), _NO_LIMIT)

    outcome = fold.labels.outcome
    formula, unit = CRITERIA[settings.criterion]
    directions = monotone_directions(settings.monotonic_cst, schema, outcome)
    is_monotone = bool(directions.any())
    min_leaf_rows = rows(settings.min_samples_leaf)
    judges_pairs = (
        search == EXACT  # so that its draws do not depend on whether rows are weighted or repeated
        or is_monotone
        or settings.max_leaf_nodes
        or settings.min_impurity_decrease
        or settings.min_weight_fraction_leaf
        or settings.criterion == "poisson"
    )
    return Rules(
        criterion=formula,
        search=search,
        impurity_unit=unit / outcome.n_outputs,
        max_depth=min(int(settings.max_depth or _NO_LIMIT), _NO_LIMIT),
        max_leaves=min(int(settings.max_leaf_nodes or 0), _NO_LIMIT),
        max_columns=min(
            columns_per_split(settings.max_features, schema.n_columns), schema.n_columns
        ),
        min_split_rows=max(rows(settings.min_samples_split), 2 * min_leaf_rows),
        min_leaf_rows=min_leaf_rows,
        min_leaf_share=float(settings.min_weight_fraction_leaf),
        min_decrease=float(settings.min_impurity_decrease),
        min_subset_rows=min(_SUBSET_ROWS, len(fold.rows) // 8),
        is_monotone=is_monotone,
        takes_any_pair=not judges_pairs,
        directions=directions,
        is_category=fold.has_subsets,
    )


def monotone_directions(constraints: Any, schema: Schema, outcome: Outcome) -> NDArray[np.int8]:
    if constraints is None:
        return np.zeros(schema.n_columns, np.int8)
    if outcome.n_outputs > 1:
        raise HedgerowError("Monotonicity constraints are not supported with multiple outputs.")
    if outcome.width > 2:
        raise HedgerowError(
            "Monotonicity constraints are not supported with multiclass classification."
        )
    if isinstance(constraints, Mapping):
        for name in constraints.keys() - set(schema.names):
            hint = suggestion(str(name), schema.names)
            raise HedgerowError(f'monotonic_cst names "{name}", which is not a column.{hint}')
        constraints = [constraints.get(schema.column(at).name, 0) for at in range(schema.n_columns)]
    directions = np.asarray(constraints)
    if directions.shape != (schema.n_columns,):
        raise HedgerowError(
            f"monotonic_cst has shape {len(directions)} but the input data X has "
            f"{schema.n_columns} features."
        )
    if not np.isin(directions, (-1, 0, 1)).all():
        raise HedgerowError(
            f"monotonic_cst must be None or an array-like of -1, 0 or 1, "
            f"but got {np.unique(directions)}"
        )
    for index in schema.categories:
        if directions[index]:
            raise HedgerowError(
                f'Column "{schema.columns[index].name}" is a category, which has no direction. '
                "Give it a constraint of 0, or make it a number."
            )
    return directions.astype(np.int8)
