"""`tree_`: one tree in the arrays and the node numbering of scikit-learn."""

import functools
from typing import Any

import numpy as np
import scipy.sparse

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.models.node_table import Descent, NodeTable
from hedgerow.models.pipeline import Pipeline
from hedgerow.tables.schema import Matrix

NO_CHILD, UNDEFINED = -1, -2


class TreeView:
    """A copy for reading: changing it does not change the model.

    A split on a category has NaN for its `threshold`, and an entry in `left_levels`.
    """

    def __init__(self, pipeline: Pipeline, in_preorder: bool) -> None:
        self._schema, self._predictor = pipeline.schema, pipeline.predictors[0]
        self._table = table = NodeTable(self._predictor.ensemble)
        self.node_count = self.capacity = len(table.jumps)
        self._numbers = table.descent.numbers(in_preorder)
        stored = np.empty_like(self._numbers)
        stored[self._numbers] = np.arange(self.node_count)
        is_leaf, lefts = table.is_leaf[stored], table.lefts[stored]

        self.children_left = np.where(is_leaf, NO_CHILD, self._numbers[lefts])
        self.children_right = np.where(is_leaf, NO_CHILD, self._numbers[lefts + ~is_leaf])
        self.feature = np.where(is_leaf, UNDEFINED, table.columns[stored])
        self.threshold = np.where(is_leaf, UNDEFINED, table.thresholds[stored])
        self.threshold[np.isin(self.feature, self._schema.categories)] = np.nan
        self.missing_go_to_left = (~is_leaf & ~table.missing_right[stored]).astype(np.uint8)
        self.impurity = table.impurities[stored]
        self.n_node_samples = table.n_rows[stored]
        self.weighted_n_node_samples = table.weights[stored]
        self.n_leaves = int(is_leaf.sum())
        self.max_depth = int(table.descent.depths.max())

        outputs = pipeline.outcome.by_output(table.values[stored])
        self.n_features, self.n_outputs = self._schema.n_columns, len(outputs)
        self.n_classes = np.array([output.shape[1] for output in outputs])
        self.max_n_classes = int(self.n_classes.max())
        self.value = np.zeros((self.node_count, self.n_outputs, self.max_n_classes))
        for index, output in enumerate(outputs):
            self.value[:, index, : output.shape[1]] = output
        self._stored = stored

    @functools.cached_property
    def left_levels(self) -> dict[int, tuple[str | None, ...]]:
        """For each split on a category, the levels that go left. None stands for a gap."""
        splits = {}
        for node in np.flatnonzero(np.isnan(self.threshold)).tolist():
            index = int(self.feature[node])
            rights = self._table.goes_right(self._stored[node], self._predictor.level_scores[index])
            levels = (*self._schema.columns[index].levels, None)
            splits[node] = tuple(levels[code] for code in np.flatnonzero(~rights))
        return splits

    def apply(self, X: Any) -> Longs:
        return self._numbers[self._leaves(self._schema.encode(X))]

    def predict(self, X: Any) -> Floats:
        values = self.value[self.apply(X)]
        return values[:, 0] if self.n_outputs == 1 else values

    def decision_path(self, X: Any) -> Any:
        return paths_to(self._table.descent, self._numbers, self._leaves(self._schema.encode(X)))

    def compute_node_depths(self) -> Longs:
        """As in scikit-learn, the root's depth is 1."""
        return self._table.descent.depths[self._stored] + 1

    def compute_feature_importances(self, normalize: bool = True) -> Floats:
        importances = self._table.importances(self.n_features)
        return importances / (importances.sum() or 1.0) if normalize else importances

    def _leaves(self, matrix: Matrix) -> Longs:
        return self._predictor.ensemble.leaves(self._predictor.transform(matrix), 1)[:, 0]


def paths_to(descent: Descent, numbers: Longs, leaves: Longs) -> Any:
    """A sparse matrix that marks, for each row, the nodes from the root to its leaf."""
    bounds = np.concatenate([[0], np.cumsum(descent.depths[leaves] + 1)])
    marked, nodes, places = np.empty(bounds[-1], np.int64), leaves, bounds[1:] - 1
    while len(nodes):
        marked[places] = numbers[nodes]
        goes_on = nodes > 0
        nodes, places = descent.parents[nodes[goes_on]], places[goes_on] - 1
    shape = (len(leaves), len(numbers))
    return scipy.sparse.csr_matrix((np.ones(len(marked), np.int64), marked, bounds), shape)
