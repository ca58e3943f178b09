"""The catalogue. Its order is that of a search: the quick and the likeliest come first."""

import math
from collections.abc import Callable
from typing import Any

from hedgerow.catalogue import boosting_learner, linear_learners, other_learners
from hedgerow.catalogue.learner import Learner, Range, Settings, Shape
from hedgerow.catalogue.tree_learners import Multiway, Trees, on_components
from hedgerow.engine.problem import EXACT, LADDER, RANDOM
from hedgerow.trees import boosting, forest, multiway
from hedgerow.trees.multiway_fit import ID3, MultiwaySettings

_TREE = (
    "max_depth",
    "max_leaf_nodes",
    "min_samples_leaf",
    "min_samples_split",
    "max_features",
    "criterion",
    "ccp_alpha",
)
_BOOSTING = (
    *("n_estimators", "learning_rate", "max_leaf_nodes", "max_depth", "min_samples_leaf", "loss"),
    *("l2_regularization", "subsample", "max_features", "max_bins", "random_cuts"),
)
_GROUPED = Multiway(MultiwaySettings(groups_levels=True))
_FOREST_SPACE = {"max_features": Range(0.1, 1.0), "min_samples_leaf": Range(1, 20)}


def _checked_by(classifier: Any, regressor: Any = None) -> Callable[[Settings, bool], None]:
    """Our estimators know the values that each setting may take."""

    def validate(settings: Settings, has_classes: bool) -> None:
        (classifier if has_classes else regressor)().set_params(**settings)._validate_params()

    return validate


def _tree_cost(per_cell: float) -> Callable[[Shape, Settings], float]:
    def cost(shape: Shape, settings: Settings) -> float:
        share = settings.get("max_features") or 1.0
        searched = (
            math.sqrt(shape.n_columns)
            if isinstance(share, str)
            else min(share * shape.n_columns, shape.n_columns)
        )
        searched *= 1 + shape.n_uncached / max(1, shape.n_columns)
        cells = shape.n_rows * math.log2(shape.n_rows + 1) * (searched + 3 + shape.n_classes / 4)
        n_trees: int = settings.get("n_estimators") or settings.get("trials") or 1
        return float(0.003 + per_cell * cells * n_trees)

    return cost


def _linear_cost(per_cell: float, n_more_terms: int = 0) -> Callable[[Shape, Settings], float]:
    def cost(shape: Shape, settings: Settings) -> float:
        n_terms = shape.n_terms + min(n_more_terms, shape.n_terms**2 / 2)
        passes = 8 * shape.n_scores**0.6 if shape.n_classes else 1 + n_terms / 200
        return float(0.03 + per_cell * shape.n_rows * (n_terms + 20) * passes)

    return cost


def _forests(max_features: tuple[Any, Any]) -> Callable[[Shape], list[Settings]]:
    def portfolio(shape: Shape) -> list[Settings]:
        # Leaves grow with the table, which bounds the size of the model.
        return [
            {
                "n_estimators": 200 if shape.n_rows < 10_000 else 100,
                "max_features": max_features[not shape.n_classes],
                "min_samples_leaf": 1 + (shape.n_classes <= 2) + shape.n_rows // 25_000,
            }
        ]

    return portfolio


def _counts(name: str) -> Callable[[Settings, bool], None]:
    def validate(settings: Settings, has_classes: bool) -> None:
        if type(count := settings.get(name, 1)) is not int or count < 1:
            raise ValueError(f"{name} must be a whole number of 1 or more.")

    return validate


def _constant(shape: Shape) -> list[Settings]:
    """The median is the best constant for absolute errors."""
    return [{"criterion": "absolute_error"} if shape.is_absolute else {}]


def _one_tree(shape: Shape) -> list[Settings]:
    return [{"min_samples_leaf": max(1, math.isqrt(shape.n_rows) // (1 if shape.n_classes else 4))}]


def _on_both_scales(*entries: Settings) -> Callable[[Shape], list[Settings]]:
    return lambda shape: [*entries, *([entries[0] | {"log_target": True}] * shape.is_skewed)]


def _svm_cost(shape: Shape, settings: Settings) -> float:
    per_pair = (30e-9 + 12e-9 * shape.n_scores) if shape.n_classes else 90e-9
    return 0.02 + shape.n_rows**2 * per_pair * (
        1 if shape.n_rows <= 6000 else 1 + shape.n_terms / 10
    )


FORESTS = {
    "forest": Trees(LADDER, bootstraps=True),
    "extra-trees": Trees(RANDOM),
    "bagging": Trees(LADDER, bootstraps=True),
}
_CHECK_TREES = _checked_by(forest.RandomForestClassifier, forest.RandomForestRegressor)
SMALL_TREE = Learner("small tree", Trees(EXACT).small, _tree_cost(3e-9), is_readable=True)
LEARNERS = {
    learner.name: learner
    for learner in (
        Learner("baseline", Trees(EXACT).one_leaf, _tree_cost(1e-10), _constant, is_readable=True),
        Learner(
            "cart",
            Trees(EXACT),
            _tree_cost(1.5e-9),
            _one_tree,
            {},
            _TREE,
            _CHECK_TREES,
            is_readable=True,
        ),
        Learner(
            "boosting",
            on_components(boosting_learner.fit),
            boosting_learner.cost,
            boosting_learner.portfolio,
            {
                "max_leaf_nodes": Range(3, 256),
                "max_depth": Range(2, 16),
                "min_samples_leaf": Range(1, 60),
                "max_features": Range(0.1, 1.0),
                "subsample": Range(0.5, 1.0, is_log=False),
                "random_cuts": (True, False),
            },
            _BOOSTING,
            _checked_by(boosting.GradientBoostingClassifier, boosting.GradientBoostingRegressor),
            boosting_learner.for_refit,
        ),
        Learner(
            "logistic",
            linear_learners.ridge,
            _linear_cost(2.6e-8),
            lambda shape: [{}, {"bends": True}],
            {},
            ("C", "bends"),
            takes_numbers=False,
        ),
        Learner(
            "ridge",
            linear_learners.ridge,
            _linear_cost(2.6e-8),
            _on_both_scales({}),
            {},
            ("alpha", "bends", "log_target"),
        ),
        Learner(
            "forest",
            on_components(FORESTS["forest"]),
            _tree_cost(1.4e-9),
            _forests(("sqrt", 0.4)),
            _FOREST_SPACE,
            (*_TREE, "n_estimators"),
            _CHECK_TREES,
        ),
        Learner(
            "extra-trees",
            on_components(FORESTS["extra-trees"]),
            _tree_cost(1.4e-9),
            _forests((0.4, 0.6)),
            _FOREST_SPACE,
            (*_TREE, "n_estimators"),
            _CHECK_TREES,
        ),
        Learner(
            "mlp",
            other_learners.mlp,
            other_learners.mlp_cost,
            _on_both_scales({}),
            {
                "alpha": Range(1e-4, 3.0),
                "learning_rate_init": Range(1e-3, 1e-2),
                "hidden_layer_sizes": (48, 128, (96, 48), (192, 96)),
            },
            ("hidden_layer_sizes", "alpha", "learning_rate_init", "steps", "log_target"),
            _counts("steps"),
        ),
        Learner(
            "svm",
            other_learners.svm,
            _svm_cost,
            _on_both_scales({}),
            {"gamma": Range(0.05, 5.0)},
            ("C", "gamma", "epsilon", "log_target"),
            keeps_rows=True,
        ),
        Learner(
            "rules",
            _GROUPED.rules,
            _tree_cost(5e-8),
            parameters=("min_cases", "confidence"),
            validate=_checked_by(multiway.RuleSetClassifier),
            takes_numbers=False,
            is_readable=True,
        ),
        Learner(
            "polynomial",
            linear_learners.polynomial,
            _linear_cost(2.6e-8, 300),
            _on_both_scales({}),
            {},
            ("alpha", "log_target"),
        ),
        Learner(
            "c50",
            _GROUPED,
            _tree_cost(8e-9),
            parameters=("max_depth", "min_cases", "confidence", "trials"),
            validate=_checked_by(multiway.C50Classifier),
            takes_numbers=False,
            is_readable=True,
        ),
        Learner(
            "c45",
            Multiway(MultiwaySettings()),
            _tree_cost(8e-9),
            parameters=("max_depth", "min_cases", "confidence"),
            validate=_checked_by(multiway.C45Classifier),
            takes_numbers=False,
            is_readable=True,
        ),
        Learner(
            "id3",
            Multiway(ID3),
            _tree_cost(8e-9),
            parameters=("max_depth",),
            validate=_checked_by(multiway.ID3Classifier),
            takes_numbers=False,
            is_readable=True,
        ),
        Learner(
            "naive-bayes",
            linear_learners.bayes,
            _linear_cost(4e-9),
            parameters=("alpha", "var_smoothing"),
            takes_numbers=False,
        ),
        Learner(
            "knn",
            other_learners.knn,
            lambda shape, settings: 0.02 + shape.n_rows**2 * (6e-9 + 4e-11 * shape.n_terms),
            parameters=("n_neighbors",),
            validate=_counts("n_neighbors"),
            keeps_rows=True,
        ),
        Learner(
            "linear",
            linear_learners.least_squares,
            _linear_cost(1.5e-8),
            parameters=("log_target",),
        ),
        Learner(
            "lasso", linear_learners.lasso, _linear_cost(6e-8), parameters=("alpha", "log_target")
        ),
        Learner(
            "sgd",
            linear_learners.sgd,
            _linear_cost(3e-8),
            parameters=("alpha", "max_iter", "penalty", "l1_ratio"),
        ),
        Learner(
            "perceptron",
            linear_learners.perceptron,
            _linear_cost(1e-8),
            parameters=("alpha", "max_iter", "penalty"),
            takes_numbers=False,
        ),
        Learner(
            "bagging",
            on_components(FORESTS["bagging"]),
            _tree_cost(1.4e-9),
            _forests((1.0, 1.0)),
            {},
            (*_TREE, "n_estimators"),
            _CHECK_TREES,
        ),
        Learner(
            "adaboost",
            other_learners.adaboost,
            lambda shape, settings: 0.15 + 5e-7 * shape.n_rows * (shape.n_terms + 20),
            parameters=("n_estimators", "learning_rate", "max_depth"),
        ),
    )
}
