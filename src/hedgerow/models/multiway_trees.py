"""The multiway form: trees in which a row with a gap is shared among a split's branches."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from hedgerow.engine.arrays import Floats
from hedgerow.engine.nodes import LINE_BITS
from hedgerow.engine.spreading import Spread, spread
from hedgerow.engine.walker import as_cells
from hedgerow.models.ensemble import Ensemble
from hedgerow.models.node_table import NodeTable
from hedgerow.tables.schema import Matrix

EMPTY_WEIGHT = 1e-12  # of a branch that no training row took, as a share of its parent's
_BLOCK_CELLS = 1 << 20


@dataclass(frozen=True, eq=False)
class MultiwayTrees(Ensemble):
    """Splits on one category that follow each other directly are one split of many branches."""

    def predict(self, matrix: Matrix, n_jobs: int | None = None) -> Floats:
        answers = super().predict(matrix, n_jobs)
        if not np.isnan(matrix if isinstance(matrix, np.ndarray) else matrix.data).any():
            return answers
        if isinstance(matrix, np.ndarray):
            gapped = np.flatnonzero(np.isnan(matrix).any(axis=1))
        else:
            matrix, entries = matrix.tocsr(), matrix.tocoo()
            gapped = np.unique(entries.row[np.isnan(entries.data)])
        answers[gapped], part = 0.0, matrix[gapped]
        for index in range(self.trees.n_trees):
            words = self.trees.one(index).nodes["word"]
            for rows, leaves, shares in self.spread(part, index):
                values = self.trees.values[words[leaves] & LINE_BITS] * shares[:, None]
                starts = np.flatnonzero(np.diff(rows, prepend=-1))
                answers[gapped[rows[starts]]] += (
                    np.add.reduceat(values, starts) / self.trees.n_trees
                )
        return answers

    def spread(self, matrix: Matrix, index: int) -> Iterator[Spread]:
        table, height = NodeTable(self, index), max(1, _BLOCK_CELLS // matrix.shape[1])
        matrix = matrix if isinstance(matrix, np.ndarray) else matrix.tocsr()
        for start in range(0, matrix.shape[0], height):
            part = matrix[start : start + height]
            cells = as_cells(part if isinstance(part, np.ndarray) else part.toarray())
            for batch in spread(table.tree.nodes, table.weights, cells):
                yield batch._replace(rows=batch.rows + start)
