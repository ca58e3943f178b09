"""Large models as lists that DuckDB walks.

It sets aside a vector for every part of an expression, so a large CASE would take gigabytes.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hedgerow.engine.arrays import Floats
from hedgerow.exports.algebra import Block
from hedgerow.exports.forest import Forest
from hedgerow.exports.sql.query import Part
from hedgerow.exports.sql.target import SqlTarget, joined

_FEW_TERMS = 2000
# Lists count from 1. A leaf's left child is itself, and it sends nothing right.
_WALK = """list_transform({}, lambda root, tree: list_reduce(range({}[tree]), lambda node, _:
    {}[node] + CAST(coalesce(CASE WHEN {}[node] = 0 THEN {}[{}[node]] > {}[node]
      ELSE {}[node] >> CAST({}[{}[node]] AS BIGINT) & 1 = 1 END, {}[node] = 1) AS BIGINT), root))"""


class DuckDbTarget(SqlTarget):
    def dot(self, block: Block, matrix: Floats) -> Block:
        if matrix.size <= _FEW_TERMS:
            return super().dot(block, matrix)
        cells = self._list(block)
        products = (("list_dot_product({}, {})", cells, self._stored(own)) for own in matrix.T)
        return self._block([self.query.fill(*own) for own in products])

    def sum_trees(self, forest: Forest, values: Floats, n_turns: int = 1) -> Block:
        if len(values) <= _FEW_TERMS or not forest.columns:
            return super().sum_trees(forest, values, n_turns)
        leaves, is_leaf = self._leaves(forest), forest.table.is_leaf
        template = f"list_sum(list_transform({{}}[{{}}:-1:{n_turns}], lambda leaf: {{}}[leaf]))"
        columns = [self._stored(np.where(is_leaf, own, 0)) for own in values.T]
        return self._block(
            [
                self.query.fill(template, leaves, str(turn + 1), own)
                for own in columns
                for turn in range(n_turns)
            ]
        )

    def _leaves(self, forest: Forest) -> Part:
        table, (tested, features) = forest.table, forest.matrix(self)
        cells, columns = self._list(tested), self._stored(features + 1)
        subsets = self._stored(np.where(forest.is_subset, forest.words, 0).view(np.int64))
        is_cut = ~(table.is_leaf | forest.is_subset)
        walk = self.query.fill(
            _WALK,
            *map(self._stored, (forest.starts[:-1] + 1, forest.depths, table.lefts + 1)),
            *(self._stored(forest.is_subset.astype(int)), cells, columns),
            self._stored(np.where(is_cut, table.thresholds, 0)),
            *(
                subsets,
                cells,
                columns,
                self._stored((table.missing_right & ~table.is_leaf).astype(int)),
            ),
        )
        walk.is_kept = True
        return walk

    def _list(self, block: Block) -> Part:
        return self.query.add(["[", *joined([(own,) for own in block.handle], ", "), "]"], True)

    def _stored(self, values: NDArray[Any]) -> Part:
        """As text, which is parsed far more quickly than a list of literals."""
        kind = "DOUBLE" if values.dtype.kind == "f" else "BIGINT"
        items = ",".join(map(repr, values.tolist())).replace(".0,", ",")
        return self.query.constant(f"CAST('[{items}]' AS {kind}[])")
