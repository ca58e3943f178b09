"""Single CART trees, with scikit-learn's interface."""

import functools
from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import sklearn.tree
from numpy.typing import NDArray
from sklearn.base import RegressorMixin, clone, is_classifier
from sklearn.utils import Bunch, metadata_routing
from sklearn.utils._param_validation import StrOptions

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.problem import EXACT, RANDOM
from hedgerow.engine.resampling import new_bootstrap
from hedgerow.models.branching import Branching
from hedgerow.models.level_scores import score_levels
from hedgerow.models.node_table import NodeTable
from hedgerow.models.pipeline import Pipeline, Predictor
from hedgerow.tables.schema import fit_schema
from hedgerow.threads import thread_count
from hedgerow.trees.bagging import Bag
from hedgerow.trees.base import (
    Classifies,
    Constraints,
)
from hedgerow.trees.cart import CLASSIFIER_CRITERIA, REGRESSOR_CRITERIA, CartEstimator
from hedgerow.trees.growing import columns_per_split, grow
from hedgerow.trees.inputs import checked_labels, checked_table, checked_weights, class_weights
from hedgerow.trees.pruning import pruning_path
from hedgerow.trees.single_tree import CCP_ALPHA, SingleTree
from hedgerow.trees.training_data import TrainingData
from hedgerow.trees.tree_view import TreeView

# scikit-learn's ensembles pass `check_input` to their trees. Ours always check, at little cost.
_NOT_METADATA = {"check_input": metadata_routing.UNUSED}


@dataclass(kw_only=True, repr=False, eq=False)
class DecisionTree(SingleTree, CartEstimator):
    splitter: str = "best"

    _parameter_constraints: ClassVar[Constraints] = {
        **CartEstimator._parameter_constraints,
        "splitter": [StrOptions({"best", "random"})],
        "ccp_alpha": CCP_ALPHA,
    }
    _views: ClassVar[tuple[str, ...]] = (
        *CartEstimator._views,
        "tree_",
    )
    __metadata_request__fit = __metadata_request__predict = _NOT_METADATA

    def fit(self, X: Any, y: Any, sample_weight: Any = None, check_input: bool = True) -> Self:
        """Grow the tree on an array, a sparse matrix, or a pandas or polars frame."""
        self._validate_params()
        schema, matrix = fit_schema(checked_table(X))
        labels = checked_labels(y, matrix.shape[0], is_classifier(self), type(self).__name__)
        weights = checked_weights(sample_weight, matrix)
        if (class_weight := getattr(self, "class_weight", None)) is not None:
            by_class = class_weights(class_weight, labels, balance_by=None)
            weights = by_class if weights is None else weights * by_class
        search = EXACT if self.splitter == "best" else RANDOM
        data, seeds = TrainingData(schema, matrix, labels, weights), self._seeds(1)

        def grow_on(rows: TrainingData) -> Predictor:
            fold = rows.fold(search, False, thread_count(None))
            return grow(self, search, schema, fold, new_bootstrap(), seeds, 1, rows.n_rows)

        pipeline = Pipeline(schema, labels.outcome, (grow_on(data),))
        return self._adopt_grown(pipeline, data, grow_on, self.ccp_alpha)

    def predict(self, X: Any, check_input: bool = True) -> NDArray[Any]:
        """The commonest class in each row's leaf, or the leaf's number."""
        return self._predict(X)

    def apply(self, X: Any, check_input: bool = True) -> Longs:
        """The number in `tree_` of each row's leaf."""
        return self.tree_.apply(checked_table(X))

    def decision_path(self, X: Any, check_input: bool = True) -> Any:
        """A sparse matrix that marks the nodes that each row passes through."""
        return self.tree_.decision_path(checked_table(X))

    def cost_complexity_pruning_path(self, X: Any, y: Any, sample_weight: Any = None) -> Bunch:
        """The `ccp_alphas` at which a tree grown on these rows shrinks, and its `impurities`."""
        whole = clone(self).set_params(ccp_alpha=0.0).fit(X, y, sample_weight)
        alphas, impurities, _ = pruning_path(Branching(whole.pipeline.predictors[0]))
        return Bunch(ccp_alphas=alphas, impurities=impurities)

    @functools.cached_property
    def tree_(self) -> TreeView:
        """The nodes as scikit-learn's arrays, built on first use."""
        return TreeView(self.pipeline, self._numbers_in_preorder)

    def _adopt(self, pipeline: Pipeline) -> Self:
        self._forget("_named_outcome")
        self.max_features_ = columns_per_split(self.max_features, pipeline.schema.n_columns)
        return super()._adopt(pipeline)

    def _adopt_as_member(self, pipeline: Pipeline, bag: Bag) -> Self:
        """As in scikit-learn, a forest's tree predicts class numbers. Its text keeps the names."""
        numbered = tuple(np.arange(len(own), dtype=float) for own in pipeline.outcome.classes)
        self._adopt(replace(pipeline, outcome=replace(pipeline.outcome, classes=numbered)))
        self._named_outcome, self._bag, self.random_state = pipeline.outcome, bag, bag.seed
        return self


@dataclass(kw_only=True, repr=False, eq=False)
class DecisionTreeClassifier(Classifies, DecisionTree):
    """A classification tree with exact splits, and the parameters of scikit-learn's.

    It also takes pandas and polars frames as they are, with text, dates and gaps.
    """

    class_weight: Any = None

    _parameter_constraints: ClassVar[Constraints] = {
        **DecisionTree._parameter_constraints,
        "criterion": CLASSIFIER_CRITERIA,
        "class_weight": [dict, list, StrOptions({"balanced"}), None],
    }
    __metadata_request__predict_proba = _NOT_METADATA

    def predict_proba(self, X: Any, check_input: bool = True) -> Floats | list[Floats]:
        """The class shares in each row's leaf. Several outputs give a list of arrays."""
        return self._predict_proba(X)


@dataclass(kw_only=True, repr=False, eq=False)
class DecisionTreeRegressor(RegressorMixin, DecisionTree):
    """A regression tree with exact splits, and the parameters of scikit-learn's.

    It also takes pandas and polars frames as they are, with text, dates and gaps.
    """

    criterion: str = "squared_error"

    _parameter_constraints: ClassVar[Constraints] = {
        **DecisionTree._parameter_constraints,
        "criterion": REGRESSOR_CRITERIA,
    }

    def _compute_partial_dependence_recursion(self, grid: Any, target_features: Any) -> Floats:
        """What `sklearn.inspection.partial_dependence` asks of a regression tree.

        A grid point follows the splits on its own columns, and takes both sides of the others.
        """
        schema, predictor = self.pipeline.schema, self.pipeline.predictors[0]
        table = NodeTable(predictor.ensemble)
        own = schema.subset(target_features).encode(np.asarray(grid)).T
        points = dict(zip(target_features, own, strict=True))
        for index in points.keys() & predictor.level_scores.keys():
            points[index] = score_levels(predictor.level_scores[index], points[index])
        means, waiting = np.zeros(len(grid)), [(0, np.ones(len(grid)))]
        while waiting:
            node, shares = waiting.pop()
            left, column = table.lefts[node], table.columns[node]
            if table.is_leaf[node]:
                means += shares * table.values[node, 0]
            elif shares.any():
                rights = table.weights[left + 1] / table.weights[node]
                if column in points:
                    rights = table.goes_right(node, points[column])
                waiting += [(left, shares * (1 - rights)), (left + 1, shares * rights)]
        return means


# This lets `plot_tree` and `export_text`, which ask for scikit-learn's classes, take ours.
sklearn.tree.DecisionTreeClassifier.register(DecisionTreeClassifier)
sklearn.tree.DecisionTreeRegressor.register(DecisionTreeRegressor)
