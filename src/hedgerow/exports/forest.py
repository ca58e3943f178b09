"""An ensemble's nodes, with the blocks that its splits test."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats, Longs
from hedgerow.engine.nodes import MISSING_LEVEL, SUBSET
from hedgerow.exports.algebra import Block, Target
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.node_table import Descent, NodeTable


class Tested(NamedTuple):
    """A column of numbers, or a category's codes and the score that trees see for each."""

    cells: Block
    source: int | None = None  # its place in the schema
    scores: Floats | None = None

    @property
    def numbers(self) -> Block:
        if self.scores is None:
            return self.cells
        return self.cells.target.lookup(self.cells, self.scores[:, None])

    @property
    def bits(self) -> Floats:
        """For each code, the bit of a subset that speaks for it, or NaN for a gap."""
        assert self.scores is not None
        bits = self.scores.astype(np.float64).view(np.uint64) & np.uint64(MISSING_LEVEL)
        return np.where(np.isnan(self.scores), np.nan, bits)


class Forest:
    def __init__(self, ensemble: Ensemble, tested: Callable[[int], Tested]) -> None:
        self.table = table = NodeTable(ensemble, None)
        self.starts: Longs = ensemble.trees.starts
        self.splits: Longs = np.flatnonzero(~table.is_leaf)
        self.words = table.tree.nodes["word"]
        self.is_subset: NDArray[np.bool_] = ~table.is_leaf & (table.tree.nodes["test"] & SUBSET > 0)
        self.columns = {own: tested(own) for own in np.unique(table.columns[self.splits]).tolist()}

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    @property
    def depths(self) -> Longs:
        trees = np.split(self.table.jumps, self.starts[1:-1])
        return np.array([Descent(own).depths.max() for own in trees])

    def matrix(self, target: Target) -> tuple[Block, Longs]:
        """All that is tested, with bits for subsets, and each node's column. A leaf's is all 0."""
        table, blocks = self.table, [target.constant(np.zeros(1))]
        keys, places = np.unique(
            2 * table.columns[self.splits] + self.is_subset[self.splits], return_inverse=True
        )
        for key in keys.tolist():
            own = self.columns[key // 2]
            blocks.append(target.lookup(own.cells, own.bits[:, None]) if key % 2 else own.numbers)
        features = np.zeros(len(table.columns), np.int64)
        features[self.splits] = places + 1
        return target.join(blocks), features

    def spread(self, target: Target, tree: int) -> Block:
        """One tree's answer where a gap takes both sides of a split, worked out from the leaves."""
        table, levels = self.table, [self.starts[tree : tree + 1]]
        while len(splits := levels[-1][~table.is_leaf[levels[-1]]]):
            levels.append(np.concatenate([table.lefts[splits], table.lefts[splits] + 1]))
        width = table.values.shape[1]
        answers = target.constant(table.values[levels.pop()].ravel())
        for nodes in reversed(levels):
            is_leaf = table.is_leaf[nodes]
            splits, half = nodes[~is_leaf], answers.width // 2
            left, right = (
                self._shares(target, splits, side)[np.arange(half) // width] for side in (0, 1)
            )
            answers = left * answers[:half] + right * answers[half:]
            if is_leaf.any():
                leaves = target.constant(table.values[nodes[is_leaf]].ravel())
                places = np.argsort(np.argsort(is_leaf, kind="stable"))
                answers = target.join([answers, leaves])[
                    (width * places[:, None] + np.arange(width)).ravel()
                ]
        return answers

    def _shares(self, target: Target, splits: Longs, side: int) -> Block:
        """How much of a row each of these splits sends to one side."""
        table, blocks = self.table, []
        for column in np.unique(table.columns[splits]).tolist():
            own = splits[table.columns[splits] == column]
            of_gaps = table.weights[table.lefts[own] + side] / table.weights[own]
            cells, _, scores = self.columns[column]
            if scores is None:
                of_values = (cells > table.thresholds[own]).then(float(side), 1.0 - side)
                blocks.append(cells.map("IsNaN").then(of_gaps, of_values))
            else:
                goes = np.array([table.goes_right(node, scores) == side for node in own]).T
                blocks.append(
                    target.lookup(cells, np.where(np.isnan(scores)[:, None], of_gaps, goes))
                )
        return target.join(blocks)[np.argsort(np.argsort(table.columns[splits], kind="stable"))]
