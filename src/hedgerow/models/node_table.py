"""One tree with every node's figures worked out, for reading, drawing and pruning."""

import functools

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.nodes import (
    COLUMN_SHIFT,
    LINE_BITS,
    MISSING_LEVEL,
    MISSING_RIGHT,
    SAW_MISSING,
    SUBSET,
)
from hedgerow.engine.problem import LOGARITHMIC
from hedgerow.engine.shape import pool_children, trace_descent
from hedgerow.engine.sorting import floats_of
from hedgerow.models.ensemble import CRITERIA, Ensemble


class NodeTable:
    """Arrays with an item for each node, in stored order: children come after their parent."""

    def __init__(self, ensemble: Ensemble, index: int | None = 0) -> None:
        """An index of None takes all the trees, one after another."""
        self.tree = tree = ensemble.trees if index is None else ensemble.trees.one(index)
        self.jumps: Longs = tree.nodes["jump"].astype(np.int64)
        self.is_leaf = self.jumps == 0
        self.lefts: Longs = np.arange(len(self.jumps)) + self.jumps  # a leaf names itself
        self.columns: Longs = (tree.nodes["test"] >> COLUMN_SHIFT).astype(np.int64)
        self.thresholds: Floats = floats_of(tree.nodes["word"])
        self.missing_right = tree.nodes["test"] & MISSING_RIGHT != 0
        self.saw_missing = tree.nodes["test"] & SAW_MISSING != 0

        size, summaries = len(self.jumps), tree.summaries
        self.n_rows: Longs = np.empty(size, np.int64)
        self.weights, self.impurities = np.empty(size), np.empty(size)
        self.values = np.empty((size, tree.values.shape[1]))
        known = slice(None) if tree.summarises_splits else self.is_leaf
        lines = summaries.lines if tree.summarises_splits else tree.nodes["word"][known] & LINE_BITS
        self.n_rows[known], self.weights[known], self.impurities[known], _ = summaries
        self.values[known] = tree.values[lines]
        if not tree.summarises_splits:
            formula, unit = CRITERIA[ensemble.criterion]
            figures = self.n_rows, self.weights, self.impurities, self.values
            pool_children(self.jumps, formula == LOGARITHMIC, unit / ensemble.n_outputs, *figures)

    @functools.cached_property
    def descent(self) -> "Descent":
        return Descent(self.jumps)

    @property
    def risks(self) -> Floats:
        """Each node's impurity, times its share of the tree's weight."""
        return self.impurities * self.weights / float(self.weights[0])

    def importances(self, n_columns: int) -> Floats:
        """The fall in impurity at each column's splits."""
        risks, splits = self.risks, np.flatnonzero(~self.is_leaf)
        falls = risks[splits] - risks[self.lefts[splits]] - risks[self.lefts[splits] + 1]
        return np.bincount(self.columns[splits], np.maximum(falls, 0.0), n_columns).astype(float)

    def goes_right(self, node: int, values: Floats) -> NDArray[np.bool_]:
        """Which way a split sends each of these values of its column."""
        stored, is_missing = self.tree.nodes[node], np.isnan(values)
        if stored["test"] & SUBSET:
            levels = values.view(np.uint64) & np.uint64(MISSING_LEVEL)
            rights = (stored["word"] >> levels) & np.uint64(1) != 0
        else:
            rights = values > self.thresholds[node]
        return np.where(is_missing, self.missing_right[node], rights)


class Descent:
    """A tree's shape, seen from the root."""

    def __init__(self, jumps: Longs) -> None:
        self.parents, self.depths, self.sizes, self.preorder = np.empty((4, len(jumps)), np.int64)
        trace_descent(jumps, self.parents, self.depths, self.sizes, self.preorder)

    def numbers(self, in_preorder: bool) -> Longs:
        """Each node's place in preorder, or else in stored order."""
        return np.asarray(self.preorder if in_preorder else np.arange(len(self.preorder)))
