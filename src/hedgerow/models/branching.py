"""One tree as a reader sees it: splits of two or more branches, each with its condition."""

import functools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Longs
from hedgerow.engine.spreading import Spread
from hedgerow.models.conditions import Condition, merged
from hedgerow.models.multiway_trees import EMPTY_WEIGHT, MultiwayTrees
from hedgerow.models.node_table import NodeTable
from hedgerow.models.pipeline import Predictor
from hedgerow.tables.schema import Matrix

Path = tuple[Condition, ...]


class Branching:
    """A node that only continues its parent's split is *inner*, and no reader sees it."""

    def __init__(self, predictor: Predictor, index: int = 0) -> None:
        form, level_scores = predictor.ensemble, predictor.level_scores
        self.form, self.table, self._scores = form.one(index), NodeTable(form, index), level_scores
        self.shares_gaps = isinstance(form, MultiwayTrees)
        table, parents = self.table, self.table.descent.parents
        self.is_inner: NDArray[np.bool_] = ~table.is_leaf & self.shares_gaps
        self.is_inner &= np.isin(table.columns, list(level_scores))
        self.is_inner &= (table.columns == table.columns[parents]) & (parents >= 0)
        self.is_empty = table.is_leaf & (table.weights <= 2 * EMPTY_WEIGHT * table.weights[0])
        self.is_empty &= table.n_rows == 0

    @property
    def n_leaves(self) -> int:
        return int(self.table.is_leaf.sum())

    @functools.cached_property
    def depths(self) -> Longs:
        if not self.is_inner.any():
            return self.table.descent.depths
        depths, is_inner = [0], self.is_inner.tolist()
        for parent in self.table.descent.parents[1:].tolist():
            depths.append(depths[parent] + (not is_inner[parent]))
        return np.array(depths)

    def branches(self, node: int, path: Path = ()) -> list[tuple[int, Condition]]:
        """A split's children and conditions. These name no level that the `path` has ruled out."""
        table, column = self.table, int(self.table.columns[node])
        left = int(table.lefts[node])
        if column not in self._scores:
            threshold = float(table.thresholds[node])
            gaps_left, gaps_right = (
                bool(table.saw_missing[node] and table.missing_right[node] == side)
                for side in (0, 1)
            )
            return [
                (left, Condition(column, high=threshold, takes_gaps=gaps_left)),
                (left + 1, Condition(column, low=threshold, takes_gaps=gaps_right)),
            ]
        # The last score is a gap's, and NaN unless gaps were treated as a level.
        scores, gap = self._scores[column], len(self._scores[column]) - 1
        codes = (
            np.flatnonzero(~np.isnan(scores))
            if self.shares_gaps
            else np.arange(gap + (not np.isnan(scores[gap])))
        )
        for own in path:
            if own.column == column:
                codes = codes[own.holds(np.where(codes == gap, np.nan, codes))]
        found, waiting = [], [(node, codes)]
        while waiting:
            at, codes = waiting.pop()
            if at == node or self.is_inner[at]:
                rights, left = table.goes_right(at, scores[codes]), int(table.lefts[at])
                waiting += [(left + 1, codes[rights]), (left, codes[~rights])]
            else:
                levels = frozenset(codes.tolist())
                found.append(
                    (at, Condition(column, levels=levels - {gap}, takes_gaps=gap in levels))
                )
        return found

    def walk(
        self, max_depth: int | None = None
    ) -> Iterator[tuple[int, int, Condition | None, Path]]:
        """In reading order: each node, its parent, its branch's condition, and its whole path."""
        waiting: list[tuple[int, int, Condition | None, Path]] = [(0, -1, None, ())]
        while waiting:  # a stack, since a tree may be deeper than Python can recurse
            yield (entry := waiting.pop())
            node, _, _, path = entry
            if not self.table.is_leaf[node] and self.depths[node] != max_depth:
                for child, condition in reversed(self.branches(node, path)):
                    waiting.append((child, node, condition, merged([*path, condition])))

    def spread(self, matrix: Matrix) -> Iterator[Spread]:
        """The leaves that transformed rows reach."""
        if isinstance(self.form, MultiwayTrees):
            return self.form.spread(matrix, 0)
        leaves = self.form.leaves(matrix, 1)[:, 0]
        return iter([Spread(np.arange(len(leaves)), leaves, np.ones(len(leaves)))])
